"""Each place that treats a converted struct the old way. No rule has to ask for this."""

from collections.abc import Iterator

from memshift.core.model import Finding
from memshift.csource.tree import SourceTree
from memshift.flow.analysis import Analysis
from memshift.project.model import Project
from memshift.project.sources import without_companions
from memshift.transforms.arrays.index import Index
from memshift.transforms.arrays.relapses import find_relapses, words_of_converted
from memshift.transforms.diagnostics import findings


def relapses_in(whole: Project) -> Iterator[tuple[Finding, str]]:
    """With the array's name. A plan has only the first place of each cause."""
    project = without_companions(whole)
    tree = SourceTree(project.root, project.sources)
    with Analysis(project, tree) as analysis:
        if not analysis.converted:
            return
        analysis.cover(words_of_converted(analysis))
        index = Index(analysis.program)
        for converted in analysis.converted:
            for each in find_relapses(converted, analysis, index):
                if not tree[each.site.path].kept(each.site.offset):
                    yield findings(tree, [each])[0], f"{converted.name}.{converted.old_field}"
