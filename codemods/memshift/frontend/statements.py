"""Statements to basic blocks, and whole declarations to functions."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import takewhile

from memshift.core.sites import Span
from memshift.frontend import kinds
from memshift.frontend.expressions import is_lvalue
from memshift.frontend.initializers import Initializers
from memshift.frontend.ssa import Variable
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Signature, Symbol
from memshift.ir.functions import Function
from memshift.ir.ops import NOTHING, Opaque, Return, Value
from memshift.ir.types import VOID, Code, Integer, Pointer, Struct, Type, as_value


@dataclass
class _Exits:
    """Of a loop, or of a `switch`, which has the block and the value that its cases test."""

    switch: tuple[int, Value] | None = None
    has_default: bool = False
    breaks: list[int] = field(default_factory=list)
    continues: list[int] = field(default_factory=list)


class Statements(Initializers):
    def begin(self, nodes: list[Node]) -> None:
        super().begin(nodes)
        self.result: Type = VOID
        self._nodes = nodes
        self._exits: list[_Exits] = []
        self._labels: dict[int, int] = {}
        self._named_labels: set[tuple[int, int]] | None = None
        """Each with the kind of node that names it."""
        self._has_assembly_goto = False

    def top_level(self, nodes: list[Node], span: Span) -> Function | None:
        """None for a declaration that holds nothing of interest."""
        self.begin(nodes)
        node = nodes[-1]
        if node.kind == kinds.FUNCTION and node.children and node.children[-1].kind == kinds.BLOCK:
            return self._define(node, span)
        self.statement(node)
        return self.finish(None, node, span) if self.out.ops or self.out.layout_uses else None

    def finish(self, symbol: Symbol | None, node: Node, span: Span) -> Function:
        out = self.out
        for block in self._labels.values():
            out.seal(block)
        ops = [*out.ops, *out.phis]
        return Function(
            symbol, self.site(node), span, out.types, out.constants, ops, out.blocks,
            out.layout_uses, self.variables,
        )  # fmt: skip

    def _define(self, node: Node, span: Span) -> Function:
        body, type_, parameters = node.children[-1], self.type_of(node), self.parameters_of(node)
        self.result = type_.result if isinstance(type_, Code) else VOID
        values = tuple(map(self.bind_parameter, parameters))
        self.statement(body)
        self.leave(NOTHING, body)
        function = self.finish(self.named(node).symbol, node, span)
        function.parameters, function.result = values, self.result
        self.describe(function, node, parameters, body)
        return function

    def parameters_of(self, node: Node) -> list[Node]:
        """The tree lacks those of an old-style definition."""
        clang, cursor = self.clang, node.cursor
        count = clang.Cursor_getNumArguments(cursor)
        written = [child for child in node.children if child.kind == kinds.PARAMETER]
        if count < 0 or count == len(written):
            return written
        return [self.syntax.tree(clang.Cursor_getArgument(cursor, i)) for i in range(count)]

    def describe(self, function: Function, node: Node, parameters: list[Node], body: Node) -> None:
        clang, types = self.clang, self.types
        function.parameter_names = tuple(self.named(each).name for each in parameters)
        written = clang.getCursorType(node.cursor)
        function.signature = Signature(
            types.spelling(clang.getResultType(written)),
            tuple(types.spelling(clang.getCursorType(each.cursor)) for each in parameters),
            types.is_variadic(written),
        )
        statements = (s for s in body.children if s.kind != kinds.DECLARATION_STATEMENT)
        function.first_statement = next((self.syntax.start(s.cursor) for s in statements), None)

    def bind_parameter(self, parameter: Node) -> Value:
        type_ = self.named(parameter).type
        self.note_variable(parameter, "a parameter passed by value")
        self.unevaluated(parameter.operands)
        value = self.out.new(as_value(type_))
        self.write(self.variable(parameter), value, parameter)
        return value

    def leave(self, value: Value, node: Node) -> None:
        out = self.out
        if not out.current or out.is_reached(out.current):
            self.emit(Return(NOTHING, out.current, value, self.site(node)))
        out.join([])

    def statement(self, node: Node) -> Value:
        kind, out = node.kind, self.out
        if kind in kinds.EXPRESSIONS:
            return self.value(node)
        match kind:
            case kinds.VARIABLE:
                self.declare_variable(node)
            case kinds.IF:
                self.branch(node.children[0], node.children[1:])
            case kinds.RETURN:
                self.leave(self.returned(node.operands[0]) if node.operands else NOTHING, node)
            case kinds.FOR:
                self._for(node)
            case kinds.WHILE:
                self.loop(node, node.children[-2], node.children[-1], None)
            case kinds.DO:
                self._do(node)
            case kinds.SWITCH:
                self._switch(node)
            case kinds.CASE | kinds.DEFAULT | kinds.LABEL:
                return self._labelled(node)
            case kinds.BREAK if self._exits:
                self._exits[-1].breaks.append(out.current)
                out.join([])
            case kinds.CONTINUE:
                for exits in [each for each in self._exits if each.switch is None][-1:]:
                    exits.continues.append(out.current)
                out.join([])
            case kinds.GOTO if node.children:
                out.go_to(self._label(node.children[0]))
                out.join([])
            case kinds.COMPUTED_GOTO:
                self.value(node.children[0])
                out.go_to(self._label(None))
                out.join([])
            case kinds.ASSEMBLY:
                self._assembly(node)
            case _ if kind in kinds.OTHER_TRIES:
                start = out.current  # what the body assigns to is in memory
                for part in node.children:
                    out.join([out.current, out.block([start])])
                    self.statement(part)
            case _ if kind in kinds.DECLARATIONS or kind == kinds.STATIC_ASSERT:
                self.declare_other(node)
            case _:
                last = NOTHING
                for child in node.children:
                    last = self.statement(child)
                return last
        return NOTHING

    def _assembly(self, node: Node) -> None:
        """The tree does not say which operands are outputs, nor where an `asm goto` may go."""
        out, values = self.out, []
        for operand in node.operands:
            if is_lvalue(operand) and isinstance(
                type_ := self.type_of(operand), (Pointer, Integer)
            ):
                place = self.place(operand)
                values.append(self.read(place, operand))
                made = Opaque(out.new(type_), out.current, (), self.site(node))
                self.write(place, self.emit(made), operand)
            else:
                values.append(self.value(operand))
        self.emit(Opaque(NOTHING, out.current, tuple(values), self.site(node)))
        if self._may_jump(node):
            for label in (each for each in self.jump_targets if each.kind == kinds.LABEL):
                out.go_to(self._label(label))
            out.current = out.block([out.current])

    def _may_jump(self, assembly: Node) -> bool:
        site = self.site(assembly)
        if site.spelled_path not in self.tree:
            return True
        words = (each.text for each in self.tree[site.spelled_path].tokens(site.spelled_offset))
        return any(b"goto" in word for word in takewhile(lambda word: word != b"(", words))

    def returned(self, node: Node) -> Value:
        if isinstance(self.result, Struct):
            return self.copied(self.value(node), self.result, node)
        return self.converted(self.value(node), self.result, node)

    def branch(self, test: Node, branches: list[Node]) -> None:
        out, ends = self.out, []
        for index, starts in enumerate(self.condition(test)):
            out.join(starts)
            for each in branches[index : index + 1]:
                self.statement(each)
            ends.append(out.current)
        out.join(ends)

    def _for(self, node: Node) -> None:
        *clauses, body = node.children
        present = [True] * 3 if len(clauses) == 3 else self._written_clauses(node)
        if sum(present) != len(clauses):
            self._loop_of_unknown_shape(node, clauses, body)
            return
        start, test, step = (clauses.pop(0) if each else None for each in present)
        if start:
            self.statement(start)
        self.loop(node, test, body, step)

    def _written_clauses(self, loop: Node) -> list[bool]:
        """libclang leaves out a `for` loop's missing clauses, so the text has to tell."""
        site = self.site(loop)
        if site.spelled_path not in self.tree:
            return [False] * 3
        present, depth = [False], 0
        for token in self.tree[site.spelled_path].tokens(site.spelled_offset + len(b"for")):
            depth += (token.text == b"(") - (token.text == b")")
            if depth == 0:
                break
            if depth == 1 and token.text == b";":
                present.append(False)
            elif depth > 1 or token.text != b"(":
                present[-1] = True
        return present if len(present) == 3 else [False] * 3

    def _loop_of_unknown_shape(self, node: Node, clauses: list[Node], body: Node) -> None:
        """Any part may run, in any order."""
        out, head, exits = self.out, self._enter_loop(node), _Exits()
        self._exits.append(exits)
        for part in (*clauses, body):
            out.current = out.block([head])
            self.statement(part)
            out.jump(out.current, head)
        self._leave_loop(head, exits.continues, [out.block([head])])

    def _enter_loop(self, node: Node) -> int:
        out, first, last = self.out, node.first_index, node.index

        def may_change(variable: Variable) -> bool:
            writes = self.writes.get(variable, [])
            at = bisect_left(writes, first)
            return at < len(writes) and writes[at] < last

        head = out.open_block(None if self._is_jumped_into(first, last) else may_change)
        out.jump(out.current, head)
        out.current = head
        return head

    def _is_jumped_into(self, first: int, last: int) -> bool:
        targets = self.jump_targets
        inside = (bisect_left(targets, at, key=lambda node: node.index) for at in (first, last))
        for node in targets[slice(*inside)]:
            while node.kind not in (kinds.LABEL, kinds.SWITCH) and node.parent is not node:
                node = node.parent
            if node.kind == kinds.LABEL or node.index > last:
                return True
        return False

    def _leave_loop(self, head: int, again: list[int], done: list[int]) -> None:
        out = self.out
        for block in again:
            if out.is_reached(block):
                out.jump(block, head)
        out.seal(head)
        out.join(done + self._exits.pop().breaks)

    def loop(self, node: Node, test: Node | None, body: Node, step: Node | None) -> None:
        out, head, exits = self.out, self._enter_loop(node), _Exits()
        self._exits.append(exits)
        is_endless = test is None or (test.kind == kinds.INTEGER and bool(test.constant))
        held, failed = ([out.block([head])], []) if is_endless or not test else self.condition(test)
        out.join(held)
        self.statement(body)
        out.join([out.current, *exits.continues])
        if step:
            self.statement(step)
        self._leave_loop(head, [out.current], failed)

    def _do(self, node: Node) -> None:
        out, exits, (body, test) = self.out, _Exits(), node.children
        runs_once = test.kind == kinds.INTEGER and test.constant == 0
        head = 0 if runs_once else self._enter_loop(node)
        self._exits.append(exits)
        out.current = out.block([head]) if head else out.current
        self.statement(body)
        out.join([out.current, *exits.continues])
        if runs_once:
            out.join([out.current, *self._exits.pop().breaks])
        else:
            self._leave_loop(head, *self.condition(test))

    def _switch(self, node: Node) -> None:
        out, (*heads, body) = self.out, node.children
        values = [self.statement(head) for head in heads]
        exits = _Exits((out.current, values[-1] if values else NOTHING))
        self._exits.append(exits)
        start = out.current
        out.join([])
        self.statement(body)
        self._exits.pop()
        out.join([out.current, *exits.breaks, *([] if exits.has_default else [out.block([start])])])

    def _labelled(self, node: Node) -> Value:
        out = self.out
        while node.kind in (kinds.CASE, kinds.DEFAULT, kinds.LABEL) and node.children:
            switches = (each for each in reversed(self._exits) if each.switch)
            if node.kind == kinds.LABEL:
                self._enter_label(node)
            elif (exits := next(switches, None)) and exits.switch:
                self.unevaluated(node.children[:-1])
                exits.has_default |= node.kind == kinds.DEFAULT
                entry = out.block([exits.switch[0]], exits.switch[1])
                if node.kind == kinds.CASE:
                    out.blocks[entry].label = node.children[0].bare().constant
                out.join([entry, out.current])
            node = node.children[-1]
        return self.statement(node)

    def _enter_label(self, node: Node) -> None:
        """One that no plain `goto` names has all its predecessors now, and needs few phis."""
        out, key = self.out, self._key_of(node)
        if self._named_labels is None:
            uses = (n for n in self._nodes if n.kind in (kinds.GOTO, kinds.LABEL_ADDRESS))
            self._named_labels = {(n.kind, self._key_of(n.children[0])) for n in uses if n.children}
            jumps = (n for n in self._nodes if n.kind == kinds.ASSEMBLY and self._may_jump(n))
            self._has_assembly_goto = any(jumps)
        is_taken = (kinds.LABEL_ADDRESS, key) in self._named_labels
        if is_taken:
            out.join([out.current, out.block([self._label(None)])])
        if self._has_assembly_goto or (kinds.GOTO, key) in self._named_labels:
            block = self._label(node)
            out.go_to(block)
            out.current = block

    def _key_of(self, label: Node) -> int:
        """With `__label__`, names can repeat."""
        cursor = label.cursor
        is_use = label.kind != kinds.LABEL
        return int((self.clang.getCursorReferenced(cursor) if is_use else cursor).statement)

    def _label(self, node: Node | None) -> int:
        """None is where every computed `goto` goes first."""
        key = self._key_of(node) if node else 0
        if key not in self._labels:
            self._labels[key] = self.out.open_block()
        return self._labels[key]
