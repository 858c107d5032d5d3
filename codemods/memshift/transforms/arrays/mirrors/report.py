"""What the search for one struct's mirrors comes to."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from memshift.core.catalog import explain
from memshift.core.line_index import LineIndex
from memshift.core.model import Edit, Finding


@dataclass
class MirrorReport:
    sources: Mapping[str, bytes]
    edits: list[Edit] = field(default_factory=list)
    blockers: list[Finding] = field(default_factory=list)
    notes: list[Finding] = field(default_factory=list)

    def finding(self, code: str, path: str, offset: int, message: str) -> Finding:
        line, column = LineIndex(self.sources).position(path, offset)
        return Finding(path, line, code, message, " ".join(explain(code).remedy.split()), column)

    def block(self, code: str, path: str, offset: int, message: str) -> None:
        self.blockers.append(self.finding(code, path, offset, message))
