"""Reads a column of any dtype as numbers, booleans, dates or labels."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT, factorized, to_dates
from nbkit.data.columns.spellings import GAP_WORDS, is_gap_word, undecorated
from nbkit.errors import InputError, counted, listing

ValueType = Literal["number", "boolean", "date", "label"]

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d.*)?")
_OFFSET = r":\d\d.*[Z+-]"
_TRUTH = {"true": 1.0, "false": 0.0}


class MixedZonesError(InputError):
    """A column in which some times have a time zone and others have none."""

    @classmethod
    def of(cls, column: pd.Series) -> "MixedZonesError":
        return cls(
            f"Column {listing([column.name])} mixes times that have a time zone with times that have none, "
            "so they cannot be compared. Give every time its zone, or none."
        )


def typed(column: pd.Series) -> tuple[ValueType, pd.Series]:
    """Say what a column holds, and return it in a dtype made for that. Durations become seconds."""
    dtype = column.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        return "label", column
    if isinstance(dtype, pd.SparseDtype):
        return typed(column.sparse.to_dense())
    if isinstance(dtype, pd.PeriodDtype):
        return "date", column.dt.to_timestamp()
    if dtype.kind == "b":
        return "boolean", column
    if dtype.kind in "iuf":
        return "number", column
    if dtype.kind == "m":
        return "number", column.dt.total_seconds()
    if dtype.kind == "M":
        return "date", to_dates(column) if isinstance(dtype, pd.ArrowDtype) else column
    if isinstance(dtype, pd.StringDtype):
        return _typed_text(column)
    return _typed_objects(column.astype(object))


def _typed_text(column: pd.Series) -> tuple[ValueType, pd.Series]:
    first = column.iloc[0] if len(column) else None
    if not isinstance(first, str):
        first = next(iter(column.dropna().iloc[:1]), "")
    if not _ISO_DATE.fullmatch(first):
        return "label", column
    aware = bool(re.search(_OFFSET, first))
    dates = _iso_dates(column, aware)
    if dates is None and not aware and _iso_dates(column, aware=True) is not None:
        raise MixedZonesError.of(column)
    if (
        dates is not None
        and aware
        and not column[dates.notna().to_numpy()].str.contains(_OFFSET, na=False).all()
    ):
        raise MixedZonesError.of(column)
    return ("label", column) if dates is None else ("date", dates)


def _iso_dates(column: pd.Series, aware: bool) -> pd.Series | None:
    try:
        return to_dates(column, format="ISO8601", utc=aware)
    except ValueError:
        return None


def _typed_objects(column: pd.Series) -> tuple[ValueType, pd.Series]:
    present = column.dropna()
    match pd.api.types.infer_dtype(present):
        case "boolean":
            return "boolean", column.astype("boolean")
        case "integer" if len(present) == len(column):
            return "number", pd.to_numeric(column)
        case "integer" | "floating" | "mixed-integer-float" | "decimal" | "empty":
            return "number", column.where(column.notna(), np.nan).astype(float)
        case "datetime" | "datetime64" | "date":
            aware = {getattr(moment, "tzinfo", None) is not None for moment in present.tolist()}
            if len(aware) > 1:
                raise MixedZonesError.of(column)
            return "date", to_dates(column, utc=aware.pop())
        case "timedelta" | "timedelta64":
            return typed(pd.to_timedelta(column))
        case "string":
            return _typed_text(column.astype(TEXT))
    return "label", column.map(label_of, na_action="ignore").astype(TEXT)


def label_of(value: Any) -> str:
    """Spell a category. A whole number is spelt alike in any dtype, since a gap turns 3 into 3.0.

    >>> label_of(3), label_of(3.0), label_of("3")
    ('3', '3', '3')
    """
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def as_labels(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return each row's position (-1 for a gap) in a list of labels, and that list."""
    if isinstance(column.array, pd.Categorical):
        codes, distinct = column.array.codes, column.array.categories
    elif column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        codes, distinct = pd.factorize(column.map(label_of, na_action="ignore"))
    else:
        codes, distinct = factorized(column.array)
    return codes, [label_of(value) for value in distinct.tolist()]


def gaps_in(column: pd.Series) -> np.ndarray:
    """Say which rows hold a gap, or a word for one."""
    if column.dtype.kind != "O":
        return column.isna().to_numpy()
    positions, labels = as_labels(column)
    return np.array([*map(is_gap_word, labels), True])[positions]


def as_numbers(column: pd.Series, *, strict: bool = True, decorated: bool = False) -> np.ndarray:
    """Return floats (maybe read-only), NaN for gaps. Other text is an error, or a gap if not `strict`.

    `decorated` also reads text such as ``$1,200`` and ``5%``.
    """
    if column.dtype.kind in "biuf":
        return column.to_numpy(dtype=float, na_value=np.nan)
    value_type, values = typed(column.astype(object) if column.dtype == "category" else column)
    if value_type in ("number", "boolean"):
        return values.to_numpy(dtype=float, na_value=np.nan)
    text = values.astype(TEXT).str.strip().str.lower()
    text = undecorated(text) if decorated else text
    numbers = pd.to_numeric(text, errors="coerce").fillna(text.map(_TRUTH))
    if strict:
        _refuse_unread(column, numbers, "numbers")
    return numbers.to_numpy(dtype=float, na_value=np.nan)


def as_dates(
    column: pd.Series, zone: str | None = None, *, strict: bool = True, zoneless: bool = False
) -> np.ndarray:
    """Return clock times in `zone`, with NaT for gaps. Text must be ISO, or is a gap if not `strict`.

    `zoneless` refuses times with a zone, for a model that does not know which clock it was trained on.
    """
    try:
        value_type, dates = typed(column)
    except MixedZonesError:
        value_type = "label"  # Each is read by itself.
    if value_type == "date":
        aware = dates.dt.tz is not None and dates.notna().any()
    else:
        text = column.astype(TEXT).str.strip()
        dates, aware = _dates_from_text(text, zone), zoneless and text.str.contains(_OFFSET, na=False).any()
        if strict:
            _refuse_unread(column, dates, "dates (as text, write them like 2024-12-31)")
    if aware and zoneless:
        raise InputError(
            f"Column {listing([column.name])} has a time zone, but had none in training, so its times cannot "
            "be placed. Bring them to the training table's clock: .dt.tz_convert(zone).dt.tz_localize(None)."
        )
    return _clock_times(dates, zone).to_numpy(dtype="datetime64[us]")


def _dates_from_text(text: pd.Series, zone: str | None) -> pd.Series:
    text = text.where(text.str.match(r"\d{4}-\d\d?-\d", na=False))
    aware = text.str.contains(_OFFSET, na=False)
    local = to_dates(text.mask(aware), format="ISO8601", errors="coerce").dt.as_unit("us")
    moments = to_dates(text.where(aware), format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    return local.mask(aware, _clock_times(moments, zone))


def _clock_times(dates: pd.Series, zone: str | None) -> pd.Series:
    if dates.dt.tz is None:
        return dates
    return (dates.dt.tz_convert(zone) if zone else dates).dt.tz_localize(None)


def _refuse_unread(column: pd.Series, read: pd.Series, expected: str) -> None:
    lost = column[read.isna().to_numpy() & column.notna().to_numpy()].astype(TEXT)
    lost = lost[~lost.str.strip().isin(GAP_WORDS)]
    if len(lost):
        raise InputError(
            f"Column {listing([column.name])} should hold {expected}, but has {listing(lost.unique(), 3)} "
            f"in {counted(len(lost), 'row')}. Correct those cells, or make them gaps."
        )
