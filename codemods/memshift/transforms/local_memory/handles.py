"""Which kernels a value of the host may be, and what its other arguments hold, call by call."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

from memshift.core.sites import Site
from memshift.flow.bodies import Body, fold
from memshift.flow.program import Program
from memshift.ir import ops
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import Call, Value
from memshift.ir.types import Array, Type, target_of
from memshift.transforms.local_memory import api
from memshift.transforms.local_memory.spelling import Spelling

Context = tuple[tuple[Body, Call], ...]
"""The calls that lead to a body, outermost first."""
_DEEPEST_CONTEXT = 6
_WAYS_OF_C_STR = 3
"""The IR gives it as a choice of the call, the storage, and what the library keeps."""
_T = TypeVar("_T")


class Kernel(NamedTuple):
    name: bytes | None
    """None if it cannot be read."""
    path: str
    """The file that asks for it."""


class Place(NamedTuple):
    """A variable, or a member of every object of a struct. None stands for any."""

    slot: Hashable
    offset: int | None
    context: Context = ()


Atom = Kernel | Place | ops.Text | int | None
"""None may be anything."""
Atoms = frozenset[Atom]
_ANYTHING: Atoms = frozenset({None})
_Source = Callable[[Context], Atoms]


class _Write(NamedTuple):
    address: Value
    source: _Source
    field: Field | None = None
    fills: bool = False
    """An initializer, or a library, may write any element from the address of the first."""


class _NeedsCaller(Exception):
    """The answer depends on an argument."""


def slot_of(field: Field) -> Hashable:
    return field.owner, "" if field.in_union else field.name


def holds_kernel(type_: Type) -> bool:
    """Whether a value is a handle, or the address of a handle or of an object around one."""
    target = target_of(type_)
    return api.is_handle(type_) or api.is_handle(target) or api.is_wrapper(target)


class Handles:
    def __init__(self, program: Program, spelling: Spelling) -> None:
        self._program, self._spelling = program, spelling
        self.bodies = [body for body in program.bodies if any(map(holds_kernel, body.types))]
        self.globals_read: set[Symbol] = set()
        """Those whose initial value was taken for their only one."""
        self.made: set[Kernel] = set()
        self._variables: dict[Hashable, ops.Local | ops.Global] = {}
        self._own: dict[Hashable, list[_Source]] = defaultdict(list)
        """What a function stores in its own variable, which is then told apart by call."""
        self._stored: dict[Hashable, set[tuple[int | None, str, Atom]]] = defaultdict(set)
        self._active: set[Hashable] = set()
        self._solve()

    def cases(self, body: Body, question: Callable[[Context], _T]) -> list[tuple[Context, _T]]:
        """The answer for each chain of callers that it depends on."""
        found, pending = [], list[Context]([()])
        for context in pending:
            try:
                found.append((context, question(context)))
            except _NeedsCaller:
                outermost = context[0][0] if context else body
                pending += ((caller, *context) for caller in self._callers(outermost, context))
        return found

    def _callers(self, body: Body, context: Context) -> Iterator[tuple[Body, Call]]:
        """A call with no arguments stands for those that cannot be seen."""
        program, symbol = self._program, body.function.symbol
        calls = program.calls_to.get(symbol, []) if symbol else []
        is_hidden = symbol is None or symbol in program.addresses_of or program.is_library
        is_deep = len(context) >= _DEEPEST_CONTEXT
        if is_deep or (symbol in program.addresses_of if calls else is_hidden):
            yield body, Call(ops.NOTHING, 0, None, ops.NOTHING, (), body.function.site)
        if not is_deep:
            yield from (each for each in calls if program.can_call(each[0], body))

    def kernels(self, body: Body, value: Value, context: Context) -> set[Kernel]:
        """One that cannot be followed is any that its program makes."""
        atoms = self._held(body, value, context) - {0}
        found = {each for each in atoms if isinstance(each, Kernel)}
        if found and len(found) == len(atoms):
            return found
        path = body.function.site.path
        found |= {each for each in self.made if not self._are_apart(path, each.path)}
        may_be_foreign = self._program.is_library or not (found and atoms)
        return found | ({Kernel(None, path)} if may_be_foreign else set())

    def _are_apart(self, one: str, other: str) -> bool:
        return bool(self._program.programs and self._program.programs.are_apart(one, other))

    def _solve(self) -> None:
        shared = []
        for body in self.bodies:
            for write in self._writes(body):
                op = body.definitions.get(write.address)
                if isinstance(op, ops.Local) and not (write.field or isinstance(op.type, Array)):
                    self._own[op].append(write.source)
                else:
                    shared.append((body, write))
            for call in body.calls:
                if api.creates(self._program, body, call):
                    for _, made in self.cases(body, partial(self._create, body, call)):
                        self.made |= {each for each in made if isinstance(each, Kernel)}
        count = -1
        while count != (count := sum(map(len, self._stored.values()))):
            for body, write in shared:
                self.cases(body, partial(self._store, body, write))

    def _writes(self, body: Body) -> Iterator[_Write]:
        for op in body.function.ops:
            match op:
                case ops.Store() if api.is_handle(op.type):
                    fills = self._initializes(body, op.base, op.site)
                    yield _Write(op.base, partial(self.values, body, op.source), op.field, fills)
                case ops.Store() if holds_kernel(op.type) and _is_container(body, op.base):
                    # The C++ library has its address, and may assign to it, as `swap` does.
                    yield _Write(op.source, lambda _: _ANYTHING, None, True)
                case ops.Copy() if api.is_wrapper(op.type):
                    yield _Write(op.target, partial(self._held, body, op.source), None, True)
                case Call() if op.callee not in self._program.functions:
                    yield from self._library_writes(body, op)

    def _initializes(self, body: Body, address: Value, site: Site) -> bool:
        is_direct = isinstance(body.definitions.get(address), ops.Local | ops.Global | ops.Member)
        return is_direct and not self._spelling.is_assignment(site)

    def _library_writes(self, body: Body, call: Call) -> Iterator[_Write]:
        name, arguments = api.name_of(call), call.arguments
        if api.SETS_OBJECT.fullmatch(name):
            fills = not name.endswith("=")
            if api.creates(self._program, body, call):
                yield _Write(arguments[0], partial(self._create, body, call), None, fills)
            elif len(arguments) > 1:
                yield _Write(arguments[0], partial(self._held, body, arguments[1]), None, fills)
        elif not api.READS_KERNEL.fullmatch(name):
            for value in map(body.plain, arguments):
                if holds_kernel(body.types[value]) and not api.is_handle(body.types[value]):
                    yield _Write(value, lambda _: _ANYTHING, None, True)

    def _store(self, body: Body, write: _Write, context: Context) -> None:
        places = self._places(body, write.address, write.field, context)
        atoms, path = write.source(context), body.function.site.path
        for place in places:
            offset = None if write.fills else place.offset
            self._stored[place.slot] |= {(offset, path, atom) for atom in atoms}

    def _places(
        self, body: Body, address: Value, field: Field | None, context: Context
    ) -> set[Place]:
        atoms = {Place(slot_of(field), 0)} if field else self.values(body, address, context) - {0}
        return {each if isinstance(each, Place) else Place(None, None) for each in atoms}

    def _load(self, body: Body, address: Value, field: Field | None, context: Context) -> Atoms:
        found: set[Atom] = set()
        path = body.function.site.path
        for place in self._places(body, address, field, context):
            found |= _ANYTHING if api.is_in_container(place.slot) or not place.slot else set()
            for offset, writer, atom in (*self._stored[place.slot], *self._stored[None]):
                meets = offset == place.offset or None in (offset, place.offset)
                found |= {atom} if meets and not self._are_apart(path, writer) else set()
            for source in self._own.get(place.slot, ()):
                found |= self._once((source, place.context), partial(source, place.context), True)
        return frozenset(found)

    def _held(self, body: Body, value: Value, context: Context) -> Atoms:
        if holds_kernel(body.types[value]) and not api.is_handle(body.types[value]):
            return self._load(body, value, None, context)
        return self.values(body, value, context)

    def _once(self, key: Hashable, work: Callable[[], Atoms], is_copy: bool) -> Atoms:
        """A cycle of copies adds nothing, and any other may compute anything."""
        if key in self._active:
            return frozenset() if is_copy else _ANYTHING
        self._active.add(key)
        try:
            return work()
        finally:
            self._active.remove(key)

    def values(self, body: Body, value: Value, context: Context) -> Atoms:
        if (number := body.constant(value)) is not None:
            return frozenset({number})
        work = partial(self._evaluate, body, value, context)
        return self._once((body, value, context), work, api.is_handle(body.types[value]))

    def _union(self, body: Body, values: Iterable[Value], context: Context) -> Atoms:
        sources = {each for value in values for each in _behind_phis(body, value)}
        return frozenset().union(*(self.values(body, each, context) for each in sources))

    def _evaluate(self, body: Body, value: Value, context: Context) -> Atoms:
        match op := body.definitions.get(value):
            case None if (index := body.parameter_index(value)) is not None:
                if not context:
                    raise _NeedsCaller
                caller, call = context[-1]
                given = call.arguments[index:][:1]
                return self._union(caller, given, context[:-1]) if given else _ANYTHING
            case ops.Phi():
                return self._union(body, [value], context)
            case ops.Cast():
                return self.values(body, op.operand, context)
            case ops.Text():
                return frozenset({op})
            case ops.Local() | ops.Global():
                place = Place(op, 0, context)
                if isinstance(op, ops.Global) and not api.is_string_temporary(op):
                    place = Place(op.symbol, 0)
                self._variables[place.slot] = op
                return frozenset({place})
            case ops.Member():
                return frozenset({Place(slot_of(op.field), 0)})
            case ops.Shift():
                step = fold("*", self.number(body, op.amount, context), op.stride)
                places = self._places(body, op.base, None, context)
                return frozenset(p._replace(offset=fold("+", p.offset, step)) for p in places)
            case ops.Math():
                left, right = (self.number(body, each, context) for each in (op.left, op.right))
                return frozenset({fold(op.operator, left, right)})
            case ops.Load() if api.is_handle(body.types[value]):
                return self._load(body, op.base, op.field, context)
            case ops.Load() if isinstance(variable := body.definitions.get(op.base), ops.Global):
                if not (op.field or isinstance(variable.type, Array)):
                    return self._initial(body, variable)
            case Call():
                return self._result(body, op, context)
        return _ANYTHING

    def number(self, body: Body, value: Value, context: Context) -> int | None:
        atoms = self.values(body, value, context)
        only = next(iter(atoms)) if len(atoms) == 1 else None
        return only if isinstance(only, int) else None

    def _result(self, body: Body, call: Call, context: Context) -> Atoms:
        program, name = self._program, api.name_of(call)
        if api.creates(program, body, call):
            return self._create(body, call, context)
        if call.callee in program.functions and len(context) < 2 * _DEEPEST_CONTEXT:
            callees = (b for b in program.functions[call.callee] if program.can_call(body, b))
            inner = (*context, (body, call))
            if not any(call is each for _, each in context):
                return frozenset().union(*(self._union(b, b.returned, inner) for b in callees))
        elif api.GIVES_FIRST_ARGUMENT.fullmatch(name):
            read = self._held if api.is_handle(body.types[call.value]) else self.values
            return read(body, call.arguments[0], context)
        return _ANYTHING

    def _create(self, body: Body, call: Call, context: Context) -> Atoms:
        given = self._string_behind(body, api.name_argument(call))
        atoms = self.values(body, given, context) if given else _ANYTHING
        found = set()
        for atom in atoms:
            op = self._variables.get(atom.slot) if isinstance(atom, Place) else atom
            is_whole = not isinstance(atom, Place) or atom.offset == 0
            if isinstance(op, ops.Text | ops.Local | ops.Global) and is_whole:
                found.add(Kernel(self._spelling.text_of(op), op.site.path))
            else:
                found.add(Kernel(None, (context[0][1] if context else call).site.path))
        return frozenset(found)

    def _string_behind(self, body: Body, value: Value) -> Value:
        """For `name.c_str()`, the address of `name`, which the IR does not pass."""
        function = body.function
        for op in map(body.definitions.get, _behind_phis(body, value)):
            is_text = isinstance(op, Call) and api.name_of(op) == "std::basic_string::c_str"
            if isinstance(op, Call) and is_text and (name := self._spelling.constant_behind(op)):
                locals_ = [each for each in function.ops if isinstance(each, ops.Local)]
                found = [each.value for each in locals_ if each.name == name]
                named = zip(function.parameter_names, function.parameters, strict=False)
                found += (parameter for each, parameter in named if each == name)
                is_only = len(_behind_phis(body, value)) <= _WAYS_OF_C_STR and len(found) == 1
                return found[0] if is_only else value
        return value

    def _initial(self, body: Body, variable: ops.Global) -> Atoms:
        """Of a global that is only read."""
        self.globals_read.add(variable.symbol)
        every = self._global_writes.get(variable.symbol, ())
        path = body.function.site.path
        writes = [(b, op) for b, op in every if not self._are_apart(path, b.function.site.path)]
        match writes:
            case [(owner, ops.Store(source=source))] if not owner.function.symbol:
                return self.values(owner, source, ())
        return _ANYTHING

    @cached_property
    def _global_writes(self) -> dict[Symbol, list[tuple[Body, ops.Op]]]:
        """With any other use of the address than a load."""
        found: dict[Symbol, list[tuple[Body, ops.Op]]] = defaultdict(list)
        for body in self._program.bodies:
            for op in (op for op in body.function.ops if isinstance(op, ops.Global)):
                users = body.users.get(op.value, ())
                found[op.symbol] += ((body, u) for u in users if not isinstance(u, ops.Load))
        return found


def _is_container(body: Body, address: Value) -> bool:
    op = body.definitions.get(address)
    return isinstance(op, ops.Global) and api.is_in_container(op.symbol)


def _behind_phis(body: Body, value: Value) -> list[Value]:
    found = [value]
    for each in found:
        if isinstance(op := body.definitions.get(each), ops.Phi):
            found += set(op.operands).difference(found)
    return [each for each in found if not isinstance(body.definitions.get(each), ops.Phi)]
