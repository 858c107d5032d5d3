"""Structs that seem to end in an array, and that the parser could not lay out."""

from collections.abc import Iterator

from memshift.csource.structs import definition_at
from memshift.flow.analysis import Analysis
from memshift.transforms.arrays.selection import TRAILING
from memshift.transforms.diagnostics import Diagnostic


def broken_definitions(analysis: Analysis) -> Iterator[Diagnostic]:
    """They are no candidates, so without a note a scan would seem to have found nothing."""
    program, project, tree = analysis.program, analysis.project, analysis.tree
    sites = {record.site for type_ in program.broken_structs for record in program.records[type_]}
    problems = [problem for reading in analysis.readings.values() for problem in reading.problems]
    for site in sites:
        is_wanted = project.in_scope(site.path) and not project.settings.excludes(site.path)
        if site.in_macro or site.path not in tree or not is_wanted:
            continue
        definition = definition_at(tree, site.path, site.offset)
        if definition is None:
            continue
        start, end = definition.opener.start, definition.closer.end
        if not any(m.end() == end for m in TRAILING.finditer(tree[site.path].code, start, end)):
            continue
        errors = (p.message for p in problems if p.path == site.path and start <= p.offset < end)
        cause = next(errors, "a member's type has errors")
        message = f"`{definition.name}` may end in a trailing array, but does not parse: {cause}"
        yield Diagnostic("unread-struct", site, message)
