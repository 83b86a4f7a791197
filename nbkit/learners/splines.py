"""An additive model: a penalized linear model on a bent line for each numeric column."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.linear_model import LogisticRegression, Ridge

from nbkit.errors import require_whole
from nbkit.learners.arrays import both_classes
from nbkit.learners.base import Params, PartReader
from nbkit.learners.fitted import Fitted
from nbkit.learners.problem import Problem
from nbkit.learners.sklearn.fitted import FittedEstimator
from nbkit.learners.sklearn.learner import EstimatorLearner, by_task

# In standard deviations. Beyond it the line is flat, so that an outlier cannot run away with a prediction.
_REACH = 4
# A feature's size sets how hard the penalty holds it back. Bends are held harder than a straight line.
_LINE_SIZE, _BEND_SIZE = 0.5, 0.7
_ROWS_AT_ONCE = 50_000


class _Splines(BaseEstimator):
    """Each column, standardized, enters as a straight line, and as a ramp between each two of its quantiles.

    Parameters
    ----------
    alpha
        The weight of the penalty on squared coefficients.
    knots
        How many quantiles, the least and the greatest value among them.
    """

    importance_name = "spread of its term"

    def __init__(self, alpha: float = 2.0, knots: int = 6) -> None:
        self.alpha, self.knots = alpha, knots

    def fit(self, X: pd.DataFrame, y: Any, sample_weight: np.ndarray | None = None) -> Self:
        levels = np.linspace(0, 1, require_whole("knots", self.knots, 2))
        given = np.asarray(X, dtype=float).T
        self.offsets_, self.units_ = np.array([_scale(column) for column in given]).T
        columns = self._columns(X)
        self.knots_: list[list[float]] = [
            [] if _has_two_values(column) else np.unique(np.quantile(column, levels)).tolist()
            for column in columns
        ]
        features = self._features(X)
        self._learn(linear := self._linear().fit(features, y, sample_weight=sample_weight))
        self.coef_, self.intercept_ = np.atleast_2d(linear.coef_), np.atleast_1d(linear.intercept_)
        ends = np.cumsum([max(len(knots), 1) for knots in self.knots_])
        terms = zip(np.split(features, ends[:-1], axis=1), np.split(self.coef_.T, ends[:-1]), strict=True)
        self.feature_importances_ = np.array([(own @ coef).std(axis=0).mean() for own, coef in terms])
        return self

    def _linear(self) -> Any:
        raise NotImplementedError

    def _learn(self, linear: Any) -> None:
        """Take from the fitted linear model whatever else the task needs."""

    def _columns(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray((np.asarray(X, dtype=float) - self.offsets_) / self.units_).T.clip(-_REACH, _REACH)

    def _features(self, X: pd.DataFrame) -> np.ndarray:
        parts = []
        for column, knots in zip(self._columns(X), self.knots_, strict=True):
            parts.append(column[None] * (_LINE_SIZE if knots else 1))
            if knots[1:]:
                ramps = (column - np.array(knots[:-1])[:, None]) / np.diff(knots)[:, None]
                parts.append(ramps.clip(0, 1) * _BEND_SIZE)
        return np.vstack(parts).T

    def _margins(self, X: pd.DataFrame) -> np.ndarray:
        starts = range(0, len(X), _ROWS_AT_ONCE)
        # Not by BLAS, whose sums for a row depend on the size of its batch.
        parts = (
            np.einsum("rf,cf->rc", self._features(X[at : at + _ROWS_AT_ONCE]), self.coef_) for at in starts
        )
        return np.vstack(list(parts)) + self.intercept_

    def to_state(self) -> dict[str, Any]:
        """Its settings and what was fitted, as JSON data."""
        return {
            name: np.asarray(v).tolist() if name != "knots_" else v for name, v in sorted(vars(self).items())
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(state["alpha"], state["knots"])
        model.knots_ = state["knots_"]
        for name in {"offsets_", "units_", "coef_", "intercept_", "feature_importances_", "classes_"} & set(
            state
        ):
            setattr(model, name, np.array(state[name]))
        return model


class SplineClassifier(ClassifierMixin, _Splines):
    """Logistic regression on splines."""

    def _linear(self) -> Any:
        return LogisticRegression(C=1 / self.alpha, max_iter=1000, tol=1e-3)

    def _learn(self, linear: Any) -> None:
        self.classes_ = linear.classes_

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        margins = self._margins(X)
        return both_classes(expit(margins[:, 0])) if margins.shape[1] == 1 else softmax(margins, axis=1)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])


class SplineRegressor(RegressorMixin, _Splines):
    """Ridge regression on splines."""

    def _linear(self) -> Any:
        return Ridge(self.alpha)

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self._margins(X)[:, 0]


def _scale(column: np.ndarray) -> tuple[float, float]:
    """The offset and the unit that standardize a column, or that make its only two values 0 and 1."""
    return (column.min(), np.ptp(column) or 1.0) if _has_two_values(column) else (column.mean(), column.std())


def _has_two_values(column: np.ndarray) -> bool:
    return bool(((column == column.min()) | (column == column.max())).all())


class FittedSplines(FittedEstimator):
    @property
    def format(self) -> int:
        return 2

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        return super().to_state({}) | {"kind": Splines.kind, "splines": self.estimator.to_state()}


class Splines(EstimatorLearner):
    name = kind = "splines"
    classes, fitted_class, one_thread = by_task(f"{__name__}.Spline"), FittedSplines, True
    grids = dict.fromkeys(classes, {"alpha": [0.1, 1, 10, 100], "knots": [3, 6, 12]})

    def space(self, task: str) -> Params:
        from scipy.stats import loguniform, randint

        return {"alpha": loguniform(0.03, 300), "knots": randint(2, 16)}

    def frees_gil(self, estimator: Any) -> bool:
        return True

    def open(self, state: dict[str, Any], problem: Problem, part: PartReader) -> Fitted:
        kind = SplineRegressor if problem.task == "regression" else SplineClassifier
        return super().open(state, problem, lambda name: kind.from_state(state["splines"]))
