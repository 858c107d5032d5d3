"""What a conclusion rests on: the text that must have been read for it to hold."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property
from typing import Literal, NamedTuple, TypeVar

from memshift.core.sites import Site, Span
from memshift.csource.mentions import Form
from memshift.flow.coverage.holders import Holder, Holders
from memshift.flow.graph import Graph
from memshift.flow.tokens import positions
from memshift.ir.types import Type

Weight = Literal["layout", "object", "maybe-object", "hint"]
"""What the word is to a change: the struct's name or field, a name that holds a pointer to an
object of it, an untyped name that may, or context. A hint is read if it can be, and never blocks.
"""
_Key = TypeVar("_Key", bound=Hashable)


class Need(NamedTuple):
    word: bytes
    weight: Weight
    path: str = ""
    """Only files that are compiled together with this one can mean it."""
    span: Span | None = None
    """For a local: its function, in that file."""
    form: Form = "any"
    site: Site | None = None
    """In place of a word: a token that a macro brings, whose other definitions have to be read."""


class Needs:
    """One key's. Keys share their parts, so going by parts stays linear however many there are."""

    def __init__(self) -> None:
        self.word_parts: list[frozenset[Need]] = []
        self.site_parts: list[frozenset[Site]] = []

    @cached_property
    def words(self) -> set[Need]:
        return set().union(*self.word_parts)

    @cached_property
    def sites(self) -> set[Site]:
        """A macro handles the pointer at these, so its other definitions matter too."""
        return set().union(*self.site_parts)


def needs_for(
    graph: Graph, masks: Mapping[_Key, int], weight_of: Callable[[_Key, Type], Weight]
) -> dict[_Key, Needs]:
    """The names through which unread text could get at a pointer with any of a mask's bits."""
    keys, found = list(masks), {key: Needs() for key in masks}
    keys_at: dict[int, list[int]] = defaultdict(list)
    everything = 0
    for index, mask in enumerate(masks.values()):
        everything |= mask
        for position in positions(mask):
            keys_at[position].append(index)

    def keys_of(bits: int) -> Iterator[_Key]:
        return map(keys.__getitem__, {i for at in positions(bits) for i in keys_at[at]})

    holders = Holders(graph, everything)
    groups: dict[int, dict[Type | None, list[Holder]]] = defaultdict(lambda: defaultdict(list))
    for holder, bits in holders.names.items():
        groups[bits][holder.type].append(holder)
    for bits, by_type in groups.items():
        parts: dict[tuple[Weight, ...], frozenset[Need]] = {}
        for key in keys_of(bits):
            weights = tuple(["hint" if t is None else weight_of(key, t) for t in by_type])
            if weights not in parts:
                parts[weights] = frozenset(
                    Need(each.word.encode(errors="surrogateescape"), weight, *each[1:4])
                    for weight, alike in zip(weights, by_type.values(), strict=True)
                    for each in alike
                )
            found[key].word_parts.append(parts[weights])
    sites: dict[int, list[Site]] = defaultdict(list)
    for site, bits in holders.macro_sites.items():
        sites[bits].append(site)
    for bits, alike in sites.items():
        part = frozenset(alike)
        edited = frozenset(Need(b"", "object", site=s) for s in part & holders.heap_calls)
        for key in keys_of(bits):
            found[key].site_parts.append(part)
            found[key].word_parts += [edited] if edited else []
    return found
