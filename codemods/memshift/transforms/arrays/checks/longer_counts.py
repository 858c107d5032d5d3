"""The header's last array is passed with a count that shows it to go on into the trailing one."""

from collections.abc import Iterator
from itertools import pairwise

from memshift.flow.linear import CONSTANT
from memshift.ir.ops import Call, Member
from memshift.ir.types import Array, Integer, element_of
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def longer_counts(target: Target, solved: Solved) -> Iterator[Verdict]:
    """Otherwise, an index is taken to stay in an array whose elements differ from the next."""
    *_, last, array = (None, *target.record.fields)
    if (
        not (last and array and isinstance(last.type, Array))
        or last.offset + last.size != array.offset
    ):
        return
    count = last.size // max(1, target.graph.layouts.size(element_of(last.type)))
    for body in target.index.bodies.get(target.type, ()) if count > 1 else ():
        ops = body.function.ops
        starts = body.copies(op.value for op in ops if isinstance(op, Member) and op.field == last)
        for call in (op for op in body.users_of(starts) if isinstance(op, Call)):
            for start, length in pairwise(call.arguments):
                if start in starts and isinstance(body.types[length], Integer):
                    form = target.bounds.linear(body).of(length)
                    if len(form) > 1 and form.get(CONSTANT) == count and min(form.values()) > 0:
                        message = f"this counts all of `{last.name}`, and more"
                        yield Unproved(
                            Diagnostic("member-overrun", call.site, message), last.offset
                        )
