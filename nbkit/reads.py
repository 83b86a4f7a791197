"""Lets a pipeline step learn which sources `load` read while it ran."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Listener = Callable[[Any, dict[str, Any] | None], None]

_listeners: ContextVar[tuple[Listener, ...]] = ContextVar("read_listeners", default=())


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call ``listener(source, storage_options)`` for each source announced inside the block."""
    token = _listeners.set((*_listeners.get(), listener))
    try:
        yield
    finally:
        _listeners.reset(token)


def announce(source: Any, storage_options: dict[str, Any] | None = None) -> None:
    """Tell the listeners that `source`, as the user gave it, is about to be read."""
    for listener in _listeners.get():
        listener(source, storage_options)
