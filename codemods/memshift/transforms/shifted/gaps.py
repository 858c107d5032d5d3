"""Aligning a later region puts a gap before it. This says how large, and what must allow for it."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from memshift.core.sites import Site, Span
from memshift.csource.branches import Branch
from memshift.csource.text import SourceText
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.flow.origins import origins
from memshift.flow.roles import callee_name
from memshift.flow.tokens import Allocation
from memshift.flow.uses import Resize, border_uses
from memshift.ir.ops import Call, Load, Local, Math, Phi, Shift, Store, Value
from memshift.ir.types import Pointer
from memshift.transforms.diagnostics import Diagnostic, trust_marker
from memshift.transforms.malloc.family import union
from memshift.transforms.malloc.heap_flow import HeapFlow
from memshift.transforms.shifted.carving import budget
from memshift.transforms.shifted.carving.addresses import Scope
from memshift.transforms.shifted.carving.crossings import Crossings, bodies_with
from memshift.transforms.shifted.carving.extents import Extents
from memshift.transforms.shifted.carving.polynomials import ONE, Polynomial, constant
from memshift.transforms.shifted.carving.regions import Carve, Carving
from memshift.transforms.shifted.carving.slots import Slots
from memshift.transforms.shifted.carving.symbols import Symbols
from memshift.transforms.shifted.carving.values import OBJECT
from memshift.transforms.shifted.objects import PLACE, Objects
from memshift.transforms.shifted.subject import Subject, Verdicts
from memshift.transforms.shifted.unread import check_unread

_MOST_BLOCKERS = 8
"""A proof that fails takes longest, so the rest are left until these are settled."""


class Region(NamedTuple):
    """An assignment whose address has to move up to a boundary."""

    body: Body
    store: Store
    span: Span
    skipped: int
    """The boundaries to skip, for the gaps that the address does not include."""


@dataclass
class Gaps:
    count: int = 0
    """How many alignments they take at most."""
    regions: list[Region] = field(default_factory=list)
    spanning: list[tuple[Body, Call, int]] = field(default_factory=list)
    """Fills and copies of all the regions, each with the argument that is its length."""
    closed: list[Branch] = field(default_factory=list)
    """The branches that are never built, and that the gaps could break."""


def plan_gaps(
    subject: Subject, objects: Objects, flow: HeapFlow, slots: Slots, verdicts: Verdicts
) -> Gaps:
    carving = subject.carving
    assert carving
    totals, addends = set[Polynomial](), set[Polynomial]()
    for allocation in objects.allocations:
        total, parts = _size_of(carving, allocation)
        totals.add(total)
        addends |= parts
    _check_order(carving, verdicts)
    if not verdicts.blocked:
        _check_lengths(carving, totals, addends, verdicts)
    _check_allocations(subject, objects, flow, verdicts)
    _check_ways_back(subject, flow.graph, verdicts)
    gaps = _skips(carving, verdicts)
    if (verdicts.blocked or subject.verdicts.blocked) and not subject.had_gaps:
        return gaps
    is_named = subject.had_gaps or any(subject.requests.values())
    unnamed = budget.AMONG_ALL if flow.analysis.project.settings.all_arrays else budget.IN_A_SURVEY
    slots.budget = budget.Budget(budget.BY_NAME if is_named else unnamed)
    try:
        crossings = _check_crossings(subject, objects, totals, slots, verdicts)
    except budget.OutOfSteps:
        message = "it takes too many steps to show that its addresses stay in their regions"
        remedy = "" if is_named else "Name the region with `--array`, which allows for more."
        if not verdicts.blocked:
            verdicts.block("shared-region", subject.record.site, message, remedy)
        return gaps
    gaps.spanning = [(body, call, at) for call, (body, at) in crossings.spanning.items()]
    for each in objects.allocations:
        crossings.pointers[each.body] |= each.body.copies([each.call.value])
    gaps.closed = check_unread(flow.analysis, subject, crossings.pointers, verdicts)
    return gaps


def _check_crossings(
    subject: Subject, objects: Objects, totals: set[Polynomial], slots: Slots, verdicts: Verdicts
) -> Crossings:
    """A marker on a region's declaration vouches that every pointer into it stays there."""
    assert subject.carving
    blocks = union(each.anywhere for each in objects.allocations)
    bodies = list(bodies_with(slots.graph, subject.type, blocks, slots.budget))
    symbols = Symbols(subject.carving.vocabulary.unknowns)
    extents = Extents(subject.carving, totals, symbols, slots.graph.layouts)
    scope = Scope(subject.carving, extents, symbols, slots, objects.allocations)
    crossings = Crossings(scope, bodies)

    def markers(sites: list[Site], region: str) -> dict[Site, Site]:
        declared = [subject.site_of(region)] if region in subject.fields else []
        found = ((trust_marker(verdicts.tree, each), each) for each in (*sites, *declared))
        return {marker: site for marker, site in found if marker}

    def is_waived(sites: list[Site], region: str) -> bool:
        return any(note.site in markers(sites, region) for note in verdicts.trusted)

    for sites, region, message in crossings.find(is_waived):
        site = next(iter(markers(sites, region).values()), sites[0])
        verdicts.doubt(Diagnostic("shared-region", site, message))
        if len(verdicts.blockers) >= _MOST_BLOCKERS:
            break
    return crossings


def _size_of(carving: Carving, allocation: Allocation) -> tuple[Polynomial, set[Polynomial]]:
    values, total, parts = carving.values_in(allocation.body), ONE, {ONE}
    for value in (allocation.call.arguments[index] for index in allocation.role.size):
        parts = {each * values.number(value) for each in parts}
        parts |= {total * each for each in values.addends(value)}
        total *= values.number(value)
    return total, parts


def _check_order(carving: Carving, verdicts: Verdicts) -> None:
    first = {carve.name: carve for carve in reversed(carving.carves)}
    for carve in carving.carves:
        if carve.start != carving.fields[carve.name]:
            message = f"`{carve.name}` is not shown to start here where it does elsewhere"
            verdicts.block("shared-region", carve.store.site, message)
    for (one, start), (other, end) in pairwise(carving.fields.items()):
        if other in carving.later and not (end - start).grows:
            message = f"`{other}` is not shown to start behind `{one}`"
            verdicts.block("shared-region", first[other].store.site, message)


def _check_lengths(
    carving: Carving, totals: set[Polynomial], addends: set[Polynomial], verdicts: Verdicts
) -> None:
    """A region has its own term in the size. Without one, a field is a view into another's."""
    starts = list(carving.fields.values())
    lengths = [end - start for start, end in pairwise(starts)]
    lasts = [total - starts[-1] for total in totals] or [ONE]
    counts = {unknown for total in totals for unknown in total.unknowns}
    for name, before, length in zip(
        list(carving.fields)[1:], carving.fields, lengths, strict=False
    ):
        alike = (Counter([*lengths, last])[length] for last in lasts)
        has_term = any(length * constant(n) in addends for n in (1, *alike))
        # Without a terminator, or the padding that aligns an address.
        counted = Polynomial.of(t for t in length.terms if t[0] and counts.issuperset(t[0]))
        has_term |= bool(counted) and counted in addends
        if length and not (has_term and all(lasts)):
            site = next(carve.store.site for carve in carving.carves if carve.name == name)
            message = (
                f"the allocation's size has no term for `{before}` alone, so `{name}` may point "
                "into that region"
                if not has_term
                else f"`{list(carving.fields)[-1]}` marks the end of the block, and holds no data"
            )
            verdicts.doubt(Diagnostic("shared-region", site, message))


def _check_allocations(
    subject: Subject, objects: Objects, flow: HeapFlow, verdicts: Verdicts
) -> None:
    assert subject.carving
    for site, what in objects.others.items():
        if site.path in flow.tree:
            verdicts.doubt(Diagnostic("shared-region", site, f"{what} has no room for gaps"))
    for allocation in objects.allocations:
        role, call = allocation.role, allocation.call
        if role.fill or role.copies is not None or role.terminates:
            message = f"`{callee_name(call)}` fills the block as one run of bytes"
            verdicts.block("shared-region", call.site, message)
    for use in border_uses(flow.graph, union(each.start for each in objects.allocations)):
        if isinstance(use, Resize) and not _frees(use):
            message = "a resize would leave the later regions where they were, with their old gaps"
            verdicts.doubt(Diagnostic("shared-region", use.site, message))
    for carve in (each for each in subject.carving.carves if subject.is_later(each.name)):
        if not _has_room(flow.graph, carve, objects.allocations):
            message = "this may carve memory that no allocation of the struct has made room in"
            verdicts.doubt(Diagnostic("shared-region", carve.store.site, message))


def _check_ways_back(subject: Subject, graph: Graph, verdicts: Verdicts) -> None:
    """Only from a region that no gap precedes is the header still found by subtraction."""
    most = subject.record.size - subject.is_later(subject.fields[0])
    for view in (each for each in graph.views if each.target is subject.type and each.frame):
        assert view.frame
        body, value = view.frame.body, view.source.node - view.frame.base
        if not 0 < value < len(body.types):
            continue
        after = body.users.get(view.op.value, ()) if view.op else ()  # as in `(T *)data - 1`
        for end in (value, *(op.value for op in after if isinstance(op, Shift))):
            if (distance := _distance_back(body, end)) is None or distance > most:
                message = "this steps back to the header, from where a gap may now lie between"
                verdicts.doubt(Diagnostic("shared-region", view.site, message))


def _distance_back(body: Body, value: Value) -> int | None:
    """How many bytes are subtracted on the way to an address. None if that varies."""
    match op := body.definitions.get(body.plain(value)):
        case Shift():
            base, amount, stride = op.base, body.constant(op.amount), op.stride
        case Math(operator="-"):
            base, amount, stride = op.left, body.constant(op.right), -1
        case _:
            return 0
    rest = _distance_back(body, base)
    return (
        None if rest is None or (amount is None and stride < 0) else rest - (amount or 0) * stride
    )


def _has_room(graph: Graph, carve: Carve, allocations: list[Allocation]) -> bool:
    body, calls = (
        carve.body,
        {call for each in allocations for call in (each.call, *each.role.inner)},
    )
    starts = union(each.start for each in allocations)
    assert carve.store.field
    pointer = Pointer(carve.store.field.owner)
    is_initializer = isinstance(body.definitions.get(body.plain(carve.store.base)), Local)
    own = [value for value, type_ in enumerate(body.types) if type_ is pointer]
    objects = [v for v in own if body.plain(v) != body.plain(carve.store.base)]
    for frame in graph.frames_of.get(body, ()):
        for value in objects[:1] if is_initializer else [carve.store.base]:
            for source, each, op in origins(graph, frame, frame.base + value):
                is_read = isinstance(op, Load) or (
                    isinstance(op, Call) and callee_name(op) == PLACE
                )
                if op not in calls and not (is_read and graph.solver[source.base + each] & starts):
                    return False
    return True


def _frees(use: Resize) -> bool:
    """As a wrapper does that is given a size of 0."""
    frame, call, sizes = use.invocation.frame, use.invocation.call, use.role.size
    while frame.parent and frame.allocation:
        sizes, (frame, call) = frame.allocation.role.size, frame.parent
    return any(frame.body.constant(each) == 0 for i in sizes for each in call.arguments[i : i + 1])


def _skips(carving: Carving, verdicts: Verdicts) -> Gaps:
    """Every function has to leave the same gaps, since one may copy what another has laid out."""
    gaps, later = Gaps(), carving.later
    skipped, roots = dict[str, int](), dict[str, str]()
    for carve in (each for each in carving.carves if each.name in later):
        root = carve.root if carve.root in later else OBJECT
        if roots.setdefault(carve.name, root) != root:
            message = f"`{carve.name}` is worked out from another region here than elsewhere"
            verdicts.block("shared-region", carve.store.site, message)
    # The most that the previous region has moved, in alignments, beyond each earlier one.
    beyond = {OBJECT: 0}
    for name in later:
        skipped[name] = beyond.get(roots[name], 0)
        ahead = {each: max(0, most - skipped[name]) for each, most in beyond.items()}
        beyond = {each: skipped[name] + 1 + most for each, most in ahead.items()} | {name: 0}
    gaps.count = beyond[OBJECT]
    for body, store, name, _, _ in (each for each in carving.carves if each.name in later):
        source = body.definitions.get(body.plain(store.source))
        if isinstance(source, Call) and callee_name(source) == "memshift_region":
            if body.constant(source.arguments[1]) != skipped[name]:
                message = f"`{name}` has to skip {skipped[name]} boundaries, as the regions are now"
                verdicts.block("shared-region", store.site, message)
        elif isinstance(source, Phi) and 0 in map(body.constant, source.operands):
            verdicts.block("shared-region", store.site, f"`{name}` is carved on some paths only")
        elif span := _assigned(verdicts.tree[store.site.path], store, name):
            gaps.regions.append(Region(body, store, span, skipped[name]))
        else:
            message = f"`{name}` is set by a macro, or by no plain assignment"
            verdicts.block("macro-conflict", store.site, message)
    return gaps


def _assigned(text: SourceText, store: Store, name: str) -> Span | None:
    """The right side of `name = ...`."""
    written = text.token_at(store.site.offset)
    equals = text.token_at(written.end)
    if store.site.in_macro or (written.text, equals.text) != (name.encode(), b"="):
        return None
    start = max(text.code.rfind(mark, 0, written.start) for mark in (b";", b"{", b"}", b",", b")"))
    if b"=" in text.code[start : written.start]:  # what else gets the address would move with it
        return None
    end = text.token_at(equals.end)
    while end.text not in (b";", b",", b")", b"}", b""):
        closer = text.closing(end) if end.text in (b"(", b"[", b"{") else end
        end = text.token_at((closer or end).end)
    return text.token_at(equals.end).start, text.token_before(end.start).end
