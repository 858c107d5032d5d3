"""Where the project's text mentions what an analysis needs, under any `#if`."""

import re
from collections.abc import Iterator
from functools import cached_property

from memshift.analysis.needs import Need
from memshift.analysis.varying_macros import VaryingMacros
from memshift.source.macros import Macro
from memshift.source.structs import end_of_declaration
from memshift.source.text import SourceText, words_of
from memshift.source.tree import SourceTree

Mention = tuple[str, int]

_INITIALIZED = re.compile(rb"\w+\s*\)\s*\{|[^;{}=]*=\s*\{")


class Mentions:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self.varying = VaryingMacros(tree)
        self._found: dict[Need, list[Mention]] = {}

    @cached_property
    def _words(self) -> dict[str, set[bytes]]:
        return {path: words_of(text.data) for path, text in self._tree.texts.items()}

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
            paths = [need.path] if need.path in tree else []
        else:
            paths = sorted(tree.viewers(need.path) if need.path in tree else tree.texts)
        for path in paths:
            text = tree[path]
            for word in sorted(words & self._words[path]):
                for offset in text.occurrences(word, *(need.span or ())):
                    is_code = text.directive_at(offset) is None
                    if need.initializers_only and not _INITIALIZED.match(text.code, offset):
                        continue
                    if is_code and (not need.definition_only or _is_definition(text, offset)):
                        yield path, offset

    def _typedefs(self, need: Need) -> set[bytes]:
        tree, found = self._tree, set()
        for path in (
            tree.viewers(need.path) | tree.included_by(need.path) if need.path in tree else ()
        ):
            text = tree[path]
            for offset in text.occurrences(need.word) if need.word in self._words[path] else ():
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
