"""A sum of one step function per column, fitted to a model's outputs or to the log-odds of its probabilities.

It costs no call to the model, and is far nearer to Shapley values than LIME's quartiles are.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import logit

from nbkit.data.levels.columns import CategoryColumn, Column

_BINS, _PASSES = 16, 3
_PRIOR_ROWS = 2  # A bin's effect is shrunk as if it had so many more rows, of no effect.
_LEAST_SHARE = 1e-6


class AdditiveFit:
    """The fit to the `outputs` for encoded `values`. Each column's effects average zero over those rows."""

    def __init__(
        self, columns: Sequence[Column], values: np.ndarray, outputs: np.ndarray, is_share: bool
    ) -> None:
        self._is_share = is_share
        self._cuts = [
            None if isinstance(column, CategoryColumn) else _cuts(own)
            for column, own in zip(columns, values, strict=True)
        ]
        sizes = [
            len(c.counts) if cuts is None else len(cuts) + 2
            for c, cuts in zip(columns, self._cuts, strict=True)
        ]
        self._starts = np.cumsum([0, *sizes[:-1]])[:, None]
        self.mean = self.linked(outputs).mean()
        bins, residuals = self._bins(values), self.linked(outputs) - self.mean
        counts = [np.bincount(own, minlength=size) for own, size in zip(bins, sizes, strict=True)]
        effects = [np.zeros(size) for size in sizes]
        for _ in range(_PASSES):  # Backfitting
            for own, count, effect in zip(bins, counts, effects, strict=True):
                change = (np.bincount(own, residuals, len(count)) - _PRIOR_ROWS * effect) / (
                    count + _PRIOR_ROWS
                )
                effect += change
                residuals -= change.take(own)
        centred = (
            effect - effect @ count / len(outputs) for effect, count in zip(effects, counts, strict=True)
        )
        self._effects = np.concatenate(list(centred))

    def effects(self, values: np.ndarray) -> np.ndarray:
        """Each column's effect in each of the encoded rows."""
        return np.asarray(self._effects.take(self._bins(values) + self._starts))

    def linked(self, outputs: np.ndarray) -> np.ndarray:
        """Outputs in the units of the effects."""
        return logit(inside(outputs)) if self._is_share else outputs

    def _bins(self, values: np.ndarray) -> np.ndarray:
        bins = np.empty(values.shape, dtype=np.intp)
        for at, (cuts, own) in enumerate(zip(self._cuts, values, strict=True)):
            bins[at] = own if cuts is None else np.where(np.isnan(own), len(cuts) + 1, cuts.searchsorted(own))
        return bins


def inside(shares: np.ndarray) -> np.ndarray:
    """Keep probabilities off 0 and 1, whose log-odds are infinite."""
    return np.clip(shares, _LEAST_SHARE, 1 - _LEAST_SHARE)


def _cuts(values: np.ndarray) -> np.ndarray:
    """Quantiles of the values, and of the distinct ones, which part the tail of a column of mostly zeros."""
    values = np.sort(values[~np.isnan(values)])
    distinct = values[np.diff(values, prepend=-np.inf) > 0]
    parts = (each[len(each) * np.arange(1, _BINS) // _BINS] for each in (values, distinct) if len(each))
    return np.unique(np.concatenate([[], *parts]))
