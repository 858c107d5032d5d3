"""What every allocation's study shares."""

from functools import cached_property

from memshift.analysis.allocators.callbacks import Callbacks
from memshift.analysis.allocators.family import Family
from memshift.analysis.allocators.outputs import Outputs
from memshift.analysis.allocators.outside import Outside
from memshift.analysis.allocators.records import Records
from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.csource.tree import SourceTree
from memshift.facts import Function
from memshift.project.model import Project
from memshift.transforms.python.freeing import freed_by_python


class Scene:
    def __init__(self, project: Project, program: Program, tree: SourceTree) -> None:
        self.project, self.program, self.tree = project, program, tree
        self.needs = Needs(program)
        self.family = Family(program, tree, self.needs)
        self.outside = Outside(project, program, tree, self.family, self.needs)
        self.outputs = Outputs(program, self.outside, self.needs)
        self.records = Records(program)
        self.callbacks = Callbacks(program, tree, self.family, self.needs)

    def is_kept(self, path: str, offset: int) -> bool:
        if path not in self.tree:
            return False
        if self.tree[path].kept(offset) or self.project.settings.excludes(path):
            return True
        return any(f.site.path == path and f.span[0] <= offset < f.span[1] for f in self._kept)

    @cached_property
    def freed_by_python(self) -> dict[str, str]:
        return freed_by_python(self.program, self.project.companions)

    @cached_property
    def _kept(self) -> list[Function]:
        """The declarations that are marked as a whole."""
        return [
            function
            for function in self.program.all(Function)
            if (text := self.tree.texts.get(function.site.path))
            if text.kept(function.span[0]) or text.kept(function.site.offset)
        ]
