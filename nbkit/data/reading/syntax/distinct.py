"""A column of strings made ready for the rules: trimmed, with nulls for gaps, each value once if that pays."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.syntax.strings import Strings, offsets_and_bytes, with_nulls

_PROBED_ROWS = 5000
_SAMPLED_VALUES = 16
_PADDING = " \t\r\n\0\u00a0\u2009\u200b\u202f\u3000\ufeff"
_PADDING_STARTS = {character.encode()[0] for character in _PADDING}
_PADDING_ENDS = {character.encode()[-1] for character in _PADDING}


@dataclass(frozen=True)
class Distinct:
    """A column's values, and with `codes` each row's position among them. Without, there is a value per row."""

    values: Strings
    starts: bytes  # The first byte of every value, and the last: most searches end after a look at these.
    ends: bytes
    codes: pa.ChunkedArray | None = None

    @classmethod
    def of(cls, column: Strings) -> "Distinct":
        chunks, starts, ends = [], [], []
        for chunk in column.chunks:
            filled, first, last = _edges(chunk)
            if any(byte in first for byte in _PADDING_STARTS) or any(byte in last for byte in _PADDING_ENDS):
                chunk = pc.utf8_trim(chunk, _PADDING)
                filled, first, last = _edges(chunk)
            chunks.append(chunk if filled is None else with_nulls(chunk, filled))
            starts.append(first)
            ends.append(last)
        return cls(pa.chunked_array(chunks, pa.string()), b"".join(starts), b"".join(ends))

    def deduplicated(self) -> "Distinct":
        """Keep each value once, if the column is long and repeats itself."""
        if len(self.values) < _PROBED_ROWS or len(self.values[:_PROBED_ROWS].unique()) > _PROBED_ROWS / 2:
            return self
        encoded = self.values.dictionary_encode()
        codes = pa.chunked_array([chunk.indices for chunk in encoded.chunks])
        return replace(Distinct.of(pa.chunked_array([encoded.chunks[-1].dictionary])), codes=codes)

    @cached_property
    def sample(self) -> list[str]:
        """A few values from all over the column, which suggest the types to try."""
        values, count = self.values, len(self.values) - self.values.null_count
        picks = min(count, _SAMPLED_VALUES)
        rows = np.arange(picks) * count // max(picks, 1)
        if values.null_count:
            rows = np.flatnonzero(values.is_valid())[rows]
        if values.num_chunks == 1:
            return list(values.take(rows).to_pylist())
        return [values[row].as_py() for row in rows.tolist()]  # `take` would join the chunks first.

    def without(self, words: Iterable[str]) -> tuple["Distinct", set[str]]:
        """Make `words` null, and say which of them occur."""
        spelled = [word.encode() for word in words if word]
        ends = {end for end in {word[-1] for word in spelled} if end in self.ends}
        if not (possible := [word for word in spelled if word[-1] in ends and word[0] in self.starts]):
            return self, set()
        first, last = np.frombuffer(self.starts, np.uint8), np.frombuffer(self.ends, np.uint8)
        kept, found = np.ones(len(first), bool), set()
        for word in (word.decode() for word in possible if ((first == word[0]) & (last == word[-1])).any()):
            if pc.any(is_word := pc.equal(self.values, word)).as_py():
                found.add(word)
                kept &= ~is_word.combine_chunks().fill_null(False).to_numpy(zero_copy_only=False)
        if not found:
            return self, found
        masks = np.split(kept, np.cumsum(list(map(len, self.values.chunks))))
        return replace(self, values=pa.chunked_array(map(with_nulls, self.values.chunks, masks))), found

    def spread(self, results: pa.ChunkedArray) -> pa.ChunkedArray:
        """Give each row the result for its value."""
        return results if self.codes is None else results.take(self.codes)

    def misfits(self, parsed: pa.ChunkedArray) -> np.ndarray:
        """The rows that have a value, but none in `parsed`."""
        if parsed.null_count == self.values.null_count:
            return np.array([], int)
        return np.flatnonzero(self.spread(pc.and_(parsed.is_null(), self.values.is_valid())).fill_null(False))

    def at(self, row: int) -> str:
        return str(self.values[row if self.codes is None else self.codes[row].as_py()].as_py())


def _edges(chunk: pa.StringArray) -> tuple[np.ndarray | None, bytes, bytes]:
    """Which values are filled (None if all), and their first and last bytes, or a neighbour's if empty."""
    offsets, data = offsets_and_bytes(chunk)
    positions = offsets.astype(np.intp)
    filled = offsets[1:] > offsets[:-1]
    first = data.take(positions[:-1], mode="clip").tobytes()
    positions -= 1
    return None if filled.all() else filled, first, data.take(positions[1:], mode="clip").tobytes()
