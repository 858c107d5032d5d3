"""The host's calls that may give a local argument its size, wherever they are written."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir import ops
from memshift.ir.ops import Call, Value
from memshift.transforms.local_memory import api
from memshift.transforms.local_memory.handles import Context, Handles, Kernel, Place, holds_kernel


@dataclass(frozen=True)
class Case:
    """What a call does for one chain of callers."""

    kernels: set[Kernel]
    index: int | None
    may_be_local: bool


class Setter(NamedTuple):
    body: Body
    call: Call
    cases: list[tuple[Context, Case]]
    kernel: Value
    size: Value
    """As a number, unless it is a `cl::LocalSpaceArg` that was made elsewhere."""


class Escape(NamedTuple):
    """Code that is not seen gets a kernel, and may set its arguments."""

    site: Site
    kernels: set[Kernel]


def setters_in(handles: Handles) -> Iterator[Setter]:
    for body in handles.bodies:
        for call in body.calls:
            name, arguments = api.name_of(call), call.arguments
            sizes = [i for i, value in enumerate(arguments) if api.is_local_size(body.types[value])]
            if name in api.SETTERS and (sizes or len(arguments) == 4):
                cases = handles.cases(body, partial(_case, handles, body, call))
                yield Setter(body, call, cases, arguments[0], _bytes(body, arguments[2]))
            elif api.CALLS_FUNCTOR.fullmatch(name) and sizes:
                called = handles.cases(body, partial(handles.kernels, body, arguments[0]))
                cases = [(context, Case(kernels, None, True)) for context, kernels in called]
                yield Setter(body, call, cases, arguments[0], ops.NOTHING)


def _bytes(body: Body, size: Value) -> Value:
    op = body.definitions.get(size)
    if isinstance(op, Call) and api.name_of(op) in ("cl::Local", "cl::__local"):
        return op.arguments[0]
    return size


def _case(handles: Handles, body: Body, call: Call, context: Context) -> Case:
    """A local argument takes a null pointer and nothing else."""
    kernel, index, _, *value = call.arguments
    atoms = handles.values(body, value[0], context) if value else {0}
    if all(isinstance(each, Place | ops.Text) for each in atoms):
        return Case(set(), None, False)
    return Case(handles.kernels(body, kernel, context), handles.number(body, index, context), True)


def escapes_in(program: Program, handles: Handles) -> Iterator[Escape]:
    for body in handles.bodies:
        for op in body.function.ops:
            if isinstance(op, ops.Opaque) or (isinstance(op, Call) and _is_unseen(program, op)):
                for value in map(body.plain, ops.operands_of(op)):
                    if holds_kernel(body.types[value]):
                        cases = handles.cases(body, partial(handles.kernels, body, value))
                        yield Escape(op.site, set().union(*(kernels for _, kernels in cases)))


def _is_unseen(program: Program, call: Call) -> bool:
    name = api.name_of(call)
    if call.callee in program.functions or name.startswith("std::"):
        return False
    is_known = api.READS_KERNEL.fullmatch(name) or api.SETS_OBJECT.fullmatch(name)
    return not (is_known or name in ("free", "memset", "operator delete"))
