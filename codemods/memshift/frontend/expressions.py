"""Expressions to operations: the value that each has, or the place that it designates."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

from memshift.frontend import kinds, layout_uses
from memshift.frontend.lowering import Lowering, Place
from memshift.frontend.past_header import array_named_by
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Field
from memshift.ir.ops import (
    NOTHING,
    Compare,
    Difference,
    FunctionAddress,
    Math,
    Opaque,
    Shift,
    Text,
    Value,
    VarArg,
)
from memshift.ir.types import (
    INT,
    UNKNOWN,
    VOID,
    Array,
    Code,
    Floating,
    Integer,
    Pointer,
    Struct,
    Type,
    as_value,
    pointer_to,
    target_of,
)

_COMPARISONS = frozenset(("<", ">", "<=", ">=", "==", "!="))
_ARITHMETIC = frozenset(("+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^"))
_LVALUES = frozenset((kinds.MEMBER, kinds.SUBSCRIPT, kinds.COMPOUND_LITERAL, kinds.STRING))
Ends = tuple[list[int], list[int]]
"""The blocks in which a condition has held, and those in which it has failed."""


def is_lvalue(node: Node) -> bool:
    is_followed = node.kind == kinds.UNARY and node.operator == "*"
    return is_followed or node.kind == kinds.NAME or node.kind in _LVALUES


class Expressions(Lowering, ABC):
    @abstractmethod
    def statement(self, node: Node) -> Value:
        """Returns the value of its last expression, for `({ ... })`."""

    @abstractmethod
    def initialize(self, place: Place, node: Node) -> None: ...

    @abstractmethod
    def call(self, node: Node) -> Value: ...

    def value(self, node: Node) -> Value:
        kind = node.kind
        if kind == kinds.NAME:
            if (number := node.constant) is not None:
                return self.out.constant(number, self.type_of(node))
            return self.read(self.place(node), node)
        if kind in _LVALUES:
            return self.read(self.place(node), node)
        match kind:
            case kinds.INTEGER:
                number, type_ = node.constant, self.type_of(node)
                return self.out.new(type_) if number is None else self.out.constant(number, type_)
            case kinds.UNEXPOSED:
                return self._unexposed(node, self.type_of(node))
            case kinds.BINARY | kinds.COMPOUND_ASSIGNMENT if len(node.children) == 2:
                if kind == kinds.BINARY and node.operator == "+" and (array := self._array(node)):
                    address = self.address_of(array, node)
                    is_header = isinstance(target_of(self.type_of(node)), Struct)
                    return (
                        address if is_header else self.converted(address, self.type_of(node), node)
                    )
                return self._binary(node, node.operator)
            case kinds.CALL:
                return self.call(node)
            case kinds.UNARY if node.children:
                return self._unary(node, node.operator)
            case kinds.CAST if operands := node.operands:
                self.unevaluated(operands[:-1])
                return self.cast(node, operands[-1])
            case kinds.FLOATING | kinds.LABEL_ADDRESS:
                return NOTHING
            case kinds.CONDITIONAL if len(node.children) == 3:
                return self._conditional(node)
            case kinds.SIZE_OF:
                self.unevaluated(node.operands)
                return layout_uses.measure_size(self, node)
            case kinds.STATEMENT_EXPRESSION:
                return self.statement(node.children[0])
            case kinds.GENERIC:
                self.unevaluated(node.operands[:1])
                return self.any_of(node, node.operands[1:])
            case kinds.PARENTHESES | kinds.INITIALIZER_LIST:
                return self.any_of(node, node.operands)
        return self.opaque(node)

    def any_of(self, node: Node, choices: list[Node]) -> Value:
        """One of them is evaluated, and the tree does not say which."""
        if len(choices) == 1:
            return self.value(choices[0])
        out, type_ = self.out, as_value(self.type_of(node))
        start, values, ends = out.current, [], []
        for choice in choices:
            out.current = out.block([start])
            value = self.value(choice)
            fits = type(out.types[value]) is type(type_)
            values.append(self.converted(value, type_, choice) if fits else NOTHING)
            ends.append(out.current)
        out.join(ends or [start])
        return out.choice(type_, values, ends) if values else NOTHING

    def unevaluated(self, nodes: Iterable[Node]) -> None:
        before, self.evaluated = self.evaluated, False
        for node in nodes:
            self.value(node)
        self.evaluated = before

    def opaque(self, node: Node) -> Value:
        operands, out = tuple(map(self.value, node.operands)), self.out
        value = out.new(as_value(self.type_of(node)))
        return self.emit(Opaque(value, out.current, operands, self.site(node)))

    def cast(self, node: Node, operand: Node) -> Value:
        type_, value = self.type_of(node), self.value(operand)
        source, out = self.type_of(operand), self.out
        if isinstance(type_, Struct) and type_ is not source:  # GNU's cast to a union
            record = self.types.record(type_)
            union = self.temporary(type_, self.site(node))
            for field in record.fields if record else ():
                if as_value(field.type) is as_value(source):
                    self.write(Place(field.type, union, field), value, node)
            return union
        if isinstance(out.types[value], Pointer) and self.types.is_boolean(node):
            null, truth = out.constant(0, out.types[value]), out.new(INT)
            return self.emit(Compare(truth, out.current, "!=", value, null, self.site(node)))
        if isinstance(type_, Integer) and isinstance(source, Floating):
            return out.new(type_)  # so that a test of it can bound an index
        return NOTHING if type_ is VOID else self.converted(value, type_, node)

    def place(self, node: Node) -> Place:
        kind, type_, out = node.kind, self.type_of(node), self.out
        if kind == kinds.NAME:
            if not isinstance(type_, Code) or (declared := self.named(node)).symbol is None:
                return self.variable(node)
            value = out.new(Pointer(type_))
            self.emit(FunctionAddress(value, out.current, declared.symbol, self.site(node)))
            return Place(type_, value)
        if kind == kinds.MEMBER and node.children and (field := self.types.field_named_by(node)):
            if field.trailing or not self.evaluated:
                layout_uses.note_field(self, node, field)
            return self.member(self.value(node.operands[0]), field, node)
        if kind == kinds.SUBSCRIPT and len(node.children) == 2:
            if array := self._array(node):
                return array
            base, index = node.children
            if isinstance(self.type_of(base), Integer):
                base, index = index, base
            pointer, stride = self.value(base), self.types.size_of(node)
            return Place(type_, self.shift(node, pointer, self.value(index), stride, base))
        if kind == kinds.UNARY and node.operator == "*":
            return Place(type_, self.value(node.children[0]))
        if kind == kinds.STRING:
            size, value = self.types.size_of(node), out.new(pointer_to(type_))
            return Place(type_, self.emit(Text(value, out.current, size, self.site(node))))
        if kind == kinds.COMPOUND_LITERAL:
            if not layout_uses.is_assigned_literal(node):
                self.note_instance(type_, node, "a compound literal")
            self.unevaluated(node.operands[:-1])
            place = Place(type_, self.temporary(type_, self.site(node)))
            self.initialize(place, node.children[-1])
            return place
        if kind == kinds.PARENTHESES or (kind == kinds.UNARY and node.operator == "+"):
            return self.place(node.children[0])
        if isinstance(type_, (Struct, Array, Code)) and kind not in _LVALUES:
            return Place(type_, self.value(node))
        operands = tuple(map(self.value, node.operands))
        address = Opaque(out.new(pointer_to(type_)), out.current, operands, self.site(node))
        return Place(type_, self.emit(address))

    def _array(self, node: Node) -> Place | None:
        found = array_named_by(self, node)
        return self.member(self.value(found[0]), found[1], node) if found else None

    def member(self, base: Value, field: Field, node: Node) -> Place:
        """libclang leaves out the anonymous members on the way to a field."""
        outer = target_of(self.out.types[base])
        if outer is not field.owner and outer is not None:
            for step in self.path_to(outer, field.owner):
                base = self.address_of(Place(step.type, base, step), node)
        return Place(field.type, base, field)

    def path_to(self, outer: Type, inner: Type) -> list[Field]:
        record = self.types.record(outer)
        for field in record.fields if record else ():
            if not field.name.isidentifier():
                if field.type is inner:
                    return [field]
                if rest := self.path_to(field.type, inner):
                    return [field, *rest]
        return []

    def shift(self, node: Node, base: Value, amount: Value, stride: int, pointer: Node) -> Value:
        out = self.out
        if out.constants.get(amount) == 0:
            return base
        if not stride:  # a row of a variable-length array
            amount, stride = out.new(INT), 1
        array = pointer.bare()
        in_array = array.kind != kinds.NAME and isinstance(self.type_of(array), Array)
        value = out.new(out.types[base] if base else as_value(self.type_of(pointer)))
        return self.emit(Shift(value, out.current, base, amount, stride, self.site(node), in_array))

    def condition(self, node: Node) -> Ends:
        while node.kind == kinds.UNEXPOSED and len(node.children) == 1 and self._keeps_truth(node):
            node = node.children[0]
        out, operator = self.out, node.operator
        if operator == "!":
            return self.condition(node.children[0])[::-1]
        if operator in ("&&", "||"):
            held, failed = self.condition(node.children[0])
            out.join(held if operator == "&&" else failed)
            then, otherwise = self.condition(node.children[1])
            return (then, failed + otherwise) if operator == "&&" else (held + then, otherwise)
        if node.kind == kinds.CALL and len(node.children) == 3:
            callee = node.children[0].bare()
            if callee.kind == kinds.NAME and self.named(callee).name == "__builtin_expect":
                return self.condition(node.children[1])
        if operator in ("==", "!=") and node.children[1].constant == 0:
            tested = node.children[0]
            if tested.operator in ("!", "&&", "||", *_COMPARISONS):
                held, failed = self.condition(tested)
                return (held, failed) if operator == "!=" else (failed, held)
        value = self.value(node)
        if value in out.constants:  # another configuration may give it another value
            value = NOTHING
        start = out.current
        return [out.block([start], value, True)], [out.block([start], value, False)]

    def _keeps_truth(self, conversion: Node) -> bool:
        operand = conversion.children[0]
        if operand.kind not in kinds.EXPRESSIONS or isinstance(self.type_of(operand), Array):
            return False
        return self.types.is_boolean(conversion) or self.types.is_boolean(operand)

    def _conditional(self, node: Node) -> Value:
        out, type_ = self.out, as_value(self.type_of(node))
        values, ends = [], []
        for starts, branch in zip(self.condition(node.children[0]), node.children[1:], strict=True):
            out.join(starts)
            values.append(self.converted(self.value(branch), type_, branch))
            ends.append(out.current)
        out.join(ends)
        return NOTHING if type_ is VOID else out.choice(type_, values, ends)

    def _unexposed(self, node: Node, type_: Type) -> Value:
        operands, out = node.operands, self.out
        if isinstance(type_, Integer) and any(c.kind == kinds.FIELD_NAME for c in node.children):
            for index in operands:
                self.value(index)
            return layout_uses.measure_offset(self, node)
        if not operands:
            return self.opaque(node) if type_ is UNKNOWN else NOTHING
        first = as_value(self.type_of(operands[0]))
        is_broken_call = isinstance(target_of(first), Code) and len(operands) not in (1, 4)
        if type_ is UNKNOWN or is_broken_call:
            return self.opaque(node)
        if len(operands) < 3 and self._is_va_arg(node, operands[-1]):
            self.value(operands[-1])
            return self.emit(VarArg(out.new(as_value(type_)), out.current, self.site(node)))
        if len(operands) == 1:
            return self.cast(node, operands[0])
        if len(operands) == 4 and self.site(operands[0]) == self.site(operands[1]):
            return self._otherwise(node, operands)
        if isinstance(first, Pointer) and first is not type_:
            return self.atomic(node, operands)
        return self.any_of(node, operands)

    def _otherwise(self, node: Node, operands: list[Node]) -> Value:
        """GNU's `a ?: b`, which libclang shows with `a` three times."""
        out, type_ = self.out, as_value(self.type_of(node))
        first, start = self.converted(self.value(operands[0]), type_, node), out.current
        out.current = out.block([start])
        second, end = self.converted(self.value(operands[3]), type_, node), out.current
        out.join([start, end])
        return out.choice(type_, [first, second], [start, end])

    def _is_va_arg(self, node: Node, operand: Node) -> bool:
        """It looks like a conversion of the list, but has a keyword before its operand."""
        if node.row[6:10] == operand.row[6:10] or not self.types.may_be_va_list(operand):
            return False
        last = self.syntax.children(node.cursor)[-1]
        return self.syntax.start(last) != self.syntax.start(node.cursor)

    def atomic(self, node: Node, operands: list[Node]) -> Value:
        """Whatever the operation, it loads from and stores to what its first operand points at."""
        pointer = self.value(operands[0])
        stored = target_of(self.out.types[pointer]) or UNKNOWN
        cell = Place(stored, pointer)
        old = self.read(cell, node)
        out, values = self.out, [self.value(operand) for operand in operands[1:]]
        adds = len(values) == 2 and all(isinstance(out.types[each], Integer) for each in values)
        for value in values:
            if target_of(out.types[value]) is stored:
                self.write(cell, self.read(Place(stored, value), node), node)
                self.write(Place(stored, value), old, node)
            elif isinstance(stored, Integer) and isinstance(out.types[value], Integer):
                self.write(cell, value, node)
                total = Math(out.new(stored), out.current, "+", old, value, self.site(node))
                self.write(cell, self.emit(total), node)
            elif type(out.types[value]) is type(stored):
                self.write(cell, value, node)
        if adds and isinstance(stored, Pointer):
            self.write(cell, self.shift(node, old, out.new(INT), 1, node), node)
        return self.converted(self.read(cell, node), self.type_of(node), node)

    def _unary(self, node: Node, operator: str) -> Value:
        operand, out = node.children[-1], self.out
        if operator == "*":
            return self.read(self.place(node), node)
        if operator == "&":
            return self.address_of(self.place(operand), operand)
        if operator == "!":
            return self._logical(node)
        if operator in ("++", "--", "x++", "x--"):
            place = self.place(operand)
            old = self.read(place, operand)
            new = self._arithmetic(node, operator[-1], old, out.constant(1, INT), operand)
            new = self.write(place, new, operand)
            return old if operator[0] == "x" else new
        value = self.value(operand)
        if operator in ("-", "~"):
            zero = out.constant(0 if operator == "-" else -1, INT)
            return self._arithmetic(node, "-", zero, value, operand)
        return value

    def _logical(self, node: Node) -> Value:
        out = self.out
        held, failed = self.condition(node)
        out.join(held + failed)
        values = [out.constant(1, INT)] * len(held) + [out.constant(0, INT)] * len(failed)
        return out.choice(INT, values, held + failed)

    def _binary(self, node: Node, operator: Any) -> Value:
        (left, right), out = node.children, self.out
        if operator == "=":
            layout_uses.note_assignment(self, node, self.type_of(node))
            value = self.value(right)
            return self.write(self.place(left), value, left)
        if operator in _COMPARISONS:
            first, second = self.value(left), self.value(right)
            value = out.new(INT)
            return self.emit(Compare(value, out.current, operator, first, second, self.site(node)))
        if operator in _ARITHMETIC:
            if operator == "+" and isinstance(self.type_of(right), (Pointer, Array)):
                left, right = right, left
            return self._arithmetic(node, operator, self.value(left), self.value(right), left)
        if operator in ("&&", "||"):
            return self._logical(node)
        if operator == ",":
            self.value(left)
            return self.value(right)
        if node.kind != kinds.COMPOUND_ASSIGNMENT:
            return self.opaque(node)
        amount, place = self.value(right), self.place(left)
        result = self._arithmetic(node, operator[:-1], self.read(place, left), amount, left)
        return self.write(place, result, left)

    def _arithmetic(self, node: Node, sign: Any, left: Value, right: Value, first: Node) -> Value:
        type_, out = self.type_of(node), self.out
        if isinstance(type_, (Pointer, Array)):
            stride = self.types.size_of(node, of_target=True)
            return self.shift(node, left, right, -stride if sign == "-" else stride, first)
        if type_ is UNKNOWN:
            return self.emit(Opaque(out.new(type_), out.current, (left, right), self.site(node)))
        if not isinstance(type_, Integer):
            return NOTHING
        if isinstance(out.types[left], Pointer) or isinstance(out.types[right], Pointer):
            stride, value = self.types.size_of(first, of_target=True) or 1, out.new(type_)
            return self.emit(Difference(value, out.current, left, right, stride, self.site(node)))
        return self.emit(Math(out.new(type_), out.current, sign, left, right, self.site(node)))
