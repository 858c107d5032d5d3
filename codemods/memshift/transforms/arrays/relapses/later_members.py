"""Members that were added after the conversion, where what it wrote does not follow them."""

import re
from collections.abc import Iterator

from memshift.core.model import Edit
from memshift.core.sites import Site
from memshift.ir.declarations import Field
from memshift.transforms.arrays.edits.tail import can_be_named
from memshift.transforms.arrays.relapses.converted import ConvertedStruct, Layout
from memshift.transforms.arrays.target import Target
from memshift.transforms.diagnostics import Diagnostic

_ALIGNOF = re.compile(rb"MEMSHIFT_ALIGNOF ?\(([\w *]+)\)(?=\s*\)\s*\Z)")
_NARROW = {"char": 1, "short": 2, "int": 4, "unsigned": 4, "float": 4}


def unfollowed(
    struct: ConvertedStruct, layout: Layout, target: Target
) -> Iterator[tuple[Diagnostic, Edit | None]]:
    """Each with the edit that settles it."""
    record = target.analysis.program.records[struct.type][0]
    members = [field for field in record.fields if field.name != struct.pointer.name]
    end = struct.pointer.offset + target.pointer_size
    rear = next((field for field in members if field.offset >= end), None)
    is_compared = "MEMSHIFT_EXACT_OFFSET" in layout.flags and "HAS_REAR" not in layout.flags
    if rear and is_compared and record.size - end < record.alignment:
        message = f"a `memcmp` of `{struct.marker.name}` takes `{rear.name}` for padding"
        site = Site.at(struct.marker.path, struct.marker.offset)
        yield Diagnostic("old-layout", site, message, "Declare it above the pointer."), None
    widest = max(members, key=lambda field: field.alignment, default=None)
    if widest and widest.alignment <= record.alignment:
        yield from _narrow_rounding(struct, layout, target, widest)


def _narrow_rounding(
    struct: ConvertedStruct, layout: Layout, target: Target, widest: Field
) -> Iterator[tuple[Diagnostic, Edit | None]]:
    """The pointer hides a narrow struct's alignment, so its old size names a member's type."""
    text = target.tree[struct.marker.path]
    for macro in target.tree.macros.in_file(text.path):
        is_own = struct.marker.offset < macro.start < layout.flags_span[0]
        found = _ALIGNOF.search(text.code, macro.body, macro.end)
        if not (is_own and b"_OLD_SIZE" in macro.name and found):
            continue
        if _NARROW.get(found[1].decode().split()[-1], widest.alignment) < widest.alignment:
            is_named = widest.alignment < target.pointer_size and can_be_named(widest)
            type_ = widest.spelling if is_named else layout.spelling
            message = f"`{macro.name.decode()}` is not rounded to the alignment of `{widest.name}`"
            remedy = f"Round it to `MEMSHIFT_ALIGNOF({type_})`."
            diagnostic = Diagnostic("old-layout", Site.at(text.path, macro.start), message, remedy)
            yield diagnostic, Edit(text.path, *found.span(1), type_.encode())
