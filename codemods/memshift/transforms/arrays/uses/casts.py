"""A pointer into the struct is converted to a pointer to another type."""

from collections.abc import Iterator

from memshift.flow.graph import View
from memshift.flow.linear import CONSTANT
from memshift.flow.tokens import Fixed, Interior
from memshift.flow.uses import Conversion
from memshift.ir.types import Struct
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.pointers import Places, comes_from_object, is_tested_first
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


def judge_conversion(target: Target, use: Conversion, places: Places) -> Iterator[Verdict]:
    view, split = use.view, target.split
    if places.in_array:
        yield from _judge_alignment(target, view)
    if view.target is target.type or not isinstance(view.target, Struct):
        return  # the first is an origin, and a scalar is judged where it is accessed
    if not places.fixed or split.is_viewed_through(view.target):
        return
    for place in places.fixed:
        is_member = place.drifted and target.graph.layouts.contains(target.type, view.target)
        if is_member or (not place.drifted and split.fits(place.offset, view.target)):
            continue
        if _is_possible(target, view, place) and not _ends_in_fixed_part(target, view, place):
            name = f"`{view.target.name}`" if view.target.name else "a type"
            message = f"a header is cast to {name}, which reaches into the array"
            yield Unproved(Diagnostic("overlapping-cast", use.site, message), place.offset)


def _is_possible(target: Target, view: View, place: Fixed) -> bool:
    """C lets no object be used as a struct of another shape, so a downcast means other objects.

    That is relied on only where such objects are seen to arrive, and the way is not plain.
    """
    graph, tokens = target.graph, target.graph.tokens
    if not place.offset and not place.drifted and target.split.is_mirrored_by(view.target):
        return True
    bits = graph.solver[view.source.node]
    own = tokens.known(graph.token_for(view.target)) | tokens.known(Interior(view.target))
    if other := graph.splits.get(view.target):
        own |= tokens.of_split(other)
    raw = tokens.allocations(bits & tokens.raw) if not bits & own else ()
    if not bits & own and not any(view.target in each.terms.types for each in raw):
        return True
    if view.frame is None or view.op is None or is_tested_first(view.frame, view.op.block):
        return view.source.type is target.pointer
    return comes_from_object(target, view.frame, view.source.node)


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
    if alignment > 1 and any(each.fields[-1].offset % alignment for each in target.variants):
        message = f"a region inside the array needs an alignment of {alignment} from the old offset"
        yield Unproved(Diagnostic("region-alignment", view.site, message))
