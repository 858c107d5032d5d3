"""New code that allocates or frees a converted struct as if it still held its array."""

import re
from collections.abc import Iterator

from memshift.csource.structs import Converted
from memshift.csource.tree import SourceTree
from memshift.flow.analysis import Analysis
from memshift.flow.bodies import Body
from memshift.flow.coverage.needs import Need
from memshift.flow.roles import callee_name
from memshift.ir.types import Pointer, Type
from memshift.transforms.arrays.index import Index
from memshift.transforms.diagnostics import Diagnostic


def find_relapses(converted: Converted, analysis: Analysis, index: Index) -> list[Diagnostic]:
    tree, in_scope = analysis.tree, analysis.project.in_scope
    home = (converted.path, converted.definition)
    types = (
        type_
        for type_, variants in index.program.records.items()
        if type_.path == converted.path
        if any((record.site.path, record.site.offset) == home for record in variants)
    )
    frees_both = not _is_inline(converted, tree)
    return [
        diagnostic
        for type_ in types
        for body in index.bodies.get(type_, ())
        for diagnostic in _relapses(converted.name, Pointer(type_), body, index, frees_both)
        if diagnostic.site.path in tree and in_scope(diagnostic.site.path)
    ]


def words_of_converted(analysis: Analysis) -> set[Need]:
    """What has to be read, in any configuration, before relapses are looked for."""
    return {
        Need(name.encode(), "hint", converted.path)
        for converted in analysis.converted
        for name in converted.names
        if name
    }


def _relapses(
    name: str, pointer: Type, body: Body, index: Index, frees_both: bool
) -> Iterator[Diagnostic]:
    def is_object(value: int) -> bool:
        return body.types[value] is pointer

    for call in (call for call in body.calls if call.callee):
        if index.program.library_name(call.callee) == "free" and frees_both and call.arguments:
            if any(map(is_object, body.sources(call.arguments[0], is_object))):
                message = f"`free` leaks the array of a `{name}`"
                yield Diagnostic("old-allocation", call.site, message)
        elif isinstance(body.types[call.value], Pointer) and not is_object(call.value):
            role = index.summaries.allocator_at(body, call)
            names = (callee_name(each) for each in (call, *role.inner)) if role else ()
            is_twin = any(each.startswith("memshift_object_") for each in names)
            if role and not is_twin and any(map(is_object, body.copies([call.value]))):
                message = f"`{callee_name(call)}` gives this `{name}` no array to point at"
                yield Diagnostic("old-allocation", call.site, message)


def _is_inline(converted: Converted, tree: SourceTree) -> bool:
    stem = re.escape(converted.name.strip("_").encode())
    placed = re.compile(rb"memshift_inline_\w+\(&%b_(object_)?layout" % stem)
    return any(placed.search(tree[path].data) for path in tree.viewers(converted.path))
