"""What the parts of one struct's rewrite in Python share."""

from dataclasses import dataclass, field

import libcst as cst

from memshift.core.model import Edit, Span
from memshift.transforms.arrays.mirrors.c_struct import CStruct
from memshift.transforms.arrays.mirrors.report import MirrorReport
from memshift.transforms.python.flow import Flow
from memshift.transforms.python.syntax import Node
from memshift.transforms.python.values import Data


@dataclass
class MirrorContext:
    struct: CStruct
    flow: Flow
    report: MirrorReport
    arrays: dict[str, str] = field(default_factory=dict)
    """Each type that stands for the struct, with what it calls the array, if anything."""
    bounds: dict[str, int | None] = field(default_factory=dict)
    follows_rename: bool = False
    """cffi compiles against the header, so the member's name has to be the C's."""

    @property
    def is_handed_out(self) -> bool:
        """Whether outside code was given an object, and so may give it back."""
        return any(each.type.lstrip("*") in self.arrays for each in self.flow.handed_out)

    def fixed_parts(self, node: Node | None, *wrappers: str) -> list[Data]:
        """An expression's values that are the struct, under one of these wrappers."""
        wanted = {wrapper + type_ for wrapper in wrappers for type_ in self.arrays}
        return [data for data in self.flow.of_kind(node, Data) if data.type in wanted]

    def block(self, code: str, node: Node, message: str) -> None:
        file = self.flow.file(node)
        self.report.block(code, file.path, file.span(node)[0], message)

    def edit(self, node: Node, text: str, reason: str, span: Span | None = None) -> None:
        file = self.flow.file(node)
        place = span or file.span(node)
        self.report.edits.append(Edit(file.path, *place, text.encode(file.encoding), reason))

    def append(self, node: cst.BaseExpression, text: str, reason: str) -> None:
        end = self.flow.file(node).outer_span(node)[1]
        self.edit(node, text, reason, (end, end))
