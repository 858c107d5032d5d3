"""The schema of `rules/fences.toml`, and of the fence tables in `memshift.toml`."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Literal

import msgspec

from memshift.core.errors import MemshiftError
from memshift.core.resources import RULES_DIR
from memshift.project.function_rules import Argument

Scope = Literal["group", "device", "system"]
Order = Literal["relaxed", "acquire", "release", "acq_rel", "seq_cst"]
Kind = Literal["fence", "barrier", "update", "compare", "store", "load"]
SCOPES: tuple[Scope, ...] = ("group", "device", "system")


class Dialect(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    languages: tuple[str, ...] = ()
    """Where its names mean what they say. Empty for anywhere."""
    scopes: tuple[dict[Scope, str], ...] = ()
    """Each row is one way to spell the scopes."""
    narrower: tuple[str, ...] = ()
    scope_prefix: str = ""
    scopes_must_match: bool = False
    """Two atomics synchronize only if their scopes are equal."""
    fallback: str | None = None
    """A regular expression for the `#if` conditions under which old names are there on purpose."""
    machine: Literal["host", "amdgpu", "nvptx", "device"] = "device"
    merge_caveat: str | None = None
    no_merge_in: tuple[str, ...] = ()


class Successor(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The same call in a newer spelling."""

    name: str
    """May use {name}, {bare_name} without its leading underscores, and {operation}."""
    arguments: str = ""
    """Added after the old ones. May use {scope}."""
    when: Literal["always", "respell", "asserted"] = "asserted"
    gated: bool = False
    """It needs OpenCL C 2.0."""
    header: str | None = None
    vendor: Literal["nvidia", "amd"] | None = None
    """Only its compilers have it."""
    architecture: int = 0
    """The oldest NVIDIA GPU that has it, as in `sm_70`."""
    same_scope_is_implied: bool = False
    casts_to_atomic: bool = False


class CallRule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    dialect: str
    names: tuple[str, ...]
    """One that starts with a dot is a member function."""
    kind: Kind
    suffixes: dict[Scope, str] = {}
    """The name ends in its scope."""
    order: Order | None = None
    scope: Scope | None = None
    """What it has where no argument says."""
    flags_argument: Argument | None = None
    order_argument: Argument | None = None
    scope_argument: Argument | None = None
    successor: Successor | None = None

    def stems(self) -> Iterator[str]:
        pending = list(self.names)
        for name in pending:
            if choice := re.search(r"\{([^{}]*)\}", name):
                before, after = name[: choice.start()], name[choice.end() :]
                pending += (before + each + after for each in choice[1].split(","))
            else:
                yield name


class FenceRules(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    dialects: dict[str, Dialect]
    calls: tuple[CallRule, ...]


class Assertion(msgspec.Struct, frozen=True):
    """What the user vouches for, at one site or throughout a function."""

    scope: Literal["device", "system"] | None = None
    merge: bool = False


@cache
def shipped_fence_rules() -> FenceRules:
    return msgspec.toml.decode((RULES_DIR / "fences.toml").read_bytes(), type=FenceRules)


def check_call_rule(rule: CallRule) -> None:
    """For one from the configuration."""
    dialects = shipped_fence_rules().dialects
    if rule.dialect not in dialects:
        raise MemshiftError(
            f"[[fence_calls]]: there is no dialect `{rule.dialect}`. "
            f"The dialects are {', '.join(dialects)}"
        )
    if not rule.names or not all(re.fullmatch(r"\.?[\w:]+", stem) for stem in rule.stems()):
        raise MemshiftError("[[fence_calls]]: `names` must list the names of functions")
    if rule.suffixes and set(rule.suffixes) != set(SCOPES):
        raise MemshiftError(f"[[fence_calls]]: `suffixes` needs each of {', '.join(SCOPES)}")
    if not (successor := rule.successor):
        return
    known = re.sub(r"\{(?:name|bare_name|operation)\}", "", successor.name)
    if re.search(r"[{}]", known + successor.arguments.replace("{scope}", "")):
        raise MemshiftError(
            "[[fence_calls]]: a successor's name may use {name}, {bare_name} and {operation}, "
            "and its arguments {scope}"
        )
