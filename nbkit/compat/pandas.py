"""What pandas 3 does by default, for pandas 2 as well: a dtype for text, copy-on-write, and dates of any year.

No option of pandas is set, since that would change the user's own code.
"""

import datetime
import zoneinfo
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import pandas as pd

Table = TypeVar("Table", pd.DataFrame, pd.Series)

_VERSION = tuple(map(int, pd.__version__.split(".")[:2]))
_IS_OLD = _VERSION < (3, 0)
_ZONED = r":\d\d.*[Z+-]"

# pandas 3's "str". In pandas 2 that name means Python objects, and turns a gap into the text "nan".
TEXT = pd.StringDtype("pyarrow_numpy") if _VERSION < (2, 3) else pd.StringDtype("pyarrow", na_value=np.nan)


def dtype_name(dtype: Any) -> str:
    """The name under which a dtype is stored: pandas 3's."""
    return "str" if isinstance(dtype, pd.StringDtype) and dtype == TEXT else str(dtype)


def dtype_named(name: Any) -> Any:
    """The dtype that pandas 3 takes `name` for. A dtype stays as it is."""
    if name is str or (isinstance(name, str) and name == "str"):
        return TEXT
    is_string = isinstance(name, str) and name == "string"
    return pd.api.types.pandas_dtype("string[pyarrow]" if is_string else name)


def with_usual_text(table: Table) -> Table:
    """Hold `TEXT` as this pandas' own readers do, for a table that users get.

    Code for pandas 2 finds text with ``select_dtypes("object")``, which would pass over `TEXT` in silence.
    """
    if not _IS_OLD or pd.Series([""]).dtype != object:
        return table
    if isinstance(table, pd.DataFrame):
        table = table.copy(deep=False)
        for position in np.flatnonzero([dtype.kind == "O" for dtype in table.dtypes]):
            table.isetitem(position, with_usual_text(table.iloc[:, position]))
        return table
    if isinstance(table.dtype, pd.CategoricalDtype) and table.cat.categories.dtype == TEXT:
        return table.cat.rename_categories(table.cat.categories.astype(object))
    return table.astype(object) if table.dtype == TEXT else table


def with_usual_dates(frame: pd.DataFrame, is_free: Callable[[Any], bool]) -> pd.DataFrame:
    """In pandas 2, hold dates in nanoseconds where they fit, in the columns whose dtype `is_free` to choose.

    Code for pandas 2 takes that unit for granted, and so does its own ``to_json``.
    """
    for position, (name, dtype) in enumerate(frame.dtypes.items() if _IS_OLD else ()):
        if dtype.kind == "M" and not isinstance(dtype, pd.ArrowDtype) and is_free(name):
            with suppress(pd.errors.OutOfBoundsDatetime):
                frame.isetitem(position, frame.iloc[:, position].dt.as_unit("ns"))
    return frame


def with_nan_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy whose text has NaN for gaps. pandas 2 also has ``None``, which scikit-learn takes for a value."""
    frame = frame.copy()
    for position in np.flatnonzero(frame.dtypes == np.dtype(object)) if _IS_OLD else ():
        column = frame.iloc[:, position]
        if pd.api.types.infer_dtype(column) == "string":
            frame.isetitem(position, np.where(column.isna(), np.nan, column))
    return frame


def detached(table: Table) -> Table:
    """A copy that edits of `table` leave alone, and the other way round. It costs nothing in pandas 3."""
    return table.copy(deep=_IS_OLD)


def zone_key(zone: datetime.tzinfo | None) -> str | None:
    """The name of a time zone such as ``Asia/Tokyo``, from zoneinfo or from pandas 2's pytz."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


def zone_named(key: str) -> Any:
    """The time zone as this pandas would hold it."""
    return pd.DatetimeTZDtype(tz=key).tz if _IS_OLD else zoneinfo.ZoneInfo(key)


def factorized(values: Any) -> tuple[np.ndarray, Any]:
    """``pd.factorize`` of any array. pandas 2 warns of the one that a NumPy column's ``.array`` gives."""
    return pd.factorize(values) if isinstance(values, np.ndarray) else values.factorize()


def fully_matches(text: pd.Series, pattern: str) -> pd.Series:
    """Which cells of `TEXT` match as a whole. pandas 2 anchors ``a|b`` as ``^a|b$``, and answers NaN for a gap."""
    return text.str.fullmatch(f"(?:{pattern})", na=False)


def to_dates(values: Any, **options: Any) -> pd.Series:
    """``pd.to_datetime`` of a column. pandas 2 by itself reads only the years 1677 to 2262.

    >>> to_dates(["2024-01-31", "9999-12-31"], format="ISO8601").dt.year.tolist()
    [2024, 9999]
    """
    column = pd.Series(values)
    if not _IS_OLD or column.dtype.kind == "M":
        return pd.to_datetime(column, **options)
    if unit := options.get("unit"):
        microseconds = column.to_numpy() * (pd.Timedelta(1, unit) // pd.Timedelta(1, "us"))
        return pd.Series(microseconds.astype("M8[us]"), column.index, name=column.name)
    if options.get("format") == "ISO8601":
        zoned = column.astype(TEXT).str.contains(_ZONED, na=False)
        if zoned.any() and (column.notna() & ~zoned).any():
            # pandas 2 would give a time with no zone the offset of the row before it.
            if not options.get("utc"):
                raise ValueError("Some times have a time zone and others have none.")
            return to_dates(column.mask(zoned), **options).mask(
                zoned, to_dates(column.where(zoned), **options)
            )
    return _dates_of_any_year(column, options)


def _dates_of_any_year(column: pd.Series, options: dict[str, Any]) -> pd.Series:
    dates = pd.to_datetime(column, **options | {"errors": "coerce"})
    if dates.dtype.kind != "M":
        raise ValueError("The times have different time zones.")
    unread = (dates.isna() & column.notna()).to_numpy()
    if not unread.any():
        return dates if (dates.dt.nanosecond > 0).any() else dates.dt.as_unit("us")
    codes, cells = pd.factorize(column[unread])
    far = pd.Series([_date_of_any_year(cell, options) for cell in cells], dtype=object)
    zone = dates.dt.tz or next((each.tz for each in far.dropna()), None)
    times = dates.to_numpy("M8[us]", copy=True)
    times[unread] = np.array([each.asm8.astype("M8[us]") for each in far])[codes]
    dates = pd.Series(times, column.index, name=column.name)
    return dates.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else dates


def _date_of_any_year(cell: Any, options: dict[str, Any]) -> Any:
    try:
        return pd.to_datetime(cell, **options | {"errors": "raise"})
    except pd.errors.OutOfBoundsDatetime:
        pattern = options.get("format", "ISO8601")
        if isinstance(cell, str) and pattern != "ISO8601":
            return pd.Timestamp(datetime.datetime.strptime(cell, pattern))
        return pd.Timestamp(cell)
    except ValueError:
        if options.get("errors") != "coerce":
            raise
        return pd.NaT
