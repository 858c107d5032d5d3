"""Whether the project's own code shows that a callback from outside only borrows an argument."""

import re

from memshift.analysis.allocators.family import Family
from memshift.analysis.graph import is_shared
from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.analysis.walk import Walk
from memshift.csource.tree import SourceTree
from memshift.facts import Call


class Callbacks:
    def __init__(self, program: Program, tree: SourceTree, family: Family, needs: Needs) -> None:
        self._program, self._tree, self._family, self._needs = program, tree, family, needs
        self._borrows: dict[tuple[Call, int], bool] = {}

    def borrows(self, call: Call, index: int) -> bool:
        if (call, index) not in self._borrows:
            own = [name for name in self._program.callees(call) if self._program.is_ours(name)]
            self._borrows[call, index] = (
                call not in self._family.at_call
                and not self._is_freed([f"p:{index}:{name}" for name in own])
                and (
                    any(self._only_uses(name, index) for name in own)
                    or self._gets_stack(call, index)
                )
            )
        return self._borrows[call, index]

    def _is_freed(self, parameters: list[str]) -> bool:
        program = self._program
        walk: Walk[None] = Walk(program, self._needs, forward=True, weight="hint")
        for parameter in parameters:
            walk.start(parameter, None, None, sealed=True)
        for step in (step for step in walk if not is_shared(step.node)):
            for call, index in program.passed_to.get(step.node, ()):
                if index == 0 and any(use.releases for use in self._family.at_call.get(call, ())):
                    return True
            walk.spread(step, None)
            for value in program.used_in.get(step.node, ()):
                if value.operation == "cast":
                    walk.go(step, value.node, None, None)
        return False

    def _only_uses(self, function: str, index: int) -> bool:
        """One that ignores its argument shows nothing: it may stand in for a destructor."""
        program = self._program
        copies = program.local_closure([f"p:{index}:{function}"])
        edges = (edge for node in copies for edge in program.edges_from.get(node, ()))
        if any(is_shared(edge.target) or edge.target[0] == "*" for edge in edges):
            return False
        definition = program.functions[function][0]
        text = self._tree.texts.get(definition.site.path)
        names = b"|".join(node.split(":")[1].encode() for node in copies if node[0] == "l")
        reached_into = rb"\b(?:%b)\s*(?:->|\[)" % names
        return any(program.passed_to.get(node) for node in copies) or bool(
            text and names and re.search(reached_into, text.code[slice(*definition.span)])
        )

    def _gets_stack(self, call: Call, index: int) -> bool:
        """Nobody can free a variable, unless a comparison keeps variables away from the call."""
        program, found = self._program, False
        walk: Walk[None] = Walk(program, self._needs, forward=False, weight="hint")
        for node in call.arguments[index].nodes:
            walk.start(node, None, None)
        for step in walk:
            if step.node[0] not in "ltp":
                continue
            is_own = step.node.endswith(":" + call.function)
            tests = (v for v in program.used_in.get(step.node, ()) if v.operation == "test")
            if is_own and any(len(test.operands) > 1 for test in tests):
                return False
            walk.spread(step, None)
            for value in program.made_by.get(step.node, ()):
                found |= value.operation == "object"
                for operand in value.operands if value.operation in ("cast", "member") else ():
                    walk.go(step, operand, None, None)
        return found and call.type != "void"
