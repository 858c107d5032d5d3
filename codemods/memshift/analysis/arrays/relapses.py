"""New code that allocates or frees a converted struct as if it still held its array."""

import re
from collections.abc import Callable, Iterator

from memshift.analysis.arrays.target import Hazard
from memshift.analysis.gather import Gatherer
from memshift.analysis.needs import Need, Needs
from memshift.analysis.program import Program
from memshift.analysis.role_model import callee_name
from memshift.csource.structs import Converted
from memshift.csource.tree import SourceTree
from memshift.facts import Call, Holder, Record, records_in


def find_relapses(
    converted: Converted, gatherer: Gatherer, in_scope: Callable[[str], bool]
) -> list[Hazard]:
    tree = gatherer.tree
    paths = [path for path in sorted(tree.viewers(converted.path)) if in_scope(path)]
    if not paths:
        return []
    names = {name for name in converted.names if name}
    headers = {header for path in paths for header in tree.included_by(path)}
    gatherer.satisfy(Need.within(name, path) for name in names for path in headers)
    while True:
        program = gatherer.program()
        types = _types_of(converted, program)
        needs = Needs(program)
        hazards = list(_hazards(converted, types, program, needs, tree))
        holders = [h for h in program.all(Holder) if types.intersection(records_in(h.type))]
        wanted = {Need.within(holder.name, path) for holder in holders for path in paths}
        if not gatherer.satisfy(wanted | needs.all()):
            return [hazard for hazard in hazards if in_scope(hazard.site.path)]


def _types_of(converted: Converted, program: Program) -> set[str]:
    home = (converted.path, converted.definition)
    return {r.type for r in program.all(Record) if (r.site.path, r.site.offset) == home}


def _hazards(
    converted: Converted, types: set[str], program: Program, needs: Needs, tree: SourceTree
) -> Iterator[Hazard]:
    pointers = {"*" + type_ for type_ in types}
    name, frees_both = converted.name, not _is_inline(converted, tree)
    for call in program.all(Call):
        if call.callee == "free" and frees_both and call.arguments:
            if _is_header(program, call, pointers):
                yield Hazard("old-allocation", call.site, f"`free` leaks the array of a `{name}`")
        elif call.type[0] == "*" and call.type not in pointers and call.callee:
            block = program.local_closure([program.block_of(call)])
            if any(program.type_of(node) in pointers for node in block):
                _ask_for_wrapper(call.callee, program, needs)
                if program.roles.allocator_at(call):
                    message = f"`{callee_name(call)}` gives this `{name}` no array to point at"
                    yield Hazard("old-allocation", call.site, message)


def _ask_for_wrapper(function: str, program: Program, needs: Needs) -> None:
    if needs.first_time(("wrapper", function)) and not function.startswith("memshift_"):
        needs.definition(function)
        for call in program.calls_in.get(function, ()):
            if call.callee and call.type[0] == "*":
                _ask_for_wrapper(call.callee, program, needs)


def _is_header(program: Program, free: Call, pointers: set[str]) -> bool:
    casts = (v for node in free.arguments[0].nodes for v in program.made_by.get(node, ()))
    return any(
        cast.operation == "cast" and program.type_of(operand) in pointers
        for cast in casts
        for operand in cast.operands
    )


def _is_inline(converted: Converted, tree: SourceTree) -> bool:
    stem = re.escape(converted.name.strip("_").encode())
    placed = re.compile(rb"memshift_inline_\w+\(&%b_(object_)?layout" % stem)
    return any(placed.search(tree[path].data) for path in tree.viewers(converted.path))
