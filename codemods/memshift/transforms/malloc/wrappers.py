"""A copy of one of the project's allocating wrappers, for the calls that need another heap."""

import re
from collections.abc import Iterable, Iterator, Sequence

from memshift.analysis.allocators.scene import Scene
from memshift.analysis.arrays.target import Hazard
from memshift.core.model import Edit
from memshift.csource.text import SourceText
from memshift.facts import Call, Function, plain_name


def obstacle_to_twin(scene: Scene, calls: Sequence[Call]) -> Hazard | None:
    """`calls` lead from the outermost wrapper's caller down to the allocation."""
    for call in calls[1:]:
        if problem := _problem(scene, call.function):
            name = plain_name(call.function)
            message = f"`{name}` also allocates for other calls, and cannot be copied: {problem}"
            return Hazard("shared-wrapper", calls[0].site, message)
        if call.site.in_macro or not call.callee:
            message = (
                f"`{plain_name(call.function)}` also allocates for other calls, and does so "
                "through a macro or a pointer"
            )
            return Hazard("shared-wrapper", calls[0].site, message)
    return None


def _problem(scene: Scene, function: str) -> str:
    definitions = {definition.site: definition for definition in scene.program.functions[function]}
    definition, *others = definitions.values()
    site, (start, end) = definition.site, definition.span
    if others:
        return "it has several definitions"
    if site.in_macro or site.path not in scene.tree or scene.tree[site.path].code[end - 1] != 125:
        return "a macro defines it"
    text = scene.tree[site.path]
    if scene.is_kept(site.path, site.offset):
        return "it is to be left alone"
    declared = {each.path for each in scene.program.declared.get(function, ())} | {site.path}
    if not declared.isdisjoint(scene.project.public_headers):
        return "a public header declares it"
    if any(text.occurrences(b"static", site.offset, end)):
        return "it has static variables"
    keywords = [directive.keyword for directive in text.directives_in(start, end)]
    if sum(k.startswith(b"if") for k in keywords) != keywords.count(b"endif"):
        return "an `#if` cuts through it"
    uses = (use for use in scene.family.uses if use.function == function)
    return "it frees through a macro" if any(use.site.in_macro for use in uses) else ""


def twin_edits(scene: Scene, function: str, twin: str, inside: Iterable[Edit]) -> list[Edit]:
    """Its definition after the original's, and a prototype after each of the original's."""
    definition = scene.program.functions[function][0]
    text, name = scene.tree[definition.site.path], plain_name(function).encode()
    start, end = definition.span
    renamed = Edit(
        text.path, definition.site.offset, definition.site.offset + len(name), twin.encode()
    )
    copy = _spliced(text, start, end, [renamed, *inside])
    place = end if text.code[end : text.line_end(end)].strip() else text.line_end(end)
    edits = [Edit(text.path, place, place, b"\n\n" + copy)]
    for other, offset, (first, last) in _prototypes(scene, function, definition):
        copy = _spliced(other, first, last, [Edit("", offset, offset + len(name), twin.encode())])
        place = last if other.code[last : other.line_end(last)].strip() else other.line_end(last)
        edits.append(Edit(other.path, place, place, b"\n" + copy))
    return edits


def _spliced(text: SourceText, start: int, end: int, edits: Iterable[Edit]) -> bytes:
    pieces, position = [], start
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
        pieces += [text.data[position : edit.start], edit.text]
        position = edit.end
    return b"".join([*pieces, text.data[position:end]]).replace(b"\r\n", b"\n")


def _prototypes(
    scene: Scene, function: str, definition: Function
) -> Iterator[tuple[SourceText, int, tuple[int, int]]]:
    name = plain_name(function).encode()
    paths = {declared.path for declared in scene.program.declared.get(function, ())}
    for path in sorted((paths | {definition.site.path}) & scene.tree.texts.keys()):
        text = scene.tree[path]
        for offset in text.occurrences(name):
            opener = text.token_at(offset + len(name))
            closer = text.closing(opener) if opener.text == b"(" else None
            rest = re.compile(rb"[^;{}#]*;").match(text.code, closer.end) if closer else None
            if not rest or text.directive_at(offset):
                continue
            before = max(text.code.rfind(mark, 0, offset) for mark in (b";", b"{", b"}")) + 1
            before = max([before, *(d.end for d in text.directives_in(0, offset)[-1:])])
            head = text.code[before:offset]
            if re.search(rb"\b(?:void|char)\b[\w\s]*\*[\w\s]*$", head) and b"=" not in head:
                yield text, offset, (offset - len(head.lstrip()), rest.end())
