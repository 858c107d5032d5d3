"""The names in wrappers whose other branches can be seen to matter before anything is solved."""

from collections.abc import Iterator

from memshift.csource.tree import SourceTree
from memshift.flow.coverage.needs import Need
from memshift.flow.program import Program
from memshift.flow.summaries import Summaries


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
