"""Fits and scores as scikit-learn's ``GridSearchCV`` does, on whatever data its estimator takes."""

import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from nbkit.learners.registry import adapter_of
from nbkit.learners.sklearn import private
from nbkit.learners.sklearn.learner import TruncatedFit
from nbkit.tuning.execution.messages import Piece
from nbkit.tuning.execution.worker import Steps, stages
from nbkit.tuning.folds import Split
from nbkit.tuning.trial import Point


class Scored(list[float]):
    """The one score that stopping looks at, carrying scikit-learn's whole record of the fit as `details`."""

    details: dict[str, Any]


def unscored(score: Any, error: str | None, seconds: float = 0.0) -> dict[str, Any]:
    """The record of a fit that failed or never ran."""
    scores = {"test_scores": score, "train_scores": score}
    return {"fit_error": error, "fit_time": seconds, "score_time": 0.0, **scores}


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

    def steps(self, piece: Piece, threads: int) -> tuple[Steps, bool]:
        return self._fit(piece), False

    def close(self) -> None:
        pass

    def _fit(self, piece: Piece) -> Steps:
        (train, test), estimator = self.splits[piece.fold], configured(self.estimator, piece.full_params)
        adapter, started = adapter_of(estimator), time.perf_counter()
        training = private.take_rows(estimator, self.X, self.y, train)
        try:
            with adapter.quick_fitting(estimator):
                arguments = training[:1] if self.y is None else training
                estimator.fit(*arguments, **private.take_params(self.X, self.fit_params, train))
        except Exception:
            if self.error_score == "raise":
                raise
            failure = unscored(self.error_score, traceback.format_exc(), time.perf_counter() - started)
            yield from ((count, self._scored(failure)) for count in piece.marks)
            return
        seconds = time.perf_counter() - started
        fit = TruncatedFit(adapter.truncation(estimator) if piece.count_name else lambda count: None)
        held_out = partial(private.take_rows, estimator, self.X, self.y, test, train)
        # A booster goes on from its last predictions for the same rows. A pipeline may change its rows in place.
        same_rows = held_out() if adapter.rounds(estimator) else None

        def score() -> Scored:
            rows, started = same_rows or held_out(), time.perf_counter()
            details = {"test_scores": self._score(estimator, rows, test), "fit_error": None}
            details["fit_time"] = seconds * fit.rounds / piece.marks[-1]
            details["score_time"] = time.perf_counter() - started
            if self.return_train_score:
                details["train_scores"] = self._score(estimator, training, train)
            return self._scored(details)

        yield from stages(fit, piece.marks, score)

    def _score(self, estimator: Any, data: tuple[Any, Any], rows: np.ndarray) -> Any:
        params = private.take_params(self.X, self.score_params, rows)
        return private.score(estimator, *data, self.scorer, params, self.error_score)

    def _scored(self, details: dict[str, Any]) -> Scored:
        score = details["test_scores"]
        scored = Scored([score.get(self.deciding, 0.0) if isinstance(score, dict) else score])
        scored.details = details
        return scored


def configured(estimator: Any, params: Point) -> Any:
    return clone(estimator).set_params(**clone(params, safe=False))
