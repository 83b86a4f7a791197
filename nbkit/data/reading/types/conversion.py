"""Converts one column, in the reading that is chosen among its candidates."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT
from nbkit.data.reading.notes import Notes, excerpt
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.quoting import is_quotable
from nbkit.data.reading.syntax.dates import SERIAL, YEAR_LAST, Date, has_short_year, last_year_for
from nbkit.data.reading.syntax.distinct import Distinct
from nbkit.data.reading.syntax.numbers import Number
from nbkit.data.reading.syntax.tokens import CERTAIN_GAPS, GAPS
from nbkit.data.reading.types.candidates import Candidates, syntaxes_for
from nbkit.data.reading.types.column_types import Boolean, ColumnType, Syntax, Text
from nbkit.data.reading.types.conventions import Conventions
from nbkit.data.reading.types.labels import lookalikes
from nbkit.errors import InputError, counted, listing

_DATE_NAME = re.compile(
    r"(^|[\W_])(?i:date|day|datum|fecha|born|dob)($|[\W_])|[a-z]Date|(?i:ed_(at|on)|birthda(te|y)|datum)$"
)
_SERIAL_DAYS = (25_569, 54_789)  # 1970 to 2050, as spreadsheets count days.
_FIRST_BIRTHDAY = 10_000  # In 1927.


class Conversion:
    """Converts a column, and holds the result: its `series`, its `type` if it was text, and what to report."""

    def __init__(self, name: str, column: Candidates | pd.Series, conventions: Conventions) -> None:
        self.name, self.conventions, self.notes = name, conventions, Notes()
        self.remarks: list[str] = []  # Each is a sentence that lacks only the columns' names.
        self.type: ColumnType | None = None
        options = conventions.options
        dtype = options.dtype_for(name)
        gaps = options.gap_words_for(name)
        kind = ColumnType(name, Text(), gaps, options.gap_numbers_for(name), dtype, stated=dtype is not None)
        template = options.template_for(name)
        if template and dtype.kind in "biuM":
            kind = replace(kind, dtype=None)  # New rows may have gaps and fractions where the old had none.
        if isinstance(column, pd.Series):
            self.series = kind.cast(_masked(column, kind), conventions.place)
            if dtype is None:
                doubt_serial_days(name, self.series, self.notes)
        else:
            if dtype is not None and dtype.kind in "biufM":
                kind, self.series = self._as_stated(kind, dtype, column)
            else:
                kind, self.series = (self._as_read if column.readings else self._as_text)(kind, column)
            self.type = replace(kind, dtype=self.series.dtype) if dtype is None else kind
        if template:
            self.series = _as_near_as_fits(self.series, template.dtype)

    def _as_stated(self, kind: ColumnType, dtype: Any, found: Candidates) -> tuple[ColumnType, pd.Series]:
        syntax = Boolean(lenient=True) if dtype.kind == "b" else self._stated_syntax(dtype, found)
        kind = replace(kind, syntax=syntax, gaps=kind.gaps | GAPS)
        return kind, kind.convert(found.column.spread(found.column.values), self.conventions.place)

    def _stated_syntax(self, dtype: Any, found: Candidates) -> Syntax:
        wanted = Date if dtype.kind == "M" else Number
        if any(isinstance(syntax, wanted) for syntax in found.readings):
            return self.conventions.choose(self.name, found, self.notes)
        column, _ = found.column.without(GAPS)
        candidates = syntaxes_for(column, self.name, must_be_dates=wanted is Date) if column.sample else []
        allowed = filter(self.conventions.allow, (each for each in candidates if isinstance(each, wanted)))
        default = Date() if wanted is Date else Number(self.conventions.options.decimal or ".")
        return min(allowed, key=lambda syntax: syntax.parse(column.values).null_count, default=default)

    def _as_read(self, kind: ColumnType, found: Candidates) -> tuple[ColumnType, pd.Series]:
        syntax, options = self.conventions.choose(self.name, found, self.notes), self.conventions.options
        kind = replace(kind, syntax=syntax, gaps=kind.gaps | GAPS)
        series = kind.finish(found.column, found.readings[syntax], self.conventions.place)
        self.remarks += remarks_on(syntax, found.gap_words | found.marks, options)
        remarks = {f"Took the flags {listing(sorted(found.flags))} off the numbers in": bool(found.flags)}
        if isinstance(syntax, Number):
            doubt_serial_days(self.name, series, self.notes)
        if isinstance(syntax, Date):
            guessed = syntax.spelling == YEAR_LAST and options.dayfirst is None
            remarks[f"Read the {'day' if syntax.dayfirst else 'month'} first in the dates of"] = guessed
            short_year = has_short_year(syntax, found.column.sample[0])
            remarks[f"Read two-digit years as {syntax.last_year - 99} to {syntax.last_year} in"] = short_year
            if guessed and short_year and syntax.dayfirst:
                self._refuse_year_first(series, found.column.sample[0])
            remarks["Converted times to UTC in"] = syntax.zoned
        self.remarks += [remark for remark, applies in remarks.items() if applies]
        return kind, series

    def _refuse_year_first(self, series: pd.Series, cell: str) -> None:
        """Dates like 24-01-15 also read with the day first. Then few days would spread over many years."""
        dates = series.dropna().dt
        spread = dates.year.nunique() > max(dates.day.nunique(), 2)
        if spread and dates.year.between(2001, 2031).all() and not dates.is_month_end.all():
            raise InputError(
                f"Column {self.name!r} has dates such as {cell!r}, in which the year may come first. "
                f"Pass dayfirst=True if the day does, or else dtypes={{{self.name!r}: 'str'}}."
            )

    def _as_text(self, kind: ColumnType, found: Candidates) -> tuple[ColumnType, pd.Series]:
        column = found.column
        if not is_text(kind.dtype):
            gaps = GAPS if found.code else CERTAIN_GAPS | self.conventions.gap_words
            marks = self.conventions.marks
            if marks and set(column.sample) <= marks and not column.without(gaps | marks)[0].sample:
                gaps |= marks  # A column with no figures at all.
            kind = replace(kind, gaps=kind.gaps | gaps)
            column, gap_words = column.without(gaps)
            if gap_words:
                is_certain = found.code or gap_words <= CERTAIN_GAPS
                reason = "" if is_certain else ", as the file does among numbers,"
                self.remarks.append(f"Read {listing(sorted(gap_words))} as missing{reason} in")
            if column.values.null_count == len(column.values) and kind.dtype is None:
                kind = replace(kind, syntax=Number())
            self._doubt_text(found, column)
        return kind, kind.finish(column, kind.syntax.parse(column.values), self.conventions.place)

    def _doubt_text(self, found: Candidates, column: Distinct) -> None:
        if found.code:
            example = excerpt(found.code)
            self.notes.add(f"Kept column {self.name!r} as text, since {example} is an identifier.")
        elif found.near_miss:
            syntax, rows = found.near_miss
            more = f", like {counted(len(rows) - 1, 'other cell')}" if len(rows) > 1 else ""
            cell = found.column.at(rows[0])
            shown = excerpt(cell) if is_quotable(cell) else "the cell"
            self.notes.doubt(
                f"Column {self.name!r} was read as text, because {shown} at "
                f"{self.conventions.place(rows[0])} is not {syntax}{more}. "
                "Correct it, or pass it in na_values= if it is a gap."
            )
        elif pair := lookalikes(column):
            both = f"{pair[0]!r} and {pair[1]!r}"
            both = both if all(map(is_quotable, pair)) else "one spelling of a label and another"
            self.notes.doubt(f"Column {self.name!r} has both {both}, which count as two values.")


def remarks_on(syntax: Syntax, gap_words: Collection[str], options: ReadOptions) -> list[str]:
    """What there is to say of a column's gaps, decimal mark and unit. Each lacks only the columns' names."""
    remarks = [f"Read {listing(sorted(gap_words))} as missing in"] if gap_words else []
    if isinstance(syntax, Number) and syntax.decimal == "," and options.decimal is None:
        remarks.append("Read ',' as the decimal mark in")
    if isinstance(syntax, Number) and syntax.unit:
        remarks.append(f"Took {syntax.unit!r} off the numbers in")
    return remarks


def doubt_serial_days(name: str, numbers: pd.Series | np.ndarray, notes: Notes) -> None:
    if _DATE_NAME.search(name) and numbers.dtype.kind in "if":
        days = pd.Series(numbers).dropna()
        first = _FIRST_BIRTHDAY if last_year_for(name) < Date.last_year else _SERIAL_DAYS[0]
        if len(days) and days.between(first, _SERIAL_DAYS[1]).all():
            notes.doubt(
                f"Column {name!r} was read as numbers. If they are a spreadsheet's day numbers, "
                f"such as {SERIAL} for 2024-01-31, pass dtypes={{{name!r}: 'datetime'}}."
            )


def is_text(dtype: Any) -> bool:
    return dtype is not None and dtype.kind in "OU" and not isinstance(dtype, pd.CategoricalDtype)


def _as_near_as_fits(series: pd.Series, dtype: Any) -> pd.Series:
    """Give `series` the `dtype` if that changes no value. New categories come after the known ones."""
    if isinstance(dtype, pd.CategoricalDtype) and dtype.categories is not None:
        new = pd.Index(series.dropna().unique()).difference(dtype.categories)
        dtype = pd.CategoricalDtype(dtype.categories.append(new), dtype.ordered) if len(new) else dtype
    if series.dtype != dtype and not (series.hasnans and dtype == "bool"):
        with suppress(TypeError, ValueError, OverflowError):
            cast = series.astype(dtype)
            if dtype.kind == "O" or (cast == series)[series.notna()].all():
                return cast
    return series


def _masked(column: pd.Series, kind: ColumnType) -> pd.Series:
    """Apply the user's gap codes to a column that the file typed."""
    if not kind.gaps:
        return column
    is_numeric = column.dtype.kind in "iuf"
    coded = column.isin(kind.gap_numbers) if is_numeric else column.astype(TEXT).isin(kind.gaps)
    return column.mask(coded) if coded.any() else column
