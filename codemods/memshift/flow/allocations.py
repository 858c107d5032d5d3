"""Which type each allocation's blocks have, or that they are raw memory until a cast says."""

from functools import partial

from memshift.flow.bodies import Body
from memshift.flow.graph import Graph, View
from memshift.flow.layouts import Split
from memshift.flow.origins import origins
from memshift.flow.roles import Allocator
from memshift.flow.tokens import Allocation, Fixed, Mark, Typed
from memshift.ir.ops import Call, Cast, Load, Store
from memshift.ir.types import Struct, Type, is_byte, is_untyped, target_of


def allocation_at(graph: Graph, body: Body, call: Call, role: Allocator) -> Allocation:
    if call not in graph.allocations:
        terms = graph.sizes.terms(body, (call.arguments[index] for index in role.size))
        allocation = Allocation(body, call, role, graph.solver.new(), 0, terms)
        graph.allocations[call] = allocation
        graph.tokens.add(allocation)
        copies = body.copies([call.value]) if call.value and role.stores is None else ()
        allocation.types = {t for value in copies if (t := target_of(body.types[value]))}
        graph.solver.seed(allocation.node, allocation.start)
        _seed_type(graph, allocation)
    return graph.allocations[call]


def measure_anew(graph: Graph) -> bool:
    """A new caller may pass another size. A block that was raw stays so, which only adds flows.

    False if one gains or loses a split struct, which takes a new graph.
    """
    for each in graph.allocations.values():
        terms = graph.sizes.terms(each.body, (each.call.arguments[i] for i in each.role.size))
        if not (terms.types ^ each.terms.types).isdisjoint(graph.splits):
            return False
        if terms != each.terms:
            each.terms = terms
            _seed_type(graph, each)
    return True


def _seed_type(graph: Graph, allocation: Allocation) -> None:
    if allocation.role.size and not _gains_type(graph, allocation):
        graph.solver.seed(allocation.node, allocation.raw)


def _gains_type(graph: Graph, allocation: Allocation) -> bool:
    """A block has a type from the start if it is both measured for that and converted to it."""
    body, call, measured = allocation.body, allocation.call, allocation.terms.types
    is_exact = all(body.constant(call.arguments[i]) is not None for i in allocation.role.size)
    typed = {type_ for type_ in allocation.types if not is_untyped(type_)}
    own = typed & measured
    if is_exact and not own and len(measured) == 1:
        own = {each for each in measured if isinstance(each, Struct) and each not in graph.splits}
    if splits := [graph.splits[type_] for type_ in own if type_ in graph.splits]:
        for split in splits:
            claim(graph, allocation, split)
        return True
    if not typed.isdisjoint(graph.splits) or not measured.isdisjoint(graph.splits):
        return False
    own = own or _read_back_as(body, call) & measured
    own = own or {type_ for type_ in typed if not isinstance(type_, Struct)}
    for type_ in own:
        graph.seed(allocation.node, Typed(type_))
    if not own:
        is_text = allocation.terms.counts_text and any(map(is_byte, allocation.types))
        return is_text and not any(isinstance(type_, Struct) for type_ in measured)
    # With room to spare, a base can be the start of something larger.
    return is_exact or not any(isinstance(t, Struct) and graph.transfers.is_partial(t) for t in own)


def _read_back_as(body: Body, call: Call) -> set[Type]:
    """The structs that its function takes the block for, after storing it in a field."""
    copies = body.copies([call.value]) if call.value else set()
    stores = (op for value in copies for op in body.users.get(value, ()) if isinstance(op, Store))
    fields = {op.field for op in stores if op.field and op.source in copies}
    ops = body.function.ops if fields else ()
    loaded = body.copies(op.value for op in ops if isinstance(op, Load) and op.field in fields)
    return {each for value in loaded if isinstance(each := target_of(body.types[value]), Struct)}


def claim(graph: Graph, allocation: Allocation, split: Split) -> None:
    if split not in allocation.splits:
        allocation.splits.append(split)
        graph.tokens.claimed |= allocation.anywhere
        graph.seed(allocation.node, Fixed(split, 0))


def is_discarded(body: Body, cast: Cast) -> bool:
    """As the result of `(T *)resize(p, 0);` is, which frees and makes no object."""
    call = body.definitions.get(cast.operand)
    return (
        isinstance(call, Call)
        and any(body.function.constants.get(each) == 0 for each in call.arguments)
        and cast.value not in body.users
        and all(value != cast.value for _, value, _ in body.function.variables)
    )


def watch_claims(graph: Graph, view: View) -> None:
    """Raw memory becomes an object at a cast, if its size says so or it comes straight there."""
    if split := graph.splits.get(view.target):
        graph.solver.watch(view.source.node, partial(_claim_raw, graph, view, split))


def _claim_raw(graph: Graph, view: View, split: Split, bits: int) -> None:
    direct = None
    if view.frame and bits & graph.tokens[Mark.OUTSIDE]:
        # A handle that comes back is an object in all that its function does with it.
        handle = view.frame.body.plain(view.source.node - view.frame.base)
        if handle in view.frame.body.function.parameters:
            graph.seed(view.frame.base + handle, Fixed(split, 0))
    for allocation in graph.tokens.allocations(bits & graph.tokens.starts << 2):
        if split.type not in allocation.terms.types:
            if direct is None:
                found = origins(graph, view.frame, view.source.node) if view.frame else ()
                direct = {op for _, _, op in found}
            if allocation.call not in direct:
                continue
        claim(graph, allocation, split)
