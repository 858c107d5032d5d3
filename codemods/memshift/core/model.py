"""The values that pass between stages.

A `path` is relative to the project's root, with forward slashes and symlinks resolved, so that one
file has one name. Offsets count bytes, and lines and columns start at 1.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Memory = Literal["aligned", "usm"]
Layout = Literal["separate", "inline", "shifted"]
Status = Literal["convertible", "blocked", "converted"]
SiteKind = Literal["access", "allocation", "free"]
Rule = Literal["arrays", "malloc", "round-buffers", "fences", "local-memory", "vendor"]
Paths = Literal["all", "some", "none"]
FieldKind = Literal["field", "trailing-array", "global", "argument"]
OriginKind = Literal[
    "libc", "new", "aligned", "usm", "file", "mmap", "stack", "static", "device", "driver",
    "caller", "outside", "unread", "unknown",
]  # fmt: skip
Platform = Literal["", "windows", "macos"]
"""What a unit is built for. Empty unless its command or its project says."""
Span = tuple[int, int]
Progress = Callable[[str], None]

RENAME = "rename"
"""The reason for an edit that only renames, which a review folds into a count."""


@dataclass(frozen=True, order=True)
class Finding:
    """One root cause, with the number of sites at which it shows."""

    path: str
    line: int
    code: str
    message: str
    remedy: str
    column: int = 1
    sites: int = 1


@dataclass(frozen=True)
class Placement:
    """Where payloads go."""

    memory: Memory = "aligned"
    alignment: int | Literal["page"] = 128
    size_multiple: int = 1
    mapped: bool = False
    """Whole pages from `mmap`."""

    @property
    def sits_on_libc(self) -> bool:
        """Such a block does not record its alignment, so whatever resizes it has to know that."""
        return self.memory == "aligned" and not self.mapped


@dataclass(frozen=True, order=True)
class Unit:
    """One way to compile one source file."""

    path: str
    directory: str
    """Absolute: where the command runs."""
    arguments: tuple[str, ...]
    """The whole command, compiler first, with launchers dropped and response files expanded."""
    language: Literal["c", "c++"] = "c"
    listed: bool = True
    """The compile database gave exactly this command. Otherwise the flags are our guess."""
    stand_ins: tuple[tuple[str, str], ...] = ()
    """Files, each with the one that the parser reads in its place. Both paths are absolute."""
    system_flags: tuple[str, ...] = ()
    """What the parser has to be told, and the unit's compiler knows by itself."""
    platform: Platform = ""
    is_objective: bool = False
    assumes: tuple[str, ...] = ()
    """It was read with these macros, which only a compiler itself can define."""

    @property
    def source_language(self) -> str:
        """As `-x` names it."""
        return "objective-" * self.is_objective + self.language


@dataclass(frozen=True, order=True)
class Edit:
    """Replace bytes `start:end` of a file. A bare LF in `text` becomes the file's own line end."""

    path: str
    start: int
    end: int
    text: bytes
    reason: str = field(default="", compare=False)
    """For a reviewer: `RENAME` for a plain rename, else a short phrase."""


@dataclass(frozen=True, order=True)
class IncludeRequest:
    """The code at `offset` of a file needs `memshift.h`."""

    path: str
    offset: int


@dataclass(frozen=True)
class Change:
    """Edits that go in together or not at all. Two changes may share an identical edit."""

    name: str
    path: str
    line: int
    edits: tuple[Edit, ...]
    includes: tuple[IncludeRequest, ...] = ()
    units: tuple[Unit, ...] = ()
    """What to compile to verify it, other `#if` configurations included."""
    rule: Rule = "arrays"
    margins: Mapping[str, "Margin"] = field(default_factory=dict, compare=False)
    """By path, for the files that have a `.clang-format`."""
    sites: tuple[tuple[str, int], ...] = ()
    """For a field's change: the path and line of each allocation."""


@dataclass(frozen=True)
class Margin:
    columns: int
    tab_width: int


@dataclass(frozen=True, order=True)
class ArraySite:
    path: str
    line: int
    column: int
    kind: SiteKind


@dataclass(frozen=True)
class AlignmentCost:
    """The memory that one object takes once it is converted, beyond what it took before."""

    alignment: int | Literal["page"]
    layout: Layout
    bytes_per_object: int
    """Exact for the inline layout. Otherwise the fixed part's growth and one whole alignment."""
    doubles_array: bool = False
    """Its allocator counts bytes, so the fixed part's block keeps the room that the array had."""


@dataclass(frozen=True)
class ArrayReport:
    """One trailing array. Its change, if it has one, has the same name, path and line."""

    name: str
    path: str
    line: int
    status: Status
    named: bool = False
    """Asked for by name, so that a blocker is a failure."""
    accesses: int = 0
    allocations: int = 0
    frees: int = 0
    blockers: tuple[Finding, ...] = ()
    sites: tuple[ArraySite, ...] = ()
    cost: AlignmentCost | None = None
    already_converted: bool = False
    """Before this run. Its sites and cost are not worked out again."""


@dataclass(frozen=True)
class AllocationReport:
    """One place that names an allocator of the malloc family."""

    path: str
    line: int
    function: str
    """The function or macro that it stands in. Empty at file scope."""
    allocator: str
    status: Status
    blockers: tuple[Finding, ...] = ()


_ORIGINS: Mapping[OriginKind, str] = {
    "libc": "libc's heap",
    "new": "C++'s heap",
    "aligned": "the aligned heap",
    "usm": "the USM heap",
    "file": "a mapped file",
    "mmap": "mapped pages",
    "stack": "the stack",
    "static": "static storage",
    "device": "device memory",
    "driver": "the driver's shared memory",
    "caller": "a caller's memory",
    "outside": "outside code's memory",
    "unread": "code that was not read",
    "unknown": "memory that cannot be traced",
}
ORIGIN_FINDINGS: Mapping[OriginKind, str] = {
    "file": "mapped-memory",
    "mmap": "mapped-memory",
    "stack": "variable-memory",
    "static": "variable-memory",
    "device": "outside-memory",
    "caller": "outside-memory",
    "outside": "outside-memory",
    "unread": "unread-code",
    "unknown": "outside-memory",
}
"""What blocks a field that has such an origin."""


@dataclass(frozen=True, order=True)
class Origin:
    """One place that a field's memory can come from."""

    path: str
    line: int
    kind: OriginKind
    name: str = ""
    """The function or variable that gives it."""
    carved: bool = False
    """The field points some way into that memory."""
    alignment: int = 0
    """That the pointer is known to have."""

    @property
    def shareable(self) -> bool:
        return self.kind in ("usm", "driver")

    @property
    def description(self) -> str:
        named = f" (`{self.name}`)" if self.name else ""
        return f"{_ORIGINS[self.kind]}{named}{' plus an offset' * self.carved}"


@dataclass(frozen=True)
class Member:
    name: str
    type: str
    offset: int
    size: int


@dataclass(frozen=True)
class Shape:
    """A struct before it is converted, and where its array goes."""

    members: tuple[Member, ...]
    layout: Layout
    memory: Memory
    alignment: int | Literal["page"]


@dataclass(frozen=True, kw_only=True)
class FieldReport:
    """The verdict on a field, a global, or an argument that `--reaching` names."""

    name: str
    kind: FieldKind
    path: str
    line: int
    shareable: Paths = "none"
    aligned: Paths = "none"
    alignment: int
    """What `aligned` asks of each path."""
    origins: tuple[Origin, ...] = ()
    more_origins: int = 0
    """How many are left out, of kinds that are listed."""
    public: bool = False
    """Callers can store memory of their own in it, which the verdict does not cover."""
    advice: tuple[str, ...] = ()
    status: Status | None = None
    """None if no rule asked for its allocations."""
    named: bool = False
    blockers: tuple[Finding, ...] = ()
    shape: Shape | None = None


class Move(NamedTuple):
    change: str
    origin: Origin
    """As it is with that change."""


class FieldPlan(NamedTuple):
    report: FieldReport
    """With no verdict yet."""
    paths: tuple[tuple[Origin, Move | None], ...]


@dataclass(frozen=True, kw_only=True)
class Vendored:
    """The project's own copy of the runtime."""

    folder: str
    wired: tuple[str, ...] = ()
    """The build systems that link it: such as `CMake`, `Make` and `Xcode`."""
    built: tuple[str, ...] = ()
    """The commands that built a copy of the project with it."""
    instructions: str = ""
    """What to add to a build that could not be wired."""


@dataclass(frozen=True)
class Plan:
    """What the rules would do. No two of its changes conflict."""

    arrays: tuple[ArrayReport, ...]
    changes: tuple[Change, ...]
    notes: tuple[Finding, ...]
    """Worth knowing, but blocking nothing."""
    originals: Mapping[str, bytes]
    """The bytes of each edited file, as they were analysed."""
    allocations: tuple[AllocationReport, ...] = ()
    fields: tuple[FieldPlan, ...] = ()
