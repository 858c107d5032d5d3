"""Kernels in Python's strings, as PyOpenCL, PyCUDA and CuPy take them."""

import re
from collections.abc import Iterator
from functools import partial

import libcst as cst

from memshift.transforms.device.c_strings import language_of_text
from memshift.transforms.device.piece import Part, Piece
from memshift.transforms.python.literals import Run, String, runs_of, text_of
from memshift.transforms.python.syntax import PythonFile


def pieces_of(file: PythonFile) -> Iterator[Piece]:
    for node, place in file.places.items():
        is_whole = not isinstance(place.parent, cst.ConcatenatedString | cst.Expr)
        if not (isinstance(node, String) and is_whole):
            continue
        if language := language_of_text(text_of(node).encode()):
            parts = list(map(_part, runs_of(file, node)))
            yield Piece.embedded(file.path, file.data, language, parts)


def _part(run: Run) -> Part:
    if run.is_field:  # a name is what fits most places
        return Part(b"x" * len(run.value), run.offsets, None)
    return Part(run.value, run.offsets, partial(_quoted, run.literal))


def _quoted(literal: cst.SimpleString | cst.FormattedString, text: bytes) -> bytes | None:
    if "r" in literal.prefix and len(literal.quote) == 1 and re.search(rb'[\n"]', text):
        return None
    if b"%" in text:  # the string may be a format
        return None
    if "f" in literal.prefix:
        text = re.sub(rb"[{}]", rb"\g<0>\g<0>", text)
    if "r" in literal.prefix or len(literal.quote) == 3:
        return text
    return re.sub(rb"[\\%b]" % literal.quote.encode(), rb"\\\g<0>", text).replace(b"\n", rb"\n")
