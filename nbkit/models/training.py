"""`train`: from a raw table to a `Model`."""

import os
from typing import Any

import pandas as pd

from nbkit.data.frames import is_lazy, require_frame
from nbkit.errors import InputError
from nbkit.files import PathLike
from nbkit.models.assembly import assemble
from nbkit.models.fitted import Fitted
from nbkit.models.inputs import (
    Labelled,
    names_a_column,
    validation_rows,
    weights_of,
    with_validation,
)
from nbkit.models.learners import task_of_learner
from nbkit.models.model import Model
from nbkit.models.monitoring import History, Monitor, log_line
from nbkit.models.predictions import Predictions, Rows
from nbkit.models.problem import Problem, define_problem
from nbkit.models.recipe import Recipe


def train(
    data: pd.DataFrame,
    target: Any = None,
    *,
    learner: Any = "xgboost",
    params: dict[str, Any] | None = None,
    task: str | None = None,
    positive: Any = None,
    validation: pd.DataFrame | float | None = None,
    metric: Any = None,
    metrics: Any = (),
    early_stopping: int | None = None,
    prepare: Any = None,
    checkpoint: PathLike | None = None,
    seed: int = 0,
    sample_weight: Any = None,
    verbose: bool | int | None = None,
    threads: int | None = None,
) -> Model:
    """Prepare a raw table and fit a learner to it.

    Parameters
    ----------
    data : DataFrame, or a dask frame
        A dask frame trains XGBoost through its external memory.
    target : column name, optional
        The column to predict. Without one, the rows are clustered with k-means.
    learner : str or scikit-learn estimator
        ``xgboost``, ``linear``, ``forest``, ``mlp``, ``svm``, ``bayes`` or ``kmeans``. An estimator is copied.
    params : dict, optional
        The learner's parameters, and ``prepare__<setting>`` for those of the `Preparer`.
    task : {"classification", "regression", "clustering"}, optional
        By default it follows from the learner, the metric, or else the target.
    positive : label, optional
        The class of interest. All the others become one class.
    validation : DataFrame or float, optional
        Rows to score but not train on, or the share of `data` to hold out for that.
    metric : str, scorer or `metric`, optional
        The metric that decides, or an objective string such as ``"validation:f1_macro:10"``.
    metrics : list, optional
        More metrics to record.
    early_stopping : int, optional
        Stop XGBoost after this many rounds without a better score, and keep the best round.
    prepare : Preparer, dict or False, optional
        A preparer, changes to the learner's usual one, or ``False`` to pass the frame as it is.
    checkpoint : path, optional
        A folder in which XGBoost's progress is saved. After a kill, the same call goes on from there.
    seed : int
        Seeds the validation split and the learner. An estimator keeps a ``random_state`` that is set.
    sample_weight : column name or array, optional
        A weight for each row. A column that is named is not used as a feature.
    verbose : bool or int, optional
        Print XGBoost's usual log line every round, or every so many rounds.
    threads : int, optional
        How many threads XGBoost and ``forest`` use; by default all cores.

    Examples
    --------
    >>> import nbkit as nk
    >>> rows, test = nk.split(nk.example("breast_cancer"), "target")
    >>> model = nk.train(rows, "target", validation=0.2, early_stopping=10)
    >>> model.evaluate(test).scores["accuracy"] > 0.9
    True
    """
    if target is None and isinstance(learner, str) and learner == "xgboost" and task in (None, "clustering"):
        learner = "kmeans"
    if names_a_column(sample_weight) and sample_weight == target:
        raise InputError(f"The target {target!r} cannot also be the sample_weight column.")
    if not isinstance(checkpoint, str | os.PathLike | None):
        raise InputError(f"checkpoint must be a folder's path, such as 'checkpoints', not {checkpoint!r}.")

    def settle(table: pd.DataFrame) -> tuple[Recipe, Monitor, Labelled]:
        problem, X, y = define_problem(
            table, target, task=task, positive=positive, learner=learner, metric=metric, params=params
        )
        recipe = Recipe(learner, problem, params, prepare, seed, threads)
        recipe.check()
        monitor = Monitor.of(recipe, metric, metrics, early_stopping, verbose)
        _require_rounds(recipe, early_stopping=monitor.patience, checkpoint=checkpoint)
        return recipe, monitor, Labelled(X, y)

    if is_lazy(data):
        from nbkit.models.lazy_training import train_lazily

        any_task = Problem(task_of_learner(learner) or "classification")
        draft = Recipe(learner, any_task, params, prepare, seed, threads)
        return train_lazily(data, target, draft, settle, validation, sample_weight, checkpoint)
    recipe, monitor, rows = settle(require_frame(data))
    weights = weights_of(data, target, sample_weight)
    X = rows.X.drop(columns=[sample_weight]) if names_a_column(sample_weight) else rows.X
    rows = Labelled(X, rows.y, weights)
    validation = monitor.default_validation() if validation is None else validation
    training, held = with_validation(rows, validation, recipe.problem, sample_weight, seed)
    segments = {"train": recipe.training_rows(training.X, training.y, training.weights, quiet=False)}
    if held is not None:
        own_table = isinstance(validation, pd.DataFrame)
        segments["validation"] = validation_rows(segments["train"], held, quiet=not own_table)
    if recipe.rounds is None:
        return _fit_at_once(recipe, segments, monitor)
    from nbkit.models.rounds import fit_by_rounds

    return fit_by_rounds(recipe, segments, monitor, checkpoint)


def _require_rounds(recipe: Recipe, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None and recipe.rounds is None:
            own = name == "early_stopping" and hasattr(recipe.estimator, name)
            fix = "Pass params={'early_stopping': True} for its own kind." if own else "Leave it out."
            raise InputError(f"{name} needs XGBoost's rounds, but {recipe.name} is fitted in one go. {fix}")


def _fit_at_once(recipe: Recipe, segments: dict[str, Rows], monitor: Monitor) -> Model:
    fitted = recipe.fit(segments["train"])
    scores = monitor.scores({segment: Predictions(fitted, rows) for segment, rows in segments.items()})
    if monitor.log_every:
        print(log_line(1, scores), flush=True)
    return assemble(recipe, fitted, segments, monitor.metrics, scores, _own_history(fitted))


def _own_history(fitted: Fitted) -> History:
    """The loss that a neural network recorded after each pass over the rows."""
    estimator = getattr(fitted, "estimator", None)
    losses = [float(loss) for loss in getattr(getattr(estimator, "regressor_", estimator), "loss_curve_", ())]
    return History(list(range(1, len(losses) + 1)), {"train-loss": losses} if losses else {})
