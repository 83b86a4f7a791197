"""XGBoost through its native API, giving the same trees as its scikit-learn wrapper."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xgboost
from scipy.special import expit

from nbkit.errors import warn
from nbkit.learners.arrays import (
    both_classes,
    categories_state,
    feature_array,
    stored_categories,
    unseen_categories,
)
from nbkit.learners.base import FitData, StagedFit
from nbkit.learners.contributions import Contributions
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Predictions, own_categories
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale, scale_state, stored_scale, unscaled
from nbkit.learners.xgboost.contributions import booster_contributions
from nbkit.learners.xgboost.matrices import plain_errors, scoring_matrices, training_matrix
from nbkit.learners.xgboost.params import booster_params, rounds_are_final, scaled_params
from nbkit.learners.xgboost.private import predict, skip_feature_checks


@dataclass(eq=False)
class FittedBooster(Fitted):
    """An XGBoost booster. With `categories`, rows are recoded to those that it was trained on."""

    booster: xgboost.Booster
    objective: str
    missing: float = np.nan
    linear: bool = False
    categories: dict[int, list[Any]] | None = field(default=None, repr=False)
    scale: TargetScale | None = None

    @property
    def format(self) -> int:
        return 2 if self.scale else 1

    @property
    def native(self) -> xgboost.Booster:
        return self.booster

    @property
    def revision(self) -> object:
        return self.booster.num_boosted_rounds()  # Hashing the trees takes longer than explaining a row.

    @property
    def array_outputs(self) -> Callable[[np.ndarray], np.ndarray] | None:
        if self.categories is not None:
            return None
        return lambda array: self.outputs_of(xgboost.DMatrix(array, missing=self.missing))

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        parts["learner.ubj"] = bytes(self.booster.save_raw("ubj"))
        missing = None if math.isnan(self.missing) else float(self.missing)
        state = {"kind": "booster", "objective": self.objective, "missing": missing, "linear": self.linear}
        return state | categories_state(self.categories) | scale_state(self.scale)

    @classmethod
    def from_state(cls, state: dict[str, Any], problem: Problem, raw: bytes) -> Self:
        missing = np.nan if state["missing"] is None else state["missing"]
        layout = missing, state["linear"], stored_categories(state), stored_scale(state)
        return cls(problem, booster_from(raw), state["objective"], *layout)

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        array = feature_array(prepared, self.categories)
        with plain_errors("XGBoost cannot predict these rows"):
            if self.linear:
                return self.outputs_of(xgboost.DMatrix(array, missing=self.missing))
            raw = self.booster.inplace_predict(array, missing=self.missing, validate_features=False)
            return self._shaped(raw)

    def outputs_of(self, matrix: xgboost.DMatrix) -> np.ndarray:
        """The outputs for a matrix. For one that the booster watches, only the new trees are evaluated."""
        return self._shaped(predict(self.booster, matrix))

    def _shaped(self, raw: np.ndarray) -> np.ndarray:
        if self.problem.task == "regression" or raw.ndim == 2:
            return unscaled(raw, self.scale)
        return both_classes(expit(raw) if self.objective == "binary:logitraw" else raw)

    def contributions(self, prepared: pd.DataFrame) -> Contributions | None:
        array = feature_array(prepared, self.categories)
        return booster_contributions(self.booster, array, self.linear, missing=self.missing).unscaled(
            self.scale
        )

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        if self.linear:
            return None
        gains = self.booster.get_score(importance_type="total_gain")
        return "total gain", np.array([gains.get(f"f{position}", 0.0) for position in range(columns)])

    def unseen(self, rows: pd.DataFrame) -> list[str]:
        return unseen_categories(rows, self.categories)


class Boosting(StagedFit):
    """A booster in training. The `estimator`, an XGBClassifier or XGBRegressor, is only read.

    XGBoost 3.2 keeps one random stream for each thread, and restarts it whenever a booster is set up. So
    create and advance a subsampling booster on a thread where no other booster is used meanwhile.
    """

    fitted: FittedBooster

    def __init__(
        self, estimator: Any, problem: Problem, data: FitData, scale: TargetScale | None = None
    ) -> None:
        with data.building:
            self._matrix = training_matrix(estimator, data, scale)
            self._scored = scoring_matrices(estimator, data, scale)
        self._can_cut, self._best = rounds_are_final(estimator), data.resume.get("best.ubj")
        self._gradients = estimator.objective if callable(estimator.objective) else None
        params, start = booster_params(estimator, problem, data.training), data.resume.get("booster.ubj")
        params |= scaled_params(estimator, scale) if scale else {}
        watched = [each for each in self._scored.values() if each is not self._matrix]
        with plain_errors("XGBoost refused its parameters"):
            booster = xgboost.Booster(params, [self._matrix, *watched], bytearray(start) if start else None)
            self.rounds = booster.num_boosted_rounds()
        layout = estimator.missing, estimator.booster == "gblinear", own_categories(data.training), scale
        super().__init__(FittedBooster(problem, booster, params["objective"], *layout), data)

    def advance(self, rounds: int = 1) -> None:
        with plain_errors("XGBoost could not train"):
            for _ in range(rounds):
                self.fitted.booster.update(self._matrix, self.rounds, self._gradients and self._own_objective)
                self.rounds += 1
                skip_feature_checks(self.fitted.booster)

    def predictions(self, name: str) -> Predictions:
        return Predictions(self.fitted, self.data.scored[name], self.fitted.outputs_of(self._scored[name]))

    def keep(self) -> None:
        self._best = None if self._can_cut else self._raw()

    def freeze(self, rounds: int | None = None) -> Fitted:
        # A booster rebuilt from its stored form predicts the same now as after saving and loading.
        return replace(self.fitted, booster=booster_from((rounds and self._best) or self._raw(rounds)))

    def snapshot(self) -> dict[str, bytes]:
        return {"booster.ubj": self._raw()} | ({"best.ubj": self._best} if self._best else {})

    def _raw(self, rounds: int | None = None) -> bytes:
        booster = self.fitted.booster
        return bytes((booster if rounds in (None, self.rounds) else booster[:rounds]).save_raw("ubj"))

    def _own_objective(self, margins: np.ndarray, matrix: xgboost.DMatrix) -> Any:
        assert self._gradients is not None
        options = {"sample_weight": weights} if len(weights := matrix.get_weight()) else {}
        return self._gradients(matrix.get_label(), margins, **options)


def booster_from(raw: bytes) -> xgboost.Booster:
    """A booster on the CPU, without any training state, from UBJ bytes."""
    return xgboost.Booster(model_file=bytearray(raw))


def warn_without_device(estimator: Any) -> None:
    """Warn if `estimator` asks for a GPU and XGBoost finds none."""
    with plain_errors("XGBoost refused its parameters"), xgboost.config_context(verbosity=0):
        settings = {"device": estimator.device, "verbosity": 0}
        probe = xgboost.train(settings, xgboost.DMatrix(np.eye(2), [0, 1]), 1)
    if json.loads(probe.save_config())["learner"]["generic_param"]["device"] == "cpu":
        warn(f"device={estimator.device!r} asks for a GPU, but XGBoost finds none, so it trains on the CPU.")
        estimator.device = "cpu"
