"""One place at which OpenCL C is compiled."""

import re
from dataclasses import dataclass

DEFAULT = "CL1.2"
"""What a program gets without `-cl-std`, at best."""
ANY = "any"
"""The host chooses among several."""
Versions = frozenset[str | None]
"""None stands for options that cannot be read."""

VERSION_OPTION = re.compile(rb"-cl-std=((?i:CL[123]\.\d\b|CLC\+\+[\w.]*))?")


@dataclass(frozen=True)
class Build:
    path: str
    versions: Versions
    options: bytes = b""
    """Those that are written out."""
    function: bytes = b""
    """The one that it stands in."""


def has_new_names(version: str) -> bool:
    return not version.startswith("CL1")


def has_optional_features(version: str) -> bool:
    return version in ("CL3.0", "CLC++2021")


def versions_in(options: bytes) -> Versions:
    """Empty if they give none."""
    return frozenset(found.decode().upper() or ANY for found in VERSION_OPTION.findall(options))
