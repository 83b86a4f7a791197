"""A trained model, and the calls that adjust, judge and keep it."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from nbkit.annotations import PerRow, RowsLike, Table
from nbkit.data.frames import is_lazy, require_frame
from nbkit.data.levels.encoding import Encoding
from nbkit.display import Plottable
from nbkit.errors import InputError, unknown
from nbkit.files import PathLike
from nbkit.learners.problem import label_position
from nbkit.metrics.registry import MetricLike
from nbkit.models.core.predicting import PredictingModel
from nbkit.models.decisions.adjusted import Adjusted
from nbkit.models.decisions.choosing import calibrated, thresholded
from nbkit.models.decisions.conformal import Widths
from nbkit.models.decisions.held_out import HeldOutSource
from nbkit.models.drift import Drift, DriftCheck
from nbkit.models.effects import Effect, EffectCurves
from nbkit.models.evaluation.evaluation import Evaluation, evaluate, holdout_line
from nbkit.models.evaluation.scoring import TableScorer
from nbkit.models.files.archives import write_archive
from nbkit.models.files.manifest import file_members, identifying_content
from nbkit.models.files.members import Members
from nbkit.models.importance import given_importance
from nbkit.models.inputs import feature_columns


class Model(PredictingModel, Plottable):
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

    def _fingerprint_content_(self) -> Any:
        return identifying_content(self)

    def _file_members_(self, include_rows: bool) -> Members:
        return file_members(self, include_rows)
