"""Lets a pipeline step learn which sources `load` read while it ran."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

# The key in a frame's ``attrs`` for the name of its file. It is a label only, so no fingerprint counts it.
ORIGIN = "loaded_from"
Listener = Callable[[Any, dict[str, Any] | None], None]

# One list for the whole process: a step may load from threads of its own.
_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Call ``listener(source, storage_options)`` for each source announced inside the block."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def announce(source: Any, storage_options: dict[str, Any] | None = None) -> None:
    """Tell the listeners that `source`, as the user gave it, is about to be read."""
    for listener in list(_listeners):
        listener(source, storage_options)
