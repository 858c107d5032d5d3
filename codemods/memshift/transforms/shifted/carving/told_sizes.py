"""Outside code that has a region's address, and is told the size of several, will use it."""

from collections.abc import Iterable, Iterator

from memshift.core.sites import Site
from memshift.ir.ops import Op, Return, Store, Value
from memshift.ir.types import Integer
from memshift.transforms.shifted.carving.addresses import Scope, Trace
from memshift.transforms.shifted.carving.contexts import Contexts
from memshift.transforms.shifted.carving.polynomials import Polynomial, constant
from memshift.transforms.shifted.carving.values import OBJECT


def told_sizes(
    scope: Scope, contexts: Contexts, uses: Iterable[Trace]
) -> Iterator[tuple[Site, str]]:
    program, extents = scope.slots.graph.program, scope.extents

    def told(op: Op) -> Value:
        """What an exported function hands out, or any leaves in a public struct."""
        if isinstance(op, Store) and op.field:
            return op.source if program.is_public(op.field.owner.path) else 0
        symbol = body.function.symbol
        if not (isinstance(op, (Return, Store)) and symbol and program.is_exported(symbol)):
            return 0
        return (
            op.operand
            if isinstance(op, Return)
            else op.source * (op.base in body.function.parameters)
        )

    names = set(extents.starts) if program.is_public(scope.struct.path) else set()
    for body, route, op in uses:
        roots = () if route else contexts.root(body, False).roots(told(op))
        names.update(root.name for root in roots)
    spans = {span: name for name in extents.starts if name in names for span in _spans(scope, name)}
    for body in (each for each in program.bodies if spans and scope.pointer in each.types):
        for op in body.function.ops:
            is_count = (value := told(op)) and isinstance(body.types[value], Integer)
            name = spans.get(contexts.root(body, False).number(value)) if is_count else None
            if name is not None and isinstance(op, (Return, Store)):
                start = "an object's address" if name == OBJECT else f"`{name}`"
                yield op.site, f"outside code has {start}, and is told a size that spans a gap"


def _spans(scope: Scope, name: str) -> Iterator[Polynomial]:
    """In bytes and in elements, from a region's start to the end of each behind a gap."""
    extents = scope.extents
    ends = {*extents.ends.values(), *extents.totals} if name in extents.ends else set()
    sizes = {each: {1, extents.element_size(each)} for each in extents.starts}
    single = {extents.length(e).over(constant(n)) for e in extents.regions for n in sizes[e]}
    for end in (each for each in ends if (each - extents.ends[name]).grows):
        counts = ((end - extents.starts[name]).over(constant(size)) for size in sizes[name])
        yield from (each for each in counts if each and each.unknowns and each not in single)
