"""A pointer into the struct gets to code that memshift cannot see, or cannot read."""

from collections.abc import Iterator

from memshift.flow.uses import Escape, ForeignStore, UnknownUse
from memshift.ir.declarations import Field
from memshift.ir.ops import Call
from memshift.ir.types import VOID, VOID_POINTER, Struct, Type, is_byte, is_untyped, target_of
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.byte_runs import stays_in_member
from memshift.transforms.arrays.uses.frees import DELETE, judge_delete
from memshift.transforms.arrays.uses.handles import is_only_held, is_user_data
from memshift.transforms.arrays.uses.pointers import Places, is_object_here
from memshift.transforms.arrays.verdicts import Handle, Unproved, UsableSize, Verdict
from memshift.transforms.diagnostics import Diagnostic


def judge_escape(target: Target, use: Escape, places: Places) -> Iterator[Verdict]:
    exit_, split = use.exit, target.split
    pointee = target_of(exit_.value.type)
    frame, call = exit_.frame, exit_.call
    if frame and call and exit_.name.startswith(DELETE):
        yield from judge_delete(target, frame, call, places)
        return
    is_asked = exit_.name == "malloc_usable_size" and places.fixed and not target.inline
    if (
        frame
        and call
        and call.callee
        and is_asked
        and is_object_here(target, frame, call.arguments[0])
    ):
        yield UsableSize(call)
        return
    for place in places.fixed:
        is_text = (
            is_byte(pointee) and split.array_at(place.offset) and not split.runs_on(place.offset, 1)
        )
        if exit_.way == "freed":
            if not place.offset and not target.inline:
                message = f"`{exit_.name}` may free a header"
                yield Unproved(Diagnostic("freed-outside", use.site, message))
        elif exit_.way == "lent":
            yield from _judge_lent(target, use, place.offset)
        elif not place.offset and not place.drifted and is_user_data(target, exit_):
            yield Handle(exit_)
        elif stays_in_member(target, place, pointee) or (is_text and exit_.way != "argument"):
            continue
        elif exit_.call and isinstance(exit_.through, Field) and _is_private(target, pointee):
            continue  # outside code can only keep it and hand it back
        elif (
            exit_.way == "argument" or (exit_.call and pointee is not target.type) or place.drifted
        ):
            yield Unproved(
                Diagnostic("unknown-function", use.site, _unknown(use, place.offset)), place.offset
            )
        elif not place.offset and not (exit_.call and exit_.through is None):
            yield exit_


def _is_private(target: Target, pointee: Type | None) -> bool:
    """Whether it is a struct that one of the project's source files defines for itself."""
    program = target.program
    if not isinstance(pointee, Struct) or pointee.path not in program.paths:
        return False
    return not program.is_header(pointee.path)


def _unknown(use: Escape, offset: int) -> str:
    exit_ = use.exit
    callee = f"`{exit_.name}`" if exit_.way == "argument" else "a function outside the project"
    if exit_.through == "*":
        return f"{callee} is given the address of a header pointer"
    what = "a member's address" if offset else "a header"
    if exit_.through:
        return f"{what} is stored in `{exit_.through.name}`, where {callee} can get at it"
    return f"{what} is passed to {callee}, which is neither defined nor described"


def _judge_lent(target: Target, use: Escape, offset: int) -> Iterator[Verdict]:
    """A union's member, or a pointer with a type, is only kept and handed back."""
    field = use.exit.through
    if (
        isinstance(field, Field)
        and not field.in_union
        and is_untyped(target_of(use.exit.value.type))
        and not is_only_held(target, field)
    ):
        message = f"a header is stored in `{field.name}`, from where a library may read its bytes"
        yield Unproved(Diagnostic("written-whole", use.site, message), offset)
    elif not offset and use.exit.value.type is VOID_POINTER:
        yield Handle(use.exit)


def judge_foreign_store(target: Target, use: ForeignStore, places: Places) -> Iterator[Verdict]:
    field, pointee = use.op.field, target_of(use.op.type)
    for place in (
        places.fixed if field and not (field.in_union or is_only_held(target, field)) else ()
    ):
        if field and not stays_in_member(target, place, pointee) and is_untyped(pointee):
            message = (
                f"a header is stored in `{field.name}`, from where a library may read its bytes"
            )
            yield Unproved(Diagnostic("written-whole", use.site, message), place.offset)


def judge_unknown_use(target: Target, use: UnknownUse, places: Places) -> Iterator[Verdict]:
    assert use.frame
    body = use.frame.body
    if body.function.problem and target.analysis.project.settings.excludes(use.site.path):
        return
    pointee = target_of(body.types[use.node - use.frame.base])
    for place in places.fixed:
        if stays_in_member(target, place, pointee):
            continue
        if isinstance(use.op, Call):
            if pointee is not target.type and use.frame.callers:
                message = "a header is passed to a function that is called through a pointer"
                yield Unproved(
                    Diagnostic("unknown-function", use.site, message + " and is not known")
                )
        elif not body.function.problem:
            message = "a header is used in an expression that could not be analysed"
            yield Unproved(Diagnostic("unread-code", use.site, message), place.offset)
        elif target.analysis.is_garbled(use.site) and (
            pointee is not VOID or target.is_visible_at(use.site)
        ):
            message = f"a header is used in code that does not parse: {body.function.problem}"
            blocker = Diagnostic("unread-code", use.site, message)
            yield Unproved(blocker, place.offset) if place.of_member_array else blocker
