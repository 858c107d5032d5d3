"""Kernels that C and C++ keep in string literals, or in the argument of a stringifying macro."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

from memshift.core.model import Span
from memshift.transforms.device.appended import appended_kernels, between, closing
from memshift.transforms.device.piece import Language, Part, Piece
from memshift.transforms.device.text import KernelText

OPENCL_SIGNS = re.compile(
    rb"__kernel\b|kernel\s+(?:void|__attribute__)|CLK_\w+_MEM_FENCE|mem_fence\s*\(|memory_scope_"
    rb"|get_(?:global|local|group)_id|define\s+barrier\b"
)
CUDA_SIGNS = re.compile(rb"__global__|__device__|__threadfence|__builtin_amdgcn_fence")
ANY_SIGN = re.compile(
    rb"kernel|_FENCE|_fence|memory_scope_|get_\w+_id|barrier|__global__|__device__|__threadfence"
)

_ESCAPE = re.compile(rb"\\(?:\r?\n|[0-7]{1,3}|x[0-9a-fA-F]+|.)|.", re.DOTALL)
_SIMPLE_ESCAPES = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
# Conditionals and macros may stand between the literals of one string.
_GLUE = re.compile(rb"(?:\s|\w++(?:\([\w\s,]*\))?|\#[ \t]*(?:if|el|endif)[^\r\n]*+)*+")
_TEMPLATE = re.compile(rb'=[ \t]*"(\r?\n.*?)"[ \t]*;', re.DOTALL)
_MACRO_CALL = re.compile(rb"\b([A-Za-z_]\w*)\s*\(")


def language_of_text(text: bytes) -> Language | None:
    """What a string is written in, if it is device code at all."""
    if OPENCL_SIGNS.search(text):
        return "opencl"
    if CUDA_SIGNS.search(text):
        return "hip" if re.search(rb"amdgcn|hip_runtime", text) else "cuda"
    return None


def string_value(literal: bytes) -> bytes:
    return _decode(literal, 0)[0]


def literal_pieces(text: KernelText) -> Iterator[Piece]:
    runs = list(_lines_joined(text, list(_adjacent(text))))
    taken: set[Span] = set()
    for group in appended_kernels(text, runs):
        parts = list(_parts(text, group[0]))
        for before, run in pairwise(group):
            parts += [*between(text, before[-1][1], run[0][0]), *_parts(text, run)]
        if language := language_of_text(b"".join(part.text for part in parts)):
            taken.update(run[0] for run in group)
            piece = Piece.embedded(text.path, text.data, language, parts + closing(parts))
            yield replace(piece, is_assembled=True)
    for run in (run for run in runs if run[0] not in taken):
        if not ANY_SIGN.search(text.data, run[0][0], run[-1][1]):
            continue
        parts = list(_parts(text, run))
        if language := language_of_text(b"".join(part.text for part in parts)):
            yield Piece.embedded(text.path, text.data, language, parts)


def stringified_pieces(text: KernelText, stringifies: Callable[[bytes], bool]) -> Iterator[Piece]:
    done = 0
    for call in _MACRO_CALL.finditer(text.code):
        if call.start() < done or not stringifies(call[1]) or text.directive_at(call.start()):
            continue
        closer = text.closing(text.token_at(call.end() - 1))
        start, done = call.end(), closer.start if closer else call.end()
        # Outside a literal, `\n` is copied into the string as it is, and so ends a line there.
        value = bytearray(text.data[start:done])
        for escape in re.finditer(rb"\\n", text.code[start:done]):
            value[escape.start() : escape.end()] = b" \n"
        language = language_of_text(text.code[start:done])
        if language and b"{" in value:
            part = Part(bytes(value), range(start, done + 1), _stringified)
            yield Piece.embedded(text.path, text.data, language, [part])


def template_pieces(text: KernelText) -> Iterator[Piece]:
    """Strings that run over several lines unescaped, which a build step turns into C."""
    for found in _TEMPLATE.finditer(text.code):
        start, end = found.span(1)
        if language := language_of_text(found[1]):
            part = Part(text.data[start:end], range(start, end + 1), bytes)
            yield Piece.embedded(text.path, text.data, language, [part])


def _stringified(text: bytes) -> bytes:
    """A directive follows a spelt line break, so that the host's preprocessor leaves it alone."""
    text = re.sub(rb"(?m)^#.*(?=\n(?!#))", rb"\g<0>\\n", text)
    return re.sub(rb"(?m)^#", rb"\\n#", text)


def _adjacent(text: KernelText) -> Iterator[list[Span]]:
    run: list[Span] = []
    for span in text.strings:
        if run and not (
            _GLUE.fullmatch(text.code, run[-1][1], span[0])
            and text.directive_at(run[-1][0]) == text.directive_at(span[0])
        ):
            yield run
            run = []
        run.append(span)
    if run:
        yield run


def _lines_joined(text: KernelText, runs: Sequence[list[Span]]) -> Iterator[list[Span]]:
    """In an array of lines, a string that leaves a bracket open goes on in the next."""
    index = 0
    while index < len(runs):
        last, depth, opened = index, 0, False
        while True:
            value = text.data[runs[last][0][0] : runs[last][-1][1]]
            depth += value.count(b"{") - value.count(b"}")
            opened |= b"{" in value
            unfinished = depth > 0 or (not opened and language_of_text(value) and b";" not in value)
            unfinished = unfinished or (last > index and not opened)
            following = runs[last + 1][0][0] if last + 1 < len(runs) else 0
            if not unfinished or text.code[runs[last][-1][1] : following].strip() != b",":
                break
            last += 1
        last = last if opened and depth == 0 else index
        yield [span for run in runs[index : last + 1] for span in run]
        index = last + 1


def _parts(text: KernelText, run: Sequence[Span]) -> Iterator[Part]:
    for index, (start, end) in enumerate(run):
        gap = run[index - 1][1] if index else start
        glue = re.sub(rb"\A\s*,", lambda comma: b" " * len(comma[0]), text.code[gap:start])
        if glue.strip():
            yield Part(glue, range(gap, start + 1), None)
        value, offsets = _decode(text.data[start:end], start)
        if text.data[start : start + 1] == b"R":
            yield Part(value, offsets, bytes)
            continue
        has_own_line = not text.code[text.line_start(start) : start].strip()
        splits = has_own_line and not text.directive_at(start)
        quote = partial(_quoted, b'"\n' + text.indentation(start) + b'"' if splits else b"")
        runs_on = index + 1 < len(run) and not text.code[end : run[index + 1][0]].strip()
        yield Part(value, offsets, quote, text.removal(start, end) if runs_on else None)


def _quoted(line_break: bytes, text: bytes) -> bytes:
    return re.sub(rb'[\\"]', rb"\\\g<0>", text).replace(b"\n", rb"\n" + line_break)


def _decode(literal: bytes, base: int) -> tuple[bytes, Sequence[int]]:
    if literal.startswith(b"R"):
        start = literal.index(b"(") + 1
        end = len(literal) - start + 1
        return literal[start:end], range(base + start, base + end + 1)
    if b"\\" not in literal:
        return literal[1:-1], range(base + 1, base + len(literal))
    value, offsets = bytearray(), []
    for found in _ESCAPE.finditer(literal, 1, len(literal) - 1):
        if (byte := _byte(found[0])) is not None:
            value.append(byte)
            offsets.append(base + found.start())
    return bytes(value), [*offsets, base + len(literal) - 1]


def _byte(spelling: bytes) -> int | None:
    if len(spelling) == 1:
        return spelling[0]
    if spelling.endswith(b"\n"):
        return None
    if spelling[1] in b"01234567":
        return int(spelling[1:], 8) & 0xFF
    if spelling[1:2] == b"x" and len(spelling) > 2:
        return int(spelling[2:], 16) & 0xFF
    return _SIMPLE_ESCAPES.get(spelling[1], spelling[1])
