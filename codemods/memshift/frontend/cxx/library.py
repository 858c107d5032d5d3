"""Where the standard library keeps pointers, and whom it hands them to.

Its templates cannot look into a pointer that they are given as a value to keep. So each pointer
type has one slot, which stands for every container, pair and function object at once.
"""

from dataclasses import dataclass, field

from memshift.facts import Argument, Call, Nodes
from memshift.frontend import kinds
from memshift.frontend.cxx.recorder import CxxRecorder
from memshift.frontend.libclang import Cursor, Type
from memshift.frontend.syntax import Node

OWNERS = frozenset(
    {
        *("unique_ptr", "auto_ptr", "shared_ptr", "weak_ptr", "default_delete"),
        *("__shared_ptr", "__shared_ptr_access", "__weak_ptr"),
    }
)
_KEPT_INTEGER = "i8"


@dataclass
class Contents:
    """What the library can reach through a value of some type."""

    pointers: set[str] = field(default_factory=set)
    constructors: dict[int, Cursor] = field(default_factory=dict)
    """The project's."""
    shared: set[str] = field(default_factory=set)
    """The pointers that a `std::shared_ptr` holds."""

    def add(self, other: "Contents") -> None:
        self.pointers |= other.pointers
        self.constructors |= other.constructors
        self.shared |= other.shared


def is_own_deleter(out: CxxRecorder, deleter: Type) -> bool:
    """A class of the project's, or a function that knows what it frees."""
    deleter = out.clang.getCanonicalType(deleter)
    if deleter.kind in (kinds.POINTER, *kinds.REFERENCES):
        deleter = out.clang.getPointeeType(deleter)
    if deleter.kind == kinds.RECORD:
        return out.scopes.is_ours(out.clang.getTypeDeclaration(deleter))
    return any(out.types.of(each)[:2] == "*{" for each in out.types.parameters(deleter))


class Library:
    def __init__(self, out: CxxRecorder) -> None:
        self._out, self._clang, self._types = out, out.clang, out.types
        self._contents: dict[int, Contents] = {}
        self.borrowers: set[str] = set()

    def slot(self, type_: str) -> Nodes:
        can_hold_address = type_[0] == "*" or type_ == _KEPT_INTEGER
        return (self._out.typed(f"k:c++:{type_}", type_),) if can_hold_address else ()

    def keep(self, values: Nodes, type_: str) -> None:
        self._out.flow(values, self.slot(type_))

    def share(self, slots: Nodes, type_: str) -> None:
        self.keep(slots, type_)
        self._out.flow(self.slot(type_), slots)

    def supply(self, node: Node, type_: str) -> Nodes:
        """What the library may give as a value of this type, or as a reference."""
        inner = self.slot(type_[1:]) if type_[0] == "*" else ()
        address = self._out.value(node, "object", (), type_, inner[0]) if inner else ()
        return (self.slot(type_) if type_[0] == "*" else ()) + address

    def contents(self, type_: Type) -> Contents:
        type_ = self._clang.getCanonicalType(type_)
        if type_.identity not in self._contents:
            found = self._contents[type_.identity] = Contents()
            self._gather(type_, found)
        return self._contents[type_.identity]

    def _gather(self, type_: Type, found: Contents) -> None:
        clang, inner = self._clang, []
        if type_.kind in kinds.REFERENCES:
            inner = [clang.getPointeeType(type_)]
        elif type_.kind == kinds.POINTER:
            found.pointers.add(self._types.of(type_))
            pointee = clang.getPointeeType(type_)
            is_ours = pointee.kind == kinds.RECORD and not self._is_standard(pointee)
            inner = [] if is_ours else [pointee]
        elif type_.kind in kinds.ARRAYS:
            inner = [clang.getArrayElementType(type_)]
        elif type_.kind in kinds.FUNCTIONS:
            inner = [clang.getResultType(type_), *self._types.parameters(type_)]
        elif type_.kind == kinds.RECORD:
            inner = self._parts(clang.getTypeDeclaration(type_), found)
        for each in inner:
            found.add(self.contents(each))

    def _is_standard(self, record: Type) -> bool:
        return self._out.scopes.is_standard(self._clang.getTypeDeclaration(record))

    def _parts(self, record: Cursor, found: Contents) -> list[Type]:
        clang, syntax = self._clang, self._out.syntax
        parts = list(self._types.arguments(record))
        if not self._out.scopes.is_ours(record):
            if parts and syntax.name(record) in OWNERS:
                found.pointers.add("*" + self._types.of(parts[0]).lstrip("["))
                found.shared |= found.pointers if syntax.name(record) == "shared_ptr" else set()
            return parts
        definition = clang.getCursorDefinition(record)
        pattern = clang.getSpecializedCursorTemplate(record)
        members = syntax.children(definition) if definition.kind in kinds.CLASSES else []
        if not members and pattern.kind in kinds.DECLARATIONS:
            members = syntax.children(pattern)
        for member in members:
            if member.kind == kinds.CONSTRUCTOR and not self._out.scopes.is_pattern(member):
                found.constructors[member.declaration] = member
            if member.kind in (kinds.CONSTRUCTOR, kinds.FUNCTION_TEMPLATE, kinds.BASE) or (
                syntax.name(member) == "operator()"
            ):
                parts.append(clang.getCursorType(member))
        return parts

    def mix(self, node: Node, contents: Contents) -> None:
        """Within one call, the library converts pointers and constructs objects as it sees fit."""
        if "*void" in contents.pointers:
            for type_ in sorted(contents.pointers):
                if type_[:2] != "*(":
                    self._out.flow(self.slot(type_), self.slot("*void"))
        for constructor in contents.constructors.values():
            self.may_call(node, constructor)

    def may_call(self, node: Node, function: Cursor) -> None:
        """A function of the project's, which is called where we do not see it."""
        out, clang = self._out, self._clang
        name, type_ = out.function_name(function), clang.getCursorType(function)
        first = 1 if out.scopes.class_of(function) else 0
        for index, parameter in enumerate(self._types.parameters(type_), first):
            declared = self._types.of_parameter(parameter)
            if declared[0] == "*":
                out.flow(self.supply(node, declared), (out.typed(f"p:{index}:{name}", declared),))
        result = self._types.of(clang.getResultType(type_))
        if result[0] == "*":
            self.keep((out.typed("r:" + name, result),), result)

    def calls_through(self, node: Node, pointer: Nodes) -> None:
        """The library is given a function, and calls it with what it keeps."""
        out, clang = self._out, self._clang
        function = clang.getCanonicalType(clang.getCursorType(node.cursor))
        function = clang.getPointeeType(function) if function.kind == kinds.POINTER else function
        declared = map(self._types.of_parameter, self._types.parameters(function))
        arguments = tuple(Argument(self.supply(node, each), each) for each in declared)
        site, type_ = out.syntax.site(node.cursor), self._types.of(clang.getResultType(function))
        if pointer and out.evaluated:
            result = out.temporary(site, type_)
            out.facts.append(Call(result, "", pointer, arguments, type_, site, out.function))
            self.keep((result,), type_)
