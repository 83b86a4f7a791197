"""Naive Bayes for discrete features."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax, xlogy
from sklearn.base import BaseEstimator, ClassifierMixin

from nbkit.errors import InputError, unknown
from nbkit.learners.base import PartReader
from nbkit.learners.fitted import Fitted
from nbkit.learners.problem import Problem, factorize_labels
from nbkit.learners.sklearn.fitted import FittedEstimator
from nbkit.learners.sklearn.learner import EstimatorLearner

SMOOTHINGS = ("original", "laplace", "cestnik")
_MAX_STATES = 5000


class NaiveBayes(ClassifierMixin, BaseEstimator):
    """Counts how often each state of each feature goes with each class.

    Each value that a column has in training is a state. A gap, or a value that is no state, says nothing
    about the class.

    Parameters
    ----------
    smoothing
        What is added to every count: ``"original"`` 1/N for N rows, ``"laplace"`` 1, or ``"cestnik"`` 1/K
        for a feature (or a target) with K states.
    """

    importance_name = "mutual information"

    def __init__(self, smoothing: str = "laplace") -> None:
        self.smoothing = smoothing

    def fit(self, X: pd.DataFrame, y: Any, sample_weight: np.ndarray | None = None) -> Self:
        if self.smoothing not in SMOOTHINGS:
            raise unknown("smoothing", self.smoothing, SMOOTHINGS)
        self.classes_, codes = np.unique(y, return_inverse=True)
        weights = np.ones(len(codes)) if sample_weight is None else sample_weight
        self.rows_, self.class_counts_ = len(codes), np.bincount(codes, weights)
        self.states_: list[list[Any]] = []
        self.counts_: list[np.ndarray] = []
        for name, column in X.items():
            positions, states = factorize_labels(column)
            if len(states) > _MAX_STATES:
                raise InputError(
                    f"The learner bayes needs discrete features, but {name!r} has {len(states):,} values. "
                    "Set prepare__discretize to 'mdlp', 'quantile' or 'width'."
                )
            known, shape = positions >= 0, (len(states), len(self.classes_))
            cells = positions[known] * shape[1] + codes[known]
            self.states_.append(states)
            self.counts_.append(np.bincount(cells, weights[known], shape[0] * shape[1]).reshape(shape))
        return self

    def _log_shares(self, counts: np.ndarray) -> np.ndarray:
        added = {"original": 1 / self.rows_, "laplace": 1, "cestnik": 1 / max(len(counts), 1)}[self.smoothing]
        return np.log((counts + added) / (counts + added).sum(axis=0))

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        evidence = np.tile(self._log_shares(self.class_counts_), (len(X), 1))
        nothing = np.zeros(len(self.classes_))
        for (_, column), states, counts in zip(X.items(), self.states_, self.counts_, strict=True):
            positions, found = factorize_labels(column)
            state_of = np.append(pd.Index(states).get_indexer(found), -1)
            evidence += np.vstack([self._log_shares(counts), nothing])[state_of[positions]]
        return np.asarray(softmax(evidence, axis=1))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's mutual information with the class."""

        def entropy(counts: np.ndarray) -> float:
            shares = counts / (counts.sum() or 1)
            return float(-xlogy(shares, shares).sum())

        return np.array([max(entropy(c.sum(0)) + entropy(c.sum(1)) - entropy(c), 0) for c in self.counts_])

    def to_state(self) -> dict[str, Any]:
        """What was fitted, as JSON data."""
        return {
            "smoothing": self.smoothing,
            "rows": self.rows_,
            "classes": self.classes_.tolist(),
            "class_counts": self.class_counts_.tolist(),
            "states": self.states_,
            "counts": [counts.tolist() for counts in self.counts_],
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        bayes = cls(state["smoothing"])
        bayes.rows_, bayes.states_ = state["rows"], state["states"]
        bayes.classes_, bayes.class_counts_ = np.array(state["classes"]), np.array(state["class_counts"])
        bayes.counts_ = [np.array(counts).reshape(-1, len(bayes.classes_)) for counts in state["counts"]]
        return bayes


class FittedBayes(FittedEstimator):
    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        return super().to_state({}) | {"kind": "bayes", "bayes": self.estimator.to_state()}


class Bayes(EstimatorLearner):
    name = kind = "bayes"
    classes, fitted_class = {"classification": f"{__name__}.NaiveBayes"}, FittedBayes
    grids = {"classification": {"smoothing": list(SMOOTHINGS)}}

    def preparation(self, estimator: Any) -> dict[str, Any]:
        return {"impute": None, "scale": False, "discretize": "mdlp", "encode": "native"}

    def open(self, state: dict[str, Any], problem: Problem, part: PartReader) -> Fitted:
        return super().open(state, problem, lambda name: NaiveBayes.from_state(state["bayes"]))
