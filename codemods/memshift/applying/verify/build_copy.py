"""A copy of the project in which the user's commands run, with our wrappers for compilers."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from memshift.applying.verify.copy import Copy
from memshift.applying.verify.paths import PathMap
from memshift.applying.verify.shell import Ran, run_shell
from memshift.applying.verify.wrappers import Wrappers
from memshift.project.model import Project


class BuildCopy:
    def __init__(self, project: Project, scratch: Path, commands: Iterable[str | None]) -> None:
        compilers = {unit.arguments[0] for unit in project.units}
        self.wrappers = Wrappers(scratch / "wrappers", compilers)
        self.paths = PathMap(project, scratch / "build", filter(None, commands))
        self.files = Copy(self.paths, scratch, self._adapt, whole=True)

    def run(self, command: str, extra: Mapping[str, str], time_limit: float | None) -> Ran:
        variables = os.environ | self.wrappers.environment()
        environment = {
            name: os.fsdecode(self.paths.move_text(os.fsencode(value)))
            for name, value in variables.items()
            if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
        }
        # A linked work tree's index lies outside the copy, and `git status` would refresh it.
        environment |= {"PWD": str(self.paths.copy), "GIT_OPTIONAL_LOCKS": "0"}
        environment |= extra
        moved = os.fsdecode(self._adapt(os.fsencode(command)))
        ran = run_shell(moved, self.paths.copy, environment, time_limit)
        return Ran(ran.status, self.paths.for_reader(ran.output), ran.seconds)

    def _adapt(self, text: bytes) -> bytes:
        return self.wrappers.redirect(self.paths.move_text(text))
