"""Whether a group's last call can do the work of all: it runs when they do, with their sizes."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import pairwise

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir import ops
from memshift.ir.ops import Call, Op
from memshift.ir.types import Integer, Type, target_of
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import routine_of
from memshift.transforms.device.syntax import (
    call_around,
    declaration_of,
    is_written,
    type_before,
    type_words,
)
from memshift.transforms.device.tokens import Token, texts
from memshift.transforms.local_memory import api
from memshift.transforms.local_memory.calls import EFFECTS, Group, WrittenCall
from memshift.transforms.local_memory.handles import holds_kernel
from memshift.transforms.local_memory.hosts import Host, untraced
from memshift.transforms.local_memory.paths import (
    definitions,
    path_between,
    run_together,
    slot_at,
    slot_in,
)
from memshift.transforms.local_memory.spelling import expanded

_Step = tuple[Body, Op]
_FLOATING = frozenset({b"float", b"double", b"cl_float", b"cl_double"})
_ASSIGNERS = (b"swap", b"exchange", b"tie", b"getline")
_PURE = (b"sizeof", b"size", b"length", b"min", b"max", b"get", b"at", b"Local")


def require_mergeable(host: Host, group: Group) -> None:
    first, last, body = group[0], group[-1], group[0].setter.body
    if first.name.piece.text.directives_in(first.first.start, last.last.end):
        raise untraced(first.name, "a directive stands between the local arguments")
    for earlier, later in pairwise(group):
        if not run_together(body, earlier.setter.call, later.setter.call):
            raise untraced(later.name, "this local argument is not always set with the one before")
    for call in group:
        between = _with_callees(host.program, body, _between(body, call, last))
        if any(isinstance(op, Call) and _may_launch(op) for _, op in between):
            raise untraced(call.name, "a kernel may run before all its local arguments are set")
        if any(
            isinstance(op, Call) and api.MEASURES.fullmatch(api.name_of(op)) for _, op in between
        ):
            raise untraced(call.name, "a query may count this argument before the last one is set")
        _require_same_names(host.corpus, call, group)
        _require_same_globals(host.corpus, call, last)
        if call.is_forwarded and call is not last:
            _require_status_unread(host.corpus, call, last)
        _require_same_memory(host.program, call, between)
        if call is not last and _asks_an_object(host.program, call):
            _require_same_objects(host, call, last, between)


def _may_launch(call: Call) -> bool:
    return not call.callee or bool(api.LAUNCHES.fullmatch(call.callee.name))


def _between(body: Body, call: WrittenCall, last: WrittenCall) -> list[Op]:
    every, start, end = body.function.ops, call.setter.call, last.setter.call
    path, (first, final) = (
        path_between(body, start.block, end.block),
        map(every.index, (start, end)),
    )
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


def _own_ops(call: WrittenCall) -> list[Op]:
    """What ran before the call's own text is in a variable by now, and is not worked out again."""
    body, start, end = call.setter.body, call.size[0].start, call.size[-1].end
    inputs = definitions(body, (call.setter.kernel, call.setter.size))
    # The condition of a `?:` is no operand of its result.
    return [
        op
        for op in body.function.ops
        if not isinstance(op, ops.Phi | ops.Size) and op.site.path == call.name.piece.path
        if start <= op.site.offset < end
        or (op in inputs and call.first.start <= op.site.offset < call.last.end)
    ]


def _require_same_memory(program: Program, call: WrittenCall, between: list[_Step]) -> None:
    reads = _with_callees(program, call.setter.body, _own_ops(call))
    for owner, op in reads:
        is_private = isinstance(slot_in(owner, op), ops.Local)
        is_outside = isinstance(op, Call) and op.callee not in program.functions
        if (isinstance(op, ops.Store) and not is_private) or (is_outside and not _is_pure(op)):
            raise untraced(call.name, "this size has an effect, and would move")
    loads = [(slot_in(b, op), b.types[op.value]) for b, op in reads if isinstance(op, ops.Load)]
    loads += (each for step in reads for each in _lent(program, *step))
    for slot, type_ in (write for step in between for write in _writes(program, *step)):
        for read, read_type in loads:
            is_alike = type_ is None or _may_alias(type_, read_type)
            if slot == read is not None or (None in (slot, read) and is_alike):
                raise untraced(call.name, "this size may change before the last one is set")


def _lent(program: Program, body: Body, op: Op) -> Iterator[tuple[Hashable, Type]]:
    """What a library's function, such as `strlen`, reads through its arguments."""
    for value in (
        op.arguments if isinstance(op, Call) and op.callee not in program.functions else ()
    ):
        type_ = body.types[body.plain(value)]
        if (target := target_of(type_)) and not holds_kernel(type_):
            yield slot_at(body, value), target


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
        yield slot_in(body, op), op.type
    elif isinstance(op, ops.Opaque) or (isinstance(op, ops.Copy) and _is_ours(program, op.type)):
        yield None, None
    elif isinstance(op, Call) and op.callee not in program.functions:
        for at, value in enumerate(op.arguments):
            type_ = body.types[body.plain(value)]
            is_read = at in op.read_only or holds_kernel(type_) or body.constant(value) is not None
            if (target := target_of(type_)) and not is_read:
                yield (None, None) if _is_ours(program, target) else (slot_at(body, value), target)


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
    for token in (each for each in reached if each.text in names):
        is_lent = token.previous.text == b"&" and _is_floating(token)
        if _may_change(corpus, token) or type_before(token) or is_lent:
            raise untraced(call.name, f"`{token.label}` changes before the last size is set")
    routine = routine_of(last.name)
    scopes = {*last.name.ancestors(), *([routine.opener] if routine else [])}
    for token in (each for each in (*call.kernel, *call.size) if each.is_name):
        scope = declaration_of(token).parent
        is_member = token.previous.text in (b".", b"->")
        if not is_member and scope and scope not in scopes and scope.partner.next not in scopes:
            raise untraced(call.name, f"`{token.label}` is not in scope at the last size")


def _require_same_globals(corpus: Corpus, call: WrittenCall, last: WrittenCall) -> None:
    """Nor does it have any for floating-point numbers, so the callees' text is read too."""

    def shared(tokens: Sequence[Token]) -> Iterator[Token]:
        return (token for token in _names_reached(corpus, tokens) if not _is_private(token))

    read = set(texts(shared(call.size))) if call is not last else set()
    for token in shared(list(call.last.through(last.last))) if read else ():
        if (
            token.text in read
            and _may_change(corpus, token)
            and token.next.text not in (b".", b"->")
        ):
            raise untraced(call.name, f"`{token.label}` changes before the last size is set")
    if call is not last and any(map(_is_floating, _names_reached(corpus, call.size))):
        later = filter(_is_floating, _names_reached(corpus, list(call.last.through(last.last))))
        if any(is_written(t) and (t.previous.text == b"*" or t.next.text == b"[") for t in later):
            raise untraced(call.name, "this size may change before the last one is set")


def _is_floating(name: Token) -> bool:
    return not _FLOATING.isdisjoint(type_words(name))


def _require_status_unread(corpus: Corpus, call: WrittenCall, last: WrittenCall) -> None:
    """A forwarder that is dropped no longer stores its status."""
    own = [token for token in _names_reached(corpus, [call.name]) if not _is_private(token)]
    stored = {token.text for token in own if token.next.text == b"="}
    later = [t for t in call.last.through(last.last) if t.text != call.name.text]
    for token in _names_reached(corpus, later):
        is_visible = routine_of(token) is routine_of(call.name) or not _is_private(token)
        if token.text in stored and is_visible and token not in own:
            raise untraced(call.name, f"`{token.label}` is read before the last size is set")


def _names_reached(corpus: Corpus, tokens: Sequence[Token]) -> list[Token]:
    """Among these, and in the macros and functions that they use."""
    names = [token for token in expanded(corpus, tokens) if token.is_name]
    called = (r for t in names if t.next.text == b"(" for r in corpus.definitions(t.text))
    inside = (token for routine in corpus.reached_from(called) for token in routine.body)
    return [*names, *(token for token in inside if token.is_name)]


def _is_private(name: Token) -> bool:
    """Whether it belongs to the function or the macro that it stands in."""
    declaration, routine = declaration_of(name), routine_of(name)
    is_parameter = routine and name.text in routine.parameter_names
    is_own = is_parameter or (declaration and routine_of(declaration))
    return bool(is_own) and name.previous.text not in (b".", b"->")


def _asks_an_object(program: Program, call: WrittenCall) -> bool:
    """The IR does not show what the C++ library keeps in one, such as a vector's length."""
    callees = (op.callee for op in _own_ops(call) if isinstance(op, Call))
    is_hidden = any(each and each in program.functions and not each.is_c for each in callees)
    return call.is_size_object or is_hidden or any(map(_is_method_call, call.size))


def _is_method_call(name: Token) -> bool:
    return name.previous.text in (b".", b"->") and name.next.text == b"("


def _require_same_objects(
    host: Host, call: WrittenCall, last: WrittenCall, between: list[_Step]
) -> None:
    later, own = expanded(host.corpus, list(call.last.through(last.last))), _own_ops(last)
    may_change = any(
        t.text not in (*_PURE, b"setArg") if _is_method_call(t) else t.text in (b"swap", b"move")
        for t in later
    )
    calls = (op for body, op in between if body is call.setter.body and op not in own)
    if may_change or any(isinstance(c, Call) and c.callee in host.program.functions for c in calls):
        raise untraced(call.name, "this size may change before the last one is set")


def _may_change(corpus: Corpus, name: Token) -> bool:
    """The IR does not show what the C++ library does through a reference."""
    callee, first = call_around(name)[0], name
    while first.previous.text in (b".", b"->") and first.previous.previous.is_name:
        first = first.previous.previous
    is_library = callee.text in _ASSIGNERS or callee.previous.previous.text == b"std"
    is_lent = first.previous.text == b">>" or (is_library and callee.text not in _PURE)
    is_lent = is_lent and name.piece.language != "c"
    return is_written(name) or is_lent or _goes_to_a_writer(corpus, name)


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
