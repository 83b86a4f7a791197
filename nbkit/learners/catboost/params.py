"""CatBoost's parameters: their spellings, and what they mean for rounds and scores."""

import re
from functools import partial
from typing import Any

from nbkit.learners.base import Params

ALIASES = dict.fromkeys(["n_estimators", "num_boost_round", "num_trees"], "iterations")
ALIASES |= {"max_depth": "depth", "eta": "learning_rate", "random_state": "random_seed"}
ALIASES |= {"reg_lambda": "l2_leaf_reg", "max_bin": "border_count", "colsample_bylevel": "rsm"}
ALIASES |= {"objective": "loss_function", "min_child_samples": "min_data_in_leaf", "num_leaves": "max_leaves"}
_CLASSIFYING = ("Logloss", "CrossEntropy", "MultiClass", "Focal")
_METRICS = {"Logloss": "logloss", "CrossEntropy": "logloss", "MultiClass": "logloss", "PRAUC": "aucpr"}
_METRICS |= {name: name.lower() for name in ("AUC", "Accuracy", "F1", "Precision", "Recall")}
_METRICS |= {name: name.lower() for name in ("RMSE", "MAE", "MAPE", "R2")}
_LOGGING = {"verbose", "silent", "logging_level"}
_STOPPING = ("early_stopping_rounds", "od_type", "od_wait", "od_pval", "use_best_model")
# With these, each round shrinks the earlier trees, or the fit chooses its own length.
_CHANGING = ("model_shrink_rate", "langevin", "posterior_sampling", "monotone_constraints", "eval_fraction")
_ITERATIONS = 1000
# Shorter fits get cheaper defaults for their leaves and for combinations of categories.
_LONG_FIT = 200


def cloneable(model: Any, params: Params) -> Any:
    """An unfitted model of its class that ``clone`` takes. CatBoost's own fail there once a value is a list."""
    other = type(model)().set_params(**params)
    other.__sklearn_clone__ = partial(_clone, other)
    return other


def _clone(model: Any) -> Any:
    return cloneable(model, model.get_params())


def respelt(params: Params) -> dict[str, Any]:
    """The parameters under their usual names."""
    return {ALIASES.get(name, name): value for name, value in params.items()}


def own(estimator: Any) -> dict[str, Any]:
    """The parameters that are set."""
    return {name: value for name, value in respelt(estimator.get_params()).items() if value is not None}


def for_fit(estimator: Any) -> dict[str, Any]:
    """Its parameters, for a fit that is silent, writes no files and leaves the stopping to nbkit."""
    params = own(estimator)
    if not params.get("eval_fraction"):
        params = {name: value for name, value in params.items() if name not in _STOPPING}
    writes = bool(params.get("train_dir") or params.get("save_snapshot"))
    silence = {} if _LOGGING & set(params) else {"logging_level": "Silent"}
    return {"allow_writing_files": writes, **silence, **params}


def iterations(estimator: Any) -> Any:
    return own(estimator).get("iterations", _ITERATIONS)


def count_group(estimator: Any) -> int | None:
    """A count whose first trees are this estimator's too. CatBoost's defaults depend on the count."""
    count = iterations(estimator)
    if "learning_rate" not in own(estimator) or not isinstance(count, int):
        return count
    return _LONG_FIT if count >= _LONG_FIT else _LONG_FIT - 1


def rounds_are_final(estimator: Any) -> bool:
    """Whether later rounds leave earlier ones alone, and a fit can be paused."""
    params = own(estimator)
    return params.get("task_type") != "GPU" and not any(params.get(name) for name in _CHANGING)


def task_of_loss(loss: Any) -> str | None:
    """The task that a loss is for. Users' objects fit both."""
    if not isinstance(loss, str):
        return None
    return "classification" if loss.startswith(_CLASSIFYING) else "regression"


def quantile(estimator: Any) -> str | None:
    """The metric of a quantile loss, which the RMSE would stop at the wrong round."""
    found = re.match(r"Quantile(?:.*alpha=([\d.]+))?", str(own(estimator).get("loss_function")))
    return f"quantile@{found[1] or 0.5}" if found else None


def takes_scale(estimator: Any) -> bool:
    """Whether its loss means the same when the target is moved, with no parameter in the target's units."""
    params = own(estimator)
    loss = str(params.get("loss_function", "RMSE")).partition(":")[0]
    return loss in ("RMSE", "MAE", "Quantile", "Expectile") and "target_border" not in params


def own_monitoring(estimator: Any) -> tuple[list[str], int | None]:
    """Its ``eval_metric``, if nbkit has that, and the rounds without a gain after which it asks to stop."""
    if not rounds_are_final(estimator):
        return [], None
    params = own(estimator)
    metric = _METRICS.get(str(params.get("eval_metric")))
    return [metric] if metric else [], params.get("early_stopping_rounds") or params.get("od_wait")


def without_source(message: str) -> str:
    """An error's message without the file and line that it starts with.

    >>> without_source("catboost/options.cpp:128: Maximum tree depth is 16")
    'Maximum tree depth is 16'
    """
    return " ".join(re.sub(r"\S+\.(cpp|h):\d+: ", "", message).split())
