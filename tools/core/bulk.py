"""Making many rows at once, without the garbage collector taking half of the time."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


@contextmanager
def in_bulk() -> Iterator[None]:
    """The collector tracks each row and its origin, and would scan the whole heap again and again.

    Of calls that overlap, only one that raised the threshold puts it back.
    """
    before = gc.get_threshold()
    if not 0 < before[0] < _OBJECTS_BETWEEN_COLLECTIONS:
        yield
        return
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*before)
