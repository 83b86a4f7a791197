"""A metric on fixed blocks of the scored rows. How two models' blocks differ shows the noise in their gap."""

from functools import cached_property

import numpy as np

from nbkit.learners.predictions import Predictions
from nbkit.metrics import formulas
from nbkit.metrics.registry import Metric, formula_of
from nbkit.metrics.thresholds import TunedMetric

BLOCKS = 16


def blocks_of(truth: np.ndarray, stratified: bool) -> np.ndarray:
    """Each row's block. The rows are dealt out in turn; if `stratified`, class by class."""
    blocks = np.arange(len(truth)) % BLOCKS
    if stratified:
        blocks[np.argsort(truth, kind="stable")] = blocks.copy()
    return blocks


def has_blocks(metric: Metric) -> bool:
    """Whether a block's score is known to be on the whole's scale. A user's metric might be a sum."""
    return formula_of(metric) is not None and not isinstance(metric, TunedMetric)


def block_scores(metric: Metric, p: Predictions, blocks: np.ndarray) -> list[float]:
    """A value for each block, NaN where it has none. They vary as the metric does; their level means nothing."""
    formula = formula_of(metric)
    assert formula is not None
    with np.errstate(all="ignore"):
        if (losses := formulas.row_losses(formula, p)) is None:
            parts = (np.flatnonzero(blocks == block) for block in range(BLOCKS))
            values = [formula(_Part(p, rows)) if _weighs(p, rows) else np.nan for rows in parts]
        else:
            weights = np.ones(len(losses)) if p.weights is None else p.weights
            values = list(
                np.bincount(blocks, weights * losses, BLOCKS) / np.bincount(blocks, weights, BLOCKS)
            )
    return [float(f"{value:.5g}") for value in values]  # More digits would only swell the journal.


def _weighs(p: Predictions, rows: np.ndarray) -> bool:
    return bool(len(rows) if p.weights is None else p.weights[rows].any())


class _Part(Predictions):
    """Some rows of `whole`, for which the learner is not asked again."""

    def __init__(self, whole: Predictions, rows: np.ndarray) -> None:
        self._whole, self._rows, self.problem, self.truth = whole, rows, whole.problem, whole.truth[rows]
        self.weights = None if whole.weights is None else whole.weights[rows]

    @cached_property
    def outputs(self) -> np.ndarray:
        return self._whole.outputs[self._rows]

    @cached_property
    def predicted(self) -> np.ndarray:
        return self._whole.predicted[self._rows]

    @cached_property
    def ranking(self) -> np.ndarray:
        return self._whole.ranking[self._rows]
