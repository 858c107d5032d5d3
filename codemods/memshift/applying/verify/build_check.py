"""Run the user's build and tests in a copy, before the changes and after."""

import os
import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from memshift.applying.edits import apply_changes
from memshift.applying.verify.build_folders import refuse_outside_build_folder
from memshift.applying.verify.copy import Copy
from memshift.applying.verify.diagnostics import last_lines
from memshift.applying.verify.leaks import Leaks, leak_environment, read_leaks
from memshift.applying.verify.paths import PathMap
from memshift.applying.verify.shell import Ran, run_shell
from memshift.applying.verify.wrappers import LEAK_SANITIZER, Wrappers
from memshift.core.errors import MemshiftError
from memshift.core.model import Change, Finding, Plan
from memshift.project.model import Project

# How automake, CTest and TAP name a test that failed.
_FAILED_TEST = re.compile(
    r"^(?:(?:FAIL|XPASS|ERROR): (\S.*)|\s+\d+ - (.+?) \([\w ]+\).*|not ok \d+ (?:- )?(.+))$", re.M
)
_NOT_RUN = re.compile(r"\((?:Skipped|Disabled)\)|# TODO")
_BUILD_ERROR = re.compile(r"^.*(?:\berror\b ?:|undefined reference|multiple definition).*$", re.M)
# A change that makes a test loop for ever must fail too.
PATIENCE_SECONDS = 120
_PATIENCE_FACTOR = 10
_REMEDY = "Apply the output of `memshift diff` to a copy, and run the command there."


@dataclass(frozen=True)
class _Round:
    build: Ran | None
    test: Ran | None
    leaks: Leaks
    wrapped: set[str]


class BuildCheck:
    def __init__(
        self, project: Project, plan: Plan, scratch: Path, progress: Callable[[str], None]
    ) -> None:
        self._settings = project.settings
        self._originals = plan.originals
        self._scratch = scratch
        self._progress = progress
        for command in filter(None, (self._settings.build, self._settings.test)):
            refuse_outside_build_folder(command, project.root)
        compilers = {unit.arguments[0] for unit in project.units}
        self._wrappers = Wrappers(scratch / "wrappers", compilers, self._settings.leaks)
        self._paths = PathMap(project, scratch / "build")
        self._copy = Copy(self._paths, scratch, self._adapt, whole=True)
        self._time_limit: float | None = None
        self._before = self._round({}, "the unchanged project")
        self._require_baseline()
        seconds = sum(ran.seconds for ran in (self._before.build, self._before.test) if ran)
        self._time_limit = PATIENCE_SECONDS + _PATIENCE_FACTOR * seconds

    def attempt(self, accepted: Sequence[Change], candidates: Sequence[Change]) -> Finding | None:
        changes = [*accepted, *candidates]
        what = changes[0].name if len(changes) == 1 else f"{len(changes)} changes"
        after = self._round(apply_changes(self._originals, changes), f"the project with {what}")
        if after.build and after.build.status != 0:
            return _failure("build-failed", _describe(self._settings.build, after.build))
        if after.test and not _no_worse(self._before.test, after.test):
            return _failure("test-failed", _describe(self._settings.test, after.test))
        if len(after.leaks.errors) > len(self._before.leaks.errors):
            return _failure("test-failed", f"the tests caused an error: {after.leaks.errors[0]}")
        old, new = self._before.leaks.blocks, after.leaks.blocks
        if new.total() > old.total():
            calls = (new - old).most_common(1)[0][0] or "code with no symbols"
            counts = f"leaked blocks went from {old.total():,} to {new.total():,}"
            return _failure("more-leaks", f"{counts}; most new ones come from {calls}")
        return None

    def notes(self, passed: Sequence[Change]) -> Iterator[Finding]:
        if self._before.test and self._before.test.status != 0:
            names = ", ".join(sorted(_failed_tests(self._before.test)))
            message = f"these tests fail in the unchanged project, and were not counted: {names}"
            remedy = "Check that the test command goes on to the other tests after a failure."
            yield Finding("", 0, "failed-before", message, remedy)
        for change in passed:
            if self._before.wrapped.isdisjoint(posixpath.basename(u.path) for u in change.units):
                message = f"the build compiled no source that {change.name} bears on"
                remedy = "Give a build command that covers this part of the project."
                yield Finding(change.path, change.line, "not-built", message, remedy)

    def _adapt(self, text: bytes) -> bytes:
        return self._wrappers.redirect(self._paths.move_text(text))

    def _round(self, rewritten: Mapping[str, bytes], what: str) -> _Round:
        # Afresh each time, so that no product of one attempt can pass for the next.
        self._copy.refresh()
        self._copy.write(rewritten)
        reports = Path(tempfile.mkdtemp(dir=self._scratch))
        build = test = None
        if self._settings.build:
            self._progress(f"building {what}")
            build = self._run(self._settings.build, None)
        if self._settings.test and (build is None or build.status == 0):
            self._progress(f"testing {what}")
            test = self._run(self._settings.test, reports)
        return _Round(build, test, read_leaks(reports), self._wrappers.take_log())

    def _run(self, command: str, reports: Path | None) -> Ran:
        variables = os.environ | self._wrappers.environment()
        environment = {
            name: os.fsdecode(self._paths.move_text(os.fsencode(value)))
            for name, value in variables.items()
            if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
        }
        # A linked work tree's index lies outside the copy, and `git status` would refresh it.
        environment |= {"PWD": str(self._paths.copy), "GIT_OPTIONAL_LOCKS": "0"}
        if self._settings.leaks:
            environment |= leak_environment(reports)
        moved = os.fsdecode(self._adapt(os.fsencode(command)))
        ran = run_shell(moved, self._paths.copy, environment, self._time_limit)
        return Ran(ran.status, self._paths.for_reader(ran.output), ran.seconds)

    def _require_baseline(self) -> None:
        build, test = self._before.build, self._before.test
        unusable = "command fails in a copy of the unchanged project, so it can judge no change"
        if build and build.status != 0:
            raise MemshiftError(f"the build {unusable}: {_describe(self._settings.build, build)}")
        if test and test.status != 0 and not _failed_tests(test):
            raise MemshiftError(f"the test {unusable}: {_describe(self._settings.test, test)}")
        if not self._before.wrapped:
            raise MemshiftError(
                "the commands compiled nothing, so they would not test the rewritten code: give "
                "--build a command that compiles the project with $CC or a compiler on PATH"
            )
        if self._settings.leaks and LEAK_SANITIZER not in self._before.wrapped:
            raise MemshiftError(
                "--leaks: the commands linked no program that LeakSanitizer can watch. It works "
                "with neither -static nor -fsanitize=thread"
            )


def _failed_tests(ran: Ran) -> set[str]:
    failures = _FAILED_TEST.finditer(ran.output)
    return {found[found.lastindex or 0] for found in failures if not _NOT_RUN.search(found[0])}


def _no_worse(before: Ran | None, after: Ran) -> bool:
    if after.status == 0:
        return True
    if before is None or before.status != after.status:
        return False
    return set() < _failed_tests(after) <= _failed_tests(before)


def _describe(command: str | None, ran: Ran) -> str:
    errors = _BUILD_ERROR.findall(ran.output)[:5]
    failed = [f"failed: {name}" for name in sorted(_failed_tests(ran))][:10]
    details = "\n".join(failed or errors) or last_lines(ran.output)
    return f"`{command}` {ran.ending}\n{details}".strip()


def _failure(code: str, message: str) -> Finding:
    return Finding("", 0, code, message, _REMEDY)
