"""Which functions code outside the project can call."""

from collections.abc import Set

from memshift.analysis.graph import function_of
from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.csource.tree import SourceTree


class Exports:
    def __init__(
        self, program: Program, needs: Needs, public_headers: Set[str], tree: SourceTree
    ) -> None:
        self._tree = tree
        self._program, self._needs, self._public_headers = program, needs, public_headers

    def __contains__(self, function: str) -> bool:
        if "@" in function or function == "main" or not self._program.is_ours(function):
            return False
        self._needs.declaration(function, self._public_headers)
        declarations = self._program.declared.get(function, ())
        if any(declared.path in self._public_headers for declared in declarations):
            return True
        self._needs.main()
        return not self._program.is_ours("main")

    def can_set(self, node: str) -> bool:
        """Whether outside code can put a value of its own in a parameter, field or variable."""
        if node[0] == "p":
            return function_of(node) in self
        if node[0] == "f":
            record = self._program.record(node.split(":", 2)[2])
            return record is not None and record.site.path in self._public_headers
        name = node[2:].encode(errors="surrogateescape")
        return node[0] == "g" and any(name in self._tree[p].words for p in self._public_headers)
