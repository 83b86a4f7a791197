"""`load(lazy=True)`: the first rows settle each column's type, and every piece is held to it."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.lazy.passes import own_dtypes, with_attrs
from nbkit.data.lazy.pieces import JsonSpan, Piece, TextSpan, pieces_of
from nbkit.data.reading.formats.detection import HEAD_BYTES
from nbkit.data.reading.notes import NoRowsError, Notes, excerpt
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.sources.locations import Source
from nbkit.data.reading.syntax.dates import YEAR_LAST, Date
from nbkit.data.reading.syntax.numbers import Number
from nbkit.data.reading.syntax.strings import strings_of
from nbkit.data.reading.types.cells import (
    Cells,
    Origin,
    as_strings,
    combine,
    drop_empty_unnamed,
    require_same_columns,
)
from nbkit.data.reading.types.column_types import ColumnType, Place, Text, rounded_by_floats
from nbkit.data.reading.types.conventions import Conventions
from nbkit.data.reading.types.conversion import Conversion
from nbkit.data.reading.types.inference import frame_of, type_columns
from nbkit.data.reading.types.plain import kinds_for, kinds_of
from nbkit.errors import InputError, counted, require_package, require_whole, warn
from nbkit.progress import progress_bar

_PARTITION_BYTES = 1 << 24


def load_lazily(sources: list[Source], options: ReadOptions, notes: Notes, partition_size: Any) -> Any:
    """Return a dask frame over `sources`, having read only the start of each."""
    frames = require_package("dask.dataframe", "lazy=True", '"dask[dataframe]"')
    reader, pieces = open_pieces(sources, options, notes, partition_size)
    with own_dtypes():
        frame = frames.from_map(reader, pieces, meta=reader.meta(), label="load", enforce_metadata=False)
    return with_attrs(frame, {"load_notes": notes.lines})


def open_pieces(
    sources: list[Source], options: ReadOptions, notes: Notes, partition_size: Any
) -> tuple["PieceReader", list[Piece]]:
    """Cut `sources` into pieces, and learn from the first how to read them all."""
    size = _PARTITION_BYTES if partition_size is None else partition_size
    size = require_whole("partition_size=", size, 1000, expected="a number of bytes, 1000 or more")
    if not all(isinstance(source.location, str | Path) for source in sources):
        raise InputError(
            "lazy=True reads the table again at each use, so it needs paths or URLs, not open files."
        )
    pieces: list[Piece] = []
    for source in progress_bar("Opening files", len(sources), "file", iterable=sources):
        own = notes.about(source.name) if sources[1:] else notes
        pieces += pieces_of(source, options, size, own, alone=not sources[1:])
    while True:
        try:
            reader = PieceReader.learnt(pieces, options, notes)
            break
        except NoRowsError as error:
            if not (pieces := pieces[1:]):
                raise
            notes.doubt(f"Left out a file: {error}")
    return reader, pieces


@dataclass(frozen=True)
class PieceReader:
    """Turns any piece into a frame with the columns and dtypes of `header`, which came from the file `first`."""

    options: ReadOptions
    header: pd.DataFrame
    types: dict[str, ColumnType]
    first: str

    @classmethod
    def learnt(cls, pieces: list[Piece], options: ReadOptions, notes: Notes) -> "PieceReader":
        piece = pieces[0]
        if isinstance(piece, TextSpan):
            # Only a piece that runs to the end of the file has its footer taken off.
            is_long = (piece.source.size() or 0) > piece.start + 1.25 * HEAD_BYTES
            piece = replace(piece, stop=piece.start + HEAD_BYTES if is_long else None)
        cells = combine([piece.cells(options, notes)], options, notes)
        keys = [name for name in piece.source.keys if name not in cells.columns]
        options.check_columns([*cells.columns, *keys])
        sample, types = type_columns(cells, options, notes)
        columns = dict(sample.items())
        if keys := [name for name in keys if name not in options.drop]:
            values, key_types = type_columns(_key_cells(pieces, keys), options, notes)
            columns, types = columns | dict(values.items()), types | key_types
        if piece != pieces[0] or pieces[1:]:
            notes.add(f"The types come from the first {counted(len(sample), 'row')}.")
        commas = options.decimal == "," or Number(",") in [kind.syntax for kind in types.values()]
        types = {name: _for_later_rows(kind, columns[name], commas, options) for name, kind in types.items()}
        inferred = [name for name in columns if options.dtype_for(name) is None or options.template_for(name)]
        wide = {name: "Int64" for name in inferred if _is_wide(columns[name])}
        header = pd.DataFrame({name: column.array[:0] for name, column in columns.items()})
        return cls(options, header.astype(wide) if wide else header, types, piece.source.name)

    def meta(self) -> pd.DataFrame:
        from dask.dataframe.utils import clear_known_categories

        return clear_known_categories(self.header)

    def __call__(self, piece: Piece) -> pd.DataFrame:
        try:
            return self._read(piece)
        except NoRowsError as error:
            warn(f"Left out a file: {error}")
            return self.header.copy()
        except InputError:
            if not isinstance(piece, TextSpan) or piece.line:
                raise
        return self._read(piece.numbered())  # Fails again, and names the right line.

    def _read(self, piece: Piece) -> pd.DataFrame:
        notes = Notes()
        cells = piece.cells(self.options, notes, self._kinds).with_keys(piece.source.keys)
        if isinstance(piece, JsonSpan):  # A key that none of these records has is a gap.
            cells.with_keys(dict.fromkeys(self.header.columns, ""))
        cells.unnamed -= set(self.header.columns)
        drop_empty_unnamed([cells], notes)
        found = [name for name in cells.columns if name not in self.options.drop]
        require_same_columns(list(self.header.columns), self.first, found, piece.source.name)
        columns = {name: self._column(name, dtype, cells) for name, dtype in self.header.dtypes.items()}
        notes.issue_warnings()
        return frame_of(columns)

    def _kinds(self, name: str) -> Set[str]:
        return (
            kinds_of(self.types[name].syntax) & kinds_for(self.options, name) if name in self.types else set()
        )

    def _column(self, name: str, dtype: Any, cells: Cells) -> Any:
        column, kind = cells.columns.pop(name), self.types.get(name)
        if not len(column):
            return self.header[name].array
        if name in cells.parsed:
            if column.dtype == dtype and not self.options.gap_words_for(name):
                return column
            column, kind = pd.Series(column, copy=False), None
        if kind:
            if name in cells.spelt and isinstance(kind.syntax, Number):
                kind = replace(kind, syntax=replace(kind.syntax, decimal=self.options.decimal or "."))
            decimal = getattr(kind.syntax, "decimal", ".")
            series = kind.convert(as_strings(column, decimal), cells.place)
        elif isinstance(column, pd.Series):
            series = Conversion(name, column, Conventions(self.options, cells.place)).series
        else:  # Text, where the first file stated a type.
            lone = Cells({name: column}, cells.origins, spelt=cells.spelt)
            series = type_columns(lone, self.options, Notes())[0][name]
        return _conformed(name, series, dtype, cells.place).array


def _key_cells(pieces: list[Piece], names: list[str]) -> Cells:
    """The values of folders such as year=2024 are all known, so they are typed together."""
    sources = [piece.source for piece in pieces]
    columns = {name: strings_of([source.keys[name] for source in sources]) for name in names}
    return Cells(columns, [Origin(source.name, np.array([1]), "row") for source in sources])


def _for_later_rows(kind: ColumnType, sample: pd.Series, commas: bool, options: ReadOptions) -> ColumnType:
    """Fix the decimal mark and date order for all pieces. Unless the user gave the dtype, `_conformed` sets it."""
    syntax, values = kind.syntax, sample.dropna()
    if isinstance(syntax, Number) and commas and sample.dtype.kind in "iuf" and (values % 1 == 0).all():
        syntax = replace(syntax, decimal=",")
    if isinstance(syntax, Date) and syntax.spelling == YEAR_LAST and sample.dtype.kind == "M":
        if options.dayfirst is not None:
            syntax = replace(syntax, dayfirst=options.dayfirst)
        elif (values.dt.day == values.dt.month).all():
            raise InputError(
                f"The first dates of column {kind.name!r} do not say whether the day or the month comes "
                "first. Pass dayfirst=True or dayfirst=False."
            )
    return replace(kind, syntax=syntax, dtype=kind.dtype if kind.stated else None)


def _is_wide(column: pd.Series) -> bool:
    return bool(column.dtype == np.int64 and rounded_by_floats(column).any())


def _conformed(name: str, series: pd.Series, dtype: Any, place: Place) -> pd.Series:
    """Give a piece its column's dtype, if that changes no value. Gaps widen it, as they do in memory."""

    def refuse(misfits: Iterable[Any], fix: str) -> None:
        if len(rows := np.flatnonzero(pd.array(misfits, dtype="boolean").fillna(False).to_numpy(bool))):
            raise InputError(
                f"Column {name!r} has {excerpt(str(series.iloc[rows[0]]))} at {place(rows[0])}, which does not "
                f"fit the {dtype} of its first rows. Pass dtypes={{{name!r}: {fix!r}}}."
            )

    kind, plain = series.dtype.kind, isinstance(dtype, np.dtype)
    if kind in "iu" and plain and dtype.kind in "if" and dtype.itemsize == 8:
        refuse(rounded_by_floats(series), "Int64")
    if series.dtype == dtype:
        return series
    if isinstance(dtype, pd.CategoricalDtype):
        return series if series.dtype == "category" else series.astype("category")
    target = dtype
    if plain and dtype.kind in "biu" and series.hasnans:
        target = pd.api.types.pandas_dtype("boolean" if dtype.kind == "b" else "float64")
    if series.isna().all():
        return pd.Series(index=series.index, dtype=target)
    if kind in "iuf" and dtype.kind in "iu":
        refuse(series.notna() & (series % 1 != 0), "float64")
    elif kind == "M" == dtype.kind and (series.dt.tz is None) == (getattr(dtype, "tz", None) is None):
        refuse(series.notna() & (series.astype(dtype) != series), str(series.dtype))
    elif kind == "f" == dtype.kind:
        refuse(series.notna() & (series.astype(dtype) != series), "float64")
    elif not (kind in "iu" and dtype.kind == "f") and (kind != dtype.kind or kind == "M"):
        refuse(series.notna(), "str")
    return ColumnType(name, Text(), dtype=target).cast(series, place)
