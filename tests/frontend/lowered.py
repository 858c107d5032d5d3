"""Lower a snippet, and ask what its values and stores come to."""

from memshift.csource.tree import SourceTree
from memshift.frontend.unit import Request, read_unit
from memshift.ir import ops

PRELUDE = "void sink(long); void use(const void *); int any(void);\n"


def read(folder, source, *flags):
    data = (PRELUDE + source).encode()
    (folder / "unit").write_bytes(data)
    return read_unit(Request("unit", flags), SourceTree(folder, {"unit": data}))


def lower(folder, source, *flags, language="c"):
    reading = read(folder, source, "-x", language, *flags)
    assert reading.problems == []
    return reading


def function(reading, name="f"):
    (found,) = (each for each in reading.functions if each.name == name)
    return found


def of_kind(function, kind):
    return [op for op in function.ops if isinstance(op, kind)]


def calls(function, name):
    return [op for op in of_kind(function, ops.Call) if op.callee and op.callee.name == name]


def origins(function, value):
    """What it may be, through phis and casts: numbers, parameters' names and operations' texts."""
    made = {op.value: op for op in function.ops if op.value}
    pending, found = [value], set()
    for each in pending:
        op = made.get(each)
        if isinstance(op, (ops.Phi, ops.Cast)):
            pending += [operand for operand in ops.operands_of(op) if operand not in pending]
        elif each in function.constants:
            found.add(function.constants[each])
        elif each in function.parameters:
            found.add(function.parameter_names[function.parameters.index(each)])
        elif op:
            found.add(text(function, op))
    return found


def text(function, op):
    """An address reads as the object that it points at, with no index."""

    def of(value):
        return "|".join(sorted(map(str, origins(function, value))))

    match op:
        case ops.Local():
            return op.name or "temporary"
        case ops.Global() | ops.FunctionAddress():
            return op.symbol.name
        case ops.Member() | ops.Store():
            return of(op.base) + (f".{op.field.name}" if op.field else "")
        case ops.Load():
            return f"[{of(op.base)}" + (f".{op.field.name}]" if op.field else "]")
        case ops.Call() if op.callee:
            return op.callee.name + "()"
    return type(op).__name__


def arguments(function, name, index=0):
    return [origins(function, call.arguments[index]) for call in calls(function, name)]


def stores(function):
    """Each pair of a place and what is stored there."""
    return {
        (text(function, op), source)
        for op in of_kind(function, ops.Store)
        for source in origins(function, op.source)
    }
