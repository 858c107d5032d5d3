"""What a class has besides its fields: bases, methods, and code that runs without being named."""

from collections import defaultdict
from ctypes import POINTER, byref, c_uint
from dataclasses import dataclass

from memshift.frontend import kinds
from memshift.frontend.cxx.scopes import Scopes
from memshift.frontend.cxx.types import CxxTypes
from memshift.frontend.libclang import Cursor
from memshift.frontend.syntax import Node, Syntax
from memshift.ir.types import UNKNOWN, Struct, Type, element_of, target_of

# What the library's requirements name: of allocators, containers, locks and coroutines.
_REQUIRED = frozenset(
    {
        *("allocate", "allocate_at_least", "deallocate", "construct", "destroy", "swap"),
        *("select_on_container_copy_construction", "begin", "end", "rbegin", "rend", "data"),
        *("size", "empty", "front", "back", "insert", "push_back", "push_front", "pop_back"),
        *("pop_front", "emplace_back", "get", "lock", "try_lock", "unlock", "parse", "format"),
    }
)


@dataclass
class Class:
    """One that the project defines."""

    type: Struct
    definition: Cursor
    bases: list[Type]
    methods: list[Cursor]
    """Of a template, those that this unit instantiates."""
    has_constructor: bool
    has_destructor: bool
    initialized: list[Node]
    """The fields that have a default."""


class Classes:
    def __init__(self, syntax: Syntax, scopes: Scopes, types: CxxTypes) -> None:
        self._syntax, self._clang, self._scopes, self._types = syntax, syntax.clang, scopes, types
        self._known: dict[Type, Class | None] = {}
        self._outside: dict[Type, list[Cursor]] = defaultdict(list)
        self._standard: dict[Type, bool] = {}

    def note_function(self, function: Cursor) -> None:
        """libclang lists what is instantiated at file scope, and not in its class."""
        parent, types = self._scopes.parent(function), self._types
        if parent and parent.kind in kinds.CLASSES:
            self._outside[types.struct(parent)].append(function)
        elif self.is_called_unseen(function):
            for parameter in types.parameters(self._clang.getCursorType(function)):
                type_ = types.of(parameter)
                self._outside[target_of(type_) or type_].append(function)

    def is_standard(self, type_: Type) -> bool:
        if type_ not in self._standard:
            definition = self._types.definition(type_)
            self._standard[type_] = definition is not None and self._scopes.is_standard(definition)
        return self._standard[type_]

    def of(self, type_: Type) -> Class | None:
        """Or that of an array's elements."""
        type_ = element_of(type_)
        if type_ not in self._known:
            definition = self._types.definition(type_)
            self._known[type_] = None
            if isinstance(type_, Struct) and definition and self._scopes.is_ours(definition):
                self._known[type_] = self._describe(type_, definition)
        return self._known[type_]

    def _describe(self, type_: Struct, definition: Cursor) -> Class:
        clang, syntax = self._clang, self._syntax
        members = written = syntax.children(definition)
        pattern = clang.getSpecializedCursorTemplate(definition)
        if not members and pattern.kind in kinds.DECLARATIONS:
            written = syntax.children(clang.getCursorDefinition(pattern))
        methods = {
            clang.getCanonicalCursor(method).declaration: method
            for method in (*self._outside[type_], *members)
            if method.kind in kinds.CALLABLES and not self._scopes.is_pattern(method)
        }
        own = [
            member
            for member in (*written, *methods.values())
            if member.kind in (kinds.CONSTRUCTOR, kinds.DESTRUCTOR)
            and not clang.CXXMethod_isDefaulted(member)
        ]
        fields = map(syntax.tree, self._types.fields_of(definition))
        return Class(
            type_,
            definition,
            self._bases(definition, [each for each in written if each.kind == kinds.BASE]),
            [method for method in methods.values() if not self.is_memberwise(method)],
            any(member.kind == kinds.CONSTRUCTOR for member in own),
            any(member.kind == kinds.DESTRUCTOR for member in own),
            [field for field in fields if self._has_default(field)],
        )

    def _bases(self, definition: Cursor, written: list[Cursor]) -> list[Type]:
        """Those of a template are read from its text, where one that depends on it is unknown."""
        found: list[Type] = []
        for base in written:
            type_ = self._types.of_cursor(base)
            names = [c for c in self._syntax.children(base) if c.kind == kinds.TEMPLATE_NAME]
            if type_ is not UNKNOWN:
                found.append(type_)
            elif names:
                name = self._syntax.name(names[0])
                made = (t for t in list(self._outside) if isinstance(t, Struct) and t.name == name)
                found += [each for each in made if each is not self._types.struct(definition)]
            else:
                given = map(self._types.of, self._types.arguments(definition))
                found += [each for each in given if isinstance(each, Struct)]
        return found

    def _has_default(self, field: Node) -> bool:
        """Only one that may hold an address matters. Other expressions are bounds and widths."""
        operands = field.operands
        return bool(operands) and operands[-1].kind not in (kinds.INTEGER, kinds.FLOATING)

    def parts(self, class_: Class) -> list[Class]:
        """Its bases and members, as far as they are the project's classes."""
        record = self._types.record(class_.type)
        held = [field.type for field in record.fields] if record else []
        return [part for type_ in (*class_.bases, *held) if (part := self.of(type_))]

    def is_memberwise(self, function: Cursor) -> bool:
        """The compiler writes it."""
        return function.kind != kinds.FUNCTION and bool(self._clang.CXXMethod_isDefaulted(function))

    def is_called_unseen(self, function: Cursor) -> bool:
        """Whether code that is given an object of its class may call it, destructors aside."""
        name = self._syntax.name(function)
        if function.kind == kinds.CONSTRUCTOR or name in _REQUIRED:
            return True
        if name.startswith("operator"):
            return not name.startswith(("operator new", "operator delete"))
        return any(not self._scopes.is_ours(base) for base in self.overridden(function))

    def overridden(self, method: Cursor) -> list[Cursor]:
        if method.kind not in (kinds.METHOD, kinds.CONVERSION):
            return []
        bases, count = POINTER(Cursor)(), c_uint()
        self._clang.getOverriddenCursors(method, byref(bases), byref(count))
        found = [Cursor.from_buffer_copy(bases[index]) for index in range(count.value)]
        if found:
            self._clang.disposeOverriddenCursors(bases)
        return found
