"""``n_estimators="auto"``: as many boosting rounds as held-out rows reward."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nbkit.learners.base import StagedFit
from nbkit.learners.predictions import Predictions
from nbkit.metrics import formulas
from nbkit.metrics.blocks import BLOCKS, blocks_of
from nbkit.metrics.registry import Metric, formula_of

AUTO = "auto"
HELD_OUT = "held out"
_MOST_ROUNDS = 3000
# In rate × rounds: how often to score, and how long to wait for a better score.
_STRIDE, _PATIENCE = 0.4, 1.5
_LEAST_PATIENCE, _PATIENCE_SHARE = 10, 0.2
_LEAST_GAIN = 1e-4
# The best number of rounds grows about as this power of the number of rows.
_GROWTH = 0.35


def most_auto_rounds(value: Any) -> int | None:
    """The limit in ``"auto"`` or ``"auto:500"``; ``None`` for any other value."""
    found = isinstance(value, str) and re.fullmatch(f"{AUTO}(?::([1-9][0-9]*))?", value)
    return int(found[1] or _MOST_ROUNDS) if found else None


def agreed_rounds(rounds: Sequence[float] | np.ndarray) -> int:
    """One number for those of several folds. A fold that never stops improving must not outweigh the rest."""
    return max(round(float(np.exp(np.log(rounds).mean()))), 1)


class RoundPicker:
    """Grows a fit until `metric` has stopped improving on its held-out rows.

    Attributes
    ----------
    best, loss
        The best round so far, and the sum of the rows' losses there.
    outputs
        For each block of those rows, the outputs at the round that is best on the other blocks. So picking the
        round does not flatter their score.
    """

    def __init__(self, fit: StagedFit, metric: Metric, most: int, rate: float | None) -> None:
        self.fit, self._metric, self.most, self._rate = fit, metric, most, rate or 0.1
        rows = fit.data.scored[HELD_OUT]
        self._blocks = blocks_of(rows.truth, fit.fitted.problem.task == "classification")
        self.loss, self._least = np.inf, np.full(BLOCKS, np.inf)
        self.best = 0
        self.outputs = np.zeros(0)

    def steps(self) -> Iterator[None]:
        """Grow it, and yield after each round."""
        fit, stride = self.fit, int(np.clip(round(_STRIDE / self._rate), 1, 10))
        patience = max(_PATIENCE / self._rate, _LEAST_PATIENCE)
        while fit.rounds < self.most and fit.rounds - self.best <= max(patience, _PATIENCE_SHARE * self.best):
            fit.advance()
            if fit.rounds % stride == 0 or fit.rounds == self.most:
                self._record(fit.predictions(HELD_OUT))
            yield

    def rounds_for(self, rows: int) -> float:
        """The rounds that suit a fit on so many `rows`."""
        return float(max(self.best, 1) * (rows / len(self.fit.data.training.truth)) ** _GROWTH)

    def _record(self, p: Predictions) -> None:
        formula = formula_of(self._metric)
        losses = formulas.row_losses(formulas.mse if formula is formulas.rmse else formula, p)
        if losses is None:
            total = self._metric.score(p) * (-1 if self._metric.maximize else 1)
            elsewhere = np.full(BLOCKS, total)
        else:
            sums = np.bincount(self._blocks, losses if p.weights is None else losses * p.weights, BLOCKS)
            total, elsewhere = sums.sum(), sums.sum() - sums
        if not self.best:
            self.outputs = p.outputs.copy()
        if not self.best or total < self.loss - _LEAST_GAIN * abs(self.loss):
            self.loss, self.best = total, self.fit.rounds
        rows = (elsewhere < self._least)[self._blocks]
        self.outputs[rows], self._least = p.outputs[rows], np.fmin(elsewhere, self._least)
