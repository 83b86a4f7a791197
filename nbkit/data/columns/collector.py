"""Keeps Python's garbage collector from rescanning the heap while objects are made for thousands of columns."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_COLUMNS = 500


@contextmanager
def collector_paused(columns: int | None = None) -> Iterator[None]:
    """Pause it, unless the `columns` are known to be few. One scan takes longer than loading a wide model."""
    pauses = gc.isenabled() and (columns is None or columns > _MANY_COLUMNS)
    if pauses:
        gc.disable()
    try:
        yield
    finally:
        if pauses:
            gc.enable()
