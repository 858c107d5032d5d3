"""The `#if` structure of a file."""

from collections.abc import Iterable
from dataclasses import dataclass

from memshift.csource.text import Directive, SourceText

_OPENERS = (b"if", b"ifdef", b"ifndef")
_ALTERNATIVES = (b"elif", b"elifdef", b"elifndef", b"else")


@dataclass(frozen=True, eq=False)
class Branch:
    path: str
    directive: Directive
    end: int
    condition: bytes
    """As an `#if` expression; `1` for an `#else`."""
    earlier: tuple["Branch", ...]
    """The branches of the same `#if` that must fail first."""

    def __hash__(self) -> int:
        return hash((self.path, self.end))

    def __eq__(self, other: object) -> bool:
        """Not field by field, which takes exponential time in a chain of `#elif`."""
        return isinstance(other, Branch) and (self.path, self.end) == (other.path, other.end)

    @property
    def start(self) -> int:
        return self.directive.end

    @property
    def dead(self) -> bool:
        """No configuration compiles it."""
        return self.condition in (b"0", b"(0)") or any(
            sibling.condition in (b"1", b"(1)") for sibling in self.earlier
        )


def conditions(branches: Iterable[Branch]) -> list[bytes]:
    """The terms that all hold inside these branches, each ready for `&&`."""
    terms = (
        (b"(%b)" if each is branch else b"!(%b)") % b" ".join(each.condition.split())
        for branch in branches
        for each in (*branch.earlier, branch)
        if each.condition != b"1"
    )
    return list(dict.fromkeys(terms))


def _condition(text: SourceText, directive: Directive) -> bytes:
    written = text.code[directive.rest : directive.end].strip()
    if directive.keyword == b"else":
        return b"1"
    if directive.keyword.endswith(b"ndef"):
        return b"!defined " + written
    return b"defined " + written if directive.keyword.endswith(b"def") else written


def branches_of(text: SourceText) -> list[Branch]:
    """Every branch, outer ones before those inside them."""
    found: list[Branch] = []
    open_groups: list[tuple[Directive, tuple[Branch, ...]]] = []
    for directive in text.directives:
        if directive.keyword in _OPENERS:
            open_groups.append((directive, ()))
        elif open_groups and directive.keyword in (*_ALTERNATIVES, b"endif"):
            opener, earlier = open_groups.pop()
            found.append(
                Branch(text.path, opener, directive.start, _condition(text, opener), earlier)
            )
            if directive.keyword != b"endif":
                open_groups.append((directive, (*earlier, found[-1])))
    return sorted(found, key=lambda branch: branch.start)


def nesting_of(text: SourceText) -> tuple[list[int], list[list[Branch]]]:
    """Each offset at which the branches that are open change, and those from there on."""
    branches = branches_of(text)
    events = [(b.start, 1, i) for i, b in enumerate(branches)]
    events += [(b.end, 0, i) for i, b in enumerate(branches)]
    starts, around = [-1], [list[Branch]()]
    for offset, opens, index in sorted(events):
        starts.append(offset)
        around.append([*around[-1], branches[index]] if opens else around[-1][:-1])
    return starts, around
