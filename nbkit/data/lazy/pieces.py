"""Cuts files into pieces that can each be read alone, on any worker."""

import codecs
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import Any

from nbkit.data.lazy.unpacking import Unpacked
from nbkit.data.reading.formats import chunked
from nbkit.data.reading.formats.blocks import Splitter
from nbkit.data.reading.formats.columnar import cells_of_table, damage_named
from nbkit.data.reading.formats.delimited import Planner, plan_splitting, split_rows
from nbkit.data.reading.formats.detection import (
    HEAD_BYTES,
    first_lines,
    is_delimited,
    is_json_lines,
    is_utf8,
    read_cells,
)
from nbkit.data.reading.formats.json_tables import read_json
from nbkit.data.reading.limits import LONGEST_LINE, require_short_lines
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.sources.content import as_utf8, is_packed
from nbkit.data.reading.sources.locations import Source
from nbkit.data.reading.sources.memory import require_room
from nbkit.data.reading.syntax.records import Record, count_line_ends, records
from nbkit.data.reading.types.cells import Cells
from nbkit.errors import StorageError

_WINDOW_BYTES = 1 << 16
_COUNTING_BYTES = 1 << 24
_CHECKED_ROWS, _MOST_GUESSES = 30, 200
_LINE_END = re.compile(rb"\r\n?|\n")


@dataclass(frozen=True)
class WholeFile:
    """A file that is small, or that cannot be entered in the middle."""

    source: Source

    def cells(self, options: ReadOptions, notes: Notes, kinds: chunked.Kinds | None = None) -> Cells:
        return read_cells(self.source, Planner(options), notes, kinds)


@dataclass(frozen=True)
class RowGroups:
    """Some row groups of a Parquet file. `skipped` rows come before them."""

    source: Source
    groups: tuple[int, ...]
    skipped: int
    shape: tuple[int, int]  # The file's rows and row groups when it was loaded.

    def cells(self, options: ReadOptions, notes: Notes, kinds: chunked.Kinds | None = None) -> Cells:
        with _parquet(self.source) as file:
            if (file.metadata.num_rows, file.metadata.num_row_groups) != self.shape:
                raise _changed(self.source)
            table = file.read_row_groups(self.groups, use_threads=False)
        return cells_of_table(table, self.source.name, options, notes, self.skipped)


@dataclass(frozen=True)
class TextSpan:
    """The rows of a delimited file that start from about offset `start` to about `stop`.

    Neighbours make the same guess at the row that starts their common edge. A wrong guess leaves a quote open
    in the earlier piece, which is an error, so no row is ever misread.
    """

    source: Source
    splitter: Splitter
    # The length and checksum of what precedes the rows, from which `splitter` was made.
    above: tuple[int, int]
    start: int
    stop: int | None
    line: int | None = None  # Known for a file's first piece. Counting it for another reads all before it.

    def cells(self, options: ReadOptions, notes: Notes, kinds: chunked.Kinds | None = None) -> Cells:
        if self.above[0] and zlib.crc32(self.source.read(0, self.above[0])) != self.above[1]:
            raise _changed(self.source)
        start = self.start if self.line else self._row_start(self.start)
        stop = None if self.stop is None else self._row_start(self.stop)
        content, line, last = self.source.read(start, stop), self.line or 1, stop is None
        own = notes if self.line else notes.about(f"Counting lines from byte {start:,}")
        if kinds and is_utf8(options.encoding) and len(content) >= chunked.SMALLEST_BYTES:
            file = io.BytesIO(content.removeprefix(codecs.BOM_UTF8))
            if cells := chunked.read_chunked(file, self.splitter, line, kinds, own, whole=False, last=last):
                return cells
        content = as_utf8(content, self.source.name, options.encoding, notes)
        return split_rows(content, self.splitter, 0, line, own, whole=False, last=last)

    def numbered(self) -> "TextSpan":
        """The same piece, with its true line numbers."""
        if self.line:
            return self
        start = self._row_start(self.start)
        return replace(self, start=start, line=_line_at(self.source, start))

    def _row_start(self, offset: int) -> int:
        """Find the first line after `offset` from which the rows look sound, and so not inside quotes."""
        window = _with_line_end(
            self.source, offset, max(_WINDOW_BYTES, 256 * len(self.splitter.layout.names))
        )
        if not _ends_a_line(window[:-1]):
            return offset + len(window)
        starts = [end.end() for end in islice(_LINE_END.finditer(window), _MOST_GUESSES)]
        if b'"' not in window or self.splitter.wrapped:
            return offset + starts[0]
        faults = {}
        for start in starts:
            rows = takewhile(lambda row: row.end < len(window), records(window, self.splitter.sep, start))
            found = [self._is_odd(row, window) for row in islice(rows, _CHECKED_ROWS)]
            # Lines inside a long quoted value may look like rows. The next quote is then a closing one.
            quote = window.find(b'"', start)
            before_opening = self.splitter.sep.encode() + b" \t\r\n"
            closes = quote > start and window[quote - 1 : quote] not in before_opening
            faults[start] = (not found, any(found[:1]), closes, sum(found))
            if not any(faults[start]):
                break
        return offset + min(faults, key=faults.__getitem__)

    def _is_odd(self, row: Record, window: bytes) -> bool:
        layout = self.splitter.layout
        misfit = len(row.cells) < layout.fewest_cells or any(row.cells[len(layout.names) :])
        return row.unclosed_quote or misfit or window.count(b'"', row.start, row.end) % 2 == 1


@dataclass(frozen=True)
class JsonSpan:
    """The records of a JSON Lines file whose lines start after offset `start`, and up to `stop`."""

    source: Source
    start: int
    stop: int | None

    def cells(self, options: ReadOptions, notes: Notes, kinds: chunked.Kinds | None = None) -> Cells:
        start, stop = self.start and self._line_start(self.start), self.stop and self._line_start(self.stop)
        name = f"{self.source.name} (counting from byte {start:,})" if start else self.source.name
        content = as_utf8(self.source.read(start, stop), name, options.encoding, notes)
        return read_json(content, name, options, notes, is_piece=True) if content.strip() else Cells({}, [])

    def _line_start(self, offset: int) -> int:
        window = _with_line_end(self.source, offset, _WINDOW_BYTES)
        return offset + (window.find(b"\n") + 1 or len(window))


Piece = WholeFile | RowGroups | TextSpan | JsonSpan


def pieces_of(source: Source, options: ReadOptions, size: int, notes: Notes, alone: bool) -> list[Piece]:
    """Cut a file into pieces of about `size` bytes, as far as its format allows.

    A large file that is `alone`, and can only be read from its start, is first copied to the local disk.
    """
    stored = source.size()
    if stored is None or stored > min(size // 8, HEAD_BYTES):
        head = source.read(0, HEAD_BYTES) if stored and _serves_ranges(source) else None
        is_large = stored is None or stored > max(size // 4, HEAD_BYTES)
        if (head is None or is_packed(head)) and alone and is_large:
            source = Unpacked.of(source)
            stored, head = source.size(), source.read(0, HEAD_BYTES)
        if head and stored and (pieces := _cut(source, head, stored, options, size, notes)):
            return pieces
    fix = "It can only be read whole. Unpack it, or save it as CSV or Parquet."
    require_room(stored or 0, source.name, fix)
    return [WholeFile(source)]


def _cut(
    source: Source, head: bytes, stored: int, options: ReadOptions, size: int, notes: Notes
) -> list[Piece]:
    if head.startswith(b"PAR1"):
        return list(_row_groups(source, size))
    if stored <= min(size, HEAD_BYTES) or is_packed(head):
        return []
    if is_delimited(head, source.name, options):
        return list(_spans(source, head, stored, options, size, notes))
    if is_json_lines(head, source.name, options):
        return [JsonSpan(source, start, stop) for start, stop in _edges(0, stored, size)]
    return []


def _edges(start: int, stored: int, size: int) -> Iterator[tuple[int, int | None]]:
    count = max(round((stored - start) / size), 1)
    edges = [start + (stored - start) * number // count for number in range(1, count)]
    return zip([start, *edges], [*edges, None], strict=True)


def _with_line_end(source: Source, offset: int, size: int) -> bytes:
    """Read `size` bytes or more, until a line ends before the last of them or the file does."""
    while not _ends_a_line((window := source.read(offset, offset + size))[:-1]) and len(window) == size:
        require_short_lines(window, source.name)
        size = min(4 * size, LONGEST_LINE + 4)
    return window


def _ends_a_line(text: bytes) -> bool:
    return b"\n" in text or b"\r" in text


def _line_at(source: Source, start: int) -> int:
    line = 1
    for offset in range(0, start, _COUNTING_BYTES):
        block = source.read(offset, min(offset + _COUNTING_BYTES + 1, start))
        # A block takes in one byte of the next, so that a CRLF across their edge counts once.
        line += count_line_ends(block, 0, len(block)) - count_line_ends(block, _COUNTING_BYTES, len(block))
    return line


def _changed(source: Source) -> StorageError:
    return StorageError(f"{source.name} has changed since it was loaded. Load it again.")


def _serves_ranges(source: Source) -> bool:
    try:
        return len(source.read(1, 2)) == 1
    except StorageError:
        return False


def _spans(
    source: Source, head: bytes, stored: int, options: ReadOptions, size: int, notes: Notes
) -> Iterator[TextSpan]:
    if len(head) < stored:
        with source.open(seekable=True) as file:
            file.seek(len(head))
            head = first_lines(head, file, source.name)
    text = as_utf8(head, source.name, options.encoding, notes)
    splitter, _ = plan_splitting(text, source.name, options, notes)
    line = splitter.layout.first_line
    # Counted in lines, since the stored bytes may differ from their UTF-8.
    start = max((end.end() for end in islice(_LINE_END.finditer(head), line - 1)), default=0)
    above = start, zlib.crc32(head[:start])
    for begin, end in _edges(start, stored, size):
        yield TextSpan(source, splitter, above, begin, end, line if begin == start else None)


def _row_groups(source: Source, size: int) -> Iterator[RowGroups]:
    with _parquet(source) as file:
        metadata = file.metadata
    groups: list[int] = []
    skipped = rows = 0
    for number in range(metadata.num_row_groups):
        groups.append(number)
        rows += metadata.row_group(number).num_rows
        if 8 * rows * metadata.num_columns >= size or number == metadata.num_row_groups - 1:
            yield RowGroups(source, tuple(groups), skipped, (metadata.num_rows, metadata.num_row_groups))
            groups, skipped, rows = [], skipped + rows, 0


@contextmanager
def _parquet(source: Source) -> Iterator[Any]:
    from pyarrow import parquet

    with source.open(seekable=True) as file, damage_named(source.name, "Parquet"):
        yield parquet.ParquetFile(file)
