"""Fits a search's trials on a raw table. Each fold is prepared once on an engine, from its training rows alone."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from sklearn.base import clone

from nbkit.models.metrics import Metric
from nbkit.models.predictions import Predictions, Rows
from nbkit.models.recipe import Recipe, held_out_rows
from nbkit.tuning.cache import FoldCache
from nbkit.tuning.folds import Split
from nbkit.tuning.messages import Piece
from nbkit.tuning.sharing import cut_back
from nbkit.tuning.worker import Steps


@dataclass
class TableFitter:
    """`recipe` has no parameters; each piece brings its own."""

    recipe: Recipe
    X: pd.DataFrame
    y: np.ndarray
    splits: Sequence[Split]
    metrics: Sequence[Metric]
    _cache: FoldCache = field(default_factory=FoldCache)

    def steps(self, piece: Piece, threads: int) -> tuple[Steps, bool]:
        recipe = replace(self.recipe, params=piece.params, threads=threads)
        if piece.count_name and recipe.rounds is not None:
            return self._boost(recipe, piece), True
        return self._fit(recipe, piece), False

    def close(self) -> None:
        self._cache.clear()

    def _fold(self, recipe: Recipe, fold: int) -> tuple[Rows, Rows, dict[str, Any]]:
        """A fold's training and held-out rows, and a place for the matrices that are made of them."""

        def prepare() -> tuple[tuple[Rows, Rows, dict[str, Any]], int]:
            train, test = self.splits[fold]
            training = recipe.training_rows(self.X.iloc[train], self.y[train])
            held_out = held_out_rows(training, self.X.iloc[test], self.y[test])
            return (training, held_out, {}), training.prepared.size + held_out.prepared.size + self.X.size

        settings = recipe.preparer and cloudpickle.dumps(recipe.preparer.get_params(deep=False))
        return self._cache.get((fold, settings), prepare)

    def _boost(self, recipe: Recipe, piece: Piece) -> Steps:
        from nbkit.models.boosting import Boosting, matrix_key, scoring_matrix, training_matrix

        estimator, marks = recipe.estimator, set(piece.marks)
        training, held_out, matrices = self._fold(recipe, piece.fold)
        if (key := matrix_key(estimator)) not in matrices:
            matrices[key] = training_matrix(estimator, training), scoring_matrix(estimator, held_out)
        matrix, watched = matrices[key]
        boosting = Boosting(estimator, recipe.problem, training, matrix, (watched,))
        for count in range(1, piece.marks[-1] + 1):
            boosting.step()
            if count in marks:
                yield (
                    count,
                    self._scores(Predictions(boosting.fitted, held_out, boosting.fitted.outputs_of(watched))),
                )
            else:
                yield count, None

    def _fit(self, recipe: Recipe, piece: Piece) -> Steps:
        training, held_out, _ = self._fold(recipe, piece.fold)
        if piece.count_name is None:
            yield 1, self._scores(Predictions(recipe.fit(training), held_out))
            return
        estimator = clone(recipe.estimator).set_params(**{piece.count_name: piece.marks[-1]})
        fitted = recipe.fit(training, estimator)
        for count in cut_back(estimator, piece.marks):
            yield count, self._scores(Predictions(fitted, held_out))

    def _scores(self, predictions: Predictions) -> list[float]:
        return [metric.score(predictions) for metric in self.metrics]
