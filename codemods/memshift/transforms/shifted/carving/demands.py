"""What each use of an address in a carved object needs, if gaps are to make no difference."""

from collections.abc import Iterator
from typing import assert_never

from memshift.ir import ops
from memshift.ir.ops import Call, Compare, Difference, Load, Math, Store, Value
from memshift.ir.types import Pointer, is_byte
from memshift.transforms.shifted.carving.addresses import LOST, Root
from memshift.transforms.shifted.carving.calls import Calls
from memshift.transforms.shifted.carving.frames import Frame
from memshift.transforms.shifted.carving.polynomials import ONE, constant
from memshift.transforms.shifted.carving.runs import Demand, Runs


class Demands:
    """Of the operations in one frame. Calls of the project's functions are followed apart."""

    def __init__(self, frame: Frame) -> None:
        self._runs = Runs(frame)
        self._frame, self._body, self._scope = frame, frame.body, frame.scope
        self._extents, self._graph = frame.scope.extents, frame.scope.slots.graph

    def of(self, op: ops.Op) -> Iterator[Demand]:
        layouts, frame = self._graph.layouts, self._frame
        match op:
            case ops.Load() | Store():
                yield from self._access(op)
            case ops.Member():
                if frame.is_closed_array(op) and not frame.is_object(op.base):
                    yield from self._runs.run(op.base, constant(op.field.offset + op.field.size))
            case ops.Copy():
                for value in (op.target, op.source):
                    yield from self._runs.run(value, constant(layouts.size(op.type)))
            case ops.Return():
                if not frame.called and None in self._scope.slots.callers(self._body):
                    yield from self._runs.run(
                        op.operand, self._runs.element(op.operand), "what this returns"
                    )
            case Compare() | Difference() | Math():
                yield from self._measure(op)
            case Call():
                yield from Calls(self._runs, op).demands()
            case ops.Opaque():
                for value in op.operands:
                    yield from self._runs.refused(value, "this use of {} is not understood")
            case ops.Phi() | ops.Cast() | ops.Shift():
                pass  # the address is only handed on
            case ops.Local() | ops.Global() | ops.Text() | ops.FunctionAddress():
                pass
            case ops.Size() | ops.VarArg():
                pass
            case _:
                assert_never(op)

    def _access(self, op: ops.Load | Store) -> Iterator[Demand]:
        body, frame = self._body, self._frame
        type_ = op.type if isinstance(op, Store) else body.types[op.value]
        size = op.field.offset + op.field.size if op.field else self._graph.layouts.size(type_)
        if not (op.field and frame.is_object(op.base)):
            # The byte that ends a region's string has to stay.
            is_text = is_byte(type_) and self._scope.is_text(frame.roots(op.base))
            is_letter = isinstance(op, Store) and is_text and not self._may_end_text(op.source)
            yield from self._runs.run(op.base, constant(size + is_letter))
        if not isinstance(op, Store) or self._runs.is_in_header(op.source):
            return
        if not isinstance(op.type, Pointer):
            yield from self._runs.refused(op.source, "{} is stored as a number")
        elif op.field and op.field.owner.path not in self._graph.program.paths:
            yield from self._runs.refused(op.source, "{} is left in a library's struct")

    def _may_end_text(self, byte: Value) -> bool:
        """It is zero, or is copied from another string."""
        op = self._body.definitions.get(self._body.plain(byte))
        return self._body.constant(byte) == 0 or (isinstance(op, Load) and not op.field)

    def _measure(self, op: Compare | Difference | Math) -> Iterator[Demand]:
        frame, sides = self._frame, (op.left, op.right)
        if isinstance(op, Math):
            if op.operator != "-":
                return
            sides = (self._body.plain(op.left), self._body.plain(op.right))
        if not all(map(self._runs.roots, sides)):
            is_distance = isinstance(op, Difference) or not (
                isinstance(op, Compare) or self._runs.roots(sides[0])
            )
            for value, other in (sides, sides[::-1]) if is_distance else ():
                # Such an offset relocates a copy's pointers. A parameter is judged with its caller.
                if not (frame.is_given(other) or self._body.constant(other) == 0):
                    yield from self._runs.refused(value, "this measures from {} to another block")
            return
        roots = [root for each in sides for root in self._runs.roots(each)]
        groups = {self._extents.group(root.name) for root in roots}
        is_lost = any(root.name == LOST for root in roots)
        if not is_lost and (len(groups) == 1 or frame.anchor(sides[0]) == frame.anchor(sides[1])):
            return
        message = "this measures from one region to another"
        if is_lost or not (isinstance(op, Compare) and op.operator in ("==", "!=")):
            yield Demand(None, Root(LOST), message)
            return
        for value in sides:  # addresses inside two regions differ, with or without a gap
            yield from (
                each._replace(message=message, unless=None) for each in self._runs.run(value, ONE)
            )
