"""Checks on the options for device code."""

import re

from memshift.core.errors import MemshiftError
from memshift.project.fence_rules import Assertion, check_call_rule

_VERSIONS = ("CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0", "CLC++", "CLC++1.0", "CLC++2021", "any")
_TARGET = re.compile(r"gfx[0-9a-f]{3,4}|sm_\d{2,3}[af]?|x86_64|aarch64|riscv64|powerpc64le")


def check_kernel_keys(table: object) -> None:
    """Of the command line, or of any table in the configuration."""
    version = getattr(table, "cl_std", None)
    if version is not None and version not in _VERSIONS:
        raise MemshiftError(
            f"`{version}` is no version of OpenCL C. The versions are {', '.join(_VERSIONS)}"
        )
    for flag in getattr(table, "kernel_flags", None) or ():
        if not re.match(r"-[DUI].|-std=|-cl-", flag):
            raise MemshiftError(
                f"`kernel_flags` holds `{flag}`: write -DNAME, -UNAME, -IFOLDER, -std= or -cl-..."
            )
    for rule in getattr(table, "fence_calls", ()):
        check_call_rule(rule)
    if isinstance(table, Assertion) and not (table.scope or table.merge):
        raise MemshiftError("it asserts nothing: set `scope` or `merge`")


def check_target(target: str | None) -> str | None:
    if target is not None and not _TARGET.fullmatch(target):
        raise MemshiftError(
            f"`{target}` is no target to show instructions for. Name an AMD GPU such as gfx90a, "
            "an NVIDIA GPU such as sm_80, or x86_64, aarch64, riscv64 or powerpc64le"
        )
    return target
