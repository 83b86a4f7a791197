"""Shapley values of any model, from random orders of the columns.

A *walk* starts at a reference row and takes the explained row's values one column at a time, in a random order
and again in the reverse. A column's mean step over all walks is its contribution. Each walk has its own
reference row and order, and skips the columns in which the two rows agree. Most of the scatter comes from which
reference rows were walked from, so guesses that are known for all of them serve as control variates.
"""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from nbkit.data.levels.encoding import EncodedRows
from nbkit.explainers.predictors import Predictor
from nbkit.explainers.shapley.reference import ReferenceRows
from nbkit.progress import progress_bar

_ROWS_AT_ONCE, _CELLS_AT_ONCE = 2**16, 2**21
_FEWEST_WALKS, _USUAL_FEWEST_WALKS, _WIDE_CELLS = 4, 16, 2**24
_REFERENCE_ROWS, _REFERENCE_ROWS_PER_WALK, _REFERENCE_CELLS = 2**11, 8, 2**23
_STEEPEST = 2.0


def walks_for(samples: int, columns: int) -> int:
    """How many walks `samples` outputs pay for. A wide table gets enough to measure their scatter."""
    fewest = min(max(_WIDE_CELLS // columns**2, _FEWEST_WALKS), _USUAL_FEWEST_WALKS)
    return max(samples // (2 * columns), fewest)


def reference_size(walks: int, columns: int) -> int:
    """How many reference rows suit so many walks: a power of two."""
    wanted = max(
        min(max(_REFERENCE_ROWS, _REFERENCE_ROWS_PER_WALK * walks), _REFERENCE_CELLS // columns), walks
    )
    return max(1 << (wanted - 1).bit_length(), 64)


class SampledShapley:
    """The same walks serve every row, so a row's contributions do not depend on its batch."""

    def __init__(self, predictor: Predictor, reference: ReferenceRows, walks: int, seed: int) -> None:
        self._predictor, self._reference = predictor, reference
        # With more walks than reference rows, each row starts equally many.
        self._repeats = walks // reference.size
        self._starts = np.arange(self._repeats * reference.size or walks) % reference.size
        columns = np.tile(np.arange(len(reference.rows.values)), (len(self._starts), 1))
        self._orders = np.random.default_rng(seed).permuted(columns, axis=1)
        self._ranks = self._orders.argsort(axis=1).astype(np.int32)

    def of(self, rows: EncodedRows, explained: np.ndarray, predictions: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return each row's contributions, their standard errors and its base, for its `explained` output."""
        bases = self._reference.outputs.mean(axis=0)[explained]
        values, errors = np.empty((2, len(explained), len(rows.values)))
        size = max(_ROWS_AT_ONCE // (2 * self._orders.size), 1)
        with progress_bar("Explaining", len(explained), "row") as bar:
            for start in range(0, len(explained), size):
                part = slice(start, start + size)
                batch = rows.take(part), explained[part], predictions[part]
                steps = self._steps(*batch)
                for at, guesses in enumerate(self._reference.guesses(*batch), start):
                    values[at], errors[at] = self._estimate(
                        steps[at - start], guesses, predictions[at] - bases[at]
                    )
                bar.update(len(steps))
        return values, errors, bases

    def _steps(self, rows: EncodedRows, explained: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        """Return, for each row, column and walk, the mean of the column's two steps."""
        own, theirs = rows.values.T[:, None], self._reference.rows.values.T[self._starts]
        differs = (own != theirs) & ~(np.isnan(own) & np.isnan(theirs))
        for position in rows.unknown.keys() & self._reference.rows.unknown.keys():
            differs[:, :, position] = True  # All unknown categories have one code.
        row, walk, rank = np.nonzero(np.take_along_axis(differs, self._orders[None], axis=2))
        first = np.diff(row * len(self._starts) + walk, prepend=-1) > 0
        inner = ~np.roll(first, -1)

        # `ahead` has the row's values up to a rank, and `behind` has them past it. A walk's ends are known.
        at_row, at_start = predictions[row], self._reference.outputs[self._starts[walk], explained[row]]
        ahead, behind = at_row.copy(), at_start.copy()
        scored = self._scored(rows, explained, row[inner], walk[inner], rank[inner])
        ahead[inner], behind[inner] = np.concatenate([np.empty((2, 0)), *scored], axis=1)
        there = ahead - np.where(first, at_start, np.roll(ahead, 1))
        back = np.where(first, at_row, np.roll(behind, 1)) - behind
        steps = np.zeros((len(explained), len(rows.values), len(self._starts)))
        steps[row, self._orders[walk, rank], walk] = (there + back) / 2
        return steps

    def _scored(self, rows: EncodedRows, explained: np.ndarray, *stops: np.ndarray) -> Iterator[np.ndarray]:
        """Yield the outputs ahead and behind at each stop (a row, a walk and a rank), in few large calls."""
        reference, size = (
            self._reference.rows,
            max(min(_ROWS_AT_ONCE, _CELLS_AT_ONCE // len(rows.values)) // 2, 1),
        )
        for start in range(0, len(stops[0]), size):
            row, walk, rank = (each[start : start + size] for each in stops)
            taken = (self._ranks[walk] <= rank[:, None]).T
            own, theirs = rows.values[:, row], reference.values[:, self._starts[walk]]
            values = np.hstack([np.where(taken, own, theirs), np.where(taken, theirs, own)])
            unknown = {}
            for position in rows.unknown.keys() | reference.unknown.keys():
                own, theirs = _raw(rows, position)[row], _raw(reference, position)[self._starts[walk]]
                unknown[position] = np.where(taken[position], [own, theirs], [theirs, own]).ravel()
            outputs = self._predictor.outputs(values, unknown).reshape(2, len(row), -1)
            yield outputs[:, np.arange(len(row)), explained[row]]

    def _estimate(
        self, steps: np.ndarray, guesses: np.ndarray, total: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Turn one row's steps into contributions that add up to `total`, and their standard errors."""
        walks, spread = steps.shape[1], steps.var(axis=1)
        guesses = guesses - guesses.mean(axis=1, keepdims=True)
        if self._repeats > 1:
            values, farthest = steps.mean(axis=1), np.abs(steps).max(axis=1) / 2
            variances = steps.reshape(len(steps), self._repeats, -1).var(axis=1, ddof=1).mean(axis=1) / walks
        else:
            values, variances = _controlled(steps, guesses[:, self._starts], guesses.var(axis=1))
            farthest = np.abs(guesses).max(axis=1)
        # Rare, large steps are the ones that the scatter misses, so allow for one of them more or less.
        variances += (farthest / walks) ** 2 + spread * self._reference.unseen / self._reference.size

        # What keeps the sum from the total goes to the least certain columns, and none to an ignored one.
        shares = next(
            each for each in (variances * steps.any(axis=1), variances, 1 + variances) if each.any()
        )
        added = (total - values.sum()) * shares / shares.sum()
        student = stdtrit(max(walks - 2, 1), 0.975) / 1.96
        return values + added, np.maximum(np.sqrt(variances) * student, np.abs(added))


def _controlled(steps: np.ndarray, guesses: np.ndarray, whole: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's regression estimate of its mean step, and the variance of that.

    Over all reference rows, the `guesses` have the mean 0 and the variance `whole`.
    """
    means, missed, seen = steps.mean(axis=1), -guesses.mean(axis=1), guesses.var(axis=1)
    steps, guesses, walks = steps - means[:, None], guesses + missed[:, None], steps.shape[1]
    # As far as the walks missed the reference rows with extreme guesses, those are taken at their word.
    whole = np.maximum(np.maximum(whole, seen), np.finfo(float).tiny)
    slopes = np.clip(((guesses * steps).mean(axis=1) + whole - seen) / whole, 0, _STEEPEST)
    slopes[~steps.any(axis=1) & (means == 0)] = 0
    scatter = ((steps - slopes[:, None] * guesses) ** 2).sum(axis=1) / (walks - 2)
    doubt = np.minimum(scatter / walks, whole) / whole + (1 - seen / whole) ** 2
    return means + slopes * missed, scatter / walks + doubt * missed**2


def _raw(rows: EncodedRows, position: int) -> np.ndarray:
    return rows.unknown.get(position, np.full(len(rows.index), None))
