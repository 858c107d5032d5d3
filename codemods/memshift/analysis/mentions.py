"""Where the project's text mentions what an analysis needs, under any `#if`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from memshift.analysis.needs import Need
from memshift.analysis.varying_macros import VaryingMacros
from memshift.csource.macros import Macro
from memshift.csource.structs import end_of_declaration
from memshift.csource.text import SourceText, words_of
from memshift.csource.tree import SourceTree
from memshift.facts import Span

Mention = tuple[str, int]

_INITIALIZED = re.compile(rb"\w+\s*\)\s*\{|[^;{}=]*=\s*\{")


class Mentions:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self.varying = VaryingMacros(tree)
        self._words_in = cache(self._find_words)
        self._found: dict[Need, list[Mention]] = {}

    @cached_property
    def _holders(self) -> dict[bytes, list[str]]:
        """For each word, the files that have it."""
        holders = defaultdict(list)
        for path, text in self._tree.texts.items():
            for word in words_of(text.data):
                holders[word].append(path)
        return holders

    def of(self, need: Need) -> list[Mention]:
        key = need._replace(weight="hint")
        if key not in self._found:
            self._found[key] = list(self._search(key))
        return self._found[key]

    def _search(self, need: Need) -> Iterator[Mention]:
        tree, macros = self._tree, self._tree.macros
        words = {need.word}
        if need.initializers_only:
            words |= self._typedefs(need)
        elif not need.definition_only:
            words = macros.leading_to(words if need.span else words | macros.pasting(words))
        if need.span:
            present = words & self._words_in(need.path, need.span) if need.path in tree else ()
            pairs = [(need.path, word) for word in present]
        else:
            seen_by = tree.viewers(need.path) if need.path in tree else tree.texts
            pairs = [
                (p, word) for word in words for p in self._holders.get(word, ()) if p in seen_by
            ]
        for path, word in sorted(pairs):
            text = tree[path]
            for offset in text.occurrences(word, *(need.span or ())):
                if need.initializers_only and not _INITIALIZED.match(text.code, offset):
                    continue
                is_code = text.directive_at(offset) is None
                if is_code and (not need.definition_only or _is_definition(text, offset)):
                    yield path, offset

    def _find_words(self, path: str, span: Span) -> set[bytes]:
        return words_of(self._tree[path].data[slice(*span)])

    def _typedefs(self, need: Need) -> set[bytes]:
        tree, found = self._tree, set()
        for path in self._holders.get(need.word, ()):
            text = tree[path]
            for offset in text.occurrences(need.word):
                is_typedef = text.token_before(text.token_before(offset).start).text == b"typedef"
                if is_typedef and (end := end_of_declaration(text, offset)):
                    found.add(text.token_before(end.start).text)
        return found

    def macros_around(self, path: str, offset: int) -> Iterator[bytes]:
        return (use.name for use in self.varying.around(path, offset))

    def definitions(self, name: bytes) -> list[Macro]:
        return self.varying.definitions(name)


def _is_definition(text: SourceText, offset: int) -> bool:
    opener = text.token_at(text.token_at(offset).end)
    opener = text.token_at(opener.end) if opener.text == b")" else opener
    closer = text.closing(opener) if opener.text == b"(" else None
    following = text.token_at(closer.end) if closer else None
    return bool(following and (following.text in (b"{", b"#") or following.is_word))
