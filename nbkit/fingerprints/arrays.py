"""Arrays and sparse matrices, by their values: neither strides, byte order nor padding count."""

import hashlib
from typing import Any

import numpy as np

_BLOCK_BYTES = 1 << 19  # A copy this small stays in the processor's cache.


def array_content(array: np.ndarray) -> object:
    """The type, the shape and a digest of the values."""
    if array.dtype.names:
        return array.shape, [(name, array_content(array[name])) for name in array.dtype.names]
    if array.dtype.kind in "OT":
        return str(array.dtype), array.shape, array.ravel().tolist()
    native = array.dtype.newbyteorder("=")
    digest = hashlib.sha256()
    rows = np.atleast_1d(array)
    step = max(1, _BLOCK_BYTES * len(rows) // max(1, rows.nbytes))
    for start in range(0, len(rows) if rows.nbytes else 0, step):
        block = np.ascontiguousarray(rows[start : start + step], dtype=native)
        if native.kind == "f" and np.isnan(block.min()):
            block = np.where(np.isnan(block), native.type("nan"), block)  # NaN has many bit patterns.
        digest.update(block.reshape(-1).view(np.uint8).data)
    return native.str, array.shape, digest.digest()


def sparse_content(matrix: Any) -> object:
    """The stored entries. A stored zero counts, because XGBoost reads an absent one as missing."""
    rows = matrix.tocsr()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    positions = [array_content(part.astype(np.int64, copy=False)) for part in (rows.indptr, rows.indices)]
    return type(matrix).__name__, matrix.shape, positions, array_content(rows.data)
