"""A function's numbers as polynomials, and what its tests say of them.

An address in an object counts as its offset from its root.
"""

from collections.abc import Hashable, Iterator
from functools import cache, partial
from typing import Self

from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Difference,
    Global,
    Load,
    Local,
    Math,
    Member,
    Op,
    Phi,
    Return,
    Shift,
    Store,
    Text,
    Value,
)
from memshift.ir.types import Integer, Pointer, Type, is_byte, target_of
from memshift.transforms.shifted.carving.addresses import Addresses, Root, Scope
from memshift.transforms.shifted.carving.loops import loop_at, step_of
from memshift.transforms.shifted.carving.polynomials import ONE, ZERO, Polynomial, constant
from memshift.transforms.shifted.carving.slots import Slot, is_initial, is_random, slot_of
from memshift.transforms.shifted.carving.symbols import Fact, Join, Meaning, Place
from memshift.transforms.shifted.carving.values import PASS_ON

_MOST_TERMS = 64
_TAGS = 8


class Frame(Addresses):
    def __init__(self, scope: Scope, body: Body, called: tuple[Self, Call] | None = None) -> None:
        super().__init__(scope, body, called)
        self._symbols = scope.symbols
        self.numbers: dict[Value, Polynomial] = {}
        self.shape: dict[int, Polynomial] | None = None
        self._joins = cache(self._join_at)

    def opaque(self, value: Value, op: Op | None = None, is_input: bool = True) -> Polynomial:
        """`op` is a user, for a value that has no definition to go by."""
        body, type_ = self.body, self.body.types[value]
        if value and value not in body.function.parameters:
            op = body.definitions.get(value) or next(iter(body.users.get(value, ())), None)
        is_unsigned = isinstance(type_, Integer) and not type_.signed
        meaning = Meaning(
            [Place(self, op.block if op else 0)], is_count=is_unsigned or is_random(op)
        )
        meaning.is_input = is_input
        return self._symbols.add((self, value or op or object()), meaning)

    def number(self, value: Value, user: Op | None = None) -> Polynomial:
        if not value:
            return self.opaque(value, user)
        if value not in self.numbers:
            found = self._number(value)
            self.numbers[value] = found if len(found.terms) < _MOST_TERMS else self.opaque(value)
        return self.numbers[value]

    def _number(self, value: Value) -> Polynomial:
        body, op = self.body, self.body.definitions.get(value)
        if (number := body.constant(value)) is not None:
            return constant(number)
        if self.is_object(value) or op in self.scope.births:
            return ZERO
        match op:
            case None if not self.is_repeat and (given := self.argument(value)):
                return given[0].number(given[1], self.called[1] if self.called else None)
            case None:
                return self.opaque(value, is_input=value not in body.function.parameters)
            case Cast() if self.roots(op.operand) or not self.roots(value):
                return self.number(op.operand, op)
            case Shift():
                return self.number(op.base, op) + self.number(op.amount, op) * constant(op.stride)
            case Member():
                return self.number(op.base, op) + constant(op.field.offset)
            case Math(operator="|") if (
                self.roots(op.left) and 0 < (body.constant(op.right) or 0) < _TAGS
            ):
                return self.number(op.left) + self.number(op.right)
            case Math() if self._is_scrambled(op):
                return self.opaque(value)
            case Math():
                sides = self.number(op.left, op), self.number(op.right, op)
                return self._symbols.apply(op.operator, *sides)
            case Difference() if self.are_comparable(op.left, op.right):
                distance = self.number(op.left, op) - self.number(op.right, op)
                return self._symbols.apply("/", distance, constant(op.stride))
            case Phi():
                return self._merged(op)
            case Load():
                return self._read(op)
            case Call():
                return self._returned(op)
            case Global() | Local():
                return self._symbols.add(("address", self.anchor(value)), Meaning())
        return ZERO if self.roots(value) else self.opaque(value)

    def _is_scrambled(self, op: Math) -> bool:
        """An offset says nothing of the bits of its address."""
        if op.operator == "-" and self.are_comparable(op.left, op.right):
            return False
        return op.operator not in "+-" * bool(self.roots(op.value)) and bool(
            self.roots(op.left) or self.roots(op.right)
        )

    def anchor(self, value: Value) -> Hashable:
        """The same for two addresses that are worked out from one."""
        body = self.body
        match op := body.definitions.get(value := body.plain(value)):
            case None if not self.is_repeat and (given := self.argument(value)):
                return given[0].anchor(given[1])
            case Shift() | Member():
                return self.anchor(op.base)
            case Phi() if (first := step_of(body, op, evenly=False)) is not None:
                return self.anchor(first.start)
            case Load():
                return self._version(op, slot_of(body, op), self.place(op.base))[0]
            case Global():
                return op.symbol
            case Local():
                return op.site
        return self, value

    def is_given(self, address: Value) -> bool:
        """Whether it is worked out from a parameter of the outermost function."""
        top = self.chain()[0]
        return self.anchor(address) in [(top, each) for each in top.body.function.parameters]

    def place(self, address: Value) -> tuple[Hashable, Polynomial]:
        """The same for two addresses that are."""
        return self.anchor(address), self.number(address)

    def are_comparable(self, one: Value, other: Value) -> bool:
        """Whether their numbers count from the same place."""
        names = [{root.name for root in self.roots(each)} for each in (one, other)]
        is_single = names[0] == names[1] and len(names[0]) <= 1
        return is_single or (names[0] == names[1] and self.anchor(one) == self.anchor(other))

    def _version(
        self, before: Op, slot: Slot, place: tuple[Hashable, Polynomial]
    ) -> tuple[Hashable, Self, Op | int | None]:
        """A key for what a slot holds at some point, and what wrote that."""
        write = self.scope.slots.last_write(self.body, slot, before)
        if write is None and self.called:
            return self.called[0]._version(self.called[1], slot, place)
        return (slot, place, self, write), self, write

    def _slot_of(self, op: Load) -> Slot:
        """A number that is passed by its address, only to be read, is its caller's variable."""
        given = None if op.field or self.is_repeat else self.argument(op.base)
        variable = given[0].body.definitions.get(given[1]) if given else None
        if isinstance(variable, Local) and variable.type is self.body.types[op.value]:
            is_number = isinstance(variable.type, Integer)
            if is_number and not self.scope.slots.is_lent(variable.site):
                return variable.site
        return slot_of(self.body, op)

    def _read(self, op: Load) -> Polynomial:
        body, scope, slot = self.body, self.scope, self._slot_of(op)
        is_address, home = bool(self.roots(op.value)), scope.home_of(body, op)
        if is_address and not (self.kept_in(op) and home in scope.moved):
            return ZERO
        if not is_address and (count := self._count(op)) is not None:
            return count
        key, writer, write = self._version(op, slot, place := self.place(op.base))
        if isinstance(write, Store) and slot_of(writer.body, write) == slot:
            is_plain = writer.place(write.base) == place and not is_initial(writer.body, write)
            if is_plain:
                return ZERO if write in scope.carves else writer.number(write.source, write)
        at = write if isinstance(write, int) else write.block if write else 0
        meaning = Meaning([Place(writer, at)], place[1].unknowns | self._behind(op.base))
        type_, table = body.types[op.value], self.anchor(op.base)
        if isinstance(type_, Integer):
            is_element = isinstance(slot, Type) or scope.slots.is_table(table)
            meaning.examples = set() if is_element else scope.slots.constants(slot)
            meaning.is_count = not (type_.signed and (is_element or scope.slots.is_signed(slot)))
            meaning.is_input = meaning.is_count or not scope.slots.is_table(table)
        if is_address or (isinstance(type_, Integer) and not scope.slots.is_lent(slot)):
            meaning.slot = home if is_address else slot
        return self._symbols.add((key,), meaning)

    def _behind(self, address: Value) -> frozenset[int]:
        """Stands for which object an address is in, since that may change in a loop."""
        match self.anchor(address):
            case (Frame() as frame, int(value)):
                return frame.opaque(value, is_input=False).unknowns
            case (_, _, Frame(), _):
                return self.opaque(address, is_input=False).unknowns
        return frozenset()

    def _count(self, op: Load) -> Polynomial | None:
        """A field that keeps the value which its object was made with."""
        is_own = op.field and op.field.owner is self.scope.struct
        count = self.scope.counts.get(op.field.name) if is_own and op.field else None
        roots = self.roots(op.base)
        return self.shaped(count, *roots) if count is not None and len(roots) == 1 else count

    def shaped(self, form: Polynomial, root: Root) -> Polynomial:
        """A part of the layout, for the very object that an address is in."""
        return (
            self._symbols.bound(form, root.birth.counts())
            if isinstance(root.birth, Frame)
            else form
        )

    def counts(self) -> dict[int, Polynomial]:
        """What the layout's unknowns are, for the object that this function allocates."""
        if self.shape is None:
            self.shape = {}
            seeds = self.scope.seeds(self.body).items()
            self.shape = {u: self.number(v) for v, p in seeds if (u := p.unknown) is not None}
        return self.shape

    def _returned(self, call: Call) -> Polynomial:
        name, given = callee_name(call), self.handed_on(call)
        rule = self.scope.slots.graph.program.rule_for(call.callee)
        if given and (name in PASS_ON or not rule or rule.returns is not None):
            return self.number(given)
        if given and rule:
            further = (
                self.opaque(call.value)
                if rule.copies
                else self._within(given, [Place(self, call.block)], (self, call))
            )
            return self.number(given) + further
        if name == "strlen" and len(call.arguments) == 1:
            return self.text_length(call.arguments[0])
        callees = self.returns(call)
        ends = [
            (each, op)
            for each in callees
            for op in each.body.function.ops
            if isinstance(op, Return)
        ]
        if len(ends) == 1 and not ends[0][0].tests_at(ends[0][1].block):
            return ends[0][0].number(ends[0][1].operand, ends[0][1])
        if not ends:
            return ZERO if self.roots(call.value) else self.opaque(call.value)
        facts = cache(lambda: [each.tests_at(op.block) for each, op in ends])
        cases = cache(lambda: [each._case(op.operand, op, self, call.value) for each, op in ends])
        meaning = Meaning([Place(self, call.block)], cases=cases)
        meaning.join = Join(self, facts, [False] * len(ends))
        return self._symbols.add((self, call, "result"), meaning)

    def literal(self, text: Value) -> int | None:
        """The length of a string literal."""
        op, given = self.body.definitions.get(text := self.body.plain(text)), self.argument(text)
        if isinstance(op, Text):
            return op.size - 1
        return given[0].literal(given[1]) if given and not self.is_repeat else None

    def text_length(self, text: Value) -> Polynomial:
        known = self.literal(text)
        return (
            self._within(text, [], ("strlen", self.place(text)))
            if known is None
            else constant(known)
        )

    def _within(self, start: Value, places: list[Place], key: tuple[Hashable, ...]) -> Polynomial:
        """How far a library gets from an address. That it stays in its region is shown apart."""
        meaning = Meaning(places, is_count=True, is_input=True)
        meaning.parts = self.number(start).unknowns | self._behind(start)
        found = self._symbols.add(key, meaning)
        meaning.facts = list(self._inside(start, found + ONE))
        return found

    def _inside(self, address: Value, size: Polynomial) -> Iterator[Fact]:
        roots = self.roots(address)
        for root in roots if len(roots) == 1 else ():
            if (room := self.scope.extents.room(root.name)) is not None:
                yield Fact(self.shaped(room, root) - self.number(address) - size)

    def _case(self, value: Value, user: Op, joined: Self, result: Value) -> Polynomial | None:
        is_elsewhere = joined.roots(result) and not self.roots(value)
        return None if is_elsewhere else self.number(value, user)

    def _merged(self, op: Phi) -> Polynomial:
        if (plain := self.body.plain(op.value)) != op.value:
            return self.number(plain, op)
        join, type_ = self._joins(op.block), self.body.types[op.value]
        operands = dict(zip(op.sources, op.operands, strict=True))
        given = [operands.get(each, 0) for each in self.body.function.blocks[op.block].predecessors]
        meaning = Meaning([Place(self, op.block)], join=join)
        meaning.is_count = (
            isinstance(type_, Integer) and not type_.signed and not self.roots(op.value)
        )
        meaning.cases = cache(lambda: [self._case(each, op, self, op.value) for each in given])
        self.numbers[op.value] = unknown = self._symbols.add((self, op), meaning)
        if course := step_of(self.body, op, evenly=True):
            step = sum((self.number(v, op) * constant(times) for v, times in course.amounts), ZERO)
            if not any(self._symbols.varies(each, join) for each in step.unknowns):
                return self.number(course.start, op) + step * join.rounds
        elif self.roots(op.value):  # as two buffers that a loop swaps
            offsets = {
                self.number(each) for each in self.body.sources(op.value) if self.roots(each)
            }
            return ZERO if offsets == {ZERO} else unknown
        return unknown

    def _join_at(self, block: int) -> Join:
        sources, loop = self.body.function.blocks[block].predecessors, loop_at(self.body, block)
        facts = cache(lambda: list(map(self.facts_at, sources)))
        join = Join(self, facts, [each in loop for each in sources], loop)
        if loop:
            meaning = Meaning([Place(self, block)], is_count=True, join=join)
            join.rounds = self._symbols.add((self, block, "rounds"), meaning)
            meaning.cases = partial(
                list, [join.rounds + ONE if each else ZERO for each in join.is_back]
            )
            join.stepped = cache(partial(self._stepped, join, block))
        return join

    def _stepped(self, join: Join, block: int) -> list[int]:
        phis = (op for op in self.body.function.ops if isinstance(op, Phi) and op.block == block)
        unknowns = (self.number(each.value).unknown for each in phis)
        own = (each for each in unknowns if each is not None and each != join.rounds.unknown)
        return [each for each in own if self._symbols[each].join is join]

    def facts_at(self, block: int) -> list[Fact]:
        outer = self.called[0].facts_at(self.called[1].block) if self.called else []
        return self.tests_at(block) + outer

    def tests_at(self, block: int) -> list[Fact]:
        guards = self.body.guards(block)
        return [
            fact
            for value, holds in guards
            if holds is not None
            for fact in self.tested(value, holds)
        ]

    def tested(self, condition: Value, holds: bool) -> list[Fact]:
        body = self.body
        match op := body.definitions.get(value := body.plain(condition)):
            case Compare() if body.constant(op.right) == 0 and op.operator in ("==", "!="):
                return self.tested(op.left, holds == (op.operator == "!="))
            case Compare():
                return self._compared(op, holds)
            case Load() if is_byte(body.types[value]) and self.roots(op.base):
                is_text = holds and self.scope.is_text(self.roots(op.base))
                return list(self._inside(op.base, constant(2))) if is_text else []
            case Load() if holds and is_byte(body.types[value]):
                return self._before_the_end(op)
            case Phi() if all(body.constant(each) is not None for each in op.operands):
                ways = zip(op.operands, op.sources, strict=True)
                left = [source for each, source in ways if bool(body.constant(each)) == holds]
                return (
                    self.tests_at(left[0]) if len(left) == 1 and not loop_at(body, op.block) else []
                )
            case Call() if (
                len(callees := self.returns(op)) == 1 and len(callees[0].body.returned) == 1
            ):
                return callees[0].tested(callees[0].body.returned[0], holds)
        if not isinstance(body.types[value], Integer) or self.roots(value):
            return []
        return _equality(self.number(value), not holds, ONE)

    def _before_the_end(self, letter: Load) -> list[Fact]:
        """What is not zero does not end a string."""
        step = self.body.definitions.get(letter.base)
        if not isinstance(step, Shift) or step.stride != 1:
            return []
        return _equality(self.text_length(step.base) - self.number(step.amount, step), False, ONE)

    def _compared(self, op: Compare, holds: bool) -> list[Fact]:
        if not (op.left and op.right and self.are_comparable(op.left, op.right)):
            return []
        type_ = self.body.types[op.left]
        step = self.scope.extents.size_of(target_of(type_)) if isinstance(type_, Pointer) else 1
        excess = self.number(op.left) - self.number(op.right)
        if op.operator in ("==", "!="):
            return _equality(excess, holds == (op.operator == "=="), constant(step))
        is_greater, is_strict = (op.operator[0] == ">") == holds, (len(op.operator) == 1) == holds
        return [Fact((excess if is_greater else -excess) - constant(step * is_strict))]


def _equality(excess: Polynomial, is_equal: bool, step: Polynomial) -> list[Fact]:
    """Two pointers that differ are at least an element apart."""
    return [Fact(each) if is_equal else Fact(each - step, each) for each in (excess, -excess)]
