"""What is learnt from a column's texts: linear scores for the target, and topics."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from nbkit.data.lazy.hashing import mixed, text_hashes
from nbkit.preparation.encoders.text.memo import Memo
from nbkit.preparation.encoders.text.scores import FOLDS, fold_weights
from nbkit.preparation.encoders.text.terms import Terms, hashed, in_batches
from nbkit.preparation.supervision import RowKeys

_MOST_TERMS, _MOST_WEIGHTS = 50_000, 500_000
_TOPIC_TERMS, _TOPIC_TEXTS = 2048, 4000
# Beside a score, the topics of long texts add little. Those of labels let trees tell the labels apart.
_TOPICS_BESIDE_SCORES, _TOPICS_OF_LABELS, _TOPICS_ALONE = 6, 24, 32
_ROWS_PER_TOPIC = 25
_FITTED: Memo["TextModel"] = Memo(32 << 20)


@dataclass(frozen=True, eq=False)
class TextModel:
    """Maps a text to its scores, its topics and its length. Matrices have a row for each of the first terms.

    `by_fold` has the weights that each fold's training rows are scored with. It is never stored.
    """

    short: bool
    terms: Terms
    weights: np.ndarray
    topics: np.ndarray
    by_fold: np.ndarray | None = None

    @classmethod
    def fit(
        cls,
        texts: Sequence[str],
        positions: np.ndarray,
        short: bool,
        keys: RowKeys,
        outputs: tuple[np.ndarray, np.ndarray] | None,
    ) -> "TextModel | None":
        """Learn from rows that hold the distinct `texts` at `positions`. ``None`` if no term is common."""
        digest = hashlib.sha256(repr((short, keys.grouped, len(texts), len(positions))).encode())
        for array in (text_hashes(texts), positions, keys.values, *(outputs or ())):
            digest.update(np.ascontiguousarray(array).data)
        if model := _FITTED.get(digest.digest()):
            return model
        width = outputs[1].shape[1] if outputs else 0
        counts = sparse.vstack([hashed(texts[part], short) for part in in_batches(texts, short)])
        rows = np.bincount(positions, minlength=len(texts))
        terms = Terms.of(counts, rows, min(_MOST_TERMS, _MOST_WEIGHTS // max(width, 1)))
        if not len(terms.hashes):
            return None
        X, by_fold = terms.vectors(counts), np.zeros((len(terms.hashes), FOLDS, 0), np.float32)
        del counts
        if outputs:
            cells = positions * FOLDS + _folds(texts, positions, short, keys)
            totals = sparse.csr_array(
                (outputs[0], (cells, np.arange(len(cells)))), (len(texts) * FOLDS, len(cells))
            )
            sizes = totals.sum(axis=1).reshape(-1, FOLDS)
            by_fold = fold_weights(X, sizes, (totals @ outputs[1]).reshape(-1, FOLDS, width), short)
        wanted = _TOPICS_OF_LABELS if short else _TOPICS_BESIDE_SCORES if outputs else _TOPICS_ALONE
        topics = _topics(X, rows, min(wanted, max(len(positions) // _ROWS_PER_TOPIC, 2)))
        model = cls(short, terms, by_fold.mean(axis=1).astype(np.float16), topics, by_fold)
        _FITTED.put(digest.digest(), model, 2 * by_fold.nbytes + 4 * topics.nbytes + 40 * len(terms.hashes))
        return model

    @property
    def parts(self) -> list[str]:
        """The names of its features."""
        count = self.weights.shape[1]
        scores = ["score"] if count == 1 else [f"score{n + 1}" for n in range(count)]
        return [*scores, *(f"topic{n + 1}" for n in range(self.topics.shape[1])), "length"]

    @cached_property
    def _matrices(self) -> tuple[np.ndarray, np.ndarray]:
        return self.weights.astype(np.float32), self.topics.astype(np.float32)

    def features(
        self, texts: Sequence[str], positions: np.ndarray, keys: RowKeys | None = None
    ) -> np.ndarray:
        """Return a row for each feature, and a column for each of the `positions` in `texts`.

        Training rows come with their `keys`, and are scored by the weights that never saw them.
        """
        (weights, topics), width = self._matrices, self.weights.shape[1]
        folds = None
        if keys is not None and self.by_fold is not None and width:
            weights, folds = (
                self.by_fold.reshape(len(weights), -1),
                _folds(texts, positions, self.short, keys),
            )
        found = np.empty((len(texts), weights.shape[1] + topics.shape[1] + 1), np.float32)
        for part in in_batches(texts, self.short):
            X = self.terms.vectors(counts := hashed(texts[part], self.short))
            found[part, :-1] = np.hstack([X @ weights, X[:, : len(topics)] @ topics])
            # The terms of a long text are its words and their pairs, in whatever script.
            words = [len(text.split()) for text in texts[part]] if self.short else _row_sums(counts) / 2
            found[part, -1] = np.log1p(words)
        scores = (
            found[positions, :width]
            if folds is None
            else found[positions[:, None], folds[:, None] * width + np.arange(width)]
        )
        return np.vstack([scores.T, found[positions, weights.shape[1] :].T])

    def to_state(self) -> dict[str, Any]:
        arrays = {
            "hashes": self.terms.hashes,
            "idf": self.terms.idf,
            "weights": self.weights,
            "topics": self.topics,
        }
        return {"short": self.short} | {name: _packed(array) for name, array in arrays.items()}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        idf, weights, topics = (_unpacked(state[name], "<f2") for name in ("idf", "weights", "topics"))
        return cls(state["short"], Terms(_unpacked(state["hashes"], "<i4"), idf), weights, topics)

    def __reduce__(self) -> tuple[Any, ...]:
        """Leaves out what is cached, which would make a fingerprint depend on use."""
        terms = Terms(self.terms.hashes, self.terms.idf)
        return TextModel, (self.short, terms, self.weights, self.topics, self.by_fold)


def _folds(texts: Sequence[str], positions: np.ndarray, short: bool, keys: RowKeys) -> np.ndarray:
    """Each row's fold. New rows repeat a label, but not a long text, so the copies of one share a fold."""
    if short or keys.grouped:
        return (mixed(keys.values.astype(np.uint64) + np.uint64(1)) % np.uint64(FOLDS)).astype(np.intp)
    return (text_hashes(texts) % np.uint64(FOLDS)).astype(np.intp)[positions]


def _row_sums(counts: Any) -> np.ndarray:
    """SciPy's own sum may allocate a vector as long as there are buckets."""
    return np.diff(np.r_[0, np.cumsum(counts.data)][counts.indptr])


def _topics(X: Any, rows: np.ndarray, count: int) -> np.ndarray:
    """The leading singular vectors of the first texts and terms."""
    X = sparse.diags_array(np.sqrt(rows[:_TOPIC_TEXTS])) @ X[:_TOPIC_TEXTS, :_TOPIC_TERMS]
    _, values, vectors = randomized_svd(X, min(count, *X.shape), n_oversamples=6, n_iter=3, random_state=0)
    return np.ascontiguousarray(vectors[values > 1e-4 * values[0]].T, np.float16)


def _packed(array: np.ndarray) -> dict[str, Any]:
    content = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {"shape": list(array.shape), "base64": base64.b64encode(content).decode()}


def _unpacked(state: dict[str, Any], dtype: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(state["base64"]), dtype).reshape(state["shape"])
