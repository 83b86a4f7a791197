"""Splits the rows of a delimited file into columns of strings, a block at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nbkit.data.reading.layout import Layout
from nbkit.data.reading.notes import excerpt
from nbkit.data.reading.records import WHITESPACE, Record, count_line_ends, records
from nbkit.errors import InputError, counted

_BLOCK_BYTES = 1 << 23
_SMALL_BLOCK_BYTES = 1 << 17
_BYTES_PER_COLUMN = 1 << 10  # Wide files get longer blocks, since each column of each block has a fixed cost.
_LINE_END = re.compile(rb"\r\n?|\n|\Z")


class Block(NamedTuple):
    """Some rows, blank ones included: a column for each name of the layout, and each row's line."""

    columns: list[pa.ChunkedArray]
    lines: np.ndarray
    short_lines: list[int]
    end: int
    next_line: int


@dataclass(frozen=True)
class Splitter:
    """Everything that is needed to split any run of whole rows from one file."""

    file: str
    sep: str
    layout: Layout

    def blocks(self, content: bytes, start: int = 0, line: int = 1) -> Iterator[Block]:
        """Split `content` from offset `start`, which is the beginning of the row on `line`."""
        least = len(self.layout.names) * _BYTES_PER_COLUMN
        careful_until = 0
        while start < len(content):
            # After a block that Arrow cannot read, small blocks confine the slow parser to the odd rows.
            careful = start < careful_until
            end = _cut(content, start, max(least, _SMALL_BLOCK_BYTES if careful else _BLOCK_BYTES))
            block = self._with_arrow(content, start, end, line)
            if block is None and not careful:
                careful_until = end
                continue
            block = block or self._row_by_row(content, start, end, line)
            yield block
            start, line = block.end, block.next_line

    def _with_arrow(self, content: bytes, start: int, end: int, line: int) -> Block | None:
        """Split with Arrow if every row has one width and every quote is regular; else return None."""
        if len(self.sep.encode()) > 1:
            return None
        data = pa.py_buffer(content)[start:end]
        quoted = content.find(b'"', start, end) >= 0
        width = len(self.layout.names)
        found = len(next(records(content, self.sep, start)).cells)
        if found < self.layout.fewest_cells or (quoted and not _quotes_are_regular(data, self.sep)):
            return None
        try:
            columns = _read_strings(data, self.sep, found, quoted)
        except pa.ArrowInvalid:
            return None
        if any(pc.max(pc.binary_length(column)).as_py() for column in columns[width:]):
            return None
        rows = len(columns[0])
        heights = np.ones(rows, np.int64)
        if quoted and count_line_ends(content, start, end - 1) >= rows + content.endswith(
            b"\r\n", start, end
        ):
            for column in columns:
                heights += pc.count_substring_regex(column, r"\r\n?|\n").to_numpy()
        next_lines = line + heights.cumsum()
        columns = columns[:width] + [_blanks(rows)] * (width - found)
        return Block(columns, next_lines - heights, [], end, int(next_lines[-1]))

    def _row_by_row(self, content: bytes, start: int, end: int, line: int) -> Block:
        width = len(self.layout.names)
        rows, lines, short_lines = [], [], []
        for record in records(content, self.sep, start, line):
            if (len(record.cells) != width or record.unclosed_quote) and self._is_short(record, content):
                short_lines.append(record.line)
            rows.append(record.cells[:width])
            lines.append(record.line)
            if record.end >= end:
                break
        columns = [
            pa.chunked_array([pa.array(cells, pa.string())]) for cells in zip_longest(*rows, fillvalue=b"")
        ]
        columns += [_blanks(len(rows))] * (width - len(columns))
        return Block(columns, np.array(lines), short_lines, record.end, record.next_line)

    def _is_short(self, record: Record, content: bytes) -> bool:
        """Whether a row of another width leaves off cells. Raises if it cannot be read at all."""
        cells, width = record.cells, len(self.layout.names)
        short = len(cells) < self.layout.fewest_cells and any(cell.strip() for cell in cells)
        if record.unclosed_quote:
            problem = "opens a quote that is not closed", 'Close it, and write a quote inside a value as "".'
        elif any(cell.strip() for cell in cells[width:]):
            problem = (
                f"has {len(cells)} values, but the table has {counted(width, 'column')}",
                f"Put quotes around a value that holds the separator ({self.sep!r}), or pass sep= or header=.",
            )
        elif short and self.sep == WHITESPACE and not cells[0].startswith((b"#", b"```")):
            problem = (
                f"has {counted(len(cells), 'value')}, but the table has {width} columns",
                "Between runs of spaces there is no telling which is missing: write ? for it.",
            )
        else:
            return short
        text = excerpt(content[record.start : record.end].decode().strip())
        raise InputError(f"In {self.file}, line {record.line} {problem[0]}: {text}. {problem[1]}")


def _cut(content: bytes, start: int, size: int) -> int:
    """Find a line end about `size` bytes on that, by the count of quotes, is outside any."""
    end, quotes = start, 0
    for position in range(1000):
        match = _LINE_END.search(content, min(end + (0 if position else size), len(content)))
        previous, end = end, match.end() if match else len(content)
        if content.find(b'"', previous, end) >= 0:
            quotes += content.count(b'"', previous, end)
        if quotes % 2 == 0 or end == len(content):
            break
    return end


def _quotes_are_regular(data: pa.Buffer, sep: str) -> bool:
    """Arrow lets an unclosed quote swallow the rows after it, and takes a padded quote for text."""
    ends = rf"\x{ord(sep):02x}\r\n"
    padding = " \t".replace(sep, "")
    cell = rf'(?:"(?:[^"]|"")*"|[{padding}]*(?:[^"{padding}{ends}][^{ends}]*)?)'
    bounds = pa.py_buffer(np.array([0, data.size], np.int64))
    whole = pa.Array.from_buffers(pa.large_binary(), 1, [None, bounds, data])
    return bool(pc.match_substring_regex(whole, rf"\A(?:{cell}[{ends}])*{cell}\z")[0].as_py())


def _read_strings(data: pa.Buffer, sep: str, width: int, quoted: bool) -> list[pa.ChunkedArray]:
    names = list(map(str, range(width)))
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=names, block_size=max(1 << 20, width * _BYTES_PER_COLUMN * 2)),
        csv.ParseOptions(delimiter=sep, newlines_in_values=quoted, ignore_empty_lines=False),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table.columns


def _blanks(rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat("", rows)])
