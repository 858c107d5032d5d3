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
    postfix_end,
    statement_end,
    statement_start,
    type_before,
    without_casts,
)
from memshift.transforms.device.tokens import Token, texts

_BUILDERS = re.compile(rb"BuildProgram|clCompileProgram|Program\b|(?:build|compile)\w* *\(")
_USES_BINDINGS = re.compile(rb"cl::Program|namespace cl\b|compute::|cl2?\.hpp")
_OUTSIDE_BUILDER = re.compile(rb"(?i)(?!\w*(?:info|log|opt|flag|err))\w*build\w*")
_BUILD_ARGUMENTS = 6
_BINDINGS = ("cl.hpp", "cl2.hpp", "opencl.hpp")
_OPTIONS_ARGUMENT = 3
_MOST_HELPERS = 16
_NULLS = frozenset({b"NULL", b"nullptr"})
_BRANCHES = frozenset({b"if", b"else", b"case", b"default", b"for", b"while"})
_KEEPS_TEXT = re.compile(rb"\w*(?:printf|cat|cpy)\w*|strdup|string|append|assign|format")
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
        for call in _outside_builders(corpus, piece):
            yield Build(piece.path, frozenset({None}), function=call.text)


def _outside_builders(corpus: Corpus, piece: Piece) -> Iterator[Token]:
    """Calls such as an SDK's `buildProgram`, beside the file's own builds."""
    if b"clBuildProgram" not in piece.text.words:
        return
    for word in filter(_OUTSIDE_BUILDER.fullmatch, sorted(piece.text.words)):
        calls = (t for t in corpus.mentions(word, [piece]) if routine_of(t) and opener_after(t))
        for call in () if corpus.definitions(word) else calls:
            is_member = call.previous.text in (b".", b"->")
            if not (is_member or type_before(call) or len(call.next.items()) == _BUILD_ARGUMENTS):
                yield call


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
    helper = routine_of(call)
    own = {(helper.name, t.text) for t in tokens if helper and t.text in helper.parameter_names}
    is_repeat = bool(own) and own <= seen
    handed = list(_handed(corpus, tokens, call, seen))
    if literals := [token for token in tokens if b"-cl-std=" in token.spelling]:
        carriers = [t for t in tokens if not set(literals).isdisjoint(feeding(corpus, [t]))]
        if any(
            _is_conditional(t, call) or _is_part_taken(t) or _is_replaced(corpus, t, tokens)
            for t in carriers
        ):
            return frozenset({ANY})
        # A caller may add an option that overrides this one.
        for use, given in handed:
            fed = feeding(corpus, given)
            literals += fed
            handed += _handed(corpus, fed, use, seen)
        return versions_in(b" ".join(literal.spelling for literal in literals))
    called = (each for t in tokens if t.next.text == b"(" for each in corpus.definitions(t.text))
    if any(b"-cl-std=" in token.spelling for routine in called for token in routine.body):
        return frozenset({ANY})
    if not any(token.is_name and token.text not in _NULLS for token in without_casts(options)):
        return frozenset({DEFAULT})
    found: set[str | None] = set()
    for use, given in handed:
        if None not in found:
            found |= _versions(corpus, given, use, seen) if given else {None}
    return frozenset(found if found or is_repeat else {None})


def _handed(
    corpus: Corpus, tokens: Sequence[Token], call: Token, seen: set[tuple[Token, bytes]]
) -> Iterator[tuple[Token, list[Token]]]:
    """Each call of the function around `call`, with what it gives the parameters among `tokens`."""
    helper = routine_of(call)
    names = {name.text for name in tokens if is_parameter(name) and routine_of(name) is helper}
    if not helper or len(seen) > _MOST_HELPERS or {(helper.name, n) for n in names} <= seen:
        return
    seen.update((helper.name, name) for name in names)
    indices = [helper.parameter_names.index(name) for name in names]
    pieces = corpus.matching(re.compile(re.escape(helper.name.text)))
    for use in filter(routine_of, corpus.mentions(helper.name.text, pieces)):
        arguments = opener_after(use).items()
        yield use, [token for index in indices for each in arguments[index:][:1] for token in each]


def _is_replaced(corpus: Corpus, literal: Token, tokens: Sequence[Token]) -> bool:
    """Whether a variable or a macro that holds it may be given other options instead."""
    for name in {token.text: token for token in tokens if token.is_name}.values():
        macros = corpus.macros(name)
        if len(macros) > 1 and any(literal in macro.body for macro in macros):
            return True
        writes = list(writes_of(corpus, name))
        if any(literal in write.value for write in writes) and any(
            write.replaces
            and _may_follow(write.name, literal)
            and not any(b"-cl-std=" in t.spelling or t.text == name.text for t in write.value)
            for write in writes
        ):
            return True
    return False


def _is_part_taken(name: Token) -> bool:
    """Whether only an element or a member of it is meant, which may not hold the option."""
    last = postfix_end(name)
    is_method = last.next.text == b"(" and last.previous.previous is name
    return last is not name and not is_method


def _may_follow(write: Token, other: Token) -> bool:
    if write.piece is other.piece and routine_of(write) is routine_of(other):
        return write.start > other.start
    return bool(routine_of(write))


def _is_conditional(literal: Token, call: Token) -> bool:
    """Whether the call could be reached without a literal, or a name that holds one."""
    piece, first = literal.piece, statement_start(literal)
    shared = piece.branches_at(call.start) if call.piece is piece else []
    if any(branch not in shared for branch in piece.branches_at(literal.start)):
        return True
    routine = routine_of(literal)
    if routine and literal.start < routine.first.start:  # a default argument, or a member's value
        has_twin = len(outline_of(piece).routines[routine.name.text]) > 1
        is_chosen = any(
            b"?" in texts(opener.inside())
            for opener in literal.ancestors()
            if opener.start > routine.name.start
        )
        return (
            literal.parent is routine.opener
            or has_twin
            or is_chosen
            or _is_one_of_several(literal, call)
        )
    if b"?" in texts(first.through(statement_end(first))) or _is_one_of_several(literal, call):
        return True
    if call.next in literal.ancestors() or not routine or routine.is_macro:
        return False
    # Whether another function has run by then is not known.
    is_guarded = first.text in _BRANCHES or b"&&" in texts(first.through(literal))
    is_skipped = b"goto" in texts(routine.first.through(literal)) and any(
        token.next.text == b":" and statement_start(token) is token
        for token in literal.through(call)
    )
    return is_guarded or is_skipped or first.parent not in call.ancestors()


def _is_one_of_several(token: Token, call: Token) -> bool:
    """As a table's entry is, or an argument of a function that could choose."""
    for opener in token.ancestors():
        if opener is call.next or b";" in texts(opener.inside()):
            break
        name = opener.previous
        is_call = name.is_name and not (type_before(name) or _KEEPS_TEXT.fullmatch(name.text))
        if len(opener.items()) > 1 and (opener.text == b"{" or is_call):
            return True
    return False
