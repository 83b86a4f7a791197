"""Between raw rows and the matrix of floats that explainers work on."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.blocks import map_columns
from nbkit.data.columns.distributions import Distributions
from nbkit.data.frames import as_rows, require_columns, without_attrs
from nbkit.data.levels.columns import CategoryColumn, NumberColumn, column_for
from nbkit.errors import InputError, counted

# By a column's position, the raw values of each column that holds a category that training did not see.
Unknowns = Mapping[int, np.ndarray]


@dataclass(frozen=True)
class EncodedRows:
    """Encoded rows. `values` and `levels` are transposed: their shape is (columns, rows)."""

    index: pd.Index
    values: np.ndarray
    levels: np.ndarray
    unknown: Unknowns

    def take(self, rows: slice | np.ndarray) -> "EncodedRows":
        """Pick rows by position."""
        unknown = {position: raw[rows] for position, raw in self.unknown.items()}
        return EncodedRows(self.index[rows], self.values[:, rows], self.levels[:, rows], unknown)


class Encoding:
    """The columns of a training table, which together encode and decode rows."""

    def __init__(self, distributions: Distributions) -> None:
        self.distributions = distributions
        self.columns = [column_for(summary) for summary in distributions.columns]
        self.names = pd.Index(distributions.names, tupleize_cols=False)
        self.sizes = [len(column.counts) for column in self.columns]
        # Each level's share of the training rows, column after column, and where each column's levels start.
        self.shares = np.concatenate([column.counts / column.counts.sum() for column in self.columns])
        self.starts = np.cumsum([0, *self.sizes[:-1]])
        self._only_floats = all(
            type(column) is NumberColumn and column.bins.dtype == "float64" for column in self.columns
        )

    def encode(self, rows: Any) -> EncodedRows:
        """Encode a frame, a Series, a dict, a list of dicts, or an array in the columns' order."""
        index, cells = self._cells(rows)
        if not len(index):
            raise InputError("There are no rows to explain.")
        values = np.empty((len(self.columns), len(index)))
        levels = np.empty(values.shape, dtype=np.intp)
        unknown = {}
        for position, (column, raw) in enumerate(zip(self.columns, cells, strict=True)):
            values[position] = column.encode(raw)
            levels[position] = column.levels(values[position])
            if isinstance(column, CategoryColumn) and column.unknown in levels[position]:
                unknown[position] = np.asarray(raw, dtype=object)
        return EncodedRows(index, values, levels, unknown)

    def frame(self, values: np.ndarray, unknown: Unknowns) -> pd.DataFrame:
        """Decode into a raw frame of the training dtypes. Rows with `unknown` categories must come first."""
        if self._only_floats:
            return pd.DataFrame(values.T, columns=self.names, copy=True)
        decoded = self._raw(values, unknown)
        arrays = (pd.Series(raw, dtype=object) if raw.dtype == object else raw for raw in decoded)
        frame = pd.DataFrame(dict(enumerate(arrays)), copy=False)
        frame.columns = self.names.view()
        return frame

    def array(self, values: np.ndarray, unknown: Unknowns) -> np.ndarray:
        """Decode as `frame` does, into an array."""
        if self._only_floats:
            return values.T.copy()
        arrays = self._raw(values, unknown)
        if all(isinstance(raw, np.ndarray) and raw.dtype.kind in "iuf" for raw in arrays):
            return np.stack(arrays, axis=1)
        return self.frame(values, unknown).to_numpy(copy=True)

    def _raw(self, values: np.ndarray, unknown: Unknowns) -> list[Any]:
        return [self.columns[at].decode(floats, unknown.get(at)) for at, floats in enumerate(values.copy())]

    def conditions(self, rows: EncodedRows, chosen: np.ndarray) -> np.ndarray:
        """Spell the condition that each row meets in each of its `chosen` columns."""
        texts = np.empty(chosen.shape, dtype=object)
        if len(chosen) == 1:
            texts[0] = [self.condition(rows, position, 0) for position in chosen[0].tolist()]
            return texts
        for position in np.unique(chosen).tolist():
            at, slots = np.nonzero(chosen == position)
            column = self.columns[position]
            levels, values = rows.levels[position, at], rows.values[position, at]
            # Rows in a level share one text, except those so near a bin's edge that it needs more digits.
            keys = np.where(column.shares_text(levels, values), levels, len(column.counts) + at)
            _, first, same = np.unique(keys, return_index=True, return_inverse=True)
            spelled = [self.condition(rows, position, row) for row in at[first].tolist()]
            texts[at, slots] = np.array(spelled, dtype=object)[same]
        return texts

    def condition(self, rows: EncodedRows, position: int, row: int) -> str:
        """Spell the condition that one row meets in one column."""
        value = rows.unknown[position][row] if position in rows.unknown else float(rows.values[position, row])
        return self.columns[position].condition(int(rows.levels[position, row]), value)

    def _cells(self, rows: Any) -> tuple[pd.Index, Any]:
        """Return the rows' labels, and an array of raw values for each column."""
        names = self.distributions.names
        if _is_one_row(rows):  # Building a frame would take longer than explaining the row.
            cells = rows
            if hasattr(rows, "index"):
                cells = dict(zip(rows.index.tolist(), rows.tolist(), strict=True))
            if len(cells) == len(rows) and all(name in cells for name in names):
                label = getattr(rows, "name", None)
                row = np.fromiter((cells[name] for name in names), dtype=object, count=len(names))
                return _index_of(0 if label is None else label), row[:, None]
        if _is_array(rows):
            table = _positional(rows, len(names))
            return pd.RangeIndex(len(table)), table.T
        frame = as_rows(rows)
        require_columns(frame, names, "The row to explain" if len(frame) == 1 else "The table to explain")
        if len(frame) == 1:
            return frame.index, frame.to_numpy(dtype=object).T[frame.columns.get_indexer(self.names)]
        columns = without_attrs(frame).iloc[:, frame.columns.get_indexer(self.names)]
        return frame.index, map_columns(columns, _raw_values, lambda _, block: list(block))


def _raw_values(name: Hashable, column: pd.Series) -> Any:
    return column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array


def _is_one_row(rows: Any) -> bool:
    if isinstance(rows, Mapping):
        return not any(pd.api.types.is_list_like(value) for value in rows.values())
    return isinstance(rows, pd.Series)


def _index_of(label: Any) -> pd.Index:
    is_number = isinstance(label, int | np.integer) and not isinstance(label, bool)
    return pd.RangeIndex(label, label + 1) if is_number else pd.Index([label])


def _is_array(rows: Any) -> bool:
    return isinstance(rows, np.ndarray | list | tuple) and not (len(rows) and isinstance(rows[0], Mapping))


def _positional(rows: Any, width: int) -> np.ndarray:
    table = np.atleast_2d(rows if isinstance(rows, np.ndarray) else np.array(rows, dtype=object))
    if table.ndim != 2 or table.shape[1] != width:
        raise InputError(
            f"Rows without column names must have the model's {counted(width, 'column')}, in order, "
            f"but their shape is {np.shape(table)}."
        )
    return table
