"""Every way in which a pointer becomes a header: the allocations, and what is none."""

from collections.abc import Iterator

from memshift.analysis.arrays.advice import IN_BUFFER, is_allocator_like
from memshift.analysis.arrays.origins import Origin, Origins
from memshift.analysis.arrays.suppliers import is_inside
from memshift.analysis.arrays.target import Hazard, Target
from memshift.analysis.walk import flood, nearby
from memshift.facts import Call, Nodes, Site, plain_name


def size_nodes(target: Target, call: Call) -> Nodes:
    role = target.program.roles.allocator_at(call)
    chosen = [call.arguments[i] for i in role.size] if role else call.arguments
    return tuple(node for argument in chosen if argument.type[0] == "i" for node in argument.nodes)


class Allocations:
    def __init__(self, target: Target, origins: Origins) -> None:
        self._target, self._program, self._origins = target, target.program, origins
        self._siblings: dict[Call, bool] = {}
        self._other_readers: dict[str, bool] = {}
        self._conversions: list[tuple[str, Nodes, Site | None, list[Origin]]] = []
        self.suspects: dict[Call, None] = {}
        """Calls that look like allocations, of functions that have no such role."""

    def find(self) -> None:
        target = self._target
        known: dict[Nodes, list[Origin]] = {}
        for node, sources, site in self._inflows():
            target.needs.sites.update([site] if site else [])
            if sources not in known:
                known[sources] = self._origins.all_of(sources)
            found = [o for o in known[sources] if o.node != node or self._is_filled(node)]
            self._conversions.append((node, sources, site, found))
            for origin in found:
                if origin.kind == "allocation" and origin.call and self._is_ours(origin, found):
                    target.usage.allocations[origin.call] = None

    def _is_filled(self, node: str) -> bool:
        """Whether a typed slot gets headers other than back from an overlay of itself."""
        sources = {edge.source for edge in self._program.edges_to.get(node, ())}
        overlays = {edge.target for edge in self._program.edges_from.get(node, ())}
        return (
            node[0] != "f" or bool(sources - overlays) or any(map(self._target.is_typed, sources))
        )

    def _inflows(self) -> Iterator[tuple[str, Nodes, Site | None]]:
        target, program = self._target, self._program
        supplying = {function.name for function in target.suppliers} if target.inline else set()
        for node in target.typed_nodes:
            for edge in program.edges_to.get(node, ()):
                if not target.is_typed(edge.source):
                    yield node, (edge.source,), edge.call.site if edge.call else None
            for value in program.made_by.get(node, ()):
                untyped = tuple(o for o in value.operands if not target.is_typed(o))
                if value.operation == "cast" and untyped and value.function in supplying:
                    target.usage.placed[value] = None
                elif value.operation in ("cast", "member") and untyped:
                    yield node, untyped, value.site
                elif value.operation == "cast" and (value.constant or 0) >= 4096:
                    message = "a header is placed at a fixed address"
                    target.block("made-from-buffer", value.site, message)
                elif value.operation == "opaque":
                    message = "a header comes from an expression that could not be analysed"
                    target.block("unread-code", value.site, message)
            for call in (call for call in program.result_of.get(node, ()) if call.callee):
                target.needs.definition(call.callee)
                if not program.is_ours(call.callee) and not program.edges_to.get(node):
                    name = plain_name(call.callee)
                    message = f"`{name}` returns a header, and the project does not define it"
                    target.block("unknown-function", call.site, message)

    def _is_ours(self, origin: Origin, found: list[Origin]) -> bool:
        assert origin.call
        target = self._target
        size = size_nodes(target, origin.call)
        measured = target.sizes.near(size)
        if target.type in measured:
            return True
        if origin.call not in self._siblings:
            self._siblings[origin.call] = self._is_sibling(origin.call, measured)
        if self._siblings[origin.call]:
            return not origin.slot and len(found) == 1
        return target.is_sized_by(size) or not origin.slot

    def _is_sibling(self, call: Call, measured: frozenset[str]) -> bool:
        """Whether it is sized as another struct, and used as that one."""
        pointers = {"*" + type_ for type_ in measured if type_[0] == "{"}
        pointers -= {"*" + type_ for type_ in self._prefixes()}
        block = (self._program.block_of(call),)
        copies = nearby(self._program, self._target.needs, block, forward=True, slots=1)
        pointers |= {"*" + view for view in self._target.views if self._holds(view, pointers)}
        return bool(pointers) and any(self._program.type_of(node) in pointers for node in copies)

    def _holds(self, view: str, pointers: set[str]) -> bool:
        members = (field.type for union in self._program.records[view] for field in union.fields)
        return any("*" + member in pointers & self._target.rivals for member in members)

    def _prefixes(self) -> Iterator[str]:
        record = self._target.record
        while len(record.fields) > 1 and (inner := self._program.record(record.fields[0].type)):
            yield inner.type
            record = inner

    def check(self) -> None:
        """Once the uses are known: each conversion must have headers to convert, and no buffers."""
        usage = self._target.usage
        # A pool shows as blocks that serve other things too, or as a cast to its free list.
        may_be_pooled = not usage.allocations or any(
            hazard.code in ("shared-allocation", "overlapping-cast") for hazard in usage.hazards
        )
        for node, sources, site, found in self._conversions:
            others = [origin for origin in found if not self._is_header(origin)]
            mixed = len(others) < len(found)
            wrong = [origin for origin in others if not (mixed and self._is_excused(origin))]
            if wrong and not self._goes_to_supplier(node):
                self._report(site, min(wrong, key=lambda origin: bool(origin.slot)))
                self._suspect(sources)
            elif may_be_pooled:
                self._suspect(sources)

    def _goes_to_supplier(self, node: str) -> bool:
        target = self._target
        copies = flood(self._program, target.needs, (node,), forward=True)
        return target.inline and not set(target.suppliers.values()).isdisjoint(copies)

    def _suspect(self, sources: Nodes) -> None:
        target, roles = self._target, self._program.roles
        for calls in self._origins.calls_behind(sources):
            sized = (call for call in calls if is_allocator_like(target, call))
            call = next(sized, None)
            is_mapped = call and self._program.rule_for(call.callee)
            if call and not roles.allocator_at(call) and not is_mapped:
                self.suspects[call] = None

    def _is_header(self, origin: Origin) -> bool:
        comes_back = origin.kind == "outside" and self._target.usage.returned_untyped
        return comes_back or self._origins.is_header(origin)

    def _is_excused(self, origin: Origin) -> bool:
        """A slot or a parameter may hold other things, which a tag keeps from the conversion."""
        target = self._target
        if origin.kind in ("object", "outside"):
            return True
        if origin.call and origin.kind != "arithmetic":
            measured = target.sizes.near(size_nodes(target, origin.call))
            if target.type in measured:
                return False
            if any(type_[0] == "{" for type_ in measured):
                return True
        return bool(origin.slot) and (
            origin.kind == "literal" or self._has_other_reader(origin.slot)
        )

    def _has_other_reader(self, slot: str) -> bool:
        if slot not in self._other_readers:
            copies = flood(self._program, self._target.needs, (slot,), forward=True)
            self._other_readers[slot] = any(map(self._is_other_use, copies))
        return self._other_readers[slot]

    def _is_other_use(self, node: str) -> bool:
        program, type_ = self._program, self._program.type_of(node)
        if type_ not in ("*void", "i"):
            return not self._target.is_typed(node)
        return any(
            (rule := program.rule_for(call.callee)) is not None
            and index not in rule.ignores
            and not rule.keeps
            for call, index in program.passed_to.get(node, ())
        )

    def _report(self, site: Site | None, origin: Origin) -> None:
        target = self._target
        if origin.kind == "indirect":
            message = "its memory comes from an allocator that is called through a pointer"
            target.block("custom-allocator", origin.site, message)
        elif origin.kind == "allocation":
            message = "this block may become a header, but its size does not say so"
            target.block("made-from-buffer", origin.site, message)
        elif origin.kind == "arithmetic":
            message = f"a header is worked out from {origin.what or 'a place inside another one'}"
            target.block("made-by-arithmetic", origin.site or site, message)
        else:
            message = f"a header is made from {origin.what}, not from an allocation"
            site = site or origin.site
            if site and any(is_inside(function, site) for function in target.suppliers):
                target.usage.hazards[Hazard("made-from-buffer", site, message, IN_BUFFER)] = None
            else:
                target.block("made-from-buffer", site, message)
