"""A model's scores on some rows, beside those of a dummy."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.data.frames import is_lazy
from nbkit.data.splitting.structure import PartRecord
from nbkit.display import Plottable
from nbkit.errors import InputError, counted, listing, require_whole, unknown
from nbkit.learners.fitted import Fitted, FittedConstant
from nbkit.learners.predictions import Predictions
from nbkit.learners.problem import Problem, label_position
from nbkit.metrics import formulas
from nbkit.metrics.costs import cost_metric
from nbkit.metrics.library import SILHOUETTE_ROWS
from nbkit.metrics.recorded import part_of, recorded
from nbkit.metrics.registry import Metric, is_registered, merged, resolve_metrics
from nbkit.models.evaluation import noise
from nbkit.models.evaluation.dependence import INDEPENDENT, Dependence
from nbkit.models.evaluation.scoring import Scored
from nbkit.models.evaluation.segments import Segments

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
    ``predicted`` or ``residuals`` for regression, and ``sizes`` for clusters. Only when named, it draws
    ``lift`` or ``gains``, ``cost`` against the threshold (for ``costs=``, or the model's), and ``segments``
    (for ``metric=``).

    Attributes
    ----------
    scores, baseline : dict
        Each metric's value for the model, and for a dummy that knows only the training targets.
    maximize : dict
        For each metric, whether higher is better.
    holdout : str
        How the rows were held out.
    segments : DataFrame or None
        With ``by=``, a row for each segment: its ``rows``, and each score.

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
    segments: pd.DataFrame | None = None
    threshold: float | None = None
    costs: Mapping[str, float] | None = None
    dependence: Dependence = INDEPENDENT
    _metrics: Sequence[Metric] = ()
    _recorded: Predictions | None = None
    _segments: Segments | None = None

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Each score's 95% interval, ``(low, high)``, which allows for groups and time. Clusterings have none."""
        return self._intervals(self._metrics, self.scores, None)

    def segmented(self, segments: Segments) -> Self:
        """The same, with the scores of each of these segments."""
        if self._recorded is None:
            raise InputError("A clustering is scored on all its rows together. Leave out by=.")
        parts = (part_of(self._recorded, rows) for rows in segments.positions())
        with warnings.catch_warnings(action="ignore"):
            scores = [[noise.score_or_nan(each.function, part) for each in self._metrics] for part in parts]
        table = pd.DataFrame(scores, segments.labels, [each.name for each in self._metrics])
        table.insert(0, "rows", np.bincount(segments.codes), allow_duplicates=True)
        return replace(self, segments=table, _segments=segments)

    def segment_intervals(self, metric: str | None = None) -> pd.DataFrame:
        """Each segment's ``rows``, and its ``score`` on one metric with the interval's ``low`` and ``high``.

        Parameters
        ----------
        metric : str, default None
            One of the `scores`. ``None`` is `main_metric`.
        """
        if self.segments is None or self._segments is None:
            raise InputError("These rows were not scored by segment. Pass by= to evaluate.")
        metric = metric or self.main_metric
        if not (chosen := [each for each in self._metrics if each.name == metric]):
            raise unknown("metric", metric, [each.name for each in self._metrics])
        pairs = zip(self.segments[metric], self._segments.positions(), strict=True)
        ends = np.array([self._intervals(chosen, {metric: score}, rows)[metric] for score, rows in pairs])
        return self.segments[["rows"]].assign(score=self.segments[metric], low=ends[:, 0], high=ends[:, 1])

    @property
    def main_metric(self) -> str:
        """The score to go by where one must do: ``cost``, ``auc``, ``accuracy``, ``mae`` or ``silhouette``."""
        names = {"binary": ("cost", "auc"), "multiclass": ("accuracy",), "regression": ("mae",)}
        return next(name for name in names.get(self.problem.kind, ("silhouette",)) if name in self.scores)

    @cached_property
    def left_out_scores(self) -> list[dict[str, np.ndarray]]:
        """For each way in which the rows depend on each other, the scores without each unit of them."""
        return self._left_out(self._metrics, None)

    def _left_out(self, metrics: Sequence[Metric], rows: np.ndarray | None) -> list[dict[str, np.ndarray]]:
        p, units = self._part(rows)
        return [noise.left_out_scores(p, metrics, each) for each in units]

    def _part(self, rows: np.ndarray | None) -> tuple[Predictions, list[np.ndarray]]:
        assert self._recorded is not None
        if rows is None:
            return self._recorded, self.dependence.units(len(self.truth))
        return part_of(self._recorded, rows), self.dependence.take(rows).units(len(rows))

    def _intervals(
        self, metrics: Sequence[Metric], scores: Mapping[str, float], rows: np.ndarray | None
    ) -> dict[str, tuple[float, float]]:
        if not metrics:
            return {}
        (p, units), found = self._part(rows), {}
        left_out = self.left_out_scores if rows is None else self._left_out(metrics, rows)
        for each in metrics:
            own = [one[each.name] for one in left_out]
            found[each.name] = noise.interval(each, scores[each.name], own, p, units)
        return found

    @property
    def intervals_line(self) -> str:
        """What the intervals rest on, in a line."""
        basis = self.dependence.in_words(len(self.truth))
        return f"low and high bound a 95% interval, which rests on {basis}." if self.intervals else ""

    def gains(self, label: Hashable = None) -> tuple[np.ndarray, np.ndarray]:
        """The share of rows taken, likeliest first, and the share of a class that they hold.

        Parameters
        ----------
        label : class, default None
            The class to look for. ``None`` is the positive one of two.
        """
        code, ranking = self._ranking_of(label)
        hits, misses = formulas.running_totals(self.truth == code, -ranking, self.weights)
        if not hits[-1]:
            raise InputError(f"These rows have no {listing([self.labels[code]])}, so there is none to find.")
        return np.r_[0, hits + misses] / (hits[-1] + misses[-1]), np.r_[0, hits] / hits[-1]

    def lift(self, bins: int = 10, label: Hashable = None) -> pd.DataFrame:
        """A row for each tenth of the rows, likeliest first. Tied rows are shared between bins.

        The columns are its ``rows``, ``positives`` and their ``rate``; its ``lift``, which is that rate over the
        rate of all rows; and down to it, the ``cumulative_lift`` and the share of positives found, or ``gain``.

        Parameters
        ----------
        bins : int, default 10
            How many equal parts to make.
        label : class, default None
            The class to look for. ``None`` is the positive one of two.
        """
        taken = np.arange(1, require_whole("bins", bins, 1, 10_000) + 1) / bins
        gain = np.interp(taken, *self.gains(label))
        weights = np.ones(len(self.truth)) if self.weights is None else self.weights
        rows, found = weights.sum() / bins, np.diff(gain, prepend=0)
        positives = found * weights[self.truth == self._ranking_of(label)[0]].sum()
        columns = {"rows": rows, "positives": positives, "rate": positives / rows, "lift": found * bins}
        index = pd.RangeIndex(1, bins + 1, name="decile" if bins == 10 else "bin")
        return pd.DataFrame(columns | {"cumulative_lift": gain / taken, "gain": gain}, index)

    def _ranking_of(self, label: Hashable) -> tuple[int, np.ndarray]:
        if self.problem.task != "classification":
            raise InputError(f"This is {self.problem.description}, which has no class to look for.")
        if label is None and self.ranking is None:
            raise InputError(f"Name the class to look for with label=: {listing(self.labels)}.")
        code = 1 if label is None else label_position(label, self.labels)
        if self.ranking is not None:
            return code, self.ranking if code else -self.ranking
        if self.probabilities is None:
            raise InputError(f"{self.learner} gives no probabilities by which to rank the rows.")
        return code, self.probabilities[:, code]

    def to_frame(self) -> pd.DataFrame:
        """A row for each metric: ``score``, ``baseline``, and which direction is ``better``."""
        better = {name: "higher" if up else "lower" for name, up in self.maximize.items()}
        columns = {"score": self.scores, "baseline": self.baseline, "better": better}
        table = pd.DataFrame({name: column for name, column in columns.items() if column})
        return table.rename_axis("metric")

    def scores_with_intervals(self) -> pd.DataFrame:
        """`to_frame`, with each interval's ``low`` and ``high`` after the score."""
        table = self.to_frame()
        for at, end in enumerate(("low", "high") if self.intervals else ()):
            table.insert(at + 1, end, [self.intervals[name][at] for name in table.index])
        return table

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
        lines = [f"Evaluation of {self.title}: {self.problem.description}"]
        lines += [
            self.scores_with_intervals().rename_axis(None).to_string(float_format=_number),
            self.intervals_line,
        ]
        if self.segments is not None:
            lines.append(self.segments.to_string(float_format=_number, max_rows=20))
        return "\n".join(filter(None, [*lines, self.holdout, *self.notes]))

    def __getstate__(self) -> dict[str, Any]:
        """A user's metric may not pickle, and its rows should not, so the intervals go in their place."""
        state = vars(self) | {"intervals": self.intervals}
        state.pop("left_out_scores", None)
        if not all(map(is_registered, self._metrics)):
            kept = [each for each in self._metrics if is_registered(each)]
            state |= {"_metrics": kept, "_recorded": self._recorded and recorded(self._recorded, kept)}
        return state


def evaluate(
    scored: Scored, learner: str, answer: Any, own: list[str], extra: Any, costs: Mapping[str, float] | None
) -> Evaluation:
    """Score with the usual metrics, the model's `own` and the `extra` ones, beside a constant `answer`."""
    predictions = scored.predictions
    problem, rows, fitted = predictions.problem, predictions.rows, predictions.fitted
    classifying, clustering = problem.task == "classification", problem.task == "clustering"
    cost = cost_metric(costs) if costs else None
    metrics, baseline = _metrics(fitted, learner, own, extra, cost), {}
    if answer is not None:
        dummy = Predictions(FittedConstant(problem, answer), rows)
        baseline = {each.name: _baseline_score(each, dummy) for each in metrics}
    if cost in metrics:
        always = (Predictions(FittedConstant(problem, each), rows) for each in np.eye(2))
        baseline["cost"] = min(cost.score(each) for each in always)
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
        costs=costs,
        dependence=scored.dependence,
        _metrics=() if clustering else metrics,
        _recorded=None if clustering else recorded(predictions, metrics),
    )
    evaluation.notes = _notes(evaluation) + scored.notes
    return evaluation if scored.segments is None else evaluation.segmented(scored.segments)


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


def _metrics(fitted: Fitted, learner: str, own: list[str], extra: Any, cost: Metric | None) -> list[Metric]:
    problem = fitted.problem
    usual = resolve_metrics([cost, _USUAL[problem.kind], *own], problem)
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
