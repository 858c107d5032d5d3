"""The twins that a converted struct had no use for until now, defined beside its others."""

import re

from memshift.core.model import Edit
from memshift.csource.names import Names
from memshift.csource.style import style_of
from memshift.ir.ops import Call
from memshift.transforms.arrays.edits.calls import takes_own_type
from memshift.transforms.arrays.edits.twins import BYTE_TWINS, definer
from memshift.transforms.arrays.relapses.converted import ConvertedStruct, Layout
from memshift.transforms.arrays.target import Target

_DEFINERS = re.compile(
    rb"\s*\)\s*;(?:\s*MEMSHIFT_DEFINE_\w+\s*\((?:[^()]|\([^()]*\))*\))*(?=[ \t]*\r?\n)"
)
_USUAL = [
    b"MEMSHIFT_DEFINE_" + kind + wrapper
    for kind in (b"ALLOC", b"ALLOC_ZEROED", b"FREE")
    for wrapper in (b"", b"_WITH")
]


class NewTwins:
    """Each comes as its name, and the edit that defines it."""

    def __init__(self, struct: ConvertedStruct, layout: Layout, target: Target) -> None:
        self._layout, self._target, self._names = layout, target, Names(target.tree)
        self._text = target.tree[struct.marker.path]
        self._made: dict[tuple[str, ...], tuple[str, Edit]] = {}

    def for_call(self, runtime: str, call: Call) -> tuple[str, Edit] | None:
        name, target = runtime.removeprefix("memshift_object_"), self._target
        types = []
        if call in target.usage.allocations:
            types = [self._layout.spelling if takes_own_type(target, call) else "void"]
        return self._define(BYTE_TWINS.get(name, name), *types, self._layout.name)

    def for_assignment(self, tail: str) -> tuple[str, Edit] | None:
        return self._define("assign", self._layout.spelling, self._layout.name, tail or "0")

    def _define(self, kind: str, *arguments: str) -> tuple[str, Edit] | None:
        """Only in a project with such definitions, which show that its runtime knows them."""
        text, target = self._text, self._target
        found = _DEFINERS.match(text.code, self._layout.flags_span[1])
        is_single = len({record.site for record in target.variants}) == 1
        if not any(map(target.tree.has_word, _USUAL)) or text.directive_at(
            self._layout.flags_span[0]
        ):
            return None
        if not (found and is_single) or target.analysis.project.settings.excludes(text.path):
            return None
        if (kind, *arguments) not in self._made:
            stem = re.sub(r"(_object)?_layout(_\d+)?$", "", self._layout.name)
            name = self._names.fresh(f"{stem}_{kind}", f"{stem}_object_{kind}")
            new = definer(style_of(target.tree.root, text), kind, name, *arguments).rstrip()
            place = text.line_end(found.end())
            self._made[kind, *arguments] = name, Edit(text.path, place, place, f"\n{new}".encode())
        return self._made[kind, *arguments]
