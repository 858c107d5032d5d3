"""The calls whose twins are given a size, and what each does with it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from memshift.csource.defaults import default_on_the_way
from memshift.flow.bodies import Body
from memshift.flow.roles import Allocator, callee_name, libc_name
from memshift.flow.tokens import Allocation
from memshift.ir.ops import Call, Size
from memshift.ir.types import Integer
from memshift.transforms.arrays.edits.context import Context
from memshift.transforms.arrays.edits.overridable import hook_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import TypedFree


class SizedCall(NamedTuple):
    body: Body
    call: Call
    argument: int | None
    """The size. None if no one argument is."""
    use: Literal["room", "length", "count"]
    """More room does no harm. A length has to be exact, and a count also has to be the old one."""
    needs_layout: bool = True
    """Otherwise a total is only passed on, to a deallocator of the project's."""


def sized_calls(context: Context) -> Iterator[SizedCall]:
    target, usage = context.target, context.target.usage
    for allocation in usage.allocations.values():
        yield _allocating(target, allocation)
    for callee in {op.callee for op in usage.rooms if isinstance(op, Call) and op.callee}:
        allocas = (each for each in target.program.calls_to[callee] if each[1] in usage.rooms)
        yield from (SizedCall(body, call, 0, "room") for body, call in allocas)
    for body, call, operation in usage.whole_object.values():
        if not stays_in_members(context, call):
            yield SizedCall(body, call, operation.length, "length")
    for free in usage.typed_frees.values():
        if (size := size_of_free(target, free)) is not None:
            body, call, role = free
            argument = (
                size if has_twin(context, free) and call not in usage.declared_frees else None
            )
            needs_layout = bool(role.wipe) or role.size is not None
            yield SizedCall(body, call, argument, "length" if role.wipe else "count", needs_layout)


def _allocating(target: Target, allocation: Allocation) -> SizedCall:
    body, call, role = allocation.body, allocation.call, allocation.role
    factors = [index for index in role.size if body.constant(call.arguments[index]) != 1]
    is_possible = len(factors) == 1 and not target.suppliers and not _takes_old_size(role)
    if role.observes or role.minimum:
        others = [index for index in _measured(target, body, call) if index not in role.size]
        is_possible = is_possible and factors == [role.size[-1]] and not others
        return SizedCall(body, call, factors[0] if is_possible else None, "count")
    is_exact = role.copies is not None or role.terminates
    return SizedCall(
        body, call, factors[0] if is_possible else None, "length" if is_exact else "room"
    )


def _takes_old_size(role: Allocator) -> bool:
    return role.clears_from is not None or (
        role.declared and role.resizes is not None and not role.prefixed
    )


def _measured(target: Target, body: Body, call: Call) -> list[int]:
    return [
        index
        for index, value in enumerate(call.arguments)
        if isinstance(body.types[value], Integer) and target.is_sized_by(body, [value])
    ]


def size_of_free(target: Target, free: TypedFree) -> int | None:
    """The argument that tells a deallocator the object's size."""
    body, call, role = free
    if role.wipe or role.size is not None:
        return role.wipe.length if role.wipe else role.size
    measured = _measured(target, body, call)
    return measured[0] if len(measured) == 1 else None


def has_twin(context: Context, free: TypedFree) -> bool:
    """Otherwise the owner table takes care of it, or there is nothing more to free."""
    role = free.role
    if context.target.inline:
        return role.size is not None or bool(role.wipe)
    return (
        not context.tracked
        or bool(role.wipe or role.declared or hook_of(context, free.call))
        or any(default_on_the_way(context.tree, each.site) for each in role.inner)
    )


def stays_in_members(context: Context, call: Call) -> bool:
    """Whether it is a `memset` or its kin that stops at another member, and so needs no twin."""
    target = context.target
    if not (whole := target.usage.whole_object.get(call)):
        return False
    length = whole.body.plain(call.arguments[whole.operation.length])
    op = whole.body.definitions.get(length)
    return isinstance(op, Size) and (op.measure.what, op.measure.type) == (
        "member-offset",
        target.type,
    )


def is_product(context: Context, call: Call) -> bool:
    """Whether libc multiplies two of its arguments, where a twin for bytes takes only one."""
    allocation, target = context.target.usage.allocations.get(call), context.target
    has_factors = allocation is not None and len(allocation.role.size) > 1
    return has_factors and target.is_libc(call) and not target.inline


def count_of_one(context: Context, call: Call) -> tuple[int, int] | None:
    """The `1, ` of `calloc(1, size)`, or the `, 1` of the other order."""
    site, name = call.site, libc_name(context.program.library_name(call.callee))
    text = context.tree.texts.get(site.spelled_path)
    if not text or name != "calloc" or context.target.inline or hook_of(context, call):
        return None
    if context.tree.macros.named(b"calloc"):
        return None  # where that is defined, it goes on taking both
    opener = text.token_at(site.spelled_offset + len(callee_name(call)))
    spans = text.arguments(opener) if opener.text == b"(" else []
    words = [text.code[start:end].strip() for start, end in spans]
    if len(words) != 2 or b"1" not in words:
        return None
    if words[0] == b"1":
        following = text.token_at(spans[1][0])
        end = spans[1][0] if following.text == b"#" else following.start
        span = text.token_at(opener.end).start, end
    else:
        span = text.token_before(spans[0][1]).end, text.token_at(spans[1][0]).end
    return None if text.directives_in(*span) or b"/" in text.data[slice(*span)] else span
