"""Quick operations on columns of Arrow strings. Looking at their bytes is far quicker than any regex."""

import re
from collections.abc import Iterable, Iterator
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Strings: TypeAlias = pa.ChunkedArray

_TILE_BYTES = 1 << 19


def strings_of(values: Iterable[str | bytes | None]) -> Strings:
    array = pa.array(values, pa.string())
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def offsets_and_bytes(chunk: pa.StringArray) -> tuple[np.ndarray, np.ndarray]:
    """Where each value starts, then where the last ends; and the bytes that those offsets count, never empty."""
    _, offsets, data = chunk.buffers()
    if not len(chunk) or data is None or not data.size:
        return np.zeros(len(chunk) + 1, np.int32), np.zeros(1, np.uint8)
    return np.frombuffer(offsets, np.int32, len(chunk) + 1, chunk.offset * 4), np.frombuffer(data, np.uint8)


def tiles(data: np.ndarray, overlap: int = 0) -> Iterator[tuple[int, np.ndarray]]:
    """Runs of `data` with their offsets, so short that what is computed from one stays in the cache."""
    for start in range(0, len(data), _TILE_BYTES):
        yield start, data[start : start + _TILE_BYTES + overlap]


def holds_any(values: Strings, characters: str) -> bool:
    """Whether any of `characters` occurs anywhere in `values`."""
    wanted = [character.encode() for character in characters]

    def found(strings: Strings) -> bool:
        # One byte is found many times faster than several.
        chunks = map(bytes, _used_bytes(strings))
        return any(sign[0] in data and sign in data for data in chunks for sign in wanted)

    # A value that was made null still has its bytes.
    return found(values) and (not values.null_count or found(values.drop_null()))


def holds_line_breaks(values: Strings) -> bool:
    return any(data.min(initial=255) <= ord("\r") for data in _used_bytes(values)) and holds_any(
        values, "\r\n"
    )


def is_ascii(values: Strings) -> bool:
    return all(data.max(initial=0) < 128 for data in _used_bytes(values))


def matching(values: Strings, pattern: str) -> pa.ChunkedArray:
    """Whether each whole value matches `pattern`."""
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def only_where(mask: pa.ChunkedArray, values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Make null the values outside `mask`."""
    return pc.if_else(mask, values, pa.scalar(None, values.type)) if pc.all(mask).as_py() is False else values


def with_nulls(chunk: pa.StringArray, valid: np.ndarray) -> pa.StringArray:
    """Make null the values outside `valid`, without copying the rest."""
    if chunk.null_count:
        valid = valid & chunk.is_valid().to_numpy(zero_copy_only=False)
    bitmap = np.packbits(np.concatenate([np.zeros(chunk.offset, bool), valid]), bitorder="little")
    buffers = [pa.py_buffer(bitmap), *chunk.buffers()[1:]]
    return pa.Array.from_buffers(chunk.type, len(chunk), buffers, offset=chunk.offset)


def try_cast(values: Strings, kind: pa.DataType) -> pa.ChunkedArray | None:
    """Cast every value, or return None."""
    try:
        values[:16].cast(kind)  # Each failure is slow, so a hopeless cast should meet few.
        return values.cast(kind)
    except pa.ArrowInvalid:
        return None


def python_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a pattern so that Python reads it as Arrow does."""
    return re.compile(pattern, re.ASCII)


def _used_bytes(values: Strings) -> Iterable[np.ndarray]:
    return (data[offsets[0] : offsets[-1]] for offsets, data in map(offsets_and_bytes, values.chunks))
