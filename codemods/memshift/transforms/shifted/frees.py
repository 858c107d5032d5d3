"""Every free that a shifted object can reach has to find the start of its block."""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from memshift.core.model import Placement
from memshift.core.sites import Site
from memshift.csource.names import Names
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph
from memshift.flow.roles import Deallocator, callee_name
from memshift.flow.tokens import Allocation
from memshift.flow.uses import Escape, Release, Resize, border_uses
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call
from memshift.transforms.diagnostics import Diagnostic, trusted
from memshift.transforms.malloc.blockers import MOST_OF_A_CODE
from memshift.transforms.malloc.decisions import Candidate, Decisions, can_follow
from memshift.transforms.malloc.family import FamilyUse, union
from memshift.transforms.malloc.pieces import Dependencies, Piece
from memshift.transforms.malloc.writer import Writer
from memshift.transforms.shifted.objects import is_shifted
from memshift.transforms.shifted.subject import Subject

_STRICT = Placement("usm")
"""libc's free would crash on a shifted object as on a block of this heap, so the same is asked."""


@dataclass
class Frees:
    followed: Piece = field(default_factory=Piece)
    """The edits that send libc's to the runtime."""
    functions: dict[Symbol, Deallocator] = field(default_factory=dict)
    """The project's declared deallocators, which are to look the block up first."""
    calls: dict[Call, tuple[Body, Deallocator]] = field(default_factory=dict)
    """The calls of other declared deallocators, whose arguments change."""
    sites: set[Site] = field(default_factory=set)
    """Those that an object is seen to reach."""


def find_frees(
    subject: Subject,
    decisions: Decisions,
    allocations: list[Allocation],
    taken: Set[Site],
    names: Names,
) -> Frees:
    """`taken` are the sites that take any block already, or will."""
    flow, graph, frees = decisions.flow, decisions.flow.graph, Frees()
    blocks = union(each.start for each in allocations)
    foreign = union(each.start for each in allocations if is_foreign(graph, each))
    if foreign:
        _find_declared(subject, graph, foreign, bool(foreign & flow.strays.out_of_sight), frees)
    inside = _inside(graph, frees.functions)
    reached = {use: held & blocks for use, held in flow.reaching.items() if held & blocks}
    # What a declared deallocator passes on is the block's start again.
    reached = {
        use: held
        for use, held in reached.items()
        if held & ~foreign or not all(each.frame.body in inside for each in use.invocations)
    }
    frees.sites |= {use.site for use in reached if use.name == "free"}
    for use in (use for use in reached if not can_follow(use) and use.site not in taken):
        message = "`reallocarray` can follow a block only where it is called outright"
        subject.verdicts.block("macro-conflict", use.site, message)
    blockers = flow.blockers(True)
    found = [*blockers.of(blocks & ~foreign), *_of_foreign(decisions, foreign, frees, inside)]
    subject.verdicts.blockers |= dict.fromkeys(found)
    subject.verdicts.unreadable += [each for each, held in flow.unreadable if held & blocks]
    subject.verdicts.trusted += [
        trusted(marker, f"`{subject.name}`", diagnostic)
        for marker, diagnostic, held in blockers.waivers
        if held & blocks
    ]
    if allocations and not subject.verdicts.blocked:
        followed = blocks & ~foreign | union(reached.values())
        old = union(each.start for each in allocations if is_shifted(each))
        site = allocations[0].call.site
        movers = [_mover(site, followed & ~old, "libc"), _mover(site, followed & old, "usm")]
        writer = Writer(decisions, names.copy(), {*taken, site})
        writer.write(movers)
        frees.followed = Dependencies(writer.pieces).whole(movers)
    return frees


def _mover(site: Site, blocks: int, heap: str) -> Candidate:
    """Only a new one also takes the frees that cannot be shown to be of something else."""
    return Candidate(FamilyUse(site, "malloc", "", "", heap, None, False, blocks=blocks), _STRICT)


def is_foreign(graph: Graph, allocation: Allocation) -> bool:
    """Whether its block comes from a declared allocator."""
    names = map(callee_name, (allocation.call, *allocation.role.inner))
    return not graph.summaries.declared_names.isdisjoint(names)


def _find_declared(
    subject: Subject, graph: Graph, blocks: int, is_out_of_sight: bool, frees: Frees
) -> None:
    for use in border_uses(graph, graph.tokens.blocks if is_out_of_sight else blocks | blocks << 1):
        is_seen = graph.solver[use.node] & (blocks | blocks << 1)
        if not isinstance(use, (Release, Resize)) or not use.role.declared:
            continue
        frame, call, callee = use.invocation[:3]
        name = callee.name if callee else call.pointer_name
        if isinstance(use, Resize):
            message = f"`{name}` may resize its block, and would be given the object's address"
            if is_seen:
                subject.verdicts.block("unshiftable-allocator", call.site, message)
            continue
        frees.sites |= {call.site} if is_seen else set()
        if callee in graph.program.functions:
            frees.functions[callee] = use.role
        elif use.invocation.is_written and call.callee == callee:
            frees.calls[call] = frame.body, use.role
        elif is_seen:
            message = f"`{name}` is called through a pointer, and is not the project's"
            remedy = "Store a function of the project's there, which calls it."
            subject.verdicts.block("custom-allocator", call.site, message, remedy)


def _inside(graph: Graph, deallocators: dict[Symbol, Deallocator]) -> set[Body]:
    """Their bodies, and all that those call."""
    found = {body for symbol in deallocators for body in graph.program.functions[symbol]}
    pending = list(found)
    for frame in (frame for body in pending for frame in graph.frames_of.get(body, ())):
        fresh = {each.body for callees in frame.callees.values() for each in callees} - found
        pending += fresh
        found |= fresh
    return found


def _of_foreign(
    decisions: Decisions, blocks: int, frees: Frees, inside: set[Body]
) -> Iterator[Diagnostic]:
    """Without what happens to a block after its own deallocator has looked it up."""
    graph, settled = decisions.flow.graph, {call.site for call in frees.calls}
    for start in (each.start for each in graph.tokens.allocations(blocks)):
        found = [d for d in decisions.flow.blockers(True).of(start) if d.code != "library-frees"]
        after = [d for d in found if any(body.function.holds(d.site) for body in inside)]
        counts = Counter(each.code for each in after)  # so many may be hiding others
        yield from (d for d in found if d not in after or counts[d.code] >= MOST_OF_A_CODE)
    for use in border_uses(graph, blocks) if blocks else ():
        is_freed = isinstance(use, Escape) and use.exit.way == "freed"
        if is_freed and use.site not in settled and not (use.frame and use.frame.body in inside):
            assert isinstance(use, Escape)
            yield Diagnostic("library-frees", use.site, f"`{use.exit.name}` may free or resize it")
