"""An aligned vector load takes a pointer to numbers, so no conversion shows what it relies on."""

import re
from collections.abc import Iterator

from memshift.flow.graph import Frame, Graph
from memshift.flow.origins import origins
from memshift.ir.ops import Member, Shift, Value
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.shifted.subject import Subject

_ALIGNED_ACCESS = re.compile(r"_mm(256|512)?_(?:load|store|stream)r?_p[sd]")


def check_vector_loads(subject: Subject, graph: Graph, starts: int, had: int) -> None:
    """`starts` has the first bit of each of its allocations, which `had` this alignment."""
    for frame, call, callee, arguments in (each[:4] for each in graph.invocations):
        named = _ALIGNED_ACCESS.fullmatch(callee.name) if callee and call.arguments else None
        if not named or not graph.solver[arguments[0].node] & (starts | starts << 1):
            continue
        needed = min(had, int(named[1] or 128) // 8)
        if any(subject.offset_in(record) % needed for record in subject.variants):
            for name in _members(subject, graph, frame, call.arguments[0]):
                message = f"this needs `{name}` {needed}-byte aligned, which a shift would undo"
                subject.verdicts.doubt(Diagnostic("shifted-alignment", call.site, message))


def _members(subject: Subject, graph: Graph, frame: Frame, address: Value) -> Iterator[str]:
    """Those of the header that an address may lie in."""
    pending = [(frame, address)]
    for start, value in pending:
        for source, _, op in origins(graph, start, start.base + value):
            if isinstance(op, Member) and op.field.owner is subject.type:
                yield from {op.field.name} - {subject.array}
            elif isinstance(op, (Member, Shift)) and (source, op.base) not in pending:
                pending.append((source, op.base))
