"""Short, secret-free stand-ins for values, as runs and versions list their parameters."""

import os
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.reading.sources.locations import without_credentials
from nbkit.store.versions import Version

_SECRET = re.compile(r"(?i)secret|passw|token$|credential|api_?key|access_?key|authorization|storage_options")
_LONGEST = 200
_MOST_ITEMS = 8


def safe_text(text: str, limit: int = _LONGEST) -> str:
    """Make text fit to store and show: valid Unicode, of bounded length, without the credentials of URLs."""
    text = without_credentials(text[: limit * 50]).encode(errors="replace").decode()
    return text if len(text) <= limit else text[: limit - 1] + "…"


def summarize(value: Any) -> Any:
    """Return a number or a short text as it is, and a few words for anything else.

    >>> summarize(3), summarize([1, "a"]), summarize(np.zeros((5, 2)))
    (3, "[1, 'a']", 'ndarray 5 × 2')
    """
    if isinstance(value, np.number | np.bool_):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, str | os.PathLike):
        return safe_text(os.fsdecode(value))
    return safe_text(_words(value, depth=2))


def summarize_named(values: Mapping[str, Any]) -> dict[str, Any]:
    """Summarize arguments. Those named like secrets, such as ``token``, are hidden."""
    return {name: "***" if _is_secret(name, value) else summarize(value) for name, value in values.items()}


def _is_secret(name: object, value: object) -> bool:
    return value is not None and bool(_SECRET.search(str(name)))


def _words(value: Any, depth: int) -> str:
    if isinstance(value, Version):
        return value.label
    if isinstance(value, pd.DataFrame | pd.Series | np.ndarray):
        return f"{type(value).__name__} {' × '.join(f'{size:,}' for size in value.shape)}"
    if isinstance(value, str | os.PathLike | int | float | np.number | np.bool_ | None):
        return repr(summarize(value))
    if not isinstance(value, list | tuple | dict):
        return str(getattr(value, "__name__", type(value).__name__))
    if len(value) > _MOST_ITEMS or not depth:
        return f"{type(value).__name__} of {len(value):,}"
    if isinstance(value, dict):
        pairs = (f"{k}: {'***' if _is_secret(k, v) else _words(v, depth - 1)}" for k, v in value.items())
        return f"{{{', '.join(pairs)}}}"
    return f"[{', '.join(_words(item, depth - 1) for item in value)}]"
