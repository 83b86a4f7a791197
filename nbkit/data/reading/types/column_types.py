"""A column's type as a plain value that converts any run of that column's cells, now or later."""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.compat.pandas import TEXT
from nbkit.data.reading.notes import excerpt
from nbkit.data.reading.syntax.dates import Date
from nbkit.data.reading.syntax.distinct import Distinct
from nbkit.data.reading.syntax.flags import without_flags
from nbkit.data.reading.syntax.numbers import LARGEST_EXACT, Number, first_code
from nbkit.data.reading.syntax.strings import Strings, holds_any, is_ascii, offsets_and_bytes, only_where
from nbkit.data.reading.syntax.tokens import TRUTH_BY_WORD
from nbkit.errors import InputError

Place = Callable[[int], str]

TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())
_SEPARATE_ACCENT = "[\u0300-\u036f\u3099\u309a\u1161-\u11c2]"
_ACCENT_LEAD_BYTES = b"\xcc\xcd\xe1\xe3"  # How those characters start in UTF-8.
_MORE_TRUTHS = {"yes": True, "no": False, "y": True, "n": False, "t": True, "f": False, "1": True, "0": False}


@dataclass(frozen=True)
class Text:
    """A column of text."""

    def __str__(self) -> str:
        return "text"

    def parse(self, values: Strings) -> Strings:
        """Undo differences that nobody can see: no-break spaces, and accents apart from their letters."""
        if is_ascii(values):
            return values
        if holds_any(values, "\u00a0"):
            values = pc.replace_substring(values, "\u00a0", " ")
        return pa.chunked_array(map(_with_joined_accents, values.chunks), pa.string())


@dataclass(frozen=True)
class Boolean:
    """A column of true and false in any letter case. If `lenient`, yes and no and 1 and 0 count too."""

    lenient: bool = False

    def __str__(self) -> str:
        return "true or false"

    def parse(self, values: Strings) -> pa.ChunkedArray:
        truths = TRUTH_BY_WORD | _MORE_TRUTHS if self.lenient else TRUTH_BY_WORD
        positions = pc.index_in(pc.ascii_lower(values), pa.array(list(truths)))
        return pa.chunked_array([list(truths.values())]).take(positions)


Syntax = Text | Number | Date | Boolean


@dataclass(frozen=True)
class ColumnType:
    """How a column is spelled, which cells are gaps, and the dtype that it gets.

    >>> price = ColumnType("price", Number(decimal=","), gaps=frozenset({"n/a"}), dtype="float64")
    >>> price.convert(pa.chunked_array([["1.234,5", "n/a", "7"]]), place=str).tolist()
    [1234.5, nan, 7.0]
    """

    name: str
    syntax: Syntax
    gaps: frozenset[str] = frozenset()
    gap_numbers: tuple[float, ...] = ()
    dtype: Any = None  # None takes what the values need.
    stated: bool = False  # The user chose the type, so 01067 is a number if they say that it is.

    def convert(self, strings: Strings, place: Place) -> pd.Series:
        """Convert cells, or raise an error that names the first misfit. `place` says where a row is."""
        column, _ = Distinct.of(strings).without(self.gaps)
        parsed = self.syntax.parse(column.values)
        if parsed.null_count > column.values.null_count:
            column = without_flags(column)[0]
            parsed = self.syntax.parse(column.values)
        if len(misfits := column.misfits(parsed)):
            raise self._contradiction(column.at(misfits[0]), place(misfits[0]), str(self.syntax))
        if isinstance(self.syntax, Number) and not self.stated and (code := first_code(column)):
            row = pc.index(column.spread(column.values), code).as_py()
            raise self._contradiction(code, place(row), "a number but an identifier")
        return self.finish(column, parsed, place)

    def finish(self, column: Distinct, parsed: pa.ChunkedArray, place: Place) -> pd.Series:
        """Turn the parsed values of `column` into its Series."""
        if self.gap_numbers and isinstance(self.syntax, Number):
            coded = pc.is_in(parsed.cast(pa.float64(), safe=False), pa.array(self.gap_numbers, pa.float64()))
            parsed = only_where(pc.invert(coded), parsed)
        return self.cast(to_series(column.spread(parsed)), place)

    def cast(self, series: pd.Series, place: Place) -> pd.Series:
        """Give `series` this dtype, if that changes no value."""
        if self.dtype is None:
            return series
        dtype = pd.api.types.pandas_dtype(self.dtype)
        if isinstance(dtype, np.dtype) and dtype.kind in "biu" and series.hasnans:
            nullable = "boolean" if dtype.kind == "b" else "Int64"
            raise InputError(
                f"Column {self.name!r} has a gap at {place(int(series.isna().argmax()))}, "
                f"which {dtype} cannot hold. Pass dtypes={{{self.name!r}: {nullable!r}}}."
            )
        if (unfit := _unfit(series, dtype)).any():
            row = int(unfit.to_numpy().argmax())
            raise self._contradiction(str(series.iloc[row]), place(row), f"a value of {dtype}")
        with suppress(TypeError, ValueError, OverflowError):
            keeps_zone = isinstance(series.dtype, pd.DatetimeTZDtype) and str(dtype) == "datetime64[us]"
            return series if keeps_zone else series.astype(dtype)
        raise InputError(f"Column {self.name!r} holds {series.dtype} values, which cannot become {dtype}.")

    def _contradiction(self, cell: str, where: str, expected: str) -> InputError:
        return InputError(
            f"Column {self.name!r} has {excerpt(cell)} at {where}, which is not {expected}. Pass "
            f"dtypes={{{self.name!r}: 'str'}} to keep the column as text, or na_values= if that cell is a gap."
        )


def to_series(values: pa.ChunkedArray) -> pd.Series:
    """Whole numbers with gaps become floats, as in pandas, unless a float would round them."""
    if values.type in TEXT_TYPES:
        return pd.Series(TEXT.__from_arrow__(values.cast(pa.large_string())), copy=False)
    if values.null_count and pa.types.is_boolean(values.type):
        return pd.Series(pd.BooleanDtype().__from_arrow__(values))
    if values.null_count and pa.types.is_int64(values.type):
        extremes = pc.min_max(values).as_py().values()
        if any(abs(extreme or 0) > LARGEST_EXACT for extreme in extremes):
            return pd.Series(pd.Int64Dtype().__from_arrow__(values))
    # Arrow's own arrays are read-only. Joining the chunks makes the one copy that a frame needs.
    chunks = values.chunks or [pa.array([], values.type)]
    series = pd.Series(np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in chunks]), copy=False)
    return series.dt.tz_localize("UTC") if getattr(values.type, "tz", None) else series


def rounded_by_floats(column: pd.Series) -> pd.Series:
    """Which whole numbers a float cannot hold."""
    return (column > LARGEST_EXACT) | (column < -LARGEST_EXACT)


def _with_joined_accents(chunk: pa.StringArray) -> pa.StringArray:
    data = offsets_and_bytes(chunk)[1].tobytes()
    if not any(lead in data for lead in _ACCENT_LEAD_BYTES):
        return chunk
    apart = pc.match_substring_regex(chunk, _SEPARATE_ACCENT).fill_null(False)
    joined = [unicodedata.normalize("NFC", value) for value in chunk.filter(apart).to_pylist()]
    return pc.replace_with_mask(chunk, apart, pa.array(joined, pa.string())) if joined else chunk


def _unfit(series: pd.Series, dtype: Any) -> pd.Series:
    """Which values `astype` would silently wrap, truncate, drop or make infinite."""
    if isinstance(dtype, pd.CategoricalDtype) and dtype.categories is not None:
        return series.notna() & ~series.isin(dtype.categories)
    if dtype.kind in "iu" and series.dtype.kind in "iuf":
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype))
        out_of_range = (series < limits.min) | (series > limits.max)
        return (series.notna() & ((series % 1 != 0) | out_of_range)).astype(bool)
    if dtype.kind == "f" and dtype.itemsize < 8 and series.dtype.kind in "iuf":
        sizes = series.astype(float).abs()
        return sizes.between(float(np.finfo(f"f{dtype.itemsize}").max), np.inf, inclusive="neither")
    return pd.Series([], dtype=bool)
