"""One column as an explainer sees it: its values as floats, each of which falls in a level.

A level is a bin, a category, or the gap. A column can also draw values, and turn floats back into raw values.
"""

import math
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from nbkit.compat.pandas import TEXT, dtype_named, factorized, to_dates
from nbkit.data.columns.distributions import Bins, Categories, ticks
from nbkit.data.columns.spellings import GAP_WORDS, by_spelling, quantities, spelling_key
from nbkit.data.columns.values import as_dates, label_of
from nbkit.data.levels import conditions
from nbkit.errors import InputError, listing
from nbkit.plain import plain_label

_ISO: dict[str | None, str] = {"D": "%Y-%m-%d", "s": "%Y-%m-%d %H:%M:%S"}
_dtype_named = cache(dtype_named)


class NumberColumn:
    """Numbers stay as they are, and a gap is NaN. The levels are the bins, then the gap."""

    def __init__(self, bins: Bins) -> None:
        self.name = bins.name
        self.bins = bins
        self.counts = np.array([*bins.counts, bins.missing], dtype=float)
        self.complete = True
        self._ends = np.array([-math.inf, *bins.cuts, math.inf])
        self._gap = len(bins.counts)
        # pandas cannot read the name of an Arrow decimal type back.
        self._dtype = _dtype_named("float64" if "decimal" in bins.dtype else bins.dtype)
        if not bins.counts:  # Only gaps were seen, yet a row may hold a number.
            self.counts, self._gap = np.array([0.0, bins.missing]), 1

    def encode(self, raw: Any) -> np.ndarray:
        """Turn raw values into floats."""
        try:
            return self._floats(raw)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            strange = [value for value in pd.Series(raw).unique() if not self._readable(value)] or raw[:3]
            fix = " Write dates as 2024-12-31." if self.bins.kind == "date" else ""
            raise InputError(
                f"Column {self.name!r} held {self.bins.kind}s in training, but the rows to explain hold "
                f"{listing(strange, 3)} there.{fix}"
            ) from error

    def decode(self, values: np.ndarray, originals: np.ndarray | None = None) -> Any:
        """Turn floats into raw values, of the training dtype if possible. Only categories need `originals`."""
        dtype = self._dtype
        if dtype.kind in "iu":
            present = values if isinstance(dtype, np.dtype) else values[~np.isnan(values)]
            limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
            if not ((present == np.floor(present)) & (present >= limits.min) & (present <= limits.max)).all():
                return values
        if isinstance(dtype, np.dtype):
            return values if dtype.kind == "O" else values.astype(dtype, copy=False)
        return pd.array(values, dtype=dtype)

    def levels(self, values: np.ndarray) -> np.ndarray:
        """Find the level of each float."""
        return np.where(np.isnan(values), self._gap, self._ends[1:-1].searchsorted(values))

    def draw(self, level: int, shares: np.ndarray) -> np.ndarray:
        """Return the values at the quantiles `shares` of a level: a normal distribution truncated to the bin."""
        bins = self.bins
        if level == self._gap or bins.lows[level] == bins.highs[level]:
            return np.full(len(shares), np.nan if level == self._gap else bins.lows[level])
        above_cut = self._ends[level] + 1 if bins.whole else np.nextafter(self._ends[level], math.inf)
        low = max(bins.lows[0], above_cut)
        high = min(bins.highs[-1], self._ends[level + 1])
        mean, std, margin = bins.means[level], bins.stds[level], 0.5 if bins.whole else 0.0
        start, stop = ndtr((low - margin - mean) / std), ndtr((high + margin - mean) / std)
        values = np.minimum(np.maximum(mean + std * ndtri(start + shares * (stop - start)), low), high)
        return np.rint(values) if bins.whole else values

    def condition(self, level: int, value: float) -> str:
        """Spell the level that `value` is in."""
        if level == self._gap:
            return conditions.is_missing(self.name)
        bins = self.bins
        if bins.counts and bins.lows[level] == value == bins.highs[level]:
            return conditions.equals(self.name, conditions.spell(bins, value))
        return conditions.within(bins, float(self._ends[level]), float(self._ends[level + 1]), value)

    def shares_text(self, levels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Say which values can share their level's text: those still inside the bin when its edges are rounded."""
        if not self.bins.counts:
            return np.ones(len(levels), dtype=bool)
        cuts = self._ends[1:-1]
        moved = np.abs([conditions.short(cut) for cut in self.bins.cuts] - cuts)
        clear = (np.abs(values[:, None] - cuts) > moved + 1e-6 * np.abs(cuts)) | (moved == 0)
        lows, highs = (np.array([*ends, 0.0])[levels] for ends in (self.bins.lows, self.bins.highs))
        is_inside = clear.all(axis=1) & np.isfinite(values)
        return (levels == self._gap) | np.where(lows == highs, values == lows, is_inside)

    def level_names(self) -> list[str]:
        """Spell every level."""
        bins = zip(self.bins.lows, self.bins.means, self.bins.highs, strict=True)
        inside = [mean if low < high else low for low, mean, high in bins]
        return [self.condition(level, value) for level, value in enumerate([*(inside or [0.0]), math.nan])]

    def _floats(self, raw: Any) -> np.ndarray:
        if raw.dtype.kind in "OU":
            if pd.api.types.infer_dtype(raw) == "string":
                written = quantities(pd.Index(pd.Series(raw, dtype=TEXT).fillna("")))
                if written is not None:
                    return written
            return np.array([math.nan if _is_blank(value) else value for value in raw], dtype=float)
        if raw.dtype.kind in "Mm":
            raise TypeError("Dates are not numbers.")
        return raw.astype(float) if isinstance(raw, np.ndarray) else raw.to_numpy(float, na_value=np.nan)

    def _readable(self, value: Any) -> bool:
        try:
            self._floats(np.array([value], dtype=object))
        except (TypeError, ValueError):
            return False
        return True


class TimeColumn(NumberColumn):
    """Dates and durations are counted in the column's unit."""

    def decode(self, values: np.ndarray, originals: np.ndarray | None = None) -> Any:
        microseconds = np.rint(values * (pd.Timedelta(1, self.bins.unit) / pd.Timedelta(1, "us")))
        if self.bins.kind == "duration":
            return pd.array(microseconds.astype("m8[us]")).astype(self._dtype)
        times = pd.array(microseconds.astype("M8[us]"))
        if zone := getattr(self._dtype, "tz", None):
            times = times.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")
        if isinstance(self._dtype, pd.StringDtype):
            return pd.Series(times).dt.strftime(_ISO.get(self.bins.unit, "%Y-%m-%d %H:%M:%S.%f")).array
        if isinstance(self._dtype, pd.PeriodDtype):
            return times.to_period(self._dtype.freq)
        if self.bins.dtype == "object":
            return times.date if self.bins.unit == "D" else times.astype(object)
        return times.astype(self._dtype)

    def _floats(self, raw: Any) -> np.ndarray:
        if pd.api.types.infer_dtype(raw[~pd.isna(raw)]) in ("integer", "floating") and not pd.isna(raw).all():
            raise TypeError("Numbers are not dates.")
        if self.bins.kind == "duration":
            return ticks(pd.to_timedelta(raw).to_numpy(), str(self.bins.unit))
        if pd.api.types.infer_dtype(raw[~pd.isna(raw)]) == "period":
            raw = pd.PeriodIndex(raw).to_timestamp()
        # Text and objects may have a different offset in each row.
        in_utc = isinstance(self._dtype, pd.StringDtype) or str(getattr(self._dtype, "tz", None)) == "UTC"
        # ISO only, since 03/04/2024 is ambiguous.
        times = pd.DatetimeIndex(to_dates(raw, format="ISO8601", utc=in_utc))
        if times.tz is not None and self._dtype.kind == "M" and not hasattr(self._dtype, "tz"):
            as_dates(pd.Series(times, name=self.name), zoneless=True)  # Refuses them, as predicting does.
        if times.tz is not None:
            times = times.tz_convert(getattr(self._dtype, "tz", times.tz)).tz_localize(None)
        return ticks(times.to_numpy(), str(self.bins.unit))


class CategoryColumn:
    """A category's float is its level. The levels are the categories, the gap, then any unknown category."""

    def __init__(self, categories: Categories) -> None:
        self.name = categories.name
        self.values = categories.values
        self.labels = tuple(map(str, self.values))
        self.counts = np.array([*categories.counts, categories.missing, 0], dtype=float)
        self.complete = categories.complete
        self.unknown = len(self.values) + 1
        self._categories = categories
        self._level_of = {str(value): level for level, value in enumerate(self.values)}
        self._level_of |= {value: level for level, value in enumerate(self.values)}
        self._raw = self._typed(self.values)

    def encode(self, raw: Any) -> np.ndarray:
        """Turn raw values into floats."""
        if raw.dtype == object or len(raw) == 1:
            return np.array([self._level(value) for value in raw], dtype=float)
        codes, uniques = factorized(raw)
        return np.array([*map(self._level, uniques), len(self.values)], dtype=float)[codes]

    def decode(self, values: np.ndarray, originals: np.ndarray | None = None) -> Any:
        """Turn floats into raw values. Unknown categories are at the same places in `originals`."""
        levels = values.astype(np.intp)
        if levels.max() < len(self.values):
            return self._raw.take(levels)
        strange = np.flatnonzero(levels == self.unknown)
        unknown: Any = [] if originals is None else originals[strange]
        levels[levels == len(self.values)] = -1
        levels[strange] = len(self.values) + np.arange(len(unknown))
        raw = self._typed([*self.values, *unknown]) if len(unknown) else self._raw
        return pd.api.extensions.take(raw, levels, allow_fill=True)

    def levels(self, values: np.ndarray) -> np.ndarray:
        """Find the level of each float."""
        return values.astype(np.intp)

    def draw(self, level: int, shares: np.ndarray) -> np.ndarray:
        """Return the values at the quantiles `shares` of a level: all the same."""
        return np.full(len(shares), float(level))

    def condition(self, level: int, value: Any) -> str:
        """Spell a level. `value` is the raw value of an unknown category."""
        if level == len(self.values):
            return conditions.is_missing(self.name)
        return conditions.equals(self.name, value if level == self.unknown else self.values[level])

    def shares_text(self, levels: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Say which values can share their level's text: all but unknown categories."""
        return np.asarray(levels != self.unknown)

    def level_names(self) -> list[str]:
        """Spell every level."""
        return [self.condition(level, "(unknown)") for level in range(len(self.counts))]

    def _level(self, value: Any) -> int:
        if pd.api.types.is_hashable(value) and value in self._level_of:
            return self._level_of[value]
        if pd.isna(value) is True:
            return len(self.values)
        if (text := str(plain_label(value))) in self._level_of:
            return self._level_of[text]
        alike = by_spelling(self.labels).get(spelling_key(label_of(value)), [])
        return self._level_of[alike[0]] if len(alike) == 1 else self.unknown

    def _typed(self, values: list[Any]) -> Any:
        """Hold `values` in the training dtype, unless that would change one of them."""
        categories = self._categories
        objects = np.fromiter(values, dtype=object, count=len(values))
        if categories.declared is not None:
            declared = list(dict.fromkeys([*categories.declared, *values]))
            return pd.Categorical(objects, categories=declared, ordered=categories.ordered)
        try:
            typed = pd.Series(objects, dtype=_dtype_named(categories.dtype))
        except (TypeError, ValueError):
            return objects
        if list(map(str, typed)) != list(map(str, values)):
            return objects
        return typed.to_numpy() if isinstance(typed.dtype, np.dtype) else typed.array


Column = NumberColumn | CategoryColumn


def _is_blank(value: Any) -> bool:
    return value is pd.NA or value is pd.NaT or (isinstance(value, str) and value.strip() in GAP_WORDS)


def column_for(summary: Bins | Categories) -> Column:
    """Build the column that a training summary describes."""
    if isinstance(summary, Categories):
        return CategoryColumn(summary)
    return NumberColumn(summary) if summary.kind == "number" else TimeColumn(summary)
