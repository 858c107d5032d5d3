"""Macros that a build can replace: `#ifndef MY_MALLOC` around `#define MY_MALLOC malloc`."""

import re

from memshift.core.sites import Site
from memshift.csource.macros import Macro
from memshift.csource.tree import SourceTree

TESTED = re.compile(rb"\bdefined\s*\(?\s*(\w+)")


def default_on_the_way(tree: SourceTree, site: Site) -> Macro | None:
    """A replaceable macro that spells a token, or that leads from the use to the one that does."""
    inner = tree.macros.containing(site.spelled_path, site.spelled_offset)
    if inner is None or site.path not in tree:
        return None
    leading = tree.macros.leading_to([inner.name])
    outer = tree.macros.reachable_from(tree[site.path].token_at(site.offset).text)
    macros = (each for each in (inner, *outer) if each.name in leading)
    return next((each for each in macros if is_replaceable(tree, each)), None)


def is_replaceable(tree: SourceTree, macro: Macro) -> bool:
    """Whether it has a default, and no definition that every build gets."""
    definitions = tree.macros.named(macro.name)
    return (
        macro.name != b"offsetof"
        and any(_is_default(tree, each) for each in definitions)
        and all(_is_default(tree, each) or _is_conditional(tree, each) for each in definitions)
    )


def _is_conditional(tree: SourceTree, macro: Macro) -> bool:
    return not all(map(tree.is_guard, tree.branches_at(macro.path, macro.start)))


def _is_default(tree: SourceTree, macro: Macro) -> bool:
    """The innermost test may serve a group: `#ifndef MY_MALLOC` around `MY_FREE` too."""
    branches = tree.branches_at(macro.path, macro.start)
    return any(
        other.words and other.path == macro.path and branch.start <= other.start < branch.end
        for branch in branches
        for each in (branch, *branch.earlier)
        for name in TESTED.findall(each.condition)
        if name == macro.name or branch is branches[-1]
        for other in tree.macros.named(name)
    )
