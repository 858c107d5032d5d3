"""The casts and parentheses around an operand, as the text shows them."""

import re

from memshift.core.sites import Span
from memshift.csource.text import SourceText, Token
from memshift.csource.tree import SourceTree

_CAST = re.compile(rb"\([\w \t]+\)\s*\Z")
_CXX_CAST = re.compile(rb"\bstatic_cast\s*<[\w \t:]+>")
_LONGEST_CAST = 60


def with_casts(tree: SourceTree, text: SourceText, operand: Span) -> Span:
    """Widens an operand over `(x)`, `(int)x`, `static_cast<int>(x)` and macros that only cast."""
    while (wider := _widened(tree, text, operand)) and not text.directives_in(*wider):
        operand = wider
    return operand


def _widened(tree: SourceTree, text: SourceText, operand: Span) -> Span | None:
    start, end = operand
    floor = max(text.line_start(start), start - _LONGEST_CAST)
    if cast := _CAST.search(text.code, floor, start):
        return None if _takes_list(text.token_before(cast.start())) else (cast.start(), end)
    opener, closer = text.token_before(start), text.token_at(end)
    if (opener.text, closer.text) == (b"(", b")"):
        word = text.token_before(opener.start)
        casts = _CXX_CAST.finditer(text.code, floor, opener.start)
        if cast := next((each for each in casts if each.end() == word.end), None):
            return cast.start(), closer.end
        if not _takes_list(word):
            return opener.start, closer.end
    callee = next(text.enclosing_calls(start), None)
    if callee and opener.text in (b"(", b",") and _only_casts(tree, callee.text):
        *types, last = text.arguments(text.token_at(callee.end)) or [(0, 0)]
        are_types = all(re.fullmatch(rb"[\w\s]+", text.code[a:b]) for a, b in types)
        if are_types and last == (opener.end, closer.start):
            return callee.start, closer.end
    return None


def _takes_list(token: Token) -> bool:
    """Whether parentheses behind it hold arguments or parameters."""
    return token.text in (b"]", b">") or (token.is_word and token.text != b"return")


def _only_casts(tree: SourceTree, name: bytes) -> bool:
    """With no operator, no call and no comma of its own, a macro can do nothing else."""
    for macro in tree.macros.reachable_from(name):
        text, lists = tree[macro.path], list[bool]()
        for token in text.tokens(macro.body, macro.end):
            before = text.token_before(token.start)
            if token.text == b"(":
                lists.append(before.start >= macro.body and before.is_word)
                if lists[-1] and not tree.macros.named(before.text):
                    return False
            elif token.text == b")":
                del lists[-1:]
            elif not (token.is_word or (token.text == b"," and lists[-1:] == [True])):
                return False
    return bool(tree.macros.named(name))
