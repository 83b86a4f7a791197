"""Keeps prepared folds on an engine, or for all the threads of this process, within a bound on memory."""

import threading
import weakref
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from nbkit.process.resources import free_memory, usable_cores

T = TypeVar("T")

_CELL_BYTES = 8
# Every engine has its own copies, so of a large table it keeps only the folds that it is working on.
_MOST_BYTES_ON_ENGINE = 512 * 2**20


@dataclass
class _Entry:
    value: Any = None
    cells: int | None = None
    making: threading.Lock = field(default_factory=threading.Lock)

    def let_go(self) -> bool:
        """Drop the value, unless a fit still uses it, so that this would free nothing."""
        if not self.making.acquire(blocking=False):
            return False
        try:
            with suppress(TypeError):  # Not every value can be watched.
                watched, self.value = weakref.ref(self.value), None
                if (value := watched()) is not None:
                    self.value = value
                    return False
            self.value = self.cells = None
            return True
        finally:
            self.making.release()


class FoldCache:
    """Drops the least recently used folds beyond its share of half the free memory. It always travels empty."""

    def __init__(self, is_on_engine: bool = False) -> None:
        self._is_on_engine = is_on_engine
        self._lock = threading.Lock()
        self._entries: dict[Hashable, _Entry] = {}  # The least recently used comes first.

    def get(self, key: Hashable, make: Callable[[], tuple[T, int]]) -> T:
        """Return what is kept under `key`. One caller calls `make` for it and its number of cells."""
        with self._lock:
            entry = self._entries[key] = self._entries.pop(key) if key in self._entries else _Entry()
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
            if not (held := sum(sizes.values())):
                return
            bound = (free_memory() + held) // 2
            if self._is_on_engine:
                bound = min(bound // usable_cores(), _MOST_BYTES_ON_ENGINE)
            excess = held + max(sizes.values()) - bound
            for key, size in sizes.items():
                if excess > 0 and self._entries[key].let_go():
                    excess -= size

    def __reduce__(self) -> tuple[Any, ...]:
        return FoldCache, (True,)
