"""Compile each changed piece of device code.

A kernel seldom compiles without its host's macros and an SDK, so old errors are let through. An
edit counts as checked only where a compiler is shown to have read its place and known its names.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from memshift.applying.verify.device_bench import Bench, Compiled, tops_of, unit_of
from memshift.applying.verify.device_compilers import Compiler, Compilers, wanted_for
from memshift.applying.verify.device_reach import Setting, forced_settings, reached
from memshift.applying.verify.diagnostics import last_lines, new_diagnostics
from memshift.applying.verify.isolate import isolate
from memshift.applying.verify.parallel import in_parallel
from memshift.core.model import Change, Finding
from memshift.project.model import Project
from memshift.transforms.device.changes import KernelEdit
from memshift.transforms.device.plan import KernelPlan

_UNKNOWN_NAME = re.compile(
    r"""(?:undeclared \w+|member named|template named|declaration of function) '(?:\w+::)*(\w+)'"""
    r"""|(?:identifier|has no member) "(\w+)"|'(\w+)' undeclared"""
)
_ALLOW = "To write it unchecked, pass --allow-unverified."


@dataclass
class DeviceVerdict:
    passed: list[Change] = field(default_factory=list)
    """Those that hold no device code too."""
    failed: list[tuple[Change, Finding]] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)
    pieces: int = 0


def check_device_code(
    project: Project,
    kernels: KernelPlan | None,
    changes: Sequence[Change],
    scratch: Path,
    progress: Callable[[str], None],
) -> DeviceVerdict:
    if not kernels or not any(change.name in kernels.checks for change in changes):
        return DeviceVerdict(list(changes))
    groups: dict[object, dict[KernelEdit, Change]] = defaultdict(dict)
    for change in changes:
        for edit in kernels.checks.get(change.name, ()):
            groups[edit.piece, edit.machine, edit.needs_sdk][edit] = change
    progress(f"compiling {len(groups):,} piece{'s' * (len(groups) != 1)} of device code")
    compilers = Compilers()
    trials = [_Trial(project, kernels, compilers, edits, scratch) for edits in groups.values()]
    in_parallel(_Trial.run, trials, project.settings.jobs)

    broken = {change.name: cause for trial in trials for change, cause in trial.broken}
    unchecked = {change.name: cause for trial in trials for change, cause in trial.unchecked()}
    verdict = DeviceVerdict(pieces=len({edit.piece for t in trials for edit in t.checked}))
    for change in changes:
        allowed = project.settings.for_kernels(change.path).allow_unverified
        if cause := broken.get(change.name) or (None if allowed else unchecked.get(change.name)):
            verdict.failed.append((change, cause))
        elif cause := unchecked.get(change.name):
            verdict.passed.append(change)
            verdict.notes.append(replace(cause, remedy="Build it with its own compiler."))
        else:
            verdict.passed.append(change)
    old_errors = [trial.old_error for trial in trials if trial.old_error]
    verdict.notes += [replace(note, sites=len(old_errors)) for note in old_errors[:1]]
    return verdict


class _Trial:
    """The edits to one piece that the same compilers can check."""

    def __init__(
        self,
        project: Project,
        kernels: KernelPlan,
        compilers: Compilers,
        changes: dict[KernelEdit, Change],
        scratch: Path,
    ) -> None:
        self._changes = changes
        self._sample = next(iter(changes))
        self._piece = self._sample.piece
        self._tops = tops_of(kernels.corpus, self._piece)
        unit = unit_of(project, self._tops[0])
        self._compilers = compilers.for_check(kernels.corpus, self._sample, unit)
        self._bench = cache(lambda top: Bench(project, kernels.corpus, self._piece, top, scratch))
        self._obstacle = ""
        self._is_clean = False
        self.checked: set[KernelEdit] = set()
        self.broken: list[tuple[Change, Finding]] = []
        self.old_error: Finding | None = None

    def run(self) -> None:
        for compiler in self._compilers:
            pending = list(self._changes)
            for bench, setting, edits in self._attempts(pending):
                probed = bench.compile(compiler, setting.probed(edits))
                seen = reached(edits, probed.output)
                if len(seen) < len(edits):
                    self._obstacle = f"{compiler.name} did not get to it{_first_error(probed)}"
                for edit in self._judge(bench, compiler, setting, seen) if seen else ():
                    pending.remove(edit)
        if self._is_clean:
            self.old_error = None

    def unchecked(self) -> Iterator[tuple[Change, Finding]]:
        for edit, change in self._changes.items():
            if edit not in self.checked:
                why = self._obstacle or f"it takes {wanted_for(edit)}, which was not found"
                cure = "Give its macros in `kernel_flags`." if self._obstacle else "Install it."
                message = f"no compiler could check this change: {why}"
                yield change, self._finding(edit, "unverified", message, f"{cure} {_ALLOW}")

    def _attempts(
        self, pending: list[KernelEdit]
    ) -> Iterator[tuple[Bench, Setting, list[KernelEdit]]]:
        """For as long as `pending`, which the caller shortens, holds any."""
        for top in self._tops:
            if pending:
                yield self._bench(top), Setting(self._piece), list(pending)
            for setting, edits in forced_settings(self._piece, pending):
                yield self._bench(top), setting, edits

    def _judge(
        self, bench: Bench, compiler: Compiler, setting: Setting, edits: Sequence[KernelEdit]
    ) -> list[KernelEdit]:
        """Returns those that are settled, one way or the other."""
        by_name = defaultdict(list)
        for edit in edits:
            by_name[self._changes[edit].name].append(edit)

        @cache
        def compiled(*names: str) -> Compiled:
            splices = (s for name in names for edit in by_name[name] for s in edit.splices)
            return bench.compile(compiler, setting.text(splices))

        def attempt(accepted: Sequence[Change], candidates: Sequence[Change]) -> Finding | None:
            after = compiled(*(change.name for change in (*accepted, *candidates)))
            if after.succeeded and not after.diagnostics:
                return None
            problem = _regression(compiled(), after)
            message = f"{compiler.name}: {problem}"
            remedy = "`memshift diff` shows the rewritten code. Nothing of it went in."
            first = by_name[candidates[0].name][0]
            return self._finding(first, "compile-failed", message, remedy) if problem else None

        passed, failed = isolate(
            list(dict.fromkeys(map(self._changes.__getitem__, edits))), attempt
        )
        self.broken += failed
        settled = [edit for change, _ in failed for edit in by_name[change.name]]
        if not passed:
            return settled
        after = compiled(*(change.name for change in passed))
        unknown = {name for found in _UNKNOWN_NAME.findall(after.output) for name in found}
        for edit in (edit for change in passed for edit in by_name[change.name]):
            if missing := edit.names & unknown:
                self._obstacle = f"{compiler.name} finds no declaration of `{min(missing)}`"
            else:
                self.checked.add(edit)
                settled.append(edit)
                self._note_old_errors(compiler, after, edit)
        return settled

    def _note_old_errors(self, compiler: Compiler, after: Compiled, edit: KernelEdit) -> None:
        self._is_clean |= after.succeeded
        if not after.succeeded and not self.old_error:
            message = (
                f"{compiler.name} read the change and gave no new error, but this code does not "
                f"compile by itself{_first_error(after)}"
            )
            remedy = "Give the macros and folders that its build passes in `kernel_flags`."
            self.old_error = self._finding(edit, "kernel-errors", message, remedy)

    def _finding(self, edit: KernelEdit, code: str, message: str, remedy: str) -> Finding:
        return self._piece.finding(edit.probe[0], code, message, remedy)


def _regression(before: Compiled, after: Compiled) -> str:
    if new := new_diagnostics(before.diagnostics, after.diagnostics):
        return new[0].message + new[0].excerpt
    return last_lines(after.output, 4) if before.succeeded and not after.succeeded else ""


def _first_error(compiled: Compiled) -> str:
    errors = (d.message for d in compiled.diagnostics if d.is_error)
    others = (message for message in errors if "memshift_probe" not in message)
    fallback = "" if compiled.diagnostics else last_lines(compiled.output, 1)
    return f": {first}" if (first := next(others, fallback)) else ""
