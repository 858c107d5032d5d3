"""Which allocations the user asked for: by path, by function and by element type."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from memshift.analysis.allocators.family import FamilyUse
from memshift.analysis.allocators.scene import Scene
from memshift.core.model import Placement
from memshift.facts import Call, Site, Value, plain_name
from memshift.project.config import PathTable

_FLOATS = {"f4": "float", "f8": "double", "f16": "long double"}


class Request(NamedTuple):
    """A call of a wrapper, and the wrappers' own calls through which it reaches an allocation."""

    call: Call
    inner: tuple[Call, ...]
    placement: Placement | None


def placement_at(scene: Scene, site: Site, function: str, types: set[str]) -> Placement | None:
    project = scene.project
    if not project.in_scope(site.path):
        return None
    return project.settings.for_allocation(site.path, plain_name(function), types)


def placement_of(scene: Scene, use: FamilyUse) -> Placement | None:
    types = {name for call in use.calls for name in element_types(scene, call, use.name)}
    return placement_at(scene, use.site, use.function, types)


def element_types(scene: Scene, call: Call, allocator: str = "") -> set[str]:
    """What the result is converted to point at; failing that, what its size measures."""
    if allocator in ("strdup", "strndup"):
        return {"char"}
    program = scene.program
    stores = allocator == "posix_memalign" and call.type[0] == "i"
    if stores:
        outputs = [node for argument in call.arguments[:1] for node in argument.nodes]
        addresses = [value for node in outputs for value in _behind(scene, node, ("cast",))]
        starts = [value.detail for value in addresses if value.operation in ("object", "member")]
    else:
        starts = [call.node]
    names: set[str] = set()
    for node in program.local_closure(filter(None, starts)):
        names |= _names_of(program.type_of(node)[1:])
        for value in program.made_by.get(node, ()):
            names.update(value.detail.split("|") if value.operation == "cast" else ())
    names -= {"void", ""}
    if names and not stores:
        return names
    for node in (node for argument in call.arguments for node in argument.nodes):
        for value in _behind(scene, node, ("math",)):
            if value.operation == "size":
                names |= _names_of(value.detail) | _measured_text(scene, value.site)
    return names


def named_types(scene: Scene) -> set[str]:
    """Every element type that any part of the settings narrows the rule to."""
    return {name for layer in _layers(scene) for name in layer.malloc_types or ()}


def named_functions(scene: Scene) -> set[str]:
    return {glob for layer in _layers(scene) for glob in layer.malloc_functions or ()}


def _layers(scene: Scene) -> tuple[PathTable, ...]:
    settings = scene.project.settings
    return (settings.command_line, settings.config, *settings.config.paths.values())


def later_types(scene: Scene, pointers: Iterable[str]) -> list[set[str]]:
    """The names of each element type that an untyped block comes to have."""
    casts = [value for value in scene.program.all(Value) if value.operation == "cast"]
    return [
        _names_of(pointer[1:]).union(*(v.detail.split("|") for v in casts if v.type == pointer))
        for pointer in sorted(pointers)
        if pointer[0] == "*" and pointer != "*void"
    ]


def _names_of(type_: str) -> set[str]:
    return {plain_name(type_)} if type_[:1] == "{" else {_FLOATS.get(type_, "")} - {""}


def _behind(scene: Scene, start: str, through: tuple[str, ...]) -> Iterator[Value]:
    program, seen, pending = scene.program, {start}, [start]
    while pending:
        node = pending.pop()
        following = [e.source for e in program.edges_to.get(node, ()) if e.source[0] in "lt"]
        for value in program.made_by.get(node, ()):
            yield value
            following += value.operands if value.operation in through else ()
        pending += set(following) - seen
        seen.update(following)


def _measured_text(scene: Scene, site: Site) -> set[str]:
    text = scene.tree.texts.get(site.spelled_path)
    opener = text.token_at(text.token_at(site.spelled_offset).end) if text else None
    closer = text.closing(opener) if text and opener and opener.text == b"(" else None
    if not (text and opener and closer):
        return set()
    return {text.code[opener.end : closer.start].decode(errors="replace")}


def is_wrapped(scene: Scene, call: Call) -> bool:
    """Whether the function around an allocation only gets memory for its callers."""
    program, result = scene.program, "r:" + call.function
    role = program.roles.allocator(call.function) if call.function else None
    if role:
        return call in role.inner
    copies = program.local_closure([call.node])
    if program.type_of(result) != "*void":
        # Before C89, `char *` was the pointer to anything. One that gets filled is a string.
        takers = {taker.callee for node in copies for taker, _ in program.passed_to.get(node, ())}
        if program.type_of(result) != "*i1" or takers - {"memset", "bzero"}:
            return False
    uses = {value.operation for node in copies for value in program.used_in.get(node, ())}
    if uses - {"cast", "test"} or any(program.edges_to.get("*" + node) for node in copies):
        return False
    return any(edge.source in copies for edge in program.edges_to.get(result, ()))


def requests_through(scene: Scene, call: Call, inner: tuple[Call, ...] = ()) -> Iterator[Request]:
    """The calls of the wrappers around an allocation, outward until one is asked for."""
    path = (call, *inner)
    if not is_wrapped(scene, call):
        return
    for outer in dict.fromkeys(scene.program.calls_to.get(call.function, ())):
        if any(outer.function == each.function for each in path):
            continue
        types = element_types(scene, outer, scene.program.library_name(path[-1].callee))
        placement = placement_at(scene, outer.site, outer.function, types)
        further = [] if placement else list(requests_through(scene, outer, path))
        yield from further or [Request(outer, path, placement)]
