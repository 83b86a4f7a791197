"""The numeric features of a date."""

from collections.abc import Callable

import numpy as np


def _count(dates: np.ndarray, unit: str) -> np.ndarray:
    return dates.astype(f"datetime64[{unit}]").astype(np.int64)


_PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "elapsed": lambda dates: _count(dates, "us") / 86_400e6,
    "year": lambda dates: _count(dates, "Y") + 1970,
    "month": lambda dates: _count(dates, "M") % 12 + 1,
    "day": lambda dates: _count(dates, "D") - _count(dates.astype("datetime64[M]"), "D") + 1,
    "weekday": lambda dates: (_count(dates, "D") + 3) % 7,
    "hour": lambda dates: _count(dates, "m") % 1440 / 60,
}
DATE_PARTS = tuple(_PARTS)


def date_part(dates: np.ndarray, part: str) -> np.ndarray:
    """Return one feature, NaN for gaps. ``elapsed`` is days since 1970, Monday is 0, 09:30 is hour 9.5."""
    return np.where(np.isnat(dates), np.nan, _PARTS[part](dates))
