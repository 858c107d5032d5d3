"""libclang's types as type strings, and the records among them as facts."""

from memshift.facts import Field, Record, Signature, Site
from memshift.frontend import kinds
from memshift.frontend.libclang import CONTINUE, Cursor, FieldVisitor, Type
from memshift.frontend.syntax import Node, Syntax

_NO_SEPARATORS = str.maketrans("{,", "(;")


class Types:
    def __init__(self, syntax: Syntax) -> None:
        self._syntax = syntax
        self._clang = syntax.clang
        self._strings: dict[int, str] = {}
        self._undescribed: dict[str, Cursor] = {}
        self._records: dict[str, Record] = {}

    def of_node(self, node: Node) -> str:
        if not node.type:
            node.type = self.of_cursor(node.cursor)
        return node.type

    def of_cursor(self, cursor: Cursor) -> str:
        return self.of(self._clang.getCursorType(cursor))

    def of(self, type_: Type) -> str:
        known = self._strings.get(type_.identity)
        if known is None:
            known = self._encode(self._clang.getCanonicalType(type_))
            self._strings[type_.identity] = known
        return known

    def of_parameter(self, type_: Type) -> str:
        """libclang reports a parameter's type as written, before arrays and functions decay."""
        written = self.of(type_)
        return {"[": "*" + written[1:], "(": "*" + written}.get(written[0], written)

    def _encode(self, type_: Type) -> str:
        clang, kind = self._clang, type_.kind
        if kind == kinds.POINTER:
            return "*" + self.of(clang.getPointeeType(type_))
        if kind in kinds.ARRAYS:
            return "[" + self.of(clang.getArrayElementType(type_))
        if kind in kinds.INTEGERS or kind == kinds.ENUMERATION:
            return f"i{max(0, clang.Type_getSizeOf(type_))}"
        if kind in kinds.FLOATS:
            return f"f{clang.Type_getSizeOf(type_)}"
        if kind == kinds.RECORD:
            return self.record_name(clang.getTypeDeclaration(type_))
        if kind in kinds.FUNCTIONS:
            parts = [clang.getResultType(type_), *self.parameters(type_)]
            return "(" + ",".join(map(self.of, parts))
        if kind == kinds.ATOMIC:
            return self.of(clang.Type_getValueType(type_))
        return "void" if kind == kinds.VOID else "?"

    def parameters(self, function: Type) -> list[Type]:
        count = self._clang.getNumArgTypes(function)
        return [self._clang.getArgType(function, index) for index in range(count)]

    def is_variadic(self, function: Type) -> bool:
        prototyped = self._clang.getCanonicalType(function).kind == kinds.PROTOTYPED
        return prototyped and bool(self._clang.isFunctionTypeVariadic(function))

    def spelling(self, type_: Type) -> str:
        return self._clang.text(self._clang.getTypeSpelling(type_))

    def signature(self, function: Type) -> Signature:
        return Signature(
            self.spelling(self._clang.getResultType(function)),
            tuple(map(self.spelling, self.parameters(function))),
            self.is_variadic(function),
        )

    def pointee_names(self, pointer: Type) -> str:
        clang = self._clang
        pointees = (clang.getPointeeType(t) for t in (pointer, clang.getCanonicalType(pointer)))
        return "|".join(self.spelling(clang.getUnqualifiedType(t)) for t in pointees if t.kind)

    def points_at_const(self, cursor: Cursor) -> bool:
        clang = self._clang
        pointer = clang.getCanonicalType(clang.getCursorType(cursor))
        is_array = pointer.kind in kinds.ARRAYS
        return bool(
            clang.isConstQualifiedType(pointer if is_array else clang.getPointeeType(pointer))
        )

    def record_name(self, declaration: Cursor) -> str:
        syntax = self._syntax
        definition = self._clang.getCursorDefinition(declaration)
        if definition.kind not in kinds.CLASSES:
            return f"{{{syntax.name(declaration)}@"
        site, name = syntax.site(definition), syntax.name(definition)
        if not name.isidentifier():
            name = f"<{site.offset}.{site.spelled_offset}>"
        else:
            name += self._distinction(definition, site)
        type_ = f"{{{name}@{site.path.translate(_NO_SEPARATORS)}"
        self._undescribed[type_] = definition
        return type_

    def _distinction(self, definition: Cursor, site: Site) -> str:
        """What tells it from other records of its name in its file."""
        return f"<{site.offset}>" if self._in_function(definition) else ""

    def _in_function(self, definition: Cursor) -> bool:
        parent = self._clang.getCursorSemanticParent(definition)
        while parent.kind in kinds.CLASSES:
            parent = self._clang.getCursorSemanticParent(parent)
        return bool(parent.kind in kinds.CALLABLES)

    def record(self, type_: str) -> Record | None:
        if type_ not in self._records and type_ in self._undescribed:
            self._records[type_] = self._describe(type_, self._undescribed[type_])
        return self._records.get(type_)

    def has_trailing_array(self, type_: str) -> bool:
        record = self.record(type_) if type_.startswith("{") else None
        return record is not None and record.last_field is not None

    def all_records(self) -> list[Record]:
        """Every record met so far, and those that their fields lead to."""
        while pending := self._undescribed.keys() - self._records.keys():
            for type_ in pending:
                self.record(type_)
        return list(self._records.values())

    def _field(self, cursor: Cursor, index: int, written: Type | None = None) -> Field:
        clang = self._clang
        type_ = clang.getCursorType(cursor)
        name = self._syntax.name(cursor)
        return Field(
            name=name if name.isidentifier() else f"<{index}>",
            type=self.of(type_),
            spelling=self.spelling(written or type_),
            offset=clang.Cursor_getOffsetOfField(cursor) // 8,
            size=max(0, clang.Type_getSizeOf(type_)),
            alignment=clang.Type_getAlignOf(written or type_),
            bit_field=bool(clang.Cursor_isBitField(cursor)),
        )

    def fields_of(self, definition: Cursor) -> list[Cursor]:
        clang = self._clang
        cursors: list[Cursor] = []

        def visit(cursor: Cursor, _: object) -> int:
            cursors.append(cursor)
            return CONTINUE

        clang.Type_visitFields(clang.getCursorType(definition), FieldVisitor(visit), None)
        return cursors

    def _tag(self, definition: Cursor) -> str:
        keyword, _, tag = self.spelling(self._clang.getCursorType(definition)).partition(" ")
        return tag if keyword in ("struct", "union") and tag.isidentifier() else ""

    def _describe(self, name: str, definition: Cursor) -> Record:
        clang = self._clang
        type_, cursors = clang.getCursorType(definition), self.fields_of(definition)
        fields = [self._field(cursor, index) for index, cursor in enumerate(cursors)]
        last = clang.getCursorType(cursors[-1]) if cursors else None
        if last and last.kind == kinds.UNEXPOSED_TYPE:  # as `counted_by` makes it
            last = clang.getCanonicalType(last)
        last_field, bound, element_size = None, None, 0
        if last and last.kind in kinds.ARRAYS and definition.kind != kinds.UNION:
            element = clang.getArrayElementType(last)
            fields[-1] = self._field(cursors[-1], len(fields) - 1, element)
            last_field, element_size = self._syntax.site(cursors[-1]), clang.Type_getSizeOf(element)
            bound = clang.getArraySize(last) if clang.getArraySize(last) >= 0 else None
        return Record(
            type=name,
            tag=self._tag(definition),
            is_union=definition.kind == kinds.UNION,
            size=clang.Type_getSizeOf(type_),
            alignment=clang.Type_getAlignOf(type_),
            fields=tuple(fields),
            site=self._syntax.start(definition),
            last_field=last_field,
            bound=bound,
            element_size=element_size,
            in_function=self._in_function(definition),
        )
