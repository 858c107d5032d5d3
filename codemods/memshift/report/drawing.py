"""A converted struct's memory before and after, as rows of boxes for the review page."""

from typing import Literal, NamedTuple

from memshift.core.model import Member, Shape

_MOST_MEMBERS = 8


class Box(NamedTuple):
    kind: Literal["member", "pointer", "gap", "array"]
    label: str
    detail: str = ""


class Block(NamedTuple):
    """One allocation."""

    caption: str
    boxes: list[Box]


def draw(shape: Shape) -> dict[str, list[Block]]:
    *members, array = shape.members
    fixed = [Box("member", each.name, _place(each)) for each in members]
    if len(fixed) > _MOST_MEMBERS:
        hidden = len(fixed) - _MOST_MEMBERS + 1
        fixed[_MOST_MEMBERS - 2 : -1] = [Box("member", f"{hidden:,} more")]
    boundary = "a page" if shape.alignment == "page" else f"{shape.alignment:,}"
    heap = "the USM heap" if shape.memory == "usm" else "the aligned heap"
    old = Box("array", f"{array.name}[ ]", _place(array))
    new = old._replace(detail=f"{array.type}, aligned to {boundary}")
    pointer, gap = (
        Box("pointer", f"{array.name} \N{RIGHTWARDS ARROW}", "a pointer"),
        Box("gap", "gap"),
    )
    after = {
        "separate": [Block("the header", [*fixed, pointer]), Block(f"a block of {heap}", [new])],
        "inline": [Block("one block", [*fixed, pointer, gap, new])],
        "shifted": [Block(f"a block of {heap}", [gap, *fixed, new])],
    }
    return {"Before": [Block("one block", [*fixed, old])], "After": after[shape.layout]}


def _place(member: Member) -> str:
    return f"{member.type}, at {member.offset:,}"
