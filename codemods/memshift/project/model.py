"""A loaded project: its files, how they compile, and what the user asks of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from memshift.core.model import Finding, Unit
from memshift.core.wide_text import as_wide
from memshift.project.settings import Settings


@dataclass(frozen=True)
class UnreadableFile:
    """Code that may use the project's C, and that memshift can neither parse nor edit."""

    path: str
    text: bytes
    """In an encoding in which its words can be searched for."""
    cause: str
    """Ends the sentence "this file ..."."""
    remedy: str
    is_c: bool = True


@dataclass(frozen=True)
class Project:
    root: Path
    scope: tuple[str, ...]
    """The files and folders that limit what is asked for. `.` is the whole project."""
    settings: Settings
    sources: Mapping[str, bytes]
    """Every file that is or yields C or C++, headers included, each under its one real path."""
    units: tuple[Unit, ...]
    """At least one for each C or C++ source file, whether the database lists it or not."""
    public_headers: frozenset[str]
    notes: tuple[Finding, ...] = ()
    is_foreign: bool = False
    """Its compile database may have come with a clone, and this run was not asked to run that."""

    @cached_property
    def on_disk(self) -> dict[str, bytes]:
        """`sources`, each in its own encoding."""
        wide = {
            p: as_wide(self.sources[p], self.encodings[p])
            for p in self.encodings.keys() & self.sources
        }
        return {**self.sources, **wide}

    def in_scope(self, path: str) -> bool:
        return any(top in (".", path) or path.startswith(top + "/") for top in self.scope)

    companions: Mapping[str, bytes] = field(default_factory=dict)
    """The files in other languages, once the rules for C have had them taken out of `sources`."""
    included: frozenset[str] = frozenset()
    """The files that are sources only because another includes them."""
    unreadable: tuple[UnreadableFile, ...] = ()
    parsed_as: Mapping[str, bytes] = field(default_factory=dict)
    """What the rules for C read in place of some sources. The offsets are the same."""
    encodings: Mapping[str, str] = field(default_factory=dict)
    """Of the files in UTF-16, which `sources` has in UTF-8."""
    build_files: Mapping[str, str] = field(default_factory=dict)
    """The text of each."""
