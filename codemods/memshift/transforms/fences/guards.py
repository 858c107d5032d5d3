"""Macros that keep OpenCL C compiling where a new name or a scope does not exist."""

import re
from collections.abc import Sequence

from memshift.project.fence_rules import SCOPES, Scope
from memshift.transforms.device.builds.model import has_optional_features
from memshift.transforms.device.outline import Routine
from memshift.transforms.device.piece import Splice
from memshift.transforms.device.tokens import Token, written

# It is the same in every piece, since a host may join them. `mem_fence` does for all three orders.
_OLD_FENCE = b"atomic_work_item_fence(flags, order, scope) mem_fence(flags)"

_SCOPE_MACRO = re.compile(rb"MEMSHIFT_(DEVICE|SYSTEM)_OR_(GROUP|DEVICE)_SCOPE")
_WIDE_SCOPE = re.compile(rb"memory_scope_(?:device|all_(?:svm_)?devices)\b")
_FEATURE = b"__opencl_c_atomic_scope_"
_FEATURES = {"device": _FEATURE + b"device", "system": _FEATURE + b"all_devices"}
_NAMES = {
    "group": b"memory_scope_work_group",
    "device": b"memory_scope_device",
    "system": b"memory_scope_all_svm_devices",
}


def version_guard(versions: Sequence[str]) -> bytes:
    # C++ for OpenCL has the new names, and no version of OpenCL C.
    in_cxx = b" && !defined(__OPENCL_CPP_VERSION__)" * any("++" in each for each in versions)
    return b"#if __OPENCL_C_VERSION__ < 200%b\n#define %b\n#endif\n" % (in_cxx, _OLD_FENCE)


def is_version_guard(routine: Routine) -> bool:
    if not (routine.is_macro and routine.opener and _OLD_FENCE.startswith(routine.name.text)):
        return False
    return written([*routine.name.through(routine.opener.partner), *routine.body]) == _OLD_FENCE


def guarded_scope(token: Token) -> tuple[str, str] | None:
    """What one of our macros stands for, and what it falls back to."""
    found = _SCOPE_MACRO.fullmatch(token.text)
    return (found[1].decode().lower(), found[2].decode().lower()) if found else None


def with_scope_guard(
    splices: Sequence[Splice], place: Token, old: str | None, new: Scope, versions: Sequence[str]
) -> tuple[tuple[Splice, ...], tuple[bytes, ...]]:
    """The edits, and the macro that they need. A device that lacks `new` gets the widest scope
    that it has, down to `old`. `place` is the old scope's name, if the call has one."""
    names: tuple[str, ...] = SCOPES
    old = (guarded_scope(place) or (old, old))[1]
    chain = names[names.index(old) if old in names else 0 : names.index(new) + 1][::-1]
    tests = (branch.condition for branch in place.piece.branches_at(place.start))
    is_optional = len(chain) > 1 and (not versions or any(map(has_optional_features, versions)))
    if (
        not is_optional
        or place.piece.language != "opencl"
        or any(re.match(rb"defined\W*%b\W*\Z" % _FEATURES[new], t) for t in tests)
    ):
        return tuple(splices), ()
    macro = f"MEMSHIFT_{chain[0]}_OR_{chain[-1]}_SCOPE".upper().encode()
    heads = [b"#if __OPENCL_C_VERSION__ == 200 || defined(%b)" % _FEATURES[new]]
    heads += [b"#elif defined(%b)" % _FEATURES[scope] for scope in chain[1:-1]]
    branches = zip((*heads, b"#else"), chain, strict=True)
    text = b"".join(b"%b\n#define %b %b\n" % (head, macro, _NAMES[s]) for head, s in branches)
    renamed = (each._replace(text=_WIDE_SCOPE.sub(macro, each.text)) for each in splices)
    return tuple(renamed), (text + b"#endif\n",)
