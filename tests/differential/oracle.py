"""What must hold between the runs of a program and those of its rewrite."""

import re
from dataclasses import dataclass
from itertools import zip_longest


@dataclass(frozen=True)
class Fault:
    kind: str
    """Stays the same while a program is shrunk."""
    detail: str

    @property
    def signature(self):
        """Alike for faults that probably have one cause."""
        return re.sub(r"(?i)p\d+_|\d+", "", f"{self.kind} {self.detail}")


def check_original(runs):
    """A fault here is the generator's."""
    if runs[0].ending != "returned 0":
        return Fault("invalid", f"the original {runs[0].ending}: {runs[0].report}")
    for failing, run in enumerate(runs):
        if fault := _check_clean(run):
            return Fault("invalid", f"the original, in run {failing}: {fault.detail}")
    return None


def compare(original, rewritten):
    """The rewrite allocates more often, so a failure may take any of the original's paths."""
    if fault := _check_clean(rewritten[0]) or _check_same(original[0], rewritten[0]):
        return fault
    paths = {(run.output, run.ending) for run in original}
    for failing, run in enumerate(rewritten[1:], 1):
        fault = _check_clean(run)
        if not fault and (run.output, run.ending) not in paths:
            detail = f"it {run.ending} after {run.output[-60:]!r}, as the original never does"
            fault = Fault("new-path", detail)
        if fault:
            detail = f"when allocation {failing} fails, {fault.detail}"
            return Fault(f"{fault.kind}-on-failure", detail)
    return None


def check_placement(recipe, runs):
    for offset in (offset for run in runs for offset in run.offsets):
        if offset % recipe.alignment:
            return Fault("misaligned", f"an array is not aligned to {recipe.alignment} bytes")
    if recipe.options.get("memory") == "usm" and not runs[0].usm_allocations:
        return Fault("wrong-heap", "nothing came from the USM heap")
    return None


def _check_clean(run):
    if run.live_blocks:
        return Fault("leak", f"it ends with live_blocks={run.live_blocks}")
    if run.report or run.ending.startswith("killed"):
        report = re.sub(r" (on|at) (unknown )?(address|pc) .*", "", run.report)
        return Fault("crash", f"it {run.ending}: {report}")
    return None


def _check_same(expected, run):
    if run.ending != expected.ending:
        return Fault("output", f"it {run.ending}, and the original {expected.ending}")
    for line, wanted in zip_longest(run.output.splitlines(), expected.output.splitlines()):
        if line != wanted:
            return Fault("output", f"it prints {line!r}, not {wanted!r}")
    return None
