"""The malloc rule: each allocation that is asked for becomes a change, with all its frees."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence, Set
from dataclasses import replace

from memshift.core.model import Change, Edit, Placement
from memshift.core.overlaps import first_overlap
from memshift.core.sites import Site
from memshift.csource.names import Names
from memshift.flow.analysis import Analysis
from memshift.ir.ops import Call
from memshift.transforms.malloc import reports
from memshift.transforms.malloc.decisions import Candidate, Decisions
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.moves import Moves, Progress
from memshift.transforms.malloc.fields.survey import Surveys
from memshift.transforms.malloc.heap_flow import HeapFlow, read_the_family, read_until_grown
from memshift.transforms.malloc.layouts import header_moves, without_header_on_heap
from memshift.transforms.malloc.pieces import Dependencies, Piece, Pieces
from memshift.transforms.malloc.units import can_include_runtime
from memshift.transforms.malloc.writer import Writer
from memshift.transforms.rule import Claim, Proposal, were_in_usm

MOST_CHANGES = 32
"""For allocations that share frees. Each change holds the shared edits, so more would make the
plan grow with the square of the sites."""


class MallocRule:
    def __init__(self, analysis: Analysis, names: Names, surveys: Surveys) -> None:
        self._analysis, self._names, self._tree = analysis, names, analysis.tree
        self._known: Decisions | None = None
        self._known_for: object = None
        read_the_family(analysis)  # before any rule has the program solved
        analysis.read_ahead()
        self.moves = Moves(analysis, surveys)
        self.moved: dict[Site, tuple[Change, Placement]] = {}
        """Once planned: by each call, the change that moves all its blocks, and where to."""
        self.padded: dict[Site, Change | None] = {}
        """Once planned: by an allocation's outermost call, the change that pads all its blocks."""

    @property
    def _decisions(self) -> Decisions:
        """Another rule may have had more of the project read."""
        analysis = self._analysis
        if self._known is None or self._known_for != analysis.version:
            self._known = None
            self._known, self._known_for = self._decide(), analysis.version
        return self._known

    def _decide(self) -> Decisions:
        analysis = self._analysis
        is_narrow = not analysis.project.settings.moves_sites
        while True:
            decisions = self._agreed(HeapFlow(analysis, reads_on=False))
            if decisions.candidates and all(each.blocked for each in decisions.candidates):
                return decisions
            blocked = set(analysis.graph.allocations) if is_narrow else _calls(decisions, True)
            blocked -= _calls(decisions, blocked=False)
            del decisions  # or its graph would outlive the next solve
            # A block that a new branch mixes with all others would have every branch read.
            if not (analysis.program.is_large and read_until_grown(analysis, blocked)):
                break
        while True:
            decisions = self._agreed(HeapFlow(analysis, blocked=blocked))
            if not (cleared := blocked & _calls(decisions, blocked=False)):
                return decisions
            blocked -= cleared  # by what was read, so their own branches have to be read too
            del decisions

    def _agreed(self, flow: HeapFlow) -> Decisions:
        """So that each field moves on all its paths, or on none."""
        self.moves.start()
        while True:
            decisions = Decisions(flow, self.moves.wishes)
            if not self.moves.revise(decisions, (c for c in decisions.candidates if not c.blocked)):
                return decisions

    def can_move_to_usm(self, calls: Sequence[Call]) -> bool:
        return bool(self._headers(calls))

    def _headers(self, calls: Sequence[Call]) -> list[Candidate]:
        sites = {call.site for call in calls}
        found = [
            each for each in self._decisions.candidates if each.site in sites and not each.call
        ]
        is_movable = all(not each.blocked and each.placement.memory == "usm" for each in found)
        return found if is_movable and {each.site for each in found} == sites else []

    def plan(self, claims: Sequence[Claim]) -> Proposal:
        """A survey brings arrays that were not asked for, and those take no allocation away."""
        settings = self._analysis.project.settings
        if settings.arrays or settings.all_arrays:
            self.moves.tails = {FieldSlot(c.struct, c.field): c for c in claims}
            if claims and settings.names_data:
                self._known = self._agreed(self._decisions.flow)
            return self._plan_with(claims)
        return replace(self._plan_with([]), claims=list(claims))

    def _plan_with(self, claims: Sequence[Claim]) -> Proposal:
        decisions = self._decisions
        taken = {site for claim in claims for site in claim.own_sites}
        layouts = header_moves(decisions)
        for claim in claims:
            self._give_way_to(claim, taken)
        while True:
            movers = self._movers(claims, taken)
            movers += [c for g in layouts.values() if not any(c.blocked for c in g) for c in g]
            writer = Writer(decisions, self._names.copy(), taken)
            refused, pieces = set(writer.write(movers)), writer.pieces
            for edit, group in layouts.items():
                for candidate in group:
                    pieces[candidate].edits.append(edit)
                    pieces[candidate].requires += group
            self._join_claims(claims, pieces)
            dependencies = Dependencies(pieces)
            own = [mover for mover in movers if mover.site not in taken]
            if not self._block_clashes(own, refused, claims, pieces, dependencies):
                break
        if self.moves.revise(decisions, own):
            self._known = Decisions(decisions.flow, self.moves.wishes)
            return self._plan_with(claims)
        progress = Progress(decisions, own)
        changes = dict(self._changes(own, self.moves.groups(progress), dependencies))
        changes = {group: change for group, change in changes.items() if change.edits}
        self._note_moves(progress, changes)
        self._note_padding(changes)
        shown = [each for each in decisions.candidates if each.site not in taken]
        changed = [mover for group in changes for mover in group]
        return Proposal(
            changes=list(changes.values()),
            claims=[
                replace(c, change=self._filled(c.change, dependencies.whole([c]))) for c in claims
            ],
            allocations=reports.allocation_reports(decisions, shown, movers, layouts),
            notes=[
                *reports.notes(decisions.flow, changed, writer.respelled, changes.values()),
                *self.moves.notes(),
            ],
        )

    def _movers(self, claims: Sequence[Claim], taken: Set[Site]) -> list[Candidate]:
        """One that has moved before counts too, if code since then frees it with libc."""
        decisions = self._decisions
        movers = [
            each
            for each in decisions.candidates
            if not each.blocked and each.site not in taken
            if each.use.heap in ("libc", "usm") or each.use.is_new
        ]
        movers += [each for each in decisions.pulled_along(movers) if each.site not in taken]
        on_heap = (claim.direct_allocations for claim in claims if claim.header_on_heap)
        return movers + [header for calls in on_heap for header in self._headers(calls)]

    def _give_way_to(self, claim: Claim, taken: Set[Site]) -> None:
        """The array rule's twin of a macro is a copy of it as it was."""
        decisions, name = self._decisions, claim.change.name

        def conflict(site: Site, is_strict: bool) -> str:
            # The twins of an inline layout go on calling libc.
            if claim.layout == "inline" and is_strict and site in claim.own_sites:
                return f"this call is rewritten for {name}, and stays with libc"
            is_copied = site.in_macro and (site.path, site.offset) in claim.macros.redirected
            if is_copied and site not in taken and site not in claim.following_sites:
                return f"this use of a macro is rewritten for {name}"
            return ""

        releases = [
            (use.site, blocks)
            for use, blocks in decisions.flow.reaching.items()
            if not use.on_runtime and conflict(use.site, is_strict=True)
        ]
        for candidate in decisions.candidates:
            reached = (site for site, blocks in releases if blocks & candidate.blocks)
            for site in (candidate.site, *reached):
                if message := conflict(site, decisions.flow.free_would_crash(candidate.is_strict)):
                    candidate.block("conflicting-change", site, message)

    def _join_claims(self, claims: Sequence[Claim], pieces: Pieces) -> None:
        """A block that may reach one of an array's own calls moves only with that array."""
        ours: dict[tuple[str, int, int], list[tuple[Hashable, Edit]]] = defaultdict(list)
        for key, piece in pieces.items() if claims else ():
            for edit in piece.edits:
                ours[edit.path, edit.start, edit.end].append((key, edit))
        for claim in claims:
            change, calls = claim.change, claim.direct_allocations
            headers = self._headers(calls) if claim.header_on_heap else []
            if claim.header_on_heap and not headers and not were_in_usm(calls):
                change = without_header_on_heap(change)
            piece = pieces[claim] = Piece([], list(change.includes), [*headers], change.units)
            for edit in change.edits:
                # A realloc that has moved takes a tracked header too.
                rivals = [k for k, own in ours[edit.path, edit.start, edit.end] if own != edit]
                if edit.text == b"memshift_realloc" and rivals:
                    piece.requires += rivals
                else:
                    piece.edits.append(edit)
            for site in claim.own_sites:
                pieces[site].requires.append(claim)

    def _block_clashes(
        self,
        movers: list[Candidate],
        refused: Set[Site],
        claims: Sequence[Claim],
        pieces: Pieces,
        dependencies: Dependencies,
    ) -> bool:
        """Returns whether any allocation had to be given up, so that the rest need writing anew."""
        for mover in movers:
            left = self._decisions.left_behind.get(mover.use, ())
            if refused and any(each.site in refused for each in (mover, *left)):
                message = "the macro that needs the edit is chosen indirectly"
                mover.block("macro-conflict", mover.site, message)
        for claim in claims:
            clashing = list(_clashing_with(claim, pieces))
            for key in dependencies.requiring(clashing).intersection(movers) if clashing else ():
                assert isinstance(key, Candidate)
                message = f"it needs to edit the same text as {claim.change.name}"
                key.block("conflicting-change", key.site, message)
        asked = set(self._decisions.candidates)
        return any(mover.blocked and mover in asked for mover in movers)

    def _changes(
        self,
        movers: list[Candidate],
        tied: list[tuple[list[str], list[Candidate]]],
        dependencies: Dependencies,
    ) -> Iterator[tuple[tuple[Candidate, ...], Change]]:
        for names, members in tied:
            members.sort(key=lambda mover: mover.site)
            name = f"field {names[0]}" + f" and {len(names) - 1} more" * (len(names) > 1)
            sites = tuple(dict.fromkeys(map(self._line_of, members)))
            change = Change(name, *sites[0], (), rule="malloc", sites=sites)
            yield tuple(members), self._filled(change, dependencies.whole(members))
        grouped = {mover for _, members in tied for mover in members}
        components: dict[Hashable, list[Candidate]] = defaultdict(list)
        for mover in (each for each in movers if each not in grouped):
            components[dependencies.component(mover)].append(mover)
        groups = []
        for members in components.values():
            size = -(-len(members) // MOST_CHANGES)
            members.sort(key=lambda mover: mover.site)
            groups += [tuple(members[at : at + size]) for at in range(0, len(members), size)]
        for group in sorted(groups, key=lambda group: group[0].site):
            path, line = self._line_of(group[0])
            name = f"malloc {path}:{line}" + f" and {len(group) - 1} more" * (len(group) > 1)
            change = Change(name, path, line, (), rule="malloc")
            yield group, self._filled(change, dependencies.whole(group))

    def _line_of(self, mover: Candidate) -> tuple[str, int]:
        return mover.site.path, self._tree[mover.site.path].position(mover.site.offset)[0]

    def _note_moves(self, progress: Progress, changes: dict[tuple[Candidate, ...], Change]) -> None:
        by_mover = {mover: change for group, change in changes.items() for mover in group}
        for site in progress.chains:
            movers = progress.movers(site) or []
            alike = {(id(by_mover.get(each)), each.placement) for each in movers}
            if len(alike) == 1 and movers[0] in by_mover:
                self.moved[site] = by_mover[movers[0]], movers[0].placement

    def _filled(self, change: Change, whole: Piece) -> Change:
        units = self._analysis.units_seeing({edit.path for edit in whole.edits})
        units = tuple(dict.fromkeys((*whole.units, *units))) if whole.units else units
        return replace(
            change,
            edits=tuple(whole.edits),
            includes=tuple(whole.includes),
            units=tuple(filter(can_include_runtime, units)),
        )

    def _note_padding(self, changes: dict[tuple[Candidate, ...], Change]) -> None:
        decisions = self._decisions
        padding = {
            mover.site: change
            for group, change in changes.items()
            for mover in group
            if mover.placement.size_multiple > 1 and mover.use.heap == "libc"
        }
        left = {each.site for parts in decisions.left_behind.values() for each in parts}
        for use in decisions.flow.family.uses if padding else ():
            for chain in use.chains:
                sites = [*(step.call.site for step in chain.steps), use.site]
                change = next(filter(None, map(padding.get, sites)), None)
                is_padded = self.padded.get(sites[0], True) and left.isdisjoint(sites)
                self.padded[sites[0]] = change if is_padded else None


def _clashing_with(claim: Claim, pieces: Pieces) -> Iterator[Hashable]:
    """The pieces with an edit that overlaps a different one of the claim's."""
    theirs: dict[str, list[Edit]] = defaultdict(list)
    for edit in pieces[claim].edits:
        theirs[edit.path].append(edit)
    for key, piece in pieces.items():
        pairs = ((a, b) for a in piece.edits for b in theirs.get(a.path, ()) if a.start <= b.end)
        touching = (sorted(pair) for pair in pairs if pair[1].start <= pair[0].end)
        if not isinstance(key, Claim) and any(
            a != b and first_overlap((a, b)) for a, b in touching
        ):
            yield key


def _calls(decisions: Decisions, blocked: bool) -> set[Call]:
    """The allocations that the blocked candidates make, or the others."""
    blocks = 0
    for candidate in decisions.candidates:
        blocks |= candidate.blocks if candidate.blocked == blocked else 0
    return {each.call for each in decisions.flow.graph.tokens.allocations(blocks)}
