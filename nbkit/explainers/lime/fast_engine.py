"""LIME's surrogate for any row, from one neighbourhood that the model scored once.

LIME draws the columns independently and its kernel is a product over them. Under the kernel's
weights the features therefore stay independent, the regression has a diagonal Gram matrix, and a weight is

    mean(output | the condition holds) - mean(output | it does not),

whichever other features are chosen. The outputs are split once into an effect per level, for which those
means have a closed form, and a residual. Only the residual's kernel-weighted mean is left to sum per row.
"""

import math
from collections.abc import Iterator

import numpy as np

from nbkit.data.levels.sampling import BATCHES, MANY_COLUMNS
from nbkit.explainers.lime.surrogate import Surrogates, with_least_error

_KERNEL_WIDTH = 0.75  # Times the square root of the number of columns.
_FORWARD_SELECTION_UP_TO = 6
_STUDENT = 2.3646 / 2  # Student's t at 97.5% with BATCHES - 1 degrees of freedom: two errors cover 95%.
_CELLS_AT_ONCE = 2**18
_EXACT_IN_FLOAT32 = 2**24


class SharedFit:
    """The part of the fit that every row shares, for one of the model's outputs.

    `levels` has a row per column and a column per sample; `sizes` counts each column's levels, and `shares`
    holds each level's share of the training rows.
    """

    def __init__(self, levels: np.ndarray, sizes: list[int], shares: np.ndarray, outputs: np.ndarray) -> None:
        self._offsets = 1 - shares
        columns, self._count = levels.shape
        self._starts = np.cumsum([0, *sizes[:-1]])
        self._column_of = np.repeat(np.arange(columns), sizes)
        self._level_of = np.concatenate([np.arange(size, dtype=levels.dtype) for size in sizes])
        # Each column in which a sample has the row's level multiplies its kernel weight by exp(pull).
        self._pull = 1 / (2 * _KERNEL_WIDTH**2 * columns)

        self._mean = outputs.mean() if np.ptp(outputs) else outputs[0]
        centred = outputs - self._mean
        self._counts, self._effects, residuals = _main_effects(levels, sizes, centred)
        self._squares = np.add.reduceat(self._counts * self._effects**2, self._starts) / self._count
        self._level_means = _batch_means(levels, sizes, residuals)
        self._batch_means = residuals.reshape(BATCHES, -1).mean(axis=1)
        excess = residuals * (2 * centred - residuals)  # The output's square, less that of the main effects.
        self._mean_excess = excess.mean()

        # With more columns the kernel is flatter, so the leading samples of each batch suffice to measure it.
        size = self._count // BATCHES
        leading = max(min(size, 64), size >> max(0, round(math.log2(columns / 2))))
        self._levels = levels.reshape(columns, BATCHES, size)[:, :, :leading].copy()
        self._excess = excess.reshape(BATCHES, size)[:, :leading].ravel()
        residuals = residuals.reshape(BATCHES, size)[:, :leading]
        self._grain = 2 * np.abs(residuals).sum(axis=1).max() / _EXACT_IN_FLOAT32 or 1.0
        self._residuals = (residuals / self._grain).astype(np.float32)

    @property
    def strengths(self) -> np.ndarray:
        """The variance of each column's main effect."""
        return np.asarray(self._squares)

    def fit(self, levels: np.ndarray, features: int) -> Iterator[Surrogates]:
        """Fit the rows whose levels are given, a few at a time."""
        step = max(1, _CELLS_AT_ONCE // self._residuals.size)
        for start in range(0, len(levels), step):
            yield self._fit(levels[start : start + step] + self._starts, features)

    def _fit(self, levels: np.ndarray, features: int) -> Surrogates:
        counts, effects = self._counts[levels], self._effects[levels]
        shares, gain = counts / self._count, math.expm1(self._pull)
        masses = 1 + gain * shares
        near = shares * (1 + gain) / masses  # Each condition's share under the kernel.
        balance = near * (1 - near)
        support = np.minimum(counts, self._count - counts)

        matched, residual, excess = self._residual_means(levels, np.log(masses).sum(axis=1))
        by_batch = (matched - near * residual[..., None]) / np.where(support > 0, balance, np.inf)
        correction = sum(by_batch) / BATCHES
        scatter = np.sqrt(sum((by_batch - correction) ** 2) / (BATCHES * (BATCHES - 1)))
        weights = effects / np.where(support > 0, 1 - shares, np.inf) + correction
        weights *= support / (support + 1)  # As LIME's ridge does, shrink a weight that few samples back.

        shifts = gain * shares * effects / masses
        main, rest = shifts.sum(axis=1), sum(residual) / BATCHES
        variance = ((self._squares + gain * shares * effects**2) / masses - shifts**2).sum(axis=1)
        variance = np.maximum(variance + excess - rest * (2 * main + rest), 0)
        errors = with_least_error(scatter * _STUDENT, weights, np.sqrt(variance)[:, None], support)

        explained = weights**2 * balance
        merit = explained if features <= _FORWARD_SELECTION_UP_TO else np.abs(weights)
        chosen = _chosen(merit, weights, features)
        picked = np.arange(len(levels))[:, None], chosen
        weights = weights[picked]
        intercepts = self._mean + main + rest - (weights * near[picked]).sum(axis=1)
        r2 = np.divide(explained[picked].sum(axis=1), variance, out=np.ones(len(levels)), where=variance > 0)
        return Surrogates(
            columns=chosen,
            weights=weights,
            errors=errors[picked],
            support=support[picked],
            offsets=self._offsets[levels[picked]],
            intercepts=intercepts,
            predictions=intercepts + weights.sum(axis=1),
            r2=np.minimum(r2, 1),
            spreads=np.sqrt(variance),
            typical=np.full(len(levels), self._mean),
        )

    def _residual_means(self, levels: np.ndarray, log_mass: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return kernel-weighted means: by batch of residual × condition and of residual, and of the excess.

        Both matrix products add whole numbers that float32 holds exactly. The order of addition cannot
        matter then, so a row gets the same bits alone or among others, with any number of threads.
        """
        rows, leading = np.arange(len(levels))[:, None], self._residuals.shape[1]
        used, slots = np.unique(levels, return_inverse=True)
        members = np.ones((len(used) + 1, BATCHES, leading), dtype=np.float32)  # Last row: every sample.
        members[:-1] = self._levels[self._column_of[used]] == self._level_of[used, None, None]
        held = np.zeros((len(levels), len(used)), dtype=np.float32)
        held[rows, slots] = 1

        pull = held @ members[:-1].reshape(len(used), -1)
        pull *= np.float32(self._pull)
        pull -= log_mass.astype(np.float32)[:, None]
        np.exp(pull, out=pull)
        pull -= 1
        excess = self._mean_excess + np.vecdot(pull, self._excess) / len(self._excess)
        pull *= self._residuals.ravel()
        np.rint(pull, out=pull)
        sums = pull.reshape(len(levels), BATCHES, leading).transpose(1, 0, 2) @ members.transpose(1, 2, 0)
        grain = np.float64(self._grain / leading)
        matched = self._level_means[:, levels] + sums[:, rows, slots] * grain
        return matched, self._batch_means[:, None] + sums[:, :, -1] * grain, excess


def _main_effects(levels: np.ndarray, sizes: list[int], centred: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each level's count and additive effect, and what the effects leave of the outputs."""
    counts = [np.bincount(row, minlength=size) for row, size in zip(levels, sizes, strict=True)]
    effects, residuals, order = list(counts), centred.copy(), np.arange(len(sizes))

    def means(at: int, row: np.ndarray) -> np.ndarray:
        return np.bincount(row, residuals, sizes[at]) / np.maximum(counts[at], 1)

    if len(sizes) > MANY_COLUMNS:
        # Each column takes a little of what is left by chance, so the strongest must come first.
        order = np.argsort([-counts[at] @ means(at, levels[at]) ** 2 for at in order.tolist()], kind="stable")
    for at in order.tolist():
        row = levels[at].astype(np.intp)
        effects[at] = means(at, row)
        residuals -= effects[at].take(row)
    return np.concatenate(counts), np.concatenate(effects), residuals


def _batch_means(levels: np.ndarray, sizes: list[int], residuals: np.ndarray) -> np.ndarray:
    """Return the mean of residual × (the sample is in the level), for each batch and level."""
    size = len(residuals) // BATCHES
    batch = np.repeat(np.arange(BATCHES), size)
    sums = [
        np.bincount(batch * count + row, residuals, BATCHES * count).reshape(BATCHES, count)
        for row, count in zip(levels, sizes, strict=True)
    ]
    return np.concatenate(sums, axis=1) / size


def _chosen(merit: np.ndarray, weights: np.ndarray, features: int) -> np.ndarray:
    """Return the columns of the greatest merit in each row, the heaviest first."""
    rows = np.arange(len(merit))[:, None]
    best = np.argsort(-merit, axis=1, kind="stable")[:, :features]
    return best[rows, np.argsort(-np.abs(weights[rows, best]), axis=1, kind="stable")]
