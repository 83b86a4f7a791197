"""Users' own metric functions and scikit-learn scorers. They see raw rows and the user's labels."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import InputError
from nbkit.learners.predictions import Predictions, Rows, prepared_quietly
from nbkit.learners.problem import CLASSES, NUMBERS
from nbkit.learners.sklearn.fitted import FittedEstimator
from nbkit.learners.sklearn.private import PassthroughScorer, scorer_parts


def name_of(function: Any) -> str:
    """A name for tables and log lines."""
    function = function.func if isinstance(function, partial) else function
    name = str(getattr(function, "__name__", type(function).__name__))
    return "custom" if name == "<lambda>" else name


def source_of(function: Any) -> Any:
    """The user's object behind a metric's function; ``None`` for the registry's own."""
    if isinstance(function, partial) and function.func in (call_function, call_scorer):
        return function.keywords["function"]
    return None


def describe_scorer(scorer: Any) -> dict[str, Any]:
    """The fields of the `Metric` for a ``make_scorer`` result or a ``function(estimator, X, y)``."""
    if not callable(scorer):
        raise InputError(f"A metric is a name, an objective string or a scorer, not {scorer!r}.")
    if made := scorer_parts(scorer):
        probabilities = made.response == "predict_proba"
        kinds = NUMBERS if made.task == "regression" else CLASSES if made.task or probabilities else None
        fields = {"name": name_of(made.function), "maximize": made.sign > 0, "probabilities": probabilities}
        fields["function"] = partial(call_scorer, function=scorer, sign=made.sign)
        return fields | ({"kinds": kinds} if kinds else {})
    if isinstance(scorer, PassthroughScorer):  # What check_scoring gives: the estimator's own score.
        return {"name": "score", "function": partial(call_scorer, function=scorer, sign=1), "maximize": True}
    name, parameters = name_of(scorer), inspect.signature(scorer).parameters.values()
    required = [
        each for each in parameters if each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
    ]
    if len(required) != 3:
        raise InputError(
            f"The direction of the metric {name!r} is unknown: is higher better, or lower? "
            "Pass nk.metric(function, maximize=True or False), or scikit-learn's make_scorer(function, ...)."
        )
    return {"name": name, "function": partial(call_scorer, function=scorer, sign=1), "maximize": True}


def call_function(p: Predictions, function: Callable[..., float], probabilities: bool) -> float:
    """Call ``function(actual, predicted)``, on copies that it may change."""
    if probabilities:
        response = p.outputs[:, 1] if p.problem.kind == "binary" else p.outputs
    else:
        response = p.problem.decode(p.predicted)
    return function(p.problem.decode(p.truth).copy(), response.copy(), **_weights(p))


def call_scorer(p: Predictions, function: Callable[..., float], sign: int) -> float:
    """Call ``scorer(estimator, X, y)``, and undo the negation that scikit-learn gives to losses."""
    raw = p.rows.prepared if p.rows.raw is None else p.rows.raw
    fitted = p.fitted
    as_it_is = isinstance(fitted, FittedEstimator) and p.rows.preparer is None and fitted.speaks_labels
    estimator = fitted.native if as_it_is and not getattr(fitted, "scale", None) else ScorerView(p, raw)
    truth = p.problem.estimator_labels()[p.truth] if p.problem.task == "classification" else p.truth
    y = None if p.problem.task == "clustering" else pd.Series(truth, raw.index, name=p.problem.target)
    return sign * function(estimator, raw.copy(), y, **_weights(p))


def _weights(p: Predictions) -> dict[str, np.ndarray]:
    return {} if p.weights is None else {"sample_weight": p.weights.copy()}


class ScorerView:
    """What a scorer takes for the estimator: preparation and learner together, as scikit-learn expects them."""

    def __init__(self, known: Predictions, raw: pd.DataFrame) -> None:
        self._known, self._raw = known, raw
        self._task = known.problem.task
        if self._task == "classification":
            self._labels = known.problem.estimator_labels()
            self._order = self._labels.argsort()
            self.classes_ = self._labels[self._order]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = {"classification": "classifier", "regression": "regressor", "clustering": "clusterer"}
        return Tags(kind[self._task], TargetTags(required=self._task != "clustering"))

    def _about(self, X: pd.DataFrame) -> Predictions:
        if self._raw.equals(X):
            return self._known
        prepared = prepared_quietly(self._known.rows.preparer, X)
        return Predictions(self._known.fitted, Rows(prepared, np.zeros(len(X))))

    def __getattr__(self, name: str) -> Any:
        """Fitted attributes, such as ``coef_``, are the learner's own."""
        learner = None if name.startswith("_") else getattr(self._known.fitted, "estimator", None)
        if not name.endswith("_") or not hasattr(learner, name):
            raise AttributeError(f"The estimator that a scorer gets has no {name!r}.")
        return getattr(learner, name)

    def score(self, X: pd.DataFrame, y: Any, sample_weight: Any = None) -> float:
        from sklearn.metrics import accuracy_score, r2_score

        measure = accuracy_score if self._task == "classification" else r2_score
        return float(measure(y, self.predict(X), sample_weight=sample_weight))

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        predicted = self._about(X).predicted
        return self._labels[predicted] if self._task == "classification" else predicted.copy()

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return self._about(X).outputs[:, self._order]

    def decision_function(self, X: pd.DataFrame) -> np.ndarray:
        about = self._about(X)
        if len(self._order) > 2:
            margins = about.fitted.margins(about.rows.prepared)
            return (about.outputs if margins is None else margins)[:, self._order]
        return about.ranking if self._order[1] == 1 else -about.ranking
