"""Short, secret-free stand-ins for values, as runs and versions list their parameters."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
import pandas as pd

from nbkit.redaction import HIDDEN, is_secret_name, named_items, redacted, secrets_in
from nbkit.store.versions import Version

_LONGEST = 200
_MOST_ITEMS = 8
_SHORTEST_SECRET = 4  # A shorter one would match parts of ordinary words.
_known: ContextVar[tuple[str, ...]] = ContextVar("known_secrets", default=())


@contextmanager
def hiding(values: Mapping[str, Any]) -> Iterator[None]:
    """During the block, also hide the secrets among these named `values` wherever a text quotes them."""
    secrets = {*_known.get(), *(text for text in secrets_in(values) if len(text) >= _SHORTEST_SECRET)}
    token = _known.set(tuple(sorted(secrets, key=lambda text: (-len(text), text))))
    try:
        yield
    finally:
        _known.reset(token)


def safe_text(text: str, limit: int = _LONGEST) -> str:
    """Make text fit to store and show: valid Unicode, of bounded length, without secrets."""
    text = redacted(text[: limit * 50]).encode(errors="replace").decode()
    for secret in _known.get():
        text = text.replace(secret, HIDDEN)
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
    with hiding(values):
        return {
            name: HIDDEN if _is_secret(name, value) else summarize(value) for name, value in values.items()
        }


def _is_secret(name: object, value: object) -> bool:
    return not isinstance(value, bool | None) and is_secret_name(str(name))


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
    named = list(value.items()) if isinstance(value, dict) else named_items(value)
    words = [HIDDEN if _is_secret(name, item) else _words(item, depth - 1) for name, item in named]
    if isinstance(value, dict):
        return f"{{{', '.join(f'{name}: {text}' for name, text in zip(value, words, strict=True))}}}"
    return f"[{', '.join(words)}]"
