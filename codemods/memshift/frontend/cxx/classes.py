"""What a class has besides its fields: bases, methods, and code that runs without being named."""

from collections import defaultdict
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
        self._by_name: dict[str, list[Cursor]] = defaultdict(list)
        self._unfinished: set[Type] = set()
        self._standard: dict[Type, bool] = {}

    def note_function(self, function: Cursor) -> None:
        """libclang lists what is instantiated at file scope, and not in its class."""
        parent, types = self._scopes.parent(function), self._types
        self._by_name[self._syntax.name(function)].append(function)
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
                self._unfinished.add(type_)
                self._known[type_] = self._describe(type_, definition)
                self._unfinished.remove(type_)
        return self._known[type_]

    def _describe(self, type_: Struct, definition: Cursor) -> Class:
        clang, syntax = self._clang, self._syntax
        members = written = syntax.children(definition)
        pattern = clang.getSpecializedCursorTemplate(definition)
        if not members and pattern.kind in kinds.DECLARATIONS:
            written = syntax.children(clang.getCursorDefinition(pattern))
        friends = (f for m in members if m.kind == kinds.FRIEND for f in syntax.children(m))
        methods = {
            clang.getCanonicalCursor(method).declaration: method
            for method in (*self._outside[type_], *members, *friends)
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
            self._bases(type_, definition, written),
            [method for method in methods.values() if not self.is_memberwise(method)],
            any(member.kind == kinds.CONSTRUCTOR for member in own),
            any(member.kind == kinds.DESTRUCTOR for member in own),
            [field for field in fields if self._has_default(field)],
        )

    def _bases(self, derived: Struct, definition: Cursor, written: list[Cursor]) -> list[Type]:
        """Those of a template are read from its text. For one that depends on it, any that fits."""
        found: list[Type] = []
        for base in (member for member in written if member.kind == kinds.BASE):
            type_ = self._types.of_cursor(base)
            if type_ is not UNKNOWN:
                found.append(type_)
                continue
            names = [c for c in self._syntax.children(base) if c.kind == kinds.TEMPLATE_NAME]
            if names:
                candidates = self._types.instances_of(self._syntax.name(names[0]))
            else:
                candidates = list(map(self._types.of, self._types.arguments(definition)))
            found += [each for each in candidates if self._fits_in(each, derived)]
        return list(dict.fromkeys(found))

    def _fits_in(self, part: Type, whole: Struct) -> bool:
        inner, outer = self._types.record(part), self._types.record(whole)
        if inner is None or outer is None or inner.size > outer.size:
            return False
        pending = [part]
        for type_ in pending:
            class_, record = self.of(type_), self._types.record(type_)
            if type_ in self._unfinished:  # no class holds itself
                return False
            held = [element_of(field.type) for field in record.fields] if record else []
            pending += [t for t in (*held, *(class_.bases if class_ else ())) if t not in pending]
        return True

    def _has_default(self, field: Node) -> bool:
        """Only one that may hold an address matters. Other expressions are bounds and widths."""
        operands = field.operands
        return bool(operands) and operands[-1].kind not in (kinds.INTEGER, kinds.FLOATING)

    def parts(self, class_: Class) -> list[Class]:
        """Its bases and members, as far as they are the project's classes."""
        record = self._types.record(class_.type)
        held = [field.type for field in record.fields] if record else []
        return [part for type_ in (*class_.bases, *held) if (part := self.of(type_))]

    def call_operators(self, type_: Type) -> list[Cursor]:
        class_ = self.of(type_)
        methods = class_.methods if class_ else []
        return [method for method in methods if self._syntax.name(method) == "operator()"]

    def overloads(self, name: Cursor) -> list[Cursor]:
        """The functions that a name may stand for, where the tree has not resolved it."""
        clang = self._clang
        listed = [
            clang.getOverloadedDecl(name, i) for i in range(clang.getNumOverloadedDecls(name))
        ]
        found = [each for each in listed if each.kind in kinds.CALLABLES]
        is_template = any(each.kind == kinds.FUNCTION_TEMPLATE for each in listed)
        return found + (self._by_name[self._syntax.name(name)] if is_template else [])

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
        can_override = method.kind in (kinds.METHOD, kinds.CONVERSION)
        return self._syntax.overridden(method) if can_override else []
