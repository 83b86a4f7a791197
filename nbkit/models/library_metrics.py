"""Metrics that XGBoost or scikit-learn compute themselves, from any learner's predictions."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from nbkit.errors import InputError
from nbkit.models.predictions import Predictions

CLUSTER_METRICS = {"silhouette": True, "calinski_harabasz": True, "davies_bouldin": False, "inertia": False}
SILHOUETTE_ROWS = 5000

_BINARY, _CLASSES, _NUMBERS = ("binary",), ("binary", "multiclass"), ("regression",)
_NUMBER = r"@[0-9]*\.?[0-9]+"
_REGRESSION_LOSSES = ["rmsle", "mape", "poisson-nloglik", "gamma-nloglik", "gamma-deviance", "cox-nloglik"]
# XGBoost's name: the suffix that it may have, whether to maximize, and what it fits.
_XGBOOST: dict[str, tuple[str, bool, tuple[str, ...]]] = {
    **dict.fromkeys(_REGRESSION_LOSSES, ("", False, _NUMBERS)),
    **dict.fromkeys(["mphe", "quantile", "tweedie-nloglik"], (f"({_NUMBER})?", False, _NUMBERS)),
    **dict.fromkeys(["map", "pre"], ("(@[0-9]+)?-?", True, _BINARY)),
    "ndcg": ("(@[0-9]+)?-?", True, (*_BINARY, *_NUMBERS)),
    "aucpr": ("", True, _CLASSES),
    "error": (_NUMBER, False, _BINARY),
    "ams": (_NUMBER, True, _BINARY),
}
# Metrics whose number XGBoost takes as a parameter, with its usual value.
_SETTINGS = {"mphe": ("huber_slope", "1"), "quantile": ("quantile_alpha", "0.5")}
_NEEDS_OTHER_DATA = {
    "aft-nloglik": "censored survival times",
    "interval-regression-accuracy": "censored survival times",
    **{f"{name}_samples": "several labels a row" for name in ("f1", "precision", "recall", "jaccard")},
}
_BINARY_SCORERS = {"jaccard", "positive_likelihood_ratio", "neg_negative_likelihood_ratio"}
_JUMPY_SCORERS = {"neg_max_error", "neg_median_absolute_error"}


def names() -> set[str]:
    """The names that `describe` knows."""
    from sklearn.metrics import get_scorer_names

    return {*_XGBOOST, "ams@0.15", *get_scorer_names()} - {"ams", *_NEEDS_OTHER_DATA}


def describe(name: str) -> dict[str, Any] | None:
    """The fields of the `Metric` called `name`, or ``None`` if neither library has it."""
    if name in _NEEDS_OTHER_DATA:
        raise InputError(
            f"The metric {name!r} is for {_NEEDS_OTHER_DATA[name]}, which fits none of nbkit's tasks."
        )
    for stem, (suffix, maximize, kinds) in _XGBOOST.items():
        if re.fullmatch(stem + suffix, name):
            return {
                "function": partial(xgboost_score, name=name),
                "maximize": maximize,
                "kinds": kinds,
                "smooth": kinds == _NUMBERS,
                "probabilities": "binary" in kinds,
            }
    return _describe_scorer(name) if name in names() else None


def _describe_scorer(name: str) -> dict[str, Any]:
    from sklearn.metrics import get_scorer

    scorer = get_scorer(name)
    regression = scorer._score_func.__module__.endswith("_regression")
    probabilities = scorer._response_method == "predict_proba"
    return {
        "function": partial(sklearn_score, name=name),
        "maximize": True,
        "kinds": _NUMBERS if regression else _BINARY if name in _BINARY_SCORERS else _CLASSES,
        "smooth": (regression and name not in _JUMPY_SCORERS) or "brier" in name or "log_loss" in name,
        "probabilities": probabilities,
    }


def sklearn_score(p: Predictions, name: str) -> float:
    """The value of scikit-learn's scorer `name`. It sees class codes, so the positive class is its 1."""
    from sklearn.metrics import get_scorer

    scorer = get_scorer(name)
    options = {} if p.weights is None else {"sample_weight": p.weights}
    truth: np.ndarray = p.truth
    if scorer._response_method == "predict":
        response = p.predicted
    elif p.problem.kind == "binary":
        response = p.outputs[:, 1] if scorer._response_method == "predict_proba" else p.ranking
    else:
        margins = None if scorer._response_method == "predict_proba" else p.fitted.margins(p.rows.prepared)
        response = p.outputs if margins is None else margins
    if scorer._response_method != "predict":  # The rows may lack a class that has a column.
        if "labels" in inspect.signature(scorer._score_func).parameters:
            options["labels"] = np.arange(len(p.problem.labels))
        elif response.ndim == 2:
            present = np.unique(truth)
            truth, response = truth[:, None] == present, response[:, present]
    return float(scorer._sign * scorer._score_func(truth, response, **scorer._kwargs, **options))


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
    if p.problem.kind == "multiclass":
        params |= {"objective": "multi:softprob", "num_class": margins.shape[1]}
        margins = np.log(margins.clip(1e-30))
    # In XGBoost 3.2 a new booster restarts the random stream of its thread, where another may be training.
    with ThreadPoolExecutor(1) as elsewhere:
        return elsewhere.submit(_evaluate_margins, params, margins, p).result()


def _evaluate_margins(params: dict[str, Any], margins: np.ndarray, p: Predictions) -> float:
    """A booster whose leaves are zero predicts its base margin, so it can score any predictions."""
    import xgboost

    from nbkit.models.boosting import plain_errors

    with plain_errors(f"XGBoost cannot compute {params['eval_metric']!r}"):
        blank = np.zeros((len(margins), 1), dtype=np.float32)
        matrix = xgboost.DMatrix(blank, p.truth, weight=p.weights, base_margin=margins, nthread=1)
        # From XGBoost 3.5 a booster must have been fitted, so it gets one round that learns nothing.
        idle = params | {"eta": 0, "base_score": 0.5}
        booster = xgboost.train(idle, xgboost.DMatrix(blank[:1], [0], nthread=1), num_boost_round=1)
        return float(booster.eval(matrix).rpartition(":")[2])


def cluster_score(p: Predictions, name: str) -> float:
    """Judge clusters in the prepared space, where they were found."""
    from sklearn import metrics

    points, clusters = p.fitted.points(p.rows.prepared), p.predicted
    if name == "inertia":
        members = (points[clusters == cluster] for cluster in np.unique(clusters))
        return float(sum(np.square(group - group.mean(axis=0)).sum() for group in members))
    if name == "silhouette" and len(points) > SILHOUETTE_ROWS:  # Its cost is quadratic.
        sample = np.random.default_rng(0).choice(len(points), SILHOUETTE_ROWS, replace=False)
        points, clusters = points[sample], clusters[sample]
    if not 1 < len(np.unique(clusters)) < len(points):
        return np.nan
    return float(getattr(metrics, f"{name}_score")(points, clusters))
