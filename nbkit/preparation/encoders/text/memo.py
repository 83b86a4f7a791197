"""Keeps results that every fold and every preparation of a search would compute again."""

import threading
from collections.abc import Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """Values by key, for any thread. It is emptied whenever it would pass `most_bytes`."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._values: dict[Hashable, T] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        return self._values.get(key)

    def put(self, key: Hashable, value: T, size: int) -> None:
        with self._lock:
            if self._bytes + size > self._most_bytes:
                self._values, self._bytes = {}, 0
            if size <= self._most_bytes:
                self._values[key] = value
                self._bytes += size
