"""Picks what `train` was not told: the number of rounds, and with no parameters at all, the other settings too.

Quick pilot fits on folds of the training rows decide. The model itself is then fitted on all of them.
"""

from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from nbkit.data.splitting.time_cuts import latest_rows
from nbkit.errors import InputError
from nbkit.learners.base import FitData
from nbkit.learners.predictions import Rows
from nbkit.models.training.auto_rounds import AUTO, HELD_OUT, agreed_rounds
from nbkit.models.training.options import TrainingSet
from nbkit.models.training.recipe import Recipe
from nbkit.process.waiting import result_of

_FOLDS = 5
# Pilots use as many of the folds as hold out so many rows, of a sample of at most so many.
_ENOUGH_HELD_OUT, _MOST_ROWS = 800, 50_000
_FEWEST_ROWS, _ROUNDS_UNTRIED = 20, 50
_PILOT_RATE, _PILOT_ROUNDS = 0.2, 150
_SLOWEST_RATE, _FASTEST_RATE = 0.03, 0.3
# How many rounds the model should take, by the number of its rows times its trees in a round.
_SIZES, _ROUNDS = (10_000, 500_000), (400, 150)
_STOPPED_RATE, _STOPPED_ROUNDS = 0.1, 2000


class _Pilot(NamedTuple):
    loss: float
    rounds: float
    is_unfinished: bool


def with_picked_settings(job: TrainingSet) -> TrainingSet:
    """Choose among the learner's `plain_settings`, and pick a learning rate and a number of rounds."""
    recipe, rows = job.recipe, _all_rows(job)
    rate_name, rounds_name = str(recipe.adapter.rate_parameter), str(recipe.adapter.round_parameter)
    quick = {rate_name: _PILOT_RATE, rounds_name: f"{AUTO}:{_PILOT_ROUNDS}"}
    choices = recipe.adapter.plain_settings
    pilots = _pilots(job, [replace(recipe, params={**each, **quick}) for each in choices])
    best = int(np.argmin([each.loss for each in pilots])) if pilots else 0
    if job.monitor.patience:
        rate, rounds = _STOPPED_RATE, _STOPPED_ROUNDS
    elif not pilots:
        rate, rounds = _STOPPED_RATE, _ROUNDS_UNTRIED
    else:
        # Curves nearly coincide over rate × rounds. A slower rate ends a little later, and lower.
        progress = _PILOT_RATE * pilots[best].rounds * (2 if pilots[best].is_unfinished else 1.1)
        trees = len(recipe.problem.labels) if recipe.problem.kind == "multiclass" else 1
        aim = float(np.interp(np.log(rows * trees), np.log(_SIZES), _ROUNDS))
        rate = float(f"{np.clip(progress / aim, _SLOWEST_RATE, _FASTEST_RATE):.2g}")
        rounds = int(np.clip(round(progress / rate), 1, 2 * aim))
    return _with_params(job, {**choices[best], rate_name: rate, rounds_name: rounds})


def with_picked_rounds(job: TrainingSet) -> TrainingSet:
    """Put a number in place of ``"auto"`` rounds. With early stopping, it is the most that are allowed."""
    recipe, most = job.recipe, job.recipe.rounds or 1
    if not job.monitor.patience:
        pilots = _pilots(job, [recipe])
        most = round(pilots[0].rounds) if pilots else min(most, _ROUNDS_UNTRIED)
    return _with_params(job, {**(recipe.params or {}), str(recipe.auto_parameter): most})


def _with_params(job: TrainingSet, params: dict[str, Any]) -> TrainingSet:
    return replace(job, recipe=replace(job.recipe, params=params))


def _pilots(job: TrainingSet, recipes: list[Recipe]) -> list[_Pilot]:
    """How each recipe does on the folds; none if there are too few rows to tell."""
    if not (folds := _folds(job)):
        return []
    fits = [(recipe, fold) for recipe in reversed(recipes) for fold in folds]  # The dearest first.
    cores = job.recipe.threads or cpu_count()
    workers = min(cores, len(fits)) if recipes[0].adapter.frees_gil(recipes[0].estimator) else 1
    # Small fits share the cores better side by side than each on all of them.
    pool = ThreadPoolExecutor(workers)
    try:
        running = [pool.submit(_pilot, job, cores // workers, *fit) for fit in fits]
        found = list(map(result_of, running))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    by_recipe = np.array(found).reshape(len(recipes), len(folds), -1)[::-1]
    return [
        _Pilot(each[:, 0].sum(), agreed_rounds(each[:, 1]), each[:, 2].mean() > 0.5) for each in by_recipe
    ]


def _pilot(job: TrainingSet, threads: int, recipe: Recipe, fold: FitData) -> _Pilot:
    picker = replace(recipe, threads=threads).round_picker(fold, job.monitor.metrics[-1])
    deque(picker.steps(), maxlen=0)
    return _Pilot(picker.loss, picker.rounds_for(_all_rows(job)), picker.best >= 0.9 * picker.most)


def _all_rows(job: TrainingSet) -> int:
    """How many rows the model will learn from. Of a lazy table, the job holds only a sample."""
    return job.totals.get("train", len(job.segments["train"].truth))


def _folds(job: TrainingSet) -> list[FitData]:
    """Folds of the prepared rows, held out by time or by group if the table is."""
    rows, random = job.segments["train"], np.random.default_rng(job.recipe.seed)
    sample = np.sort(random.permutation(len(rows.truth))[:_MOST_ROWS])
    holdout, count = job.holdout.take(sample), len(sample)
    if count < _FEWEST_ROWS:
        return []
    if holdout.times is not None:
        try:
            masks = [latest_rows(holdout.times, holdout.members, count // _FOLDS, job.recipe.seed)]
        except InputError:  # There are too few times.
            return []
    else:
        if holdout.members is not None:
            groups, numbers = np.unique(holdout.members, return_inverse=True)
            places = random.permutation(len(groups))[numbers]
        else:  # Dealt out in the order of the target, so that the folds are alike.
            places = np.lexsort((random.permutation(count), rows.truth[sample])).argsort()
        wanted = min(-(-_ENOUGH_HELD_OUT * _FOLDS // count), _FOLDS)
        masks = [(places % _FOLDS != fold, places % _FOLDS == fold) for fold in range(wanted)]
    parts = [(_taken(rows, sample[kept]), _taken(rows, sample[held])) for kept, held in masks]
    return [FitData(kept, {HELD_OUT: held}) for kept, held in parts if _weighs(kept) and _weighs(held)]


def _taken(rows: Rows, positions: np.ndarray) -> Rows:
    weights = None if rows.weights is None else rows.weights[positions]
    return Rows(rows.prepared.iloc[positions], rows.truth[positions], None, rows.preparer, weights)


def _weighs(rows: Rows) -> bool:
    return bool(len(rows.truth) if rows.weights is None else rows.weights.any())
