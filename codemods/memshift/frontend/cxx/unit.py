"""Read a C++ unit. It is read whole, since its text does not name all that it calls."""

from collections.abc import Iterator
from ctypes import c_void_p

from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.frontend import flatten, kinds
from memshift.frontend.cxx.functions import FUNCTIONS, Functions, body_of
from memshift.frontend.cxx.objective import CxxBodies
from memshift.frontend.cxx.preparation import Preparation, Prepared
from memshift.frontend.cxx.scopes import digest
from memshift.frontend.libclang import Cursor
from memshift.frontend.objc.bodies import has_body
from memshift.frontend.objc.members import declare_members
from memshift.frontend.reader import Request, TopLevel, UnitReader
from memshift.frontend.syntax import Node, nodes_of
from memshift.ir.declarations import Name, Prototype
from memshift.ir.functions import Function, Problem, Reading
from memshift.ir.types import VOID, Code, pointer_to, structs_in

_TYPE_NAMES = (kinds.TYPEDEF, kinds.ALIAS)
_LEFT_OUT = "libclang does not show the statement in these parentheses: move it before them"


class CxxReader(UnitReader):
    def __init__(self, request: Request, tree: SourceTree, unit: c_void_p) -> None:
        super().__init__(request, tree, unit)
        self._lowering = (CxxBodies if request.has_blocks else Functions)(self.syntax, tree)
        self._preparation = Preparation(self.syntax, tree)
        self._types, self._scopes = self._lowering.types, self._lowering.scopes
        self._declared: set[int] = set()
        self._lowered: set[int] = set()
        self._prepared: list[Cursor] = []

    def read(self) -> Reading:
        lowering, found = self._lowering, list(self._declarations(None, None))
        if isinstance(lowering, CxxBodies):
            declare_members(self, lowering, found)
        functions = [top.node for top in found if top.node.kind in FUNCTIONS]
        for node in functions:
            if node.kind in kinds.CALLABLES:
                lowering.classes.note_function(node.cursor)
            is_free = node.kind in (kinds.FUNCTION, kinds.FUNCTION_TEMPLATE)
            if is_free and not self._scopes.is_instantiated(node.cursor):
                lowering.overloads[self.syntax.name(node.cursor)].add(node.declaration)
        for node in functions:
            if node.kind == kinds.FUNCTION and (symbol := lowering.symbol(node.cursor)).path:
                lowering.static_functions[symbol.name] = symbol
        for top in found:
            self._lower(top.node.cursor, top)
        self._lower_classes()
        self._add_obstacles()
        for cursor in self._prepared if self.reading.problems else ():
            self.note_understood(nodes_of(flatten.flatten(cursor)[0]))
        self.reading.records = self._types.all_records()
        self.reading.borrowers = frozenset(lowering.borrowers)
        return self.reading

    def _declarations(self, scope: Cursor | None, around: TopLevel | None) -> Iterator[TopLevel]:
        """Each with the outermost text around it, before which a twin may be defined.

        libclang lists instantiations here too.
        """
        for top in self.declarations(scope):
            outer = around if around and around.path == top.path else top
            if top.node.kind == kinds.LINKAGE:
                yield from self._declarations(top.node.cursor, around)
            elif top.node.kind == kinds.NAMESPACE:
                yield from self._declarations(top.node.cursor, outer)
            else:
                yield top._replace(span=outer.span)

    def _prepare(self, cursor: Cursor) -> tuple[Prepared, int]:
        rows, text = flatten.flatten(cursor)
        prepared = self._preparation.prepare(nodes_of(rows)[-1])
        self._prepared.append(cursor)
        self.reading.problems += [Problem(s.path, s.offset, _LEFT_OUT) for s in prepared.left_out]
        return prepared, text

    def _lower(self, outermost: Cursor, top: TopLevel) -> None:
        pending = [(outermost, False)]
        for cursor, in_pattern in pending:
            if cursor.declaration in self._lowered:
                continue
            self._lowered.add(cursor.declaration)
            prepared, text = self._prepare(cursor)
            node, is_pattern = prepared.nodes[-1], in_pattern or self._scopes.is_pattern(cursor)
            pending += [(inner, is_pattern) for inner in prepared.nested]
            function, body = self._lowering.lower(prepared, top.span), body_of(node)
            start = self.syntax.start(body.cursor) if body else None
            if function and start and is_pattern:
                self.reading.patterns[start] = function
            elif function:
                self._add(function, top, text)
                self.reading.instantiated.update([start] if start else [])
            if node.kind in FUNCTIONS:
                self._declare_function(node, top, is_pattern)
            for each in (
                prepared.nodes if node.kind not in FUNCTIONS and not has_body(node) else [node]
            ):
                self._note_name(each, top.path)

    def _add(self, function: Function, top: TopLevel, text: int) -> None:
        """One text is another function in each instantiation."""
        self.add(function, top, int(digest(f"{text}{function.symbol}"), 16))

    def _declare_function(self, node: Node, top: TopLevel, is_pattern: bool) -> None:
        clang, cursor, types = self.syntax.clang, node.cursor, self._types
        function = clang.getCanonicalType(clang.getCursorType(cursor))
        type_, owner = types.of(function), self._scopes.class_of(cursor)
        if not isinstance(type_, Code):
            return
        this = (pointer_to(types.of_cursor(owner)),) if owner else ()
        read_only = (0,) * bool(clang.CXXMethod_isConst(cursor)) + tuple(
            index
            for index, parameter in enumerate(types.parameters(function), len(this))
            if clang.isConstQualifiedType(clang.getPointeeType(parameter))
        )
        type_ = Code(type_.result, this + type_.parameters, type_.variadic)
        prototype = Prototype(self._lowering.symbol(cursor), top.path, type_, read_only)
        self.reading.prototypes.append(prototype)
        if not is_pattern and node.declaration not in self._declared:
            self._declared.add(node.declaration)
            for index, caller in enumerate(self._lowering.unseen_callers(cursor)):
                caller.digest = int(digest(f"{index}{prototype.symbol}"), 16)
                self.reading.functions.append(caller)

    def _note_name(self, node: Node, path: str) -> None:
        """Code under an inactive `#if` can reach a header through it."""
        if node.kind not in (kinds.FIELD, kinds.VARIABLE, *_TYPE_NAMES, *FUNCTIONS):
            return
        clang, cursor, names = self.syntax.clang, node.cursor, self.reading.names
        name, own = self.syntax.name(cursor), self._types.of_node(node)
        if not name.isidentifier():
            return
        if node.kind in _TYPE_NAMES:
            names.append(Name(name, path, own, "typedef"))
        elif node.kind == kinds.VARIABLE:
            is_defined = clang.Cursor_hasVarDeclExternalStorage(cursor) != 1
            is_defined |= bool(clang.isCursorDefinition(cursor))
            names.append(Name(name, path, own, "variable" if is_defined else "extern"))
        if any(map(self._lowering.classes.is_standard, structs_in(own))):
            held = self._lowering.reach.of(clang.getCursorType(cursor)).values
            names += [Name(name, path, each, "extern") for each in held if structs_in(each)]

    def _lower_classes(self) -> None:
        """Each of these can lead to more classes."""
        lowering = self._lowering
        met, exposed = 0, 0
        while met < len(lowering.obstacles.classes) or exposed < len(lowering.exposed):
            for class_ in lowering.obstacles.classes[met:]:
                met += 1
                for field in class_.initialized:
                    prepared, text = self._prepare(field.cursor)
                    path, span = self.syntax.span(field.cursor)
                    top = TopLevel(field, path, span, True, False)
                    self._add(lowering.field_default(class_, prepared), top, text)
                    for cursor in prepared.nested:
                        self._lower(cursor, top)
            for type_ in list(lowering.exposed)[exposed:]:
                exposed += 1
                if given := lowering.classes.of(type_):
                    self.reading.functions.append(lowering.library_use(given))

    def _add_obstacles(self) -> None:
        if uses := self._lowering.obstacles.of_classes:
            site = Site.at(self.request.path, 0)
            blocks = self._lowering.out.blocks[:1]
            self.reading.functions.append(
                Function(None, site, (0, 0), [VOID], {}, [], blocks, uses, [])
            )
