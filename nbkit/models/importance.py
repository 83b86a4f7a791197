"""How much each of the user's columns matters to a model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Rows
from nbkit.preparation.preparer import Preparer

Outputs = Callable[[pd.DataFrame], np.ndarray]
SHUFFLING = "change in the predictions when shuffled"
_TRAINING_ROWS, _TRAINING_PREDICTIONS, _TRAINING_FEATURES = 300, 10_000, 200
_GIVEN_ROWS, _CELLS_AT_ONCE = 5000, 2**22


class Importance:
    """The name of a measure, and each feature's share of it.

    A function for the `shares` is called on first need. It may hold training rows, so no pickle has it.
    """

    def __init__(self, measure: str, shares: list[float] | Callable[[], list[float]]) -> None:
        self.measure, self._shares = measure, shares

    @property
    def shares(self) -> list[float]:
        if callable(shares := self._shares):
            shares = self._shares = shares()
        return shares

    def to_state(self) -> dict[str, Any]:
        return {"measure": self.measure, "shares": self.shares}

    def __reduce__(self) -> tuple[Any, ...]:
        return Importance, (self.measure, self.shares)


def _shares(values: np.ndarray) -> list[float]:
    return (values / (values.sum() or 1)).tolist()


def training_importance(fitted: Fitted, outputs: Outputs, rows: Rows, X: pd.DataFrame) -> Importance | None:
    """The learner's own measure, summed by raw column; else shuffling, as long as that is cheap."""
    own = fitted.importances(rows.prepared.shape[1])
    if own is None:
        if X.shape[1] > _TRAINING_FEATURES:
            return None
        sample = _sample(X, min(_TRAINING_ROWS, _TRAINING_PREDICTIONS // X.shape[1]))
        return Importance(SHUFFLING, partial(_shuffled, outputs, sample, np.arange(X.shape[1])))
    return Importance(own[0], _shares(np.bincount(_sources(rows.preparer, X), own[1], X.shape[1])))


def given_importance(
    fitted: Fitted,
    preparer: Preparer | None,
    prepare: Callable[[pd.DataFrame], pd.DataFrame],
    X: pd.DataFrame,
) -> Importance:
    """The shuffled importance for the user's rows, which are prepared once unless an imputer mixes columns."""
    sample = _sample(X, _GIVEN_ROWS)
    if preparer is not None and preparer.imputer_ is not None:
        shares = _shuffled(lambda rows: fitted.outputs(prepare(rows)), sample, np.arange(X.shape[1]))
    else:
        shares = _shuffled(fitted.outputs, prepare(sample), _sources(preparer, X))
    return Importance(SHUFFLING, shares)


def _sample(X: pd.DataFrame, limit: int) -> pd.DataFrame:
    return X.iloc[np.random.default_rng(0).permutation(len(X))[:limit]].reset_index(drop=True)


def _sources(preparer: Preparer | None, X: pd.DataFrame) -> np.ndarray:
    """For each prepared column, the position in `X` of the raw one that it comes from."""
    position = {name: i for i, name in enumerate(X.columns)}
    return np.array(
        [position[name] for name in (X.columns if preparer is None else preparer.source_columns_.values())]
    )


def _shuffled(outputs: Outputs, sample: pd.DataFrame, sources: np.ndarray) -> list[float]:
    """How far the outputs move when the columns of one source are swapped between rows."""
    size, width = len(sample), int(sources.max()) + 1
    batch = max(min(_TRAINING_PREDICTIONS // size, _CELLS_AT_ONCE // sample.size, width), 1)
    # Several shuffled copies go through the model at once. A deep copy holds like columns in one array.
    rows, usual, moved = np.arange(batch * size) % size, outputs(sample), []
    stacked = sample.iloc[rows].reset_index(drop=True).copy()
    for start in range(0, width, batch):
        copies, shuffled = stacked.copy(deep=False), start + np.arange(batch).repeat(size)
        for at in np.flatnonzero((start <= sources) & (sources < start + batch)).tolist():
            column = sample.iloc[(rows + (shuffled == sources[at])) % size, at]
            copies.isetitem(at, column.set_axis(copies.index))
        changed = outputs(copies).reshape(-1, *usual.shape)
        moved += list(np.abs(changed - usual).reshape(len(changed), -1).mean(axis=1))
    return _shares(np.array(moved[:width], dtype=float))
