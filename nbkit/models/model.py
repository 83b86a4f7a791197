"""A trained model: raw rows in, the user's own labels out."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nbkit.annotations import PerRow, RowsLike, Table
from nbkit.data.columns.distributions import Distributions
from nbkit.data.frames import as_rows, is_lazy, require_columns, require_frame
from nbkit.data.lazy.passes import header, mapped
from nbkit.data.levels.encoding import Encoding
from nbkit.display import Plottable
from nbkit.errors import InputError, counted, unknown, warn
from nbkit.files import PathLike
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Predictions, Rows
from nbkit.learners.problem import Problem, label_position
from nbkit.learners.sklearn.private import without_indexes
from nbkit.metrics.registry import MetricLike
from nbkit.models.clusters import Clusters
from nbkit.models.decisions.adjusted import Adjusted
from nbkit.models.decisions.choosing import calibrated, thresholded
from nbkit.models.decisions.conformal import NOT_GUARANTEED, Widths
from nbkit.models.decisions.held_out import HeldOutSource, OutOfFold
from nbkit.models.drift import Drift, DriftCheck, OutputSummary
from nbkit.models.effects import Effect, EffectCurves
from nbkit.models.ensemble import Blend
from nbkit.models.evaluation.evaluation import Evaluation, evaluate, holdout_line
from nbkit.models.evaluation.scoring import TableScorer
from nbkit.models.files.archives import write_archive
from nbkit.models.files.members import Members, answers_of, members_of
from nbkit.models.history import History
from nbkit.models.importance import Importance, given_importance
from nbkit.models.inputs import feature_columns, rows_for
from nbkit.models.training_span import TrainingSpan
from nbkit.models.unprepared import as_in_training
from nbkit.plain import name_to_json
from nbkit.preparation.preparer import Preparer

FORMAT = 2
PLAIN_FIELDS = ("versions", "params", "seed", "rows", "sampled", "baseline", "metrics", "scores")


@dataclass(eq=False, repr=False, kw_only=True)
class Model(Plottable):
    """What `train` and `load_model` return. ``plot(kind="curves")`` and ``plot(kind="importance")`` draw it.

    Attributes
    ----------
    schema : dict
        The dtype in training of each column that the model uses.
    params : dict
        The parameters that were passed, as plain data.
    rows : dict
        How many rows the ``train`` and ``validation`` segments had.
    scores : dict
        The final scores, by names such as ``train-logloss`` and ``validation-logloss``.
    versions : dict
        The versions of the libraries that trained it.

    Examples
    --------
    >>> import nbkit as nk
    >>> iris = nk.example("iris")
    >>> model = nk.train(iris, "target", learner="linear")
    >>> model.predict(iris.iloc[0]).tolist()
    ['setosa']
    """

    _view = "models.model"

    fitted: Fitted
    preparer: Preparer | None
    schema: dict[Any, str]
    learner: str
    params: dict[str, Any]
    seed: int
    rows: dict[str, int]
    distributions: Distributions
    baseline: Any
    metrics: list[str]
    scores: dict[str, float]
    history: History
    versions: dict[str, str]
    clusters: Clusters | None = None
    known_importance: Importance | None = None
    output_summary: OutputSummary | None = None
    estimator_params: dict[str, Any] = field(default_factory=dict)  # Of a booster's estimator as the learner.
    sampled: dict[str, int] = field(default_factory=dict)  # Of a lazy table: the rows that were scored.
    span: TrainingSpan = field(default_factory=TrainingSpan)
    resumed_at: int = 0  # Not saved, since a resumed run gives the same file as an unbroken one.
    widths: Widths | None = None
    out_of_fold: OutOfFold | None = None  # From a search. It reaches the rows, so no file or pickle has it.

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"out_of_fold": None}

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self.__dataclass_fields__:
            reason = (
                "is read-only" if hasattr(type(self), name) else "does not exist, so it would have no effect"
            )
            raise UnknownAttributeError(f"Model.{name} {reason}. To change a model, train it again.")
        super().__setattr__(name, value)

    @property
    def problem(self) -> Problem:
        return self.fitted.problem

    @property
    def task(self) -> str:
        """``"classification"``, ``"regression"`` or ``"clustering"``."""
        return self.problem.task

    @property
    def target(self) -> Any:
        return self.problem.target

    @property
    def labels(self) -> list[Any]:
        """The classes or the cluster numbers, in the order of `predict_proba`'s columns."""
        return self.fitted.labels

    @property
    def features(self) -> list[Any]:
        """The raw columns that the model uses."""
        return list(self.schema)

    @property
    def estimator(self) -> Any:
        """The fitted scikit-learn estimator or booster, which takes prepared rows; ``None`` for a blend."""
        return self.fitted.native

    @property
    def blend(self) -> Blend | None:
        """Its members and their weights, if it is a blend."""
        learned = Adjusted.of(self.fitted).learned
        return learned if isinstance(learned, Blend) else None

    @property
    def threshold(self) -> float | None:
        """The least probability at which it predicts the positive class; ``None`` without `with_threshold`."""
        return self.fitted.threshold

    @property
    def has_exact_contributions(self) -> bool:
        """Whether ``explain(method="shapley")`` is exact for it, and not sampled."""
        return bool(self.fitted.contributions(self._prepared(self.distributions.made_up_rows(), quiet=True)))

    @property
    def members(self) -> pd.DataFrame:
        """For a blend, a row per member: ``learner, weight, ms per 1,000 rows, params``. It is timed now."""
        if not self.blend:
            raise NotThisKindError(f"Only a blend has members; this is one {self.learner} model.")
        return self.blend.to_frame(self.distributions.made_up_rows())

    @property
    def best_round(self) -> int | None:
        """With early stopping, how many rounds the model kept."""
        return self.history.best_round

    @property
    def curves(self) -> pd.DataFrame:
        """The learning curves: a column for each score, indexed by the number of rounds."""
        return pd.DataFrame(self.history.curves, index=pd.Index(self.history.rounds, name="round", dtype=int))

    @property
    def sizes(self) -> pd.Series:
        """How many training rows each cluster has."""
        return pd.Series(self._clusters().sizes, name="rows").rename_axis("cluster")

    @property
    def centres(self) -> pd.DataFrame:
        """Each cluster's mean, or commonest category, for every column in its own units."""
        return self._clusters().to_frame(self.features)

    def _clusters(self) -> Clusters:
        if self.clusters is None:
            raise NotThisKindError(
                f"Only a clustering has sizes and centres; this is {self.problem.description}."
            )
        return self.clusters

    def predict(self, data: RowsLike) -> pd.Series:
        """Predict a label, a value or a cluster for each row.

        Parameters
        ----------
        data : DataFrame, dask frame, or one row as a Series or a dict
            Raw rows with the model's `features`. Other columns are ignored. A dask frame gives a lazy result.
        """
        if is_lazy(data):
            require_columns(header(data), self.features)
            return mapped(data, self.predict)
        return self._predict(self._rows(data))

    def _predict(self, rows: pd.DataFrame, quiet: bool = False) -> pd.Series:
        """Explanations take each row's label from here."""
        predicted = self._predictions(rows, quiet).predicted if len(rows) else np.zeros(0, dtype=np.intp)
        values = predicted.astype(float) if self.task == "regression" else self.problem.decode(predicted)
        return pd.Series(values, rows.index, name="cluster" if self.task == "clustering" else self.target)

    def predict_proba(self, data: RowsLike) -> pd.DataFrame:
        """Give each row's probabilities, in a column for each label. For k-means they are 0 or 1.

        Parameters
        ----------
        data : DataFrame, dask frame, or one row as a Series or a dict
            Raw rows with the model's `features`. Other columns are ignored. A dask frame gives a lazy result.
        """
        if self.task == "regression":
            raise InputError(f"This is {self.problem.description}, which has no probabilities. Use predict.")
        if self.task == "classification" and not self.fitted.has_probabilities:
            raise InputError(
                f"{self.learner} gives no probabilities. Use predict, call calibrated, or wrap it in "
                "CalibratedClassifierCV."
            )
        if is_lazy(data):
            require_columns(header(data), self.features)
            return mapped(data, self.predict_proba)
        rows = self._rows(data)
        outputs = self._predictions(rows).outputs if len(rows) else np.zeros((0, len(self.labels)))
        return pd.DataFrame(outputs, rows.index, pd.Index(self.labels, tupleize_cols=False))

    def outputs(self, rows: pd.DataFrame) -> np.ndarray:
        """The bare numbers, with no warnings: a column for each of `labels`, or a value for each row."""
        return self.fitted.outputs(self._prepared(rows, quiet=True))

    def predict_interval(self, rows: RowsLike, level: float = 0.9) -> pd.DataFrame:
        """Give each row a range, ``low`` to ``high``, wider where the model errs more. See `with_intervals`.

        Parameters
        ----------
        rows : DataFrame, dask frame, or one row as a Series or a dict
            Raw rows with the model's `features`. A dask frame gives a lazy result.
        level : float, default 0.9
            The share of new rows whose true value should lie within their range.
        """
        if self.widths is None:
            fix = "Call with_intervals first." if self.task == "regression" else "They are for regression."
            raise InputError(f"This {self.problem.description} has no intervals. {fix}")
        if self.widths.is_dated:
            warn(NOT_GUARANTEED)
        if is_lazy(rows):
            require_columns(header(rows), self.features)
            return mapped(rows, partial(self._interval, level=level))
        return self._interval(self._rows(rows), level)

    def _interval(self, rows: pd.DataFrame, level: float) -> pd.DataFrame:
        assert self.widths is not None
        return self.widths.around(feature_columns(rows, self.features), self._predict(rows).to_numpy(), level)

    def with_intervals(self, data: pd.DataFrame | None = None) -> "Model":
        """Return a new regression model that also has `predict_interval`, by conformal prediction.

        Parameters
        ----------
        data : DataFrame, default None
            Rows with the target that it was not trained on. ``None`` takes a search's out-of-fold rows.

        Examples
        --------
        >>> import nbkit as nk
        >>> rows, held_out = nk.split(nk.example("diabetes"), "target")
        >>> model = nk.train(rows, "target", learner="linear").with_intervals(held_out)
        >>> model.predict_interval(rows.iloc[0], level=0.8).columns.tolist()
        ['low', 'high']
        """
        if self.task != "regression":
            raise InputError(f"Intervals are for regression, and this is {self.problem.description}.")
        rows = None if data is None else require_frame(data)
        scored = self._held_out("with_intervals", rows)
        return replace(self, widths=Widths.fit(scored, self.features, self._held_out.is_dated(scored, rows)))

    def calibrated(self, data: Table | None = None, *, sample_weight: PerRow = None) -> "Model":
        """Return a new classifier whose probabilities come true: of the rows given 0.3, three in ten are positive.

        Parameters
        ----------
        data : DataFrame or dask frame, default None
            Rows with the target that it was not trained on. ``None`` takes a search's out-of-fold rows.
        sample_weight : column name or array, default None
            A weight for each row of `data`. ``None`` weighs all alike.

        Examples
        --------
        >>> import nbkit as nk
        >>> rows, held_out = nk.split(nk.example("breast_cancer"), "target")
        >>> nk.train(rows, "target", learner="bayes").calibrated(held_out).notes
        ['Its probabilities were calibrated on 114 rows. ...']
        """
        held_out = partial(self._held_out, "calibrated", data, sample_weight)
        return replace(self, fitted=calibrated(Adjusted.of(self.fitted), self.learner, held_out))

    def with_threshold(
        self,
        value: float | None = None,
        *,
        data: Table | None = None,
        costs: Mapping[str, float] | None = None,
        metric: MetricLike | None = None,
        sample_weight: PerRow = None,
    ) -> "Model":
        """Return a new model that predicts the positive class from a given probability, or from the best one.

        Parameters
        ----------
        value : float, default None
            The probability. ``None`` chooses it for `costs` or for `metric`.
        data : DataFrame or dask frame, default None
            Rows with the target that it was not trained on. ``None`` takes a search's out-of-fold rows.
        costs : dict, default None
            What a miss (``"fn"``) and a false alarm (``"fp"``) cost, and if not 0, ``"tp"`` and ``"tn"``.
            `evaluate` then also scores the ``cost`` of a row.
        metric : name or scorer, default None
            A metric of predicted classes, such as ``"f1"``, or your own.
        sample_weight : column name or array, default None
            A weight for each row of `data`. ``None`` weighs all alike.

        Examples
        --------
        >>> import nbkit as nk
        >>> rows, held_out = nk.split(nk.example("churn").drop(columns="customer_id"), "churn")
        >>> model = nk.train(rows, "churn", learner="linear")
        >>> round(model.with_threshold(data=held_out, costs={"fn": 50, "fp": 5}).threshold, 1)
        0.1
        """
        held_out = partial(self._held_out, "with_threshold", data, sample_weight)
        return replace(
            self, fitted=thresholded(Adjusted.of(self.fitted), self.learner, held_out, value, costs, metric)
        )

    @property
    def _scorer(self) -> TableScorer:
        return TableScorer(self.fitted, self.preparer, self._prepared, self.features, self.span)

    @property
    def _held_out(self) -> HeldOutSource:
        return HeldOutSource(self._scorer, self.out_of_fold, self.distributions, self.rows["train"])

    def evaluate(
        self,
        data: Table,
        metrics: MetricLike = (),
        *,
        by: PerRow = None,
        sample_weight: PerRow = None,
        time: Hashable = None,
        groups: PerRow = None,
    ) -> Evaluation:
        """Score the model, with intervals, beside a dummy that ignores the features.

        Parameters
        ----------
        data : DataFrame, or a dask frame
            Raw rows with the target. Those that lack it are left out, with a warning.
        metrics : name, scorer or a list of those, default ()
            Scores to add to the task's usual ones and the named ones from training.
        sample_weight : column name or array, default None
            A weight for each row. ``None`` weighs all alike.
        by : column name, list of names, or array, default None
            Also score each segment of these. Numbers and dates with many values are cut into five bands.
        time, groups : column name or False, default None
            What ties rows together, for the intervals. ``None`` follows the split and the training.
        """
        scored, cut = self._scorer(data, sample_weight, by, time, groups), Adjusted.of(self.fitted).cut
        evaluation = evaluate(
            scored, self.learner, self.baseline, self.metrics, metrics, cut.costs if cut else None
        )
        evaluation.holdout, evaluation.threshold = holdout_line(data), self.threshold
        return evaluation

    def importance(self, data: pd.DataFrame | None = None) -> pd.Series:
        """Each column's share of the model's attention, largest first. The Series is named for the measure.

        Parameters
        ----------
        data : DataFrame, default None
            Measure how far the predictions for these rows move when a column is shuffled. ``None`` gives the
            measure from training.
        """
        found = self.known_importance
        if data is not None:
            X = feature_columns(require_frame(data), self.features)
            found = given_importance(self.fitted, self.preparer, partial(self._prepared, quiet=True), X)
        if found is None:
            raise InputError(f"Measuring {len(self.features):,} columns takes a while: pass rows as data=.")
        index = pd.Index(self.features, name="feature", tupleize_cols=False)
        return pd.Series(found.shares, index, name=found.measure).sort_values(ascending=False, kind="stable")

    def effects(
        self, column: Hashable, data: pd.DataFrame | None = None, *, label: Hashable | None = None
    ) -> Effect:
        """Show how one column moves the prediction overall, and where the rows are.

        Parameters
        ----------
        column : column name
            One of the model's `features`: numbers, categories or dates.
        data : DataFrame, default None
            The rows to average over. ``None`` draws each column from its training distribution.
        label : class or cluster, default None
            Whose probability to show. ``None`` takes the positive class, or else the one that moves most.
        """
        if not pd.api.types.is_hashable(column) or column not in self.schema:
            raise unknown("feature", column, self.features)
        position = None if label is None else label_position(label, self.labels)
        rows = None if data is None else feature_columns(require_frame(data), self.features, "data")
        curves = EffectCurves(self.outputs, Encoding(self.distributions), self.features.index(column), rows)
        if self.task == "regression":
            return curves.effect(0, None, f"predicted {self.target}")
        if position is None:
            position = 1 if self.problem.kind == "binary" else curves.most_moved()
        output = "membership of cluster" if self.task == "clustering" else "probability of"
        return curves.effect(position, self.labels[position], f"{output} {self.labels[position]}")

    def drift(self, rows: RowsLike) -> Drift:
        """Compare new rows, and the predictions for them, with the summaries of training. See `Drift`.

        Parameters
        ----------
        rows : DataFrame, or a dask frame
            Raw rows with the model's `features`. They need no target.
        """
        return self._drift_check.of_table(rows if is_lazy(rows) else self._rows(rows))

    @property
    def _drift_check(self) -> DriftCheck:
        # The summary predates any calibration.
        learned = replace(self, fitted=Adjusted.of(self.fitted).learned)
        return DriftCheck(
            self.distributions, self.output_summary, learned.outputs, self.labels, self.span.time
        )

    def to_sklearn(self) -> Any:
        """Return a fitted scikit-learn estimator on raw frames, which ``clone`` makes ready to train again.

        Examples
        --------
        >>> import nbkit as nk
        >>> from sklearn.model_selection import cross_val_score
        >>> X = nk.example("iris")
        >>> y = X.pop("target")
        >>> estimator = nk.train(X, y, learner="linear").to_sklearn()
        >>> float(cross_val_score(estimator, X, y, cv=3).mean()) > 0.9
        True
        """
        # It needs train, which needs this module.
        return import_module("nbkit.models.as_sklearn").estimator_of(self)

    def save(self, path: PathLike, *, include_rows: bool = False) -> Path:
        """Write the model as one file, whole or not at all, and return its path.

        Parameters
        ----------
        path : path
            The file to write or replace.
        include_rows : bool, default False
            Allow a learner or an imputer that keeps training rows, such as an SVM. Otherwise it is refused.
        """
        write_archive(path, self._file_members_(include_rows))
        return Path(path).expanduser()

    def to_frame(self) -> pd.DataFrame:
        """The final scores: a row for each metric, and a column for each segment."""
        table: dict[str, dict[str, float]] = {}
        for name, score in self.scores.items():
            segment, _, metric = name.partition("-")
            table.setdefault(segment, {})[metric] = score
        return pd.DataFrame(table).rename_axis("metric")

    @property
    def summary(self) -> str:
        """How much the model was trained on, in a line."""
        parts = [f"{counted(self.rows['train'], 'row')} × {counted(len(self.features), 'feature')}"]
        if "validation" in self.rows:
            parts.append(f"{self.rows['validation']:,} held out")
        if self.best_round:
            parts.append(f"best round {self.best_round:,} of {self.history.rounds[-1]:,}")
        if self.clusters:
            parts.append(counted(len(self.clusters.sizes), "cluster"))
        return ", ".join(parts)

    @property
    def holdout(self) -> str:
        """How the rows behind its scores were held out, in a line."""
        return self.span.validation or "No rows were held out: these scores are of the training rows."

    @property
    def notes(self) -> list[str]:
        """What a reader of the scores should know."""
        resumed = [f"Resumed from a checkpoint after {counted(self.resumed_at, 'round')}."]
        adjusted = self.widths.lines if self.widths else Adjusted.of(self.fitted).lines
        return (
            (resumed if self.resumed_at else [])
            + adjusted
            + [
                f"The {segment} scores are those of a sample of {counted(rows, 'row')}."
                for segment, rows in self.sampled.items()
            ]
        )

    def __repr__(self) -> str:
        scores = ", ".join(f"{name} {score:.5g}" for name, score in self.scores.items())
        title = f"Model: {self.learner}, {self.problem.description}"
        lines = [title, self.summary, *self._member_lines(), scores, self.holdout, *self.notes]
        return "\n".join(filter(None, lines))

    def _member_lines(self) -> list[str]:
        if not self.blend:
            return []
        members = self.members
        shares = ", ".join(f"{each.learner} {each.weight:.0%}" for each in self.blend.members)
        return [
            f"Members: {shares}",
            f"Predicting 1,000 rows takes about {members.iloc[:, 2].sum():,.0f} ms.",
        ]

    def _fingerprint_content_(self) -> Any:
        manifest, parts = self._stored_form()
        return json.dumps(manifest), {name.partition(".")[0]: part for name, part in parts.items()}

    def _file_members_(self, include_rows: bool) -> Members:
        """The members of its file, or of a file that holds it."""
        manifest, parts = self._stored_form()
        members, holds_rows = members_of(parts, self.rows["train"], include_rows)
        answers = answers_of(self.outputs, manifest["distributions"], members)
        manifest |= {"holds_rows": holds_rows, "answers": answers}
        if self.output_summary:  # Like the span, it is no part of a version's id.
            manifest["output_summary"] = asdict(self.output_summary)
        if self.estimator_params:
            manifest["estimator_params"] = self.estimator_params
        if self.span != TrainingSpan():  # It changes no prediction, so it is no part of a version's id.
            manifest["span"] = self.span.to_state()
        return {"model.json": json.dumps(manifest, indent=1).encode(), **members}

    def _stored_form(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """All that makes the model: JSON data, and by name the parts that are not (bytes and estimators)."""
        imputer = self.preparer and self.preparer.imputer_
        parts = {} if imputer is None else {"imputer": without_indexes(imputer)}
        manifest = {
            "format": max(self.fitted.format, self.preparer.format if self.preparer else 1),
            **{name: getattr(self, name) for name in PLAIN_FIELDS},
            "task": self.task,
            "target": name_to_json(self.target),
            "labels": list(self.problem.labels),
            "rest": list(self.problem.rest),
            "schema": [[name_to_json(name), dtype] for name, dtype in self.schema.items()],
            "preparation": self.preparer and self.preparer.to_state(),
            "learner": {"name": self.learner, **self.fitted.to_state(parts)},
            "distributions": self.distributions.to_state(),
            "history": asdict(self.history),
            "importance": self.known_importance and asdict(self.known_importance),
            "clusters": self.clusters and asdict(self.clusters),
        }
        if self.widths:
            manifest |= {"format": 2, "intervals": self.widths.to_state(parts)}
        return manifest, parts

    def _rows(self, data: Any) -> pd.DataFrame:
        return rows_for(data, self._columns) if isinstance(data, np.ndarray) else as_rows(data)

    @property
    def _columns(self) -> list[Any]:
        """The training table's columns, those that the preparation dropped included."""
        preparer = self._first_preparer
        return [column.name for column in preparer.plan_.columns] if preparer else self.features

    @property
    def _first_preparer(self) -> Preparer | None:
        return self.preparer or next(filter(None, self.blend.preparers if self.blend else ()), None)

    def _predictions(self, rows: pd.DataFrame, quiet: bool = False) -> Predictions:
        return Predictions(self.fitted, Rows(self._prepared(rows, quiet), np.zeros(len(rows))))

    def _prepared(self, rows: pd.DataFrame, quiet: bool = False) -> pd.DataFrame:
        if self.preparer is not None:
            return self.preparer.transform_quietly(rows) if quiet else self.preparer.transform(rows)
        if (blend := self.blend) and all(blend.preparers):
            rows, speaker = feature_columns(rows, self.features), blend.preparers[0]
            if speaker and not quiet:
                speaker.transform(rows)  # For its warnings, which the other preparers would only repeat.
            return rows
        return as_in_training(rows, self.schema, Adjusted.of(self.fitted).learned, quiet, self.distributions)


class UnknownAttributeError(InputError, AttributeError):
    """Assigning to something that is no field of a model."""


class NotThisKindError(InputError, AttributeError):
    """Asking a model for what only another kind has, such as clusters or members."""
