"""Files in other languages that could launch a kernel."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from memshift.core.git import ask_git

_SUFFIXES = (
    *(".py", ".pyx", ".ipynb", ".rs", ".go", ".java", ".scala", ".kt", ".cs", ".fs", ".jl", ".js"),
    *(".ts", ".lua", ".rb", ".hs", ".d", ".nim", ".swift", ".f90", ".F90", ".R", ".pas"),
)


def read_other_hosts(root: Path) -> dict[str, bytes]:
    """Less those that git ignores."""
    paths = sorted(_walk(root))
    ignored = _ignored(root, paths) if paths else set()
    return {path: (root / path).read_bytes() for path in paths if path not in ignored}


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        if folder != str(root) and ("pyvenv.cfg" in names or "conda-meta" in folders):
            folders.clear()
            continue
        folders[:] = (name for name in folders if name[0] != "." and name != "node_modules")
        for path in (Path(folder, name) for name in names if name.endswith(_SUFFIXES)):
            if path.is_file() and not path.is_symlink():
                yield path.relative_to(root).as_posix()


def _ignored(root: Path, paths: Collection[str]) -> set[str]:
    names = os.fsencode("\0".join(paths))
    return set(os.fsdecode(ask_git(root, "check-ignore", "-z", "--stdin", feed=names)).split("\0"))
