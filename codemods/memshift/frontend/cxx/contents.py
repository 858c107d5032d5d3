"""What the standard library can reach through a value of some type."""

from dataclasses import dataclass, field

from memshift.frontend import kinds, libclang
from memshift.frontend.cxx.classes import Classes
from memshift.frontend.cxx.scopes import Scopes
from memshift.frontend.cxx.types import CxxTypes
from memshift.frontend.syntax import Syntax
from memshift.ir.types import SIZE, Integer, Pointer, Struct, Type, pointer_to, target_of

OWNERS = frozenset(
    {
        *("unique_ptr", "auto_ptr", "shared_ptr", "weak_ptr", "default_delete"),
        *("__shared_ptr", "__shared_ptr_access", "__weak_ptr"),
    }
)


def slot_type(type_: Type) -> Type | None:
    """None if a value of this type cannot hold an address."""
    if isinstance(type_, Pointer):
        return type_
    return SIZE if isinstance(type_, Integer) and type_.size == SIZE.size else None


@dataclass
class Contents:
    """Each part is a set that keeps its order."""

    values: dict[Type, None] = field(default_factory=dict)
    """Pointers, and the integers that can hold one."""
    classes: dict[Type, None] = field(default_factory=dict)
    """The project's, by value."""
    shared: dict[Type, None] = field(default_factory=dict)
    """The pointers that a `std::shared_ptr` holds."""

    def add(self, other: "Contents") -> None:
        self.values |= other.values
        self.classes |= other.classes
        self.shared |= other.shared


class Reach:
    def __init__(self, syntax: Syntax, scopes: Scopes, types: CxxTypes, classes: Classes) -> None:
        self._syntax, self._clang = syntax, syntax.clang
        self._scopes, self._types, self._classes = scopes, types, classes
        self._known: dict[int, Contents] = {}

    def of(self, *types: libclang.Type) -> Contents:
        found = Contents()
        for type_ in map(self._clang.getCanonicalType, types):
            if type_.identity not in self._known:
                self._known[type_.identity] = self._gather(type_)
            found.add(self._known[type_.identity])
        return found

    def _gather(self, root: libclang.Type) -> Contents:
        found, pending, seen = Contents(), [root], set()
        for type_ in pending:
            if type_.identity not in seen:
                seen.add(type_.identity)
                pending += map(self._clang.getCanonicalType, self._step(type_, found))
        return found

    def _step(self, type_: libclang.Type, found: Contents) -> list[libclang.Type]:
        clang = self._clang
        if type_.kind in kinds.REFERENCES:
            return [clang.getPointeeType(type_)]
        if type_.kind in kinds.ARRAYS:
            found.values[pointer_to(self._types.of(type_))] = None
            return [clang.getArrayElementType(type_)]
        if type_.kind in kinds.FUNCTIONS:
            return [clang.getResultType(type_), *self._types.parameters(type_)]
        if type_.kind == kinds.MEMBER_POINTER:
            return [clang.getPointeeType(type_)]
        own = self._types.of(type_)
        if isinstance(own, Struct):
            return self._parts(own, clang.getTypeDeclaration(type_), found)
        if held := slot_type(own):
            found.values[held] = None
        target = target_of(own)
        is_opaque = isinstance(target, Struct) and not self._classes.is_standard(target)
        return [] if target is None or is_opaque else [clang.getPointeeType(type_)]

    def _parts(self, own: Struct, record: libclang.Cursor, found: Contents) -> list[libclang.Type]:
        class_ = self._classes.of(own)
        if class_:
            found.classes[own] = None
            called = filter(self._classes.is_called_unseen, class_.methods)
            bases = filter(None, map(self._types.definition, class_.bases))
            return [self._clang.getCursorType(each) for each in (*called, *bases)]
        parts = list(self._types.arguments(record))
        if parts and own.name in OWNERS:
            pointer = pointer_to(self._types.of(parts[0]))
            found.values[pointer] = None
            if own.name == "shared_ptr":
                found.shared[pointer] = None
        return parts

    def is_own_deleter(self, deleter: libclang.Type) -> bool:
        """A class of the project's, or a function, whose call is followed."""
        clang = self._clang
        deleter = clang.getCanonicalType(deleter)
        if deleter.kind in (kinds.POINTER, *kinds.REFERENCES):
            deleter = clang.getPointeeType(deleter)
        if deleter.kind == kinds.RECORD:
            return self._scopes.is_ours(clang.getTypeDeclaration(deleter))
        return deleter.kind in kinds.FUNCTIONS
