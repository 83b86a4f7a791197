"""Rows below a table that are not part of it: totals and remarks."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.notes import Notes, excerpt, line_listing
from nbkit.data.reading.numbers import Number, looks_numeric, unit_of
from nbkit.data.reading.strings import STRING
from nbkit.data.reading.words import COMMENT_MARKS, GAPS, is_value, is_word

_MOST_REMARKS = 20
_NEARBY_ROWS = 30
_TOTAL = re.compile(
    r"(grand |overall )?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|insgesamt)\W*", re.I
)


def count_data_rows(columns: list[pa.ChunkedArray], lines: np.ndarray, notes: Notes) -> int:
    """Count the rows that are left once remarks and a row of sums are taken off the end."""
    rows = len(lines) - _count_remarks(columns, lines)
    if rows < len(lines):
        first = columns[0][rows].as_py()
        say = notes.add if first.startswith(COMMENT_MARKS) else notes.doubt
        say(f"Left out {line_listing(lines[rows:].tolist())} below the table: {excerpt(first)}.")
    if rows < 3:
        return rows
    last = [column[rows - 1].as_py().strip() for column in columns]
    label = next((cell for cell in last if is_word(cell)), "")
    if _holds_sums(columns, rows - 1, last, label):
        notes.add(f"Left out line {lines[rows - 1]}, which holds the total of each column.")
        return rows - 1
    if _TOTAL.fullmatch(label) and label not in _nearby(columns[last.index(label)], rows - 1):
        notes.doubt(
            f"Kept line {lines[rows - 1]}: it says {label!r}, but it does not hold the columns' sums."
        )
    return rows


def _nearby(column: pa.ChunkedArray, row: int) -> list[str]:
    return [cell.strip() for cell in column[max(0, row - _NEARBY_ROWS) : row].to_pylist()]


def _count_remarks(columns: list[pa.ChunkedArray], lines: np.ndarray) -> int:
    """Count the last rows that hold one phrase and stand apart: by a comment mark, a blank line or their type."""
    if len(columns) < 2:
        return int(len(lines) > 1 and columns[0][-1].as_py().strip() == "```")
    start = len(lines)
    while start > max(1, len(lines) - _MOST_REMARKS):
        first = columns[0][start - 1].as_py().strip()
        if not is_word(first) or any(column[start - 1].as_py().strip() for column in columns[1:]):
            break
        start -= 1
    above = _nearby(columns[0], start)
    for row in range(start, len(lines)):
        first = columns[0][row].as_py()
        marked = first.startswith(COMMENT_MARKS) and not any(cell.startswith(COMMENT_MARKS) for cell in above)
        set_apart = lines[row] > lines[row - 1] + 1 and lines[row - 1] - lines[0] < 1.5 * row
        if marked or (" " in first.strip() and (set_apart or all(map(is_value, above)))):
            return len(lines) - row
    return 0


def _holds_sums(columns: list[pa.ChunkedArray], row: int, cells: list[str], label: str) -> bool:
    """A row that says "Total" needs one matching sum. Any other must match in so many places that it's no chance."""
    numbers = [(column, cell) for column, cell in zip(columns, cells, strict=True) if looks_numeric(cell)]
    if _TOTAL.fullmatch(label):
        return any(_is_sum(column[:row], cell) for column, cell in numbers)
    if not all(_is_sum(column[:row], cell, fewest_terms=0) for column, cell in numbers):
        return False
    blank = any(not cell and all(_nearby(column, row)) for column, cell in zip(columns, cells, strict=True))
    unlabelled = blank and not label
    sums = sum(_is_sum(column[:row], cell, fewest_terms=2 if unlabelled else 3) for column, cell in numbers)
    if unlabelled:
        return sums >= (2 if row < 4 else 1) and row >= 2
    return sums >= 2 and (row >= 4 or sums >= 3 or any(len(cell) > 2 for _, cell in numbers))


def _is_sum(column: pa.ChunkedArray, cell: str, fewest_terms: int = 1) -> bool:
    for number in (Number(".", unit_of(cell)), Number(",", unit_of(cell))):
        total = number.parse(pa.array([cell], STRING))[0].as_py()
        if total is None or _surely_differs(number, column, total):
            continue
        terms = _terms(number, column)
        decimals = len(re.sub(r"\D", "", cell.partition(number.decimal)[2]))
        # Each term may be shown rounded, while the total was taken before rounding.
        rounding = 0.5 * 10.0**-decimals * (1 + min(len(terms) ** 0.5, 2) * (decimals > 1)) if decimals else 0
        if np.count_nonzero(terms) >= fewest_terms and abs(terms.sum() - total) <= rounding + 1e-12 * abs(
            total
        ):
            return True
    return False


def _surely_differs(number: Number, column: pa.ChunkedArray, total: float) -> bool:
    """Spare a pass over a long column when its first values show another decimal mark, or already pass the total."""
    first = [cell for cell in _nearby(column, min(len(column), _NEARBY_ROWS)) if cell and cell not in GAPS]
    if not np.isfinite(total) or 2 * sum(map(number.fits, first)) < len(first):
        return True
    terms = _terms(number, column[:1000])
    return len(terms) == 1000 and terms.min() >= 0 and terms.sum() > 2 * total + 1


def _terms(number: Number, column: pa.ChunkedArray) -> np.ndarray:
    values = pc.utf8_trim_whitespace(column.cast(STRING).combine_chunks())
    terms = number.parse(values).drop_null().to_numpy().astype(float)
    return terms[np.isfinite(terms)]
