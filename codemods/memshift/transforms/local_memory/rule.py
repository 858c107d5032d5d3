"""Each kernel with all its callers, and each block, is one change or one blocker."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from memshift.core.kernel_model import KernelOptions, LocalBuffer, LocalMemoryReport
from memshift.core.model import Change, Edit, Finding
from memshift.csource.branches import conditions
from memshift.csource.names import Names
from memshift.flow.analysis import Analysis
from memshift.transforms.device.builds.model import has_new_names
from memshift.transforms.device.builds.opencl import cl_versions
from memshift.transforms.device.changes import (
    Blocked,
    KernelEdit,
    file_edits,
    require_one_text,
)
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.lengths import length_edits
from memshift.transforms.device.outline import Routine, outline_of, routine_of
from memshift.transforms.device.piece import Splice
from memshift.transforms.device.syntax import statement_start
from memshift.transforms.device.tokens import Token
from memshift.transforms.local_memory import blocks, kernels
from memshift.transforms.local_memory.callers import Callers
from memshift.transforms.local_memory.calls import Group, WrittenCall
from memshift.transforms.local_memory.host_edits import group_edits, helper_text
from memshift.transforms.local_memory.hosts import Host, untraced
from memshift.transforms.local_memory.savings import saves_nothing, totals

_LOCAL = re.compile(rb"(?:\b|__)local\s")


@dataclass
class PackingOutcome:
    reports: list[LocalMemoryReport] = field(default_factory=list)
    changes: dict[Change, KernelEdit] = field(default_factory=dict)


class LocalMemoryRule:
    def __init__(
        self, corpus: Corpus, analysis: Analysis, options: Callable[[str], KernelOptions]
    ) -> None:
        self._corpus, self._analysis, self._options = corpus, analysis, options
        self._names = Names(corpus.tree)
        self._outcome = PackingOutcome()

    @cached_property
    def _host(self) -> Host:
        return Host(self._analysis, self._corpus)

    def plan(self) -> PackingOutcome:
        for piece in self._corpus.matching(_LOCAL, lambda path: self._options(path).pack_local):
            if piece.language == "opencl":
                for kernel in (each for each in outline_of(piece).functions if each.is_kernel):
                    self._kernel(kernel)
                for block in blocks.blocks_in(piece):
                    self._block(block)
        return self._outcome

    def _kernel(self, kernel: Routine) -> None:
        buffers = kernels.buffers_of(self._corpus, kernel)
        if len(buffers) < 2 or _is_kept(kernel.name):
            return
        known = [LocalBuffer(b.name.label, None, b.alignment and b.needs) for b in buffers]
        report = _report(kernel.name, kernel.name.label, known)
        try:
            require_one_text(kernel.name)
            groups = self._groups(kernel, buffers)
            by_index = [sorted(group, key=lambda call: call.index) for group in groups]
            for at, calls in enumerate(zip(*by_index, strict=True)):
                sizes = {call.setter.body.constant(call.setter.size) for call in calls}
                known[at] = replace(known[at], size=sizes.pop() if len(sizes) == 1 else None)
            report = _report(kernel.name, kernel.name.label, known)
            order = kernels.in_packing_order(buffers)
            if all(saves_nothing(group, order) for group in by_index):
                self._outcome.reports.append(replace(report, status="unchanged"))
                return
            kernels.require_fixed_types(self._corpus, kernel, buffers)
            splices = list(kernels.kernel_splices(self._corpus, kernel, order))
            edits = self._host_edits(kernel, order, groups)
            self._add(report, kernel.name, kernel.first, splices, edits)
        except Blocked as blocked:
            self._report_blocked(report, blocked.finding)

    def _block(self, block: blocks.Block) -> None:
        if _is_kept(block.call):
            return
        buffers, routine = blocks.block_buffers(self._corpus, block), routine_of(block.call)
        name = routine.name.label if routine else ""
        report = replace(_report(block.call, name, buffers), kind="block")
        if report.padded_bytes and report.padded_bytes <= (report.packed_bytes or 0):
            self._outcome.reports.append(replace(report, status="unchanged"))
            return
        try:
            splices = blocks.block_splices(block, buffers)
            self._add(report, block.call, block.opener.partner.next, splices, [])
        except Blocked as blocked:
            self._report_blocked(report, blocked.finding)

    def _report_blocked(self, report: LocalMemoryReport, blocker: Finding) -> None:
        self._outcome.reports.append(replace(report, status="blocked", blockers=(blocker,)))

    def _add(
        self,
        report: LocalMemoryReport,
        place: Token,
        body: Token,
        splices: Sequence[Splice],
        in_host: Sequence[Edit],
    ) -> None:
        piece = place.piece
        require_one_text(place)
        name = f"pack-local {report.path}:{report.line}:{piece.position(place.start)[1]}"
        lengths = length_edits(self._corpus, place, splices)
        edits = (*file_edits(place, splices, "packs the local buffers"), *in_host, *lengths)
        versions = cl_versions(self._corpus, piece, self._options)
        if report.kind == "block":
            versions = tuple(filter(has_new_names, versions))
        change = Change(name, report.path, report.line, edits, rule="local-memory")
        probe = (body.end, body.end)
        self._outcome.changes[change] = KernelEdit(
            piece, tuple(splices), probe, cl_versions=versions
        )
        self._outcome.reports.append(replace(report, change=name))

    def _groups(self, kernel: Routine, buffers: Sequence[kernels.Buffer]) -> list[Group]:
        name, piece = kernel.name, kernel.name.piece
        if piece.text.directives_in(name.start, kernel.first.end) or any(
            len(tokens) == 1 or self._corpus.macros(tokens[-1]) for tokens in kernel.parameters
        ):
            raise untraced(name, "a directive or a macro decides which arguments it has")
        groups = Callers(self._host, kernel, [buffer.index for buffer in buffers]).groups()
        for call in (each.name for group in groups for each in group):
            if _is_kept(call) or self._options(call.piece.path).keep:
                message = "this line needs an edit, and is marked `keep` or excluded"
                raise Blocked(
                    call, "kept", message, "Remove the mark, or leave the kernel as it is."
                )
        return groups

    def _host_edits(
        self, kernel: Routine, order: Sequence[kernels.Buffer], groups: Sequence[Group]
    ) -> list[Edit]:
        helpers: dict[object, str] = {}
        edits: list[Edit] = []

        def helper_for(call: WrittenCall) -> str:
            piece, routine = call.name.piece, routine_of(call.name)
            assert routine
            start, around = _place_above(routine), piece.branches_at(call.name.start)
            key = (piece, call.is_method, call.is_forwarded, routine.name.parent, *around)
            if key not in helpers:
                name = helpers[key] = self._names.fresh(f"{kernel.name.label}_set_local")
                indent = piece.text.indentation(routine.first.next.start).decode() or "    "
                text = helper_text(self._corpus, name, order, indent, call)
                # Where the call is left out, OpenCL's header may be too.
                if tests := conditions(b for b in around if b not in piece.branches_at(start)):
                    text = b"#if %b\n%b#endif\n\n" % (b" && ".join(tests), text[:-1])
                    text = (
                        b"\n" * bool(piece.source[piece.text.line_start(start) : start].strip())
                        + text
                    )
                edits.append(Edit(piece.path, start, start, text, "lays the local buffers out"))
            return helpers[key]

        distinct = {group[0].name: group for group in groups}.values()
        for group in sorted(distinct, key=lambda group: group[0].name.start):
            edits += list(group_edits(group, groups, order[0], helper_for(group[-1])))
        return edits


def _place_above(function: Routine) -> int:
    """And above its comment, and any `#if` that chooses its head."""
    first = statement_start(function.name)
    text, piece = first.piece.text, first.piece
    heads = set(piece.branches_at(first.start)) - set(piece.branches_at(function.last.start))
    start = min([first.start, *((*each.earlier, each)[0].directive.start for each in heads)])
    for begin, end in reversed([span for span in text.comments if span[1] <= start]):
        gap = text.data[end:start]
        if gap.strip() or gap.count(b"\n") > 1 or text.code[text.line_start(begin) : begin].strip():
            break
        start = begin
    return start


def _is_kept(token: Token) -> bool:
    return token.piece.text.kept(token.start)


def _report(place: Token, name: str, buffers: Sequence[LocalBuffer]) -> LocalMemoryReport:
    line, _ = place.piece.position(place.start)
    report = LocalMemoryReport(
        name, place.piece.path, line, "kernel", "convertible", tuple(buffers)
    )
    known = [(b.size, b.alignment) for b in buffers if b.size and b.alignment]
    if len(known) < len(buffers):
        return report
    padded, packed = totals(known)
    return replace(report, padded_bytes=padded, packed_bytes=packed)
