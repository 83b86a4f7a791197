"""LightGBM through its native API, giving the same trees as its scikit-learn estimators."""

from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import lightgbm
import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from nbkit.errors import InputError, as_input_error
from nbkit.learners.arrays import both_classes, categories_state, stored_categories, unseen_categories
from nbkit.learners.base import FitData, StagedFit
from nbkit.learners.contributions import Contributions
from nbkit.learners.fitted import Fitted
from nbkit.learners.lightgbm import private
from nbkit.learners.lightgbm.contributions import native_contributions
from nbkit.learners.lightgbm.datasets import build_datasets, features_of
from nbkit.learners.lightgbm.params import booster_params, rounds_are_final, scaled_params
from nbkit.learners.lightgbm.threads import layout, limited, thread_count, without_layout
from nbkit.learners.predictions import Predictions, own_categories
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale, scale_state, stored_scale, unscaled

MEMBER = "learner.lightgbm"


@contextmanager
def plain_errors(lead: str) -> Iterator[None]:
    """Turn LightGBM's errors, which may name a line of its source, into a plain `InputError`."""
    try:
        with as_input_error(lead):
            yield
    except lightgbm.basic.LightGBMError as error:
        raise InputError(f"{lead}: {' '.join(str(error).partition(' at /')[0].split())}") from None


@dataclass(eq=False)
class FittedLightGBM(Fitted):
    """A booster in training, or the text of one, which is parsed only when it first predicts.

    With `categories`, rows are recoded to those that it was trained on.
    """

    trees: lightgbm.Booster | str = field(repr=False)
    objective: str
    categories: dict[int, list[Any]] | None = field(default=None, repr=False)
    scale: TargetScale | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "native"} | {"trees": self.text}

    @property
    def format(self) -> int:
        return 2

    @cached_property
    def native(self) -> lightgbm.Booster:
        return private.booster_of(self.trees) if isinstance(self.trees, str) else self.trees

    @property
    def text(self) -> str:
        return self.trees if isinstance(self.trees, str) else self.trees.model_to_string()

    @property
    def revision(self) -> object:
        return self.native.current_iteration()

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        parts[MEMBER] = self.text.encode()
        state = {"kind": "lightgbm", "objective": self.objective}
        return state | categories_state(self.categories) | scale_state(self.scale)

    @classmethod
    def from_state(cls, state: dict[str, Any], problem: Problem, raw: bytes) -> Self:
        fitted = cls(problem, raw.decode(), state["objective"], stored_categories(state), stored_scale(state))
        _ = fitted.native  # A file that LightGBM cannot read must fail now.
        return fitted

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        features = features_of(prepared, self.categories)
        with plain_errors("LightGBM cannot predict these rows"):
            return self.shaped(np.asarray(self.native.predict(features)))

    def shaped(self, given: np.ndarray) -> np.ndarray:
        """The booster's predictions as `outputs`, in an array of their own."""
        if self.problem.task == "regression":
            return unscaled(given.copy(), self.scale)
        if given.ndim == 1:
            return both_classes(expit(given) if self.objective == "custom" else given)
        return softmax(given, axis=1) if self.objective == "custom" else given / given.sum(axis=1)[:, None]

    def contributions(self, prepared: pd.DataFrame) -> Contributions | None:
        with plain_errors("LightGBM cannot explain these rows"):
            found = native_contributions(self.native, features_of(prepared, self.categories))
        return found and found.unscaled(self.scale)

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        return "total gain", self.native.feature_importance("gain")

    def unseen(self, rows: pd.DataFrame) -> list[str]:
        return unseen_categories(rows, self.categories)


class LightGBMFit(StagedFit):
    """A booster in training. The `estimator`, an LGBMClassifier or LGBMRegressor, is only read."""

    fitted: FittedLightGBM

    def __init__(self, estimator: Any, problem: Problem, data: FitData, scale: TargetScale | None) -> None:
        params = booster_params(estimator, problem, data.training)
        params |= scaled_params(estimator, scale) if scale else {}
        self._threads = thread_count(estimator, data.training.prepared)
        params |= layout(estimator, self._threads)
        self._can_cut, self._best = rounds_are_final(estimator), ""
        self._idle_rounds: list[int] = []  # Those that found no split, and added no tree.
        is_custom = callable(estimator.objective)
        self._gradients = private.native_objective(estimator.objective) if is_custom else None
        with limited(self._threads), plain_errors("LightGBM refused its parameters or these rows"):
            training, scored = build_datasets(params, estimator.class_weight, problem, data, scale)
            params.pop("categorical_feature", None)
            self._booster = lightgbm.Booster(params, training)
            self._positions = dict.fromkeys(scored, 0)
            for name, dataset in scored.items():
                if dataset is not training:
                    self._positions[name] = len(self._booster.add_valid(dataset, name).valid_sets)
        stored = params["objective"], own_categories(data.training), scale
        super().__init__(FittedLightGBM(problem, self._booster, *stored), data)

    def advance(self, rounds: int = 1) -> None:
        with limited(self._threads), plain_errors("LightGBM could not train"):
            for _ in range(rounds):
                self.rounds += 1
                if self._booster.update(fobj=self._gradients) and self.rounds > 1:
                    self._idle_rounds.append(self.rounds)

    def predictions(self, name: str) -> Predictions:
        rows = self.data.scored[name]
        with limited(self._threads):
            if not self._can_cut:  # A forest's running outputs are sums, and dart's are rescaled later.
                return Predictions(self.fitted, rows, self.fitted.outputs(rows.prepared))
            running = private.watched_outputs(self._booster, self._positions[name])
        return Predictions(self.fitted, rows, self.fitted.shaped(running))

    def keep(self) -> None:
        self._best = "" if self._can_cut else self._text(self.rounds)

    def freeze(self, rounds: int | None = None) -> Fitted:
        return replace(self.fitted, trees=(rounds and self._best) or self._text(rounds or self.rounds))

    def _text(self, rounds: int) -> str:
        with limited(self._threads):
            text = self._booster.model_to_string(rounds - bisect_right(self._idle_rounds, rounds))
        return without_layout(text)
