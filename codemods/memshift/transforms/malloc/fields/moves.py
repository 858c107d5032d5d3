"""Which allocations a field asks for, and which stay because the field cannot move whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from memshift.core.errors import MemshiftError
from memshift.core.model import Finding, Placement
from memshift.core.sites import Site
from memshift.csource.tree import SourceTree
from memshift.flow.analysis import Analysis
from memshift.flow.coverage.needs import Need
from memshift.project.placement import least_bytes
from memshift.project.settings import Settings
from memshift.transforms.diagnostics import Diagnostic, findings, trust_marker, trust_notes, trusted
from memshift.transforms.malloc.decisions import Candidate, Decisions
from memshift.transforms.malloc.family import Chain
from memshift.transforms.malloc.fields.claims import claim_on
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.obstacles import obstacle
from memshift.transforms.malloc.fields.subjects import Key, Subject
from memshift.transforms.malloc.fields.survey import Path, Surveys
from memshift.transforms.malloc.fields.unread import words_matching
from memshift.transforms.malloc.requests import Wishes
from memshift.transforms.rule import Claim


@dataclass
class Goal:
    """A subject whose allocations move together."""

    subject: Subject
    placement: Placement
    paths: list[Path]
    """Those that are allocations."""
    blockers: list[Finding] = field(default_factory=list)
    waived: list[Diagnostic] = field(default_factory=list)
    can_be_whole: bool = True
    """Otherwise it also points at its callers' memory, and holding the rest back gains nothing."""


class Progress:
    """What becomes of each allocation, given those that move."""

    def __init__(self, decisions: Decisions, movers: Iterable[Candidate]) -> None:
        self.chains: dict[Site, list[Chain]] = defaultdict(list)
        for chain in (chain for use in decisions.flow.family.uses for chain in use.chains):
            for site in {step.call.site for step in chain.steps}:
                self.chains[site].append(chain)
        self._movers = {mover.site: mover for mover in movers if mover.use.heap == "libc"}
        self._left = {each.site for parts in decisions.left_behind.values() for each in parts}
        self._candidates: dict[Site, list[Candidate]] = defaultdict(list)
        for candidate in decisions.candidates:
            self._candidates[candidate.site].append(candidate)

    def movers(self, site: Site) -> list[Candidate] | None:
        """Those that move what a call allocates. None if some of that stays with libc."""
        found = []
        for chain in (each for each in self.chains.get(site, ()) if each.use.heap == "libc"):
            sites = _sites_of(chain)
            mover = next(filter(None, map(self._movers.get, sites)), None)
            if mover is None or not self._left.isdisjoint(sites):
                return None
            found.append(mover)
        return found if site in self.chains else None

    def candidates(self, site: Site) -> list[Candidate]:
        sites = (each for chain in self.chains.get(site, ()) for each in _sites_of(chain))
        return [c for each in dict.fromkeys(sites) for c in self._candidates.get(each, ())]


class Moves:
    def __init__(self, analysis: Analysis, surveys: Surveys) -> None:
        self._analysis, self._surveys, self._tree = analysis, surveys, analysis.tree
        self._settings = analysis.project.settings
        self.goals: dict[Key, Goal] = {}
        self.tails: Mapping[FieldSlot, Claim] = {}
        """The trailing arrays that another rule moves in this run."""
        if self._settings.names_data:
            analysis.cover_text(_mentions(self._settings, self._tree))
            surveys.read(lambda survey: survey.named)

    def start(self) -> None:
        """For a graph that has just been solved."""
        named = self._surveys.current.named if self._settings.names_data else ()
        self.goals = {subject.key: self._named_goal(subject) for subject in named}

    def _named_goal(self, subject: Subject) -> Goal:
        survey, tree = self._surveys.current, self._tree
        options = self._settings.for_struct(subject.site.path, subject.owner_names)
        paths = survey.paths(subject)
        goal = self._goal(subject, options.placement)
        found = list(survey.unread_writes(subject))
        for path in paths:
            if diagnostic := obstacle(path, goal.placement, self.tails):
                site = diagnostic.site if diagnostic.site.path in tree else subject.site
                found.append(diagnostic._replace(site=site))
        if not paths:
            found.append(Diagnostic("outside-memory", subject.site, "nothing is seen to set it"))
        certain = []
        for each in found:
            if marker := trust_marker(tree, each.site):
                goal.waived.append(trusted(marker, subject.name, each))
            else:
                certain.append(each)
        if options.keep or tree[subject.site.path].kept(subject.site.offset):
            certain.append(Diagnostic("kept", subject.site, "it is marked to be left alone"))
        goal.blockers += findings(tree, certain)
        return goal

    def _goal(self, subject: Subject, placement: Placement) -> Goal:
        paths = self._surveys.current.paths(subject)
        own = [each for each in paths if each.memory.token and not claim_on(each, self.tails)]
        goal, message = Goal(subject, placement, own), "this allocation is to be left alone"
        sites = (each.memory.site for each in own if each.origin.kind in ("libc", "new"))
        kept = (each for each in sites if self._settings.for_struct(each.path, ()).keep)
        goal.blockers += findings(self._tree, (Diagnostic("kept", each, message) for each in kept))
        return goal

    @property
    def wishes(self) -> Wishes:
        wishes, goals = Wishes(), sorted(self.goals.values(), key=lambda goal: bool(goal.blockers))
        for goal in goals:
            for token in filter(None, (path.memory.token for path in goal.paths)):
                wishes.wanted.setdefault(token, goal.placement)
        named = (goal for goal in goals if goal.subject.named and not goal.blockers)
        needed = {path.memory.token for goal in named for path in goal.paths}
        for goal in (each for each in goals if each.blockers and each.can_be_whole):
            message = f"`{goal.subject.name}` can hold it, and cannot move on all its paths"
            for token in filter(None, (path.memory.token for path in goal.paths)):
                if token not in needed and not self._settings.moves_all_in(token.path):
                    wishes.held.setdefault(token, Diagnostic("half-moved", token, message))
        return wishes

    def revise(self, decisions: Decisions, movers: Iterable[Candidate]) -> bool:
        """Returns whether the wishes have changed."""
        if not (self.goals or self._settings.names_types):
            return False
        progress, before = Progress(decisions, movers), self.wishes
        if self._settings.names_types and self._tie(progress) and self.wishes != before:
            return True
        for goal in self.goals.values():
            blockers = findings(self._tree, self._diagnostics(goal, progress))
            others = (f for c in self._stuck(goal, progress) for f in c.unreadable)
            is_known = bool(goal.blockers)
            for each in (*blockers, *others):
                if each not in goal.blockers and not (is_known and each.code == "half-moved"):
                    goal.blockers.append(each)
        return self.wishes != before

    def _tie(self, progress: Progress) -> bool:
        """An element type asks for every field that holds one of its allocations."""
        count = len(self.goals)
        for subject in self._surveys.current.everything:
            if subject.key in self.goals or subject.kind == "trailing-array":
                continue
            paths = self._surveys.current.paths(subject)
            asked = (each for path in paths for each in progress.candidates(path.memory.site))
            typed = (each for each in asked if self._settings.names_types_in(each.site.path))
            if candidate := next(typed, None):
                goal = self.goals[subject.key] = self._goal(subject, candidate.placement)
                goal.can_be_whole = all(path.origin.kind != "caller" for path in paths)
        return len(self.goals) > count

    @staticmethod
    def _stuck(goal: Goal, progress: Progress) -> list[Candidate]:
        sites = (p.memory.site for p in goal.paths if progress.movers(p.memory.site) is None)
        return [each for site in sites for each in progress.candidates(site)]

    def _diagnostics(self, goal: Goal, progress: Progress) -> Iterator[Diagnostic]:
        for path in goal.paths:
            site, origin = path.memory.site, path.origin
            movers = progress.movers(site)
            if movers is None and origin.kind != goal.placement.memory:
                candidates = progress.candidates(site)
                yield from (blocker for each in candidates for blocker in each.blockers)
                if not any(each.blocked for each in candidates):
                    message = f"`{origin.name}` gives it memory, and cannot be moved"
                    yield Diagnostic("outside-memory", site, message)
            elif goal.subject.named and not _fits(path, movers or (), goal.placement):
                message = f"`{origin.name}` gives it memory that has another placement"
                yield Diagnostic("half-moved", site, message)

    def notes(self) -> list[Finding]:
        moving = (goal for goal in self.goals.values() if not goal.blockers)
        return trust_notes(self._tree, (each for goal in moving for each in goal.waived))

    def groups(self, progress: Progress) -> list[tuple[list[str], list[Candidate]]]:
        """The movers that go in together, with the names of the subjects that tie them."""
        groups: dict[Candidate, tuple[list[str], list[Candidate]]] = {}
        for goal in (each for each in self.goals.values() if not each.blockers):
            movers = [m for path in goal.paths for m in progress.movers(path.memory.site) or ()]
            joined = {id(groups[m]): groups[m] for m in movers if m in groups}.values()
            names = [*(name for each, _ in joined for name in each), goal.subject.name]
            members = list(dict.fromkeys((*(m for _, each in joined for m in each), *movers)))
            if goal.subject.named or len(members) > 1:
                groups |= dict.fromkeys(members, (list(dict.fromkeys(names)), members))
        return list({id(each): each for each in groups.values()}.values())


def _mentions(settings: Settings, tree: SourceTree) -> Iterator[Need]:
    """What is named may lie in a configuration that the build does not have."""
    words = (word for request in settings.fields for word in request.split("."))
    yield from (Need(word.encode(), "hint") for word in words if word.isidentifier())
    for glob in settings.reaching:
        if not (needs := words_matching(tree, glob)):
            raise MemshiftError(f"--reaching `{glob}` matches no name in the project")
        yield from needs


def _sites_of(chain: Chain) -> list[Site]:
    return [*(step.call.site for step in chain.steps[:-1]), chain.use.site]


def _fits(path: Path, movers: Sequence[Candidate], wanted: Placement) -> bool:
    given: list[tuple[str, int]]
    given = [(each.placement.memory, least_bytes(each.placement.alignment)) for each in movers]
    return all(
        memory in ("usm", wanted.memory) and alignment >= least_bytes(wanted.alignment)
        for memory, alignment in given or [(path.origin.kind, path.memory.alignment)]
    )
