"""Objects whose room comes from C++'s `new`."""

from collections.abc import Iterator

from memshift.ir.ops import Local
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def made_by_new(target: Target, solved: Solved) -> Iterator[Verdict]:
    usage = target.usage
    for op in (op for op in usage.rooms if isinstance(op, Local)):
        if any(each.name.startswith("operator new") for each in target.program.functions):
            message = "the project has its own `new`, which would be asked for another size"
            yield Diagnostic("made-by-new", op.site, message)
        for exit_ in () if usage.deletes else (*usage.exits, *usage.handles):
            message = f"`{exit_.name}` hands it to outside code, and the project never deletes it"
            yield Unproved(Diagnostic("freed-outside", exit_.site, message))
