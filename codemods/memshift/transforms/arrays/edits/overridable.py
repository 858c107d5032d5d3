"""Allocator macros that a build can replace: `#ifndef MY_MALLOC` around `#define MY_MALLOC malloc`.

An edit of such a default is lost with it, so a twin calls the macro as it would call a wrapper.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.csource.branches import Branch
from memshift.csource.defaults import TESTED, default_on_the_way, is_replaceable
from memshift.csource.expansion_edits import is_like_a_guard
from memshift.csource.macros import Macro
from memshift.csource.text import words_of
from memshift.csource.tree import SourceTree
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.verdicts import Unproved
from memshift.transforms.diagnostics import Diagnostic


class Hook(NamedTuple):
    name: str
    site: Site
    """Where the macro is named."""
    arguments: int
    """How many of the callee's it takes."""


def hook_of(context: Context, call: Call) -> Hook | None:
    """For a call that needs a twin, in a default that only passes its arguments on."""
    tree, usage = context.tree, context.target.usage
    macro = tree.macros.containing(call.site.spelled_path, call.site.spelled_offset)
    if not (macro and call.callee) or context.header_on_heap:
        return None
    if not (is_replaceable(tree, macro) or _is_left_to_the_build(context, macro, call.site)):
        return None
    callee = callee_name(call).encode()
    if allocation := usage.allocations.get(call):
        role = allocation.role
        needed = [*role.size, role.resizes or 0, role.stores or 0, role.copies or 0]
        needed = [0] if callee == b"calloc" else needed  # its other factor may be a 1
    elif free := usage.typed_frees.get(call):
        needed = [free.role.argument, free.role.size or 0]
    elif call in usage.whole_object and context.target.is_libc(call):
        needed = [len(call.arguments) - 1]
    else:
        return None
    count = len(call.arguments if macro.parameters is None else macro.parameters)
    site = _naming(tree, macro, call.site)
    if site and site.in_macro and context.target.analysis.project.settings.malloc:
        return None  # that rule would want its own twin of the outer macro
    if not site or max(needed) >= count or not _forwards(tree, macro, callee):
        return None
    return Hook(macro.name.decode(), site, count)


def check_defaults_stay(context: Context, sites: Iterable[Site]) -> None:
    """Block those of the sites that were edited where they are spelled, since no hook took them."""
    wanted = set(sites)
    edited = {
        Site(each.site.path, each.site.offset, each.edit.path, each.edit.start)
        for each in context.expansion_edits
        if each.site in wanted
    }
    for site in sorted(edited):
        if macro := default_on_the_way(context.tree, site) or _default_under_a_flag(context, site):
            name = macro.name.decode()
            message = f"`{name}` has to change, and a build that defines its own would not"
            remedy = "If no build does, remove the `#ifndef`, or mark this line `memshift: trust`."
            context.target.add(Unproved(Diagnostic("macro-conflict", site, message, remedy)))


def _is_left_to_the_build(context: Context, macro: Macro, use: Site) -> bool:
    """Under `#ifndef MY_CUSTOM_ALLOCATOR` or an `#else`, and the only thing of its name."""
    tree, name = context.tree, macro.name.decode()
    branches = tree.branches_at(macro.path, macro.start)
    if not branches or len(tree.macros.named(macro.name)) > 1 or tree.is_guard(branches[-1]):
        return False
    return (
        (branches[-1].condition.startswith(b"!defined") or _is_fallback(tree, branches[-1]))
        and branches[-1] not in tree.branches_at(use.path, use.offset)
        and name not in context.program.function_names
    )


def _is_fallback(tree: SourceTree, branch: Branch) -> bool:
    """Whether it is the `#else` of a branch that can be built, as one that includes a config."""
    text = tree[branch.path]
    return branch.condition == b"1" and any(
        not each.dead
        and all(d.keyword != b"error" for d in text.directives_in(each.start, each.end))
        for each in branch.earlier
    )


def _default_under_a_flag(context: Context, site: Site) -> Macro | None:
    """Not under a platform's flag or a guard, nor for a use that the same flag decides on."""
    tree = context.tree
    macro = tree.macros.containing(site.spelled_path, site.spelled_offset)
    if not macro or macro.name == b"offsetof" or not _is_left_to_the_build(context, macro, site):
        return None
    branch = tree.branches_at(macro.path, macro.start)[-1]
    tested = TESTED.findall(branch.condition)
    if branch.condition == b"1":
        tested = [*words_of(b" ".join(each.condition for each in branch.earlier)) - {b"defined"}]
    flags = {each for each in tested if each[:1].isalpha()}
    around = (b for each in tree.branches_at(site.path, site.offset) for b in (each, *each.earlier))
    is_open = flags.difference(*(words_of(each.condition) for each in around))
    return macro if is_open and not is_like_a_guard(tree, branch) else None


def _naming(tree: SourceTree, macro: Macro, site: Site) -> Site | None:
    outer = tree[site.path].token_at(site.offset).text
    if outer == macro.name:
        return Site.at(site.path, site.offset)
    places = [
        Site(site.path, site.offset, each.path, offset)
        for each in tree.macros.reachable_from(outer)
        for offset in tree[each.path].occurrences(macro.name, each.body, each.end)
    ]
    return places[0] if len(places) == 1 and not default_on_the_way(tree, places[0]) else None


def _forwards(tree: SourceTree, macro: Macro, callee: bytes) -> bool:
    """Whether it is the callee's name, or calls that with its parameters and then any numbers."""
    body = b"".join(token.text for token in tree[macro.path].tokens(macro.body, macro.end))
    name = rb"(?:std)?(?:::)?" + re.escape(callee)
    if macro.parameters is None:
        return bool(re.fullmatch(name, body))
    passed = b",".join(rb"\(?%b\)?" % each for each in macro.parameters)
    passed = rb"(?:1,)?%b(?:,1)?" % passed if callee == b"calloc" else passed + rb"(?:,\d+)*"
    return bool(re.fullmatch(rb"\(?%b\(%b\)\)?" % (name, passed), body))
