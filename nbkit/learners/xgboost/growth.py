"""Grows one of XGBoost's estimators at the end of a pipeline, where its rows may be of any kind."""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import xgboost
from scipy.special import softmax
from sklearn.base import clone, is_classifier

from nbkit.learners.arrays import both_classes
from nbkit.learners.sklearn.growth import CONTINUED, RESTARTED, Growth, Replay
from nbkit.learners.xgboost.matrices import plain_errors
from nbkit.learners.xgboost.private import set_booster
from nbkit.learners.xgboost.wrappers import features_checked_once

_SHARES = ("subsample", "colsample_bytree", "colsample_bylevel", "colsample_bynode")


class XGBoostGrowth(Growth):
    def __init__(self, estimator: Any, X: Any, y: Any, options: Mapping[str, Any]) -> None:
        super().__init__(estimator, X, y, options)
        self.total = estimator.get_num_boosting_rounds()
        # A fit that goes on from a booster does not go on with its random stream.
        draws = any(getattr(estimator, name) not in (None, 1) for name in _SHARES)
        self.stride = RESTARTED if draws else CONTINUED

    def grow(self, rounds: int) -> None:
        done = self.rounds if self.stride == CONTINUED else 0
        grown = clone(self.estimator).set_params(n_estimators=rounds - done, early_stopping_rounds=None)
        with features_checked_once(grown), plain_errors("XGBoost could not train"):
            grown.fit(self.X, self.y, xgb_model=self.grown.get_booster() if done else None, **self.options)
        self.grown = grown

    def cut(self, rounds: int) -> Any:
        cut, booster = copy.copy(self.grown), self.grown.get_booster()
        cut.n_estimators = self.estimator.n_estimators if rounds == self.total else rounds
        set_booster(cut, booster if rounds == self.rounds else booster[:rounds])
        return cut

    def replay(self, X: Any) -> Replay:
        own = {name: getattr(self.estimator, name) for name in ("missing", "feature_types")}
        matrix = xgboost.DMatrix(X, nthread=self.estimator.n_jobs, enable_categorical=True, **own)
        classifies = is_classifier(self.estimator)
        hides_probabilities = self.estimator.objective == "multi:softmax"

        def outputs(rounds: int) -> np.ndarray:
            # The booster remembers its sums for a matrix, and adds only the new trees.
            given = self.grown.get_booster().predict(
                matrix,
                output_margin=hides_probabilities,
                validate_features=False,
                iteration_range=(0, rounds),
            )
            if hides_probabilities:
                return softmax(given, axis=1)
            return both_classes(given) if given.ndim == 1 and classifies else given

        return outputs
