"""Which definitions of a macro, under any `#if`, could change what a mention does."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from memshift.csource.macros import Macro
from memshift.csource.text import words_of
from memshift.csource.tree import SourceTree

_CALL = re.compile(rb"(\w+)\s*\(")
_ASSIGNMENT = re.compile(rb"(?<![=!<>])=(?!=)")
_INERT = re.compile(rb"assert|sizeof|offsetof|if|while|for|switch|return|__builtin_expect")


class MacroUse(NamedTuple):
    name: bytes
    start: int
    end: int


class VaryingMacros:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._uses: dict[str, list[MacroUse]] = {}
        self._definitions: dict[bytes, list[Macro]] = {}
        self._outer: dict[str, list[int]] = {}
        """For each use, the index of the one whose arguments hold it."""

    def around(self, path: str, offset: int) -> list[MacroUse]:
        """The varying macros that are named at an offset, or whose arguments hold it."""
        uses, outer = self.uses_in(path), self._outer[path]
        index, found = bisect_right(uses, offset, key=lambda use: use.start) - 1, []
        while index >= 0:
            found += [uses[index]] if offset < uses[index].end else []
            index = outer[index]
        return found

    def uses_in(self, path: str) -> list[MacroUse]:
        if path not in self._uses:
            uses = self._uses[path] = sorted(self._find_uses(path), key=lambda use: use.start)
            outer = self._outer[path] = []
            for index, use in enumerate(uses):
                above = index - 1
                while above >= 0 and uses[above].end <= use.start:
                    above = outer[above]
                outer.append(above)
        return self._uses[path]

    def _find_uses(self, path: str) -> Iterator[MacroUse]:
        text = self._tree[path]
        for name in self._varying & text.words:
            for start in text.occurrences(name):
                if text.directive_at(start) is None:
                    after = text.token_at(start + len(name))
                    closer = text.closing(after) if after.text == b"(" else None
                    yield MacroUse(name, start, closer.end if closer else start + len(name))

    def conditional_definitions(self, name: bytes) -> list[Macro]:
        return [macro for macro in self.definitions(name) if macro.name in self._conditional]

    def is_acting(self, macro: Macro) -> bool:
        return macro in self._acting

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

    def acts(self, code: bytes) -> bool:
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
        return {macro for macro in conditional if self.acts(self._body(macro))}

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
