"""Every free that a shifted object can reach has to find the start of its block."""

from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, field

from memshift.core.model import Placement
from memshift.core.sites import Site
from memshift.csource.names import Names
from memshift.flow.bodies import Body
from memshift.flow.graph import Graph, Invocation
from memshift.flow.roles import Allocator, Deallocator, callee_name
from memshift.flow.tokens import Allocation, Mark
from memshift.flow.uses import Escape, border_uses
from memshift.ir.declarations import Symbol
from memshift.ir.ops import Call
from memshift.ir.types import Struct, target_of
from memshift.transforms.diagnostics import Diagnostic, trusted
from memshift.transforms.malloc.blockers import MOST_OF_A_CODE
from memshift.transforms.malloc.decisions import Candidate, Decisions, can_follow
from memshift.transforms.malloc.family import FamilyUse, blocks_in, union
from memshift.transforms.malloc.heap_flow import HeapFlow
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
        _find_declared(subject, flow, foreign, frees)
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


def _find_declared(subject: Subject, flow: HeapFlow, blocks: int, frees: Frees) -> None:
    """A block that is stored may also come back by a way that the graph does not show."""
    graph, may_stray = flow.graph, bool(blocks & flow.strays.blocks)
    for invocation in graph.invocations:
        frame, call, callee, arguments = invocation[:4]
        name = callee.name if callee else call.pointer_name
        if name not in graph.summaries.declared_names:
            continue
        held = [blocks_in(graph, graph.solver[each.node]) & blocks for each in arguments]
        allocator = graph.summaries.allocator_at(frame.body, call)
        if _resizes(frame.body, call, allocator) and any(held):
            message = f"`{name}` may resize its block, and would be given the object's address"
            subject.verdicts.block("unshiftable-allocator", call.site, message)
            continue
        roles = graph.summaries.deallocators(callee or Symbol(name))
        if not roles and allocator and allocator.resizes is not None and any(held):
            message = f"`{name}` frees its block, and is not declared as a deallocator"
            remedy = (
                f"Add [deallocators.{name}] to memshift.toml, with `block = {allocator.resizes}`."
            )
            subject.verdicts.block("custom-allocator", call.site, message, remedy)
        for role in (each for each in roles if each.argument < len(arguments)):
            is_ours = callee in graph.program.functions
            is_murky = may_stray and (is_ours or _may_be_any(subject, graph, invocation, role))
            if not (held[role.argument] or is_murky):
                continue
            frees.sites |= {call.site} if held[role.argument] else set()
            if callee and is_ours:
                frees.functions[callee] = role
            elif invocation.is_written and call.callee == callee:
                frees.calls[call] = frame.body, role
            else:
                message = f"`{name}` is called through a pointer, and is not the project's"
                remedy = "Store a function of the project's there, which calls it."
                subject.verdicts.block("custom-allocator", call.site, message, remedy)


def _may_be_any(subject: Subject, graph: Graph, invocation: Invocation, role: Deallocator) -> bool:
    """Whether what a call frees is not known, neither by its blocks nor by another type."""
    bits, body = graph.solver[invocation.arguments[role.argument].node], invocation.frame.body
    given = invocation.call.arguments[role.argument :][:1] if invocation.is_written else ()
    types = [target_of(body.types[body.plain(value)]) for value in given]
    is_other = any(
        isinstance(t, Struct) and not graph.layouts.starts_like(subject.type, t) for t in types
    )
    is_unknown = bits & graph.tokens.known(Mark.UNTRACKED) or not bits & graph.tokens.blocks
    return subject.type in types or (bool(is_unknown) and not is_other)


def _resizes(body: Body, call: Call, role: Allocator | None) -> bool:
    """One function may be declared as both, and frees when it is given a size of 0."""
    if role is None or role.resizes is None:
        return False
    return all(body.constant(call.arguments[index]) != 0 for index in role.size)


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
