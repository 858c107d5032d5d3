"""Read many units at once, and parse the system headers that they share only once."""

import gc
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from memshift.errors import MemshiftError
from memshift.facts import Reading
from memshift.frontend.libclang import library
from memshift.frontend.parse import precompile
from memshift.frontend.unit import Request, read_unit
from memshift.source.tree import SourceTree

_SYSTEM_INCLUDE = re.compile(rb"\s*(#)[ \t]*include[ \t]*<[\w/.-]+>[ \t]*\r?\n")
_WORTH_PRECOMPILING = 4
_WORTH_PROCESSES = 4
_OBJECTS_PER_COLLECTION = 200_000

_Prefix = tuple[bytes, tuple[str, ...]]
_Result = TypeVar("_Result")
_worker_trees: list[SourceTree] = []


def _start_worker(root: Path, sources: Mapping[str, bytes]) -> None:
    _worker_trees.append(SourceTree(root, sources))


def _read_in_worker(request: Request) -> Reading:
    return read_unit(request, _worker_trees[-1])


class Readers:
    def __init__(self, tree: SourceTree, jobs: int) -> None:
        library()  # a bad library should fail here, once
        self._tree, self._jobs = tree, jobs
        self._thresholds = gc.get_threshold()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)  # facts are many, and live to the end
        self._pool: ProcessPoolExecutor | None = None
        self._folder = TemporaryDirectory(prefix="memshift-")
        self._precompiled: dict[_Prefix, Path | None] = {}

    def close(self) -> None:
        gc.set_threshold(*self._thresholds)
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
        self._folder.cleanup()

    def read(self, requests: Sequence[Request]) -> list[Reading]:
        prefixes = [self._prefix(request) for request in requests]
        self._precompile(prefixes)
        prepared = [
            replace(request, flags=(*request.flags, "-include-pch", str(header)))
            if (header := self._precompiled.get(prefix))
            else request
            for request, prefix in zip(requests, prefixes, strict=True)
        ]
        if self._is_worth_processes(len(prepared)):
            return self._map(_read_in_worker, prepared)
        return [read_unit(request, self._tree) for request in prepared]

    def _is_worth_processes(self, count: int) -> bool:
        return self._jobs > 1 and count >= _WORTH_PROCESSES

    def _map(self, work: Callable[..., _Result], *columns: Iterable[object]) -> list[_Result]:
        if not self._pool:
            sources = {path: text.data for path, text in self._tree.texts.items()}
            self._pool = ProcessPoolExecutor(
                self._jobs, initializer=_start_worker, initargs=(self._tree.root, sources)
            )
        try:
            return list(self._pool.map(work, *columns))
        except BrokenProcessPool as error:
            raise MemshiftError(
                "a parser process died, probably for lack of memory: try a lower -j"
            ) from error

    def _prefix(self, request: Request) -> _Prefix:
        """The system includes that a file opens with, and the flags that they depend on."""
        text = self._tree[request.path]
        ours = {offset for offset, _ in self._tree.includes[request.path]}
        forced = any(flag in ("-include", "-imacros") for flag in request.flags)
        lines, position = [], 0
        while (match := _SYSTEM_INCLUDE.match(text.code, position)) and not forced:
            if match.start(1) in ours:
                break
            lines.append(match[0].strip() + b"\n")
            position = match.end()
        return b"".join(lines), request.flags

    def _precompile(self, prefixes: Sequence[_Prefix]) -> None:
        wanted = [
            prefix
            for prefix, count in Counter(prefixes).items()
            if prefix[0] and count >= _WORTH_PRECOMPILING and prefix not in self._precompiled
        ]
        for prefix in wanted:
            output = Path(self._folder.name, f"{len(self._precompiled)}.pch")
            self._precompiled[prefix] = output if precompile(*prefix, output) else None
