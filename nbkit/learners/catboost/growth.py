"""Grows a CatBoost model in stretches. Each goes on from a snapshot, and so gives the trees of one fit."""

import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import catboost
import numpy as np

from nbkit.errors import InputError
from nbkit.learners.catboost import params, private
from nbkit.learners.catboost.categories import TextCategories, categorical_positions, with_text_categories
from nbkit.learners.sklearn.growth import Growth, Replay


@contextmanager
def plain_errors(lead: str) -> Iterator[None]:
    """Turn CatBoost's errors, which begin with a line of its source, into a plain `InputError`."""
    try:
        yield
    except catboost.CatBoostError as error:
        raise InputError(f"{lead}: {params.without_source(str(error))}") from None


@dataclass
class _StopAt:
    rounds: int

    def after_iteration(self, info: Any) -> bool:
        return bool(info.iteration < self.rounds)


class CatBoostGrowth(Growth):
    def __init__(self, estimator: Any, X: Any, y: Any, options: Mapping[str, Any]) -> None:
        self._params = params.for_fit(estimator)
        self._positions = categorical_positions(X, self._params)
        super().__init__(estimator, with_text_categories(X, self._positions), y, options)
        if self._positions:
            self._params["cat_features"] = self._positions
            self.before = [("text_categories", TextCategories(self._positions))]
        self.total = params.iterations(estimator)
        if self._params["allow_writing_files"]:  # The folder and its snapshots are then the user's.
            self.stride = None

    def grow(self, rounds: int) -> None:
        if rounds < self.total and self.grown is None:
            folder = tempfile.mkdtemp(prefix="nbkit-catboost-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self._params |= {"allow_writing_files": True, "train_dir": folder, "save_snapshot": True}
        # Its defaults depend on the number of iterations, so that stays as it is, and a callback ends the fit.
        grown, stop = type(self.estimator)(**self._params), [_StopAt(rounds)] if rounds < self.total else None
        with plain_errors("CatBoost could not train"):
            self.grown = grown.fit(self.X, self.y, callbacks=stop, **self.options)

    def cut(self, rounds: int) -> Any:
        return private.without_the_run(self.grown, rounds)

    def replay(self, X: Any) -> Replay:
        own = {
            name: self._params.get(name) for name in ("cat_features", "text_features", "embedding_features")
        }
        with plain_errors("CatBoost cannot predict these rows"):
            pool = catboost.Pool(with_text_categories(X, self._positions), **own)
        kind, threads = private.prediction_type(self.grown), self._params.get("thread_count", -1)
        model: Any = None
        stages, done, latest = iter(()), 0, np.zeros(0)

        def outputs(rounds: int) -> np.ndarray:
            nonlocal model, stages, done, latest
            if model is not self.grown:  # Only stages that start at the first tree have the model's bias.
                model, done = self.grown, 0
                stages = model.staged_predict(pool, kind, thread_count=threads)
            for _ in range(done, rounds):
                latest = next(stages, latest)
            done = rounds
            return latest

        return outputs
