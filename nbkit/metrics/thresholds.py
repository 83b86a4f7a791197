"""A metric of yes-or-no decisions at each threshold, and one that picks its own threshold as it scores."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from nbkit.learners.predictions import Predictions, Rows
from nbkit.learners.problem import BINARY, Problem
from nbkit.learners.sklearn.private import scorer_parts
from nbkit.metrics import user
from nbkit.metrics.costs import outcomes_at
from nbkit.metrics.recorded import NO_ROWS, FittedRecord, part_of, recorded, with_decisions
from nbkit.metrics.registry import Metric, is_registered

USUAL_THRESHOLD = 0.5
_PARTS, _QUICK_CANDIDATES = 4, 40
# For these the usual threshold is right, or the best one gives every row the same answer.
_NOT_WORTH_TUNING = re.compile(r"^accuracy|^m?error|f1_micro|precision|recall|likelihood")
_TRUTH, _DECIDED = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])


def candidate_thresholds(chances: np.ndarray, truth: np.ndarray, most: int) -> np.ndarray:
    """Up to about `most` thresholds, each halfway between two rows. They lie close wherever either class does."""
    values = np.unique(chances)
    between = (np.r_[0, values] + np.r_[values, 1]) / 2
    if len(between) > most:
        shares = np.linspace(0, 1, most // 2)
        marks = np.concatenate([np.quantile(chances[truth == code], shares) for code in np.unique(truth)])
        between = between[np.r_[np.searchsorted(values, marks), -1]]
    return np.unique(np.r_[between, USUAL_THRESHOLD])


def losses_at(
    thresholds: np.ndarray, metric: Metric, p: Predictions, hits: np.ndarray | None = None
) -> np.ndarray:
    """The metric of `recorded` predictions at each threshold, signed so that lower is better.

    For a registered metric, `hits` may stand in for the truth: how likely each row is to be positive.
    """
    chances = p.outputs[:, 1].astype(float)
    if is_registered(metric):
        counts = outcomes_at(thresholds, chances, p.truth if hits is None else hits, p.weights)
        decided = (_of_outcomes(p.problem, each.clip(0)) for each in counts)
    else:
        decided = (with_decisions(p, chances >= each) for each in thresholds)
    scores = np.array([Metric.score(metric, each) for each in decided])
    return np.nan_to_num(-scores if metric.maximize else scores, nan=np.inf, posinf=np.inf, neginf=-np.inf)


def _of_outcomes(problem: Problem, counts: np.ndarray) -> Predictions:
    """Four weighted rows that have this confusion matrix."""
    said = {"outputs": np.full((4, 2), 0.5), "decisions": _DECIDED}
    return Predictions(FittedRecord(problem, said), Rows(NO_ROWS, _TRUTH, None, None, counts))


def middle_of_best(thresholds: np.ndarray, losses: np.ndarray) -> float:
    """The threshold with the least loss; of several, the middle one."""
    best = np.flatnonzero(losses == losses.min())
    return float(thresholds[best[len(best) // 2]])


def judges_decisions(metric: Metric, problem: Problem) -> bool:
    """Whether the metric looks at predicted classes, as far as can be told without calling a user's code."""
    if metric.probabilities:
        return False
    if not is_registered(metric):
        made = scorer_parts(user.source_of(metric.function))
        return not made or made.response == "predict"
    p = _of_outcomes(problem, np.array([4.0, 1, 2, 3]))
    return Metric.score(metric, p) != Metric.score(metric, with_decisions(p, 1 - _DECIDED))


def gains_from_tuning(metric: Metric, problem: Problem) -> bool:
    """Whether someone who asks for this metric is sure to want the threshold that suits it."""
    if problem.kind != "binary" or _NOT_WORTH_TUNING.search(metric.name):
        return False
    is_scorer = getattr(metric.function, "func", None) is user.call_scorer
    is_opaque = is_scorer and not scorer_parts(user.source_of(metric.function))
    return not is_opaque and judges_decisions(metric, problem)


@dataclass(frozen=True, repr=False)
class TunedMetric(Metric):
    """Scores each quarter of the rows at the threshold that is best for the other three."""

    @classmethod
    def of(cls, metric: Metric) -> Self:
        return cls(metric.name, metric.function, metric.maximize, BINARY, probabilities=True)

    def score(self, predictions: Predictions) -> float:
        p = recorded(predictions, [self])
        chances, parts = p.outputs[:, 1].astype(float), np.empty(len(p.truth), np.intp)
        for code in (0, 1):  # Neighbours stay together, since they may be of one period or group.
            size = int(np.count_nonzero(p.truth == code))
            parts[p.truth == code] = np.arange(size) * _PARTS // max(size, 1)
        own = [self._threshold(part_of(p, np.flatnonzero(parts != part))) for part in range(_PARTS)]
        return super().score(with_decisions(p, chances >= np.array(own)[parts]))

    def _threshold(self, p: Predictions) -> float:
        if np.count_nonzero(np.bincount(p.truth, p.weights)) < 2:
            return USUAL_THRESHOLD
        thresholds = candidate_thresholds(p.outputs[:, 1].astype(float), p.truth, _QUICK_CANDIDATES)
        return middle_of_best(thresholds, losses_at(thresholds, self, p))
