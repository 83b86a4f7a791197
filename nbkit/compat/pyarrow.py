"""What PyArrow 18 lacks."""

import pyarrow as pa


def with_signed_codes(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Polars numbers its categories with unsigned integers, which PyArrow 18 cannot hand to pandas."""
    kind = column.type
    is_signed = pa.types.is_signed_integer(kind.index_type)
    return column if is_signed else column.cast(pa.dictionary(pa.int32(), kind.value_type, kind.ordered))
