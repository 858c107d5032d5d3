"""libclang's types as the IR's, and the layouts of the structs among them."""

from memshift.core.sites import Site
from memshift.frontend import kinds, libclang
from memshift.frontend.libclang import CONTINUE, Cursor, FieldVisitor
from memshift.frontend.syntax import Node, Syntax
from memshift.ir.declarations import Field, Record, Signature
from memshift.ir.types import (
    SIZE,
    UNKNOWN,
    VOID,
    Array,
    Code,
    Floating,
    Integer,
    Pointer,
    Struct,
    Type,
    element_of,
    is_byte,
    pointer_to,
    target_of,
)

_UNSIGNED_BYTE = Integer(1, False)


class Types:
    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._clang = syntax.clang
        self._known: dict[int, Type] = {0: UNKNOWN}
        self._sizes: dict[tuple[int, bool], int] = {}
        self._constness: dict[int, bool] = {}
        self._pointee_names: dict[int, tuple[str, ...]] = {}
        self._signatures: dict[int, Signature] = {}
        self._structs: dict[int, Struct] = {}
        self._definitions: dict[Struct, Cursor] = {}
        self._records: dict[Struct, Record] = {}
        self._fields: dict[int, Field] = {}

    def of_node(self, node: Node) -> Type:
        return self._known.get(node.row[2]) or self.of_cursor(node.cursor)

    def of_cursor(self, cursor: Cursor) -> Type:
        return self.of(self._clang.getCursorType(cursor))

    def of(self, type_: libclang.Type) -> Type:
        known = self._known.get(type_.identity)
        if known is None:
            known = self._known[type_.identity] = self._convert(self._clang.getCanonicalType(type_))
        return known

    def of_parameter(self, type_: libclang.Type) -> Type:
        """libclang reports a parameter's type as written, before arrays and functions decay."""
        written = self.of(type_)
        return pointer_to(written) if isinstance(written, (Array, Code)) else written

    def _convert(self, type_: libclang.Type) -> Type:
        clang, kind = self._clang, type_.kind
        if kind in kinds.OBJECTS:
            return SIZE
        if kind in kinds.POINTERS:
            return pointer_to(self.of(clang.getPointeeType(type_)))
        if kind in kinds.FUNCTIONS:
            parameters = tuple(map(self.of_parameter, self.parameters(type_)))
            return Code(self.of(clang.getResultType(type_)), parameters, self.is_variadic(type_))
        if kind in kinds.ARRAYS:
            count = clang.getArraySize(type_)
            return Array(self.of(clang.getArrayElementType(type_)), count if count >= 0 else None)
        if kind in kinds.INTEGERS or kind == kinds.ENUMERATION:
            return Integer(max(0, clang.Type_getSizeOf(type_)), kind not in kinds.UNSIGNED)
        if kind in kinds.FLOATS:
            return Floating(clang.Type_getSizeOf(type_))
        if kind == kinds.RECORD:
            return self.struct(clang.getTypeDeclaration(type_))
        if kind == kinds.ATOMIC:
            return self.of(clang.Type_getValueType(type_))
        return VOID if kind == kinds.VOID else UNKNOWN

    def size_of(self, node: Node, of_target: bool = False) -> int:
        """Of an expression, or of what it points at. 0 if it is not a constant."""
        key = (node.row[2], of_target)
        if key not in self._sizes:
            clang = self._clang
            type_ = clang.getCanonicalType(clang.getCursorType(node.cursor))
            if of_target:
                is_array = type_.kind in kinds.ARRAYS
                type_ = (clang.getArrayElementType if is_array else clang.getPointeeType)(type_)
            size = 1 if type_.kind == kinds.VOID else clang.Type_getSizeOf(type_)
            self._sizes[key] = max(0, size)
        return self._sizes[key]

    def is_boolean(self, node: Node) -> bool:
        if self.of_node(node) is not _UNSIGNED_BYTE:
            return False
        type_ = self._clang.getCanonicalType(self._clang.getCursorType(node.cursor))
        return bool(type_.kind == kinds.BOOLEAN)

    def is_object(self, node: Node) -> bool:
        """Of Objective-C."""
        return (
            self._clang.getCanonicalType(self._clang.getCursorType(node.cursor)).kind
            in kinds.OBJECTS
        )

    def may_be_va_list(self, node: Node) -> bool:
        """It is a `char *`, a struct, or an array of one struct."""
        type_ = self.of_node(node)
        inner = element_of(target_of(type_) or type_)
        if isinstance(inner, Struct):
            return "va_list" in inner.name
        return isinstance(type_, Pointer) and (inner is VOID or is_byte(inner))

    def parameters(self, function: libclang.Type) -> list[libclang.Type]:
        count = self._clang.getNumArgTypes(function)
        return [self._clang.getArgType(function, index) for index in range(count)]

    def is_variadic(self, function: libclang.Type) -> bool:
        prototyped = self._clang.getCanonicalType(function).kind == kinds.PROTOTYPED
        return prototyped and bool(self._clang.isFunctionTypeVariadic(function))

    def spelling(self, type_: libclang.Type) -> str:
        return self._clang.text(self._clang.getTypeSpelling(type_))

    def signature(self, callee: Node) -> Signature:
        """Of a function, or of what a pointer calls."""
        if callee.row[2] not in self._signatures:
            clang = self._clang
            written = clang.getCursorType(callee.cursor)
            canonical = clang.getCanonicalType(written)
            pointees = (clang.getPointeeType(each) for each in (written, canonical))
            function = next((each for each in pointees if each.kind), written)
            self._signatures[callee.row[2]] = Signature(
                self.spelling(clang.getResultType(function)),
                tuple(map(self.spelling, self.parameters(function))),
                self.is_variadic(function),
            )
        return self._signatures[callee.row[2]]

    def pointee_names(self, node: Node) -> tuple[str, ...]:
        if node.row[2] not in self._pointee_names:
            clang = self._clang
            pointer = clang.getCursorType(node.cursor)
            pointees = (clang.getPointeeType(t) for t in (pointer, clang.getCanonicalType(pointer)))
            names = (self.spelling(clang.getUnqualifiedType(t)) for t in pointees if t.kind)
            self._pointee_names[node.row[2]] = tuple(dict.fromkeys(names))
        return self._pointee_names[node.row[2]]

    def points_at_const(self, node: Node) -> bool:
        if node.row[2] not in self._constness:
            clang = self._clang
            pointer = clang.getCanonicalType(clang.getCursorType(node.cursor))
            target = pointer if pointer.kind in kinds.ARRAYS else clang.getPointeeType(pointer)
            self._constness[node.row[2]] = bool(clang.isConstQualifiedType(target))
        return self._constness[node.row[2]]

    def struct(self, declaration: Cursor) -> Struct:
        if declaration.declaration not in self._structs:
            self._structs[declaration.declaration] = self._identify(declaration)
        return self._structs[declaration.declaration]

    def _identify(self, declaration: Cursor) -> Struct:
        syntax = self._syntax
        definition = self._clang.getCursorDefinition(declaration)
        if definition.kind not in kinds.CLASSES:
            return Struct(syntax.name(declaration), "", "")
        site, name = syntax.site(definition), syntax.name(definition)
        if name.isidentifier():
            type_ = Struct(name, site.path, self._distinction(definition, site))
        else:
            type_ = Struct("", site.path, f"{site.offset}.{site.spelled_offset}")
        self._definitions[type_] = definition
        return type_

    def _distinction(self, definition: Cursor, site: Site) -> str:
        return str(site.offset) if self._in_function(definition) else ""

    def _in_function(self, definition: Cursor) -> bool:
        parent = self._clang.getCursorSemanticParent(definition)
        while parent.kind in kinds.CLASSES:
            parent = self._clang.getCursorSemanticParent(parent)
        return bool(parent.kind in kinds.CALLABLES)

    def _scope(self, definition: Cursor) -> str | None:
        """In C, a struct inside another belongs to the file."""
        return None

    def record(self, type_: Type) -> Record | None:
        if not isinstance(type_, Struct) or type_ not in self._definitions:
            return None
        if type_ not in self._records:
            self._records[type_] = self._describe(type_, self._definitions[type_])
        return self._records[type_]

    def has_trailing_array(self, type_: Type) -> bool:
        record = self.record(type_)
        return record is not None and record.last_field is not None

    def all_records(self) -> list[Record]:
        """Every record met so far, and those that their fields lead to."""
        while pending := [type_ for type_ in self._definitions if type_ not in self._records]:
            for type_ in pending:
                self.record(type_)
        return list(self._records.values())

    def field(self, declaration: Cursor) -> Field | None:
        if declaration.kind == kinds.FIELD and declaration.declaration not in self._fields:
            owner = self._clang.getCursorSemanticParent(declaration)
            self._describe(self.struct(owner), owner)
        return self._fields.get(declaration.declaration)

    def field_named_by(self, node: Node) -> Field | None:
        known = self._fields.get(node.row[3])
        return known or self.field(self._clang.getCursorReferenced(node.cursor))

    def fields_of(self, definition: Cursor) -> list[Cursor]:
        cursors: list[Cursor] = []

        def visit(cursor: Cursor, _: object) -> int:
            cursors.append(cursor)
            return CONTINUE

        clang = self._clang
        clang.Type_visitFields(clang.getCursorType(definition), FieldVisitor(visit), None)
        return cursors

    def _tag(self, definition: Cursor) -> str:
        keyword, _, tag = self.spelling(self._clang.getCursorType(definition)).partition(" ")
        return tag if keyword in ("struct", "union") and tag.isidentifier() else ""

    def _describe(self, owner: Struct, definition: Cursor) -> Record:
        clang, cursors = self._clang, self.fields_of(definition)
        is_union, fields = definition.kind == kinds.UNION, []
        last_field, bound, element_size = None, None, 0
        for index, cursor in enumerate(cursors):
            type_ = written = clang.getCursorType(cursor)
            if type_.kind == kinds.UNEXPOSED_TYPE:  # as `counted_by` makes it
                type_ = clang.getCanonicalType(type_)
            trailing = index == len(cursors) - 1 and type_.kind in kinds.ARRAYS and not is_union
            if trailing:
                written = clang.getArrayElementType(type_)
                last_field, element_size = self._syntax.site(cursor), clang.Type_getSizeOf(written)
                bound = clang.getArraySize(type_) if clang.getArraySize(type_) >= 0 else None
            name = self._syntax.name(cursor)
            field = self._fields[cursor.declaration] = Field(
                owner,
                name if name.isidentifier() else f"<{index}>",
                self.of(type_),
                self.spelling(written),
                clang.Cursor_getOffsetOfField(cursor) // 8,
                max(0, clang.Type_getSizeOf(type_)),
                clang.Type_getAlignOf(written),
                bool(clang.Cursor_isBitField(cursor)),
                is_union,
                trailing,
            )
            fields.append(field)
        whole = clang.getCursorType(definition)
        return Record(
            type=owner,
            tag=self._tag(definition),
            is_union=is_union,
            size=clang.Type_getSizeOf(whole),
            alignment=clang.Type_getAlignOf(whole),
            fields=tuple(fields),
            site=self._syntax.start(definition),
            last_field=last_field,
            bound=bound,
            element_size=element_size,
            in_function=self._in_function(definition),
            scope=self._scope(definition),
            in_class=self._clang.getCursorSemanticParent(definition).kind in kinds.CLASSES,
        )
