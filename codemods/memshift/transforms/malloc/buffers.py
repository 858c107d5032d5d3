"""The size of a zero-copy OpenCL buffer over migrated data: report it, or round it."""

from collections.abc import Mapping, Set

from memshift.analysis.allocators.buffers import BUFFER_MAKERS, Buffer, unrounded_buffers
from memshift.analysis.allocators.scene import Scene
from memshift.analysis.arrays.target import Hazard
from memshift.analysis.gather import Gatherer
from memshift.analysis.needs import Need
from memshift.core.model import Change, Edit, Finding, IncludeRequest
from memshift.facts import Site
from memshift.project.model import Project
from memshift.transforms.arrays.rule import findings

Padded = Mapping[Site | str, Change]
"""The changes of this run that pad an allocation, or the payload of an array field."""


def plan_buffers(
    project: Project, gatherer: Gatherer, padded: Padded, plain: Set[Site]
) -> tuple[list[Change], list[Finding]]:
    tree = gatherer.tree
    words = {
        Need(name.encode(), "header") for name in BUFFER_MAKERS if tree.has_word(name.encode())
    }
    if not words or not (padded or tree.has_word(b"MEMSHIFT_PAD_64")):
        return [], []
    wanted = words | {Need(b"MEMSHIFT_ALLOCATORS", "hint")}
    gatherer.satisfy(wanted)
    while True:
        scene = Scene(project, gatherer.program(), tree)
        buffers = list(unrounded_buffers(scene, padded, plain))
        if not gatherer.satisfy(wanted | scene.needs.all()):
            break
    by_site: dict[Site, list[Buffer]] = {}
    for buffer in buffers:
        if project.in_scope(buffer.call.site.path):
            by_site.setdefault(buffer.call.site, []).append(buffer)
    changes, notes = [], []
    for site, group in sorted(by_site.items()):
        if scene.is_kept(site.path, site.offset):
            continue
        edits = _rounding(scene, group[0])
        message = f"`{group[0].call.callee}` is given migrated data, and a size that is not rounded"
        if any(buffer.unpadded for buffer in group):
            message += "; it is also given memory with no room to spare, so round it by hand"
        elif not edits:
            message += "; a macro or a directive is in the way, so round it by hand"
        elif project.settings.round_buffers:
            causes = [padded[key] for each in group for key in each.padded_by if key in padded]
            changes.append(
                _change(gatherer, site, edits, sorted(set(causes), key=lambda c: c.name))
            )
            continue
        notes.append(Hazard("unrounded-buffer", site, message))
    for unread in gatherer.unread(words):
        if not unread.dead and b"memshift_round_size" not in tree[unread.path].data:
            site = Site(unread.path, unread.offset, unread.path, unread.offset)
            message = f"whether this buffer's size needs rounding is not known: {unread.reason}"
            notes.append(Hazard("unrounded-buffer", site, message))
    return changes, list(findings(tree, notes))


def _rounding(scene: Scene, buffer: Buffer) -> list[Edit]:
    site = buffer.call.site
    text = scene.tree[site.path]
    opener = text.token_at(text.token_at(site.offset).end)
    spans = text.arguments(opener) if opener.text == b"(" and not site.in_macro else []
    if len(spans) != len(buffer.call.arguments) or text.directives_in(opener.start, spans[-1][1]):
        return []
    first, last = spans[buffer.size_argument]
    start, end = text.token_at(first).start, text.token_before(last).end
    return [Edit(site.path, start, start, b"memshift_round_size("), Edit(site.path, end, end, b")")]


def _change(gatherer: Gatherer, site: Site, own: list[Edit], causes: list[Change]) -> Change:
    """The rounded size would overrun data that has not moved, so the moves are part of it."""
    line, _ = gatherer.tree[site.path].position(site.offset)
    edits = (*(edit for cause in causes for edit in cause.edits), *own)
    includes = (
        *(r for cause in causes for r in cause.includes),
        IncludeRequest(site.path, site.offset),
    )
    units = (
        *(unit for cause in causes for unit in cause.units),
        *gatherer.units_seeing([site.path]),
    )
    return Change(
        f"round-buffers {site.path}:{line}",
        site.path,
        line,
        tuple(dict.fromkeys(edits)),
        tuple(dict.fromkeys(includes)),
        tuple(dict.fromkeys(units)),
        rule="round-buffers",
    )
