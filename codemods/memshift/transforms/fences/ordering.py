"""CUDA's and HIP's atomics take no order. These are the forms that do."""

from collections.abc import Mapping

from memshift.project.fence_rules import Dialect, Scope, Successor
from memshift.transforms.device.changes import Blocked
from memshift.transforms.device.piece import Splice
from memshift.transforms.device.syntax import type_words
from memshift.transforms.fences.sites import OWN_PREFIX, Site
from memshift.transforms.fences.spelling import Spelling, appended

_WRAPPING = ("inc", "dec")
_ORDERS_SINCE = 70
_INTEGERS = frozenset(b"int unsigned uint long int32_t uint32_t int64_t uint64_t size_t".split())
_FLOATS = frozenset({b"float", b"double"})
_PTX_SCOPES = {"group": "cta", "device": "gpu", "system": "sys"}
_SUFFIXES = {"group": "_block", "device": "", "system": "_system"}
# No builtin of NVIDIA's both wraps and takes an order.
_HELPER = """\
#if defined(__CUDACC__) && !defined({guard})
#define {guard}
__device__ inline unsigned {name}(unsigned *address, unsigned bound)
{{
#if __CUDA_ARCH__ >= 700
    unsigned old;
    asm volatile("{instruction}.u32 %0, [%1], %2;"
                 : "=r"(old) : "l"(address), "r"(bound) : "memory");
    return old;
#else
    __threadfence{suffix}();
    return {old}(address, bound);
#endif
}}
#endif
"""


def takes_no_order(atomic: Site) -> bool:
    return atomic.rule.dialect == "cuda" and bool(atomic.rule.suffixes)


def as_ordered(atomic: Site, order: str, scope: Scope, dialects: Mapping[str, Dialect]) -> Spelling:
    """`order` is acq_rel or seq_cst. `atomicInc` and `atomicDec` keep their wrap."""
    operation = atomic.entry.stem.removeprefix("atomic").lower()
    is_hip = atomic.piece.language == "hip"
    if operation in _WRAPPING and not is_hip:
        return _with_helper(atomic, operation, order, scope)
    if operation in _WRAPPING:
        dialect, name = "amdgcn", f"__builtin_amdgcn_atomic_{operation}32"
    else:
        _require_type(atomic, _INTEGERS | _FLOATS if operation == "add" else _INTEGERS)
        dialect = "hip" if is_hip else "nv"
        exchange = "exchange" if is_hip else "exchange_n"
        name = f"__{dialect}_atomic_{exchange if operation == 'exch' else 'fetch_' + operation}"
    constant = ("__ATOMIC_" if is_hip else "__NV_ATOMIC_") + order.upper()
    arguments = appended(atomic, f"{constant}, {dialects[dialect].scopes[0][scope]}")
    successor = Successor(name, vendor="amd" if is_hip else "nvidia", architecture=_ORDERS_SINCE)
    return Spelling((_renamed(atomic, name), arguments), name, successor)


def _with_helper(atomic: Site, operation: str, order: str, scope: Scope) -> Spelling:
    name, reach = f"{OWN_PREFIX}{operation}_{order}_{scope}", _PTX_SCOPES[scope]
    # PTX has no sequentially consistent atomic: this pair is how one is spelt.
    head = f"fence.sc.{reach}; atom.acquire" if order == "seq_cst" else "atom.acq_rel"
    helper = _HELPER.format(
        guard=name.upper(),
        name=name,
        instruction=f"{head}.{reach}.{operation}",
        suffix=_SUFFIXES[scope],
        old=atomic.entry.stem + "_system" * (scope == "system"),
    )
    successor = Successor(name, vendor="nvidia")
    return Spelling((_renamed(atomic, name),), name, successor, (helper.encode(),))


def _renamed(atomic: Site, name: str) -> Splice:
    return Splice(atomic.first.start, atomic.name.end, name.encode())


def _require_type(atomic: Site, types: frozenset[bytes]) -> None:
    """The compiler checks the type, unless a template or a macro leaves it open."""
    routine = atomic.routine
    is_generic = not routine or routine.is_macro or b"template" in routine.qualifiers
    is_generic = is_generic or bool(routine and routine.name.parent)
    if is_generic and types.isdisjoint(type_words(atomic.target)):
        message = (
            f"this fence cannot be merged: `{atomic.entry.name}` may work on a type that has no "
            "ordered form"
        )
        raise Blocked(atomic.name, "merge-refused", message, "Keep the fence.")
