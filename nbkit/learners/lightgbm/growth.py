"""Grows one of LightGBM's estimators at the end of a pipeline, where its rows may be of any kind."""

import copy
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import clone, is_classifier

from nbkit.learners.arrays import both_classes
from nbkit.learners.lightgbm import params, private
from nbkit.learners.lightgbm.boosting import plain_errors
from nbkit.learners.lightgbm.threads import layout, limited, thread_count, without_layout
from nbkit.learners.sklearn.growth import CONTINUED, RESTARTED, Growth, Replay

_REFUSED_IN_NAMES = re.compile(r'[\s",:\[\]{}]')


class LightGBMGrowth(Growth):
    def __init__(self, estimator: Any, X: Any, y: Any, options: Mapping[str, Any]) -> None:
        super().__init__(estimator, _with_safe_names(X), y, options)
        self.total, self._threads = estimator.n_estimators, thread_count(estimator, X)
        # A fit that goes on from a booster does not go on with its random stream.
        self.stride = RESTARTED if params.draws_at_random(estimator) else CONTINUED
        self._layout = layout(estimator, self._threads)
        self._trees = [0]  # After each round. One that finds no split adds none.

    def grow(self, rounds: int) -> None:
        done = self.rounds if self.stride == CONTINUED else 0
        grown = clone(self.estimator).set_params(n_estimators=rounds - done, n_jobs=0, **self._layout)
        if "early_stopping_round" in vars(grown):
            private.drop_param(grown, "early_stopping_round")
        trees = self._trees = self._trees[: done + 1]
        options = {"callbacks": [lambda env: trees.append(env.model.current_iteration())], **self.options}
        with limited(self._threads), plain_errors("LightGBM could not train"):
            grown.fit(self.X, self.y, init_model=self.grown.booster_ if done else None, **options)
        for name in self._layout:
            private.drop_param(grown, name)
        self.grown = grown

    def cut(self, rounds: int) -> Any:
        text = without_layout(self.grown.booster_.model_to_string(self._trees[rounds]))
        cut = private.with_own_params(copy.copy(self.grown)).set_params(n_estimators=rounds)
        private.set_booster(cut, private.booster_of(text))
        return cut

    def replay(self, X: Any) -> Replay:
        rows, link = private.rows_for_booster(self.grown.booster_, X), _link(self.grown)
        done, sums = 0, np.zeros(1)

        def outputs(rounds: int) -> np.ndarray:
            nonlocal done, sums
            booster, trees = self.grown.booster_, self._trees[rounds]
            with limited(self._threads):
                if link and trees > done:
                    done, sums = trees, sums + booster.predict(rows, done, trees - done, raw_score=True)
                given = link(sums) if link else booster.predict(rows, 0, trees)
            return both_classes(given) if given.ndim == 1 and is_classifier(self.grown) else given

        return outputs


def truncate_wrapper(estimator: Any) -> Callable[[int], None]:
    """A function that leaves a fitted estimator its first rounds."""
    whole = estimator.booster_

    def truncate(count: int) -> None:
        estimator.set_params(n_estimators=count)
        private.set_booster(estimator, private.booster_of(whole.model_to_string(count)))

    return truncate


def _with_safe_names(X: Any) -> Any:
    """The rows under other names, if LightGBM would refuse a frame's own. It predicts by position."""
    names = [str(name) for name in X.columns] if isinstance(X, pd.DataFrame) else []
    if not any(_REFUSED_IN_NAMES.search(name.replace(" ", "")) for name in names):
        return X
    return X.set_axis([f"{at}_{_REFUSED_IN_NAMES.sub('_', name)}" for at, name in enumerate(names)], axis=1)


def _link(fitted: Any) -> Callable[[np.ndarray], np.ndarray] | None:
    """What turns the trees' sums into predictions, for the common objectives."""
    objective = params.objective_name(fitted.objective_)
    if objective == "binary":
        return lambda sums: expit(params.setting(fitted, "sigmoid", 1.0) * sums)
    if objective == "multiclass":
        return partial(softmax, axis=1)
    if objective in ("poisson", "gamma", "tweedie"):
        return np.exp
    return np.copy if not is_classifier(fitted) and params.takes_scale(fitted) else None
