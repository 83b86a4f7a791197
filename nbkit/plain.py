"""Labels, column names and settings as JSON data."""

import datetime
import math
import re
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import InputError

_ALWAYS_PLAIN = frozenset({str, int, bool, type(None)})


def as_json(value: Any, other: Callable[[Any], Any]) -> Any:
    """Turn NumPy scalars into Python's and tuples into lists. `other` converts what strict JSON cannot hold."""
    if type(value) in _ALWAYS_PLAIN:
        return value
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, list | tuple):
        return [as_json(each, other) for each in value]
    is_plain = math.isfinite(value) if isinstance(value, float) else isinstance(value, str | int | None)
    return value if is_plain else other(value)


def plain_label(value: Any) -> Any:
    """Return a label or a category as a number or a boolean if it is one, and else as its text."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    return value if isinstance(value, int | float) else str(value)


def plain_setting(value: Any) -> Any:
    """Return a setting as strict JSON, for the record: NaN becomes null, and an object its description.

    >>> plain_setting({"sizes": np.arange(2), "missing": math.nan, "objective": plain_setting})
    {'sizes': [0, 1], 'missing': None, 'objective': '<function plain_setting>'}
    """

    def described(part: Any) -> Any:
        if isinstance(part, dict):
            return {str(key): plain_setting(each) for key, each in part.items()}
        if isinstance(part, np.ndarray | range):
            return plain_setting(list(part) if isinstance(part, range) else part.tolist())
        # An address differs in each process.
        return None if repr(part) == "nan" else re.sub(" at 0x[0-9a-fA-F]+", "", repr(part))

    return as_json(value, described)


def name_to_json(name: Any) -> Any:
    """Spell a column's name as JSON data, from which `name_from_json` gives an equal name."""
    return as_json(name, _tagged)


def _tagged(part: Any) -> Any:
    if isinstance(part, datetime.date):
        return {"timestamp" if isinstance(part, datetime.datetime) else "date": part.isoformat()}
    if isinstance(part, float):
        return part
    raise InputError(f"The column name {part!r} cannot be stored. Rename the column with text or a number.")


def name_from_json(stored: Any) -> Hashable:
    """Undo `name_to_json`."""
    if isinstance(stored, list):
        return tuple(name_from_json(part) for part in stored)
    if isinstance(stored, dict):
        is_date = "date" in stored
        return datetime.date.fromisoformat(stored["date"]) if is_date else pd.Timestamp(stored["timestamp"])
    return stored
