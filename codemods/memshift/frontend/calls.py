"""Calls to operations."""

import re
from abc import ABC
from functools import cached_property

from memshift.frontend import kinds
from memshift.frontend.expressions import Expressions
from memshift.frontend.syntax import Node
from memshift.ir.ops import NOTHING, Call, Value
from memshift.ir.types import VOID, Pointer, Struct, as_value

_NO_RETURN = re.compile(r"\b_*[Nn]oreturn")
_BUILT_IN_ENDS = ("__builtin_unreachable", "__builtin_trap")


class Calls(Expressions, ABC):
    def call(self, node: Node) -> Value:
        operands, out = node.operands, self.out
        if not operands:
            return NOTHING
        callee, *rest = operands
        name = self.callee_name(callee)
        declared = self.named(name) if name.kind in (kinds.NAME, kinds.MEMBER) else None
        symbol = declared.symbol if declared and declared.kind == kinds.FUNCTION else None
        if symbol and symbol.name.startswith("__sync_") and rest:
            return self.atomic(node, rest)
        pointer = NOTHING if symbol else self.value(callee)
        arguments = tuple([self.argument(each) for each in rest])
        read_only = tuple([
            index
            for index, each in enumerate(rest)
            if isinstance(out.types[arguments[index]], Pointer) and self.types.points_at_const(each)
        ])  # fmt: skip
        type_ = self.type_of(node)
        value = NOTHING if type_ is VOID else out.new(as_value(type_))
        site, signature = self.site(name), self.types.signature(name if symbol else callee)
        start = None if symbol else self.syntax.start(node.cursor)
        through = declared.name if declared and not symbol else ""
        self.emit(
            Call(value, out.current, symbol, pointer, arguments, site, signature, read_only,
                 start, through)
        )  # fmt: skip
        if symbol and self.evaluated and self.never_returns(name):
            out.join([])
        return value

    def callee_name(self, callee: Node) -> Node:
        name = callee.bare()
        while name.kind == kinds.UNARY and name.operator in ("*", "&") and name.operands:
            name = name.operands[0].bare()
        return name

    def argument(self, node: Node) -> Value:
        value, type_ = self.value(node), self.type_of(node)
        return self.copied(value, type_, node) if isinstance(type_, Struct) else value

    @cached_property
    def _ending(self) -> dict[int, bool]:
        return {}

    def never_returns(self, name: Node) -> bool:
        if name.declaration not in self._ending:
            clang = self.clang
            function = clang.getCanonicalCursor(clang.getCursorReferenced(name.cursor))
            text = self.types.spelling(clang.getCursorType(name.cursor))
            if clang.Cursor_hasAttrs(function) and text.startswith("void ("):
                text = (
                    clang.text(clang.getCursorPrettyPrinted(function, None)).partition("{")[0]
                    + text
                )
            is_built_in = self.named(name).name in _BUILT_IN_ENDS
            # One in a parameter's type is about a callback.
            is_marked = bool(_NO_RETURN.search(text)) and "(*" not in text
            self._ending[name.declaration] = is_built_in or is_marked
        return self._ending[name.declaration]
