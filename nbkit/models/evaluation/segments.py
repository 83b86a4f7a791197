"""Sorts rows into the segments that `by=` asks for: a column's values, or bands of its numbers or dates."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.compat.pandas import to_dates
from nbkit.data.columns.values import typed
from nbkit.data.frames import require_column
from nbkit.data.splitting.holdout import with_index_columns
from nbkit.data.splitting.names import fewest_groups
from nbkit.errors import InputError, counted, listing
from nbkit.preparation.encoders.categories import MISSING

_MOST_SEGMENTS, _BANDS = 2000, 5
_FEW_VALUES, _FEW_CODES = 12, 50


@dataclass(frozen=True, eq=False)
class Segments:
    """Each row's position among the `labels`."""

    codes: np.ndarray
    labels: pd.Index

    @classmethod
    def of(cls, columns: list[pd.Series], ids: Hashable = None, few_codes: int | None = None) -> Self:
        """Cross the columns. Over `few_codes` whole numbers are cut into bands, unless they are ids."""
        parts = []
        for each in columns:
            is_id = each.name is not None and (each.name == ids or fewest_groups(each.name))
            parts.append(_levels(each, few_codes or (len(each) if is_id else _FEW_CODES)))
        codes, labels = parts[0]
        if parts[1:]:
            found, codes = np.unique(
                np.column_stack([each for each, _ in parts]), axis=0, return_inverse=True
            )
            labels = pd.MultiIndex.from_arrays([own[at] for (_, own), at in zip(parts, found.T, strict=True)])
        if len(labels) > _MOST_SEGMENTS:
            raise InputError(
                f"by={listing(each.name for each in columns)} makes {counted(len(labels), 'segment')}, and the "
                f"limit is {_MOST_SEGMENTS:,}. Group its values first."
            )
        return cls(codes.ravel(), labels)

    def positions(self) -> list[np.ndarray]:
        """The rows of each segment."""
        return np.split(np.argsort(self.codes, kind="stable"), np.bincount(self.codes).cumsum()[:-1])


def names_in(by: Any, columns: pd.Index) -> list[Hashable] | None:
    """The names that `by` gives, or ``None`` if it is a value for each row."""
    if not pd.api.types.is_list_like(by) or (isinstance(by, tuple) and by in columns):
        return [by]
    return list(by) if isinstance(by, list | tuple) and 0 < len(by) <= len(columns) else None


def columns_for(by: Any, data: pd.DataFrame) -> list[pd.Series]:
    """`by` is a column's name, a list of names, or a value for each row."""
    table = with_index_columns(data)
    names = names_in(by, table.columns)
    if names is not None and (len(names) != len(data) or names[0] in table.columns or len(names) == 1):
        return [require_column(table, name, "by column") for name in names]
    if np.ndim(by) != 1 or len(by) != len(data):
        raise InputError(f"by must name columns, or give one value for each of the {len(data):,} rows.")
    if isinstance(by, pd.Series) and by.index.is_unique and data.index.isin(by.index).all():
        by = by.reindex(data.index)
    return [pd.Series(by).rename("segment" if getattr(by, "name", None) is None else by.name)]


def _levels(column: pd.Series, few_codes: int) -> tuple[np.ndarray, pd.Index]:
    """Number the rows' levels, gaps last. Up to `few_codes` whole numbers are each a level, and more are bands."""
    kind, values = ("label", column) if column.dtype == "category" else typed(column)
    is_whole = kind == "number" and not (values.dropna().replace([np.inf, -np.inf], 0) % 1).any()
    if kind in ("number", "date") and values.nunique() > (few_codes if is_whole else _FEW_VALUES):
        codes, labels = _date_bands(values) if kind == "date" else _number_bands(values)
    else:
        is_mixed = pd.api.types.infer_dtype(column).startswith("mixed")
        codes, found = pd.factorize(column.map(str, na_action="ignore") if is_mixed else column, sort=True)
        labels = list(found)
    present, codes = np.unique(np.where(codes < 0, len(labels), codes), return_inverse=True)
    labels = [*labels, MISSING]
    return codes, pd.Index([labels[at] for at in present], name=column.name, tupleize_cols=False)


def coarse(value: float, spread: float, digits: int = 3) -> float:
    """Round a value to where the `spread` of its like has so many digits.

    >>> coarse(123456.7, 90000), coarse(-122.2345, 9.5)
    (123500.0, -122.23)
    """
    places = digits - 1 - int(np.floor(np.log10(spread))) if 0 < spread < np.inf else digits
    return round(float(value), places) + 0.0


def _number_bands(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    numbers = column.to_numpy(dtype=float, na_value=np.nan)
    finite = numbers[np.isfinite(numbers)]
    cuts = np.unique(np.quantile(finite, np.arange(1, _BANDS) / _BANDS, method="lower"))
    if len(rounded := np.unique([coarse(cut, np.ptp(cuts) or np.ptp(finite)) for cut in cuts])) == len(cuts):
        cuts = rounded
    texts = [f"{cut:{',' if abs(cut) >= 1e4 else ''}.15g}" for cut in cuts]
    return np.where(np.isnan(numbers), -1, np.searchsorted(cuts, numbers)), _band_names(texts, "over")


def _date_bands(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    dates = pd.DatetimeIndex(to_dates(column)).tz_localize(None)
    is_long = dates.max() - dates.min() > pd.Timedelta(days=2 * _BANDS)
    dates = dates.normalize() if is_long else dates
    known = dates.dropna().sort_values()
    cuts = known[np.arange(1, _BANDS) * len(known) // _BANDS].unique()
    texts = [str(cut).removesuffix(" 00:00:00") for cut in cuts]
    return np.where(dates.isna(), -1, cuts.searchsorted(dates)), _band_names(texts, "after")


def _band_names(cuts: list[str], beyond: str) -> list[Any]:
    inner = [f"{beyond} {low}, up to {high}" for low, high in pairwise(cuts)]
    return [f"up to {cuts[0]}", *inner, f"{beyond} {cuts[-1]}"]
