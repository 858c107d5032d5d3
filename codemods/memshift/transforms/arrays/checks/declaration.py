"""What the struct's own layout rules out."""

from collections.abc import Iterator

from memshift.ir.layout_uses import FieldUse, Measure
from memshift.ir.types import Array, Struct
from memshift.transforms.arrays.checks.registry import Solved, check
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.verdicts import Unproved, Verdict
from memshift.transforms.diagnostics import Diagnostic


@check
def shared_tail(target: Target, solved: Solved) -> Iterator[Verdict]:
    site = target.record.last_field or target.record.site
    for field in target.record.fields[:-1]:
        if not field.size and not field.bit_field and isinstance(field.type, (Array, Struct)):
            message = f"`{field.name}` has no size, so it marks or shares the same bytes"
            yield Diagnostic("unsupported-declaration", site, message)


@check
def measured_alignment(target: Target, solved: Solved) -> Iterator[Verdict]:
    """The pointer raises it, and elements that leave the struct no longer do."""
    for measure in target.program.layout_uses(Measure, target.type):
        for record in target.variants if measure.what == "alignment" else ():
            alignment = max([target.pointer_size, *(f.alignment for f in record.fields[:-1])])
            if record.fields and alignment != record.alignment:
                message = (
                    f"its alignment is used, which would go from {record.alignment} to {alignment}"
                )
                yield Unproved(Diagnostic("unsupported-use", measure.site, message))


@check
def compared_types(target: Target, solved: Solved) -> Iterator[Verdict]:
    """libclang does not show the operands of the builtin that tells an array from a pointer."""
    tree = target.tree
    comparing = tree.macros.leading_to([b"__builtin_types_compatible_p"])
    for use in target.program.layout_uses(FieldUse, target.type) if comparing else ():
        text = tree.texts.get(use.site.spelled_path)
        if text is None or use.field != target.array or use.purpose == "offset":
            continue
        name = text.token_at(use.site.spelled_offset)
        macro = next(text.enclosing_calls(name.start), None)
        if macro and macro.text in comparing and text.token_at(name.end).text in (b",", b")"):
            message = "a macro may ask whether this is an array or a pointer"
            yield Unproved(Diagnostic("unsupported-use", use.site, message))
