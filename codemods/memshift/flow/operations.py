"""The constraints that each operation of a function stands for. Calls are the linker's."""

from typing import assert_never

from memshift.flow.allocations import is_discarded
from memshift.flow.graph import Exit, Frame, Graph, Operand, View
from memshift.flow.outside import Outside
from memshift.flow.puns import Puns
from memshift.flow.regions import supplied_before
from memshift.flow.rooms import claim_room
from memshift.flow.solver import Node
from memshift.flow.tokens import (
    Carved,
    Fixed,
    Interior,
    Mark,
    Payload,
    Target,
    Typed,
    Variable,
    embedded_in,
)
from memshift.flow.varargs import Varargs
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Copy,
    Difference,
    FunctionAddress,
    Global,
    Load,
    Local,
    Math,
    Member,
    Op,
    Opaque,
    Phi,
    Return,
    Shift,
    Size,
    Store,
    Text,
    VarArg,
)
from memshift.ir.types import (
    VOID_POINTER,
    Array,
    Floating,
    Pointer,
    Struct,
    Type,
    as_value,
    element_of,
    is_byte,
    is_untyped,
    target_of,
)

_LOWEST_REAL_ADDRESS = 4096
_LARGEST_TAG = 15
_SMALL_MASK = 1 << 32


class Operations:
    def __init__(self, graph: Graph, puns: Puns, outside: Outside, varargs: Varargs) -> None:
        self._graph, self._puns, self._outside = graph, puns, outside
        self._varargs = varargs
        self._carries = graph.layouts.can_hold_address

    def link(self, frame: Frame) -> list[Call]:
        """Returns the calls."""
        graph, base, types, calls = self._graph, frame.base, frame.body.types, []
        for value, type_ in enumerate(types):
            if isinstance(type_, Pointer) and type_.target in graph.splits:
                graph.seed(base + value, graph.token_for(type_.target))
        for op in frame.body.function.ops:
            if isinstance(op, Call):
                calls.append(op)
            else:
                self._link(frame, op, base, types)
        return calls

    def _link(self, frame: Frame, op: Op, base: Node, types: list[Type]) -> None:
        graph, node = self._graph, base + op.value
        match op:
            case Load() | Store():
                self._access(frame, op)
            case Compare() | Size() | Text() | Call():
                pass
            case Cast() if isinstance(types[op.value], Floating):
                if graph.splits:  # a `double` holds any address exactly
                    graph.flow(base + op.operand, graph.out_of_sight, graph.transfers.objects_only)
            case Cast() if is_discarded(frame.body, op):
                pass
            case Cast():
                source = graph.operand(frame, op.operand)
                graph.assign(source, graph.operand(frame, op.value), op.site, frame, op)
                if isinstance(types[op.value], Pointer) and not isinstance(source.type, Pointer):
                    self._from_integer(frame, op)
            case Phi():
                if self._carries(type_ := types[op.value]):
                    for value in set(op.operands) - {0, op.value}:
                        if value not in frame.body.function.constants:
                            graph.copy(base + value, node, type_)
            case Math():
                if self._carries(types[op.value]):
                    self._math(frame, op)
            case Member():
                self._member(frame, op)
            case Shift():
                self._shift(frame, op)
            case Return():
                if op.operand and op.operand not in frame.body.function.constants:
                    result = as_value(graph.program.resolve(frame.body.function.result))
                    graph.assign(
                        graph.operand(frame, op.operand), Operand(frame.result, result), op.site
                    )
            case Local() | Global():
                if isinstance(op, Global) or not claim_room(graph, frame, op):
                    self._variable(op, node)
            case Copy():
                graph.memory.unify(base + op.target, base + op.source)
            case FunctionAddress():
                is_ours = op.symbol in graph.program.functions
                graph.seed(
                    node,
                    Target(op.symbol, target_of(types[op.value]), None if is_ours else op.site),
                )
            case Difference():
                # An offset from one pointer can be added to another, and so stand for an address.
                if op.stride == 1:
                    graph.flow(base + op.left, graph.out_of_sight)
            case VarArg():
                self._varargs.take(frame.body, Operand(node, types[op.value]), op.site)
            case Opaque():
                for value in filter(None, op.operands):
                    graph.flow(base + value, graph.out_of_sight)
                    graph.flow(base + value, node, graph.transfers.weak)
                graph.seed(node, Mark.UNTRACKED)
            case _:
                assert_never(op)

    def _access(self, frame: Frame, op: Load | Store) -> None:
        graph, field, address = self._graph, op.field, frame.base + op.base
        is_store = isinstance(op, Store)
        type_ = (
            graph.program.resolve(op.type) if isinstance(op, Store) else frame.body.types[op.value]
        )
        if not op.base:
            return
        if not self._carries(type_):
            if field is None and is_byte(type_):
                self._puns.watch_bytes(address, reads=not is_store, writes=is_store)
            return
        if field and field.in_union:
            self._puns.note_union(address, field, op.site, is_store)
        if isinstance(op, Load):
            graph.copy(graph.memory.cell(address, field, type_), frame.base + op.value, type_)
        elif op.source and op.source not in frame.body.function.constants:
            cell = graph.memory.cell(address, field, type_)
            if field and graph.layouts.is_variant_number(field):
                graph.flow(frame.base + op.source, cell, graph.transfers.as_number)
            else:
                graph.copy(frame.base + op.source, cell, type_)

    def _from_integer(self, frame: Frame, op: Cast) -> None:
        number = frame.body.constant(op.operand)
        if number is None:
            graph, body, source = self._graph, frame.body, frame.base + op.operand
            graph.seed(frame.base + op.value, Mark.UNTRACKED)
            steps = map(body.definitions.get, body.sources(op.operand))
            is_moved = any(isinstance(each, Math) and each.operator in "+-" for each in steps)
            graph.flow(source, source, graph.transfers.as_address(is_moved))
        elif number >= _LOWEST_REAL_ADDRESS:
            self._graph.seed(frame.base + op.operand, Mark.BUFFER)

    def _variable(self, op: Local | Global, node: Node) -> None:
        graph, type_ = self._graph, op.type
        if type_ in graph.splits:
            graph.seed(node, Variable(op.symbol if isinstance(op, Global) else op.site))
        elif graph.layouts.is_buffer(type_):
            graph.seed(node, Mark.BUFFER)
        if not isinstance(op, Global):
            return
        if op.symbol not in graph.globals:
            graph.globals[op.symbol] = node
            if graph.program.is_shared_variable(op.symbol):
                cause = Exit(Operand(node, VOID_POINTER), "variable", op.symbol.name, op.site)
                self._outside.share(node, graph.program.resolve(element_of(type_)), cause)
        graph.memory.unify(node, graph.globals[op.symbol])

    def _member(self, frame: Frame, op: Member) -> None:
        graph, field = self._graph, op.field
        source, node = frame.base + op.base, frame.base + op.value
        if not op.base:
            return
        graph.memory.unify(graph.memory.member(source, field), node)
        split, is_struct = graph.splits.get(field.owner), isinstance(field.type, Struct)
        if field.in_union:
            self._puns.note_union(source, field, op.site, True)
        if field.in_union and is_struct:
            graph.flow(source, node, graph.transfers.cast(field.type, False))
            graph.views.append(View(graph.operand(frame, op.base), field.type, op.site, frame, op))
            return
        if split and field.trailing:
            graph.flow(
                source,
                node,
                graph.transfers.into_array if field.offset else graph.transfers.blocks_only,
            )
            graph.seed(node, Payload(split))
        else:
            is_array = isinstance(field.type, Array)
            graph.flow(source, node, graph.transfers.member(field.offset, is_struct, is_array))
        if field.type in graph.splits:
            graph.seed(node, embedded_in(field))
        elif graph.layouts.is_buffer(field.type):
            graph.seed(node, Mark.BUFFER)
        elif not split:
            graph.seed(node, (Typed if is_struct and not field.offset else Interior)(field.owner))

    def _shift(self, frame: Frame, op: Shift) -> None:
        graph, body = self._graph, frame.body
        source, node, element = (
            frame.base + op.base,
            frame.base + op.value,
            target_of(body.types[op.value]),
        )
        steps, stride = body.constant(op.amount), op.stride
        amount = body.definitions.get(op.amount)
        if steps is None and isinstance(amount, Math) and amount.operator == "-":
            stride = -stride if body.constant(amount.left) == 0 else stride
        if not op.base:
            return
        graph.memory.unify(source, node)
        is_bytes = is_untyped(element)
        if is_bytes and not op.in_array:
            graph.memory.flatten(node)
        moved = None if steps is None else steps * stride
        if moved is not None and moved > 0 and self._is_step(frame, op):
            moved = None
        element = None if is_bytes else element
        transfer = graph.transfers.shift(moved, stride, element, op.in_array)
        if graph.splits and steps is None and stride == 1 and not op.in_array:
            measures = graph.stored_measures.of(body, op.amount)
            if measures and all(each.is_offset for each in measures):
                transfer = graph.transfers.shift(None, 1, element, False, measures)
        if is_bytes and steps is None and (split := supplied_before(graph, body, op)):
            left_behind = graph.tokens[Fixed(split, 0)]
            graph.flow(source, node, lambda bits: transfer(bits & ~left_behind))
            graph.seed(node, Mark.BUFFER)
        else:
            graph.flow(source, node, transfer)
        users = body.users.get(op.value, ()) if isinstance(element, Struct) and moved else ()
        if element and (moved or 0) > 0 and any(isinstance(user, Cast) for user in users):
            graph.seed(node, Carved(element))  # `(T *)(other + 1)`

    def _is_step(self, frame: Frame, op: Shift) -> bool:
        """Whether it may be taken again and again, so that its offsets are not worth listing."""
        body = frame.body
        users = (user for value in body.copies([op.value]) for user in body.users.get(value, ()))
        return any(isinstance(user, Phi) and user.block <= op.block for user in users)

    def _math(self, frame: Frame, op: Math) -> None:
        graph, body, transfers = self._graph, frame.body, self._graph.transfers
        sides = ((op.left, op.right), (op.right, op.left))
        for value, other in sides[: 2 if op.operator in "+*&|^" else 1]:
            if (
                not value
                or value in body.function.constants
                or not self._carries(body.types[value])
            ):
                continue
            number = body.constant(other)
            transfer = transfers.scrambled
            match op.operator:
                case "%":
                    continue
                case "&" if number is not None and 0 <= number < _SMALL_MASK:
                    continue
                case "+" | "-":
                    sign = 1 if op.operator == "+" else -1
                    transfer = transfers.shift(
                        None if number is None else sign * number, sign, None, False
                    )
                case "&" if number is not None and number & _LARGEST_TAG != _LARGEST_TAG:
                    transfer = transfers.rounding(number)
                case "|" if number is not None and 0 < number <= _LARGEST_TAG:
                    transfer = transfers.shift(number, 1, None, False)
                case "&" | "|" | "^":
                    transfer = transfers.resized
            graph.flow(frame.base + value, frame.base + op.value, transfer)
