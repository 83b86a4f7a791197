"""Where a table's header and data are among the first rows of a text file or a sheet."""

import re
from dataclasses import dataclass
from itertools import pairwise

from nbkit.data.reading.layout.column_names import given_names, same_names
from nbkit.data.reading.layout.levels import continues_header, count_levels, joined_names, names_the_index
from nbkit.data.reading.layout.remarks import count_table_rows
from nbkit.data.reading.layout.rows import YEAR, Body, Row
from nbkit.data.reading.limits import require_columns
from nbkit.data.reading.notes import NoRowsError, Notes, line_listing
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.numbers import UNIT_NAME
from nbkit.data.reading.syntax.tokens import GAPS, is_gap, is_value, is_word
from nbkit.errors import InputError

_MOST_HEADER_ROWS = 8
_MOST_DETAILS = 12
_RULE = re.compile(r":?[-=]+:?")
_UNIT = re.compile(rf"\(.*\)|\[.*\]|(?i:yyyy.*|.*yyyy)|{UNIT_NAME.pattern}")
_MEASURED = re.compile(r"[<>≤≥~≈]=? ?[-.,]?\d.*")


@dataclass(frozen=True)
class Layout:
    """A name for each cell of a row (empty if it has none), and the line on which the data starts."""

    names: tuple[str, ...]
    first_line: int
    fewest_cells: int  # A row with fewer cells than this is short.


def find_layout(rows: list[Row], file: str, options: ReadOptions, notes: Notes) -> Layout:
    """Decide from a file's first `rows` which are titles, which is the header, and where the data starts."""
    require_columns(max(len(row.cells) for row in rows), file)
    stated = type(options.header) is int
    rows = rows if stated else rows[: count_table_rows([row.cells for row in rows])]
    body = Body(rows)
    top, levels = (_stated_header(rows, file, options), 1) if stated else _find_top(rows, body, options)
    if top:
        lines = line_listing(row.line for row in rows[:top])
        notes.add(f"Left out {lines} above the table: {rows[0].shown}.")
    first, below = rows[top], rows[top + levels :]
    if not (stated or levels > 1 or _has_header(first, below, body, options, notes)):
        if top and len(rows[top - 1].cells) == body.width and not rows[top - 1].is_comment:
            notes.doubt(f"Took line {rows[top - 1].line} of {file} for a title, though no header follows it.")
        width = max(body.width, len(first.cells))
        extent = max(min(row.extent, width) for row in rows[top:])
        return _named([""] * width, extent, rows[top:], file, options, notes)
    if not below:
        fix = f"If line {first.line} is data, pass header=False."
        raise NoRowsError(f"{file} has a header and no rows. {fix}")
    header = rows[top : top + levels]
    while not stated and len(below) > 1 and len(header) < _MOST_HEADER_ROWS and _extends(header, below, body):
        header, below = [*header, below[0]], below[1:]
    names = _names_in(header, levels, notes)
    below_group = bool(top) and not rows[top - 1].cells[0] and rows[top - 1].line == first.line - 1
    if not stated and len(below) > 1 and names_the_index(header, below[0], body, below_group):
        notes.add(f"Took the names of the first columns from line {below[0].line}: {below[0].shown}.")
        names[: below[0].extent], below = below[0].cells[: below[0].extent], below[1:]
    return _named(names, Row(0, names).extent, below, file, options, notes)


def _extends(header: list[Row], below: list[Row], body: Body) -> bool:
    row, *rest = below
    may_be_units = len(header) == 1 or any(map(_UNIT.fullmatch, row.cells[: body.reach]))
    if may_be_units and _is_units(row, rest, body):
        return True
    is_next = row.line == header[-1].line + 1 and not names_the_index(header, row, body, False)
    return is_next and continues_header(header, row, rest, body)


def _names_in(header: list[Row], levels: int, notes: Notes) -> list[str]:
    first, *lower = header
    labels = [row for row in lower if not all(is_gap(cell) or _RULE.fullmatch(cell) for cell in row.cells)]
    names = joined_names([first, *labels], levels) if labels else list(first.cells)
    if names[: len(first.cells)] != first.cells or any(names[len(first.cells) :]):
        lines = line_listing(row.line for row in header)
        notes.add(f"Joined {lines} into one header. For one line alone, pass header=.")
    elif lower:
        lines = line_listing(row.line for row in lower)
        notes.add(f"Left out {lines} below the header, with units or descriptions: {lower[0].shown}.")
    if len(names) > 1 and names[0].startswith("# ") and not names[0].startswith("# of "):
        notes.add(f"Took the comment mark off the header's first name, {names[0]!r}.")
        names[0] = names[0].lstrip("# ")
    return names


def _named(
    names: list[str], extent: int, data: list[Row], file: str, options: ReadOptions, notes: Notes
) -> Layout:
    if options.names is not None:
        used = [bool(name) or any(row.cell(position) for row in data) for position, name in enumerate(names)]
        names = given_names(names, used, options.names, file, notes)
    return Layout(tuple(names), data[0].line, extent)


def _stated_header(rows: list[Row], file: str, options: ReadOptions) -> int:
    line = int(options.header) + 1
    for position, row in enumerate(rows):
        if row.line == line:
            return position
    raise InputError(
        f"header={options.header} means line {line}, which in {file} is blank or past the first rows."
    )


def _find_top(rows: list[Row], body: Body, options: ReadOptions) -> tuple[int, int]:
    """Count the rows above the header, or above the data if there is none, and the header's levels."""
    candidates = rows[: max(1, len(rows) - 1)]
    if options.names is not None:
        for position, row in enumerate(candidates):
            if same_names(row.cells, options.names):
                return position, 1
    top = 0
    while top < len(rows) - 1 and _is_title(rows[top], rows[top + 1], body):
        top += 1
    if options.header is False or not body.typed:
        return top, 1
    top = _after_details(candidates, top, body) or top
    fullest = _fullest_labels(candidates, top, body)

    def stands_alone(row: Row) -> bool:
        """Above a row that names every column by itself there are only titles, such as the names of groups."""
        return len({row.cell(position) for position in body.used} - {""}) == len(body.used)

    for start in () if stands_alone(rows[fullest]) else range(top, fullest + 1):
        is_wide = len(rows[start].cells) >= body.width or start + 1 == fullest
        levels = count_levels(rows[start:], body) if is_wide and rows[start].extent > 1 else 1
        if levels > max(fullest - start, 1):
            last = start + levels - 1
            return (last, 1) if stands_alone(rows[last]) and body.labels(rows[last]) else (start, levels)
    # A survey names its first column, the respondent, only in the upper of its two rows.
    upper, lower = rows[fullest - 1], rows[fullest]
    is_upper = fullest > top and upper.line + 1 == lower.line and 2 * body.fullness(upper) > len(body.used)
    if is_upper and upper.cell(0) and not lower.cell(0) and _extends([upper], rows[fullest:], body):
        return fullest - 1, 1
    return fullest, 1


def _after_details(rows: list[Row], top: int, body: Body) -> int:
    """Find a header that a blank line parts from a few lines such as "Source, World Bank"; else return 0."""
    for position in range(top + 1, min(len(rows), top + _MOST_DETAILS)):
        row, above = rows[position], rows[position - 1]
        if not _is_text(above.cells[0]):
            break
        if row.line > above.line + 1:
            all_words = all(is_word(row.cell(column)) for column in body.used)
            single_spaced = any(after.line == before.line + 1 for before, after in pairwise(body.rows))
            return position if all_words and single_spaced and row.cells != rows[top].cells else 0
    return 0


def _fullest_labels(rows: list[Row], top: int, body: Body) -> int:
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


def _is_title(row: Row, below: Row, body: Body) -> bool:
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
    return _is_text(filled[0])


def _is_text(cell: str) -> bool:
    """Above a table, a mark such as *** is an ornament and no gap."""
    return bool(cell) and cell not in GAPS and not is_value(cell)


def _has_header(first: Row, below: list[Row], body: Body, options: ReadOptions, notes: Notes) -> bool:
    if options.header != "auto":
        return bool(options.header)
    if options.names is not None:
        is_header = same_names(first.cells, options.names) or (bool(below) and body.labels(first))
        if not is_header and not body.typed:
            notes.add(f"Took line {first.line} as data, above text alone. If not, pass header=True.")
        return is_header
    if not below:
        years = sum(bool(YEAR.fullmatch(cell)) for cell in first.cells)
        is_header = years > 1 or not any(map(is_value, first.cells))
    elif body.labels(first):
        is_header = True
        if any(map(is_value, first.cells[: body.reach])):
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


def _is_units(row: Row, below: list[Row], body: Body) -> bool:
    if "".join(row.cells) != "-" and all(_RULE.fullmatch(cell) for cell in row.cells if cell):
        return True
    filled = {place: cell for place, cell in enumerate(row.cells[: body.reach]) if not is_gap(cell)}
    typed = [position for position in body.typed if position in filled]
    holds_values = any(is_value(cell) or _MEASURED.fullmatch(cell) for cell in filled.values())
    if not typed or holds_values or row.extent > body.width:
        return False
    others = [other for other in below if other is not row]
    if any(other.cell(position) == cell for position, cell in filled.items() for other in others):
        return False
    known = sum(bool(_UNIT.fullmatch(filled[position])) for position in typed)
    return 2 * known >= len(typed) or (len(typed) == len(filled) and len(set(filled.values())) > 1)
