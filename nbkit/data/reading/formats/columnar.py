"""Parquet and Feather, which state their own types."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pyarrow as pa

from nbkit.compat.pyarrow import with_signed_codes
from nbkit.data.reading.layout.column_names import final_names
from nbkit.data.reading.notes import NoRowsError, Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.sources.memory import require_room
from nbkit.data.reading.types.cells import Cells, Column, Origin
from nbkit.data.reading.types.column_types import TEXT_TYPES, to_series
from nbkit.errors import InputError


def read_columnar(content: bytes, file: str, options: ReadOptions, notes: Notes) -> Cells:
    """Read a whole Parquet or Feather file."""
    return cells_of_table(_read_table(content, file), file, options, notes)


def cells_of_table(table: pa.Table, file: str, options: ReadOptions, notes: Notes, skipped: int = 0) -> Cells:
    """Keep the stored values as they are. A stored index becomes a column, unless it numbers the rows.

    `skipped` rows of the file come before those of `table`.
    """
    rows = slice(skipped, skipped + table.num_rows)
    if not table.num_rows or not table.num_columns:
        raise NoRowsError(f"{file} has no rows.")
    metadata = table.schema.pandas_metadata or {}
    dtypes = {column["field_name"]: column["numpy_type"] for column in metadata.get("columns", [])}
    index = metadata.get("index_columns", [])
    pairs: list[tuple[str, Column]] = [
        (part["name"], pd.Series(range(part["start"], part["stop"], part["step"])[rows]))
        for part in index
        if isinstance(part, dict) and part["name"]
    ]
    stored = zip(table.column_names, table.columns, strict=True)
    for name, column in sorted(stored, key=lambda pair: pair[0] not in index):
        if not name.startswith("__index_level_") and name != "__null_dask_index__":
            pairs.append((name, series_of(column, dtypes.get(name))))
        elif pa.types.is_integer(column.type):
            notes.add("Left out the row numbers that pandas stored.")
        else:
            pairs.append(("index", series_of(column, None)))
    names = final_names([str(name) for name, _ in pairs], options.names, file, notes)
    columns = {name: column for name, (_, column) in zip(names, pairs, strict=True)}
    return Cells(columns, [Origin(file, np.arange(rows.start, rows.stop) + 1, "row")])


def _read_table(content: bytes, file: str) -> pa.Table:
    from pyarrow import ipc, parquet

    is_parquet = content.startswith(b"PAR1")
    with damage_named(file, "Parquet" if is_parquet else "Feather"):
        if is_parquet:
            stored = parquet.ParquetFile(pa.BufferReader(content))
            require_room(stored.metadata.num_rows * sum(map(_least_bytes, stored.schema_arrow.types)), file)
            return stored.read()
        return (ipc.open_file if content.startswith(b"ARROW1") else ipc.open_stream)(content).read_all()


def _least_bytes(kind: pa.DataType) -> int:
    """What a cell takes once it is unpacked, which can be a hundred times what it takes in the file."""
    return kind.bit_width // 8 if pa.types.is_primitive(kind) and not pa.types.is_null(kind) else 1


@contextmanager
def damage_named(file: str, kind: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is a damaged or cut-off {kind} file: {error}") from error


def series_of(column: pa.ChunkedArray, stored_dtype: str | None) -> pd.Series:
    kind = column.type
    if pa.types.is_decimal(kind):
        # Through text, so that 0.1 is the nearest float and long identifiers are not rounded.
        text = column.cast(pa.string())
        if kind.scale:
            return to_series(text.cast(pa.float64()))
        fits = all(len(digits) < 19 for digits in text.drop_null().unique().to_pylist())
        return to_series(text.cast(pa.int64()) if fits else text)
    if pa.types.is_date(kind):
        column = column.cast(pa.timestamp("us"))
    if pa.types.is_dictionary(kind):
        column = with_signed_codes(column)
    if stored_dtype and stored_dtype.startswith(("Int", "UInt", "Float", "boolean")):
        return pd.Series(pd.api.types.pandas_dtype(stored_dtype).__from_arrow__(column))
    if pa.types.is_boolean(kind) or pa.types.is_int64(kind) or kind in TEXT_TYPES:
        return to_series(column)
    return column.to_pandas().copy()
