"""Study each converted struct as if it were still to convert, and fix what that turns up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from memshift.core.model import Change, Edit, IncludeRequest
from memshift.core.overlaps import conflicts
from memshift.csource.style import margins_of
from memshift.flow.analysis import Analysis
from memshift.flow.coverage.needs import Need
from memshift.flow.linker import solve
from memshift.transforms.arrays.checks import Solved
from memshift.transforms.arrays.checks.lost_frees import unproved_frees
from memshift.transforms.arrays.checks.origins import conversions
from memshift.transforms.arrays.index import Index
from memshift.transforms.arrays.relapses.converted import (
    ConvertedStruct,
    converted_structs,
    find_twins,
)
from memshift.transforms.arrays.relapses.fixes import Fixer, whole_groups
from memshift.transforms.arrays.relapses.rejoining import rejoined
from memshift.transforms.arrays.relapses.search import Relapse, Search
from memshift.transforms.arrays.study import classify_uses
from memshift.transforms.arrays.target import Target
from memshift.transforms.diagnostics import Diagnostic, trust_marker


@dataclass(frozen=True)
class Relapsed:
    name: str
    path: str
    line: int
    diagnostics: dict[Diagnostic, bool]
    """Each with whether `fix` settles it."""
    fix: Change


def find_relapses(analysis: Analysis) -> Iterator[Relapsed]:
    markers, tree = analysis.converted, analysis.tree
    analysis.cover(Need(n.encode(), "hint", m.path) for m in markers for n in m.names if n)
    twins = find_twins(analysis.program, tree)
    structs = list(converted_structs(markers, analysis.program, tree, twins))
    if not structs:
        return
    index = Index(rejoined(analysis, structs, twins))
    targets = [Target(struct.type, analysis, index) for struct in structs]
    for struct, target in zip(structs, targets, strict=True):
        target.inline = struct.is_inline
    graph = solve(index.program, {each.type: each.vouched_members.keys() for each in targets})
    classify_uses(graph, targets)
    solved = Solved(graph)
    for struct, target in zip(structs, targets, strict=True):
        # A free that nothing is seen to reach is suspect only once an object has left our sight.
        has_left = graph.solver[graph.out_of_sight] & graph.tokens.of_split(target.split)
        frees = unproved_frees(target, solved) if has_left else ()
        for verdict in (*frees, *conversions(target, solved)):
            target.add(verdict)
        if found := [
            r for r in Search(struct, target).relapses() if r.diagnostic.site.path in tree
        ]:
            yield _settled(struct, target, found)


def _settled(struct: ConvertedStruct, target: Target, found: list[Relapse]) -> Relapsed:
    tree, home = target.tree, struct.marker
    is_in_reach = not target.record.is_scoped  # a fix would have to qualify each name
    fixer = is_in_reach and struct.layout and Fixer(struct, struct.layout, target)

    def is_waived(relapse: Relapse) -> bool:
        site = relapse.diagnostic.site
        return tree[site.path].kept(site.offset) or trust_marker(tree, site) is not None

    def edits_of(relapse: Relapse) -> list[Edit] | None:
        edits = fixer.edits(relapse) if fixer and not is_waived(relapse) else None
        excludes = target.analysis.project.settings.excludes
        return None if any(excludes(edit.path) for edit in edits or ()) else edits

    fixes = [(relapse, edits_of(relapse)) for relapse in found]
    chosen = whole_groups(fixes)
    reason = "keeps the array with its header"
    edits = {replace(e, reason=reason): None for at in sorted(chosen) for e in fixes[at][1] or ()}
    fix = Change(
        name=f"new uses of {struct.name}",
        path=home.path,
        line=tree[home.path].position(home.offset)[0],
        edits=tuple(edits),
        # A file that sees the struct has the runtime's header through it.
        includes=tuple(
            IncludeRequest(edit.path, edit.start)
            for edit in edits
            if edit.text in (b"memshift_free", b"memshift_realloc")
        ),
        units=target.analysis.units_seeing(edit.path for edit in edits),
        margins=margins_of(tree.root, {edit.path for edit in edits}),
    )
    if conflicts(fix, fix):  # one site lies in the size of another
        chosen, fix = set(), replace(fix, edits=(), includes=())
    diagnostics = {r.diagnostic: at in chosen for at, r in enumerate(found) if not is_waived(r)}
    return Relapsed(struct.name, home.path, fix.line, diagnostics, fix)
