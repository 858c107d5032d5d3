"""Keep Python's collector of cycles from walking, again and again, what lives to the end."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_PER_COLLECTION = 700_000


@contextmanager
def seldom_collecting(objects: int = _OBJECTS_PER_COLLECTION) -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(objects)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
