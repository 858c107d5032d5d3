"""Code that gets from one region into another, which a gap between them would break."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import combinations

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.flow.layouts import Layouts
from memshift.flow.roles import callee_name
from memshift.ir.ops import (
    Call,
    Compare,
    Copy,
    Difference,
    Load,
    Math,
    Op,
    Phi,
    Return,
    Shift,
    Store,
    Value,
)
from memshift.ir.types import Integer, Pointer, Type
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.shifted.carving.extents import Extents
from memshift.transforms.shifted.carving.polynomials import ONE, ZERO, Polynomial, constant
from memshift.transforms.shifted.carving.regions import Carving
from memshift.transforms.shifted.carving.values import OBJECT, Address, Values
from memshift.transforms.shifted.carving.walks import Walks

_MOST_CALLS = 20_000
"""That are followed into their callee, for one struct."""
_DEEPEST_CALL = 6


class Crossings:
    """A length must be shown to stay in its region. An index blocks where it is shown to leave."""

    def __init__(self, carving: Carving, totals: set[Polynomial], graph: Graph) -> None:
        self._carving, self._summaries = carving, graph.summaries
        self._graph, self._program, self._struct = graph, graph.program, carving.vocabulary.struct
        self._layouts = Layouts(self._program)
        self._extents = Extents(carving, totals, self._layouts)
        self._stores = {carve.store for carve in carving.carves}
        self._carvers = {carve.body for carve in carving.carves}
        self._calls, self._walks = 0, cache(Walks)
        self._kept: dict[Type, set[str]] = defaultdict(set)
        """The regions that pointers in other memory lead into."""
        self._distances: dict[tuple[Site, str, Type], None] = {}
        """From a region to a pointer that is not tracked."""
        self.seen: set[Call] = set()
        self.pointers: dict[Body, set[Value]] = defaultdict(set)
        """The variables and parameters that point into an object."""
        self.spanning: dict[Call, tuple[Body, int]] = {}
        """The fills and copies that run to the end of the last region, and do not say so yet."""

    def find(self) -> Iterator[Diagnostic]:
        for body in (each for each in self._program.bodies if Pointer(self._struct) in each.types):
            values = self._carving.values_in(body)
            is_given = any(body.types[p] is Pointer(self._struct) for p in body.function.parameters)
            self._extents.made = [] if is_given else list(self._objects_made(values))
            yield from self._in(values)
            yield from () if body in self._carvers else self._taken_as_one(values)
        for site, group, type_ in self._distances:
            if self._kept[type_] - {group}:
                message = "this may measure from one region to a pointer that is kept into another"
                yield Diagnostic("shared-region", site, message)

    def _objects_made(self, values: Values) -> Iterator[dict[int, Polynomial]]:
        """For each object that a function has made: what the regions' unknowns are there."""
        own, keys = Pointer(self._struct), self._carving.vocabulary.unknowns.keys
        types = values.body.types
        for call in values.body.calls:
            if any(types[each] is own for each in (call.value, *call.arguments)):
                for callee in values.enter(call):
                    named: dict[object, Value] = {
                        (callee.body, each): each for each in callee.body.function.parameters
                    }
                    bound = {
                        u: callee.number(named[keys[u]])
                        for u in self._extents.counts
                        if keys[u] in named
                    }
                    yield from [bound] if bound else self._objects_made(callee)

    def _in(self, values: Values) -> Iterator[Diagnostic]:
        function = values.body.function
        named = (*function.parameters, *(value for _, value, _ in function.variables))
        self.pointers[values.body].update(each for each in named if self._tracked(values, each))
        for op in function.ops:
            for message in self._problems(values, op):
                site = _outermost(values, getattr(op, "site"))  # noqa: B009
                yield Diagnostic("shared-region", site, message)
            if isinstance(op, Call) and self._is_followed(values, op):
                for callee in values.enter_each(op, self._callees(values, op)):
                    yield from self._in(callee)

    def _callees(self, values: Values, call: Call) -> Iterable[Body]:
        """By name or through a pointer."""
        if values.depth >= _DEEPEST_CALL:
            return ()
        if call.callee:
            return self._program.functions.get(call.callee, ())
        frames = self._graph.frames_of.get(values.body, ())
        return dict.fromkeys(each.body for f in frames for each in f.callees.get(call, ()))

    def _tracked(self, values: Values, value: Value) -> Address | None:
        address = values.address(value) if value else None
        return address if address and address.root in self._extents.starts else None

    def _is_followed(self, values: Values, call: Call) -> bool:
        """A function that is given an object as such, and no count, needs no caller to judge."""
        own, types = Pointer(self._struct), values.body.types
        tracked = [value for value in call.arguments if self._tracked(values, value)]
        given = (values.number(v) for v in call.arguments if isinstance(types[v], Integer))
        numbers = (most for each in given for most in values.extremes(each, call.block, upper=True))
        if all(types[v] is own for v in tracked) and not (
            tracked
            and any(self._extents.made or each.unknowns & self._extents.counts for each in numbers)
        ):
            return False
        self._calls += 1
        return self._calls < _MOST_CALLS

    def _problems(self, values: Values, op: Op) -> Iterator[str]:
        body = values.body
        match op:
            case Load() | Store():
                type_ = op.type if isinstance(op, Store) else body.types[op.value]
                if not op.field or op.field.owner is not self._struct:
                    size = self._layouts.size(op.field.owner if op.field else type_)
                    yield from self._reach(values, op, op.base, size)
                if isinstance(op, Store) and op not in self._stores:
                    is_marker = op.field and op.field.name in self._carving.markers
                    yield from self._reach(values, op, op.source, 0 if is_marker else 1)
                    yield from self._described(values, op)
                    yield from self._joined(values, op)
                    is_own = op.field and op.field.owner is self._struct
                    if not is_own and (kept := self._tracked(values, op.source)):
                        self._kept[body.types[op.source]].add(self._extents.group(kept))
            case Shift():
                yield from self._walk(values, self._walks(values), op)
            case Copy():
                for value in (op.target, op.source):
                    yield from self._reach(values, op, value, 1)
            case Return() if not values.caller:
                yield from self._reach(values, op, op.operand, 1)
            case Compare() | Difference():
                yield from self._ordering(values, op)
            case Math(operator="-"):
                yield from self._ordering(values, op) if values.address(op.right) else ()
            case Call() if not callee_name(op).startswith("memshift_"):
                yield from self._call(values, op)

    def _reach(self, values: Values, op: Op, value: Value, size: int) -> Iterator[str]:
        if not (address := self._tracked(values, value)):
            return
        region, room = self._extents.region(address.root), self._extents.room(address)
        if room is not None:
            ends = values.extremes(address.offset + constant(size), op.block, upper=True)
            firsts = values.extremes(address.offset + constant(size), op.block, upper=False)
            is_beyond = self._extents.exceed(ends, room) or self._extents.exceed(firsts, room)
            # As `re[i]` from 0 to `2 * n`, and `re[n + i]` up to `n`.
            is_run = firsts == [constant(size)] and len(address.offset.terms) == 1
            is_run |= all(f.unknowns for f in firsts) and all(len(e.terms) == 1 for e in ends)
            whole = Address(address.root)
            is_beyond |= is_run and all(
                self._extents.is_span(whole, [end], [whole]) for end in ends
            )
            text = self._carving.vocabulary.text_length(address.root)
            is_beyond |= (address.offset + constant(size - 1) - text).is_positive
            if is_beyond or all(_is_plane(end, room) for end in ends):
                yield f"this reaches past the end of {region}, into the next region"
        if address.root in self._carving.later:
            starts = values.extremes(address.offset, op.block, upper=False)
            is_window = all(self._extents.spans_earlier(address, start) for start in starts)
            if is_window or all((ZERO - start).is_positive for start in starts):
                yield f"this reaches back from {region}, to what lies before it"

    def _ordering(self, values: Values, op: Compare | Difference | Math) -> Iterator[str]:
        body, later = values.body, self._carving.later
        sides = [self._tracked(values, value) for value in (op.left, op.right)]
        if 0 in (body.constant(op.left), body.constant(op.right)) or not any(sides):
            return
        groups = {each and self._extents.group(each) for each in sides}
        is_start = any(each and each.root in later and not each.offset for each in sides)
        is_same = isinstance(op, Compare) and op.operator in ("==", "!=")
        is_unknown = None in groups
        if isinstance(op, Difference) and is_unknown and sides[1]:
            self._distances[op.site, self._extents.group(sides[1]), body.types[op.left]] = None
        if len(groups) > 1 and (not is_unknown or (is_start and not self._is_own(values, op))):
            if not (is_same and all(each and not each.offset and each.root for each in sides)):
                yield "this measures from one region to another"
        elif body not in self._carvers:
            for value in (op.left, op.right):
                yield from self._reach(values, op, value, 0)

    def _is_own(self, values: Values, op: Compare | Difference | Math) -> bool:
        """Whether an unknown address is measured from a region's start, as its own elements are."""
        is_right = self._tracked(values, op.right) is not None
        if not isinstance(op, Compare):
            return is_right
        return op.operator in ((">=", ">") if is_right else ("<=", "<"))

    def _call(self, values: Values, call: Call) -> Iterator[str]:
        body, program = values.body, self._program
        given = {i: a for i, v in enumerate(call.arguments) if (a := self._tracked(values, v))}
        is_entered = bool(given and values.enter(call))
        if is_entered:
            own = Pointer(self._struct)
            given = {i: a for i, a in given.items() if body.types[call.arguments[i]] is not own}
        if not given or self._summaries.allocator_at(body, call):
            return
        self.seen.add(call)
        rule = program.rule_for(call.callee)
        lengths = rule.length if rule and max(rule.length, default=0) < len(call.arguments) else ()
        if rule and lengths:
            length = ONE
            for index in lengths:
                length *= values.number(call.arguments[index])
            bounded = {i: a for i, a in given.items() if not rule.bounds or i in rule.bounds}
            if not self._spans_all(values, call, bounded, length):
                for address in bounded.values():
                    yield from self._run(values, call, address, length)
                    yield from self._clamped(values, call, address, call.arguments[lengths[-1]])
            return
        if any(self._summaries.deallocator_at(call, index) for index in given):
            return
        numbers = [values.number(v) for v in call.arguments if isinstance(body.types[v], Integer)]
        ranges = (body.definitions.get(value) for value in call.arguments[1:2])
        numbers += [  # as in `std::copy(from, from + count, to)`
            values.number(op.amount)
            for op in ranges
            if isinstance(op, Shift) and callee_name(call).startswith("std::")
        ]
        last = None if is_entered else _end_of_range(body, call, given)
        if last is not None and self._extents.group(given[last - 1]) != self._extents.group(
            given[last]
        ):
            yield f"`{callee_name(call)}` is given a range from one region to another"
        for index, address in given.items():
            value = call.arguments[index]
            yield from () if is_entered else self._reach(values, call, value, int(index != last))
            if rule and self._extents.may_lack_terminator(address, body.types[value]):
                region = self._extents.region(address.root)
                yield f"the string in {region} is not shown to end there, and is read here"
            lengths_given = self._extents.in_bytes(numbers, body.types[body.plain(value)])
            if self._extents.is_span(address, lengths_given, given.values()):
                yield f"`{callee_name(call)}` is given the length of several regions together"

    def _described(self, values: Values, store: Store) -> Iterator[str]:
        """A view, such as `{m->re, 2 * n}`, hands on an address with its length."""
        body, address = values.body, self._tracked(values, store.source)
        if not (address and store.field) or store.field.owner is self._struct:
            return
        stores = (op for op in body.function.ops if isinstance(op, Store) and op.field)
        beside = [op for op in stores if op.field and op.field.owner is store.field.owner]
        numbers = [values.number(op.source) for op in beside if isinstance(op.type, Integer)]
        addresses = filter(None, (self._tracked(values, op.source) for op in beside))
        lengths = self._extents.in_bytes(numbers, body.types[body.plain(store.source)])
        if self._extents.is_span(address, lengths, addresses):
            yield f"`{store.field.name}` is stored with the length of several regions together"

    def _joined(self, values: Values, store: Store) -> Iterator[str]:
        """As in `key[strlen(key)] = '='`."""
        address = None if store.field else self._tracked(values, store.base)
        if address and self._extents.room(address) and values.body.constant(store.source) != 0:
            region = self._extents.region(address.root)
            if address.offset == self._carving.vocabulary.text_length(address.root):
                yield f"this joins the string in {region} to the next region"

    def _walk(self, values: Values, walks: Walks, step: Shift) -> Iterator[str]:
        """As `*p++`, `re[k++]` and `re[k % length]` do."""
        start, lengths = walks.of(step.base)
        cursor = self._tracked(values, step.base) if start != step.base else None
        stride = values.number(step.amount) * constant(step.stride)
        if cursor and self._extents.room(cursor) == stride:
            region = self._extents.region(cursor.root)
            yield f"this steps by the length of {region}, into the next region"
        if not lengths and (base := self._tracked(values, start)):
            ends = [base.offset + n * constant(step.stride) for n in walks.choices(step.amount)]
            if self._extents.room(base) in ends:
                yield f"this may step from {self._extents.region(base.root)} to the next region"
            index = values.number(step.amount)
            if values.extremes(index, step.block, upper=True) != [index]:
                return  # its own limit is known, and is judged where it is used
            first, counts = walks.of(step.amount)
            offset = values.number(first) if first and counts else ZERO
            lengths = [(offset + each) * constant(step.stride) for each in counts]
        if not lengths or not (address := self._tracked(values, start)):
            return
        region, own = self._extents.region(address.root), self._extents.starts[address.root]
        if self._extents.is_span(address, lengths, [address]):
            yield f"this steps past the end of {region}, into the next region"
        earlier = {each for each in self._carving.fields.values() if (own - each).grows}
        if earlier.intersection(own + address.offset + each for each in lengths):
            yield f"this steps back from {region}, into the region before it"

    def _taken_as_one(self, values: Values) -> Iterator[Diagnostic]:
        """A function that counts the elements of several regions, and reads fewer of the fields."""
        ops, names = values.body.function.ops, list(self._extents.starts)[1:]
        loads = {
            op.field.name: op
            for op in ops
            if isinstance(op, Load) and op.field and op.field.owner is self._struct
            if op.field.name in names
        }
        counts = {
            values.number(each) for op in ops for each in _counts_in(values.body, op) if loads
        }
        for name, load in loads.items():
            size = constant(self._extents.element_size(values.body.types[load.value]))
            lengths = {self._extents.divided(each * size) for each in counts if each.number is None}
            lengths -= {
                self._extents.divided(self._extents.length(Address(each))) for each in loads
            }
            for (i, first), (j, last) in combinations(enumerate(names), 2):
                span = (
                    self._extents.starts[last]
                    + self._extents.length(Address(last))
                    - self._extents.starts[first]
                )
                is_split = last in self._carving.later and name in (first, last)
                if is_split and len(loads) <= j - i and self._extents.divided(span) in lengths:
                    message = f"this function takes `{first}` to `{last}` for one array"
                    yield Diagnostic("shared-region", load.site, message)

    def _run(
        self, values: Values, call: Call, address: Address, length: Polynomial
    ) -> Iterator[str]:
        room, name = self._extents.room(address), f"`{callee_name(call)}`"
        region = self._extents.region(address.root)
        starts = values.extremes(address.offset, call.block, upper=False)
        if address.root in self._carving.later and all((ZERO - s).is_positive for s in starts):
            yield f"{name} starts before {region}"
        if room is None:
            return
        ends = values.extremes(address.offset + length, call.block, upper=True)
        if any(
            all(each.is_never_negative for each in self._extents.cases([room - end]))
            for end in ends
        ):
            return
        beyond = {
            end - self._extents.starts[address.root] for end in self._extents.ends_beyond(address)
        }
        if self._extents.exceed(ends, room) or beyond.issuperset(ends):
            yield f"{name} runs past the end of {region}, into the next region"
        elif address.offset.number is not None and length.number is None:
            yield f"the length of this {name} is not shown to end in {region}"

    def _clamped(self, values: Values, call: Call, address: Address, size: Value) -> Iterator[str]:
        """As after `if (size > 2 * n - at) size = 2 * n - at`."""
        limits = map(values.number, self._walks(values).alternatives(size))
        whole = Address(address.root)
        if self._extents.is_span(whole, [address.offset + each for each in limits], [whole]):
            yield f"`{callee_name(call)}` may run to the end of a later region"

    def _spans_all(
        self, values: Values, call: Call, given: dict[int, Address], length: Polynomial
    ) -> bool:
        """Whether it is a fill or a copy that can simply take the gaps in."""
        operation = self._summaries.byte_operation(call)
        if not operation or operation.name == "memcmp" or set(given) != set(operation.objects):
            return False
        starts = {self._extents.starts[each.root] + each.offset for each in given.values()}
        gap = self._extents.ends[OBJECT]
        is_early = all(each.root not in self._carving.later for each in given.values())
        if len(starts) > 1 or not is_early or not (gap - (start := starts.pop())).is_never_negative:
            return False
        body = values.body
        if start + length not in self._extents.totals or Pointer(self._struct) not in body.types:
            return False
        written = body.definitions.get(body.plain(call.arguments[operation.length]))
        is_done = isinstance(written, Call) and callee_name(written) == "memshift_with_gaps"
        if not is_done and not values.caller:
            self.spanning[call] = body, operation.length
        return True


def _counts_in(body: Body, op: Op) -> Iterator[Value]:
    """The integers that it takes as a limit, or hands on."""
    match op:
        case Compare():
            operands: Iterable[Value] = (op.left, op.right)
        case Math(operator="%"):
            operands = (op.right,)
        case Store():
            operands = (op.source,)
        case Phi():
            operands = op.operands
        case _:
            operands = ()
    return (each for each in operands if each and isinstance(body.types[each], Integer))


def _end_of_range(body: Body, call: Call, given: dict[int, Address]) -> int | None:
    """The second of the two addresses that C++'s algorithms and containers take."""
    if not given or not callee_name(call).startswith("std::"):
        return None
    first = min(given)
    types = {body.types[value] for value in call.arguments[first : first + 2]}
    is_pair = first + 1 in given and len(types) == 1
    return first + 1 if is_pair and (first < 2 or given[first + 1].offset) else None


def _is_plane(end: Polynomial, room: Polynomial) -> bool:
    """As in `first[plane * n + i]`, where `first` has n elements."""
    if len(room.terms) != 1 or room.number is not None:
        return False
    ((length, size),) = room.terms
    return (end - room).grows and any(
        factor >= size > 0 and len(monomial) > len(length) and set(length) <= set(monomial)
        for monomial, factor in end.terms
    )


def _outermost(values: Values, site: Site) -> Site:
    """The call by which a helper came to have the address."""
    while values.caller:
        values, call = values.caller
        site = call.site
    return site
