"""64-bit hashes of cells and rows, alike in every partition, whichever dtype its gaps gave a column."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nbkit.data.columns.values import as_labels, typed

_ODD = np.uint64(0x9E3779B97F4A7C15)
_GAP = np.uint64(0x2545F4914F6CDD1D)


def row_hashes(rows: pd.DataFrame) -> np.ndarray:
    """Hash each row."""
    hashes = np.zeros(len(rows), np.uint64)
    for _, column in rows.items():
        hashes *= _ODD
        hashes += value_hashes(column)
    return hashes


def value_hashes(column: pd.Series) -> np.ndarray:
    """Hash each cell."""
    value_type, column = typed(column)
    if value_type == "date":
        hashes = number_hashes(column.array.as_unit("us").asi8)
    elif value_type != "label":
        hashes = number_hashes(
            (column if isinstance(column.dtype, np.dtype) else column.fillna(column.dtype.type(0))).to_numpy()
        )
    elif isinstance(column.dtype, pd.StringDtype):
        hashes = text_hashes(column.array)
    else:
        codes, labels = as_labels(column)
        hashes = text_hashes([*labels, ""])[codes]
    hashes[column.isna().to_numpy()] = _GAP
    return hashes


def number_hashes(numbers: np.ndarray) -> np.ndarray:
    """Hash numbers by value, so that 3 is 3.0 and -0.0 is 0."""
    floats = np.add(numbers, 0.0, dtype=float)
    bits = floats.view(np.uint64)
    if numbers.dtype.kind in "iu" and (wide := np.abs(floats) >= 2**53).any():
        bits = np.where(wide, numbers.astype(np.uint64), bits)
    return mixed(bits + _ODD)


def text_hashes(texts: Any) -> np.ndarray:
    """Hash strings eight bytes at a time, several times faster than pandas does through Python objects."""
    if not len(texts):
        return np.zeros(0, np.uint64)
    array = pa.array(texts, pa.large_string())
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    _, offset_bytes, content = array.buffers()
    offsets = np.frombuffer(offset_bytes, np.int64, len(array) + 1, array.offset * 8)
    data = np.concatenate(
        [np.frombuffer(content or b"", np.uint8)[offsets[0] : offsets[-1]], np.zeros(8, np.uint8)]
    )
    word_at = np.ndarray(len(data) - 7, "<u8", data, strides=(1,))
    lengths = np.diff(offsets)
    counts = lengths // 8 + 1
    ends = np.cumsum(counts)
    places = np.arange(counts.sum()) - np.repeat(ends - counts, counts)
    words = word_at[np.repeat(offsets[:-1] - offsets[0], counts) + 8 * places]
    words[ends - 1] &= (np.uint64(1) << (8 * (lengths % 8)).astype(np.uint64)) - np.uint64(1)
    sums = np.cumsum(mixed(words + (places.astype(np.uint64) + np.uint64(1)) * _ODD))[ends - 1]
    return mixed(np.diff(sums, prepend=np.uint64(0)) + lengths.astype(np.uint64))


def mixed(bits: np.ndarray) -> np.ndarray:
    """Scramble 64-bit words in place, one to one, with SplitMix64's constants."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    bits ^= bits >> np.uint64(31)
    return bits
