"""Compile each affected unit in a copy, with the project's own compiler and flags."""

import os
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from memshift.applying.edits import apply_changes
from memshift.applying.edits.merge import Done
from memshift.applying.runtime_build import compile_flags
from memshift.applying.verify.copy import Copy
from memshift.applying.verify.cross import Compilers
from memshift.applying.verify.diagnostics import (
    Diagnostic,
    last_lines,
    new_diagnostics,
    telling_diagnostics,
)
from memshift.applying.verify.parallel import in_parallel, run_compiler
from memshift.applying.verify.paths import PathMap
from memshift.applying.verify.unit_command import (
    find_compiler,
    is_for_parser,
    moved_flags,
    parser_command,
)
from memshift.core.errors import MemshiftError
from memshift.core.model import Change, Finding, Plan, Unit
from memshift.project.cl_command import as_gcc_prints, is_cl, to_cl
from memshift.project.cuda import dialect_of
from memshift.project.model import Project
from memshift.project.trust import runnable

_REMEDY = "The place is in the rewritten code, which `memshift diff` shows. Nothing of it went in."


@dataclass(frozen=True)
class _Compiled:
    succeeded: bool
    output: str
    diagnostics: Sequence[Diagnostic]


class CompileCheck:
    def __init__(
        self, project: Project, plan: Plan, scratch: Path, progress: Callable[[str], None]
    ) -> None:
        self._project = project
        self._originals = plan.originals
        self._scratch = scratch
        self._progress = progress
        self._runnable = {unit: runnable(project, unit) for unit in _all_units(plan.changes)}
        self._cross = Compilers(self._runnable.values())
        commands = ((unit, self._cross.commands.get(own)) for unit, own in self._runnable.items())
        self._commands = {unit: command for unit, command in commands if command}
        self._compilers = {
            unit: find_compiler(each)
            for unit, each in self._commands.items()
            if not is_for_parser(each)
        }
        self._runtime_flags = compile_flags()
        self._paths = PathMap(project, scratch / "compile")
        self._copy = Copy(self._paths, scratch, self._paths.move_text, whole=False)
        self._copy.refresh()
        # The copy leaves out a `.pch`, which may be Xcode's prefix header, and few take UTF-16.
        self._copy.write(
            {
                p: project.sources[p]
                for p in (*project.included, *project.encodings)
                if p in project.sources
            }
        )
        self._before: dict[Unit, _Compiled] = {}
        self._accepted: dict[Unit, _Compiled] = {}
        self._suspects: set[Unit] = set()
        self._merged: Done = {}
        self._written: dict[str, bytes] = {}

    def _units(self, changes: Iterable[Change]) -> list[Unit]:
        return [unit for unit in _all_units(changes) if unit in self._commands]

    def attempt(self, accepted: Sequence[Change], candidates: Sequence[Change]) -> Finding | None:
        touched = {unit.path for unit in self._units(candidates)}
        units = [unit for unit in self._units([*accepted, *candidates]) if unit.path in touched]
        rewritten = apply_changes(self._originals, [*accepted, *candidates], self._merged)
        doing = "isolating a failure in" if self._suspects else "compiling"
        self._progress(f"{doing} {len(units):,} unit{'s' * (len(units) != 1)} in a copy")
        # A unit that failed an earlier attempt is the quickest way to fail this one.
        first = [unit for unit in units if unit in self._suspects][: self._project.settings.jobs]
        results: dict[Unit, _Compiled] = {}
        for batch in (first, [unit for unit in units if unit not in first]):
            after = self._compile_all(batch, rewritten)
            if cause := self._judge(after):
                return cause
            results |= after
        self._accepted |= results
        return None

    def count(self, passed: Sequence[Change]) -> int:
        return sum(self._accepted[unit].succeeded for unit in self._units(passed))

    def notes(self, passed: Sequence[Change]) -> Iterator[Finding]:
        broken = [unit for unit in self._units(passed) if not self._accepted[unit].succeeded]
        yield from self._cross.notes([self._runnable[unit] for unit in _all_units(passed)])
        if broken:
            before = self._before[broken[0]]
            errors = (f"{d.path}:{d.line}: {d.message}" for d in before.diagnostics if d.is_error)
            message = "it did not compile before either, so only new errors were looked for:\n"
            message += next(errors, last_lines(before.output, 3))
            remedy = "Build the result where this file compiles."
            yield Finding(broken[0].path, 0, "did-not-compile", message, remedy, sites=len(broken))

    def _judge(self, after: Mapping[Unit, _Compiled]) -> Finding | None:
        doubtful = [unit for unit, done in after.items() if done.diagnostics or not done.succeeded]
        self._before |= self._compile_all([u for u in doubtful if u not in self._before], {})
        causes = {
            unit: _regression(self._commands[unit], self._before[unit], after[unit])
            for unit in doubtful
        }
        self._suspects.update(unit for unit, cause in causes.items() if cause)
        return next(filter(None, causes.values()), None)

    def _compile_all(
        self, units: Sequence[Unit], rewritten: Mapping[str, bytes]
    ) -> dict[Unit, _Compiled]:
        if not units:
            return {}
        written, self._written = self._written, {**self._originals, **rewritten}
        self._copy.write({p: text for p, text in self._written.items() if text != written.get(p)})
        results = in_parallel(self._compile, units, self._project.settings.jobs)
        return dict(zip(units, results, strict=True))

    def _compile(self, unit: Unit) -> _Compiled:
        flags = moved_flags(self._commands[unit], self._paths)
        if compiler := self._compilers.get(unit):
            command = [compiler, *flags, *self._runtime_flags]
        else:
            command = parser_command(self._commands[unit], flags)
        if b'"../' in self._project.sources.get(unit.path, b""):
            # The copy has no neighbours, so an include that leaves the project needs the old place.
            option = "-I" if dialect_of(unit) else "-idirafter"
            command += [option, str((self._project.root / unit.path).parent)]
        directory = Path(self._paths.move_path(unit.directory))
        with tempfile.TemporaryDirectory(dir=self._scratch) as outputs:
            usable = directory.is_relative_to(self._paths.copy) and directory.is_dir()
            command += ["-o", os.path.join(outputs, "unit.o")]
            is_microsofts = is_cl(self._commands[unit].arguments)
            command[1:] = to_cl(command[1:]) if is_microsofts else command[1:]
            try:
                folder = directory if usable else Path(outputs)
                succeeded, printed = run_compiler(command, folder, Path(outputs))
            except OSError as error:
                raise MemshiftError(
                    f"cannot run the compiler {command[0]}: {error.strerror}"
                ) from error
        output = self._paths.for_reader(as_gcc_prints(printed) if is_microsofts else printed)
        return _Compiled(succeeded, output, telling_diagnostics(output))


def _all_units(changes: Iterable[Change]) -> list[Unit]:
    return sorted({unit for change in changes for unit in change.units})


def _regression(unit: Unit, before: _Compiled, after: _Compiled) -> Finding | None:
    compiler = os.path.basename(unit.arguments[0])
    failure = Finding(unit.path, 0, "compile-failed", "", _REMEDY)
    new = new_diagnostics(before.diagnostics, after.diagnostics)
    if not unit.listed and not before.succeeded:
        # A guessed configuration such as `-Dsize_t=1` breaks every header, and so ours too.
        new = [each for each in new if os.path.basename(each.path) != "memshift.h"]
    if new:
        first = new[0]
        return replace(
            failure,
            path=first.path,
            line=first.line,
            column=first.column,
            code="compile-failed" if first.is_error else "new-warning",
            message=f"{compiler}, compiling {unit.path}: {first.message}{first.excerpt}",
            sites=len(new),
        )
    if before.succeeded and not after.succeeded:
        return replace(failure, message=f"{compiler} failed:\n{last_lines(after.output)}")
    return None
