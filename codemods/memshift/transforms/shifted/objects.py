"""Where a struct's objects come from: which allocations make them, and what else does."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph, View
from memshift.flow.origins import origins
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Allocation, Mark
from memshift.ir.layout_uses import Instance
from memshift.ir.ops import Call, Global, Local, Math, Op, Shift, Size, Text, Value
from memshift.ir.types import VOID_POINTER, Integer, Struct, Type, is_untyped, target_of
from memshift.transforms.arrays.index import Index
from memshift.transforms.malloc.family import union
from memshift.transforms.shifted.subject import Subject

PLACE = "memshift_shifted_place"


@dataclass
class Objects:
    allocations: list[Allocation] = field(default_factory=list)
    custom: dict[Call, Body] = field(default_factory=dict)
    """Calls that are given the struct's size and return an object, of functions with no role."""
    others: dict[Site, str] = field(default_factory=dict)
    """The objects that no allocation makes, each with what it is."""


def placing_call(body: Body, call: Call) -> Call | None:
    """The `memshift_shifted_place` around an allocation."""
    users = (op for value in body.copies([call.value]) for op in body.users.get(value, ()))
    return next((op for op in users if isinstance(op, Call) and callee_name(op) == PLACE), None)


def is_shifted(allocation: Allocation) -> bool:
    names = map(callee_name, (allocation.call, *allocation.role.inner))
    is_direct = any(name.startswith("memshift_shifted_") for name in names)
    return is_direct or placing_call(allocation.body, allocation.call) is not None


def constant_size(allocation: Allocation) -> int | None:
    arguments = allocation.call.arguments
    factors = [allocation.body.constant(arguments[index]) for index in allocation.role.size]
    return None if None in factors else prod(factor or 0 for factor in factors)


class ObjectFinder:
    def __init__(self, graph: Graph) -> None:
        self._graph, self._index = graph, Index(graph.program)

    @cached_property
    def views(self) -> dict[Type, list[View]]:
        found = defaultdict(list)
        for view in self._graph.views:
            found[view.target].append(view)
        return found

    @cached_property
    def _by_type(self) -> dict[Type, list[Allocation]]:
        """By what each is converted to, or measured for."""
        found = defaultdict(list)
        for allocation in self._graph.allocations.values():
            for type_ in self._converted(allocation) | allocation.terms.types:
                found[type_].append(allocation)
        return found

    def _converted(self, allocation: Allocation) -> set[Type]:
        body = allocation.body
        placed = placing_call(body, allocation.call) if allocation.call.value else None
        copies = body.copies([placed.value]) if placed else ()
        return allocation.types | {t for each in copies if (t := target_of(body.types[each]))}

    def find(self, subject: Subject) -> Objects:
        graph, type_, found = self._graph, subject.type, Objects()
        viewed, direct = 0, dict[Allocation, None]()
        for view in self.views.get(type_, ()):
            viewed |= (bits := graph.solver[view.source.node])
            if view.source.type is VOID_POINTER and bits & graph.tokens.known(Mark.BUFFER):
                found.others[view.site] = "an object that is made from a buffer"
            if view.frame and view.op and not self._is_custom(subject, view, view.frame, found):
                for frame, op in self._origins(view.frame, view.source.node, type_):
                    if isinstance(op, Call) and op in graph.allocations:
                        direct[self._outermost(frame, op)] = None
                    elif what := self._describe(frame, op):
                        found.others[view.site] = f"an object that is made from {what}"
        if found.custom:  # what is seen inside such an allocator follows from it
            return Objects(custom=found.custom)
        for each in dict.fromkeys((*self._by_type.get(type_, ()), *direct)):
            converted = self._converted(each)
            is_reached = each in direct or viewed & each.start
            is_own = type_ in converted or (is_reached and self._fit(subject, converted))
            # Without room behind it, a carved struct has no tail to align.
            size = constant_size(each)
            has_tail = subject.array or size is None or size > subject.record.size
            is_supply = type_ not in converted and self._supplies_an_allocator(each)
            if is_own and _counts_objects(each, type_):
                found.others[each.call.site] = "an array of objects"
            elif is_own and has_tail and each.role.size and not is_supply:
                found.allocations.append(each)
        own = set(found.allocations)
        for each in graph.tokens.allocations(viewed & graph.tokens.raw):
            is_plain = not any(isinstance(t, Struct) for t in each.terms.types)
            if each not in own and is_plain and not self._supplies_an_allocator(each):
                found.others[each.call.site] = "a block that is not measured for the struct"
        for instance in graph.program.layout_uses(Instance, type_) if subject.array else ():
            if instance.is_definition:
                found.others[instance.site] = instance.what
        for record in self._index.embedders(type_) if subject.array else ():
            found.others[record.site] = "a member of another struct"
        found.allocations.sort(key=lambda each: each.call.site)
        return found

    @cached_property
    def _declared(self) -> tuple[set[Body], int]:
        """The bodies of the declared allocators, and all that those return."""
        graph, bodies, returned = self._graph, set(), 0
        for body, frames in graph.frames_of.items():
            symbol = body.function.symbol
            if symbol and (role := graph.summaries.allocator(symbol)) and role.declared:
                bodies.add(body)
                returned |= union(graph.solver[frame.result] for frame in frames)
        return bodies, returned

    def _supplies_an_allocator(self, allocation: Allocation) -> bool:
        bodies, returned = self._declared
        is_returned = returned & allocation.anywhere and not allocation.role.declared
        return allocation.body in bodies or bool(is_returned)

    def _outermost(self, frame: Frame, call: Call) -> Allocation:
        wrapper = frame.allocation
        return wrapper if wrapper and call in wrapper.role.inner else self._graph.allocations[call]

    def _fit(self, subject: Subject, types: set[Type]) -> bool:
        """Whether a block that is first taken for these types can be meant as the struct."""
        layouts, own = self._graph.layouts, subject.type
        return all(
            is_untyped(each)
            or (isinstance(each, Struct) and layouts.starts_like(own, each))
            or (layouts.is_union(each) and layouts.contains(each, own))
            for each in types
        )

    def _is_custom(self, subject: Subject, view: View, frame: Frame, found: Objects) -> bool:
        graph, body = self._graph, frame.body
        made = map(body.definitions.get, body.sources(view.source.node - frame.base))
        calls = [
            op
            for op in made
            if isinstance(op, Call) and op not in graph.allocations and callee_name(op) != PLACE
            if not graph.summaries.allocator_at(body, op)
            if not graph.program.rule_for(op.callee) and callee_name(op) != "alloca"
            if sized_arguments(graph, subject.type, body, op)
        ]
        found.custom |= dict.fromkeys(calls, body)
        return bool(calls)

    def _origins(self, frame: Frame, node: int, type_: Type) -> Iterator[tuple[Frame, Op]]:
        def is_settled(each: Type) -> bool:
            return target_of(each) is type_

        for source, value, op in origins(self._graph, frame, node, is_settled, only_by_name=True):
            if op and not is_settled(source.body.types[value]):
                yield source, op

    def _describe(self, frame: Frame, op: Op) -> str:
        """Nothing for what may well be an allocated object."""
        program, body = self._graph.program, frame.body
        match op:
            case Local() | Global() if not is_untyped(op.type) and not isinstance(op.type, Struct):
                name = op.name if isinstance(op, Local) else op.symbol.name
                return f"`{name}`" if name else "a literal"
            case Local() | Global() if self._graph.layouts.is_union(op.type):
                return "a union"
            case Text():
                return "a literal"
            case Call() if (name := program.library_name(op.callee)) and name != PLACE:
                is_memory = name.endswith(("alloca", "mmap", "mmap64", "shmat", "sbrk"))
                return f"the result of `{name}`" if is_memory else ""
            case Shift() if op.stride > 0 and (body.constant(op.amount) or 0) >= 0:
                return "a place inside a larger block" if body.constant(op.amount) != 0 else ""
        return ""


def _counts_objects(allocation: Allocation, type_: Type) -> bool:
    """Whether the size is the struct's, times a count."""
    body, call = allocation.body, allocation.call
    factors = [body.plain(call.arguments[index]) for index in allocation.role.size]
    product = body.definitions.get(factors[0]) if len(factors) == 1 else None
    if isinstance(product, Math) and product.operator == "*":
        factors = [body.plain(product.left), body.plain(product.right)]
    sizes = [op for op in map(body.definitions.get, factors) if isinstance(op, Size)]
    is_measured = any(op.measure.type is type_ and op.measure.what == "size" for op in sizes)
    return is_measured and len(factors) == 2 and 1 not in map(body.constant, factors)


def sized_arguments(graph: Graph, type_: Type, body: Body, call: Call) -> list[int]:
    def is_sized(value: Value) -> bool:
        is_number = isinstance(body.types[value], Integer)
        return is_number and type_ in graph.sizes.terms(body, [value]).types

    return [index for index, value in enumerate(call.arguments) if is_sized(value)]
