"""Fits a search's trials on a raw table. Each fold is prepared once on an engine, from its training rows alone."""

from collections.abc import Mapping, Sequence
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
from nbkit.models.training.recipe import Recipe, held_out_rows
from nbkit.models.training.slim import slim_fold
from nbkit.preparation.supervision import RowKeys
from nbkit.tuning.execution.cache import FoldCache
from nbkit.tuning.execution.first_steps import FirstSteps, Source
from nbkit.tuning.execution.messages import Piece
from nbkit.tuning.execution.worker import Steps, stages
from nbkit.tuning.folds import Split


@dataclass
class TableFitter:
    """`recipe` has no parameters; each piece brings its own. The metrics `in_blocks` are also scored by block."""

    recipe: Recipe
    X: pd.DataFrame
    y: np.ndarray
    splits: Sequence[Split]
    metrics: Sequence[Metric]
    in_blocks: Sequence[Metric] = ()
    weights: np.ndarray | None = None
    keys: RowKeys | None = None
    _cache: FoldCache = field(default_factory=FoldCache)

    def steps(self, piece: Piece, threads: int) -> tuple[Steps, bool]:
        recipe = replace(self.recipe, params=piece.full_params, threads=threads)
        singly = bool(piece.count_name and recipe.rounds)
        return self._steps(recipe, piece, singly), singly

    def close(self) -> None:
        self._cache.clear()

    def _steps(self, recipe: Recipe, piece: Piece, singly: bool) -> Steps:
        data = self._fold(recipe, piece.fold)
        blocks = blocks_of(data.scored["held out"].truth, recipe.problem.task == "classification")
        adapter = self._adapter(recipe, piece, data)
        if piece.count_name is None:
            fitted = adapter.fit(clone(recipe.estimator), recipe.problem, data.training)
            yield 1, self._scores(Predictions(fitted, data.scored["held out"]), blocks)
        else:
            fit = adapter.start(recipe.estimator, recipe.problem, data)
            yield from stages(
                fit, piece.marks, lambda: self._scores(fit.predictions("held out"), blocks), singly
            )

    def _adapter(self, recipe: Recipe, piece: Piece, data: FitData) -> Learner:
        """The recipe's adapter, set to leave out whatever the metrics do not need."""
        adapter = recipe.adapter
        if not isinstance(adapter, EstimatorLearner):
            return adapter
        # Clusters are counted on the training rows.
        blind = recipe.problem.task != "clustering" and not any(map(_sees_estimator, self.metrics))

        def fit(estimator: Any, source: Source, params: Mapping[str, Any], form: Form) -> None:
            held_out = partial(estimator_input, data.scored["held out"].prepared, form.nameless)
            first = FirstSteps(
                self._cache, piece.fold, piece.full_params, {"held out": held_out} if blind else {}
            )
            with adapter.quick_fitting(estimator):
                first.fit(estimator, source, params, form)
            first.turn_to(estimator, "held out")

        probabilities = not blind or any(each.needs_probabilities(recipe.problem) for each in self.metrics)
        shares_steps = type(recipe.estimator) is Pipeline
        return adapter.taking(Shortcuts(fit if shares_steps else fit_whole, blind, probabilities))

    def _fold(self, recipe: Recipe, fold: int) -> FitData:
        # Only the user's own metrics look at raw rows.
        is_slim = recipe.adapter.reads_32_bits(recipe.estimator) and all(map(is_registered, self.metrics))

        def prepare() -> tuple[FitData, int]:
            if is_slim and recipe.preparer:
                slim = slim_fold(recipe, self.X, self.y, self.weights, self.splits[fold], self.keys)
                return slim, len(self.X) * slim.training.prepared.shape[1]
            train, test = self.splits[fold]
            training = recipe.training_rows(*self._rows(train), self.keys and self.keys.take(train))
            held_out = held_out_rows(training, *self._rows(test))
            cells = training.prepared.size + held_out.prepared.size + self.X.size
            return FitData(training, {"held out": held_out}), cells

        settings = recipe.preparer and cloudpickle.dumps(recipe.preparer.get_params(deep=False))
        return self._cache.get((fold, settings, is_slim), prepare)

    def _rows(self, positions: np.ndarray) -> tuple[pd.DataFrame, np.ndarray, np.ndarray | None]:
        return (
            self.X.iloc[positions],
            self.y[positions],
            None if self.weights is None else self.weights[positions],
        )

    def _scores(self, predictions: Predictions, blocks: np.ndarray) -> list[float]:
        scores = [metric.score(predictions) for metric in self.metrics]
        return scores + [
            value for each in self.in_blocks for value in block_scores(each, predictions, blocks)
        ]


def _sees_estimator(metric: Metric) -> bool:
    is_scorer = getattr(metric.function, "func", None) is call_scorer
    return is_scorer and not sees_only_predictions(source_of(metric.function))
