"""The OpenCL builds that C and C++ make, through the API or its C++ bindings."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from memshift.transforms.device.builds.model import ANY, DEFAULT, Build, Versions, versions_in
from memshift.transforms.device.c_strings import string_value
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.sources import feeding, is_parameter, writes_of
from memshift.transforms.device.syntax import (
    opener_after,
    statement_end,
    statement_start,
    without_casts,
)
from memshift.transforms.device.tokens import Token, texts

_BUILDERS = re.compile(rb"BuildProgram|clCompileProgram|Program\b|(?:build|compile)\w* *\(")
_USES_BINDINGS = re.compile(rb"cl::Program|namespace cl\b|compute::|cl2?\.hpp")
_BUILD_ARGUMENTS = 6
_BINDINGS = ("cl.hpp", "cl2.hpp", "opencl.hpp")
_OPTIONS_ARGUMENT = 3
_MOST_HELPERS = 16
_NULLS = frozenset({b"NULL", b"nullptr"})
_COMPILED = frozenset({b"clCreateProgramWithBinary", b"clCreateProgramWithIL"})


def c_builds(corpus: Corpus) -> Iterator[Build]:
    for piece in corpus.matching(_BUILDERS):
        if piece.parts or _is_bindings(piece):
            continue
        for call, options in _calls(corpus, piece):
            routine = routine_of(call)
            literals = (t for t in feeding(corpus, options) if t.text.endswith(b'"'))
            written = b"\0".join(string_value(literal.spelling) for literal in literals)
            versions = _versions(corpus, options, call, set())
            yield Build(piece.path, versions, written, routine.name.text if routine else b"")


def _is_bindings(piece: Piece) -> bool:
    """A copy of them builds only what its callers ask for."""
    return posixpath.basename(piece.path) in _BINDINGS


def _calls(corpus: Corpus, piece: Piece) -> Iterator[tuple[Token, list[Token]]]:
    """Each call that compiles source, with its options."""
    headers = (corpus.tree[path].data for path in corpus.tree.included_by(piece.path))
    has_bindings = any(map(corpus.derived(_uses_bindings), headers))
    if not (has_bindings or re.search(rb"BuildProgram|clCompileProgram", piece.text.code)):
        return
    named = outline_of(piece).named
    # A loader of the library gives its pointers names such as `pclBuildProgram`.
    for name in (each for word in named if b"BuildProgram" in word for each in named[word]):
        is_wrapper = name.text != b"clBuildProgram" and corpus.routines(name.text, piece)
        if len(opener_after(name).items()) == _BUILD_ARGUMENTS and not is_wrapper:
            yield from _from_source(corpus, name)
    for name in named.get(b"clCompileProgram", ()):
        yield from _from_source(corpus, name)
    if not has_bindings:
        return
    for word in (b"build", b"compile", b"build_with_source", b"build_with_source_file"):
        for name in named.get(word, ()):
            if name.previous.text in (b".", b"->", b"::") and name.next.text == b"(":
                yield name, name.next.inside()
    for name in named.get(b"Program", ()):
        if _constructor_builds(name):
            yield name, []


def _uses_bindings(_: Corpus) -> Callable[[bytes], bool]:
    return cache(lambda data: bool(_USES_BINDINGS.search(data)))


def _from_source(corpus: Corpus, call: Token) -> Iterator[tuple[Token, list[Token]]]:
    arguments = opener_after(call).items()
    is_call = len(arguments) > _OPTIONS_ARGUMENT and routine_of(call)
    if is_call and not _is_compiled(corpus, arguments[0]):
        yield call, arguments[_OPTIONS_ARGUMENT]


def _constructor_builds(name: Token) -> bool:
    """As `cl::Program(context, source, true)` does, with options that vary by release."""
    after = name.next.next if name.next.is_name or name.next.text == b">" else name.next
    if after.text not in (b"(", b"{") or not routine_of(name):
        return False
    arguments = [texts(argument) for argument in after.items()]
    return any(each in ([b"true"], [b"CL_TRUE"], [b"1"]) for each in arguments[1:3]) or (
        len(arguments) == 3 and b"&" not in arguments[2] and arguments[2] != [b"false"]
    )


def _is_compiled(corpus: Corpus, program: Sequence[Token]) -> bool:
    """Whether the program can only have been made from a binary."""
    if len(program) != 1 or is_parameter(program[0]):
        return False
    values = [texts(write.value) for write in writes_of(corpus, program[0])]
    return bool(values) and all(value and value[0] in _COMPILED for value in values)


def _versions(
    corpus: Corpus, options: Sequence[Token], call: Token, seen: set[tuple[Token, bytes]]
) -> Versions:
    tokens = [token for token in feeding(corpus, options) if not _is_bindings(token.piece)]
    if literals := [token for token in tokens if b"-cl-std=" in token.spelling]:
        carriers = [t for t in tokens if not set(literals).isdisjoint(feeding(corpus, [t]))]
        if any(_is_conditional(t, call) or _is_replaced(corpus, t, tokens) for t in carriers):
            return frozenset({ANY})
        return versions_in(b" ".join(literal.spelling for literal in literals))
    if not any(token.is_name and token.text not in _NULLS for token in without_casts(options)):
        return frozenset({DEFAULT})
    helper = routine_of(call)
    handed = {name.text for name in tokens if is_parameter(name) and routine_of(name) is helper}
    if not helper or not handed or len(seen) > _MOST_HELPERS:
        return frozenset({None})
    if {(helper.name, name) for name in handed} <= seen:
        return frozenset()
    seen.update((helper.name, name) for name in handed)
    indices = [helper.parameter_names.index(name) for name in handed]
    pieces = corpus.matching(re.compile(re.escape(helper.name.text)))
    found: set[str | None] = set()
    for use in corpus.mentions(helper.name.text, pieces):
        if routine_of(use) and None not in found:
            arguments = opener_after(use).items()
            given = [token for index in indices for each in arguments[index:][:1] for token in each]
            found |= _versions(corpus, given, use, seen) if given else {None}
    return frozenset(found or {None})


def _is_replaced(corpus: Corpus, literal: Token, tokens: Sequence[Token]) -> bool:
    """Whether a variable that holds it may be given other options instead."""
    for name in {token.text: token for token in tokens if token.is_name}.values():
        writes = list(writes_of(corpus, name))
        if any(literal in write.value for write in writes) and any(
            write.replaces
            and (write.name.piece is not literal.piece or write.name.start > literal.start)
            and not any(b"-cl-std=" in t.spelling or t.text == name.text for t in write.value)
            for write in writes
        ):
            return True
    return False


def _is_conditional(literal: Token, call: Token) -> bool:
    """Whether the call could be reached without a literal, or a name that holds one."""
    piece, first = literal.piece, statement_start(literal)
    shared = piece.branches_at(call.start) if call.piece is piece else []
    if any(branch not in shared for branch in piece.branches_at(literal.start)):
        return True
    routine = routine_of(literal)
    if routine and literal.start < routine.first.start:  # a default argument, or a member's value
        return literal.parent is routine.opener
    if b"?" in texts(first.through(statement_end(first))):
        return True
    if literal.parent.previous.text == b"=" and len(literal.parent.items()) > 1:
        return literal.parent.text == b"{"  # one of a table
    if call.next in literal.ancestors():
        return False
    blocks = {*call.ancestors(), routine and routine.first}
    nested = routine and not routine.is_macro and first.start > routine.first.start
    return first.text in (b"if", b"else", b"case") or bool(nested and first.parent not in blocks)
