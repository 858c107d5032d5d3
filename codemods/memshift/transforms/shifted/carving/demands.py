"""What each use of an address in a carved object needs, if gaps are to make no difference."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple, assert_never

from memshift.flow.libraries import is_touched
from memshift.flow.roles import callee_name
from memshift.ir import ops
from memshift.ir.ops import Call, Compare, Difference, Math, Store, Value
from memshift.ir.types import Array, Integer, Pointer, is_byte, is_untyped, target_of
from memshift.project.function_rules import FunctionRule
from memshift.transforms.shifted.carving.addresses import LOST, MEMBER, Root
from memshift.transforms.shifted.carving.frames import Frame
from memshift.transforms.shifted.carving.polynomials import ONE, ZERO, Polynomial, constant
from memshift.transforms.shifted.carving.values import OBJECT

_STRING_COPIES = ("strcpy", "stpcpy")
_TEXT_EDITS = ("strtok", "strtok_r", "basename", "dirname")
"""They write only inside the string that they are given."""


class Demand(NamedTuple):
    goal: Polynomial | None
    """It must not be negative. None stands for a use that no proof would settle."""
    root: Root
    message: str
    unless: Polynomial | None = None
    """For an index that C keeps in its region: the demand stands only if this is not negative."""


class Demands:
    """Of the operations in one frame. Calls of the project's functions are followed apart."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._body, self._scope = frame, frame.body, frame.scope
        self._extents, self._graph = frame.scope.extents, frame.scope.slots.graph

    def of(self, op: ops.Op) -> Iterator[Demand]:
        layouts, frame = self._graph.layouts, self._frame
        match op:
            case ops.Load() | Store():
                yield from self._access(op)
            case ops.Member():
                if isinstance(op.field.type, Array) and not frame.is_object(op.base):
                    yield from self._run(op.base, constant(op.field.offset + op.field.size))
            case ops.Copy():
                for value in (op.target, op.source):
                    yield from self._run(value, constant(layouts.size(op.type)))
            case ops.Return():
                if not frame.called and None in self._scope.slots.callers(self._body):
                    yield from self._run(op.operand, self._element(op.operand), "what this returns")
            case Compare() | Difference() | Math():
                yield from self._measure(op)
            case Call():
                yield from self._call(op)
            case ops.Opaque():
                for value in op.operands:
                    yield from self._refused(value, "this use of {} is not understood")
            case ops.Phi() | ops.Cast() | ops.Shift():
                pass  # the address is only handed on
            case ops.Local() | ops.Global() | ops.Text() | ops.FunctionAddress():
                pass
            case ops.Size() | ops.VarArg():
                pass
            case _:
                assert_never(op)

    def _roots(self, value: Value) -> list[Root]:
        roots = (each for each in self._frame.roots(value) if each.name != MEMBER)
        return sorted(roots, key=lambda each: (each.name, each.is_retyped))

    def _refused(self, value: Value, message: str) -> Iterator[Demand]:
        for root in () if self._is_whole(value) else self._roots(value):
            yield Demand(None, root, message.format(self._name(root)))

    def _name(self, root: Root) -> str:
        return "an address in an object" if root.name == LOST else self._extents.region(root.name)

    def _is_whole(self, value: Value) -> bool:
        """Whether it can only be the start of an object."""
        roots = self._roots(value)
        return all(each.name == OBJECT for each in roots) and not (
            roots and self._frame.number(value)
        )

    def _is_in_header(self, value: Value) -> bool:
        """As an object's address with a tag is."""
        offset = self._frame.number(value).number if self._roots(value) else None
        is_near = offset is not None and offset < self._graph.layouts.size(self._scope.struct)
        return is_near and all(each.name == OBJECT for each in self._roots(value))

    def _element(self, pointer: Value) -> Polynomial:
        return constant(
            self._extents.size_of(target_of(self._body.types[self._body.plain(pointer)]))
        )

    def _run(
        self, address: Value, length: Polynomial | None, what: str = "this", is_typed: bool = True
    ) -> Iterator[Demand]:
        """These bytes lie between two gaps. A length of None is not known."""
        frame, extents = self._frame, self._extents
        for root in self._roots(address):
            if root.name == LOST:
                yield Demand(None, root, f"it is not known which region {what} is in")
                continue
            start, region = frame.number(address), extents.region(root.name)
            is_own = is_typed and not root.is_retyped
            if root.name in extents.later:
                unless = -start - ONE if is_own and extents.is_fenced(root.name, -1) else None
                yield Demand(start, root, f"{what} may reach back from {region}", unless)
            if (room := extents.room(root.name)) is None:
                continue
            message = f"{what} is not shown to stay in {region}"
            is_fenced = is_own and extents.is_fenced(root.name, 1)
            if length is None:
                yield from [Demand(None, root, message)] * (not is_fenced)
                continue
            rest = extents.totals[0] - extents.starts[root.name] if extents.totals else room
            unless = frame.shaped(rest, root) - start - length if is_fenced else None
            yield Demand(frame.shaped(room, root) - start - length, root, message, unless)

    def _access(self, op: ops.Load | Store) -> Iterator[Demand]:
        body, frame = self._body, self._frame
        type_ = op.type if isinstance(op, Store) else body.types[op.value]
        size = op.field.offset + op.field.size if op.field else self._graph.layouts.size(type_)
        if not (op.field and frame.is_object(op.base)):
            # The byte that ends a region's string has to stay.
            is_text = is_byte(type_) and self._scope.is_text(frame.roots(op.base))
            is_letter = isinstance(op, Store) and is_text and body.constant(op.source)
            yield from self._run(op.base, constant(size + bool(is_letter)))
        is_number = isinstance(op, Store) and not isinstance(op.type, Pointer)
        if isinstance(op, Store) and is_number and not self._is_in_header(op.source):
            yield from self._refused(op.source, "{} is stored as a number")

    def _measure(self, op: Compare | Difference | Math) -> Iterator[Demand]:
        frame, sides = self._frame, (op.left, op.right)
        if isinstance(op, Math):
            if op.operator != "-":
                return
            sides = (self._body.plain(op.left), self._body.plain(op.right))
        if not all(map(self._roots, sides)):
            is_distance = isinstance(op, Difference) or not (
                isinstance(op, Compare) or self._roots(sides[0])
            )
            for value, other in (sides, sides[::-1]) if is_distance else ():
                # Such an offset relocates a copy's pointers. A parameter is judged with its caller.
                if not (frame.is_given(other) or self._body.constant(other) == 0):
                    yield from self._refused(value, "this measures from {} to another block")
            return
        roots = [root for each in sides for root in self._roots(each)]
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
                each._replace(message=message, unless=None) for each in self._run(value, ONE)
            )

    def _call(self, call: Call) -> Iterator[Demand]:
        body, summaries = self._body, self._graph.summaries
        given = [index for index, value in enumerate(call.arguments) if self._roots(value)]
        if not given or callee_name(call).startswith("memshift_"):
            return
        callees = self._scope.slots.callees(body, call)
        if callees:  # a parameter is followed, and the rest is taken to be printed
            named = min(len(each.function.parameters) for each in callees)
            for index in (each for each in given if each >= named):
                yield from self._text(call, index, is_written=False)
            return
        rule = self._graph.program.rule_for(call.callee)
        for index in given:
            value = call.arguments[index]
            if summaries.deallocator_at(call, index) or summaries.allocator_at(body, call):
                yield from self._text(call, index, is_written=False)
            elif not isinstance(body.types[value], Pointer):
                continue
            elif rule is None or self._is_kept(call, rule, index):
                yield from self._refused(value, f"`{callee_name(call)}` may do anything with {{}}")
            elif is_touched(rule, index):
                yield from self._borrowed(call, rule, index)

    def _is_kept(self, call: Call, rule: FunctionRule, index: int) -> bool:
        points = rule.points and rule.points[1] == index and call.arguments[rule.points[0]]
        is_called_with = not rule.length and any(index in each.passes for each in rule.calls)
        is_pointed_at = bool(points and self._body.constant(points) != 0)
        return is_pointed_at or is_called_with or any(each.argument == index for each in rule.keeps)

    def _borrowed(self, call: Call, rule: FunctionRule, index: int) -> Iterator[Demand]:
        body, name, value = self._body, callee_name(call), call.arguments[index]
        pointee = target_of(body.types[value])
        if (length := self.length(call, rule, index)) is not None:
            is_typed = bool(rule.calls)  # as with `qsort`
            if not (
                name.startswith("strn")
                and index in call.read_only
                and not any(self._text(call, index, False))
            ):
                yield from self._run(value, length, f"`{name}`", is_typed)
        elif name.startswith("std::") and (is_range := self._range(call)) is not None:
            if index == 0 or index > 1:
                yield from self._run(
                    body.plain(value), is_range * self._element(value), f"`{name}`"
                )
        elif is_byte(pointee) and isinstance(pointee, Integer) and pointee.signed:
            parameters = len(call.signature.parameters) if call.signature else 0
            is_written = index not in call.read_only and (index < parameters or "scanf" in name)
            yield from self._text(call, index, is_written and name not in _TEXT_EDITS)
        elif "printf" not in name:
            yield from self._counted(call, rule, value)

    def length(self, call: Call, rule: FunctionRule, index: int) -> Polynomial | None:
        """In bytes, if the function's description gives one."""
        if not rule.length or max(rule.length) >= len(call.arguments):
            return None
        if rule.bounds and index not in rule.bounds:
            return None
        return prod((self._frame.number(call.arguments[i], call) for i in rule.length), start=ONE)

    def _range(self, call: Call) -> Polynomial | None:
        """How many elements lie between the two addresses that C++'s algorithms take first."""
        ends = call.arguments[:2]
        types = {self._body.types[each] for each in ends}
        if len(ends) < 2 or len(types) > 1 or not isinstance(types.pop(), Pointer):
            return None
        if not self._frame.are_comparable(*ends):
            return self._frame.opaque(0, call, is_input=False)
        distance = self._frame.number(ends[1]) - self._frame.number(ends[0])
        return self._scope.symbols.apply("/", distance, self._element(ends[0]))

    def _counted(self, call: Call, rule: FunctionRule, value: Value) -> Iterator[Demand]:
        """A library gets no further than the product of the counts and strides that it is given."""
        body = self._body
        given = (each for each in call.arguments if isinstance(body.types[each], Integer))
        numbers = filter(None, (self._frame.number(each) for each in given))
        counts = [-each if (each.number or 0) < 0 else each for each in numbers]
        if self._is_whole(value) and not counts:
            return
        is_single = not rule.vectors and callee_name(call) in self._graph.program.rules.named
        size = ONE if self._is_whole(value) else self._element(value)
        if is_single and not is_untyped(target_of(body.types[value])):
            length: Polynomial | None = self._element(value)
        else:
            length = prod(counts, start=size) if counts else None
        yield from self._run(body.plain(value), length, f"`{callee_name(call)}`")

    def _text(self, call: Call, index: int, is_written: bool) -> Iterator[Demand]:
        value, name = call.arguments[index], callee_name(call)
        if self._is_whole(value) or not is_byte(target_of(self._body.types[value])):
            return
        if is_written:
            is_copy = name in _STRING_COPIES
            length = self._frame.text_length(call.arguments[1], call) + ONE if is_copy else None
            yield from self._run(value, length, f"`{name}`", is_typed=False)
            return
        yield from self._run(value, ONE, f"`{name}`", is_typed=False)
        for root in self._roots(value):
            if self._extents.room(root.name) and self._extents.spare_bytes(root.name) <= 0:
                message = f"the string in {self._name(root)} is not shown to end there"
                yield Demand(None, root, message + ", and is read here")

    def spans_all(self, call: Call) -> int | None:
        """For a fill or a copy that can simply take the gaps in: which argument is its length."""
        operation, extents = self._graph.summaries.byte_operation(call), self._extents
        if not operation or operation.name == "memcmp" or self._frame.called:
            return None
        starts = set()
        for value in (call.arguments[index] for index in operation.objects):
            names = {root.name for root in self._roots(value)}
            if len(names) != 1 or (name := names.pop()) == LOST or name in extents.later:
                return None
            starts.add(extents.starts[name] + self._frame.number(value))
        start, length = starts.pop(), self._frame.number(call.arguments[operation.length], call)
        early = extents.ends[OBJECT] - start
        is_whole = (
            not starts and start + length in extents.totals and (early.grows or early == ZERO)
        )
        return operation.length if is_whole else None
