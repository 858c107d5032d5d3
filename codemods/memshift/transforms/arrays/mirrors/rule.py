"""One struct's mirrors in Python, with every use of them, as part of the struct's change."""

from collections.abc import Sequence

import libcst as cst

from memshift.core.line_index import LineIndex
from memshift.transforms.arrays.mirrors.array_uses import check_array_uses
from memshift.transforms.arrays.mirrors.c_struct import CStruct
from memshift.transforms.arrays.mirrors.cdefs import rewrite_cdefs
from memshift.transforms.arrays.mirrors.context import MirrorContext
from memshift.transforms.arrays.mirrors.fixed_part_uses import check_fixed_part_uses
from memshift.transforms.arrays.mirrors.report import MirrorReport
from memshift.transforms.arrays.mirrors.structures import rewrite_structures
from memshift.transforms.python.flow import Flow
from memshift.transforms.python.index import PythonIndex
from memshift.transforms.python.solver import solve


def follow_struct(
    struct: CStruct, index: PythonIndex, bindings: Sequence[str], report: MirrorReport
) -> None:
    flow = Flow(index, struct.interface)
    for path in bindings:
        flow.load(path)
    words = {struct.array, *struct.names, *struct.carriers, *struct.holders}
    for node in flow.nodes(cst.ClassDef):
        words.add(node.name.value)
    solve(flow)
    for node in flow.nodes(cst.ClassDef):
        words.update(list(flow.classes.fields(node))[-1:])
    for path in index.reaching(index.mentioning(words), index.bindings):
        flow.load(path)
    solve(flow)

    context = MirrorContext(struct, flow, report, {struct.type: struct.array})
    rewrite_structures(context)
    rewrite_cdefs(context)
    check_array_uses(context)
    check_fixed_part_uses(context)
    for path, (line, why) in flow.broken.items():
        offset = LineIndex(report.sources).start(path, line)
        finding = report.finding("unread-python", path, offset, why)
        is_mentioned = any(map(struct.is_named_like, index.words(path)))
        is_mentioned |= not struct.carriers.isdisjoint(index.words(path))
        (report.blockers if is_mentioned else report.notes).append(finding)
