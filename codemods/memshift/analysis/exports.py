"""Which functions code outside the project can call."""

from collections.abc import Set

from memshift.analysis.needs import Needs
from memshift.analysis.program import Program


class Exports:
    def __init__(self, program: Program, needs: Needs, public_headers: Set[str]) -> None:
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
