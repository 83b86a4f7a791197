"""How much each of the user's columns matters to a model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Rows

Outputs = Callable[[pd.DataFrame], np.ndarray]
SHUFFLING = "change in the predictions when shuffled"
_TRAINING_ROWS, _TRAINING_PREDICTIONS, _TRAINING_FEATURES = 300, 10_000, 200
_GIVEN_ROWS = 5000


@dataclass
class Importance:
    """The name of a measure, and each feature's share of it."""

    measure: str
    shares: list[float]

    @classmethod
    def of(cls, measure: str, values: np.ndarray) -> Self:
        return cls(measure, (values / (values.sum() or 1)).tolist())


def training_importance(fitted: Fitted, outputs: Outputs, rows: Rows, X: pd.DataFrame) -> Importance | None:
    """The learner's own measure, summed by raw column; else shuffling, as long as that is cheap."""
    own = fitted.importances(rows.prepared.shape[1])
    if own is None:
        if X.shape[1] > _TRAINING_FEATURES:
            return None
        return shuffled_importance(outputs, X, min(_TRAINING_ROWS, _TRAINING_PREDICTIONS // X.shape[1]))
    sources = X.columns if rows.preparer is None else rows.preparer.source_columns_.values()
    position = {name: i for i, name in enumerate(X.columns)}
    return Importance.of(own[0], np.bincount([position[name] for name in sources], own[1], len(position)))


def shuffled_importance(outputs: Outputs, X: pd.DataFrame, limit: int = _GIVEN_ROWS) -> Importance:
    """How far the outputs move when a column's values are swapped between rows, for up to `limit` rows."""
    sample = X.iloc[np.random.default_rng(0).permutation(len(X))[:limit]].reset_index(drop=True)
    size, width = sample.shape
    usual, moved = outputs(sample), []
    batch = max(_TRAINING_PREDICTIONS // size, 1)
    for start in range(0, width, batch):  # Several shuffled copies go through the model at once.
        shuffled = np.repeat(np.arange(start, min(start + batch, width)), size)
        rows = np.arange(len(shuffled)) % size
        columns = (sample.iloc[:, i].array.take((rows + (shuffled == i)) % size) for i in range(width))
        copies = pd.DataFrame(dict(enumerate(columns))).set_axis(sample.columns, axis=1)
        changed = outputs(copies).reshape(-1, *usual.shape)
        moved += list(np.abs(changed - usual).reshape(len(changed), -1).mean(axis=1))
    return Importance.of(SHUFFLING, np.array(moved, dtype=float))
