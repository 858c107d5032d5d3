"""Where a pointer into a header stands, and how far it is meant to reach."""

from math import prod
from typing import Literal, NamedTuple

from memshift.analysis.arrays.target import Target
from memshift.analysis.walk import Step
from memshift.facts import Argument, Call

Mode = Literal["whole", "scalar", "struct", "array", "bounded", "sibling"]
"""What the pointer is meant to reach.

whole            the object; any use that is not known to stay in the header is a hazard
scalar           one member, likewise
struct, array    one member, whose uses are taken to stay inside it unless a size says otherwise
bounded          no more than a length that was checked at the call; only frees matter
sibling          it was cast to another struct, so it is probably not a header after all
"""


class Place(NamedTuple):
    offset: int
    mode: Mode
    doubtful: bool = False
    """The code tells several kinds of object apart here."""


def is_told_apart(target: Target, local: str) -> bool:
    casts = (use for use in target.program.used_in.get(local, ()) if use.operation == "cast")
    return any(target.is_pointer(cast.type) for cast in casts)


def overlaps(target: Target, pointer: str, offset: int) -> bool:
    if pointer[0] != "*" or pointer in ("*void", "*i1") or pointer[1:] in target.views:
        return False
    if record := target.program.record(pointer[1:]):
        is_open = record.last_field and (record.bound or 0) <= 1
        end = max((field.offset + field.size for field in record.fields), default=record.size)
        return bool(is_open or offset + min(end, record.size) > target.head)
    width = int(pointer[2:]) if pointer[2:].isdigit() else target.pointer_size
    if pointer[1] in "{(":
        return False
    return pointer[1] == "[" or offset + width > target.head


def mode_of_member(target: Target, type_: str) -> Mode:
    """A row that has an element's type is one thing, as a struct is."""
    if type_[:1] == "[" and type_ != target.element:
        return "array"
    return "struct" if type_[:1] in ("{", "[") else "scalar"


def is_element_in_header(target: Target, step: Step[Place]) -> bool:
    """Whether it points at a member that could be indexed as the element before the first."""
    element = target.element
    return (
        step.state.mode == "struct"
        and target.program.type_of(step.node) == "*" + element
        and any(f.offset == step.state.offset and f.type == element for f in target.record.fields)
    )


def mode_in_callee(target: Target, state: Place, call: Call, index: int) -> Mode:
    argument = call.arguments[index]
    numbers = [a for a in call.arguments[index + 1 :] if a.type[0] == "i"]
    lengths = [a.constant for a in numbers if a.constant is not None]
    is_raw = argument.type in ("*void", "*i1")
    if is_raw and numbers and len(lengths) == len(numbers):
        measured = state.mode != "whole" or any(a.nodes for a in numbers)
        room = target.head - state.offset - _takes_an_offset(target, call, index)
        if measured and 0 < prod(lengths) <= room:
            return "bounded" if state.mode != "sibling" else state.mode
    return "array" if state.mode == "scalar" and is_raw and not numbers else state.mode


def _takes_an_offset(target: Target, call: Call, index: int) -> bool:
    """Whether the callee makes a pointer to data from base and number, so that is no length."""
    program = target.program
    copies = program.local_closure([f"p:{index}:{call.callee}"])
    shifts = (u.node for n in copies for u in program.used_in.get(n, ()) if u.operation == "shift")
    return any(program.type_of(node) != "*i1" for node in program.local_closure(shifts))


def runs_on(target: Target, step: Step[Place], length: list[Argument]) -> bool:
    """Whether a length that is not constant is meant to take a member's address past the header."""
    offset, mode, _ = step.state
    if mode == "scalar" or step.slot:
        return bool(length) and mode == "scalar"
    factors = [argument.constant for argument in length if argument.constant not in (None, 1)]
    grown = list(target.sizes.grown_sizes(tuple(node for a in length for node in a.nodes)))
    if mode == "struct":
        return bool(grown or factors)
    last = target.head - target.pointer_size
    return any(sign == "+" and size > 1 and offset + size > last for sign, size in grown)
