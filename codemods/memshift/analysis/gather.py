"""Parse what an analysis needs, and no more: which units, how much of them, under which `#if`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice

from memshift.analysis.mentions import Mention, Mentions
from memshift.analysis.needs import Need
from memshift.analysis.program import Program
from memshift.analysis.templates import pattern_facts
from memshift.analysis.ways import Job, Ways, holds, is_other_language
from memshift.core import limits
from memshift.core.model import Finding, Unit
from memshift.csource.configurations import Configuration
from memshift.csource.macros import Macro
from memshift.csource.structs import converted_arrays
from memshift.csource.tree import SourceTree
from memshift.facts import Access, Fact, Reading, Site, Span, Value
from memshift.frontend.pool import Readers
from memshift.frontend.unit import Request
from memshift.project.flags import parse_flags
from memshift.project.function_rules import FunctionRule, shipped_rules
from memshift.project.model import Project

_FOCUSED_ROUNDS = 4
_ASSERTING = Configuration(((b"NDEBUG", None),))


Jobs = dict[Job, bool]
"""For each, whether to read all its bodies and not only those that are asked for."""


@dataclass(frozen=True)
class Unread:
    """A mention that no parse has explained."""

    need: Need
    path: str
    offset: int
    reason: str
    dead: bool = False
    """No configuration compiles it."""


def _is_garbled(fact: Value | Access) -> bool:
    if isinstance(fact, Access):
        return fact.use == "other"
    return fact.operation == "opaque" and not fact.site.in_macro


class Gatherer:
    def __init__(self, project: Project, tree: SourceTree, fields: frozenset[str]) -> None:
        self.tree = tree
        self.mentions = Mentions(tree)
        self.converted = list(converted_arrays(tree))
        self.readings: dict[Job, Reading] = {}
        self._project, self._fields = project, fields
        self._readers = Readers(tree, project.settings.jobs, project.settings.cache)
        self._units = [unit for unit in project.units if unit.path in tree]
        self._ways = Ways(tree, self._units, self.readings)
        self._units_by_path: dict[str, list[Unit]] = defaultdict(list)
        for unit in self._units:
            self._units_by_path[unit.path].append(unit)
        self._by_file: dict[str, dict[Job, Reading]] = defaultdict(dict)
        self._standalone: set[str] = set()
        self._whole: set[Job] = set()
        self._asked_places: dict[Job, set[Mention]] = defaultdict(set)
        self._read_places: dict[Job, frozenset[Mention]] = {}
        self._ways_to_define: dict[tuple[Job, Macro], list[Job]] = {}
        self._rounds = 0
        self._read_functions: set[tuple[str, Span]] = set()
        self._configurations: Counter[str] = Counter()
        self._settled: set[Mention] = set()
        self._expanded: set[tuple[Mention, Need | None]] = set()
        self._focus: set[bytes] = set()
        self._facts: dict[Fact, None] = {}
        self._types: dict[str, str] = {}

    def close(self) -> None:
        self._readers.close()

    def notes(self) -> list[Finding]:
        remedy = "Split or simplify the file. MEMSHIFT_PARSE_SECONDS sets the time limit."
        failures = sorted(self._readers.failures.items())
        return [Finding(path, 0, "parser-failed", reason, remedy) for path, reason in failures]

    def program(self) -> Program:
        readings = self.readings.values()
        borrowers = {name: FunctionRule() for reading in readings for name in reading.borrowers}
        rules = {**borrowers, **shipped_rules(), **self._project.settings.functions}
        rules = {name: rule for name, rule in rules.items() if not rule.frees_members}
        facts = chain(self._facts, dict.fromkeys(pattern_facts(readings)))
        roles = self._project.settings.roles
        return Program(filter(self._counts, facts), self._types, rules, roles)

    def _counts(self, fact: Fact) -> bool:
        """A guessed configuration can break code that another one reads without trouble."""
        if not isinstance(fact, Value | Access) or not _is_garbled(fact):
            return True
        readings = self._lowered(fact.site.path, fact.site.offset).values()
        clean = [reading for reading in readings if not (reading.problems or reading.templates)]
        return not clean or any(fact in reading.facts for reading in clean)

    def read_everything(self) -> bool:
        """Every unit, whole, as the build compiles it. Returns whether that was news."""
        everything = (Job(unit, unit.path) for unit in self._units)
        jobs = {job: True for job in everything if job not in self._whole}
        self._run(jobs)
        return bool(jobs)

    def read_places(self, places: Iterable[Mention]) -> bool:
        jobs: Jobs = {}
        for place in places:
            self._plan(*place, jobs)
        self._run(dict.fromkeys(jobs, True))
        return bool(jobs)

    def satisfy(self, needs: Iterable[Need], sites: Iterable[Site] = ()) -> bool:
        """Read all that is needed. Returns whether that brought anything new."""
        needs, sites, known = set(needs), set(sites), len(self._facts)
        while jobs := self.jobs_for(needs, sites):
            self._rounds += 1
            # A trail this long tends to come back to each unit for one more body.
            self._run(dict.fromkeys(jobs, True) if self._rounds > _FOCUSED_ROUNDS else jobs)
        return len(self._facts) > known

    def jobs_for(self, needs: Iterable[Need], sites: Iterable[Site] = ()) -> Jobs:
        jobs: Jobs = {}
        needs = sorted(needs, key=lambda need: (need.word, need.path))
        self._focus |= self.tree.macros.leading_to(n.word for n in needs if not n.span)
        places = {place: None for need in needs for place in self._mentions_of(need)}
        for place in places:
            if place not in self._settled:
                self._plan(*place, jobs)
        weighty: list[tuple[Mention, Need | None]] = [
            (place, need)
            for need in needs
            if need.weight != "hint"
            for place in self._mentions_of(need)
        ]
        weighty += [((site.path, site.offset), None) for site in sorted(sites)]
        for place, need in weighty:
            if place[0] in self.tree and (place, need) not in self._expanded:
                wanted = dict.fromkeys(self._other_expansions(*place, need))
                asked = [self._ask(job, place, jobs) for job in wanted]
                if not any(asked) and self.is_read(*place):
                    self._expanded.add((place, need))
        return jobs

    def _mentions_of(self, need: Need) -> list[Mention]:
        """An amalgamation shows every name to every unit, but one that stands alone means none."""
        if need.span and self._is_all_read(need.path, need.span):
            varying = self.mentions.varying.overlapping(need.path, *need.span)
            if need.weight == "hint" or not varying:
                return []
        places = self.mentions.of(need)
        if need.span or need.weight == "layout" or need.path not in self.tree:
            return places
        strangers = {
            path
            for path in self._standalone.intersection(path for path, _ in places)
            if need.path not in self.tree.included_by(path)
        }
        return [place for place in places if place[0] not in strangers] if strangers else places

    def _is_all_read(self, path: str, span: Span) -> bool:
        """A function with no directive in it is read whole or not at all."""
        if (path, span) not in self._read_functions and path in self.tree:
            text = self.tree[path]
            is_plain = span[1] <= len(text.data) and not text.directives_in(*span)
            own = (Job(unit, path) for unit in self._units_by_path.get(path, ()))
            readings = self._lowered(path, span[0]).values() if is_plain else ()
            if any(not each.problems for each in readings) and all(j in self.readings for j in own):
                self._read_functions.add((path, span))
        return (path, span) in self._read_functions

    def _run(self, jobs: Jobs) -> None:
        if any(job.unit.language == "c++" for job in jobs):
            # Any of them may instantiate a template, or call an operator without naming it.
            cxx = (Job(unit, unit.path) for unit in self._units if unit.language == "c++")
            jobs = jobs | {job: True for job in cxx if job not in self.readings}
        focus = frozenset(self._focus)
        self._whole |= {job for job, whole in jobs.items() if whole or job.unit.language == "c++"}
        requests = [self._request(job, None if job in self._whole else focus) for job in jobs]
        for job, reading in zip(jobs, self._readers.read(requests), strict=True):
            self.readings[job] = reading
            if job.path == job.unit.path and not (job.is_variant or reading.problems):
                self._standalone.add(job.path)
            self._facts.update(dict.fromkeys(reading.facts))
            for node, type_ in reading.types:
                if not (job.is_variant and node in self._types):  # the real build has the say
                    self._types[node] = type_
            self.tree.learn_includes(job.path, frozenset(reading.skipped))
            for spans in reading.deferred.values():
                spans.sort()
            for path in reading.skipped:
                self._by_file[path][job] = reading

    def _request(self, job: Job, focus: frozenset[bytes] | None) -> Request:
        included = self.tree.included_by(job.path)
        flags, overlays = job.configuration.for_parser(self.tree, included)
        places = self._read_places[job] = frozenset(self._asked_places[job])
        usual = self.readings.get(Job(job.unit, job.path)) if job.is_variant else None
        units = (included - {job.path}) & self._units_by_path.keys()
        return Request(
            job.path,
            (*parse_flags(job.unit), *flags),
            overlays,
            focus,
            self._fields,
            frozenset((each.path, each.definition) for each in self.converted),
            usual=usual.skipped if usual and not usual.problems else None,
            # An amalgamation may link its names differently, so it is read whole or not at all.
            elsewhere=frozenset() if places else frozenset(units),
            places=places,
        )

    def _ask(self, job: Job, place: Mention, jobs: Jobs) -> bool:
        """Have a job read the declaration that holds a place. False if it has tried."""
        if place in self._read_places.get(job, ()):
            return False
        self._asked_places[job].add(place)
        jobs[job] = jobs.get(job, False) or (job in self.readings and not job.is_variant)
        return True

    def _compiled(self, path: str, offset: int) -> dict[Job, Reading]:
        readings = self._by_file[path].items()
        return {job: r for job, r in readings if not holds(r.skipped[path], offset)}

    def _lowered(self, path: str, offset: int) -> dict[Job, Reading]:
        readings = self._compiled(path, offset).items()
        return {job: r for job, r in readings if not holds(r.deferred.get(path, []), offset)}

    def is_read(self, path: str, offset: int) -> bool:
        return (path, offset) in self._settled or any(
            not reading.problems or (path, offset) in reading.understood
            for reading in self._lowered(path, offset).values()
        )

    def _plan(self, path: str, offset: int, jobs: Jobs) -> None:
        own = [Job(unit, path) for unit in self._units_by_path.get(path, ())]
        if unparsed := [job for job in own if job not in self.readings]:
            jobs |= {job: jobs.get(job, False) for job in unparsed}
        elif self.is_read(path, offset):
            self._settled.add((path, offset))
        elif compiled := self._compiled(path, offset):
            lowered = self._lowered(path, offset)
            waiting = [job for job in compiled if job not in lowered]
            waiting = [job for job in waiting if (path, offset) not in self._read_places[job]]
            for job in sorted(waiting, key=lambda job: job not in jobs)[:1]:
                self._ask(job, (path, offset), jobs)
        else:
            for job in self._ways.to_compile(path, offset, [*own, *self._by_file[path]]):
                if job not in self.readings:
                    if job not in jobs and self._configurations[job.path] < limits.CONFIGURATIONS:
                        self._configurations[job.path] += 1
                        jobs[job] = False
                    return

    def _other_expansions(self, path: str, offset: int, need: Need | None) -> Iterator[Job]:
        """A macro's inactive definition bears on each unit that uses the macro."""
        uses = self.mentions.varying.around(path, offset)
        compiled = self._compiled(path, offset) if uses else {}
        if not compiled:
            return
        place, base = (path, offset), min(compiled, key=lambda job: job.path != path)
        if any(use.name == b"assert" for use in uses) and "-DNDEBUG" in parse_flags(base.unit):
            macros = (*base.configuration.macros, *_ASSERTING.macros)
            asserting = base._replace(configuration=replace(base.configuration, macros=macros))
            if not any(
                _ASSERTING.macros[0] in j.configuration.macros for j in self._lowered(*place)
            ):
                yield asserting
        lowered = self._lowered(path, offset)
        bearing = (self.mentions.varying.bearing_on(use, path, offset, need) for use in uses)
        for macro in dict.fromkeys(chain.from_iterable(bearing)):
            if macro.path not in self.tree.included_by(base.path):
                continue
            active = [job for job in compiled if self._compiles(job, macro.path, macro.body)]
            if not lowered.keys().isdisjoint(active):
                continue
            own = [job for job in active if job.path == base.path]
            ways = own or chain(self._untried_ways(base, macro), active)
            yield from islice(ways, 1)

    def _compiles(self, job: Job, path: str, offset: int) -> bool:
        skipped = self.readings[job].skipped
        return path in skipped and not holds(skipped[path], offset)

    def _untried_ways(self, base: Job, macro: Macro) -> Iterator[Job]:
        if (base, macro) not in self._ways_to_define:
            ways = self._ways.reconfigured(base, macro.path, macro.body)
            self._ways_to_define[base, macro] = list(ways)
        return (job for job in self._ways_to_define[base, macro] if job not in self.readings)

    def unread(self, needs: Iterable[Need]) -> list[Unread]:
        return [
            self._explain(need, path, offset)
            for need in sorted(needs, key=lambda need: (need.word, need.path, need.weight))
            if need.weight != "hint"
            for path, offset in self._mentions_of(need)
            if not self.is_read(path, offset)
        ]

    def _explain(self, need: Need, path: str, offset: int) -> Unread:
        branches = self.tree.branches_at(path, offset)
        if any(branch.dead for branch in branches):
            return Unread(need, path, offset, "it is disabled by `#if 0`", dead=True)
        if path.endswith(".def") and self.tree.viewers(path) == {path}:
            return Unread(need, path, offset, "nothing includes it", dead=True)
        if self._project.settings.excludes(path):
            return Unread(need, path, offset, "it is excluded, and does not parse", dead=True)
        failed = [*self._lowered(path, offset).values()] or [
            reading for job, reading in self.readings.items() if job.path == path
        ]
        if problems := [problem for reading in failed for problem in reading.problems]:
            near = [p for p in problems if p.path == path and p.offset <= offset]
            missing = [p for p in problems if "file not found" in p.message]
            cause = next(iter(missing), None) or (near or problems[:1])[-1]
            return Unread(need, path, offset, f"the file does not parse: {cause.message}")
        if self._configurations[path] >= limits.CONFIGURATIONS:
            reason = f"the file needs more than {limits.CONFIGURATIONS} `#if` configurations"
            return Unread(need, path, offset, reason)
        if self._by_file[path] and not is_other_language(path):
            return Unread(need, path, offset, "no configuration was found that compiles it")
        return Unread(need, path, offset, "it is not compiled as C or C++")

    def units_seeing(self, paths: Iterable[str]) -> tuple[Unit, ...]:
        """What to compile after these files change, in each configuration that was needed."""
        edited = set(paths)
        affected = {
            unit: None
            for unit in self._project.units
            if unit.path in self.tree and edited & self.tree.included_by(unit.path)
        }
        variants = {
            replace(job.unit, arguments=job.unit.arguments + flags, listed=False): None
            for job in self.readings
            if job.unit in affected and job.path == job.unit.path
            if (flags := job.configuration.flags(self.tree))
        }
        return (*affected, *variants)
