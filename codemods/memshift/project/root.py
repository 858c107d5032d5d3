"""Which folder is the project, and which part of it is asked about."""

import os
from collections.abc import Sequence
from pathlib import Path

from memshift.core.errors import MemshiftError
from memshift.core.paths import real_path, slashed
from memshift.project.config import CONFIG_NAME
from memshift.project.options import StrPath


def locate(paths: Sequence[StrPath]) -> tuple[Path, tuple[str, ...]]:
    """The project's root, and `paths` relative to it."""
    for path in paths:
        if not os.path.exists(path):
            raise MemshiftError(f"{os.fspath(path)}: no such file or folder")
    targets = [Path(real_path(path)) for path in paths or ["."]]
    folders = [target if target.is_dir() else target.parent for target in targets]
    marked = list(dict.fromkeys(map(_marked_root, folders)))
    if len(marked) > 1:
        first, second = (str(root or "one with no git work tree or config") for root in marked[:2])
        raise MemshiftError(
            f"the paths are in different projects, {first} and {second}: run once for each"
        )
    root = marked[0] or _unmarked_root(folders)
    return root, tuple(dict.fromkeys(target.relative_to(root).as_posix() for target in targets))


def relative_path(path: str, root: Path) -> str | None:
    """The project's name for a real, absolute path. None if it lies outside."""
    prefix = os.path.join(root, "")
    if not os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(prefix)):
        return None
    return slashed(path[len(prefix) :]) or "."


def _marked_root(folder: Path) -> Path | None:
    for marker in (CONFIG_NAME, ".git"):
        for candidate in (folder, *folder.parents):
            if os.path.exists(candidate / marker):
                return candidate
    return None


def _unmarked_root(folders: Sequence[Path]) -> Path:
    common = Path(os.path.commonpath(folders))
    return Path.cwd() if common.is_relative_to(Path.cwd()) else common
