"""Maps a classifier's scores to probabilities that come true, without changing the order of two classes' rows."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

_PIECES = (1, 2, 4, 7)
_MOST_CELLS, _ROWS_PER_PIECE = 500_000, 30
_LEAST_SLOPE, _FAR = 1e-3, 1e6


@dataclass(frozen=True)
class Calibration:
    """A rising line through the scores, which may bend at `knots`, plus an offset for each class.

    The scores are the log-odds of the positive class, or with more classes their log-probabilities, in which 0
    counts as `floor`. For a learner without probabilities, `floor` is ``None`` and they are its margins.
    Without knots this is Platt's scaling, or temperature scaling.
    """

    knots: list[float]
    slopes: list[float]
    offsets: list[float]
    floor: float | None
    rows: int

    @classmethod
    def fit(cls, given: np.ndarray, truth: np.ndarray, weights: np.ndarray | None, are_margins: bool) -> Self:
        """Fit the likeliest line, with as many pieces as the Bayesian information criterion allows."""
        floor = None if are_margins else float(np.clip(given[given > 0].min() / 2, 1e-300, 0.01))
        scores, rows = _scores(given, floor), len(truth)
        weights = np.ones(rows) if weights is None else weights
        if scores.size > _MOST_CELLS:
            some = np.random.default_rng(0).choice(rows, _MOST_CELLS // scores.shape[1], replace=False)
            scores, truth, weights = scores[some], truth[some], weights[some]
        # Now they add up to the number of equal rows that they are worth.
        weights = weights * weights.sum() / np.square(weights).sum()
        telling, fits = _telling_scores(scores, truth), []
        for pieces in (each for each in _PIECES if each == 1 or each * _ROWS_PER_PIECE <= len(telling)):
            knots = np.unique(np.quantile(telling, np.arange(1, pieces) / pieces) if pieces > 1 else [])
            loss, slopes, offsets = _likeliest(_pieces(scores, knots), truth, weights)
            line = cls(knots.tolist(), slopes.tolist(), offsets.tolist(), floor, rows)
            fits.append((2 * loss + len(knots) * np.log(len(telling) or 1), line))
        return min(fits, key=lambda each: each[0])[1]

    def __call__(self, given: np.ndarray) -> np.ndarray:
        """The calibrated probabilities for the learner's own, or for its margins."""
        return np.asarray(softmax(_with_zeros(self.mapped(_scores(given, self.floor))), axis=1))

    def mapped(self, scores: np.ndarray) -> np.ndarray:
        """The calibrated scores. Each is summed by itself, so that it cannot depend on its batch."""
        pieces = zip(self.slopes, _pieces(scores, np.array(self.knots)), strict=True)
        return np.asarray(sum(slope * piece for slope, piece in pieces) + np.array(self.offsets))

    def score_behind(self, log_odds: float) -> float:
        """For two classes, undo `mapped`."""
        scores = np.array([-_FAR, *self.knots, _FAR])
        return float(np.interp(log_odds, self.mapped(scores[:, None])[:, 0], scores))


def _scores(given: np.ndarray, floor: float | None) -> np.ndarray:
    """One column for two classes, and otherwise one for each."""
    given = given.astype(float)
    if floor is None:
        return given if given.ndim == 2 else given[:, None]
    logs = np.log(np.where(given > 0, given, floor))
    return logs[:, 1:] - logs[:, :1] if logs.shape[1] == 2 else logs


def _with_zeros(scores: np.ndarray) -> np.ndarray:
    # Laid out by column, since NumPy is slow to sum along rows of two.
    return np.array([np.zeros(len(scores)), scores[:, 0]]).T if scores.shape[1] == 1 else scores


def _pieces(scores: np.ndarray, knots: np.ndarray) -> list[np.ndarray]:
    ends = np.r_[-np.inf, knots, np.inf]
    return [scores.clip(low, high) for low, high in pairwise(ends)]


def _telling_scores(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Where to put knots: among as many scores of one class as of the other, or each row's highest two."""
    if scores.shape[1] == 1:
        shares = np.linspace(0, 1, np.bincount(truth, minlength=2).min(), endpoint=False)
        own = (np.sort(scores[truth == code, 0]) for code in (0, 1))
        return np.concatenate([each[(shares * len(each)).astype(int)] for each in own])
    return np.sort(scores, axis=1)[:, -2:].ravel()


def _likeliest(
    pieces: list[np.ndarray], truth: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The least loss, and the slopes and offsets that give it."""
    means, spreads = np.mean(pieces, axis=(1, 2)), np.std(pieces, axis=(1, 2))
    spreads[spreads < 1e-9] = 1
    features = (np.array(pieces) - means[:, None, None]) / spreads[:, None, None]
    count, (rows, width) = len(pieces), pieces[0].shape
    classes = max(width, 2)
    # Platt's soft targets keep the slope finite where the classes do not overlap.
    doubt = 1 / (np.bincount(truth)[truth] + 2)
    targets = np.repeat(doubt[:, None] / (classes - 1), classes, axis=1)
    targets[np.arange(rows), truth] = 1 - doubt
    targets = np.asfortranarray(targets) if width == 1 else targets
    ridge = float(width > 1)  # Among many classes, some have too few rows to settle an offset.

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        offsets = values[count:]
        logs = log_softmax(_with_zeros(np.einsum("p,prc->rc", values[:count], features) + offsets), axis=1)
        misses = (weights[:, None] * (np.exp(logs) - targets))[:, -width:]
        total = ridge * offsets @ offsets / 2 - (weights * (targets * logs).sum(axis=1)).sum()
        slope = np.r_[np.einsum("rc,prc->p", misses, features), misses.sum(axis=0) + ridge * offsets]
        return total / weights.sum(), slope / weights.sum()

    bounds = [(_LEAST_SLOPE, None)] * count + [(None, None)] * width
    start = np.r_[np.full(count, 1 / count), np.zeros(width)]
    found = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 200})
    slopes = found.x[:count] / spreads
    return float(found.fun * weights.sum()), slopes, found.x[count:] - slopes @ means
