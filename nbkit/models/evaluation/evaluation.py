"""A model's scores on some rows, beside those of a dummy."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.frames import is_lazy
from nbkit.data.splitting.structure import PartRecord
from nbkit.display import Plottable
from nbkit.errors import InputError, counted, listing
from nbkit.learners.fitted import Fitted, FittedConstant
from nbkit.learners.predictions import Predictions
from nbkit.learners.problem import Problem
from nbkit.metrics import formulas
from nbkit.metrics.library import SILHOUETTE_ROWS
from nbkit.metrics.registry import Metric, merged, resolve_metrics

_USUAL = {
    "binary": "accuracy,error,balanced_accuracy,precision,recall,f1,auc,aucpr,logloss",
    "multiclass": "accuracy,error,balanced_accuracy,f1_macro,auc,logloss",
    "regression": "rmse,mae,r2",
    "clustering": "silhouette,davies_bouldin,calinski_harabasz",
}


@dataclass(eq=False, repr=False, kw_only=True)
class Evaluation(Plottable):
    """What `Model.evaluate` returns.

    ``plot(kind=...)`` draws ``confusion``, ``roc``, ``precision_recall`` or ``calibration`` for classes,
    ``predicted`` or ``residuals`` for regression, and ``sizes`` for clusters.

    Attributes
    ----------
    scores, baseline : dict
        Each metric's value for the model, and for a dummy that knows only the training targets.
    maximize : dict
        For each metric, whether higher is better.
    holdout : str
        How the rows were held out.

    Examples
    --------
    >>> import nbkit as nk
    >>> rows, test = nk.split(nk.example("iris"), "target")
    >>> evaluation = nk.train(rows, "target", learner="linear").evaluate(test)
    >>> round(evaluation.baseline["accuracy"], 2), evaluation.confusion_matrix().shape
    (0.33, (3, 3))
    """

    _view = "models.evaluation"

    problem: Problem
    learner: str
    labels: list[Any]
    scores: dict[str, float]
    baseline: dict[str, float]
    maximize: dict[str, bool]
    index: pd.Index
    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    ranking: np.ndarray | None
    weights: np.ndarray | None
    holdout: str = ""
    notes: list[str] = field(default_factory=list)

    def to_frame(self) -> pd.DataFrame:
        """A row for each metric: ``score``, ``baseline``, and which direction is ``better``."""
        better = {name: "higher" if up else "lower" for name, up in self.maximize.items()}
        columns = {"score": self.scores, "baseline": self.baseline, "better": better}
        table = pd.DataFrame({name: column for name, column in columns.items() if column})
        return table.rename_axis("metric")

    def predictions(self) -> pd.DataFrame:
        """Each row's ``actual`` and ``predicted`` value, and its ``error``, by which to find the worst mistakes.

        The error is actual minus predicted, or for classes the probability not given to the actual class.
        """
        if self.problem.task == "clustering":
            return pd.DataFrame({"predicted": self.predicted}, self.index)
        if self.problem.task == "regression":
            error = self.truth - self.predicted
        elif self.probabilities is None:
            error = (self.predicted != self.truth).astype(float)
        else:
            error = 1 - self.probabilities[np.arange(len(self.truth)), self.truth]
        actual, predicted = self.problem.decode(self.truth), self.problem.decode(self.predicted)
        return pd.DataFrame({"actual": actual, "predicted": predicted, "error": error}, self.index)

    def confusion_matrix(self) -> pd.DataFrame:
        """How many rows, or how much weight, each actual class (down) sent to each predicted one (across)."""
        if self.problem.task != "classification":
            raise InputError(f"This is {self.problem.description}, which has no classes to confuse.")
        labels = pd.Index(self.labels, tupleize_cols=False)
        counts = formulas.confusion(self.truth, self.predicted, len(labels), self.weights)
        return pd.DataFrame(counts, labels.rename("actual"), labels.rename("predicted"))

    def by_class(self) -> pd.DataFrame:
        """Each class's ``rows``, ``precision``, ``recall`` and ``f1``."""
        matrix = self.confusion_matrix()
        scores = {name: formulas.per_class(matrix.to_numpy(), name) for name in ("precision", "recall", "f1")}
        rows = np.bincount(self.truth, minlength=len(matrix))
        return pd.DataFrame({"rows": rows, **scores}, matrix.index.rename("class"))

    @property
    def title(self) -> str:
        unit = "row" if self.weights is None else "weighted row"
        return f"{self.learner} on {counted(len(self.truth), unit)}"

    def __repr__(self) -> str:
        table = self.to_frame().rename_axis(None).to_string(float_format=_number)
        return "\n".join(
            [f"Evaluation of {self.title}: {self.problem.description}", table, self.holdout, *self.notes]
        )


def evaluate(predictions: Predictions, learner: str, answer: Any, own: list[str], extra: Any) -> Evaluation:
    """Score with the usual metrics, the model's `own` and the `extra` ones, beside a constant `answer`."""
    problem, rows, fitted = predictions.problem, predictions.rows, predictions.fitted
    classifying = problem.task == "classification"
    metrics = _metrics(fitted, learner, own, extra)
    baseline = {}
    if answer is not None:
        dummy = Predictions(FittedConstant(problem, answer), rows)
        baseline = {each.name: _baseline_score(each, dummy) for each in metrics}
    assert rows.raw is not None
    evaluation = Evaluation(
        problem=problem,
        learner=learner,
        labels=fitted.labels,
        scores={each.name: each.score(predictions) for each in metrics},
        baseline=baseline,
        maximize={each.name: each.maximize for each in metrics},
        index=rows.raw.index,
        truth=rows.truth,
        predicted=predictions.predicted,
        probabilities=predictions.outputs if classifying and fitted.has_probabilities else None,
        ranking=predictions.ranking if problem.kind == "binary" else None,
        weights=rows.weights,
    )
    evaluation.notes = _notes(evaluation)
    return evaluation


def holdout_line(data: Any) -> str:
    """How the rows of a table were held out, as far as it shows."""
    record = PartRecord.of(data) if is_lazy(data) or isinstance(data, pd.DataFrame) else None
    if record is None:
        return "These rows are as you gave them: nbkit did not hold them out."
    return (
        record.structure.line("These rows", "split")
        if record.part == "test"
        else "These are the training rows of a split."
    )


def _metrics(fitted: Fitted, learner: str, own: list[str], extra: Any) -> list[Metric]:
    problem = fitted.problem
    usual = resolve_metrics([_USUAL[problem.kind], *own], problem)
    asked = merged(resolve_metrics(sorted(extra, key=str) if isinstance(extra, set) else extra, problem))
    if not fitted.has_probabilities:
        usual = [each for each in usual if not each.needs_probabilities(problem)]
        for each in asked:
            each.refuse_without_probabilities(problem, learner)
    return list({each.name: each for each in [*usual, *asked]}.values())


def _baseline_score(metric: Metric, dummy: Predictions) -> float:
    """NaN if the metric refuses constant predictions, or is a scorer that looks inside the estimator."""
    try:
        return metric.score(dummy)
    except (InputError, AttributeError):
        return np.nan


def _number(score: float) -> str:
    return f"{score:,.0f}" if 1e4 <= abs(score) < 1e15 else f"{score:.4g}"


def _notes(evaluation: Evaluation) -> list[str]:
    problem, notes = evaluation.problem, []
    if problem.task == "clustering":
        sampled = len(evaluation.truth) > SILHOUETTE_ROWS
        return [f"The silhouette is that of a sample of {SILHOUETTE_ROWS:,} rows."] if sampled else []
    if problem.task == "classification":
        sizes = np.bincount(evaluation.truth, minlength=len(problem.labels))
        if absent := [label for label, size in zip(problem.labels, sizes, strict=True) if not size]:
            notes.append(f"These rows have no {listing(absent)}, so the scores say little about that.")
    name = next(name for name in ("logloss", "rmse", "error") if name in evaluation.scores)
    if evaluation.scores[name] >= evaluation.baseline[name]:
        notes.append(f"By {name}, the model does no better than the baseline, which ignores every feature.")
    return notes
