"""The parameters that functions pass on unchanged, for calls that the graph does not hold."""

from collections.abc import Iterable

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir.ops import Value


def passed_on(program: Program, values: Iterable[tuple[Body, Value]]) -> set[tuple[Body, Value]]:
    """The parameters, at any depth of calls, that end up as one of these values."""
    found, pending = set(), list(dict.fromkeys(values))
    for body, value in pending:
        for source in body.sources(value):
            index, symbol = body.parameter_index(source), body.function.symbol
            if index is not None and symbol and (body, source) not in found:
                found.add((body, source))
                calls = program.calls_to.get(symbol, ())
                pending += [(b, v) for b, call in calls for v in call.arguments[index:][:1]]
    return found
