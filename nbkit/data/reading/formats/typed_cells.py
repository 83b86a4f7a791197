"""Columns of Python values, as sheets and JSON give them, where each cell has a type of its own."""

import datetime
import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from nbkit.data.reading.layout.column_names import unique_names
from nbkit.data.reading.layout.footers import count_data_rows
from nbkit.data.reading.layout.headers import find_layout
from nbkit.data.reading.layout.rows import Row
from nbkit.data.reading.notes import Notes, line_listing
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.strings import strings_of
from nbkit.data.reading.syntax.tokens import GAPS
from nbkit.data.reading.types.cells import Cells, Column, Origin
from nbkit.data.reading.types.column_types import to_series
from nbkit.errors import InputError

_SAMPLED_ROWS = 300
_LARGEST_NUMBER = 10**18  # Longer whole numbers are identifiers, as they are in text.


def cells_of_grid(grid: Mapping[int, list[Any]], file: str, options: ReadOptions, notes: Notes) -> Cells:
    """Find the table in numbered rows of equal length, by the same rules as in delimited text."""
    filled = [number for number, row in grid.items() if any(as_text(cell).strip() for cell in row)]
    if not filled:
        raise InputError(f"{file} is empty: it has no values.")
    first_lines = filled[:_SAMPLED_ROWS]
    sample = [Row(number, [as_text(cell).strip() for cell in grid[number]]) for number in first_lines]
    layout = find_layout(sample, file, options, notes)
    lines = [number for number in filled if number >= layout.first_line]
    if lines[-1] - lines[0] >= len(lines):
        blank = (number for above, below in pairwise(lines) for number in range(above + 1, below))
        notes.add(f"Left out blank {line_listing(blank)}.")
    columns = list(zip(*(grid[number] for number in lines), strict=True))
    rows = count_data_rows([_strings(column, ".") for column in columns], np.array(lines), notes)
    names = unique_names(layout.names, notes)
    kept = {name: column[:rows] for name, column in zip(names, columns, strict=True)}
    cells = cells_of_columns(kept, Origin(file, np.array(lines[:rows]), "row"), options)
    for name, column in cells.columns.items():
        kinds = set(map(type, kept[name])) if isinstance(column, pa.ChunkedArray) else set()
        if kinds & {datetime.date, datetime.datetime} and kinds & {int, float}:
            notes.doubt(
                f"Column {name!r} mixes dates with numbers, which may be day numbers. Format those as dates."
            )
    cells.unnamed = {name for name, original in zip(names, layout.names, strict=True) if not original}
    return cells


def cells_of_columns(columns: Mapping[str, Sequence[Any]], origin: Origin, options: ReadOptions) -> Cells:
    """Keep the type of a column whose cells agree on one. Others become strings, for the rules to type."""
    cells = Cells({}, [origin])
    for name, values in columns.items():
        kinds = set(map(type, values)) - {type(None)}
        column = cells.columns[name] = _column(values, kinds, cells.gap_words, options.decimal or ".")
        is_mixed = isinstance(column, pa.ChunkedArray) and float in kinds
        if is_mixed and any(type(cell) is float and cell % 1 for cell in values):
            cells.spelt.add(name)
    return cells


def as_text(value: Any, decimal: str = ".") -> str:
    """Write a cell as it would stand in a CSV file."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else str(value)


def _column(values: Sequence[Any], kinds: set[type], gap_words: set[str], decimal: str) -> Column:
    if kinds <= {str}:
        return strings_of(values).fill_null("")
    words = {value.strip() for value in values if isinstance(value, str)} - {""} if str in kinds else set()
    if not words <= GAPS:
        return _strings(values, decimal)
    others = [None if isinstance(value, str) else value for value in values] if str in kinds else values
    typed = _typed(others, kinds - {str})
    if typed is None:
        return _strings(values, decimal)
    gap_words |= words
    return to_series(pa.chunked_array([typed]))


def _typed(values: Sequence[Any], kinds: set[type]) -> pa.Array | None:
    if kinds == {bool} or kinds == {datetime.timedelta}:
        return pa.array(values)
    if kinds <= {datetime.date, datetime.datetime}:
        return pa.array(np.array(values, "datetime64[us]"), from_pandas=True)
    if not kinds <= {int, float}:
        return None
    whole = [value for value in values if type(value) is int] if int in kinds else [0]
    if max(max(whole), -min(whole)) >= _LARGEST_NUMBER:
        return None
    if kinds == {int}:
        return pa.array(values, pa.int64())
    return pa.array(np.array(values, float), from_pandas=True)


def _strings(values: Sequence[Any], decimal: str) -> pa.ChunkedArray:
    return strings_of([as_text(value, decimal) for value in values])
