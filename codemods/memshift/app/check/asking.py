"""What `check` asks of the rules, when it is given only some of the project's files."""

import re
from collections.abc import Iterator
from dataclasses import replace

from memshift.csource.shifts import markers_in
from memshift.csource.structs import converted_arrays
from memshift.csource.text import SourceText
from memshift.csource.tree import SourceTree
from memshift.project.array_requests import ArrayRequest
from memshift.project.model import Project

_ENDS_IN_OPERATOR = re.compile(rb"(?:\w|->\s*|\.\s*)\Z")
_LONGEST_GAP = 8


def has_converted_structs(project: Project) -> bool:
    tree = SourceTree(project.root, project.sources)
    return any(converted_arrays(tree)) or any(markers_in(tree))


def is_settled_by_tokens(project: Project) -> bool:
    """Whether no rule can find a fault in the files, so that nothing needs parsing."""
    settings = project.settings
    wider = (settings.arrays, settings.all_arrays, settings.kernel_rules, settings.names_data)
    if any(wider) or settings.names_types or "." in project.scope:
        return False
    from memshift.app.check.heap_words import names_the_heap

    return not names_the_heap(project)


def question_for(project: Project) -> Project:
    """The project to plan. Its scope may be wider, and what lies outside the files is dropped."""
    if "." in project.scope:
        return project
    asked = _without_arrays_elsewhere(project) if project.settings.arrays else project
    if not project.settings.malloc:
        return asked
    if project.settings.names_data or project.settings.names_types:
        return replace(asked, scope=(".",))  # a field's paths lead through any file
    # A new `free` in these files may take a block that another file has from the USM heap.
    moved = (path for path, text in project.sources.items() if b"memshift_usm_" in text)
    return replace(asked, scope=tuple(dict.fromkeys((*asked.scope, *moved))))


def _without_arrays_elsewhere(project: Project) -> Project:
    """A hook names the same arrays whichever files it is given, so that is no mistake here."""
    from memshift.transforms.arrays.selection import is_done

    done = list(converted_arrays(SourceTree(project.root, project.sources)))
    requests, scope = [], dict.fromkeys(project.scope)
    for request in project.settings.arrays:
        homes = list(_declaring(project, request))
        is_settled = not homes and any(is_done(request, converted) for converted in done)
        if any(map(project.in_scope, homes)) or not (homes or is_settled):
            requests.append(request)
            scope |= dict.fromkeys(homes)
    settings = replace(project.settings, arrays=tuple(requests))
    return replace(project, scope=tuple(scope), settings=settings)


def _declaring(project: Project, request: ArrayRequest) -> Iterator[str]:
    """The files that declare the field: before a bracket, or as a pointer beside the struct."""
    field = request.field.encode()
    before_bracket = re.compile(re.escape(field) + rb"\s*\[")
    as_pointer = re.compile(rb"\*\s*%b\s*[;,][^{}]*\}" % re.escape(field))
    for path, data in project.sources.items():
        text = SourceText(path, data)
        may_be_carved = request.struct.encode() in data and b"memshift: was" not in data
        if may_be_carved and as_pointer.search(data):
            yield path
        for found in before_bracket.finditer(data):
            start = found.start()
            is_access = _ENDS_IN_OPERATOR.search(data, max(0, start - _LONGEST_GAP), start)
            if not is_access and text.code.startswith(field, start):
                yield path
                break
