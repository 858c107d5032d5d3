"""What an earlier run left behind for a struct: its pointer, its layout and its twins."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memshift.csource.structs import Converted
from memshift.csource.tree import SourceTree
from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.flow.roles import callee_name
from memshift.ir.declarations import Field, Record
from memshift.ir.ops import Call, FunctionAddress, Global
from memshift.ir.types import Pointer, Struct

_LAYOUT = re.compile(rb"(\w+)\s*=\s*MEMSHIFT_LAYOUT\s*(?=\()")
_SPLITS_BYTES = re.compile(rb"(?i)old_offset|\.pointer_offset")
_SEPARATE = [f"memshift_object_{name}" for name in ("malloc", "calloc", "realloc", "begin")]
_OBJECT_API = ("memshift_object_", "memshift_inline_", "memshift_release")


@dataclass(frozen=True)
class Layout:
    """The struct's `memshift_layout`, as its definition is written."""

    name: str
    spelling: str
    """Of the struct."""
    old_offset: str
    flags: str
    flags_span: tuple[int, int]


@dataclass(frozen=True, eq=False)
class ConvertedStruct:
    marker: Converted
    type: Struct
    pointer: Field
    bound: str
    layout: Layout | None
    twins: list[Body]
    is_inline: bool

    @property
    def name(self) -> str:
        return f"{self.marker.name}.{self.marker.old_field}"

    @property
    def is_tracked(self) -> bool:
        return self.layout is None or "MEMSHIFT_TRACKED" in self.layout.flags


def converted_structs(
    markers: list[Converted], program: Program, tree: SourceTree, twins: list[Body]
) -> Iterator[ConvertedStruct]:
    records = (record for variants in program.records.values() for record in variants)
    by_place = {(record.site.path, record.site.offset): record for record in records}
    seen = set()
    for marker in markers:
        record = by_place.get((marker.path, marker.definition))
        pointer = _pointer(record, marker) if record else None
        if record is None or pointer is None or record.type in seen:
            continue
        seen.add(record.type)
        layout, data = _layout(marker, pointer, tree), tree[marker.path].data
        called = {
            callee_name(call)
            for body in program.bodies
            if layout and body.calls and not takes_layout(body)
            for call in calls_with(body, layout)
        }
        own = [
            twin
            for twin in twins
            if layout and calls_with(twin, layout)
            if not takes_layout(twin) or twin.function.name in called
        ]
        # An object from `alloca` is inline in either layout.
        is_inline = called.isdisjoint(_SEPARATE) and any("_inline_" in name for name in called)
        start = data.index(b"[", marker.offset) + 1
        bound = re.split(rb"\][ \t]*(?:\*/|[\r\n]|\Z)", data[start:], maxsplit=1)[0]
        yield ConvertedStruct(
            marker, record.type, pointer, bound.decode(errors="replace"), layout, own, is_inline
        )


def _pointer(record: Record, marker: Converted) -> Field | None:
    pointers = [field for field in record.fields if isinstance(field.type, Pointer)]
    named = [field for field in pointers if field.name in marker.field_words]
    return next(reversed(named or pointers), None)


def _layout(marker: Converted, pointer: Field, tree: SourceTree) -> Layout | None:
    text = tree[marker.path]
    for found in _LAYOUT.finditer(text.code, marker.offset):
        spans = text.arguments(text.token_at(found.end()))
        words = [" ".join(text.code[a:b].decode(errors="replace").split()) for a, b in spans]
        if len(words) == 5 and words[1] == pointer.name and words[0].split()[-1] in marker.names:
            flags = text.token_at(spans[4][0]).start, text.token_before(spans[4][1]).end
            return Layout(found[1].decode(), words[0], words[2], words[4], flags)
    return None


def takes_layout(body: Body) -> bool:
    """Whether it is a twin that several structs share."""
    signature = body.function.signature
    return bool(signature and signature.parameters[:1] == ("const memshift_layout *",))


def calls_with(body: Body, layout: Layout) -> list[Call]:
    """Those that are given the layout, or in a shared twin, its parameter."""
    ops = body.function.ops
    own = [op.value for op in ops if isinstance(op, Global) and op.symbol.name == layout.name]
    own += body.function.parameters[:1] if takes_layout(body) else ()
    values = body.copies(own) if own else set()
    return [call for call in body.calls if not values.isdisjoint(call.arguments)]


def find_twins(program: Program, tree: SourceTree) -> list[Body]:
    """The functions that memshift has defined, which do right by the array whatever they call."""
    return [body for body in program.bodies if _is_twin(body, tree)]


def _is_twin(body: Body, tree: SourceTree) -> bool:
    function = body.function
    text = tree.texts.get(function.site.path)
    if text is None or b"MEMSHIFT_" not in text.data or function.symbol is None:
        return False
    head = text.code[text.line_start(function.span[0]) : text.line_end(function.site.offset)]
    names = [op.symbol.name for op in function.ops if isinstance(op, FunctionAddress)]
    names += map(callee_name, body.calls)
    is_ours = re.search(rb"\bMEMSHIFT_", head.partition(b"(")[0])
    splits_bytes = bool(_SPLITS_BYTES.search(text.code, *function.span))
    return bool(is_ours) and (splits_bytes or any(name.startswith(_OBJECT_API) for name in names))
