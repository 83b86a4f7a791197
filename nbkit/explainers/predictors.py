"""One way to ask an nbkit model, a fitted estimator or a function for its outputs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import InputError, NbkitError, counted, unknown
from nbkit.explainers import conditions
from nbkit.explainers.wording import Subject
from nbkit.models.fitted import prepared_quietly
from nbkit.models.model import Model

_METHODS = ("predict_proba", "decision_function", "predict")


@dataclass(frozen=True)
class Predictor:
    """A model's outputs: a column per class or cluster in `labels`, or one column for regression."""

    task: str
    labels: list[Any]
    quantity: str  # What an output is: "probability", "score", "membership", or the name of the target.
    call: Callable[[Any], Any]
    takes_array: bool = False
    decide: Callable[[Any], Any] | None = None  # Set if the predicted class may not be the likeliest one.

    @property
    def subject(self) -> Subject:
        """The outputs, described without the model."""
        return Subject(self.task, self.labels, self.quantity)

    def position_of(self, label: Any) -> int:
        """Find a class or cluster among `labels`, by its value or else by its text."""
        if not self.labels:
            raise InputError(
                f"label={label!r} picks a class, but this model predicts a number. Leave it out."
            )
        if not pd.api.types.is_hashable(label):
            raise InputError(
                "label must be one class. Call again for another: the samples are not scored twice."
            )
        if label in self.labels:
            return self.labels.index(label)
        if str(label) in (texts := [str(known) for known in self.labels]):
            return texts.index(str(label))
        raise unknown("label", label, self.labels)

    def outputs(self, frame: pd.DataFrame) -> np.ndarray:
        """Score the rows of `frame`."""
        answer = self.ask(self.call, frame)
        shape = len(frame), max(len(self.labels), 1)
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

    def predicted(self, frame: pd.DataFrame, outputs: np.ndarray) -> np.ndarray:
        """Return the position among `labels` of each row's predicted class."""
        if self.decide is None:
            return outputs.argmax(axis=1)
        return pd.Index(self.labels).get_indexer(np.ravel(self.ask(self.decide, frame)))

    def ask(self, method: Callable[[Any], Any], frame: pd.DataFrame) -> Any:
        """Call `method` on the rows, in the form that the model was fitted on."""
        try:
            return method(frame.to_numpy(copy=True) if self.takes_array else frame.copy(deep=False))
        except (NbkitError, MemoryError):
            raise
        except Exception as error:
            reason = str(error).partition("\n")[0]
            raise InputError(
                f"The model could not score the rows ({type(error).__name__}: {reason}). "
                "The rows and data= must hold the raw columns that the model takes."
            ) from error


def estimator_in(model: Any) -> Any:
    """Return the fitted estimator that `model` is, or is a method of. For a plain function, return None."""
    owner = getattr(model, "__self__", None)
    if getattr(model, "__name__", None) in _METHODS and hasattr(owner, "fit"):
        model = owner
    if isinstance(model, type) or not (callable(model) or any(hasattr(model, name) for name in _METHODS)):
        cause = "cannot score new rows" if hasattr(model, "fit") else "is none of those"
        kind = f"the class {model.__name__}" if isinstance(model, type) else f"a {type(model).__name__}"
        fix = " Pass its .best_model." if hasattr(type(model), "best_model") else ""
        raise InputError(f"Explain an nbkit Model, a fitted estimator or a function: {kind} {cause}.{fix}")
    if hasattr(model, "__sklearn_tags__") and hasattr(model, "fit"):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(model)
        except NotFittedError as error:
            if type(model).__module__.startswith(("sklearn.", "xgboost.")):  # Others may mark it otherwise.
                raise InputError(f"The {type(model).__name__} is not fitted. Call its fit first.") from error
    return model if any(hasattr(model, name) for name in _METHODS) else None


def predictor_for(model: Any, takes_array: bool, sample: Callable[[int], pd.DataFrame]) -> Predictor:
    """Find out what a model outputs. ``sample(n)`` gives rows to try it on."""
    if isinstance(model, Model):
        return _nbkit_model(model)
    estimator = estimator_in(model)
    if estimator is None:
        return _tried(model, takes_array, sample)
    if hasattr(estimator, "inplace_predict"):  # The predict of an XGBoost Booster takes no frame.
        return _tried(estimator.inplace_predict, takes_array, sample)
    method = model.__name__ if estimator is not model else next(m for m in _METHODS if hasattr(model, m))
    if hasattr(estimator, "classes_"):
        return _classifier(estimator, method, takes_array)
    last = _last_step(estimator)
    kind = last.__sklearn_tags__().estimator_type if hasattr(last, "__sklearn_tags__") else None
    if kind == "regressor":
        return Predictor("regression", [], "prediction", estimator.predict, takes_array)
    if kind in ("clusterer", "density_estimator") or hasattr(last, "cluster_centers_"):
        return _clusterer(estimator, takes_array, sample)
    return _tried(getattr(estimator, method), takes_array, sample)


def _nbkit_model(model: Model) -> Predictor:
    def decide(rows: pd.DataFrame) -> Any:
        return model.problem.decode(
            np.asarray(model.fitted.decisions(prepared_quietly(model.preparer, rows)))
        )

    if model.task == "regression":
        return Predictor(model.task, [], f"predicted {conditions.title(model.target)}", model.outputs)
    quantity = "membership" if model.task == "clustering" else "probability"
    own_rule = getattr(model.fitted, "decides", False)
    return Predictor(model.task, model.labels, quantity, model.outputs, decide=decide if own_rule else None)


def _classifier(estimator: Any, method: str, takes_array: bool) -> Predictor:
    if isinstance(estimator.classes_, list) and np.ndim(estimator.classes_[0]):
        raise InputError("The estimator predicts several targets. Pass a function that returns one of them.")
    labels, last = np.asarray(estimator.classes_).tolist(), _last_step(estimator)
    call = getattr(estimator, method)
    if method == "predict" or (
        method == "decision_function" and getattr(last, "decision_function_shape", "") == "ovo"
    ):
        return Predictor(
            "classification", labels, "probability", _one_hot(estimator.predict, labels), takes_array
        )
    if method == "decision_function":
        both = (lambda rows: np.outer(call(rows), [-1, 1])) if len(labels) == 2 else call
        return Predictor("classification", labels, "score", both, takes_array)
    own_rule = any(hasattr(last, name) for name in ("threshold", "best_threshold_", "support_vectors_"))
    decide = estimator.predict if own_rule else None
    return Predictor("classification", labels, "probability", call, takes_array, decide)


def _clusterer(estimator: Any, takes_array: bool, sample: Callable[[int], pd.DataFrame]) -> Predictor:
    if hasattr(estimator, "predict_proba"):
        return replace(
            _tried(estimator.predict_proba, takes_array, sample), task="clustering", quantity="membership"
        )
    last = _last_step(estimator)
    centres = getattr(last, "cluster_centers_", None)
    labels = np.unique(last.labels_).tolist() if centres is None else list(range(len(centres)))
    return Predictor("clustering", labels, "membership", _one_hot(estimator.predict, labels), takes_array)


def _tried(
    function: Callable[[Any], Any], takes_array: bool, sample: Callable[[int], pd.DataFrame]
) -> Predictor:
    """Tell from a function's answer whether it gives values, a column per class, or labels."""
    regression = Predictor("regression", [], "prediction", function, takes_array)
    answer = regression.ask(function, sample(64))
    array = np.asarray(answer)
    if array.ndim == 2 and array.shape[1] > 1:
        labels = answer.columns.tolist() if isinstance(answer, pd.DataFrame) else list(range(array.shape[1]))
        shares = (
            array.dtype.kind in "biuf" and array.min() >= 0 and np.allclose(array.sum(axis=1), 1, atol=1e-4)
        )
        return Predictor(
            "classification", labels, "probability" if shares else "score", function, takes_array
        )
    if pd.api.types.infer_dtype(array.ravel()) not in ("string", "boolean"):
        return regression
    seen = (
        [False, True] if array.dtype == bool else pd.unique(np.ravel(regression.ask(function, sample(2**14))))
    )
    labels = sorted(pd.Series(seen).dropna().tolist(), key=str)
    return Predictor("classification", labels, "probability", _one_hot(function, labels), takes_array)


def _one_hot(predict: Callable[[Any], Any], labels: list[Any]) -> Callable[[Any], np.ndarray]:
    index = pd.Index(labels)
    return lambda rows: index.get_indexer(np.ravel(predict(rows)))[:, None] == np.arange(len(labels))


def _last_step(estimator: Any) -> Any:
    if hasattr(estimator, "best_estimator_"):
        return _last_step(estimator.best_estimator_)
    return _last_step(estimator.steps[-1][1]) if hasattr(estimator, "steps") else estimator
