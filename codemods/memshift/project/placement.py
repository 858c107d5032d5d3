"""`--align`, `--profile` and `--memory`, checked and turned into a placement."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache

import msgspec

from memshift.core.errors import MemshiftError
from memshift.core.model import Memory, Placement
from memshift.core.resources import RULES_DIR
from memshift.core.suggest import suggest
from memshift.project.options import Alignment

SMALLEST_PAGE = 4096
_LARGEST_ALIGNMENT = 1 << 30


@cache
def profiles() -> Mapping[str, Placement]:
    text = (RULES_DIR / "profiles.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[str, Placement])


def least_bytes(alignment: Alignment) -> int:
    return SMALLEST_PAGE if alignment == "page" else alignment


def choose_placement(
    memory: Memory | None, align: Alignment | None, profile: str | None
) -> Placement:
    if memory not in (None, "aligned", "usm"):
        raise MemshiftError(f"memory must be `aligned` or `usm`, not `{memory}`")
    placement = _named(profile) if profile is not None else Placement()
    if align is not None:
        _check_alignment(align)
        if profile is not None and least_bytes(align) < least_bytes(placement.alignment):
            raise MemshiftError(
                f"alignment {align} is less than profile `{profile}` needs ({placement.alignment})"
            )
        if placement.mapped and align != "page":
            raise MemshiftError(f"profile `{profile}` takes whole pages, so it fixes the alignment")
        placement = replace(placement, alignment=align)
    if memory == "usm" and placement.mapped:
        raise MemshiftError(
            f"profile `{profile}` takes its pages from mmap, so it cannot use the `usm` heap"
        )
    return replace(placement, memory=memory or placement.memory)


def _named(profile: str) -> Placement:
    if profile not in profiles():
        hint = suggest(profile, profiles()) or f" The profiles are {', '.join(profiles())}."
        raise MemshiftError(f"there is no profile `{profile}`.{hint}")
    return profiles()[profile]


def _check_alignment(align: object) -> None:
    if align == "page":
        return
    if not isinstance(align, int) or align < 1 or align & (align - 1):
        raise MemshiftError(f"alignment must be a power of two or `page`, not `{align}`")
    if align > _LARGEST_ALIGNMENT:
        raise MemshiftError(f"alignment {align} is too large: the limit is {_LARGEST_ALIGNMENT}")
