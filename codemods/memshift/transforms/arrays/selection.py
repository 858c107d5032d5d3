"""Which structs the user's rules mean."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from memshift.analysis.program import Program
from memshift.core.errors import MemshiftError
from memshift.core.suggest import suggest
from memshift.csource.structs import Converted
from memshift.csource.tree import SourceTree
from memshift.facts import Call, Holder, Record, plain_name
from memshift.project.array_requests import ArrayRequest
from memshift.project.model import Project
from memshift.transforms.arrays.declaration import FROZEN_SUFFIX

_TRAILING = re.compile(rb"\b(\w+)\s*\[\s*[01]?\s*\]\s*;\s*\}")


def names_of_records(program: Program, tree: SourceTree) -> dict[str, set[str]]:
    """The tag and typedefs of each of the project's structs."""
    names: dict[str, set[str]] = {}
    by_tag: dict[str, list[str]] = defaultdict(list)
    for record in program.all(Record):
        if record.site.path in tree and not record.is_union:
            own = plain_name(record.type).partition("<")[0]
            names[record.type] = {own} if own else set()
            by_tag["{" + own + "@"].append(record.type)
    for holder in program.all(Holder):
        for type_ in by_tag.get(holder.type, [holder.type]) if holder.kind == "typedef" else ():
            names.get(type_, set()).add(holder.name)
        if holder.kind == "typedef" and holder.type.startswith("*{<"):  # its only name
            names.get(holder.type[1:], set()).add(holder.name)
    return names


def candidates(program: Program, tree: SourceTree) -> list[Record]:
    """A record for each struct that ends in `[]`, `[0]` or `[1]`, or is allocated as if so."""
    stretched = set(_stretched(program))
    found: dict[str, Record] = {}
    for record in program.all(Record):
        is_ours = record.site.path in tree and FROZEN_SUFFIX not in record.tag
        if is_ours and record.last_field and ((record.bound or 0) <= 1 or record.type in stretched):
            found.setdefault(record.type, record)
    return list(found.values())


def _stretched(program: Program) -> Iterator[str]:
    """The types that are allocated with a size that is a sum, and not a constant."""
    for call in program.all(Call):
        if call.type not in ("*void", "*i1") and not program.roles.allocator_at(call):
            continue
        sizes = (a for a in call.arguments if a.type[0] == "i" and a.constant is None)
        nodes = _copied_from(program, (node for size in sizes for node in size.nodes))
        if any(value.detail == "+" for node in nodes for value in program.made_by.get(node, ())):
            yield from (program.type_of(node)[1:] for node in program.local_closure([call.node]))


def _copied_from(program: Program, nodes: Iterable[str]) -> set[str]:
    """Through locals, and through the results of functions."""
    found = set(nodes)
    pending = list(found)
    while pending:
        sources = {edge.source for edge in program.edges_to.get(pending.pop(), ())}
        pending += (fresh := {node for node in sources - found if node[0] in "ltr"})
        found |= fresh
    return found


def matches(request: ArrayRequest, program: Program, names: dict[str, set[str]]) -> list[Record]:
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
    request: ArrayRequest, project: Project, program: Program, names: dict[str, set[str]],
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
    if inside[0].fields[-1].type[0] == "[":
        return MemshiftError(f"`{struct}.{field}` has its bound from a typedef: write it out")
    return MemshiftError(f"`{struct}.{field}` is not declared as an array")


def trailing_arrays_in_text(tree: SourceTree) -> list[tuple[str, int]]:
    """Where a struct seems to end in one, so that those under an inactive `#if` are found too."""
    return [
        (path, match.start(1))
        for path, text in tree.texts.items()
        for match in _TRAILING.finditer(text.code)
        if not text.directive_at(match.start())
    ]
