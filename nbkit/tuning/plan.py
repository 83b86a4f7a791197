"""Checks a search's arguments and turns them into a study. Nothing here starts an engine or fits a learner."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config
from sklearn.base import clone

from nbkit.backends.shipping import snapshot
from nbkit.data.frames import group_labels, require_frame
from nbkit.errors import InputError, listing, unknown, warn
from nbkit.models import user_metrics
from nbkit.models.fitted import FittedConstant
from nbkit.models.learners import is_plain_xgboost, is_xgboost, task_of_learner
from nbkit.models.metrics import Metric, merged, parse_objective, resolve_metric
from nbkit.models.predictions import Predictions, Rows
from nbkit.models.problem import define_problem
from nbkit.models.recipe import Recipe
from nbkit.tuning.curves import Measure
from nbkit.tuning.fitter import TableFitter
from nbkit.tuning.folds import Splitter, check_folds, checked_seeds
from nbkit.tuning.grid import Line, Point, grid_points
from nbkit.tuning.guards import FoldGuard, RoundGuard
from nbkit.tuning.judging import Terms
from nbkit.tuning.sharing import shared_trials
from nbkit.tuning.stopping import MedianStopping, PublishedRule, Rule
from nbkit.tuning.study import Study
from nbkit.tuning.worker import Worker

MAX_FITS = 5_000_000


@dataclass(frozen=True)
class Options:
    """The arguments of `search` that do not depend on the table."""

    learner: Any = "xgboost"
    task: str | None = None
    positive: Any = None
    metric: Any = None
    cv: Any = 5
    stratify: bool = True
    groups: Any = None
    seeds: Any = (0,)
    nested: Any = None
    prepare: Any = None
    stopping: Any = "auto"
    resume: bool = True

    def checked(self) -> "Options":
        """Refuse what would be wrong on any table, and return a copy that later changes cannot reach."""
        seeds = checked_seeds(self.seeds)
        check_folds(self.cv, self.nested, seeds)
        task_of_learner(self.learner)
        check_stopping(self.stopping)
        if parse_objective(self.metric).segment == "train":
            raise InputError(
                f"A search is judged on held-out rows, so {self.metric!r} would reward overfitting. "
                "Use the validation segment, or the metric's name alone."
            )
        learner, prepare = clone(self.learner, safe=False), clone(self.prepare, safe=False)
        cv = list(self.cv) if isinstance(self.cv, Iterator) else self.cv
        return replace(self, learner=learner, prepare=prepare, seeds=seeds, cv=cv)


@dataclass(frozen=True)
class Refit:
    """Trains a point's model on all the rows of the search."""

    data: pd.DataFrame
    target: Any
    options: Options
    task: str

    def __call__(self, params: Point) -> Any:
        from nbkit.models.training import train

        o = self.options
        shared = {"learner": o.learner, "task": self.task, "positive": o.positive, "prepare": o.prepare}
        return train(
            self.data,
            self.target,
            params=params,
            metric=list(parse_objective(o.metric).metrics) or None,
            **shared,
        )


def check_stopping(stopping: Any) -> None:
    """Refuse a ``stopping=`` argument that is none of the accepted kinds."""
    if (
        stopping is not None
        and not isinstance(stopping, MedianStopping)
        and stopping not in ("auto", "median")
    ):
        raise unknown("stopping rule", stopping, ["auto", "median", None, "nk.MedianStopping(...)"])


def make_rule(stopping: Any, by_rounds: bool, objective: Measure, judged: Measure) -> Rule | None:
    """The rule for a ``stopping=`` argument. `judged` is the measure that its medians are taken of."""
    if stopping == "auto":
        return RoundGuard(judged, objective) if by_rounds else FoldGuard(objective)
    if stopping == "median":
        stopping = MedianStopping() if by_rounds else MedianStopping(min_steps=2)
    return stopping and PublishedRule(stopping, judged)


def plan_search(
    data: pd.DataFrame,
    target: Any,
    lines: list[Line],
    options: Options,
    name: str = "search",
    detached: bool = False,
) -> tuple[Study, Refit]:
    """Plan the search of one table. A `detached` one works on a copy of the user's code and its globals."""
    options = options.checked()
    # The caller may go on to change the frame while the search runs.
    data, groups = require_frame(data).copy(), group_labels(data, options.groups)
    if groups is not None and pd.api.types.is_hashable(options.groups) and options.groups in data.columns:
        if options.groups == target:
            raise InputError("groups cannot be the target: every fold would hold out classes it never saw.")
        data = data.drop(columns=[options.groups])
    problem, X, y = define_problem(
        data,
        target,
        task=options.task,
        positive=options.positive,
        learner=options.learner,
        metric=options.metric,
    )
    kept = np.ones(len(data), bool) if target is None else data[target].notna().to_numpy()
    recipe = Recipe(options.learner, problem, prepare=options.prepare)

    points = grid_points(lines)
    checker = _PointChecker(recipe, options.metric)
    trials = shared_trials(points, checker, len(X))
    by_rounds = all(t.count_name == "n_estimators" for t in trials) and is_plain_xgboost(recipe.estimator)
    objective = checker.least_able.metric(options.metric)
    metrics, terms = _terms(checker.least_able, objective, options, by_rounds)

    can_score = partial(_can_score, recipe, objective)
    splitter = Splitter(
        problem, X, y, None if groups is None else groups[kept], kept, options.stratify, can_score
    )
    folds = splitter.plan(options.cv, options.nested, options.seeds)
    if (fits := len(points) * len(folds.splits)) > MAX_FITS:
        raise InputError(
            f"Points × folds make {fits:,} fits, and the limit is {MAX_FITS:,}. Use fewer of either."
        )

    if terms.rule and not by_rounds and terms.rule.first_step > max(len(folds.final) - 1, 2):
        warn(
            f"The rule will stop nothing: a step of this learner is one of {len(folds.final)} folds, and it "
            f"judges from step {terms.rule.first_step}. Pass MedianStopping(min_steps=2)."
        )

    parts = (replace(recipe), metrics)
    parts, copies = snapshot((parts, [trial.params for trial in trials])) if detached else (parts, [])
    fitter = TableFitter(parts[0], X, y, folds.splits, parts[1])
    study = Study(name, points, trials, terms, folds, Worker(fitter), X.size)
    study.open_journal(
        (X, y, problem, options.learner, options.prepare, metrics, get_config()), read=options.resume
    )
    for trial, params in zip(trials, copies, strict=False):
        trial.params.update(params)
    return study, Refit(data[kept], target, options, problem.task)


class _PointChecker:
    """Builds and checks each point's estimator. `least_able` lacks probabilities if any point does."""

    def __init__(self, base: Recipe, metric: Any) -> None:
        self._base = self.least_able = base
        self._metric = metric
        self._metric_names: set[str] = set()
        self._checked_names: set[Any] = set()

    def __call__(self, point: Point) -> Any:
        recipe = replace(self._base, params=point)
        swapped = tuple(id(value) for value in point.values() if hasattr(value, "get_params"))
        if (names := (tuple(point), swapped)) not in self._checked_names:
            self._checked_names.add(names)
            recipe.check()
        if any(name.startswith("prepare__") for name in point):
            _ = recipe.preparer
        if recipe.rounds and recipe.estimator.early_stopping_rounds:
            raise InputError(
                "early_stopping_rounds would choose the tree count on the rows that also score it. Leave it "
                "out, and list several n_estimators in the grid: they cost one fit."
            )
        if is_xgboost(recipe.estimator):
            self._require_one_metric(recipe)
        if self.least_able is self._base or not recipe.has_probabilities:
            self.least_able = recipe
        return recipe.estimator

    def _require_one_metric(self, recipe: Recipe) -> None:
        """XGBoost's parameters can settle the metric, or a setting of it."""
        self._metric_names.add(recipe.metric(self._metric).name)
        if len(self._metric_names) > 1:
            raise InputError(
                f"The grid's points would be scored by different metrics, {listing(sorted(self._metric_names))}, "
                "so they cannot be ranked. Pass one of them as metric=."
            )


def _terms(
    recipe: Recipe, objective: Metric, options: Options, by_rounds: bool
) -> tuple[list[Metric], Terms]:
    """The objective comes first. The others do not depend on the rule, so that all rules share a journal."""
    guide = resolve_metric(None, recipe.problem) if by_rounds and not objective.smooth else objective
    own = getattr(options.stopping, "metric", None)
    judged = guide if options.stopping == "auto" else objective if own is None else recipe.metric(own)
    others = merged([*recipe.metrics(options.metric), guide, judged, objective])[:-1]
    metrics = [objective, *sorted(others, key=lambda metric: metric.name)]
    measures = {m.name: Measure(m.name, m.maximize, column) for column, m in enumerate(metrics)}
    rule = make_rule(options.stopping, by_rounds, measures[objective.name], measures[judged.name])
    return metrics, Terms(tuple(measures.values()), rule, by_rounds)


def _can_score(recipe: Recipe, metric: Metric, truth: np.ndarray) -> bool:
    """Whether the metric is defined on held-out rows that may lack a class, as AUC is not with only one."""
    problem = recipe.problem
    if (
        problem.task != "classification"
        or truth.min() < truth.max()
        or user_metrics.source_of(metric.function)
    ):
        return True
    guess = FittedConstant.of(problem, np.arange(len(problem.labels)))
    return bool(
        np.isfinite(metric.score(Predictions(guess, Rows(pd.DataFrame(index=range(len(truth))), truth))))
    )
