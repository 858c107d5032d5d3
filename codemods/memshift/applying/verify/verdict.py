"""Which of a plan's changes may be written."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from memshift.applying.verify.build_check import BuildCheck
from memshift.applying.verify.compile_check import CompileCheck
from memshift.applying.verify.device_check import check_device_code
from memshift.applying.verify.isolate import isolate
from memshift.core.model import Change, Finding, Plan
from memshift.project.model import Project
from memshift.transforms.device.plan import KernelPlan


@dataclass(frozen=True)
class Verdict:
    passed: tuple[Change, ...]
    failed: tuple[tuple[Change, Finding], ...]
    notes: tuple[Finding, ...]
    compiled: int
    """The number of units that compiled without error, with the passed changes in place."""
    kernels: int = 0
    """The same for files and strings of device code."""
    leaks: bool = False
    """Whether the tests' leaks were compared."""


def verify_plan(project: Project, plan: Plan, progress: Callable[[str], None]) -> Verdict:
    """Try the changes in a copy. The project itself is only read."""
    with tempfile.TemporaryDirectory(prefix="memshift-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        kernels = plan if isinstance(plan, KernelPlan) else None
        device = check_device_code(project, kernels, plan.changes, scratch, progress)
        passed, failed, notes = device.passed, device.failed, device.notes
        compiling, leaks = None, False
        if any(change.units for change in passed):
            compiling = CompileCheck(project, plan, scratch, progress)
            passed, broken = isolate(passed, compiling.attempt)
            failed += broken
        if passed and (project.settings.build or project.settings.test):
            building = BuildCheck(project, plan, scratch, progress)
            passed, broken = isolate(passed, building.attempt)
            failed += broken
            notes += building.notes(passed)
            leaks = building.compares_leaks
        notes += compiling.notes(passed) if compiling else ()
        compiled = compiling.count(passed) if compiling else 0
        return Verdict(tuple(passed), tuple(failed), tuple(notes), compiled, device.pieces, leaks)
