"""The adapter for CatBoost: by name, or as one of its estimators."""

import inspect
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import require_package
from nbkit.learners.base import FitData, Params, StagedFit, TreeCount
from nbkit.learners.boosters import Booster, class_from
from nbkit.learners.catboost import params, private
from nbkit.learners.catboost.categories import TextCategories, with_text_categories
from nbkit.learners.constraints import monotone_signs, position_groups
from nbkit.learners.contributions import Contributions
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale
from nbkit.learners.sklearn.fitted import FittedEstimator
from nbkit.learners.sklearn.growth import Growth
from nbkit.learners.sklearn.learner import by_task

_WRAPPERS = by_task("CatBoost")


@dataclass(eq=False)
class FittedCatBoost(FittedEstimator):
    """A CatBoost model, which is given its categories as text."""

    def __post_init__(self) -> None:
        self.decides = False  # It predicts its most likely class.

    @property
    def format(self) -> int:
        return 2

    @property
    def revision(self) -> object:
        return self.estimator.tree_count_

    def to_state(self, parts: dict[str, Any]) -> dict[str, Any]:
        return super().to_state(parts) | {"kind": CatBoost.kind}

    def ask(self, method: str, prepared: pd.DataFrame) -> np.ndarray:
        from nbkit.learners.catboost.growth import plain_errors

        with plain_errors("CatBoost cannot predict these rows"):
            return super().ask(
                method, with_text_categories(prepared, self.estimator.get_cat_feature_indices())
            )

    def own_contributions(self, rows: pd.DataFrame) -> Contributions | None:
        return CatBoost.native_contributions(self.estimator, rows)

    def importances(self, columns: int) -> tuple[str, np.ndarray] | None:
        return "change in the predictions at its splits", np.nan_to_num(
            self.estimator.get_feature_importance()
        )


class CatBoost(Booster):
    """Its two estimators grow in stretches. Subclasses are the user's own estimators."""

    name = kind = library = "catboost"
    round_parameter, rate_parameter = "iterations", "learning_rate"
    classes, aliases, fitted_class = _WRAPPERS, params.ALIASES, FittedCatBoost
    grids = dict.fromkeys(classes, {"depth": [4, 6], "learning_rate": [0.03, 0.1], "iterations": [200, 500]})

    def __init__(self, given: Any = None) -> None:
        super().__init__(given)
        self.tasks = tuple(task for task, name in _WRAPPERS.items() if given is None or name == self.name)

    @cached_property
    def other_params(self) -> tuple[str, ...]:  # type: ignore[override]
        kinds = [getattr(_library(), _WRAPPERS[task]) for task in self.tasks]
        return tuple({name: None for kind in kinds for name in inspect.signature(kind).parameters})

    @staticmethod
    def owns(estimator: Any) -> bool:
        return class_from("catboost", estimator) in _WRAPPERS.values()

    @staticmethod
    def native_contributions(model: Any, rows: Any) -> Contributions | None:
        if not CatBoost.owns(model):
            return None
        from nbkit.learners.catboost.contributions import native_contributions

        return native_contributions(model, rows)

    @staticmethod
    def part_to_data(part: Any) -> tuple[str, dict[str, Any]] | None:
        if type(part) is TextCategories:
            return "text categories", {"positions": list(part.positions)}
        if not CatBoost.owns(part):
            return None
        content = private.model_bytes(private.without_the_run(part)) if part.is_fitted() else None
        return "catboost", {"class": type(part).__name__, "params": part.get_params(), "cbm": content}

    @staticmethod
    def part_from_data(name: str, data: dict[str, Any]) -> Any:
        if name == "text categories":
            return TextCategories(data["positions"])
        if name != "catboost" or data["class"] not in _WRAPPERS.values():
            return None
        return private.rebuilt(getattr(_library(), data["class"]), data["params"], data["cbm"])

    def space(self, task: str) -> Params:
        from scipy.stats import loguniform, randint

        return {
            "learning_rate": loguniform(0.03, 0.2),
            "depth": randint(3, 9),
            "l2_leaf_reg": loguniform(0.5, 30),
        }

    def task_asked(self, given: Params) -> tuple[str | None, str]:
        loss = params.respelt(given).get("loss_function") if self.given is None else None
        return params.task_of_loss(loss), f"loss_function={loss!r}"

    def create(self, task: str) -> Any:
        model = getattr(_library(), _WRAPPERS[task])() if self.given is None else self.given
        return params.cloneable(model, params.respelt(model.get_params()))

    def configure(self, estimator: Any, given: Params, seed: int, threads: int | None) -> None:
        estimator.set_params(random_seed=params.own(estimator).get("random_seed", seed))
        if threads:
            estimator.set_params(thread_count=threads)

    def prepares_itself(self) -> bool:
        own = {} if self.given is None else params.own(self.given)
        return bool({"text_features", "embedding_features"} & set(own))

    def default_metric(self, estimator: Any) -> str | None:
        return params.quantile(estimator)

    def own_monitoring(self, estimator: Any) -> tuple[Any, Any]:
        return params.own_monitoring(estimator)

    def rounds_are_final(self, estimator: Any) -> bool:
        return params.rounds_are_final(estimator)

    def rounds(self, estimator: Any) -> TreeCount | None:
        rate, group = params.own(estimator).get("learning_rate"), params.count_group(estimator)
        count = TreeCount("iterations", params.iterations(estimator), rate, group)
        return count if self.rounds_are_final(estimator) else None

    def shared_count(self, estimator: Any, rows: int) -> TreeCount | None:
        return self.rounds(estimator)

    def truncated_count(self, estimator: Any, rows: int) -> TreeCount | None:
        return None

    def takes_scale(self, estimator: Any) -> bool:
        return params.takes_scale(estimator)

    def scaled_params(self, estimator: Any, scale: TargetScale) -> dict[str, Any]:
        return {}

    def growth(self, estimator: Any) -> type[Growth]:
        from nbkit.learners.catboost.growth import CatBoostGrowth

        return CatBoostGrowth

    def begin(self, estimator: Any, problem: Problem, data: FitData) -> StagedFit:
        own, rows = params.own(estimator), data.training
        if (name := "cat_features") in own and len(own[name]):
            estimator.set_params(cat_features=position_groups(name, [list(own[name])], rows)[0])
        if (name := "monotone_constraints") in own:
            signs = monotone_signs(name, own[name], rows)
            estimator.set_params(monotone_constraints=signs if isinstance(signs, str) else list(signs))
        return super().begin(estimator, problem, data)


def _library() -> Any:
    return require_package("catboost", "A CatBoost model")
