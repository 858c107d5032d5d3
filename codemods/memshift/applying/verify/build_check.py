"""Run the user's build and tests in a copy, before the changes and after."""

import posixpath
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from memshift.applying.edits import apply_changes
from memshift.applying.verify.build_copy import BuildCopy
from memshift.applying.verify.diagnostics import last_lines
from memshift.applying.verify.leaks import Leaks, leak_environment, read_leaks
from memshift.applying.verify.shell import Ran
from memshift.applying.verify.wrappers import LEAK_SANITIZER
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
_UNCHANGED = "the unchanged project"
_NOTHING_TO_WATCH = (
    "the commands linked no program that LeakSanitizer can watch. It works with neither -static "
    "nor -fsanitize=thread"
)
_REMEDY = "Apply the output of `memshift diff` to a copy, and run the command there."


@dataclass(frozen=True)
class _Round:
    build: Ran | None
    test: Ran | None
    leaks: Leaks
    wrapped: set[str]
    is_watched: bool
    """By LeakSanitizer."""


class BuildCheck:
    def __init__(
        self, project: Project, plan: Plan, scratch: Path, progress: Callable[[str], None]
    ) -> None:
        self._settings = project.settings
        self._originals = plan.originals
        self._scratch = scratch
        self._progress = progress
        self._copy = BuildCopy(project, scratch, (self._settings.build, self._settings.test))
        self._time_limit: float | None = None
        self._why_no_leaks = ""
        self._before = self._plain = self._round({}, _UNCHANGED, bool(self._settings.leaks))
        self._require_baseline()
        seconds = sum(ran.seconds for ran in (self._before.build, self._before.test) if ran)
        self._time_limit = PATIENCE_SECONDS + _PATIENCE_FACTOR * seconds
        self._confirmed: set[str] = set()
        if self._settings.test and self._settings.leaks is None:
            self._try_watching_leaks()

    @property
    def compares_leaks(self) -> bool:
        return self._before.is_watched

    def attempt(self, accepted: Sequence[Change], candidates: Sequence[Change]) -> Finding | None:
        changes = [*accepted, *candidates]
        what = changes[0].name if len(changes) == 1 else f"{len(changes)} changes"
        rewritten, what = apply_changes(self._originals, changes), f"the project with {what}"
        failure = self._regression(self._before, self._round(rewritten, what, self.compares_leaks))
        is_optional = self.compares_leaks and not self._settings.leaks
        if not failure or not is_optional or failure.code in self._confirmed:
            return failure
        # Nobody asked for the sanitizer, so it must not be the cause. Each kind is checked once.
        self._confirmed.add(failure.code)
        if failure.code == "more-leaks":
            if self._round({}, _UNCHANGED, True).leaks.blocks == self._before.leaks.blocks:
                return failure
            self._stop_watching("the unchanged project's leaks differ from run to run")
            return None
        if plain_failure := self._regression(self._plain, self._round(rewritten, what, False)):
            return plain_failure
        self._stop_watching(f"{what} fails only with LeakSanitizer")
        return None

    def _try_watching_leaks(self) -> None:
        if LEAK_SANITIZER not in self._plain.wrapped:
            self._stop_watching(_NOTHING_TO_WATCH)
            return
        watched = self._round({}, f"{_UNCHANGED} with LeakSanitizer", True)
        if watched.leaks.breakdown:
            self._stop_watching("LeakSanitizer cannot run here")
        elif watched.build and watched.build.status != 0:
            self._stop_watching(f"{_UNCHANGED} does not build with {LEAK_SANITIZER}")
        elif watched.test and not _no_worse(self._plain.test, watched.test):
            self._stop_watching(f"the tests of {_UNCHANGED} fail with LeakSanitizer")
        else:
            self._before = watched

    def _stop_watching(self, reason: str) -> None:
        self._before, self._why_no_leaks = self._plain, reason

    def _regression(self, before: _Round, after: _Round) -> Finding | None:
        if after.build and after.build.status != 0:
            return _failure("build-failed", describe_failure(self._settings.build, after.build))
        if after.test and not _no_worse(before.test, after.test):
            return _failure("test-failed", describe_failure(self._settings.test, after.test))
        if len(after.leaks.errors) > len(before.leaks.errors):
            return _failure("test-failed", f"the tests caused an error: {after.leaks.errors[0]}")
        if after.leaks.breakdown:
            return _failure("test-failed", f"LeakSanitizer broke down:\n{after.leaks.breakdown}")
        old, new = before.leaks.blocks, after.leaks.blocks
        if new.total() > old.total():
            calls = (new - old).most_common(1)[0][0] or "code with no symbols"
            counts = f"leaked blocks went from {old.total():,} to {new.total():,}"
            return _failure("more-leaks", f"{counts}; most new ones come from {calls}")
        return None

    def notes(self, passed: Sequence[Change]) -> Iterator[Finding]:
        if self._why_no_leaks:
            message = f"leaks were not compared: {self._why_no_leaks}"
            remedy = "Pass --leaks to make this an error, or --no-leaks to skip the attempt."
            yield Finding("", 0, "leaks-not-compared", message, remedy)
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

    def _round(self, rewritten: Mapping[str, bytes], what: str, is_watched: bool) -> _Round:
        self._copy.wrappers.watch_leaks(is_watched)
        # Afresh each time, so that no product of one attempt can pass for the next.
        self._copy.files.refresh()
        self._copy.files.write(rewritten)
        reports = Path(tempfile.mkdtemp(dir=self._scratch))
        build = test = None
        if self._settings.build:
            self._progress(f"building {what}")
            build = self._run(self._settings.build, leak_environment(None) if is_watched else {})
        if self._settings.test and (build is None or build.status == 0):
            self._progress(f"testing {what}")
            test = self._run(self._settings.test, leak_environment(reports) if is_watched else {})
        wrapped = self._copy.wrappers.take_log()
        return _Round(build, test, read_leaks(reports), wrapped, is_watched)

    def _run(self, command: str, sanitizer_options: Mapping[str, str]) -> Ran:
        return self._copy.run(command, sanitizer_options, self._time_limit)

    def _require_baseline(self) -> None:
        build, test = self._before.build, self._before.test
        if breakdown := self._before.leaks.breakdown:
            raise MemshiftError(f"--leaks: LeakSanitizer cannot run here:\n{breakdown}")
        unusable = "command fails in a copy of the unchanged project, so it can judge no change"
        if build and build.status != 0:
            cause = describe_failure(self._settings.build, build)
            raise MemshiftError(f"the build {unusable}: {cause}")
        if test and test.status != 0 and not _failed_tests(test):
            cause = describe_failure(self._settings.test, test)
            raise MemshiftError(f"the test {unusable}: {cause}")
        if not self._before.wrapped:
            raise MemshiftError(
                "the commands compiled nothing, so they would not test the rewritten code: give "
                "--build a command that compiles the project with $CC or a compiler on PATH"
            )
        if self._settings.leaks and LEAK_SANITIZER not in self._before.wrapped:
            raise MemshiftError(f"--leaks: {_NOTHING_TO_WATCH}")


def _failed_tests(ran: Ran) -> set[str]:
    failures = _FAILED_TEST.finditer(ran.output)
    return {found[found.lastindex or 0] for found in failures if not _NOT_RUN.search(found[0])}


def _no_worse(before: Ran | None, after: Ran) -> bool:
    if after.status == 0:
        return True
    if before is None or before.status != after.status:
        return False
    return set() < _failed_tests(after) <= _failed_tests(before)


def describe_failure(command: str | None, ran: Ran) -> str:
    errors = _BUILD_ERROR.findall(ran.output)[:5]
    failed = [f"failed: {name}" for name in sorted(_failed_tests(ran))][:10]
    details = "\n".join(failed or errors) or last_lines(ran.output)
    return f"`{command}` {ran.ending}\n{details}".strip()


def _failure(code: str, message: str) -> Finding:
    return Finding("", 0, code, message, _REMEDY)
