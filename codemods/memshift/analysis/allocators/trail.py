"""Follow an allocation's blocks forward, to each free and to each way out of the project."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from memshift.analysis.allocators.escapes import Escapes
from memshift.analysis.allocators.family import FamilyUse
from memshift.analysis.allocators.scene import Scene
from memshift.analysis.arrays.target import Hazard
from memshift.analysis.graph import is_shared
from memshift.analysis.needs import Needs
from memshift.analysis.walk import Step, Walk
from memshift.facts import Call, Value

Blocks = Iterable[tuple[str, Call]]

# A step's state is one of these, or else the struct that the block is known to be.
UNTYPED = ""
INTERIOR = "interior"
"""A pointer into the block, or an integer made from it. Nobody outside can free that."""
STRAYED = "strayed"
"""It shared a `void *` with other things, and has been cast to one of those."""

_MOST_TYPES = 4
"""A general allocator's blocks take every type, and telling them all apart costs a walk each."""


@dataclass
class Trail:
    needs: Needs
    releases: dict[FamilyUse, None] = field(default_factory=dict)
    hazards: dict[Hazard, None] = field(default_factory=dict)
    types: set[str] = field(default_factory=set)
    """The pointer types under which the block travels."""
    roams: bool = False
    """It is stored or lent, so it may come back by a way that no fact shows."""
    excused: bool = False
    """Callers can see it, but the project frees it. In a wrapper that may hold for some calls."""


def follow(scene: Scene, blocks: Blocks, within_wrappers: Blocks = ()) -> Trail:
    """A block within a wrapper is followed only until the wrapper returns it."""
    return _Follower(scene).run(blocks, within_wrappers)


class _Follower:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._program = scene, scene.program
        self._trail = Trail(Needs(scene.program))
        self._walk: Walk[str] = Walk(scene.program, self._trail.needs, True, "maybe-header")
        self._escapes = Escapes(scene)
        self._recovered: dict[str, int] = {}

    def run(self, blocks: Blocks, within_wrappers: Blocks) -> Trail:
        for node, call in blocks:
            self._walk.start(node, UNTYPED, call.site)
        for node, call in within_wrappers:
            self._walk.start(node, UNTYPED, call.site, sealed=True)
        trail = self._trail
        for step in self._walk:
            self._visit(step)
        trail.hazards = self._escapes.hazards()
        trail.roams |= self._escapes.lent
        trail.excused = self._escapes.excused
        return trail

    def _visit(self, step: Step[str]) -> None:
        program, walk, trail, node = self._program, self._walk, self._trail, step.node
        trail.roams |= is_shared(node) or node[0] == "*"
        if step.state == INTERIOR and (is_shared(node) or node[0] == "*"):
            return
        state = self._narrowed(step.state, program.type_of(node))
        if state not in (INTERIOR, STRAYED):
            trail.types.add(program.type_of(node))
            self._escapes.check_place(step)
        walk.spread(step, state)
        for call, index in program.passed_to.get(node, ()):
            self._passed(step, state, call, index)
        for value in program.used_in.get(node, ()):
            if (derived := self._derived(state, value)) is not None:
                walk.go(step, value.node, derived, value.site)

    def _narrowed(self, state: str, type_: str) -> str:
        if state in (INTERIOR, STRAYED) or type_[:2] != "*{":
            return state
        if state == UNTYPED:
            self._recover(type_)
            return type_[1:] if self._recovered[type_] < _MOST_TYPES else UNTYPED
        return state if self._scene.records.related(state, type_[1:]) else STRAYED

    def _recover(self, type_: str) -> None:
        """`container_of` gives the block back after its trail has ended in a member's address."""
        if type_ not in self._recovered:
            self._recovered[type_] = len(self._recovered)
            for value in self._scene.records.recoveries.get(type_, ()):
                self._walk.start(value.node, UNTYPED, value.site)

    def _derived(self, state: str, value: Value) -> str | None:
        if value.operation == "cast":
            return state if value.type[0] == "*" else INTERIOR if value.type == "i8" else None
        if value.operation == "member":
            is_base = value.constant == 0 and value.type[:2] == "*{"
            return state if is_base else INTERIOR
        if value.operation == "opaque":
            self._trail.roams = True
            return state if value.type[0] == "*" else None
        if value.operation == "math":
            return INTERIOR if value.detail in ("&", "|", "^", "+", "-") else None
        return INTERIOR if value.operation == "shift" else None

    def _passed(self, step: Step[str], state: str, call: Call, index: int) -> None:
        for callee in self._program.callees(call):
            self._trail.needs.definition(callee)  # a pointer's target may be in an unread branch
        uses = self._scene.family.at_call.get(call, ())
        for use in uses:
            if use.releases and index == use.block_argument:
                self._trail.releases[use] = None
                self._escapes.note_release(step, use)
                if use.allocates:
                    self._go_on(step, call, state)
        if not uses and call.callee.startswith("memshift_") and call.type[0] == "*":
            self._go_on(step, call, state)  # the array rule's helpers hand the header back
        if state not in (INTERIOR, STRAYED):
            self._escapes.check_call(step, call, index)

    def _go_on(self, step: Step[str], call: Call, state: str) -> None:
        self._walk.go(step, call.node, state, call.site)
