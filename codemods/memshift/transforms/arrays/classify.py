"""Every use of every struct is safe, is rewritten, or blocks."""

from collections.abc import Iterable, Mapping
from typing import assert_never

from memshift.flow import uses as flow
from memshift.flow.graph import Frame, Graph
from memshift.flow.layouts import Split
from memshift.flow.tokens import Fixed, Lost, Payload
from memshift.flow.wrappers.common import is_variable
from memshift.ir.ops import Call, Load, Shift
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses import arithmetic, byte_runs, casts, escapes, frees
from memshift.transforms.arrays.uses.pointers import Places
from memshift.transforms.arrays.verdicts import Verdict


def classify(target: Target, use: flow.Use, places: Places) -> Iterable[Verdict]:
    match use:
        case flow.Access():
            return byte_runs.judge_access(target, use, places)
        case flow.Arithmetic():
            return arithmetic.judge_arithmetic(target, use, places)
        case flow.Conversion():
            return casts.judge_conversion(target, use, places)
        case flow.Borrow():
            return byte_runs.judge_borrow(target, use, places)
        case flow.Handover():
            return byte_runs.judge_handover(target, use, places)
        case flow.Ordering():
            return arithmetic.judge_ordering(target, use, places)
        case flow.Rounding():
            return arithmetic.judge_rounding(target, use, places)
        case flow.Release():
            return frees.judge_release(target, use, places)
        case flow.Resize():
            return frees.judge_resize(target, use, places)
        case flow.Escape():
            return escapes.judge_escape(target, use, places)
        case flow.ForeignStore():
            return escapes.judge_foreign_store(target, use, places)
        case flow.UnknownUse():
            return escapes.judge_unknown_use(target, use, places)
    assert_never(use)


def classify_all(graph: Graph, targets: Mapping[Split, Target]) -> None:
    """One pass serves all the structs. A wrapper's call comes before what its body does."""
    known: dict[int, dict[Split, Places]] = {}
    mask = graph.tokens.mask(Fixed, Payload, Lost)
    for use in sorted(flow.uses(graph, mask), key=lambda use: _depth(use.frame)):
        bits = graph.solver[use.node] & mask
        if bits not in known:
            known[bits] = _by_split(graph, bits)
        for split, places in known[bits].items():
            target = targets.get(split)
            if target is None or target.is_hopeless:
                mask &= ~graph.tokens.of_split(split)
            elif not _is_covered_by_twin(target, use):
                for verdict in classify(target, use, places):
                    target.add(verdict)


def _depth(frame: Frame | None) -> int:
    return 1 + _depth(frame.parent[0]) if frame and frame.parent else 0


def _by_split(graph: Graph, bits: int) -> dict[Split, Places]:
    found: dict[Split, Places] = {}
    for token in graph.tokens.among(bits, Fixed, Payload, Lost):
        assert isinstance(token, (Fixed, Payload, Lost))
        places = found.setdefault(token.split, Places())
        if isinstance(token, Fixed):
            places.fixed.append(token)
        elif isinstance(token, Lost):
            places.lost = True
        elif token.inside:
            places.in_array = True
        else:
            places.array_start = True
    return found


def _is_covered_by_twin(target: Target, use: flow.Use) -> bool:
    """Whether it is in a wrapper, for a call whose twin already does what the wrapper is for."""
    usage, calls = target.usage, list(use.frame.ancestry()) if use.frame else []
    own = [use.invocation.call] if isinstance(use, (flow.Borrow, flow.Handover)) else []
    stores = [use.op] if isinstance(use, flow.Access) else []
    for call in calls:
        is_asked = isinstance(use, flow.Release) or call in usage.typed_frees
        if is_asked and _is_of_another_block(target, use, call):
            continue
        if call in usage.typed_frees or call in usage.whole_object or call in usage.harmless_wipes:
            return True
        if allocation := usage.allocations.get(call):
            is_fill = not set(allocation.role.fills).isdisjoint((*own, *stores, *calls))
            if is_fill or isinstance(use, (flow.Release, flow.Resize)):
                return True
    return False


def _is_of_another_block(target: Target, use: flow.Use, wrapper: Call) -> bool:
    """As when an allocator frees an earlier block, which may be an object too."""
    if allocation := target.usage.allocations.get(wrapper):
        role = allocation.role
        own, made, is_vouched = role.resizes, role.inner, role.declared
    elif free := target.usage.typed_frees.get(wrapper):
        own, made, is_vouched = free.role.argument, (), free.role.declared
    else:
        return False
    if is_vouched or not use.frame:
        return False
    pending = [(use.frame, use.node - use.frame.base)]
    for frame, value in pending:
        for source in frame.body.sources(value):
            op, index = frame.body.definitions.get(source), frame.body.parameter_index(source)
            if isinstance(op, Shift):
                pending += [(frame, op.base)] * ((frame, op.base) not in pending)
            elif index is None:
                if op not in made and not (isinstance(op, Load) and is_variable(frame.body, op)):
                    return True
            elif frame.parent and frame.parent[1] is not wrapper:
                pending += [(frame.parent[0], v) for v in frame.parent[1].arguments[index:][:1]]
            elif index != own:
                return True
    return False
