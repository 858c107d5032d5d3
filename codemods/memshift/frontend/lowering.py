"""What lowering one declaration keeps track of: its variables, and the places that they name."""

import re
from collections import defaultdict
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.frontend import kinds
from memshift.frontend.libclang import Cursor
from memshift.frontend.ssa import Builder, Variable
from memshift.frontend.syntax import Node, Syntax
from memshift.frontend.types import Types
from memshift.ir.declarations import Field, Symbol
from memshift.ir.layout_uses import Instance
from memshift.ir.ops import NOTHING, Cast, Copy, Global, Load, Local, Member, Op, Store, Value
from memshift.ir.types import (
    VOID,
    VOID_POINTER,
    Array,
    Code,
    Floating,
    Integer,
    Pointer,
    Struct,
    Type,
    as_value,
    element_of,
    pointer_to,
)

_RETURNS_TWICE = re.compile(r"_*(builtin_)?((sig)?setjmp(_cancel|ex)?|vfork|getcontext)")
_ASSIGNING = ("=", "++", "--", "x++", "x--")


class Declaration(NamedTuple):
    kind: int
    name: str
    type: Type
    symbol: Symbol | None
    """For a function, or a variable with static storage."""
    site: Site


class Place(NamedTuple):
    """An lvalue: `base->field`, `*base`, or a local in SSA form."""

    type: Type
    base: Value
    field: Field | None = None
    variable: Variable = 0


class Lowering:
    def __init__(self, syntax: Syntax, tree: SourceTree, types: Types) -> None:
        self.syntax, self.clang, self.tree, self.types = syntax, syntax.clang, tree, types
        self.type_of, self.site = types.of_node, syntax.site_of
        self.static_functions: dict[str, Symbol] = {}
        self._declarations: dict[int, Declaration] = {}
        self.begin([])

    def begin(self, nodes: list[Node]) -> None:
        """Start on the tree that has these nodes."""
        self.out = Builder()
        self.evaluated = True
        self.variables: list[tuple[str, Value, int]] = []
        self.writes: dict[Variable, list[int]] = defaultdict(list)
        """The indices of the nodes that assign to each variable."""
        self.in_memory: set[Variable] = set()
        self.jump_targets: list[Node] = []
        self.addresses: dict[int, Value] = {}
        self._unchanging: dict[Variable, Value] = {}
        self.find_variables(nodes)

    def find_variables(self, nodes: list[Node]) -> None:
        returns_twice = False
        for node in nodes:
            kind = node.kind
            if kind in (kinds.UNARY, kinds.BINARY, kinds.COMPOUND_ASSIGNMENT) and node.children:
                target = node.children[0]
                if target.kind == kinds.UNARY and target.operator == "+":  # `__extension__`
                    target = target.children[0]
                if target.kind != kinds.NAME:
                    continue
                if kind == kinds.COMPOUND_ASSIGNMENT or node.operator in _ASSIGNING:
                    self.writes[target.declaration].append(node.index)
                elif kind == kinds.UNARY and node.operator == "&":
                    self.in_memory.add(target.declaration)
            elif kind in (kinds.LABEL, kinds.CASE, kinds.DEFAULT):
                self.jump_targets.append(node)
            elif kind == kinds.CALL and node.children:
                callee = node.children[0].bare()
                if callee.kind == kinds.NAME and _RETURNS_TWICE.fullmatch(self.named(callee).name):
                    returns_twice = True
            elif kind in kinds.OTHER_TRIES:
                returns_twice = True
            elif kind == kinds.ASSEMBLY:
                self.in_memory.update(child.declaration for child in node.children)
            elif kind in kinds.ATTRIBUTES:
                self.in_memory.add(node.parent.declaration)
        if returns_twice:
            self.in_memory.update(self.writes)

    def named(self, node: Node) -> Declaration:
        """What a node declares or names."""
        known = self._declarations.get(node.row[3])
        if known is None:
            known = self.declaration(self.clang.getCursorReferenced(node.cursor))
            if node.row[3]:
                self._declarations[node.row[3]] = known
        return known

    def declaration(self, cursor: Cursor) -> Declaration:
        clang, kind, symbol = self.clang, cursor.kind, None
        type_ = clang.getCursorType(cursor)
        converted = (
            self.types.of_parameter(type_) if kind == kinds.PARAMETER else self.types.of(type_)
        )
        if kind in kinds.CALLABLES or (
            kind == kinds.VARIABLE and clang.Cursor_hasVarDeclGlobalStorage(cursor) == 1
        ):
            symbol = self.symbol(cursor)
        return Declaration(
            kind, self.syntax.name(cursor), converted, symbol, self.syntax.site(cursor)
        )

    def symbol(self, declaration: Cursor) -> Symbol:
        clang, name = self.clang, self.syntax.name(declaration)
        linkage = clang.getCursorLinkage(declaration)
        if linkage == kinds.EXTERNAL_LINKAGE:
            return Symbol(name)
        first = clang.getCursorLocation(clang.getCanonicalCursor(declaration))
        path, offset = self.syntax.expanded_at(first)
        if linkage != kinds.NO_LINKAGE:
            return Symbol(name, path)
        function = self.syntax.name(clang.getCursorSemanticParent(declaration))
        return Symbol(name, path, function, str(offset))

    def emit(self, op: Op) -> Value:
        if self.evaluated:
            self.out.ops.append(op)
        return op.value

    def temporary(self, type_: Type, site: Site, name: str = "") -> Value:
        out = self.out
        out.ops.append(Local(out.new(pointer_to(type_)), out.current, name, type_, site))
        return out.ops[-1].value

    def variable(self, node: Node) -> Place:
        """The place of the variable that a node declares or names."""
        key, out = node.row[3], self.out
        if key in out.variable_types:
            return Place(out.variable_types[key], NOTHING, None, key)
        declared = self.named(node)
        type_ = declared.type
        if key not in self.addresses:
            if declared.symbol:
                value = self.addresses[key] = out.new(pointer_to(type_))
                out.ops.append(Global(value, out.current, declared.symbol, type_, self.site(node)))
            elif key in self.in_memory or isinstance(type_, (Array, Struct)):
                self.addresses[key] = self.temporary(type_, declared.site, declared.name)
            else:
                out.variable_types[key] = type_
                return Place(type_, NOTHING, None, key)
        return Place(type_, self.addresses[key])

    def address_of(self, place: Place, node: Node) -> Value:
        out = self.out
        if place.variable:
            return self.copied(self.read(place, node), place.type, node)
        if place.field is None:
            return place.base
        value = out.new(pointer_to(place.type))
        return self.emit(Member(value, out.current, place.base, place.field, self.site(node)))

    def read(self, place: Place, node: Node) -> Value:
        """An array, a function or a struct gives its address."""
        type_, base, field, variable = place
        out = self.out
        if variable:
            return self._unchanging.get(variable) or out.read(variable)
        if isinstance(type_, (Array, Struct, Code)) or type_ is VOID:
            return self.address_of(place, node)
        return self.emit(Load(out.new(type_), out.current, base, field, self.site(node)))

    def write(self, place: Place, value: Value, node: Node) -> Value:
        """Returns the value as it is stored."""
        type_, base, field, variable = place
        out = self.out
        if isinstance(type_, (Struct, Array)):
            target = self.address_of(place, node)
            self.emit(Copy(NOTHING, out.current, target, value, type_, self.site(node)))
            return target
        value = self.converted(value, type_, node)
        if not variable:
            self.emit(Store(NOTHING, out.current, base, field, value, type_, self.site(node)))
        elif self.evaluated:
            if variable in self.writes:
                out.write(variable, value)
            else:
                self._unchanging[variable] = value
            if value and isinstance(type_, Pointer):
                declared = self._declarations[variable]
                self.variables.append((declared.name, value, declared.site.offset))
        return value

    def copied(self, value: Value, type_: Type, node: Node) -> Value:
        """The address of a temporary that holds the value."""
        place = Place(type_, self.temporary(type_, self.site(node)))
        self.write(place, value, node)
        return place.base

    def converted(self, value: Value, type_: Type, node: Node) -> Value:
        out = self.out
        source = out.types[value]
        if source is type_ or not value or source is (type_ := as_value(type_)):
            return value
        number = out.constants.get(value)
        if isinstance(type_, Pointer):
            if number == 0:
                return out.constant(0, type_)
            is_named = source is VOID_POINTER and self.type_of(node) is type_
            names = self.types.pointee_names(node) if is_named else ()
            return self.emit(Cast(out.new(type_), out.current, value, self.site(node), names))
        if isinstance(type_, Floating) and isinstance(source, Integer) and number is None:
            self.emit(Cast(out.new(type_), out.current, value, self.site(node)))
        if not isinstance(type_, Integer) or not isinstance(source, (Integer, Pointer)):
            return NOTHING
        if isinstance(source, Integer) and source.size <= type_.size:
            return value
        if number is not None and 0 <= 2 * number < 256**type_.size:
            return value
        return self.emit(Cast(out.new(type_), out.current, value, self.site(node)))

    def note_instance(self, type_: Type, node: Node, what: str) -> None:
        """Of an object that is no variable of exactly a struct's type."""
        stored = element_of(type_)
        if self.evaluated and isinstance(stored, Struct) and self.types.has_trailing_array(stored):
            self.out.layout_uses.append(Instance(stored, self.site(node), what))

    def note_variable(self, node: Node, what: str) -> None:
        declared, clang = self.named(node), self.clang
        type_ = declared.type
        if not isinstance(type_, Struct) or not self.types.has_trailing_array(type_):
            self.note_instance(type_, node, "an array of them")
            return
        cursor, site = node.cursor, self.site(node)
        start = self.syntax.start(cursor) if node.kind == kinds.VARIABLE else None
        is_extern = clang.Cursor_hasVarDeclExternalStorage(cursor) == 1
        key, is_static = declared.symbol or declared.site, declared.symbol is not None
        self.out.layout_uses.append(
            Instance(type_, site, what, key, start, is_static, not is_extern)
        )
