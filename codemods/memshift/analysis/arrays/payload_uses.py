"""Follow the array's own address, to find code that steps back from it into the header."""

from memshift.analysis.arrays.target import Target
from memshift.analysis.roles import LIBRARY_FREES
from memshift.analysis.walk import Step, Walk, flood, nearby
from memshift.facts import Value


def trace_payload(target: Target) -> None:
    program = target.program
    walk: Walk[None] = Walk(program, target.needs, forward=True, weight="hint")
    for value in program.all(Value):
        if value.operation == "member" and value.detail == target.array_node:
            walk.start(value.node, None, value.site)
    for step in walk:
        walk.spread(step, None)
        for value in program.used_in.get(step.node, ()):
            if value.operation == "cast":
                walk.go(step, value.node, None, value.site)
            elif _goes_back(target, step, value) and _starts_at_array(target, step, value):
                message = "a pointer to the array's start is moved back, into the header"
                target.block("steps-back", value.site, message)
        for call, _ in program.passed_to.get(step.node, ()) if not target.head else ():
            if program.library_name(call.callee) in LIBRARY_FREES and not step.slot:
                target.block("steps-back", call.site, "the object is freed through its array")


def _goes_back(target: Target, step: Step[None], value: Value) -> bool:
    if value.detail != "-":
        return False
    if value.operation == "shift":
        return True
    if value.operation != "math" or value.operands[0] != step.node:
        return False
    copies = nearby(target.program, target.needs, (value.node,), forward=True)
    return any(target.program.type_of(node) != "i" for node in copies)


def _starts_at_array(target: Target, step: Step[None], value: Value) -> bool:
    """Order is not tracked: a pointer that is also moved forward is taken to have been."""
    program = target.program
    if target.is_sized_by(value.amount or value.operands):
        return True
    *_, first = step.trail()
    types = {program.type_of(earlier.node) for earlier in step.trail()}
    is_reinterpreted = value.type not in ("*i1", program.type_of(first.node)) and len(types) > 1
    if is_reinterpreted and not step.slot:
        return True
    for node in flood(program, target.needs, (step.node,), forward=False):
        for made in program.made_by.get(node, ()):
            is_array = made.detail == target.array_node
            if made.operation == "shift" and made.detail == "+":
                return False
            if step.slot and not is_array and made.operation not in ("cast", "shift"):
                return False
        calls = program.result_of.get(node, ())
        if step.slot and any(not program.is_ours(call.callee) for call in calls):
            return False
    return True
