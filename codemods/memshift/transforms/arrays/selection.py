"""Which structs the user's rules mean."""

import re
from collections.abc import Iterable, Sequence

from memshift.core.errors import MemshiftError
from memshift.core.suggest import suggest
from memshift.csource.structs import Converted
from memshift.csource.tree import SourceTree
from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir.declarations import Record
from memshift.ir.ops import Call, Math, Size
from memshift.ir.types import Array, Integer, Struct, is_untyped, target_of
from memshift.project.array_requests import ArrayRequest
from memshift.project.model import Project
from memshift.transforms.arrays.edits.declaration import FROZEN_SUFFIX
from memshift.transforms.arrays.index import Index

TRAILING = re.compile(rb"\b(\w+)\s*\[\s*[01]?\s*\]\s*;\s*\}")


def candidates(index: Index, tree: SourceTree) -> list[Record]:
    """A record for each struct that ends in `[]`, `[0]` or `[1]`, or is allocated as if so."""
    found = []
    for type_, variants in index.program.records.items():
        own = [
            r
            for r in variants
            if r.last_field and r.site.path in tree and FROZEN_SUFFIX not in r.tag
        ]
        small = [record for record in own if (record.bound or 0) <= 1]
        bodies = index.bodies.get(type_, ())
        if small or (own and any(_stretches(index.program, body, type_) for body in bodies)):
            found.append((small or own)[0])
    return found


def _stretches(program: Program, body: Body, type_: Struct) -> bool:
    """Whether it allocates the struct with a size that is a sum, and not a constant."""
    return any(
        is_untyped(target_of(body.types[call.value]))
        and any(_is_sum(program, body, value) for value in call.arguments)
        and any(target_of(body.types[value]) is type_ for value in body.copies([call.value]))
        for call in body.calls
    )


def _is_sum(program: Program, body: Body, value: int, depth: int = 2) -> bool:
    if not isinstance(body.types[value], Integer) or body.constant(value) is not None:
        return False
    for op in map(body.definitions.get, body.sources(value)):
        callees = program.functions.get(op.callee, ()) if isinstance(op, Call) and op.callee else ()
        results = ((callee, each) for callee in callees if depth for each in callee.returned)
        if isinstance(op, Size) and op.bytes is None:  # as in `offsetof(T, array[n])`
            return True
        if (isinstance(op, Math) and op.operator == "+") or any(
            _is_sum(program, *result, depth - 1) for result in results
        ):
            return True
    return False


def matches(request: ArrayRequest, program: Program, names: dict[Struct, set[str]]) -> list[Record]:
    found = {
        record.type: record
        for type_, own in names.items()
        if request.struct in own
        for record in program.records[type_]
        if record.last_field and record.fields[-1].name == request.field
    }
    return list(found.values())


def is_done(request: ArrayRequest, converted: Converted) -> bool:
    named = request.field == converted.old_field or request.field in converted.field_words
    return named and request.struct in converted.names


def check_new_name(
    request: ArrayRequest, record: Record, program: Program, tree: SourceTree
) -> None:
    name = request.new_name
    if name and name in _members(record, program):
        raise MemshiftError(f"`{request.struct}` already has a field `{name}`")
    if name and (macros := [m for m in tree.macros.named(name.encode()) if m.parameters is None]):
        raise MemshiftError(f"`{name}` is taken: {macros[0].path} defines a macro of that name")


def _members(record: Record, program: Program) -> Iterable[str]:
    for field in record.fields:
        inner = None if field.name.isidentifier() else program.record(field.type)
        yield from _members(inner, program) if inner else [field.name]


def explain_miss(
    request: ArrayRequest, project: Project, program: Program, names: dict[Struct, set[str]],
    problems: Sequence[str],
) -> MemshiftError:  # fmt: skip
    struct, field = request.struct, request.field
    records = [program.records[type_][0] for type_, own in names.items() if struct in own]
    if not records:
        known = {name for own in names.values() for name in own}
        hint = suggest(struct, known) or "".join(f" {problem}." for problem in problems[:1])
        return MemshiftError(f"the project defines no struct `{struct}`.{hint}")
    inside = [record for record in records if project.in_scope(record.site.path)]
    if not inside:
        return MemshiftError(
            f"`{struct}` is defined in {records[0].site.path}, outside the paths given"
        )
    fields = [each.name for each in inside[0].fields]
    if field not in fields and field in _members(inside[0], program):
        return MemshiftError(f"`{field}` is in an anonymous member of `{struct}`, not at its end")
    if field not in fields:
        fields = list(_members(inside[0], program))
        hint = suggest(field, fields) or f" Its fields are {', '.join(fields)}."
        return MemshiftError(f"`{struct}` has no field `{field}`.{hint}")
    if field != fields[-1]:
        return MemshiftError(f"`{field}` is not the last field of `{struct}`: `{fields[-1]}` is")
    if isinstance(inside[0].fields[-1].type, Array):
        return MemshiftError(f"`{struct}.{field}` has its bound from a typedef: write it out")
    return MemshiftError(f"`{struct}.{field}` is not declared as an array")


def trailing_arrays_in_text(tree: SourceTree) -> list[tuple[str, int]]:
    """Where a struct seems to end in one, so that those under an inactive `#if` are found too."""
    return [
        (path, match.start(1))
        for path, text in tree.texts.items()
        for match in TRAILING.finditer(text.code)
        if not text.directive_at(match.start())
    ]
