"""Blocks that were allocated as something else, and come to be the struct by way of `void *`.

Most that arrive at a cast only share a container or a callback with its objects. Those are told
by the code that takes them out again as what they are.
"""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Graph, View
from memshift.flow.solver import Node
from memshift.flow.tokens import Allocation, Fixed, Interior, Typed
from memshift.ir.declarations import Field, Symbol
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Global,
    Load,
    Math,
    Member,
    Phi,
    Return,
    Shift,
    Store,
    Value,
)
from memshift.ir.types import (
    VOID,
    VOID_POINTER,
    Floating,
    Integer,
    Pointer,
    Struct,
    Type,
    is_byte,
    is_untyped,
    target_of,
)
from memshift.transforms.arrays.checks.headers import derived, users
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.checks.resizes import least_size
from memshift.transforms.arrays.checks.tags import Tags
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.downcasts import is_behind_tag_test, pending_tag_tests
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_DEEPEST = 4
_LARGEST_TAG = 4
"""In bytes. A wider number is a size."""
_Label = tuple[Symbol | Field, tuple[int | None, ...]]


@check
def other_blocks(target: Target, solved: Solved) -> Iterator[Verdict]:
    graph, tokens = target.graph, target.graph.tokens
    unjudged = tokens.starts
    for allocation in target.usage.allocations.values():
        unjudged &= ~allocation.start
    for node in _vouched_nodes(target):
        unjudged &= ~graph.solver[node]
    readers = _Readers(target, solved.shared(_Conversions))
    for view in solved.views.get(target.type, ()):
        bits = graph.solver[view.source.node]
        # One that is still raw is judged with the conversion.
        others = bits & unjudged & ~(bits >> 2) if view.source.type is VOID_POINTER else 0
        for allocation in tokens.allocations(others and others & ~readers.in_company):
            if _has_room(target, allocation) and _is_taken_over(target, view, allocation, readers):
                unjudged &= ~allocation.start
                message = "this block may become a header, but its size does not say so"
                yield Unproved(Diagnostic("made-from-buffer", allocation.call.site, message))


@check
def arrays_of_numbers(target: Target, solved: Solved) -> Iterator[Verdict]:
    """A pointer to a number may be one to the struct's first member, but not into such a block."""
    graph = target.graph
    for view in solved.views.get(target.type, ()):
        number = target_of(view.source.type)
        if isinstance(number, (Integer, Floating)) and not is_byte(number):
            blocks = graph.tokens.allocations(graph.solver[view.source.node])
            if any(number in each.types and not each.splits for each in blocks):
                message = "a header is made from an array of numbers, not from an allocation"
                yield Unproved(Diagnostic("made-from-buffer", view.site, message))


@check
def bare_headers(target: Target, solved: Solved) -> Iterator[Verdict]:
    """A block of bases was an object if one is all of the header, or if more follow it."""
    graph = target.graph
    bases = {base for offset, base in graph.layouts.members(target.type) if not offset}
    bases -= {target.type}
    bare = sum(
        each.start
        for each in (graph.allocations.values() if bases else ())
        if not each.splits and each.terms.types and each.terms.types <= bases & each.types
        if least_size(target, each) == target.split.array.offset or _is_product(each)
    )
    for view in solved.views.get(target.type, ()) if bare else ():
        frame, op, node = view.frame, view.op, view.source.node
        blocks = graph.tokens.allocations(graph.solver[node] & bare)
        if frame and op and is_behind_tag_test(target, frame.body, node - frame.base, op.block):
            blocks = [e for e in blocks if solved.shared(Tags).may_pass_for(e, target.type)]
        if blocks:
            message = "this may be a block that was allocated as its first member"
            yield Unproved(Diagnostic("made-from-buffer", view.site, message))


@check
def siblings(target: Target, solved: Solved) -> Iterator[Verdict]:
    """A base and bytes can stand for any struct with that base, as a generic message does."""
    graph, split = target.graph, target.split
    for view in solved.views.get(target.type, ()):
        base, frame, node = target_of(view.source.type), view.frame, view.source.node
        if not (frame and view.op and base and graph.layouts.size(base) == split.array.offset):
            continue
        body, arrived = frame.body, graph.tokens.among(graph.solver[node], Typed, Interior)
        others = (each.type for each in arrived if isinstance(each, (Typed, Interior)))
        if (
            body.plain(node - frame.base) in body.function.parameters
            and any(t is not base and graph.layouts.contains(t, base) for t in others)
            and _reads_bytes(body, view.op.value, is_byte(split.element))
            and not _tests_tag(view)
            and not pending_tag_tests(target, body, node - frame.base, view.op.block)
        ):
            message = "another struct with the same first member may be read as this one"
            yield Unproved(Diagnostic("made-from-buffer", view.site, message))


def _reads_bytes(body: Body, pointer: Value, has_bytes: bool) -> bool:
    """Whether the array is named, and is of bytes or is taken as bytes."""
    ops = users(body, body.copies([pointer]))
    arrays = [op.value for op in ops if isinstance(op, Member) and op.field.trailing]
    return any(has_bytes or is_untyped(target_of(body.types[v])) for v in body.copies(arrays))


def _names_array(body: Body, pointer: Value) -> bool:
    ops = users(body, body.copies([pointer]))
    return any(isinstance(op, Member) and op.field.trailing for op in ops)


def _is_product(allocation: Allocation) -> bool:
    body, arguments = allocation.body, allocation.call.arguments
    factors = [arguments[i] for i in allocation.role.size if body.constant(arguments[i]) != 1]
    steps = (body.definitions.get(body.plain(each)) for each in factors)
    return len(factors) > 1 or any(isinstance(op, Math) and op.operator == "*" for op in steps)


def _vouched_nodes(target: Target) -> Iterator[int]:
    """The memory behind a declared allocator, and the buffers that objects are built in."""
    yield from target.graph.barriers
    for body, index in target.suppliers.items():
        for frame in target.graph.frames_of[body]:
            yield frame.base + body.function.parameters[index]


class _Conversions:
    """The program's, whatever the struct."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._only_peeks = cache(_only_peeks)

    @cached_property
    def conversions(self) -> list[tuple[Node, set[tuple[Type, Type]]]]:
        """One node for each set of tokens, with the types that it goes from and to."""
        found: dict[int, tuple[Node, set[tuple[Type, Type]]]] = {}
        for (node, before), after, _, frame, op in self._graph.views:
            is_number = isinstance(after, Integer)
            if not (is_number and frame and op and self._only_peeks(frame.body, op.value)):
                found.setdefault(id(self._graph.solver[node]), (node, set()))[1].add(
                    (before, after)
                )
        return list(found.values())

    @cached_property
    def scalar_casts(self) -> dict[str, list[Node]]:
        """Of `void *`: to read a `tag`, or as `text`."""
        found: dict[str, list[Node]] = {"tag": [], "text": []}
        for body, frames in self._graph.frames_of.items():
            for op in (op for op in body.function.ops if isinstance(op, Cast)):
                after, before = target_of(body.types[op.value]), body.types[body.plain(op.operand)]
                if isinstance(after, Integer) and before is VOID_POINTER:
                    is_tag = self._only_peeks(body, op.value)
                    nodes = (frame.base + op.operand for frame in frames)
                    found["tag" if is_tag else "text"] += nodes if is_tag or is_byte(after) else ()
        return found


class _Readers:
    """The tokens that are converted to some other type."""

    def __init__(self, target: Target, shared: _Conversions) -> None:
        self._target, self._graph, self._shared = target, target.graph, shared
        self._own = target.graph.tokens[Fixed(target.split, 0)]

    def _joined(self, nodes: Iterable[Node], wanted: int) -> int:
        found = 0
        for bits in {
            id(each): each for each in map(self._graph.solver.__getitem__, nodes)
        }.values():
            found |= bits if bits & wanted else 0
        return found

    def _views(self) -> Iterator[int]:
        own = self._target
        for node, types in self._shared.conversions:
            if any(after is not own.type and before is not own.pointer for before, after in types):
                yield node

    @cached_property
    def anywhere(self) -> int:
        return self._joined(self._views(), -1)

    @cached_property
    def in_company(self) -> int:
        """At a place that the struct's objects get to as well."""
        return self._joined(self._views(), self._own)

    @cached_property
    def as_text(self) -> int:
        """The same for `char *`."""
        return self._joined(self._shared.scalar_casts["text"], self._own)

    @cached_property
    def with_own_tag(self) -> int:
        """Those that are asked what they are by a number in them, as the struct's objects are."""
        return self._joined(self._shared.scalar_casts["tag"], self._own)

    @cached_property
    def labels(self) -> set[_Label]:
        """What the struct's objects are handed on with."""
        target = self._target
        return {
            label
            for body in target.index.bodies.get(target.type, ())
            for label in _labels(
                target, body, [v for v, t in enumerate(body.types) if t is target.pointer]
            )
        }

    @cached_property
    def told_apart(self) -> int:
        """Those that a tag keeps out of a cast to the struct, and so out of all that follows."""
        views = (view for view in self._graph.views if view.target is self._target.type)
        return self._joined((view.source.node for view in views if _tests_tag(view)), self._own)


def _has_room(target: Target, allocation: Allocation) -> bool:
    body, arguments = allocation.body, allocation.call.arguments
    is_exact = all(body.constant(arguments[index]) is not None for index in allocation.role.size)
    if is_exact or allocation.terms.counts_text:
        return bool(allocation.role.size) and (
            least_size(target, allocation) >= max(2, target.split.array.offset)
        )
    return True


def _is_taken_over(target: Target, view: View, allocation: Allocation, readers: _Readers) -> bool:
    if allocation.types <= {VOID} and not readers.anywhere & allocation.start:
        return True  # it is never anything else
    if any(isinstance(each, (Struct, Pointer)) for each in allocation.types) or allocation.splits:
        return _builds_object(view) and not _tests_tag(view)
    if readers.as_text & allocation.start:
        return False
    if not readers.told_apart & allocation.start or readers.with_own_tag & allocation.start:
        return True
    return not readers.labels.isdisjoint(_labels(target, allocation.body, [allocation.call.value]))


def _only_peeks(body: Body, pointer: Value) -> bool:
    """Whether numbers are read through it only to be tested, as a tag is."""
    addresses = derived(body, [pointer])
    reads = [op for op in users(body, addresses) if op.value not in addresses]
    indexes = (op.amount for op in users(body, addresses) if isinstance(op, Shift))
    if not reads or not all(isinstance(op, Load) for op in reads):
        return False
    numbers = body.copies(op.value for op in reads)
    return all(body.constant(each) is not None for each in indexes) and all(
        isinstance(op, (Compare, Cast)) for op in users(body, numbers)
    )


def _labels(target: Target, body: Body, blocks: list[Value]) -> Iterator[_Label]:
    """The constants that go along with a `void *`, into a call or into a struct."""
    untyped = {each for each in body.copies(blocks) if body.types[each] is VOID_POINTER}
    for op in users(body, untyped):
        place: Symbol | Field
        if isinstance(op, Call) and op.callee and not target.program.rule_for(op.callee):
            place, beside = op.callee, list(op.arguments)
        elif isinstance(op, Store) and op.field and op.source in untyped:
            stores = [each for each in body.users.get(op.base, ()) if isinstance(each, Store)]
            is_one_struct = sum(each.field == op.field for each in stores) == 1
            place, beside = op.field, [each.source for each in stores if is_one_struct]
        else:
            continue
        types = ((each, body.types[each]) for each in beside)
        tags = tuple(
            body.constant(v) for v, t in types if isinstance(t, Integer) and t.size <= _LARGEST_TAG
        )
        if tags and None not in tags:
            yield place, tags


def _tests_tag(view: View) -> bool:
    if view.frame is None or view.op is None:
        return False
    return _is_picked(view.frame, view.op.block, view.source.node - view.frame.base, _DEEPEST)


def _is_picked(frame: Frame, block: int, value: int, depth: int) -> bool:
    """Whether a tag is tested on each way that a pointer takes, here or in callers and getters."""
    body = frame.body
    if any(holds is None or _is_tag(body, each) for each, holds in body.guards(block)):
        return True
    ways: list[tuple[Frame, int, int]] = []
    for source in body.sources(value) if depth else ():
        op, index = body.definitions.get(source), body.parameter_index(source)
        if index is not None:
            # A function that is called through a pointer is picked along with its argument.
            named = (each for each in frame.callers if each and each[1].callee)
            ways += [(f, call.block, v) for f, call in named for v in call.arguments[index:][:1]]
        elif isinstance(op, Call) and op in frame.callees:
            returns = ((f, each) for f in frame.callees[op] for each in f.body.function.ops)
            ways += [(f, r.block, r.operand) for f, r in returns if isinstance(r, Return)]
        elif op and op.block != block:
            ways.append((frame, op.block, source))
        else:
            return False
    return depth > 0 and all(_is_picked(*way, depth - 1) for way in ways)


def _is_tag(body: Body, condition: int) -> bool:
    op = body.definitions.get(condition)
    if not isinstance(op, Compare):
        base = body.definitions.get(op.base) if isinstance(op, Load) and not op.field else None
        is_counter = isinstance(base, Global) or isinstance(op, Phi)
        return not (is_counter or isinstance(body.types[condition], Pointer))
    sides = (op.left, op.right)
    is_number = not any(isinstance(body.types[each], Pointer) for each in sides)
    is_constant = any(body.constant(each) is not None for each in sides)
    return op.operator in ("==", "!=") and is_number and is_constant


def _builds_object(view: View) -> bool:
    """A block takes on another struct's type by being written as one, in header and array."""
    if view.frame is None or view.op is None:
        return False
    body = view.frame.body
    copies = body.copies([view.op.value])
    is_written = any(isinstance(op, Store) and op.base in copies for op in users(body, copies))
    return is_written and _names_array(body, view.op.value)
