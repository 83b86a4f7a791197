"""A table whose columns are split but not yet typed, and the joining of several files' tables."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.compat.pandas import TEXT
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.strings import matching, strings_of
from nbkit.data.reading.types.column_types import rounded_by_floats
from nbkit.errors import InputError, listing

Column: TypeAlias = pa.ChunkedArray | pd.Series | np.ndarray

_MOST_CHUNKS, _FEWEST_CHUNK_ROWS = 8, 5000


@dataclass
class Origin:
    """Where one file's rows stand in it: on which lines, rows or records."""

    file: str
    numbers: np.ndarray
    unit: str = "line"


class Parsed(NamedTuple):
    """How a column was spelt whose plain values were parsed while its file was split."""

    kinds: frozenset[str] = frozenset()
    gap_words: frozenset[str] = frozenset()

    @lru_cache(maxsize=256)  # noqa: B019  # The many columns of a wide table share a few of these.
    def joined(self, other: "Parsed") -> "Parsed":
        return Parsed(self.kinds | other.kinds, self.gap_words | other.gap_words)

    @property
    def is_uniform(self) -> bool:
        """Whole numbers go with either decimal mark, and nothing else goes together."""
        return len(self.kinds) < 2 or self.kinds in ({"whole", "."}, {"whole", ","})


@dataclass
class Cells:
    """Columns of strings that await their type, Series where the file states the type, or `parsed` arrays."""

    columns: dict[str, Column]
    origins: list[Origin]
    unnamed: set[str] = field(default_factory=set)
    gap_words: set[str] = field(default_factory=set)  # Those found among numbers that the file typed.
    sep: str | None = None
    # Columns that mix text with floats, which nbkit wrote as text: their decimal mark is known.
    spelt: set[str] = field(default_factory=set)
    parsed: dict[str, Parsed] = field(default_factory=dict)

    def __len__(self) -> int:
        return sum(len(origin.numbers) for origin in self.origins)

    def with_keys(self, keys: dict[str, str]) -> "Cells":
        """Add the columns that the file's folders stand for, unless it has them itself."""
        for name in [name for name in keys if name not in self.columns]:
            self.columns[name] = pa.chunked_array([pa.repeat(keys[name], len(self))])
        return self

    def place(self, row: int) -> str:
        """Say where `row` is, as in ``line 7 of a.csv``."""
        for origin in self.origins:
            if row < len(origin.numbers):
                return f"{origin.unit} {origin.numbers[row]} of {origin.file}"
            row -= len(origin.numbers)
        raise IndexError(row)


def combine(tables: list[Cells], options: ReadOptions, notes: Notes) -> Cells:
    """Stack the tables of several files, matching columns by name, and leave out empty unnamed columns."""
    drop_empty_unnamed(tables, notes)
    first = tables[0]
    if len(tables) == 1:
        return first
    for table in tables[1:]:
        require_same_columns(first.columns, first.origins[0].file, table.columns, table.origins[0].file)
    if options.decimal is None and len({table.sep for table in tables}) > 1:
        _require_one_meaning_of_commas(tables)
    spelt = {
        name
        for table in tables
        for name, column in table.columns.items()
        if name in table.spelt or (isinstance(column, pd.Series) and _has_fractions(column))
    }
    decimal = options.decimal or "."
    names = list(first.columns)
    columns = {name: _stack([table.columns.pop(name) for table in tables], decimal) for name in names}
    origins = [origin for table in tables for origin in table.origins]
    gap_words = set().union(*(table.gap_words for table in tables))
    for table in tables[1:]:
        for name, parsed in table.parsed.items():
            first.parsed[name] = first.parsed[name].joined(parsed)
    return Cells(columns, origins, gap_words=gap_words, sep=first.sep, spelt=spelt, parsed=first.parsed)


def parsed_unevenly(tables: list[Cells]) -> set[str]:
    """The columns that were parsed in only some of the files, or not alike."""
    names = {name for table in tables for name in table.parsed} if tables[1:] else set()
    uneven = {name for name in names if not all(name in table.parsed for table in tables)}
    joint = {name: reduce(Parsed.joined, (table.parsed[name] for table in tables)) for name in names - uneven}
    return uneven | {name for name, parsed in joint.items() if not parsed.is_uniform}


def as_strings(column: Column, decimal: str = ".") -> pa.ChunkedArray:
    """Write a typed column as text."""
    if not isinstance(column, pd.Series):
        return column
    text = column.astype(TEXT)
    if column.dtype.kind == "f":
        text = text.str.removesuffix(".0").str.replace(".", decimal)
    return strings_of(text.to_numpy(object, na_value=None))


def drop_empty_unnamed(tables: list[Cells], notes: Notes) -> None:
    unnamed = dict.fromkeys(name for table in tables for name in table.columns if name in table.unnamed)
    filled = {
        name
        for table in (tables if unnamed else ())
        for name, column in table.columns.items()
        if name not in table.unnamed or not _is_empty(column)
    }
    empty = [name for name in unnamed if name not in filled]
    for table in tables:
        for name in empty:
            table.columns.pop(name, None)
    if empty:
        notes.add(f"Left out the columns that have no name and no values: {listing(empty)}.")


def _is_empty(column: Column) -> bool:
    if isinstance(column, np.ndarray):
        return bool(column[0] != column[0] and pd.isna(column).all())
    if isinstance(column, pd.Series):
        return bool(column.isna().all())
    trimmed = map(pc.utf8_trim_whitespace, column.chunks)
    return not any(pc.max(pc.binary_length(chunk)).as_py() for chunk in trimmed)


def require_same_columns(wanted: Collection[str], first: str, found: Collection[str], file: str) -> None:
    """Refuse a `file` whose columns differ from those of the `first` one."""
    both = set(wanted).intersection(found)
    missing, extra = ([name for name in names if name not in both] for names in (wanted, found))
    if missing or extra:
        differences = [f"lacks {listing(missing)}"] * bool(missing) + [f"adds {listing(extra)}"] * bool(extra)
        raise InputError(
            f"{file} has other columns than {first}: "
            f"it {' and '.join(differences)}. Load the files one by one, or pass names= or drop=."
        )


def _require_one_meaning_of_commas(tables: list[Cells]) -> None:
    """Files with different separators have different writers, so one's decimal comma says nothing of another."""

    def showing(name: str, pattern: str, has_commas: bool) -> str | None:
        alike = (each for each in tables if (each.sep == ",") == has_commas)
        texts = (each for each in alike if isinstance(each.columns[name], pa.ChunkedArray))
        found = (each for each in texts if pc.any(matching(each.columns[name], pattern)).as_py())
        return next((each.origins[0].file for each in found), None)

    for name in tables[0].columns:
        grouped = showing(name, r"\D?[1-9]\d{0,2},\d{3}", True)
        if grouped and (other := showing(name, r"\D?[\d.]+,(\d\d?|\d{4,})", False)):
            raise InputError(
                f"In column {name!r}, a comma marks decimals in {other}, but may group thousands in {grouped}. "
                "Load the files one by one."
            )


def _has_fractions(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column % 1 > 0).any())


def _stack(parts: list[Any], decimal: str) -> Column:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    if all(isinstance(part, pd.Series) for part in parts):
        filled = [part for part in parts if not _is_empty(part)] or parts
        all_filled = len(filled) == len(parts)
        stacked = pd.concat(filled, ignore_index=True) if all_filled else _with_gaps(parts, filled)
        rounded = stacked.dtype.kind == "f" and any(
            part.dtype.kind in "iu" and rounded_by_floats(part).any() for part in filled
        )
        if not rounded and (stacked.dtype != object or all(part.dtype == object for part in filled)):
            return stacked
    chunks = [chunk for part in parts for chunk in as_strings(part, decimal).chunks]
    text = pa.chunked_array(chunks, pa.string())
    # Each chunk costs every later step some time.
    is_fragmented = len(chunks) > _MOST_CHUNKS + len(text) / _FEWEST_CHUNK_ROWS and text.nbytes < 2**31
    return pa.chunked_array([pa.concat_arrays(chunks)]) if is_fragmented else text


def _with_gaps(parts: list[pd.Series], filled: list[pd.Series]) -> pd.Series:
    """Stack parts of which some are empty, so that those have no say in the type."""
    kept = np.concatenate([np.full(len(part), not _is_empty(part)) for part in parts])
    return pd.concat(filled).set_axis(np.flatnonzero(kept)).reindex(range(len(kept)))
