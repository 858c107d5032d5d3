"""Text that copies or passes a whole struct names no block, yet takes its blocks to another object.

That matters where outside code is given a member, since only some objects are seen to get there.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from memshift.core.sites import Span
from memshift.flow.coverage.needs import Need
from memshift.flow.graph import Graph
from memshift.ir.declarations import Field
from memshift.ir.ops import Global, Local
from memshift.ir.types import Struct, Type, structs_in
from memshift.transforms.malloc.slots import Slots


class Instances:
    def __init__(self, graph: Graph, slots: Slots) -> None:
        self._graph, self._program, self._slots = graph, graph.program, slots

    def needs(self) -> dict[Need, set[Field]]:
        """The names of such structs and their objects, each with the members that go outside."""
        behind: dict[Struct, set[Field]] = defaultdict(set)
        for field in self._in_doubt():
            for struct in self._leading_to(field.owner):
                behind[struct].add(field)
        found: dict[Need, set[Field]] = defaultdict(set)
        for word, path, span, type_ in self._names() if behind else ():
            for struct in structs_in(self._program.resolve(type_)) & behind.keys() if word else ():
                need = Need(word.encode(errors="surrogateescape"), "maybe-object", path, span)
                found[need] |= behind[struct]
        return found

    def _in_doubt(self) -> set[Field]:
        """Those that hold a block in some object, which is not seen to go outside with them."""
        found = set()
        for exit_ in self._graph.exits:
            if exit_.frame and exit_.call and exit_.way in ("argument", "freed", "callback"):
                seen = self._graph.solver[exit_.value.node]
                for value in exit_.call.arguments:
                    if exit_.through or exit_.frame.base + value == exit_.value.node:
                        held = self._slots.members_behind(exit_.frame, value, bool(exit_.through))
                        found |= {field for _, field, blocks in held if blocks & ~seen}
        return found

    def _leading_to(self, struct: Struct) -> list[Struct]:
        found = [struct]
        for each in found:
            found += self._holders[each].difference(found)
        return found

    @cached_property
    def _holders(self) -> dict[Struct, set[Struct]]:
        found: dict[Struct, set[Struct]] = defaultdict(set)
        for outer, records in self._program.records.items():
            for field in (field for record in records for field in record.fields):
                for inner in structs_in(self._program.resolve(field.type)):
                    found[inner].add(outer)
        return found

    def _names(self) -> Iterator[tuple[str, str, Span | None, Type]]:
        yield from ((each.name, each.path, None, each) for each in self._program.records)
        yield from ((each.word, each.path, None, each.type) for each in self._program.names)
        for body in self._program.bodies:
            function = body.function
            values = [(name, value) for name, value, _ in function.variables]
            values += zip(function.parameter_names, function.parameters, strict=False)
            own = [(name, body.types[value]) for name, value in values]
            own += [(op.name, op.type) for op in function.ops if isinstance(op, Local)]
            statics = (op for op in function.ops if isinstance(op, Global) and op.symbol.scope)
            own += [(op.symbol.name, op.type) for op in statics]
            yield from ((name, function.site.path, function.span, type_) for name, type_ in own)
            if function.symbol:
                yield function.name, function.symbol.path, None, function.result
