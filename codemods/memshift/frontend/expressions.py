"""Expressions to facts: the nodes that one may evaluate to, designate, or be the address of."""

import os
from abc import ABC, abstractmethod

from msgspec.structs import replace

from memshift.facts import VARIADIC, Argument, Call, Nodes, Signature
from memshift.frontend import kinds, layout_uses
from memshift.frontend.layout_uses import operator_of, without_conversions
from memshift.frontend.recorder import Recorder
from memshift.frontend.syntax import Node

_COMPARISONS = frozenset(("<", ">", "<=", ">=", "==", "!="))
_LITERALS = (kinds.INTEGER, kinds.FLOATING, kinds.CHARACTER)
_LVALUES = (kinds.NAME, kinds.MEMBER, kinds.SUBSCRIPT, kinds.COMPOUND_LITERAL, kinds.STRING)


class Expressions(ABC):
    def __init__(self, out: Recorder) -> None:
        self.out = out
        self.clang = out.clang
        self.type_of = out.types.of_node
        self._signatures: dict[str, Signature] = {}

    @abstractmethod
    def statement(self, node: Node) -> Nodes: ...

    @abstractmethod
    def initialize(self, slot: str, type_: str, node: Node) -> None: ...

    def values(self, node: Node) -> Nodes:
        """Only pointers and integers have nodes: a struct's fields have their own."""
        kind = node.kind
        if kind in _LITERALS:
            return ()
        if kind == kinds.PARENTHESES:
            return self._each(node.operands)
        type_ = self.type_of(node)
        if kind in _LVALUES or (kind == kinds.UNARY and operator_of(self.out, node) == "*"):
            return self._load(node, type_)
        match kind:
            case kinds.UNEXPOSED:
                return self._unexposed(node, type_)
            case kinds.CAST:
                self.unevaluated(node.operands[:-1])
                return self._convert(node, node.operands[-1], type_) if node.operands else ()
            case kinds.UNARY:
                return self._unary(node, type_)
            case kinds.BINARY | kinds.COMPOUND_ASSIGNMENT if len(node.children) == 2:
                return self._binary(node, type_)
            case kinds.CONDITIONAL:
                self.condition(node.children[0])
                return self._each(node.children[1:])
            case kinds.CALL:
                return self._call(node, type_)
            case kinds.SIZE_OF:
                self.unevaluated(node.operands)
                return layout_uses.measure_size(self.out, node)
            case kinds.STATEMENT_EXPRESSION:
                return self.statement(node.children[0])
            case kinds.GENERIC:
                self.unevaluated(node.operands[:1])
                return self._each(node.operands[1:])
            case kinds.INITIALIZER_LIST:
                return self._each(node.operands)
        return self.opaque(node)

    def _each(self, nodes: list[Node]) -> Nodes:
        return tuple(dict.fromkeys(value for node in nodes for value in self.values(node)))

    def unevaluated(self, nodes: list[Node]) -> None:
        with self.out.unevaluated():
            self._each(nodes)

    def opaque(self, node: Node) -> Nodes:
        parts, type_ = self._each(node.operands), self.type_of(node)
        return self.out.value(node, "opaque", parts, type_) if parts or type_[0] == "*" else ()

    def constant(self, node: Node) -> int | None:
        return self.out.syntax.integer(node.cursor) if self.type_of(node)[0] == "i" else None

    def _load(self, node: Node, type_: str) -> Nodes:
        if node.kind == kinds.NAME:
            declaration = self.clang.getCursorReferenced(node.cursor)
            if declaration.kind == kinds.PARAMETER and type_[0] in "[(":
                return (self.out.variable(declaration),)
        if type_[0] in "[(":
            return self.address(node, "*" + type_.removeprefix("["))
        slots = self.slots(node)
        return slots if type_[0] in "*i" else ()

    def slots(self, node: Node) -> Nodes:
        node, out = node.bare(), self.out
        if node.kind == kinds.NAME:
            declaration = self.clang.getCursorReferenced(node.cursor)
            is_variable = declaration.kind in (kinds.VARIABLE, kinds.PARAMETER)
            return (out.variable(declaration),) if is_variable else ()
        if node.kind == kinds.MEMBER:
            return self._field(node, self._base(node.operands[0]) if node.operands else ())
        if node.kind == kinds.SUBSCRIPT and len(node.children) == 2:
            base, index = self._subscript_parts(node)
            array = without_conversions(base)
            if self._is_array(array) and not self._may_be_negative(index):
                self.values(index)
                return self.slots(array)
            return tuple("*" + pointer for pointer in self.address(node, self.decayed(base)))
        if node.kind == kinds.UNARY and operator_of(out, node) == "*":
            return tuple("*" + pointer for pointer in self._each(node.operands))
        if node.kind == kinds.COMPOUND_LITERAL:
            type_ = self.type_of(node)
            if not layout_uses.is_assigned_literal(out, node):
                out.instance(type_, node.cursor, "a compound literal")
            slot = out.temporary(out.syntax.site(node.cursor), type_)
            self.initialize(slot, type_, node.children[-1])
            return (slot,)
        if node.kind not in _LVALUES:
            self.values(node)
        return ()

    def _is_array(self, node: Node) -> bool:
        if self.type_of(node)[0] != "[":
            return False
        is_name = node.kind == kinds.NAME
        return not is_name or self.clang.getCursorReferenced(node.cursor).kind != kinds.PARAMETER

    def decayed(self, node: Node) -> str:
        """libclang gives an array parameter its written type, also after the conversion."""
        type_ = self.type_of(node)
        return {"[": "*" + type_[1:], "(": "*" + type_}.get(type_[0], type_)

    def _may_be_negative(self, index: Node) -> bool:
        return operator_of(self.out, without_conversions(index)) == "-" and (
            without_conversions(index).kind == kinds.UNARY or (self.constant(index) or 0) < 0
        )

    def _subscript_parts(self, node: Node) -> tuple[Node, Node]:
        first, second = node.children
        return (second, first) if self.type_of(first)[0] == "i" else (first, second)

    def _base(self, base: Node) -> Nodes:
        """The address of the struct whose member is taken, where that can matter."""
        type_ = self.type_of(base)
        if type_[0] != "{":
            return self.values(base)
        if self.out.types.has_trailing_array(type_):
            return self.address(base, "*" + type_)
        self.slots(base)
        return ()

    def _field(self, member: Node, base: Nodes) -> Nodes:
        declaration = self.clang.getCursorReferenced(member.cursor)
        if declaration.kind != kinds.FIELD:
            return ()
        node, name, record, trailing = self.out.field(declaration)
        if trailing or name in self.out.watched:
            layout_uses.record_access(self.out, member, name, record, base)
        return (node,)

    def address(self, node: Node, type_: str) -> Nodes:
        node, out = node.bare(), self.out
        if node.kind == kinds.NAME:
            declaration = self.clang.getCursorReferenced(node.cursor)
            if declaration.kind == kinds.FUNCTION:
                return out.value(node, "function", (), type_, out.function_name(declaration))
        if node.kind == kinds.MEMBER and node.operands:
            return self._member_address(node, type_)
        if node.kind == kinds.SUBSCRIPT and len(node.children) == 2:
            base, index = self._subscript_parts(node)
            return self._shift(node, self.values(base), self.decayed(base), index, "+")
        if node.kind == kinds.UNARY and operator_of(out, node) == "*":
            return self._each(node.operands)
        detail = '"' if node.kind == kinds.STRING else "".join(self.slots(node)[:1])
        return out.value(node, "object", (), type_, detail)

    def _member_address(self, node: Node, type_: str) -> Nodes:
        base = node.operands[0]
        base_type = self.decayed(base)
        is_pointer = base_type[0] == "*"
        pointers = self.values(base) if is_pointer else self.address(base, "*" + base_type)
        field = self._field(node, pointers)
        if not field:
            return self.out.value(node, "opaque", pointers, type_)
        bits = self._bit_offset(base, field[0].split(":")[1])
        offset = bits // 8 if bits >= 0 else None
        return self.out.value(node, "member", pointers, type_, field[0], offset)

    def _bit_offset(self, base: Node, field: str) -> int:
        record = self.clang.getCanonicalType(self.clang.getCursorType(base.cursor))
        if record.kind in kinds.ARRAYS:
            record = self.clang.getArrayElementType(record)
        elif record.kind == kinds.POINTER:
            record = self.clang.getPointeeType(record)
        return int(self.clang.Type_getOffsetOf(record, os.fsencode(field)))

    def _shift(self, node: Node, pointers: Nodes, type_: str, amount: Node, sign: str) -> Nodes:
        steps, amounts = self.constant(amount), self.values(amount)
        if steps == 0 or not pointers:
            return pointers
        inner = without_conversions(amount)
        if steps is None and inner.kind == kinds.UNARY and operator_of(self.out, inner) == "-":
            sign = "+" if sign == "-" else "-"
        moved = None if steps is None else steps * self._stride(node) * (-1 if sign == "-" else 1)
        sign = sign if moved is None else "-" if moved < 0 else "+"
        return self.out.value(node, "shift", pointers, type_, sign, moved, amounts)

    def _stride(self, node: Node) -> int:
        type_ = self.clang.getCanonicalType(self.clang.getCursorType(node.cursor))
        if node.kind != kinds.SUBSCRIPT:
            is_array = type_.kind in kinds.ARRAYS
            type_ = (self.clang.getArrayElementType if is_array else self.clang.getPointeeType)(
                type_
            )
        return max(1, int(self.clang.Type_getSizeOf(type_)))

    def _convert(self, node: Node, operand: Node, type_: str) -> Nodes:
        values, source = self.values(operand), self.decayed(operand)
        target = self.decayed(node)
        if source == target or source[0] == target[0] == "i":
            return values
        if target[0] == "*":
            constant = self.constant(operand)
            if not values and not constant:
                return ()
            names = self.out.types.pointee_names(self.clang.getCursorType(node.cursor))
            return self.out.value(node, "cast", values, target, names, constant)
        if type_ == "i1" and source[0] == "*":
            self.out.value(node, "test", values, type_)
            return ()
        return self.out.value(node, "cast", values, type_) if values and type_[0] == "i" else ()

    def _unexposed(self, node: Node, type_: str) -> Nodes:
        operands = node.operands
        if type_[0] == "i" and any(child.kind == kinds.FIELD_NAME for child in node.children):
            self._each(operands)
            return layout_uses.measure_offset(self.out, node)
        if not operands:
            return ()
        first = self.decayed(operands[0])
        if type_ == "?" or (first.startswith("*(") and len(operands) not in (1, 4)):
            return self.opaque(node)
        if "va_list" in self.decayed(operands[-1]) and "va_list" not in type_:
            return self.out.value(node, "cast", (VARIADIC,), type_) if type_[0] == "*" else ()
        if len(operands) == 1:
            return self._convert(node, operands[0], type_)
        if first[0] == "*" and first != type_:
            return self._atomic(operands, type_)
        return self._each(operands)

    def _atomic(self, operands: list[Node], type_: str) -> Nodes:
        """Whatever the operation, it loads from and stores to what its first operand points at."""
        pointer = self.decayed(operands[0])
        cell = tuple("*" + value for value in self.values(operands[0]))
        for operand in operands[1:]:
            values = self.values(operand)
            if self.decayed(operand) == pointer:
                others = tuple("*" + value for value in values)
                self.out.flow(others, cell)
                self.out.flow(cell, others)
            elif self.decayed(operand) == pointer[1:]:
                self.out.flow(values, cell)
        return cell if type_ == pointer[1:] else ()

    def condition(self, node: Node, sense: str = "") -> None:
        operator = operator_of(self.out, without_conversions(node))
        values = self.values(node)
        tests_itself = operator in _COMPARISONS or operator in ("!", "&&", "||")
        if not tests_itself and (values or self.constant(node) is None):
            self.out.value(node, "test", values, "i4", sense)

    def _unary(self, node: Node, type_: str) -> Nodes:
        operator, out = operator_of(self.out, node), self.out
        if not node.operands:
            return ()
        operand = node.operands[0]
        if operator == "&":
            return self.address(operand, type_)
        if operator == "!":
            self.condition(operand, "!")
            return ()
        if operator in ("++", "--"):
            slots, type_ = self.slots(operand), self.decayed(node)
            if type_[0] == "*":
                moved = self._stride(node) * (1 if operator == "++" else -1)
                out.flow(out.value(node, "shift", slots, type_, operator[0], moved), slots)
            elif type_[0] == "i":
                out.flow(out.value(node, "math", slots, type_, operator[0], 1), slots)
            return slots if type_[0] in "*i" else ()
        values = self.values(operand)
        if operator in ("-", "~") and values:
            return out.value(node, "math", values, type_, "negate")
        return values

    def _binary(self, node: Node, type_: str) -> Nodes:
        operator, out = operator_of(self.out, node), self.out
        left, right = node.children
        if operator == ",":
            self.values(left)
            return self.values(right)
        if operator in ("&&", "||"):
            self.condition(left)
            self.condition(right)
            return ()
        if operator in _COMPARISONS:
            known = self.constant(right)
            known = self.constant(left) if known is None else known
            out.value(node, "test", self._each([left, right]), type_, operator, known)
            return ()
        if operator == "=" and out.evaluated and out.types.has_trailing_array(type_):
            objects = self._base(left) + self._base(without_conversions(right))
            layout_uses.record_assignment(out, node, type_, objects)
            return ()
        if operator == "=":
            values = self.values(right)
            out.flow(values, self.slots(left))
            return values
        if node.kind == kinds.COMPOUND_ASSIGNMENT:
            slots = self.slots(left)
            result = self._arithmetic(node, slots, left, right, operator[:-1])
            out.flow(result, slots)
            return result
        if self.decayed(right)[0] == "*" and self.decayed(left)[0] != "*":
            left, right = right, left
        return self._arithmetic(node, self.values(left), left, right, operator)

    def _arithmetic(self, node: Node, first: Nodes, left: Node, right: Node, sign: str) -> Nodes:
        type_ = self.decayed(node)
        if type_[0] == "*":
            return self._shift(node, first, type_, right, sign)
        operands = first + self.values(right)
        if not operands or type_[0] != "i":
            return ()
        if self.decayed(left)[0] == "*":
            return self.out.value(node, "difference", operands, type_)
        constant = self.constant(right)
        if constant is None and sign in "+*&|":
            constant = self.constant(left)
        return self.out.value(node, "math", operands, type_, sign, constant)

    def _call(self, node: Node, type_: str) -> Nodes:
        out = self.out
        if not node.operands:
            return ()
        callee, *rest = node.operands
        name = without_conversions(callee)
        while name.kind == kinds.UNARY and operator_of(out, name) in "*&" and name.operands:
            name = without_conversions(name.operands[0])
        declaration = self.clang.getCursorReferenced(name.cursor)
        is_direct = name.kind == kinds.NAME and declaration.kind == kinds.FUNCTION
        function = out.function_name(declaration) if is_direct else ""
        if function.startswith("__sync_") and rest:
            return self._atomic(rest, type_)
        pointer = () if is_direct else self.values(callee)
        arguments = tuple(map(self._argument, rest))
        if not out.evaluated:
            return ()
        if is_direct and function not in self._signatures:
            declared = self.clang.getCursorType(declaration)
            self._signatures[function] = out.types.signature(declared)
        site = out.syntax.site(name.cursor)
        result = out.temporary(site, type_)
        signature, start = self._signatures.get(function), None
        if not is_direct:
            signature, start = self._signature_behind(callee), out.syntax.start(node.cursor)
        call = Call(result, function, pointer, arguments, type_, site, out.function, signature)
        out.facts.append(replace(call, if_null=out.if_null, start=start))
        return (result,) if type_[0] in "*i" else ()

    def _signature_behind(self, callee: Node) -> Signature:
        type_ = self.clang.getCursorType(callee.cursor)
        function = self.clang.getPointeeType(type_)
        if not function.kind:
            canonical = self.clang.getCanonicalType(type_)
            function = self.clang.getPointeeType(canonical)
            function = function if function.kind else canonical
        return self.out.types.signature(function)

    def _argument(self, node: Node) -> Argument:
        type_ = self.decayed(node)
        read_only = type_[0] == "*" and self.out.types.points_at_const(node.cursor)
        return Argument(self.values(node), type_, self.constant(node), read_only)
