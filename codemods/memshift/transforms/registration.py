"""Memory that the program registers with a GPU's driver, which refuses what it already has."""

from memshift.flow.graph import Graph
from memshift.flow.libraries import rule_of
from memshift.transforms.diagnostics import Diagnostic


def registrations(graph: Graph) -> list[tuple[Diagnostic, int]]:
    """Each call, as what keeps memory out of the USM heap, with the tokens of that memory."""
    found = []
    for invocation in graph.invocations:
        rule = rule_of(graph, invocation)
        for index in rule.registers if rule else ():
            name = graph.program.library_name(invocation.callee)
            message = f"`{name}` registers it with the driver, and would fail in the USM heap"
            diagnostic = Diagnostic("registered-twice", invocation.call.site, message)
            found += [(diagnostic, graph.solver[a.node]) for a in invocation.arguments[index:][:1]]
    return found
