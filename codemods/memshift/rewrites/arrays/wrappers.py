"""Twins of the project's own allocators and deallocators, which go on serving the header."""

import re
from dataclasses import dataclass

from memshift.analysis.roles import Allocator
from memshift.facts import Call, Function, plain_name
from memshift.model import Edit
from memshift.rewrites.arrays.context import Context
from memshift.rewrites.arrays.twins import function_text
from memshift.source.branches import Branch

_OWN_LOCALS = ("pending", "wanted", "header")


@dataclass(frozen=True)
class _Placed:
    name: str
    path: str
    branches: list[Branch]


def declarator(type_: str, name: str) -> str:
    """A declaration of `name`, from its type as clang prints it."""
    if inner := re.search(r"\(\*+[\w ]*?(?=\))|(?=\[)", type_):
        return f"{type_[: inner.end()]} {name}{type_[inner.end() :]}".replace("* ", "*")
    return f"{type_}{name}" if type_.endswith("*") else f"{type_} {name}"


class WrapperTwins:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._placed: dict[str, list[_Placed]] = {}

    def twin_for(self, call: Call) -> str:
        """Calls must come in the order of their places."""
        context, site = self._context, call.site
        wrapper = plain_name(call.callee)
        if self._is_declared_before_struct(wrapper):
            name = context.function(wrapper)
            context.helpers.setdefault(name, self._definition(call, name))
            return name
        offset = self._place_before(call)
        branches = context.tree.branches_at(site.path, offset)
        for placed in self._placed.setdefault(call.callee, []):
            if placed.path == site.path and placed.branches == branches[: len(placed.branches)]:
                return placed.name
        together = context.tree.viewers(site.path)
        apart = [p.name for p in self._placed[call.callee] if p.path not in together]
        taken = {p.name for p in self._placed[call.callee] if p.path in together}
        name = next((n for n in apart if n not in taken), None) or context.fresh_function(wrapper)
        self._placed[call.callee].append(_Placed(name, site.path, branches))
        text = self._definition(call, name) + "\n"
        starts_line = context.tree[site.path].line_start(offset) == offset
        context.edits.append(
            Edit(site.path, offset, offset, b"\n" * (not starts_line) + text.encode())
        )
        return name

    def _is_declared_before_struct(self, wrapper: str) -> bool:
        context, word = self._context, wrapper.encode()
        tree, home = context.tree, context.target.record.site

        def is_certain(path: str, offset: int) -> bool:
            around = tree.branches_at(home.path, home.offset) if path == home.path else []
            return all(b in around or tree.is_guard(b) for b in tree.branches_at(path, offset))

        def declares(path: str, end: int | None) -> bool:
            text = tree[path]
            return any(
                is_certain(path, offset)
                and not text.directive_at(offset)
                and text.token_at(offset + len(word)).text == b"("
                for offset in text.occurrences(word, 0, end)
            )

        includes = tree.includes[home.path]
        headers = [
            p
            for at, p in includes
            if 0 < at < home.offset or (at == 0 and tree[home.path].directive_at(0))
            if is_certain(home.path, at)
        ]
        single = len({record.site for record in context.target.variants}) == 1
        return single and (
            declares(home.path, home.offset)
            or any(
                declares(path, None) for path in headers if home.path not in tree.included_by(path)
            )
        )

    def _place_before(self, call: Call) -> int:
        """Above the calling function, and above the comment on it."""
        text = self._context.tree[call.site.path]
        callers: list[Function] = self._context.program.functions[call.function]
        starts = [
            f.span[0] for f in callers if f.site.path == text.path and f.span[0] <= call.site.offset
        ]
        after = text.token_before(max(starts, default=call.site.offset))
        # Attributes and macros before a function may lie outside its extent.
        while after.text not in (b";", b"}", b"") and not text.directive_at(after.start):
            after = text.token_before(after.start)
        first = text.token_at(
            after.end if not text.directive_at(after.start) else text.line_end(after.start) + 1
        )
        place = text.line_start(first.start)
        if place < after.end:
            return first.start
        while place > after.end + 1:
            above = text.line_start(place - 1)
            if above < after.end or not text.data[above:place].strip():
                break
            place = above
        is_inside_comment = text.data.rfind(b"/*", after.end, place) > text.data.rfind(
            b"*/", after.end, place
        )
        return (
            text.data.rfind(b"\n", 0, text.data.rfind(b"/*", after.end, place)) + 1
            if is_inside_comment
            else place
        )

    def _definition(self, call: Call, name: str) -> str:
        context, signature = self._context, call.signature
        assert signature
        written = context.program.functions[call.callee][0].parameters
        names = [
            parameter if parameter and parameter not in _OWN_LOCALS else f"argument{index}"
            for index, parameter in enumerate([*written, *[""] * len(signature.parameters)])
        ][: len(signature.parameters)]
        parameters = ", ".join(map(declarator, signature.parameters, names))
        head = declarator(signature.result, f"{name}({parameters})")
        callee = plain_name(call.callee)
        if any(m.parameters is not None for m in context.tree.macros.named(callee.encode())):
            callee = f"({callee})"
        role = context.program.roles.allocator_at(call)
        if role and call in context.target.usage.allocations:
            body = self._allocating(role, callee, names, signature.parameters, signature.result)
        else:
            header = names[context.target.usage.typed_frees[call]]
            cast = "" if signature.parameters[names.index(header)] == "void *" else "(void *)"
            returns = "" if signature.result == "void" else "return "
            body = [
                f"memshift_object_release(&{context.layout}, {cast}{header});",
                f"{returns}{callee}({', '.join(names)});",
            ]
        return function_text(context, head, body)

    def _allocating(
        self, role: Allocator, callee: str, names: list[str], types: tuple[str, ...], result: str
    ) -> list[str]:
        def as_size(index: int) -> str:
            return names[index] if types[index] == "size_t" else f"(size_t){names[index]}"

        def calling(size: str) -> str:
            last = role.size[-1]
            cast = "" if types[last] == "size_t" else f"({types[last]})"
            changed = {**dict.fromkeys(role.size, "1"), last: cast + size}
            return f"{callee}({', '.join(changed.get(i, n) for i, n in enumerate(names))})"

        factors = ", ".join(map(as_size, role.size))
        total = f"memshift_product({factors})" if len(role.size) > 1 else factors
        old = "NULL" if role.resizes is None else names[role.resizes]
        if role.resizes is not None and types[role.resizes] != "void *":
            old = "(void *)" + old
        begin = f"&pending, &{self._context.layout}, {old}, {total}, {int(role.zeroes)}"
        body = ["memshift_pending pending;", f"size_t wanted = memshift_object_begin({begin});"]
        cast = "" if result == "void *" else f"({result})"
        header, unchanged = calling("wanted"), f"{callee}({', '.join(names)})"
        if role.observes and role.keeps:
            header = f"wanted > {total} ? {header} : {unchanged}"
        elif role.observes:
            fits = f"wanted == sizeof({self._context.spelling})"
            body += [
                f"/* {callee} looks at the size, so it is given the old one. */",
                f"void *header = {fits} ? {unchanged} : {header};",
            ]
            header = "header ? memshift_realloc(header, wanted) : NULL"
        return [*body, f"return {cast}memshift_object_finish(&pending, {header});"]
