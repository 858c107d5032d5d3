"""One struct's mirrors in Python, with every use of them, as part of the struct's change."""

from collections.abc import Sequence

import libcst as cst

from memshift.core.line_index import LineIndex
from memshift.transforms.arrays.mirrors.array_uses import check_array_uses
from memshift.transforms.arrays.mirrors.cdefs import rewrite_cdefs
from memshift.transforms.arrays.mirrors.header_uses import check_header_uses
from memshift.transforms.arrays.mirrors.report import MirrorReport
from memshift.transforms.arrays.mirrors.scene import Scene
from memshift.transforms.arrays.mirrors.structures import rewrite_structures
from memshift.transforms.python.c_side import CStruct, Interface
from memshift.transforms.python.flow import Flow
from memshift.transforms.python.index import PythonIndex


def follow_struct(
    struct: CStruct, index: PythonIndex, bindings: Sequence[str], report: MirrorReport
) -> None:
    flow = Flow(index, Interface(struct.target.program))
    for path in bindings:
        flow.load(path)
    words = {struct.array, *struct.names, *struct.carriers, *struct.holders}
    for node in flow.nodes(cst.ClassDef):
        words.add(node.name.value)
    flow.solve()
    for node in flow.nodes(cst.ClassDef):
        words.update(list(flow.classes.fields(node))[-1:])
    for path in index.reaching(index.mentioning(words), index.bindings):
        flow.load(path)
    flow.solve()

    scene = Scene(struct, flow, report, dict.fromkeys(struct.target.spellings, struct.array))
    rewrite_structures(scene)
    rewrite_cdefs(scene)
    check_array_uses(scene)
    check_header_uses(scene)
    for path, (line, why) in flow.broken.items():
        offset = LineIndex(report.sources).start(path, line)
        finding = report.finding("unread-python", path, offset, why)
        is_mentioned = any(map(struct.is_named_like, index.words(path)))
        is_mentioned |= not struct.carriers.isdisjoint(index.words(path))
        (report.blockers if is_mentioned else report.notes).append(finding)
