"""What the rules for device code are asked, and what they report."""

from dataclasses import dataclass
from typing import Literal

from memshift.core.model import Finding, Status


@dataclass(frozen=True)
class KernelOptions:
    """For one file."""

    fences: bool = False
    respell: bool = False
    pack_local: bool = False
    cl_std: str | None = None
    allow_unverified: bool = False
    flags: tuple[str, ...] = ()
    """What the host passes to the kernel's compiler."""
    keep: bool = False


@dataclass(frozen=True)
class Instructions:
    """Those that order memory, in the functions that a change alters."""

    target: str
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    remark: str = ""


@dataclass(frozen=True)
class FenceReport:
    """One fence or barrier, or an atomic that an assertion covers."""

    path: str
    line: int
    column: int
    function: str
    """The function or macro that it stands in."""
    call: str
    status: Status | Literal["unchanged"]
    becomes: str = ""
    """The new call, or `nothing`."""
    asserted: bool = False
    """Asked for by a marker or the configuration, so that a blocker is a failure."""
    change: str = ""
    blockers: tuple[Finding, ...] = ()
    instructions: Instructions | None = None


@dataclass(frozen=True)
class LocalBuffer:
    name: str
    size: int | None
    alignment: int | None


@dataclass(frozen=True)
class LocalMemoryReport:
    """A kernel, or an `enqueue_kernel` block, with several local arguments."""

    name: str
    path: str
    line: int
    kind: Literal["kernel", "block"]
    status: Status | Literal["unchanged"]
    buffers: tuple[LocalBuffer, ...] = ()
    padded_bytes: int | None = None
    """With each buffer on a 128-byte boundary."""
    packed_bytes: int | None = None
    change: str = ""
    blockers: tuple[Finding, ...] = ()
