"""Which struct types can be views of the same bytes."""

from functools import cached_property

from memshift.analysis.program import Program
from memshift.facts import Record, Value, plain_name, stored_type


class Records:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._starts: dict[str, frozenset[str]] = {}

    def related(self, one: str, other: str) -> bool:
        """Whether a pointer to one could rightly be used as a pointer to the other."""
        first, second = self._program.record(one), self._program.record(other)
        if not first or not second or plain_name(one) == plain_name(other):
            return True
        if not self._starting(one).isdisjoint(self._starting(other)):
            return True
        leading = zip(first.fields[:1], second.fields[:1], strict=False)
        return any(a.name == b.name for a, b in leading) or (one, other) in self._cast_pairs

    def is_overlaid(self, type_: str) -> bool:
        """Whether its fields may be written under other names."""
        return type_ in self._overlaid

    @cached_property
    def recoveries(self) -> dict[str, list[Value]]:
        """By pointer type, the casts that make one by stepping back or from an integer."""
        program = self._program
        found: dict[str, list[Value]] = {}
        for value in program.all(Value):
            makes_struct = value.operation == "cast" and value.type[:2] == "*{"
            if makes_struct and any(map(self._is_computed, value.operands)):
                found.setdefault(value.type, []).append(value)
        return found

    def _is_computed(self, node: str) -> bool:
        return self._program.type_of(node)[0] == "i" or any(
            (maker.operation, maker.detail) == ("shift", "-")
            or (maker.operation == "cast" and any(map(self._is_computed, maker.operands)))
            for maker in self._program.made_by.get(node, ())
        )

    def _starting(self, type_: str) -> frozenset[str]:
        """The type, and the structs that lie at its own address."""
        if type_ not in self._starts:
            record = self._program.record(type_)
            inner = (stored_type(f.type) for f in (record.fields if record else ()) if not f.offset)
            nested = (self._starting(each) for each in inner if each[0] == "{")
            self._starts[type_] = frozenset((type_,)).union(*nested)
        return self._starts[type_]

    @cached_property
    def _cast_pairs(self) -> set[tuple[str, str]]:
        program = self._program
        pairs = {
            (program.type_of(operand)[1:], value.type[1:])
            for value in program.all(Value)
            if value.operation == "cast" and value.type[:2] == "*{"
            for operand in value.operands
            if program.type_of(operand)[:2] == "*{"
        }
        return pairs | {(other, one) for one, other in pairs}

    @cached_property
    def _overlaid(self) -> set[str]:
        found = {one for one, _ in self._cast_pairs}
        found |= {record.type for record in self._program.all(Record) if record.is_union}
        pending = list(found)
        while pending:
            record = self._program.record(pending.pop())
            fresh = (
                {stored_type(field.type) for field in record.fields} - found if record else set()
            )
            found |= fresh
            pending += fresh
        return found
