"""The first rows of a file, and what the last of them show of its columns."""

import re
from collections import Counter
from itertools import dropwhile, islice, pairwise
from typing import NamedTuple

from nbkit.data.reading.notes import excerpt
from nbkit.data.reading.syntax.dates import spelling_of
from nbkit.data.reading.syntax.flags import unflagged
from nbkit.data.reading.syntax.tokens import COMMENT_MARKS, GAPS, is_gap, is_value, is_word

YEAR = re.compile(r"(18|19|20|21)\d\d")
_BODY_ROWS = 12
_BODY_COLUMNS = 100


class Row(NamedTuple):
    """A row that is not blank: its line number and its trimmed cells."""

    line: int
    cells: list[str]

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""

    @property
    def extent(self) -> int:
        return next(end for end in range(len(self.cells), 0, -1) if self.cells[end - 1])

    @property
    def shown(self) -> str:
        return excerpt(" ".join(filter(None, self.cells)))

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith(COMMENT_MARKS) and self.cells[0] not in {"#", "%", *GAPS}


class Body:
    """What the last rows of the sample, which are surely data, say about the columns."""

    def __init__(self, rows: list[Row]) -> None:
        rows = list(dropwhile(lambda row: row.is_comment, rows)) or rows
        self.rows = rows[-min(_BODY_ROWS, (len(rows) + 1) // 2) :]
        widths = Counter(len(row.cells) for row in self.rows)
        self.width = max(widths, key=lambda width: (widths[width], width))
        filled = (position for position in range(self.width) if any(row.cell(position) for row in self.rows))
        self.used = list(islice(filled, _BODY_COLUMNS))  # The first columns tell enough about a wide table.
        self.typed = [place for place in self.used if _mostly_values([row.cell(place) for row in self.rows])]
        self.reach = self.used[-1] + 1 if len(self.used) == _BODY_COLUMNS else None

    def fullness(self, row: Row) -> int:
        """How many of the used columns `row` fills. A header may leave the first, an index, unnamed."""
        return sum(bool(row.cell(position)) or position == 0 for position in self.used)

    def labels(self, row: Row, repeats: bool = False) -> bool:
        """Whether `row` names the columns of numbers and dates, rather than holding values for them.

        With `repeats`, a run of numbers may come again for each label above it.
        """
        values = [position for position in self.typed if is_value(row.cell(position))]
        words = sum(is_word(row.cell(position)) for position in self.typed)
        return words > len(values) or self._is_scale(row, values, words, repeats)

    def _is_scale(self, row: Row, positions: list[int], words: int, repeats: bool) -> bool:
        """Whether the row's values are a run of years, dates or numbers, unlike the rows below."""
        cells = [unflagged(row.cell(position)) for position in positions]
        later = [other for other in self.rows if other.line > row.line]
        below = [other.cell(position) for other in later for position in positions]
        run = list(dict.fromkeys(cells))
        if repeats and 1 < len(run) < len(cells) and cells == (run * len(cells))[: len(cells)]:
            cells = run
            if all(map(str.isdecimal, run)) and sorted(run, key=int) == run:
                is_unlike_data = not row.cells[0] or not all(cell.isdecimal() for cell in below if cell)
                return len(run) > 2 or is_unlike_data or all(map(YEAR.fullmatch, run))
        if not cells or not below or len(run) < len(cells):
            return False
        if all(map(spelling_of, cells)):
            return not any(map(spelling_of, below))
        if not all(cell.isascii() and cell.isdigit() and len(cell) < 10 for cell in cells):
            return False
        steps = {int(after) - int(before) for before, after in pairwise(cells)}
        if all(map(YEAR.fullmatch, cells)):
            if len(cells) == 1:
                return row.extent > 1 and not any(cell.isdigit() and 2 < len(cell) < 6 for cell in below)
            in_order = min(steps) > 0 or max(steps) < 0
            return in_order and 2 * sum(bool(YEAR.fullmatch(cell)) for cell in below) <= len(below)
        if words:
            return len(cells) > 1 and min(steps) > 0 and len(steps) == 1
        if cells[0] != "0" or steps != {1}:
            return False
        # pandas numbers unnamed columns, and leaves the index unnamed. A short run may be data too.
        return len(cells) > 5 or not row.cells[0] or not any(cell.lstrip("-").isdigit() for cell in below)


def _mostly_values(cells: list[str]) -> bool:
    values = sum(map(is_value, cells))
    return values > 0 and values >= sum(not is_gap(cell) for cell in cells) / 2
