"""Fitted learners behind one small interface: prepared rows in, class codes and probabilities out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.learners.contributions import Contributions
from nbkit.learners.problem import Problem


@dataclass(eq=False)
class Fitted:
    """Something that predicts from prepared rows."""

    problem: Problem

    @property
    def format(self) -> int:
        """The oldest format of model files that can hold it."""
        return 1

    @property
    def native(self) -> Any:
        """The library's own fitted object."""
        return None

    @property
    def labels(self) -> list[Any]:
        """The classes or the cluster numbers, in the order of the outputs' columns."""
        return list(self.problem.labels)

    @property
    def loss_curve(self) -> list[float]:
        """The training loss after each pass over the rows, if the learner records that itself."""
        return []

    @property
    def revision(self) -> object:
        """A value whose fingerprint changes whenever the predictions could."""
        return self.native

    @property
    def array_outputs(self) -> Callable[[np.ndarray], np.ndarray] | None:
        """`outputs` for a `feature_array`, if the learner can do without a frame."""
        return None

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        """JSON data from which `Learner.open` rebuilds this. Its ``kind`` names the learner that can.

        What JSON cannot hold goes in `parts`: bytes under a file name, and an estimator under a bare name.
        """
        raise NotImplementedError

    @property
    def has_probabilities(self) -> bool:
        """Whether `outputs` gives probabilities, and not just a 1 for the predicted class."""
        return True

    @property
    def threshold(self) -> float | None:
        """The least probability at which the second of two classes is predicted, if one has been set."""
        return None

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

    def contributions(self, prepared: pd.DataFrame) -> Contributions | None:
        """The learner's own exact contribution of each prepared column. Without them, explainers sample."""
        return None

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        """The name of the learner's own measure of importance, and its value for each prepared column."""
        return None


@dataclass(eq=False)
class FittedConstant(Fitted):
    """Says the same of every row: the classes' shares, or a mean."""

    answer: Any

    @classmethod
    def of(cls, problem: Problem, y: np.ndarray, weights: np.ndarray | None = None) -> Self:
        if problem.task == "regression":
            return cls(problem, float(np.average(y, weights=weights)))
        sizes = np.bincount(y, weights, minlength=len(problem.labels))
        return cls(problem, (sizes / sizes.sum()).tolist())

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        return np.full((len(prepared), *np.shape(self.answer)), self.answer)

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        return {"kind": "constant", "answer": self.answer}
