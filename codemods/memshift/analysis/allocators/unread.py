"""Code that no parse explained, such as C++ or a grammar, judged by its tokens alone."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from memshift.analysis.allocators.family import ALLOCATORS, FAMILY, RELEASES
from memshift.analysis.allocators.scene import Scene
from memshift.analysis.arrays.target import Hazard
from memshift.analysis.gather import Gatherer
from memshift.analysis.needs import Need
from memshift.csource.text import SourceText, Token
from memshift.facts import Site

_BEFORE_AN_EXPRESSION = (b"return", b"else", b"do", b"case")
_NOT_CALLS = (b"if", b"while", b"for", b"switch", b"sizeof", b"return", b"assert", b"defined")
_STILL_THE_POINTER = (b")", b",", b";", b"}")
_TYPE_OF_FREE = re.compile(rb"\bdecltype\s*\(\s*&?\s*(?:(?:std)?\s*::\s*)?(free)\s*\)")
_ASSIGNED = re.compile(
    rb"(\w+)\s*=\s*(?:\([^()]*\)\s*|\w+_cast\s*<[^>]*>\s*\(\s*)?(?:\w+\s*(?:->|\.)\s*)*$"
)


class Spelling(NamedTuple):
    """A name of the malloc family that no fact accounts for."""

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
        return Site(self.path, self.token.start, self.path, self.token.start)


class UnreadCode:
    def __init__(self, scene: Scene, gatherer: Gatherer) -> None:
        self._scene, self._gatherer, self._tree = scene, gatherer, scene.tree
        self._verdicts: dict[Need, tuple[list[Site], list[Hazard]]] = {}
        self._ambiguous: dict[tuple[str, bytes], bool] = {}

    def is_dead(self, path: str, offset: int) -> bool:
        return any(branch.dead for branch in self._tree.branches_at(path, offset))

    def _is_unread(self, path: str, offset: int) -> bool:
        return not self._gatherer.is_read(path, offset) and not self.is_dead(path, offset)

    @cached_property
    def spellings(self) -> list[Spelling]:
        """In unread code, and in macros that nothing read has expanded."""
        uses = self._scene.family.uses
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
            if not self._scene.is_kept(path, match.start())
        ]

    def _spelling(self, text: SourceText, offset: int) -> Spelling | None:
        token, macro = text.token_at(offset), self._tree.macros.containing(text.path, offset)
        if macro:
            if token.text not in macro.words or self.is_dead(text.path, offset):
                return None
        elif text.directive_at(offset) or not self._is_unread(text.path, offset):
            return None
        if self._scene.program.is_ours(token.text.decode()):
            return None
        qualifier = re.search(rb"(\w*)\s*::\s*$", text.code[max(0, offset - 40) : offset])
        if qualifier and qualifier[1] not in (b"", b"std", *_BEFORE_AN_EXPRESSION):
            return None
        start = offset
        if qualifier:
            start = text.code.rfind(b"std" if qualifier[1] == b"std" else b"::", 0, offset)
        elif self.is_ambiguous(text.path, token.text):
            return None
        before, after = text.token_before(start), text.token_at(token.end)
        opens_macro = macro is not None and before.start < macro.body
        if not opens_macro and (before.text in (b".", b"->", b"##") or _declares(text, start)):
            return None
        is_value = after.text in (
            *_STILL_THE_POINTER,
            b">",
            b"",
            b":",
        ) and b"__attr" not in b"".join(word.text for word in text.enclosing_calls(offset))
        return (
            Spelling(text.path, start, token, bool(macro))
            if after.text == b"(" or is_value
            else None
        )

    def is_ambiguous(self, path: str, name: bytes) -> bool:
        """Whether a file may mean something of its own by the name, unqualified."""
        if (path, name) not in self._ambiguous:
            texts = (self._tree[other] for other in self._tree.included_by(path))
            self._ambiguous[path, name] = self._scene.program.is_ours(
                f"{name.decode()}@{path}"
            ) or any(
                _declares(text, offset) and not _is_prototype(text, offset)
                for text in texts
                for offset in text.occurrences(name)
                if not text.directive_at(offset) and self._is_unread(text.path, offset)
            )
        return self._ambiguous[path, name]

    @property
    def releases(self) -> list[Spelling]:
        return [spelling for spelling in self.spellings if spelling.name in RELEASES]

    def allocations(self) -> Iterator[tuple[str, Site, str]]:
        """Each allocator that is named there, outright or by a macro, and why it was not read."""
        outright = {spelling.site for spelling in self.spellings}
        read = {(use.site.path, use.site.offset) for use in self._scene.family.uses}
        for unread in self._gatherer.unread(Need(name.encode(), "header") for name in ALLOCATORS):
            path, offset, name = unread.path, unread.offset, unread.need.word.decode()
            site, token = Site(path, offset, path, offset), self._tree[path].token_at(offset)
            bodies = (macro.words for macro in self._tree.macros.reachable_from(token.text))
            is_meant = site in outright or any(unread.need.word in words for words in bodies)
            if is_meant and not unread.dead and (path, offset) not in read:
                yield name, site, f"`{name}` is used here, and {unread.reason}"

    def judge(self, need: Need) -> tuple[list[Site], list[Hazard]]:
        """Where unread code could get at the block by this word, and why that rules out a move."""
        if need not in self._verdicts:
            places: list[Site] = []
            hazards: list[Hazard] = []
            for path, offset in () if need.definition_only else self._gatherer.mentions.of(need):
                text = self._tree[path]
                if self._is_unread(path, offset) and not _is_harmless(text, text.token_at(offset)):
                    places.append(Site(path, offset, path, offset))
                    if need.weight != "hint":
                        hazards += self._hazards(text, text.token_at(offset), set())
            self._verdicts[need] = places, hazards
        return self._verdicts[need]

    def _hazards(self, text: SourceText, token: Token, seen: set[bytes]) -> Iterator[Hazard]:
        end = token
        if (opener := text.token_at(token.end)).text == b"(":
            end = text.closing(opener) or token
        if text.token_at(end.end).text not in _STILL_THE_POINTER:
            return
        assigned = _ASSIGNED.search(text.code[max(0, token.start - 200) : token.start])
        if assigned and assigned[1] not in seen:
            seen.add(assigned[1])
            limit = text.code.find(b"\n}", end.end)
            for offset in text.occurrences(assigned[1], end.end, limit if limit > 0 else None):
                yield from self._hazards(text, text.token_at(offset), seen)
        callee = None if assigned else next(text.enclosing_calls(token.start), None)
        if callee and (problem := self._problem(text, callee)):
            site = Site(text.path, callee.start, text.path, callee.start)
            yield Hazard("unread-code", site, f"code that was not read may pass it to {problem}")

    def _problem(self, text: SourceText, callee: Token) -> str:
        program, name = self._scene.program, callee.text.decode(errors="replace")
        if name in RELEASES:
            is_member = text.token_before(callee.start).text in (b".", b"->")
            known = any(s.path == text.path and s.token == callee for s in self.spellings)
            if self._scene.is_kept(text.path, callee.start):
                return f"a `{name}` that is marked to be left alone"
            if known or is_member or not self._is_unread(text.path, callee.start):
                return ""
            return f"a `{name}` that may or may not be libc's"
        if rule := program.rules.get(name):
            return (
                f"`{name}`, which may free or resize it" if rule.frees or rule.frees_through else ""
            )
        if callee.text in _NOT_CALLS or name in FAMILY or name.startswith("memshift_"):
            return ""
        return (
            ""
            if callee.text in self._scene.outside.defined_names
            else f"`{name}`, which is not known"
        )


def _is_harmless(text: SourceText, token: Token) -> bool:
    after = text.token_at(token.end).text
    return after in (b"=", b"==", b"!=", b"&&", b"||", b"?", b"->", b".") or (
        text.token_before(token.start).text == b"!"
    )


def _declares(text: SourceText, offset: int) -> bool:
    before = text.token_before(offset)
    if text.directive_at(before.start) != text.directive_at(offset):
        return False
    return before.text == b"*" or (before.is_word and before.text not in _BEFORE_AN_EXPRESSION)


def _is_prototype(text: SourceText, offset: int) -> bool:
    """Old code declares libc's functions for itself."""
    line = text.code[text.line_start(offset) : text.line_end(offset)]
    return re.match(rb"(?:\s*extern\b.*|(?:void|char)\b.*)\)\s*;", line) is not None
