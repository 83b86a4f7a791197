"""Rows below a table that are not part of it: remarks, and a row of sums."""

import math
import re
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from nbkit.data.reading.layout.remarks import count_remarks, nearby
from nbkit.data.reading.notes import Notes, excerpt, line_listing
from nbkit.data.reading.syntax.distinct import Distinct
from nbkit.data.reading.syntax.numbers import Number, looks_numeric, unit_of
from nbkit.data.reading.syntax.strings import Strings, holds_any, try_cast
from nbkit.data.reading.syntax.tokens import COMMENT_MARKS, is_gap, is_word
from nbkit.errors import InputError

_NEARBY_ROWS = 30
_SUMMED_COLUMNS = 100
_LONG_TABLE = 1000
_TOTAL = re.compile(r"(?i)(grand |overall )?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|insgesamt)\W*")


def count_data_rows(
    columns: list[pa.ChunkedArray],
    lines: np.ndarray,
    notes: Notes,
    end_of: str | None = None,
    misfits: Collection[int] = (),
) -> int:
    """Count the rows that are left once remarks and a row of sums are taken off the end.

    If these rows are only the `end_of` a file, its sums are unknown, and a row that may hold them is an error.
    `misfits` are the lines that have too few or too many cells.
    """
    rows = len(lines) - count_remarks(columns, lines, misfits)
    if rows < len(lines):
        first = columns[0][rows].as_py()
        say = notes.add if first.startswith(COMMENT_MARKS) else notes.doubt
        say(f"Left out {line_listing(lines[rows:].tolist())} below the table: {excerpt(first)}.")
    if rows < 3:
        return rows
    columns = columns[:_SUMMED_COLUMNS]
    last = [column[rows - 1].as_py().strip() for column in columns]
    label = next((cell for cell in last if is_word(cell)), "")
    line = lines[rows - 1]
    if _holds_sums(columns, rows - 1, last, label):
        notes.add(f"Left out line {line}, which holds the total of each column.")
        return rows - 1
    says_total = _TOTAL.fullmatch(label) and label not in nearby(columns[last.index(label)], rows - 1)
    if end_of and (says_total or _outweighs(columns, rows - 1, last)):
        sign = f"says {label!r}" if says_total else "looks like a row of totals"
        raise InputError(
            f"Line {line} of {end_of} {sign}, and a lazy load cannot check whether it "
            "holds the columns' sums. Remove that line."
        )
    if says_total:
        notes.doubt(f"Kept line {line}: it says {label!r}, but it does not hold the columns' sums.")
    return rows


def _numeric_cells(columns: list[Strings], row: int, cells: list[str]) -> list[tuple[Strings, str]]:
    """Each of a row's `cells` that is a number, paired with the part of its column above it."""
    return [(column[:row], cell) for column, cell in zip(columns, cells, strict=True) if looks_numeric(cell)]


def _holds_sums(columns: list[pa.ChunkedArray], row: int, cells: list[str], label: str) -> bool:
    """A row that says "Total" needs one matching sum. Any other must match too well for chance."""
    numbers = _numeric_cells(columns, row, cells)
    if _TOTAL.fullmatch(label):
        return any(_is_sum(column, cell) for column, cell in numbers)
    if row > _LONG_TABLE and 2 * sum(_is_ordinary(*pair) for pair in numbers[:10]) >= len(numbers[:10]):
        return False
    if not all(_is_sum(column, cell, fewest_terms=0) for column, cell in numbers):
        return False
    if all(_is_ordinary(*pair) for pair in numbers):
        return False  # Signed or sparse columns sum to such values by chance.
    blank = any(not cell and all(nearby(column, row)) for column, cell in zip(columns, cells, strict=True))
    if blank and not label:
        telling = [cell for column, cell in numbers if _is_sum(column, cell, fewest_terms=2)]
        return len(telling) >= 2 or (row >= 4 and any(len(cell) > 1 for cell in telling))
    sums = sum(_is_sum(column, cell, fewest_terms=3) for column, cell in numbers)
    return sums >= 2 and (row >= 5 or any(len(cell) > 2 for _, cell in numbers))


def _outweighs(columns: list[pa.ChunkedArray], row: int, cells: list[str]) -> bool:
    """Whether most of a row's numbers exceed the sums of many rows above, as a whole file's totals do."""
    numbers = _numeric_cells(columns, row, cells)
    heavy = 0
    for column, cell in numbers[:10] if row > _NEARBY_ROWS else ():
        for number, total in islice(_readings(column, cell), 1):
            terms = _terms(number, column[-_LONG_TABLE:])
            heavy += bool(np.count_nonzero(terms) > _NEARBY_ROWS and abs(total) > np.abs(terms).sum())
    return 2 * heavy > len(numbers[:10]) and (heavy > 1 or not all(cells))


def _is_sum(column: pa.ChunkedArray, cell: str, fewest_terms: int = 1) -> bool:
    for number, total in _readings(column, cell):
        terms = _terms(number, column)
        decimals = len(re.sub(r"\D", "", cell.partition(number.decimal)[2]))
        # Each term may be shown rounded, while the total was taken before rounding.
        rounding = 0.5 * 10.0**-decimals * (3 if decimals > 1 else 1) if decimals else 0
        matches = abs(terms.sum() - total) <= rounding + 1e-12 * abs(total)
        if matches and np.count_nonzero(terms) >= fewest_terms:
            return True
    return False


def _is_ordinary(column: pa.ChunkedArray, cell: str) -> bool:
    """Whether `cell` is within the range of the last values, as the sum of a long column is not."""
    for number, total in _readings(column, cell):
        terms = _terms(number, column[-_LONG_TABLE:])
        if len(terms) and terms.min() <= total <= terms.max():
            return True
    return False


def _readings(column: pa.ChunkedArray, cell: str) -> Iterator[tuple[Number, float]]:
    """The values that `cell` can have, under each decimal mark that suits the cells above it."""
    if not unit_of(cell) and not holds_any(column, ".,") and "." not in cell and "," not in cell:
        candidates = [Number()]
    else:
        candidates = [Number(".", unit_of(cell)), Number(",", unit_of(cell))]
    above = [other for other in nearby(column, len(column)) if not is_gap(other)]
    for number in candidates:
        total = number.parse_cell(cell)
        if total is not None and math.isfinite(total) and 2 * sum(map(number.fits, above)) >= len(above):
            yield number, total


def _terms(number: Number, column: pa.ChunkedArray) -> np.ndarray:
    plain = try_cast(column, pa.float64()) if number == Number() else None
    terms = (number.parse(Distinct.of(column).values) if plain is None else plain).to_numpy().astype(float)
    return terms[np.isfinite(terms)]
