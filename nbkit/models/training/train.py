"""`train`: from a raw table to a `Model`."""

import os
from collections.abc import Hashable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np

from nbkit.annotations import PerRow, Table
from nbkit.data.frames import as_pandas, is_lazy
from nbkit.data.joining import with_target_column
from nbkit.errors import InputError
from nbkit.files import PathLike
from nbkit.fingerprints import library_versions
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Predictions
from nbkit.learners.problem import Problem
from nbkit.learners.registry import DEFAULT_CLUSTERER, DEFAULT_LEARNER, LearnerLike, learner_for
from nbkit.metrics.registry import MetricLike, is_registered
from nbkit.models.history import History
from nbkit.models.inputs import refuse_target_as_weight
from nbkit.models.model import Model
from nbkit.models.training.assembly import assembled
from nbkit.models.training.defaults import with_picked_rounds, with_picked_settings
from nbkit.models.training.earlier import resumable_training_set
from nbkit.models.training.in_memory import training_set
from nbkit.models.training.lazy import lazy_training_set
from nbkit.models.training.monitoring import log_line
from nbkit.models.training.options import TrainingSet, TrainOptions
from nbkit.models.training.recipe import Recipe
from nbkit.models.training.rounds import BoostingRun
from nbkit.plain import plain_setting
from nbkit.preparation.preparer import PrepareLike
from nbkit.redaction import redacted


def train(
    data: Table | np.ndarray,
    target: PerRow = None,
    *,
    learner: LearnerLike | None = None,
    params: dict[str, Any] | None = None,
    task: str | None = None,
    positive: Hashable = None,
    validation: Table | float | None = None,
    time: Hashable = None,
    groups: PerRow = None,
    metric: MetricLike | None = None,
    metrics: MetricLike = (),
    early_stopping: int | None = None,
    prepare: PrepareLike | None = None,
    checkpoint: PathLike | None = None,
    seed: int = 0,
    sample_weight: PerRow = None,
    verbose: bool | int | None = None,
    threads: int | None = None,
) -> Model:
    """Prepare a raw table and fit a learner to it.

    Parameters
    ----------
    data : DataFrame, dask frame or array
        Raw rows. A dask frame trains XGBoost through its external memory.
    target : column name, Series or array, default None
        The column to predict, or a value for each row. Without one, the rows are clustered with k-means.
    learner : str or scikit-learn estimator, default None
        ``xgboost``, ``lightgbm``, ``catboost``, ``hist``, ``extra_trees``, ``linear``, ``forest``, ``mlp``,
        ``splines``, ``svm``, ``bayes`` or ``kmeans``. An estimator is copied. ``None`` is XGBoost, and unless
        there are `params`, its settings and its number of rounds are picked for the table.
    params : dict, default None
        The learner's parameters, and ``prepare__<setting>`` for those of the `Preparer`. A booster's number of
        rounds may be ``"auto"``.
    task : {"classification", "regression", "clustering"}, default None
        ``None`` takes it from the learner, the metric, or else the target.
    positive : label, default None
        The class of interest; all the others become one class. ``None`` takes the last of two sorted labels.
    validation : DataFrame or float, default None
        Rows to score but not train on, or the share of `data` to hold out for that. ``None`` holds out a fifth
        if early stopping or the metric needs such rows, and otherwise none.
    time, groups : column name or False, default None
        How a share of the rows is held out, as for `split`. ``None`` follows the split that `data` came from,
        or else the table. `groups` may also be an array, and its column is not used as a feature.
    metric : str, scorer or `metric`, default None
        The metric that decides, or an objective string such as ``"validation:f1_macro:10"``. ``None`` is
        ``logloss``, ``rmse`` or ``silhouette``.
    metrics : list, default ()
        More metrics to record.
    early_stopping : int, default None
        Stop after this many rounds without a better score, and keep the best round. ``None`` runs all rounds.
    prepare : Preparer, dict or False, default None
        A preparer, changes to the learner's usual one, or ``False`` to pass the frame as it is.
    checkpoint : path, default None
        A folder in which XGBoost's progress is saved. After a kill, the same call goes on from there.
    seed : int, default 0
        Seeds the validation split and the learner. An estimator keeps a ``random_state`` that is set.
    sample_weight : column name or array, default None
        A weight for each row. A column that is named is not used as a feature.
    verbose : bool or int, default None
        Print XGBoost's usual log line every round, or every so many rounds. ``None`` follows the objective string.
    threads : int, default None
        How many threads boosters and forests use. ``None`` uses all cores. It changes no result.

    Returns
    -------
    Model

    Examples
    --------
    >>> import nbkit as nk
    >>> rows, test = nk.split(nk.example("breast_cancer"), "target")
    >>> model = nk.train(rows, "target", validation=0.2, early_stopping=10)
    >>> model.evaluate(test).scores["accuracy"] > 0.9
    True
    """
    (data, target), validation = with_target_column(data, target), as_pandas(validation)
    is_plain = learner is None and params is None
    learner = DEFAULT_LEARNER if learner is None else learner
    if target is None and learner == DEFAULT_LEARNER and task in (None, "clustering"):
        learner = DEFAULT_CLUSTERER
    refuse_target_as_weight(target, sample_weight)
    if not isinstance(checkpoint, str | os.PathLike | None):
        raise InputError(f"checkpoint must be a folder's path, such as 'checkpoints', not {checkpoint!r}.")
    # The task is known only once the target's values are, which for a lazy table takes a pass.
    draft = Recipe(learner, Problem(learner_for(learner).tasks[0]), params, prepare, seed, threads)
    scoring = metric, metrics, early_stopping, verbose
    options = TrainOptions(
        target, task, positive, *scoring, validation, sample_weight, checkpoint, time, groups
    )
    with resumable_training_set(partial(_prepared, data, options), draft, checkpoint) as (job, is_earlier):
        if is_plain and job.recipe.adapter.plain_settings and not is_earlier:
            return _fit(with_picked_settings(job), checkpoint)
        return _fit(with_picked_rounds(job) if job.recipe.auto_parameter else job, checkpoint)


def _prepared(data: Any, options: TrainOptions, draft: Recipe) -> AbstractContextManager[TrainingSet]:
    if is_lazy(data):
        return lazy_training_set(data, draft, options)
    return nullcontext(training_set(data, draft, options))


def _fit(job: TrainingSet, checkpoint: PathLike | None) -> Model:
    if job.recipe.rounds is not None:
        run = BoostingRun(job, checkpoint)
        fitted, history = run.finish(), run.history
        model = _model(job, fitted, history.scores_at(history.best_round or history.rounds[-1]), history)
        model.resumed_at = run.resumed_at
        if run.checkpoint:
            run.checkpoint.remove()
        return model
    fitted = job.recipe.fit(job.segments["train"])
    predictions = {name: Predictions(fitted, rows) for name, rows in job.segments.items()}
    scores = job.monitor.scores(predictions)
    if job.monitor.log_every:
        print(log_line(1, scores), flush=True)
    losses = fitted.loss_curve
    history = History(list(range(1, len(losses) + 1)), {"train-loss": losses} if losses else {})
    return _model(job, fitted, scores, history, predictions["train"].known_outputs())


def _model(
    job: TrainingSet,
    fitted: Fitted,
    scores: dict[str, float],
    history: History,
    outputs: np.ndarray | None = None,
) -> Model:
    recipe, scored = job.recipe, {segment: len(each.truth) for segment, each in job.segments.items()}
    return assembled(
        fitted,
        job.segments["train"],
        job.pages.baseline if job.pages else None,
        outputs,
        learner=recipe.name,
        params=redacted(plain_setting(dict(sorted((recipe.params or {}).items())))),
        estimator_params=plain_setting(recipe.booster_params),
        seed=int(recipe.seed),
        rows=scored | job.totals,
        sampled={segment: count for segment, count in scored.items() if job.totals.get(segment, 0) > count},
        metrics=[each.name for each in job.monitor.metrics if is_registered(each)],
        scores=scores,
        history=history,
        span=job.span,
        versions=library_versions() | library_versions(recipe.adapter.libraries()),
    )
