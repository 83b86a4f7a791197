"""Types a table: all columns are examined before any is converted, since one can show the file's conventions."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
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
from nbkit.data.reading.types.conversion import Conversion, doubt_serial_days, is_text, remarks_on
from nbkit.errors import InputError, listing
from nbkit.progress import progress_bar

_ROWS_WORTH_THREADS = 50_000
_WIDE_COLUMNS = 200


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
        return Conversion(
            name, pd.Series(column, copy=False) if name in cells.parsed else column, conventions
        )

    unparsed = [name for name in names if name not in cells.parsed]
    unfinished = [name for name in kept if name not in cells.parsed or not options.is_silent_on(name)]
    done: dict[str, Conversion] = {}
    with progress_bar("Typing columns", len(unparsed) + len(unfinished), unit="step") as bar:
        for _ in in_order(examine, unparsed, threaded):
            bar.update()
        for name in candidates:
            conventions.learn(candidates[name])
        conventions.decimals |= {kind for parsed in cells.parsed.values() for kind in parsed.kinds} & {
            ".",
            ",",
        }
        for name, parsed in cells.parsed.items():
            if parsed.gap_words:
                conventions.gap_words |= parsed.gap_words - options.gap_words_for(name)
        for conversion in in_order(convert, unfinished, threaded):
            done[conversion.name] = conversion
            bar.update()
    _report(kept, done, cells, options, notes)
    arrays = {name: done[name].series.array if name in done else cells.columns.pop(name) for name in kept}
    return frame_of(arrays), {name: kind for name in done if (kind := done[name].type)}


def frame_of(arrays: dict[str, Any]) -> pd.DataFrame:
    """Each of a frame's blocks has a fixed cost, so the many short columns of a wide table are stacked."""
    alike = defaultdict(list)
    for name, array in arrays.items() if len(arrays) >= _WIDE_COLUMNS else ():
        if isinstance(array, np.ndarray) and len(array) < _ROWS_WORTH_THREADS:
            alike[array.dtype].append(name)
    if not alike:
        return pd.DataFrame(arrays, copy=False)
    parts = [
        pd.DataFrame(np.array([arrays[name] for name in names]).T, columns=names, copy=False)
        for names in alike.values()
    ]
    stacked = {name for names in alike.values() for name in names}
    if rest := {name: array for name, array in arrays.items() if name not in stacked}:
        parts.append(pd.DataFrame(rest, copy=False))
    return pd.concat(parts, axis=1)[list(arrays)] if parts[1:] else parts[0]


def _candidates_of(name: str, column: Distinct, options: ReadOptions, decimal: str | None) -> Candidates:
    column, _ = column.without(options.gap_words_for(name))
    dtype = options.dtype_for(name)
    found = Candidates(column) if is_text(dtype) else find_candidates(column, name, decimal)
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


def _report(
    names: list[str], done: dict[str, Conversion], cells: Cells, options: ReadOptions, notes: Notes
) -> None:
    """Say once what holds for several columns."""
    columns_by_remark = defaultdict(list)
    for name in names:
        remarks = []
        if name in done:
            notes.extend(done[name].notes)
            remarks = done[name].remarks
        else:
            doubt_serial_days(name, cells.columns[name], notes)
        if (parsed := cells.parsed.get(name)) and (parsed.gap_words or "," in parsed.kinds):
            gap_words = parsed.gap_words - options.gap_words_for(name)
            if options.dtype_for(name) is None:
                remarks = remarks_on(Number("," if "," in parsed.kinds else "."), gap_words, options)
        for remark in remarks:
            columns_by_remark[remark].append(name)
    for remark, columns in columns_by_remark.items():
        notes.add(f"{remark} {listing(columns)}.")
