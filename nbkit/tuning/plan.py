"""Checks a search's arguments and turns them into a plan. Nothing here starts an engine or fits a learner."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config

from nbkit.backends.shipping import snapshot
from nbkit.data.frames import require_frame
from nbkit.data.splitting.holdout import settle_holdout
from nbkit.data.splitting.structure import PartRecord
from nbkit.errors import InputError, StorageError, listing, warn
from nbkit.fingerprints import Unfingerprintable
from nbkit.learners.base import TreeCount
from nbkit.learners.fitted import FittedConstant
from nbkit.learners.predictions import Predictions, Rows
from nbkit.metrics.blocks import BLOCKS, has_blocks
from nbkit.metrics.registry import Metric, is_registered, merged, resolve_metric
from nbkit.models.inputs import names_a_column, weights_of
from nbkit.models.training.recipe import Recipe, keys_of
from nbkit.models.training.task import define_problem
from nbkit.tuning.curves import Measure
from nbkit.tuning.execution.fitter import TableFitter
from nbkit.tuning.execution.journal import JournalLog, ScoreLog
from nbkit.tuning.execution.state import SearchPlan, SearchState
from nbkit.tuning.execution.worker import Worker
from nbkit.tuning.folds import FoldPlan, FoldPlanner, is_time_splitter, kinds_to_find, time_order
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.refit import Refit
from nbkit.tuning.sampling.sampler import Proposals, Sampler
from nbkit.tuning.sampling.sharing import shared_trials
from nbkit.tuning.stopping.median import PublishedRule
from nbkit.tuning.stopping.race import Race
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.stopping.selection import make_rule
from nbkit.tuning.trial import Point

MAX_FITS = 5_000_000


def plan_search(
    data: pd.DataFrame,
    target: Any,
    sampler: Sampler,
    options: SearchOptions,
    name: str = "search",
    detached: bool = False,
) -> tuple[SearchState, Refit]:
    """Plan the search of one table. A `detached` one works on a copy of the user's code and its globals."""
    options = options.checked()
    # The caller may go on to change the frame while the search runs.
    data = require_frame(data).copy(deep=False)
    asked = {"task": options.task, "positive": options.positive, "metric": options.metric}
    problem, X, y = define_problem(data, target, learner=options.learner, **asked)
    kept = np.ones(len(data), bool) if target is None else data[target].notna().to_numpy()
    holdout = settle_holdout(data, target, options.time, options.groups, kinds_to_find(options.cv))
    holdout.announce()
    holdout, structure = holdout.take(kept), holdout.structure
    order = (
        time_order(data[kept], target, holdout)
        if any(map(is_time_splitter, (options.cv, options.nested)))
        else None
    )
    weight = options.sample_weight
    if names_a_column(weight) and weight == target:
        raise InputError(f"The target {target!r} cannot also be the sample_weight column.")
    weights = weights_of(data, target, weight)
    X = X.drop(
        columns=list({name for name in (structure.groups, weight) if names_a_column(name) and name in X})
    )
    recipe = Recipe(options.learner, problem, prepare=options.prepare)

    checker = _PointChecker(recipe, options.metric, len(X), weights is not None)
    proposals = Proposals(sampler, partial(shared_trials, recipe.adapter, checker, options.stopping))
    trials = proposals.extend()
    by_rounds = (
        all(trial.count_name for trial in trials) and recipe.adapter.rounds(recipe.estimator) is not None
    )
    objective = checker.least_able.metric(options.metric)

    told = options.groups is not None and options.groups is not False
    planner = FoldPlanner(
        problem, X, y, kept, options.stratify, partial(_can_score, recipe, objective), holdout, told, order
    )
    folds = planner.plan(options.cv, options.nested, options.seeds)
    if weights is not None and not all(weights[part].any() for split in folds.splits for part in split):
        raise InputError(
            "Every sample weight is 0 in one fold's training or held-out rows, so it cannot be scored. "
            "Drop the rows whose weight is 0, or use fewer folds."
        )
    metrics, criteria = _criteria(checker.least_able, objective, options, by_rounds, folds)
    if (fits := len(proposals.points) * len(folds.splits)) > MAX_FITS:
        raise InputError(
            f"Points × folds make {fits:,} fits, and the limit is {MAX_FITS:,}. Use fewer of either."
        )
    rule = criteria.rule
    if isinstance(rule, PublishedRule) and not by_rounds and rule.first_step > max(len(folds.final) - 1, 2):
        warn(
            f"The rule will stop nothing: a step of this learner is one of {len(folds.final)} folds, and it "
            f"judges from step {rule.first_step}. Pass MedianStopping(min_steps=2)."
        )

    identity: tuple[Any, ...] = (X, y, problem, options.learner, options.prepare, metrics, get_config())
    identity += () if weights is None else (weights,)
    keys, parts = keys_of(holdout), [train for train, _ in folds.splits]
    if any(each.differs_from_format_1(X, parts) for each in checker.preparing.values()):
        identity += ("encoding of format 2", keys and tuple(keys))  # Older journals scored other features.
    # Older journals scored the SVM's most likely classes, and not its own.
    identity += ("own classes",) if recipe.name == "svm" and problem.task == "classification" else ()
    identity += recipe.adapter.journal_key()
    log, notes = ScoreLog(), list(planner.notes.values())
    try:
        log = JournalLog(identity, trials, folds.splits, len(metrics), read=options.resume)
    except (Unfingerprintable, StorageError) as error:
        notes.append(f"This search keeps no journal, so it cannot resume. {error}")
    if detached:
        recipe, metrics, copies = snapshot((replace(recipe), metrics, [trial.params for trial in trials]))
        for trial, params in zip(trials, copies, strict=True):
            trial.params.update(params)
    in_blocks = [metrics[each.column] for each in criteria.measures if each.first_block is not None]
    worker = Worker(TableFitter(replace(recipe), X, y, folds.splits, metrics, in_blocks, weights, keys))
    rows = holdout.record_on(data[kept], PartRecord(structure, target))
    # The user's own metrics and imputers may not be safe on threads.
    frees_gil = checker.frees_gil and all(map(is_registered, metrics))
    plan = SearchPlan(name, proposals, criteria, folds, worker, X.size, options.timeout, frees_gil)
    options = replace(options, sample_weight=weight if names_a_column(weight) else weights)
    return SearchState(plan, log, notes), Refit(rows, target, options, problem.task, proposals.points)


class _PointChecker:
    """Checks each point, and counts its shared trees. `least_able` lacks probabilities if any point does."""

    def __init__(self, base: Recipe, metric: Any, rows: int, weighted: bool) -> None:
        self._base = self.least_able = base
        self._weighted = weighted
        self._rows, self._usual = rows, resolve_metric(None, base.problem).name
        self._asked = metric and resolve_metric(metric, base.problem).name
        self.frees_gil = True
        self.preparing: dict[str, Recipe] = {}  # A recipe for each way of preparing the rows.
        self._metric_names: set[str] = set()
        self._checked_names: set[Any] = set()

    def __call__(self, point: Point) -> TreeCount | None:
        recipe = replace(self._base, params=point)
        swapped = tuple(id(value) for value in point.values() if hasattr(value, "get_params"))
        if (names := (tuple(point), swapped)) not in self._checked_names:
            self._checked_names.add(names)
            recipe.check()
            if self._weighted:
                recipe.adapter.check_weights(recipe.estimator)
        if settings := [pair for pair in point.items() if pair[0].startswith("prepare__")]:
            _ = recipe.preparer
        self.preparing.setdefault(repr((settings, recipe.adapter.preparation(recipe.estimator))), recipe)
        if recipe.rounds and recipe.adapter.own_monitoring(recipe.estimator)[1]:
            raise InputError(
                "early_stopping_rounds would choose the tree count on the rows that also score it. Leave it "
                "out, and list several n_estimators in the grid: they cost one fit."
            )
        self._require_one_metric(recipe)
        imputers = [getattr(self._base.preparer, "impute", None), *point.values()]
        has_imputer = any(hasattr(each, "fit") for each in imputers)
        self.frees_gil &= recipe.adapter.frees_gil(recipe.estimator) and not has_imputer
        if self.least_able is self._base or not recipe.has_probabilities:
            self.least_able = recipe
        return recipe.adapter.shared_count(recipe.estimator, self._rows)

    def _require_one_metric(self, recipe: Recipe) -> None:
        """A learner's parameters can choose the metric, or a setting of it."""
        name = self._asked or recipe.adapter.default_metric(recipe.estimator) or self._usual
        self._metric_names.add(recipe.adapter.metric_name(name, recipe.estimator))
        if len(self._metric_names) > 1:
            raise InputError(
                f"The grid's points would be scored by different metrics, {listing(sorted(self._metric_names))}, "
                "so they cannot be ranked. Pass one of them as metric=."
            )


def _criteria(
    recipe: Recipe, objective: Metric, options: SearchOptions, by_rounds: bool, folds: FoldPlan
) -> tuple[list[Metric], Criteria]:
    """The objective comes first. The others do not depend on the rule, so that all rules share a journal."""
    guide = resolve_metric(None, recipe.problem) if by_rounds and not objective.smooth else objective
    own = getattr(options.stopping, "metric", None)
    judged = objective if own is None else recipe.metric(own)
    others = merged([*recipe.metrics(options.metric), guide, judged, objective])[:-1]
    metrics = [objective, *sorted(others, key=lambda metric: metric.name)]
    blocked = [
        each.name for each in metrics if each.name in (objective.name, guide.name) and has_blocks(each)
    ]
    first_blocks = {name: len(metrics) + BLOCKS * at for at, name in enumerate(blocked)}
    measures = {
        m.name: Measure(m.name, m.maximize, at, first_blocks.get(m.name)) for at, m in enumerate(metrics)
    }
    race = Race(measures[objective.name], measures[guide.name], folds.held_out_rows, folds.shuffled)
    rule = make_rule(options.stopping, by_rounds, measures[judged.name], race)
    return metrics, Criteria(tuple(measures.values()), rule, by_rounds)


def _can_score(recipe: Recipe, metric: Metric, truth: np.ndarray) -> bool:
    """Whether the metric is defined on held-out rows that may lack a class, as AUC is not with only one."""
    problem = recipe.problem
    if problem.task != "classification" or truth.min() < truth.max() or not is_registered(metric):
        return True
    guess = FittedConstant.of(problem, np.arange(len(problem.labels)))
    rows = Rows(pd.DataFrame(index=range(len(truth))), truth)
    return bool(np.isfinite(metric.score(Predictions(guess, rows))))
