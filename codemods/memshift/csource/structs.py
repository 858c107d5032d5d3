"""A struct's definition as text, and the marker that a converted array carries."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memshift.csource.text import SourceText, Token, words_of
from memshift.csource.tree import SourceTree

_MARKER = re.compile(rb"/[*/] ?memshift: was (?:([\w/]+)\.)?(\w+)\[")
_BASES = re.compile(rb"(?<!:):(?!:)")


@dataclass(frozen=True)
class Definition:
    keyword: Token
    opener: Token
    closer: Token
    semicolon: Token
    tag: str
    typedefs: tuple[str, ...]
    """Those that the definition itself declares for the struct, and not for a pointer to it."""

    @property
    def name(self) -> str:
        return next(iter(self.typedefs), self.tag)


@dataclass(frozen=True)
class Converted:
    path: str
    offset: int
    name: str
    names: frozenset[str]
    old_field: str
    field_words: frozenset[str]
    definition: int
    """The offset of its `struct` keyword."""


def marker(field: str, bound: bytes) -> bytes:
    return b"/* memshift: was %b[%b] */" % (field.encode(), b" ".join(bound.split()))


def _outside_groups(text: SourceText, start: int, stop: bytes) -> Iterator[Token]:
    """Tokens up to and including `stop`, without directives and what brackets hold."""
    position = start
    while (token := next(text.tokens(position, len(text.code)), None)) is not None:
        if directive := text.directive_at(token.start):
            position = directive.end
            continue
        yield token
        if token.text == stop:
            return
        closer = text.closing(token) if token.text in (b"(", b"[", b"{") else token
        position = (closer or token).end


def end_of_declaration(text: SourceText, start: int) -> Token | None:
    *_, last = Token(b"", start), *_outside_groups(text, start, b";")
    return last if last.text == b";" else None


def definition_at(tree: SourceTree, path: str, keyword_offset: int) -> Definition | None:
    text = tree[path]
    keyword = text.token_at(keyword_offset)
    head = list(_outside_groups(text, keyword.end, b"{"))
    closer = text.closing(head[-1]) if head and head[-1].text == b"{" else None
    if keyword.text != b"struct" or closer is None:
        return None
    tail = list(_outside_groups(text, closer.end, b";"))
    if not tail or tail[-1].text != b";":
        return None
    before = text.token_before(keyword.start)
    if before.text in (b"const", b"volatile"):
        before = text.token_before(before.start)
    declarators = b" ".join(t.text for t in _named(tree, text, tail[:-1])).split(b",")
    plain = [words[0].decode() for words in map(bytes.split, declarators) if len(words) == 1]
    bases = _BASES.search(text.code, keyword.end, head[-1].start)
    names = [token for token in head[:-1] if not bases or token.start < bases.start()]
    tags = [token.text.decode() for token in _named(tree, text, names) if token.is_word]
    tags = tags[:-1] if tags[1:] and tags[-1] == "final" else tags
    typedefs = tuple(plain) if before.text == b"typedef" else ()
    return Definition(keyword, head[-1], closer, tail[-1], "".join(tags[-1:]), typedefs)


def is_attribute(tree: SourceTree, text: SourceText, token: Token) -> bool:
    is_call = token.is_word and text.token_at(token.end).text == b"("
    return is_call or bool(tree.macros.named(token.text)) or token.text == b"__packed"


def _named(tree: SourceTree, text: SourceText, tokens: list[Token]) -> list[Token]:
    return [t for t in tokens if t.text != b"(" and not is_attribute(tree, text, t)]


def converted_arrays(tree: SourceTree) -> Iterator[Converted]:
    for path, text in tree.texts.items():
        seen = set()
        for match in _MARKER.finditer(text.data) if b"memshift:" in text.data else ():
            if match[1] and text.in_comment(match.start()):
                yield _converted_by_macro(text, match)
                continue
            definition = text.in_comment(match.start()) and _enclosing(tree, text, match.start())
            if definition and definition.keyword not in seen:
                seen.add(definition.keyword)
                handles = words_of(text.code[definition.closer.end : definition.semicolon.start])
                line = text.code[text.line_start(match.start()) : match.start()]
                words = frozenset(word.decode() for word in re.findall(rb"\w+", line))
                names = frozenset(
                    {definition.tag, *definition.typedefs, *_aliases(tree, definition)}
                    | set(map(bytes.decode, handles))
                )
                old, start = match[2].decode(), definition.keyword.start
                yield Converted(path, match.start(), definition.name, names, old, words, start)


def _converted_by_macro(text: SourceText, match: re.Match[bytes]) -> Converted:
    """Its marker follows the macro's use, and names the struct: `was tag/typedef.field[]`."""
    use = text.token_before(match.start())
    use = text.token_before(use.start) if use.text == b";" else use
    use = next(text.enclosing_calls(use.start), use) if use.text == b")" else use
    names, field = match[1].decode().split("/"), match[2].decode()
    return Converted(
        text.path, match.start(), names[0], frozenset(names), field, frozenset((field,)), use.start
    )


def _enclosing(tree: SourceTree, text: SourceText, offset: int) -> Definition | None:
    for start in reversed(list(text.occurrences(b"struct", 0, offset))):
        opener = text.code.find(b"{", start, offset)
        if opener >= 0 and b";" not in text.code[start:opener]:
            definition = definition_at(tree, text.path, start)
            if definition and offset < definition.closer.start:
                return definition
    return None


def _aliases(tree: SourceTree, definition: Definition) -> set[str]:
    own = b"|".join(re.escape(n.encode()) for n in (definition.tag, *definition.typedefs) if n)
    pattern = re.compile(rb"typedef\s+(?:struct\s+)?(?:%b)\s+(\w+)" % own)
    texts = (text for text in tree.texts.values() if b"typedef" in text.data)
    return {name.decode() for text in texts for name in pattern.findall(text.data)}
