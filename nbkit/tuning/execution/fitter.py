"""Fits a search's trials on a raw table. Each fold is prepared once on an engine, from its training rows alone."""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from nbkit.learners.base import FitData, Learner
from nbkit.learners.predictions import Predictions
from nbkit.learners.sklearn.fitted import estimator_input
from nbkit.learners.sklearn.learner import EstimatorLearner, Form, Shortcuts, fit_whole
from nbkit.learners.sklearn.private import sees_only_predictions
from nbkit.metrics.blocks import block_scores, blocks_of
from nbkit.metrics.registry import Metric, is_registered
from nbkit.metrics.user import call_scorer, source_of
from nbkit.models.training.auto_rounds import HELD_OUT
from nbkit.models.training.recipe import Recipe, held_out_rows
from nbkit.models.training.slim import slim_fold
from nbkit.preparation.supervision import RowKeys
from nbkit.tuning.execution.cache import FoldCache
from nbkit.tuning.execution.first_steps import FirstSteps, Source
from nbkit.tuning.execution.messages import FinalFit, FoldOutputs, Piece, ScoresWith
from nbkit.tuning.execution.worker import Steps, stages
from nbkit.tuning.folds import Split
from nbkit.tuning.recipes import Recipes

# Part of a fit's time does not grow with its rows.
_ROW_SCALING = 0.85
_PREPARING = "seconds of preparation"
# In rate × rounds. With less, a booster is too poor to be worth meeting a deadline for.
_LEAST_PROGRESS = 3
# Cutting a shorter fit would save next to nothing, and cost the search its exact repeat.
_LEAST_SECONDS = 1.5


class _Stopwatch:
    def __init__(self) -> None:
        self._start = time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @contextmanager
    def paused(self) -> Iterator[None]:
        before = self.seconds
        yield
        self._start = time.perf_counter() - before


@dataclass
class TableFitter:
    """Each piece brings its parameters. The fold after the last of the `splits` is all the rows.

    Attributes
    ----------
    in_blocks
        The metrics that are also scored by block.
    picks_rounds
        Whether a row of scores also has the rounds that ``"auto"`` came to.
    keeps_outputs
        Whether the held-out rows' outputs go home with their scores.
    deadline
        The time, as `time.time` gives it, at which a booster on all the rows ends with the rounds that it has.
    """

    recipes: Recipes
    X: pd.DataFrame
    y: np.ndarray
    splits: Sequence[Split]
    metrics: Sequence[Metric]
    in_blocks: Sequence[Metric] = ()
    weights: np.ndarray | None = None
    keys: RowKeys | None = None
    picks_rounds: bool = False
    keeps_outputs: bool = False
    deadline: float = math.inf
    _cache: FoldCache = field(default_factory=FoldCache)

    def steps(self, piece: Piece, threads: int) -> tuple[Steps, bool]:
        recipe = self.recipes.of(piece.full_params, threads)
        if piece.fold == len(self.splits):
            return self._final_steps(recipe), bool(recipe.rounds)
        singly = bool((piece.count_name or recipe.auto_parameter) and recipe.rounds)
        return self._steps(recipe, piece, singly), singly

    def close(self) -> None:
        self._cache.clear()

    def _steps(self, recipe: Recipe, piece: Piece, singly: bool) -> Steps:
        data = self._fold(recipe, piece.fold, is_staged=bool(recipe.auto_parameter or piece.count_name))
        watch, adapter, rounds = _Stopwatch(), self._adapter(recipe, piece, data), np.nan
        held_out, more_rows = data.scored[HELD_OUT], len(self.y) / len(data.training.truth)
        blocks = blocks_of(held_out.truth, recipe.problem.task == "classification")

        def scores(predictions: Predictions, more_rounds: float = 1.0) -> list[float]:
            row = [metric.score(predictions) for metric in self.metrics] + [rounds] * self.picks_rounds
            row += [value for each in self.in_blocks for value in block_scores(each, predictions, blocks)]
            if not self.keeps_outputs:
                return row
            seconds = (watch.seconds * more_rounds + data.cache[_PREPARING]) * more_rows**_ROW_SCALING
            return ScoresWith(row, FoldOutputs(predictions.outputs.copy(), seconds))

        if recipe.auto_parameter:
            picker = recipe.round_picker(data, self.metrics[0], adapter)
            for _ in picker.steps():
                with watch.paused():
                    yield 0, None
            rounds = picker.rounds_for(len(self.y))
            yield (
                1,
                scores(Predictions(picker.fit.fitted, held_out, picker.outputs), rounds / picker.fit.rounds),
            )
        elif piece.count_name is None:
            fitted = adapter.fit(clone(recipe.estimator), recipe.problem, data.training)
            yield 1, scores(Predictions(fitted, held_out))
        else:
            fit = adapter.start(recipe.estimator, recipe.problem, data)
            yield from stages(fit, piece.marks, lambda: scores(fit.predictions(HELD_OUT)), singly)

    def _final_steps(self, recipe: Recipe) -> Steps:
        """Fit on all the rows, and send the learner home."""
        data, count, share = (
            self._fold(recipe, len(self.splits)),
            recipe.adapter.rounds(recipe.estimator),
            1.0,
        )
        if count is None:
            fitted = recipe.fit(data.training)
        else:
            fit = recipe.adapter.start(
                recipe.estimator, recipe.problem, replace(data, may_stop=self.deadline < math.inf)
            )
            least = min(count.value / 2, _LEAST_PROGRESS / (count.rate or 1))
            deadline = max(self.deadline, time.time() + _LEAST_SECONDS)
            while fit.rounds < count.value and (fit.rounds < least or time.time() < deadline):
                fit.advance()
                yield 0, None
            fitted, share = fit.freeze(), fit.rounds / count.value
        yield 1, ScoresWith([0.0] * len(self.metrics), FinalFit(fitted, data.training.preparer, share))

    def _adapter(self, recipe: Recipe, piece: Piece, data: FitData) -> Learner:
        """The recipe's adapter, set to leave out whatever the metrics do not need."""
        adapter = recipe.adapter
        if not isinstance(adapter, EstimatorLearner):
            return adapter
        # Clusters are counted on the training rows.
        blind = recipe.problem.task != "clustering" and not any(map(_sees_estimator, self.metrics))

        def fit(estimator: Any, source: Source, params: Mapping[str, Any], form: Form) -> None:
            held_out = partial(estimator_input, data.scored[HELD_OUT].prepared, form.nameless)
            first = FirstSteps(
                self._cache, piece.fold, piece.full_params, {"held out": held_out} if blind else {}
            )
            first.fit(estimator, source, params, form)
            first.turn_to(estimator, "held out")

        probabilities = (
            self.keeps_outputs
            or not blind
            or any(each.needs_probabilities(recipe.problem) for each in self.metrics)
        )
        shares_steps = type(recipe.estimator) is Pipeline
        return adapter.taking(Shortcuts(fit if shares_steps else fit_whole, blind, probabilities))

    def _fold(self, recipe: Recipe, fold: int, is_staged: bool = False) -> FitData:
        # Only the user's own metrics look at raw rows.
        is_slim = recipe.adapter.reads_32_bits(recipe.estimator) and all(map(is_registered, self.metrics))
        binning = (
            recipe.adapter.binning(recipe.estimator) if is_slim and is_staged and recipe.preparer else None
        )

        def prepare() -> tuple[FitData, int]:
            watch = _Stopwatch()
            train, test = self.splits[fold] if fold < len(self.splits) else (np.arange(len(self.y)), None)
            if is_slim and recipe.preparer:
                data = slim_fold(recipe, self.X, self.y, self.weights, (train, test), self.keys)
            else:
                training = recipe.training_rows(*self.rows(train), self.keys and self.keys.take(train))
                data = FitData(
                    training, {} if test is None else {HELD_OUT: held_out_rows(training, *self.rows(test))}
                )
            data.cache[_PREPARING] = watch.seconds
            parts = [data.training, *data.scored.values()]
            cells = sum(each.prepared.size + (0 if each.raw is None else each.raw.size) for each in parts)
            return _binned(recipe, data) if binning else data, cells

        settings = recipe.preparer and cloudpickle.dumps(recipe.preparer.get_params(deep=False))
        return self._cache.get(
            (fold, settings, is_slim, binning, recipe.adapter.wants_spare_categories()), prepare
        )

    def rows(self, positions: np.ndarray) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | None]:
        """Some raw rows, their truth and their weights."""
        return (
            self.X.iloc[positions],
            self.y[positions],
            None if self.weights is None else self.weights[positions],
        )


def _binned(recipe: Recipe, data: FitData) -> FitData:
    """The fold without its prepared training rows, which are four times the size of the learner's bins."""
    recipe.adapter.bin_rows(recipe.estimator, recipe.problem, data)
    return replace(data, training=replace(data.training, prepared=data.training.prepared.iloc[:0].copy()))


def _sees_estimator(metric: Metric) -> bool:
    is_scorer = getattr(metric.function, "func", None) is call_scorer
    return is_scorer and not sees_only_predictions(source_of(metric.function))
