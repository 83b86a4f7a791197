"""A learner's own exact contributions, summed by raw column."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from nbkit.data.levels.columns import CategoryColumn, Column
from nbkit.data.levels.encoding import EncodedRows, Encoding, Unknowns
from nbkit.explainers.predictors import Predictor, estimator_in
from nbkit.explainers.wording import LOG_ODDS, SCORE
from nbkit.learners.contributions import Contributions
from nbkit.learners.predictions import prepared_quietly
from nbkit.learners.registry import estimator_contributions
from nbkit.models.model import Model
from nbkit.progress import progress_bar

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 2**12, 2**23
_CENTRING_ROWS = 2**16


class ExactShapley:
    """Asks a model for its contributions. It is made for one call, so it never outlasts a change to the model."""

    def __init__(
        self, model: Any, encoding: Encoding, predictor: Predictor, table: pd.DataFrame | None
    ) -> None:
        self._encoding, self._predictor, self._table = encoding, predictor, table
        self._preparer = model.preparer if isinstance(model, Model) else None
        self._centre: np.ndarray | None = None
        self._ask: Callable[[Any], Contributions | None]
        if isinstance(model, Model):
            self._ask = lambda rows: model.fitted.contributions(prepared_quietly(model.preparer, rows))
        else:
            self._ask = partial(estimator_contributions, estimator_in(model))
        sources = encoding.names if self._preparer is None else self._preparer.source_columns_.values()
        position = {name: at for at, name in enumerate(encoding.names)}
        self._sources = np.array([position[name] for name in sources])
        ones, cells = np.ones(len(self._sources)), (self._sources, np.arange(len(self._sources)))
        self._by_source = sparse.csr_array((ones, cells), shape=(len(position), len(ones)))

    def of(self, rows: EncodedRows, explained: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Return each row's contributions and base, for the output that `explained` names; else ``None``."""
        cells = len(self._sources) * max(len(self._predictor.labels), 1)
        step, values, bases = min(_ROWS_AT_ONCE, max(_CELLS_AT_ONCE // cells, 1)), [], []
        with progress_bar("Explaining", len(explained), "row") as bar:
            for start in range(0, len(explained), step):
                part, outputs = rows.take(slice(start, start + step)), explained[start : start + step]
                if (found := self._centred(part)) is None:
                    return None
                picked, sign = (np.arange(len(outputs)), outputs), np.ones(len(outputs))
                if found.values.shape[1] == 1 and self._predictor.labels:
                    picked, sign = (picked[0], 0 * outputs), 2.0 * outputs - 1
                values.append((self._by_source @ found.values[picked].T).T * sign[:, None] + 0.0)
                bases.append(found.base[picked] * sign)
                bar.update(len(outputs))
        return np.concatenate(values), np.concatenate(bases)

    def _centred(self, rows: EncodedRows) -> Contributions | None:
        found = self._asked(rows.values, rows.unknown)
        if found is None or not found.from_zero:
            return found
        if self._centre is None:
            self._centre = self._training_mean() if self._table is None else self._mean_of(self._table)
        return Contributions(found.values - self._centre, found.base + self._centre.sum(axis=1))

    def _asked(self, values: np.ndarray, unknown: Unknowns) -> Contributions | None:
        found: Contributions | None = self._predictor.ask_raw(self._ask, values, unknown)
        labels = len(self._predictor.labels)
        # A booster that was trained for several targets or quantiles has scores that are no classes.
        return found if found and found.values.shape[1] in (labels, 1 if labels <= 2 else labels) else None

    def _mean_of(self, table: pd.DataFrame) -> np.ndarray:
        """The mean of a linear model's terms over the rows of `table`."""
        rows = self._encoding.encode(table.sample(min(len(table), _CENTRING_ROWS), random_state=0))
        parts = (rows.take(slice(at, at + _ROWS_AT_ONCE)) for at in range(0, len(rows.index), _ROWS_AT_ONCE))
        return np.asarray(sum(self._terms(p.values, p.unknown).sum(axis=0) for p in parts)) / len(rows.index)

    def _training_mean(self) -> np.ndarray:
        """The same over the training rows, from their distributions: a term depends on one raw column only."""
        columns = self._encoding.columns
        values, shares = np.zeros((2, len(columns), max(self._encoding.sizes)))
        for position, column in enumerate(columns):
            seen = np.flatnonzero(column.counts)
            values[position] = np.resize(_level_means(column)[seen], values.shape[1])
            shares[position, : len(seen)] = column.counts[seen] / column.counts.sum()
        mean = np.einsum("rsc,cr->sc", self._terms(values, {}), shares[self._sources])
        if self._preparer is not None and self._preparer.scale:
            # The parts of a date and a text's scores are not linear in it, but their standard scores average 0.
            mean[
                :, [at for at, _, steps in self._preparer.plan_.number_outputs if steps.mean is not None]
            ] = 0
        return np.asarray(mean)

    def _terms(self, values: np.ndarray, unknown: Unknowns) -> np.ndarray:
        found = self._asked(values, unknown)
        assert found is not None
        return found.values


def scale_of(predictor: Predictor, scores: np.ndarray, outputs: np.ndarray) -> str:
    """Name the units of a learner's raw `scores`, by the link function that turns them into its `outputs`."""
    is_share = predictor.subject.is_share
    if not is_share and np.allclose(scores, outputs, rtol=1e-3, atol=1e-4 * np.abs(outputs).max()):
        return predictor.quantity
    if len(predictor.labels) in (0, 2) and np.allclose(expit(scores), outputs, rtol=1e-3, atol=1e-6):
        return LOG_ODDS
    if not predictor.labels and (outputs > 0).all() and np.allclose(scores, np.log(outputs), atol=1e-3):
        return f"logarithm of the {predictor.quantity}"
    return SCORE


def _level_means(column: Column) -> np.ndarray:
    if isinstance(column, CategoryColumn):
        return np.arange(len(column.counts), dtype=float)
    return np.array([*(column.bins.means or [0.0]), np.nan])
