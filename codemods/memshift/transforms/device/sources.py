"""Where a host's variable gets its text or its number from."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import routine_of
from memshift.transforms.device.syntax import (
    call_around,
    declaration_of,
    expression_from,
    postfix_end,
    type_before,
    type_words,
)
from memshift.transforms.device.tokens import Token, texts

_APPENDING = re.compile(rb"append|insert|push_back|emplace_back")
_READING = re.compile(rb"c_str|data|size|length|empty|r?find\w*|compare|c?begin|c?end|reserve")
_ONLY_READS = re.compile(rb"(?i)printf|cat|cpy|puts|^str|append|build|compile|sizeof|^cl")
_FILLS = re.compile(rb"printf|cat|cpy")


class Write(NamedTuple):
    name: Token
    value: list[Token]
    replaces: bool
    """Rather than appends."""


def is_parameter(name: Token) -> bool:
    routine = routine_of(name)
    return bool(name.is_name and routine and name.text in routine.parameter_names)


def mentions_of(corpus: Corpus, name: Token) -> list[Token]:
    """Of the same variable. A member or a global goes by its name, in all that its file sees."""
    declaration = declaration_of(name)
    if declaration and (routine := routine_of(declaration)):
        tokens = corpus.mentions(name.text, [name.piece])
        tokens = [token for token in tokens if declaration.start <= token.start < routine.last.end]
        return [token for token in tokens if declaration_of(token) is declaration]
    seen = corpus.tree.included_by(name.piece.path)
    shared = (t for t in corpus.mentions(name.text, map(corpus.file, seen)) if not routine_of(t))
    users = (corpus.includers(token.piece.path) for token in shared if type_before(token))
    paths = seen.union(linked_files(corpus, name), *users)
    pieces = (corpus.file(path) for path in sorted(paths) if name.text in corpus.tree[path].words)
    tokens = corpus.mentions(name.text, pieces)
    return [t for t in tokens if not ((other := declaration_of(t)) and routine_of(other))]


def linked_files(corpus: Corpus, name: Token) -> set[str]:
    """Those that share a global through an `extern`."""
    pattern = re.compile(rb"extern\b[^;(){}]*\b%b\b" % re.escape(name.text))
    files = corpus.tree.texts
    declaring = (p for p in corpus.derived(_with_externs) if name.text in files[p].words)
    shared = {path for path in declaring if pattern.search(files[path].data)}
    seeing = shared.union(*map(corpus.includers, shared))
    return {path for path in seeing if name.text in files[path].words}


def _with_externs(corpus: Corpus) -> list[str]:
    return [path for path, text in corpus.tree.texts.items() if b"extern" in text.data]


def writes_of(corpus: Corpus, name: Token) -> Iterator[Write]:
    for token in mentions_of(corpus, name):
        last = postfix_end(token)
        following, callee = last.next, token.parent.previous.text
        if token.previous.text == b"(" and _FILLS.search(callee):
            yield Write(token, token.parent.inside()[1:], b"cat" not in callee)
        elif following.text == b"(" and last.previous.text in (b".", b"->"):
            is_getter = last.text == b"str" and not following.inside()
            if not (is_getter or _READING.fullmatch(last.text)):
                yield Write(token, expression_from(following), not _APPENDING.fullmatch(last.text))
        elif following.text in (b"(", b"{"):
            yield Write(token, following.inside(), True)
        elif following.text == b"=":
            yield Write(token, expression_from(following.next), True)
        elif following.text in (b"+=", b"<<"):
            yield Write(token, expression_from(following.next), False)
        elif _is_lent(corpus, token):
            yield Write(token, [], True)


def _is_lent(corpus: Corpus, name: Token) -> bool:
    """Whether other code gets a way to change it."""
    if name.previous.text == b"&":
        return name.previous.previous.text in (b"(", b",", b"=")
    words, is_array = type_words(name), declaration_of(name).next.text == b"["
    is_open = b"const" not in words and (is_array or b"string" in words)
    if name.previous.text == b"=" and postfix_end(name) is name:
        alias = type_words(name.previous.previous)
        return b"const" not in alias and (b"&" in alias or (is_open and b"*" in alias))
    callee, index = call_around(name)
    if not callee.is_name or name.previous.text not in (b"(", b","):
        return False
    if not (routines := corpus.routines(callee.text, name.piece)):
        return is_open and not _ONLY_READS.search(callee.text)
    taken = (texts(each) for routine in routines for each in routine.parameters[index:][:1])
    return any(b"const" not in words and (b"*" in words or b"&" in words) for words in taken)


def feeding(corpus: Corpus, expression: Sequence[Token]) -> list[Token]:
    """Its tokens, and those of the statements and macros that give its names their values."""
    found = dict.fromkeys(expression)
    pending = [token for token in expression if token.is_name]
    seen: set[bytes] = set()
    while pending:
        name = pending.pop()
        if name.text in seen or name.next.text == b"(" or name.previous.text in (b".", b"->"):
            continue
        seen.add(name.text)
        fresh = [token for macro in corpus.macros(name) for token in macro.body]
        for write in writes_of(corpus, name):
            is_local = write.name.piece is name.piece and routine_of(write.name) is routine_of(name)
            fresh += [] if is_local and write.name.start > name.start else write.value
        found |= dict.fromkeys(fresh)
        pending += (token for token in fresh if token.is_name)
    return list(found)
