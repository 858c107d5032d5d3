"""The layouts of converted structs, whose fixed parts can join their arrays in the USM heap."""

import re
from collections import defaultdict
from dataclasses import replace

from memshift.core.model import Change, Edit
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.ir.ops import Global
from memshift.transforms.malloc.decisions import Candidate, Decisions
from memshift.transforms.malloc.family import Step

_ON_HEAP = b"MEMSHIFT_HEADER_ON_HEAP"
_FLAG = b" | " + _ON_HEAP


def without_header_on_heap(change: Change) -> Change:
    edits = (replace(edit, text=edit.text.replace(_FLAG, b"")) for edit in change.edits)
    return replace(change, edits=tuple(edits))


def header_moves(decisions: Decisions) -> dict[Edit, list[Candidate]]:
    """For structs that an earlier run converted: the new flag, and what it moves."""
    flow, asked = decisions.flow, {each.use: each for each in decisions.candidates}
    by_layout: dict[Site, list[Candidate | None]] = defaultdict(list)
    for use in flow.family.uses:
        is_object = use.heap == "object" and use.chains
        layout = _layout_of(flow.tree, use.chains[0].steps[-1]) if is_object else None
        if layout and b"MEMSHIFT_USM" in layout[1] and _ON_HEAP not in layout[1]:
            by_layout[layout[0]].append(asked.get(use))
    reason = "the header joins its array in the USM heap"
    return {
        Edit(site.path, site.offset, site.offset, _FLAG, reason): list(filter(None, group))
        for site, group in by_layout.items()
        if all(each and each.placement.memory == "usm" for each in group)
        if not flow.editing.is_kept(site.path, site.offset)
    }


def _layout_of(tree: SourceTree, step: Step) -> tuple[Site, bytes] | None:
    """The end and the text of the flags in the layout that a `memshift_object_` call is given."""
    op = step.body.definitions.get(step.body.plain(step.call.arguments[0]))
    if not isinstance(op, Global) or op.symbol.path not in tree:
        return None
    word = re.escape(op.symbol.name.encode())
    pattern = rb"\b%b\s*=\s*MEMSHIFT_LAYOUT\s*\([^;]*,([^,;]*)\)\s*;" % word
    found = list(re.finditer(pattern, tree[op.symbol.path].code))
    return (Site.at(op.symbol.path, found[0].end(1)), found[0][1]) if len(found) == 1 else None
