"""One column of free text or of untidy categories."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.data.columns.spellings import is_gap_word, spelling_key
from nbkit.data.columns.summaries import Tally
from nbkit.data.columns.values import as_labels
from nbkit.data.lazy.hashing import text_hashes
from nbkit.preparation.encoders.base import Surprises
from nbkit.preparation.encoders.numbers import NumberSteps
from nbkit.preparation.encoders.text.model import TextModel
from nbkit.preparation.encoders.text.terms import lengths_of
from nbkit.preparation.settings import Settings
from nbkit.preparation.supervision import RowKeys, Supervision

_MOST_ROWS, _MOST_TEXTS = 200_000, 50_000
_MOST_CHARACTERS, _MOST_LABEL_CHARACTERS = 10_000_000, 1_500_000
_ROWS_AT_ONCE = 100_000
_LONGEST_NUMBER = 100


@dataclass
class TextEncoder:
    """The features of `model`, counted up from their `floors` in training: some learners refuse negative ones."""

    numbers: list[NumberSteps]
    model: TextModel
    floors: list[float]

    @classmethod
    def fit(cls, column: pd.Series, short: bool, known: Supervision, settings: Settings) -> Self | None:
        """Learn from the training rows, or from a bounded pick of them. ``None`` if they share no term."""
        picked, texts, positions = _bounded_pick(column, short)
        if not len(picked):
            return None
        keys = known.keys_of(len(column)).take(picked)
        model = TextModel.fit(texts, positions, short, keys, known.outputs(len(column), picked))
        if model is None:
            return None
        features = model.features(texts, positions, keys).astype(float)
        floors = np.minimum(features.min(axis=1), 0)
        numbers = [
            NumberSteps(part, fill=0.0).fit_finish(Tally.of(values - floor), settings)
            if settings.scale or settings.discretize
            else NumberSteps(part, fill=0.0)
            for part, values, floor in zip(model.parts, features, floors, strict=True)
        ]
        # The topics share one scale, so that in a distance they weigh as much as one column.
        topics = [steps for steps in numbers if str(steps.part).startswith("topic") and steps.std]
        together = float(np.sqrt(features[model.weights.shape[1] : -1].var(axis=1).sum()))
        for steps in topics:
            steps.std = together if together > 1e-6 else 1.0
        if topics and numbers[-1].std:  # The length weighs as one topic, or texts would cluster by it.
            numbers[-1].std *= len(topics) ** 0.5
        return cls(numbers, model, floors.tolist())

    @property
    def suffixes(self) -> list[str]:
        return [f"_{steps.part}" for steps in self.numbers]

    @property
    def states(self) -> list[int | None]:
        return [None if steps.cuts is None else len(steps.cuts) + 1 for steps in self.numbers]

    def stored_fields(self) -> dict[str, Any]:
        return {"numbers": self.numbers, "text": self.model, "floors": self.floors}

    def transform(
        self, column: pd.Series, surprises: Surprises, keys: RowKeys | None = None
    ) -> tuple[list[Any], np.ndarray]:
        """As for any encoder. Training rows come with their `keys`, and get out-of-fold scores."""
        features, gaps = np.empty((len(self.numbers), len(column))), np.empty(len(column), bool)
        for start in range(0, len(column), _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            positions, texts = _texts_of(column.iloc[part])
            features[:, part] = self.model.features(texts, positions, keys and keys.take(part))
            gaps[part] = (lengths_of(texts) == 0)[positions]
        features -= np.array(self.floors)[:, None]
        return list(np.maximum(features, 0, out=features)), gaps


def _texts_of(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's position among the distinct texts, spelt alike however they were read. A gap is empty."""
    codes, labels = as_labels(column)
    used, codes = np.unique(codes, return_inverse=True)
    spelt = ["" if at < 0 else _spelt(labels[at]) for at in used.tolist()]
    known: dict[str, int] = {}
    return np.array([known.setdefault(text, len(known)) for text in spelt], np.intp)[codes], list(known)


def _spelt(label: str) -> str:
    if len(label) > _LONGEST_NUMBER:
        return label.strip()
    return "" if is_gap_word(label) else spelling_key(label)


def _bounded_pick(column: pd.Series, short: bool) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Return the rows to learn from, their distinct texts, and each row's position among those.

    The commonest texts come first, and the others in the order of their hashes, which is as good as random.
    """
    picked = np.arange(len(column))
    if len(picked) > _MOST_ROWS:
        picked = np.sort(np.random.default_rng(0).choice(len(column), _MOST_ROWS, replace=False))
    positions, texts = _texts_of(column.iloc[picked])
    order = np.lexsort((text_hashes(texts), -np.bincount(positions)))[:_MOST_TEXTS]
    room = _MOST_LABEL_CHARACTERS if short else _MOST_CHARACTERS
    order = order[np.cumsum(lengths_of(texts)[order]) <= room]
    positions = pd.Index(order).get_indexer(positions)
    return picked[positions >= 0], [texts[at] for at in order.tolist()], positions[positions >= 0]
