"""An object is freed or resized."""

import re
from collections.abc import Iterator

from memshift.csource.text import words_of
from memshift.flow.bodies import Body
from memshift.flow.graph import Frame, Invocation
from memshift.flow.roles import Deallocator, callee_name, libc_name
from memshift.flow.tokens import Fixed, Lost, Payload
from memshift.flow.uses import Release, Resize
from memshift.ir.functions import Function
from memshift.ir.ops import Call
from memshift.ir.types import Struct, target_of
from memshift.transforms.arrays.frames import nearest_first
from memshift.transforms.arrays.target import Target
from memshift.transforms.arrays.uses.downcasts import pending_tag_tests
from memshift.transforms.arrays.uses.pointers import (
    Places,
    is_object_here,
    is_read_as_object,
    is_tested_first,
)
from memshift.transforms.arrays.uses.ways_back import is_moved_out_of_array
from memshift.transforms.arrays.uses.wipes import judge_wipe
from memshift.transforms.arrays.verdicts import (
    DeclaredFree,
    Deleted,
    HookedFree,
    TypedFree,
    Unproved,
    UntypedFree,
    Verdict,
)
from memshift.transforms.diagnostics import Diagnostic

DELETE = "operator delete"
_BOOKKEEPING = re.compile("printf|puts|lock|assert|abort|atomic|sync_|errno|expect|memshift_")
"""Any other library call in a wrapper may wait for a user of the array, or jump past the free."""


def judge_release(target: Target, use: Release, places: Places) -> Iterator[Verdict]:
    if places.array_start and not target.split.array.offset:
        yield Unproved(Diagnostic("steps-back", use.site, "the object is freed through its array"))
    yield from _judge_start(target, use, places)
    if not places.may_be_object or (target.inline and not (use.role.declared or use.role.wipe)):
        return
    is_vouched = use.role.declared and not use.role.prefixed
    is_kept = target.inline and not use.role.wipe
    is_in_use = not (is_vouched or is_kept) and _may_use_array(target, use)
    if is_in_use and (use.role.prefixed or use.role.wipe):
        message = "the deallocator runs code that may use the array, which would be gone by then"
        yield Unproved(Diagnostic("custom-allocator", use.site, message))
    if not is_in_use and _is_typed(target, use.invocation, use.role):
        yield TypedFree(use.invocation.frame.body, use.invocation.call, use.role)
    elif use.role.declared or not target.inline:
        yield from untyped_release(target, use.invocation, use.role)


def _may_use_array(target: Target, use: Release) -> bool:
    """As a destructor does that a wrapper calls. A twin would release the array before that."""
    solver, tokens = target.graph.solver, target.graph.tokens
    objects = tokens.known(Fixed(target.split, 0))
    given = (each.node for i, each in enumerate(use.invocation.arguments) if i != use.role.argument)
    if any(solver[node] & objects for node in given):
        return True  # that may be the same object
    array = tokens.of_split(target.split) & tokens.mask(Payload) & ~solver[use.node]
    return any(
        target.pointer in each.body.types
        or _may_run_unseen_code(target, use.role, each.body)
        or solver.any_of(each.base, len(each.body.types), array)
        for each in nearest_first(use.invocation.frame.callees.get(use.invocation.call, ()))
    )


def _may_run_unseen_code(target: Target, role: Deallocator, body: Body) -> bool:
    if role.prefixed and not all(call.callee for call in body.calls):
        return True  # what a prefix holds is not followed
    if role.declared:
        return False
    summaries = target.graph.summaries
    outside = (c for c in body.calls if c.callee and not target.definitions(c))
    others = (c for c in outside if not (summaries.deallocator_at(c, 0) or target.is_libc(c)))
    is_bookkeeping = all(_BOOKKEEPING.search(callee_name(c)) for c in others)
    return not is_bookkeeping or _may_throw(target, body.function)


def _may_throw(target: Target, function: Function) -> bool:
    text = target.tree.texts.get(function.site.path)
    words = words_of(text.code[slice(*function.span)]) if text else set()
    return b"throw" in words or not words.isdisjoint(target.tree.macros.leading_to([b"throw"]))


def _judge_start(target: Target, use: Release | Resize, places: Places) -> Iterator[Verdict]:
    """The wrapper's step back is not followed, which is right only from an object's start."""
    is_inside = places.array_start or places.in_array or any(each.offset for each in places.fixed)
    if use.role.prefixed and is_inside:
        message = "a wrapper looks for its prefix in front of a place inside the object"
        yield Unproved(Diagnostic("steps-back", use.site, message))
    elif places.in_array and is_moved_out_of_array(target, use.invocation.frame, use.node):
        message = "the object's block is worked out from an address in the array"
        yield Unproved(Diagnostic("steps-back", use.site, message))


def _is_typed(target: Target, invocation: Invocation, role: Deallocator) -> bool:
    call, summaries = invocation.call, target.graph.summaries
    if not invocation.is_written or summaries.deallocator_at(call, role.argument) != role:
        return False
    others = (
        summaries.deallocator_at(call, i) for i in range(len(call.arguments)) if i != role.argument
    )
    return (
        role.always
        and not any(others)
        and (
            is_object_here(target, invocation.frame, call.arguments[role.argument])
            or _is_sized_as_object(target, invocation, role)
        )
        and not pending_tag_tests(
            target, invocation.frame.body, call.arguments[role.argument], call.block
        )
        and bool(target.is_libc(call) or target.signature_of(call))
        and target.is_visible_at(call.site)
    )


def _is_sized_as_object(target: Target, invocation: Invocation, role: Deallocator) -> bool:
    """Whether the size is the struct's, and the call reads the block as one to work it out.

    This is relied on only where the owner table could not put the size right.
    """
    body, call = invocation.frame.body, invocation.call
    size = role.wipe.length if role.wipe else role.size if target.inline else None
    if size is None or not target.is_sized_by(body, [call.arguments[size]]):
        return False
    return is_read_as_object(target, body, call.arguments[role.argument], call.block)


def untyped_release(
    target: Target, invocation: Invocation, role: Deallocator, is_seen: bool = True
) -> Iterator[Verdict]:
    call, callee = invocation.call, invocation.callee
    yield from () if target.inline else judge_wipe(target, invocation, role, is_seen)
    is_named = invocation.is_written and (call.callee or callee is None)
    if role.declared and (is_named or (target.inline and invocation.is_written)):
        yield DeclaredFree(invocation.frame.body, call, role)
    elif role.declared and callee and not target.inline:
        yield HookedFree(callee, role.argument, call.site)
    elif role.declared and role.size is not None:
        message = "a pointer leads to a sized free, which cannot be told an inline object's size"
        yield Diagnostic("counted-allocation", call.site, message)
    elif role.inner:
        yield from (UntypedFree(each.site, each.callee) for each in role.inner if each.callee)
    elif callee and not role.declared:
        yield UntypedFree(invocation.address or call.site, callee, invocation.address is not None)


def judge_resize(target: Target, use: Resize, places: Places) -> Iterator[Verdict]:
    invocation, call, callee = use.invocation, use.invocation.call, use.invocation.callee
    yield from _judge_start(target, use, places)
    is_wrapper = callee in target.program.functions and not use.role.declared
    if not places.may_be_object or call in target.usage.allocations or is_wrapper:
        return
    if places.fixed and _is_resized_as_another(target, invocation):
        message = "a header is resized into another struct, which reaches into the array"
        yield Unproved(Diagnostic("overlapping-cast", use.site, message))
    message = f"`{callee_name(call)}` resizes a header that has lost its type"
    if target.inline and _is_behind_known_calls(target, use):
        return
    if target.inline:
        message = "an inline array has to move with its block, and this resize has no type"
    elif callee and libc_name(target.program.library_name(callee)) == "realloc":
        yield UntypedFree(invocation.address or call.site, callee, invocation.address is not None)
        return
    if places.fixed or not use.role.declared:
        yield Unproved(Diagnostic("custom-allocator", use.site, message))


def _is_resized_as_another(target: Target, invocation: Invocation) -> bool:
    """With no test that could have picked the objects that are that struct already."""
    frame, call = invocation.frame, invocation.call
    allocation = frame.allocation or target.graph.allocations.get(call)
    while allocation and call is not allocation.call and frame.parent:
        frame, call = frame.parent
    if allocation is None or allocation.role.resizes is None or is_tested_first(frame, call.block):
        return False
    old = target_of(frame.body.types[frame.body.plain(call.arguments[allocation.role.resizes])])
    made = (each for each in allocation.types & allocation.terms.types if each is not target.type)
    is_base = (0, old) in target.graph.layouts.members(target.type)
    return is_base and any(isinstance(t, Struct) and not target.split.fits(0, t) for t in made)


def _is_behind_known_calls(target: Target, use: Resize) -> bool:
    """Whether objects get to a resize only by their own resizes and by declared frees."""
    graph, frame = target.graph, use.invocation.frame
    own = graph.tokens.of_split(target.split) & graph.tokens.mask(Fixed, Lost)
    pending = [(frame, use.node - frame.base)] if use.invocation.is_written else []
    for frame, value in pending:
        for source in frame.body.sources(value):
            index = frame.body.parameter_index(source)
            if not graph.solver[frame.base + source] & own:
                continue
            if index is None or None in frame.callers:
                return False
            for caller, call in filter(None, frame.callers):
                role = graph.summaries.deallocator_at(call, index)
                if not (call in target.usage.allocations or (role and role.declared)):
                    given = [(caller, each) for each in call.arguments[index:][:1]]
                    pending += [each for each in given if each not in pending]
    return bool(pending)


def judge_delete(target: Target, frame: Frame, call: Call, places: Places) -> Iterator[Verdict]:
    is_typed = is_object_here(target, frame, call.arguments[0])
    if places.fixed and is_typed and target.usage.rooms:
        yield Deleted(call)
    elif places.fixed or (places.lost and target.usage.rooms):
        message = "`delete` may be given a header that has lost its type, or that no `new` made"
        yield Unproved(Diagnostic("freed-by-delete", call.site, message))
