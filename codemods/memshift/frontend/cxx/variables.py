"""Where C++ variables live: references and lambdas put more of them in memory than C does."""

from memshift.frontend import kinds
from memshift.frontend.cxx.preparation import VARIABLES
from memshift.frontend.cxx.scopes import digest
from memshift.frontend.cxx.symbols import Symbols, of_type
from memshift.frontend.libclang import Cursor
from memshift.frontend.lowering import Declaration, Place
from memshift.frontend.syntax import Node
from memshift.ir.declarations import Symbol
from memshift.ir.ops import NOTHING, Global, Value
from memshift.ir.types import VOID, Array, Struct, Type, as_value, pointer_to

_PREFIXES = ("=", "++", "--")


class Variables(Symbols):
    def begin(self, nodes: list[Node]) -> None:
        self.this = NOTHING
        self.this_class: Type | None = None
        """In a lambda, that of the method around it."""
        self.captures: dict[Node, list[Node]] = {}
        self.captured: set[int] = set()
        self.declared = {node.declaration for node in nodes if node.kind in VARIABLES}
        self._globals: dict[Symbol, Value] = {}
        super().begin(nodes)

    def find_variables(self, nodes: list[Node]) -> None:
        super().find_variables(nodes)
        if any(node.kind == kinds.TRY for node in nodes):
            self.in_memory.update(self.writes)
        names = [n for n in nodes if n.kind == kinds.NAME and n.declaration in self.declared]
        self.in_memory.update(name.declaration for name in names if self._may_be_bound(name))
        self.in_memory.difference_update(n.declaration for n in names if self.is_reference(n))

    def _may_be_bound(self, name: Node) -> bool:
        """Whether a reference may come to stand for the variable."""
        node, user = name, name.parent
        while _gives_back(user) and user.children[0] is node:
            node, user = user, user.parent
        if user.kind == kinds.UNEXPOSED and self.type_of(user) is not VOID:
            # A value that is loaded is not const. A copy will do for one that never changes.
            written = self.clang.getCanonicalType(self.clang.getCursorType(user.cursor))
            return name.declaration in self.writes and self.clang.isConstQualifiedType(written) == 1
        if user.kind == kinds.RETURN:
            return True
        is_discarded = user.kind in kinds.STATEMENTS or self.type_of(user) is VOID
        if user.kind == kinds.SIZE_OF or user.operator in ("x++", "x--"):
            return False
        if user.operator == ",":
            return user.children[-1] is node and user.parent.kind not in kinds.STATEMENTS
        return (
            user.kind in (kinds.CALL, kinds.INITIALIZER_LIST, kinds.UNEXPOSED) or not is_discarded
        )

    def is_reference(self, node: Node) -> bool:
        """Of the variable that a node declares or names. A structured binding is one."""
        declared = self.named(node)
        if declared.kind == kinds.OTHER_DECLARATION:
            return declared.symbol is None
        if declared.type is not as_value(declared.type) or declared.kind not in VARIABLES:
            return False
        declaration = self.clang.getCursorReferenced(node.cursor)
        return self.types.is_reference(self.clang.getCursorType(declaration))

    def declaration(self, cursor: Cursor) -> Declaration:
        declared = super().declaration(cursor)
        if declared.kind != kinds.OTHER_DECLARATION or declared.symbol:
            return declared
        parent = self.scopes.parent(cursor)
        if parent and parent.kind in (*kinds.CALLABLES, kinds.FUNCTION_TEMPLATE):
            return declared._replace(type=pointer_to(declared.type))
        return declared._replace(symbol=self.symbol(cursor))

    def global_place(self, symbol: Symbol, type_: Type, node: Node) -> Place:
        if symbol not in self._globals:
            out = self.out
            value = self._globals[symbol] = out.new(pointer_to(type_))
            out.ops.append(Global(value, out.current, symbol, type_, self.site(node)))
        return Place(type_, self._globals[symbol])

    def variable(self, node: Node) -> Place:
        """What a lambda captures is one global, whether it is copied or not."""
        key = node.declaration
        if key in self.declared and key not in self.captured:
            return super().variable(node)
        declared = self.named(node)
        is_object = isinstance(declared.type, (Struct, Array))
        if declared.symbol or (is_object and key in self.declared):
            return super().variable(node)
        shared = self.capture_of(node)
        return Place(declared.type, self.read(shared, node)) if is_object else shared

    def capture_of(self, node: Node) -> Place:
        """For a struct or an array, it holds the address."""
        _, name, type_, _, site = self.named(node)
        which = f"{site.offset}.{site.spelled_offset}.{digest(repr(type_))}"
        return self.global_place(Symbol(name, site.path, "lambda", which), as_value(type_), node)

    def shared_this(self, class_: Type, node: Node) -> Place:
        return self.global_place(of_type("this", class_), pointer_to(class_), node)

    def this_value(self, node: Node) -> Value:
        if self.this or self.this_class is None:
            return self.this
        return self.read(self.shared_this(self.this_class, node), node)


def _gives_back(node: Node) -> bool:
    """In C++ an assignment designates its target."""
    return node.kind == kinds.COMPOUND_ASSIGNMENT or node.operator in _PREFIXES
