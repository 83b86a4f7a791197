"""The rule behind ``stopping="auto"``: how far a point may trail the leader on the folds so far."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nbkit.metrics.blocks import BLOCKS
from nbkit.tuning.curves import Measure

# Gaps on fewer held-out rows than this have heavy tails: a handful of rows can make them.
_ENOUGH_ROWS = 800
# In standard deviations of what the remaining folds can change.
_DEVIATIONS = 2.5
# In standard errors of the gap so far. A curve that is cut short is uncertain even on all the folds, and
# wanders more where the held-out rows are unlike those it trains on.
_LEAST_MARGIN, _LEAST_UNSHUFFLED_MARGIN = 0.5, 1.0
# A forecast has errors of its own, of so many least margins.
_FORECAST_ERROR = 1
# Between fewer folds than this, no spread can be measured.
_FEWEST_FOLDS = 2
# A heat's scores stay in memory, and its points complete only at its end.
_HEAT_TRIALS = 256


class Leader(NamedTuple):
    """The best point on the folds so far: the objective's mean as a loss, and a row of scores for each fold.

    `spread` is how much each measure varies over the folds of the best completed point, if there is one.
    """

    loss: float
    rows: np.ndarray
    spread: np.ndarray | None = None
    name: str = "the leader"


@dataclass(frozen=True)
class Race:
    """Points are fitted fold by fold, and drop out once they trail the leader by more than noise could make up.

    Attributes
    ----------
    guide
        A smooth loss, on which curves are extended. It is the `objective` unless that is jumpy.
    fold_rows
        How many rows a fold holds out.
    shuffled
        Whether folds are random samples of the rows. Otherwise they differ by more than their rows' noise.
    heat
        How many trials race together. With 1, no verdict depends on a later trial, so a search can end anywhere.
    """

    objective: Measure
    guide: Measure
    fold_rows: float = math.inf
    shuffled: bool = True
    heat: int = _HEAT_TRIALS

    @property
    def judged(self) -> tuple[Measure, ...]:
        """The measures on each of which a curve must fall short before it is given up."""
        return tuple(dict.fromkeys((self.objective, self.guide)))

    def first_folds(self, folds: int, by_rounds: bool) -> int:
        """How many of the `folds` every point is fitted on before it can drop out."""
        if not self.shuffled:
            return folds if by_rounds else min(max(folds // 2 + 1, _FEWEST_FOLDS), folds)
        enough = max(math.ceil(_ENOUGH_ROWS / self.fold_rows), 1)
        if self.objective.first_block is None:
            enough = max(enough, _FEWEST_FOLDS)
        return min(enough, folds if by_rounds else _FEWEST_FOLDS, folds)

    def leader(self, rows: np.ndarray, other: Leader | None) -> Leader | None:
        """The point with these `rows` if it beats `other`, which is otherwise returned."""
        loss = self.objective.mean_loss(rows)
        if not math.isfinite(loss) or (other and other.loss <= loss):
            return other
        return Leader(loss, rows, other and other.spread)

    def margins(
        self,
        measure: Measure,
        values: np.ndarray,
        rivals: Sequence[Leader],
        folds: int,
        forecast: bool = False,
    ) -> np.ndarray:
        """The largest gap that might yet close, for each of the `rivals` and each mark of ``values[fold, mark]``.

        After ``j`` of ``K`` folds, the gap on all of them is uncertain by ``noise * sqrt((K - j) / (j * K))``.
        """
        done = len(values)
        deviations = _DEVIATIONS * math.sqrt(max(_ENOUGH_ROWS / (done * self.fold_rows), 1))
        least = _LEAST_MARGIN if self.shuffled else _LEAST_UNSHUFFLED_MARGIN
        width = (
            max(deviations * math.sqrt((folds - done) / folds), least) + forecast * _FORECAST_ERROR * least
        )
        gaps = values[:, None] - np.array([each.rows for each in rivals]).swapaxes(0, 1)[:, :, None]
        with np.errstate(all="ignore"):
            return width / math.sqrt(done) * _noise(measure, gaps, rivals[0].spread)


def _noise(measure: Measure, gaps: np.ndarray, spread: np.ndarray | None) -> np.ndarray:
    """The standard deviation of one fold's gap, from ``gaps[fold, ...]``. On the same rows, much noise cancels."""
    if measure.first_block is None:
        noise = np.full(gaps.shape[1:-1], np.nan)
    else:
        noise = _block_noise(gaps[..., measure.first_block : measure.first_block + BLOCKS])
    if len(gaps) < _FEWEST_FOLDS:
        return np.where(np.isnan(noise), np.inf, noise)
    # A few gaps can agree by chance, so without blocks they count for no less than the folds' own spread.
    noise = np.where(np.isnan(noise), np.inf if spread is None else spread[measure.column], noise)
    whole = gaps[..., measure.column]
    return np.maximum(noise, np.sqrt(np.square(whole - whole.sum(0) / len(gaps)).sum(0) / (len(gaps) - 1)))


def _block_noise(gaps: np.ndarray) -> np.ndarray:
    """From ``gaps[fold, ..., block]``; NaN where most blocks have no score."""
    known = np.isfinite(gaps)
    counts, gaps = known.sum(-1), np.where(known, gaps, 0)
    means = gaps.sum(-1) / np.maximum(counts, 1)
    squares, total = np.square((gaps - means[..., None]) * known).sum((0, -1)), counts.sum(0)
    noise = np.sqrt(squares / (total - len(gaps)) / total * len(gaps))
    return np.where(counts.min(0) >= BLOCKS // 2, noise, np.nan)
