"""Whether a word in the text could name a member of a struct."""

from collections.abc import Container
from functools import cache, cached_property

from memshift.csource.macros import Macro
from memshift.csource.tree import SourceTree

_ACCESS = (b"->", b".")
_TAKE_A_MEMBER = (b"offsetof", b"__builtin_offsetof", b"container_of")


class Members:
    def __init__(self, tree: SourceTree, cxx_files: Container[str] = ()) -> None:
        """In C++, a method names members with nothing before them."""
        self._tree, self._cxx_files = tree, cxx_files
        self.spellings = cache(self._find_spellings)
        """The word, and the macros whose expansion can have it as a member."""

    def is_at(self, path: str, offset: int) -> bool:
        text = self._tree[path]
        before = text.token_before(offset).text
        if before in _ACCESS or path in self._cxx_files:
            return True
        after = text.token_at(text.token_at(offset).end).text
        macro = self._tree.macros.containing(path, offset)
        if macro and macro.parameters is None and offset == text.token_at(macro.body).start:
            return True  # as in `#define st_mtime st_mtim.tv_sec`
        if before not in (b"(", b",") or after not in (b")", b",", *_ACCESS, b"["):
            return after == b":"  # GNU's old designator
        callee = next(text.enclosing_calls(offset), None)
        name = callee.text if callee else b""
        is_foreign = name.isupper() and not self._tree.macros.named(name)
        return is_foreign or name in self._taking_members

    def _find_spellings(self, word: bytes) -> set[bytes]:
        macros = self._tree.macros
        definitions = (macro for name in macros.naming(word) for macro in macros.named(name))
        direct = {macro.name for macro in definitions if self._has_member(macro, word)}
        return {word} | macros.leading_to(direct)

    def _has_member(self, macro: Macro, word: bytes) -> bool:
        offsets = self._tree[macro.path].occurrences(word, macro.body, macro.end)
        return any(self.is_at(macro.path, offset) for offset in offsets)

    @cached_property
    def _taking_members(self) -> set[bytes]:
        tree, direct = self._tree, set(_TAKE_A_MEMBER)
        for path, text in tree.texts.items():
            for macro in tree.macros.in_file(path):
                for name in macro.parameters or ():
                    offsets = text.occurrences(name, macro.body, macro.end)
                    if any(text.token_before(offset).text in _ACCESS for offset in offsets):
                        direct.add(macro.name)
        return tree.macros.leading_to(direct)
