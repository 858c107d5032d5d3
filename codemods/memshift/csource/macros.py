"""Every macro that the project defines, under any `#if`."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, KeysView
from dataclasses import dataclass

from memshift.csource.text import SourceText, words_of

_HEAD = re.compile(rb"\s*(\w+)(?:\(([^)]*)\))?")
_PASTE = re.compile(rb"\w+(?:\s*##\s*\w+)+")


@dataclass(frozen=True)
class Macro:
    name: bytes
    path: str
    start: int
    name_start: int
    body: int
    end: int
    parameters: tuple[bytes, ...] | None
    words: frozenset[bytes]
    """The body's identifiers, parameters aside."""

    def __hash__(self) -> int:
        return hash((self.name, self.start))


class MacroTable:
    def __init__(self, texts: Iterable[SourceText]) -> None:
        self._named: dict[bytes, list[Macro]] = defaultdict(list)
        self._in_file: dict[str, list[Macro]] = defaultdict(list)
        self._users: dict[bytes, set[bytes]] = defaultdict(set)
        self._pastes: dict[re.Pattern[bytes], set[bytes]] = defaultdict(set)
        for text in texts:
            if b"define" in text.data:
                self._read(text)

    def _read(self, text: SourceText) -> None:
        for directive in text.directives:
            head = _HEAD.match(text.code, directive.rest, directive.end)
            if directive.keyword != b"define" or not head:
                continue
            parameters = None if head[2] is None else tuple(re.findall(rb"\w+", head[2]))
            body = text.code[head.end() : directive.end]
            variable = {*(parameters or ()), b"__VA_ARGS__"}
            macro = Macro(
                name=head[1],
                path=text.path,
                start=directive.start,
                name_start=head.start(1),
                body=head.end(),
                end=directive.end,
                parameters=parameters,
                words=frozenset(words_of(body) - variable),
            )
            self._named[macro.name].append(macro)
            self._in_file[text.path].append(macro)
            for word in macro.words:
                self._users[word].add(macro.name)
            for paste in _PASTE.findall(body) if b"##" in body else ():
                parts = re.findall(rb"\w+", paste)
                shape = b"".join(rb"\w*" if part in variable else part for part in parts)
                self._pastes[re.compile(shape)].add(macro.name)

    @property
    def names(self) -> KeysView[bytes]:
        return self._named.keys()

    def named(self, name: bytes) -> list[Macro]:
        return self._named.get(name, [])

    def naming(self, word: bytes) -> set[bytes]:
        """The macros with a definition that has the word."""
        return self._users.get(word, set())

    def in_file(self, path: str) -> list[Macro]:
        return self._in_file.get(path, [])

    def containing(self, path: str, offset: int) -> Macro | None:
        macros = self.in_file(path)
        index = bisect_right(macros, offset, key=lambda macro: macro.body) - 1
        return macros[index] if index >= 0 and offset < macros[index].end else None

    def leading_to(self, words: Iterable[bytes]) -> set[bytes]:
        """The words, and the macros whose expansion can hold one."""
        found = set(words)
        pending = list(found)
        while pending:
            fresh = self._users.get(pending.pop(), set()) - found
            found |= fresh
            pending += fresh
        return found

    def pasting(self, words: Iterable[bytes]) -> set[bytes]:
        """The macros that could paste one of the words together."""
        return {
            name
            for word in words
            for shape, names in self._pastes.items()
            if shape.fullmatch(word)
            for name in names
        }

    @property
    def that_paste(self) -> set[bytes]:
        return set().union(*self._pastes.values())

    def reachable_from(self, name: bytes) -> list[Macro]:
        """Each definition that expanding `name` could use."""
        found: list[Macro] = []
        seen, pending = {name}, [name]
        while pending:
            for macro in self.named(pending.pop()):
                found.append(macro)
                fresh = sorted(macro.words - seen)
                seen.update(fresh)
                pending += fresh
        return found
