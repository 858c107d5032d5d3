"""Look-ups over the whole program that every struct shares, so that none has to scan it."""

import re
from collections import defaultdict
from functools import cache, cached_property

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.flow.roles import callee_name
from memshift.flow.summaries import Summaries
from memshift.ir.declarations import Name, Record, Symbol
from memshift.ir.functions import Function
from memshift.ir.layout_uses import FieldUse, Measure
from memshift.ir.ops import Call, Cast, Global, Load, Member, Store
from memshift.ir.types import Struct, Type, element_of, structs_in, target_of

Slot = tuple[Struct, str] | Symbol
"""A field, or a variable with static storage."""


def slot_of(body: Body, op: Load | Store | Member) -> Slot | None:
    if op.field:
        return op.field.owner, op.field.name
    variable = body.definitions.get(op.base)
    return variable.symbol if isinstance(variable, Global) else None


class Index:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.calls_named = cache(self._calls_named)

    def _calls_named(self, pattern: re.Pattern[str]) -> list[tuple[Body, Call]]:
        calls = ((body, call) for body in self.program.bodies for call in body.calls)
        return [(body, call) for body, call in calls if pattern.search(callee_name(call))]

    @cached_property
    def summaries(self) -> Summaries:
        return Summaries(self.program)

    @cached_property
    def cxx_functions(self) -> list[Function]:
        return [body.function for body in self.program.bodies if body.function.needs_cxx]

    @cached_property
    def calls_cxx(self) -> bool:
        return any(not symbol.is_c or "::" in symbol.name for symbol in self.program.calls_to)

    @cached_property
    def cxx_symbols(self) -> dict[str, set[Symbol]]:
        """The project's C++ functions, by name."""
        found: dict[str, set[Symbol]] = defaultdict(set)
        for symbol in (*self.program.functions, *self.program.prototypes):
            if not (symbol.is_c or symbol.is_method):
                found[symbol.name].add(symbol)
        return found

    @cached_property
    def names(self) -> dict[Type, list[Name]]:
        """The typedefs and variables whose type involves each struct."""
        found: dict[Type, list[Name]] = defaultdict(list)
        for name in self.program.names:
            for struct in structs_in(self.program.resolve(name.type)):
                found[struct].append(name)
        return dict(found)

    @cached_property
    def functions(self) -> dict[Type, list[tuple[Symbol, str]]]:
        """The functions that take or return each struct, with a file that declares them."""
        found: dict[Type, list[tuple[Symbol, str]]] = defaultdict(list)
        for symbol, prototypes in self.program.prototypes.items():
            for struct in structs_in(self.program.resolve(prototypes[0].type)):
                found[struct] += [(symbol, each.path) for each in prototypes]
        return dict(found)

    @cached_property
    def holders(self) -> dict[Type, list[tuple[Record, str, Type]]]:
        """The fields whose type involves each struct."""
        found: dict[Type, list[tuple[Record, str, Type]]] = defaultdict(list)
        for record in (each for variants in self.program.records.values() for each in variants):
            for field in record.fields:
                type_ = self.program.resolve(field.type)
                for struct in structs_in(type_):
                    found[struct].append((record, field.name, type_))
        return dict(found)

    def embedders(self, type_: Type) -> list[Record]:
        return [r for r, _, held in self.holders.get(type_, ()) if element_of(held) is type_]

    @cached_property
    def bodies(self) -> dict[Type | None, list[Body]]:
        """The functions that have a pointer to each type."""
        found: dict[Type | None, list[Body]] = defaultdict(list)
        for body in self.program.bodies:
            for type_ in set(body.types):
                found[target_of(type_)].append(body)
        return dict(found)

    @cached_property
    def slots(self) -> dict[Slot, dict[Body, list[Load | Store | Member]]]:
        """What each function does with each, in order."""
        found: dict[Slot, dict[Body, list[Load | Store | Member]]] = defaultdict(dict)
        for body in self.program.bodies:
            for op in body.function.ops:
                if isinstance(op, (Load, Store, Member)) and (slot := slot_of(body, op)):
                    found[slot].setdefault(body, []).append(op)
        return found

    @cached_property
    def casts_of_numbers(self) -> list[tuple[Body, Cast]]:
        """To pointers. Null is left out."""
        return [
            (body, op)
            for body in self.program.bodies
            for op in body.function.ops
            if isinstance(op, Cast) and op.operand not in body.function.constants
            if target_of(body.types[op.value]) and not target_of(body.types[op.operand])
        ]

    @cached_property
    def measures_at(self) -> dict[Site, list[Measure]]:
        found: dict[Site, list[Measure]] = defaultdict(list)
        for measure in self.program.layout_uses(Measure):
            found[measure.site].append(measure)
        return dict(found)

    @cached_property
    def calls_at(self) -> dict[Site, list[Call]]:
        """Text that parses somewhere is not judged by a parse with errors, such as C as C++."""
        sound: dict[Site, list[Call]] = defaultdict(list)
        garbled: dict[Site, list[Call]] = defaultdict(list)
        for body in self.program.bodies:
            for call in body.calls:
                (garbled if body.function.problem else sound)[call.site].append(call)
        return {**garbled, **sound}

    @cached_property
    def called_by_use(self) -> dict[tuple[str, int], set[tuple[str, int]]]:
        """For each place in the code, where the names that it calls are spelled."""
        found = defaultdict(set)
        for site in self.calls_at:
            found[site.path, site.offset].add((site.spelled_path, site.spelled_offset))
        return dict(found)

    @cached_property
    def field_uses_at(self) -> dict[Site, list[FieldUse]]:
        """One token names fields of several structs if a macro or a template repeats it."""
        found: dict[Site, list[FieldUse]] = defaultdict(list)
        for use in self.program.layout_uses(FieldUse):
            found[use.site].append(use)
        for op in (op for body in self.program.bodies for op in body.function.ops):
            if not isinstance(op, (Load, Store, Member)) or not op.field or op.field.trailing:
                continue
            if op.site in found:
                found[op.site].append(FieldUse(op.field.owner, op.field.name, op.site, "element"))
        return dict(found)
