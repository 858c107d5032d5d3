"""Each kernel with all its callers, and each block, is one change or one blocker."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from memshift.core.kernel_model import KernelOptions, LocalBuffer, LocalMemoryReport
from memshift.core.model import Change, Edit, Finding, IncludeRequest
from memshift.csource.names import Names
from memshift.transforms.device.builds.model import has_new_names
from memshift.transforms.device.builds.opencl import cl_versions
from memshift.transforms.device.changes import (
    Blocked,
    KernelEdit,
    file_edits,
    growth_of,
    require_one_text,
    require_room,
)
from memshift.transforms.device.constants import value_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.hosts import loaders_of
from memshift.transforms.device.lengths import length_edits
from memshift.transforms.device.outline import Routine, outline_of, routine_of
from memshift.transforms.device.piece import Splice
from memshift.transforms.device.syntax import statement_start
from memshift.transforms.device.tokens import Token
from memshift.transforms.local_memory import blocks, kernels
from memshift.transforms.local_memory.handles import Handle, Hosts, strangers, untraced
from memshift.transforms.local_memory.setters import Group, groups_of

_LOCAL = re.compile(rb"(?:\b|__)local\s")


@dataclass
class PackingOutcome:
    reports: list[LocalMemoryReport] = field(default_factory=list)
    changes: dict[Change, KernelEdit] = field(default_factory=dict)


class LocalMemoryRule:
    def __init__(self, corpus: Corpus, options: Callable[[str], KernelOptions]) -> None:
        self._corpus, self._options = corpus, options
        self._hosts = Hosts(corpus)
        self._names = Names(corpus.tree)
        self._outcome = PackingOutcome()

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
        known = [LocalBuffer(b.name.label, None, b.alignment and b.alignment.most) for b in buffers]
        report = _report(kernel.name, kernel.name.label, known)
        try:
            require_one_text(kernel.name)
            groups = self._groups(kernel, buffers)
            for at, buffer in enumerate(buffers):
                setters = (each for group in groups for each in group if each.index == buffer.index)
                sizes = {value_of(self._corpus, setter.size) for setter in setters}
                known[at] = replace(known[at], size=sizes.pop() if len(sizes) == 1 else None)
            report = _report(kernel.name, kernel.name.label, known)
            order = kernels.in_packing_order(buffers)
            splices = list(kernels.kernel_splices(kernel, order))
            self._add(
                report, kernel.name, kernel.first, splices, *self._host(kernel, order, groups)
            )
        except Blocked as blocked:
            self._report_blocked(report, blocked.finding)

    def _block(self, block: blocks.Block) -> None:
        if _is_kept(block.call):
            return
        buffers, routine = blocks.block_buffers(self._corpus, block), routine_of(block.call)
        name = routine.name.label if routine else ""
        report = replace(_report(block.call, name, buffers), kind="block")
        try:
            splices = blocks.block_splices(block, buffers)
            self._add(report, block.call, block.opener.partner.next, splices, [], [])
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
        host_edits: Sequence[Edit],
        includes: Sequence[IncludeRequest],
    ) -> None:
        piece, options = place.piece, self._options(place.piece.path)
        require_one_text(place)
        if not options.allow_unverified:
            require_room(place)
        name = f"pack-local {report.path}:{report.line}:{piece.position(place.start)[1]}"
        lengths = length_edits(self._corpus, place, growth_of(splices))
        edits = (*file_edits(place, splices, "packs the local buffers"), *host_edits, *lengths)
        versions = cl_versions(self._corpus, piece, self._options)
        if report.kind == "block":
            versions = tuple(filter(has_new_names, versions))
        change = Change(name, report.path, report.line, edits, tuple(includes), rule="local-memory")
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
        word = re.compile(rb"\b%b\b" % re.escape(name.text))
        for path in (path for path, text in self._corpus.other_hosts.items() if word.search(text)):
            raise untraced(name, f"{path} names it, and callers in that language are not followed")
        paths = self._own_hosts(kernel, word)
        handles = [Handle(self._hosts, call) for call in self._hosts.creations(name.text, paths)]
        for stranger in strangers(handles):
            raise untraced(stranger, "another kernel gets into a variable that holds this one")
        calls = {call: spelt for handle in handles for call, spelt in handle.setters.items()}
        groups = groups_of(self._corpus, calls, [buffer.index for buffer in buffers])
        if not groups:
            raise untraced(name, "no code was found that creates it and sets its local arguments")
        for call in (setter.call for group in groups for setter in group):
            if _is_kept(call) or self._options(call.piece.path).keep:
                message = "this line needs an edit, and is marked `keep` or excluded"
                raise Blocked(
                    call, "kept", message, "Remove the mark, or leave the kernel as it is."
                )
        return groups

    def _own_hosts(self, kernel: Routine, word: re.Pattern[bytes]) -> set[str] | None:
        """None for all. Kernels of one name are told apart by the files that load them."""
        corpus, name = self._corpus, kernel.name
        devices = (piece for piece in corpus.matching(word) if piece.language == "opencl")
        others = [token for token in corpus.mentions(name.text, devices) if token is not name]
        others = [token for token in others if token.next.text == b"("]
        ours = loaders_of(corpus, name.piece)
        for other in others:
            theirs = loaders_of(corpus, other.piece)
            if other.piece in corpus.visible(name.piece) or not (ours and theirs) or ours & theirs:
                raise untraced(other, "the kernel is declared, defined or called here too")
        return ours if others else self._without_other_programs(ours)

    def _without_other_programs(self, loaders: set[str]) -> set[str] | None:
        """If its loaders make the program, other files that make one are about their own."""
        tree = self._corpus.tree
        related = set().union(*map(tree.included_by, loaders))
        makers = {path for path, text in tree.texts.items() if b"clCreateProgramWith" in text.data}
        return set(tree.texts) - (makers - related) if makers & related else None

    def _host(
        self, kernel: Routine, order: Sequence[kernels.Buffer], groups: Sequence[Group]
    ) -> tuple[list[Edit], list[IncludeRequest]]:
        helpers: dict[object, str] = {}
        edits: list[Edit] = []
        includes: list[IncludeRequest] = []

        def helper_for(call: Token) -> str:
            piece, routine = call.piece, routine_of(call)
            assert routine
            first = statement_start(routine.name)
            key = (piece, first.parent, *map(id, piece.branches_at(first.start)))
            if key not in helpers:
                name = helpers[key] = self._names.fresh(f"{kernel.name.label}_set_local")
                indent = piece.text.indentation(routine.first.next.start).decode() or "    "
                start = _above_comment(first)
                text = kernels.helper_text(name, order, indent)
                edits.append(Edit(piece.path, start, start, text, "lays the local buffers out"))
                includes.append(IncludeRequest(piece.path, start))
            return helpers[key]

        for group in sorted(groups, key=lambda group: group[0].call.start):
            edits += list(kernels.host_edits(group, helper_for))
        return edits, includes


def _above_comment(first: Token) -> int:
    text, start = first.piece.text, first.start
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
    padded = _total((size, blocks.WIDEST) for size, _ in known)
    packed = _total(iter(sorted(known, key=lambda pair: -pair[1])))
    return replace(report, padded_bytes=padded, packed_bytes=packed)


def _total(buffers: Iterator[tuple[int, int]]) -> int:
    end = 0
    for size, alignment in buffers:
        end += -end % alignment + size
    return end
