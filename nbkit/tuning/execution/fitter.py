"""Fits a search's trials on a raw table. Each fold is prepared once on an engine, from its training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import cloudpickle
import numpy as np
import pandas as pd

from nbkit.learners.base import FitData
from nbkit.learners.predictions import Predictions
from nbkit.metrics.blocks import block_scores, blocks_of
from nbkit.metrics.registry import Metric, is_registered
from nbkit.models.training.recipe import Recipe, held_out_rows
from nbkit.models.training.slim import slim_fold
from nbkit.tuning.execution.cache import FoldCache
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
        if piece.count_name is None:
            yield 1, self._scores(Predictions(recipe.fit(data.training), data.scored["held out"]), blocks)
        else:
            fit = recipe.adapter.start(recipe.estimator, recipe.problem, data)
            yield from stages(
                fit, piece.marks, lambda: self._scores(fit.predictions("held out"), blocks), singly
            )

    def _fold(self, recipe: Recipe, fold: int) -> FitData:
        # Only the user's own metrics look at raw rows.
        is_slim = recipe.adapter.reads_32_bits(recipe.estimator) and all(map(is_registered, self.metrics))

        def prepare() -> tuple[FitData, int]:
            if is_slim and recipe.preparer:
                slim = slim_fold(recipe, self.X, self.y, self.weights, self.splits[fold])
                return slim, len(self.X) * slim.training.prepared.shape[1]
            train, test = self.splits[fold]
            training = recipe.training_rows(*self._rows(train))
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
