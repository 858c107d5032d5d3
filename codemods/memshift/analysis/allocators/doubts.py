"""The frees whose argument may come by a way that no fact shows. One too many is harmless."""

from collections.abc import Iterator
from functools import cached_property

from memshift.analysis.allocators.family import FamilyUse
from memshift.analysis.allocators.scene import Scene
from memshift.analysis.allocators.trail import Trail
from memshift.analysis.graph import function_of, is_shared
from memshift.analysis.walk import Walk
from memshift.facts import Call

_ANYTHING = "*void"


class Doubts:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._program = scene, scene.program
        self._releases = [use for use in scene.family.uses if use.releases and not use.on_runtime]
        self._origins = {use: set(self._murky_origins(use)) for use in self._releases}

    def releases_for(self, trail: Trail, thorough: bool) -> list[FamilyUse]:
        """If thorough, all that free anything which was ever stored."""
        if not trail.roams and not thorough:
            return []
        return [
            use
            for use in self._releases
            if any(
                thorough or (murky and self._could_be(trail, type_))
                for type_, murky in self._origins[use]
            )
        ]

    def _could_be(self, trail: Trail, type_: str) -> bool:
        if type_ == _ANYTHING or type_ in trail.types:
            return True
        structs = (seen[1:] for seen in trail.types if seen[:2] == "*{")
        related = self._scene.records.related
        return type_[:2] == "*{" and any(related(struct, type_[1:]) for struct in structs)

    def _murky_origins(self, use: FamilyUse) -> Iterator[tuple[str, bool]]:
        """The type of each origin that is not plainly local, and whether facts may miss a store."""
        program, scene = self._program, self._scene
        if use.addresses:
            yield _ANYTHING, True
            return
        walk: Walk[None] = Walk(program, scene.needs, forward=False, weight="hint")
        for call in use.calls:
            for node in (node for argument in call.arguments[:1] for node in argument.nodes):
                walk.start(node, None, None)
        for step in walk:
            node, type_ = step.node, program.type_of(step.node)
            if node[0] in "*ck":
                yield type_, True
                continue
            if is_shared(node):
                is_opaque = self._has_other_names(node)
                yield _ANYTHING if is_opaque else type_, is_opaque or self._is_open(node)
            elif node[0] == "p" and step.entry is None:
                function = function_of(node)
                is_open = program.addresses_of.get(function) or scene.outside.is_exported(function)
                yield type_, bool(is_open) or not program.calls_to.get(function)
            walk.spread(step, None)
            for value in program.made_by.get(node, ()):
                pointers = [o for o in value.operands if program.type_of(o)[0] == "*"]
                if value.operation == "cast" and pointers:
                    for operand in pointers:
                        walk.go(step, operand, None, None)
                elif value.operation not in ("object", "function"):
                    yield _ANYTHING, True
            for call in program.result_of.get(node, ()):
                if not call.callee or scene.outside.is_unknown(call.callee):
                    yield type_, True
                elif any(other.releases for other in scene.family.at_call.get(call, ())):
                    for old in (node for argument in call.arguments[:1] for node in argument.nodes):
                        walk.go(step, old, None, None)

    def _has_other_names(self, node: str) -> bool:
        """Whether its bytes may have been stored as a pointer of any other type."""
        is_overlaid = node[0] == "f" and self._scene.records.is_overlaid(node.split(":", 2)[2])
        return is_overlaid or not self._program.edges_to.get(node)

    def _is_open(self, node: str) -> bool:
        """Whether outside code may store into it."""
        outside = self._scene.outside
        if node[0] == "f" and node.split(":", 2)[2] in self._written_by_libraries:
            return True
        return bool(outside.owner_of(node)) or (node[0] == "f" and outside.is_visible(node))

    @cached_property
    def _written_by_libraries(self) -> set[str]:
        """The structs that `memcpy`, `read` or `insque` may put a pointer into."""
        program, found = self._program, set()
        for call in program.all(Call):
            name = program.library_name(call.callee)
            if name and name not in ("memset", "bzero") and call not in self._scene.family.at_call:
                nodes = [node for a in call.arguments if not a.read_only for node in a.nodes]
                nodes += [
                    o for node in nodes for v in program.made_by.get(node, ()) for o in v.operands
                ]
                found |= {program.type_of(node)[1:] for node in nodes}
        return found
