"""Where a pointer comes from, as far as it bears on being a header."""

from collections import Counter
from collections.abc import Hashable, Iterator
from functools import cache, cached_property
from typing import Literal, NamedTuple

from memshift.analysis.arrays.target import Target
from memshift.analysis.graph import function_of, is_local, is_shared
from memshift.analysis.needs import Needs, Weight
from memshift.analysis.walk import Step, Walk, flood, pointer_uses
from memshift.facts import Call, Nodes, Site, Value, plain_name, stored_type

Kind = Literal[
    "header", "allocation", "indirect", "object", "literal", "buffer", "arithmetic", "outside"
]
_MOST_OFFSETS = 4
_SCALING = ("*", "/", "%", "negate")
_ARITHMETIC = "pointer arithmetic"
_LOST = -1
_LOWEST_REAL_ADDRESS = 4096


class Origin(NamedTuple):
    kind: Kind
    site: Site | None
    slot: str
    """The shared slot that it is put in on its way, if any."""
    what: str = ""
    call: Call | None = None
    node: str = ""


class _Near(NamedTuple):
    origins: list[Origin]
    slots: list[tuple[Nodes, int]]
    ends: list[Step[int]]


class Origins:
    def __init__(self, target: Target) -> None:
        self._target, self._program = target, target.program
        self._known: dict[Hashable, _Near] = {}
        self._behind: dict[Hashable, list[Origin]] = {}
        self._outside_writer = cache(self._find_outside_writer)
        self._wrappers: dict[str, str] = {}
        """For the node of a wrapper's new block, the wrapper."""
        for name in self._program.functions:
            if role := self._program.roles.allocator(name):
                own = [call.node for call in role.inner if call.function == name]
                self._wrappers |= dict.fromkeys((*own, *role.blocks), name)

    def of(
        self, nodes: Nodes, offset: int = 0, weight: Weight = "hint", past_arithmetic: bool = False
    ) -> Iterator[Origin]:
        """The origins of the object that lies `offset` bytes before these pointers."""
        return self._from([(nodes, offset)], weight, past_arithmetic)

    def all_of(self, nodes: Nodes) -> list[Origin]:
        """Each once. Many conversions share their slots, and so all that lies behind those."""
        near = self._near(nodes, 0, "header", past_arithmetic=False)
        key = frozenset(near.slots)
        if key not in self._behind:
            self._behind[key] = list(dict.fromkeys(self._from(near.slots, "header", False)))
        return [*near.origins, *self._behind[key]]

    def _from(
        self, starts: list[tuple[Nodes, int]], weight: Weight, past_arithmetic: bool
    ) -> Iterator[Origin]:
        pending, seen = list(starts), set(starts)
        for nodes, offset in pending:
            key = (nodes, offset, weight, past_arithmetic)
            yield from self._known[key].origins if key in self._known else self._explore(*key)
            slots = self._known[key].slots
            pending += [slot for slot in slots if slot not in seen]
            seen.update(slots)

    def calls_behind(self, nodes: Nodes) -> list[tuple[Call, ...]]:
        """For each way back from these pointers, the calls that return them, the last one first."""
        near = self._near(nodes, 0, "header", past_arithmetic=False)
        return [self._calls_on(step) for step in near.ends]

    def _near(self, nodes: Nodes, offset: int, weight: Weight, past_arithmetic: bool) -> _Near:
        """What lies between these pointers and the next shared slots. Behind one, it is the same
        for every way there, so each slot is walked once."""
        key = (nodes, offset, weight, past_arithmetic)
        if key not in self._known:
            for _ in self._explore(*key):
                pass
        return self._known[key]

    def _explore(
        self, nodes: Nodes, offset: int, weight: Weight, past_arithmetic: bool
    ) -> Iterator[Origin]:
        """Lazily, since one origin settles most questions. A finished walk is remembered."""
        program, near = self._program, _Near([], [], [])
        walk: Walk[int] = Walk(program, self._target.needs, forward=False, weight=weight)
        visits: Counter[str] = Counter()
        for node in nodes:
            walk.start(node, offset, program.site_of(node))
        for step in walk:
            if step.previous and is_shared(step.node) and not self._target.is_typed(step.node):
                near.slots.append(((step.node,), step.state))
                near.ends.append(step)
                continue
            found = list(self._at(walk, step, visits))
            near.ends.extend([step] if found else [])
            for origin in found:
                if past_arithmetic and origin.kind == "arithmetic" and not origin.call:
                    for value in program.made_by.get(step.node, ()):
                        for operand in () if self._target.is_typed(step.node) else value.operands:
                            walk.go(step, operand, _LOST, value.site)
                else:
                    near.origins.append(origin)
                    yield origin
        near.origins[:] = dict.fromkeys(near.origins)
        near.slots[:] = dict.fromkeys(near.slots)
        self._known[nodes, offset, weight, past_arithmetic] = near

    def _calls_on(self, step: Step[int]) -> tuple[Call, ...]:
        calls = (self._program.result_of.get(each.node, ()) for each in step.trail())
        return tuple(call for some in calls for call in some)[::-1]

    def _at(self, walk: Walk[int], step: Step[int], visits: Counter[str]) -> Iterator[Origin]:
        program, node = self._program, step.node
        calls = program.result_of.get(node, ())
        indirect = [call for call in calls if any(map(self._allocates, program.callees(call)))]
        if self._target.is_typed(node):
            yield Origin("arithmetic" if step.state else "header", step.site, step.slot, node=node)
        elif not step.state and program.type_of(node) in self._target.rivals:
            what = f"a `{plain_name(program.type_of(node)[1:])}`"
            yield Origin("object", step.site, step.slot, what)
        elif any(map(program.roles.allocator_at, calls)):
            yield from (origin for call in calls for origin in self._allocation(walk, step, call))
        elif node in self._wrappers:
            yield from self._calls_of(self._wrappers[node], step)
        elif indirect:
            yield Origin("indirect", indirect[0].site, step.slot, call=indirect[0])
        else:
            walk.spread(step, step.state)
            yield from self._from_outside(step)
            for value in program.made_by.get(node, ()):
                visits[node] += 1
                yield from self._made(walk, step, value, visits[node] > _MOST_OFFSETS)

    def _allocates(self, function: str) -> bool:
        return self._program.roles.allocator(function) is not None

    def _allocation(self, walk: Walk[int], step: Step[int], call: Call) -> Iterator[Origin]:
        role = self._program.roles.allocator_at(call)
        if role is None:
            return
        self._target.needs.definition(call.callee)
        self._target.needs.nodes(role.nodes, "hint")
        if step.state > 0:
            yield Origin("arithmetic", call.site, step.slot, "a place inside a larger block", call)
            return
        yield from self._outermost(call, step)
        for node in call.arguments[role.resizes].nodes if role.resizes is not None else ():
            walk.go(step, node, step.state, call.site)

    def _outermost(self, call: Call, step: Step[int]) -> Iterator[Origin]:
        """A wrapper's own allocation stands for each call of the wrapper."""
        if call.node in self._wrappers:
            yield from self._calls_of(self._wrappers[call.node], step)
        else:
            kind: Kind = "allocation" if self._program.roles.allocator_at(call) else "indirect"
            yield Origin(kind, call.site, step.slot, "", call)

    def _calls_of(self, wrapper: str, step: Step[int]) -> Iterator[Origin]:
        self._target.needs.uses(wrapper, "hint")
        for call in self._program.calls_to.get(wrapper, ()):
            if call.function != wrapper:
                yield from self._outermost(call, step)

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
                    # A library's string or struct is not raw memory.
                    yield Origin(
                        "buffer" if call.type == "*void" else "literal",
                        call.site,
                        step.slot,
                        f"the result of `{plain_name(callee)}`",
                    )
            if not callees:
                yield Origin("outside", call.site, step.slot, "the result of an unknown function")
        if node[0] == "c" and (writer := self._outside_writer(node)):
            what = f"what `{plain_name(writer.callee)}` stores"
            yield Origin("literal", writer.site, step.slot, what)
        if node[0] == "p" and step.entry is None:
            function = function_of(node)
            if function in self._target.exports or self._is_given_away(function):
                site = program.functions[function][0].site
                yield Origin("outside", site, step.slot, f"a parameter of `{plain_name(function)}`")

    def _find_outside_writer(self, cell: str) -> Call | None:
        program = self._program
        for pointer in program.cells.pointers_to(cell):
            holds_it = program.type_of(pointer)[1:] == program.type_of(cell)
            for call, index in program.passed_to.get(pointer, ()) if holds_it else ():
                rule = program.rule_for(call.callee)
                if not program.library_name(call.callee) or program.roles.allocator_at(call):
                    continue
                if not rule or not (
                    rule.gives or rule.calls or rule.keeps or index in rule.ignores
                ):
                    return call
        return None

    def _is_given_away(self, function: str) -> bool:
        program = self._program
        addresses = tuple(value.node for value in program.addresses_of.get(function, ()))
        if addresses:
            pointer_uses(program, self._target.needs, function)
        return bool(addresses) and not self._given_away.isdisjoint(addresses)

    @cached_property
    def _given_away(self) -> set[str]:
        """All that could be a function's address, and that reaches outside code."""
        program = self._program
        passed = (
            node
            for callee, calls in program.calls_to.items()
            if not program.is_ours(callee) and not program.rule_for(callee)
            for call in calls
            for argument in call.arguments
            if call.callee and argument.type[:2] in ("*(", "*v")
            for node in argument.nodes
        )
        return set(flood(program, Needs(program), passed, forward=False))

    def _made(
        self, walk: Walk[int], step: Step[int], value: Value, loops: bool
    ) -> Iterator[Origin]:
        def origin(kind: Kind, what: str) -> Origin:
            return Origin(kind, value.site, step.slot, what)

        operation, moved = value.operation, 0
        if operation == "object":
            name = value.detail.split(":")[1] if value.detail[:1] in ("l", "g", "s") else ""
            if name and self._is_sentinel(value):
                return
            is_struct = stored_type(value.type[1:])[:1] == "{"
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
        if self._is_number(step, value):
            yield origin("arithmetic", _ARITHMETIC)
            return
        if step.state == _LOST:
            for operand in value.operands:
                walk.go(step, operand, _LOST, value.site)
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
                yield origin("arithmetic", _ARITHMETIC)
                return
            moved = sign * value.constant
        if not 0 <= step.state - moved < max(1, self._target.head):
            yield origin("arithmetic", _ARITHMETIC)
            return
        for operand in value.operands:
            walk.go(step, operand, step.state - moved, value.site)

    def _is_number(self, step: Step[int], value: Value) -> bool:
        """Whether it counts or scales, which is not how an address is tagged or untagged."""
        if value.operation != "math":
            return False
        if value.detail in _SCALING or int(value.type[1:] or 0) < self._target.pointer_size:
            return True
        is_stored = bool(step.slot) and self._program.type_of(step.slot) == "i"
        return is_stored and value.detail == "-"

    def _is_sentinel(self, address: Value) -> bool:
        """`&byte`: too small to be an object, so it can only be compared."""
        site = address.site
        if address.type != "*i1" or site.spelled_path not in self._target.tree:
            return False
        text = self._target.tree[site.spelled_path]
        after = text.token_at(text.token_at(site.spelled_offset).end)
        return text.token_before(site.spelled_offset).text == b"&" and after.text != b"["

    def only_headers(self, nodes: Nodes, locally: bool = False) -> bool:
        """Whether these pointers are headers or null, and nothing else."""
        if locally and not self._is_local(nodes):
            return False
        verdicts = map(self.is_header, self.of(nodes, weight="header"))
        return next(verdicts, False) and all(verdicts)

    def _is_local(self, nodes: Nodes) -> bool:
        """Whether the function itself shows the type, so that no new caller could break it."""
        program, seen, pending = self._program, set(nodes), list(nodes)
        while pending:
            node = pending.pop()
            calls = program.result_of.get(node, ())
            if self._target.is_typed(node) or any(
                c in self._target.usage.allocations for c in calls
            ):
                continue
            if not is_local(node):
                return False
            sources = {edge.source for edge in program.edges_to.get(node, ())}
            sources.update(o for value in program.made_by.get(node, ()) for o in value.operands)
            pending += sources - seen
            seen |= sources
        return True

    def is_header(self, origin: Origin) -> bool:
        is_ours = origin.kind == "allocation" and origin.call in self._target.usage.allocations
        return origin.kind == "header" or is_ours

    def has_other(self, node: str, offset: int) -> bool:
        """Whether a pointer may also be something that has nothing to do with the struct."""
        return not all(map(self.is_header, self.of((node,), offset, past_arithmetic=True)))
