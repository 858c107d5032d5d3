"""What each use of a block means for moving it: nothing, a call to rewrite, or a blocker."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple, assert_never

from memshift.flow import uses
from memshift.flow.graph import Graph, Invocation
from memshift.flow.tokens import Mark
from memshift.ir.ops import Call
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.blockers import Blocker
from memshift.transforms.malloc.family import Family, FamilyUse, blocks_in


class Rewrite(NamedTuple):
    """A free or a realloc that has to go to the runtime if any of these blocks move."""

    use: FamilyUse
    blocks: int


class Lost(NamedTuple):
    """The graph does not say where these blocks go from here."""

    blocks: int


Verdict = Rewrite | Lost | Blocker | uses.Escape
"""Whether an escape blocks depends on the heap."""


def verdicts(graph: Graph, family: Family) -> Iterator[Verdict]:
    blocks = graph.tokens.blocks
    # A pointer to a variable is no block itself, but may lead to some.
    others = (each for each in graph.exits if not graph.solver[each.value.node] & blocks)
    escapes = (uses.Escape(each.value.node, each.site, each.frame, each) for each in others)
    measured = {
        invocation.call: use
        for use in family.uses
        if use.releases and not use.allocates and use.name != "free"
        for invocation in use.invocations
    }
    for use in chain(uses.border_uses(graph, blocks), escapes, _unresolved_calls(graph)):
        yield from classify(graph, family, measured, use)


def classify(
    graph: Graph, family: Family, measured: dict[Call, FamilyUse], use: uses.Use
) -> Iterator[Verdict]:
    """`measured` are the calls of `malloc_usable_size`."""
    match use:
        case uses.Release() | uses.Resize():
            blocks = blocks_in(graph, graph.solver[use.node])
            if release := family.use_at(use.invocation):
                yield Rewrite(release, blocks)
            elif use.invocation.callee not in graph.program.functions:
                yield from _released_elsewhere(graph, use.invocation, blocks)
        case uses.Borrow():
            if release := measured.get(use.invocation.call):
                yield Rewrite(release, blocks_in(graph, graph.solver[use.node]))
        case uses.Escape():
            if use.exit.call and use.exit.through is None and use.exit.call in measured:
                yield Rewrite(measured[use.exit.call], blocks_in(graph, graph.solver[use.node]))
            else:
                yield use
        case uses.UnknownUse():
            yield Lost(blocks_in(graph, graph.solver[use.node]))
        case uses.Access() | uses.Conversion() | uses.Handover():
            pass  # a block has the same bytes on any heap
        case uses.Arithmetic() | uses.Rounding() | uses.Ordering():
            pass  # and no less alignment
        case uses.ForeignStore():
            pass  # it escapes when the struct does
        case _:
            assert_never(use)


def _released_elsewhere(graph: Graph, invocation: Invocation, blocks: int) -> Iterator[Verdict]:
    """By another library's free, by one of libc's in a system header, or through a pointer that
    the configuration names."""
    call, frame = invocation.call, invocation.frame
    if invocation.callee:
        if not invocation.callee.name.startswith("memshift_"):
            message = f"`{invocation.callee.name}` may free or resize it"
            yield Blocker(Diagnostic("library-frees", call.site, message), blocks)
        return
    yield Lost(blocks)
    if graph.solver[frame.base + call.pointer] & graph.tokens.known(Mark.OUTSIDE):
        message = f"`{call.pointer_name}` may come from outside, and frees it"
        yield Blocker(Diagnostic("library-may-free", call.site, message), blocks)


def _unresolved_calls(graph: Graph) -> Iterator[uses.UnknownUse]:
    for body, frames in graph.frames_of.items():
        for call in (call for call in body.calls if call.callee is None):
            for frame in (frame for frame in frames if not graph.is_resolved(frame, call)):
                for value in filter(None, call.arguments):
                    yield uses.UnknownUse(frame.base + value, call.site, frame, call)
