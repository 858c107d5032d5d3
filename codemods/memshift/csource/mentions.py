"""Where the project's text mentions a word, or a macro that leads to it, under any `#if`."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import islice
from typing import Literal, Protocol

from memshift.core.sites import Span
from memshift.csource.members import Members
from memshift.csource.pastes import Pastes
from memshift.csource.spans import clipped
from memshift.csource.structs import end_of_declaration
from memshift.csource.text import SourceText, words_of
from memshift.csource.tree import SourceTree

Mention = tuple[str, int]
Form = Literal["any", "member", "definition", "initializer", "cast", "choice", "number"]
"""Any mention; one as a field; a function's head; a struct's name before a list in braces; a local
that is cast to a pointer; any word that an `#if` inside a statement chooses; or a macro's use, for
each number that it may stand for."""

_SEARCHES_PER_INDEX = 8
"""So many cost less than indexing a file's words."""
_WORD = re.compile(rb"[\w$\x80-\xff]+")
_POINTER_CAST = re.compile(rb"\*\s*[)>][\s(&]*\Z")
_LIST = re.compile(rb"=\s*\{|(?<=\s)(?<!\*\s)\w+\s*(?:\[[^]]*\]\s*)*=\s*\Z")
_LITERAL = re.compile(rb"\b(\w+)\s*\)\s*\{")
_INITIALIZED = re.compile(rb"\w+\s*\)\s*\{|[^;{}=]*=\s*\{")


class Sought(Protocol):
    @property
    def word(self) -> bytes: ...
    @property
    def path(self) -> str: ...
    @property
    def span(self) -> Span | None: ...
    @property
    def form(self) -> Form: ...


class Mentions:
    def __init__(
        self,
        tree: SourceTree,
        within: Mapping[str, Sequence[Span]] | None = None,
        members: Members | None = None,
    ) -> None:
        """`within` limits the search to some of the text."""
        self._tree, self._members = tree, members or Members(tree)
        self._within = (
            {path: [(0, len(text.data))] for path, text in tree.texts.items()}
            if within is None
            else within
        )
        self._offsets_in = cache(self._index)
        self._searches: Counter[str] = Counter()
        self._spellings = cache(lambda word: tree.macros.leading_to([word]))
        self._pastes = Pastes(tree, self._written)
        self._found: dict[tuple[bytes, str, Span | None, Form], list[Mention]] = {}

    def of(self, sought: Sought) -> list[Mention]:
        return self.find(sought.word, sought.path, sought.span, sought.form)

    def find(
        self, word: bytes, path: str = "", span: Span | None = None, form: Form = "any"
    ) -> list[Mention]:
        """In a span of a file, or else in all that could be compiled together with that file."""
        key = (word, path, span, form)
        if key not in self._found:
            found = self._in_span(word, path, span) if span else self._anywhere(word, path, form)
            if form == "choice" and span:
                found = self._choices(path, span)
            elif form == "cast":
                found = (place for place in found if _is_cast(self._tree[place[0]], place[1]))
            self._found[key] = sorted(set(found))
        return self._found[key]

    @cached_property
    def _holders(self) -> dict[bytes, list[str]]:
        """For each word, the files that have it."""
        holders = defaultdict(list)
        for path, spans in self._within.items():
            data = self._tree[path].data
            for word in words_of(b" ".join(data[start:end] for start, end in spans)):
                holders[word].append(path)
        return holders

    def _stretches(self, path: str) -> Iterator[Span]:
        """The text to search, less its directives."""
        text = self._tree[path]
        for start, end in self._within[path]:
            if directive := text.directive_at(start):
                start = directive.end
            gaps = [(each.start, each.end) for each in text.directives_in(start, end)]
            for stop, resume in (*gaps, (end, end)):
                yield start, stop
                start = resume

    def _index(self, path: str) -> dict[bytes, list[int]]:
        code, offsets = self._tree[path].code, defaultdict(list)
        for stretch in self._stretches(path):
            for match in _WORD.finditer(code, *stretch):
                offsets[match[0]].append(match.start())
        return offsets

    def _offsets(self, path: str, word: bytes) -> Sequence[int]:
        self._searches[path] += 1
        if self._searches[path] > _SEARCHES_PER_INDEX:
            return self._offsets_in(path).get(word, ())
        text = self._tree[path]
        return [at for stretch in self._stretches(path) for at in text.occurrences(word, *stretch)]

    def _written(self, word: bytes) -> Iterator[Mention]:
        for path in self._holders.get(word, ()):
            for offset in self._offsets(path, word):
                yield path, offset

    def _in_span(self, word: bytes, path: str, span: Span) -> Iterator[Mention]:
        index = self._offsets_in(path) if self._within.get(path) else {}
        for spelling in self._spellings(word) & index.keys() if index else ():
            offsets = index[spelling]
            for offset in offsets[bisect_left(offsets, span[0]) : bisect_left(offsets, span[1])]:
                yield path, offset

    def _choices(self, path: str, span: Span) -> Iterator[Mention]:
        for start, end in clipped(self._within.get(path, ()), span):
            for token in self._tree[path].tokens(start, end):
                is_code = token.is_word and not self._tree[path].directive_at(token.start)
                if is_code and self._tree.is_alternative(path, token.start):
                    yield path, token.start

    def _anywhere(self, word: bytes, seen_with: str, form: Form) -> Iterator[Mention]:
        tree, words = self._tree, {word}
        if form == "any":
            words = self._spellings(word)
        elif form == "member":
            words = self._members.spellings(word)
        elif form == "initializer":
            words |= self._typedefs.get(word, set())
        viewers = tree.viewers(seen_with) if seen_with in tree else tree.texts
        if form in ("any", "member"):
            yield from (place for place in self._pastes.of(word) if place[0] in viewers)
        if form == "initializer":
            inside = (place for each in words for place in self._in_lists.get(each, ()))
            yield from (place for place in inside if place[0] in viewers)
            for macro in {name for each in words for name in self._literals.get(each, ())}:
                yield from self._anywhere(macro, seen_with, "any")
        for spelling in words:
            for path in self._holders.get(spelling, ()):
                if path not in viewers:
                    continue
                for offset in self._offsets(path, spelling):
                    if form == "member":
                        if spelling != word or self._members.is_at(path, offset):
                            yield path, offset
                    elif form == "any" or _has_form(tree[path], offset, form):
                        yield path, offset

    @cached_property
    def _in_lists(self) -> dict[bytes, list[Mention]]:
        """The text that starts an initializer or lies in its braces, by its declaration's words."""
        found = defaultdict(list)
        for path, spans in self._within.items():
            text = self._tree[path]
            for start, end in spans:
                head = text.code.rfind(b";", 0, start) + 1
                if opener := _LIST.search(text.code, head, start):
                    words = (t for t in text.tokens(start, end) if t.is_word)
                    for first in islice((t for t in words if not text.directive_at(t.start)), 1):
                        for word in words_of(text.code[head : opener.start()]):
                            found[word].append((path, first.start))
        return found

    @cached_property
    def _literals(self) -> dict[bytes, set[bytes]]:
        """For each type's name, the macros that have a compound literal of it."""
        found = defaultdict(set)
        for path, text in self._tree.texts.items():
            for macro in self._tree.macros.in_file(path):
                for name in _LITERAL.findall(text.code, macro.body, macro.end):
                    found[name].add(macro.name)
        return found

    @cached_property
    def _typedefs(self) -> dict[bytes, set[bytes]]:
        """For each tag, the names that `typedef struct` gives it."""
        found = defaultdict(set)
        for text in self._tree.texts.values():
            for offset in text.occurrences(b"typedef") if b"typedef" in text.data else ():
                tag = text.token_at(text.token_at(offset + len(b"typedef")).end)
                if tag.is_word and (end := end_of_declaration(text, tag.start)):
                    found[tag.text].add(text.token_before(end.start).text)
        return found


def _is_cast(text: SourceText, offset: int) -> bool:
    is_whole = text.token_at(text.token_at(offset).end).text not in (b"->", b".")
    return is_whole and _POINTER_CAST.search(text.code, max(offset - 40, 0), offset) is not None


def _has_form(text: SourceText, offset: int, form: Form) -> bool:
    if form == "initializer":
        return _INITIALIZED.match(text.code, offset) is not None
    opener = text.token_at(text.token_at(offset).end)
    opener = text.token_at(opener.end) if opener.text == b")" else opener
    closer = text.closing(opener) if opener.text == b"(" else None
    following = text.token_at(closer.end) if closer else None
    return bool(following and (following.text in (b"{", b"#") or following.is_word))
