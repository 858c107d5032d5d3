"""What tracing looks up in a program, gathered in one pass over its operations."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import Call, Cast, Global, Load, Local, Member, Shift, Store, Value
from memshift.ir.types import VOID, Integer, Pointer, Struct, Type, element_of, target_of


class FieldSlot(NamedTuple):
    """A field of every object of its struct. A union's members are one slot, with no name."""

    owner: Struct
    name: str


def slot_of(field: Field) -> FieldSlot:
    return FieldSlot(field.owner, "" if field.in_union else field.name)


class Index:
    def __init__(self, program: Program) -> None:
        self.stores: list[tuple[Body, Store]] = []
        """Of pointers that are not null."""
        self.byte_copies: list[tuple[Body, Value, Value]] = []
        """To and from where a function copies integers that are parts of something else."""
        self.loads: dict[FieldSlot | Symbol, list[tuple[Body, Load]]] = defaultdict(list)
        """Of pointers, from fields and globals."""
        self.casts_to: dict[Type, list[tuple[Body, Cast]]] = defaultdict(list)
        """For each struct, where a pointer to it is made from something else."""
        self.outputs: dict[Type, list[tuple[Body, Value]]] = defaultdict(list)
        """For each type, the addresses of pointers to it that are cast, as in `(void **)&p`."""
        self.steps: dict[Type, list[tuple[Body, Shift]]] = defaultdict(list)
        """For each struct, the arithmetic on pointers to it."""
        self.variables: dict[Type, list[tuple[Body, Local | Global]]] = defaultdict(list)
        """For each struct, the variables that are one, or an array of them."""
        self.embedded: dict[Type, set[Field]] = defaultdict(set)
        """For each struct, the members that are one."""
        self.embedders: dict[Type, set[Struct]] = defaultdict(set)
        """For each struct, those that have one or an array of them as a member."""
        for outer, records in program.records.items():
            for field in (field for record in records for field in record.fields):
                self.embedders[program.resolve(element_of(field.type))].add(outer)
        self.number_stores: list[tuple[Body, Store]] = []
        """Of integers, through a pointer."""
        self.globals: dict[Symbol, tuple[Body, Global]] = {}
        self.indirect_calls: dict[Call, Body] = {}
        self.library_calls: list[tuple[Body, Call]] = []
        self.library_results: dict[Type | None, list[tuple[Body, Call]]] = defaultdict(list)
        """The same, by what their result points at."""
        self._program = program
        for body in program.bodies:
            self._add(body)

    def _add(self, body: Body) -> None:
        program, types, constants = self._program, body.types, body.function.constants
        addresses: dict[int, Symbol] = {}
        for op in body.function.ops:
            match op:
                case Load():
                    if isinstance(types[op.value], Pointer) and (
                        slot := slot_of(op.field) if op.field else addresses.get(op.base)
                    ):
                        self.loads[slot].append((body, op))
                case Call():
                    if op.callee is None:
                        self.indirect_calls[op] = body
                    elif op.callee not in program.functions:
                        self.library_calls.append((body, op))
                        self.library_results[target_of(types[op.value])].append((body, op))
                case Store():
                    if isinstance(op.type, Pointer) and op.source and constants.get(op.source) != 0:
                        self.stores.append((body, op))
                    elif isinstance(op.type, Integer) and op.base and not op.field:
                        self.byte_copies += _byte_copies(body, op)
                        self.number_stores.append((body, op))
                case Cast():
                    target = target_of(types[op.value])
                    if isinstance(target, Struct) and target is not target_of(types[op.operand]):
                        self.casts_to[target].append((body, op))
                    elif isinstance(inner := target_of(types[op.operand]), Pointer):
                        self.outputs[inner.target].append((body, op.operand))
                case Shift():
                    if isinstance(target := target_of(types[op.value]), Struct):
                        self.steps[target].append((body, op))
                case Member():
                    if isinstance(element := element_of(op.field.type), Struct):
                        self.embedded[element].add(op.field)
                case Local() | Global():
                    if isinstance(op, Global):
                        addresses[op.value] = op.symbol
                        self.globals.setdefault(op.symbol, (body, op))
                    if isinstance(element := element_of(op.type), Struct):
                        self.variables[program.resolve(element)].append((body, op))


def _byte_copies(body: Body, store: Store) -> Iterator[tuple[Body, Value, Value]]:
    load = body.definitions.get(body.plain(store.source))
    if isinstance(load, Load) and not load.field:
        targets, sources = (list(_taken_for_integers(body, op.base)) for op in (store, load))
        if targets or sources:  # the other side may be a buffer
            pairs = product(targets or [store.base], sources or [load.base])
            yield from ((body, *pair) for pair in pairs)


def _taken_for_integers(body: Body, address: Value) -> Iterator[Value]:
    """The pointers of other types that an address is worked out from."""
    pending = [address]
    for value in pending:
        for source in body.sources(value, lambda each: _is_generic(body.types[each])):
            op = body.definitions.get(source)
            if _is_generic(body.types[source]):
                yield source
            elif isinstance(op, Shift) and op.base not in pending:
                pending.append(op.base)


def _is_generic(type_: Type) -> bool:
    return target_of(type_) is VOID or isinstance(target_of(type_), Pointer)
