"""Which structs hold pointers of any type, and which functions get a copy for each call."""

from functools import cache, cached_property

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir.declarations import Symbol
from memshift.ir.types import VOID, Pointer, Struct, Type, element_of, is_byte, target_of

_MOST_FIELDS = 16
_DEEPEST = 3
_LARGEST_COPY = 600
"""In operations, with the copies of what it calls."""
_LARGEST_TOTAL = 30_000
"""For all the calls of one function."""
_SMALL = 25
"""A copy this small is made however many calls there are."""


class Containers:
    """Copying a function only tells its calls apart, so these choices never hide a flow."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._holds_any = cache(self._find_holds_any)
        self._sizes: dict[Symbol, int] = {}

    def is_container(self, type_: Type) -> bool:
        return isinstance(type_, Struct) and self._holds_any(type_, _DEEPEST)

    def _find_holds_any(self, type_: Type, depth: int) -> bool:
        while isinstance(type_, Pointer):
            type_ = type_.target
            if type_ is VOID:
                return True
        record = self.program.record(type_)
        if record is None or record.is_union or len(record.fields) > _MOST_FIELDS or not depth:
            return False
        types = [self.program.resolve(element_of(field.type)) for field in record.fields]
        if type_ in self._beside_void and any(is_byte(target_of(each)) for each in types):
            return True
        return any(self._holds_any(each, depth - 1) for each in types)

    @cached_property
    def _beside_void(self) -> set[Type | None]:
        """A vector that keeps bytes shows in its functions, which take or give `void *`."""
        found: set[Type | None] = set()
        for body in self.program.bodies:
            targets = [target_of(type_) for type_ in self._signature(body)]
            if VOID in targets:
                found.update(targets[:1])
        return found

    def _signature(self, body: Body) -> list[Type]:
        parameters = [body.types[value] for value in body.function.parameters]
        return [*parameters, self.program.resolve(body.function.result)]

    def is_copied(self, function: Symbol) -> bool:
        return self._size(function) > 0

    def _size(self, function: Symbol) -> int:
        """Of one copy, or 0 for a function that all its callers share."""
        if function not in self._sizes:
            self._sizes[function] = 0  # so recursion ends in a shared function
            bodies = self.program.functions.get(function, ())
            size = sum(len(body.function.ops) + 1 for body in bodies)
            types = (type_ for body in bodies for type_ in self._signature(body))
            if size <= _LARGEST_COPY and any(self._holds_any(each, _DEEPEST) for each in types):
                size += sum(self._size(c.callee) for b in bodies for c in b.calls if c.callee)
                total = size * len(self.program.calls_to.get(function, ()))
                if size <= _SMALL or (size <= _LARGEST_COPY and total <= _LARGEST_TOTAL):
                    self._sizes[function] = size
        return self._sizes[function]
