"""What the rules share: the program as far as it has been read, and its solved graph."""

import gc
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from functools import cached_property
from typing import Self

from memshift.core.model import Finding, Unit
from memshift.core.progress import stage
from memshift.core.sites import Site
from memshift.csource.mentions import Mention, Mentions
from memshift.csource.never_built import NeverBuilt
from memshift.csource.structs import converted_arrays
from memshift.csource.tree import SourceTree
from memshift.flow.array_news import ArrayNews
from memshift.flow.coverage.gathering import Gatherer, Unread
from memshift.flow.coverage.needs import Need
from memshift.flow.coverage.variants import BuildVariant
from memshift.flow.coverage.wrapper_needs import wrapper_needs
from memshift.flow.fallbacks import Fallbacks
from memshift.flow.graph import Graph
from memshift.flow.linker import Linker
from memshift.flow.outlines import reached_outlines
from memshift.flow.program import Program
from memshift.frontend.pool import Readers
from memshift.ir.functions import Function, Reading
from memshift.ir.types import Struct
from memshift.project.model import Project
from memshift.project.programs import Programs
from memshift.project.windows import builds_for_windows


class Analysis:
    def __init__(self, project: Project, tree: SourceTree) -> None:
        self.project, self.tree = project, tree
        self.mentions = Mentions(tree)
        self.programs = Programs(project, tree)
        units = {unit.path for unit in project.units}
        self.never_built = NeverBuilt(tree, project.settings.config.never_defined, units)
        self.converted = list(converted_arrays(tree))
        self._readers = Readers(tree, project.settings.jobs, project.settings.cache)
        self._program: Program | None = None
        self._program_size = 0
        self._read_ahead_for: Program | None = None
        self._linker: Linker | None = None
        self._has_solved = False
        self._split_types: Mapping[Struct, Set[str]] = {}
        self._viewers: dict[str, list[tuple[int, Unit]]] | None = None
        self._units_seeing: dict[frozenset[str], tuple[Unit, ...]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._readers.close()

    @cached_property
    def is_for_windows(self) -> bool:
        return builds_for_windows(self.project)

    @cached_property
    def _array_news(self) -> ArrayNews | None:
        """Only a request for data moves them."""
        settings = self.project.settings
        is_asked = settings.names_data or settings.names_types
        is_cxx = any(unit.language != "c" for unit in self.project.units)
        with_bytes = not (settings.arrays or settings.all_arrays)
        return ArrayNews(self.tree, with_bytes) if is_asked and is_cxx else None

    @cached_property
    def _gatherer(self) -> Gatherer:
        return Gatherer(self.project, self.tree, self._readers, self.programs, self.never_built)

    @property
    def readings(self) -> Mapping[BuildVariant, Reading]:
        return self._gatherer.ledger.readings

    def notes(self) -> list[Finding]:
        remedy = "Split or simplify the file. MEMSHIFT_PARSE_SECONDS sets the time limit."
        failures = sorted(self._readers.failures.items())
        return [Finding(path, 0, "parser-failed", reason, remedy) for path, reason in failures]

    @property
    def program(self) -> Program:
        if self._program is None or self._program_size != self._gatherer.ledger.size:
            settings, public = self.project.settings, self.project.public_headers
            readings = list(self.readings.values())
            readings = (
                [*map(self._array_news.rewritten, readings)] if self._array_news else readings
            )
            self._program = Program(
                readings, settings.functions, settings.roles, public, self._program, self.programs,
                Fallbacks(self.tree, self.readings),
            )  # fmt: skip
            self._program_size = self._gatherer.ledger.size
        return self._program

    @property
    def version(self) -> object:
        """Changes whenever `graph` would."""
        return self._gatherer.ledger.size, self._split_types

    def split(self, types: Mapping[Struct, Set[str]]) -> None:
        """Set the structs whose fixed part and array the graph follows apart, as for `solve`."""
        if types != self._split_types:
            self._split_types, self._linker = types, None

    @property
    def graph(self) -> Graph:
        """It may be an earlier one that has been extended to today's `program`."""
        while not self._linker or self._linker.graph.program is not self.program:
            self._gatherer.fill_in(reached_outlines(self._solved()))
        return self._linker.graph

    def _solved(self) -> Graph:
        program = self.program
        if self._linker and self._linker.graph.program is program:
            return self._linker.graph
        with stage("solving"):
            return self._solve(program)

    def _solve(self, program: Program) -> Graph:
        if self._linker:
            self._linker = self._linker if self._linker.extend(program) else None
        if self._linker is None:
            if self._has_solved:
                gc.collect()  # an earlier graph has cycles, and two would double the memory
            self._has_solved = True
            # To move a wrapper's own blocks, `--malloc` has to follow them past their prefix.
            self._linker = Linker(program, self._split_types, not self.project.settings.malloc)
        return self._linker.graph

    def read_ahead(self) -> None:
        """What would else turn up after the first solve, and cost a second."""
        if self._read_ahead_for is not self.program:
            self.cover_text(wrapper_needs(self.program, self.tree))
            self._read_ahead_for = self.program

    def cover(self, needs: Iterable[Need], sites: Iterable[Site] = ()) -> bool:
        """Parse what holds these mentions, without solving. Returns whether the program changed."""
        before = self._progress()
        self._gatherer.cover(needs, sites)
        return self._has_grown(*before)

    def cover_text(self, needs: Iterable[Need]) -> bool:
        """The same less the macros' other definitions, which a blocked change never needs."""
        before = self._progress()
        self._gatherer.cover_text(needs)
        return self._has_grown(*before)

    def fill_in(self, outlines: Iterable[Function]) -> None:
        self._gatherer.fill_in(outlines)

    def read_places(self, places: Iterable[Mention]) -> bool:
        before = self._progress()
        self._gatherer.read_places(places)
        return self._has_grown(*before)

    def _progress(self) -> tuple[int, int]:
        return self._gatherer.ledger.size, len(self.readings)

    def _has_grown(self, size: int, readings: int) -> bool:
        if len(self.readings) > readings:
            self._viewers, self._units_seeing = None, {}
        return self._gatherer.ledger.size != size

    def unread(self, needs: Iterable[Need]) -> list[Unread]:
        return self._gatherer.unread(needs)

    def unread_text(self, needs: Iterable[Need]) -> list[Unread]:
        """What `cover_text` has left unread."""
        return self._gatherer.unread_text(needs)

    def is_read(self, path: str, offset: int) -> bool:
        return self._gatherer.ledger.is_read(path, offset)

    def is_garbled(self, site: Site) -> bool:
        """A guessed configuration can break code that another one reads without trouble."""
        return self._gatherer.ledger.is_garbled(site)

    def units_seeing(self, paths: Iterable[str]) -> tuple[Unit, ...]:
        """What to compile after these files change, in each configuration that was needed."""
        key = frozenset(paths)
        if key not in self._units_seeing:
            self._viewers = self._viewers or self._index_viewers()
            found = dict(each for path in key for each in self._viewers.get(path, ()))
            self._units_seeing[key] = tuple(found[rank] for rank in sorted(found))
        return self._units_seeing[key]

    def _index_viewers(self) -> dict[str, list[tuple[int, Unit]]]:
        units = dict.fromkeys(unit for unit in self.project.units if unit.path in self.tree)
        reconfigured = [
            unit
            for each in self.readings
            if each.unit in units and each.path == each.unit.path and not each.as_cxx
            for unit in self._gatherer.targets.to_verify(each)
        ]
        viewers = defaultdict(list)
        for ranked in enumerate(dict.fromkeys((*units, *reconfigured))):
            for path in self.tree.included_by(ranked[1].path):
                viewers[path].append(ranked)
        return viewers
