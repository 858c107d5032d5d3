"""What a pointer may be of one struct, and what is certain of where it comes from."""

from dataclasses import dataclass, field

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, View
from memshift.flow.origins import origins
from memshift.flow.solver import Node
from memshift.flow.tokens import Fixed
from memshift.ir.ops import Call, Cast, Compare, Load, Member, Phi, Shift, Store, Value
from memshift.ir.types import VOID_POINTER, Pointer, Type, target_of
from memshift.transforms.arrays.target import Target

_MOST_HELPERS = 2
_MOST_MOVES = 8
"""This only words a finding, so it is not worth a long search."""


@dataclass
class Places:
    """One pointer's tokens for one struct."""

    fixed: list[Fixed] = field(default_factory=list)
    array_start: bool = False
    in_array: bool = False
    lost: bool = False

    @property
    def may_be_object(self) -> bool:
        return self.lost or bool(self.fixed)


def is_object_here(target: Target, frame: Frame, value: Value) -> bool:
    """Whether the function itself shows the type, so that no new caller could break it."""
    body, allocations = frame.body, target.usage.allocations
    sources = body.sources(value, lambda each: body.types[each] is target.pointer)
    return bool(sources) and all(
        body.types[each] is target.pointer
        or body.definitions.get(each) in allocations
        or body.definitions.get(each) in target.usage.rooms
        for each in sources
    )


def is_always_object(target: Target, frame: Frame, value: Value) -> bool:
    """Whether it is the start of an object, or null, in every call of its function."""
    if is_object_here(target, frame, value):
        return True
    allocations = target.usage.allocations
    found = (
        origin.body.types[each] is target.pointer or (isinstance(op, Call) and op in allocations)
        for copy in target.graph.frames_of[frame.body]
        for origin, each, op in origins(
            target.graph, copy, copy.base + value, lambda t: t is target.pointer
        )
    )
    return next(found, False) and all(found)


def comes_from_object(target: Target, frame: Frame, node: Node) -> bool:
    """Whether some way from a pointer to the struct leads here without going through memory."""
    found = origins(target.graph, frame, node, lambda t: t is target.pointer, only_by_name=True)
    return any(origin.body.types[value] is target.pointer for origin, value, _ in found)


def comes_from_member(target: Target, frame: Frame, node: Node) -> bool:
    """Whether it was made from a member's address, and perhaps moved, but never stored."""

    def is_base(type_: Type) -> bool:
        inner = target_of(type_)
        return inner is not target.type and (0, inner) in target.graph.layouts.members(target.type)

    # This only picks a finding's words, which is not worth a search through a tangle.
    pending = [] if target.split in target.graph.tokens.tangled else [(frame, node)]
    for start in pending:
        if len(pending) > _MOST_MOVES:
            break
        for origin, value, op in origins(target.graph, *start, is_base):
            if is_base(origin.body.types[value]):
                return True
            if isinstance(op, Member) and op.field.owner is target.type and not op.field.trailing:
                return True
            if isinstance(op, Shift) and (origin, origin.base + op.base) not in pending:
                pending.append((origin, origin.base + op.base))
    return False


def is_tested_first(frame: Frame, block: int) -> bool:
    """Whether a test other than one for null guards a block, as a tag does a downcast."""
    body, blocks = frame.body, frame.body.function.blocks

    def is_tested(index: int) -> bool:
        condition = blocks[index].condition
        test = body.null_test(condition, blocks[index].holds) if condition else None
        is_null_test = test is not None and isinstance(body.types[test[0]], Pointer)
        return bool(condition) and not is_null_test

    def has_held(index: int) -> bool:
        return blocks[index].holds is not False and is_tested(index)

    def is_alternative(index: int) -> bool:
        """As after `tag == A || tag == B` or two labels, where each way in is a test that held."""
        ways = blocks[index].predecessors
        return (
            len(ways) > 1
            and max(ways) < index
            and all(has_held(each) or is_alternative(each) for each in ways)
        )

    return any(is_tested(each) or is_alternative(each) for each in body.dominators(block))


def may_be_part(target: Target, type_: Type) -> bool:
    """Of this struct, whichever others are split in the same run."""
    layouts = target.graph.layouts
    is_start = target.split.fits(0, type_) and layouts.starts_like(target.type, type_)
    is_own = is_start or layouts.contains(target.type, type_)
    return is_own and target.graph.transfers.is_partial(type_)


def stands_in_for_allocation(target: Target, view: View) -> bool:
    """As in `cached ? cache[--cached] : malloc(size)`, where any block will do.

    A look-up that falls back on a new object does something with that first, such as enter it.
    """
    if view.frame is None or view.op is None or view.source.type is not VOID_POINTER:
        return False
    body = view.frame.body
    if _goes_back_to_its_field(body, view.op.value):
        return False
    for source in {s for value in body.copies([view.op.value]) for s in body.sources(value)}:
        call = body.definitions.get(source)
        made = target.graph.allocations.get(call) if isinstance(call, Call) else None
        if made and made.role.resizes is None and view.target in made.terms.types:
            fresh = [each for each in body.copies([source]) if body.plain(each) == source]
            if all(isinstance(op, (Cast, Compare, Phi)) for op in body.users_of(fresh)):
                return True
    return False


def _goes_back_to_its_field(body: Body, pointer: Value) -> bool:
    """As state does that is made on first use. A block from a cache is taken out of it."""
    load, copies = body.definitions.get(body.plain(pointer)), body.copies([pointer])
    return isinstance(load, Load) and any(
        isinstance(op, Store)
        and op.source in copies
        and load.field is not None
        and (op.field, body.plain(op.base)) == (load.field, body.plain(load.base))
        for op in body.users_of(copies)
    )


def is_tested_on_the_way(
    frame: Frame, block: int, value: Value, depth: int = _MOST_HELPERS
) -> bool:
    """Here, or in each caller of a function that only casts, as `as_number(node)` does."""
    if is_tested_first(frame, block):
        return True
    body = frame.body
    index, ops = body.parameter_index(body.plain(value)), body.function.ops
    is_cast = bool(body.returned) and all(body.plain(v) == body.plain(value) for v in body.returned)
    if index is None or not depth or not is_cast or any(isinstance(op, Store) for op in ops):
        return False
    return bool(frame.callers) and all(
        caller
        and any(
            is_tested_on_the_way(caller[0], caller[1].block, v, depth - 1)
            for v in caller[1].arguments[index:][:1]
        )
        for caller in frame.callers
    )


def is_read_as_object(target: Target, body: Body, pointer: Value, block: int) -> bool:
    """Whether one of the struct's members is reached through it, in that very block."""
    start = body.plain(pointer)
    return any(
        isinstance(op, (Load, Member))
        and op.block == block
        and op.field is not None
        and op.field.owner is target.type
        and body.sources(op.base, start.__eq__) == [start]
        for op in body.users_of(body.copies([start]))
    )
