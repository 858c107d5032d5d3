"""Send a relapse through a twin that the struct has, or else straight to the runtime."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from memshift.core.model import Edit
from memshift.core.sites import Site, Span
from memshift.csource.text import SourceText
from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name, libc_name
from memshift.flow.tokens import Allocation
from memshift.ir.declarations import Symbol
from memshift.ir.functions import Function
from memshift.ir.ops import Call, Cast, Compare, Copy, Load, Math, Size, Value
from memshift.ir.types import Array, target_of
from memshift.transforms.arrays.edits.twin_places import place_before
from memshift.transforms.arrays.relapses.converted import ConvertedStruct, Layout, calls_with
from memshift.transforms.arrays.relapses.search import Relapse, pointer_measures
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import TypedFree, UntypedFree, WholeObject

_IN_RUNTIME = {
    name: "memshift_object_" + name.replace("memcpy", "memmove")
    for name in ("malloc", "calloc", "realloc", "free", "memset", "memcpy", "memmove", "memcmp")
}
_SUM = re.compile(rb"(?:[\w\s+*/.-]|->)*")
_DEEPEST_CALL = 3


class Fixer:
    def __init__(self, struct: ConvertedStruct, layout: Layout, target: Target) -> None:
        self._struct, self._layout, self._target, self._tree = struct, layout, target, target.tree
        self._size = f"sizeof({layout.spelling})"
        is_one_term = re.fullmatch(r"\w+|sizeof ?\([\w ]+\)", layout.old_offset)
        self._old_offset = layout.old_offset if is_one_term else f"{layout.name}.old_offset"
        if "MEMSHIFT_SPARE" in layout.flags:  # the twins count on that room in every object
            self._old_offset = f"MEMSHIFT_TOTAL({layout.name}, 0)"
        old_size = layout.old_offset.replace("_OLD_OFFSET", "_OLD_SIZE")
        macros = self._tree.macros.named(old_size.encode()) if old_size != layout.old_offset else []
        is_own = any(
            macro.path == struct.marker.path
            and struct.marker.offset < macro.start < layout.flags_span[0]
            for macro in macros
        )
        self._old_size = [old_size] if is_own else [self._old_offset, *self._tail()]

    def edits(self, relapse: Relapse) -> list[Edit] | None:
        match subject := relapse.subject:
            case Allocation(body=body, call=call, role=role):
                is_special = role.stores is not None or role.copies is not None
                if is_special or (role.declared and role.resizes is not None):
                    return None
                sizes = [index for index in role.size if body.constant(call.arguments[index]) != 1]
                return self._call(body, call, sizes[0]) if len(sizes) == 1 else None
            case WholeObject(body, call, operation):
                return self._call(body, call, operation.length)
            case TypedFree(body, call, role):
                size = role.wipe.length if role.wipe else role.size
                return self._call(body, call, size) or self._as_untyped(subject)
            case UntypedFree():
                return self._untyped_free(subject)
            case Copy():
                return self._assignment(subject.site)
        return None

    def _call(self, body: Body, call: Call, size: int | None) -> list[Edit] | None:
        site, name = call.site, callee_name(call)
        text = self._tree[site.path]
        word = text.token_at(site.offset)
        opener = text.token_at(word.end)
        spans = text.arguments(opener) if opener.text == b"(" else []
        if word.text != name.encode() or len(spans) != len(call.arguments) or not call.callee:
            return None
        if not self._is_plain_code(site, spans[-1][1]):
            return None
        start, tail = text.start_with_std(word.start), []
        runtime, twins = self._runtime_name(call), list(self._twins(call, size is not None))
        twin, added = next((t for t in twins if self._is_defined_at(t[0], site)), (None, ""))
        apart = [t for t in twins if site.path not in self._tree.viewers(t[0].function.site.path)]
        if apart and not (twin or runtime):
            twin, added = apart[0]
            tail = [self._copy_of(twin, text, body)]
        layout, around = f"&{self._layout.name}, ", ("", "")
        if twin:
            head = twin.function.name + "("
        elif runtime and not (self._struct.is_inline and call in self._target.usage.allocations):
            head = f"{runtime}({layout}"
        elif runtime and libc_name(name) in ("malloc", "calloc"):
            head, around = f"memshift_inline_place({layout}{name}(", ("memshift_inline_size(", ")")
            around = around[0] + layout, around[1]
            tail = [Edit(text.path, spans[-1][1], spans[-1][1] + 1, b"))")]
        else:
            return None
        edits = [Edit(text.path, start, opener.end, head.encode()), *tail]
        if size is None:
            return edits
        span = text.token_at(spans[size][0]).start, text.token_before(spans[size][1]).end
        total = self._total(body, call.arguments[size], text, span, added)
        if total is None:
            return None
        return [*edits, Edit(text.path, *span, around[0].encode() + total + around[1].encode())]

    def _copy_of(self, twin: Body, text: SourceText, caller: Body) -> Edit:
        """A wrapper's twin stands in each file that needs it, before its first use."""
        home, (start, end) = self._tree[twin.function.site.path], twin.function.span
        definition = home.data[home.line_start(start) : end].replace(b"\r\n", b"\n")
        callers = (each.function for each in self._target.index.bodies[self._target.type])
        own = [f.span[0] for f in callers if f.site.path == text.path and self._may_call(f, twin)]
        place = place_before(text, min([caller.function.span[0], *own]))
        return Edit(text.path, place, place, definition + b"\n\n")

    def _may_call(self, function: Function, twin: Body) -> bool:
        wrapped = {call.callee for call in twin.calls}
        return any(isinstance(op, Call) and op.callee in wrapped for op in function.ops)

    def _is_plain_code(self, site: Site, end: int) -> bool:
        """A macro's body or argument may serve other types too."""
        text, macros = self._tree[site.path], self._tree.macros
        return (
            not site.in_macro
            and not text.directives_in(site.offset, end)
            and not any(macros.named(word.text) for word in text.enclosing_calls(site.offset))
            and self._target.is_visible_at(site)
        )

    def _runtime_name(self, call: Call) -> str | None:
        name = self._target.program.library_name(call.callee)
        name = "free" if name == "memshift_free" else name.removeprefix("memshift_aligned_")
        return _IN_RUNTIME.get(name)

    def _twins(self, call: Call, has_size: bool) -> Iterator[tuple[Body, str]]:
        """Those that stand in for the callee, each with what it adds to a size."""
        runtime = self._runtime_name(call)
        for twin in self._struct.twins:
            function, own = twin.function, calls_with(twin, self._layout)
            wraps = any(each.callee == call.callee for each in twin.calls)
            forwards = {callee_name(each) for each in twin.calls} - {"memshift_sum"} == {runtime}
            if forwards:  # with the same arguments, in the same order
                given = [twin.parameter_index(twin.plain(v)) for v in own[0].arguments[1:]]
                forwards = all(each in (None, index) for index, each in enumerate(given))
                forwards = forwards and None not in given[: len(given) - has_size]
            if not (wraps or forwards) or len(function.parameters) != len(call.arguments):
                continue
            counts = [self._measures(twin, v) for each in own for v in each.arguments[1:]]
            added = {tuple(each.items()) for each in counts if each}
            if added <= {((self._size, 1),)} and self._is_passed_on(twin, own, counts):
                fields = (op.field for op in function.ops if isinstance(op, Load) and op.field)
                takes_bytes = any(field.name == "old_offset" for field in fields)
                yield twin, self._old_offset if takes_bytes else self._size * len(added)

    def _is_passed_on(self, twin: Body, own: list[Call], counts: list[Counter[str] | None]) -> bool:
        """Whether nothing but the sums that were counted goes into the sizes that it hands on."""
        values = [value for call in own for value in call.arguments[1:]]
        unknown = (value for value, each in zip(values, counts, strict=True) if each is None)
        return not self._target.graph.sizes.terms(twin, unknown, into_callers=False).measures

    def _is_defined_at(self, twin: Body, site: Site) -> bool:
        tree, home = self._tree, twin.function.site
        around = tree.branches_at(site.path, site.offset)
        around = around + tree.branches_at(self._struct.marker.path, self._struct.marker.offset)
        if not all(branch in around for branch in tree.branches_at(home.path, home.offset)):
            return False
        if home.path == site.path:
            return home.offset < site.offset
        return home.path == self._struct.marker.path

    def _measures(self, body: Body, value: Value, depth: int = 0) -> Counter[str] | None:
        """How often a sum adds each measure of the struct. None if it is no such sum."""
        target, op = self._target, body.definitions.get(value)
        if isinstance(op, Size) and op.measure.type is target.type:
            if op.measure.what == "size":
                return Counter({self._size: 1})
            field = op.measure.parts[0] if op.measure.what == "member-offset" else None
            text = self._tree.texts.get(field.spelled_path) if field else None
            word = text.token_at(field.spelled_offset).text if text and field else b""
            is_pointer = word == target.array.encode()
            return (
                Counter({f"offsetof({self._layout.spelling}, {target.array})": 1})
                if is_pointer
                else None
            )
        if isinstance(op, Cast):
            return self._measures(body, op.operand, depth)
        if isinstance(op, Math) and op.operator in "+-":
            left, right = (self._measures(body, each, depth) for each in (op.left, op.right))
            is_sum = left is not None and right is not None and not (right and op.operator == "-")
            return (left or Counter()) + (right or Counter()) if is_sum else None
        measured = target.graph.sizes.terms(body, [value], into_callers=False).types
        if target.type not in measured:
            return Counter()
        if isinstance(op, Call) and depth < _DEEPEST_CALL:
            results = [(b, v) for b in target.definitions(op) for v in b.returned]
            if len(results) == 1 and not target.is_sized_by(body, op.arguments):
                return self._measures(*results[0], depth + 1)
        return None

    def _total(
        self, body: Body, value: Value, text: SourceText, span: Span, added: str
    ) -> bytes | None:
        """The size in the layout's terms, less what the twin adds."""
        written, measures = text.data[slice(*span)], self._measures(body, value)
        terms_used = self._target.graph.sizes.terms(body, [value]).measures
        if not terms_used.isdisjoint(pointer_measures(self._target)):
            return None
        old_size = re.fullmatch(r"(\w+_OLD_)OFFSET", self._layout.old_offset)
        if measures is None and old_size and not added:  # as the converted code has it
            names = {(old_size[1] + word).encode() for word in ("SIZE", "OFFSET")}
            words = {token.text for token in text.tokens(*span)}
            return written if words & self._tree.macros.leading_to(names) else None
        if measures is None or measures.total() != 1:
            return None
        [start] = measures
        old = [self._old_offset, *self._tail()] if added else self._old_size
        terms = Counter(old if start == self._size else [self._old_offset])
        terms.subtract(filter(None, (start, added)))
        if not any(terms.values()):
            return written
        rest = self._after_measure(text, span, start)
        if rest is not None:
            terms[start] += 1
            if not -terms and (+terms or b"sizeof" in rest):
                lead = " + ".join(terms.elements()).encode()
                return lead + rest if lead else rest.lstrip().removeprefix(b"+").lstrip()
            terms[start] -= 1
        sums = [f" + {each}" for each in terms.elements()]
        sums += [f" - {each}" for each in (-terms).elements()]
        whole = written if self._is_sum(text, span) else b"(%b)" % written
        return whole + "".join(sums).encode()

    def _after_measure(self, text: SourceText, span: Span, measure: str) -> bytes | None:
        """The rest of a sum that starts with the struct's measure."""
        first = text.token_at(span[0])
        places = self._target.index.measures_at.get(Site.at(text.path, first.start), ())
        is_own = any(each.type is self._target.type for each in places)
        end = text.unary_end(first.start if measure != self._size else first.end)
        if not (is_own and end and self._is_sum(text, span)):
            return None
        if first.text not in (b"sizeof", b"offsetof"):
            return None
        return (
            text.data[end : span[1]] if end == span[1] or text.token_at(end).text == b"+" else None
        )

    def _is_sum(self, text: SourceText, span: Span) -> bool:
        flat = text.code[slice(*span)]
        while (flatter := re.sub(rb"\([^()]*\)|\[[^][]*\]", b" ", flat)) != flat:
            flat = flatter
        words = re.findall(rb"\w+", flat)
        return bool(_SUM.fullmatch(flat)) and not any(map(self._tree.macros.named, words))

    def _tail(self) -> list[str]:
        """The elements that the struct's size used to count."""
        struct = self._struct
        if struct.bound in ("", "0"):
            return []
        element = struct.pointer.spelling.removesuffix("*").strip()
        if isinstance(target_of(struct.pointer.type), Array) or not re.fullmatch(
            r"[\w *]+", element
        ):
            element = f"*(({self._layout.spelling} *)0)->{struct.pointer.name}"
        count = "" if struct.bound == "1" else f"({struct.bound} + 0) * "
        return [f"{count}sizeof({element})"]

    def _as_untyped(self, free: TypedFree) -> list[Edit] | None:
        """For a macro, or a wrapper with no twin: `memshift_free` takes its other blocks too."""
        if free.role.declared or free.role.wipe:
            return None
        inner = free.role.inner or (free.call,)
        parts = [self._untyped_free(UntypedFree(c.site, c.callee)) for c in inner if c.callee]
        return None if None in parts else [edit for part in parts for edit in part or ()]

    def _is_compared(self, function: Symbol) -> bool:
        """`hook == free` would be false of a hook that holds `memshift_free`."""
        return any(
            isinstance(user, Compare)
            for body, address in self._target.program.addresses_of.get(function, ())
            for value in body.copies([address.value])
            for user in body.users.get(value, ())
        )

    def _untyped_free(self, free: UntypedFree) -> list[Edit] | None:
        name, site, layout = free.function.name, free.site, self._layout
        edits = []
        if not name.startswith("memshift_"):
            text = self._tree.texts.get(site.spelled_path)
            word = text.token_at(site.spelled_offset) if text else None
            if not (text and word and word.text == name.encode()):
                return None
            if free.is_stored and self._is_compared(free.function):
                return None
            start = text.start_with_std(word.start)
            edits.append(Edit(text.path, start, word.end, b"memshift_" + word.text))
        if not self._struct.is_tracked:
            if len({record.site for record in self._target.variants}) > 1:
                return None
            flags = "MEMSHIFT_TRACKED" + f" | {layout.flags}" * (layout.flags != "0")
            edits.append(Edit(self._struct.marker.path, *layout.flags_span, flags.encode()))
        return edits

    def _assignment(self, site: Site) -> list[Edit] | None:
        """Only one that is a statement of its own, between two things that have an address."""
        text = self._tree[site.path]
        middle = text.unary_end(site.offset)
        equals = text.token_at(middle or site.offset)
        right = text.token_at(equals.end)
        end = text.unary_end(right.start)
        if not (middle and end and equals.text == b"=" and self._is_plain_code(site, end)):
            return None
        before, last = text.token_before(site.offset), text.token_before(end)
        if before.text not in (b";", b"{", b"}", b")", b"else") or text.token_at(end).text != b";":
            return None
        if right.text != b"*" and last.text == b")":
            return None
        sides = (text.data[site.offset : middle], text.data[right.start : end])
        addresses = [side[1:] if side.startswith(b"*") else b"&" + side for side in sides]
        total = " + ".join(self._old_size).encode()
        listed = b", ".join((b"&" + self._layout.name.encode(), *addresses, total))
        return [Edit(text.path, site.offset, end, b"memshift_object_assign(%b)" % listed)]


def whole_groups(fixes: Sequence[tuple[Relapse, list[Edit] | None]]) -> set[int]:
    """The indexes of those to make. All that is done to one allocation's objects goes together."""
    chosen = {index for index, (_, edits) in enumerate(fixes) if edits}
    while True:
        left = 0
        for index, (relapse, _) in enumerate(fixes):
            left |= 0 if index in chosen else relapse.blocks
        dropped = {index for index in chosen if fixes[index][0].blocks & left}
        if not dropped:
            return chosen
        chosen -= dropped
