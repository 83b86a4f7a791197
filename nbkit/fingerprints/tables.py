"""pandas objects, by their labels, types and values: neither blocks nor Arrow chunks count."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nbkit.compat.pandas import dtype_name
from nbkit.fingerprints.arrays import array_content
from nbkit.reads import ORIGIN

PANDAS_TYPES = (pd.DataFrame, pd.Series, pd.Index, pd.api.extensions.ExtensionArray)
_ROWS_WORTH_THREADS = 100_000
_THREADS = 4
_MASKED = (pd.arrays.IntegerArray, pd.arrays.FloatingArray, pd.arrays.BooleanArray)


def pandas_content(value: Any) -> object:
    """What a frame, a Series, an index or a pandas array holds."""
    if isinstance(value, pd.Index):
        return "index", _index(value)
    if isinstance(value, pd.api.extensions.ExtensionArray):
        return "array", _values(value)
    # A subclass, such as a frame with a geometry, lists its own attributes in _metadata.
    subclass = None if type(value) in (pd.DataFrame, pd.Series) else type(value)
    attrs = {key: each for key, each in value.attrs.items() if key != ORIGIN}
    extras = subclass, [getattr(value, name, None) for name in value._metadata], attrs
    if isinstance(value, pd.Series):
        return "series", extras, _index(value.index), _values(value.array)
    bare = pd.DataFrame(value, copy=False)  # Without attrs, which pandas would copy for each column.
    arrays = [column.array for _, column in bare.items()]
    if len(value) < _ROWS_WORTH_THREADS:
        columns = list(map(_values, arrays))
    else:
        with ThreadPoolExecutor(min(_THREADS, os.cpu_count() or 1)) as pool:  # hashlib releases the GIL.
            columns = list(pool.map(_values, arrays))
    return "frame", extras, _index(value.index), _index(value.columns), columns


def _index(index: pd.Index) -> object:
    if isinstance(index, pd.MultiIndex):
        levels = map(index.get_level_values, range(index.nlevels))
        return "levels", [(level.name, _values(level.array)) for level in levels]
    if index.dtype == np.int64 and len(index) > 1:
        first, step = int(index[0]), int(index[1]) - int(index[0])
        if isinstance(index, pd.RangeIndex) or (np.diff(index.to_numpy()) == step).all():
            return index.name, "range", first, step, len(index)
    return index.name, getattr(index, "freqstr", None), _values(index.array)


def _values(values: Any) -> object:
    dtype = values.dtype
    if isinstance(dtype, pd.StringDtype):
        return dtype_name(dtype), _strings(values)
    if isinstance(dtype, pd.CategoricalDtype):
        return "category", dtype.ordered, _index(dtype.categories), array_content(values.codes)
    if isinstance(dtype, pd.ArrowDtype):
        return str(dtype), _arrow(values.__arrow_array__())
    if isinstance(values, _MASKED):
        filled = values.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return str(dtype), array_content(values.isna()), array_content(filled)
    if isinstance(dtype, pd.DatetimeTZDtype | pd.PeriodDtype):
        return str(dtype), array_content(values.asi8)
    if isinstance(dtype, pd.IntervalDtype):
        return str(dtype), _index(values.left), _index(values.right)
    array = np.asarray(values)
    return str(dtype), _objects(array) if array.dtype == object else array_content(array)


def _objects(array: np.ndarray) -> object:
    if pd.api.types.infer_dtype(array, skipna=True) != "string":
        return array.tolist()
    return _strings(array), array[pd.isna(array)].tolist()  # None and NaN are different gaps.


def _strings(values: Any) -> object:
    try:
        text = pa.array(values, from_pandas=True)
    except (UnicodeError, pa.ArrowException):  # Arrow holds no lone surrogates.
        return list(values)
    return _text(text.chunks if isinstance(text, pa.ChunkedArray) else [text])


def _arrow(column: pa.ChunkedArray) -> object:
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return _text(column.chunks)
    if pa.types.is_primitive(column.type):
        return array_content(column.is_null().to_numpy()), array_content(column.drop_null().to_numpy())
    return column.to_pylist()


def _text(chunks: list[pa.Array]) -> tuple[bytes, bytes]:
    """Digest the lengths (-1 for a gap) and the characters as two streams, which chunks do not show in."""
    lengths, characters = hashlib.sha256(), hashlib.sha256()
    for chunk in filter(len, chunks):
        filled = chunk.cast(pa.large_string())
        if chunk.null_count:
            filled = filled.fill_null("")  # The slot of a gap may hold leftover characters.
        _, offset_buffer, data = filled.buffers()
        offsets = np.frombuffer(offset_buffer, np.int64, len(filled) + 1, filled.offset * 8)
        sizes = np.diff(offsets).astype(np.int32)
        if chunk.null_count:
            sizes[chunk.is_null().to_numpy(zero_copy_only=False)] = -1
        lengths.update(sizes.data)
        characters.update(memoryview(data or b"")[offsets[0] : offsets[-1]])
    return lengths.digest(), characters.digest()
