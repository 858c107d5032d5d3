"""How far a run has got. Nothing here prints: the command line looks, and shows it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(eq=False)
class Stage:
    name: str
    total: int = 0
    """Its units, or 0 if it has none to count."""
    done: int = 0
    detail: str = ""


_open: list[Stage] = []


@contextmanager
def stage(name: str, total: int = 0) -> Iterator[Stage]:
    _open.append(opened := Stage(name, total))
    try:
        yield opened
    finally:
        _open.remove(opened)


def current_stage() -> Stage | None:
    """The innermost. Any thread may ask."""
    return next(iter(_open[-1:]), None)
