"""Edits to a piece become a change to its file, with what a compiler needs to check it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from memshift.core.model import Edit, Finding, Span
from memshift.transforms.device.piece import Piece, Splice
from memshift.transforms.device.tokens import Token

Machine = Literal["host", "amdgpu", "nvptx", "device"]


class Blocked(Exception):
    """Ends the work on a site or a kernel, and carries the finding that says why."""

    def __init__(self, place: Token, code: str, message: str, remedy: str) -> None:
        super().__init__(message)
        self.finding: Finding = place.piece.finding(place.start, code, message, remedy)


@dataclass(frozen=True, eq=False)
class KernelEdit:
    piece: Piece
    splices: tuple[Splice, ...]
    probe: Span
    """A name in an expression, or an empty span where a statement may go, that the edit is about.
    A compiler has checked the edit only if it objects to an undeclared name put there."""
    machine: Machine = "device"
    """What C and C++ must be compiled for."""
    cl_versions: tuple[str, ...] = ()
    """Empty if they are unknown."""
    needs_sdk: bool = False

    @property
    def names(self) -> set[str]:
        """Those that the new text uses."""
        text = b" ".join(splice.text for splice in self.splices).decode(errors="replace")
        return set(re.findall(r"[A-Za-z_]\w*", re.sub(r"/\*.*?\*/", "", text)))


def where(token: Token) -> str:
    return f"{token.piece.path}:{token.piece.position(token.start)[0]}"


def growth_of(splices: Iterable[Splice]) -> int:
    """At most, whichever of them go in."""
    return sum(max(0, len(text) - (end - start)) for start, end, text in set(splices))


def file_edits(place: Token, splices: Sequence[Splice], reason: str) -> tuple[Edit, ...]:
    edits: list[Edit] = []
    for splice in splices:
        mapped = place.piece.file_edits(splice, reason)
        if mapped is None:
            raise Blocked(
                place,
                "kernel-fragment",
                "the host supplies part of the text that would change, or it cannot be quoted",
                "Write that part out in the string, or edit it by hand.",
            )
        edits += mapped
    return tuple(edits)


def require_one_text(place: Token) -> None:
    if place.piece.is_assembled:
        raise Blocked(
            place,
            "kernel-fragment",
            "the host builds this kernel by appending strings, so its text is not known",
            "Write it as one string, or edit it by hand.",
        )
