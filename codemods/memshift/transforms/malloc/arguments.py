"""A function's name as the argument of a macro, which may use the same word for something else."""

import re
from collections.abc import Iterator

from memshift.core.model import Edit
from memshift.csource.macros import Macro
from memshift.csource.text import SourceText, Token
from memshift.csource.tree import SourceTree

_AS_A_WORD = (b".", b"->", b"#", b"##")


def reusing_macro(tree: SourceTree, token: Edit) -> Token | None:
    """The use of a macro that also takes the name as a member, pastes it or makes it a string."""
    text = tree[token.path]
    if text.token_at(token.end).text not in (b",", b")"):
        return None
    if text.token_before(token.start).text not in (b",", b"("):
        return None
    callee = next(text.enclosing_calls(token.start), None)
    macros = tree.macros.named(callee.text) if callee else []
    if not callee or not macros:
        return None
    spans = text.arguments(text.token_at(callee.end))
    position = sum(end <= token.start for _, end in spans)
    is_reused = any(
        _is_word_only(tree[macro.path], use)
        for macro in macros
        for use in _parameter_uses(tree, macro, position)
    )
    return callee if is_reused else None


def expanded(tree: SourceTree, token: Edit, name: bytes) -> Edit | None:
    """A short macro's use, written out so that only the function gets the new name."""
    use, text = reusing_macro(tree, token), tree[token.path]
    macros = tree.macros.named(use.text) if use else []
    if not use or len(macros) != 1 or tree.macros.containing(token.path, token.start):
        return None
    macro, home = macros[0], tree[macros[0].path]
    end = macro.body + len(home.code[macro.body : macro.end].rstrip())
    body, is_alone = home.data[macro.body : end], len(text.arguments(text.token_at(use.end))) == 1
    if not is_alone or b"\n" in body or b"##" in body or macro.name in macro.words:
        return None
    parts, position = [], macro.body
    for word in _parameter_uses(tree, macro, 0):
        before = home.token_before(word.start)
        if before.text == b"#":
            parts += [home.data[position : before.start], b'"%b"' % token.text]
        else:
            new = token.text if _is_word_only(home, word) else name
            parts += [home.data[position : word.start], new]
        position = word.end
    written = b"".join([*parts, home.data[position:end]]).strip()
    reason = "the macro also uses the function's name for something that stays"
    return Edit(token.path, use.start, text.end_of_calls(use.start), written, reason)


def quoting_macros(tree: SourceTree, edit: Edit) -> Iterator[bytes]:
    """Those around an edit that make a string of an argument."""
    for callee in tree[edit.path].enclosing_calls(edit.start):
        bodies = (tree[m.path].code[m.body : m.end] for m in tree.macros.named(callee.text))
        if any(re.search(rb"(?<!#)#(?!#)", body) for body in bodies):
            yield callee.text


def _parameter_uses(tree: SourceTree, macro: Macro, position: int) -> Iterator[Token]:
    for word in (macro.parameters or ())[position : position + 1]:
        for offset in tree[macro.path].occurrences(word, macro.body, macro.end):
            yield Token(word, offset)


def _is_word_only(text: SourceText, use: Token) -> bool:
    return text.token_before(use.start).text in _AS_A_WORD or text.token_at(use.end).text == b"##"
