"""Rows of mostly numbers, with no quotes: NumPy finds the cells, and Arrow casts them where they lie.

For long numbers or many columns, that is quicker than Arrow's CSV parser. For text and quotes it would be slower.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from nbkit.data.reading.types.plain import ARROW_TYPES, is_exact, starts_code

_FEED, _RETURN, _POINT = b"\n\r."


def split_numeric_rows(
    data: np.ndarray, sep: str, width: int, numbers: dict[str, list[int]]
) -> list[Any] | None:
    """Return NumPy columns at the positions that `numbers` gives for each kind, and strings at the others.

    Return None unless each line has `width` cells and a number, and each number is plain.
    """
    if not 1 < len(data) < 2**31 or (bounds := _cell_bounds(data, ord(sep), width)) is None:
        return None
    columns: list[Any] = [None] * width
    has_number = np.zeros(len(bounds[0]), bool)
    for kind, positions in numbers.items():
        starts, ends = bounds if len(positions) == width else (each.take(positions, 1) for each in bounds)
        filled = ends > starts
        if (values := _numbers(data, sep, starts, ends, filled, kind)) is None:
            return None
        has_number |= filled.all() or filled.any(axis=1)
        for position, column in zip(positions, values, strict=True):
            columns[position] = column
    rows = pa.array(np.arange(0, 2 * len(has_number), 2))
    for position in (position for position, column in enumerate(columns) if column is None):
        cells = _in_place(data, bounds[0][:, position], bounds[1][:, position])
        columns[position] = pa.chunked_array([cells.take(rows)])
    return columns if has_number.all() else None


def _cell_bounds(data: np.ndarray, sep: int, width: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Where each cell starts and ends, by row and column, if all lines have that width and end in LF or CRLF."""
    is_end = data == _FEED
    rows = np.count_nonzero(is_end[:-1]) + 1
    is_end |= data == sep
    ends = np.flatnonzero(is_end)
    ends = ends if data[-1] == _FEED else np.append(ends, len(data))
    if len(ends) != rows * width or (data[ends[width - 1 : -1 : width]] != _FEED).any():
        return None
    starts = np.empty_like(ends)
    starts[0] = 0
    np.add(ends[:-1], 1, out=starts[1:])
    if returns := np.count_nonzero(np.equal(data, _RETURN, out=is_end)):
        line_ends = ends[width - 1 :: width]
        has_return = is_end[line_ends - 1]
        if np.count_nonzero(has_return) < returns:
            return None
        line_ends -= has_return
    return starts.reshape(rows, width), ends.reshape(rows, width)


def _numbers(
    data: np.ndarray, sep: str, starts: np.ndarray, ends: np.ndarray, filled: np.ndarray, kind: str
) -> list[np.ndarray] | None:
    if starts_code(data.take(starts, mode="clip"), data[1:].take(starts, mode="clip"), sep).any():
        return None
    if kind == ",":  # The comma and the point differ in one bit, and change places.
        data = data ^ (((data | 2) == _POINT) * np.uint8(2))
    valid = np.packbits(filled.astype("<u2").view(np.uint8), bitorder="little")  # Every other bit is 0.
    try:
        parsed = _in_place(data, starts, ends, valid).cast(ARROW_TYPES[kind])
    except pa.ArrowInvalid:
        return None
    slots = np.frombuffer(parsed.buffers()[1], np.int64 if kind == "whole" else np.float64, len(parsed))
    values = slots[::2].reshape(filled.shape).T.copy()
    gaps = np.flatnonzero([] if filled.all() else ~filled.T)
    values.put(gaps, 0)
    if not is_exact(values):
        return None
    if not len(gaps):
        return list(values)
    floats = values.astype(float, copy=False)
    floats.put(gaps, np.nan)
    has_gaps = np.bincount(gaps // len(filled), minlength=len(values))
    return [(floats if has else values)[at] for at, has in enumerate(has_gaps)]


def _in_place(
    data: np.ndarray, starts: np.ndarray, ends: np.ndarray, valid: np.ndarray | None = None
) -> pa.StringArray:
    """Strings that share `data`: each cell is followed by what lies between it and the next."""
    offsets = np.empty(2 * starts.size + 1, np.int32)
    offsets[:-1:2], offsets[1::2], offsets[-1] = starts.ravel(), ends.ravel(), len(data)
    buffers = [None if valid is None else pa.py_buffer(valid), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), 2 * starts.size, buffers)
