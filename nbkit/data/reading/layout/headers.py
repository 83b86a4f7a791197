"""Where a table's header and data are among the first rows of a text file or a sheet."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import dropwhile, pairwise
from typing import NamedTuple

from nbkit.data.reading.layout.column_names import given_names, same_names
from nbkit.data.reading.notes import NoRowsError, Notes, excerpt, line_listing
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.dates import spelling_of
from nbkit.data.reading.syntax.numbers import UNIT_NAME
from nbkit.data.reading.syntax.tokens import COMMENT_MARKS, GAPS, is_value, is_word
from nbkit.errors import InputError

_BODY_ROWS = 12
_MOST_DETAILS = 12
_RULE = re.compile(r":?[-=]+:?")
_UNIT = re.compile(rf"\(.*\)|\[.*\]|(?i:yyyy.*|.*yyyy)|{UNIT_NAME.pattern}")
_MEASURED = re.compile(r"[<>≤≥~≈]=? ?[-.,]?\d.*")
_YEAR = re.compile(r"(18|19|20|21)\d\d")


class Row(NamedTuple):
    """A row that is not blank: its line number and its trimmed cells."""

    line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    @property
    def extent(self) -> int:
        return max(position for position, cell in enumerate(self.cells) if cell) + 1

    @property
    def shown(self) -> str:
        return excerpt(" ".join(filter(None, self.cells)))

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(COMMENT_MARKS) and self.cells[0] not in {"#", "%", *GAPS}


@dataclass(frozen=True)
class Layout:
    """A name for each cell of a row (empty if it has none), and the line on which the data starts."""

    names: tuple[str, ...]
    first_line: int
    fewest_cells: int  # A row with fewer cells than this is short.


class _Body:
    """What the last rows of the sample, which are surely data, say about the columns."""

    def __init__(self, rows: list[Row]) -> None:
        rows = list(dropwhile(lambda row: row.is_comment, rows)) or rows
        self.rows = rows[-min(_BODY_ROWS, (len(rows) + 1) // 2) :]
        widths = Counter(len(row.cells) for row in self.rows)
        self.width = max(widths, key=lambda width: (widths[width], width))
        columns = [[row.cell(position) for row in self.rows] for position in range(self.width)]
        self.used = [position for position, cells in enumerate(columns) if any(cells)]
        self.typed = [position for position in self.used if _mostly_values(columns[position])]

    def fullness(self, row: Row) -> int:
        """How many of the used columns `row` fills. A header may leave the first, an index, unnamed."""
        return sum(bool(row.cell(position)) or position == 0 for position in self.used)

    def labels(self, row: Row) -> bool:
        """Whether `row` names the columns of numbers and dates, rather than holding values for them."""
        values = [position for position in self.typed if is_value(row.cell(position))]
        words = sum(is_word(row.cell(position)) for position in self.typed)
        return words > len(values) or self._is_scale(row, values, words)

    def _is_scale(self, row: Row, positions: list[int], words: int) -> bool:
        """Whether the row's values are a run of years, dates or numbers, unlike the rows below."""
        cells = [row.cell(position) for position in positions]
        later = [other for other in self.rows if other.line > row.line]
        below = [other.cell(position) for other in later for position in positions]
        if not cells or not below or len(set(cells)) < len(cells):
            return False
        if all(map(spelling_of, cells)):
            return not any(map(spelling_of, below))
        if not all(cell.isascii() and cell.isdigit() and len(cell) < 10 for cell in cells):
            return False
        steps = {int(after) - int(before) for before, after in pairwise(cells)}
        if all(map(_YEAR.fullmatch, cells)):
            if len(cells) == 1:
                return row.extent > 1 and not any(cell.isdigit() and 2 < len(cell) < 6 for cell in below)
            in_order = min(steps) > 0 or max(steps) < 0
            return in_order and 2 * sum(bool(_YEAR.fullmatch(cell)) for cell in below) <= len(below)
        if words:
            return len(cells) > 1 and min(steps) > 0 and len(steps) == 1
        if cells[0] != "0" or steps != {1}:
            return False
        # pandas numbers unnamed columns, and leaves the index unnamed. A short run may be data too.
        return len(cells) > 5 or not row.cells[0] or not any(cell.lstrip("-").isdigit() for cell in below)


def find_layout(rows: list[Row], file: str, options: ReadOptions, notes: Notes) -> Layout:
    """Decide from a file's first `rows` which are titles, which is the header, and where the data starts."""
    body = _Body(rows)
    stated = type(options.header) is int
    top = _stated_header(rows, file, options) if stated else _count_titles(rows, body, options)
    if top:
        lines = line_listing(row.line for row in rows[:top])
        notes.add(f"Left out {lines} above the table: {rows[0].shown}.")
    first, below = rows[top], rows[top + 1 :]
    if not (stated or _has_header(first, below, body, options, notes)):
        if top and len(rows[top - 1].cells) == body.width and not rows[top - 1].is_comment:
            notes.doubt(f"Took line {rows[top - 1].line} of {file} for a title, though no header follows it.")
        width = max(body.width, len(first.cells))
        extent = max(min(row.extent, width) for row in rows[top:])
        return _named([""] * width, extent, rows[top:], file, options, notes)
    if not below:
        fix = f"If line {first.line} is data, pass header=False."
        raise NoRowsError(f"{file} has a header and no rows. {fix}")
    if not stated and len(below) > 1 and _is_units(below[0], below[1:], body):
        notes.add(f"Left out line {below[0].line}, which holds units or a rule: {below[0].shown}.")
        below = below[1:]
    names = list(first.cells)
    if len(names) > 1 and names[0].startswith("# ") and not names[0].startswith("# of "):
        notes.add(f"Took the comment mark off the header's first name, {names[0]!r}.")
        names[0] = names[0].lstrip("# ")
    return _named(names, first.extent, below, file, options, notes)


def _named(
    names: list[str], extent: int, data: list[Row], file: str, options: ReadOptions, notes: Notes
) -> Layout:
    if options.names is not None:
        used = [bool(name) or any(row.cell(position) for row in data) for position, name in enumerate(names)]
        names = given_names(names, used, options.names, file, notes)
    return Layout(tuple(names), data[0].line, extent)


def _mostly_values(cells: list[str]) -> bool:
    values = sum(map(is_value, cells))
    return values > 0 and values >= sum(cell not in GAPS for cell in cells if cell) / 2


def _stated_header(rows: list[Row], file: str, options: ReadOptions) -> int:
    line = int(options.header) + 1
    for position, row in enumerate(rows):
        if row.line == line:
            return position
    raise InputError(
        f"header={options.header} means line {line}, which in {file} is blank or past the first rows."
    )


def _count_titles(rows: list[Row], body: _Body, options: ReadOptions) -> int:
    """Count the rows above the header, or above the data if there is no header."""
    candidates = rows[: max(1, len(rows) - 1)]
    if options.names is not None:
        for position, row in enumerate(candidates):
            if same_names(row.cells, options.names):
                return position
    top = 0
    while top < len(rows) - 1 and _is_title(rows[top], rows[top + 1], body):
        top += 1
    if options.header is False or not body.typed:
        return top
    return _after_details(candidates, top, body) or _fullest_labels(candidates, top, body)


def _after_details(rows: list[Row], top: int, body: _Body) -> int:
    """Find a header that a blank line parts from a few lines such as "Source, World Bank"; else return 0."""
    for position in range(top + 1, min(len(rows), top + _MOST_DETAILS)):
        row, above = rows[position], rows[position - 1]
        if not is_word(above.cells[0]):
            break
        if row.line > above.line + 1:
            all_words = all(is_word(row.cell(column)) for column in body.used)
            single_spaced = any(after.line == before.line + 1 for before, after in pairwise(body.rows))
            return position if all_words and single_spaced and row.cells != rows[top].cells else 0
    return 0


def _fullest_labels(rows: list[Row], top: int, body: _Body) -> int:
    """Export details and rows of group names are followed by a fuller row that labels the columns."""
    best = top
    for position in range(top + 1, len(rows)):
        row, leader = rows[position], rows[best]
        if body.fullness(rows[position - 1]) == len(body.used):
            break
        if leader.extent == body.width and all(is_word(leader.cell(column)) for column in body.typed):
            break
        fuller = body.fullness(row) > body.fullness(leader) and row.extent <= body.width
        if fuller and body.labels(row) and not _is_units(row, body.rows, body):
            best = position
    return best


def _is_title(row: Row, below: Row, body: _Body) -> bool:
    filled = [cell for cell in row.cells if cell]
    if row.is_comment:
        names_columns = body.fullness(row) == len(body.used) > 1 and not below.is_comment
        is_data = any(other.is_comment for other in body.rows[:-1]) and len(row.cells) == body.width
        return not is_data and (not names_columns or (body.labels(below) and body.labels(row)))
    if len(row.cells) < body.width and below.line > row.line + 1 and 2 * len(filled) <= len(body.used):
        return True
    if len(filled) > 1 or len(body.used) < 2 or body.fullness(row) == len(body.used):
        return False
    if not body.typed and len(row.cells) == body.width:
        return len(body.used) > 2 or below.line > row.line + 1
    return is_word(filled[0])


def _has_header(first: Row, below: list[Row], body: _Body, options: ReadOptions, notes: Notes) -> bool:
    if options.header != "auto":
        return bool(options.header)
    if options.names is not None:
        is_header = same_names(first.cells, options.names) or (bool(below) and body.labels(first))
        if not is_header and not body.typed:
            notes.add(f"Took line {first.line} as data, above text alone. If not, pass header=True.")
        return is_header
    if not below:
        years = sum(bool(_YEAR.fullmatch(cell)) for cell in first.cells)
        is_header = years > 1 or not any(map(is_value, first.cells))
    elif body.labels(first):
        is_header = True
        if any(map(is_value, first.cells)):
            notes.add(
                f"Took line {first.line} as the header, though it holds values. If not, pass header=False."
            )
    elif any(first.cell(position) for position in body.typed):
        is_header = False
    else:
        is_header = not _recurs(first, below)
        if is_header:
            notes.add(f"Took line {first.line} as the header, above text alone. If not, pass header=False.")
    if not is_header:
        notes.add(
            "Found no header, so the columns are column_1, column_2 and so on. Pass names= to name them."
        )
    return is_header


def _recurs(row: Row, below: list[Row]) -> bool:
    """Whether most of a row's cells appear again in their columns, as categories do and names do not."""
    filled = [(position, cell) for position, cell in enumerate(row.cells) if cell]
    again = sum(any(other.cell(position) == cell for other in below) for position, cell in filled)
    return 2 * again > len(filled)


def _is_units(row: Row, below: list[Row], body: _Body) -> bool:
    if "".join(row.cells) != "-" and all(_RULE.fullmatch(cell) for cell in row.cells if cell):
        return True
    filled = {position: cell for position, cell in enumerate(row.cells) if cell and cell not in GAPS}
    typed = [position for position in body.typed if position in filled]
    holds_values = any(is_value(cell) or _MEASURED.fullmatch(cell) for cell in filled.values())
    if not typed or holds_values or row.extent > body.width:
        return False
    others = [other for other in below if other is not row]
    if any(other.cell(position) == cell for position, cell in filled.items() for other in others):
        return False
    known = sum(bool(_UNIT.fullmatch(filled[position])) for position in typed)
    return 2 * known >= len(typed) or (len(typed) == len(filled) and len(set(filled.values())) > 1)
