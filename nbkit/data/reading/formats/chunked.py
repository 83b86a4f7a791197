"""The quick way through a large delimited file: each chunk's plain values are parsed as it is split.

The first rows say which columns hold plain values. One that turns out to hold anything else is read again as
strings. A file that is odd in another way is left to `read_delimited`, so the result is always the same.
"""

import mmap
from collections.abc import Callable, Iterator, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple, cast

import numpy as np
import pyarrow as pa

from nbkit.data.reading.formats.blocks import Splitter, cut
from nbkit.data.reading.formats.delimited import SplitRows, cells_of_rows, count_kept, gather_rows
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
    Spelling,
    Values,
    hides_codes,
    parse_columns,
    plain_spellings,
    without_guesses,
)
from nbkit.errors import InputError
from nbkit.progress import progress_bar

# For a column's name, the kinds of plain values that it may be parsed as.
Kinds = Callable[[str], Set[str]]

SMALLEST_BYTES = 1 << 13
_CHUNK_BYTES = 1 << 22
_BYTES_PER_COLUMN = 1 << 13
_LONGEST_CHUNK = 1 << 26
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

    def append(self, chunk: dict[int, Values], rows: int, room: int) -> None:
        self.parsed = {at: own.joined(chunk[at].parsed) for at, own in self.parsed.items() if at in chunk}
        if not self._arrays:  # One large allocation gets large pages, which are much quicker to fill.
            arrays = zip(self.parsed, np.empty((len(self.parsed), room), np.int64), strict=True)
            self._arrays = {at: array.view(chunk[at].array.dtype) for at, array in arrays}
        start, self.count = self.count, self.count + rows
        for position in self.parsed:
            values, old = chunk[position].array, self._arrays[position]
            if self.count > len(old) or (values.dtype != old.dtype and old.dtype.kind == "i"):
                self._arrays[position] = np.empty(room, np.result_type(old, values))
                self._arrays[position][:start] = old[:start]
            self._arrays[position][start : self.count] = values

    def may_end_in_sums(self) -> bool:
        numbers = (self[position] for position in self.parsed if self[position].dtype.kind in "if")
        filled = [column for column in islice(numbers, 100) if not np.isnan(column[-1])]
        return bool(filled) and all(np.isclose(np.nansum(each[:-1]), each[-1], 1e-9, 0.5) for each in filled)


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
    content = _mapped(file)
    try:
        while True:
            found = _Pass(content, splitter, plan, Notes(), whole, last)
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


@dataclass
class _Pass:
    """One pass over the rows, which parses the columns in `plan`."""

    content: bytes
    splitter: Splitter
    plan: dict[int, Spelling]
    notes: Notes
    whole: bool
    last: bool

    def read(self, start: int, line: int) -> tuple[SplitRows, _Columns]:
        size = len(self.content)
        step = min(max(_CHUNK_BYTES, _BYTES_PER_COLUMN * len(self.splitter.layout.names)), _LONGEST_CHUNK)
        chunks = _chunks(self.content, start, step, self.splitter.file, self.last)
        columns, parts = _Columns(list(self.plan)), list[SplitRows]()
        title = f"Reading {Path(self.splitter.file).name}"
        with progress_bar(title, size, unit="B", unit_scale=True, disable=not self.whole) as bar:
            for chunk, rows, values in in_order(self._split, chunks, self.whole and size > step):
                rows = rows.starting_on(line)
                if self.last and chunk.end == size:
                    rows, values = self._parsed(
                        self._without_footer(rows, parts, self.content[chunk.start :])
                    )
                count = columns.count + len(rows.lines)
                expected = int(1.05 * count * (size - chunk.end) / (chunk.end - start))
                columns.append(values, len(rows.lines), count + expected)
                parts.append(rows)
                line = rows.next_line
                bar.update(chunk.end - bar.n)
        return SplitRows.joined(parts), columns

    def _split(self, chunk: _Chunk) -> tuple[_Chunk, SplitRows, dict[int, Values]]:
        _require_utf8(np.frombuffer(self.content, np.uint8, chunk.end - chunk.start, chunk.start))
        has_footer = self.last and chunk.end == len(self.content)  # That is found from the strings.
        if has_footer or (rows := self._typed_by_arrow(chunk)) is None:
            rows = gather_rows(self.content[chunk.start : chunk.end], self.splitter, 0, 0, whole=False)
        if has_footer:
            return chunk, rows, {}
        if rows.faults:
            raise _NotPlainError
        return chunk, *self._parsed(rows)

    def _typed_by_arrow(self, chunk: _Chunk) -> SplitRows | None:
        decimal, other = (",", ".") if any(own.kind == "," for own in self.plan.values()) else (".", ",")
        kinds = {at: own.kind for at, own in self.plan.items() if not own.has_gap_words and own.kind != other}
        types = {position: ARROW_TYPES[kind] for position, kind in kinds.items()}
        block = self.splitter.with_arrow(self.content, *chunk, types, decimal) if types else None
        if not block or hides_codes(self.content, *chunk, self.splitter.sep, block.columns):
            return None
        if all(block.columns[position].null_count for position in types):  # A row may be blank.
            gaps = [block.columns[position].is_null().to_numpy() for position in islice(types, 20)]
            if np.logical_and.reduce(gaps).any():
                return None
        return SplitRows(block.columns, block.lines, [], [], [], block.next_line)

    def _parsed(self, rows: SplitRows) -> tuple[SplitRows, dict[int, Values]]:
        strings = [None if position in self.plan else column for position, column in enumerate(rows.columns)]
        return rows._replace(columns=strings), parse_columns(rows.columns, self.plan)

    def _without_footer(self, rows: SplitRows, earlier: list[SplitRows], content: bytes) -> SplitRows:
        """A last row that may hold totals raises an error, as it does in a lazy load."""
        short_lines = [line for part in earlier for line in part.short_lines] + rows.short_lines
        with_earlier = rows._replace(short_lines=short_lines)
        count = count_kept(with_earlier, content, self.splitter.file, self.notes, whole=False, last=True)
        may_start_earlier = earlier and (count < 3 or rows.lines[0] in rows.short_lines)
        if not count or may_start_earlier:
            raise _NotPlainError
        return rows.first(count)


def _has_commas(rows: SplitRows, columns: _Columns) -> bool:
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


def _chunks(content: bytes, start: int, step: int, name: str, last: bool) -> Iterator[_Chunk]:
    size, tail = len(content), step // 16 if last else 0  # The footer's chunk is slow, so it is short.
    while start < size:
        left = size - start
        length = step if left > 1.25 * step else left - tail if left > 4 * tail else left
        require_short_lines(content, name, start, start + length + LONGEST_LINE)
        end = cut(content, start, length)
        yield _Chunk(start, end)
        start = end
