"""Where the twin of a wrapper can stand: after the wrapper's declaration, and before its use."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

from memshift.core.model import Edit, IncludeRequest
from memshift.core.sites import Site
from memshift.csource.branches import Branch, conditions
from memshift.csource.style import Style
from memshift.csource.text import SourceText
from memshift.flow.roles import callee_name
from memshift.ir.ops import Call
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.overridable import hook_of

Definer = Callable[[str, Style], str]
"""The text of a twin with this name."""


def shared_home(context: Context, call: Call) -> Site | None:
    """Where a twin that takes the layout can stand, for a wrapper that other structs use too."""
    usage, site = context.target.usage, call.site
    if allocation := usage.allocations.get(call):
        is_general = not allocation.role.terminates and allocation.role.clears_from is None
    else:
        is_general = call in usage.typed_frees and not usage.typed_frees[call].role.wipe
    text, name = context.tree.texts.get(site.spelled_path), callee_name(call).encode()
    if not (text and is_general) or context.target.is_libc(call) or hook_of(context, call):
        return None
    is_called = [t.text for t in islice(text.tokens(site.spelled_offset), 2)] == [name, b"("]
    return context.sharing.home_of_twin(context.target, call) if is_called else None


def define_shared(context: Context, home: Site, callee: str, definition: Definer) -> str:
    """Each struct makes the same edit, so the twin is there whichever of them goes in."""
    text, style = context.tree[home.path], context.style_at(home.path)
    name = context.names.shared((callee, definition("", style)), callee.rstrip("_") + "_object")
    new, place = "\n\n" + definition(name, style), text.line_end(home.offset)
    if text.code[home.offset : place].strip() or text.in_comment(place):
        place = home.offset
    else:
        new, following = new.rstrip("\n"), text.lines.find(b"\n", place) + 1
        if text.data[place : text.line_end(following)].strip():
            context.edits.append(Edit(home.path, following, following, b"\n"))  # once for all twins
    context.edits.append(Edit(home.path, place, place, new.encode()))
    context.includes.append(IncludeRequest(home.path, home.offset))
    return name


@dataclass(frozen=True)
class _Placed:
    name: str
    path: str
    branches: list[Branch]
    guard: bytes
    edit: Edit


class TwinPlaces:
    def __init__(self, context: Context) -> None:
        self._context, self._tree = context, context.tree
        self._placed: dict[tuple[str, str], list[_Placed]] = {}

    def define(
        self,
        call: Call,
        suffix: str,
        definition: Definer,
        macro: Site | None = None,
    ) -> str:
        """Returns the twin's name. Calls must come in the order of their places.

        `macro` is where the call names a macro that the twin calls in place of the callee.
        """
        context, tree, site = self._context, self._tree, call.site
        record = context.target.record
        is_same_macro = (record.site.path, record.site.offset) == (site.path, site.offset)
        wrapper = b"" if macro else callee_name(call).encode()
        is_declared = call.callee and wrapper and self._is_declared_before_struct(wrapper)
        # The declaration that precedes the struct may be another overload's.
        is_declared = is_declared and all(each.scope for each in context.target.namesakes(call))
        if is_declared or is_same_macro or record.in_function:
            name = context.function(suffix, definition("", context.style))
            context.helpers.setdefault(name, definition(name, context.style))
            return name
        text, style = tree[site.path], context.style_at(site.path)
        offset = place_before(text, self._start_of_caller(call))
        branches = tree.branches_at(site.path, offset)
        guard = self._guard([macro] if macro else [site, *self._in_place_of_macro(call)], branches)
        earlier = self._placed.setdefault((suffix, definition("", context.style)), [])
        # Structs that need the same twin for one call share it, so that their edits agree.
        shared, key = context.names.functions, (site, definition("", style))
        if key in shared:
            name, edit = shared[key]
            context.edits.append(edit)
            return name
        for placed in earlier:
            encloses = placed.branches == branches[: len(placed.branches)]
            if placed.path == site.path and encloses and placed.guard in (b"", guard):
                shared[key] = placed.name, placed.edit
                return placed.name
        together = tree.viewers(site.path)
        taken = {placed.name for placed in earlier if placed.path in together}
        free = (placed.name for placed in earlier if placed.name not in taken)
        name = next(free, None) or context.fresh_function(suffix)
        new = definition(name, style).encode()
        new = b"%b\n%b#endif\n" % (_opening(guard), new) if guard else new
        line_break = b"" if text.line_start(offset) == offset else b"\n"
        edit = Edit(site.path, offset, offset, line_break + new + b"\n")
        earlier.append(_Placed(name, site.path, branches, guard, edit))
        shared[key] = name, edit
        context.edits.append(edit)
        return name

    def _start_of_caller(self, call: Call) -> int:
        caller = self._context.target.usage.body_of(call).function
        return caller.span[0] if caller.holds(call.site) else call.site.offset

    def _in_place_of_macro(self, call: Call) -> list[Site]:
        """The definition of a wrapper whose name may be only a macro's in other builds."""
        tree, bodies = self._tree, self._context.target.definitions(call)
        sites = {body.function.site for body in bodies}
        is_seen = all(site.path in tree.included_by(call.site.path) for site in sites)
        is_macro = tree.macros.named(callee_name(call).encode())
        return list(sites) if is_macro and is_seen and len(sites) == 1 else []

    def _guard(self, sites: list[Site], around_twin: list[Branch]) -> bytes:
        """The wrapper may exist only under the conditions under which it is called."""
        tree = self._tree
        places = (
            p for s in sites for p in ((s.path, s.offset), (s.spelled_path, s.spelled_offset))
        )
        branches = (
            branch
            for path, offset in places
            if path in tree
            for branch in tree.branches_at(path, offset)
            if branch not in around_twin and not tree.is_guard(branch)
            if not self._defines_its_own_test(branch)
        )
        return b" && ".join(conditions(branches))

    def _defines_its_own_test(self, branch: Branch) -> bool:
        """`#ifndef X` around `#define X` is false by the time that the twin is reached."""
        macros = self._tree.macros.in_file(branch.path)
        inside = (macro.name for macro in macros if branch.start <= macro.start < branch.end)
        return not set(branch.condition.replace(b"(", b" ").replace(b")", b" ").split()).isdisjoint(
            inside
        )

    def _is_declared_before_struct(self, wrapper: bytes) -> bool:
        tree, target = self._tree, self._context.target
        home = target.record.site
        around = tree.branches_at(home.path, home.offset)

        def is_certain(path: str, offset: int) -> bool:
            return all(b in around or tree.is_guard(b) for b in tree.branches_at(path, offset))

        def declares(path: str, end: int | None) -> bool:
            text = tree[path]
            return any(
                is_certain(path, offset)
                and not text.directive_at(offset)
                and text.token_at(offset + len(wrapper)).text == b"("
                for offset in text.occurrences(wrapper, 0, end)
            )

        headers = [
            path
            for at, path in tree.includes[home.path]
            if at < home.offset and is_certain(home.path, at)
            if path.rpartition("/")[2].encode()
            in tree[home.path].data[at : tree[home.path].line_end(at)]
            if home.path not in tree.included_by(path)
        ]
        is_single = len({record.site for record in target.variants}) == 1
        return is_single and (
            declares(home.path, home.offset) or any(declares(path, None) for path in headers)
        )


def _opening(condition: bytes) -> bytes:
    test = re.fullmatch(rb"\((!?)defined (\w+)\)", condition)
    return b"#if%bdef %b" % (b"n" * len(test[1]), test[2]) if test else b"#if " + condition


def place_before(text: SourceText, start: int) -> int:
    """Above the declaration at `start`, its leading macros, and the comment on it."""
    after = text.token_before(start)
    while after.text not in (b";", b"}", b"") and not text.directive_at(after.start):
        if text.code.startswith(b"@end", after.start - 1):  # none may stand in an `@interface`
            break
        after = text.token_before(after.start)
    directive = text.directive_at(after.start) if after.text else None
    floor = directive.end if directive else after.end
    first = next(text.tokens(floor, len(text.code))).start
    place = text.line_start(first)
    if place < floor:
        return first
    while place > floor and (above := text.line_start(place - 1)) >= floor:
        opened = text.data.rfind(b"/*", floor, place) > text.data.rfind(b"*/", floor, place)
        if not opened and not text.data[above:place].strip():
            break
        place = above
    in_comment = text.data.rfind(b"/*", floor, place) > text.data.rfind(b"*/", floor, place)
    return text.line_start(first) if in_comment else place
