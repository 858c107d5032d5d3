"""What OpenCL's C API and its C++ bindings do with a kernel."""

import re
from collections.abc import Hashable

from memshift.flow.bodies import Body
from memshift.flow.program import Program
from memshift.ir.declarations import Symbol
from memshift.ir.ops import NOTHING, Call, Global, Value
from memshift.ir.types import Struct, Type, target_of

WORDS = (b"clSetKernelArg", b"setArg", b"clCreateKernel", b"clCreateKernelsInProgram", b"cl_kernel")
WRAPPERS = ("Kernel", "KernelFunctor", "KernelFunctorGlobal", "make_kernel")
_WRAPPER = rf"cl::(?:compatibility::)?(?:{'|'.join(WRAPPERS)}|detail::Wrapper)"
_FUNCTOR = rf"cl::(?:compatibility::)?(?:{'|'.join(WRAPPERS[1:])})"

SETTERS = ("clSetKernelArg", "cl::Kernel::setArg")
CALLS_FUNCTOR = re.compile(rf"{_FUNCTOR}::operator\(\)")
SETS_OBJECT = re.compile(rf"{_WRAPPER}::(?:{'|'.join(WRAPPERS)}|operator=)")
GIVES_FIRST_ARGUMENT = re.compile(
    rf"cl::detail::Wrapper::(?:operator\(\)|get)|{_WRAPPER}::(?:operator=|getKernel|clone)"
    r"|clCloneKernel"
)
LAUNCHES = re.compile(
    r"clEnqueue(?:NDRangeKernel|Task)|cl::CommandQueue::enqueue(?:NDRangeKernel|Task)"
    rf"|clCloneKernel|cl::Kernel::clone|{CALLS_FUNCTOR.pattern}"
)
"""And whatever else takes the arguments as they are then."""
MEASURES = re.compile(r"clGetKernel(?:Work|Sub)GroupInfo|cl::Kernel::get(?:Work|Sub)GroupInfo")
"""Their answers count the local arguments that are set by then."""
READS_KERNEL = re.compile(
    r"cl(?:(?:Release|Retain)Kernel|GetKernel(?:WorkGroup|SubGroup)?Info|SetKernel(?:Arg|Exec)\w*)"
    rf"|{_WRAPPER}::(?:~\w+|set\w+|get(?:WorkGroup|SubGroup)?Info)|(?:f|sn?)?printf"
    rf"|{LAUNCHES.pattern}|{GIVES_FIRST_ARGUMENT.pattern}"
)
_CREATES_ALL = ("clCreateKernelsInProgram", "cl::Program::createKernels")


def name_of(call: Call) -> str:
    return call.callee.name if call.callee else ""


def is_handle(type_: Type | None) -> bool:
    target = target_of(type_) if type_ else None
    return isinstance(target, Struct) and target.name == "_cl_kernel"


def _is_of_bindings(type_: Type | None, *names: str) -> bool:
    is_named = isinstance(type_, Struct) and type_.name in names
    return is_named and getattr(type_, "path", "").endswith(("cl.hpp", "cl2.hpp"))


def is_wrapper(type_: Type | None) -> bool:
    return _is_of_bindings(type_, *WRAPPERS, "Wrapper")


def is_local_size(type_: Type) -> bool:
    return _is_of_bindings(target_of(type_), "LocalSpaceArg")


def is_in_container(slot: Hashable) -> bool:
    """The IR has one such variable for all that the C++ library keeps of a type."""
    return isinstance(slot, Symbol) and slot.scope == "c++"


def is_string_temporary(op: Global) -> bool:
    """All have that one variable, though each has its own text."""
    return is_in_container(op.symbol) and getattr(op.type, "name", "") == "basic_string"


def creates(program: Program, body: Body, call: Call) -> bool:
    name = name_of(call)
    if call.callee in program.functions or GIVES_FIRST_ARGUMENT.fullmatch(name):
        return False
    if SETS_OBJECT.fullmatch(name):
        return any(_is_of_bindings(target_of(body.types[v]), "Program") for v in call.arguments)
    return name in _CREATES_ALL or is_handle(body.types[call.value])


def name_argument(call: Call) -> Value:
    """Of a call that creates a kernel."""
    name = name_of(call)
    index = 1 if name == "clCreateKernel" else 2 if SETS_OBJECT.fullmatch(name) else None
    return call.arguments[index] if index and index < len(call.arguments) else NOTHING
