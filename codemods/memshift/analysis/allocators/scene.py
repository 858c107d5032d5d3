"""What every allocation's study shares."""

from memshift.analysis.allocators.callbacks import Callbacks
from memshift.analysis.allocators.family import Family
from memshift.analysis.allocators.outside import Outside
from memshift.analysis.allocators.records import Records
from memshift.analysis.needs import Needs
from memshift.analysis.program import Program
from memshift.project.model import Project
from memshift.source.tree import SourceTree


class Scene:
    def __init__(self, project: Project, program: Program, tree: SourceTree) -> None:
        self.project, self.program, self.tree = project, program, tree
        self.needs = Needs(program)
        self.family = Family(program, tree, self.needs)
        self.outside = Outside(project, program, tree, self.family, self.needs)
        self.records = Records(program)
        self.callbacks = Callbacks(program, tree, self.family, self.needs)

    def is_kept(self, path: str, offset: int) -> bool:
        if path not in self.tree:
            return False
        return self.tree[path].kept(offset) or self.project.settings.excludes(path)
