"""A size that new code wrote for the old layout, as a twin or the runtime takes it."""

import re
from collections import Counter

from memshift.core.model import Edit
from memshift.core.sites import Site, Span
from memshift.csource.style import style_of
from memshift.csource.text import SourceText
from memshift.flow.bodies import Body
from memshift.ir.ops import Call, Cast, Math, Size, Value
from memshift.ir.types import Array, Floating, Integer, Pointer, element_of, target_of
from memshift.transforms.arrays.edits.payloads import typing_of
from memshift.transforms.arrays.edits.sums import Elements, Summand, end_of_sizeof
from memshift.transforms.arrays.edits.tail import bytes_of
from memshift.transforms.arrays.relapses.converted import ConvertedStruct, Layout
from memshift.transforms.arrays.relapses.search import pointer_measures
from memshift.transforms.arrays.target import Target

_SUM = re.compile(rb"(?:[\w\s+*/.-]|->)*")
_DEEPEST_CALL = 3


class Totals:
    def __init__(self, struct: ConvertedStruct, layout: Layout, target: Target) -> None:
        self._struct, self._layout, self._target, self._tree = struct, layout, target, target.tree
        self.size = f"sizeof({layout.spelling})"
        is_one_term = re.fullmatch(r"\w+|sizeof ?\([\w ]+\)", layout.old_offset)
        self._old_offset = layout.old_offset if is_one_term else f"{layout.name}.old_offset"
        self._old_offset = self._old_offset.replace("sizeof (", "sizeof(")
        self._has_spare = "MEMSHIFT_SPARE" in layout.flags
        self.before_bytes = (
            f"MEMSHIFT_TOTAL({layout.name}, 0)" if self._has_spare else self._old_offset
        )
        """What a twin adds to the array's bytes."""
        bound = "" if struct.bound == "0" else struct.bound
        self._elements = Elements(target, bound, self._element_size())
        self.tail = bytes_of(bound, self._elements.size)
        """The elements that the struct's size used to count."""
        old_size = layout.old_offset.replace("_OLD_OFFSET", "_OLD_SIZE")
        macros = self._tree.macros.named(old_size.encode()) if old_size != layout.old_offset else []
        is_own = any(
            macro.path == struct.marker.path
            and struct.marker.offset < macro.start < layout.flags_span[0]
            for macro in macros
        )
        self.old_size = [old_size] if is_own else [self.before_bytes, *filter(None, [self.tail])]
        self.hides_padding = is_own and not self._has_spare and self._has_narrow_elements()
        """Converted code counts on padding behind the array that no twin adds."""

    def _element_size(self) -> str:
        pointer = self._struct.pointer
        element = pointer.spelling.removesuffix("*").strip()
        if isinstance(target_of(pointer.type), Array) or not re.fullmatch(r"[\w *]+", element):
            element = f"*(({self._layout.spelling} *)0)->{pointer.name}"
        return f"sizeof({element})"

    def _has_narrow_elements(self) -> bool:
        element = element_of(self._target.record.fields[-1].type)
        size = element.size if isinstance(element, (Integer, Floating)) else 1
        size = self._target.pointer_size if isinstance(element, Pointer) else size
        return size < self._target.record.alignment

    def compares_new_padding(self) -> bool:
        """The pointer may have brought padding, and the layout does not say where that starts."""
        start = self._struct.pointer.offset
        ends = (f.offset + f.size for f in self._target.record.fields[:-1] if f.offset < start)
        has_gap = max(ends, default=0) < start
        return has_gap and self._old_offset == self.size and self._has_narrow_elements()

    def can_be_bytes(self, body: Body, value: Value, is_exact: bool) -> bool:
        """More room does an allocation no harm, but a copy has to be exact."""
        measures = self.measures(body, value)
        if measures == {self.size: 1}:
            return not self.hides_padding
        return measures is not None and not (is_exact and self._has_spare)

    def measures(self, body: Body, value: Value, depth: int = 0) -> Counter[str] | None:
        """How often a sum adds each measure of the struct. None if it is no such sum."""
        target, op = self._target, body.definitions.get(value)
        if isinstance(op, Size) and op.measure.type is target.type:
            if op.measure.what == "size":
                return Counter({self.size: 1})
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
            return self.measures(body, op.operand, depth)
        if isinstance(op, Math) and op.operator in "+-":
            left, right = (self.measures(body, each, depth) for each in (op.left, op.right))
            is_sum = left is not None and right is not None and not (right and op.operator == "-")
            return (left or Counter()) + (right or Counter()) if is_sum else None
        measured = target.graph.sizes.terms(body, [value], into_callers=False).types
        if target.type not in measured:
            return Counter()
        if isinstance(op, Call) and depth < _DEEPEST_CALL:
            results = [(b, v) for b in target.definitions(op) for v in b.returned]
            if len(results) == 1 and not target.is_sized_by(body, op.arguments):
                return self.measures(*results[0], depth + 1)
        return None

    def edits(
        self, body: Body, value: Value, text: SourceText, span: Span, added: str, is_exact: bool
    ) -> list[Edit] | None:
        """To the layout's terms, less what the twin adds."""
        written, measures = text.data[slice(*span)], self.measures(body, value)
        used = self._target.graph.sizes.terms(body, [value]).measures
        if not used.isdisjoint(pointer_measures(self._target)):
            return None
        old_size = re.fullmatch(r"(\w+_OLD_)OFFSET", self._layout.old_offset)
        if measures is None and old_size and not added:  # as the converted code has it
            names = {(old_size[1] + word).encode() for word in ("SIZE", "OFFSET")}
            words = {token.text for token in text.tokens(*span)}
            return [] if words & self._tree.macros.leading_to(names) else None
        if measures is None or measures.total() != 1:
            return None
        [start] = measures
        if added == self.before_bytes and (edits := self._taken_out(body, value, text, span)):
            return edits
        if start != self.size:
            old = [self._old_offset if is_exact else self.before_bytes]
        else:
            old = [self.before_bytes, *filter(None, [self.tail])] if added else self.old_size
        terms = Counter(old)
        terms.subtract(filter(None, (start, added)))
        if not any(terms.values()):
            return []
        rest = self._after_measure(text, span, start)
        if rest is not None and (lead := terms + Counter([start])) and -terms <= Counter([start]):
            return [Edit(text.path, *span, " + ".join(lead.elements()).encode() + rest)]
        sums = [f" + {each}" for each in terms.elements()]
        sums += [f" - {each}" for each in (-terms).elements()]
        whole = written if self._is_sum(text, span) else b"(%b)" % written
        return [Edit(text.path, *span, whole + "".join(sums).encode())]

    def _taken_out(self, body: Body, value: Value, text: SourceText, span: Span) -> list[Edit]:
        """As the conversion does it, if the measure is written in the argument itself."""
        op = body.definitions.get(value)
        if isinstance(op, (Cast, Math)):
            parts = (op.operand,) if isinstance(op, Cast) else (op.left, op.right)
            own = next(each for each in parts if self.measures(body, each))
            return self._taken_out(body, own, text, span)
        if not isinstance(op, Size) or not span[0] <= op.measure.site.offset < span[1]:
            return []
        first = text.token_at(op.measure.site.offset)
        end = end_of_sizeof(text, first) if first.text in (b"sizeof", b"offsetof") else None
        if end is None:
            return []
        style = style_of(self._tree.root, text)
        summand = Summand(self._elements, style, text, (first.start, end))
        rewrite = summand.as_elements if first.text == b"sizeof" and self.tail else summand.removed
        return [Edit(text.path, a, b, new.encode()) for a, b, new in rewrite(typing_of(body, op))]

    def _after_measure(self, text: SourceText, span: Span, measure: str) -> bytes | None:
        """The rest of a sum that starts with the struct's measure."""
        first = text.token_at(span[0])
        places = self._target.index.measures_at.get(Site.at(text.path, first.start), ())
        is_own = any(each.type is self._target.type for each in places)
        end = text.unary_end(first.start if measure != self.size else first.end)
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
