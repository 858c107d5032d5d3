"""What a precompiled prefix holds of the project, and its place in each unit's reading."""

import pickle
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from memshift.csource.spans import intersection
from memshift.ir.declarations import Name, Prototype, Record, Symbol
from memshift.ir.functions import Function, Reading
from memshift.ir.ops import Call, FunctionAddress
from memshift.ir.types import Type, completed, structs_in

_Declared = TypeVar("_Declared", Name, Prototype)


class Precompiled:
    def __init__(self, reading: Reading) -> None:
        """Every function in it has been lowered, used or not."""
        self.reading = reading
        self._static = {f.symbol: f for f in reading.functions if f.symbol and f.symbol.path}
        self._waiting: dict[str, set[Type]] = defaultdict(set)
        """By the name of a struct that it leaves incomplete, the types that lead there."""
        fields = (field for record in reading.records for field in record.fields)
        types = {each.type for each in reading.names} | {each.type for each in reading.prototypes}
        for type_ in types | {field.type for field in fields}:
            for struct in (each for each in structs_in(type_) if not each.path):
                self._waiting[struct.name].add(type_)

    def add_to(self, own: Reading) -> None:
        """So that it is what the unit would give by itself."""
        prefix = self.reading
        own.functions += (f for f in prefix.functions if f.symbol not in self._static)
        unused = dict(self._static)
        for function in own.functions:
            own.functions += filter(None, (unused.pop(each, None) for each in _named(function)))
        for function in unused.values():
            own.deferred.setdefault(function.site.path, []).append(function.span)
        for path, spans in prefix.skipped.items():
            own.skipped[path] = intersection(own.skipped.get(path, spans), spans)
        own.outside = tuple(sorted({*own.outside, *prefix.outside}))
        defined = {r.type.name: r.type for r in own.records if not r.type.distinction}
        stale = (type_ for name in defined.keys() & self._waiting for type_ in self._waiting[name])
        types = {type_: completed(type_, defined) for type_ in stale}
        own.names[:0] = _retyped(prefix.names, types)
        own.prototypes[:0] = _retyped(prefix.prototypes, types)
        described = {record.type for record in own.records}
        own.records += (_refitted(r, types) for r in prefix.records if r.type not in described)


def _named(function: Function) -> Iterator[Symbol]:
    for op in function.ops:
        if isinstance(op, Call) and op.callee:
            yield op.callee
        elif isinstance(op, FunctionAddress):
            yield op.symbol


def _retyped(declared: list[_Declared], types: Mapping[Type, Type]) -> list[_Declared]:
    return [
        replace(each, type=types[each.type]) if each.type in types else each for each in declared
    ]


def _refitted(record: Record, types: Mapping[Type, Type]) -> Record:
    if not any(field.type in types for field in record.fields):
        return record
    fields = (replace(field, type=types.get(field.type, field.type)) for field in record.fields)
    return replace(record, fields=tuple(fields))


def save(header: str, reading: Reading) -> None:
    Path(f"{header}.reading").write_bytes(pickle.dumps(reading))


@cache
def load(header: str) -> Precompiled:
    return Precompiled(pickle.loads(Path(f"{header}.reading").read_bytes()))
