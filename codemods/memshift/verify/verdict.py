"""Which of a plan's changes may be written."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from memshift.model import Change, Finding, Plan
from memshift.project.model import Project
from memshift.verify.build_check import BuildCheck
from memshift.verify.compile_check import CompileCheck
from memshift.verify.isolate import isolate


@dataclass(frozen=True)
class Verdict:
    passed: tuple[Change, ...]
    failed: tuple[tuple[Change, Finding], ...]
    notes: tuple[Finding, ...]
    compiled: int
    """The number of units that compiled without error, with the passed changes in place."""
    kernels: int = 0
    """The same for files and strings of device code."""


def verify_plan(project: Project, plan: Plan, progress: Callable[[str], None]) -> Verdict:
    """Try the changes in a copy. The project itself is only read."""
    with tempfile.TemporaryDirectory(prefix="memshift-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        compiling = CompileCheck(project, plan, scratch, progress)
        passed, failed = isolate(plan.changes, compiling.attempt)
        notes: list[Finding] = []
        if passed and (project.settings.build or project.settings.test):
            building = BuildCheck(project, plan, scratch, progress)
            passed, broken = isolate(passed, building.attempt)
            failed += broken
            notes += building.notes(passed)
        notes += compiling.notes(passed)
        return Verdict(tuple(passed), tuple(failed), tuple(notes), compiling.count(passed))
