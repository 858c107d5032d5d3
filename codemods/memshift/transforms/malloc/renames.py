"""New names for callees, written where each is spelled: in code, in a macro, or in its twin."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

from memshift.core.model import Edit
from memshift.core.sites import Site
from memshift.csource.expansion_edits import ExpansionEdit, is_local, respell
from memshift.flow.analysis import Analysis
from memshift.transforms.malloc.arguments import expanded
from memshift.transforms.malloc.includes import Includes
from memshift.transforms.malloc.pieces import Pieces


@dataclass(frozen=True)
class Rename:
    site: Site
    token: Edit
    name: str
    heap: str = ""
    """Empty if the new name is right for any expansion of a macro, asked for or not."""
    needs_header: bool = True

    @property
    def edit(self) -> Edit:
        return replace(self.token, text=self.name.encode())


class Renames:
    """Each rename becomes the piece whose key is its site."""

    def __init__(self, analysis: Analysis, includes: Includes, fresh: Callable[[str], str]) -> None:
        self._includes = includes
        self._twins: dict[str, tuple[str, set[str]]] = {}
        self._analysis, self._tree, self._fresh = analysis, analysis.tree, fresh

    @cached_property
    def _expansions(self) -> dict[tuple[str, int], set[Site]]:
        program, found = self._analysis.program, defaultdict(set)
        sites = {op.site for calls in program.calls_to.values() for _, op in calls}
        sites |= {op.site for addresses in program.addresses_of.values() for _, op in addresses}
        for site in (site for site in sites if site.in_macro):
            text = self._tree.texts.get(site.spelled_path)
            start = text.start_with_std(site.spelled_offset) if text else site.spelled_offset
            found[site.spelled_path, start].add(site)
        return found

    def write(self, renames: list[Rename], taken: set[Site], pieces: Pieces) -> list[Site]:
        """`taken` are the sites of other rules. Returns those that could not be renamed."""
        in_macros = []
        for rename in renames:
            token, piece = rename.token, pieces[rename.site]
            if rename.needs_header:
                piece.includes += self._includes.at(token.path, token.start)
            if self._tree.macros.containing(token.path, token.start):
                in_macros.append(rename)
            else:
                piece.edits.append(expanded(self._tree, token, rename.edit.text) or rename.edit)
        refused = []
        for group in _connected(in_macros):
            heap = next((rename.heap for rename in group if rename.heap), "")
            twin_name = partial(self._twin_name, heap, {each.site.path for each in group})
            edits = list(self._edits(group, taken))
            result = respell(edits, self._tree, self._analysis.mentions, twin_name)
            failed = {(site.path, site.offset) for site, _ in result.refused}
            refused += [r.site for r in group if r.heap and (r.site.path, r.site.offset) in failed]
            key = ("macros", group[0].site)
            pieces[key].edits += result.edits
            for rename in group:
                pieces[rename.site].requires.append(key)
                pieces[key].requires.append(rename.site)
                if rename.heap:
                    pieces[key].requires += sorted(self._expansions_of(rename.token) & taken)
        return refused

    def _twin_name(self, heap: str, paths: set[str], macro: str) -> str:
        """Sources that each define a macro of their own can each have a twin of one name."""
        wanted = f"{macro}_{heap.upper() if macro.isupper() else heap}"
        views = set[str]().union(*map(self._tree.viewers, paths))
        definitions = self._tree.macros.named(macro.encode())
        homes = views.intersection(each.path for each in definitions)
        name, taken = self._twins.get(wanted, ("", homes))
        if not (name and taken.isdisjoint(homes) and all(map(is_local, definitions))):
            name, taken = self._fresh(wanted), set()
        self._twins[wanted] = name, taken | homes
        return name

    def _expansions_of(self, token: Edit) -> set[Site]:
        return self._expansions[token.path, token.start]

    def _edits(self, group: list[Rename], taken: set[Site]) -> Iterator[ExpansionEdit]:
        by_token: dict[Edit, list[Rename]] = defaultdict(list)
        for rename in group:
            by_token[rename.token].append(rename)
        for token, renames in by_token.items():
            chosen = [rename for rename in renames if rename.heap]
            covered = {rename.site for rename in chosen} | taken
            in_place = len({rename.name for rename in chosen}) == 1
            in_place = in_place and self._expansions_of(token) <= covered and self._is_closed(token)
            for rename in chosen if in_place else renames:
                shared = in_place or not rename.heap
                yield ExpansionEdit(rename.site, rename.edit, universal=shared, private=not shared)

    def _is_closed(self, token: Edit) -> bool:
        """Whether every expansion of the macro is known."""
        macro = self._tree.macros.containing(token.path, token.start)
        assert macro
        leading = self._tree.macros.leading_to([macro.name])
        homes = {each.path for name in leading for each in self._tree.macros.named(name)}
        return homes.isdisjoint(self._analysis.project.public_headers) and all(
            self._analysis.is_read(*use) or any(each.dead for each in self._tree.branches_at(*use))
            for use in self._analysis.mentions.find(macro.name, macro.path)
        )


def _connected(renames: list[Rename]) -> Iterator[list[Rename]]:
    """Those that share a token or a use of a macro have to be written together."""
    sharing: dict[tuple[str, int], list[Rename]] = defaultdict(list)
    for rename in renames:
        for place in _places(rename):
            sharing[place].append(rename)
    seen: set[Rename] = set()
    for first in renames:
        group = [] if first in seen else [first]
        seen.add(first)
        for rename in group:
            for other in (each for place in _places(rename) for each in sharing.pop(place, ())):
                group += [] if other in seen else [other]
                seen.add(other)
        if group:
            yield group


def _places(rename: Rename) -> tuple[tuple[str, int], ...]:
    return (rename.site.path, rename.site.offset), (rename.token.path, rename.token.start)
