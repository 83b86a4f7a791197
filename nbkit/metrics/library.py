"""Metrics that scikit-learn or a booster's library compute themselves, from any learner's predictions."""

import inspect
from functools import partial
from typing import Any

import numpy as np
from sklearn import metrics

from nbkit.errors import InputError
from nbkit.learners.predictions import Predictions
from nbkit.learners.problem import BINARY, CLASSES, NUMBERS
from nbkit.learners.registry import LIBRARIES
from nbkit.learners.sklearn.private import scorer_parts

CLUSTER_METRICS = {"silhouette": True, "calinski_harabasz": True, "davies_bouldin": False, "inertia": False}
SILHOUETTE_ROWS = 5000

_NEEDS_OTHER_DATA = {
    "aft-nloglik": "censored survival times",
    "interval-regression-accuracy": "censored survival times",
    **{f"{name}_samples": "several labels a row" for name in ("f1", "precision", "recall", "jaccard")},
}
_BINARY_SCORERS = {"jaccard", "positive_likelihood_ratio", "neg_negative_likelihood_ratio"}
_JUMPY_SCORERS = {"neg_max_error", "neg_median_absolute_error"}


def names() -> set[str]:
    """The names that `describe` knows."""
    return set(metrics.get_scorer_names()).union(*(each.metric_names for each in LIBRARIES)) - set(
        _NEEDS_OTHER_DATA
    )


def describe(name: str) -> dict[str, Any] | None:
    """The fields of the `Metric` called `name`, or ``None`` if no library has it."""
    if name in _NEEDS_OTHER_DATA:
        raise InputError(
            f"The metric {name!r} is for {_NEEDS_OTHER_DATA[name]}, which fits none of nbkit's tasks."
        )
    for each in LIBRARIES:
        if fields := each.describe_metric(name):
            return fields
    return _describe_scorer(name) if name in names() else None


def _scorer(name: str) -> Any:
    return scorer_parts(metrics.get_scorer(name))


def _describe_scorer(name: str) -> dict[str, Any]:
    scorer = _scorer(name)
    regression = scorer.task == "regression"
    probabilities = scorer.response == "predict_proba"
    return {
        "function": partial(sklearn_score, name=name),
        "maximize": True,
        "kinds": NUMBERS if regression else BINARY if name in _BINARY_SCORERS else CLASSES,
        "smooth": (regression and name not in _JUMPY_SCORERS) or "brier" in name or "log_loss" in name,
        "probabilities": probabilities,
    }


def sklearn_score(p: Predictions, name: str) -> float:
    """The value of scikit-learn's scorer `name`. It sees class codes, so the positive class is its 1."""
    scorer = _scorer(name)
    options = {} if p.weights is None else {"sample_weight": p.weights}
    truth: np.ndarray = p.truth
    if scorer.response == "predict":
        response = p.predicted
    elif p.problem.kind == "binary":
        response = p.outputs[:, 1] if scorer.response == "predict_proba" else p.ranking
    else:
        margins = None if scorer.response == "predict_proba" else p.fitted.margins(p.rows.prepared)
        response = p.outputs if margins is None else margins
    if scorer.response != "predict":  # The rows may lack a class that has a column.
        if "labels" in inspect.signature(scorer.function).parameters:
            options["labels"] = np.arange(len(p.problem.labels))
        elif response.ndim == 2:
            present = np.unique(truth)
            truth, response = truth[:, None] == present, response[:, present]
    return float(scorer.sign * scorer.function(truth, response, **scorer.options, **options))


def cluster_score(p: Predictions, name: str) -> float:
    """Judge clusters in the prepared space, where they were found."""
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
