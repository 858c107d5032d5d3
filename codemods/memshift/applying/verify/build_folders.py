"""Folders that a build system has configured, and so filled with absolute paths."""

import os
import pickle
import pickletools
import re
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

from memshift.core.errors import MemshiftError
from memshift.core.paths import slashed

# Where CMake and autoconf record the folder that they ran in.
_OWN_PLACE = {
    "CMakeCache.txt": re.compile(
        rb"^CMAKE_CACHEFILE_DIR:INTERNAL=((?:\w:)?/[^\r\n]+)", re.MULTILINE
    ),
    "config.status": re.compile(rb"^ac_pwd='(/.+)'", re.MULTILINE),
}


def is_configured(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in (*_OWN_PLACE, "build.ninja"))


def former_roots(root: Path) -> Iterator[bytes]:
    """Where the project lay when it was configured. After a `cp -R`, make would build there."""
    for name, pattern in _OWN_PLACE.items():
        for record in (path for depth in range(4) for path in root.glob("*/" * depth + name)):
            inside = os.fsencode(slashed(record.parent).removeprefix(slashed(root)))
            found = os.access(record, os.R_OK) and pattern.search(record.read_bytes())
            if found and found[1].endswith(inside) and found[1] != inside:
                yield found[1].removesuffix(inside)


def is_meson_record(file: Path) -> bool:
    """`meson test` takes from such a pickle the paths of the programs that it runs."""
    return file.parent.name == "meson-private" and file.suffix == ".dat"


def adapted_pickle(data: bytes, adapt: Callable[[bytes], bytes]) -> bytes:
    """Each string is changed where it stands, since loading a pickle would run code."""
    try:
        operations = [(op.name, text, at or 0) for op, text, at in pickletools.genops(data)]
    except ValueError:
        return data
    pieces = []
    for (name, text, start), (_, _, end) in pairwise([*operations, ("", None, len(data))]):
        if name in ("SHORT_BINUNICODE", "BINUNICODE"):
            new = adapt(str(text).encode(errors="surrogatepass"))
            pieces.append(pickle.BINUNICODE + len(new).to_bytes(4, "little") + new)
        elif name != "FRAME":  # which is optional, and holds a length
            pieces.append(data[start:end])
    return b"".join(pieces)


def outside_build_folders(command: str, root: Path) -> Iterator[Path]:
    """Those that the command names. A build in one would compile the original."""
    for word in re.findall(
        r"(?<![\w.)}/])(?:-[CB])?((?:[/~]|\.\.[/\\]|\w:[/\\])[^\s\"';&|)]*)", command
    ):
        folder = Path(os.path.realpath(root / os.path.expanduser(word)))
        if folder.is_relative_to(root) or not is_configured(folder):
            continue
        if root.is_relative_to(folder) or folder.drive != root.drive:
            raise MemshiftError(
                f"`{command}` uses {folder}, which is configured outside the project and cannot be "
                "copied with it: name a folder inside the project, as in `cmake -B build`"
            )
        yield folder
