"""Quick operations on Arrow string arrays."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

STRING = pa.large_string()
NULL = pa.scalar(None, STRING)


def joined_bytes(values: pa.Array) -> bytes:
    """All the values of a `large_string` array end to end. Searching these is far quicker than a regex."""
    _, offsets, data = values.buffers()
    if data is None or not len(values):
        return b""
    bounds = np.frombuffer(offsets, np.int64, len(values) + 1, values.offset * 8)
    return data[int(bounds[0]) : int(bounds[-1])].to_pybytes()


def matching(values: pa.Array, pattern: str) -> pa.Array:
    """Whether each whole value matches `pattern`."""
    return pc.match_substring_regex(values, f"^(?:{pattern})$")


def only_where(mask: pa.Array, values: pa.Array) -> pa.Array:
    """Make null the values outside `mask`."""
    return values if pc.all(mask).as_py() else pc.if_else(mask, values, pa.scalar(None, values.type))


def python_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a pattern so that Python reads it as Arrow does."""
    return re.compile(pattern, re.ASCII)
