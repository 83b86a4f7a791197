"""Checks and conversions for the tables, rows and column names that users pass in."""

import sys
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import with_usual_text
from nbkit.errors import InputError, counted, listing, suggestion, unknown


def is_lazy(data: object) -> bool:
    """Say whether `data` is a dask frame, without importing dask."""
    return isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ()))


def as_pandas(data: Any) -> Any:
    """Convert another library's table, such as a Polars frame or an Arrow table. Anything else stays as it is.

    Its columns get the types that `load` would give them from a Parquet file.
    """
    if isinstance(data, pd.DataFrame | pd.Series | np.ndarray | dict | None) or is_lazy(data):
        return data
    import narwhals
    import pyarrow as pa

    from nbkit.data.reading.formats.columnar import series_of

    table = pa.table(data) if isinstance(data, pa.RecordBatch) else data
    if not isinstance(table, pa.Table):
        frame = narwhals.from_native(data, pass_through=True)
        frame = frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame
        if not isinstance(frame, narwhals.DataFrame):
            return data
        table = frame.to_arrow()
    # pandas stores an unnamed index under such a name. It would give away the order of the rows.
    kept = [at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")]
    columns = {at: series_of(table.column(at), None).array for at in kept}
    names = [table.column_names[at] for at in kept]
    frame = pd.DataFrame(columns, pd.RangeIndex(table.num_rows), copy=False)
    return with_usual_text(frame).set_axis(names, axis=1)


def as_series(values: Any) -> pd.Series:
    """Return a Series for any library's column, an array or a list."""
    if isinstance(values, pd.Series | pd.Index | np.ndarray | list):
        return pd.Series(values)
    import narwhals
    import pyarrow as pa

    values = pa.chunked_array([values]) if isinstance(values, pa.Array) else values
    column = narwhals.from_native(values, series_only=True, pass_through=True)
    if not isinstance(column, narwhals.Series):
        return pd.Series(values)
    return as_pandas(column.to_frame().to_native()).iloc[:, 0].rename(column.name or None)


def numbered(array: np.ndarray) -> pd.DataFrame:
    """Make a frame of an array, with columns named ``x0``, ``x1``, … as in scikit-learn."""
    if array.ndim != 2:
        raise InputError(f"An array must have rows and columns, but this one has the shape {array.shape}.")
    return pd.DataFrame(array).add_prefix("x").infer_objects()


def require_frame(data: object) -> pd.DataFrame:
    """Return a table as a pandas frame, if it has rows and columns of unique names."""
    _refuse_lazy(data := as_pandas(data))
    if not isinstance(data, pd.DataFrame):
        is_path = isinstance(data, str) or hasattr(data, "__fspath__")
        fix = "Read the file with nk.load(...) first." if is_path else "Wrap it in pandas.DataFrame(...)."
        raise InputError(f"Expected a pandas, Polars or Arrow table, but got {type(data).__name__}. {fix}")
    if data.empty:
        raise InputError(f"The table has no {'columns' if len(data) else 'rows'}.")
    return _uniquely_named(data)


def require_column(data: pd.DataFrame, name: Any, role: str = "column") -> pd.Series:
    """Return the column called `name`, or raise an error that names the nearest one."""
    if not pd.api.types.is_hashable(name):
        raise InputError(f"The {role} must be the name of one column, not a {type(name).__name__}.")
    if name not in data.columns or not isinstance(column := data[name], pd.Series):
        raise unknown(role, name, data.columns)
    return column


def column_names(data: pd.DataFrame) -> list[Hashable]:
    """The same as ``list(data)``, which takes a microsecond for each name that Arrow holds."""
    return data.columns.to_numpy(dtype=object).tolist()


def require_columns(data: pd.DataFrame, names: Iterable[Hashable], what: str = "The table") -> None:
    """Raise an error that lists those of the training table's `names` that `data` lacks."""
    wanted, present = list(names), set(column_names(data))
    if not present.issuperset(wanted):
        absent = [name for name in wanted if name not in present]
        extra = present.difference(wanted)
        hint = suggestion(absent[0], [name for name in data.columns if name in extra])
        fix = hint if hint.startswith("Did") else f"It has {listing(data.columns) or 'no columns'}."
        lacks = counted(len(absent), "column")
        raise InputError(f"{what} lacks {lacks} of the training table: {listing(absent)}. {fix}")


def as_rows(rows: object) -> pd.DataFrame:
    """Return a frame for a frame, one row (a Series or a dict), a dict of columns or a list of dicts.

    >>> as_rows({"age": 39, "plan": "basic"}).shape
    (1, 2)
    """
    _refuse_lazy(rows := as_pandas(rows))
    if isinstance(rows, pd.DataFrame):
        return _uniquely_named(rows)
    if isinstance(rows, pd.Series):
        label = 0 if rows.name is None else rows.name
        return _uniquely_named(pd.DataFrame([rows.tolist()], index=[label], columns=rows.index))
    if isinstance(rows, Mapping):
        if not any(pd.api.types.is_list_like(value) for value in rows.values()):
            return pd.DataFrame([list(rows.values())], columns=pd.Index(list(rows), tupleize_cols=False))
        try:
            return pd.DataFrame(dict(rows))
        except ValueError as error:
            raise InputError(f"The dict is neither one row nor columns of one length: {error}.") from error
    if isinstance(rows, list | tuple) and rows and all(isinstance(row, Mapping) for row in rows):
        return pd.DataFrame(list(rows))
    raise InputError(
        f"Expected a DataFrame, or one row as a Series or a dict, but got {type(rows).__name__}."
    )


def without_attrs(data: pd.DataFrame) -> pd.DataFrame:
    """Return a view without the load notes, which pandas would copy for each column that is taken out."""
    return pd.DataFrame(data) if data.attrs else data


def group_labels(data: pd.DataFrame, groups: Any) -> np.ndarray | None:
    """Number each row's group, in the sorted order of the groups. `groups` is a column's name or an array."""
    if groups is None:
        return None
    if pd.api.types.is_hashable(groups) and (groups in data.columns or not pd.api.types.is_list_like(groups)):
        groups = require_column(data, groups, "groups column")
    elif np.ndim(groups) != 1 or len(groups) != len(data):
        raise InputError(f"groups must be a column's name, or one label for each of the {len(data):,} rows.")
    elif isinstance(groups, pd.Series) and groups.index.is_unique and data.index.isin(groups.index).all():
        groups = groups.reindex(data.index)
    codes = pd.factorize(pd.Series(groups), sort=True)[0]
    if gaps := int((codes < 0).sum()):
        raise InputError(f"The group is missing in {counted(gaps, 'row')}. Fill it, or drop those rows.")
    return codes


def _refuse_lazy(data: object) -> None:
    if is_lazy(data):
        raise InputError(
            "This needs rows in memory, and the table is lazy. Sample it first, as in "
            "data.sample(frac=0.01, random_state=0).compute()."
        )


def _uniquely_named(data: pd.DataFrame) -> pd.DataFrame:
    if not data.columns.is_unique:
        repeated = data.columns[data.columns.duplicated()].unique()
        raise InputError(f"More than one column is called {listing(repeated)}. Rename or drop the copies.")
    return data
