"""Kernels in Python's strings, as PyOpenCL, PyCUDA and CuPy take them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import libcst as cst

from memshift.transforms.device.c_strings import language_of_text
from memshift.transforms.device.cl_version import DEFAULT, has_new_names
from memshift.transforms.device.piece import Part, Piece
from memshift.transforms.python.literals import Run, String, runs_of, text_of
from memshift.transforms.python.syntax import Node, PythonFile, dotted_name

_VERSION = re.compile(r"-cl-std=(CL[123]\.\d)\b")


def pieces_of(file: PythonFile) -> Iterator[Piece]:
    for node, place in file.places.items():
        is_whole = not isinstance(place.parent, cst.ConcatenatedString | cst.Expr)
        if not (isinstance(node, String) and is_whole):
            continue
        if language := language_of_text(text_of(node).encode()):
            parts = list(map(_part, runs_of(file, node)))
            piece = Piece.embedded(file.path, file.data, language, parts, fixed_room=False)
            yield replace(piece, built_as=_built_as(file))


def _part(run: Run) -> Part:
    if run.is_field:  # a name is what fits most places
        return Part(b"x" * len(run.value), run.offsets, None)
    return Part(run.value, run.offsets, partial(_quoted, run.literal))


def _quoted(literal: cst.SimpleString | cst.FormattedString, text: bytes) -> bytes:
    if "f" in literal.prefix:
        text = re.sub(rb"[{}]", rb"\g<0>\g<0>", text)
    if "r" in literal.prefix or len(literal.quote) == 3:
        return text
    return re.sub(rb"[\\%b]" % literal.quote.encode(), rb"\\\g<0>", text).replace(b"\n", rb"\n")


def _built_as(file: PythonFile) -> str | None:
    """The OpenCL C version, if all the file's `.build(...)` calls show that they agree on it."""
    calls = (node for node in file.places if isinstance(node, cst.Call))
    builds = [call for call in calls if dotted_name(call.func).endswith(".build")]
    versions = [_version(file, call) for call in builds]
    known = sorted(filter(None, versions))
    agree = known and has_new_names(known[0]) == has_new_names(known[-1])
    return known[0] if agree and len(known) == len(versions) else None


def _version(file: PythonFile, build: cst.Call) -> str | None:
    given = (each for each in build.args if not each.keyword or each.keyword.value == "options")
    options: Node | None = next((each.value for each in given), None)
    if isinstance(options, cst.Name):
        targets = (n for n in file.places if isinstance(n, cst.AssignTarget | cst.AugAssign))
        own = [file.places[t].parent for t in targets if dotted_name(t.target) == options.value]
        options = own[0].value if len(own) == 1 and isinstance(own[0], cst.Assign) else build
    items = (
        [each.value for each in options.elements] if isinstance(options, cst.List) else [options]
    )
    strings = [text_of(item) for item in items if isinstance(item, String)]
    if found := _VERSION.search(" ".join(strings)):
        return found[1]
    return DEFAULT if options is None or len(strings) == len(items) else None
