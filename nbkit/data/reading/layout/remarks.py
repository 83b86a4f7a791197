"""Notes, footnotes and legends below a table, in any script."""

import re
from collections.abc import Collection, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa

from nbkit.data.reading.syntax.tokens import COMMENT_MARKS, is_value, is_word

_NEARBY_ROWS = 30
_MOST_ROWS = 20_000
_MOST_DOUBTFUL_ROWS = 20
_FREE_TEXT_BYTES = 40
_HEADING = re.compile(r"(sources?|(foot)?notes?)(:|$)", re.IGNORECASE)
_FIGURES = re.compile(r"\s*[-+]?[\d.]+(\s+[-+]?[\d.]+)+\s*")
_PROSE = re.compile(
    r"[^\d:：][^:：]{0,30}(：|:(\s|$|[^\x00-\x7f]))"  # A label, such as "Quelle:" or "注：".
    r"|[*†‡§¹²³※©].|[(\[]\w{1,3}[)\]].|(\d{1,3}|[a-z])[)./]\s|[1a]\s+\D"  # A footnote's mark.
    r"|.*([。．।۔]|\s\S+\s[^\WA-Z]+\)?\.)$",  # A sentence.
    re.DOTALL,
)


def count_table_rows(rows: Sequence[list[str]]) -> int:
    """Roughly how many of a file's first rows precede its remarks, which must have no say in its layout."""
    end = len(rows)
    while end and not holds_values(rows[end - 1]):
        end -= 1
    if end < 2:  # A table of text.
        end = len(rows)
        while end and not any(rows[end - 1][1:]):
            end -= 1
        return end if end > 2 else len(rows)
    tail = rows[end:]
    wordy = sum(
        not any(row[1:]) or any(cell.count(" ") > 2 for cell in row) or is_remark(row[0]) for row in tail
    )
    has_start = any(not any(row[1:]) or _PROSE.match(row[0]) or _PROSE.match(row[-1]) for row in tail[:3])
    return end if has_start and 2 * wordy >= len(tail) else len(rows)


def count_remarks(columns: list[pa.ChunkedArray], lines: np.ndarray, misfits: Collection[int] = ()) -> int:
    """Count the last rows that are remarks. `misfits` are the lines that have too few or too many cells.

    Remarks hold no values. They start at a row that is unlike the table's, and run to the end.
    """
    if len(columns) < 2:
        return int(len(lines) > 1 and columns[0][-1].as_py().strip() == "```")
    tail = _rows_without_values(columns, lines, misfits)[::-1]
    start = len(lines) - len(tail)
    for position, cells in enumerate(tail):
        row = start + position
        if _MOST_DOUBTFUL_ROWS <= position < len(tail) - _MOST_DOUBTFUL_ROWS:
            continue  # So many rows without values are part of the table.
        set_apart = lines[row] > lines[row - 1] + 1 and lines[row - 1] - lines[0] < 1.5 * row
        if _starts_remarks(cells, columns, row, set_apart, lines[row] in misfits):
            while row > start and lines[row - 1] in misfits and not any(tail[row - start - 1][1:]):
                row -= 1  # A heading of one word.
            # If they outnumber a ragged table, they may well be the table, split at the wrong separator.
            is_doubtful = 2 * row < len(lines) and (row < 2 or any(line in misfits for line in lines[:row]))
            return 0 if is_doubtful else len(lines) - row
    return 0


def is_remark(cell: str) -> bool:
    """Whether a cell reads as a remark, whatever stands above it."""
    return cell.startswith(COMMENT_MARKS) or bool(_PROSE.match(cell))


def nearby(column: pa.ChunkedArray, row: int) -> list[str]:
    """The trimmed cells just above `row`."""
    return [cell.strip() for cell in column[max(0, row - _NEARBY_ROWS) : row].to_pylist()]


def holds_values(cells: Sequence[str]) -> bool:
    """Whether there is a number or a date after the first cell. In "Source: census, 2021" there is not."""
    if len(cells) > 1 and cells[1].startswith(" ") and _PROSE.match(cells[0].strip()):
        return False
    return any(is_value(cell.strip()) for cell in cells[1:] if cell) or bool(_FIGURES.fullmatch(cells[0]))


def _rows_without_values(
    columns: list[pa.ChunkedArray], lines: np.ndarray, misfits: Collection[int]
) -> list[list[str]]:
    """The last rows, from the bottom up, that lie below all values. In a table of text, below all full rows."""
    if holds_values([column[-1].as_py() for column in columns[:8]]):
        return []
    tail: list[list[str]] = []
    full = []
    for line, cells in zip(lines[::-1], islice(_upwards(columns), _MOST_ROWS), strict=False):
        if holds_values(cells):
            return tail
        if len(tail) == len(lines) - 1:
            break
        signs = is_remark(cells[0]), line in misfits, cells[1].startswith(" ")
        is_prose = sum(signs) > 1 or _HEADING.match(cells[0])
        if sum(map(bool, cells)) > max(1, len(cells) / 2) and not is_prose:
            full.append((len(tail), cells[0]))
            if (
                sum(len(first) > 2 for _, first in full[-_MOST_DOUBTFUL_ROWS:]) == _MOST_DOUBTFUL_ROWS
                or len(full) > 200
            ):
                break
        tail.append([cell.rstrip() for cell in cells])
    return tail[: full[0][0]] if full else tail


def _upwards(columns: list[pa.ChunkedArray]) -> Iterator[tuple[str, ...]]:
    end, size = len(columns[0]), 1
    while end:
        start = max(0, end - size)
        yield from zip(*(column[start:end].to_pylist()[::-1] for column in columns), strict=True)
        end, size = start, 4 * size


def _starts_remarks(
    cells: list[str], columns: list[pa.ChunkedArray], row: int, set_apart: bool, misfit: bool
) -> bool:
    first = cells[0].strip()
    if any(cells[1:]):
        # A separator in prose has a space after it, and leaves words where the table has numbers.
        is_split = cells[1].startswith(" ") and not columns[1][0].as_py().startswith(" ")
        if not (_PROSE.match(first) or is_split or first.startswith(COMMENT_MARKS) or first in ("1", "a")):
            return False
        typed = is_word(cells[1].strip()) and all(map(is_value, filter(None, nearby(columns[1], row))))
        if not (is_split or typed or misfit or _HEADING.match(first)):
            return False
        if len(cells) > 2 and all(cells) and not (is_split or misfit or set_apart or _HEADING.match(first)):
            return False  # A remark does not fill every column.
        if first in ("1", "a"):
            return typed and bool(_PROSE.match(cells[1]))
        first = ",".join(cells).strip(" ,")
        if not (is_remark(first) or set_apart or len(first) > _FREE_TEXT_BYTES):
            return False
    if not is_word(first):
        return False
    above = nearby(columns[0], row)
    if first.startswith(COMMENT_MARKS):
        return not any(cell.startswith(COMMENT_MARKS) for cell in above)
    if _HEADING.match(first):
        return not any(map(_HEADING.match, above))
    is_prose, longest = bool(_PROSE.match(first)), max(len(cell.encode()) for cell in above)
    if (set_apart or all(map(is_value, above))) and (
        is_prose or misfit or " " in first or not first.isascii()
    ):
        return True
    if longest > _FREE_TEXT_BYTES and not misfit:
        return False
    is_long = len(first.encode()) > (max(12, 1.5 * longest) if misfit else max(20, 2.5 * longest))
    return is_long or (is_prose and not any(map(_PROSE.match, above)))
