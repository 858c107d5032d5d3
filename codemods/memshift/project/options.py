"""What one run is asked to do, before `memshift.toml` is merged in."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Literal

from memshift.core.model import Layout, Memory

StrPath = str | PathLike[str]
Alignment = int | Literal["page"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The command line's options. What is left out comes from `memshift.toml`."""

    arrays: Sequence[str] = ()
    """Each is `STRUCT.FIELD` or `STRUCT.FIELD=NEW`."""
    all_arrays: bool = False
    malloc: bool = False
    malloc_functions: Sequence[str] = ()
    malloc_types: Sequence[str] = ()
    fields: Sequence[str] = ()
    """Each is `STRUCT.FIELD`, or a global's name."""
    reaching: Sequence[str] = ()
    """Globs of functions."""
    memory: Memory | None = None
    align: Alignment | None = None
    profile: str | None = None
    layout: Layout | None = None
    break_abi: bool = False
    round_buffers: bool = False
    fences: bool = False
    respell: bool = False
    cl_std: str | None = None
    pack_local: bool = False
    allow_unverified: bool = False
    show_instructions: str | None = None
    """The target to show them for, such as `gfx90a` or `sm_80`."""
    database: StrPath | None = None
    """`compile_commands.json`, or its folder."""
    jobs: int | None = None
    cache: bool = True
    build: str | None = None
    test: str | None = None
    leaks: bool | None = None
    """True demands that `test` compare leaks. By default it does where the toolchain can."""
    vendor: StrPath | None = None
    """The folder to copy the runtime into."""
    untrusted: bool = False
    """Take no command, compiler or plugin from the project's config or compile database."""

    def __post_init__(self) -> None:
        # A string is a sequence of strings too, and would be read letter by letter.
        for name in ("arrays", "malloc_functions", "malloc_types", "fields", "reaching"):
            given = getattr(self, name)
            object.__setattr__(self, name, (given,) if isinstance(given, str) else tuple(given))
