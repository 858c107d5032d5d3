"""Everything that the program does with the pointers that carry some tokens.

Each operation and each call of a library either only hands a pointer on, which the solver has
followed, or is one of these uses. A rule has to classify every kind.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import assert_never

from memshift.core.sites import Site
from memshift.flow.graph import Exit, Frame, Graph, Invocation, View
from memshift.flow.libraries import is_touched, rule_of
from memshift.flow.roles import Allocator, ByteOperation, Deallocator
from memshift.flow.solver import Node
from memshift.ir import ops
from memshift.ir.types import Type, is_byte, target_of
from memshift.project.function_rules import FunctionRule

_MAY_ROUND = frozenset({"&", "/", ">>", "%", "-"})
_LARGEST_ALIGNMENT = 4096


@dataclass(frozen=True, eq=False)
class _Use:
    node: Node
    """Of the pointer."""
    site: Site
    frame: Frame | None


@dataclass(frozen=True, eq=False)
class Access(_Use):
    """A load, a store, or one side of a struct's assignment."""

    op: ops.Load | ops.Store | ops.Copy
    type: Type
    offset: int
    size: int


@dataclass(frozen=True, eq=False)
class Conversion(_Use):
    view: View


@dataclass(frozen=True, eq=False)
class Arithmetic(_Use):
    """It is moved, as a pointer or as an integer."""

    op: ops.Shift | ops.Math


@dataclass(frozen=True, eq=False)
class Rounding(_Use):
    """Its address is rounded to an alignment, or the remainder is taken."""

    op: ops.Math
    alignment: int
    is_remainder: bool = False


@dataclass(frozen=True, eq=False)
class Ordering(_Use):
    """It is compared with another address, or subtracted from one."""

    other: Node
    operator: str


@dataclass(frozen=True, eq=False)
class Release(_Use):
    invocation: Invocation
    role: Deallocator


@dataclass(frozen=True, eq=False)
class Resize(_Use):
    invocation: Invocation
    role: Allocator


@dataclass(frozen=True, eq=False)
class Handover(_Use):
    """It goes to a wrapper that copies or fills it. The wrapper's body has uses too."""

    invocation: Invocation
    index: int
    operation: ByteOperation | None


@dataclass(frozen=True, eq=False)
class Borrow(_Use):
    """A described function is given it, and does not hand it to unknown code."""

    invocation: Invocation
    index: int
    name: str
    rule: FunctionRule

    @property
    def touches_bytes(self) -> bool:
        target = target_of(self.invocation.arguments[self.index].type)
        is_printed = "printf" in self.name and not is_byte(target)
        return target is not None and is_touched(self.rule, self.index) and not is_printed

    @property
    def length(self) -> tuple[int, ...]:
        """The arguments whose product bounds the bytes."""
        rule = self.rule
        is_given = max(rule.length, default=0) < len(self.invocation.arguments)
        return rule.length if is_given and (not rule.bounds or self.index in rule.bounds) else ()


@dataclass(frozen=True, eq=False)
class Escape(_Use):
    exit: Exit


@dataclass(frozen=True, eq=False)
class ForeignStore(_Use):
    """It is stored in a field of a library's struct."""

    op: ops.Store


@dataclass(frozen=True, eq=False)
class UnknownUse(_Use):
    """In assembly, in code with an error, or in a call through a pointer that holds nothing."""

    op: ops.Opaque | ops.Call


Use = (
    Access
    | Conversion
    | Arithmetic
    | Rounding
    | Ordering
    | Release
    | Resize
    | Handover
    | Borrow
    | Escape
    | ForeignStore
    | UnknownUse
)


def uses(graph: Graph, mask: int) -> Iterator[Use]:
    """Those whose pointer has any of these bits."""
    solver = graph.solver
    for frame in graph.frames:
        if solver.any_of(frame.base, len(frame.body.types), mask):
            for op in frame.body.function.ops:
                yield from _uses_in(graph, frame, op, mask)
    yield from border_uses(graph, mask)
    yield from conversions(graph, mask)


def conversions(graph: Graph, mask: int) -> Iterator[Conversion]:
    for view in graph.views:
        if graph.solver[view.source.node] & mask:
            yield Conversion(view.source.node, view.site, view.frame, view)


def roundings(graph: Graph, mask: int) -> Iterator[Rounding]:
    for frame in graph.frames:
        for op in frame.body.maths:
            if op.operator in _MAY_ROUND:
                yield from (u for u in _uses_in(graph, frame, op, mask) if isinstance(u, Rounding))


def border_uses(graph: Graph, mask: int) -> Iterator[Use]:
    """Only those at calls of libraries and wrappers, and wherever outside code takes over."""
    solver = graph.solver
    for invocation in graph.invocations:
        for index, argument in enumerate(invocation.arguments):
            if solver[argument.node] & mask:
                yield from _uses_by(graph, invocation, index)
    for exit_ in graph.exits:
        if solver[exit_.value.node] & mask:
            yield Escape(exit_.value.node, exit_.site, exit_.frame, exit_)


def _uses_in(graph: Graph, frame: Frame, op: ops.Op, mask: int) -> Iterator[Use]:
    solver, base, body = graph.solver, frame.base, frame.body
    match op:
        case ops.Load() | ops.Store():
            if solver[base + op.base] & mask:
                type_ = op.type if isinstance(op, ops.Store) else body.types[op.value]
                offset, size = 0, graph.layouts.size(type_)
                if op.field:
                    offset, size = op.field.offset, 1 if op.field.bit_field else op.field.size
                yield Access(base + op.base, op.site, frame, op, type_, offset, size)
            is_foreign = op.field and op.field.owner.path not in graph.program.paths
            if is_foreign and isinstance(op, ops.Store) and solver[base + op.source] & mask:
                yield ForeignStore(base + op.source, op.site, frame, op)
        case ops.Copy():
            size = graph.layouts.extent(op.type)
            for node in (base + op.target, base + op.source):
                if solver[node] & mask:
                    yield Access(node, op.site, frame, op, op.type, 0, size)
        case ops.Shift():
            if solver[base + op.base] & mask:
                yield Arithmetic(base + op.base, op.site, frame, op)
        case ops.Compare() | ops.Difference():
            if solver[base + op.left] & mask and solver[base + op.right] & mask:
                operator = op.operator if isinstance(op, ops.Compare) else "-"
                yield Ordering(base + op.left, op.site, frame, base + op.right, operator)
            elif isinstance(op, ops.Difference):
                for node, other in ((op.left, op.right), (op.right, op.left)):
                    if solver[base + node] & mask:
                        yield Ordering(base + node, op.site, frame, base + other, "-")
        case ops.Math():
            if solver[base + op.left] & mask:
                yield from _math_uses(graph, frame, op, mask)
            elif op.operator == "-":
                yield from _subtraction_uses(graph, frame, op, mask)
        case ops.Opaque():
            for value in op.operands:
                if solver[base + value] & mask:
                    yield UnknownUse(base + value, op.site, frame, op)
        case ops.Call():
            if not op.callee and not graph.is_resolved(frame, op):
                for value in op.arguments:
                    if solver[base + value] & mask:
                        yield UnknownUse(base + value, op.site, frame, op)
        case ops.Phi() | ops.Cast() | ops.Member() | ops.Return() | ops.VarArg():
            pass  # the pointer is only handed on
        case ops.Local() | ops.Global() | ops.Text() | ops.FunctionAddress() | ops.Size():
            pass  # they take no pointer
        case _:
            assert_never(op)


def _math_uses(graph: Graph, frame: Frame, op: ops.Math, mask: int) -> Iterator[Use]:
    node, number = frame.base + op.left, frame.body.constant(op.right)
    if op.operator == "-" and graph.solver[frame.base + op.right] & mask:
        yield Ordering(node, op.site, frame, frame.base + op.right, "-")
    elif op.operator in "+-":
        yield Arithmetic(node, op.site, frame, op)
    elif op.operator == "&" and (number is None or -_LARGEST_ALIGNMENT <= number < 0):
        yield Rounding(node, op.site, frame, op, number & -number if number else _LARGEST_ALIGNMENT)
    elif op.operator in ("/", ">>") and number:
        alignment = number if op.operator == "/" else 1 << min(number, 12)
        yield Rounding(node, op.site, frame, op, alignment)
    else:
        yield from _remainder(node, frame, op)


def _remainder(node: Node, frame: Frame, op: ops.Math) -> Iterator[Use]:
    number = frame.body.constant(op.right) or 0
    alignment = {"&": number + 1, "%": number}.get(op.operator, 0)
    if alignment > 1 and alignment.bit_count() == 1:
        yield Rounding(node, op.site, frame, op, alignment, is_remainder=True)


def _subtraction_uses(graph: Graph, frame: Frame, op: ops.Math, mask: int) -> Iterator[Use]:
    """No token follows an address that is negated, or cut to 32 bits for a distance."""
    body = frame.body
    left, right = (frame.base + body.plain(each) for each in (op.left, op.right))
    if not graph.solver[right] & mask:
        return
    if graph.solver[left] & mask:
        yield Ordering(left, op.site, frame, right, "-")
    elif body.constant(op.left) == 0:
        for user in body.users.get(op.value, ()):
            if isinstance(user, ops.Math):
                yield from _remainder(right, frame, user)


def _uses_by(graph: Graph, invocation: Invocation, index: int) -> Iterator[Use]:
    summaries, callee, call = graph.summaries, invocation.callee, invocation.call
    place = (invocation.arguments[index].node, call.site, invocation.frame)
    if callee:
        allocator = summaries.allocator(callee)
        frees = next((r for r in summaries.deallocators(callee) if r.argument == index), None)
    else:
        allocator = summaries.allocator_at(invocation.frame.body, call)
        frees = summaries.deallocator_at(call, index)
    if frees:
        yield Release(*place, invocation, frees)
    elif allocator and allocator.resizes == index:
        yield Resize(*place, invocation, allocator)
    elif callee is None or callee in graph.program.functions:
        operation = summaries.byte_operation(call)
        if (allocator and allocator.copies == index) or (operation and index in operation.objects):
            yield Handover(*place, invocation, index, operation)
    elif rule := rule_of(graph, invocation):
        name = graph.program.library_name(callee)
        if index not in rule.frees or rule.length:  # to free it is an exit
            yield Borrow(*place, invocation, index, name, rule)
    elif allocator and not allocator.size and index == 0:
        yield Borrow(*place, invocation, index, callee.name, FunctionRule())
