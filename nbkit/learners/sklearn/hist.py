"""scikit-learn's histogram boosting: by name, or as one of its two estimators."""

import copy
from collections.abc import Mapping
from typing import Any

from nbkit.learners.base import Params, TreeCount
from nbkit.learners.sklearn import private
from nbkit.learners.sklearn.growth import GrowingLearner, Growth, Replay
from nbkit.learners.sklearn.learner import by_task, is_library_class
from nbkit.learners.threads import openmp_limit, useful_threads

_MODULE = "sklearn.ensemble"
# The estimators have no parameter for their threads, so the limit travels with them until they are fitted.
_THREADS = "_nbkit_threads"


class Hist(GrowingLearner):
    name, round_parameter, rate_parameter = "hist", "max_iter", "learning_rate"
    classes = by_task(f"{_MODULE}.HistGradientBoosting")
    # Its own stopping would hold out random rows, and only of large tables.
    settings = dict.fromkeys(classes, {"early_stopping": False})
    grids = dict.fromkeys(
        classes, {"max_leaf_nodes": [4, 15, 63], "learning_rate": [0.03, 0.1], "max_iter": [100, 300]}
    )

    @staticmethod
    def owns(estimator: Any) -> bool:
        return is_library_class(estimator, "HistGradientBoosting(Classifier|Regressor)")

    def space(self, task: str) -> Params:
        from scipy.stats import loguniform, uniform

        trees = {"max_leaf_nodes": [4, 7, 15, 31, 63], "min_samples_leaf": [2, 5, 10, 20, 50]}
        return trees | {"learning_rate": loguniform(0.03, 0.2), "max_features": uniform(0.2, 0.8)}

    def journal_key(self) -> tuple[Any, ...]:
        return ("native categories",)

    def configure(self, estimator: Any, given: Params, seed: int, threads: int | None) -> None:
        super().configure(estimator, given, seed, threads)
        setattr(estimator, _THREADS, threads)

    def preparation(self, estimator: Any) -> dict[str, Any]:
        listed = estimator.categorical_features
        encode = "onehot" if listed is None else "native" if isinstance(listed, str) else "ordinal"
        most = {} if listed is None else {"max_categories": estimator.max_bins - 1}  # Each takes a bin.
        return {"impute": None, "scale": False, "encode": encode} | most

    def default_metric(self, estimator: Any) -> str | None:
        return f"quantile@{estimator.quantile}" if estimator.loss == "quantile" else None

    def rounds(self, estimator: Any) -> TreeCount | None:
        return None if private.has_callbacks(estimator) else super().rounds(estimator)

    def shared_count(self, estimator: Any, rows: int) -> TreeCount | None:
        return super().shared_count(estimator, rows) and self.rounds(estimator)

    def growth(self, estimator: Any) -> type[Growth]:
        return _WarmStarts


class _WarmStarts(Growth):
    def __init__(self, estimator: Any, X: Any, y: Any, options: Mapping[str, Any]) -> None:
        super().__init__(estimator, X, y, options)
        self._threads = useful_threads(vars(estimator).pop(_THREADS, None), X)
        self.total = estimator.max_iter
        if private.stops_itself(estimator, len(y)):
            self.stride = None

    def grow(self, rounds: int) -> None:
        goes_on = self.grown is not None
        self.grown = self.grown if goes_on else copy.copy(self.estimator)
        with openmp_limit(_MODULE, self._threads):
            self.grown.set_params(max_iter=rounds, warm_start=goes_on).fit(self.X, self.y, **self.options)

    def cut(self, rounds: int) -> Any:
        cut = private.first_iterations(self.grown, rounds)
        return cut.set_params(max_iter=rounds, warm_start=self.estimator.warm_start)

    def replay(self, X: Any) -> Replay:
        return private.replayed_iterations(self.grown, X, self._threads)
