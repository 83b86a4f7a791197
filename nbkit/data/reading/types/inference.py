"""Types a table: all columns are examined before any is converted, since one can show the file's conventions."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import pandas as pd

from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.distinct import Distinct
from nbkit.data.reading.syntax.numbers import Number
from nbkit.data.reading.syntax.strings import strings_of
from nbkit.data.reading.threads import in_order
from nbkit.data.reading.types.candidates import Candidates, find_candidates
from nbkit.data.reading.types.cells import Cells, as_strings
from nbkit.data.reading.types.column_types import ColumnType
from nbkit.data.reading.types.conventions import Conventions
from nbkit.data.reading.types.conversion import Conversion, is_text
from nbkit.errors import InputError, listing
from nbkit.progress import progress_bar

_ROWS_WORTH_THREADS = 50_000


def type_columns(
    cells: Cells, options: ReadOptions, notes: Notes
) -> tuple[pd.DataFrame, dict[str, ColumnType]]:
    """Build the frame, emptying `cells` on the way to save memory.

    Also return the type of each column that was text, which converts further rows of the same files alike.
    """
    names, threaded = list(cells.columns), len(cells) > _ROWS_WORTH_THREADS
    kept = [name for name in names if name not in options.drop]
    if not kept:
        raise InputError("drop= leaves no columns.")
    conventions = Conventions(options, cells.place, cells.sep, set(cells.gap_words))
    candidates: dict[str, Candidates] = {}
    decimal = options.decimal or "."

    def examine(name: str) -> None:
        column = cells.columns[name]
        if not isinstance(column, pd.Series) or _needs_parsing(column, options.dtype_for(name)):
            strings = as_strings(cells.columns.pop(name), decimal)
            known_decimal = decimal if name in cells.spelt else None
            candidates[name] = _candidates_of(name, Distinct.of(strings), options, known_decimal)

    def convert(name: str) -> Conversion:
        column = candidates.pop(name) if name in candidates else cells.columns.pop(name)
        return Conversion(name, column, conventions)

    conversions = []
    with progress_bar("Typing columns", len(names) + len(kept), unit="step") as bar:
        for _ in in_order(examine, names, threaded):
            bar.update()
        for name in candidates:
            conventions.learn(candidates[name])
        for conversion in in_order(convert, kept, threaded):
            conversions.append(conversion)
            bar.update()
    _report(conversions, notes)
    frame = pd.DataFrame({done.name: done.series.array for done in conversions}, copy=False)
    return frame, {done.name: done.type for done in conversions if done.type}


def _candidates_of(name: str, column: Distinct, options: ReadOptions, decimal: str | None) -> Candidates:
    column, _ = column.without(options.gap_words_for(name))
    dtype = options.dtype_for(name)
    found = Candidates(column) if is_text(dtype) else find_candidates(column, decimal)
    settled = len(found.readings) == 1 and options.decimal is None and dtype is None
    if settled and isinstance(next(iter(found.readings)), Number):
        # The strings are most of a load's memory, and no message will quote these.
        found.column = replace(Distinct.of(strings_of([])), codes=found.column.codes)
    return found


def _needs_parsing(column: pd.Series, dtype: Any) -> bool:
    """Whether the user wants a typed column as another kind of thing, such as text as dates."""
    if dtype is None or isinstance(dtype, pd.CategoricalDtype):
        return False
    return bool(dtype.kind != column.dtype.kind and not (dtype.kind in "iuf" and column.dtype.kind in "iuf"))


def _report(conversions: list[Conversion], notes: Notes) -> None:
    """Say once what holds for several columns."""
    columns_by_remark = defaultdict(list)
    for conversion in conversions:
        notes.lines += conversion.notes.lines
        notes.doubts += conversion.notes.doubts
        for remark in conversion.remarks:
            columns_by_remark[remark].append(conversion.name)
    for remark, names in columns_by_remark.items():
        notes.add(f"{remark} {listing(names)}.")
