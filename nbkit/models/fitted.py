"""Fitted learners behind one small interface: prepared rows in, class codes and probabilities out."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nbkit.errors import InputError
from nbkit.models.failures import as_input_error

if TYPE_CHECKING:
    from nbkit.models.problem import Problem


@dataclass(eq=False)
class Fitted:
    """Something that predicts from prepared rows."""

    problem: Problem

    @property
    def has_probabilities(self) -> bool:
        """Whether `outputs` gives probabilities, and not just a 1 for the predicted class."""
        return True

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        """A column for each of the problem's classes or clusters, or a value for each row."""
        raise NotImplementedError

    def decisions(self, prepared: pd.DataFrame) -> np.ndarray | None:
        """Predicted codes, for a learner that may not simply pick its most likely class."""
        return None

    def margins(self, prepared: pd.DataFrame) -> np.ndarray | None:
        """The learner's decision function, if it has one; for two classes, of the positive one."""
        return None

    def points(self, prepared: pd.DataFrame) -> np.ndarray:
        """The rows as the learner's last step sees them."""
        return prepared.to_numpy(dtype=float)

    def unseen(self, rows: pd.DataFrame) -> list[str]:
        """Describe the categories in unprepared rows that the learner will take for unknown."""
        return []

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        """The name of the learner's own measure of importance, and its value for each prepared column."""
        return None


@dataclass(eq=False)
class FittedConstant(Fitted):
    """Says the same of every row: the classes' shares, or a mean."""

    answer: Any

    @classmethod
    def of(cls, problem: Problem, y: np.ndarray, weights: np.ndarray | None = None) -> FittedConstant:
        if problem.task == "regression":
            return cls(problem, float(np.average(y, weights=weights)))
        sizes = np.bincount(y, weights, minlength=len(problem.labels))
        return cls(problem, (sizes / sizes.sum()).tolist())

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        return np.full((len(prepared), *np.shape(self.answer)), self.answer)


@dataclass(eq=False)
class FittedEstimator(Fitted):
    """A fitted scikit-learn estimator.

    `codes` has the class code (or cluster number) of each of its output columns; training may have lacked
    some. `speaks_labels` says that it was given the user's labels. `decides` says to ask its ``predict``.
    `nameless` says that it was given numbers for column names.
    """

    estimator: Any
    codes: np.ndarray
    speaks_labels: bool = True
    decides: bool = True
    nameless: bool = False

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        if self.problem.task == "regression":
            return self._ask("predict", prepared).astype(float).reshape(len(prepared))
        width = len(self.problem.labels) or len(self.codes)
        if not self.has_probabilities:
            return np.eye(width)[self._predicted(prepared)]
        given = self._ask("predict_proba", prepared)
        outputs = np.zeros((len(given), width), dtype=np.result_type(given, np.float32))
        outputs[:, self.codes] = given[:, : len(self.codes)]
        return outputs

    def decisions(self, prepared: pd.DataFrame) -> np.ndarray | None:
        return self._predicted(prepared) if self.decides or not self.has_probabilities else None

    def _ask(self, method: str, prepared: pd.DataFrame) -> np.ndarray:
        with as_input_error(f"{type(self.estimator).__name__} cannot predict these rows"):
            return np.asarray(getattr(self.estimator, method)(handed_over(prepared, self.nameless)))

    def _predicted(self, prepared: pd.DataFrame) -> np.ndarray:
        predicted = self._ask("predict", prepared).reshape(len(prepared))
        if self.problem.task == "clustering" and (predicted < 0).any():
            raise InputError(
                f"{type(self.estimator).__name__} leaves rows out of every cluster. Use one that places them all."
            )
        if self.problem.task == "clustering" or not self.speaks_labels:
            return self.codes[predicted.astype(np.intp)]
        codes = pd.Index(self.problem.estimator_labels()).get_indexer(predicted)
        if (codes < 0).any():
            raise InputError(
                f"{type(self.estimator).__name__} predicted {predicted[codes < 0][0]!r}, which is not a class "
                f"of {self.problem.target!r}. Use a classifier, or pass task='regression'."
            )
        return codes

    def margins(self, prepared: pd.DataFrame) -> np.ndarray | None:
        if not hasattr(self.estimator, "decision_function") or len(self.codes) < len(self.problem.labels):
            return None
        margins = self._ask("decision_function", prepared)
        if margins.ndim == 1:
            return margins if self.codes[1] == 1 else -margins
        return margins if margins.shape[1] == len(self.codes) > 2 else None

    def points(self, prepared: pd.DataFrame) -> np.ndarray:
        steps = getattr(self.estimator, "steps", ())
        points = (
            self.estimator[:-1].transform(handed_over(prepared, self.nameless))
            if len(steps) > 1
            else prepared
        )
        return np.asarray(points.toarray() if hasattr(points, "toarray") else points, dtype=float)

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        values = np.asarray(getattr(self.estimator, "feature_importances_", ()), dtype=float)
        if values.shape != (columns,):
            return None
        return getattr(self.estimator, "importance_name", "impurity removed"), values


def handed_over(prepared: pd.DataFrame, nameless: bool) -> pd.DataFrame:
    """A copy, since an estimator with ``copy=False`` writes through pandas' read-only views.

    `nameless` numbers the columns, because XGBoost refuses names with ``[``, ``]`` or ``<``.
    """
    copy = prepared.copy()
    return copy.set_axis(range(copy.shape[1]), axis=1) if nameless else copy


def prepared_quietly(preparer: Any, raw: pd.DataFrame) -> pd.DataFrame:
    """Prepare rows without a word about unseen categories; with no preparer, leave them as they are."""
    return raw if preparer is None else preparer.transform_quietly(raw)
