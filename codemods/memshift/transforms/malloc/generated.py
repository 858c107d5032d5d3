"""Frees in generated files, whose edits are lost when the file is generated again."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.flow.analysis import Analysis
from memshift.project.generated import generated_files
from memshift.transforms.malloc.family import Family, FamilyUse
from memshift.transforms.malloc.spellings import Spelling, Spellings


class GeneratedFree(NamedTuple):
    use: FamilyUse
    origins: list[FamilyUse | Spelling]
    """The same free in the generator's input, where that can be edited."""
    own_blocks: int
    """Those that go back to libc together with it, or are never built together with it."""


def generated_frees(
    analysis: Analysis, family: Family, spellings: Spellings
) -> Iterator[GeneratedFree]:
    releases = [use for use in family.uses if use.releases and not use.on_runtime]
    paths = {use.site.spelled_path for use in releases} & analysis.tree.texts.keys()
    files = generated_files(analysis.project, sorted(paths))
    if not files:
        return

    def line_of(site: Site) -> tuple[str, int]:
        return site.spelled_path, analysis.tree[site.spelled_path].position(site.spelled_offset)[0]

    by_line: dict[tuple[str, int] | None, list[FamilyUse | Spelling]] = defaultdict(list)
    editable: list[FamilyUse | Spelling] = [*releases, *spellings.releases]
    for each in editable:
        if each.site.spelled_path in analysis.tree:
            by_line[line_of(each.site)].append(each)
    own: dict[str, int] = defaultdict(int)
    for use in family.uses:
        own[use.site.spelled_path] |= use.blocks
    for use in (use for use in releases if use.site.spelled_path in files):
        path = use.site.spelled_path
        alike = by_line.get(files[path].origin(use.site.spelled_offset), ())
        origins = [each for each in alike if each.name == use.name]
        yield GeneratedFree(use, origins, own[path] | _in_other_configurations(analysis, use))


def _in_other_configurations(analysis: Analysis, use: FamilyUse) -> int:
    """The blocks of its own function as compiled without it, as a skeleton's macros allow."""
    bodies, blocks = {each.frame.body for each in use.invocations}, 0
    sites = {body.function.site for body in bodies}
    for allocation in analysis.graph.allocations.values():
        if allocation.body.function.site in sites and allocation.body not in bodies:
            blocks |= allocation.start
    return blocks
