"""A node that another struct embeds as the head or the end of a list, with no use for its array."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.graph import Frame
from memshift.flow.tokens import Carved, Typed, embedded_in
from memshift.ir.declarations import Field, Record
from memshift.ir.ops import (
    Call,
    Cast,
    Compare,
    Global,
    Local,
    Math,
    Member,
    Op,
    Phi,
    Return,
    Shift,
    Size,
    Store,
    Value,
)
from memshift.ir.types import (
    VOID,
    VOID_POINTER,
    Array,
    Pointer,
    Struct,
    Type,
    element_of,
    target_of,
)
from memshift.transforms.arrays.checks.array_uses import array_uses
from memshift.transforms.arrays.checks.literal_sizes import LiteralSizes
from memshift.transforms.arrays.checks.registry import Solved
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import ClearsSentinel, Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic

_DEEPEST = 4
_MOST_GROWTH = 3  # a node has a pointer, and gains at most another and its padding


def is_sentinel(target: Target, solved: Solved, holder: Record) -> bool:
    """A struct with a pointer in it is no file or wire format, and nor is its holder."""
    home, leaves = holder.site.path, target.graph.layouts.leaves(target.type)
    fixed_size = target.split.fixed_size
    is_node = any(isinstance(each.type, Pointer) and each.offset < fixed_size for each in leaves)
    is_private = home in target.tree and home not in target.analysis.project.public_headers
    is_single = all(
        f.type is target.type for f in holder.fields if element_of(f.type) is target.type
    )
    return is_node and is_private and is_single and not _is_cast(target, solved, holder)


def _is_cast(target: Target, solved: Solved, holder: Record) -> bool:
    """Whether a pointer to the holder may become one to the node, by another way than its name."""
    graph, bits = target.graph, 0
    for type_ in _with_embedders(target, holder):
        bits |= graph.tokens.known(Typed(type_)) | graph.tokens.known(Carved(type_))
    return any(graph.solver[view.source.node] & bits for view in solved.views.get(target.type, ()))


def _with_embedders(target: Target, holder: Record) -> list[Struct]:
    found = [holder.type]
    for type_ in found:
        found += [r.type for r in target.index.embedders(type_) if r.type not in found]
    return found


def judge_sentinels(target: Target, holder: Record) -> Iterator[Verdict]:
    graph = target.graph
    yield from _seen_sizes(target, holder)
    yield from _borrowed_rooms(target, holder)
    for field in (field for field in holder.fields if field.type is target.type):
        token = graph.tokens.known(embedded_in(field))
        message = f"the array of `{field.name}`, which `{holder.type.name}` embeds, may be used"
        if graph.solver[graph.out_of_sight] & token:
            yield Unproved(Diagnostic("by-value", holder.site, message))
        # The holder's block can be freed through its first member.
        uses = (*array_uses(target), *(() if field.offset else _releases(target)))
        for body, op, value in uses if token else ():
            if size := _clears(target, body, op, field):
                assert isinstance(op, Call)
                yield ClearsSentinel(op, size.measure)
            elif not all(
                _is_other(target, field, frame, op.block, value, _DEEPEST)
                for frame in graph.frames_of.get(body, ())
            ):
                yield Unproved(Diagnostic("by-value", op.site, message))


def _releases(target: Target) -> Iterator[tuple[Body, Call, Value]]:
    """The twins that would read the pointer, to free or resize the array."""
    for body, call, role in target.usage.typed_frees.values():
        yield body, call, call.arguments[role.argument]
    for call, each in target.usage.allocations.items():
        if each.role.resizes is not None:
            yield each.body, call, call.arguments[each.role.resizes]


def _seen_sizes(target: Target, holder: Record) -> Iterator[Verdict]:
    """The holder grows with the node, which only matters where its size is kept or shown."""
    names: dict[Type, str] = {each: each.name for each in _with_embedders(target, holder)}
    for body in target.program.bodies:
        sizes = (op for op in body.function.ops if isinstance(op, Size))
        for size in (op for op in sizes if element_of(op.measure.type) in names):
            what, name = size.measure.what, names[element_of(size.measure.type)]
            is_shown = what == "member-offset" and _is_shown(target, body, size.value)
            if is_shown or (what == "size" and _is_seen(target, body, size.value)):
                message = f"the layout of `{name}`, which embeds it, is used and would change"
                yield Unproved(Diagnostic("by-value", size.measure.site, message))


def _borrowed_rooms(target: Target, holder: Record) -> Iterator[Verdict]:
    """Opaque storage for the holder may no longer be large enough."""
    outer = _with_embedders(target, holder)
    sizes = LiteralSizes(target, outer)
    for type_ in outer:
        record = target.program.record(type_)
        for body in target.index.bodies.get(type_, ()):
            casts = (op for op in body.function.ops if isinstance(op, Cast))
            for cast in (op for op in casts if body.types[op.value] is Pointer(type_)):
                source = body.plain(cast.operand)
                op, other = body.definitions.get(source), target_of(body.types[source])
                other = op.type if isinstance(op, (Local, Global)) else other
                is_room = other and element_of(other) not in outer and _is_room(target, other)
                if is_room or (record and _is_tight(target, body, cast, record, sizes)):
                    message = f"`{type_.name}`, which embeds it, may outgrow this storage"
                    yield Unproved(Diagnostic("by-value", cast.site, message))


def _is_tight(target: Target, body: Body, cast: Cast, holder: Record, sizes: LiteralSizes) -> bool:
    """Whether a number, and no `sizeof`, gives the holder's size to a block that is cast to it."""
    graph, bits = target.graph, 0
    for frame in graph.frames_of.get(body, ()):
        bits |= graph.solver[frame.base + cast.operand]
    direct = body.definitions.get(body.plain(cast.operand))
    return any(
        holder.size <= number < holder.size * _MOST_GROWTH
        for each in graph.tokens.allocations(bits & graph.tokens.starts)
        if each.call is direct or (bits & each.raw and each.types <= {VOID, holder.type})
        for number in sizes.of(each)
    )


def _is_room(target: Target, type_: Type) -> bool:
    record = target.program.record(type_)
    fields = record.fields if record and type_ is not target.type else ()
    return isinstance(type_, Array) or any(isinstance(field.type, Array) for field in fields)


def _is_shown(target: Target, body: Body, offset: Value) -> bool:
    """An offset that stays in the project moves along with its member."""
    users = (op for each in body.copies([offset]) for op in body.users.get(each, ()))
    calls = (op for op in users if isinstance(op, Call) and op.callee)
    return any("printf" in target.program.library_name(call.callee) for call in calls)


def _is_seen(target: Target, body: Body, size: Value) -> bool:
    values = [size]
    for value in values:
        for op in body.users.get(value, ()):
            if _counts_elements(body, op):
                continue
            if isinstance(op, (Math, Cast, Phi)):
                values += [op.value] * (op.value not in values)
            elif isinstance(op, (Store, Return, Compare, Shift)):
                return True
            elif isinstance(op, Call):
                types = (body.types[each] for each in (op.value, *op.arguments))
                if VOID_POINTER not in types:  # it neither allocates nor moves those bytes
                    return True
                role = target.graph.summaries.allocator_at(body, op)
                if role and role.observes and (role.prefixed or not role.declared):
                    return True
    return False


def _counts_elements(body: Body, op: Op) -> bool:
    return (
        isinstance(op, Math)
        and op.operator == "/"
        and all(isinstance(body.definitions.get(each), Size) for each in (op.left, op.right))
    )


def _clears(target: Target, body: Body, op: Op, field: Field) -> Size | None:
    """The size in `memset(&list->head, 0, sizeof list->head)`."""
    whole = target.usage.whole_object.get(op) if isinstance(op, Call) else None
    if whole is None or len(whole.operation.objects) > 1:
        return None
    arguments = whole.call.arguments
    size = body.definitions.get(body.plain(arguments[whole.operation.length]))
    is_own = isinstance(size, Size) and (size.measure.what, size.measure.type) == (
        "size",
        target.type,
    )
    is_alone = isinstance(size, Size) and len(body.users[size.value]) == 1
    is_named = _is_member(body, arguments[whole.operation.objects[0]], field)
    return size if isinstance(size, Size) and is_own and is_alone and is_named else None


def _is_member(body: Body, value: Value, field: Field) -> bool:
    op = body.definitions.get(body.plain(value))
    return isinstance(op, Member) and op.field == field


def _is_other(
    target: Target, field: Field, frame: Frame, block: int, value: Value, depth: int
) -> bool:
    """Whether a pointer is not the sentinel, by what can reach it or by a test on each way."""
    body, graph = frame.body, target.graph
    if not graph.solver[frame.base + value] & graph.tokens.known(embedded_in(field)):
        return True
    value = body.plain(value)
    for condition, holds in body.guards(block):
        test = body.definitions.get(condition)
        if isinstance(test, Compare) and (test.operator, holds) in (("!=", True), ("==", False)):
            for one, other in ((test.left, test.right), (test.right, test.left)):
                if body.plain(one) == value and _is_member(body, other, field):
                    return True
    op, index = body.definitions.get(value), body.parameter_index(value)
    ways: list[tuple[Frame, int, Value]]
    if isinstance(op, Phi):
        ways = [(frame, *way) for way in zip(op.sources, op.operands, strict=True)]
    elif isinstance(op, Call) and op in frame.callees:
        returns = ((f, each) for f in frame.callees[op] for each in f.body.function.ops)
        ways = [(f, each.block, each.operand) for f, each in returns if isinstance(each, Return)]
    elif index is not None and all(each and each[1].callee for each in frame.callers):
        calls = filter(None, frame.callers)
        ways = [(f, call.block, v) for f, call in calls for v in call.arguments[index:][:1]]
    else:
        return False
    return depth > 0 and all(_is_other(target, field, *way, depth - 1) for way in ways)
