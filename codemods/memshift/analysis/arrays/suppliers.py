"""Functions that build an object in their caller's buffer, and say how much room it takes."""

from memshift.analysis.arrays.target import Target
from memshift.facts import Function, Measure, Site, Value


def is_inside(function: Function, site: Site) -> bool:
    return site.path == function.site.path and function.span[0] <= site.offset < function.span[1]


def find_suppliers(target: Target) -> dict[Function, str]:
    """Each with the parameter that is the buffer."""
    program, found = target.program, {}
    measures = [m for m in program.all(Measure) if m.type == target.type and m.node]
    for value in program.all(Value):
        if value.operation != "cast" or not target.is_pointer(value.type):
            continue
        for function in program.functions.get(value.function, ()):
            own = [measure.node for measure in measures if is_inside(function, measure.site)]
            if not target.is_pointer(function.result) or not _reports_size(target, own):
                continue
            for index in range(len(function.parameters)):
                parameter = f"p:{index}:{function.name}"
                is_raw = program.type_of(parameter) in ("*void", "*i1")
                if is_raw and value.node in program.local_closure([parameter]):
                    found[function] = parameter
    return found


def _reports_size(target: Target, sizes: list[str]) -> bool:
    """A parser only compares the struct's size with its buffer's. A builder hands it back."""
    program, seen = target.program, set(sizes)
    while sizes:
        node = sizes.pop()
        following = [
            edge.target for edge in program.edges_from.get(node, ()) if edge.kind == "copy"
        ]
        following += [use.node for use in program.used_in.get(node, ()) if use.operation == "math"]
        if any(each[0] == "*" for each in following):
            return True
        sizes += [each for each in following if each[0] in "lt" and each not in seen]
        seen.update(following)
    return False
