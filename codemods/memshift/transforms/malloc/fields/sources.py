"""Where the memory behind a pointer comes from."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping
from functools import cache, partial
from typing import Literal

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.roles import Allocator
from memshift.flow.solver import Node
from memshift.flow.tokens import positions
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import (
    Call,
    Cast,
    FunctionAddress,
    Global,
    Load,
    Local,
    Math,
    Member,
    Op,
    Shift,
    Size,
    Text,
    Value,
)
from memshift.ir.types import VOID, Pointer, Struct, Type, element_of, target_of
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.network import Copied, Network, Slot, Stored, Write
from memshift.transforms.malloc.fields.places import Elsewhere, Places, addresses_in, is_foreign
from memshift.transforms.malloc.fields.tokens import (
    Block,
    Objects,
    Payload,
    Reach,
    Region,
    Result,
    Rounded,
    Source,
    Storage,
    Tail,
    Unseen,
)
from memshift.transforms.malloc.fields.tracer import Context, Tracer

_LARGEST_ALIGNMENT = 1 << 30
_MOST_BIRTHS, _MOST_IN_A_SURVEY = 2000, 200
"""For one subject. What passes through a large program's containers leads to all of it."""
_NOWHERE = Site.at("", 0)


_Token = Source | Objects | Tail | Region | Rounded


class Sources(Tracer):
    """Each token has two bits: its start, and a place inside it."""

    def __init__(
        self,
        network: Network,
        places: Places,
        payloads: Mapping[FieldSlot, Payload],
        shifted: Callable[[Body, Call], Payload | None],
        carves: Container[tuple[FieldSlot, Site]],
    ) -> None:
        super().__init__(network, places)
        self._payloads, self._shifted, self._carves = payloads, shifted, carves
        self._tokens: list[_Token] = []
        self._tails: dict[Struct, int] = defaultdict(int)
        """The bits of the starts of each struct's array and regions."""
        self._positions: dict[object, int] = {}
        self._starts = 0
        self._is_another = cache(self._find_is_another)
        self._settled: set[Node] = set()
        self._outputs: set[tuple[Struct, Slot | None]] = set()
        self._objects: dict[Struct, Node] = {}

    def _seed(self, node: Node, token: _Token, inside: int = 0) -> None:
        key = (type(token), token.call if isinstance(token, Block) else token)
        if key not in self._positions:
            self._positions[key] = 2 * len(self._tokens)
            self._starts |= 1 << self._positions[key]
            self._tokens.append(token)
            if isinstance(token, (Tail, Region)):
                self._tails[token.slot.owner] |= 1 << self._positions[key]
        self._network.solver.seed(node, 1 << self._positions[key] + inside)

    def _moved(self, source: Node, target: Node) -> None:
        self._network.flow(source, target, self._stepped)

    def _stepped(self, bits: int) -> int:
        return ((bits | bits >> 1) & self._starts) << 1

    def holding(self, token: Tail | Unseen) -> Node:
        self._seed(node := self._network.solver.new(), token)
        return node

    def _open(self, node: Node, slot: Slot) -> None:
        super()._open(node, slot)
        if isinstance(slot, FieldSlot) and slot in self._payloads:
            self._seed(node, self._payloads[slot])
        elif slot is Elsewhere.OUTSIDE:
            self._seed(node, Unseen("unknown", "", _NOWHERE))
        elif is_foreign(self._network, slot):
            assert isinstance(slot, (FieldSlot, Symbol))
            name = slot.name if isinstance(slot, Symbol) else f"{slot.owner.name}.{slot.name}"
            loads = self._network.index.loads.get(slot)
            self._seed(node, Unseen("outside", name, loads[0][1].site if loads else _NOWHERE))

    def _written(self, node: Node, write: Write) -> None:
        slot = self.keys[node]
        is_field = isinstance(slot, FieldSlot)
        if is_field and isinstance(write, Stored) and (slot, write.site) in self._carves:
            assert isinstance(slot, FieldSlot)
            self._seed(node, Region(source := self.value(write.body, write.value), slot))
            self._network.feeders[node].append(source)
        else:
            super()._written(node, write)

    def _link_op(self, node: Node, body: Body, op: Op, context: Context) -> None:
        match op:
            case Cast() if isinstance(body.types[op.operand], Pointer):
                self._from_object(node, body, op.operand, context, inside=False)
            case Cast() if isinstance(body.definitions.get(op.operand), (Cast, Math)):
                self._take(node, body, [op.operand], context)
            case Shift():
                self._from_object(node, body, op.base, context, body.constant(op.amount) != 0)
            case Member(field=Field(trailing=True) as field):
                self._seed(node, Tail(FieldSlot(field.owner, field.name)))
            case Member():
                self._from_object(node, body, op.base, context, bool(op.field.offset))
            case Math():
                self._link_math(node, body, op, context)
            case Local() | Global() | Text():
                self._seed(node, Storage(op))
            case FunctionAddress():
                pass
            case _:
                self._unseen(node, body, op.value)

    def _from_object(
        self, node: Node, body: Body, pointer: Value, context: Context, inside: bool
    ) -> None:
        """To follow pointers to structs that link to each other would take in all the program."""
        target = target_of(type_ := body.types[pointer])
        for value in body.sources(pointer, lambda each: body.types[each] is not type_):
            op = body.definitions.get(value)
            is_handed = op is None or isinstance(op, Load) or (
                isinstance(op, Call) and not self._network.summaries.allocator_at(body, op)
            )  # fmt: skip
            if is_handed and body.types[value] is type_ and self._is_linked(target):
                assert isinstance(target, Struct)
                self._seed(node, Objects(target), inside)
            else:
                link = self._moved if inside else self._network.flow
                link(self.value(body, value, context), node)

    def _is_linked(self, type_: Type | None) -> bool:
        is_own = isinstance(type_, Struct) and type_.path in self._program.paths
        return is_own and type_ is not None and self._network.layouts.holds_address(type_)

    def _link_math(self, node: Node, body: Body, op: Math, context: Context) -> None:
        addresses = list(addresses_in(body, op))
        if not addresses:
            self._unseen(node, body, op.value)
        mask = body.constant(op.right) if op.operator == "&" else None
        for value in addresses:
            source = self.value(body, value, context)
            if mask and 1 < mask & -mask <= _LARGEST_ALIGNMENT:
                self._seed(node, Rounded(source, mask & -mask))
                self._network.feeders[node].append(source)
            else:
                self._moved(source, node)

    def _link_call(self, node: Node, body: Body, call: Call, context: Context) -> None:
        if payload := self._shifted(body, call):
            self._seed(node, payload)
        else:
            super()._link_call(node, body, call, context)

    def _allocated(self, node: Node, body: Body, call: Call, role: Allocator) -> None:
        self._seed(node, self._shifted(body, call) or Block(body, call, role))
        definitions = self._program.functions.get(call.callee, ()) if call.callee else ()
        if role.resizes is not None and any(map(_returns_parameter, definitions)):
            self._take(node, body, [call.arguments[role.resizes]], ())

    def _supplied(self, node: Node, body: Body, call: Call, callee: Symbol | None) -> None:
        self._seed(node, Result(body, call, callee))

    def _unseen(self, node: Node, body: Body, value: Value) -> None:
        function, op = body.function, body.definitions.get(value)
        if value in function.parameters:
            self._seed(node, Unseen("caller", function.name, function.site))
        else:
            way: Literal["caller", "unknown"] = "caller" if isinstance(op, Load) else "unknown"
            self._seed(node, Unseen(way, function.name, getattr(op, "site", function.site)))

    def _births(self, struct: Struct) -> Node:
        """Where objects of a struct are made."""
        if struct not in self._objects:
            network, index = self._network, self._network.index
            node = self._objects[struct] = network.solver.new()
            for body, cast in index.casts_to.get(struct, ()):
                if not (start := _stepped_back_from(body, cast)):
                    self._take(node, body, [cast.value], ())
                elif not _is_container_of(body, cast, struct):
                    network.flow(self.value(body, start), node, partial(self._before, struct))
            for body, address in index.outputs.get(struct, ()):
                found = partial(self._add_outputs, node, struct)
                self._resolver.slots(body, address, Pointer(struct), found)
            for _, variable in index.variables.get(struct, ()):
                self._seed(node, Storage(variable), element_of(variable.type) is not variable.type)
            for member in index.embedded.get(struct, ()):
                self._seed(node, Objects(member.owner), bool(member.offset))
            for body, call in index.library_results.get(struct, ()):
                self._seed(node, Result(body, call, call.callee))
            record = self._program.record(struct)
            for body, step in index.steps.get(struct, ()) if record and record.last_field else ():
                if _finds_another(body, step):
                    self._take(node, body, [step.value], ())
            if record and self._program.is_public(struct.path) and self._is_taken(struct):
                self._seed(node, Unseen("caller", struct.name, record.site))
        return self._objects[struct]

    def _before(self, struct: Struct, bits: int) -> int:
        """Stepping back from the start of a struct's array finds an object, and makes none."""
        return self._stepped(bits & ~self._tails[struct])

    def _add_outputs(self, node: Node, struct: Struct, slot: Slot | None) -> None:
        """What is written there as something else becomes an object with no cast."""

        def written(write: Write) -> None:
            type_ = write.body.types[write.value] if isinstance(write, Stored) else None
            if not isinstance(write, Copied) and target_of(type_ or VOID) is not struct:
                Tracer._written(self, node, write)

        if (struct, slot) not in self._outputs:
            self._outputs.add((struct, slot))
            self._network.readers[slot].append(written)
            for write in list(self._network.writes.get(slot, ())):
                written(write)

    def _is_taken(self, struct: Struct) -> bool:
        """Whether a function takes one from callers, and none makes one for them."""
        program, pointer = self._program, Pointer(struct)
        exported = [
            body
            for body in program.bodies
            if pointer in body.types and (symbol := body.function.symbol)
            if program.is_exported(symbol)
        ]
        if any(program.resolve(body.function.result) is pointer for body in exported):
            return False
        return any(body.types[v] is pointer for body in exported for v in body.function.parameters)

    def expand(self, nodes: list[Node]) -> list[Node]:
        """Solves for these nodes. Also returns those that their tokens stand for."""
        solver, found, seen, fresh = self._network.solver, list(nodes), 0, nodes
        while fresh:
            if not self._settled.issuperset(fresh):
                self._network.settle()
                self._settled.update(fresh)
            bits = 0
            for node in fresh:
                bits |= solver[node]
            bits = (bits | bits >> 1) & self._starts & ~seen
            seen |= bits
            fresh = [n for at in positions(bits) if (n := self._node_of(at // 2)) is not None]
            found += fresh
        return found

    def _node_of(self, index: int) -> Node | None:
        match token := self._tokens[index]:
            case Objects():
                return self._births(token.struct)
            case Tail():
                return self._births(token.slot.owner)
            case Region() | Rounded():
                return token.node
        return None

    def reaches(self, root: Node, is_whole: bool) -> set[Reach]:
        """Of a node that has been expanded. One that is unknown stands for any that are cut off."""
        found: set[Reach] = set()
        start = Reach(Unseen("unknown", "", _NOWHERE))
        pending: list[tuple[Node, Reach, Struct | None]] = [(root, start, None)]
        seen = set(pending)
        budget = _MOST_BIRTHS if is_whole else _MOST_IN_A_SURVEY
        for index, (node, outer, struct) in enumerate(pending):
            bits, is_counted = self._network.solver[node], bool(struct or not is_whole)
            for position in positions(bits):
                if (budget := budget - is_counted) < 0 and is_counted:
                    return found | {start._replace(tail=each[1].tail) for each in pending[index:]}
                token, inside = self._tokens[position // 2], bool(position % 2)
                if struct and not inside and self._is_another(position // 2, struct):
                    continue
                here, inner = _within(outer, inside), self._node_of(position // 2)
                if struct and (inside or isinstance(token, (Tail, Region, Rounded))):
                    here = here._replace(is_nested=True)
                if inner is None:
                    assert not isinstance(token, (Objects, Tail, Region, Rounded))
                    found.add(here._replace(source=token))
                elif (step := (inner, *_behind(token, here))) not in seen:
                    seen.add(step)
                    pending.append(step)
        return found

    def _find_is_another(self, index: int, struct: Struct) -> bool:
        """A container's `void *` holds all sorts, and an object is no unrelated struct."""
        match self._tokens[index]:
            case Objects(type_) | Storage(Local(type=type_) | Global(type=type_)):
                types = {element_of(type_)}
            case Block(body, call, role):
                if not role.size:
                    return True
                types = {t for v in body.copies([call.value]) if (t := target_of(body.types[v]))}
            case _:
                return False
        layouts, structs = self._network.layouts, [t for t in types if isinstance(t, Struct)]
        return bool(structs) and not any(
            each is struct or layouts.contains(each, struct) or layouts.contains(struct, each)
            or layouts.starts_like(each, struct) or layouts.starts_like(struct, each)
            for each in structs
        )  # fmt: skip


def _within(outer: Reach, inside: bool) -> Reach:
    return outer._replace(inside=True) if inside else outer


def _behind(token: object, here: Reach) -> tuple[Reach, Struct | None]:
    """What holds for the sources that a token stands for, and the struct that they are."""
    match token:
        case Tail(slot) if here.tail is None:
            return here._replace(inside=True, tail=slot, is_in_tail=here.inside), slot.owner
        case Tail(slot):
            return here._replace(inside=True), slot.owner
        case Region(_, slot) if here.tail is None:
            return here._replace(tail=slot, is_in_tail=here.inside), None
        case Rounded(_, alignment) if not here.inside:
            return here._replace(inside=True, alignment=alignment), None
        case Objects(struct):
            return here, struct
    return here._replace(inside=True), None


def _stepped_back_from(body: Body, cast: Cast) -> Value | None:
    """`data`, in `(T *)(data - size)` and `(T *)data - 1`."""

    def is_back(op: Op | None) -> bool:
        return isinstance(op, Shift) and op.stride * (body.constant(op.amount) or 1) < 0

    users = body.users.get(cast.value, ())
    before = body.definitions.get(body.plain(cast.operand))
    if isinstance(before, Shift) and is_back(before):
        return before.base
    return cast.operand if users and all(map(is_back, users)) else None


def _finds_another(body: Body, step: Shift) -> bool:
    """Whether it leads on to an object, and not just to the bytes behind one."""
    is_forward = step.stride * (body.constant(step.amount) or 1) > 0
    return is_forward and not all(isinstance(op, Cast) for op in body.users.get(step.value, ()))


def _is_container_of(body: Body, cast: Cast, struct: Struct) -> bool:
    """Stepping back from a member finds an object, and makes none."""
    step = body.definitions.get(body.plain(cast.operand))
    amount = body.definitions.get(body.plain(step.amount)) if isinstance(step, Shift) else None
    if not (isinstance(step, Shift) and step.stride < 0 and isinstance(amount, Size)):
        return False
    return amount.measure.type is struct and amount.measure.what.endswith("-offset")


def _returns_parameter(body: Body) -> bool:
    sources = (source for value in body.returned for source in body.sources(value))
    return any(source in body.function.parameters for source in sources)
