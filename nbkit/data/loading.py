"""`load`: a typed table from files as people really save them."""

import os
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias, cast

import numpy as np
import pandas as pd
import pyarrow as pa

from nbkit.annotations import Table
from nbkit.compat.pandas import with_usual_dates, with_usual_text
from nbkit.data.frames import as_pandas
from nbkit.data.reading.formats.delimited import Planner
from nbkit.data.reading.formats.detection import read_cells
from nbkit.data.reading.like import templates_of
from nbkit.data.reading.notes import NoRowsError, Notes
from nbkit.data.reading.options import ReadOptions, checked_options
from nbkit.data.reading.sources.content import as_utf8, read_content
from nbkit.data.reading.sources.locations import Source, resolve_sources
from nbkit.data.reading.sources.memory import require_room
from nbkit.data.reading.types.cells import Cells, combine, parsed_unevenly
from nbkit.data.reading.types.inference import type_columns
from nbkit.data.reading.types.plain import kinds_for
from nbkit.data.schema.checking import Schema
from nbkit.errors import InputError
from nbkit.progress import progress_bar
from nbkit.reads import ORIGIN, announce

FileLike = str | os.PathLike[str] | IO[str] | IO[bytes]
DtypeLike: TypeAlias = str | type | np.dtype | pd.api.extensions.ExtensionDtype

_LARGE_FILE = 1 << 20


class HasSchema(Protocol):
    """A `Model`, which this package cannot name."""

    schema: dict[Any, str]


def load(
    source: FileLike | Iterable[FileLike],
    *,
    like: HasSchema | Schema | Table | None = None,
    names: Iterable[Hashable] | FileLike | None = None,
    na_values: Hashable | Iterable[Hashable] | Mapping[str, Hashable | Iterable[Hashable]] = None,
    dtypes: DtypeLike | Mapping[str, DtypeLike] | pd.Series | None = None,
    drop: str | Iterable[str] | None = None,
    sep: str | None = None,
    header: str | bool | int | None = "auto",
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    storage_options: Mapping[str, Any] | None = None,
    lazy: bool = False,
    partition_size: int | None = None,
) -> Table:
    """Read a table, working out its format, layout and column types.

    Reads delimited text, Excel, Parquet, Feather, JSON, JSON Lines, ARFF, libsvm, Stata, SAS and SPSS,
    compressed or not. Each column is typed from all of its values. Where a file can be read in two ways,
    the error names the option to pass.

    Parameters
    ----------
    source : path, URL, open file, or list of those
        What to read. A path or a URL may be a glob or a folder. Several files are stacked, matched by column
        name, and folders such as ``year=2024`` become columns.
    like : Model, Schema or DataFrame, default None
        Give the file's columns the types that they have there, so that a few new rows are read as the
        training table was. Other columns are typed as usual, and `dtypes` overrules it.
    names : list, path or open file, default None
        The column names, or a file with one on each line. They replace the file's own header.
    na_values : scalar, list or dict, default None
        More codes for a missing value, such as ``-200``. A dict gives them by column.
    dtypes : dtype or dict, default None
        A dtype for every column, or a dict by column. ``"str"`` keeps a column as text, only trimmed.
    drop : str or list of str, default None
        Columns to leave out.
    sep : str, default None
        The text between values, or ``"whitespace"``. ``None`` detects it.
    header : bool, int or "auto", default "auto"
        Whether there is a header, or the count of lines above it. ``None`` is the same as ``False``.
    decimal : {".", ","}, default None
        The decimal mark. ``None`` detects it.
    dayfirst : bool, default None
        Whether 01/02/2024 is the first of February. ``None`` takes that from the file's other dates.
    encoding : str, default None
        The encoding of the text. ``None`` detects UTF-8, UTF-16 and cp1252.
    sheet : str or int, default None
        A workbook's sheet, by name or by position from 0. ``None`` reads the first that holds a table.
    storage_options : dict, default None
        Passed to fsspec for URLs: credentials, an endpoint, headers.
    lazy : bool, default False
        Return a dask frame, for a table larger than memory. Its types come from the first rows, and a later
        value that contradicts them is an error.
    partition_size : int, default None
        With `lazy`, about how many bytes of a file make one partition. ``None`` means 16 MB.

    Returns
    -------
    pandas.DataFrame, or a dask frame if `lazy`
        ``attrs["load_notes"]`` lists each guess and each line that was left out.

    Examples
    --------
    >>> import io
    >>> import nbkit as nk
    >>> df = nk.load(io.StringIO("Price list\\nzip;price\\n01067;1.234,50\\n80331;n/a\\n"))
    >>> df
         zip   price
    0  01067  1234.5
    1  80331     NaN
    >>> df.attrs["load_notes"][0]
    "Left out line 1 above the table: 'Price list'."
    """
    if partition_size is not None and not lazy:
        raise InputError("partition_size= is for lazy tables. Pass lazy=True too, or leave it out.")
    if storage_options is not None and not isinstance(storage_options, Mapping):
        raise InputError("storage_options= must be a dict.")
    storage = None if storage_options is None else dict(storage_options)
    if isinstance(source, Iterator) and not hasattr(source, "read"):
        source = list(cast(Iterator[FileLike], source))  # Path.glob can be walked only once.
    announce(source, storage)
    notes = Notes()
    options = read_options(
        notes,
        storage,
        names=names,
        na_values=na_values,
        dtypes=dtypes,
        drop=drop,
        sep=sep,
        header=header,
        decimal=decimal,
        dayfirst=dayfirst,
        encoding=encoding,
        sheet=sheet,
        like=like,
    )
    sources = resolve_sources(source, storage)
    if lazy:
        from nbkit.data.lazy.loading import load_lazily

        frame = load_lazily(sources, options, notes, partition_size)
    else:
        frame = with_usual_text(type_columns(_read_all(sources, options, notes), options, notes)[0])
        frame = with_usual_dates(frame, lambda name: options.dtype_for(name) is None)
        pa.default_memory_pool().release_unused()
        frame.attrs["load_notes"] = notes.lines
        if isinstance(sources[0].location, str | Path):
            frame.attrs[ORIGIN] = Path(sources[0].name).name + f" and {len(sources) - 1} more" * bool(
                sources[1:]
            )
    notes.issue_warnings()
    return frame


def read_options(
    notes: Notes, storage: dict[str, Any] | None, names: Any, like: Any, **rest: Any
) -> ReadOptions:
    """Check the arguments of `load` that say how to read a file."""
    return checked_options(
        names=_read_names(names, storage, notes), like=templates_of(as_pandas(like)), **rest
    )


def _read_names(names: Any, storage_options: dict[str, Any] | None, notes: Notes) -> Any:
    if not isinstance(names, str | os.PathLike) and not hasattr(names, "read"):
        return names
    announce(names, storage_options)
    file, *others = resolve_sources(names, storage_options)
    if others:
        raise InputError(f"names= must be one file, and {names} matches several.")
    lines = as_utf8(read_content(file), file.name, None, notes).splitlines()
    return [name for line in lines if (name := line.decode().strip())]


def _read_all(sources: list[Source], options: ReadOptions, notes: Notes) -> Cells:
    local = sum(source.size() or 0 for source in sources if isinstance(source.location, Path))
    require_room(local, "The table" if sources[1:] else sources[0].name)
    planner, read = Planner(options), []
    # Files must agree on which columns come parsed, and that can take a second reading.
    is_quick = not sources[1:] or (
        local > _LARGE_FILE * len(sources) and all(isinstance(each.location, Path) for each in sources)
    )
    kinds = partial(kinds_for, options) if is_quick else None
    with progress_bar("Reading files", len(sources), unit="file", disable=len(sources) == 1) as bar:
        for source in sources:
            try:
                own = notes.about(source.name) if sources[1:] else notes
                read.append((source, read_cells(source, planner, own, kinds).with_keys(source.keys)))
            except NoRowsError as error:
                if source is sources[-1] and not read:
                    raise
                notes.doubt(f"Left out a file: {error}")
            bar.update()
    tables = [table for _, table in read]
    uneven = parsed_unevenly(tables)
    for source, table in read if uneven else ():
        if again := uneven.intersection(table.parsed):
            strings = read_cells(source, planner, Notes(), lambda name: set()).columns
            for name in again:
                table.columns[name] = strings[name]
                del table.parsed[name]
    options.check_columns(name for table in tables for name in table.columns)
    for name in options.drop:
        # A column that every file has stays for now: it may show the files' decimal mark or order of dates.
        if not all(name in table.columns for table in tables):
            for table in tables:
                table.columns.pop(name, None)
    return combine(tables, options, notes)
