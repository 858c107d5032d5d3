"""Declarations, statements and initializers to facts."""

import re

from memshift.facts import (
    Argument,
    Call,
    Fact,
    Field,
    Function,
    Nodes,
    Signature,
    Span,
    Value,
    stored_type,
)
from memshift.frontend import kinds
from memshift.frontend.expressions import Expressions
from memshift.frontend.syntax import Node

_CLEANUP = re.compile(r"cleanup\((\w+)\)")
_TESTING = (kinds.IF, kinds.SWITCH, kinds.WHILE, kinds.DO, kinds.FOR)


def _null_tested(facts: list[Fact]) -> Nodes:
    tests = (fact for fact in facts if isinstance(fact, Value) and fact.operation == "test")
    return tuple(t.operands[0] for t in tests if t.detail in ("!", "==") and len(t.operands) == 1)


class Declarations(Expressions):
    def top_level(self, node: Node, path: str, span: Span) -> None:
        out = self.out
        out.function, out.scope = "", "@" + path
        has_body = (
            node.kind == kinds.FUNCTION
            and node.children[-1:]
            and (node.children[-1].kind == kinds.BLOCK)
        )
        if has_body:
            out.function = out.scope = out.function_name(node.cursor)
            self._function(node, span)
            return
        before = len(out.facts)
        self.statement(node)
        if len(out.facts) > before:
            out.facts.append(Function("", out.syntax.site(node.cursor), span))

    def _function(self, node: Node, span: Span) -> None:
        out, clang = self.out, self.clang
        type_ = clang.getCursorType(node.cursor)
        result = out.types.of(clang.getResultType(type_))
        out.typed("r:" + out.function, result)
        count = clang.Cursor_getNumArguments(node.cursor)
        parameters = [clang.Cursor_getArgument(node.cursor, index) for index in range(count)]
        for index, parameter in enumerate(parameters):
            declared = out.types.of_parameter(clang.getCursorType(parameter))
            out.named_instance(declared, parameter, "a parameter passed by value")
            if declared[0] in "*i":
                passed = out.typed(f"p:{index}:{out.function}", declared)
                out.flow((passed,), (out.variable(parameter),))
        names = tuple(map(out.syntax.name, parameters))
        site, variadic = out.syntax.site(node.cursor), out.types.is_variadic(type_)
        written = tuple(out.types.spelling(clang.getCursorType(each)) for each in parameters)
        signature = Signature(out.types.spelling(clang.getResultType(type_)), written, variadic)
        body = (s for s in node.children[-1].children if s.kind != kinds.DECLARATION_STATEMENT)
        first = next((out.syntax.start(statement.cursor) for statement in body), None)
        out.facts.append(
            Function(out.function, site, span, names, result, variadic, signature, first)
        )
        self.statement(node.children[-1])

    def statement(self, node: Node) -> Nodes:
        """Returns the value of the last expression, for `({ ... })`."""
        kind = node.kind
        if kind in kinds.EXPRESSIONS:
            return self.values(node)
        if kind == kinds.VARIABLE:
            self._variable(node)
        elif kind in kinds.DECLARATIONS or kind == kinds.STATIC_ASSERT:
            self._other_declaration(node)
        elif kind == kinds.RETURN:
            for value in node.operands:
                self.out.flow(self.values(value), ("r:" + self.out.function,))
        elif kind == kinds.ASSEMBLY:
            self.opaque(node)
        elif kind in _TESTING:
            self._control(node)
        else:
            last: Nodes = ()
            for child in node.children:
                last = self.statement(child)
            return last
        return ()

    def _control(self, node: Node) -> None:
        # libclang leaves out a `for` loop's missing clauses, so any clause may be the test.
        count = len(node.children)
        tests = {kinds.DO: [count - 1], kinds.FOR: range(count - 1)}.get(node.kind, [0])
        out, outer = self.out, self.out.if_null
        for index, child in enumerate(node.children):
            before = len(out.facts)
            if index in tests and child.kind in kinds.EXPRESSIONS:
                self.condition(child)
            else:
                self.statement(child)
            is_if = node.kind == kinds.IF and index == 0
            out.if_null = outer + _null_tested(out.facts[before:]) if is_if else outer

    def _other_declaration(self, node: Node) -> None:
        if node.kind in (kinds.STRUCT, kinds.UNION):
            self.out.types.record_name(node.cursor)
        self.unevaluated(node.operands)
        for child in node.children:
            if child.kind in kinds.DECLARATIONS:
                self._other_declaration(child)

    def _variable(self, node: Node) -> None:
        out, type_ = self.out, self.type_of(node)
        out.named_instance(type_, node.cursor, f"the variable `{out.syntax.name(node.cursor)}`")
        slot = out.variable(node.cursor)
        initializer = self.clang.Cursor_getVarDeclInitializer(node.cursor)
        operands = node.operands
        if operands and initializer.kind in kinds.EXPRESSIONS:
            self.initialize(slot, type_, operands.pop())
        self.unevaluated(operands)
        for child in node.children:
            if child.kind in kinds.DECLARATIONS:
                self._other_declaration(child)
        if type_[0] == "*" and any(child.kind in kinds.ATTRIBUTES for child in node.children):
            self._cleanup(node, slot, "*" + type_)

    def _cleanup(self, node: Node, slot: str, pointer: str) -> None:
        """`__attribute__((cleanup(f)))` is a call that the tree does not show."""
        out = self.out
        printed = self.clang.text(self.clang.getCursorPrettyPrinted(node.cursor, None))
        for name in _CLEANUP.findall(printed):
            argument = Argument(out.value(node, "object", (), pointer, slot), pointer)
            site, callee = out.syntax.site(node.cursor), out.static_functions.get(name, name)
            result = out.temporary(site, "void")
            out.facts.append(Call(result, callee, (), (argument,), "void", site, out.function))

    def initialize(self, slot: str, type_: str, node: Node) -> None:
        if node.kind != kinds.INITIALIZER_LIST:
            values = self.values(node)
            if stored_type(type_)[0] == "{":
                self._scatter(values, self.decayed(node), stored_type(type_))
            elif node.bare().kind != kinds.STRING or type_[0] != "[":
                self.out.flow(values, (slot,))
            return
        record = self.out.types.record(type_)
        fields = (
            [f for f in record.fields if not (f.bit_field and f.name[0] == "<")] if record else []
        )
        position, in_step = 0, True
        for child in node.operands:
            if self._is_designated(child):
                position = self._designated(slot, type_, child, fields) + 1
            elif not record:
                self.initialize(slot, type_.removeprefix("["), child)
            elif in_step and position < len(fields) and self._fits(fields[position], child):
                field = fields[position]
                self.initialize(self._slot_of(field, type_), field.type, child)
                position += 1
            else:
                in_step = False
                self._scatter(self.values(child), self.decayed(child), type_)

    def _slot_of(self, field: Field, record: str) -> str:
        return self.out.typed(f"f:{field.name}:{record}", field.type)

    def _is_designated(self, node: Node) -> bool:
        return node.kind == kinds.UNEXPOSED and self.type_of(node) == "void"

    def _fits(self, field: Field, node: Node) -> bool:
        """False where braces are left out, so that one initializer is not one field."""
        braced = node.kind == kinds.INITIALIZER_LIST
        return braced or field.type[0] not in "[{" or self.type_of(node) == field.type

    def _designated(self, slot: str, type_: str, node: Node, fields: list[Field]) -> int:
        *designators, value = node.children
        names = [field.name for field in fields]
        position = len(names)
        for designator in designators:
            if designator.kind == kinds.FIELD_NAME:
                declaration = self.clang.getCursorReferenced(designator.cursor)
                slot, name, _, _ = self.out.field(declaration)
                type_ = self.out.types.of_cursor(declaration)
                if designator is designators[0] and name in names:
                    position = names.index(name)
            else:
                type_ = type_.removeprefix("[")
        self.initialize(slot, type_, value)
        return position

    def _scatter(self, values: Nodes, value_type: str, record_type: str) -> None:
        """Store into every field, however deep, that could be the one meant."""
        record = self.out.types.record(record_type) if values else None
        for field in record.fields if record else ():
            stored = stored_type(field.type)
            if stored == value_type or (stored == "*void" and value_type[0] == "*"):
                self.out.flow(values, (self._slot_of(field, record_type),))
            elif stored[0] == "{":
                self._scatter(values, value_type, stored)
