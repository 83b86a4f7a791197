"""From texts to TF-IDF vectors, over the hashes of those terms that enough rows hold."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer

from nbkit.data.columns.words import LEAST_ROWS, LONGEST_TEXT, words_of
from nbkit.preparation.encoders.text.memo import Memo

# So many buckets that a rare term next to never shares one with a common term.
_BUCKETS = 2**31 - 1
_CHARACTERS_AT_ONCE = 2_000_000
_MOST_SPELT_WORDS = 32
_ENTRY_BYTES = 200
_HASHED: Memo[bytes] = Memo(48 << 20)


def terms_of(text: str, short: bool) -> list[str]:
    """Return the words and their pairs. Among `short` texts, also the whole, and runs of 3 and 4 letters.

    Stored models depend on these terms, so they must never change.

    >>> terms_of("Not bad", short=False)
    ['not', 'bad', 'not bad']
    """
    words = words_of(text)
    terms = [*words, *map(" ".join, pairwise(words))]
    if short and text:
        spelt = [f" {word[:64]} " for word in words[:_MOST_SPELT_WORDS] if len(word) > 1]
        terms += ["#" + w[at : at + n] for w in spelt for n in (3, 4) for at in range(len(w) - n + 1)]
        # Punctuation may be all that tells two codes apart, as with C+ and C-.
        terms.append("=" + " ".join(text[:LONGEST_TEXT].casefold().split()))
    return terms


def hashed(texts: Sequence[str], short: bool) -> Any:
    """Count each text's terms by their hashes, in a sparse matrix. A text met lately is not split again."""
    rows: list[Any] = [_HASHED.get((text, short)) for text in texts]
    if new := [at for at, row in enumerate(rows) if row is None]:
        analyzer = partial(terms_of, short=short)
        hasher = HashingVectorizer(analyzer=analyzer, n_features=_BUCKETS, alternate_sign=False, norm=None)
        counts = hasher.transform([texts[at] for at in new])
        packed = np.column_stack([counts.indices, counts.data.astype(np.int32)]).astype(np.int32).tobytes()
        for at, (start, stop) in zip(new, pairwise(counts.indptr.tolist()), strict=True):
            row = rows[at] = packed[8 * start : 8 * stop]
            _HASHED.put((texts[at], short), row, len(row) + sys.getsizeof(texts[at]) + _ENTRY_BYTES)
    cells = np.frombuffer(b"".join(rows), np.int32).reshape(-1, 2)
    ends = np.cumsum([0, *map(len, rows)]) // 8
    return sparse.csr_array((cells[:, 1], cells[:, 0], ends.astype(np.int32)), (len(texts), _BUCKETS))


def lengths_of(texts: Sequence[str]) -> np.ndarray:
    """How many characters of each text are read."""
    return np.minimum(np.fromiter(map(len, texts), np.int64, len(texts)), LONGEST_TEXT)


def in_batches(texts: Sequence[str], short: bool) -> Iterator[slice]:
    """Cut a list of texts into parts whose terms fit in little memory."""
    batch = np.cumsum(lengths_of(texts) * (8 if short else 1)) // _CHARACTERS_AT_ONCE
    cuts = [0, *(np.flatnonzero(np.diff(batch)) + 1).tolist(), len(texts)]
    return (slice(start, stop) for start, stop in pairwise(cuts))


@dataclass(frozen=True, eq=False)
class Terms:
    """The `hashes` of the common terms, commonest first, and their inverse document frequencies."""

    hashes: np.ndarray
    idf: np.ndarray

    @classmethod
    def of(cls, counts: Any, rows: np.ndarray, limit: int) -> Self:
        """Choose at most `limit` terms from the `hashed` texts, each of which stands for so many `rows`."""
        codes, hashes = pd.factorize(counts.indices)
        holders = np.bincount(codes, np.repeat(rows, np.diff(counts.indptr)), len(hashes))
        common = np.flatnonzero(holders >= LEAST_ROWS)
        common = common[np.lexsort((hashes[common], -holders[common]))][:limit]
        idf = np.log(rows.sum() / holders[common]) + 1
        return cls(hashes[common].astype(np.int32), idf.astype(np.float16))

    @cached_property
    def _positions(self) -> pd.Index:
        index = pd.Index(self.hashes)
        index.get_indexer(self.hashes[:1])  # Builds its hash table, which two threads must not do at once.
        return index

    def vectors(self, counts: Any) -> Any:
        """Return a TF-IDF vector of length 1 for each `hashed` text. Other terms leave no trace in it."""
        columns = self._positions.get_indexer(counts.indices)
        known = np.flatnonzero(columns >= 0)
        columns, ends = columns[known].astype(np.int32), known.searchsorted(counts.indptr).astype(np.int32)
        values = (1 + np.log(counts.data[known])) * self.idf.astype(float)[columns]
        rows = np.repeat(np.arange(counts.shape[0]), np.diff(ends))
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        return sparse.csr_array((values.astype(np.float32), columns, ends), (len(ends) - 1, len(self.hashes)))
