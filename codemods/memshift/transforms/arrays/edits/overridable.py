"""Allocator macros that a build can replace: `#ifndef MY_MALLOC` around `#define MY_MALLOC malloc`.

An edit of such a default is lost with it, so a twin calls the macro as it would call a wrapper.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.csource.macros import Macro
from memshift.csource.tree import SourceTree
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.verdicts import Unproved
from memshift.transforms.diagnostics import Diagnostic

_TESTED = re.compile(rb"\bdefined\s*\(?\s*(\w+)")


class Hook(NamedTuple):
    name: str
    site: Site
    """Where the macro is named."""
    arguments: int
    """How many of the callee's it takes."""


def hook_of(context: Context, call: Call) -> Hook | None:
    """For a call that needs a twin, in a default that only passes its arguments on."""
    tree, usage = context.tree, context.target.usage
    macro = _default_at(tree, call.site)
    if macro is None or call.callee is None or context.header_on_heap:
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


def check_defaults_stay(context: Context, calls: Iterable[Site]) -> None:
    """Those of the calls that no hook has taken, and that were edited where they are spelled."""
    edited = {each.site for each in context.expansion_edits}
    for site in sorted(edited.intersection(calls)):
        if macro := _default_at(context.tree, site):
            name = macro.name.decode()
            message = f"`{name}` has to change, and a build that defines its own would not"
            remedy = "If no build does, remove the `#ifndef`, or mark this line `memshift: trust`."
            context.target.add(Unproved(Diagnostic("macro-conflict", site, message, remedy)))


def _default_at(tree: SourceTree, site: Site) -> Macro | None:
    """The macro that spells a token, if the project only ever defines it as a default."""
    macro = tree.macros.containing(site.spelled_path, site.spelled_offset)
    is_open = macro and all(_is_default(tree, each) for each in tree.macros.named(macro.name))
    return macro if is_open else None


def _is_default(tree: SourceTree, macro: Macro) -> bool:
    """One test may serve a group: `#ifndef MY_MALLOC` around `MY_MALLOC` and `MY_FREE`."""
    return any(
        other.words and other.path == macro.path and branch.start <= other.start < branch.end
        for branch in tree.branches_at(macro.path, macro.start)[-1:]
        for each in (branch, *branch.earlier)
        for name in _TESTED.findall(each.condition)
        for other in tree.macros.named(name)
    )


def _naming(tree: SourceTree, macro: Macro, site: Site) -> Site | None:
    outer = tree[site.path].token_at(site.offset).text
    if outer == macro.name:
        return Site.at(site.path, site.offset)
    places = [
        Site(site.path, site.offset, each.path, offset)
        for each in tree.macros.reachable_from(outer)
        for offset in tree[each.path].occurrences(macro.name, each.body, each.end)
    ]
    return places[0] if len(places) == 1 and not _default_at(tree, places[0]) else None


def _forwards(tree: SourceTree, macro: Macro, callee: bytes) -> bool:
    """Whether it is the callee's name, or calls that with its parameters and then any numbers."""
    body = b"".join(token.text for token in tree[macro.path].tokens(macro.body, macro.end))
    name = rb"(?:std)?(?:::)?" + re.escape(callee)
    if macro.parameters is None:
        return bool(re.fullmatch(name, body))
    passed = b",".join(rb"\(?%b\)?" % each for each in macro.parameters)
    passed = rb"(?:1,)?%b(?:,1)?" % passed if callee == b"calloc" else passed + rb"(?:,\d+)*"
    return bool(re.fullmatch(rb"\(?%b\(%b\)\)?" % (name, passed), body))
