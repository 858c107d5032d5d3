"""Which definitions of a macro, under any `#if`, could change what a mention does."""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from memshift.analysis.needs import Need
from memshift.csource.macros import Macro
from memshift.csource.text import words_of
from memshift.csource.tree import SourceTree

_CALL = re.compile(rb"(\w+)\s*\(")
_ASSIGNMENT = re.compile(rb"(?<![=!<>])=(?!=)")
_INERT = re.compile(rb"assert|sizeof|offsetof|if|while|for|switch|return|__builtin_expect")
_FEW = 20
_ONLY_READ = (b"->", b"==", b"!=")


class MacroUse(NamedTuple):
    name: bytes
    start: int
    end: int


class VaryingMacros:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._uses: dict[str, list[MacroUse]] = {}
        self._definitions: dict[bytes, list[Macro]] = {}
        self._leading: dict[bytes, set[bytes]] = {}

    def around(self, path: str, offset: int) -> list[MacroUse]:
        """The varying macros that are named at an offset, or whose arguments hold it."""
        return self.overlapping(path, offset, offset + 1)

    def overlapping(self, path: str, start: int, end: int) -> list[MacroUse]:
        if path not in self._uses:
            self._uses[path] = list(self._uses_in(path))
        return [use for use in self._uses[path] if use.start < end and start < use.end]

    def _uses_in(self, path: str) -> Iterator[MacroUse]:
        text = self._tree[path]
        few = len(self._varying) < _FEW
        for name in sorted(self._varying if few else self._varying & text.words):
            for start in text.occurrences(name):
                after = text.token_at(start + len(name))
                closer = text.closing(after) if after.text == b"(" else None
                yield MacroUse(name, start, closer.end if closer else start + len(name))

    def bearing_on(self, use: MacroUse, path: str, offset: int, need: Need | None) -> list[Macro]:
        """A pointer that is only looked through, or only perhaps a header, has to be passed on
        or stored before a definition matters to it."""
        text = self._tree[path]
        definitions = [m for m in self.definitions(use.name) if m.name in self._conditional]
        if need is None or need.weight == "layout":
            return definitions
        token = text.token_at(offset)
        is_read = token.text == need.word and text.token_at(token.end).text in _ONLY_READ
        if need.weight == "header" and not is_read:
            return definitions
        if self._acts(text.code[use.start + len(use.name) : use.end]):
            return definitions
        if need.word not in self._leading:
            self._leading[need.word] = self._tree.macros.leading_to([need.word])
        telling = self._leading[need.word] if offset == use.start else set()
        return [m for m in definitions if m in self._acting or not telling.isdisjoint(m.words)]

    def definitions(self, name: bytes) -> list[Macro]:
        """Those that an expansion could use and that could do something with a pointer."""
        if name not in self._definitions:
            self._definitions[name] = [
                macro
                for macro in self._tree.macros.reachable_from(name)
                if macro.name != b"offsetof" and (macro.words or macro.parameters)
            ]
        return self._definitions[name]

    def _acts_itself(self, code: bytes, parameters: tuple[bytes, ...] = ()) -> bool:
        called = (name for name in _CALL.findall(code) if not _INERT.fullmatch(name))
        is_call = any(name in parameters or not self._tree.macros.named(name) for name in called)
        return is_call or _ASSIGNMENT.search(code) is not None

    def _acts(self, code: bytes) -> bool:
        return self._acts_itself(code) or not self._acting_names.isdisjoint(words_of(code))

    @cached_property
    def _all(self) -> list[Macro]:
        return [macro for path in self._tree.texts for macro in self._tree.macros.in_file(path)]

    def _body(self, macro: Macro) -> bytes:
        return self._tree[macro.path].code[macro.body : macro.end]

    @cached_property
    def _acting_names(self) -> set[bytes]:
        direct = (m.name for m in self._all if self._acts_itself(self._body(m), m.parameters or ()))
        return self._tree.macros.leading_to(direct)

    @cached_property
    def _acting(self) -> set[Macro]:
        """The definitions that call a function or store a value."""
        conditional = (macro for macro in self._all if macro.name in self._conditional)
        return {macro for macro in conditional if self._acts(self._body(macro))}

    @cached_property
    def _conditional(self) -> set[bytes]:
        tree = self._tree
        return {
            macro.name
            for macro in self._all
            if len(tree.macros.named(macro.name)) > 1 or macro.parameters is not None
            if not all(map(tree.is_guard, tree.branches_at(macro.path, macro.start)))
        }

    @cached_property
    def _varying(self) -> set[bytes]:
        return self._tree.macros.leading_to(self._conditional) | {b"assert"}
