"""Fences that are written as inline PTX."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memshift.project.fence_rules import Scope
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.piece import Piece, Splice
from memshift.transforms.device.tokens import NOTHING, Token

ASM = frozenset({b"asm", b"__asm", b"__asm__"})
_QUALIFIERS = frozenset({b"volatile", b"__volatile", b"__volatile__", b"inline"})
_FENCE = re.compile(rb"(?:(?<![\w.])|(?<=\\[nt]))(fence|membar)((?:\.[\w:]*)+)")
_PLAIN = re.compile(rb"(?:\.(sc|acq_rel|acquire|release))?\.(cta|cluster|gpu|gl|sys)")
_BLANK = re.compile(rb'\\[nt]|[\s;"]')
_SCOPES = {b"cta": "group", b"cluster": "narrower", b"gpu": "device", b"gl": "device"}


class Instruction(NamedTuple):
    match: re.Match[bytes]
    plain: re.Match[bytes] | None
    """None for a proxy's fence, or one that a macro completes."""

    @property
    def order(self) -> str | None:
        if not self.plain:
            return None
        is_sequential = self.match[1] == b"membar" or self.plain[1] == b"sc"
        return "seq_cst" if is_sequential else (self.plain[1] or b"acq_rel").decode()

    @property
    def scope(self) -> str | None:
        return _SCOPES.get(self.plain[2], "system") if self.plain else None

    def rescoped(self, scope: Scope) -> Splice:
        assert self.plain
        device = b"gl" if self.match[1] == b"membar" else b"gpu"
        word = {"group": b"cta", "device": device, "system": b"sys"}[scope]
        return Splice(self.match.end() - len(self.plain[2]), self.match.end(), word)


def asm_opener(keyword: Token) -> Token:
    token = keyword.next
    while token.text in _QUALIFIERS:
        token = token.next
    return token if keyword.text in ASM and token.text == b"(" and token.partner else NOTHING


def ptx_fences(piece: Piece) -> Iterator[tuple[Token, list[Instruction]]]:
    """Each `asm` that has some, and each macro's string that is one."""
    text = piece.text
    if not re.search(rb"(?:fence|membar)\.", text.data):
        return
    found: dict[Token, list[Instruction]] = {}
    for start, end in text.strings:
        if matches := list(_FENCE.finditer(text.data, start, end)):
            literals = outline_of(piece).named.get(text.code[start:end], ())
            literal = next((token for token in literals if token.start == start), NOTHING)
            instructions = [Instruction(each, _PLAIN.fullmatch(each[2])) for each in matches]
            if place := literal and _statement_of(literal, instructions):
                found.setdefault(place, []).extend(instructions)
    yield from found.items()


def _statement_of(literal: Token, instructions: list[Instruction]) -> Token:
    keyword = literal.parent.previous
    while keyword.text in _QUALIFIERS:
        keyword = keyword.previous
    if asm_opener(keyword):
        return keyword
    is_fence = all(each.plain for each in instructions) and b"asm" not in literal.spelling
    return literal if is_fence and (routine_of(literal) or not literal.parent) else NOTHING


def holds_only_fences(opener: Token) -> bool:
    template = []
    for token in opener.inside():
        if token.text in (b":", b"::"):
            break
        template.append(token.spelling)
    return not _BLANK.sub(b"", _FENCE.sub(b"", b"".join(template)))
