"""The address spaces that an OpenCL fence or barrier is given."""

from collections.abc import Iterator, Sequence
from itertools import product

from memshift.transforms.device.builds.definitions import given_by_host, may_be_given
from memshift.transforms.device.corpus import Corpus
from memshift.transforms.device.outline import outline_of, routine_of
from memshift.transforms.device.sources import is_parameter
from memshift.transforms.device.syntax import (
    declaration_of,
    expression_from,
    is_written,
    opener_after,
    without_casts,
)
from memshift.transforms.device.tokens import Token

Flags = frozenset[str]
"""One possible value: some of `local`, `global` and `image`, and UNKNOWN for any more."""
UNKNOWN = "?"

_CONSTANTS = {
    b"CLK_LOCAL_MEM_FENCE": "local",
    b"CLK_GLOBAL_MEM_FENCE": "global",
    b"CLK_IMAGE_MEM_FENCE": "image",
}
_DEEPEST = 32
_ANYTHING = frozenset({frozenset({UNKNOWN})})


def possible_flags(
    corpus: Corpus, expression: Sequence[Token], trail: frozenset[Token] = frozenset()
) -> frozenset[Flags]:
    """Through macros, variables and callers. Empty for a parameter that nothing supplies."""
    tokens = without_casts(expression)
    if not tokens or tokens[0] in trail or len(trail) > _DEEPEST:
        return _ANYTHING
    top = [index for index, token in enumerate(tokens) if token.parent is tokens[0].parent]
    cuts = {text: [i for i in top if tokens[i].text == text] for text in (b"?", b":")}
    cuts[b"|"] = [i for i in top if tokens[i].text == b"|"] or _sums(tokens, top)
    if len(cuts[b"?"]) == len(cuts[b":"]) == 1:
        question, colon = cuts[b"?"][0], cuts[b":"][0]
        sides = tokens[question + 1 : colon], tokens[colon + 1 :]
        return frozenset().union(*(possible_flags(corpus, side, trail) for side in sides))
    if cuts[b"|"] and not cuts[b"?"]:
        sides = tokens[: cuts[b"|"][0]], tokens[cuts[b"|"][0] + 1 :]
        values = (possible_flags(corpus, side, trail) or _ANYTHING for side in sides)
        is_sum = tokens[cuts[b"|"][0]].text == b"+"
        return frozenset(
            frozenset({UNKNOWN}) if is_sum and not _are_distinct(left, right) else left | right
            for left, right in product(*values)
        )
    name = tokens[0]
    if len(tokens) == 1 and name.text in _CONSTANTS:
        return frozenset({frozenset({_CONSTANTS[name.text]})})
    if len(tokens) == 1 and not name.text.rstrip(b"uUlL").strip(b"0x") and not name.is_name:
        return frozenset({frozenset()})
    if len(tokens) > 1 or not name.is_name:
        return _ANYTHING
    sources = _sources(corpus, name)
    found = frozenset().union(*(possible_flags(corpus, each, trail | {name}) for each in sources))
    # The user's own options may reach the kernel's compiler too.
    return frozenset(value | {UNKNOWN} for value in found) if _is_open(corpus, name) else found


def _sums(tokens: Sequence[Token], top: Sequence[int]) -> list[int]:
    signs = [i for i in top if not tokens[i].is_name and tokens[i].text not in (b"(", b")")]
    return signs if all(tokens[i].text == b"+" for i in signs) else []


def _are_distinct(left: Flags, right: Flags) -> bool:
    """Only then does `+` join them as `|` would."""
    return left.isdisjoint(right) and UNKNOWN not in left | right


def _is_open(corpus: Corpus, name: Token) -> bool:
    """Whether a `-D` may decide what it means."""
    if macros := corpus.macros(name):
        return may_be_given(corpus, macros)
    return not (declaration_of(name) or is_parameter(name))


def _sources(corpus: Corpus, name: Token) -> Iterator[Sequence[Token]]:
    """The expressions that a name could stand for. An empty one is unknown."""
    routine = routine_of(name)
    declaration = declaration_of(name)
    if routine and is_parameter(name):
        index = routine.parameter_names.index(name.text)
        yield from [[]] * routine.is_kernel
        for use in corpus.linked_uses(routine):
            yield next(iter(opener_after(use).items()[index:]), [])
    elif macros := corpus.macros(name):
        yield from ([] if macro.opener else macro.body for macro in macros)
        yield from given_by_host(corpus, name.text) if _is_open(corpus, name) else ()
        return
    elif not declaration:
        yield from given_by_host(corpus, name.text) or [[]]
    if not declaration:
        return
    for other in outline_of(name.piece).named[name.text]:
        if declaration_of(other) is declaration:
            if other.next.text == b"=":
                yield expression_from(other.next.next)
            elif is_written(other) or other.previous.text == b"&":
                yield []
