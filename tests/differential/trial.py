"""Rewrite the programs of one project with memshift, and give each a verdict."""

import re
import subprocess
import tempfile
import traceback
from dataclasses import dataclass
from pathlib import Path

import memshift
from differential import oracle
from differential.execution import BuildError
from differential.oracle import Fault
from differential.project import Project, array_requests
from differential.recipe import Recipe

_TOML_TABLE = re.compile(r"^(\[.*\])((?:\n\w+ = .*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Verdict:
    recipe: Recipe
    company: tuple[Recipe, ...]
    """The other programs in its project."""
    refusal: Fault | None = None
    fault: Fault | None = None
    runs: int = 0
    """Of the rewritten program."""

    @property
    def complaint(self):
        """Only a program with a hazard may be refused."""
        return self.fault or (None if self.recipe.has_hazard else self.refusal)


class _ProjectFault(Exception):
    """Something went wrong that does not say which program caused it."""

    def __init__(self, kind, detail, log=""):
        super().__init__(kind, detail)
        self.fault, self.log = Fault(kind, detail), log


def rewrite_with_memshift(folder, options):
    """Write the patch unverified, so that verification hides no fault of the rewrite."""
    result = memshift.diff(folder, memshift.Options(**options, jobs=1, cache=False))
    if result.patch:
        command = ["git", "--git-dir=/nonexistent", "apply", "-"]
        subprocess.run(command, cwd=folder, input=result.patch, check=True, capture_output=True)
    return result


class Tester:
    def __init__(self, toolchain, rewrite=rewrite_with_memshift):
        self._toolchain, self._rewrite = toolchain, rewrite

    def judge(self, recipes):
        """A verdict on each. A project that fails as a whole is divided to find the cause."""
        try:
            return self._judge_together(recipes)
        except _ProjectFault as failure:
            if len(recipes) == 1:
                return [Verdict(recipes[0], (), fault=failure.fault)]
            verdicts = {}
            for group in _divide(len(recipes), failure.log):
                verdicts |= zip(group, self.judge([recipes[i] for i in group]), strict=True)
            if not any(verdict.fault for verdict in verdicts.values()):
                verdicts[0] = Verdict(recipes[0], tuple(recipes[1:]), fault=failure.fault)
            return [verdicts[index] for index in range(len(recipes))]

    def complaint_about_first(self, recipes, only_refusal=False):
        """Nothing is built to learn of a refusal, which makes shrinking one cheap."""
        try:
            return self._judge_together(recipes, builds=not only_refusal)[0].complaint
        except _ProjectFault as failure:
            return failure.fault

    def refusals(self, recipes):
        """For each program, why each of its arrays is refused, or None. Nothing is built."""
        project = Project(recipes)
        with tempfile.TemporaryDirectory(prefix="differential-") as scratch:
            project.write(Path(scratch, "project"))
            result = self._rewritten(project, Path(scratch, "project"))
        return [_refusals(result, source) for source in project.sources]

    def _judge_together(self, recipes, builds=True):
        project = Project(recipes)
        with tempfile.TemporaryDirectory(prefix="differential-") as scratch:
            before, after = Path(scratch, "original"), Path(scratch, "rewritten")
            project.write(before)
            project.write(after)
            original = self._run(project, before, "invalid") if builds else {}
            result = self._rewritten(project, after)
            changed = builds and result.patch
            rewritten = self._run(project, after, "does-not-compile") if changed else {}
        verdicts = []
        for index, source in enumerate(project.sources):
            refusals = _refusals(result, source)
            runs = rewritten.get(index, [])
            fault = oracle.check_original(original[index]) if builds else None
            if runs:
                fault = fault or oracle.compare(original[index], runs)
            if runs and _promises_alignment(result, source, refusals):
                fault = fault or oracle.check_placement(source.recipe, runs)
            company = (*recipes[:index], *recipes[index + 1 :])
            refusal = next(filter(None, refusals), None)
            verdicts.append(Verdict(source.recipe, company, refusal, fault, len(runs)))
        return verdicts

    def _rewritten(self, project, folder):
        result = self._attempt(project, folder)
        if "advised" in project.sources[0].recipe.tags and not result.patch:
            _follow_advice(result, folder)
            result = self._attempt(project, folder)
        return result

    def _attempt(self, project, folder):
        try:
            return self._rewrite(folder, project.options())
        except Exception as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            kind = f"{type(error).__name__}-in-{place.name.strip('_<>')}"
            detail = f"memshift raises {error!r} at {Path(place.filename).name}:{place.lineno}"
            raise _ProjectFault(kind, detail, repr(error)) from error

    def _run(self, project, folder, kind):
        entries = [source.entry for source in project.sources]
        try:
            return self._toolchain.run(folder, entries, range(len(entries)))
        except BuildError as error:
            log = str(error)
            first = next((line for line in log.splitlines() if "error" in line), log)
            errors = "".join(re.findall(r"error.*\n.*\n", log))
            raise _ProjectFault(kind, f"it does not compile: {first}", errors) from error


def _promises_alignment(result, source, refusals):
    """A region may be refused alone, and a note names each object that is not shifted."""
    name = f"this `{source.render('@vec')}`"
    is_excused = any(n.code == "unaligned-object" and name in n.message for n in result.notes)
    return not is_excused and not any(refusals if "carved" in source.recipe.tags else refusals[:1])


def _follow_advice(result, folder):
    """Structs that share an allocator print the same tables, which a user would paste once."""
    remedies = (blocker.remedy for array in result.arrays for blocker in array.blockers)
    tables = {}
    for head, keys in (table for remedy in remedies for table in _TOML_TABLE.findall(remedy)):
        tables.setdefault(head, keys)
    with (folder / "memshift.toml").open("a") as config:
        config.writelines(f"{head}{keys}\n" for head, keys in tables.items())


def _refusals(result, source):
    return [_refusal(result, request) for request in array_requests(source)]


def _refusal(result, request):
    name = request.partition("=")[0]
    if name in result.changes:
        return None
    for array in result.arrays:
        if array.name == name and array.blockers:
            blocker = array.blockers[0]
            return Fault(f"refused-{blocker.code}", f"refused: {blocker.message}")
    return Fault("refused-silently", f"{name} is neither converted nor blocked")


def _divide(count, log):
    """Each program that the log names goes alone. If it names none, the project is halved."""
    named = {int(index) for index in re.findall(r"(?i)(?<![a-z0-9])p(\d+)_", log)}
    if not named:
        return [range(count // 2), range(count // 2, count)]
    rest = [index for index in range(count) if index not in named]
    return [[index] for index in sorted(named)] + ([rest] if rest else [])
