"""The project's files as text, and who could include whom under any `#if`."""

import posixpath
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from memshift.core.model import Finding
from memshift.core.paths import decoded
from memshift.csource.branches import Branch, nesting_of
from memshift.csource.macros import MacroTable
from memshift.csource.text import SourceText

_INCLUDE = re.compile(
    rb"""#[ \t]*i(?:nclude(?:_next)?|mport)[ \t]*(?:["<]([^">\r\n]+)[">]|(\w+))"""
)
_QUOTED = re.compile(rb"""["<]([^">\r\n]+)[">]""")


class SourceTree:
    def __init__(self, root: Path, sources: Mapping[str, bytes]) -> None:
        self.root = root
        self.texts = {path: SourceText(path, data) for path, data in sources.items()}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in sources:
            self._by_name[posixpath.basename(path).lower()].append(path)
        self._branches: dict[str, tuple[list[int], list[list[Branch]]]] = {}
        self._includers: dict[str, frozenset[str]] = {}
        self._closures: dict[str, frozenset[str]] = {}
        self._viewers: dict[str, frozenset[str]] = {}

    def only(self, sources: Mapping[str, bytes]) -> "SourceTree":
        """With just these of its files."""
        return self if len(sources) == len(self.texts) else SourceTree(self.root, sources)

    def __getitem__(self, path: str) -> SourceText:
        return self.texts[path]

    def __reduce__(self) -> tuple[object, ...]:
        """A parser that is no fork gets only the bytes."""
        return SourceTree, (self.root, {path: text.data for path, text in self.texts.items()})

    def __contains__(self, path: str) -> bool:
        return path in self.texts

    @cached_property
    def macros(self) -> MacroTable:
        return MacroTable(self.texts.values())

    def has_word(self, word: bytes) -> bool:
        return word in self._words

    @cached_property
    def _words(self) -> set[bytes]:
        return set().union(*(text.words for text in self.texts.values()))

    def branches_at(self, path: str, offset: int) -> list[Branch]:
        """The branches around an offset, outermost first."""
        if path not in self._branches:
            self._branches[path] = nesting_of(self.texts[path])
        starts, around = self._branches[path]
        return around[bisect_right(starts, offset) - 1]

    def is_guard(self, branch: Branch) -> bool:
        """Whether it is a header's include guard."""
        text = self.texts[branch.path]
        first, second, last = (text.directives[index] for index in (0, 1, -1))
        return (
            branch.directive == first
            and branch.end == last.start
            and second.keyword == b"define"
            and text.token_at(second.rest).text in branch.condition
            and not text.code[: first.start].strip()
        )

    def finding(self, path: str, offset: int, code: str, message: str, remedy: str) -> Finding:
        line, column = self.texts[path].position(offset) if path in self.texts else (1, 1)
        return Finding(path, line, code, message, remedy, column)

    @cached_property
    def includes(self) -> dict[str, list[tuple[int, str]]]:
        """For each file, the offset of each `#include` and a file that it could name."""
        return {
            path: [
                (match.start(), target)
                for match in _INCLUDE.finditer(text.data)
                for written in ([match[1]] if match[1] else self._computed(match[2]))
                for target in self.resolve(path, decoded(written))
            ]
            for path, text in self.texts.items()
        }

    def _computed(self, name: bytes) -> list[bytes]:
        bodies = (self[m.path].data[m.body : m.end] for m in self.macros.reachable_from(name))
        return [written for body in bodies for written in _QUOTED.findall(body)]

    def resolve(self, includer: str, written: str) -> list[str]:
        """The files that an `#include` could name, on Windows too."""
        written = written.replace("\\", "/")
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(includer), written))
        if beside in self.texts:
            return [beside]
        base = posixpath.basename(written)
        alike = self._by_name.get(base.lower(), [])
        named = [path for path in alike if posixpath.basename(path) == base] or alike
        tail = "/" + posixpath.normpath(written).replace("../", "").lower()
        return [path for path in named if ("/" + path.lower()).endswith(tail)] or named

    def learn_includes(self, unit: str, files: frozenset[str]) -> None:
        """Add what a compiler really included: it knows about `-include` and symlinks."""
        unexpected = files - self.included_by(unit)
        if unexpected:
            self.includes[unit] += [(0, path) for path in sorted(unexpected)]
            self._closures.clear()
            self._includers.clear()
            vars(self).pop("_included_in", None)
            self._viewers.clear()

    def included_by(self, path: str) -> frozenset[str]:
        """The file, and all that it could include."""
        if path not in self._closures:
            self._closures[path] = _closure([path], self._targets)
        return self._closures[path]

    def viewers(self, path: str) -> frozenset[str]:
        """The files that could be compiled together with this one."""
        if path not in self._viewers:
            self._viewers[path] = _closure(self.includers(path), self._targets)
        return self._viewers[path]

    def is_alternative(self, path: str, offset: int) -> bool:
        """Whether a place is in an `#if` that opens inside a statement or an initializer."""
        text = self[path]
        for branch in self.branches_at(path, offset):
            before = text.token_before(min(each.start for each in (branch, *branch.earlier)))
            while directive := text.directive_at(before.start) if before.text else None:
                before = text.token_before(directive.start)
            is_list = before.text == b"{" and text.token_before(before.start).text in (b"=", b",")
            if is_list or before.text in (b"=", b",", b"(", b"+", b"?", b"return"):
                return True
        return False

    def includers(self, path: str) -> frozenset[str]:
        """The file, and all that could include it."""
        if path not in self._includers:
            self._includers[path] = _closure([path], self._included_in.__getitem__)
        return self._includers[path]

    def _targets(self, path: str) -> set[str]:
        return {target for _, target in self.includes[path]}

    @cached_property
    def _included_in(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path in self.texts:
            for target in self._targets(path):
                found[target].add(path)
        return found

    def include_chain(self, start: str, goal: str) -> list[tuple[str, int]]:
        """The `#include` lines on a shortest way from one file to another."""
        chains: dict[str, list[tuple[str, int]]] = {start: []}
        queue = [start]
        for path in queue:
            for offset, target in self.includes[path]:
                if target not in chains:
                    chains[target] = [*chains[path], (path, offset)]
                    queue.append(target)
        return chains.get(goal, [])


def _closure(paths: Iterable[str], following: Callable[[str], set[str]]) -> frozenset[str]:
    found = set(paths)
    pending = list(found)
    while pending:
        fresh = following(pending.pop()) - found
        found |= fresh
        pending += fresh
    return frozenset(found)
