"""The adapter for LightGBM: by name, or as one of its scikit-learn estimators."""

from functools import cached_property
from importlib import import_module
from typing import Any

from nbkit.learners.base import FitData, Params, PartReader, StagedFit, TreeCount
from nbkit.learners.boosters import Booster, class_from
from nbkit.learners.contributions import Contributions
from nbkit.learners.fitted import Fitted
from nbkit.learners.lightgbm import params, private
from nbkit.learners.predictions import Rows
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale
from nbkit.learners.sklearn.growth import Growth
from nbkit.learners.sklearn.learner import Truncate, by_task

_WRAPPERS = ("LGBMClassifier", "LGBMRegressor")


class LightGBM(Booster):
    """Its two estimators grow through the native API. Subclasses are the user's own estimators."""

    name = kind = library = "lightgbm"
    round_parameter, rate_parameter = "n_estimators", "learning_rate"
    classes = by_task("lightgbm.LGBM")
    # Without the filter, the bins do not depend on the size of a leaf, so more fits share them.
    settings = dict.fromkeys(classes, {"feature_pre_filter": False})
    grids = dict.fromkeys(
        classes, {"num_leaves": [4, 15, 63], "learning_rate": [0.03, 0.1], "n_estimators": [100, 300]}
    )

    @cached_property
    def aliases(self) -> dict[str, str]:  # type: ignore[override]
        return {name: usual for name, usual in params.usual_names().items() if name != usual}

    @cached_property
    def other_params(self) -> tuple[str, ...]:  # type: ignore[override]
        return tuple(params.usual_names())

    @staticmethod
    def native_contributions(model: Any, rows: Any) -> Contributions | None:
        if not class_from("lightgbm", model):
            return None
        from nbkit.learners.lightgbm.contributions import native_contributions

        return native_contributions(model, rows)

    @staticmethod
    def owns(estimator: Any) -> bool:
        return class_from("lightgbm", estimator) in _WRAPPERS

    @staticmethod
    def part_to_data(part: Any) -> tuple[str, dict[str, Any]] | None:
        if (name := class_from("lightgbm", part)) == "Booster":
            return "lightgbm booster", {"text": part.model_to_string().encode()}
        if name not in _WRAPPERS:
            return None
        return "lightgbm", {"class": name, "attributes": private.stored_attributes(part)}

    @staticmethod
    def part_from_data(name: str, data: dict[str, Any]) -> Any:
        if name == "lightgbm booster":
            return private.booster_of(data["text"].decode())
        if name != "lightgbm" or data["class"] not in _WRAPPERS:
            return None
        wrapper = getattr(import_module("lightgbm"), data["class"])()
        vars(wrapper).update(data["attributes"])
        return wrapper

    def space(self, task: str) -> Params:
        from scipy.stats import loguniform, uniform

        return {
            "learning_rate": loguniform(0.02, 0.1),
            "num_leaves": [4, 7, 15, 31, 63, 127],
            "min_child_samples": [2, 5, 10, 20, 50],
            "colsample_bytree": uniform(0.2, 0.8),
            "subsample": uniform(0.5, 0.5),
            "subsample_freq": [1],
            "reg_lambda": loguniform(0.01, 30),
            "cat_smooth": loguniform(1, 100),
            "min_data_per_group": [2, 10, 50],
            "max_cat_to_onehot": [4, 32],
        }

    def for_quantile(self, quantile: float) -> Params:
        return (
            {"objective": "quantile", "alpha": quantile}
            if quantile != 0.5
            else {"objective": "regression_l1"}
        )

    def task_asked(self, given: Params) -> tuple[str | None, str]:
        objective = given.get("objective") if self.given is None else None
        return params.task_of_objective(objective), f"objective={objective!r}"

    def configure(self, estimator: Any, given: Params, seed: int, threads: int | None) -> None:
        params.respell(estimator, given)
        own = estimator.get_params()
        usual = {"verbosity": -1, "deterministic": True, "random_state": seed}
        unset = {name: value for name, value in usual.items() if own.get(name) is None}
        estimator.set_params(**unset, n_jobs=threads or estimator.n_jobs)

    def check_problem(self, estimator: Any, problem: Problem) -> None:
        params.checked_objective(estimator, problem)

    def default_metric(self, estimator: Any) -> str | None:
        return params.quantile(estimator)

    def own_monitoring(self, estimator: Any) -> tuple[Any, Any]:
        patience = params.setting(estimator, "early_stopping_round", 0)
        return params.own_metrics(estimator), patience if patience > 0 else None

    def shared_count(self, estimator: Any, rows: int) -> TreeCount | None:
        return self.rounds(estimator) if params.rounds_are_final(estimator) else None

    def rounds_are_final(self, estimator: Any) -> bool:
        # With a function for its objective, a classifier gives sums in place of probabilities.
        has_outputs = not (callable(estimator.objective) and hasattr(estimator, "predict_proba"))
        return params.rounds_are_final(estimator) and has_outputs

    def truncated_count(self, estimator: Any, rows: int) -> TreeCount | None:
        # A round that draws at random may find no split and add no tree, which its fit does not tell.
        is_counted = params.setting(estimator, "n_estimators") is estimator.n_estimators
        is_plain = not params.draws_at_random(estimator) and not self.own_monitoring(estimator)[1]
        return self.shared_count(estimator, rows) if is_counted and is_plain else None

    def truncation(self, estimator: Any) -> Truncate:
        from nbkit.learners.lightgbm.growth import truncate_wrapper

        return truncate_wrapper(estimator)

    def growth(self, estimator: Any) -> type[Growth]:
        from nbkit.learners.lightgbm.growth import LightGBMGrowth

        return LightGBMGrowth

    def refuses_names(self, estimator: Any) -> bool:
        return True

    def takes_scale(self, estimator: Any) -> bool:
        return params.takes_scale(estimator)

    def scaled_params(self, estimator: Any, scale: TargetScale) -> dict[str, Any]:
        return params.scaled_params(estimator, scale)

    def frees_gil(self, estimator: Any) -> bool:
        on_cpu = params.setting(estimator, "device_type", "cpu") == "cpu"
        return on_cpu and not callable(params.setting(estimator, "objective"))

    def start(self, estimator: Any, problem: Problem, data: FitData) -> StagedFit:
        from nbkit.learners.lightgbm.boosting import LightGBMFit

        return LightGBMFit(
            estimator, problem, data, self.target_scale(estimator, problem, data.training.truth)
        )

    def fit(self, estimator: Any, problem: Problem, rows: Rows) -> Fitted:
        staged = self.start(estimator, problem, FitData(rows))
        staged.advance(estimator.n_estimators)
        return staged.freeze()

    def open(self, state: dict[str, Any], problem: Problem, part: PartReader) -> Fitted:
        from nbkit.learners.lightgbm.boosting import MEMBER, FittedLightGBM

        return FittedLightGBM.from_state(state, problem, part(MEMBER))
