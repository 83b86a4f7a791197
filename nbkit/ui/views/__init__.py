"""A module per kind of result, with ``html(result)`` and, where a picture helps, ``plot(result, ax)``."""

from importlib import import_module
from types import ModuleType


def view_named(name: str) -> ModuleType:
    """Import the view that a result names in its ``_view``."""
    return import_module(f"{__name__}.{name}")
