"""Checks a search's arguments and turns them into a plan. Nothing here starts an engine or fits a learner."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import get_config

from nbkit.backends.shipping import snapshot
from nbkit.errors import InputError, StorageError, warn
from nbkit.fingerprints import Unfingerprintable
from nbkit.learners.fitted import FittedConstant
from nbkit.learners.predictions import Predictions, Rows
from nbkit.metrics.blocks import BLOCKS, has_blocks
from nbkit.metrics.registry import Metric, is_registered, merged, quantile_of, resolve_metric
from nbkit.metrics.thresholds import TunedMetric, gains_from_tuning, judges_decisions
from nbkit.models.inputs import names_a_column
from nbkit.models.training.recipe import Recipe, keys_of
from nbkit.preparation.preparer import Preparer
from nbkit.tuning.blending.blender import Blender
from nbkit.tuning.checking import PointChecker
from nbkit.tuning.curves import Measure
from nbkit.tuning.execution.budget import Budget
from nbkit.tuning.execution.fitter import TableFitter
from nbkit.tuning.execution.journal import JournalLog, ScoreLog
from nbkit.tuning.execution.state import SearchPlan, SearchState
from nbkit.tuning.execution.worker import Worker
from nbkit.tuning.folds import FoldPlan
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.recipes import Recipes, listed_learners
from nbkit.tuning.refit import Refit
from nbkit.tuning.sampling.members import PORTFOLIO_BOOSTERS, PORTFOLIO_LEARNERS, PortfolioMembers, TableSize
from nbkit.tuning.sampling.portfolio import Portfolio
from nbkit.tuning.sampling.sampler import Proposals, Sampler
from nbkit.tuning.sampling.selection import grid_sampler
from nbkit.tuning.sampling.sharing import shared_trials
from nbkit.tuning.sampling.space import SpaceSampler
from nbkit.tuning.stopping.median import PublishedRule
from nbkit.tuning.stopping.race import Race
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.stopping.selection import make_rule
from nbkit.tuning.table import SearchTable, search_table

MAX_FITS = 5_000_000
_USUAL_DRAWS = 30


def plan_search(
    data: pd.DataFrame,
    target: Any,
    grid: Any,
    options: SearchOptions,
    name: str = "search",
    detached: bool = False,
) -> tuple[SearchState, Refit]:
    """Plan the search of one table. A `detached` one works on a copy of the user's code and its globals."""
    options = options.checked()
    budget = Budget(options.budget) if options.budget else None
    table, notes = search_table(data, target, options), list[str]()
    if grid is None and options.learner is None and options.prepare is None and target is not None:
        table, notes = table.with_codes_as_categories()
    size = TableSize.of(table.problem, table.X, table.y) if grid is None else None
    recipes, sampler, limit = _sampling(grid, size, table, options)

    checker = PointChecker(recipes, options.metric, len(table.X), table.weights is not None, size is None)
    proposals = Proposals(sampler, partial(shared_trials, checker, options.stopping), limit=limit)
    for point in sampler.examples():
        checker(point)
    trials = proposals.extend()
    objective = checker.least_able.metric(options.metric)
    if _tunes_threshold(options.threshold, objective, checker.least_able, size is not None):
        objective = TunedMetric.of(objective)
    folds, notes_on_folds = table.folds(options, partial(_can_score, recipes.base, objective), size)
    notes += notes_on_folds
    metrics, criteria = _criteria(checker, objective, options, folds)
    _check_size(proposals, criteria, folds)

    log = ScoreLog()
    try:
        identity = _identity(table, recipes, checker, metrics, folds)
        log = JournalLog(identity, trials, folds.splits, len(criteria.measures), read=options.resume)
    except (Unfingerprintable, StorageError) as error:
        notes.append(f"This search keeps no journal, so it cannot resume. {error}")
    if detached:
        recipes, metrics, copies = snapshot((recipes.unused(), metrics, [trial.params for trial in trials]))
        for trial, params in zip(trials, copies, strict=True):
            trial.params.update(params)
    fitter = TableFitter(
        recipes.unused(),
        table.X,
        table.y,
        folds.splits,
        metrics,
        [metrics[each.column] for each in criteria.metrics if each.first_block is not None],
        table.weights,
        keys_of(table.holdout),
        picks_rounds=criteria.picks_rounds,
        keeps_outputs=size is not None,
        deadline=budget.deadline if budget else math.inf,
    )
    # The user's own metrics and imputers may not be safe on threads.
    frees_gil = checker.frees_gil and all(map(is_registered, metrics))
    plan = SearchPlan(
        name, proposals, criteria, folds, Worker(fitter), table.X.size, options.timeout, frees_gil
    )
    blender = Blender(fitter, folds.final, criteria, size.most_members, log) if size else None
    weight = options.sample_weight if names_a_column(options.sample_weight) else table.weights
    points = [*proposals.points, *sampler.examples()]
    refit = Refit(
        table.rows, table.index, table.kept, recipes, replace(options, sample_weight=weight), points
    )
    return SearchState(plan, log, notes, blender, budget), refit


def _sampling(
    grid: Any, size: TableSize | None, table: SearchTable, options: SearchOptions
) -> tuple[Recipes, Sampler, int | None]:
    """The learners, what proposes their points, and the most trials to take."""
    learners = listed_learners(options.learner)
    if size is None:
        recipes = Recipes(Recipe(options.first_learner, table.problem, prepare=options.prepare), learners)
        sampler = grid_sampler(grid, recipes, options.sampler, options.seeds[0])
        is_endless = isinstance(sampler, SpaceSampler) and not options.budget
        return recipes, sampler, options.trials or (_USUAL_DRAWS if is_endless else None)
    if table.problem.task == "clustering":
        raise InputError(
            "With no grid, a search needs a target. To cluster, pass a grid, as {'n_clusters': [2, 3]}."
        )
    if options.learner is not None:
        learners = learners or listed_learners([options.learner])
    elif isinstance(options.prepare, Preparer) or options.prepare is False:
        learners = {
            name: name for name in PORTFOLIO_BOOSTERS
        }  # Only these take rows however they are prepared.
    everyone = learners or {name: name for name in PORTFOLIO_LEARNERS}
    recipes = Recipes(Recipe(next(iter(everyone.values())), table.problem, prepare=options.prepare), everyone)
    method = (options.sampler or "tpe") if options.budget or options.trials else None
    members = PortfolioMembers(
        size, table.problem.task, learners, quantile_of(resolve_metric(options.metric, table.problem))
    )
    return (
        recipes,
        Portfolio(members, method, options.seeds[0]),
        options.trials,
    )


def _tunes_threshold(asked: Any, objective: Metric, recipe: Recipe, is_portfolio: bool) -> bool:
    """With a grid, only when asked: its scores are otherwise those that scikit-learn would give."""
    problem = recipe.problem
    if asked is not True:
        return (
            bool(asked)
            and is_portfolio
            and gains_from_tuning(objective, problem)
            and recipe.has_probabilities
        )
    if problem.kind != "binary" or not judges_decisions(objective, problem) or not recipe.has_probabilities:
        raise InputError(
            "threshold=True needs two classes, a learner with probabilities, and a metric of predicted "
            f"classes such as 'f1'. This is {problem.description}, by {recipe.name}, on {objective.name!r}."
        )
    return True


def _check_size(proposals: Proposals, criteria: Criteria, folds: FoldPlan) -> None:
    if (fits := len(proposals.points) * len(folds.splits)) > MAX_FITS:
        raise InputError(
            f"Points × folds make {fits:,} fits, and the limit is {MAX_FITS:,}. Use fewer of either."
        )
    rule = criteria.rule
    if (
        isinstance(rule, PublishedRule)
        and not criteria.by_rounds
        and rule.first_step > max(len(folds.final) - 1, 2)
    ):
        warn(
            f"The rule will stop nothing: a step of this learner is one of {len(folds.final)} folds, and it "
            f"judges from step {rule.first_step}. Pass MedianStopping(min_steps=2)."
        )


def _identity(
    table: SearchTable, recipes: Recipes, checker: PointChecker, metrics: list[Metric], folds: FoldPlan
) -> tuple[Any, ...]:
    """All that scores depend on, but a trial and a fold. Where they are as in format 1, so is this."""
    learner = recipes.learners or recipes.base.learner
    identity: tuple[Any, ...] = (
        table.X,
        table.y,
        table.problem,
        learner,
        recipes.base.prepare,
        metrics,
        get_config(),
    )
    identity += () if table.weights is None else (table.weights,)
    keys, parts = keys_of(table.holdout), [train for train, _ in folds.splits]
    is_new = checker.picks_rounds or bool(recipes.learners)
    if is_new or any(each.differs_from_format_1(table.X, parts) for each in checker.preparing.values()):
        identity += ("encoding of format 2", keys and tuple(keys), checker.picks_rounds)
    # Older journals scored the SVM's most likely classes, and not its own.
    identity += (
        ("own classes",) if recipes.base.name == "svm" and table.problem.task == "classification" else ()
    )
    return identity + tuple(part for each in recipes.bases for part in each.adapter.journal_key())


def _criteria(
    checker: PointChecker, objective: Metric, options: SearchOptions, folds: FoldPlan
) -> tuple[list[Metric], Criteria]:
    """The objective comes first. The others do not depend on the rule, so that all rules share a journal."""
    recipe, by_rounds = checker.least_able, checker.by_rounds
    guide = recipe.guide(objective) if by_rounds else objective
    own = getattr(options.stopping, "metric", None)
    judged = objective if own is None else recipe.metric(own)
    others = merged([*recipe.metrics(options.metric), guide, judged, objective])[:-1]
    metrics = [objective, *sorted(others, key=lambda metric: metric.name)]
    blocked = [
        each.name for each in metrics if each.name in (objective.name, guide.name) and has_blocks(each)
    ]
    first_blocks = {
        name: len(metrics) + checker.picks_rounds + BLOCKS * at for at, name in enumerate(blocked)
    }
    measures = {
        m.name: Measure(m.name, m.maximize, at, first_blocks.get(m.name)) for at, m in enumerate(metrics)
    }
    race = Race(measures[objective.name], measures[guide.name], folds.held_out_rows, folds.shuffled)
    if options.budget or options.trials:
        race = replace(race, heat=1)
    rule = make_rule(options.stopping, by_rounds, measures[judged.name], race)
    rounds = [Measure("rounds", False, len(metrics))] * checker.picks_rounds
    return metrics, Criteria(
        (*measures.values(), *rounds), rule, by_rounds, picks_rounds=checker.picks_rounds
    )


def _can_score(recipe: Recipe, metric: Metric, truth: np.ndarray) -> bool:
    """Whether the metric is defined on held-out rows that may lack a class, as AUC is not with only one."""
    problem = recipe.problem
    if problem.task != "classification" or truth.min() < truth.max() or not is_registered(metric):
        return True
    guess = FittedConstant.of(problem, np.arange(len(problem.labels)))
    rows = Rows(pd.DataFrame(index=range(len(truth))), truth)
    return bool(np.isfinite(metric.score(Predictions(guess, rows))))
