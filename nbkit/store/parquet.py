"""Frames as Parquet files that any tool can read, and that come back exactly as they were.

Parquet alone loses unused categories, labels that are not text, the unit of a time and more, so the file's
metadata holds a layout that restores them.
"""

import json
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pandas.tseries.frequencies import to_offset

from nbkit.compat.pandas import dtype_name, dtype_named
from nbkit.errors import listing
from nbkit.files import check_format_version
from nbkit.fingerprints import fingerprint
from nbkit.store.database import Content
from nbkit.typed_json import Unstorable, from_json, to_json

_FORMAT = 1
Layout = dict[str, Any]


def frame_to_parquet(frame: pd.DataFrame) -> bytes:
    """Write the values and labels of `frame`. Equal frames give equal bytes."""
    frame = pd.DataFrame(frame, copy=False)
    columns = [(label, column.array) for label, column in frame.items()]
    index = _index_layout(frame.index, inline=False)
    levels = [frame.index.get_level_values(number) for number in range(len(index.get("levels", ())))]
    columns += [("index" if level.name is None else level.name, level.array) for level in levels]
    stored = [_checked_column(label, values) for label, values in columns]
    layout = {
        "format": _FORMAT,
        "index": index,
        "columns": _index_layout(frame.columns, inline=True),
        "fields": [field for _, field in stored],
    }
    try:  # What is reported as saved must open.
        _index(json.loads(json.dumps(layout["columns"])), [])
    except (ValueError, TypeError) as error:
        raise Unstorable(f"its column labels would not come back as they are ({error})") from error
    names = _distinct([str(label) for label, _ in columns])
    table = pa.table([array for array, _ in stored], names, metadata={"nbkit": json.dumps(layout)})
    repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
    sink = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), sink, use_dictionary=repeating)
    return sink.getvalue().to_pybytes()


def frame_from_parquet(content: Content) -> pd.DataFrame:
    """Undo `frame_to_parquet`."""
    table = pq.ParquetFile(pa.BufferReader(content)).read()
    layout = json.loads(table.schema.metadata[b"nbkit"])
    check_format_version(layout["format"], _FORMAT, "This table")
    arrays = [_from_arrow(*pair) for pair in zip(table.columns, layout["fields"], strict=True)]
    labels = _index(layout["columns"], [])
    index = _index(layout["index"], arrays[len(labels) :])
    # As Series, so that pandas infers no other type for a column of objects.
    columns = {n: pd.Series(a, dtype=a.dtype, copy=False) for n, a in enumerate(arrays[: len(labels)])}
    frame = pd.DataFrame(columns, index=pd.RangeIndex(len(index)), copy=False)
    frame.index, frame.columns = index, labels
    return frame


def _distinct(names: list[str]) -> list[str]:
    taken: dict[str, None] = {}
    for position, name in enumerate(names):
        name = name.encode(errors="replace").decode()
        while name in taken:
            name = f"{name}_{position}"
        taken[name] = None
    return list(taken)


def _checked_column(label: object, values: Any) -> tuple[Any, Layout]:
    try:
        array, field = _to_arrow(values)
        restored = _from_arrow(pa.chunked_array(array), field)
        is_number = values.dtype.kind in "biuf"
        if not is_number and fingerprint(pd.array(restored, restored.dtype)) != fingerprint(values):
            raise Unstorable(f"its type, {values.dtype}, would not come back as it is")
    except (ValueError, TypeError, NotImplementedError) as error:
        raise Unstorable(f"in the column {listing([label])}, {error}") from error
    return array, field


def _to_arrow(values: Any) -> tuple[Any, Layout]:
    if isinstance(values, pd.arrays.NumpyExtensionArray) and not isinstance(values.dtype, pd.StringDtype):
        values = np.asarray(values)
    dtype = values.dtype
    field = {"dtype": _dtype_layout(dtype)}
    if isinstance(dtype, pd.CategoricalDtype):
        if pd.api.types.infer_dtype(dtype.categories) == "string":
            return pa.array(values).cast(pa.large_string()), {**field, "as": "labels"}
        return pa.array(values.codes), {**field, "as": "codes"}
    if isinstance(dtype, pd.SparseDtype):
        return pa.array(np.asarray(values)), {**field, "as": "values"}
    if isinstance(dtype, pd.PeriodDtype):
        return pa.array(values.asi8), {**field, "as": "ordinals"}
    if isinstance(dtype, pd.IntervalDtype) or (isinstance(dtype, np.dtype) and dtype.kind in "Oc"):
        return _objects_to_arrow(np.asarray(values, dtype=object), field)
    return pa.array(values), {**field, "as": "values"}


def _objects_to_arrow(cells: np.ndarray, field: Layout) -> tuple[pa.Array, Layout]:
    if pd.api.types.infer_dtype(cells, skipna=True) == "string":
        gaps = {type(gap): gap for gap in cells[pd.isna(cells)]}
        if len(gaps) <= 1:
            gap = to_json(next(iter(gaps.values()), None))
            return pa.array(cells, pa.large_string(), from_pandas=True), {**field, "as": "text", "gap": gap}
    return pa.array([json.dumps(to_json(cell)) for cell in cells], pa.large_string()), {**field, "as": "json"}


def _from_arrow(column: pa.ChunkedArray, field: Layout) -> Any:
    dtype = _dtype(field["dtype"])
    match field["as"]:
        case "labels":
            codes = pc.index_in(column, pa.array(list(dtype.categories), column.type))
            return pd.Categorical.from_codes(codes.fill_null(-1).to_numpy().copy(), dtype=dtype)
        case "codes":
            return pd.Categorical.from_codes(column.to_numpy().copy(), dtype=dtype)
        case "ordinals":
            return pd.arrays.PeriodArray(column.to_numpy().copy(), dtype=dtype)
        case "text":
            cells = column.to_numpy().astype(object)
            cells[column.is_null().to_numpy()] = from_json(field["gap"])
            return cells
        case "json":
            items = (from_json(json.loads(text)) for text in column.to_pylist())
            return _cast(np.fromiter(items, object, len(column)), dtype)
    if isinstance(dtype, pd.ArrowDtype):
        return pd.arrays.ArrowExtensionArray(column.cast(dtype.pyarrow_dtype))
    if hasattr(dtype, "__from_arrow__"):
        return dtype.__from_arrow__(column).copy()
    if column.num_chunks == 1 and len(column) and dtype.kind in "iuf" and isinstance(dtype, np.dtype):
        # to_numpy would return a read-only array, which `_cast` must copy. Arrow's buffer is writable.
        chunk = column.chunk(0)
        view = np.frombuffer(chunk.buffers()[1], dtype, len(chunk), chunk.offset * dtype.itemsize)
        return _cast(view, dtype)
    return _cast(column.to_numpy(), dtype)


def _cast(array: np.ndarray, dtype: Any) -> Any:
    """Give `array` its type, in memory that the caller may write to."""
    if isinstance(dtype, np.dtype):
        return array.astype(dtype, copy=not array.flags.writeable)
    return pd.array(array, dtype=dtype)


def _dtype_layout(dtype: Any) -> Any:
    if isinstance(dtype, pd.CategoricalDtype):
        return {"categories": _index_layout(dtype.categories, inline=True), "ordered": dtype.ordered}
    if isinstance(dtype, pd.ArrowDtype):
        return {"arrow": pa.schema([("values", dtype.pyarrow_dtype)]).serialize().to_pybytes().hex()}
    if isinstance(dtype, pd.SparseDtype):
        return {"sparse": str(dtype.subtype), "fill": to_json(dtype.fill_value)}
    return "string[python]" if dtype == pd.StringDtype("python") else dtype_name(dtype)


def _dtype(layout: Any) -> Any:
    if isinstance(layout, str):
        return dtype_named(layout)
    if "categories" in layout:
        return pd.CategoricalDtype(_index(layout["categories"], []), layout["ordered"])
    if "arrow" in layout:
        return pd.ArrowDtype(pa.ipc.read_schema(pa.py_buffer(bytes.fromhex(layout["arrow"]))).field(0).type)
    return pd.SparseDtype(layout["sparse"], from_json(layout["fill"]))


def _index_layout(index: pd.Index, inline: bool) -> Layout:
    """Describe an index. Its values go in the layout if `inline`, and otherwise in columns of the file."""
    names = to_json(list(index.names))
    if isinstance(index, pd.RangeIndex):
        return {"names": names, "range": [index.start, index.stop, index.step]}
    levels = [index.get_level_values(number) for number in range(index.nlevels)]
    stored = [[_dtype_layout(level.dtype), to_json(level.tolist())] if inline else None for level in levels]
    multiple = isinstance(index, pd.MultiIndex)
    return {"names": names, "multiple": multiple, "frequency": _frequency(index), "levels": stored}


def _frequency(index: pd.Index) -> str | None:
    """The name of the index's frequency, if it can be rebuilt from that. Business days with holidays cannot."""
    if isinstance(index, pd.DatetimeIndex | pd.TimedeltaIndex) and index.freq is not None:
        with suppress(ValueError):
            return index.freqstr if to_offset(index.freqstr) == index.freq else None
    return None


def _index(layout: Layout, arrays: list[Any]) -> pd.Index:
    names = from_json(layout["names"])
    if "range" in layout:
        return pd.RangeIndex(*layout["range"], name=names[0])
    typed = [(array.dtype, array) for array in arrays]
    typed = typed or [(_dtype(dtype), from_json(values)) for dtype, values in layout["levels"]]
    levels = [pd.Index(values, dtype=dtype, tupleize_cols=False) for dtype, values in typed]
    if layout["multiple"]:
        return pd.MultiIndex.from_arrays(levels, names=names)
    index = type(levels[0])(levels[0], freq=layout["frequency"]) if layout["frequency"] else levels[0]
    index.name = names[0]
    return index
