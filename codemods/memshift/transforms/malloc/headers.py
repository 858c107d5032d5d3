"""Where `--malloc` meets the array rule: whose call is whose, and headers in the USM heap."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from memshift.analysis.allocators.scene import Scene
from memshift.analysis.allocators.study import Allocation
from memshift.core.model import Change, Edit
from memshift.facts import Call, Site, plain_name
from memshift.transforms.arrays.context import Context
from memshift.transforms.respell import Respelled

ON_HEAP = b" | MEMSHIFT_HEADER_ON_HEAP"
_FOLLOWING = (b"memshift_free", b"memshift_realloc")


@dataclass
class ArrayChange:
    change: Change
    macros: Respelled
    context: Context

    @classmethod
    def among(cls, contexts: list[Context], change: Change, macros: Respelled) -> "ArrayChange":
        own = (c for c in reversed(contexts) if c.edits and set(c.edits) <= set(change.edits))
        return cls(change, macros, next(own))

    @property
    def own_sites(self) -> set[Site]:
        """Its calls of typed twins. What it merely sends to the runtime, anyone may."""
        return {wish.site for wish in self.context.wishes if wish.edit.text not in _FOLLOWING}

    def without_header_on_heap(self) -> Change:
        edits = (replace(edit, text=edit.text.replace(ON_HEAP, b"")) for edit in self.change.edits)
        return replace(self.change, edits=tuple(edits))


def direct_allocations(context: Context) -> Iterator[Call]:
    """Those whose header the runtime will allocate, and not a wrapper of the project's."""
    calls = context.target.usage.allocations
    return (call for call in calls if not context.program.is_ours(call.callee))


def was_in_usm(context: Context) -> bool:
    """Whether an earlier run moved the objects, and so sent all their frees to the runtime."""
    callees = [call.callee for call in direct_allocations(context)]
    return bool(callees) and all(callee.startswith("memshift_usm_") for callee in callees)


def layout_of(scene: Scene, call: Call) -> tuple[Site, bytes] | None:
    """The end and the text of the flags in the layout that a `memshift_object_` call is given."""
    program = scene.program
    values = (v for a in call.arguments[:1] for n in a.nodes for v in program.made_by.get(n, ()))
    name = next((value.detail[2:] for value in values if value.operation == "object"), "")
    path = name.partition("@")[2]
    if path not in scene.tree:
        return None
    word = re.escape(plain_name(name).encode())
    pattern = rb"\b%b\s*=\s*MEMSHIFT_LAYOUT\([^;]*,([^,;]*)\)\s*;" % word
    found = list(re.finditer(pattern, scene.tree[path].code))
    if len(found) != 1:
        return None
    return Site(path, found[0].end(1), path, found[0].end(1)), found[0][1]


def header_moves(scene: Scene, allocations: list[Allocation]) -> dict[Edit, list[Allocation]]:
    """For structs that an earlier run converted: the new flag, and what it moves."""
    studied = {allocation.use: allocation for allocation in allocations}
    by_layout: dict[Site, list[Allocation | None]] = {}
    for use in scene.family.uses:
        layout = layout_of(scene, use.calls[0]) if use.heap == "object" and use.calls else None
        if (
            use.allocates
            and layout
            and b"MEMSHIFT_USM" in layout[1]
            and ON_HEAP.split()[1] not in layout[1]
        ):
            by_layout.setdefault(layout[0], []).append(studied.get(use))
    return {
        Edit(site.path, site.offset, site.offset, ON_HEAP): [each for each in group if each]
        for site, group in by_layout.items()
        if all(each and each.placement.memory == "usm" for each in group)
        if not scene.is_kept(site.path, site.offset)
    }
