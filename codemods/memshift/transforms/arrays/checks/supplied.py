"""An inline object in its caller's buffer needs more room, and its builder asks for that."""

from collections.abc import Iterator

from memshift.flow.bodies import Body
from memshift.flow.origins import origins
from memshift.flow.regions import as_supplier
from memshift.flow.roles import callee_name
from memshift.ir.layout_uses import Measure
from memshift.ir.ops import Global, Local, Member, Store, Value
from memshift.ir.types import Array, Integer
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.suppliers import reported_measures
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def reported_lengths(target: Target, solved: Solved) -> Iterator[Verdict]:
    """The size that it reports is no longer the object's length."""
    usage, reported = target.usage, reported_measures(target)
    for call in (*usage.whole_object, *usage.spanning) if reported else ():
        body = usage.body_of(call)
        numbers = [each for each in call.arguments if isinstance(body.types[each], Integer)]
        measures = target.graph.sizes.terms(body, numbers).measures
        is_own = any(each.type is target.type for each in measures)
        is_fixed = all(body.constant(each) is not None for each in numbers)
        if not reported.isdisjoint(measures) or not (is_own or is_fixed):
            message = f"`{callee_name(call)}` may be given the size of the object's larger buffer"
            yield Unproved(Diagnostic("written-whole", call.site, message))


@check
def kept_sizes(target: Target, solved: Solved) -> Iterator[Verdict]:
    reported = reported_measures(target)
    for body in target.index.bodies.get(target.type, ()) if reported else ():
        for op in (op for op in body.function.ops if isinstance(op, Store) and op.field):
            terms = target.graph.sizes.terms(body, [op.source], into_callers=False)
            if isinstance(op.type, Integer) and not reported.isdisjoint(terms.measures):
                message = "the size that is kept here would be that of the object's larger buffer"
                yield Unproved(Diagnostic("counted-allocation", op.site, message))


@check
def fixed_buffers(target: Target, solved: Solved) -> Iterator[Verdict]:
    graph = target.graph
    for body, index in target.suppliers.items() if target.inline else ():
        for frame in graph.frames_of[body]:
            for _, _, op in origins(graph, frame, frame.base + body.function.parameters[index]):
                if isinstance(op, (Local, Global, Member)) and not _may_vary(op):
                    message = f"this buffer may be too small for what `{body.function.name}` needs"
                    yield Unproved(Diagnostic("made-from-buffer", op.site, message))


@check
def guessed_sizes(target: Target, solved: Solved) -> Iterator[Verdict]:
    """A caller that works the size out for itself comes to the old one."""
    graph, reported = target.graph, reported_measures(target)
    for body in target.suppliers if target.inline else ():
        supplier, symbol = as_supplier(graph, body), body.function.symbol
        for caller, call in target.program.calls_to.get(symbol, ()) if symbol else ():
            if not supplier or caller.constant(call.arguments[supplier.buffer]) == 0:
                continue
            for op in caller.users.get(call.arguments[supplier.size], ()):
                if isinstance(op, Store) and _is_own_size(target, caller, op.source, reported):
                    message = f"this size may be too small for what `{body.function.name}` needs"
                    yield Unproved(Diagnostic("made-from-buffer", op.site, message))


def _is_own_size(target: Target, body: Body, size: Value, reported: set[Measure]) -> bool:
    measures = target.graph.sizes.terms(body, [size], into_callers=False).measures
    is_measured = any(each.type is target.type for each in measures)
    return reported.isdisjoint(measures) and (is_measured or bool(body.constant(size)))


def _may_vary(buffer: Local | Global | Member) -> bool:
    type_ = buffer.field.type if isinstance(buffer, Member) else buffer.type
    return not isinstance(type_, Array) or type_.count is None
