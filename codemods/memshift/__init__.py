"""Make old C ready to share memory with a GPU."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memshift.app.api import *  # noqa: F403
    from memshift.app.batch.api import *  # noqa: F403
else:
    # Loaded on first use, so that `memshift runtime` and worker processes start fast.
    __all__ = [
        *("scan", "diff", "apply", "explain", "Options", "MemshiftError", "Result"),
        *("ArrayReport", "AllocationReport", "Finding", "Failure", "Verification", "Explanation"),
        *("ArraySite", "AlignmentCost", "Cause", "FenceReport", "LocalMemoryReport"),
        *("check", "init", "undo", "CheckResult", "Violation", "Started", "FieldReport", "Origin"),
        *("Change", "Edit", "Vendored", "run_batch", "BatchResult", "RepositoryResult"),
    ]

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'memshift' has no attribute {name!r}")
        api = import_module("memshift.app.api")
        return getattr(
            api if name in api.__all__ else import_module("memshift.app.batch.api"), name
        )

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
