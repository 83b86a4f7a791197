"""The adapter for XGBoost: by name, or as one of its scikit-learn estimators."""

from collections.abc import Callable, Hashable, Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any

from nbkit.errors import FormatError
from nbkit.learners.base import FitData, Learner, Params, PartReader, StagedFit, TreeCount
from nbkit.learners.boosters import Booster, class_from
from nbkit.learners.contributions import Contributions
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Rows
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale
from nbkit.learners.seeding import seed_unseeded
from nbkit.learners.sklearn.growth import Growth
from nbkit.learners.sklearn.learner import EstimatorLearner, Truncate, by_task
from nbkit.learners.xgboost import metrics, params

_DEFAULT_RATE = 0.3
# Splitting off one category at a time overfits less than splitting them into two sets.
_SHARED_SETTINGS = {"max_cat_to_onehot": 64, "min_child_weight": 0.5, "reg_lambda": 3}
_WRAPPERS = ("XGBClassifier", "XGBRegressor", "XGBRFClassifier", "XGBRFRegressor")


class XGBoost(Booster):
    """Plain estimators grow through the native API. Subclasses and those with callbacks fit themselves."""

    name, kind, round_parameter, rate_parameter = "xgboost", "booster", "n_estimators", "learning_rate"
    classes = by_task("xgboost.XGB")
    settings = dict.fromkeys(classes, {"enable_categorical": True})
    aliases, other_params = params.ALIASES, (*params.NATIVE_ONLY, *params.ALIASES)
    grids = dict.fromkeys(
        classes, {"max_depth": [2, 4, 6], "learning_rate": [0.03, 0.1, 0.3], "n_estimators": [100, 300]}
    )
    plain_settings = [
        {"max_depth": depth, "colsample_bynode": columns, "subsample": rows} | _SHARED_SETTINGS
        for depth, columns, rows in ((3, 0.3, 0.7), (6, 0.7, 0.8))
    ]
    metric_names, describe_metric = metrics.NAMES, staticmethod(metrics.describe)

    @staticmethod
    def owns(estimator: Any) -> bool:
        return hasattr(type(estimator), "get_xgb_params")

    @staticmethod
    def native_predict(model: Any) -> Callable[[Any], Any] | None:
        return getattr(model, "inplace_predict", None)

    @staticmethod
    def native_contributions(model: Any, rows: Any) -> Contributions | None:
        if not class_from("xgboost", model):
            return None
        from nbkit.learners.xgboost.contributions import native_contributions

        return native_contributions(model, rows)

    @staticmethod
    def part_to_data(part: Any) -> tuple[str, dict[str, Any]] | None:
        name = class_from("xgboost", part)
        if name == "Booster":
            return "booster", {"ubj": bytes(part.save_raw("ubj"))}
        return ("xgboost", {"class": name, "attributes": dict(vars(part))}) if name in _WRAPPERS else None

    @staticmethod
    def part_from_data(name: str, data: dict[str, Any]) -> Any:
        if name == "booster":
            return _library().Booster(model_file=bytearray(data["ubj"]))
        if name != "xgboost" or data["class"] not in _WRAPPERS:
            return None
        wrapper = getattr(_library(), data["class"])()
        vars(wrapper).update(data["attributes"])
        return wrapper

    def space(self, task: str) -> Params:
        from scipy.stats import loguniform, randint, uniform

        return {
            "learning_rate": loguniform(0.02, 0.1),
            "max_depth": randint(2, 10),
            "min_child_weight": loguniform(0.05, 10),
            "subsample": uniform(0.5, 0.5),
            "colsample_bynode": uniform(0.15, 0.7),
            "reg_lambda": loguniform(0.1, 30),
            "max_cat_to_onehot": [4, 32],
        }

    def task_asked(self, given: Params) -> tuple[str | None, str]:
        objective = given.get("objective") if self.given is None else None
        return params.task_of_objective(objective), f"objective={objective!r}"

    def configure(self, estimator: Any, given: Params, seed: int, threads: int | None) -> None:
        seed_unseeded(estimator, seed)
        estimator.n_jobs = threads or estimator.n_jobs
        if self.given is None and estimator.booster == "gblinear":  # Its usual updater's threads race.
            estimator.set_params(updater=given.get("updater", "coord_descent"))

    def preparation(self, estimator: Any) -> dict[str, Any]:
        if estimator.booster == "gblinear":
            return Learner.preparation(self, estimator)
        native = estimator.tree_method != "exact" and (estimator.enable_categorical or _is_plain(estimator))
        return {"impute": None, "scale": False, "encode": "native" if native else "onehot"}

    def wants_spare_categories(self) -> bool:
        return True  # One missing cell makes it store the whole matrix as sparse, which slows every round.

    def default_metric(self, estimator: Any) -> str | None:
        return params.own_metric(estimator)

    def metric_name(self, name: str, estimator: Any) -> str:
        return params.with_setting(name, estimator)

    def own_monitoring(self, estimator: Any) -> tuple[Any, Any]:
        own = estimator.eval_metric, estimator.early_stopping_rounds
        return own if _is_plain(estimator) else (None, None)

    def check_device(self, estimator: Any) -> None:
        if estimator.device not in (None, "cpu"):
            from nbkit.learners.xgboost.boosting import warn_without_device

            warn_without_device(estimator)

    def rounds(self, estimator: Any) -> TreeCount | None:
        rate = _DEFAULT_RATE if estimator.learning_rate is None else estimator.learning_rate
        count = TreeCount("n_estimators", estimator.get_num_boosting_rounds(), rate)
        return count if _is_plain(estimator) else None

    def shared_count(self, estimator: Any, rows: int) -> TreeCount | None:
        holds_shorter = params.rounds_are_final(estimator) and not estimator.early_stopping_rounds
        return self.rounds(estimator) if holds_shorter else None

    def rounds_are_final(self, estimator: Any) -> bool:
        return params.rounds_are_final(estimator)

    def growth(self, estimator: Any) -> type[Growth] | None:
        from nbkit.learners.xgboost.growth import XGBoostGrowth

        return XGBoostGrowth if _is_plain(estimator) else None

    def truncation(self, estimator: Any) -> Truncate:
        from nbkit.learners.xgboost.wrappers import truncate_wrapper

        return truncate_wrapper(estimator)

    def quick_fitting(self, estimator: Any) -> AbstractContextManager[None]:
        from nbkit.learners.xgboost.wrappers import features_checked_once

        return features_checked_once(estimator) if _is_plain(estimator) else nullcontext()

    def takes_codes(self, estimator: Any) -> bool:
        return True

    def takes_scale(self, estimator: Any) -> bool:
        return params.takes_scale(estimator)

    def scaled_params(self, estimator: Any, scale: TargetScale) -> dict[str, Any]:
        return params.scaled_params(estimator, scale)

    def frees_gil(self, estimator: Any) -> bool:
        # Only a quantized matrix is whole once built. Other methods, and Cox's loss, add to a shared one.
        is_shareable = params.is_quantized(estimator) and estimator.objective != "survival:cox"
        calls_python = callable(estimator.objective) or callable(estimator.eval_metric)
        return (
            _is_plain(estimator) and is_shareable and not calls_python and estimator.device in (None, "cpu")
        )

    def reads_32_bits(self, estimator: Any) -> bool:
        return _is_plain(estimator)

    def binning(self, estimator: Any) -> Hashable:
        return params.matrix_settings(estimator) if _is_plain(estimator) else None

    def bin_rows(self, estimator: Any, problem: Problem, data: FitData) -> None:
        from nbkit.learners.xgboost.matrices import training_matrix

        training_matrix(estimator, data, self.target_scale(estimator, problem, data.training.truth))

    def reads_pages(self, estimator: Any) -> bool:
        return _is_plain(estimator) and params.is_quantized(estimator)

    def checkpoint_state(self) -> dict[str, Any]:
        return {"xgboost": _library().__version__}

    def check_checkpoint(self, state: dict[str, Any], files: Mapping[str, bytes]) -> None:
        then, now = ([*map(int, each["xgboost"].split(".")[:2])] for each in (state, self.checkpoint_state()))
        if then > now or "booster.ubj" not in files:  # A newer booster may be misread without an error.
            raise FormatError(
                f"It needs XGBoost {state['xgboost']} or newer." if then > now else "It is damaged."
            )

    def start(self, estimator: Any, problem: Problem, data: FitData) -> StagedFit:
        from nbkit.learners.xgboost.boosting import Boosting

        return Boosting(estimator, problem, data, self.target_scale(estimator, problem, data.training.truth))

    def fit(self, estimator: Any, problem: Problem, rows: Rows) -> Fitted:
        return (Learner if _is_plain(estimator) else EstimatorLearner).fit(self, estimator, problem, rows)

    def open(self, state: dict[str, Any], problem: Problem, part: PartReader) -> Fitted:
        from nbkit.learners.xgboost.boosting import FittedBooster

        return FittedBooster.from_state(state, problem, part("learner.ubj"))


def _library() -> Any:
    return import_module("xgboost")


def _is_plain(estimator: Any) -> bool:
    """Whether the native API grows the very trees that the estimator's own ``fit`` would."""
    return class_from("xgboost", estimator) in _WRAPPERS[:2] and not estimator.callbacks
