"""Send a relapse through one of the struct's twins, or else straight to the runtime."""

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
from memshift.ir.ops import Call, Compare, Copy, Load
from memshift.transforms.arrays.edits.calls import takes_own_type
from memshift.transforms.arrays.edits.sized_calls import size_of_free
from memshift.transforms.arrays.edits.twin_places import place_before
from memshift.transforms.arrays.relapses.converted import (
    ConvertedStruct,
    Layout,
    calls_with,
    takes_layout,
)
from memshift.transforms.arrays.relapses.new_twins import NewTwins
from memshift.transforms.arrays.relapses.search import Relapse
from memshift.transforms.arrays.relapses.totals import Totals
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import TypedFree, UntypedFree, WholeObject

_IN_RUNTIME = {
    name: "memshift_object_" + name.replace("memcpy", "memmove")
    for name in ("malloc", "calloc", "realloc", "free", "memset", "memcpy", "memmove", "memcmp")
}
_ASSIGN = "memshift_object_assign"


class Fixer:
    def __init__(self, struct: ConvertedStruct, layout: Layout, target: Target) -> None:
        self._struct, self._layout, self._target, self._tree = struct, layout, target, target.tree
        self._totals = Totals(struct, layout, target)
        self._new_twins = NewTwins(struct, layout, target)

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
            case TypedFree(body, call, _):
                size = size_of_free(self._target, subject)
                return self._call(body, call, size) or self._as_untyped(subject)
            case UntypedFree():
                return self._untyped_free(subject)
            case Edit():
                return [subject]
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
        runtime, allocation = self._runtime_name(call), self._target.usage.allocations.get(call)
        is_exact = allocation is None or allocation.role.observes or allocation.role.terminates
        if runtime == _IN_RUNTIME["memcmp"] and self._totals.compares_new_padding():
            return None
        takes_bytes = size is None or self._totals.can_be_bytes(
            body, call.arguments[size], is_exact
        )
        one = _count_of_one(text, spans) if runtime == _IN_RUNTIME["calloc"] else None
        twins = [
            each
            for each in self._twins(call, size is not None, one is not None)
            if (takes_bytes and size is not None) or not each[1]
        ]
        twin, added = next((t for t in twins if self._is_defined_at(t[0], site)), (None, ""))
        apart = [t for t in twins if site.path not in self._tree.viewers(t[0].function.site.path)]
        edits: list[Edit] = []
        if apart and not (twin or runtime):
            twin, added = apart[0]
            edits.append(self._copy_of(twin, text, body))
        layout, space = f"&{self._layout.name}, ", text.data[word.end : opener.end].decode()
        is_placed = self._struct.is_inline and allocation is not None
        can_define = takes_bytes and not is_placed and (one or runtime != _IN_RUNTIME["calloc"])
        if twin:
            head = twin.function.name + space + layout * takes_layout(twin)
            one = one if len(twin.function.parameters) < len(spans) else None
        elif runtime and can_define and (new := self._new_twins.for_call(runtime, call)):
            head, added = new[0] + space, self._totals.before_bytes
            edits.append(new[1])
        elif runtime and not is_placed:
            head, one = f"{runtime}{space}{layout}", None
        elif runtime and size is not None and libc_name(name) in ("malloc", "calloc"):
            head, one = f"memshift_inline_place({layout}{name}(", None
            edits.append(Edit(text.path, spans[-1][1], spans[-1][1] + 1, b"))"))
        else:
            return None
        edits.append(Edit(text.path, text.start_with_std(word.start), opener.end, head.encode()))
        edits += [Edit(text.path, *one, b"")] if one else []
        if size is None:
            return edits
        span = text.token_at(spans[size][0]).start, text.token_before(spans[size][1]).end
        total = self._totals.edits(body, call.arguments[size], text, span, added, is_exact)
        if total is None:
            return None
        if is_placed and not twin:
            opening = Edit(text.path, span[0], span[0], f"memshift_inline_size({layout}".encode())
            total = [opening, *total, Edit(text.path, span[1], span[1], b")")]
        return edits + total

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

    def _twins(self, call: Call, has_size: bool, is_of_one: bool) -> Iterator[tuple[Body, str]]:
        """Those that stand in for the callee, each with what it adds to a size."""
        runtime = self._runtime_name(call)
        for twin in self._struct.twins:
            function, own = twin.function, calls_with(twin, self._layout)
            wraps = any(each.callee == call.callee for each in twin.calls)
            forwards = {callee_name(each) for each in twin.calls} - {"memshift_sum"} == {runtime}
            if forwards:  # with the same arguments, in the same order
                given = [twin.parameter_index(twin.plain(v)) for v in own[0].arguments[1:]]
                given = given[len(given) - len(function.parameters) :]  # without calloc's 1
                forwards = all(each in (None, index) for index, each in enumerate(given))
                forwards = forwards and None not in given[: len(given) - has_size]
            missing = len(call.arguments) + takes_layout(twin) - len(function.parameters)
            if not (wraps or forwards) or missing not in (0, forwards and is_of_one):
                continue
            if not self._can_return(twin, call):
                continue
            counts = [self._totals.measures(twin, v) for each in own for v in each.arguments[1:]]
            added = {tuple(each.items()) for each in counts if each}
            if added <= {((self._totals.size, 1),)} and self._is_passed_on(twin, own, counts):
                fields = (op.field for op in function.ops if isinstance(op, Load) and op.field)
                takes_bytes = any(field.name == "old_offset" for field in fields)
                yield (
                    twin,
                    self._totals.before_bytes if takes_bytes else self._totals.size * len(added),
                )

    def _can_return(self, twin: Body, call: Call) -> bool:
        target = self._target
        is_typed = any(twin.types[value] is target.pointer for value in twin.returned)
        return not (is_typed and call in target.usage.allocations) or takes_own_type(target, call)

    def _is_passed_on(self, twin: Body, own: list[Call], counts: list[Counter[str] | None]) -> bool:
        """Whether nothing but the sums that were counted goes into the sizes that it hands on."""
        values = [value for call in own for value in call.arguments[1:]]
        unknown = (value for value, each in zip(values, counts, strict=True) if each is None)
        return not self._target.graph.sizes.terms(twin, unknown, into_callers=False).measures

    def _is_defined_at(self, twin: Body, site: Site) -> bool:
        tree, home = self._tree, twin.function.site
        around = tree.branches_at(site.path, site.offset)
        around = around + tree.branches_at(self._struct.marker.path, self._struct.marker.offset)
        if not all(
            b in around or tree.is_guard(b) for b in tree.branches_at(home.path, home.offset)
        ):
            return False
        if home.path == site.path:
            return home.offset < site.offset
        is_beside_wrapper = takes_layout(twin) and home.path in tree.included_by(site.path)
        return is_beside_wrapper or home.path == self._struct.marker.path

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
        twins = (each for each in self._struct.twins if self._is_defined_at(each, site))
        calls = ((each, callee_name(call)) for each in twins for call in each.calls)
        own = next((each.function.name for each, name in calls if name == _ASSIGN), None)
        can_define = not (own or self._totals.hides_padding)
        new = self._new_twins.for_assignment(self._totals.tail) if can_define else None
        if name := new[0] if new else own:
            call = b"%b(%b)" % (name.encode(), b", ".join(addresses))
            return [Edit(text.path, site.offset, end, call), *(new[1:] if new else ())]
        total = " + ".join(self._totals.old_size).encode()
        listed = b", ".join((b"&" + self._layout.name.encode(), *addresses, total))
        return [Edit(text.path, site.offset, end, b"memshift_object_assign(%b)" % listed)]


def _count_of_one(text: SourceText, spans: list[Span]) -> Span | None:
    """The `1, ` of `calloc(1, size)`, or the `, 1` of the other order."""
    first, second = (text.token_at(start) for start, _ in spans)
    if text.data[slice(*spans[0])].strip() == b"1":
        return first.start, second.start
    is_one = text.data[slice(*spans[1])].strip() == b"1"
    return (text.token_before(spans[0][1]).end, second.end) if is_one else None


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
