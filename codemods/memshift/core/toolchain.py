"""The system's compiler, and a folder for what memshift builds with it."""

import os
import platform
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from memshift.core.errors import MemshiftError


def has_space(path: Path) -> bool:
    return any(character.isspace() for character in str(path))


def _cache_roots() -> Iterator[Path]:
    # The shell splits $(memshift runtime ...) at spaces, so a path without any comes first.
    preferred = platformdirs.user_cache_path("memshift")
    if not has_space(preferred):
        yield preferred
    if sys.platform != "win32":  # whose temporary folder lies beside the preferred one
        fallback = Path(tempfile.gettempdir(), f"memshift-{os.getuid()}")
        if _claim_private_folder(fallback, os.getuid()):
            yield fallback
    if has_space(preferred):
        yield preferred


def _claim_private_folder(folder: Path, user: int) -> bool:
    """Code is linked from here, so nobody else may be able to write it."""
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
    except OSError:
        return False
    is_ours = stat.S_ISDIR(status.st_mode) and status.st_uid == user
    return is_ours and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def cache_folder(name: str) -> Path:
    name += "-" + platform.machine()  # a home folder may be shared between machines
    for root in _cache_roots():
        try:
            (root / name).mkdir(parents=True, exist_ok=True)
        except OSError:
            continue
        if os.access(root / name, os.W_OK):
            return root / name
    raise MemshiftError("no folder to build in: set XDG_CACHE_HOME to a writable one")


def system_tools(*names: str) -> Iterator[str]:
    """Look in the system's folders first: during verification, $CC and PATH lead to wrappers."""
    for search_path in (None,) if sys.platform == "win32" else (os.defpath, None):
        yield from filter(None, (on_path(name, search_path) for name in names))


def system_tool(*names: str) -> str:
    for found in system_tools(*names):
        return found
    raise MemshiftError(f"memshift needs {' or '.join(names)}: install one")


def on_path(name: str, search_path: str | None = None) -> str | None:
    """Never from the current folder, where Windows looks first and a clone may have put one."""
    folders = search_path.split(os.pathsep) if search_path else os.get_exec_path()
    suffix = ".exe" if sys.platform == "win32" and not name.lower().endswith(".exe") else ""
    places = (os.path.join(folder, name + suffix) for folder in folders if os.path.isabs(folder))
    return next(filter(None, map(shutil.which, places)), None)
