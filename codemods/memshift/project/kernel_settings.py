"""The options for device code: checking them, and merging their layers."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from memshift.core.errors import MemshiftError
from memshift.core.kernel_model import KernelOptions
from memshift.project.fence_rules import Assertion, check_call_rule

if TYPE_CHECKING:
    from memshift.project.config import PathTable

_VERSIONS = ("CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0", "CLC++", "CLC++1.0", "CLC++2021")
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


def kernel_options(
    command_line: "PathTable", tables: Sequence["PathTable"], top: "PathTable", excluded: bool
) -> KernelOptions:
    def first(key: str, *layers: "PathTable") -> Any:
        values = (getattr(layer, key) for layer in layers or (command_line, *tables, top))
        return next((value for value in values if value is not None), None)

    keep = excluded or bool(first("keep"))
    # An option turns its rule on for the project, and a path's table may still opt out.
    return KernelOptions(
        fences=not keep and bool(first("fences", *tables, command_line, top)),
        pack_local=not keep and bool(first("pack_local", *tables, command_line, top)),
        respell=bool(first("respell")),
        cl_std=first("cl_std"),
        allow_unverified=bool(first("allow_unverified")),
        flags=first("kernel_flags") or (),
        keep=keep,
    )
