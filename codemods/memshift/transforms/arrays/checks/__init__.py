"""Checks of a struct as a whole. Importing a module here registers its checks."""

from memshift.transforms.arrays.checks import (
    allocators,
    declaration,
    declared_frees,
    instances,
    moved_numbers,
    null_headers,
    origins,
    other_blocks,
    ownership,
    platform_heaps,
    rooms,
    shared_allocations,
    stale_arrays,
    supplied,
    unfinished,
)
from memshift.transforms.arrays.checks.registry import CHECKS, Solved

__all__ = [
    "CHECKS",
    "Solved",
    "allocators",
    "declaration",
    "declared_frees",
    "instances",
    "moved_numbers",
    "null_headers",
    "origins",
    "other_blocks",
    "ownership",
    "platform_heaps",
    "rooms",
    "shared_allocations",
    "stale_arrays",
    "supplied",
    "unfinished",
]
