"""Readings from earlier runs. One is used only if all that the parser could have seen is the same.

The configuration and the rule files act on the IR, or on the request, so neither needs a stamp.
"""

import os
import pickle
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path

import platformdirs

from memshift.csource.tree import SourceTree
from memshift.frontend.libclang import library_path
from memshift.frontend.reader import Request
from memshift.ir.functions import Reading
from memshift.project.command_line import INCLUDE_DIR_OPTIONS, parse_arguments

_KEPT_SECONDS = 14 * 24 * 3600
_SEARCH_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "SDKROOT")
_SYSTEM_FOLDERS = ("/usr/local/include", "/usr/include")
_DIGEST_BYTES = 16
_OWN_CODE = ("frontend/**/*.py", "frontend/*.c", "ir/*.py", "csource/*.py", "core/sites.py")


def _digest(data: bytes) -> bytes:
    return blake2b(data, digest_size=_DIGEST_BYTES).digest()


def _ordered(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    return sorted(value.items()) if isinstance(value, dict) else value


def _status(path: str | Path) -> tuple[int, ...]:
    try:
        status = os.stat(path)
    except OSError:
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _own_code() -> list[object]:
    """Stands for the version, and for any edit to a checkout."""
    package = Path(__file__).parents[1]
    files = [path for pattern in _OWN_CODE for path in package.glob(pattern)]
    return [(path, _status(path)) for path in (*sorted(map(str, files)), library_path())]


class ReadingCache:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._top = platformdirs.user_cache_path("memshift") / "readings"
        self._folder = self._top / _digest(os.fsencode(tree.root)).hex()
        search = [os.environ.get(name) for name in _SEARCH_VARIABLES]
        self._common = _digest(ascii((_own_code(), search)).encode())
        self._stamp = cache(self._stamp_of)
        self._names_in = cache(self._list)
        self._surroundings = cache(self._surroundings_of)
        self._is_pruned = False

    def load(self, request: Request) -> Reading | None:
        """A missing, damaged or outdated entry is no entry."""
        try:
            stored = self._path(request).read_bytes()
        except OSError:
            return None
        check, state, answer = (
            stored[:4],
            stored[4 : 4 + _DIGEST_BYTES],
            stored[4 + _DIGEST_BYTES :],
        )
        if check != zlib.crc32(answer).to_bytes(4) or not answer:
            return None
        reading: Reading = pickle.loads(answer)
        return reading if state == self._state(request, reading) else None

    def store(self, request: Request, reading: Reading, answer: bytes) -> None:
        path, check = self._path(request), zlib.crc32(answer).to_bytes(4)
        with suppress(OSError):  # a full or read-only disk only costs time
            if not self._is_pruned:
                self._is_pruned = True
                self._prune()
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if all(map(self._is_as_read, reading.skipped)):
                path.write_bytes(check + self._state(request, reading) + answer)

    def _is_as_read(self, path: str) -> bool:
        """The parser reads the disk, which may have changed since the project was loaded."""
        return (self._tree.root / path).read_bytes() == self._tree[path].data

    def _path(self, request: Request) -> Path:
        fields = [_ordered(getattr(request, name)) for name in request.__dataclass_fields__]
        return self._folder / _digest(self._common + ascii(fields).encode()).hex()

    def _state(self, request: Request, reading: Reading) -> bytes:
        own = b"".join(map(self._stamp, (request.path, *sorted(reading.skipped))))
        missing = (problem.missing_header for problem in reading.problems)
        # A header that joins the project's sources has to be read.
        own += bytes(map(self._tree.__contains__, (*reading.outside, *reading.skipped)))
        wanted = (*reading.outside, *filter(None, missing))
        folders = frozenset(os.path.dirname(path) for path in reading.skipped)
        headers = frozenset(reading.skipped) - {request.path}
        return _digest(own + self._surroundings(request.flags, wanted, folders, headers))

    def _stamp_of(self, path: str) -> bytes:
        if path in self._tree:
            return _digest(self._tree[path].data)
        return ascii(_status(self._tree.root / path)).encode()

    def _surroundings_of(
        self,
        flags: tuple[str, ...],
        outside: tuple[str, ...],
        folders: frozenset[str],
        headers: frozenset[str],
    ) -> bytes:
        """The outside headers, and each file that could now be found in place of a header."""
        searched = {a.value for a in parse_arguments(flags) if a.option in INCLUDE_DIR_OPTIONS}
        searched.update(_SYSTEM_FOLDERS, folders)
        searched.update(*(os.environ.get(name, "").split(os.pathsep) for name in _SEARCH_VARIABLES))
        names = {part for path in (*outside, *headers) for part in path.split("/")}
        tops = sorted(os.path.join(self._tree.root, folder) for folder in searched)
        found = ascii(list(self._named(tops, names, 0))).encode()
        return _digest(found + b"".join(map(self._stamp, outside)))

    def _named(self, folders: Iterable[str], names: set[str], depth: int) -> Iterator[object]:
        for folder in folders:
            paths = [os.path.join(folder, name) for name in sorted(names & self._names_in(folder))]
            yield [(path, os.path.islink(path) and os.readlink(path)) for path in paths]
            yield from self._named(paths, names, depth + 1) if depth < 4 else ()

    def _list(self, folder: str) -> set[str]:
        try:
            return set(os.listdir(folder))
        except OSError:
            return set()

    def _prune(self) -> None:
        oldest = time.time() - _KEPT_SECONDS
        for folder in self._top.glob("*"):
            is_idle = folder.stat().st_mtime < oldest
            for entry in folder.iterdir() if is_idle or folder == self._folder else ():
                if entry.stat().st_mtime < oldest:
                    entry.unlink(missing_ok=True)
            if is_idle and not any(folder.iterdir()):
                folder.rmdir()
