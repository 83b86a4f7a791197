"""Delimited text: CSV, TSV and columns between runs of spaces."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.formats.blocks import Block, Splitter
from nbkit.data.reading.layout.column_names import unique_names
from nbkit.data.reading.layout.dialect import declared_separator, find_separator, first_records
from nbkit.data.reading.layout.footers import count_data_rows
from nbkit.data.reading.layout.headers import Row, find_layout
from nbkit.data.reading.notes import Notes, line_listing
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.records import WHITESPACE, Record
from nbkit.data.reading.syntax.strings import offsets_and_bytes
from nbkit.data.reading.syntax.tokens import COMMENT_MARKS
from nbkit.data.reading.types.cells import Cells, Origin
from nbkit.errors import InputError
from nbkit.progress import progress_bar

_DOS_END = b"\x1a"


def plan_splitting(head: bytes, file: str, options: ReadOptions, notes: Notes) -> tuple[Splitter, int]:
    """Decide a file's separator and layout from its first bytes. Also return the offset of its data."""
    declared, start = declared_separator(head)
    sep = options.sep or declared or find_separator(head)
    if declared:
        notes.add("Left out line 1, which names the separator.")
    sample = first_records(head, sep, start)
    rows = [_row(record, sep) for record in sample]
    rows = [row for row in rows if any(row.cells)]
    if not rows:
        raise InputError(f"{file} is empty: it has no values.")
    layout = find_layout(rows, file, options, notes)
    if options.sep is None and sep != "," and len(layout.names) > 1:
        notes.add(f"The separator is {sep!r}.")
    return Splitter(file, sep, layout), next(row.start for row in sample if row.line == layout.first_line)


def read_delimited(content: bytes, file: str, options: ReadOptions, notes: Notes) -> Cells:
    """Split a whole file of UTF-8 text into columns of strings."""
    splitter, start = plan_splitting(content.removesuffix(_DOS_END), file, options, notes)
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
    content, file, quoted_gaps = content.removesuffix(_DOS_END), splitter.file, []
    if len(splitter.layout.names) == 1:
        # In a lone column, "" is how writers tell a gap from a blank line.
        text_lines = content.splitlines() if b'""' in content else []
        first = 1 if whole else line
        quoted_gaps = [number for number, text in enumerate(text_lines, first) if text == b'""']
        while line - 1 in quoted_gaps:
            start, line = content.rindex(b'""', 0, start), line - 1
    blocks, blank_lines = [], []
    title = f"Reading {Path(file).name}"
    with progress_bar(title, len(content), unit="B", unit_scale=True, disable=not whole) as bar:
        # Pieces are read side by side already.
        for block in splitter.blocks(content or b"\n", start, line, threaded=whole):
            blank = _blank_rows(block.columns)
            blank = blank[~np.isin(block.lines[blank], quoted_gaps)]
            blank_lines += block.lines[blank].tolist()
            blocks.append(_without(block, blank))
            bar.update(block.end - bar.n)
    columns = [
        pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.string())
        for parts in zip(*(block.columns for block in blocks), strict=True)
    ]
    lines = np.concatenate([block.lines for block in blocks])
    short_lines = [line for block in blocks for line in block.short_lines]
    only_last_is_short = short_lines and short_lines == [lines[-1]] and not blank_lines[-1:] > short_lines
    if only_last_is_short and _ends_abruptly(content, columns):
        raise InputError(
            f"{file} looks cut off: its last row, line {lines[-1]}, is short and has no line end. "
            "Fetch the file again, or complete or remove that line."
        )
    rows = count_data_rows(columns, lines, notes, None if whole else file) if last else len(lines)
    if blank_lines:
        notes.add(f"Left out blank {line_listing(blank_lines)}.")
    if short_lines := [line for line in short_lines if line <= lines[rows - 1]]:
        where = line_listing(short_lines)
        notes.doubt(f"In {file}, values are missing from the end of {where}; those are now gaps.")
    header = splitter.layout.names
    names = unique_names(header, notes)
    kept = {name: column[:rows] for name, column in zip(names, columns, strict=True)}
    unnamed = {name for name, original in zip(names, header, strict=True) if not original}
    return Cells(kept, [Origin(file, lines[:rows])], unnamed, sep=splitter.sep)


def _row(record: Record, sep: str) -> Row:
    cells = [cell.decode().strip() for cell in record.cells]
    if sep == WHITESPACE and cells[0] in COMMENT_MARKS:
        cells[:2] = [" ".join(cells[:2])]  # The mark before a comment or a header is no column.
    return Row(record.line, cells)


def _ends_abruptly(content: bytes, columns: list[pa.ChunkedArray]) -> bool:
    return not content.endswith((b"\n", b"\r")) and not columns[0][-1].as_py().startswith(COMMENT_MARKS)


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
    if not len(rows):
        return block
    kept = np.ones(len(block.lines), bool)
    kept[rows] = False
    mask = pa.array(kept)
    return block._replace(columns=[column.filter(mask) for column in block.columns], lines=block.lines[kept])
