"""Reads a table of any size, and writes one, a part at a time and without dask."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from nbkit.compat.pandas import TEXT, fully_matches
from nbkit.data.csv_output import write_csv
from nbkit.data.lazy.loading import PieceReader, open_pieces
from nbkit.data.lazy.pieces import Piece
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.sources.locations import Source
from nbkit.errors import InputError
from nbkit.files import PathLike, written_aside
from nbkit.process.waiting import result_of

_PART_BYTES, _PARTS_AHEAD = 1 << 23, 2
_SUFFIXES = (".csv", ".csv.gz", ".parquet")
_EXACT = {"int64": r"0|-?[1-9]\d{0,17}", "float64": r"-?(0|[1-9]\d{0,14})(\.\d+)?"}


@dataclass(frozen=True)
class TableParts:
    """The parts of some files, in order. While one is in use, the next are read on other threads."""

    reader: PieceReader
    pieces: list[Piece]

    @classmethod
    def open(cls, sources: list[Source], options: ReadOptions, notes: Notes) -> Self:
        return cls(*open_pieces(sources, options, notes, _PART_BYTES))

    @property
    def header(self) -> pd.DataFrame:
        return self.reader.header

    def with_fractions(self, names: Collection[str]) -> Self:
        """Let these columns have fractions further down, though their first rows are whole."""
        whole = [name for name in names if self.header[name].dtype == np.int64]
        header = self.header.astype(dict.fromkeys(whole, float)) if whole else self.header
        return replace(self, reader=replace(self.reader, header=header))

    def __iter__(self) -> Iterator[pd.DataFrame]:
        pieces, pool = iter(self.pieces), ThreadPoolExecutor(_PARTS_AHEAD)
        try:
            running = deque(pool.submit(self.reader, each) for each in islice(pieces, _PARTS_AHEAD))
            while running:
                part = result_of(running.popleft())
                running.extend(pool.submit(self.reader, each) for each in islice(pieces, 1))
                yield part
        finally:
            pool.shutdown(cancel_futures=True)


class UnlikeFirstPart(Exception):
    """A column has values that do not fit the type which the first part gave it in a Parquet file."""

    def __init__(self, column: str) -> None:
        super().__init__(column)
        self.column = column


def require_table_name(path: PathLike) -> None:
    """Refuse a file whose name does not say how to write it."""
    if not str(path).lower().endswith(_SUFFIXES):
        raise InputError(
            f"The name {str(path)!r} must end in {', '.join(_SUFFIXES[:-1])} or {_SUFFIXES[-1]}."
        )


@contextmanager
def part_writer(path: PathLike, untyped: Collection[str] = ()) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that adds rows to a CSV or Parquet file, on another thread. It appears whole or not at all.

    The `untyped` columns hold text as a file spelt it. Parquet gets numbers for those that are plain numbers.
    """
    require_table_name(path)
    suffix = Path(path).suffix.lower()
    with written_aside(path) as scratch:
        file = _ParquetFile(scratch, untyped) if suffix == ".parquet" else _CsvFile(scratch, suffix == ".gz")
        try:
            with ThreadPoolExecutor(1) as pool:
                pending = [pool.submit(lambda: None)]

                def add(part: pd.DataFrame) -> None:
                    pending.pop().result()
                    pending.append(pool.submit(file.add, part))

                yield add
                pending.pop().result()
        finally:
            file.close()


class _CsvFile:
    def __init__(self, path: Path, packed: bool) -> None:
        self._stream, self._is_empty = pa.output_stream(path, compression="gzip" if packed else None), True

    def add(self, part: pd.DataFrame) -> None:
        write_csv(part, self._stream, header=self._is_empty)
        self._is_empty = False

    def close(self) -> None:
        self._stream.close()


class _ParquetFile:
    def __init__(self, path: Path, untyped: Collection[str]) -> None:
        self._path, self._untyped = path, untyped
        self._writer: Any = None

    def add(self, part: pd.DataFrame) -> None:
        from pyarrow import parquet

        schema = self._writer and self._writer.schema
        columns = {
            name: self._column(column, schema and schema.field(name).type) for name, column in part.items()
        }
        table = pa.table(columns)
        self._writer = self._writer or parquet.ParquetWriter(self._path, table.schema)
        self._writer.write_table(table)

    def _column(self, column: pd.Series, kind: pa.DataType | None) -> Any:
        if column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed-integer"):
            column = column.astype(TEXT)  # Labels may be a mix of numbers and text.
        values = pa.array(column)
        if pa.types.is_dictionary(values.type):  # Each part has categories of its own.
            values = values.cast(values.type.value_type)
        if column.name in self._untyped:
            text = column.dropna()
            fitting = [name for name, form in _EXACT.items() if fully_matches(text, form).all()]
            kind = kind or (pa.type_for_alias(fitting[0]) if fitting and len(text) else values.type)
            if kind not in (values.type, *map(pa.type_for_alias, fitting)):
                raise UnlikeFirstPart(str(column.name))
        try:
            return values.cast(kind) if kind else values
        except pa.ArrowException as error:
            raise InputError(f"Column {column.name!r} changes its type further down: {error}.") from error

    def close(self) -> None:
        if self._writer:
            self._writer.close()
