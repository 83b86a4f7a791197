"""XGBoost's parameters: their spellings, and their way from an estimator to a booster."""

from typing import Any

import numpy as np

from nbkit.errors import InputError
from nbkit.learners.constraints import monotone_signs, position_groups
from nbkit.learners.predictions import Rows
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale

ALIASES = {"eta": "learning_rate", "min_split_loss": "gamma", "lambda": "reg_lambda", "alpha": "reg_alpha"}
ALIASES |= {"seed": "random_state", "nthread": "n_jobs"}
ALIASES |= dict.fromkeys(["num_round", "num_boost_round"], "n_estimators")
# Parameters of the native API that the scikit-learn wrapper does not declare.
NATIVE_ONLY = (
    *("updater", "refresh_leaf", "process_type", "max_cached_hist_node", "sparse_threshold"),
    *("sample_type", "normalize_type", "rate_drop", "one_drop", "skip_drop", "feature_selector", "top_k"),
    *("tweedie_variance_power", "huber_slope", "quantile_alpha", "expectile_alpha", "num_class"),
    *("seed_per_iteration", "boost_from_average", "disable_default_eval_metric", "fail_on_invalid_gpu_id"),
)
_CLASSIFYING = ("binary:", "multi:")
# Objectives that do not aim at the mean, so that the RMSE would stop them at the wrong round.
_METRIC_OF_OBJECTIVE = {"reg:quantileerror": "quantile", "survival:cox": "cox-nloglik"}
_PARAMETER_OF_METRIC = {
    "quantile": "quantile_alpha",
    "mphe": "huber_slope",
    "tweedie-nloglik": "tweedie_variance_power",
}
# Objectives that see only differences of the target, with the power of its unit that their gradients have.
_GRADIENT_POWERS = dict.fromkeys(
    ["reg:squarederror", "reg:linear", "reg:pseudohubererror", "reg:expectileerror"], 1
)
_GRADIENT_POWERS |= dict.fromkeys(["reg:absoluteerror", "reg:quantileerror"], 0)


def takes_scale(estimator: Any) -> bool:
    """Whether its objective means the same when the target is moved."""
    objective = estimator.objective or "reg:squarederror"
    return isinstance(objective, str) and objective in _GRADIENT_POWERS


def scaled_params(estimator: Any, scale: TargetScale) -> dict[str, Any]:
    """The parameters that are in the target's units, as they must be for the moved target."""
    given, power = estimator.get_xgb_params(), _GRADIENT_POWERS.get(estimator.objective, 1)
    if estimator.objective == "reg:pseudohubererror":
        given["huber_slope"] = given.get("huber_slope") or 1.0
    powers = {"gamma": 2 * power, "reg_alpha": power, "max_delta_step": power, "huber_slope": 1}
    changed = {name: given[name] / scale.unit**each for name, each in powers.items() if given.get(name)}
    if given.get("base_score") is not None:
        changed["base_score"] = (float(np.ravel(given["base_score"])[0]) - scale.offset) / scale.unit
    return changed


def own_metric(estimator: Any) -> str | None:
    """The default metric for an objective that the task's usual one would misjudge."""
    return _METRIC_OF_OBJECTIVE.get(estimator.objective) if isinstance(estimator.objective, str) else None


def with_setting(metric: str, estimator: Any) -> str:
    """Complete a name such as ``quantile`` from the estimator's parameters, as XGBoost does."""
    value: Any = _native_params(estimator).get(_PARAMETER_OF_METRIC.get(metric, ""))
    numbers = np.ravel(value)
    if numbers.dtype.kind not in "if" or len(numbers) != 1:
        return metric
    return f"{metric}@{np.format_float_positional(float(numbers[0]), trim='-')}"


def task_of_objective(objective: Any) -> str | None:
    """The task that an XGBoost objective is for. ``reg:logistic`` and users' functions fit both."""
    if not isinstance(objective, str) or objective == "reg:logistic":
        return None
    return "classification" if objective.startswith(_CLASSIFYING) else "regression"


def booster_params(estimator: Any, problem: Problem, rows: Rows) -> dict[str, Any]:
    """What the wrapper would hand to the booster, with constraints moved from names to positions."""
    params = {name: value for name, value in estimator.get_xgb_params().items() if value is not None}
    params["objective"] = _objective(estimator.objective, problem)
    params.pop("eval_metric", None)
    params.pop("num_class", None)
    if params["objective"] == "multi:softprob":
        params["num_class"] = len(problem.labels)
    if any(np.size(params.get(name, 0)) > 1 for name in ("quantile_alpha", "expectile_alpha")):
        raise InputError("A model predicts one value for each row. Train one model for each quantile.")
    if (name := "monotone_constraints") in params:
        params[name] = monotone_signs(name, params[name], rows)
    if (name := "interaction_constraints") in params:
        params[name] = str(position_groups(name, params[name], rows))
    return params


def _objective(objective: Any, problem: Problem) -> str:
    usual = {"binary": "binary:logistic", "multiclass": "multi:softprob", "regression": "reg:squarederror"}
    if not isinstance(objective, str) or (problem.kind, objective) == ("multiclass", "binary:logistic"):
        return usual[problem.kind]
    several = objective.startswith("multi:")
    if task_of_objective(objective) not in (None, problem.task) or (
        problem.kind == "multiclass" and not several
    ):
        raise InputError(
            f"objective={objective!r} does not fit {problem.description}. Change it, or set task=."
        )
    # "multi:softmax" grows the same trees, but keeps the probabilities to itself.
    return "multi:softprob" if objective == "multi:softmax" else objective


def is_quantized(estimator: Any) -> bool:
    """Whether it trains on binned features, as the default ``hist`` method does."""
    is_hist = estimator.tree_method in (None, "auto", "hist")
    return is_hist and estimator.booster != "gblinear" and not _native_params(estimator).get("updater")


def rounds_are_final(estimator: Any) -> bool:
    """Whether later rounds leave earlier ones alone, so that a long fit holds every shorter one."""
    extra = _native_params(estimator)
    return estimator.booster in (None, "gbtree") and not extra.get("rate_drop") and not extra.get("one_drop")


def _native_params(estimator: Any) -> dict[str, Any]:
    return getattr(estimator, "kwargs", None) or {}


def matrix_settings(estimator: Any) -> str:
    """All of an estimator that goes into its matrices."""
    weights = None if estimator.feature_weights is None else list(estimator.feature_weights)
    binning = is_quantized(estimator), estimator.max_bin, estimator.missing, estimator.feature_types
    return repr((*binning, weights, takes_scale(estimator)))
