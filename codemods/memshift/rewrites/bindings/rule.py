"""One struct's mirrors in Python, with every use of them, as part of the struct's change."""

from collections.abc import Sequence

import libcst as cst

from memshift.analysis.mirrors.c_side import CStruct, Interface
from memshift.analysis.mirrors.flow import Flow
from memshift.analysis.mirrors.index import PythonIndex
from memshift.edits.line_index import LineIndex
from memshift.rewrites.bindings.array_uses import check_array_uses
from memshift.rewrites.bindings.cdefs import rewrite_cdefs
from memshift.rewrites.bindings.header_uses import check_header_uses
from memshift.rewrites.bindings.report import MirrorReport
from memshift.rewrites.bindings.scene import Scene
from memshift.rewrites.bindings.structures import rewrite_structures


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
