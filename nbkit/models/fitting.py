"""Fits a scikit-learn estimator on prepared rows, giving it labels, names and weights in a form that it takes."""

import functools
from contextlib import nullcontext
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from nbkit.errors import InputError
from nbkit.models import learners
from nbkit.models.failures import as_input_error
from nbkit.models.fitted import Fitted, FittedConstant, FittedEstimator, handed_over
from nbkit.models.predictions import Rows
from nbkit.models.problem import Problem

# BLAS and OpenMP split these learners' sums by the number of threads, which would change the last digits.
_ON_ONE_THREAD = ("linear", "mlp", "kmeans")


def fit_estimator(estimator: Any, problem: Problem, rows: Rows, name: str | None = None) -> Fitted:
    """Fit `estimator` in place. `name` is that of a named learner, and ``None`` for a user's own."""
    classifying = problem.task == "classification"
    if name and classifying and rows.truth.min() == rows.truth.max():
        return FittedConstant.of(problem, rows.truth)
    called, weights = name or type(estimator).__name__, _weight_argument(estimator, rows.weights)
    has_xgboost = name in (None, "xgboost") and any(map(learners.is_xgboost, learners.parts_of(estimator)))
    nameless, speaks_labels = has_xgboost and rows.preparer is not None, not (has_xgboost and classifying)
    if name:
        estimator = learners.completed(name, estimator, problem.task, rows.truth)
    threads = _thread_pools().limit(limits=1) if name in _ON_ONE_THREAD else nullcontext()
    with threads, as_input_error(f"{called} could not be fitted"):
        estimator.fit(
            handed_over(rows.prepared, nameless), _target(problem, rows.truth, speaks_labels), **weights
        )
    if problem.task == "clustering":
        codes = np.arange(_cluster_count(estimator, handed_over(rows.prepared, nameless)))
    else:
        codes = _class_codes(estimator, problem, rows.truth, speaks_labels) if classifying else np.arange(0)
    if name:
        learners.tidy(name, estimator)
    return FittedEstimator(problem, estimator, codes, speaks_labels, decides=not name, nameless=nameless)


def _target(problem: Problem, truth: np.ndarray, speaks_labels: bool) -> np.ndarray | None:
    if problem.task != "classification":
        return truth.copy() if problem.task == "regression" else None
    # XGBoost takes only 0, 1, 2… without a gap.
    return problem.estimator_labels()[truth] if speaks_labels else np.unique(truth, return_inverse=True)[1]


def _class_codes(estimator: Any, problem: Problem, truth: np.ndarray, speaks_labels: bool) -> np.ndarray:
    present, labels = np.unique(truth), problem.estimator_labels()
    if not speaks_labels:
        return present
    return pd.Index(labels).get_indexer(getattr(estimator, "classes_", np.sort(labels[present])))


def _cluster_count(estimator: Any, X: pd.DataFrame) -> int:
    if hasattr(estimator, "predict_proba"):
        return int(estimator.predict_proba(X.iloc[:1]).shape[1])
    return int(getattr(estimator, "n_clusters", None) or estimator.predict(X).max() + 1)


def _weight_argument(estimator: Any, weights: np.ndarray | None) -> dict[str, np.ndarray]:
    if weights is None:
        return {}
    prefix = ""
    while hasattr(estimator, "steps"):
        step, estimator = estimator.steps[-1]
        prefix += f"{step}__"
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(f"{type(estimator).__name__} takes no sample weights. Use another learner, or none.")
    return {f"{prefix}sample_weight": weights.copy()}


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
