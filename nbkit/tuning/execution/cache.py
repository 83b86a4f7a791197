"""Keeps prepared folds on an engine, within a bound on memory."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

T = TypeVar("T")

_MOST_CELLS = 200_000_000


class FoldCache:
    """Drops the least recently used folds beyond about 1.6 GB. It always travels empty."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[Any, int]] = {}
        self._cells = 0

    def get(self, key: Hashable, make: Callable[[], tuple[T, int]]) -> T:
        """Return what is kept under `key`, calling `make` for it and its number of cells if need be."""
        if key in self._entries:
            entry = self._entries.pop(key)
        else:
            entry = make()
            self._cells += entry[1]
        while self._entries and self._cells > _MOST_CELLS:
            self._cells -= self._entries.pop(next(iter(self._entries)))[1]
        self._entries[key] = entry
        return entry[0]

    def clear(self) -> None:
        """Drop everything."""
        self._entries, self._cells = {}, 0

    def __reduce__(self) -> tuple[Any, ...]:
        return FoldCache, ()
