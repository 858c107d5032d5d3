"""The allocations that an earlier run has shifted, each with the placement of its marker."""

from collections.abc import Container
from typing import NamedTuple

from memshift.core.sites import Site
from memshift.csource.shifts import SUFFIXES, markers_in
from memshift.csource.tree import SourceTree
from memshift.flow.bodies import Body
from memshift.ir.ops import Call, Global
from memshift.transforms.malloc.fields.index import FieldSlot
from memshift.transforms.malloc.fields.tokens import Payload


class Tails(NamedTuple):
    """What the rule for shifted objects knows of them."""

    aligned: Container[FieldSlot]
    """The arrays and regions that an earlier run has shifted objects for."""
    carves: Container[tuple[FieldSlot, Site]]
    """The assignments that set a field to its region."""


class ShiftedCalls:
    def __init__(self, tree: SourceTree) -> None:
        self._markers = {marker.prefix: marker for marker in markers_in(tree)}

    def payload_of(self, body: Body, call: Call) -> Payload | None:
        """Such a call names a marker's function, or is given its shift last."""
        if not self._markers or not call.callee:
            return None
        last = body.definitions.get(body.plain(call.arguments[-1])) if call.arguments else None
        name = call.callee.name
        is_given = isinstance(last, Global) and "_shifted" in name
        own = last.symbol.name if isinstance(last, Global) and is_given else name
        prefix, _, suffix = own.replace("_posix_memalign", "_memalign").rpartition("_")
        marker = self._markers.get(prefix)
        if marker is None or suffix not in SUFFIXES:
            return None
        return Payload(name, call.site, marker.placement, is_shifted=True)
