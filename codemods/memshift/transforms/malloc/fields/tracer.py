"""Follows a pointer back through copies, memory, arguments and results."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, Protocol

from memshift.flow.bodies import Body
from memshift.flow.roles import Allocator
from memshift.flow.solver import Node
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call, Load, Op, Phi, Value
from memshift.ir.types import Type
from memshift.project.placement import SMALLEST_PAGE
from memshift.transforms.malloc.fields.index import slot_of
from memshift.transforms.malloc.fields.makers import kind_made_by
from memshift.transforms.malloc.fields.network import (
    OWN_SLOTS,
    Carried,
    Copied,
    Network,
    Slot,
    Stored,
    Supplied,
    Write,
)

Context = tuple[tuple[Body, Call], ...]
"""The calls whose result is being followed, outermost first."""
_DEEPEST_CONTEXT = 3


class Traced(NamedTuple):
    body: Body
    value: Value
    context: Context


class Resolver(Protocol):
    """Each method reports its answers one by one, as they are found. None is outside code."""

    def slots(
        self, body: Body, address: Value, type_: Type, found: Callable[[Slot | None], None],
        context: Context = (),
    ) -> None: ...  # fmt: skip
    def callees(self, body: Body, call: Call, found: Callable[[Symbol | None], None]) -> None: ...
    def arguments(self, body: Body, index: int, found: Callable[[Stored | None], None]) -> None: ...


class Tracer(ABC):
    """A subclass says which tokens the ends of a trail give."""

    def __init__(self, network: Network, resolver: Resolver) -> None:
        self._network, self._resolver, self._program = network, resolver, network.program
        self._values: dict[Traced, Node] = {}
        self._cells: dict[Slot, Node] = {}
        self.keys: dict[Node, Traced | Slot] = {}

    @abstractmethod
    def _link_op(self, node: Node, body: Body, op: Op, context: Context) -> None: ...

    @abstractmethod
    def _allocated(self, node: Node, body: Body, call: Call, role: Allocator) -> None: ...

    @abstractmethod
    def _supplied(self, node: Node, body: Body, call: Call, callee: Symbol | None) -> None: ...

    @abstractmethod
    def _unseen(self, node: Node, body: Body, value: Value) -> None:
        """The value comes from outside code, or by a way that the IR does not show."""

    def _moved(self, source: Node, target: Node) -> None:
        self._network.flow(source, target)

    def value(self, body: Body, value: Value, context: Context = ()) -> Node:
        node = self._values.get(key := Traced(body, value, context))
        if node is None:
            node = self._values[key] = self._network.solver.new()
            self.keys[node] = key
            if value and not _is_sentinel(body.constant(value)):
                self._network.later(partial(self._link, node, body, value, context))
        return node

    def cell(self, slot: Slot) -> Node:
        node = self._cells.get(slot)
        if node is None:
            node = self._cells[slot] = self._network.solver.new()
            self.keys[node] = slot
            self._network.later(partial(self._open, node, slot))
        return node

    def _open(self, node: Node, slot: Slot) -> None:
        self._network.readers[slot].append(partial(self._written, node))
        for write in list(self._network.writes.get(slot, ())):
            self._written(node, write)

    def _written(self, node: Node, write: Write) -> None:
        match write:
            case Stored(body, value):
                self._network.flow(self.value(body, value), node)
            case Copied(source):
                self._network.flow(self.cell(source), node)
            case Supplied(body, call):
                role = self._network.summaries.allocator_at(body, call)
                if role and role.stores is not None:
                    self._allocated(node, body, call, role)
                else:
                    self._supplied(node, body, call, call.callee)

    def _take(self, node: Node, body: Body, values: Iterable[Value], context: Context) -> None:
        for value in values:
            self._network.flow(self.value(body, value, context), node)

    def _link(self, node: Node, body: Body, value: Value, context: Context) -> None:
        match op := body.definitions.get(value):
            case None:
                self._link_parameter(node, body, value, context)
            case Phi():
                self._take(node, body, op.operands, context)
            case Load() if op.field:
                self._network.flow(self.cell(slot_of(op.field)), node)
            case Load():
                self._link_load(node, body, op, context)
            case Call():
                self._link_call(node, body, op, context)
            case _:
                self._link_op(node, body, op, context)

    def _link_load(self, node: Node, body: Body, op: Load, context: Context) -> None:
        def found(slot: Slot | None) -> None:
            if slot is None:
                self._unseen(node, body, op.value)
            else:
                self._network.flow(self.cell(slot), node)

        self._resolver.slots(body, op.base, body.types[op.value], found, context)

    def _link_parameter(self, node: Node, body: Body, value: Value, context: Context) -> None:
        def found(argument: Stored | None) -> None:
            if argument is None:
                self._unseen(node, body, value)
            else:
                self._take(node, argument.body, [argument.value], ())

        index = body.parameter_index(value)
        if index is None:
            self._unseen(node, body, value)
        elif context:
            caller, call = context[-1]
            self._take(node, caller, call.arguments[index:][:1], context[:-1])
        else:
            self._resolver.arguments(body, index, found)

    def _link_call(self, node: Node, body: Body, call: Call, context: Context) -> None:
        role = self._network.summaries.allocator_at(body, call) if call.callee else None
        # A pool's blocks are wherever its own memory is.
        if role and not (role.declared and call.callee in self._program.functions):
            self._allocated(node, body, call, role)
        elif call.callee:
            self._link_callee(node, body, call, context, call.callee)
        else:
            self._resolver.callees(
                body, call, partial(self._link_target, node, body, call, context)
            )

    def _link_target(
        self, node: Node, body: Body, call: Call, context: Context, callee: Symbol | None
    ) -> None:
        role = self._network.summaries.allocator(callee) if callee else None
        if role and role.takes(call) and not role.declared:
            self._allocated(node, body, call, role)
        else:
            self._link_callee(node, body, call, context, callee)

    def _link_callee(
        self, node: Node, body: Body, call: Call, context: Context, callee: Symbol | None
    ) -> None:
        is_own = callee and not kind_made_by(callee.name)
        definitions = self._program.functions.get(callee, ()) if callee and is_own else ()
        for each in (each for each in definitions if self._program.can_call(body, each)):
            is_apart = len(context) < _DEEPEST_CONTEXT and self._network.returns_argument(each)
            self._take(node, each, each.returned, (*context, (body, call)) if is_apart else ())
        if definitions:
            return
        rule = self._program.rule_for(callee)
        if rule and rule.returns is not None:
            self._take(node, body, call.arguments[rule.returns :][:1], context)
        elif rule and rule.returns_into is not None:
            for value in call.arguments[rule.returns_into :][:1]:
                self._moved(self.value(body, value, context), node)
        elif rule and rule.gives and rule.gives[0].slot in OWN_SLOTS:
            self._network.flow(self.cell(Carried(rule.gives[0].slot)), node)
        else:
            self._supplied(node, body, call, callee)


def _is_sentinel(number: int | None) -> bool:
    """As null or `MAP_FAILED`."""
    return number is not None and abs(number) < SMALLEST_PAGE
