"""Units that compile one file again, with flags that cannot make it mean anything else."""

import re
from collections.abc import Hashable, Sequence
from functools import cache
from pathlib import Path

from memshift.csource.spans import holds
from memshift.csource.text import words_of
from memshift.csource.tree import SourceTree
from memshift.ir.functions import Reading

_SETTING = re.compile(r"-[DU](\w+)")
_POSITION_INDEPENDENT = re.compile(r"-f(no-)?(pic|PIC|pie|PIE)")
_SET_BY_THOSE = (b"__PIC__", b"__pic__", b"__PIE__", b"__pie__")
_TESTS = (b"if", b"ifdef", b"ifndef")


def less_macros(flags: Sequence[str]) -> Hashable:
    """The same for flags that differ only in the macros that they set."""
    return tuple(flag for flag in flags if not _macros_set_by(flag))


def _macros_set_by(flag: str) -> tuple[bytes, ...]:
    if setting := _SETTING.match(flag):
        return (setting[1].encode(),)
    return _SET_BY_THOSE if _POSITION_INDEPENDENT.fullmatch(flag) else ()


class Repeats:
    def __init__(self, tree: SourceTree) -> None:
        self._tree = tree
        self._words_outside = cache(lambda path: words_of(Path(tree.root, path).read_bytes()))

    def is_repeat(self, flags: Sequence[str], read_with: Sequence[str], reading: Reading) -> bool:
        """Whether the macros that the two set differently are of no account in a reading."""
        names = {name for flag in {*flags, *read_with} for name in _macros_set_by(flag)}
        names = {name for name in names if _history(name, flags) != _history(name, read_with)}
        return (
            not reading.problems
            and names.isdisjoint(words_of(" ".join(_values(flags)).encode(errors="replace")))
            and all(names.isdisjoint(self._words_outside(path)) for path in reading.outside)
            and not any(
                self._counts(reading, path, offset)
                for path in reading.skipped
                for name in names & self._tree[path].words
                for offset in self._tree[path].occurrences(name)
            )
        )

    def _counts(self, reading: Reading, path: str, offset: int) -> bool:
        """Not if it is skipped, or only decides on an `#error`."""
        text, around = self._tree[path], self._tree.branches_at(path, offset)
        if around and holds(reading.skipped[path], around[-1].start):
            return False
        test = text.directive_at(offset)
        if test is None or test.keyword not in _TESTS:
            return True
        error = text.directive_at(text.token_at(test.end).start)
        end = error and text.directive_at(text.token_at(error.end).start)
        return not (error and end and (error.keyword, end.keyword) == (b"error", b"endif"))


def _history(name: bytes, flags: Sequence[str]) -> list[str]:
    return [flag for flag in flags if name in _macros_set_by(flag)]


def _values(flags: Sequence[str]) -> list[str]:
    return [flag.partition("=")[2] for flag in flags if _SETTING.match(flag)]
