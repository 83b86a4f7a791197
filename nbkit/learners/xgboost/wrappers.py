"""Saves work in XGBoost's scikit-learn estimators without changing one bit of their results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import xgboost

from nbkit.learners.xgboost.private import set_booster, skip_feature_checks, swap_models


class _SkipFeatureChecks(xgboost.callback.TrainingCallback):
    def after_iteration(self, model: xgboost.Booster, epoch: int, evals_log: Any) -> bool:
        skip_feature_checks(model)
        return False


@contextmanager
def features_checked_once(estimator: Any) -> Iterator[None]:
    """During the block, the estimator's ``fit`` checks the features in its first round only."""
    given, estimator.callbacks = estimator.callbacks, [_SkipFeatureChecks()]
    yield
    estimator.callbacks = given


def truncate_wrapper(estimator: Any) -> Callable[[int], None]:
    """A function that leaves a fitted estimator its first rounds, ever more of them."""
    whole, margins = estimator.get_booster(), _Margins()

    def truncate(count: int) -> None:
        estimator.n_estimators = count
        set_booster(estimator, _IncrementalBooster(whole[:count], margins))

    return truncate


@dataclass
class _Margins:
    """What the first `rounds` rounds say about `rows`, the first rows that were predicted."""

    rows: Any = None
    rounds: int = 0
    values: Any = None


class _IncrementalBooster(xgboost.Booster):
    """Takes over the trees of `cut`. For the rows of `margins`, it evaluates only those that are new."""

    def __init__(self, cut: xgboost.Booster, margins: _Margins) -> None:
        super().__init__()
        swap_models(self, cut)
        self.margins = margins

    def inplace_predict(self, data: Any, **options: Any) -> Any:
        known, last = self.margins, self.num_boosted_rounds() - 1
        known.rows = data if known.rows is None else known.rows
        is_plain = options.get("base_margin") is None and not any(options.get("iteration_range", ()))
        if data is not known.rows or not is_plain or known.rounds > last:
            return super().inplace_predict(data, **options)

        def predict(first: int, end: int, **changes: Any) -> Any:
            changes |= {"iteration_range": (first, end), "base_margin": known.values}
            return xgboost.Booster.inplace_predict(self, data, **options | changes)

        # The last round is left to the second call, which also turns margins into probabilities.
        if known.rounds < last:
            known.values, known.rounds = predict(known.rounds, last, predict_type="margin"), last
        return predict(last, last + 1)
