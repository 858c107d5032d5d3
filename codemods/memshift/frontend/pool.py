"""Read many units at once, and parse the headers that they share only once."""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from memshift.core import limits
from memshift.core.progress import stage
from memshift.csource.tree import SourceTree
from memshift.frontend.cache import ReadingCache
from memshift.frontend.flatten import walker
from memshift.frontend.libclang import library
from memshift.frontend.parse import PRECOMPILED
from memshift.frontend.prefixes import Prefix, shared_prefixes
from memshift.frontend.unit import Request, failed
from memshift.frontend.workers import ParserFailure, Workers
from memshift.ir.functions import Reading


class Readers:
    def __init__(self, tree: SourceTree, jobs: int, uses_cache: bool) -> None:
        library()  # a bad library, compiler or limit should fail here, once
        walker()
        limits.parse_seconds()
        self.failures: dict[str, str] = {}
        """For each file that the parser did not survive, what happened."""
        self._tree = tree
        self._workers = Workers(tree, jobs)
        self._uses_cache = uses_cache
        self._cache: ReadingCache | None = None
        self._folder = TemporaryDirectory(prefix="memshift-", ignore_cleanup_errors=True)
        self._headers: dict[Prefix, str] = {}
        """Each prefix as it is precompiled. Empty if that failed."""

    def close(self) -> None:
        self._workers.close()
        self._folder.cleanup()

    def read(self, requests: Sequence[Request]) -> list[Reading]:
        if requests and self._uses_cache and not self._cache:
            self._cache = ReadingCache(self._tree)
        readings = {at: found for at, each in enumerate(requests) if (found := self._known(each))}
        missing = [at for at in range(len(requests)) if at not in readings]
        prepared = self._with_prefixes([requests[at] for at in missing])
        with stage("parsing", len(prepared)) as parsing:
            for index, answer in self._workers.answers(prepared):
                readings[missing[index]] = self._take(requests[missing[index]], answer)
                parsing.done += 1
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

    def _with_prefixes(self, requests: list[Request]) -> list[Request]:
        chosen = shared_prefixes(self._tree, requests)
        wanted = [p for p in dict.fromkeys(p for p, _ in chosen.values()) if p not in self._headers]
        builds = []
        for prefix in wanted:
            source = Path(self._folder.name, f"{len(self._headers)}{PRECOMPILED}.h")
            source.write_bytes(prefix.text)
            self._headers[prefix] = header = f"{source}.precompiled"
            builds.append(Request(str(source), prefix.flags, precompiled=header))
        for index, answer in self._workers.answers(builds):
            if not isinstance(answer, bytes) or pickle.loads(answer) != Reading():
                self._headers[wanted[index]] = ""
        for index, (prefix, end) in chosen.items():
            header = self._headers[prefix]
            requests[index] = replace(requests[index], precompiled=header, prefix_end=end)
        return requests
