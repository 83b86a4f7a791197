"""LightGBM's parameters: their spellings, and their way from an estimator to a booster."""

import functools
import inspect
from typing import Any

import numpy as np

from nbkit.errors import InputError
from nbkit.learners.base import Params
from nbkit.learners.constraints import monotone_signs, position_groups
from nbkit.learners.lightgbm import private
from nbkit.learners.predictions import Rows
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale

_SPELLINGS_OF_OBJECTIVE = {
    "regression": "regression_l2 l2 mean_squared_error mse l2_root root_mean_squared_error rmse",
    "regression_l1": "l1 mean_absolute_error mae",
    "multiclass": "softmax",
    "multiclassova": "multiclass_ova ova ovr",
    "cross_entropy": "xentropy",
}
_OBJECTIVES = {each: name for name, others in _SPELLINGS_OF_OBJECTIVE.items() for each in others.split()}
_USUAL = {"binary": "binary", "multiclass": "multiclass", "regression": "regression"}
_FOR_MANY_CLASSES = ("multiclass", "multiclassova")
# Objectives that see only differences of the target, with the power of its unit that their gradients have.
_GRADIENT_POWERS = {"regression": 1, "huber": 1, "fair": 1, "regression_l1": 0, "quantile": 0}
_SPELLINGS_OF_METRIC = {
    "rmse": "rmse l2_root root_mean_squared_error l2 mean_squared_error mse regression_l2 regression",
    "mae": "l1 mean_absolute_error mae regression_l1",
    "logloss": "binary_logloss binary multi_logloss multiclass softmax cross_entropy xentropy",
    "error": "binary_error multi_error",
    "aucpr": "average_precision",
    **{name: name for name in ("auc", "mape", "quantile", "r2")},
}
_METRICS = {each: name for name, others in _SPELLINGS_OF_METRIC.items() for each in others.split()}
# The estimator's own business, or nbkit's.
_NOT_FOR_BOOSTER = ("n_estimators", "class_weight", "importance_type", "n_jobs", "early_stopping_round")
_DEFAULT_ALPHA = 0.9


@functools.cache
def usual_names() -> dict[str, str]:
    """For every name of a parameter, the one that the estimators declare, or else the main one."""
    from lightgbm import LGBMModel

    declared = inspect.signature(LGBMModel).parameters
    return {
        name: next((each for each in names if each in declared), main)
        for main, names in private.spellings().items()
        for name in names
    }


def respell(estimator: Any, given: Params) -> None:
    """Leave the estimator one name for each parameter. Those `given` win over its own other spellings."""
    for name, value in estimator.get_params().items():
        if (usual := usual_names().get(name, name)) != name:
            private.drop_param(estimator, name)
            if usual not in given:
                estimator.set_params(**{usual: value})


def setting(estimator: Any, name: str, default: Any = None) -> Any:
    """The value of the parameter with the usual `name`, under any of its spellings."""
    own = vars(estimator)
    found = (own.get(each) for each in _spellings(name))
    return next((value for value in found if value is not None), default)


@functools.cache
def _spellings(name: str) -> list[str]:
    return [*(each for each, usual in usual_names().items() if usual == name != each), name]


def objective_name(objective: Any) -> str | None:
    """The main name of an objective; ``None`` for none, or for a function."""
    return _OBJECTIVES.get(objective, objective) if isinstance(objective, str) else None


def task_of_objective(objective: Any) -> str | None:
    """The task that an objective is for. Cross-entropy and users' functions fit both."""
    name = objective_name(objective)
    if name is None or name.startswith(("cross_entropy", "xent")):
        return None
    return "classification" if name in ("binary", *_FOR_MANY_CLASSES) else "regression"


def checked_objective(estimator: Any, problem: Problem) -> str:
    """The objective for this problem; ``custom`` for a function."""
    if callable(objective := setting(estimator, "objective")):
        return "custom"
    name = objective_name(objective) or _USUAL[problem.kind]
    lacks_classes = problem.kind == "multiclass" and name not in _FOR_MANY_CLASSES
    if task_of_objective(name) not in (None, problem.task) or lacks_classes:
        raise InputError(
            f"objective={objective!r} does not fit {problem.description}. Change it, or set task=."
        )
    return name


def own_metrics(estimator: Any) -> list[str]:
    """nbkit's names for those of the estimator's metrics that it has, the one that decides last."""
    listed = setting(estimator, "metric", ())
    names = listed.replace(" ", "").split(",") if isinstance(listed, str) else listed
    return [_METRICS[name] for name in reversed(list(names)) if name in _METRICS]


def quantile(estimator: Any) -> str | None:
    """The metric of a quantile objective, which the RMSE would stop at the wrong round."""
    is_quantile = setting(estimator, "objective") == "quantile"
    return f"quantile@{setting(estimator, 'alpha', _DEFAULT_ALPHA)}" if is_quantile else None


def takes_scale(estimator: Any) -> bool:
    """Whether its objective means the same when the target is moved."""
    objective = objective_name(setting(estimator, "objective", "regression"))
    return objective in _GRADIENT_POWERS and not setting(estimator, "reg_sqrt")


def scaled_params(estimator: Any, scale: TargetScale) -> dict[str, Any]:
    """The parameters that are in the target's units, as they must be for the moved target."""
    objective = objective_name(setting(estimator, "objective")) or "regression"
    power = _GRADIENT_POWERS[objective]
    powers = {"min_split_gain": 2 * power, "reg_alpha": power, "max_delta_step": power}
    given = {name: setting(estimator, name) for name in powers}
    if own := {"huber": ("alpha", _DEFAULT_ALPHA), "fair": ("fair_c", 1.0)}.get(objective):
        powers[own[0]], given[own[0]] = 1, setting(estimator, *own)
    return {name: value / scale.unit ** powers[name] for name, value in given.items() if value}


def rounds_are_final(estimator: Any) -> bool:
    """Whether later rounds leave earlier ones alone, so that a long fit holds every shorter one."""
    return setting(estimator, "boosting_type") in ("gbdt", "gbrt", "goss")


def samples_by_gradient(estimator: Any) -> bool:
    return "goss" in (setting(estimator, "boosting_type"), setting(estimator, "data_sample_strategy"))


def draws_at_random(estimator: Any) -> bool:
    """Whether its rounds draw rows, features or splits."""
    shares = ["colsample_bytree", "feature_fraction_bynode"]
    if setting(estimator, "subsample_freq"):
        shares += ["subsample", "pos_bagging_fraction", "neg_bagging_fraction"]
    draws = any(setting(estimator, name) for name in ("extra_trees", "use_quantized_grad"))
    return draws or samples_by_gradient(estimator) or any(setting(estimator, name, 1) != 1 for name in shares)


def depends_on_threads(estimator: Any) -> bool:
    """Whether each thread samples or sums a share of the rows, so that their number would change the trees."""
    splits_rows = ("linear_tree", "use_quantized_grad")
    return samples_by_gradient(estimator) or any(setting(estimator, name) for name in splits_rows)


def booster_params(estimator: Any, problem: Problem, rows: Rows) -> dict[str, Any]:
    """What the estimator would hand to the booster, with columns moved from names to positions."""
    given = estimator.get_params().items()
    params = {name: value for name, value in given if value is not None and name not in _NOT_FOR_BOOSTER}
    objective = checked_objective(estimator, problem)
    has_many = objective in _FOR_MANY_CLASSES or problem.kind == "multiclass"
    params |= {"objective": objective, "num_class": len(problem.labels) if has_many else 1, "metric": "None"}
    if isinstance(seed := params.get("random_state"), np.random.RandomState | np.random.Generator):
        draw = seed.randint if isinstance(seed, np.random.RandomState) else seed.integers
        params["random_state"] = int(draw(np.iinfo(np.int32).max))
    if (name := "monotone_constraints") in params:
        params[name] = monotone_signs(name, params[name], rows)
    if (name := "interaction_constraints") in params:
        params[name] = position_groups(name, params[name], rows)
    if (name := "categorical_feature") in params:
        listed = params.pop(name)
        if isinstance(listed, str):
            names = listed.removeprefix("name:").split(",")
            listed = (
                [] if listed in ("", "auto") else names if listed.startswith("name:") else map(int, names)
            )
        params[name] = position_groups(name, [listed], rows)[0] if (listed := list(listed)) else []
    return params
