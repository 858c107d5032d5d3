"""The instructions that order memory, before and after each change to a fence."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path

from memshift.applying.verify.device_bench import Bench, Compiled, tops_of
from memshift.applying.verify.device_compilers import Compiler, Compilers
from memshift.applying.verify.device_reach import Setting, reached
from memshift.applying.verify.diagnostics import last_lines
from memshift.applying.verify.parallel import in_parallel
from memshift.core.kernel_model import FenceReport, Instructions
from memshift.project.model import Project
from memshift.transforms.device.changes import KernelEdit
from memshift.transforms.device.outline import outline_of
from memshift.transforms.device.piece import Piece, Splice
from memshift.transforms.device.plan import KernelPlan
from memshift.transforms.device.syntax import statement_end, statement_start

_ORDERING = re.compile(
    r"""
    # AMD
      s_waitcnt\w*\ .*vmcnt | s_wait_\w+cnt | s_waitcnt_vscnt | s_barrier | buffer_(wb|inv|gl)
    | global_(wb|inv) | (global|flat|buffer)_(atomic|store) | ds_(write|store|add|inc)
    # PTX
    | membar | fence | bar(rier)?\. | (atom|red)\. | st\.(?!param|local)
    | ld\.(acquire|relaxed|volatile)
    # CPUs
    | [lms]fence | lock | xchg | dmb | ld(ar|add|ax) | stl[rx] | amo | (lw|i|hw)?sync
    """,
    re.VERBOSE,
)
_BUILTIN = re.compile(r"_Z\d+(\w*?(?:fence|barrier)|atom(?:ic)?_[a-z_]+)")
_FUNCTION = re.compile(r"(?:.*\.(?:entry|func)\b.*?([\w$]+)\(|([A-Za-z_]\w*):\s*(?:[;#/].*)?)\)?$")
_REGISTER = re.compile(r"%\w+|\b[sv](?:\d+|\[\d+:\d+\])")
_MOST_ROWS = 12
_CONTEXT = 3
_MOST_PRUNINGS = 6
_SAME = "the same instructions, which does not show that other targets treat the two alike"

_Listing = dict[str, list[str]]


def with_instructions(project: Project, kernels: KernelPlan, target: str) -> list[FenceReport]:
    names = dict.fromkeys(report.change for report in kernels.fences if report.change)
    compilers = Compilers()
    groups: dict[Piece, list[str]] = defaultdict(list)
    for name in names:
        groups[kernels.checks[name][0].piece].append(name)
    with tempfile.TemporaryDirectory(prefix="memshift-") as folder:

        def show(piece: Piece) -> dict[str, Instructions]:
            top = tops_of(kernels.corpus, piece)[0]
            bench = Bench(project, kernels.corpus, piece, top, Path(folder).resolve())
            lister = _Lister(bench, compilers, target)
            return {name: lister.instructions(kernels.checks[name][0]) for name in groups[piece]}

        parts = in_parallel(show, groups, project.settings.jobs)
    shown = {name: each for part in parts for name, each in part.items()}
    # A change with two sites shows them after the second.
    last = {report.change: report for report in kernels.fences}
    return [
        replace(report, instructions=shown.get(report.change))
        if last[report.change] is report
        else report
        for report in kernels.fences
    ]


class _Lister:
    def __init__(self, bench: Bench, compilers: Compilers, target: str) -> None:
        self._bench = bench
        self._compilers = compilers
        self._target = target
        self._results: dict[tuple[Compiler, bytes], Compiled] = {}

    def instructions(self, edit: KernelEdit) -> Instructions:
        problem = f"no compiler was found that takes this {edit.piece.language} code there"
        for compiler in self._compilers.for_target(edit, self._target):
            setting = Setting(edit.piece)
            hidden = edit.piece.branches_at(edit.probe[0]) or _is_in_macro(edit)
            if hidden and not reached(
                [edit], self._compile(compiler, setting.probed([edit])).output
            ):
                setting.admit(edit)
            blanks, before = self._pruned(compiler, setting, edit)
            after = before
            if before.succeeded:
                after = self._compile(compiler, setting.text([*blanks, *edit.splices]))
            if after.succeeded:
                return self._compared(edit, _listing(before), _listing(after), compiler.caveat)
            errors = (each.message for each in after.diagnostics if each.is_error)
            problem = (
                f"{compiler.name} cannot compile it: {next(errors, last_lines(after.output, 1))}"
            )
        return Instructions(self._target, remark=problem)

    def _compile(self, compiler: Compiler, text: bytes) -> Compiled:
        if (compiler, text) not in self._results:
            self._results[compiler, text] = self._bench.compile(compiler, text, optimize=True)
        return self._results[compiler, text]

    def _pruned(
        self, compiler: Compiler, setting: Setting, edit: KernelEdit
    ) -> tuple[list[Splice], Compiled]:
        """Without the declarations that do not compile, such as host code that needs the SDK."""
        blanks: list[Splice] = []
        compiled = self._compile(compiler, setting.text())
        for _ in range(_MOST_PRUNINGS):
            ours = (d for d in compiled.diagnostics if d.path == self._bench.piece_path)
            spans = {span for d in ours if d.is_error for span in _declarations(edit.piece, d.line)}
            fresh = [_blank(edit.piece, *span) for span in spans]
            needed = any(start <= edit.probe[0] < end for start, end in spans)
            if compiled.succeeded or needed or set(fresh) <= set(blanks):
                break
            blanks += fresh
            compiled = self._compile(compiler, setting.text(blanks))
        return blanks, compiled

    def _compared(
        self, edit: KernelEdit, before: _Listing, after: _Listing, caveat: str
    ) -> Instructions:
        for name, old in before.items():
            new = after.get(name, [])
            blocks = SequenceMatcher(None, _shapes(old), _shapes(new), autojunk=False)
            for group in blocks.get_grouped_opcodes(_CONTEXT):
                (_, old_start, _, new_start, _), (_, _, old_end, _, new_end) = group[0], group[-1]
                if len(old) > _MOST_ROWS:
                    old, new = old[old_start:old_end], new[new_start:new_end]
                return Instructions(self._target, tuple(old), tuple(new), caveat)
        routine = outline_of(edit.piece).routine_at(edit.probe[0])
        own = [rows for name, rows in before.items() if routine and routine.name.label in name]
        rows = tuple(next(filter(None, (*own, *before.values())), ())[:_MOST_ROWS])
        remark = _SAME if rows else "nothing that orders memory is generated, before or after"
        return Instructions(self._target, rows, rows, "; ".join(filter(None, (remark, caveat))))


def _is_in_macro(edit: KernelEdit) -> bool:
    routine = outline_of(edit.piece).routine_at(edit.probe[0])
    return bool(routine and routine.is_macro)


def _declarations(piece: Piece, line: int) -> Iterator[tuple[int, int]]:
    """The function, or the declaration outside any, that starts or goes on at a line."""
    start = sum(map(len, piece.text.data.splitlines(keepends=True)[: line - 1]))
    token = next((token for token in outline_of(piece).tokens if token.start >= start), None)
    if token and token.start <= piece.text.line_end(start):
        routine = outline_of(piece).routine_at(token.start)
        first = statement_start(routine.name if routine else token)
        if last := routine.last if routine else statement_end(first):
            yield first.start, last.end


def _blank(piece: Piece, start: int, end: int) -> Splice:
    """Directives and line numbers stay."""
    data = piece.text.data
    blanked = bytearray(re.sub(rb"[^\n]", b" ", data[start:end]))
    for directive in piece.text.directives_in(start, end):
        blanked[directive.start - start : directive.end - start] = data[
            directive.start : directive.end
        ]
    return Splice(start, end, bytes(blanked))


def _listing(compiled: Compiled) -> _Listing:
    functions: _Listing = {}
    rows: list[str] = []
    for line in compiled.assembly.splitlines():
        text = " ".join(re.split(r";|//|\s#\s|^#", line)[0].split())
        if start := _FUNCTION.match(line):
            rows = functions.setdefault(start[1] or start[2], [])
        elif _ORDERING.match(text):
            rows.append(text)
        elif (
            not text.startswith(".") and "@rel32@hi" not in text and (call := _BUILTIN.search(text))
        ):
            rows.append(f"call {call[1]}")
    return functions


def _shapes(rows: Sequence[str]) -> list[str]:
    """Without the registers, which any change may shuffle."""
    return [_REGISTER.sub("", row) for row in rows]
