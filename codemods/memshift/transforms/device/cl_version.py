"""The OpenCL C version that the host's build options ask for."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.hosts import loaders_of, strings_matching
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.syntax import (
    declaration_of,
    statement_end,
    statement_start,
    without_casts,
)
from memshift.transforms.device.tokens import Token, texts

DEFAULT = "CL1.2"
"""What a program gets without `-cl-std`, at best."""
Versions = frozenset[str | None]
"""None stands for options that cannot be read."""

_OPTION = re.compile(rb"-cl-std=(CL[123]\.\d\b|CLC\+\+[\w.]*)?")
_BUILDERS = re.compile(rb"clBuildProgram|clCompileProgram|cl::Program")
_OPTIONS_ARGUMENT = 3
_NULLS: tuple[list[bytes], ...] = ([b"NULL"], [b"0"], [b"nullptr"], [])


def has_new_names(version: str) -> bool:
    return not version.startswith("CL1")


class BuildOptions:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def version_for(self, piece: Piece) -> str | None:
        """The oldest that a build of the piece could use. None if that is unknown."""
        if piece.path not in self._corpus.tree:
            return piece.built_as
        loaders = loaders_of(self._corpus, piece)
        building = loaders & self._builds.keys()
        # A loader that builds nothing hands the text to some other file.
        others = {path for path in loaders - building if path != piece.path}
        paths = building if building and not others else self._builds.keys()
        versions = frozenset().union(*(self._builds[path] for path in paths)) or self._elsewhere
        known = sorted(version for version in versions if version)
        if None in versions or has_new_names(known[0]) != has_new_names(known[-1]):
            return None
        return known[0]

    @cached_property
    def _calls(self) -> dict[Token, list[Token]]:
        """Each call that builds a program, with its options."""
        calls = {}
        for piece in self._corpus.matching(_BUILDERS):
            named = outline_of(piece).named
            for name in (*named.get(b"clBuildProgram", ()), *named.get(b"clCompileProgram", ())):
                arguments = name.next.items() if name.next.text == b"(" else []
                if len(arguments) > _OPTIONS_ARGUMENT and routine_of(name):
                    calls[name] = arguments[_OPTIONS_ARGUMENT]
            for name in named.get(b"build", ()):
                if name.previous.text in (b".", b"->") and name.next.text == b"(":
                    calls[name] = name.next.inside()
        return calls

    @cached_property
    def _literals(self) -> dict[Token, list[Token]]:
        """For each call, the literals with `-cl-std` that can be followed into its options."""
        return {
            call: [token for token in self._feeding(options) if b"-cl-std=" in token.spelling]
            for call, options in self._calls.items()
        }

    @cached_property
    def _builds(self) -> dict[str, Versions]:
        builds: dict[str, Versions] = {}
        for call, options in self._calls.items():
            if literals := self._literals[call]:
                versions = frozenset(_version(literal, call) for literal in literals)
            elif texts(without_casts(options)) in _NULLS or not any(t.is_name for t in options):
                versions = frozenset({DEFAULT})
            elif any(map(_comes_from_caller, self._feeding(options))):
                versions = self._elsewhere
            else:
                versions = frozenset({None})
            builds[call.piece.path] = builds.get(call.piece.path, frozenset()) | versions
        return builds

    @cached_property
    def _elsewhere(self) -> Versions:
        """For a helper that is handed its options: those that lead to no call of their own."""
        followed = {literal for literals in self._literals.values() for literal in literals}
        spare = [
            token
            for piece in self._corpus.matching(_OPTION)
            for starts in [{start for start, _ in strings_matching(piece, _OPTION)}]
            for tokens in outline_of(piece).named.values()
            for token in tokens
            if token.start in starts and token not in followed
        ]
        versions = {_version(literal, None) for literal in spare} or {None}
        return frozenset(versions | set(self._helper_calls_without_options()))

    def _helper_calls_without_options(self) -> Iterator[str]:
        for call, options in self._calls.items():
            helper = routine_of(call)
            for name in filter(_comes_from_caller, self._feeding(options)):
                if not helper or name.text not in helper.parameter_names:
                    continue
                index = helper.parameter_names.index(name.text)
                pieces = self._corpus.matching(re.compile(re.escape(helper.name.text)))
                for use in self._corpus.mentions(helper.name.text, pieces):
                    given = use.next.items()[index : index + 1] if routine_of(use) else []
                    if given and not any(
                        b"-cl-std=" in t.spelling for t in self._feeding(given[0])
                    ):
                        plain = not any(t.is_name for t in given[0]) or texts(given[0]) in _NULLS
                        yield from [DEFAULT] * (plain and len(options) == 1)

    def _feeding(self, expression: Sequence[Token]) -> list[Token]:
        """Its tokens, and those of the statements and macros that give its names their values."""
        found = dict.fromkeys(expression)
        pending = [token for token in expression if token.is_name]
        seen: set[bytes] = set()
        while pending:
            name = pending.pop()
            if name.text in seen or name.next.text == b"(" or name.previous.text in (b".", b"->"):
                continue
            seen.add(name.text)
            fresh = [token for macro in self._corpus.macros(name) for token in macro.body]
            if declaration := declaration_of(name):
                for other in outline_of(name.piece).named[name.text]:
                    if other.start < name.start and declaration_of(other) is declaration:
                        fresh += _value_given(other)
            found |= dict.fromkeys(fresh)
            pending += (token for token in fresh if token.is_name)
        return list(found)


def _value_given(name: Token) -> list[Token]:
    """The rest of a statement that assigns or appends to a name."""
    filled = name.previous.text == b"(" and re.search(rb"printf|cat|cpy", name.parent.previous.text)
    following = name.next.partner.next if name.next.text == b"[" else name.next
    if filled or following.text in (b"=", b"+=", b"<<", b"(", b"{", b"."):
        return list(name.next.through(statement_end(statement_start(name))))
    return []


def _comes_from_caller(name: Token) -> bool:
    routine = routine_of(name)
    return bool(name.is_name and routine and name.text in routine.parameter_names)


def _version(literal: Token, call: Token | None) -> str | None:
    found = _OPTION.search(literal.spelling)
    return found[1].decode() if found and found[1] and not _is_conditional(literal, call) else None


def _is_conditional(literal: Token, call: Token | None) -> bool:
    """Whether the call could be reached without it."""
    piece, first = literal.piece, statement_start(literal)
    shared = call.piece.branches_at(call.start) if call and call.piece is piece else []
    if any(branch not in shared for branch in piece.branches_at(literal.start)):
        return True
    if b"?" in texts(first.through(statement_end(first))):
        return True
    if call and call.next in literal.ancestors():
        return False
    routine = routine_of(literal)
    blocks = {*(call.ancestors() if call else ()), routine and routine.first}
    nested = routine and not routine.is_macro and first.start > routine.first.start
    return first.text in (b"if", b"else", b"case") or bool(nested and first.parent not in blocks)
