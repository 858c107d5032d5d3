"""A plan in which the rules for device code took part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from memshift.core.kernel_model import FenceReport, LocalMemoryReport
from memshift.core.model import Plan

if TYPE_CHECKING:  # a run without these rules should not wait for them to load
    from memshift.transforms.device.changes import KernelEdit
    from memshift.transforms.device.corpus import Corpus


@dataclass(frozen=True, kw_only=True)
class KernelPlan(Plan):
    fences: tuple[FenceReport, ...]
    local_memory: tuple[LocalMemoryReport, ...]
    checks: Mapping[str, tuple["KernelEdit", ...]]
    """What to compile for each change to device code, by its name."""
    corpus: "Corpus"
