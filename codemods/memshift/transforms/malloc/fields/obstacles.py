"""Why a path cannot be brought to a placement by moving an allocation."""

from collections.abc import Mapping

from memshift.core.model import ORIGIN_FINDINGS, Placement
from memshift.project.placement import least_bytes
from memshift.transforms.diagnostics import Diagnostic
from memshift.transforms.malloc.fields.claims import claim_on
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.survey import Path
from memshift.transforms.rule import Claim


def obstacle(path: Path, wanted: Placement, tails: Mapping[FieldSlot, Claim]) -> Diagnostic | None:
    """`tails` are the trailing arrays that another rule moves."""
    origin, site = path.origin, path.memory.site
    if claim := claim_on(path, tails):
        origin = path.in_tail(claim.placement)
    elif path.memory.token:
        origin = path.moved(wanted)
    is_aligned = origin.alignment >= least_bytes(wanted.alignment)
    if wanted.memory == "usm" and origin.shareable:
        # A kernel can use any address in USM, unless an alignment is asked for as well.
        if is_aligned or wanted == Placement("usm"):
            return None
    elif wanted.memory == "aligned" and is_aligned:
        return None
    elif origin.kind not in ("usm", wanted.memory):
        code = ORIGIN_FINDINGS.get(
            origin.kind, "outside-memory" if origin.kind == "new" else "half-moved"
        )
        return Diagnostic(code, site, f"it can point at {origin.description}")
    if origin.carved:
        message = f"it can point inside what `{origin.name}` gives, and would not be aligned"
        return Diagnostic("carved-memory", site, message)
    return Diagnostic("half-moved", site, f"`{origin.name}` gives it memory with another placement")
