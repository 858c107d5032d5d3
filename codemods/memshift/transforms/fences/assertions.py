"""What the user has asserted about each site, by marker or in the configuration."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from memshift.core.errors import MemshiftError
from memshift.project.config import CONFIG_NAME
from memshift.project.fence_rules import Assertion, Dialect, Scope
from memshift.transforms.device.piece import Piece
from memshift.transforms.device.tokens import Token
from memshift.transforms.fences.flags import possible_flags
from memshift.transforms.fences.markers import MAYBE_MARKED, Marker, markers_in
from memshift.transforms.fences.sites import Site, SiteFinder, scope_named


@dataclass(frozen=True)
class Asserted:
    scope: Scope | None = None
    merge: bool = False
    markers: tuple[Marker, ...] = ()
    """Empty if it comes from the configuration."""


@dataclass
class Assertions:
    sites: dict[Site, Asserted] = field(default_factory=dict)
    constants: dict[Token, tuple[Dialect, Scope]] = field(default_factory=dict)
    """Marked scope constants outside any call, as in a `#define` or a type."""


def find_assertions(
    finder: SiteFinder, functions: Mapping[str, Assertion], wanted: Callable[[str], bool]
) -> Assertions:
    found = Assertions()
    for pattern, assertion in functions.items():
        for site, asserted in _configured(finder, pattern, assertion):
            found.sites[site] = asserted
    # The file of a site may have a misspelling that no pattern would find.
    pieces = dict.fromkeys((*finder.corpus.matching(MAYBE_MARKED), *finder.pieces()))
    for piece in pieces:
        if wanted(piece.path):
            for marker in markers_in(piece):
                _attach(finder, marker, found)
    return found


def is_kept(finder: SiteFinder, site: Site) -> bool:
    piece, start = site.piece, site.first.start
    if piece.text.kept(start) or piece.text.kept(site.last.start):
        return True
    in_c_file = bool(piece.parts) and piece.path in finder.corpus.tree
    return in_c_file and finder.corpus.file(piece.path).text.kept(piece.file_offset(start))


def _attach(finder: SiteFinder, marker: Marker, found: Assertions) -> None:
    home = marker.piece
    pieces = [home] if home.parts else finder.corpus.pieces_in(home.path)
    sites = [
        s for piece in pieces for s in finder.in_piece(piece) if marker.covers(s.first, s.last)
    ]
    if marker.assertion is None:
        if sites:
            raise marker.misspelt()
        return
    scope, merge = marker.assertion.scope, marker.assertion.merge
    if not sites:
        constants = dict(_constants(finder, marker, pieces))
        if merge or not scope or not constants:
            raise marker.error(
                "matches no fence or atomic. Put it on the line of the call, or alone on the line "
                "above. For a call inside a macro, mark the macro's definition"
            )
        found.constants |= {token: (dialect, scope) for token, dialect in constants.items()}
        return
    if any(not site.is_atomic and site.rule.kind == "fence" for site in sites):
        sites = [site for site in sites if site.rule.kind != "barrier"]
    elif merge:
        sites.insert(0, _fence_before(finder, sites[0], marker))
    for site in sites:
        earlier = found.sites.get(site, Asserted())
        earlier = earlier if earlier.markers else Asserted()
        if earlier.scope and scope and earlier.scope != scope:
            raise marker.error("contradicts another on the same call")
        merges = earlier.merge or (merge and site.rule.kind == "fence")
        found.sites[site] = Asserted(scope or earlier.scope, merges, (*earlier.markers, marker))


def _fence_before(finder: SiteFinder, atomic: Site, marker: Marker) -> Site:
    sites = finder.in_routine(atomic.routine) if atomic.routine else [atomic]
    before = sites[: sites.index(atomic)][-1:]
    if not before or before[0].rule.kind != "fence":
        raise marker.error("matches no fence")
    return before[0]


def _constants(
    finder: SiteFinder, marker: Marker, pieces: Iterable[Piece]
) -> Iterator[tuple[Token, Dialect]]:
    for dialect in finder.dialects.values():
        words = {word for row in dialect.scopes for word in row.values() if "scope" in word.lower()}
        for word in sorted(words):
            for token in finder.corpus.mentions(word.encode(), pieces):
                if marker.covers(token, token) and scope_named(dialect, token):
                    yield token, dialect


def _configured(
    finder: SiteFinder, pattern: str, assertion: Assertion
) -> Iterator[tuple[Site, Asserted]]:
    literal = max(re.split(r"\[.*?\]|[*?]", pattern), key=len)
    sites = [
        site
        for piece in finder.corpus.matching(re.compile(re.escape(literal.encode())))
        for site in finder.in_piece(piece)
        if site.routine and fnmatchcase(site.routine.name.label, pattern)
    ]
    if not sites:
        raise MemshiftError(
            f'{CONFIG_NAME}: [kernels."{pattern}"] matches no function or macro that has a fence '
            "or an atomic of its own"
        )
    for site in sites:
        asserted = Asserted(merge=assertion.merge and _precedes_atomic(site, sites))
        if assertion.scope and _follows_function(finder, site, assertion.scope):
            asserted = replace(asserted, scope=assertion.scope)
        if asserted.scope or asserted.merge:
            yield site, asserted


def _precedes_atomic(site: Site, sites: list[Site]) -> bool:
    following = sites[sites.index(site) + 1 :][:1]
    return site.rule.kind == "fence" and any(
        other.is_atomic and other.routine is site.routine for other in following
    )


def _follows_function(finder: SiteFinder, site: Site, scope: Scope) -> bool:
    """What only ever concerned one work-group stays as it is."""
    if site.rule.kind == "barrier" and site.scope == "group":
        return False
    if (site.is_atomic and site.on_local_memory) or (site.ptx and not site.scope):
        return False
    if site.is_legacy and not site.is_atomic:
        values = possible_flags(finder.corpus, site.argument(site.rule.flags_argument))
        return any(value - {"local", "image"} for value in values)
    if site.is_atomic and scope == "system":  # only the flags follow their fences
        return False
    return site.is_legacy or (
        bool(site.entry.dialect.scopes) and site.scope not in ("group", "narrower")
    )
