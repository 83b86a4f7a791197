"""Gives each column its type: from its own values first, then from the rest of the file and the options."""

from collections import defaultdict
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.cells import Cells, as_strings
from nbkit.data.reading.column_types import Boolean, ColumnType, Syntax, Text
from nbkit.data.reading.dates import YEAR_LAST, Date, has_short_year
from nbkit.data.reading.distinct import Distinct
from nbkit.data.reading.labels import lookalikes
from nbkit.data.reading.notes import Notes, excerpt
from nbkit.data.reading.numbers import Number
from nbkit.data.reading.options import Options
from nbkit.data.reading.survey import Survey, candidates_for, survey
from nbkit.data.reading.words import CERTAIN_GAPS, GAPS
from nbkit.errors import InputError, counted, listing
from nbkit.progress import progress_bar


def type_columns(cells: Cells, options: Options, notes: Notes) -> tuple[pd.DataFrame, dict[str, ColumnType]]:
    """Build the frame, emptying `cells` on the way to save memory.

    Also return the type of each column that was text, which converts further rows of the same files alike.
    """
    names = list(cells.columns)
    typer = _Typer(cells, options, notes)
    with progress_bar("Typing columns", 2 * len(names), unit="step") as bar:
        for name in names:
            typer.examine(name)
            bar.update()
        columns = {}
        for name in names:
            if name not in options.drop:
                columns[name] = typer.convert(name)
            bar.update()
    for remark, affected in typer.remarks.items():
        notes.add(f"{remark}: {listing(affected)}.")
    return pd.DataFrame(columns, copy=False), typer.types


class _Typer:
    """Examines every column before it converts any, since one column can settle another."""

    def __init__(self, cells: Cells, options: Options, notes: Notes) -> None:
        self.cells, self.options, self.notes = cells, options, notes
        self.surveys: dict[str, Survey] = {}
        self.types: dict[str, ColumnType] = {}
        self.remarks: dict[str, list[str]] = defaultdict(list)
        self.gap_words = set(cells.gap_words)
        self.decimals: set[str] = set()
        self.dayfirsts: set[bool] = set()

    def examine(self, name: str) -> None:
        column, dtype = self.cells.columns[name], self.options.dtype_for(name)
        if isinstance(column, pd.Series) and not _needs_parsing(column, dtype):
            return
        strings = as_strings(self.cells.columns.pop(name), self.options.decimal or ".")
        del column
        distinct, _ = Distinct.of(strings).without(self._user_gaps(name))
        found = self.surveys[name] = Survey(distinct) if _is_text(dtype) else survey(distinct)
        self.gap_words |= found.gap_words
        for syntax in found.readings if found.decides else ():
            if isinstance(syntax, Number):
                self.decimals.add(syntax.decimal)
            elif isinstance(syntax, Date):
                self.dayfirsts.add(syntax.dayfirst)
        if len(found.readings) == 1 and isinstance(syntax := next(iter(found.readings)), Number):
            # The strings are most of a load's memory, and only a few are needed again.
            if self.options.decimal is None and dtype is None:
                found.column = replace(
                    found.column, values=found.column.values.take(pa.array([], pa.int32()))
                )

    def convert(self, name: str) -> pd.Series:
        dtype = self.options.dtype_for(name)
        numbers = tuple(_as_numbers(self.options.gaps_for(name)))
        kind = ColumnType(name, Text(), self._user_gaps(name), numbers, dtype, stated=dtype is not None)
        if name not in self.surveys:
            return kind.cast(_masked(self.cells.columns.pop(name), kind), self.cells.place)
        found = self.surveys.pop(name)
        if dtype is not None and dtype.kind in "biufM":
            kind = replace(kind, syntax=self._stated_syntax(name, found, dtype), gaps=kind.gaps | GAPS)
            series = kind.convert(
                pa.chunked_array([found.column.spread(found.column.values)]), self.cells.place
            )
        elif found.readings:
            kind = replace(kind, syntax=self._choose(name, found), gaps=kind.gaps | GAPS)
            self._remark_on(kind, found)
            series = kind.finish(found.column, found.readings[kind.syntax], self.cells.place)
        else:
            kind, series = self._as_text(kind, found)
        self.types[name] = replace(kind, dtype=series.dtype if dtype is None else dtype)
        return series

    def _user_gaps(self, name: str) -> frozenset[str]:
        return frozenset(str(gap).strip() for gap in self.options.gaps_for(name))

    def _stated_syntax(self, name: str, found: Survey, dtype: Any) -> Syntax:
        if dtype.kind == "b":
            return Boolean(lenient=True)
        wanted = Date if dtype.kind == "M" else Number
        if any(isinstance(syntax, wanted) for syntax in found.readings):
            return self._choose(name, found)
        column, _ = found.column.without(GAPS)
        candidates = candidates_for(column, compact_dates=wanted is Date) if column.sample else []
        allowed = [syntax for syntax in candidates if isinstance(syntax, wanted) and self._allows(syntax)]
        default = Date() if wanted is Date else Number(self.options.decimal or ".")
        return min(allowed, key=lambda syntax: syntax.parse(column.values).null_count, default=default)

    def _allows(self, syntax: Syntax) -> bool:
        if isinstance(syntax, Number):
            return self.options.decimal in (None, syntax.decimal)
        if isinstance(syntax, Date) and syntax.spelling == YEAR_LAST:
            return self.options.dayfirst in (None, syntax.dayfirst)
        return True

    def _choose(self, name: str, found: Survey) -> Syntax:
        """Pick among the readings that fit a column. Never guess between two that give different values."""
        first, *others = found.readings
        allowed = [syntax for syntax in found.readings if self._allows(syntax)]
        if not others and not (found.decides and not allowed):
            return first
        if not allowed:
            raise self._against_option(name, found.column, first)
        if len(allowed) == 1:
            return allowed[0]
        differs = pc.index(pc.not_equal(found.readings[first], found.readings[others[0]]), True).as_py()
        cell = found.column.values[differs].as_py()
        if isinstance(first, Date):
            if len(self.dayfirsts) == 1:
                return replace(first, dayfirst=next(iter(self.dayfirsts)))
            raise InputError(
                f"Column {name!r} has dates such as {cell!r}, and nothing in the file says whether the day or the "
                f"month comes first. Pass dayfirst=True or dayfirst=False, or dtypes={{{name!r}: 'str'}}."
            )
        assert isinstance(first, Number)
        return replace(first, decimal=self._decimal_for(name, cell))

    def _decimal_for(self, name: str, cell: str) -> str:
        if len(self.decimals) == 1:
            return next(iter(self.decimals))
        if "," in cell:
            raise InputError(
                f"Column {name!r} has only numbers such as {cell!r}, and nothing in the file says what the comma "
                "means. Pass decimal=',' if it marks decimals, or decimal='.' if it marks thousands."
            )
        if self.cells.sep == ";" or self.decimals:
            self.notes.doubt(
                f"Column {name!r} has only numbers such as {cell!r}. The point was read as a decimal point; "
                "pass decimal=',' if it marks thousands."
            )
        return "."

    def _against_option(self, name: str, column: Distinct, fitting: Syntax) -> InputError:
        if isinstance(fitting, Date):
            option, asked = (
                f"dayfirst={self.options.dayfirst}",
                replace(fitting, dayfirst=not fitting.dayfirst),
            )
            row = column.misfits(asked.parse(column.values))[0]
        else:
            option, unit = f"decimal={self.options.decimal!r}", getattr(fitting, "unit", "")
            row = column.misfits(Number(str(self.options.decimal), unit).parse(column.values))[0]
        return InputError(
            f"Column {name!r} has {column.at(row)!r} at {self.cells.place(row)}, which contradicts {option}. "
            f"Leave that option out, or pass dtypes={{{name!r}: 'str'}}."
        )

    def _remark_on(self, kind: ColumnType, found: Survey) -> None:
        syntax = kind.syntax
        remarks = [f"Read {listing(sorted(found.gap_words))} as missing in"] if found.gap_words else []
        if isinstance(syntax, Number) and syntax.decimal == "," and self.options.decimal is None:
            remarks.append("Read ',' as the decimal mark in")
        if isinstance(syntax, Number) and syntax.unit:
            remarks.append(f"Took {syntax.unit!r} off the numbers in")
        if isinstance(syntax, Date):
            if syntax.spelling == YEAR_LAST and self.options.dayfirst is None:
                remarks.append(f"Read the {'day' if syntax.dayfirst else 'month'} first in the dates of")
            if has_short_year(syntax, found.column.sample[0]):
                remarks.append("Read two-digit years as 1969 to 2068 in")
            if syntax.zoned:
                remarks.append("Converted times to UTC in")
        for remark in remarks:
            self.remarks[remark].append(kind.name)

    def _as_text(self, kind: ColumnType, found: Survey) -> tuple[ColumnType, pd.Series]:
        column, name = found.column, kind.name
        if not _is_text(kind.dtype):
            kind = replace(kind, gaps=kind.gaps | CERTAIN_GAPS | self.gap_words)
            column, gap_words = column.without(CERTAIN_GAPS | self.gap_words)
            if gap_words:
                reason = "" if gap_words <= CERTAIN_GAPS else ", as among the file's numbers,"
                self.remarks[f"Read {listing(sorted(gap_words))} as missing{reason} in"].append(name)
            if not column.sample and kind.dtype is None:
                kind = replace(kind, syntax=Number())
            self._doubt_text(name, found, column)
        return kind, kind.finish(column, kind.syntax.parse(column.values), self.cells.place)

    def _doubt_text(self, name: str, found: Survey, column: Distinct) -> None:
        if found.code:
            self.notes.add(f"Kept column {name!r} as text, since {excerpt(found.code)} is an identifier.")
        elif found.near_miss:
            syntax, rows = found.near_miss
            more = f" (nor {'is' if len(rows) == 2 else 'are'} {counted(len(rows) - 1, 'other cell')})"
            cell = found.column.at(rows[0])
            self.notes.doubt(
                f"Column {name!r} was read as text, because {excerpt(cell)} at {self.cells.place(rows[0])} is not "
                f"{syntax}{more * (len(rows) > 1)}. Correct it, or pass it in na_values= if it is a gap."
            )
        elif pair := lookalikes(column):
            self.notes.doubt(
                f"Column {name!r} has both {pair[0]!r} and {pair[1]!r}, which count as different values."
            )


def _is_text(dtype: Any) -> bool:
    return isinstance(dtype, pd.StringDtype) or (isinstance(dtype, np.dtype) and dtype.kind in "OU")


def _needs_parsing(column: pd.Series, dtype: Any) -> bool:
    """Whether the user wants a typed column as another kind of thing, such as text as dates."""
    if dtype is None or isinstance(dtype, pd.CategoricalDtype):
        return False
    return bool(dtype.kind != column.dtype.kind and not (dtype.kind in "iuf" and column.dtype.kind in "iuf"))


def _as_numbers(gaps: list[Any]) -> list[float]:
    written = (
        pa.array([gap.strip() for gap in gaps if isinstance(gap, str)], pa.large_string()) if gaps else None
    )
    parsed = [] if written is None else Number().parse(written).drop_null().to_pylist()
    return [float(gap) for gap in [*gaps, *parsed] if isinstance(gap, Real) and not isinstance(gap, bool)]


def _masked(column: pd.Series, kind: ColumnType) -> pd.Series:
    """Apply the user's gap codes to a column that the file typed."""
    if not kind.gaps:
        return column
    numeric = column.dtype.kind in "iuf"
    coded = column.isin(kind.gap_numbers) if numeric else column.astype("str").isin(kind.gaps)
    return column.mask(coded) if coded.any() else column
