"""What outside code is told of an object, beyond the addresses that it is passed."""

from collections.abc import Iterable, Iterator

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.roles import callee_name
from memshift.ir.ops import Op, Return, Store, Value
from memshift.ir.types import Integer, Pointer, Type, target_of
from memshift.transforms.shifted.carving.addresses import Scope
from memshift.transforms.shifted.carving.contexts import Contexts
from memshift.transforms.shifted.carving.polynomials import Polynomial, constant
from memshift.transforms.shifted.carving.slots import Slot
from memshift.transforms.shifted.carving.values import OBJECT


def told_sizes(scope: Scope, contexts: Contexts) -> Iterator[tuple[Site, str]]:
    """Code that is told the size of several regions will use it, as an index or a length."""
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

    spans = {span: name for name in extents.starts for span in _spans(scope, name)}
    for body in (each for each in program.bodies if spans and scope.pointer in each.types):
        for op in body.function.ops:
            is_count = (value := told(op)) and isinstance(body.types[value], Integer)
            name = spans.get(contexts.root(body, False).number(value)) if is_count else None
            if name is not None and isinstance(op, (Return, Store)):
                start = "an object's start" if name == OBJECT else f"`{name}`"
                yield op.site, f"outside code is told a size that leads from {start} across a gap"


def _spans(scope: Scope, name: str) -> Iterator[Polynomial]:
    """In bytes and in elements, from a region's start to the end of each behind a gap."""
    extents = scope.extents
    ends = {*extents.ends.values(), *extents.totals} if name in extents.ends else set()
    sizes = {each: {1, extents.element_size(each)} for each in extents.starts}
    single = {extents.length(e).over(constant(n)) for e in extents.regions for n in sizes[e]}
    for end in (each for each in ends if (each - extents.ends[name]).grows):
        counts = ((end - extents.starts[name]).over(constant(size)) for size in sizes[name])
        yield from (each for each in counts if each and each.unknowns and each not in single)


def lent_tables(scope: Scope, bodies: Iterable[Body]) -> Iterator[tuple[Site, str]]:
    """Where a library is given memory in which an address is kept."""
    program = scope.slots.graph.program
    kept = (slot for slot, roots in scope.kept.items() if any(r.name != OBJECT for r in roots))
    slots = {*kept, *scope.moved}
    for body, call in ((b, each) for b in bodies if slots for each in b.calls):
        rule, name = program.rule_for(call.callee), callee_name(call)
        is_known = rule and name in program.rules.named and not (rule.follows or rule.vectors)
        if is_known or name.startswith("memshift_") or scope.slots.callees(body, call):
            continue
        given = (target_of(body.types[body.plain(value)]) for value in call.arguments)
        if not slots.isdisjoint(_slots_behind(scope, given)):
            yield call.site, f"`{name}` is given memory that points into a region"


def _slots_behind(scope: Scope, targets: Iterable[Type | None]) -> Iterator[Slot]:
    """An object as such is left to the rules for its frees."""
    pending = list(dict.fromkeys(targets))
    for type_ in (each for each in pending if each and each is not scope.struct):
        for leaf in scope.slots.graph.layouts.leaves(type_):
            if isinstance(leaf.type, Pointer):
                scope.budget.spend()
                field = leaf.path[-1] if leaf.path else None
                yield from (leaf.type, (field.owner, field.name)) if field else (leaf.type,)
                pending += {leaf.type.target}.difference(pending)
