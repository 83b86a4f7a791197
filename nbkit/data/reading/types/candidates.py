"""The types that one column could have, judged from its own values alone."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.syntax.dates import COMPACT, SERIAL, YEAR_LAST, Date, last_year_for, spelling_of
from nbkit.data.reading.syntax.distinct import Distinct
from nbkit.data.reading.syntax.flags import are_units, is_gap_mark, unflagged, without_flags
from nbkit.data.reading.syntax.numbers import Number, first_code, is_ip_address, looks_numeric, unit_of
from nbkit.data.reading.syntax.strings import holds_any, matching
from nbkit.data.reading.syntax.tokens import GAPS, TRUTH_BY_WORD, is_word
from nbkit.data.reading.types.column_types import Boolean, Syntax

_MOST_MISFITS = 0.1
_PLAIN_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")


@dataclass
class Candidates:
    """The readings that fit every value of a column: none for text, and two where the column is ambiguous."""

    column: Distinct
    readings: dict[Syntax, pa.ChunkedArray] = field(default_factory=dict)
    gap_words: set[str] = field(default_factory=set)
    decides: bool = False  # The column shows the file's decimal mark, or its order of day and month.
    code: str | None = None  # A value such as 01067, which makes a column of digits text.
    near_miss: tuple[Syntax, np.ndarray] | None = None  # A reading that fits all rows but these.
    marks: set[str] = field(default_factory=set)  # Gaps such as ":", which unlike gap words stay in text.
    flags: set[str] = field(default_factory=set)
    likely_decimal: str | None = None  # Of two that fit, the one that a writer of these cells would have had.


def find_candidates(column: Distinct, name: str = "", decimal: str | None = None) -> Candidates:
    """Try the readings that a sample of the values suggests on all of them.

    `decimal` is given if nbkit itself wrote some of these strings from floats: only that mark is then tried.
    """
    if is_mostly_words(column):
        return Candidates(column)
    found = _as_written(column, name, decimal)
    if found.readings or found.code:
        return found
    if not any(
        looks_numeric(unflagged(cell)) or spelling_of(cell) or is_gap_mark(cell) for cell in column.sample
    ):
        return found
    written = column.without(GAPS)[0].deduplicated()
    bare, marks, flags = without_flags(written)
    again = _as_written(bare, name, decimal) if marks or flags else found
    unit = getattr(next(iter(again.readings), None), "unit", "")
    if again.readings and not (flags and are_units(flags, written, bare, unit)):
        return replace(again, gap_words=column.without(GAPS)[1], marks=marks, flags=flags)
    return replace(found, near_miss=again.near_miss) if marks or found.near_miss else found


def differing(first: pa.ChunkedArray, second: pa.ChunkedArray) -> pa.ChunkedArray:
    """Where two readings of a column differ. Arrow will not itself compare long whole numbers with floats."""
    if first.type != second.type:
        first, second = (values.cast(pa.float64(), safe=False) for values in (first, second))
    return pc.not_equal(first, second)


def is_mostly_words(column: Distinct) -> bool:
    words = sum(not _PLAIN_NUMBER.fullmatch(cell) and is_word(cell) for cell in column.sample)
    return 2 * words > len(column.sample)


def _as_written(column: Distinct, name: str, decimal: str | None) -> Candidates:
    filled, gap_words = column.without(GAPS)
    if not filled.sample or not (candidates := syntaxes_for(filled, name)):
        return Candidates(column)
    if isinstance(candidates[0], Number) and (code := first_code(filled)):
        return Candidates(column, code=code)
    if decimal and isinstance(candidates[0], Number):
        candidates = [Number(decimal, candidates[0].unit)]
    if filled.codes is None and not all(map(_PLAIN_NUMBER.fullmatch, filled.sample)):
        filled = filled.deduplicated()
    results = {syntax: syntax.parse(filled.values) for syntax in candidates}
    gaps = filled.values.null_count
    readings = {syntax: parsed for syntax, parsed in results.items() if parsed.null_count == gaps}
    if not readings:
        return Candidates(column, near_miss=_near_miss(filled, results))
    (first, parsed), *others = readings.items()
    if others and not pc.any(differing(parsed, others[0][1])).as_py():
        return Candidates(filled, {first: parsed}, gap_words)
    decides = not others and not decimal and _has_rival(first, filled)
    likely = _decimal_beside_thousands(filled) if others and isinstance(first, Number) else None
    return Candidates(filled, readings, gap_words, decides, likely_decimal=likely)


def _decimal_beside_thousands(column: Distinct) -> str | None:
    """Whatever keeps the zeros of 12.500 as decimals would write 980 as 980.000. So that mark groups thousands."""
    if pc.any(matching(column.values, r"[^-−.,\d]*[1-9]\d{0,2}[^.,\d]*")).as_py():
        for mark, decimal in ((".", ","), (",", ".")):
            if pc.any(matching(column.values, rf".*[{mark}]\d\d0\D*")).as_py():
                return None if pc.any(matching(column.values, r".*\d{4}.*")).as_py() else decimal
    return None


def syntaxes_for(column: Distinct, name: str, must_be_dates: bool = False) -> list[Syntax]:
    """The readings that fit at least half of a column's sample."""
    sample = column.sample
    if not must_be_dates and all(map(_PLAIN_NUMBER.fullmatch, sample)):
        surely_point = any("." in cell and not _THOUSANDS.fullmatch(cell) for cell in sample)
        return [Number()] if surely_point or not _has_rival(Number(), column) else [Number(), Number(",")]
    if not must_be_dates and 2 * sum(map(looks_numeric, sample)) >= len(sample):
        names = all(map(str.isalpha, sample))  # A column of only "Inf" and "nan" is text.
        return [] if names or all(map(is_ip_address, sample)) else list(_numbers_for(column))
    if 2 * sum(cell.lower() in TRUTH_BY_WORD for cell in sample) >= len(sample):
        return [Boolean()]
    digits = (SERIAL if Date(SERIAL).fits(sample[0]) else COMPACT) if must_be_dates else None
    spelling, count = Counter(spelling_of(cell) or digits for cell in sample).most_common(1)[0]
    if spelling is None or 2 * count < len(sample):
        return []
    zoned = 2 * sum(map(Date(spelling, zoned=True).fits, sample)) > len(sample)
    orders = (True, False)[: 1 + (spelling == YEAR_LAST)]
    return [Date(spelling, dayfirst, zoned, last_year_for(name)) for dayfirst in orders]


def _numbers_for(column: Distinct) -> list[Number]:
    units = Counter(unit_of(cell) for cell in column.sample if not (cell[0].isdigit() and cell[-1].isdigit()))
    unit = max(units, key=lambda unit: (bool(unit), units[unit]), default="")
    if 2 * units[unit] < len(column.sample):
        unit = ""
    point, comma = Number(".", unit), Number(",", unit)
    fitting = {number: sum(map(number.fits, column.sample)) for number in (point, comma)}
    if fitting[point] != fitting[comma]:
        return [max(fitting, key=fitting.__getitem__)]
    return [point, comma] if _has_rival(point, column) else [point]


def _has_rival(syntax: Syntax, column: Distinct) -> bool:
    """Whether these values have a decimal mark or an order of day and month, on which files differ."""
    if isinstance(syntax, Number):
        return any("." in cell or "," in cell for cell in column.sample) or holds_any(column.values, ".,")
    return isinstance(syntax, Date) and syntax.spelling == YEAR_LAST


def _near_miss(column: Distinct, results: dict[Syntax, pa.ChunkedArray]) -> tuple[Syntax, np.ndarray] | None:
    syntax, parsed = min(results.items(), key=lambda result: result[1].null_count)
    rows = column.misfits(parsed)
    fitting = len(column.spread(parsed).drop_null())
    return (syntax, rows) if fitting >= len(rows) and len(rows) <= max(2, _MOST_MISFITS * fitting) else None
