"""What can be seen to matter before the program is solved, and would else cost a second solve."""

from collections.abc import Iterable, Iterator

from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.flow.bodies import Body
from memshift.flow.coverage.holders import Holders
from memshift.flow.coverage.needs import Need, need_of
from memshift.flow.graph import Graph
from memshift.flow.program import Program
from memshift.flow.summaries import Summaries
from memshift.ir.ops import FunctionAddress, Local, Text
from memshift.ir.types import Pointer


def wrapper_needs(program: Program, tree: SourceTree) -> Iterator[Need]:
    """Their other branches would change their roles."""
    summaries = Summaries(program)
    for function in (body.function for body in program.bodies):
        symbol, path, span = function.symbol, function.site.path, function.span
        if not (symbol and path in tree and tree[path].directives_in(*span)):
            continue
        if summaries.allocator(symbol) or summaries.deallocators(symbol):
            names = {*function.parameter_names, *(name for name, _, _ in function.variables)}
            words = (name.encode(errors="surrogateescape") for name in names if name)
            yield from (Need(word, "hint", path, span) for word in words)


def pointer_needs(program: Program, bodies: Iterable[Body]) -> tuple[list[Need], list[Site]]:
    """As if each pointer in these bodies could hold a block."""
    graph = Graph(program, (), reads_prefixes=False)
    for body in bodies:
        base, ops = graph.add_frame(body).base, body.function.ops
        fixed = {op.value for op in ops if isinstance(op, (Text, FunctionAddress))}
        fixed.update(op.value for op in ops if isinstance(op, Local) and not _holds(graph, op))
        fixed.update(body.function.constants)
        for value, type_ in enumerate((*body.types, program.resolve(body.function.result))):
            if isinstance(type_, Pointer) and value not in fixed:
                graph.solver.seed(base + value, 1)
    holders = Holders(graph, 1)
    needs = [need_of(each, "maybe-object" if each.type else "hint") for each in holders.names]
    return needs, list(holders.macro_sites)


def _holds(graph: Graph, variable: Local) -> bool:
    return graph.layouts.holds_address(graph.program.resolve(variable.type))
