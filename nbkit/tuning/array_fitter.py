"""Fits and scores as scikit-learn's ``GridSearchCV`` does, on whatever data its estimator takes."""

import time
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection._validation import _score
from sklearn.utils.metaestimators import _safe_split
from sklearn.utils.validation import _check_method_params

from nbkit.models.learners import is_plain_xgboost
from nbkit.tuning.folds import Split
from nbkit.tuning.messages import Piece
from nbkit.tuning.sharing import cut_back, last_step
from nbkit.tuning.worker import Steps


class Scored(list[float]):
    """The one score that stopping looks at, carrying scikit-learn's whole record of the fit as `details`."""

    details: dict[str, Any]


def unscored(score: Any, error: str | None, seconds: float = 0.0) -> dict[str, Any]:
    """The record of a fit that failed or never ran."""
    return {
        "fit_error": error,
        "fit_time": seconds,
        "score_time": 0.0,
        "test_scores": score,
        "train_scores": score,
    }


@dataclass
class ArrayFitter:
    """`deciding` names the score that stopping looks at when `scorer` gives several."""

    estimator: Any
    X: Any
    y: Any
    splits: Sequence[Split]
    scorer: Any
    deciding: Any
    fit_params: dict[str, Any]
    score_params: dict[str, Any]
    error_score: Any
    return_train_score: bool

    def steps(self, piece: Piece, threads: int) -> tuple[Steps, bool]:
        return self._fit(piece), False

    def close(self) -> None:
        pass

    def _fit(self, piece: Piece) -> Steps:
        (train, test), most = self.splits[piece.fold], piece.marks[-1]
        params = piece.params | ({piece.count_name: most} if piece.count_name else {})
        estimator = clone(self.estimator).set_params(**clone(params, safe=False))
        started = time.perf_counter()
        training = _safe_split(estimator, self.X, self.y, train)
        try:
            with _quickened(estimator):
                arguments = training[:1] if self.y is None else training
                estimator.fit(*arguments, **_check_method_params(self.X, self.fit_params, train))
        except Exception:
            if self.error_score == "raise":
                raise
            failure = unscored(self.error_score, traceback.format_exc(), time.perf_counter() - started)
            yield from ((count, self._scored(failure)) for count in piece.marks)
            return
        seconds = time.perf_counter() - started
        for count, held_out in self._stages(estimator, piece):
            started = time.perf_counter()
            details = {"test_scores": self._score(estimator, held_out, test), "fit_error": None}
            details |= {"fit_time": seconds * count / most, "score_time": time.perf_counter() - started}
            if self.return_train_score:
                details["train_scores"] = self._score(estimator, training, train)
            yield count, self._scored(details)

    def _stages(self, estimator: Any, piece: Piece) -> Iterator[tuple[int, tuple[Any, Any]]]:
        """Cut the fitted estimator back to each tree count, and give the held-out rows to score it on."""
        train, test = self.splits[piece.fold]
        held_out = partial(_safe_split, estimator, self.X, self.y, test, train)
        if piece.count_name and is_plain_xgboost(estimator):
            from nbkit.tuning.xgboost_shortcuts import ContinuingBooster, Margins

            margins = Margins((rows := held_out())[0])
            for count in cut_back(estimator, piece.marks):
                ContinuingBooster.adopt(estimator.get_booster(), margins)
                yield count, rows
        else:
            # Fresh rows each time: a pipeline may transform them in place.
            for count in cut_back(estimator, piece.marks) if piece.count_name else piece.marks:
                yield count, held_out()

    def _score(self, estimator: Any, data: tuple[Any, Any], rows: np.ndarray) -> Any:
        params = _check_method_params(self.X, self.score_params, rows)
        return _score(estimator, *data, self.scorer, params, self.error_score)

    def _scored(self, details: dict[str, Any]) -> Scored:
        score = details["test_scores"]
        scored = Scored([score.get(self.deciding, 0.0) if isinstance(score, dict) else score])
        scored.details = details
        return scored


@contextmanager
def _quickened(estimator: Any) -> Iterator[None]:
    last = last_step(estimator)[1]
    if not is_plain_xgboost(last):
        yield
        return
    from nbkit.tuning.xgboost_shortcuts import SkipFeatureChecks

    given, last.callbacks = last.callbacks, [SkipFeatureChecks()]
    yield
    last.callbacks = given
