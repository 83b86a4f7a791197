"""A fitted scikit-learn estimator."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import with_nan_gaps
from nbkit.errors import InputError, as_input_error
from nbkit.learners.contributions import Contributions, linear_contributions
from nbkit.learners.fitted import Fitted
from nbkit.learners.scaling import TargetScale, scale_state, unscaled
from nbkit.learners.sklearn.private import without_indexes

FLAGS = ("speaks_labels", "decides", "nameless")
_MANY_COLUMNS = 50


@dataclass(eq=False)
class FittedEstimator(Fitted):
    """A fitted scikit-learn estimator.

    `codes` has the class code (or cluster number) of each of its output columns; training may have lacked
    some. `speaks_labels` says that it was given the user's labels. `decides` says to ask its ``predict``.
    `nameless` says that it was given numbers for column names. `scale` is how its target was moved.
    """

    estimator: Any
    codes: np.ndarray
    speaks_labels: bool = True
    decides: bool = True
    nameless: bool = False
    scale: TargetScale | None = None

    @property
    def format(self) -> int:
        return 2 if self.scale else 1

    @property
    def native(self) -> Any:
        return self.estimator

    @property
    def labels(self) -> list[Any]:
        return super().labels or self.codes.tolist()

    @property
    def loss_curve(self) -> list[float]:
        network = getattr(self.estimator, "regressor_", self.estimator)
        return [float(loss) for loss in getattr(network, "loss_curve_", ())]

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        parts["learner"] = without_indexes(self.estimator)
        flags = {name: getattr(self, name) for name in FLAGS}
        return {"kind": "estimator", "codes": self.codes.tolist(), **flags, **scale_state(self.scale)}

    @property
    def has_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba")

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        if self.problem.task == "regression":
            return self.shaped(self.ask("predict", prepared))
        if not self.has_probabilities:
            return np.eye(len(self.problem.labels) or len(self.codes))[self._predicted(prepared)]
        return self.shaped(self.ask("predict_proba", prepared))

    def shaped(self, given: np.ndarray) -> np.ndarray:
        """The estimator's probabilities or values as `outputs`."""
        if self.problem.task == "regression":
            return unscaled(given.astype(float).reshape(len(given)), self.scale)
        width = len(self.problem.labels) or len(self.codes)
        outputs = np.zeros((len(given), width), dtype=np.result_type(given, np.float32))
        outputs[:, self.codes] = given[:, : len(self.codes)]
        return outputs

    def decisions(self, prepared: pd.DataFrame) -> np.ndarray | None:
        return self._predicted(prepared) if self.decides or not self.has_probabilities else None

    def ask(self, method: str, prepared: pd.DataFrame) -> np.ndarray:
        """Call one of the estimator's methods on prepared rows."""
        with as_input_error(f"{type(self.estimator).__name__} cannot predict these rows"):
            if _takes_array(self.estimator, prepared):
                unnamed = copy(self.estimator)
                vars(unnamed).pop("feature_names_in_", None)
                return np.asarray(getattr(unnamed, method)(prepared.copy().to_numpy()))
            return np.asarray(getattr(self.estimator, method)(estimator_input(prepared, self.nameless)))

    def _predicted(self, prepared: pd.DataFrame) -> np.ndarray:
        predicted = self.ask("predict", prepared).reshape(len(prepared))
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
        margins = self.ask("decision_function", prepared)
        if margins.ndim == 1:
            return margins if self.codes[1] == 1 else -margins
        return margins if margins.shape[1] == len(self.codes) > 2 else None

    def points(self, prepared: pd.DataFrame) -> np.ndarray:
        steps = getattr(self.estimator, "steps", ())
        rows = estimator_input(prepared, self.nameless)
        points = self.estimator[:-1].transform(rows) if len(steps) > 1 else rows
        return np.asarray(points.toarray() if hasattr(points, "toarray") else points, dtype=float)

    def contributions(self, prepared: pd.DataFrame) -> Contributions | None:
        found = self.own_contributions(estimator_input(prepared, self.nameless))
        if found is None or self.problem.task == "regression":
            return found and found.unscaled(self.scale)
        if len(self.codes) < len(self.problem.labels):
            return None
        if found.base.shape[1] == 1:
            sign = 1 if self.codes[1] == 1 else -1
            return found._replace(values=sign * found.values, base=sign * found.base)
        order = np.argsort(self.codes)
        return found._replace(values=found.values[:, order], base=found.base[:, order])

    def own_contributions(self, rows: pd.DataFrame) -> Contributions | None:
        """The estimator's contributions, in its own order of classes and its own units."""
        return linear_contributions(self.estimator, rows)

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        values = np.asarray(getattr(self.estimator, "feature_importances_", ()), dtype=float)
        if values.shape != (columns,):
            return None
        return getattr(self.estimator, "importance_name", "impurity removed"), values


def _takes_array(estimator: Any, prepared: pd.DataFrame) -> bool:
    """Whether it is a linear model, which takes longer to check each column of a wide frame than to predict."""
    return (
        prepared.shape[1] > _MANY_COLUMNS
        and type(estimator).__module__.startswith("sklearn.linear_model.")
        and hasattr(estimator, "coef_")
        and set(dtypes := prepared.dtypes.tolist()) <= {np.dtype(float), np.dtype(np.uint8)}
        and float in dtypes
    )


def estimator_input(prepared: pd.DataFrame, nameless: bool) -> pd.DataFrame:
    """A copy, since an estimator with ``copy=False`` writes through pandas' read-only views.

    `nameless` numbers the columns, because XGBoost refuses names with ``[``, ``]`` or ``<``.
    """
    own = with_nan_gaps(prepared)
    return own.set_axis(range(own.shape[1]), axis=1) if nameless else own
