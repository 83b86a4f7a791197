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

# Words that a model may lean on, but that tell a reader nothing. Negations do tell.
FILLER = frozenset(
    words_of(
        "a am an and are as at be by for has have i in is it its me my of on so that the this to was with you"
    )
)
_MANY_VALUES, _SEVERAL_WORDS = 20, 3
_MOST_WORDS, _MOST_TRIED = 400, 16
_USUAL_TEXTS, _USUAL_WORDS, _UNLIKE_TEXTS = 12, 30, 2
_NO_WORDS = "."  # The empty text would be taken for a gap.
_ALONE_WEIGHT = 0.25  # On its own, even a word such as "is" makes an extreme text.
_ROWS_AT_ONCE, _CELLS_AT_ONCE = 256, 2**21


class _Text(NamedTuple):
    row: int
    words: list[str]
    distinct: list[str]


def text_positions(model: Any, encoding: Encoding) -> list[int]:
    """Find the columns that a model's preparer reads as text, or that hold many values of several words."""
    preparers: list[Any] = [None]
    if isinstance(model, Model):
        preparers = model.blend.preparers if model.blend else [model.preparer]
    named = {name for each in preparers if each is not None for name in each.text_columns_}

    def is_text(column: CategoryColumn) -> bool:
        if column.name in named:
            return True
        counts = column.counts[: len(column.values)]
        if (
            None not in preparers
            or len(counts) <= _MANY_VALUES
            or (column.complete and np.median(counts) > 1)
        ):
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

    A word's strength is a mean of what it adds to an empty text, to parts of this one, and to other texts.
    Probabilities are compared as log-odds, which do not level off.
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
        column: Any = encoding.columns[position]
        self._unknown = column.unknown
        usual = (words_of(str(value))[:_USUAL_WORDS] for value in column.values[:_USUAL_TEXTS])
        self.usual_texts = [words for words in usual if words]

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
    rows, usual = [text.row for text in texts], asker.usual_texts
    alone = asker.changes(rows, [[_NO_WORDS, *text.distinct] for text in texts])
    apart = asker.changes(rows, [[" ".join(each) for each in (text.words, *usual)] for text in texts])
    # Scoring a long text without each of its words in turn would take quadratic time.
    picks = [np.argsort(-np.abs(changes), kind="stable")[:_MOST_TRIED] for changes in alone]
    picked = [[text.distinct[at] for at in pick] for text, pick in zip(texts, picks, strict=True)]
    contexts = [_contexts(text.words, usual, distances) for text, distances in zip(texts, apart, strict=True)]
    cases = [
        (row, part, words) for row, parts, words in zip(rows, contexts, picked, strict=True) for part in parts
    ]
    toggled = asker.changes([case[0] for case in cases], [_toggled(part, words) for _, part, words in cases])
    gains = (
        np.where([word in part for word in words], -changes, changes)
        for (_, part, words), changes in zip(cases, toggled, strict=True)
    )
    for words, pick, first, parts in zip(picked, picks, alone, contexts, strict=True):
        strengths = (_ALONE_WEIGHT * first[pick] + sum(islice(gains, len(parts)))) / (
            _ALONE_WEIGHT + len(parts)
        )
        pairs = zip(words, strengths.tolist(), strict=True)
        yield sorted((pair for pair in pairs if pair[1]), key=lambda pair: -abs(pair[1]))


def _contexts(words: list[str], usual: list[list[str]], distances: np.ndarray) -> list[list[str]]:
    """A text, its halves, and the usual texts that score least like it. In trees, only those may show a change."""
    unlike = np.argsort(-np.abs(distances), kind="stable")[:_UNLIKE_TEXTS]
    return [words, words[: len(words) // 2], words[len(words) // 2 :], *(usual[at] for at in unlike)]


def _toggled(context: list[str], words: list[str]) -> list[str]:
    """A text, and then the same without each of the `words` that it has, or with each that it lacks."""
    changed = (
        [each for each in context if each != word] if word in context else [*context, word] for word in words
    )
    return [" ".join(each) or _NO_WORDS for each in (context, *changed)]
