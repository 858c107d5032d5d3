"""Calls of a function that some builds hide behind a macro, as a debugging `#define malloc` does.

The call gets one new name. That is a twin of the macro where it is defined, and otherwise stands
for the function's twin.
"""

from collections import defaultdict
from dataclasses import replace

from memshift.core.sites import Site
from memshift.csource.expansion_edits import ExpansionEdit
from memshift.csource.macros import Macro
from memshift.csource.tree import SourceTree
from memshift.transforms.arrays.edits.context import Context


def alias_shadowed_calls(context: Context) -> None:
    tree, target = context.tree, context.target
    renamings: dict[bytes, set[ExpansionEdit]] = defaultdict(set)
    for each in context.expansion_edits:
        name = tree[each.edit.path].data[each.edit.start : each.edit.end]
        if tree.macros.named(name) and _is_shadowed(context, each, name):
            renamings[name].add(each)
    for name, edits in sorted(renamings.items()):
        macros, twins = tree.macros.reachable_from(name), {each.edit.text for each in edits}
        uses = {_use(each.site) for each in edits}
        in_macro = {_use(e.site) for e in context.expansion_edits if _home(tree, e) in macros}
        hard = [
            each.site
            for each in edits
            if len(twins) > 1 or _use(each.site) not in in_macro
            or not target.is_visible_at(each.site) or _may_be_undefined(tree, name, each.site.path)
        ]  # fmt: skip
        for site in sorted(hard):
            message = f"`{name.decode()}` is a macro in some builds, which its twin would bypass"
            target.block("macro-conflict", site, message)
        alias = context.aliases[name] = context.fresh_function(name.decode())
        context.helpers[alias] = f"#ifndef {alias}\n#define {alias} {min(twins).decode()}\n#endif\n"
        context.expansion_edits = [
            replace(each, private=True, argument=None) if _use(each.site) in uses else each
            for each in context.expansion_edits
            if each not in edits
        ]


def _use(site: Site) -> tuple[str, int]:
    return site.path, site.offset


def _home(tree: SourceTree, each: ExpansionEdit) -> Macro | None:
    return tree.macros.containing(each.edit.path, each.edit.start)


def _is_shadowed(context: Context, renaming: ExpansionEdit, name: bytes) -> bool:
    """Whether one build calls the name that it replaces, and another expands that name."""
    tree, edit = context.tree, renaming.edit
    macros, use = tree.macros.reachable_from(name), _use(renaming.site)
    places = context.target.index.called_by_use.get(use, set())
    return (
        _home(tree, renaming) not in macros
        and (edit.path, edit.start) in places
        and any(tree.macros.containing(*place) in macros for place in places)
    )


def _may_be_undefined(tree: SourceTree, name: bytes, path: str) -> bool:
    """Its twin would outlast such an `#undef`."""
    for text in map(tree.__getitem__, tree.included_by(path)):
        last = max((m.start for m in tree.macros.named(name) if m.path == text.path), default=0)
        directives = map(text.directive_at, text.occurrences(name, last))
        if any(each and each.keyword == b"undef" for each in directives):
            return True
    return False
