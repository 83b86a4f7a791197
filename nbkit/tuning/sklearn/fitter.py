"""Fits and scores as scikit-learn's ``GridSearchCV`` does, on whatever data its estimator takes."""

import copy
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone

from nbkit.learners.registry import adapter_of
from nbkit.learners.sklearn import private
from nbkit.learners.sklearn.learner import Shortcuts, TruncatedFit
from nbkit.tuning.execution.cache import FoldCache
from nbkit.tuning.execution.first_steps import FirstSteps
from nbkit.tuning.execution.messages import Piece, ScoresWith
from nbkit.tuning.execution.worker import Steps, stages
from nbkit.tuning.folds import Split
from nbkit.tuning.trial import Point


def unscored(score: Any, error: str | None, seconds: float = 0.0) -> dict[str, Any]:
    """The record of a fit that failed or never ran."""
    scores = {"test_scores": score, "train_scores": score}
    return {"fit_error": error, "fit_time": seconds, "score_time": 0.0, **scores}


class _Rows:
    """Takes a fold's rows only when they are needed, which they are not after shared first steps."""

    def __init__(self, take: Callable[[], tuple[Any, Any]]) -> None:
        self._take = take
        self._taken: tuple[Any, Any] | None = None
        self.is_unreadable = False

    def fresh(self) -> tuple[Any, Any]:
        try:
            self._taken = self._take()
        except Exception:
            self.is_unreadable = True  # The data's fault, which no error_score covers.
            raise
        return self._taken

    def latest(self) -> tuple[Any, Any]:
        """The rows as the fit left them, which is how scikit-learn scores them."""
        return self._taken or self.fresh()


@dataclass
class ArrayFitter:
    """`deciding` names the score that stopping looks at when `scorer` gives several."""

    estimator: Any
    X: Any
    y: Any
    splits: Sequence[Split]
    scorer: Any
    deciding: Any
    error_score: Any
    return_train_score: bool
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    _cache: FoldCache = field(default_factory=FoldCache)

    def steps(self, piece: Piece, threads: int) -> tuple[Steps, bool]:
        return self.fit(piece), False

    def close(self) -> None:
        self._cache.clear()

    def fit(self, piece: Piece) -> Steps:
        """Fit and score. scikit-learn's checks of metadata routing look for this name among a scorer's callers."""
        (train, test), estimator = self.splits[piece.fold], configured(self.estimator, piece.full_params)
        blind = private.sees_only_predictions(self.scorer) and self._routes_nothing
        adapter = adapter_of(estimator).taking(Shortcuts(only_predictions=blind))
        # Scoring may take steps out of the estimator, and its first step says whether X is a kernel.
        take = partial(private.take_rows, copy.copy(estimator), self.X, self.y)
        training, held_out = _Rows(partial(take, train)), partial(take, test, train)
        scored = {"test": lambda: held_out()[0]} if blind else {}
        if blind and self.return_train_score:
            scored["train"] = lambda: take(train)[0]
        several = isinstance(self.scorer, private.MultimetricScorer)
        first = FirstSteps(
            self._cache, piece.fold, piece.full_params, scored, several, self.return_train_score
        )
        started = time.perf_counter()
        try:
            with adapter.quick_fitting(estimator):
                first.fit(estimator, training.fresh, private.take_params(self.X, self.fit_params, train))
        except Exception:
            if self.error_score == "raise" or training.is_unreadable:
                raise
            failure = unscored(self._failed_score(), traceback.format_exc(), time.perf_counter() - started)
            yield from ((count, self._scored(failure)) for count in piece.marks)
            return
        seconds = time.perf_counter() - started + first.seconds_saved
        fit = TruncatedFit(adapter.truncation(estimator) if piece.count_name else lambda count: None)
        # A booster goes on from its last predictions for the same rows. A pipeline may change its rows in place.
        same_rows = held_out() if not hasattr(estimator, "steps") and adapter.rounds(estimator) else None

        def score() -> ScoresWith:
            rows, started = same_rows or held_out(), time.perf_counter()
            first.turn_to(estimator, "test")
            details = {"test_scores": self._score(estimator, rows, test), "fit_error": None}
            details["fit_time"] = seconds * fit.rounds / piece.marks[-1]
            details["score_time"] = time.perf_counter() - started
            if self.return_train_score:
                first.turn_to(estimator, "train")
                is_reused = hasattr(estimator, "steps") and fit.rounds < piece.marks[-1]
                rows = copy.deepcopy(training.latest()) if is_reused else training.latest()
                details["train_scores"] = self._score(estimator, rows, train)
            return self._scored(details)

        yield from stages(fit, piece.marks, score)

    @property
    def _routes_nothing(self) -> bool:
        """With routing, a scorer's parameters may also reach the first steps."""
        return not (self.score_params and get_config()["enable_metadata_routing"])

    def _failed_score(self) -> Any:
        scorers = private.named_scorers(self.scorer)
        return dict.fromkeys(scorers, self.error_score) if isinstance(scorers, dict) else self.error_score

    def _score(self, estimator: Any, data: tuple[Any, Any], rows: np.ndarray) -> Any:
        params = private.take_params(self.X, self.score_params, rows)
        return private.score(estimator, *data, self.scorer, params, self.error_score)

    def _scored(self, details: dict[str, Any]) -> ScoresWith:
        score = details["test_scores"]
        return ScoresWith([score.get(self.deciding, 0.0) if isinstance(score, dict) else score], details)


def configured(estimator: Any, params: Point) -> Any:
    return clone(estimator).set_params(**clone(params, safe=False))
