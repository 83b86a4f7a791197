"""Metrics that XGBoost computes itself, from any learner's predictions."""

import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from nbkit.errors import InputError
from nbkit.learners.predictions import Predictions
from nbkit.learners.problem import BINARY, CLASSES, NUMBERS
from nbkit.learners.scaling import TargetScale

_NUMBER = r"@[0-9]*\.?[0-9]+"
_REGRESSION_LOSSES = ["rmsle", "mape", "poisson-nloglik", "gamma-nloglik", "gamma-deviance", "cox-nloglik"]
# XGBoost's name: the suffix that it may have, whether to maximize, and what it fits.
_METRICS: dict[str, tuple[str, bool, tuple[str, ...]]] = {
    **dict.fromkeys(_REGRESSION_LOSSES, ("", False, NUMBERS)),
    **dict.fromkeys(["mphe", "quantile", "tweedie-nloglik"], (f"({_NUMBER})?", False, NUMBERS)),
    **dict.fromkeys(["map", "pre"], ("(@[0-9]+)?-?", True, BINARY)),
    "ndcg": ("(@[0-9]+)?-?", True, (*BINARY, *NUMBERS)),
    "aucpr": ("", True, CLASSES),
    "error": (_NUMBER, False, BINARY),
    "ams": (_NUMBER, True, BINARY),
}
# Metrics whose number XGBoost takes as a parameter, with its usual value.
_SETTINGS = {"mphe": ("huber_slope", "1"), "quantile": ("quantile_alpha", "0.5")}
NAMES = {*_METRICS, "ams@0.15"} - {"ams"}


def describe(name: str) -> dict[str, Any] | None:
    """The fields of the `Metric` called `name`, or ``None`` if XGBoost has no such metric."""
    for stem, (suffix, maximize, kinds) in _METRICS.items():
        if re.fullmatch(stem + suffix, name):
            fields = {"function": partial(xgboost_score, name=name), "maximize": maximize, "kinds": kinds}
            return fields | {"smooth": kinds == NUMBERS, "probabilities": "binary" in kinds}
    return None


def xgboost_score(p: Predictions, name: str) -> float:
    """XGBoost's own value of the metric `name`."""
    if p.weights is not None and re.match(r"(ndcg|map|pre)\b", name):
        raise InputError(f"The ranking metric {name!r} takes no sample weights.")
    if name == "aucpr" and not np.bincount(p.truth, minlength=len(p.problem.labels)).all():
        return np.nan  # As XGBoost would, but without its line on the console.
    stem, _, number = name.partition("@")
    params: dict[str, Any] = {"eval_metric": name, "objective": "reg:squarederror", "nthread": 1}
    if stem in _SETTINGS:
        params |= {"eval_metric": stem, _SETTINGS[stem][0]: number or _SETTINGS[stem][1]}
    elif name == "tweedie-nloglik":
        params["eval_metric"] = "tweedie-nloglik@1.5"
    margins = p.outputs[:, 1] if p.problem.kind == "binary" else p.outputs
    truth = p.truth
    if stem in _SETTINGS and (scale := TargetScale.of(truth)):  # These see only differences.
        truth, margins = truth - scale.offset, margins - np.float64(scale.offset)
    if p.problem.kind == "multiclass":
        params |= {"objective": "multi:softprob", "num_class": margins.shape[1]}
        margins = np.log(margins.clip(1e-30))
    # In XGBoost 3.2 a new booster restarts the random stream of its thread, where another may be training.
    with ThreadPoolExecutor(1) as elsewhere:
        return elsewhere.submit(_evaluate_margins, params, margins, truth, p.weights).result()


def _evaluate_margins(
    params: dict[str, Any], margins: np.ndarray, truth: np.ndarray, weights: np.ndarray | None
) -> float:
    """A booster whose leaves are zero predicts its base margin, so it can score any predictions."""
    import xgboost

    from nbkit.learners.xgboost.matrices import plain_errors

    with plain_errors(f"XGBoost cannot compute {params['eval_metric']!r}"):
        blank = np.zeros((len(margins), 1), dtype=np.float32)
        matrix = xgboost.DMatrix(blank, truth, weight=weights, base_margin=margins, nthread=1)
        # From XGBoost 3.5 a booster must have been fitted, so it gets one round that learns nothing.
        idle = params | {"eta": 0, "base_score": 0.5}
        booster = xgboost.train(idle, xgboost.DMatrix(blank[:1], [0], nthread=1), num_boost_round=1)
        return float(booster.eval(matrix).rpartition(":")[2])
