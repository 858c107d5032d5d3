"""The files beside the C that could build or launch a kernel."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator
from pathlib import Path

_HOST_SUFFIXES = (
    *(".py", ".pyx", ".ipynb", ".rs", ".go", ".java", ".scala", ".kt", ".cs", ".fs", ".jl", ".js"),
    *(".ts", ".lua", ".rb", ".hs", ".d", ".nim", ".swift", ".f90", ".F90", ".R", ".pas"),
)
_SCRIPT = re.compile(
    r"CMakeLists\.txt|meson\.build|(?:GNUm|M|m)akefile.*|SConstruct|BUILD(?:\.bazel)?|configure\.ac"
    r"|.*\.(?:am|cmake|mk|mak|make|config|sh|bash|bat|cmd|ps1|ninja|bzl|vcxproj|props)"
)
_DATABASE = "compile_commands.json"


def read_other_hosts(root: Path) -> dict[str, bytes]:
    """Programs in other languages."""
    return _read(root, [path for path in _walk(root) if path.endswith(_HOST_SUFFIXES)])


def read_scripts(root: Path) -> dict[str, bytes]:
    """Build files, shell scripts and compile databases."""
    names = ((path, path.rpartition("/")[2]) for path in _walk(root))
    return _read(root, [p for p, name in names if name == _DATABASE or _SCRIPT.fullmatch(name)])


def _read(root: Path, paths: Collection[str]) -> dict[str, bytes]:
    """Less those that git ignores, though it nearly always ignores a database."""
    ignored = _ignored(root, paths) if paths else set()
    wanted = (path for path in sorted(paths) if path not in ignored or path.endswith(_DATABASE))
    return {path: (root / path).read_bytes() for path in wanted if _is_readable(root / path)}


def _is_readable(path: Path) -> bool:
    return path.is_file() and not path.is_symlink() and os.access(path, os.R_OK)


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        if folder != str(root) and ("pyvenv.cfg" in names or "conda-meta" in folders):
            folders.clear()
            continue
        folders[:] = (name for name in folders if name[0] != "." and name != "node_modules")
        inside = Path(folder).relative_to(root)
        yield from ((inside / name).as_posix() for name in names)


def _ignored(root: Path, paths: Collection[str]) -> set[str]:
    command = ["git", "check-ignore", "-z", "--stdin"]
    try:
        names = os.fsencode("\0".join(paths))
        done = subprocess.run(command, cwd=root, input=names, capture_output=True, check=False)
    except FileNotFoundError:
        return set()
    return set(os.fsdecode(done.stdout).split("\0"))
