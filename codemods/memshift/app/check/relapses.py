"""Each place that treats a converted struct the old way. No rule has to ask for this."""

from collections.abc import Iterator
from contextlib import closing

from memshift.analysis.arrays.relapses import find_relapses
from memshift.analysis.gather import Gatherer
from memshift.core.model import Finding
from memshift.csource.tree import SourceTree
from memshift.project.model import Project
from memshift.project.sources import without_companions
from memshift.transforms.arrays.rule import findings


def relapses_in(whole: Project) -> Iterator[tuple[Finding, str]]:
    """With the array's name. A plan has only the first place of each cause."""
    project = without_companions(whole)
    tree = SourceTree(project.root, project.sources)
    with closing(Gatherer(project, tree, frozenset())) as gatherer:
        for converted in gatherer.converted:
            for hazard in find_relapses(converted, gatherer, project.in_scope):
                if not tree[hazard.site.path].kept(hazard.site.offset):
                    yield findings(tree, [hazard])[0], f"{converted.name}.{converted.old_field}"
