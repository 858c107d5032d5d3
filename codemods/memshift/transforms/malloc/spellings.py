"""The names of the malloc family that no parse accounts for."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.csource.text import SourceText, Token
from memshift.flow.analysis import Analysis
from memshift.flow.coverage.needs import Need
from memshift.ir.declarations import Symbol
from memshift.transforms.malloc.editing import Editing
from memshift.transforms.malloc.family import Family
from memshift.transforms.malloc.meanings import ALLOCATORS, FAMILY, RELEASES

_AFTER_A_VALUE = (b")", b",", b";", b"}", b">", b"", b":")
_BEFORE_AN_EXPRESSION = (b"return", b"else", b"do", b"case")
_TYPE_OF_FREE = re.compile(rb"\bdecltype\s*\(\s*&?\s*(?:(?:std)?\s*::\s*)?(free)\s*\)")


class Spelling(NamedTuple):
    """A name of the malloc family that no parse accounts for."""

    path: str
    start: int
    """Where its qualifier starts, if it has one."""
    token: Token
    in_macro: bool

    @property
    def name(self) -> str:
        return self.token.text.decode()

    @property
    def site(self) -> Site:
        return Site.at(self.path, self.token.start)


class Spellings:
    def __init__(self, analysis: Analysis, family: Family, editing: Editing) -> None:
        self._analysis, self._tree, self._program = analysis, analysis.tree, analysis.program
        self._family, self._editing = family, editing
        self._ambiguous: dict[tuple[str, bytes], bool] = {}

    def is_dead(self, path: str, offset: int) -> bool:
        return any(branch.dead for branch in self._tree.branches_at(path, offset))

    def is_unread(self, path: str, offset: int) -> bool:
        return not self._analysis.is_read(path, offset) and not self.is_dead(path, offset)

    @cached_property
    def all(self) -> list[Spelling]:
        """In unread code, and in macros that nothing read has expanded."""
        uses = self._family.uses
        known = {(use.site.spelled_path, use.site.spelled_offset) for use in uses}
        found = []
        for path, text in sorted(self._tree.texts.items()):
            names = (name.encode() for name in sorted(FAMILY) if name.encode() in text.data)
            for offset in (offset for name in names for offset in text.occurrences(name)):
                if (path, offset) not in known and (spelling := self._spelling(text, offset)):
                    found.append(spelling)
        return found

    @cached_property
    def in_types(self) -> list[Spelling]:
        """`decltype(&free)` is not evaluated, but has to fit the address that replaces it."""
        return [
            Spelling(
                path, text.start_with_std(match.start(1)), text.token_at(match.start(1)), False
            )
            for path, text in sorted(self._tree.texts.items())
            if b"decltype" in text.data
            for match in _TYPE_OF_FREE.finditer(text.code)
            if not self._editing.is_kept(path, match.start())
        ]

    def _spelling(self, text: SourceText, offset: int) -> Spelling | None:
        token, macro = text.token_at(offset), self._tree.macros.containing(text.path, offset)
        if macro:
            if token.text not in macro.words or self.is_dead(text.path, offset):
                return None
        elif text.directive_at(offset) or not self.is_unread(text.path, offset):
            return None
        if Symbol(token.text.decode()) in self._program.functions:
            return None
        qualifier = re.search(rb"(\w*)\s*::\s*$", text.code[max(0, offset - 40) : offset])
        if qualifier and qualifier[1] not in (b"", b"std", *_BEFORE_AN_EXPRESSION):
            return None
        start = offset
        if qualifier:
            start = text.code.rfind(b"std" if qualifier[1] == b"std" else b"::", 0, offset)
        elif self._is_ambiguous(text.path, token.text):
            return None
        before, after = text.token_before(start), text.token_at(token.end)
        opens_macro = macro is not None and before.start < macro.body
        if not opens_macro and (before.text in (b".", b"->", b"##") or _declares(text, start)):
            return None
        around = b"".join(word.text for word in text.enclosing_calls(offset))
        is_value = after.text in _AFTER_A_VALUE and b"__attr" not in around
        return (
            Spelling(text.path, start, token, bool(macro))
            if after.text == b"(" or is_value
            else None
        )

    def _is_ambiguous(self, path: str, name: bytes) -> bool:
        """Whether a file may mean something of its own by the name, unqualified."""
        if (path, name) not in self._ambiguous:
            texts = (self._tree[other] for other in self._tree.included_by(path))
            self._ambiguous[path, name] = Symbol(
                name.decode(), path
            ) in self._program.functions or any(
                _declares(text, offset) and not _is_prototype(text, offset)
                for text in texts
                for offset in text.occurrences(name)
                if not text.directive_at(offset) and self.is_unread(text.path, offset)
            )
        return self._ambiguous[path, name]

    @cached_property
    def releases(self) -> list[Spelling]:
        return [spelling for spelling in self.all if spelling.name in RELEASES]

    def allocations(self) -> Iterator[tuple[str, Site, str]]:
        """Each allocator that is named there, outright or by a macro, and why it was not read."""
        outright = {spelling.site for spelling in self.all}
        read = {(use.site.path, use.site.offset) for use in self._family.uses}
        for unread in self._analysis.unread(Need(name.encode(), "object") for name in ALLOCATORS):
            path, offset, name = unread.path, unread.offset, unread.need.word.decode()
            site, token = Site.at(path, offset), self._tree[path].token_at(offset)
            bodies = (macro.words for macro in self._tree.macros.reachable_from(token.text))
            is_meant = site in outright or any(unread.need.word in words for words in bodies)
            if is_meant and not unread.dead and (path, offset) not in read:
                yield name, site, f"`{name}` is used here, and {unread.reason}"


def _declares(text: SourceText, offset: int) -> bool:
    before = text.token_before(offset)
    if text.directive_at(before.start) != text.directive_at(offset):
        return False
    return before.text == b"*" or (before.is_word and before.text not in _BEFORE_AN_EXPRESSION)


def _is_prototype(text: SourceText, offset: int) -> bool:
    """Old code declares libc's functions for itself."""
    line = text.code[text.line_start(offset) : text.line_end(offset)]
    return re.match(rb"(?:\s*extern\b.*|(?:void|char)\b.*)\)\s*;", line) is not None
