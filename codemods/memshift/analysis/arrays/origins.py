"""Where a pointer comes from, as far as it bears on being a header."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal, NamedTuple

from memshift.analysis.arrays.target import Target
from memshift.analysis.graph import function_of
from memshift.analysis.needs import Weight
from memshift.analysis.walk import Step, Walk, flood
from memshift.facts import Call, Nodes, Site, Value, plain_name, stored_type

Kind = Literal[
    "header", "allocation", "indirect", "object", "literal", "buffer", "arithmetic", "outside"
]
_MOST_OFFSETS = 4
_LOWEST_REAL_ADDRESS = 4096


class Origin(NamedTuple):
    kind: Kind
    site: Site | None
    slot: str
    """The shared slot that it is put in on its way, if any."""
    what: str = ""
    call: Call | None = None


class Origins:
    def __init__(self, target: Target) -> None:
        self._target, self._program = target, target.program
        self._wrappers: dict[Call, str] = {}
        for name in self._program.functions:
            role = self._program.roles.allocator(name)
            self._wrappers |= {c: name for c in role.inner if c.function == name} if role else {}

    def of(self, nodes: Nodes, offset: int = 0, weight: Weight = "hint") -> Iterator[Origin]:
        """The origins of the object that lies `offset` bytes before these pointers."""
        target, program = self._target, self._program
        walk: Walk[int] = Walk(program, target.needs, forward=False, weight=weight)
        visits: Counter[str] = Counter()
        for node in nodes:
            walk.start(node, offset, program.site_of(node))
        for step in walk:
            if target.is_typed(step.node):
                yield Origin("arithmetic" if step.state else "header", step.site, step.slot)
                continue
            calls = program.result_of.get(step.node, ())
            if any(map(program.roles.allocator_at, calls)):
                yield from (o for call in calls for o in self._allocation(walk, step, call))
                continue
            indirect = [call for call in calls if any(map(self._allocates, program.callees(call)))]
            if indirect:
                yield Origin("indirect", indirect[0].site, step.slot, call=indirect[0])
                continue
            walk.spread(step, step.state)
            yield from self._from_outside(step)
            for value in program.made_by.get(step.node, ()):
                visits[value.node] += 1
                yield from self._made(walk, step, value, visits[value.node] > _MOST_OFFSETS)

    def _allocates(self, function: str) -> bool:
        return self._program.roles.allocator(function) is not None

    def _allocation(self, walk: Walk[int], step: Step[int], call: Call) -> Iterator[Origin]:
        role = self._program.roles.allocator_at(call)
        if role is None:
            return
        self._target.needs.definition(call.callee)
        self._target.needs.nodes(role.nodes, "hint")
        if step.state:
            yield Origin("arithmetic", call.site, step.slot, "a place inside a larger block")
            return
        for outer in self._outermost(call):
            yield Origin(
                "allocation" if outer.callee else "indirect", outer.site, step.slot, "", outer
            )
        for node in call.arguments[role.resizes].nodes if role.resizes is not None else ():
            walk.go(step, node, 0, call.site)

    def _outermost(self, call: Call) -> Iterator[Call]:
        """A wrapper's own allocation stands for each call of the wrapper."""
        if call not in self._wrappers:
            yield call
            return
        self._target.needs.uses(self._wrappers[call], "hint")
        for outer in self._program.calls_to.get(self._wrappers[call], ()):
            yield from self._outermost(outer)

    def _from_outside(self, step: Step[int]) -> Iterator[Origin]:
        program, node = self._program, step.node
        for call in program.result_of.get(node, ()):
            callees = program.callees(call)
            for callee in callees:
                rule = program.rule_for(callee)
                modelled = rule and (
                    rule.returns is not None or rule.gives or rule.returns_into is not None
                )
                if not program.is_ours(callee) and not modelled:
                    yield Origin(
                        "buffer", call.site, step.slot, f"the result of `{plain_name(callee)}`"
                    )
            if not callees:
                yield Origin("outside", call.site, step.slot, "the result of an unknown function")
        if node[0] == "p" and step.entry is None:
            function = function_of(node)
            if function in self._target.exports or self._is_given_away(function):
                site = program.functions[function][0].site
                yield Origin("outside", site, step.slot, f"a parameter of `{plain_name(function)}`")

    def _is_given_away(self, function: str) -> bool:
        program = self._program
        addresses = tuple(value.node for value in program.addresses_of.get(function, ()))
        return any(
            call.callee and not program.is_ours(call.callee) and not program.rule_for(call.callee)
            for node in flood(program, self._target.needs, addresses, forward=True)
            for call, _ in program.passed_to.get(node, ())
        )

    def _made(
        self, walk: Walk[int], step: Step[int], value: Value, loops: bool
    ) -> Iterator[Origin]:
        def origin(kind: Kind, what: str) -> Origin:
            return Origin(kind, value.site, step.slot, what)

        operation, moved = value.operation, 0
        if operation == "object":
            name = value.detail.split(":")[1] if value.detail[:1] in ("l", "g", "s") else ""
            is_struct = stored_type(value.type[1:])[0] == "{"
            kind: Kind = "literal" if value.detail == '"' else "object" if is_struct else "buffer"
            yield origin(kind, f"`{plain_name(name)}`" if name else "a literal")
            return
        if operation in ("function", "size", "test", "difference"):
            return
        if operation == "opaque":
            yield origin("buffer", "an expression that could not be analysed")
            return
        if operation == "cast" and not value.operands:
            if (value.constant or 0) >= _LOWEST_REAL_ADDRESS:
                yield origin("buffer", "a fixed address")
            return
        if operation == "member":
            if value.detail == self._target.array_node:
                yield origin("arithmetic", "the array's own address")
                return
            owner = self._program.record(value.detail.split(":", 2)[2])
            name = value.detail.split(":")[1]
            field = next((f for f in owner.fields if f.name == name), None) if owner else None
            foreign = not any(map(self._target.is_typed, value.operands))
            if foreign and field and field.type[0] == "[" and not step.state:
                yield origin("buffer", f"the member `{name}`")
                return
            if value.constant is None or step.state < value.constant:
                yield origin("object", f"the member `{name}`")
                return
        if operation in ("shift", "member") or (operation == "math" and value.detail in "+-"):
            sign = -1 if operation == "math" and value.detail == "-" else 1
            if value.constant is None or (loops and value.constant):
                yield origin("arithmetic", "pointer arithmetic")
                return
            moved = sign * value.constant
        if not 0 <= step.state - moved < max(1, self._target.head):
            yield origin("arithmetic", "pointer arithmetic")
            return
        for operand in value.operands:
            walk.go(step, operand, step.state - moved, value.site)

    def only_headers(self, nodes: Nodes, locally: bool = False) -> bool:
        """Whether these pointers are headers or null, and nothing else."""
        found = False
        for origin in self.of(nodes, weight="header"):
            if not self.is_header(origin) or (
                locally and origin.slot and not self._is_typed(origin)
            ):
                return False
            found = True
        return found

    def _is_typed(self, origin: Origin) -> bool:
        return self._target.is_typed(origin.slot)

    def is_header(self, origin: Origin) -> bool:
        return origin.kind == "header" or origin.call in self._target.usage.allocations

    def has_other(self, node: str, offset: int) -> bool:
        """Whether a pointer may also be something that has nothing to do with the struct."""
        return not all(map(self.is_header, self.of((node,), offset)))
