"""Which of the array rule's verdicts on a converted struct mean that the code now misbehaves."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import starmap

from memshift.core.model import Edit
from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name, libc_name
from memshift.flow.tokens import Allocation, Variable
from memshift.ir.declarations import Symbol
from memshift.ir.layout_uses import FieldUse, Measure
from memshift.ir.ops import Call, Copy, Global, Local, Member, Store, Value
from memshift.ir.types import Pointer
from memshift.transforms.arrays.relapses.converted import ConvertedStruct
from memshift.transforms.arrays.relapses.later_members import unfollowed
from memshift.transforms.arrays.relapses.rejoining import POINTER_ADDRESS, RELEASES
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import DeclaredFree, TypedFree, UntypedFree, WholeObject
from memshift.transforms.diagnostics import Diagnostic

_HAZARDS = (
    "written-whole",
    "freed-by-delete",
    "member-overrun",
    "overlapping-cast",
    "freed-outside",
)
# Code that sets the pointer itself may keep its headers and its elements wherever it likes.
_PLACEMENTS = ("made-from-buffer", "made-by-arithmetic", "header-arithmetic", "steps-back")
_COMPLETING = ("memshift_object_finish", "memshift_inline_place", "memshift_inline_moved")
_RUNTIME_FREES = ("memshift_free", "memshift_object_free")


@dataclass(frozen=True)
class Relapse:
    diagnostic: Diagnostic
    subject: Allocation | TypedFree | UntypedFree | WholeObject | Copy | Edit | None = None
    """What a fix would rewrite, or the fix itself."""
    blocks: int = 0
    """The bits of the allocations whose objects it may handle."""


class Search:
    def __init__(self, struct: ConvertedStruct, target: Target) -> None:
        self._struct, self._target, self._graph = struct, target, target.graph
        self._name = f"`{struct.marker.name}`"
        self._ops = [
            (body, op)
            for body in target.index.bodies.get(target.type, ())
            for op in body.function.ops
        ]
        self._stores = [
            (body, op)
            for body, op in self._ops
            if isinstance(op, Store) and op.field and op.field.owner is target.type
            if op.field.name == target.array
        ]
        """Where the project's own code sets the pointer."""

    def relapses(self) -> Iterator[Relapse]:
        yield from self._allocations()
        yield from self._frees()
        yield from self._whole_objects()
        yield from self._assignments()
        yield from self._without_storage()
        for measure in () if self._stores else pointer_measures(self._target):
            message = f"this measures the pointer of a {self._name}, not its array"
            yield Relapse(Diagnostic("old-layout", measure.site, message))
        yield from self._without_twins()
        if layout := self._struct.layout:
            yield from starmap(Relapse, unfollowed(self._struct, layout, self._target))
        codes = _HAZARDS if self._places_arrays_itself else (*_HAZARDS, *_PLACEMENTS)
        for blocker in self._target.usage.blockers:
            if blocker.code in codes and not self._is_wrapped_block(blocker):
                message = f"{self._name} no longer holds its array, and {blocker.message}"
                yield Relapse(Diagnostic("old-layout", blocker.site, message))

    def _is_wrapped_block(self, blocker: Diagnostic) -> bool:
        """With the twins gone, an allocator that only they call seems to make bare blocks."""
        calls = (call for twin in self._struct.twins for call in twin.calls)
        wrappers = (body.function for call in calls for body in self._target.definitions(call))
        return blocker.code == "made-from-buffer" and any(f.holds(blocker.site) for f in wrappers)

    def _without_twins(self) -> Iterator[Relapse]:
        """What the conversion would have rewritten, and has no fix."""
        usage = self._target.usage
        for call in (*usage.spanning, *usage.usable_sizes):
            message = f"`{callee_name(call)}` takes a {self._name} to be followed by its array"
            yield Relapse(Diagnostic("old-layout", call.site, message))
        for op in () if self._stores else usage.rooms:
            message = f"this gives a {self._name} no array to point at"
            yield Relapse(Diagnostic("old-allocation", op.site, message))
        for call in () if self._struct.is_inline else usage.deletes:
            message = f"`delete` leaks the array of a {self._name}"
            yield Relapse(Diagnostic("old-allocation", call.site, message))

    def _bits(self, body: Body, values: Iterable[Value]) -> int:
        bits, frames = 0, self._graph.frames_of.get(body, ())
        for value in values:
            for frame in frames:
                bits |= self._graph.solver[frame.base + value]
        return bits

    def _blocks(self, body: Body, values: Iterable[Value]) -> int:
        return self._bits(body, values) & self._graph.tokens.starts

    @cached_property
    def _pointed(self) -> int:
        """The allocations and variables whose pointer the project's own code sets."""
        bits, tokens = 0, self._graph.tokens
        for body, store in self._stores:
            if body.constant(store.source) is None:
                bits |= self._bits(body, [store.base])
        for body, op in self._ops:
            if isinstance(op, Local) and op.name == POINTER_ADDRESS:
                own = (v for v, type_ in enumerate(body.types) if type_ is self._target.pointer)
                bits |= self._bits(body, own)
        return bits & (tokens.starts | tokens.mask(Variable))

    @cached_property
    def _places_arrays_itself(self) -> bool:
        return any(
            body.constant(store.source) is None and not _variable(body, store.base)
            for body, store in self._stores
        )

    def _allocations(self) -> Iterator[Relapse]:
        for call, allocation in self._target.usage.allocations.items():
            role = allocation.role
            names = [callee_name(each) for each in role.inner or (call,)]
            if allocation.start & self._pointed or all(map(self._makes_objects, names)):
                continue
            if _is_completed(allocation.body, call):
                continue
            message = f"`{callee_name(call)}` gives this {self._name} no array to point at"
            blocks = allocation.start
            if role.resizes is not None:
                message = f"`{callee_name(call)}` does not resize the array of a {self._name}"
                blocks |= self._blocks(allocation.body, [call.arguments[role.resizes]])
            yield Relapse(Diagnostic("old-allocation", call.site, message), allocation, blocks)

    def _makes_objects(self, name: str) -> bool:
        is_resize = name.startswith("memshift_") and libc_name(name).startswith("realloc")
        return name.startswith("memshift_object_") or (is_resize and self._struct.is_tracked)

    def _frees(self) -> Iterator[Relapse]:
        usage, is_inline = self._target.usage, self._struct.is_inline
        calls: list[TypedFree | DeclaredFree] = [*usage.typed_frees.values()]
        calls += () if is_inline else usage.declared_frees.values()
        for free in calls:
            blocks = self._blocks(free.body, [free.call.arguments[free.role.argument]])
            if not (blocks & self._pointed or self._frees_array(free)):
                message = f"`{callee_name(free.call)}` leaks the array of a {self._name}"
                if is_inline:
                    message = f"`{callee_name(free.call)}` is given too small a size"
                subject = free if isinstance(free, TypedFree) else None
                yield Relapse(
                    Diagnostic("old-allocation", free.call.site, message), subject, blocks
                )
        for untyped in () if self._pointed & self._graph.tokens.starts else usage.untyped_frees:
            name = untyped.function.name
            if name == "realloc" and self._is_only_asked_to_free(untyped.site):
                continue
            is_followed = name.startswith("memshift_") and self._struct.is_tracked
            if not (is_followed or name in _RUNTIME_FREES[1:] or self._releases_at(untyped.site)):
                message = f"a {self._name} may reach this `{name}`, which leaks its array"
                yield Relapse(Diagnostic("old-allocation", untyped.site, message), untyped)
        for hooked in () if is_inline else usage.hooked_frees:
            bodies = self._target.program.functions.get(hooked.function, ())
            if not (self._struct.is_tracked and any(map(_releases, bodies))):
                message = (
                    f"a {self._name} may reach `{hooked.function.name}`, which leaks its array"
                )
                yield Relapse(Diagnostic("old-allocation", hooked.site, message))

    def _frees_array(self, free: TypedFree | DeclaredFree) -> bool:
        struct, role = self._struct, free.role
        if struct.is_inline:
            return role.size is None
        if role.wipe:
            return False
        if _releases(free.body):
            return True
        if role.declared:
            return struct.is_tracked and any(map(_releases, self._target.definitions(free.call)))
        able = _RUNTIME_FREES[not struct.is_tracked :]
        return all(callee_name(call) in able for call in role.inner or (free.call,))

    def _is_only_asked_to_free(self, site: Site) -> bool:
        """Whether a resizing function frees through the runtime, and objects come with size 0."""
        graph, sizes = self._graph, list[int | None]()
        own = graph.tokens.of_split(self._target.split)
        for each in (each for each in graph.invocations if each.call.site == site):
            body = each.frame.body
            index = body.parameter_index(body.plain(each.call.arguments[-1]))
            if index is None or not any(callee_name(c) == "memshift_free" for c in body.calls):
                return False
            for caller, call in filter(None, each.frame.callers):
                if any(graph.solver[caller.base + value] & own for value in call.arguments):
                    sizes += map(caller.body.constant, call.arguments[index : index + 1])
        return self._struct.is_tracked and set(sizes) == {0}

    def _releases_at(self, site: Site) -> bool:
        program = self._target.program
        calls = (each for name in RELEASES for each in program.calls_to.get(Symbol(name), ()))
        return any(body.function.holds(site) for body, _ in calls)

    def _whole_objects(self) -> Iterator[Relapse]:
        for whole in self._target.usage.whole_object.values():
            body, call, operation = whole
            objects = [call.arguments[index] for index in operation.objects]
            length = body.constant(call.arguments[operation.length])
            if length is not None and length <= self._struct.pointer.offset:
                continue
            if self._is_meant(body, call, objects):
                continue
            verb = "compares" if operation.name == "memcmp" else "overwrites"
            message = f"`{callee_name(call)}` {verb} the pointer of a {self._name}, not its array"
            subject = whole if self._can_fix(body, objects) else None
            diagnostic = Diagnostic("old-copy", call.site, message)
            yield Relapse(diagnostic, subject, self._blocks(body, objects))

    def _assignments(self) -> Iterator[Relapse]:
        for body, op in self._ops:
            if isinstance(op, Copy) and op.type is self._target.type:
                objects = [op.target, op.source]
                if not self._is_meant(body, op, objects):
                    message = f"this overwrites the pointer of a {self._name}, not its array"
                    subject = op if self._can_fix(body, objects) else None
                    diagnostic = Diagnostic("old-copy", op.site, message)
                    yield Relapse(diagnostic, subject, self._blocks(body, objects))

    def _is_meant(self, body: Body, op: Call | Copy, objects: list[Value]) -> bool:
        """Whether the code knows of the pointer: it sets it, or has none to lose, or swaps it."""
        if self._blocks(body, objects[:1]) & self._pointed:
            return True
        stores = [store for owner, store in self._stores if owner is body]
        if any(store.site.offset >= op.site.offset for store in stores):
            return True
        if len(objects) == 1 and not stores and _is_embedded(body, body.plain(objects[0])):
            return True  # a sentinel
        if variable := _variable(body, objects[0]):
            key = variable.symbol if isinstance(variable, Global) else variable.site
            has_array = self._graph.tokens.known(Variable(key)) & self._pointed
            is_cleared_first = len(objects) == 1 and isinstance(variable, Local) and not stores
            if not has_array or is_cleared_first:
                return True
        moves = self._moves(body)
        targets, sources = (Counter(body.plain(move[side]) for move in moves) for side in (0, 1))
        is_kept_aside = any(_variable(body, each) for each in targets)
        return len(objects) == 2 and is_kept_aside and targets == sources

    def _moves(self, body: Body) -> list[tuple[Value, ...]]:
        """The target and the source of each copy of the struct."""
        ops, type_ = body.function.ops, self._target.type
        return [
            (op.target, op.source) for op in ops if isinstance(op, Copy) and op.type is type_
        ] + [
            tuple(call.arguments[index] for index in operation.objects)
            for owner, call, operation in self._target.usage.whole_object.values()
            if owner is body and operation.name == "memmove"
        ]

    def _can_fix(self, body: Body, objects: list[Value]) -> bool:
        """A variable may lack an array, or borrow one. A literal has none, and gives zeros."""
        source = _variable(body, objects[-1]) if len(objects) == 2 else None
        is_literal = isinstance(source, Local) and not source.name
        bits = self._bits(body, objects[: len(objects) - is_literal])
        has_stores = any(owner is body for owner, _ in self._stores)
        return not (bits & (self._graph.tokens.mask(Variable) | self._pointed) or has_stores)

    def _without_storage(self) -> Iterator[Relapse]:
        """Variables and members of the struct's type whose array is used, and was never given."""
        type_, used, given = self._target.type, 0, self._pointed
        message = f"the array of this {self._name} is used, and its pointer was never set"
        for body, op in self._ops:
            if isinstance(op, Member) and op.field.trailing and op.field.owner is type_:
                used |= self._bits(body, [op.base])
                if _is_embedded(body, op.base) and not self._places_arrays_itself:
                    yield Relapse(Diagnostic("old-layout", op.site, message))
            elif isinstance(op, Copy) and op.type is type_:
                given |= self._bits(body, [op.target])
        for whole in self._target.usage.whole_object.values():
            if whole.operation.name == "memmove":
                given |= self._bits(whole.body, [whole.call.arguments[whole.operation.objects[0]]])
        for body, op in self._ops:
            if isinstance(op, (Local, Global)) and op.type is type_:
                key = op.symbol if isinstance(op, Global) else op.site
                name = op.symbol.name if isinstance(op, Global) else op.name
                bit = self._graph.tokens.known(Variable(key))
                if bit & used & ~given and name and name not in body.function.parameter_names:
                    given |= bit
                    yield Relapse(Diagnostic("old-layout", op.site, message))


def pointer_measures(target: Target) -> list[Measure]:
    """Each `sizeof w->data` that the project has written."""
    program, pointer = target.program, Pointer(target.split.element)
    uses = program.layout_uses(FieldUse, target.type)
    sites = {use.site for use in uses if use.field == target.array}
    return [
        measure
        for measure in program.layout_uses(Measure, pointer)
        if not sites.isdisjoint(measure.parts) and measure.site.spelled_path in target.tree
    ]


def _variable(body: Body, address: Value) -> Local | Global | None:
    op = body.definitions.get(body.plain(address))
    return op if isinstance(op, (Local, Global)) else None


def _is_embedded(body: Body, address: Value) -> bool:
    """A union that is only pointed at is just a way to cast."""
    op = body.definitions.get(address)
    return isinstance(op, Member) and (not op.field.in_union or bool(_variable(body, op.base)))


def _is_completed(body: Body, allocation: Call) -> bool:
    """Whether the block goes on to the runtime, which gives it an array."""
    users = (op for value in body.copies([allocation.value]) for op in body.users.get(value, ()))
    return any(isinstance(op, Call) and callee_name(op).startswith(_COMPLETING) for op in users)


def _releases(body: Body) -> bool:
    return any(callee_name(call) in RELEASES for call in body.calls)
