"""One way to ask an nbkit model, a fitted estimator or a function for its outputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np
import pandas as pd

from nbkit.annotations import Estimator
from nbkit.data.levels import conditions
from nbkit.data.levels.encoding import EncodedRows, Unknowns
from nbkit.errors import InputError, NbkitError, counted
from nbkit.explainers.shortcut import Shortcut
from nbkit.explainers.wording import Subject
from nbkit.learners.fitted import Fitted
from nbkit.learners.inspection import last_step, tags_of
from nbkit.learners.registry import LIBRARIES
from nbkit.models.model import Model


class SupportsPredict(Protocol):
    """A trained model that has no ``fit``, such as a library's own booster."""

    def predict(self, rows: Any, /) -> Any: ...


ModelLike = Model | Estimator | SupportsPredict | Callable[[Any], Any]
Feed = Callable[[np.ndarray, Unknowns], Any]

METHODS = ("predict_proba", "decision_function", "predict")


@dataclass(frozen=True)
class Predictor:
    """A model's outputs: a column per class or cluster in `labels`, or one column for regression."""

    task: str
    labels: list[Any]
    quantity: str  # What an output is: "probability", "score", "membership", or the name of the target.
    call: Callable[[Any], Any]
    feed: Feed  # Decodes rows into what `call` takes.
    decide: Callable[[Any], Any] | None = None  # Set if the predicted class may not be the likeliest one.
    raw_feed: Feed | None = None  # Decodes rows as the user's model takes them, if `call` takes a shortcut.

    @property
    def subject(self) -> Subject:
        """The outputs, described without the model."""
        return Subject(self.task, self.labels, self.quantity)

    def outputs(self, values: np.ndarray, unknown: Unknowns | None = None) -> np.ndarray:
        """Score encoded rows."""
        answer = self.ask(self.call, values, unknown)
        shape = values.shape[1], max(len(self.labels), 1)
        try:
            outputs = np.asarray(answer, dtype=float).reshape(shape)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The model must give {counted(shape[1], 'number')} for each of {counted(shape[0], 'row')}, "
                f"but it gave a {type(answer).__name__} of shape {np.shape(answer)}."
            ) from error
        if not np.isfinite(outputs).all():
            raise InputError(
                "The model gave a missing or infinite output. It must score the rows to explain, and any mix "
                "of the training columns' values, gaps included."
            )
        return outputs

    def predicted(self, rows: EncodedRows, outputs: np.ndarray) -> np.ndarray:
        """Return the position among `labels` of each row's predicted class."""
        if self.decide is None:
            return outputs.argmax(axis=1)
        asked = self.ask_raw(self.decide, rows.values, rows.unknown)
        return pd.Index(self.labels, tupleize_cols=False).get_indexer(np.ravel(asked))

    def ask_raw(self, method: Callable, values: np.ndarray, unknown: Unknowns) -> Any:
        """As `ask`, but never by a shortcut."""
        return replace(self, feed=self.raw_feed or self.feed).ask(method, values, unknown)

    def ask(self, method: Callable, values: np.ndarray, unknown: Unknowns | None = None) -> Any:
        """Call `method` on encoded rows, in the form that the model takes."""
        rows = self.feed(values, unknown or {})
        try:
            return method(rows)
        except (NbkitError, MemoryError):
            raise
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"The model could not score the rows ({type(error).__name__}: {reason}). "
                "The rows and data= must hold the raw columns that the model takes."
            ) from error


class Probes:
    """A few scored samples. Scoring them again, beside the rows to explain, shows a changed model."""

    COUNT = 16

    def __init__(self, values: np.ndarray, outputs: np.ndarray, spread: float) -> None:
        self.values, self._outputs = values[:, : self.COUNT].copy(), outputs[: self.COUNT]
        self.tolerance = 1e-5 * spread

    def agree_with(self, outputs: np.ndarray) -> bool:
        """Say whether `outputs` are those that the model gave at first."""
        same_shape = self._outputs.shape == outputs.shape
        return same_shape and bool(np.abs(outputs - self._outputs).max() <= self.tolerance)


def estimator_in(model: Any) -> Any:
    """Return the fitted estimator that `model` is, or is a method of. For a plain function, return None."""
    owner = getattr(model, "__self__", None)
    if getattr(model, "__name__", None) in METHODS and hasattr(owner, "fit"):
        model = owner
    if isinstance(model, type) or not (callable(model) or any(hasattr(model, name) for name in METHODS)):
        cause = "cannot score new rows" if hasattr(model, "fit") else "is none of those"
        kind = f"the class {model.__name__}" if isinstance(model, type) else f"a {type(model).__name__}"
        fix = " Pass its .best_model." if hasattr(type(model), "best_model") else ""
        raise InputError(f"Explain an nbkit Model, a fitted estimator or a function: {kind} {cause}.{fix}")
    return model if any(hasattr(model, name) for name in METHODS) else None


def predictor_for(model: Any, feed: Feed, sample: Callable[[int], np.ndarray]) -> Predictor:
    """Find out what an estimator or a function outputs. ``sample(n)`` gives encoded rows to try it on."""
    estimator = estimator_in(model)
    if estimator is None:
        return _inferred(model, feed, sample)
    if predict := next(filter(None, (each.native_predict(estimator) for each in LIBRARIES)), None):
        return _inferred(predict, feed, sample)
    method = model.__name__ if estimator is not model else next(m for m in METHODS if hasattr(model, m))
    if hasattr(estimator, "classes_"):
        return _classifier(estimator, method, feed)
    last = last_step(estimator)[1]
    kind = getattr(tags_of(last), "estimator_type", None)
    if kind == "regressor":
        return Predictor("regression", [], "prediction", estimator.predict, feed)
    if kind in ("clusterer", "density_estimator") or hasattr(last, "cluster_centers_"):
        return _clusterer(estimator, feed, sample)
    return _inferred(getattr(estimator, method), feed, sample)


def model_predictor(model: Model, feed: Feed, shortcut: Shortcut | None) -> Predictor:
    """Describe an nbkit model, to be reached through the `shortcut` if it has one."""
    fitted: Any = model.fitted
    quantities = {"classification": "probability", "clustering": "membership"}
    quantity = quantities.get(model.task) or f"predicted {conditions.title(model.target)}"
    labels = [] if model.task == "regression" else model.labels
    # Asking for the labels is a second call, so it is spared where the likeliest class must be the answer.
    own_rule = getattr(fitted, "decides", type(fitted).decisions is not Fitted.decisions)
    own_rule = labels and (own_rule or model.threshold is not None)
    decide = partial(model._predict, quiet=True) if own_rule else None
    if shortcut is not None:
        return Predictor(model.task, labels, quantity, fitted.array_outputs, shortcut.prepared, decide, feed)
    return Predictor(model.task, labels, quantity, model.outputs, feed, decide)


def _classifier(estimator: Any, method: str, feed: Feed) -> Predictor:
    if isinstance(estimator.classes_, list) and np.ndim(estimator.classes_[0]):
        raise InputError("The estimator predicts several targets. Pass a function that returns one of them.")
    labels, last = np.asarray(estimator.classes_).tolist(), last_step(estimator)[1]
    call = getattr(estimator, method)
    is_pairwise = method == "decision_function" and getattr(last, "decision_function_shape", "") == "ovo"
    if method == "predict" or is_pairwise:
        return Predictor("classification", labels, "probability", _one_hot(estimator.predict, labels), feed)
    if method == "decision_function":
        both = (lambda rows: np.outer(call(rows), [-1, 1])) if len(labels) == 2 else call
        return Predictor("classification", labels, "score", both, feed)
    own_rule = any(hasattr(last, name) for name in ("threshold", "best_threshold_", "support_vectors_"))
    decide = estimator.predict if own_rule else None
    return Predictor("classification", labels, "probability", call, feed, decide)


def _clusterer(estimator: Any, feed: Feed, sample: Callable[[int], np.ndarray]) -> Predictor:
    if hasattr(estimator, "predict_proba"):
        predictor = _inferred(estimator.predict_proba, feed, sample)
        return replace(predictor, task="clustering", quantity="membership")
    last = last_step(estimator)[1]
    centres = getattr(last, "cluster_centers_", None)
    labels = np.unique(last.labels_).tolist() if centres is None else list(range(len(centres)))
    return Predictor("clustering", labels, "membership", _one_hot(estimator.predict, labels), feed)


def _inferred(function: Callable[[Any], Any], feed: Feed, sample: Callable[[int], np.ndarray]) -> Predictor:
    """Tell from a function's answer whether it gives values, a column per class, or labels."""
    regression = Predictor("regression", [], "prediction", function, feed)
    answer = regression.ask(function, sample(64))
    array = np.asarray(answer)
    if array.ndim == 2 and array.shape[1] > 1:
        labels = answer.columns.tolist() if isinstance(answer, pd.DataFrame) else list(range(array.shape[1]))
        sums_to_one = array.dtype.kind in "biuf" and np.allclose(array.sum(axis=1), 1, atol=1e-4)
        quantity = "probability" if sums_to_one and array.min() >= 0 else "score"
        return Predictor("classification", labels, quantity, function, feed)
    if pd.api.types.infer_dtype(array.ravel()) not in ("string", "boolean"):
        return regression
    seen = np.array([False, True]) if array.dtype == bool else regression.ask(function, sample(2**14))
    labels = sorted(pd.Series(pd.unique(np.ravel(seen))).dropna().tolist(), key=str)
    return Predictor("classification", labels, "probability", _one_hot(function, labels), feed)


def _one_hot(predict: Callable[[Any], Any], labels: list[Any]) -> Callable[[Any], np.ndarray]:
    index = pd.Index(labels)
    return lambda rows: index.get_indexer(np.ravel(predict(rows)))[:, None] == np.arange(len(labels))
