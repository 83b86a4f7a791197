"""A column of strings as its distinct values, so that the rules look at each value once."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.strings import STRING, joined_bytes, only_where

_PROBED_ROWS = 2000
_SAMPLED_VALUES = 24


@dataclass(frozen=True)
class Distinct:
    """Trimmed values, null where blank, and each row's position among them.

    A column that seldom repeats itself is not worth hashing: it keeps a value for each row, and no `codes`.
    """

    values: pa.Array
    codes: pa.Array | None = None

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Distinct":
        if len(column) > _PROBED_ROWS and len(column[:_PROBED_ROWS].unique()) < _PROBED_ROWS / 4:
            encoded = column.dictionary_encode().combine_chunks()
            values, codes = encoded.dictionary.cast(STRING), encoded.indices
        else:
            values, codes = column.cast(STRING).combine_chunks(), None
        data = joined_bytes(values)
        if not data.isascii():
            values = pc.utf8_trim_whitespace(values)
        elif any(space in data for space in (b" ", b"\t", b"\n", b"\r")):
            values = pc.ascii_trim_whitespace(values)
        return cls(only_where(pc.binary_length(values).cast(pa.bool_()), values), codes)

    @cached_property
    def sample(self) -> list[str]:
        """A few values from all over the column, which suggest the types to try."""
        values = self.values.drop_null() if self.values.null_count else self.values
        if len(values) > _SAMPLED_VALUES:
            values = values.take(np.arange(_SAMPLED_VALUES) * len(values) // _SAMPLED_VALUES)
        return list(values.to_pylist())

    def without(self, words: Iterable[str]) -> tuple["Distinct", set[str]]:
        """Make `words` null, and say which of them occur."""
        if not (words := list(words)):
            return self, set()
        found = pc.is_in(self.values, pa.array(words, STRING))
        if not found.true_count:
            return self, set()
        rest = replace(self, values=only_where(pc.invert(found), self.values))
        return rest, set(self.values.filter(found).unique().to_pylist())

    def spread(self, results: pa.Array) -> pa.Array:
        """Give each row the result for its value."""
        return results if self.codes is None else results.take(self.codes)

    def misfits(self, parsed: pa.Array) -> np.ndarray:
        """The rows that have a value, but none in `parsed`."""
        if parsed.null_count == self.values.null_count:
            return np.array([], int)
        return pc.indices_nonzero(self.spread(pc.and_(parsed.is_null(), self.values.is_valid()))).to_numpy()

    def at(self, row: int) -> str:
        return str(self.values[row if self.codes is None else self.codes[row].as_py()].as_py())
