"""What one column could be, judged from all of its values and from nothing else."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.column_types import Boolean, Syntax
from nbkit.data.reading.dates import COMPACT, YEAR_LAST, Date, spelling_of
from nbkit.data.reading.distinct import Distinct
from nbkit.data.reading.numbers import Number, first_code, is_ip_address, looks_numeric, unit_of
from nbkit.data.reading.strings import joined_bytes
from nbkit.data.reading.words import GAPS, TRUTH_BY_WORD

_MOST_MISFITS = 0.1


@dataclass
class Survey:
    """The readings that fit every value of a column: none for text, and two where the column is ambiguous."""

    column: Distinct
    readings: dict[Syntax, pa.Array] = field(default_factory=dict)
    gap_words: set[str] = field(default_factory=set)
    decides: bool = False  # The column shows the file's decimal mark, or its order of day and month.
    code: str | None = None  # A value such as 01067, which makes a column of digits text.
    near_miss: tuple[Syntax, np.ndarray] | None = None  # A reading that fits all rows but these.


def survey(column: Distinct) -> Survey:
    """Try the readings that a sample of the values suggests on all of them."""
    filled, gap_words = _without_gaps(column)
    if not filled.sample:
        return Survey(column)
    if not (candidates := candidates_for(filled)):
        return Survey(column)
    if isinstance(candidates[0], Number) and (code := first_code(filled.values)):
        return Survey(column, code=code)
    results = {syntax: syntax.parse(filled.values) for syntax in candidates}
    readings = {
        syntax: parsed for syntax, parsed in results.items() if parsed.null_count == filled.values.null_count
    }
    if not readings:
        return Survey(column, near_miss=_near_miss(filled, results))
    (first, parsed), *others = readings.items()
    if others and parsed.equals(others[0][1]):
        return Survey(filled, {first: parsed}, gap_words)
    return Survey(filled, readings, gap_words, decides=not others and _has_rival(first, filled))


def candidates_for(column: Distinct, compact_dates: bool = False) -> list[Syntax]:
    """The readings that fit at least half of a column's sample."""
    sample = column.sample
    if 2 * sum(map(looks_numeric, sample)) >= len(sample) and not compact_dates:
        return [] if all(map(is_ip_address, sample)) else list(_numbers_for(column))
    if 2 * sum(cell.lower() in TRUTH_BY_WORD for cell in sample) >= len(sample):
        return [Boolean()]
    spelling, count = Counter(spelling_of(cell) or COMPACT for cell in sample).most_common(1)[0]
    if 2 * count < len(sample) or (spelling == COMPACT and not compact_dates):
        return []
    zoned = 2 * sum(map(Date(spelling, zoned=True).fits, sample)) > len(sample)
    return [Date(spelling, dayfirst, zoned) for dayfirst in (True, False)[: 1 + (spelling == YEAR_LAST)]]


def _numbers_for(column: Distinct) -> list[Number]:
    units = Counter(
        unit_of(cell) for cell in column.sample if not cell[-1].isdigit() or not cell[0].isdigit()
    )
    unit = max(units, key=lambda unit: (bool(unit), units[unit]), default="")
    if 2 * units[unit] < len(column.sample):
        unit = ""
    point, comma = Number(".", unit), Number(",", unit)
    fitting = {number: sum(map(number.fits, column.sample)) for number in (point, comma)}
    if fitting[point] != fitting[comma]:
        return [max(fitting, key=fitting.__getitem__)]
    return [point, comma] if _has_rival(point, column) else [point]


def _has_rival(syntax: Syntax, column: Distinct) -> bool:
    """Whether these values could have been written another way, so that a file must choose between the two."""
    if isinstance(syntax, Number):
        if any("." in cell or "," in cell for cell in column.sample):
            return True
        data = joined_bytes(column.values)
        return b"." in data or b"," in data
    return isinstance(syntax, Date) and syntax.spelling == YEAR_LAST


def _without_gaps(column: Distinct) -> tuple[Distinct, set[str]]:
    # Most columns of numbers have no letters and no bare signs, and so can hold no gap word.
    if len(column.values) > 10_000 and all(cell[-1].isdigit() for cell in column.sample):
        letters = joined_bytes(column.values).translate(None, b"0123456789.,-")
        if not letters and not any(pc.ends_with(column.values, sign).true_count for sign in ".-"):
            return column, set()
    return column.without(GAPS)


def _near_miss(column: Distinct, results: dict[Syntax, pa.Array]) -> tuple[Syntax, np.ndarray] | None:
    syntax, parsed = min(results.items(), key=lambda result: result[1].null_count)
    rows = column.misfits(parsed)
    fitting = column.spread(parsed.is_valid()).true_count
    return (syntax, rows) if fitting >= len(rows) and len(rows) <= max(2, _MOST_MISFITS * fitting) else None
