"""Whether a group's last call can do the work of all: it runs when they do, with their sizes."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import pairwise

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir import ops
from memshift.ir.ops import Call, Op, Value
from memshift.ir.types import Integer, Type, target_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import routine_of
from memshift.transforms.device.syntax import call_around, declaration_of, is_written, type_before
from memshift.transforms.device.tokens import Token, texts
from memshift.transforms.local_memory import api
from memshift.transforms.local_memory.calls import EFFECTS, Group, WrittenCall, expanded
from memshift.transforms.local_memory.handles import slot_of
from memshift.transforms.local_memory.hosts import Host, untraced

_Step = tuple[Body, Op]
_PURE = (b"sizeof", b"size", b"length", b"min", b"max", b"get", b"at", b"Local")


def require_mergeable(host: Host, group: Group) -> None:
    first, last, body = group[0], group[-1], group[0].setter.body
    if first.name.piece.text.directives_in(first.first.start, last.last.end):
        raise untraced(first.name, "a directive stands between the local arguments")
    for earlier, later in pairwise(group):
        if not _run_together(body, earlier.setter.call, later.setter.call):
            raise untraced(later.name, "this local argument is not always set with the one before")
    for call in group:
        between = _with_callees(host.program, body, _between(body, call, last))
        if any(isinstance(op, Call) and _may_launch(op) for _, op in between):
            raise untraced(call.name, "a kernel may run before all its local arguments are set")
        _require_same_names(host.corpus, call, group)
        _require_same_memory(host.program, call, between)


def _may_launch(call: Call) -> bool:
    return not call.callee or bool(api.LAUNCHES.fullmatch(call.callee.name))


def _successors(body: Body, block: int) -> list[int]:
    def is_possible(following: int) -> bool:
        entry = body.function.blocks[following]
        known = body.constant(entry.condition) if entry.condition else None
        return known is None or entry.holds is None or bool(known) == entry.holds

    return list(filter(is_possible, body.successors[block]))


def _after(body: Body, start: int, stop: int) -> set[int]:
    """The blocks that can follow one, up to another."""
    found = _successors(body, start)
    for block in found:
        found += set(_successors(body, block)).difference(found) if block != stop else ()
    return set(found)


def _path(body: Body, start: int, end: int) -> set[int]:
    """The blocks on the way, both ends included."""
    inner = _after(body, start, end) - {start} if start != end else set()
    return {start, end, *(block for block in inner if end in _after(body, block, start))}


def _run_together(body: Body, earlier: Call, later: Call) -> bool:
    """Only the failure of a call that sets an argument may keep the second from running."""
    if earlier.block == later.block:
        return True
    if earlier.block not in (*body.dominators(later.block), 0):
        return False
    if later.block in _after(body, later.block, earlier.block):
        return False
    path = _path(body, earlier.block, later.block)
    ways = {each for block in path - {later.block} for each in _successors(body, block)}
    exits = [body.function.blocks[each] for each in ways - path | ways & {earlier.block}]
    return all(_tests_a_setter(body, each.condition) for each in exits)


def _tests_a_setter(body: Body, condition: Value) -> bool:
    for op in _definitions(body, [condition]):
        stores = (s for s in body.function.ops if isinstance(s, ops.Store))
        alike = [s.source for s in stores if _slot(body, s) == _slot(body, op) is not None]
        sources = (op, *_definitions(body, alike if isinstance(op, ops.Load) else []))
        if any(isinstance(each, Call) and api.name_of(each) in api.SETTERS for each in sources):
            return True
    return False


def _definitions(body: Body, values: Iterable[Value]) -> list[Op]:
    found = list(dict.fromkeys(values))
    for value in found:
        op = body.definitions.get(value)
        found += set(ops.operands_of(op)).difference(found) if op else ()
    return [body.definitions[value] for value in found if value in body.definitions]


def _between(body: Body, call: WrittenCall, last: WrittenCall) -> list[Op]:
    every, start, end = body.function.ops, call.setter.call, last.setter.call
    path, (first, final) = _path(body, start.block, end.block), map(every.index, (start, end))
    return [
        op
        for at, op in enumerate(every)
        if op.block in path
        if (op.block != start.block or at > first) and (op.block != end.block or at < final)
    ]


def _with_callees(program: Program, body: Body, own: Iterable[Op]) -> list[_Step]:
    found, seen = [(body, op) for op in own], set()
    for _, op in found:
        if isinstance(op, Call) and op.callee in program.functions and op.callee not in seen:
            seen.add(op.callee)
            found += ((b, each) for b in program.functions[op.callee] for each in b.function.ops)
    return found


def _slot(body: Body, op: Op) -> Hashable:
    """What a load or a store names. None if it goes through a pointer."""
    if not isinstance(op, ops.Load | ops.Store):
        return None
    return slot_of(op.field) if op.field else _slot_at(body, op.base)


def _slot_at(body: Body, address: Value) -> Hashable:
    match op := body.definitions.get(body.plain(address)):
        case ops.Local():
            return op
        case ops.Global():
            return op.symbol
        case ops.Member():
            return slot_of(op.field)
        case ops.Shift():
            return _slot_at(body, op.base)
    return None


def _require_same_memory(program: Program, call: WrittenCall, between: list[_Step]) -> None:
    body, start = call.setter.body, min(t.start for t in (*call.kernel, *call.size))
    inputs = _definitions(body, (call.setter.call.arguments[0], call.setter.size))
    # What ran before the call's own text is in a variable by now, and is not worked out again.
    sited = (op for op in inputs if not isinstance(op, ops.Phi | ops.Size))
    own = [op for op in sited if start <= op.site.offset < call.last.end]
    reads = _with_callees(program, body, own)
    for owner, op in reads:
        is_private = isinstance(_slot(owner, op), ops.Local)
        is_outside = isinstance(op, Call) and op.callee not in program.functions
        if (isinstance(op, ops.Store) and not is_private) or (is_outside and not _is_pure(op)):
            raise untraced(call.name, "this size has an effect, and would move")
    loads = [(_slot(b, op), b.types[op.value]) for b, op in reads if isinstance(op, ops.Load)]
    for slot, type_ in (write for step in between for write in _writes(program, *step)):
        for read, read_type in loads:
            is_alike = type_ is None or _may_alias(type_, read_type)
            if slot == read is not None or (None in (slot, read) and is_alike):
                raise untraced(call.name, "this size may change before the last one is set")


def _is_pure(call: Op) -> bool:
    name = api.name_of(call) if isinstance(call, Call) else ""
    is_query = name.rpartition("::")[2].encode() in _PURE or name in ("strlen", "ceil", "floor")
    return is_query or bool(api.GIVES_FIRST_ARGUMENT.fullmatch(name))


def _may_alias(one: Type, other: Type) -> bool:
    if isinstance(one, Integer) and isinstance(other, Integer):
        return one.size in (1, other.size)
    return one is other


def _writes(program: Program, body: Body, op: Op) -> Iterator[tuple[Hashable, Type | None]]:
    """Each slot, with the type that is stored. None stands for any."""
    if isinstance(op, ops.Store):
        yield _slot(body, op), op.type
    elif isinstance(op, ops.Opaque) or (isinstance(op, ops.Copy) and _is_ours(program, op.type)):
        yield None, None
    elif isinstance(op, Call) and op.callee not in program.functions:
        name = api.name_of(op)
        if not (
            api.READS_KERNEL.fullmatch(name) or name.startswith(("cl::Local", "std::operator"))
        ):
            for at, value in enumerate(op.arguments):
                target = target_of(body.types[body.plain(value)])
                if target and at not in op.read_only and body.constant(value) is None:
                    is_whole = _is_ours(program, target)
                    yield (None, None) if is_whole else (_slot_at(body, value), target)


def _is_ours(program: Program, type_: Type) -> bool:
    return getattr(type_, "path", "") in program.paths


def _require_same_names(corpus: Corpus, call: WrittenCall, group: Group) -> None:
    """The IR has no operation for an assignment to a plain local, which has to be named, though."""
    last, inputs = group[-1], expanded(corpus, (*call.kernel, *call.size))
    if not EFFECTS.isdisjoint(texts(inputs)):
        raise untraced(call.name, "this size has an effect, and would move")
    # The calls that stay see the counter before it has counted, or after.
    later = [*call.counter, *(call.last.through(last.last) if call is not last else ())]
    later += last.counter
    reached, names = expanded(corpus, later), {t.text for t in inputs if t.is_name}
    is_object = call.is_size_object or any(
        t.previous.text in (b".", b"->") and t.next.text == b"(" for t in inputs
    )
    for token in (each for each in reached if each.text in names):
        is_method_call = token.next.text in (b".", b"->") and token.next.next.next.text == b"("
        is_changed = is_method_call and token.next.next.text not in (*_PURE, b"setArg")
        if is_written(token) or type_before(token) or (is_object and is_changed) or (
            _goes_to_a_writer(corpus, token)
        ):  # fmt: skip
            raise untraced(call.name, f"`{token.label}` changes before the last size is set")
    routine = routine_of(last.name)
    scopes = {*last.name.ancestors(), *([routine.opener] if routine else [])}
    for token in (each for each in (*call.kernel, *call.size) if each.is_name):
        scope = declaration_of(token).parent
        is_member = token.previous.text in (b".", b"->")
        if not is_member and scope and scope not in scopes and scope.partner.next not in scopes:
            raise untraced(call.name, f"`{token.label}` is not in scope at the last size")


def _goes_to_a_writer(corpus: Corpus, name: Token) -> bool:
    """Whether it is by itself an argument of a macro that assigns to an argument."""
    callee, _ = call_around(name)
    macros = corpus.reached_from(corpus.macros(callee)) if callee.is_name else []
    return any(
        is_written(token) or token.previous.previous.text in (b"++", b"--")
        for macro in macros
        for token in macro.body
        if macro.is_macro and token.text in macro.parameter_names
    )
