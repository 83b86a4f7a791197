"""The learners with a name that are scikit-learn's estimators."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nbkit.learners.base import Params, PartReader
from nbkit.learners.fitted import Fitted
from nbkit.learners.problem import Problem
from nbkit.learners.sklearn import private
from nbkit.learners.sklearn.fitted import FittedEstimator
from nbkit.learners.sklearn.growth import GrowingLearner
from nbkit.learners.sklearn.learner import EstimatorLearner, by_task, is_library_class


class Linear(EstimatorLearner):
    name, one_thread = "linear", True
    classes = by_task("sklearn.linear_model.", "LogisticRegression", "Ridge")
    settings = {"classification": {"max_iter": 1000}}
    grids = {
        "classification": {"C": [0.01, 0.1, 1, 10, 100]},
        "regression": {"alpha": [0.01, 0.1, 1, 10, 100]},
    }


class Forest(GrowingLearner):
    name, classes = "forest", by_task("sklearn.ensemble.RandomForest")
    settings = dict.fromkeys(classes, {"n_jobs": -1})
    grids = dict.fromkeys(
        classes, {"min_samples_leaf": [1, 5, 20], "max_features": ["sqrt", 0.5], "n_estimators": [100, 200]}
    )

    def space(self, task: str) -> Params:
        from scipy.stats import uniform

        return {"min_samples_leaf": [2, 3, 5, 10, 20], "max_features": uniform(0.1, 0.9)}

    def configure(self, estimator: Any, given: Params, seed: int, threads: int | None) -> None:
        super().configure(estimator, given, seed, threads)
        estimator.n_jobs = threads or estimator.n_jobs

    def preparation(self, estimator: Any) -> dict[str, Any]:
        return {"scale": False, "encode": "onehot"}

    def reads_32_bits(self, estimator: Any) -> bool:
        return True

    def tidy(self, estimator: Any) -> None:
        private.forget_weights(estimator)
        estimator.n_jobs = None  # Threads would add up the trees' votes in any order.


class ExtraTrees(Forest):
    name, classes = "extra_trees", by_task("sklearn.ensemble.ExtraTrees")

    @staticmethod
    def owns(estimator: Any) -> bool:
        return is_library_class(estimator, "ExtraTrees(Classifier|Regressor)")

    def journal_key(self) -> tuple[Any, ...]:
        return ("gaps kept",)

    def preparation(self, estimator: Any) -> dict[str, Any]:
        takes_gaps = estimator.monotonic_cst is None and estimator.criterion != "absolute_error"
        return super().preparation(estimator) | ({"impute": None} if takes_gaps else {})


class NeuralNetwork(EstimatorLearner):
    name, classes, one_thread = "mlp", by_task("sklearn.neural_network.MLP"), True
    settings = dict.fromkeys(classes, {"max_iter": 500})
    grids = dict.fromkeys(classes, {"hidden_layer_sizes": [(32,), (64, 32)], "alpha": [0.0001, 0.01, 1]})

    def wrapped(self, estimator: Any, problem: Problem, truth: np.ndarray) -> Any:
        return _with_standardized_target(estimator) if problem.task == "regression" else estimator


@dataclass(eq=False)
class FittedSupportVectors(FittedEstimator):
    """A classifier is stored as a kind of its own. One stored as a plain estimator picks its most likely class."""

    @property
    def format(self) -> int:
        return 2 if self.decides else super().format

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        from nbkit.learners.sklearn.svm import to_plain

        state = super().to_state(parts)
        if self.decides:
            parts["learner"], state["kind"] = to_plain(self.estimator), SupportVectors.kind
        return state


class SupportVectors(EstimatorLearner):
    name, kind, classes = "svm", "svm", by_task("sklearn.svm.SV", "C", "R")
    decides, fitted_class = True, FittedSupportVectors
    grids = dict.fromkeys(classes, {"C": [0.1, 1, 10], "gamma": ["scale", 0.01, 0.1]})

    def wrapped(self, estimator: Any, problem: Problem, truth: np.ndarray) -> Any:
        from nbkit.learners.sklearn.svm import CalibratedOnDemand, CalibratedSVC

        if problem.task == "regression":
            return _with_standardized_target(estimator)
        rarest, every_row = int(np.unique(truth, return_counts=True)[1].min()), np.arange(len(truth))
        folds = min(5, rarest) if rarest > 1 else [(every_row, every_row)]
        calibrated = CalibratedSVC(estimator, cv=folds, ensemble=False)
        return calibrated if self.shortcuts.probabilities else CalibratedOnDemand(calibrated)

    def open(self, state: dict[str, Any], problem: Problem, part: PartReader) -> Fitted:
        from nbkit.learners.sklearn.svm import from_plain

        return super().open(state, problem, lambda name: from_plain(part(name)))


class KMeans(EstimatorLearner):
    name, classes, one_thread = "kmeans", {"clustering": "sklearn.cluster.KMeans"}, True
    settings = {"clustering": {"n_init": 10}}

    def tidy(self, estimator: Any) -> None:
        del estimator.labels_


def _with_standardized_target(estimator: Any) -> Any:
    from sklearn.compose import TransformedTargetRegressor
    from sklearn.preprocessing import StandardScaler

    return TransformedTargetRegressor(estimator, transformer=StandardScaler(), check_inverse=False)
