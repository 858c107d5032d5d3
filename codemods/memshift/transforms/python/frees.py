"""The pointers that Python gives to libc's `free` or `realloc`."""

from collections.abc import Iterator

import libcst as cst

from memshift.transforms.python.c_side import Interface
from memshift.transforms.python.calls import DEFERRING
from memshift.transforms.python.flow import Flow
from memshift.transforms.python.foreign import LIBC_RELEASES
from memshift.transforms.python.index import PythonIndex
from memshift.transforms.python.solver import solve
from memshift.transforms.python.syntax import argument
from memshift.transforms.python.values import Data, Symbol


def freed_expressions(flow: Flow) -> Iterator[cst.BaseExpression]:
    for call in flow.nodes(cst.Call):
        pairs = [(call.func, argument(call, 0))]
        for name in flow.callees(call):
            if name == "ffi.gc":
                pairs.append((argument(call, 1) or call, argument(call, 0)))
            elif name in DEFERRING:
                at = DEFERRING[name]
                pairs.append((argument(call, at) or call, argument(call, at + 1)))
        for function, freed in pairs:
            names = {symbol.name for symbol in flow.of_kind(function, Symbol)}
            if freed and any(_is_libcs(flow, name) for name in names):
                yield freed


def _is_libcs(flow: Flow, name: str) -> bool:
    return name in LIBC_RELEASES and not flow.foreign.interface.defines(name)


def freed_origins(index: PythonIndex, interface: Interface, paths: list[str]) -> dict[str, str]:
    flow = Flow(index, interface)
    callers = index.reaching(index.mentioning(set(interface.functions)), set(paths))
    for path in (*paths, *callers):
        flow.load(path)
    solve(flow)
    found: dict[str, str] = {}
    doubtful = list(flow.broken)
    for node in freed_expressions(flow):
        file = flow.file(node)
        line = file.data.count(b"\n", 0, file.span(node)[0]) + 1
        origins = {
            each.origin.lstrip("*") if isinstance(each, Data) else "" for each in flow.read(node)
        }
        found |= dict.fromkeys(origins - {""}, f"{file.path}:{line}")
        doubtful += [file.path] * ("" in origins)
    # What a file frees may be the result of any function that it names.
    for path in doubtful:
        for name in index.words(path) & interface.functions.keys():
            found |= {origin: found.get(origin, path) for origin in ("r:" + name, "p:" + name)}
    return found
