"""Which paths an array rule's change takes care of."""

from collections.abc import Mapping

from memshift.core.sites import Site
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.survey import Path
from memshift.transforms.malloc.fields.tokens import Block, Payload
from memshift.transforms.rule import Claim

_NOT_ALLOCATED = ("stack", "static", "file", "mmap", "caller")


def claim_on(path: Path, claims: Mapping[FieldSlot, Claim]) -> Claim | None:
    """The one that places the array or the region which it lies in."""
    claim = claims.get(path.reach.tail) if path.reach.tail else None
    return claim if claim and (claim.layout != "shifted" or _is_shifted(path, claim)) else None


def _is_shifted(path: Path, claim: Claim) -> bool:
    """Whether the object that it lies in will be."""
    if path.origin.kind in _NOT_ALLOCATED or path.memory.site in claim.left_alone:
        return False
    if claim.is_pooled:
        return not (path.reach.is_nested and claim.left_alone)
    source = path.reach.source
    was_shifted = isinstance(source, Payload) and source.is_shifted
    is_own = was_shifted or not claim.own_sites.isdisjoint(calls_of(path))
    return is_own and not path.reach.is_nested


def calls_of(path: Path) -> list[Site]:
    """Its allocation, and those inside the wrapper."""
    source = path.reach.source
    calls = (source.call, *source.role.inner) if isinstance(source, Block) else ()
    return [call.site for call in calls]
