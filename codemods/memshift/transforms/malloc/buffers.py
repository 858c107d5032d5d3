"""The size of a zero-copy OpenCL buffer over migrated data: report it, or round it."""

from collections.abc import Mapping, Sequence

from memshift.core.model import Change, Edit, IncludeRequest
from memshift.core.sites import Site
from memshift.flow.analysis import Analysis
from memshift.flow.coverage.needs import Need
from memshift.transforms.diagnostics import Diagnostic, findings
from memshift.transforms.malloc.buffer_memory import BUFFER_MAKERS, Buffer, BufferMemory
from memshift.transforms.malloc.editing import Editing
from memshift.transforms.malloc.heap_flow import read_what_matters
from memshift.transforms.rule import Claim, Proposal


class BufferRule:
    def __init__(self, analysis: Analysis, padded: Mapping[Site, Change | None]) -> None:
        """`padded` has the changes of this run that pad allocations, by their outermost calls."""
        self._analysis, self._tree, self._padded = analysis, analysis.tree, padded

    def plan(self, claims: Sequence[Claim]) -> Proposal:
        analysis, tree, project = self._analysis, self._tree, self._analysis.project
        padding = [claim for claim in claims if claim.placement.size_multiple > 1]
        if not (self._padded or padding or tree.has_word(b"MEMSHIFT_PAD_64")):
            return Proposal()
        makers = [Need(name.encode(), "object") for name in BUFFER_MAKERS]
        analysis.cover((*makers, Need(b"MEMSHIFT_ALLOCATORS", "hint")))
        family, *_ = read_what_matters(analysis)
        editing, changes, notes = Editing(project, tree, analysis.graph), [], []
        for buffer in BufferMemory(analysis.graph, tree, family, self._padded, padding).unrounded():
            site = buffer.call.site
            if not project.in_scope(site.path) or editing.is_kept(site.path, site.offset):
                continue
            edits = self._rounding(buffer)
            message = f"`{buffer.maker}` is given migrated data, and a size that is not rounded"
            if buffer.is_mixed:
                message += "; it is also given memory with no room to spare, so round it by hand"
            elif not edits:
                message += "; a macro or a directive is in the way, so round it by hand"
            elif project.settings.round_buffers:
                changes.append(self._change(buffer, edits))
                continue
            notes.append(Diagnostic("unrounded-buffer", site, message))
        for unread in analysis.unread(makers):
            if not unread.dead and b"memshift_round_size" not in tree[unread.path].data:
                message = f"whether this buffer's size needs rounding is not known: {unread.reason}"
                site = Site.at(unread.path, unread.offset)
                notes.append(Diagnostic("unrounded-buffer", site, message))
        return Proposal(changes, notes=list(findings(tree, notes)))

    def _rounding(self, buffer: Buffer) -> list[Edit]:
        site = buffer.call.site
        text = self._tree[site.path]
        opener = text.token_at(text.token_at(site.offset).end)
        spans = text.arguments(opener) if opener.text == b"(" and not site.in_macro else []
        if len(spans) != len(buffer.call.arguments):
            return []
        if text.directives_in(opener.start, spans[-1][1]):
            return []
        first, last = spans[BUFFER_MAKERS[buffer.maker].size]
        start, end = text.token_at(first).start, text.token_before(last).end
        reason = "rounds the size, so that the driver does not copy"
        return [
            Edit(site.path, start, start, b"memshift_round_size(", reason),
            Edit(site.path, end, end, b")", reason),
        ]

    def _change(self, buffer: Buffer, own: list[Edit]) -> Change:
        """The rounded size would overrun data that has not moved, so the moves are part of it."""
        site, causes = buffer.call.site, [buffer.causes[name] for name in sorted(buffer.causes)]
        line, _ = self._tree[site.path].position(site.offset)
        edits = (*(edit for cause in causes for edit in cause.edits), *own)
        includes = [request for cause in causes for request in cause.includes]
        units = [unit for cause in causes for unit in cause.units]
        return Change(
            f"round-buffers {site.path}:{line}",
            site.path,
            line,
            tuple(dict.fromkeys(edits)),
            tuple(dict.fromkeys((*includes, IncludeRequest(site.path, site.offset)))),
            tuple(dict.fromkeys((*units, *self._analysis.units_seeing([site.path])))),
            rule="round-buffers",
        )
