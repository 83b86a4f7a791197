"""Delimited text: CSV, TSV and columns between runs of spaces."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.formats.blocks import Block, Splitter
from nbkit.data.reading.layout.column_names import unique_names
from nbkit.data.reading.layout.dialect import declared_separator, find_separator, first_records, is_wrapped
from nbkit.data.reading.layout.footers import count_data_rows
from nbkit.data.reading.layout.headers import find_layout
from nbkit.data.reading.layout.remarks import is_remark
from nbkit.data.reading.layout.rows import Row
from nbkit.data.reading.limits import require_short_lines
from nbkit.data.reading.notes import NoRowsError, Notes, line_listing
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.records import WHITESPACE, Record, records, unwrapped
from nbkit.data.reading.syntax.strings import offsets_and_bytes
from nbkit.data.reading.syntax.tokens import COMMENT_MARKS, is_value
from nbkit.data.reading.types.cells import Cells, Origin
from nbkit.errors import InputError
from nbkit.progress import progress_bar

_BRIEF_BYTES = 1 << 20
_DOS_END = b"\x1a"


@dataclass
class Planner:
    """Decides how to split each file of a load. One that starts as the last one did needs no new decision."""

    options: ReadOptions
    _splitter: Splitter | None = None
    _above: bytes = b""  # All that precedes the first row of data.
    _notes: Notes = field(default_factory=Notes)

    def plan(self, head: bytes, file: str, notes: Notes) -> tuple[Splitter, int]:
        """Return a file's splitter, and the offset of its data."""
        if not self._splitter or not self._starts_alike(head, self._splitter):
            self._splitter, self._notes = None, Notes()
            self._splitter, start = plan_splitting(head, file, self.options, self._notes)
            self._above = head[:start]
        notes.extend(self._notes)
        return replace(self._splitter, file=file), len(self._above)

    def _starts_alike(self, head: bytes, splitter: Splitter) -> bool:
        names = splitter.layout.names
        is_named = self.options.names is None and any(names) and not self._notes.doubts
        if not is_named or splitter.wrapped or not head.startswith(self._above):
            return False
        row = next(records(head, splitter.sep, len(self._above)), None)
        cells = row.cells if row and len(row.cells) == len(names) else []
        return any(is_value(cell.decode().strip()) for cell in cells)


def plan_splitting(head: bytes, file: str, options: ReadOptions, notes: Notes) -> tuple[Splitter, int]:
    """Decide a file's separator and layout from its first bytes. Also return the offset of its data.

    If the lines are wrapped in quotes, the offset counts without those.
    """
    require_short_lines(head, file)
    declared, start = declared_separator(head)
    if wrapped := is_wrapped(head[start:], options.sep or declared):
        notes.add(
            "Took off the quotes around whole lines. To keep one column, pass a sep= that no line holds."
        )
        head = unwrapped(head)
    sep = options.sep or declared or find_separator(head)
    if declared:
        notes.add("Left out line 1, which names the separator.")
    sample = first_records(head, sep, start)
    rows = [_row(record, sep) for record in sample]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise NoRowsError(f"{file} is empty: it has no values.")
    layout = find_layout(rows, file, options, notes)
    if options.sep is None and sep != "," and len(layout.names) > 1:
        notes.add(f"The separator is {sep!r}.")
    start = next(row.start for row in sample if row.line == layout.first_line)
    return Splitter(file, sep, layout, wrapped), start


def read_delimited(content: bytes, file: str, planner: Planner, notes: Notes) -> Cells:
    """Split a whole file of UTF-8 text into columns of strings."""
    splitter, start = planner.plan(content.removesuffix(_DOS_END), file, notes)
    return split_rows(content, splitter, start, splitter.layout.first_line, notes)


def split_rows(
    content: bytes,
    splitter: Splitter,
    start: int,
    line: int,
    notes: Notes,
    whole: bool = True,
    last: bool = True,
) -> Cells:
    """Split the rows from offset `start`, which is on `line`: a `whole` file, its `last` piece, or another."""
    require_short_lines(content, splitter.file)
    rows = gather_rows(content, splitter, start, line, whole)
    return cells_of_rows(
        rows.first(count_kept(rows, content, splitter.file, notes, whole, last)), splitter, notes
    )


def gather_rows(content: bytes, splitter: Splitter, start: int, line: int, whole: bool) -> Block:
    content, quoted_gaps = content.removesuffix(_DOS_END), []
    content = unwrapped(content) if splitter.wrapped else content
    if len(splitter.layout.names) == 1:
        # In a lone column, "" is how writers tell a gap from a blank line.
        text_lines = content.splitlines() if b'""' in content else []
        first = 1 if whole else line
        quoted_gaps = [number for number, text in enumerate(text_lines, first) if text == b'""']
        while line - 1 in quoted_gaps:
            start, line = content.rindex(b'""', 0, start), line - 1
    is_long = whole and len(content) > _BRIEF_BYTES  # A bar would slow a folder of small files.
    # Pieces are read side by side already.
    blocks, parts = splitter.blocks(content or b"\n", start, line, threaded=whole), []
    for block, _ in _with_progress(blocks, splitter.file, len(content)) if is_long else blocks:
        blank = _blank_rows(block.columns)
        parts.append(
            _without(block, blank[~np.isin(block.lines[blank], quoted_gaps)] if quoted_gaps else blank)
        )
    return Block.joined(parts)


def count_kept(rows: Block, content: bytes, file: str, notes: Notes, whole: bool, last: bool) -> int:
    """Count the rows above the footer, and refuse a broken one among them."""
    count, lines = len(rows.lines), rows.lines
    only_last_is_short = (
        count and rows.short_lines == [lines[-1]] and not rows.blank_lines[-1:] > rows.short_lines
    )
    if only_last_is_short and not rows.faults and _ends_abruptly(content, rows):
        raise InputError(
            f"{file} looks cut off: its last row, line {lines[-1]}, is short and has no line end. "
            "Fetch the file again, or complete or remove that line."
        )
    misfits = {*rows.short_lines, *(fault.line for fault in rows.faults)}
    if last and count:
        count = count_data_rows(rows.columns, lines, notes, None if whole else file, misfits)
    if rows.faults and (count == len(lines) or rows.faults[0].line < lines[count]):
        raise rows.faults[0].error(file)
    return count


def cells_of_rows(rows: Block, splitter: Splitter, notes: Notes) -> Cells:
    if rows.blank_lines:
        notes.add(f"Left out blank {line_listing(rows.blank_lines)}.")
    if rows.short_lines:
        where = line_listing(rows.short_lines)
        notes.doubt(f"In {splitter.file}, values are missing from the end of {where}; those are now gaps.")
    header = splitter.layout.names
    names = unique_names(header, notes)
    unnamed = {name for name, original in zip(names, header, strict=True) if not original}
    columns = dict(zip(names, rows.columns, strict=True))
    return Cells(columns, [Origin(splitter.file, rows.lines)], unnamed, sep=splitter.sep)


def _with_progress(blocks: Iterator[tuple[Block, int]], file: str, size: int) -> Iterator[tuple[Block, int]]:
    with progress_bar(f"Reading {Path(file).name}", size, unit="B", unit_scale=True) as bar:
        for block, end in blocks:
            yield block, end
            bar.update(end - bar.n)


def _row(record: Record, sep: str) -> Row:
    cells = [cell.decode().strip() for cell in record.cells]
    if sep == WHITESPACE and cells[0] in COMMENT_MARKS:
        cells[:2] = [" ".join(cells[:2])]  # The mark before a comment or a header is no column.
    return Row(record.line, cells)


def _ends_abruptly(content: bytes, rows: Block) -> bool:
    has_line_end = content.removesuffix(_DOS_END).endswith((b"\n", b"\r"))
    return not has_line_end and not is_remark(rows.columns[0][-1].as_py().strip())


def _blank_rows(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """The positions of the rows with no value. A column is read only where those before it are blank."""
    offsets, data = offsets_and_bytes(columns[0].combine_chunks())
    rows = np.flatnonzero((offsets[1:] == offsets[:-1]) | (data.take(offsets[:-1], mode="clip") <= ord(" ")))
    for column in columns:
        if not len(rows):
            break
        rows = rows[pc.binary_length(pc.utf8_trim_whitespace(column.take(rows))).to_numpy() == 0]
    return rows


def _without(block: Block, rows: np.ndarray) -> Block:
    """Count `rows` as blank lines instead."""
    if not len(rows):
        return block
    kept = np.delete(np.arange(len(block.lines)), rows)
    columns = [column.take(kept) for column in block.columns]
    return block._replace(columns=columns, lines=block.lines[kept], blank_lines=block.lines[rows].tolist())
