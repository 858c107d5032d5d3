"""Read many units at once, and parse the system headers that they share only once."""

import gc
import pickle
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from memshift.core import limits
from memshift.csource.tree import SourceTree
from memshift.frontend.cache import ReadingCache
from memshift.frontend.flatten import walker
from memshift.frontend.libclang import library
from memshift.frontend.parse import PRECOMPILED, precompile
from memshift.frontend.unit import Request, failed
from memshift.frontend.workers import ParserFailure, Workers
from memshift.ir.functions import Reading

_SYSTEM_INCLUDE = re.compile(rb"\s*(#)[ \t]*include[ \t]*<[\w/.-]+>[ \t]*\r?\n")
_WORTH_PRECOMPILING = 4
_OBJECTS_PER_COLLECTION = 200_000

_Prefix = tuple[bytes, tuple[str, ...]]


class Readers:
    def __init__(self, tree: SourceTree, jobs: int, uses_cache: bool) -> None:
        library()  # a bad library, compiler or limit should fail here, once
        walker()
        limits.parse_seconds()
        self.failures: dict[str, str] = {}
        """For each file that the parser did not survive, what happened."""
        self._tree = tree
        self._thresholds = gc.get_threshold()
        gc.set_threshold(_OBJECTS_PER_COLLECTION)  # operations are many, and live to the end
        self._workers = Workers(tree, jobs)
        self._uses_cache = uses_cache
        self._cache: ReadingCache | None = None
        self._folder = TemporaryDirectory(prefix="memshift-")
        self._precompiled: dict[_Prefix, Path | None] = {}

    def close(self) -> None:
        gc.set_threshold(*self._thresholds)
        self._workers.close()
        self._folder.cleanup()

    def read(self, requests: Sequence[Request]) -> list[Reading]:
        if requests and self._uses_cache and not self._cache:
            self._cache = ReadingCache(self._tree)
        readings = {at: found for at, each in enumerate(requests) if (found := self._known(each))}
        missing = [at for at in range(len(requests)) if at not in readings]
        prefixes = [self._prefix(requests[at]) for at in missing]
        self._precompile(prefixes)
        headers = list(map(self._precompiled.get, prefixes))
        prepared = [
            replace(requests[at], flags=(*requests[at].flags, "-include-pch", str(header)))
            if header
            else requests[at]
            for at, header in zip(missing, headers, strict=True)
        ]
        for index, answer in self._workers.answers(prepared):
            readings[missing[index]] = self._take(requests[missing[index]], answer)
        return [readings[at] for at in range(len(requests))]

    def _known(self, request: Request) -> Reading | None:
        if request.path in self.failures and not request.overlays:
            return failed(request, self.failures[request.path])
        return self._cache.load(request) if self._cache else None

    def _take(self, request: Request, answer: bytes | ParserFailure) -> Reading:
        reading = pickle.loads(answer) if isinstance(answer, bytes) else answer
        if isinstance(reading, ParserFailure):
            self.failures[request.path] = str(reading)
            return failed(request, str(reading))
        if not isinstance(reading, Reading):
            raise reading
        if self._cache and reading.skipped and isinstance(answer, bytes):
            self._cache.store(request, reading, answer)
        return reading

    def _prefix(self, request: Request) -> _Prefix:
        """The system includes that a file opens with, and the flags that they depend on."""
        text = self._tree[request.path]
        ours = {offset for offset, _ in self._tree.includes[request.path]}
        forced = request.c_linkage or any(f in ("-include", "-imacros") for f in request.flags)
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
            output = Path(self._folder.name, f"{len(self._precompiled)}{PRECOMPILED}.pch")
            self._precompiled[prefix] = output if precompile(*prefix, output) else None
