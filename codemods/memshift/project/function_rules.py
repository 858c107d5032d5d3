"""What functions outside the project do with their pointer arguments.

`rules/functions/*.toml` describes libraries, and `[functions.NAME]` in `memshift.toml` takes the
same keys. Arguments count from 0. A described function reads or writes the bytes behind every
pointer argument that is not in `ignores` or `keeps`, and keeps or frees only what its keys say.
"""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated

import msgspec

from memshift.core.resources import RULES_DIR
from memshift.project.name_globs import NameGlobs, is_glob

Argument = Annotated[int, msgspec.Meta(ge=0)]


class Keep(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """An argument is stored, unread, in a place that the library owns."""

    argument: Argument
    slot: str


class Give(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a slot holds comes back: as the result, or through a pointer argument."""

    slot: str
    through: Argument | None = None


class Callback(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The function in `argument` is called."""

    argument: Argument
    passes: tuple[Argument | str, ...] = ()
    """For each of its parameters: one of our arguments, or a slot. An empty name means neither."""
    result: str | None = None
    """The slot that takes what it returns."""


class FunctionRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    ignores: tuple[Argument, ...] = ()
    """Used as an address only."""
    length: tuple[Argument, ...] = ()
    """Their product bounds the bytes that it touches. A `char *` that it does not bound is a
    string, and such a `void *` has no bound."""
    bounds: tuple[Argument, ...] = ()
    """The arguments that `length` bounds, if not all."""
    vectors: bool = False
    """A pointer with a type may lead to many elements, as with `poll`. Otherwise it is to one,
    or to a string."""
    returns: Argument | None = None
    """The result is this argument."""
    returns_into: Argument | None = None
    """The result points somewhere into this argument."""
    returns_through: Argument | None = None
    """The result is the pointer that this argument points at, as with `strsep`."""
    points: tuple[Argument, Argument] | None = None
    """The first argument receives a pointer into the second, as with `strtol`."""
    copies: tuple[Argument, Argument] | None = None
    """Bytes move from the second argument to the first."""
    frees: tuple[Argument, ...] = ()
    """It may pass these to libc's `free` or `realloc`, now or later."""
    frees_through: tuple[Argument, ...] = ()
    """The same for the pointers that these point at, as with `getline`."""
    frees_members: tuple[Argument, ...] = ()
    """It may free or resize any pointer that is reachable from what these point at."""
    follows: tuple[Argument, ...] = ()
    """It may touch the bytes behind any pointer that is reachable from these, and store any of
    those pointers there or hand it back, as `readv` and `epoll_wait` do. It frees none."""
    registers: tuple[Argument, ...] = ()
    """It registers the memory behind these with a GPU's driver, as `cudaHostRegister` does."""
    keeps: tuple[Keep, ...] = ()
    gives: tuple[Give, ...] = ()
    calls: tuple[Callback, ...] = ()


class AllocatorRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`[allocators.NAME]`: it returns a new block, whatever its body looks like."""

    size: Argument | Annotated[tuple[Argument, ...], msgspec.Meta(min_length=1, max_length=2)]
    zeroes: bool = False
    resizes: Argument | None = None
    counts: bool = False


class DeallocatorRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`[deallocators.NAME]`: it always ends the life of the block."""

    block: Argument = 0
    size: Argument | None = None


class DeclaredRoles(msgspec.Struct, frozen=True):
    """By the name of a function, or of the variable or field through which one is called."""

    allocators: Mapping[str, AllocatorRule] = {}
    deallocators: Mapping[str, DeallocatorRule] = {}


class _RuleFile(msgspec.Struct, forbid_unknown_fields=True):
    borrowers: tuple[str, ...] = ()
    vectors: tuple[str, ...] = ()
    undescribed: tuple[str, ...] = ()
    """What a shorter glob would cover, and must not."""
    functions: dict[str, FunctionRule] = {}


@cache
def _shipped() -> Mapping[str, FunctionRule | None]:
    rules: dict[str, FunctionRule | None] = {}
    vectors: list[str] = []
    for path in sorted((RULES_DIR / "functions").glob("*.toml")):
        described = msgspec.toml.decode(path.read_bytes(), type=_RuleFile)
        rules |= dict.fromkeys(described.borrowers, FunctionRule()) | described.functions
        rules |= dict.fromkeys(described.undescribed)
        vectors += described.vectors
    for name in vectors:
        rules[name] = msgspec.structs.replace(rules.get(name) or FunctionRule(), vectors=True)
    return rules


@cache
def shipped_rules() -> Mapping[str, FunctionRule]:
    """Those that are described by name."""
    return {name: rule for name, rule in _shipped().items() if rule and not is_glob(name)}


@cache
def _shipped_globs() -> NameGlobs:
    return NameGlobs(filter(is_glob, _shipped()))


@cache
def _shipped_by_glob(name: str) -> FunctionRule | None:
    return _shipped().get(name if name in _shipped() else _shipped_globs().match(name) or "")


class FunctionRules:
    """A name goes before a glob, and the project's own before the shipped ones."""

    def __init__(self, own: Mapping[str, FunctionRule], borrowers: Iterable[str] = ()) -> None:
        named = {name: rule for name, rule in own.items() if not is_glob(name)}
        self.named = {**dict.fromkeys(borrowers, FunctionRule()), **shipped_rules(), **named}
        self._own, self._match = own, cache(NameGlobs(own.keys() - named).match)

    def get(self, name: str) -> FunctionRule | None:
        if name in self.named or name.startswith("memshift_"):
            return self.named.get(name)
        return self.of_project(name) or _shipped_by_glob(name)

    def of_project(self, name: str) -> FunctionRule | None:
        return self._own.get(name) or self._own.get(self._match(name) or "")

    def __contains__(self, name: str) -> bool:
        return self.get(name) is not None


@cache
def shipped_roles() -> DeclaredRoles:
    return msgspec.toml.decode((RULES_DIR / "allocators.toml").read_bytes(), type=DeclaredRoles)
