"""CSV that is safe to open in a spreadsheet, and that reads back exactly."""

import io
from collections.abc import Callable
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nbkit.compat.pandas import TEXT, to_dates
from nbkit.data.reading.syntax.strings import matching

# Text that already has apostrophes there gets one more, so that taking one off always restores it.
_FORMULA = r"^'*(?:[\t\r]|\s*[-+=@－＋＝＠])"
_HARMLESS = r"'* *(?:[-+][$€£¥]?[\d.,]+(?:[eE][-+]?\d+)?%?|[-+]inf|\+[\d(][\d ()./-]*|-+) *"


def escape_formulas(frame: pd.DataFrame) -> pd.DataFrame:
    """Put ``'`` before the cells and names that a spreadsheet would run. Numbers and phone numbers stay.

    >>> escape_formulas(pd.DataFrame({"@a": ["=1+1", "-2.5", "+4915112345678"]})).to_dict("list")
    {"'@a": ["'=1+1", '-2.5', '+4915112345678']}
    """
    columns = [_escaped(column) for _, column in frame.items()]
    escaped = pd.DataFrame(dict(enumerate(column.array for column in columns)), frame.index, copy=False)
    return escaped.set_axis(_escaped(pd.Series(frame.columns)).tolist(), axis=1)


def write_csv(frame: pd.DataFrame, file: IO[bytes], header: bool = True) -> None:
    """Write the rows as UTF-8 with `escape_formulas`. A gap is an empty cell, and empty text is ``""``."""
    frame = escape_formulas(frame)
    if header:
        file.write(",".join(_fields(pd.Series(frame.columns, dtype=TEXT)).to_pylist()).encode() + b"\n")
    fields = [_fields(column) for _, column in frame.items()]
    comma, line_end, gap = _text(","), _text("\n"), _text('""' if len(fields) == 1 else "")
    lines = pc.binary_join_element_wise(*(field.fill_null(gap) for field in fields), comma)
    if len(lines):
        joined = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), line_end)
        file.write(joined[0].as_buffer())
        file.write(b"\n")


def read_written(content: bytes, header: pd.DataFrame) -> pd.DataFrame:
    """Read what `write_csv` made of a frame with the columns and dtypes of `header`. Nothing is guessed."""
    names = [str(position) for position in range(header.shape[1])]
    table = csv.read_csv(
        io.BytesIO(content),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=min(len(content) + 1, 2**31 - 1)),
        csv.ParseOptions(newlines_in_values=True, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()),
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    pairs = zip(table[1:].columns, header.dtypes, strict=True)
    columns = [_restored(pd.Series(text, dtype=TEXT), dtype) for text, dtype in pairs]
    return pd.DataFrame(dict(enumerate(columns)), copy=False).set_axis(header.columns, axis=1)


def _escaped(column: pd.Series) -> pd.Series:
    return _where_formula(column, lambda text: "'" + text) if column.dtype.kind in "OU" else column


def _where_formula(column: pd.Series, change: Callable[[pd.Series], pd.Series]) -> pd.Series:
    text = _as_text(column)
    found = pc.match_substring_regex(pa.array(text), _FORMULA).fill_null(False)
    if not pc.any(found).as_py():
        return column
    found = pc.and_not(found, matching(pa.array(text), _HARMLESS).fill_null(False))
    kept = column if column.dtype == object else text
    return kept.mask(found.to_numpy(zero_copy_only=False), change(text))


def _as_text(column: pd.Series) -> pd.Series:
    # With gaps, pandas would spell whole-number categories as floats.
    is_coded = column.dtype == "category" and column.cat.categories.dtype.kind in "iu"
    return (column.cat.rename_categories(str) if is_coded else column).astype(TEXT)


def _fields(column: pd.Series) -> pa.Array:
    """Write a column's cells as pandas would, but quicker, and with a lone carriage return in quotes."""
    is_number = column.dtype.kind in "iuf" and column.dtype != "float16"
    text = pa.array(column if is_number else _as_text(column)).cast(pa.large_string())
    text = text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
    if is_number:
        whole = column.dtype.kind == "f" and matching(text, r"-?\d+")
        return pc.if_else(whole, pc.binary_join_element_wise(text, _text("0"), _text(".")), text)
    needs_quotes, quote = pc.match_substring_regex(text, r'[",\r\n]|^$'), _text('"')
    if not pc.any(needs_quotes).as_py():
        return text
    quoted = pc.binary_join_element_wise(quote, pc.replace_substring(text, '"', '""'), quote, _text(""))
    return pc.if_else(needs_quotes, quoted, text)


def _restored(text: pd.Series, dtype: Any) -> pd.Series:
    if isinstance(dtype, pd.CategoricalDtype):
        return _restored(text.dropna(), dtype.categories.dtype).astype(dtype).reindex(text.index)
    if dtype.kind in "OU":
        text = _where_formula(text, lambda escaped: escaped.str[1:])
        return text if isinstance(dtype, np.dtype) else text.astype(dtype)
    text = text.mask(text == "")
    if dtype.kind == "M":
        zone = getattr(dtype, "tz", None)
        moments = to_dates(text, format="ISO8601", utc=zone is not None)
        return (moments if zone is None else moments.dt.tz_convert(zone)).astype(dtype)
    if dtype.kind == "m":
        return pd.to_timedelta(text).astype(dtype)
    values = pa.array(text).cast(pa.from_numpy_dtype(getattr(dtype, "numpy_dtype", dtype)))
    return pd.Series(values, text.index, dtype=pd.ArrowDtype(values.type)).astype(dtype)


def _text(value: str) -> pa.Scalar:
    return pa.scalar(value, pa.large_string())
