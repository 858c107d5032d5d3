"""A pointer into the struct is converted to a pointer to another type."""

from collections.abc import Iterator

from memshift.flow.graph import View
from memshift.flow.linear import CONSTANT
from memshift.flow.tokens import Carved, Fixed, Interior
from memshift.flow.uses import Conversion
from memshift.ir.declarations import Record
from memshift.ir.ops import Compare, Load, Shift, Store
from memshift.ir.types import Struct, Type, is_untyped, target_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import (
    Places,
    comes_from_object,
    is_tested_on_the_way,
    stands_in_for_allocation,
)
from memshift.transforms.arrays.uses.ways_back import judge_view
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


def judge_conversion(target: Target, use: Conversion, places: Places) -> Iterator[Verdict]:
    view, split = use.view, target.split
    if places.in_array:
        yield from _judge_alignment(target, view)
    if places.in_array or places.array_start:
        yield from judge_view(target, view, places)
    if not split.may_hold(view.target):
        yield from _judge_slots(target, view, places)
    if view.target is target.type or not isinstance(view.target, Struct):
        return  # the first is an origin, and a scalar is judged where it is accessed
    if not places.fixed or split.is_viewed_through(view.target):
        return
    if view.target in target.program.broken_structs:
        yield from _judge_broken_view(target, view, view.target, places)
        return
    for place in places.fixed:
        is_member = place.drifted and target.graph.layouts.contains(target.type, view.target)
        fits = not place.drifted and split.fits(place.offset, view.target)
        if is_member or (fits and not _is_array_of_strangers(target, view, place)):
            continue
        if _is_possible(target, view, place) and not _ends_in_fixed_part(target, view, place):
            name = f"`{view.target.name}`" if view.target.name else "a type"
            message = f"a header is cast to {name}, which reaches into the array"
            yield Unproved(Diagnostic("overlapping-cast", use.site, message), place.offset)


def _is_array_of_strangers(target: Target, view: View, place: Fixed) -> bool:
    """One such struct would fit. The object is not followed past this cast, to see an index."""
    layouts = target.graph.layouts
    if not (view.frame and view.op) or layouts.may_lie_at(target.type, place.offset, view.target):
        return False
    body = view.frame.body
    return any(
        isinstance(op, Shift) and op.stride > 1 and body.constant(op.amount) != 0
        for op in body.users_of(body.copies([view.op.value]))
    )


def _judge_broken_view(
    target: Target, view: View, type_: Struct, places: Places
) -> Iterator[Verdict]:
    """Its layout is not known, so the cast has to mean other objects."""
    may_mirror = any(_ends_in_array(target, each) for each in target.program.records[type_])
    for place in places.fixed:
        if may_mirror or _is_possible(target, view, place):
            message = "a header is cast to a struct whose definition has errors"
            yield Unproved(Diagnostic("unread-code", view.site, message), place.offset)


def _ends_in_array(target: Target, record: Record) -> bool:
    """Going by its text, or else perhaps."""
    text = target.tree.texts.get(record.site.path)
    if text is None or record.site.in_macro:
        return True
    opener = next((each for each in text.tokens(record.site.offset) if each.text == b"{"), None)
    closer = opener and text.closing(opener)
    end = closer and text.token_before(closer.start)
    return not (end and end.text == b";" and text.token_before(end.start).is_word)


def _judge_slots(target: Target, view: View, places: Places) -> Iterator[Verdict]:
    """The object has no such pointer, so it is not followed past this cast."""
    written = target_of(view.source.type)
    if (written and not is_untyped(written)) or _is_first_slot_only(target, view):
        return
    for place in places.fixed:
        if not place.offset and not place.drifted and _is_possible(target, view, place):
            message = "a header is cast to an array of pointers, which reaches into the array"
            yield Unproved(Diagnostic("overlapping-cast", view.site, message), place.offset)


def _is_first_slot_only(target: Target, view: View) -> bool:
    """As the link of a free list is."""
    if not (view.frame and view.op) or target.split.fixed_size < target.pointer_size:
        return False
    body = view.frame.body
    values = body.copies([view.op.value])
    return all(
        op.value in values
        or isinstance(op, (Load, Compare))
        or (isinstance(op, Store) and op.source not in values)
        for value in values
        for op in body.users.get(value, ())
    )


def _is_possible(target: Target, view: View, place: Fixed) -> bool:
    """C lets no object be used as a struct of another shape, so a downcast means other objects.

    That is relied on only where such objects are seen to arrive, and the way is not plain.
    """
    graph, tokens = target.graph, target.graph.tokens
    if not place.offset and not place.drifted and target.split.is_mirrored_by(view.target):
        return True
    bits = graph.solver[view.source.node]
    own = _tokens_of(target, view.target) | _storage_in_others(target, bits)
    blocks = tokens.allocations(bits & (tokens.raw | tokens.starts)) if not bits & own else ()
    others = (each for each in blocks if target.split not in each.splits or bits & each.raw)
    if not bits & own and not any(view.target in each.terms.types for each in others):
        return True
    if stands_in_for_allocation(target, view):
        return True
    if (
        view.frame is None
        or view.op is None
        or is_tested_on_the_way(view.frame, view.op.block, view.source.node - view.frame.base)
    ):
        return view.source.type is target.pointer
    return comes_from_object(target, view.frame, view.source.node)


def _tokens_of(target: Target, type_: Type) -> int:
    """An object of a union's member is reached through the union."""
    graph, tokens, bits = target.graph, target.graph.tokens, 0
    members = graph.layouts.members(type_) if graph.layouts.is_union(type_) else [(0, type_)]
    for each in (member for offset, member in members if not offset):
        bits |= tokens.known(graph.token_for(each)) | tokens.known(Interior(each))
        if other := graph.splits.get(each):
            bits |= tokens.of_split(other)
    return bits


def _storage_in_others(target: Target, bits: int) -> int:
    """The bytes behind a struct of another type can be an object of any type."""
    tokens, found = target.graph.tokens, 0
    for token in tokens.among(bits & ~tokens.of_split(target.split), Carved, Fixed):
        match token:
            case Carved(Struct()) | Fixed(drifted=True):
                found |= tokens[token]
    return found


def _ends_in_fixed_part(target: Target, view: View, place: Fixed) -> bool:
    if not place.drifted or view.frame is None or view.op is None:
        return False
    layouts, address = target.graph.layouts, view.source.node - view.frame.base
    length = {CONSTANT: layouts.extent(view.target)}
    return not layouts.is_open(view.target) and target.bounds.ends_in_fixed_part(
        target.split, view.frame, view.op.block, address, length
    )


def _judge_alignment(target: Target, view: View) -> Iterator[Verdict]:
    """A second region was aligned from the object's start, and the array's start now differs."""
    layouts = target.graph.layouts
    record = layouts.record(view.target)
    alignment = record.alignment if record else layouts.size(view.target)
    alignment = min(alignment & -alignment, 16)
    if alignment > 1 and target.starts_off(alignment):
        message = f"a region inside the array needs an alignment of {alignment} from the old offset"
        yield Unproved(Diagnostic("region-alignment", view.site, message))
