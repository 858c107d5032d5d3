"""The macros whose expansion depends on `#if`, and where the code uses them."""

from bisect import bisect_right
from dataclasses import replace
from functools import cache, cached_property

from memshift.core.sites import Span
from memshift.csource.macros import Macro
from memshift.csource.spans import union
from memshift.csource.text import SourceText
from memshift.csource.tree import SourceTree

ABSENT = -1
"""In place of a definition's offsets."""
_STATEMENTS = (b"return", b"else", b"do")


class VaryingMacros:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self.uses_in = cache(self._find_uses)
        """The extent of each outermost use in a file."""
        self.definitions = cache(self._find_definitions)
        """The conditional ones that expanding a name could use, less those that say nothing."""
        self.absence = cache(self._find_absence)
        """If a function has a macro's name too: what stands for the macro being undefined."""

    def use_at(self, path: str, offset: int) -> Span | None:
        uses = self.uses_in(path)
        index = bisect_right(uses, offset, key=lambda use: use[0]) - 1
        return uses[index] if index >= 0 and offset < uses[index][1] else None

    def _find_uses(self, path: str) -> list[Span]:
        text, uses, reached = self._tree[path], [], 0
        for start in sorted(
            at for name in self.names & text.words for at in text.occurrences(name)
        ):
            if start >= reached and text.directive_at(start) is None:
                reached = text.end_of_calls(start)
                uses.append((start, reached))
        return union(uses)

    def _find_definitions(self, name: bytes) -> frozenset[Macro]:
        return frozenset(
            macro
            for macro in self._tree.macros.reachable_from(name)
            if macro.name in self.conditional and (macro.words or macro.parameters)
        )

    def _find_absence(self, name: bytes) -> Macro | None:
        tree = self._tree
        texts = (text for text in tree.texts.values() if name in text.words)
        if any(_declares(text, offset) for text in texts for offset in text.occurrences(name)):
            return replace(tree.macros.named(name)[0], start=ABSENT, body=ABSENT, end=ABSENT)
        return None

    def on_the_way(self, name: bytes, inner: Macro) -> frozenset[Macro]:
        """Those that could replace `inner`, or a macro that leads from `name` to it."""
        leading = self._tree.macros.leading_to([inner.name])
        return frozenset(macro for macro in self.definitions(name) if macro.name in leading)

    @cached_property
    def conditional(self) -> set[bytes]:
        """The names with a definition that an `#if` decides on, around it or around its file."""
        tree = self._tree
        optional = {
            target
            for path, includes in tree.includes.items()
            for offset, target in includes
            if self._is_conditional(path, offset)
        }
        optional = set().union(*map(tree.included_by, optional))
        return {
            macro.name
            for path in tree.texts
            for macro in tree.macros.in_file(path)
            if macro.name != b"offsetof"
            if len(tree.macros.named(macro.name)) > 1 or macro.parameters is not None or macro.words
            if self._is_conditional(path, macro.start)
            or (path in optional and len(tree.macros.named(macro.name)) > 1)
        }

    def _is_conditional(self, path: str, offset: int) -> bool:
        return not all(map(self._tree.is_guard, self._tree.branches_at(path, offset)))

    @cached_property
    def names(self) -> set[bytes]:
        return self._tree.macros.leading_to(self.conditional | {b"assert"})


def _declares(text: SourceText, offset: int) -> bool:
    """Whether a name looks like a function's, in a declaration that starts in the first column."""
    if text.directive_at(offset):
        return False
    before, after = text.token_before(offset), text.token_at(text.token_at(offset).end)
    if (before.text, after.text) == (b"(", b")"):
        before, after = text.token_before(before.start), text.token_at(after.end)
    is_type = before.text == b"*" or (before.is_word and before.text not in _STATEMENTS)
    if not is_type or after.text != b"(" or text.directive_at(before.start):
        return False
    line = text.line_start(before.start)
    return not text.code[line : line + 1].isspace() and b"{" not in text.code[line:offset]
