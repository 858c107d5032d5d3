"""The subjects of a program, each with every path by which it gets its memory."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import NamedTuple

from memshift.core.model import Origin, Placement
from memshift.flow.analysis import Analysis
from memshift.flow.solver import Node
from memshift.ir.declarations import Symbol
from memshift.ir.types import VOID, VOID_POINTER, Array, Pointer, Type, element_of, target_of
from memshift.project.placement import least_bytes
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.network import Network, Slot
from memshift.transforms.malloc.fields.origins import Memory, Origins
from memshift.transforms.malloc.fields.payloads import payloads
from memshift.transforms.malloc.fields.places import Places
from memshift.transforms.malloc.fields.shifted import ShiftedCalls, Tails
from memshift.transforms.malloc.fields.sources import Sources
from memshift.transforms.malloc.fields.subjects import Subject, Subjects
from memshift.transforms.malloc.fields.tokens import Payload, Reach, Tail, Unseen
from memshift.transforms.malloc.fields.unread import (
    Trail,
    numbers_in,
    unread_calls,
    unread_writes,
    unreadable_writes,
)
from memshift.transforms.malloc.fields.writes import Writes


class Path(NamedTuple):
    reach: Reach
    memory: Memory
    origin: Origin

    def moved(self, placement: Placement) -> Origin:
        """Once its allocation has moved."""
        own = 0 if self.reach.inside else least_bytes(placement.alignment)
        return replace(
            self.origin, kind=placement.memory, alignment=max(self.origin.alignment, own)
        )

    def in_tail(self, placement: Placement) -> Origin:
        """Once the trailing array that it lies in has."""
        carved = self.reach.is_in_tail
        alignment = self.reach.alignment if carved else least_bytes(placement.alignment)
        is_kept = self.origin.kind in ("stack", "static")
        kind = self.origin.kind if is_kept else placement.memory
        return replace(self.origin, kind=kind, carved=carved, alignment=alignment)


class Survey:
    """Of the program as far as it has been read."""

    def __init__(self, analysis: Analysis, tails: Tails) -> None:
        self.program, self._analysis, self._tails = analysis.program, analysis, tails
        self._network = network = Network(self.program)
        self._places = Places(network)
        Writes(network, self._places).add_all()
        network.settle()
        self.subjects = Subjects(analysis.project, analysis.tree, network, self._places)
        self._payloads = dict(payloads(analysis.tree, self.subjects.struct_names))
        shifted = ShiftedCalls(analysis.tree).payload_of
        self._sources = Sources(network, self._places, self._payloads, shifted, tails.carves)
        self._origins = Origins(network, self._places, analysis.tree)
        self._roots: dict[Subject, Node] = {}
        self._rows: dict[Node, Node] = {}
        self._described = cache(self._describe)
        self._numbers = cache(partial(numbers_in, analysis.tree))
        self.paths = cache(self._find_paths)
        self.trail = cache(self._find_trail)

    @cached_property
    def named(self) -> list[Subject]:
        """An argument counts only if some data gets there."""
        settings, subjects = self._analysis.project.settings, self.subjects
        found = [each for request in settings.fields for each in subjects.named(request)]
        found += (each for glob in settings.reaching for each in subjects.reaching(glob))
        for name, site in (c for g in settings.reaching for c in unread_calls(self._analysis, g)):
            if self._analysis.project.in_scope(site.path):
                found.append(Subject(f"a call of {name}", "argument", site, VOID, named=True))
        found = self._traced({each.key: each for each in found}.values())
        return [each for each in found if each.kind != "argument" or self.paths(each)]

    @cached_property
    def everything(self) -> list[Subject]:
        named = {each.key for each in self.named}
        others = (each for each in self.subjects.bulk(self._payloads) if each.key not in named)
        return [*self.named, *self._traced(others)]

    def of_fields(self, slots: Iterable[FieldSlot]) -> list[Subject]:
        return self._traced(map(self.subjects.of_field, filter(self.subjects.has_field, slots)))

    def _traced(self, subjects: Iterable[Subject]) -> list[Subject]:
        """Together, since each round of solving has its price."""
        roots = {each: self._roots.get(each) or self._root(each) for each in subjects}
        self._roots |= roots
        self._sources.expand([*roots.values(), *(self._rows[each] for each in roots.values())])
        return list(roots)

    def _root(self, subject: Subject) -> Node:
        network, sources, places, slot = self._network, self._sources, self._places, subject.slot
        root, pointer = network.solver.new(), element_of(subject.type)
        rows = self._rows[root] = network.solver.new()
        for body, value in subject.values:
            network.flow(sources.value(body, value), root)
            self._add_rows(rows, places.value(body, value), body.types[value], set())
        if isinstance(pointer, Pointer) and slot and subject.kind != "trailing-array":
            network.flow(sources.cell(slot), root)
            if subject.has_rows:
                self._add_rows(rows, places.cell(slot), pointer, set())
        elif isinstance(slot, FieldSlot):
            network.flow(sources.holding(Tail(slot)), root)
        elif not (slot or subject.values):
            network.flow(sources.holding(Unseen("unread", "", subject.site)), root)
        elif isinstance(slot, Symbol):
            body, address = network.index.globals[slot]
            network.flow(sources.value(body, address.value), root)
        return root

    def _add_rows(self, root: Node, table: Node, type_: Type, seen: set[Slot]) -> None:
        """The data of a table of pointers is what those point at."""
        row = target_of(type_)
        if not isinstance(row, Pointer):
            return

        def found(slot: Slot | None) -> None:
            if slot is not None and (slot, row) not in seen:
                seen.add((slot, row))
                self._network.flow(self._sources.cell(slot), root)
                # As in a kernel's arguments, a `void *` may be the address of the pointer.
                inner = Pointer(row) if row is VOID_POINTER else row
                self._add_rows(root, self._places.cell(slot), inner, seen)

        self._places.slots_at(table, row, found)

    def _describe(self, reach: Reach) -> list[Path]:
        memories = self._origins.memories(reach.source)
        return [Path(reach, each, self._origins.origin(reach, each)) for each in memories]

    def _find_paths(self, subject: Subject) -> list[Path]:
        moves_sites = self._analysis.project.settings.moves_sites
        is_whole = subject.named or (moves_sites and not self.program.is_large)
        root = self._roots[subject]
        paths: Iterator[Path] = (
            self._as_shifted(each)
            for node in (root, self._rows[root])
            for reach in self._sources.reaches(node, is_whole)
            for each in self._described(reach)
        )
        if subject.kind == "argument":
            paths = filter(_is_host_data, paths)
        return sorted(
            paths, key=lambda path: (path.memory.site, path.memory.name, path.reach.inside)
        )

    def _as_shifted(self, path: Path) -> Path:
        source, reach = path.reach.source, path.reach
        if not (isinstance(source, Payload) and source.is_shifted):
            return path
        if reach.tail in self._tails.aligned and not (reach.is_in_tail or reach.is_nested):
            origin = replace(path.origin, carved=False, alignment=path.memory.alignment)
        else:
            origin = replace(path.origin, alignment=reach.alignment)
        return path._replace(origin=origin)

    def unread_writes(self, subject: Subject) -> Iterator[Diagnostic]:
        is_table = isinstance(subject.type, Array) or isinstance(target_of(subject.type), Pointer)
        yield from unreadable_writes(self._analysis.project, self.trail(subject), subject.site)
        yield from unread_writes(
            self._analysis, self.trail(subject), self.subjects.struct_names, is_table
        )

    def _find_trail(self, subject: Subject) -> Trail:
        root = self._roots[subject]
        nodes = self._network.behind(self._sources.expand([root, self._rows[root]]))
        keys = self._sources.keys
        blocks = (path.reach.source for path in self.paths(subject))
        passed = [keys[node] for node in nodes if node in keys]
        return Trail(self._network, passed, blocks, self._numbers)


class Surveys:
    """Keeps a survey up to date with what the rules have had read."""

    def __init__(self, analysis: Analysis, tails: Callable[[], Tails]) -> None:
        self._analysis, self._tails = analysis, tails
        self._survey: Survey | None = None

    @property
    def current(self) -> Survey:
        if self._survey is None or self._survey.program is not self._analysis.program:
            self._survey = Survey(self._analysis, self._tails())
        return self._survey

    def read(self, subjects_of: Callable[[Survey], list[Subject]]) -> None:
        """Reads each configuration in which these subjects could get other memory."""
        while True:
            trails = list(map(self.current.trail, subjects_of(self.current)))
            needs = {need for trail in trails for need in trail.needs}
            if not self._analysis.cover(needs, {s for trail in trails for s in trail.sites}):
                return


def _is_host_data(path: Path) -> bool:
    """A call's other pointers are to its options and results, or to the device's side."""
    return path.memory.kind != "device" and path.memory.is_data
