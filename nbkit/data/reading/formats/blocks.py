"""Splits the rows of a delimited file into columns of strings, a block at a time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from nbkit.data.reading.layout.headers import Layout
from nbkit.data.reading.limits import MOST_COLUMNS
from nbkit.data.reading.notes import excerpt
from nbkit.data.reading.syntax.records import WHITESPACE, Record, count_line_ends, records
from nbkit.data.reading.syntax.strings import holds_line_breaks, strings_of, tiles
from nbkit.data.reading.threads import in_order
from nbkit.errors import InputError, counted

_BLOCK_BYTES = 1 << 22
_BYTES_PER_COLUMN = 1 << 14  # Each column of each block has a fixed cost, so wide files get longer blocks.
_LONGEST_BLOCK = 1 << 26
_SMALL_BLOCKS = 64
_FEW_ROWS = 1000  # Up to this, counting the lines is quicker than searching each column for line breaks.
_LONGEST_REMARKS = 1 << 20
_QUOTE = ord('"')
_LINE_END = re.compile(rb"\r\n?|\n|\Z")


class Fault(NamedTuple):
    """A row that cannot be read. Near the end of a file it may be a remark, so the error has to wait."""

    line: int
    problem: str

    def error(self, file: str) -> InputError:
        return InputError(f"In {file}, line {self.line} {self.problem}")


class Block(NamedTuple):
    """Some rows: a column for each name of the layout, and each row's line. A parsed column may be None."""

    columns: list[Any]
    lines: np.ndarray
    next_line: int
    blank_lines: list[int]
    short_lines: list[int]
    faults: list[Fault]

    @classmethod
    def joined(cls, parts: list["Block"]) -> "Block":
        if len(parts) == 1:
            return parts[0]
        columns = [
            None
            if own[0] is None
            else pa.chunked_array([chunk for part in own for chunk in part.chunks], pa.string())
            for own in zip(*(part.columns for part in parts), strict=True)
        ]
        lines = np.concatenate([part.lines for part in parts])
        blank = [line for part in parts for line in part.blank_lines]
        short = [line for part in parts for line in part.short_lines]
        faults = [fault for part in parts for fault in part.faults]
        return cls(columns, lines, parts[-1].next_line, blank, short, faults)

    def starting_on(self, line: int) -> "Block":
        """Renumber rows that were counted from line 0."""
        blank, short = ([number + line for number in lines] for lines in (self.blank_lines, self.short_lines))
        faults = [fault._replace(line=fault.line + line) for fault in self.faults]
        return Block(self.columns, self.lines + line, self.next_line + line, blank, short, faults)

    def first(self, count: int) -> "Block":
        if count == len(self.lines):
            return self
        short_lines = [line for line in self.short_lines if line < self.lines[count]]
        columns = [column[:count] for column in self.columns]
        return self._replace(columns=columns, lines=self.lines[:count], short_lines=short_lines)


@dataclass(frozen=True)
class Splitter:
    """Everything that is needed to split any run of whole rows from one file."""

    file: str
    sep: str
    layout: Layout
    wrapped: bool = False  # A spreadsheet has put quotes around whole lines.

    def blocks(
        self, content: bytes, start: int = 0, line: int = 1, threaded: bool = True
    ) -> Iterator[tuple[Block, int]]:
        """Split `content` from offset `start`, where the row on `line` begins. Also yield each block's end."""
        size = min(max(_BLOCK_BYTES, len(self.layout.names) * _BYTES_PER_COLUMN), _LONGEST_BLOCK)

        def attempt(span: tuple[int, int]) -> tuple[int, int, Block | None]:
            return *span, self.with_arrow(content, *span)

        threaded = threaded and len(content) > 2 * size
        for begin, end, whole in in_order(attempt, _spans(content, start, size), threaded):
            if whole and begin == start:
                yield whole.starting_on(line), end
                start, line = end, line + whole.next_line
            # Small blocks confine the slow parser to the odd rows.
            while start < end:
                stop = min(cut(content, start, size // _SMALL_BLOCKS), end)
                if block := self.with_arrow(content, start, stop):
                    block, start = block.starting_on(line), stop
                else:
                    block, start = self._row_by_row(content, start, stop, line)
                yield block, start
                line = block.next_line

    def with_arrow(
        self,
        content: bytes,
        start: int,
        end: int,
        types: dict[int, pa.DataType] | None = None,
        decimal: str = ".",
    ) -> Block | None:
        """Split with Arrow, counting lines from 0, if every row has one width and every quote is regular.

        The columns that have `types` must parse as those, and the others are strings.
        """
        if len(self.sep.encode()) > 1:
            return None
        data = np.frombuffer(content, np.uint8, end - start, start)
        quoted = content.find(b'"', start, end) >= 0
        width, found = len(self.layout.names), len(next(records(content, self.sep, start)).cells)
        if not self.layout.fewest_cells <= found <= MOST_COLUMNS or (
            quoted and not _quotes_are_regular(data, self.sep)
        ):
            return None
        try:
            columns = _read_columns(data, self.sep, found, quoted, types or {}, decimal)
        except pa.ArrowInvalid:
            return None
        if max(types or [0]) >= found or any(
            pc.max(pc.binary_length(column)).as_py() for column in columns[width:]
        ):
            return None
        rows = len(columns[0])
        lines = np.arange(rows + 1)
        may_break = quoted and (rows > _FEW_ROWS or _has_more_lines(content[start:end], rows))
        for column in columns if may_break else ():
            if column.type == pa.string() and holds_line_breaks(column):
                lines[1:] += pc.count_substring_regex(column, r"\r\n?|\n").to_numpy().cumsum()
        columns = columns[:width] + [_blanks(rows) for _ in range(width - found)]
        return Block(columns, lines[:-1], int(lines[-1]), [], [], [])

    def _row_by_row(self, content: bytes, start: int, end: int, line: int) -> tuple[Block, int]:
        width = len(self.layout.names)
        rows, lines, short_lines = [], [], []
        faults: list[Fault] = []
        for record in records(content, self.sep, start, line):
            is_odd = len(record.cells) != width or record.unclosed_quote
            if is_odd and (fault := self._fault_of(record, content)):
                if record.start < len(content) - _LONGEST_REMARKS:
                    raise (faults[0] if faults else fault).error(self.file)
                faults.append(fault)
            elif is_odd and self._is_short(record):
                short_lines.append(record.line)
            rows.append(record.cells[:width])
            lines.append(record.line)
            if record.end >= end:
                break
        columns = list(map(strings_of, zip_longest(*rows, fillvalue=b"")))
        columns += [_blanks(len(rows))] * (width - len(columns))
        return Block(columns, np.array(lines), record.next_line, [], short_lines, faults), record.end

    def _is_short(self, record: Record) -> bool:
        return len(record.cells) < self.layout.fewest_cells and any(cell.strip() for cell in record.cells)

    def _fault_of(self, record: Record, content: bytes) -> Fault | None:
        cells, width = record.cells, len(self.layout.names)
        if record.unclosed_quote:
            problem = "opens a quote that is not closed"
            fix = 'Close it, and write a quote inside a value as "".'
        elif any(cell.strip() for cell in cells[width:]):
            problem = f"has {len(cells)} values, but the table has {counted(width, 'column')}"
            fix = f"Quote a value that holds the separator ({self.sep!r}), or pass sep= or header=."
        elif self.sep == WHITESPACE and self._is_short(record) and not cells[0].startswith((b"#", b"```")):
            problem = f"has {counted(len(cells), 'value')}, but the table has {width} columns"
            fix = "Between runs of spaces there is no telling which is missing: write ? for it."
        else:
            return None
        text = excerpt(content[record.start : record.end].decode().strip())
        return Fault(record.line, f"{problem}: {text}. {fix}")


def _spans(content: bytes, start: int, size: int) -> Iterator[tuple[int, int]]:
    while start < len(content):
        end = cut(content, start, size)
        yield start, end
        start = end


def cut(content: bytes, start: int, size: int) -> int:
    """Find a line end about `size` bytes after `start` that is outside quotes: an even number precede it."""
    if start + size >= len(content):
        return len(content)
    end, quotes = start, 0
    for skip in [size] + [0] * 200:
        match = _LINE_END.search(content, min(end + skip, len(content)))
        previous, end = end, match.end() if match else len(content)
        if content.find(b'"', previous, end) >= 0:
            piece = np.frombuffer(content, np.uint8, end - previous, previous)
            quotes += sum(int(np.count_nonzero(tile == _QUOTE)) for _, tile in tiles(piece))
        if quotes % 2 == 0:
            break
    return end


def _has_more_lines(content: bytes, rows: int) -> bool:
    return count_line_ends(content, 0, len(content)) + (not content.endswith((b"\n", b"\r"))) > rows


def _quotes_are_regular(data: np.ndarray, sep: str) -> bool:
    """Whether quotes open right after a separator, close right before one, or are doubled.

    Arrow lets an unclosed quote swallow the rows after it, and takes a padded quote for text.
    """
    quotes = np.concatenate([np.flatnonzero(tile == _QUOTE) + start for start, tile in tiles(data)])
    # At the block's ends, clipping makes a quote its own neighbour, which passes.
    neighbours = data.take(quotes[::2] - 1, mode="clip"), data.take(quotes[1::2] + 1, mode="clip")
    allowed = sep.encode() + b'"\r\n'
    return len(quotes) % 2 == 0 and not any(side.tobytes().translate(None, allowed) for side in neighbours)


def _read_columns(
    data: np.ndarray, sep: str, width: int, quoted: bool, types: dict[int, pa.DataType], decimal: str
) -> list[pa.ChunkedArray]:
    names = list(map(str, range(width)))
    kinds = dict.fromkeys(names, pa.string()) | {str(position): kind for position, kind in types.items()}
    table = csv.read_csv(
        pa.BufferReader(pa.py_buffer(data)),
        csv.ReadOptions(column_names=names, use_threads=False, block_size=min(len(data) + 1, 2**31 - 1)),
        csv.ParseOptions(delimiter=sep, newlines_in_values=quoted, ignore_empty_lines=False),
        csv.ConvertOptions(
            column_types=kinds,
            check_utf8=False,
            null_values=[""],
            decimal_point=decimal,
            true_values=["true", "True", "TRUE"],
            false_values=["false", "False", "FALSE"],
        ),
    )
    return table.columns


def _blanks(rows: int) -> pa.ChunkedArray:
    return pa.chunked_array([pa.repeat("", rows)])
