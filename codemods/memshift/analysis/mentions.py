"""Where the project's text mentions what an analysis needs, under any `#if`."""

from collections.abc import Iterator
from functools import cached_property

from memshift.analysis.needs import Need
from memshift.source.macros import Macro
from memshift.source.text import SourceText, words_of
from memshift.source.tree import SourceTree

Mention = tuple[str, int]


class Mentions:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._found: dict[Need, list[Mention]] = {}
        self._macro_uses: dict[str, list[tuple[bytes, int, int]]] = {}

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
        if not need.definition_only:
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
                    if is_code and (not need.definition_only or _is_definition(text, offset)):
                        yield path, offset

    @cached_property
    def _varying(self) -> set[bytes]:
        """The macros that may expand to something else in another configuration."""
        tree = self._tree
        conditional = {
            macro.name
            for path in tree.texts
            for macro in tree.macros.in_file(path)
            if len(tree.macros.named(macro.name)) > 1 or macro.parameters is not None
            if not all(map(tree.is_guard, tree.branches_at(path, macro.start)))
        }
        return tree.macros.leading_to(conditional) | {b"assert"}

    def macros_around(self, path: str, offset: int) -> Iterator[bytes]:
        """The varying macros that are named at an offset, or whose arguments hold it."""
        if path not in self._macro_uses:
            text, uses = self._tree[path], []
            for name in self._varying & self._words[path]:
                for start in text.occurrences(name):
                    after = text.token_at(start + len(name))
                    closer = text.closing(after) if after.text == b"(" else None
                    uses.append((name, start, closer.end if closer else start + len(name)))
            self._macro_uses[path] = uses
        return (name for name, start, end in self._macro_uses[path] if start <= offset < end)

    def definitions(self, name: bytes) -> list[Macro]:
        """Those that an expansion could use and that could do something with a pointer."""
        return [
            macro
            for macro in self._tree.macros.reachable_from(name)
            if macro.name != b"offsetof" and (macro.words or macro.parameters)
        ]


def _is_definition(text: SourceText, offset: int) -> bool:
    opener = text.token_at(text.token_at(offset).end)
    opener = text.token_at(opener.end) if opener.text == b")" else opener
    closer = text.closing(opener) if opener.text == b"(" else None
    following = text.token_at(closer.end) if closer else None
    return bool(following and (following.text in (b"{", b"#") or following.is_word))
