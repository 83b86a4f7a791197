"""Keeps prepared folds on an engine, or for all the threads of this process, within a bound on memory."""

import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from nbkit.backends.resources import free_memory, usable_cores

T = TypeVar("T")

_CELL_BYTES = 8
# Small folds are all kept. Of a large table, only those in use are.
_MOST_BYTES = 512 * 2**20


@dataclass
class _Entry:
    value: Any = None
    cells: int | None = None
    making: threading.Lock = field(default_factory=threading.Lock)


class FoldCache:
    """Drops the least recently used folds beyond its share of the free memory. It always travels empty."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: dict[Hashable, _Entry] = {}  # The least recently used comes first.

    def get(self, key: Hashable, make: Callable[[], tuple[T, int]]) -> T:
        """Return what is kept under `key`. One caller calls `make` for it and its number of cells."""
        with self._lock:
            entry = self._entries[key] = self._entries.pop(key, None) or _Entry()
        with entry.making:
            if entry.cells is None:
                self._make_room()
                entry.value, entry.cells = make()
            return entry.value

    def clear(self) -> None:
        """Drop everything."""
        with self._lock:
            self._entries = {}

    def _make_room(self) -> None:
        """Drop folds before the next is made, which is when memory peaks."""
        with self._lock:
            sizes = {key: each.cells * _CELL_BYTES for key, each in self._entries.items() if each.cells}
            bound = min(_MOST_BYTES, (free_memory() + sum(sizes.values())) // (2 * usable_cores()))
            coming = max(sizes.values(), default=0)
            while sizes and sum(sizes.values()) + coming > bound:
                oldest = next(iter(sizes))
                del sizes[oldest], self._entries[oldest]

    def __reduce__(self) -> tuple[Any, ...]:
        return FoldCache, ()
