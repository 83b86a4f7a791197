"""Which words of a text drove the model's output, found by asking the model about parts of the text."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit

from nbkit.data.columns.words import words_of
from nbkit.data.levels.columns import CategoryColumn
from nbkit.data.levels.encoding import EncodedRows, Encoding
from nbkit.explainers.predictors import Predictor
from nbkit.models.model import Model

# By a row's position and a column's, the words of its text with their strengths, the strongest first.
Words = dict[tuple[int, int], list[tuple[str, float]]]

_MANY_VALUES, _SEVERAL_WORDS = 20, 3
_MOST_WORDS, _MOST_REMOVED = 400, 16
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 256, 2**21


class _Text(NamedTuple):
    row: int
    words: list[str]
    distinct: list[str]


def text_positions(model: Any, encoding: Encoding) -> list[int]:
    """Find the columns that a model's preparer reads as text, or that hold many values of several words."""
    preparer = model.preparer if isinstance(model, Model) else None
    named = set(preparer.text_columns_) if preparer is not None else set()

    def is_text(column: CategoryColumn) -> bool:
        if column.name in named:
            return True
        counts = column.counts[: len(column.values)]
        if preparer is not None or len(counts) <= _MANY_VALUES or (column.complete and np.median(counts) > 1):
            return False
        return bool(np.mean([len(words_of(str(value)[:200])) for value in column.values]) >= _SEVERAL_WORDS)

    return [
        at
        for at, column in enumerate(encoding.columns)
        if isinstance(column, CategoryColumn) and is_text(column)
    ]


def driving_words(
    encoding: Encoding, predictor: Predictor, rows: EncodedRows, explained: np.ndarray, positions: list[int]
) -> Words:
    """Weigh the words of each text, with the row's other values held as they are.

    A word's strength is the mean of what it adds to an empty text and to the rest of this one: the first and
    the last term of its Shapley value. Probabilities are compared as log-odds, which do not level off.
    """
    found: Words = {}
    for position in positions:
        raw = encoding.columns[position].decode(rows.values[position], rows.unknown.get(position))
        split = ((row, words_of(text)) for row, text in enumerate(raw) if isinstance(text, str))
        texts = (_Text(row, words, list(dict.fromkeys(words))[:_MOST_WORDS]) for row, words in split if words)
        asker = _Asker(encoding, predictor, rows, explained, position)
        while batch := list(islice(texts, _ROWS_AT_ONCE)):
            found |= {
                (text.row, position): words for text, words in zip(batch, _weighed(batch, asker), strict=True)
            }
    return found


class _Asker:
    """Scores rows with other texts in one column."""

    def __init__(
        self,
        encoding: Encoding,
        predictor: Predictor,
        rows: EncodedRows,
        explained: np.ndarray,
        position: int,
    ) -> None:
        self._predictor, self._rows, self._explained, self._position = predictor, rows, explained, position
        self._unknown = len(encoding.columns[position].counts) - 1

    def changes(self, rows: Iterable[int], texts: list[list[str]]) -> list[np.ndarray]:
        """Return, for each row, how much higher its output is with each further text than with its first."""
        sizes = [len(each) for each in texts]
        owners, flat = (
            np.repeat(list(rows), sizes),
            np.array([t for each in texts for t in each], dtype=object),
        )
        outputs, step = np.empty(len(flat)), max(_CELLS_AT_ONCE // len(self._rows.values), 1)
        for part in (slice(start, start + step) for start in range(0, len(flat), step)):
            copies = self._rows.take(owners[part])
            copies.values[self._position] = self._unknown
            scored = self._predictor.outputs(copies.values, {**copies.unknown, self._position: flat[part]})
            outputs[part] = scored[np.arange(len(scored)), self._explained[owners[part]]]
        if self._predictor.subject.is_share:
            outputs = logit(np.clip(outputs, 1e-6, 1 - 1e-6))
        return [each[1:] - each[0] for each in np.split(outputs, np.cumsum(sizes)[:-1])]


def _weighed(texts: list[_Text], asker: _Asker) -> Iterator[list[tuple[str, float]]]:
    rows = [text.row for text in texts]
    # A full stop has no words, and unlike the empty text it is not taken for a gap.
    alone = asker.changes(rows, [[".", *text.distinct] for text in texts])
    # Scoring a long text without each of its words in turn would take quadratic time.
    picks = [np.argsort(-np.abs(changes), kind="stable")[:_MOST_REMOVED] for changes in alone]
    picked = [[text.distinct[at] for at in pick] for text, pick in zip(texts, picks, strict=True)]
    shortened = [
        [" ".join(word for word in text.words if word != removed) or "." for removed in (None, *words)]
        for text, words in zip(texts, picked, strict=True)
    ]
    for words, pick, first, last in zip(picked, picks, alone, asker.changes(rows, shortened), strict=True):
        strengths = zip(words, ((first[pick] - last) / 2).tolist(), strict=True)
        yield sorted((pair for pair in strengths if pair[1]), key=lambda pair: -abs(pair[1]))
