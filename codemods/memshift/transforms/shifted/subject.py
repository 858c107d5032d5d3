"""A struct whose objects are to be shifted, and what is found about it."""

from dataclasses import dataclass, field

from memshift.core.model import Finding, Placement
from memshift.core.sites import Site
from memshift.csource.shifts import Marker
from memshift.csource.tree import SourceTree
from memshift.ir.declarations import Record
from memshift.ir.types import Struct
from memshift.project.array_requests import ArrayRequest
from memshift.transforms.diagnostics import Diagnostic, trust_marker, trusted
from memshift.transforms.shifted.carving.regions import Carving

MALLOC_ALIGNMENT = 16


@dataclass(eq=False)
class Verdicts:
    tree: SourceTree
    subject: str
    blockers: dict[Diagnostic, None] = field(default_factory=dict)
    unreadable: list[Finding] = field(default_factory=list)
    """Blockers in files that are not among the sources."""
    notes: list[Diagnostic] = field(default_factory=list)
    trusted: list[Diagnostic] = field(default_factory=list)

    @property
    def blocked(self) -> bool:
        return bool(self.blockers or self.unreadable)

    def block(self, code: str, site: Site, message: str, remedy: str = "") -> None:
        self.blockers[Diagnostic(code, site, message, remedy)] = None

    def doubt(self, diagnostic: Diagnostic) -> None:
        """A blocker that the user can vouch against."""
        if marker := trust_marker(self.tree, diagnostic.site):
            self.trusted.append(trusted(marker, f"`{self.subject}`", diagnostic))
        else:
            self.blockers[diagnostic] = None


@dataclass(eq=False)
class Subject:
    variants: list[Record]
    """One for each way in which `#if` lays it out."""
    name: str
    spelling: str
    words: set[str]
    """Its tag and typedefs."""
    array: str
    """Empty for a carved tail."""
    carving: Carving | None
    placement: Placement
    markers: list[Marker]
    """Those of an earlier run."""
    requests: dict[str, ArrayRequest | None]
    """The fields that are wanted, each with the request that names it."""
    verdicts: Verdicts

    @property
    def record(self) -> Record:
        return self.variants[0]

    @property
    def type(self) -> Struct:
        return self.record.type

    @property
    def fields(self) -> list[str]:
        """Its array, or its regions in the order of their places."""
        return list(self.carving.fields) if self.carving else [self.array]

    @property
    def had_gaps(self) -> bool:
        return any(marker.gaps for marker in self.markers)

    def is_later(self, field: str) -> bool:
        """Whether it is a region that takes a gap to align."""
        return self.carving is not None and field in self.carving.later

    def is_done(self, field: str) -> bool:
        return self.had_gaps if self.is_later(field) else bool(self.markers)

    def offset_in(self, record: Record) -> int:
        """Of the byte that lands on a boundary."""
        return record.fields[-1].offset if self.array else record.size

    def site_of(self, field: str) -> Site:
        home = self.record.site
        if self.array or home.in_macro:
            return self.record.last_field if self.array and self.record.last_field else home
        text = self.verdicts.tree[home.path]
        body = text.code.find(b"{", home.offset)
        return Site.at(home.path, next(text.occurrences(field.encode(), body), home.offset))
