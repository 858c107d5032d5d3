"""Variables and their initializers to operations."""

import re
from abc import ABC
from collections import deque

from memshift.frontend import kinds
from memshift.frontend.calls import Calls
from memshift.frontend.lowering import Place
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Record, Symbol
from memshift.ir.ops import NOTHING, Call, Value
from memshift.ir.types import VOID, Array, Struct, Type, element_of

_CLEANUP = re.compile(r"cleanup\((\w+)\)")


class Initializers(Calls, ABC):
    def declare_variable(self, node: Node) -> None:
        declared, operands = self.named(node), node.operands
        self.note_variable(node, f"the variable `{declared.name}`")
        initializer = None
        if (
            operands
            and self.clang.Cursor_getVarDeclInitializer(node.cursor).kind in kinds.EXPRESSIONS
        ):
            initializer = operands.pop()
        if isinstance(declared.type, Array) and declared.type.count is None and not initializer:
            for bound in operands:
                self.value(bound)
        else:
            self.unevaluated(operands)
        for child in node.children:
            if child.kind in kinds.DECLARATIONS:
                self.declare_other(child)
        if initializer:
            self.initialize_variable(node, initializer)
        elif not declared.symbol and self.types.has_trailing_array(declared.type):
            self.variable(node)  # here, so that a jump past its declaration shows
        if not declared.symbol and any(child.kind in kinds.ATTRIBUTES for child in node.children):
            self._clean_up(node)

    def initialize_variable(self, node: Node, initializer: Node) -> None:
        self.initialize(self.variable(node), initializer)

    def declare_other(self, node: Node) -> None:
        if node.kind in kinds.CLASSES:
            self.types.struct(node.cursor)
        self.unevaluated(node.operands)
        for child in node.children:
            if child.kind in kinds.DECLARATIONS:
                self.declare_other(child)

    def _clean_up(self, node: Node) -> None:
        """`__attribute__((cleanup(f)))` is a call that the tree does not show."""
        printed = self.clang.text(self.clang.getCursorPrettyPrinted(node.cursor, None))
        for name in _CLEANUP.findall(printed):
            callee, address = (
                self.static_functions.get(name, Symbol(name)),
                self.variable(node).base,
            )
            self.emit(Call(NOTHING, self.out.current, callee, NOTHING, (address,), self.site(node)))

    def initialize(self, place: Place, node: Node) -> None:
        if node.kind != kinds.INITIALIZER_LIST:
            if not isinstance(place.type, Array) or node.bare().kind != kinds.STRING:
                self.write(place, self.value(node), node)
            return
        items = deque(node.operands)
        self._fill(place, items, node, braced=True)
        for extra in items:
            self.value(extra)

    def _fill(
        self, place: Place, items: deque[Node], node: Node, braced: bool, position: int = 0
    ) -> None:
        """Takes the items that belong to one object. All of an array's elements are one place."""
        type_, record = place.type, self.types.record(place.type)
        if not isinstance(type_, Array) and record is None:
            if items:
                self.initialize(place, items.popleft())
            return
        base = self.address_of(place, node)
        parts = self.parts_of(record, base, node) if record else []
        while items:
            if self.is_designated(items[0]):
                if not braced:
                    return
                position = self._designated(Place(type_, base), items) + 1
                continue
            if isinstance(type_, Array) and (braced or position < (type_.count or len(items))):
                self._fill_part(Place(type_.element, base), items)
            elif position < (1 if record and record.is_union else len(parts)) and parts:
                self._fill_part(parts[position], items)
            else:
                return
            position += 1

    def parts_of(self, record: Record, base: Value, node: Node) -> list[Place]:
        """In the order in which a list gives them values."""
        named = [f for f in record.fields if f.name.isidentifier() or not f.bit_field]
        return [Place(field.type, base, field) for field in named]

    def is_aggregate(self, type_: Type) -> bool:
        return isinstance(type_, (Array, Struct))

    def _fill_part(self, part: Place, items: deque[Node]) -> None:
        item, count = items[0], len(items)
        is_whole = item.kind == kinds.INITIALIZER_LIST or self.type_of(item) is part.type
        is_text = isinstance(part.type, Array) and item.bare().kind == kinds.STRING
        is_text = is_text and element_of(part.type) is element_of(self.type_of(item.bare()))
        if not (is_whole or is_text) and self.is_aggregate(part.type):
            self._fill(part, items, item, braced=False)
        if len(items) == count:
            self.initialize(part, items.popleft())

    def is_designated(self, node: Node) -> bool:
        return node.kind == kinds.UNEXPOSED and self.type_of(node) is VOID

    def _designated(self, whole: Place, items: deque[Node]) -> int:
        """Returns the position of the part that the designator starts with.

        The items after it go on from there, in the innermost object first.
        """
        item = items.popleft()
        *designators, value = item.children
        place, path = whole, list[tuple[Place, int]]()
        for designator in designators:
            is_field = designator.kind == kinds.FIELD_NAME
            if is_field and (field := self.types.field_named_by(designator)):
                for step in (*self.path_to(place.type, field.owner), field):
                    record, base = self.types.record(place.type), self.address_of(place, item)
                    fields = [p.field for p in self.parts_of(record, base, item)] if record else []
                    path.append(
                        (Place(place.type, base), fields.index(step) if step in fields else 0)
                    )
                    place = Place(step.type, base, step)
                continue
            self.unevaluated([designator] if designator.kind in kinds.EXPRESSIONS else [])
            if isinstance(place.type, Array) and not self._ends_range(designator, item):
                base = self.address_of(place, item)
                path.append((Place(place.type, base), designator.constant or 0))
                place = Place(place.type.element, base)
        items.appendleft(value)
        self._fill_part(place, items)
        for outer, position in reversed(path[1:]):
            self._fill(outer, items, item, braced=False, position=position + 1)
        return path[0][1] if path else 0

    def _ends_range(self, index: Node, item: Node) -> bool:
        """GNU's `[a ... b]` has the children of `[a][b]`."""
        if index is item.children[0]:
            return False
        start = self.syntax.start(index.cursor)
        if start.spelled_path not in self.tree:
            return False
        return self.tree[start.spelled_path].token_before(start.spelled_offset).text.endswith(b".")
