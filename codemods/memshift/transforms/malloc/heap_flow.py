"""All that the rule reads off one solved graph: which frees each block reaches, and who else."""

from collections import defaultdict
from collections.abc import Iterator, Set
from functools import cache, cached_property
from typing import assert_never

from memshift.core.model import Finding
from memshift.core.sites import Site
from memshift.flow.analysis import Analysis
from memshift.flow.coverage.holders import Holders
from memshift.flow.coverage.needs import Need
from memshift.flow.graph import Exit
from memshift.flow.tokens import Target
from memshift.flow.uses import Escape
from memshift.ir.declarations import Field
from memshift.ir.ops import Call
from memshift.ir.types import target_of
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc import new_arrays
from memshift.transforms.malloc.block_types import BlockTypes
from memshift.transforms.malloc.blockers import Blocker, Blockers
from memshift.transforms.malloc.classify import Lost, Rewrite, verdicts
from memshift.transforms.malloc.comparisons import compared_addresses
from memshift.transforms.malloc.editing import Editing
from memshift.transforms.malloc.escapes import Escapes
from memshift.transforms.malloc.family import Family, FamilyUse, blocks_in
from memshift.transforms.malloc.free_bounds import FreeBounds
from memshift.transforms.malloc.generated import generated_frees
from memshift.transforms.malloc.implicit_calls import destructed_members, weak_functions
from memshift.transforms.malloc.instances import Instances
from memshift.transforms.malloc.linkage import Linkage
from memshift.transforms.malloc.meanings import FAMILY
from memshift.transforms.malloc.ownership import Ownership
from memshift.transforms.malloc.python_frees import python_frees
from memshift.transforms.malloc.replacements import replaced_functions, substitutes
from memshift.transforms.malloc.scopes import Scopes
from memshift.transforms.malloc.slots import Slots
from memshift.transforms.malloc.spellings import Spellings
from memshift.transforms.malloc.strays import Strays
from memshift.transforms.malloc.unread import UnreadCode

_GROWTH = 1.005
_Read = tuple[Family, dict[Need, int], dict[Need, set[Field]]]


def read_the_family(analysis: Analysis) -> None:
    analysis.cover(Need(name.encode(), "object") for name in FAMILY)


def read_what_matters(analysis: Analysis, blocked: Set[Call] = frozenset()) -> _Read:
    """A free anywhere may be the one, so each configuration that has a bearing is read.

    Also returns the names that lead to blocks, each with those blocks, and the names of objects
    whose members go to outside code.
    """
    read_the_family(analysis)
    while (found := _read_once(analysis, blocked)) is None:
        pass
    return found


def read_until_grown(analysis: Analysis, blocked: Set[Call]) -> bool:
    """The same, but stops once more may be blocked. Returns whether it came to that."""
    size = analysis.program.size
    while _read_once(analysis, blocked) is None:
        if analysis.program.size > size * _GROWTH:
            return True
    return False


def _read_once(analysis: Analysis, blocked: Set[Call]) -> _Read | None:
    """None if more had to be read. Nothing then holds on to the graph, which is large."""
    graph = analysis.graph
    stay = sum(each.anywhere for call, each in graph.allocations.items() if call in blocked)
    holders, types = Holders(graph, graph.tokens.blocks & ~stay), BlockTypes(graph)
    needs: dict[Need, int] = defaultdict(int)
    distinct: dict[int, int] = {}
    for each, bits in holders.names.items():
        word = each.word.encode(errors="surrogateescape")
        need = Need(word, "maybe-object" if each.type else "hint", each.path, each.span, each.form)
        blocks = blocks_in(graph, bits) & types.seen_as(each.type and target_of(each.type))
        blocks |= needs[need]
        needs[need] = distinct.setdefault(blocks, blocks)
    family = Family(graph, analysis.tree)
    for symbol, unseen in family.wrappers().items():
        word = symbol.name.encode(errors="surrogateescape")
        needs[Need(word, "maybe-object", symbol.path)] |= unseen
    deletes = [new_arrays.DELETES] * bool(family.new_blocks)
    objects = Instances(graph, Slots(graph, family)).needs()
    has_grown = analysis.cover((*needs, *deletes), holders.macro_sites)
    return None if has_grown or analysis.cover_text(objects) else (family, needs, objects)


class HeapFlow:
    def __init__(
        self, analysis: Analysis, reads_on: bool = True, blocked: Set[Call] = frozenset()
    ) -> None:
        """Without reading on, what it blocks is blocked, and nothing is known of the rest.

        Nothing more is read for the allocations that are already `blocked`.
        """
        self.family, needs, objects = (
            read_what_matters(analysis, blocked)
            if reads_on
            else (Family(analysis.graph, analysis.tree), {}, {})
        )
        self.analysis, self.graph, self.tree = analysis, analysis.graph, analysis.tree
        self.editing = Editing(analysis.project, self.tree, self.graph)
        self.spellings = Spellings(analysis, self.family, self.editing)
        self.unread = UnreadCode(analysis, self.spellings, self.editing, needs)
        self.compared = compared_addresses(self.graph, self.family)
        self.generated = list(generated_frees(analysis, self.family, self.spellings))
        self.linkage = Linkage(self.graph, analysis.programs)
        self.reaching: dict[FamilyUse, int] = defaultdict(int)
        """For each free and realloc, the blocks that are seen to get there."""
        self._blockers: list[Blocker] = []
        self._exits: list[Exit] = []
        lost = 0
        for verdict in verdicts(self.graph, self.family):
            match verdict:
                case Rewrite():
                    possible = self.linkage.possible_in(verdict.use.site.path)
                    self.reaching[verdict.use] |= verdict.blocks & possible
                case Lost():
                    lost |= verdict.blocks
                case Blocker():
                    self._blockers.append(verdict)
                case Escape():
                    self._exits.append(verdict.exit)
                case _:
                    assert_never(verdict)
        unread = analysis.unread_text(objects)
        members = set[Field]().union(*(objects[each.need] for each in unread if not each.dead))
        self._slots = Slots(self.graph, self.family, self.unread.called_functions(), members)
        for branch, need in ((b, each.need) for each in unread for b in each.never_built):
            self.unread.never_built[branch] |= self._slots.in_fields(objects[need])
        self._types = BlockTypes(self.graph)
        self.strays = Strays(self.graph, self._slots, self._types, lost)
        self.free_bounds = FreeBounds(analysis, self._slots, self._types, self.strays)
        self.obstacle = cache(self._obstacle)
        self._blockers_where = cache(self._find_blockers)

    def _obstacle(self, use: FamilyUse) -> Diagnostic | None:
        """Why its token cannot change."""
        compared = self.compared.get(use.name) if use.is_address else None
        for each in (use, *(compared.addresses if compared else ())):
            if found := self.editing.obstacle(each.site, each.written, each.name):
                return found
        if compared and compared.foreign:
            message = f"`{use.name}` is compared with a function that outside code chooses"
            return Diagnostic("compared-allocator", compared.foreign, message)
        return None

    def free_would_crash(self, strict: bool) -> bool:
        """Whether libc's would, on some platform. `strict` is for a heap that is not libc's own."""
        return strict or self.analysis.is_for_windows

    def blockers(self, strict: bool) -> Blockers:
        return self._blockers_where(self.free_would_crash(strict))

    def _find_blockers(self, free_would_crash: bool) -> Blockers:
        scopes, freed = Scopes(self.graph, self.tree), 0
        for use, blocks in self.reaching.items():
            freed |= blocks if use.name == "free" else 0
        ownership = Ownership(self.graph, self._slots, scopes, freed)
        escapes = Escapes(self.graph, self._slots, self._types, ownership)
        # Where a stray free is harmless, a resize still loses the alignment.
        exits = (each for each in self._exits if free_would_crash or each.way == "freed")
        found = [*self._for_any_heap, *(b for exit_ in exits for b in escapes.blockers(exit_))]
        if free_would_crash:
            found += self._of_owners(escapes)
        else:
            found = [each for each in found if each.diagnostic.code != "library-may-free"]
        blockers, possible_in = Blockers(self.tree, self.family, scopes), self.linkage.possible_in
        blockers.add(
            each._replace(blocks=each.blocks & possible_in(each.diagnostic.site.path))
            for each in found
        )
        if free_would_crash:
            blockers.add(substitutes(self.tree, self.graph, self.family, blockers))
        return blockers

    @cached_property
    def _for_any_heap(self) -> list[Blocker]:
        obstacles = ((self.obstacle(u), b) for u, b in self.reaching.items() if not u.on_runtime)
        return [
            *self._blockers,
            *(Blocker(obstacle, blocks) for obstacle, blocks in obstacles if obstacle),
            *self.editing.kept_variables(),
            *replaced_functions(self.analysis.project, self.tree, self.graph),
            *weak_functions(self.tree, self.graph),
            *new_arrays.blockers(self.analysis, self.family),
        ]

    def _of_owners(self, escapes: Escapes) -> Iterator[Blocker]:
        yield from self.unread.blockers
        yield from destructed_members(self.graph, self._slots)
        yield from python_frees(self.graph, self._slots, self.analysis.project.companions)
        yield from self._at_functions_handed_out(escapes)
        yield from escapes.in_containers()
        yield from self._at_frees_that_stay()

    def _at_frees_that_stay(self) -> Iterator[Blocker]:
        broken = {each.path for each, reading in self.analysis.readings.items() if reading.problems}
        set_aside = set(filter(self.editing.excludes, broken))
        for use in self.family.uses:
            is_open = use.releases and not use.on_runtime and use.site.path not in set_aside
            if is_open and (obstacle := self.obstacle(use)):
                message = f"{obstacle.message}; the block has left sight, and may come back here"
                blocks = self.strays.may_reach(use) & ~self.reaching.get(use, 0)
                blocks &= self.family.takes(use)
                yield Blocker(obstacle._replace(message=message), blocks, is_guess=True)
        for use, origins, own_blocks in self.generated:
            sites = (each.site for each in origins)
            if not origins or any(self.editing.is_kept(each.path, each.offset) for each in sites):
                message = (
                    f"this `{use.name}` would be libc's again once its file is generated again"
                )
                remedy = (
                    f"Have the generator write `memshift_{use.name}`, or free the block elsewhere."
                )
                diagnostic = Diagnostic("generated-file", use.site, message, remedy)
                yield Blocker(diagnostic, self.reaching.get(use, 0) & ~own_blocks)
                yield Blocker(diagnostic, self.strays.may_reach(use) & ~own_blocks, is_guess=True)

    @cached_property
    def handed_out(self) -> dict[Target, Exit]:
        """The functions whose address outside code gets, with the first place where it does."""
        graph, seen = self.graph, 0
        found: dict[Target, Exit] = {}
        for exit_ in (each for each in graph.exits if each.way != "lent"):
            bits = graph.solver[exit_.value.node] & graph.tokens.mask(Target) & ~seen
            seen |= bits
            found |= {t: exit_ for t in graph.tokens.among(bits, Target) if isinstance(t, Target)}
        return found

    def _at_functions_handed_out(self, escapes: Escapes) -> Iterator[Blocker]:
        for target, exit_ in self.handed_out.items():
            for body in self.graph.program.functions.get(target.symbol, ()):
                for frame in self.graph.frames_of[body][:1] if exit_.way == "argument" else ():
                    yield from escapes.handed_to_outside(exit_, frame)

    @cached_property
    def allocators_handed_out(self) -> dict[Site | None, Exit]:
        return {target.site: exit_ for target, exit_ in self.handed_out.items()}

    @cached_property
    def unreadable(self) -> list[tuple[Finding, int]]:
        return list(self.unread.in_unreadable_files())
