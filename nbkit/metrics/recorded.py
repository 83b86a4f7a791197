"""Predictions that are kept as arrays, so that any part of their rows can be scored without the learner."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Predictions, Rows
from nbkit.metrics.registry import Metric, formula_of
from nbkit.metrics.user import call_scorer

NO_ROWS = pd.DataFrame()


@dataclass(eq=False)
class FittedRecord(Fitted):
    """Repeats what a learner `said` of some rows: their ``outputs``, and maybe ``decisions`` and ``margins``."""

    said: dict[str, np.ndarray]
    has_probabilities: bool = True

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        return self.said["outputs"]

    def decisions(self, prepared: pd.DataFrame) -> np.ndarray | None:
        return self.said.get("decisions")

    def margins(self, prepared: pd.DataFrame) -> np.ndarray | None:
        return self.said.get("margins")


def recorded(p: Predictions, metrics: Iterable[Metric]) -> Predictions:
    """All of `p` that the `metrics` need. The rows themselves are kept only for a scikit-learn scorer."""
    metrics, said = list(metrics), {"outputs": p.outputs}
    if p.problem.task == "classification":
        said["decisions"] = p.predicted
    if p.problem.kind == "binary":
        said["margins"] = p.ranking
    elif p.problem.kind == "multiclass" and not all(map(formula_of, metrics)):
        margins = p.fitted.margins(p.rows.prepared)
        said |= {} if margins is None else {"margins": margins}
    has_scorer = any(getattr(each.function, "func", None) is call_scorer for each in metrics)
    raw = (p.rows.prepared if p.rows.raw is None else p.rows.raw) if has_scorer else None
    rows = Rows(NO_ROWS, p.truth, raw, None, p.weights)
    return Predictions(FittedRecord(p.problem, said, p.fitted.has_probabilities), rows)


def part_of(p: Predictions, rows: np.ndarray) -> Predictions:
    """The `recorded` predictions of the rows at these positions."""
    assert isinstance(p.fitted, FittedRecord)
    said = {name: values[rows] for name, values in p.fitted.said.items()}
    raw = None if p.rows.raw is None else p.rows.raw.iloc[rows]
    taken = Rows(NO_ROWS, p.truth[rows], raw, None, None if p.weights is None else p.weights[rows])
    return Predictions(FittedRecord(p.problem, said, p.fitted.has_probabilities), taken)


def with_decisions(p: Predictions, decisions: np.ndarray) -> Predictions:
    """The `recorded` predictions, had the learner decided on these class codes."""
    assert isinstance(p.fitted, FittedRecord)
    said = p.fitted.said | {"decisions": decisions.astype(np.intp)}
    return Predictions(FittedRecord(p.problem, said, p.fitted.has_probabilities), p.rows)
