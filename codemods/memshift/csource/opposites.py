"""Whether two places are on opposite sides of one condition, though in different `#if`s."""

import re

from memshift.csource.branches import Branch
from memshift.csource.macros import Macro
from memshift.csource.mentions import Mention
from memshift.csource.text import words_of
from memshift.csource.tree import SourceTree

_ATOM = re.compile(rb"(!?)\s*(?:(defined)\s*\(\s*(\w+)\s*\)|(defined)\s+(\w+)|(\w+))")
_Test = tuple[bytes, bool]


def are_opposite(tree: SourceTree, unit: str, first: Mention, second: Mention) -> bool:
    """In a unit that comes to them in this order."""
    later = _tests(tree, second)
    return any(
        (condition, not truth) in later and _is_settled(tree, unit, condition, branch)
        for (condition, truth), branch in _tests(tree, first).items()
    )


def _tests(tree: SourceTree, place: Mention) -> dict[_Test, Branch]:
    """How each condition around a place has come out."""
    return {
        _normal(each.condition, each is branch): each
        for branch in tree.branches_at(*place)
        for each in (*branch.earlier, branch)
    }


def _normal(condition: bytes, truth: bool) -> _Test:
    if atom := _ATOM.fullmatch(condition):
        return b" ".join(filter(None, atom.groups()[1:])), truth != bool(atom[1])
    return b" ".join(condition.split()), truth


def _is_settled(tree: SourceTree, unit: str, condition: bytes, test: Branch) -> bool:
    """Whether the project changes no macro of a condition once it has been tested."""
    files, names = tree.included_by(unit), words_of(condition)
    macros = [macro for name in names for macro in tree.macros.reachable_from(name)]
    names = names.union(*(macro.words for macro in macros))
    way = [*tree.include_chain(unit, test.path), (test.path, test.start)]
    return not any(_undefines(tree, path, name) for path in files for name in names) and all(
        any(_precedes(tree, macro, place) for place in way)
        for macro in macros
        if macro.path in files
    )


def _undefines(tree: SourceTree, path: str, name: bytes) -> bool:
    text = tree[path]
    directives = map(text.directive_at, text.occurrences(name) if name in text.words else ())
    return any(each and each.keyword == b"undef" for each in directives)


def _precedes(tree: SourceTree, macro: Macro, place: Mention) -> bool:
    path, offset = place
    if macro.path == path:
        return macro.start < offset
    earlier = (target for at, target in tree.includes[path] if at < offset)
    return any(macro.path in tree.included_by(target) for target in earlier)
