"""The quick way through a large delimited file: each chunk's plain values are parsed as it is split.

The first rows say which columns hold plain values. One that turns out to hold anything else is read again as
strings. A file that is odd in another way is left to `read_delimited`, so the result is always the same.
"""

import mmap
from collections import defaultdict
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from nbkit.data.reading.formats.blocks import Block, Splitter, cut
from nbkit.data.reading.formats.delimited import cells_of_rows, count_kept, gather_rows
from nbkit.data.reading.formats.numeric_rows import split_numeric_rows
from nbkit.data.reading.layout.column_names import unique_names
from nbkit.data.reading.limits import LONGEST_LINE, LimitError, require_short_lines
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.syntax.distinct import Distinct
from nbkit.data.reading.syntax.records import records
from nbkit.data.reading.syntax.strings import holds_any
from nbkit.data.reading.threads import in_order
from nbkit.data.reading.types.candidates import is_mostly_words
from nbkit.data.reading.types.cells import Cells, Parsed
from nbkit.data.reading.types.plain import (
    ARROW_TYPES,
    NUMBER_KINDS,
    Spelling,
    hides_codes,
    parse_columns,
    parsed_as,
    plain_spellings,
    without_guesses,
)
from nbkit.errors import InputError
from nbkit.progress import progress_bar

# For a column's name, the kinds of plain values that it may be parsed as.
Kinds = Callable[[str], Set[str]]

SMALLEST_BYTES = 1 << 13
_CHUNK_BYTES = 1 << 22
# Arrow's parser pays for each byte and each column, and casting in place for each cell.
_NUMERIC_SHARE, _LONG_CELL, _MANY_COLUMNS = 0.75, 8, 1000
_BYTES_PER_COLUMN = 1 << 13
_LONGEST_CHUNK = 1 << 26
_MOST_MISSES = 2  # After more in a row, as in text that is full of "+1" or "007", Arrow only splits.
_SAMPLED_BYTES, _SAMPLED_CELLS, _SAMPLED_ROWS = 1 << 18, 10_000, 200


class _NotPlainError(Exception):
    """The file needs the general reader."""


class _Chunk(NamedTuple):
    """The offsets of some whole lines that hold an even number of quotes."""

    start: int
    end: int


class _Columns:
    """The values so far of the columns that have stayed plain, in arrays with room for the rest."""

    def __init__(self, positions: list[int]) -> None:
        self.parsed = dict.fromkeys(positions, Parsed())
        self.count = 0
        self._arrays: dict[int, np.ndarray] = {}

    def __getitem__(self, position: int) -> np.ndarray:
        return self._arrays[position][: self.count]

    def append(self, columns: list[Any], parsed: dict[int, Parsed], room: int) -> None:
        self.parsed = {at: own.joined(parsed[at]) for at, own in self.parsed.items() if at in parsed}
        if not self._arrays:  # One large allocation gets large pages, which are much quicker to fill.
            arrays = zip(self.parsed, np.empty((len(self.parsed), room), np.int64), strict=True)
            self._arrays = {at: array.view(columns[at].dtype) for at, array in arrays}
        start, self.count = self.count, self.count + len(columns[0])
        for position in self.parsed:
            values, old = columns[position], self._arrays[position]
            if self.count > len(old) or (values.dtype != old.dtype and old.dtype.kind == "i"):
                self._arrays[position] = np.empty(room, np.result_type(old, values))
                self._arrays[position][:start] = old[:start]
            self._arrays[position][start : self.count] = values

    def may_end_in_sums(self) -> bool:
        numbers = (self[position] for position in self.parsed if self[position].dtype.kind in "if")
        filled = [column for column in islice(numbers, 100) if not np.isnan(column[-1])]
        sums = ((each[:-1].sum(where=~np.isnan(each[:-1])), each[-1]) for each in filled)
        return bool(filled) and all(np.isclose(*pair, 1e-9, 0.5) for pair in sums)


def read_chunked(
    file: IO[bytes], splitter: Splitter, line: int, kinds: Kinds, notes: Notes, whole: bool, last: bool
) -> Cells | None:
    """Read UTF-8 rows from the file's position, which is on `line`; or return None, and add no notes.

    The rows are a `whole` file, its `last` piece, or another.
    """
    start, names = file.tell(), unique_names(splitter.layout.names, Notes())
    if len(splitter.sep.encode()) > 1 or splitter.wrapped or len(names) < 2:
        return None
    first = records(file.read(_SAMPLED_BYTES) + file.readline(LONGEST_LINE), splitter.sep)
    sample = [row.cells for row in islice(first, min(_SAMPLED_CELLS // len(names) + 1, _SAMPLED_ROWS))]
    spellings = plain_spellings(
        zip(*(row[: len(names)] for row in sample if len(row) >= len(names)), strict=True)
    )
    allowed = {position: kinds(names[position]) for position in spellings}
    plan = {position: own for position, own in spellings.items() if own.kind in allowed[position]}
    plan = without_guesses(plan, lambda: False)
    cell_bytes = np.mean([len(cell) + 1 for row in sample for cell in row[:_MANY_COLUMNS]] or 0)
    content, in_place = _mapped(file), bool(cell_bytes >= _LONG_CELL or len(names) >= _MANY_COLUMNS)
    try:
        while True:
            found = _Pass(content, splitter, plan, whole, last, in_place)
            rows, columns = found.read(start, line)
            sound = {
                at: plan[at]
                for at, own in columns.parsed.items()
                if own.kinds <= allowed[at] and own.is_uniform
            }
            sound = without_guesses(sound, partial(_has_commas, rows, columns))
            if len(sound) == len(plan):
                break
            plan = sound
    except LimitError:
        raise
    except (_NotPlainError, InputError, pa.ArrowInvalid):
        return None
    if whole and columns.may_end_in_sums():
        return None
    notes.extend(found.notes)
    cells = cells_of_rows(rows, splitter, notes)
    for position, parsed in columns.parsed.items():
        cells.columns[names[position]], cells.parsed[names[position]] = columns[position], parsed
    return cells


class _Pass:
    """One pass over the rows, which parses the columns in `plan`.

    Each way of splitting a chunk gives the same values, so the threads may learn in any order which ones pay.
    """

    def __init__(
        self,
        content: bytes,
        splitter: Splitter,
        plan: dict[int, Spelling],
        whole: bool,
        last: bool,
        in_place: bool,
    ) -> None:
        self.content, self.splitter, self.plan, self.whole, self.last = content, splitter, plan, whole, last
        self.notes, self.width = Notes(), len(splitter.layout.names)
        self._decimal, other = (",", ".") if any(own.kind == "," for own in plan.values()) else (".", ",")
        self._kinds = {
            at: own.kind for at, own in plan.items() if not own.has_gap_words and own.kind != other
        }
        self._misses, self._numbers = 0, defaultdict(list)
        for position, kind in self._kinds.items():
            if kind in NUMBER_KINDS:
                self._numbers[kind].append(position)
        share = sum(map(len, self._numbers.values())) / self.width
        self._in_place = in_place and share >= _NUMERIC_SHARE
        # Numbers alone are no remark, and the sums of a whole file are checked at the end.
        self._numbers_are_data = whole and share == 1

    def read(self, start: int, line: int) -> tuple[Block, _Columns]:
        size = len(self.content)
        step = min(max(_CHUNK_BYTES, _BYTES_PER_COLUMN * self.width), _LONGEST_CHUNK)
        if self._in_place:  # That takes more memory for each cell.
            step = max(step // 4, _CHUNK_BYTES // 2)
        threaded = self.whole and size > step
        chunks = _chunks(self.content, start, step, self.splitter.file, self.last, threaded)
        columns, parts = _Columns(list(self.plan)), list[Block]()
        title = f"Reading {Path(self.splitter.file).name}"
        with progress_bar(title, size, unit="B", unit_scale=True, disable=not self.whole) as bar:
            for chunk, rows, parsed in in_order(self._split, chunks, threaded):
                rows = rows.starting_on(line)
                if parsed is None:
                    rows = self._without_footer(rows, parts, self.content[chunk.start :])
                    parsed = parse_columns(rows.columns, self.plan)
                count = columns.count + len(rows.lines)
                expected = int(1.05 * count * (size - chunk.end) / (chunk.end - start))
                columns.append(rows.columns, parsed, count + expected)
                strings = [None if at in self.plan else column for at, column in enumerate(rows.columns)]
                parts.append(rows._replace(columns=strings))
                line = rows.next_line
                bar.update(chunk.end - bar.n)
        return Block.joined(parts), columns

    def _split(self, chunk: _Chunk) -> tuple[_Chunk, Block, dict[int, Parsed] | None]:
        """Rows that may end in a footer are not yet parsed, since that is found from their strings."""
        data = np.frombuffer(self.content, np.uint8, chunk.end - chunk.start, chunk.start)
        _require_utf8(data)
        is_end = self.last and chunk.end == len(self.content)
        kinds = self._kinds
        rows = self._typed_in_place(chunk, data) if self._numbers_are_data or not is_end else None
        if is_end and not rows:
            return chunk, self._as_strings(chunk), None
        if rows := rows or self._typed_by_arrow(chunk):
            return chunk, rows, parse_columns(rows.columns, self.plan)
        if (rows := self._as_strings(chunk)).faults:
            raise _NotPlainError
        parsed = parse_columns(rows.columns, self.plan)
        # A column that has shown a gap word or a first fraction would make Arrow fail again.
        self._kinds = {at: kind for at, kind in self._kinds.items() if parsed.get(at) == parsed_as(kind)}
        self._misses += self._kinds == kinds
        return chunk, rows, parsed

    def _as_strings(self, chunk: _Chunk) -> Block:
        return gather_rows(self.content[chunk.start : chunk.end], self.splitter, 0, 0, whole=False)

    def _typed_in_place(self, chunk: _Chunk, data: np.ndarray) -> Block | None:
        if not self._in_place or self.content.find(b'"', *chunk) >= 0:
            return None
        if not (columns := split_numeric_rows(data, self.splitter.sep, self.width, self._numbers)):
            self._in_place = False  # What is odd in one chunk, such as padding, is mostly so in all.
            return None
        return Block(columns, np.arange(len(columns[0])), len(columns[0]), [], [], [])

    def _typed_by_arrow(self, chunk: _Chunk) -> Block | None:
        types = {position: ARROW_TYPES[kind] for position, kind in self._kinds.items()}
        if not types or self._misses > _MOST_MISSES:
            return None
        block = self.splitter.with_arrow(self.content, *chunk, types, self._decimal)
        if not block or hides_codes(self.content, *chunk, self.splitter.sep, block.columns):
            return None
        if all(block.columns[position].null_count for position in types):  # A row may be blank.
            gaps = [block.columns[position].is_null().to_numpy() for position in islice(types, 20)]
            if np.logical_and.reduce(gaps).any():
                return None
        self._misses = 0
        return block

    def _without_footer(self, rows: Block, earlier: list[Block], content: bytes) -> Block:
        """A last row that may hold totals raises an error, as it does in a lazy load."""
        short_lines = [line for part in earlier for line in part.short_lines] + rows.short_lines
        with_earlier = rows._replace(short_lines=short_lines)
        count = count_kept(with_earlier, content, self.splitter.file, self.notes, whole=False, last=True)
        may_start_earlier = earlier and (count < 3 or rows.lines[0] in rows.short_lines)
        if not count or may_start_earlier:
            raise _NotPlainError
        return rows.first(count)


def _has_commas(rows: Block, columns: _Columns) -> bool:
    """Whether some column may yet show that the file has decimal commas."""
    strings = (column for column in rows.columns if column is not None)
    in_numbers = any("," in parsed.kinds for parsed in columns.parsed.values())
    return in_numbers or any(
        holds_any(column, ",") and not is_mostly_words(Distinct.of(column)) for column in strings
    )


def _mapped(file: IO[bytes]) -> bytes:
    """A file's bytes without a copy. A memory map has those methods of bytes that are used here."""
    with suppress(OSError, ValueError):
        return cast(bytes, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    file.seek(0)
    return file.read()


def _require_utf8(data: np.ndarray) -> None:
    if data.max() > 127:
        buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
        pa.Array.from_buffers(pa.large_string(), 1, buffers).validate(full=True)


def _chunks(content: bytes, start: int, step: int, name: str, last: bool, threaded: bool) -> Iterator[_Chunk]:
    size, tail = len(content), step // 16 if last else 0  # The footer's chunk is slow, so it is short.
    while start < size:
        left = size - start
        length = step if left > 1.25 * step else left - tail if left > 4 * tail else left
        if threaded and left > step // 2:  # Chunks get shorter, so that the threads end together.
            length = min(step, left // 3)
        require_short_lines(content, name, start, start + length + LONGEST_LINE)
        end = cut(content, start, length)
        yield _Chunk(start, end)
        start = end
