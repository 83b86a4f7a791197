"""What a fitted learner says about some rows, beside the truth: the one input of every metric."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbkit.learners.arrays import categories_of
from nbkit.learners.fitted import Fitted
from nbkit.learners.problem import Problem


@dataclass(frozen=True)
class Rows:
    """Rows to fit on or to score: as the user gave them, as the learner takes them, and their truth.

    `truth` holds class codes or floats. Only users' scorers look at `raw` and `preparer`.
    """

    prepared: pd.DataFrame
    truth: np.ndarray
    raw: pd.DataFrame | None = None
    preparer: Any = None
    weights: np.ndarray | None = None


class Predictions:
    """Asks `fitted` about `rows` on first need, and remembers the answers. Pass `outputs` if you have them."""

    def __init__(self, fitted: Fitted, rows: Rows, outputs: np.ndarray | None = None) -> None:
        self.fitted, self.rows = fitted, rows
        self.problem: Problem = fitted.problem
        self.truth, self.weights = rows.truth, rows.weights
        if outputs is not None:
            self.outputs = outputs

    @cached_property
    def outputs(self) -> np.ndarray:
        """A probability for each row and class, or a value for each row."""
        return self.fitted.outputs(self.rows.prepared)

    @cached_property
    def predicted(self) -> np.ndarray:
        """A class code, a cluster number or a value for each row."""
        if self.problem.task == "regression":
            return self.outputs
        if (threshold := self.fitted.threshold) is not None:
            return (self.outputs[:, 1] >= threshold).astype(np.intp)
        decided = self.fitted.decisions(self.rows.prepared)
        return most_likely(self.outputs) if decided is None else decided

    @cached_property
    def ranking(self) -> np.ndarray:
        """For two classes: a number that grows with the learner's belief in the positive one."""
        margins = self.fitted.margins(self.rows.prepared)
        return self.outputs[:, 1] if margins is None else margins

    def known_outputs(self) -> np.ndarray | None:
        """The `outputs`, if they can be had without asking the learner again."""
        has_classes = self.problem.task == "classification" and "predicted" in vars(self)
        if has_classes and not self.fitted.has_probabilities:
            return np.eye(len(self.problem.labels))[self.predicted]
        return vars(self).get("outputs")


def most_likely(probabilities: np.ndarray) -> np.ndarray:
    """The code of each row's most likely class, the first of a tie."""
    if probabilities.shape[1] == 2:  # Ten times quicker than argmax.
        return (probabilities[:, 1] > probabilities[:, 0]).astype(np.intp)
    return probabilities.argmax(axis=1)


def prepared_quietly(preparer: Any, raw: pd.DataFrame) -> pd.DataFrame:
    """Prepare rows without a word about unseen categories; with no preparer, leave them as they are."""
    return raw if preparer is None else preparer.transform_quietly(raw)


def own_categories(rows: Rows) -> dict[int, list[Any]] | None:
    """The categories that other rows must be recoded to; ``None`` if a preparer does that."""
    return categories_of(rows.prepared) if rows.preparer is None else None
