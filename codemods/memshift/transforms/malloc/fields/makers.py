"""The functions outside the malloc family that are known to give memory."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import cache

import msgspec

from memshift.core.model import OriginKind
from memshift.core.resources import RULES_DIR


@cache
def _makers() -> Mapping[OriginKind, list[str]]:
    text = (RULES_DIR / "memory.toml").read_bytes()
    return msgspec.toml.decode(text, type=dict[OriginKind, list[str]])


@cache
def kind_made_by(function: str) -> OriginKind | None:
    """A project's own function of such a name stands in for it on some platform."""
    kinds = _makers().items()
    return next((k for k, globs in kinds if any(fnmatchcase(function, g) for g in globs)), None)
