"""The blocks that the project's Python gives to libc's `free`."""

from collections.abc import Iterator, Mapping

from memshift.core.sites import Site
from memshift.flow.graph import Graph
from memshift.ir.ops import Global
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.blockers import Blocker
from memshift.transforms.malloc.family import blocks_in
from memshift.transforms.malloc.slots import Slots
from memshift.transforms.python.freeing import freed_by_python


def python_frees(graph: Graph, slots: Slots, companions: Mapping[str, bytes]) -> Iterator[Blocker]:
    places = freed_by_python(graph.program, companions) if companions else {}
    for origin, site, bits in _ways_to_python(graph, slots, places) if places else ():
        if origin in places:
            message = f"Python frees it with libc, at {places[origin]}"
            yield Blocker(Diagnostic("python-frees", site, message), bits & graph.tokens.starts)


def _ways_to_python(
    graph: Graph, slots: Slots, places: Mapping[str, str]
) -> Iterator[tuple[str, Site, int]]:
    """Each origin as the Python side names it, with what is there."""
    results = [f for f in graph.frames if "r:" + f.body.function.name in places]
    for frame in results:
        function = frame.body.function
        yield "r:" + function.name, function.site, graph.solver[frame.result]
    for frame, store in (each for stores in slots.stores.values() for each in stores):
        bits = graph.solver[frame.base + store.source]
        if not bits & graph.tokens.starts:
            continue
        if store.field:
            yield "f:" + store.field.name, store.site, bits
            continue
        for entry, value, op in slots.origins(frame, store.base):
            if isinstance(op, Global):
                yield "g:" + op.symbol.name, store.site, bits
            elif op is None and value in entry.body.function.parameters:
                yield "p:" + entry.body.function.name, store.site, bits
        if frame.body.parameter_index(frame.body.plain(store.base)) is not None:
            yield "p:" + frame.body.function.name, store.site, bits
        arrays = blocks_in(graph, graph.solver[frame.base + store.base])
        for returning in (each for each in results if graph.solver[each.result] & arrays):
            yield "r:" + returning.body.function.name, store.site, bits
