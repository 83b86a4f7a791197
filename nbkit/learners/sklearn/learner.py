"""Fits a scikit-learn estimator on prepared rows, giving it labels, names and weights in a form that it takes."""

import copy
import functools
import pkgutil
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import has_fit_parameter

from nbkit.errors import InputError, as_input_error
from nbkit.learners.base import FitData, Learner, Params, PartReader, StagedFit, TreeCount
from nbkit.learners.fitted import Fitted, FittedConstant
from nbkit.learners.inspection import last_step, tags_of
from nbkit.learners.predictions import Rows
from nbkit.learners.problem import TASKS, Problem
from nbkit.learners.scaling import TargetScale, scaled, stored_scale
from nbkit.learners.sklearn import private
from nbkit.learners.sklearn.fitted import FLAGS, FittedEstimator, estimator_input
from nbkit.learners.sklearn.labels import refuse_settings_about_labels
from nbkit.learners.sklearn.votes import keep_votes

Truncate = Callable[[int], None]
_TREES = "(RandomForest|ExtraTrees?|DecisionTree)(Classifier|Regressor)"
_TASK_BY_TAG = {"classifier": "classification", "regressor": "regression", "clusterer": "clustering"}


class Form(NamedTuple):
    """How the same rows may differ between two estimators. The names are those of `FittedEstimator`."""

    nameless: bool
    speaks_labels: bool
    scale: TargetScale | None


def fit_whole(
    estimator: Any, source: Callable[[], tuple[Any, Any]], params: Mapping[str, Any], form: Form
) -> None:
    estimator.fit(*source(), **params)


@dataclass(frozen=True)
class Shortcuts:
    """What a fit may leave out because it will only be scored, and never kept.

    Attributes
    ----------
    fit
        Stands for `fit_whole`. It gets a function that gives X and y, and the `Form` that they have.
    only_predictions
        Whether no metric looks into the estimator.
    probabilities
        Whether a metric is likely to ask for probabilities.
    """

    fit: Callable[..., None] = fit_whole
    only_predictions: bool = False
    probabilities: bool = True


class TruncatedFit(StagedFit):
    """An estimator that was fitted whole, of whose trees ever more take part."""

    def __init__(self, truncate: Truncate, fitted: Any = None, data: Any = None) -> None:
        super().__init__(fitted, data)
        self._truncate = truncate

    def advance(self, rounds: int = 1) -> None:
        self.rounds += rounds
        self._truncate(self.rounds)


class EstimatorLearner(Learner):
    """A named learner, or with `given`, the user's own estimator.

    Attributes
    ----------
    classes, settings
        For each task, the dotted name of the estimator's class; and what differs from its defaults.
    one_thread
        Whether BLAS and OpenMP split its sums by the number of threads, which would change the last digits.
    decides
        Whether its classes come from its own ``predict``, and need not be the most likely ones.
    """

    kind = "estimator"
    classes: Mapping[str, str] = {}
    settings: Mapping[str, Params] = {}
    one_thread = decides = False
    fitted_class = FittedEstimator
    shortcuts = Shortcuts()

    def __init__(self, given: Any = None) -> None:
        self.given, self.tasks = given, tuple(self.classes)
        if given is not None:
            tag = getattr(tags_of(given), "estimator_type", "")
            task = "clustering" if tag == "density_estimator" else _TASK_BY_TAG.get(tag)
            self.name, self.tasks = type(given).__name__, (task,) if task else TASKS

    @staticmethod
    def owns(estimator: Any) -> bool:
        """Whether this adapter also takes the user's `estimator`. No library is loaded to tell."""
        return False

    def create(self, task: str) -> Any:
        if self.given is not None:
            return self.given
        return pkgutil.resolve_name(self.classes[task])(**self.settings.get(task, {}))

    def taking(self, shortcuts: Shortcuts) -> Self:
        """A copy whose fits take these shortcuts."""
        other = copy.copy(self)
        other.shortcuts = shortcuts
        return other

    def has_probabilities(self, estimator: Any) -> bool:
        # A stacking estimator shows no methods until it is fitted, but its class does.
        shown = estimator if hasattr(estimator, "predict") else type(estimator)
        return self.given is None or hasattr(shown, "predict_proba")

    def shared_count(self, estimator: Any, rows: int) -> TreeCount | None:
        if not (names := _ensemble_names(estimator)):
            return None
        depends_on_count = private.stops_itself(estimator, rows) or getattr(estimator, "oob_score", None)
        return None if depends_on_count else TreeCount(names[0], getattr(estimator, names[0]))

    def frees_gil(self, estimator: Any) -> bool:
        # A criterion or a kernel that is no name, or a function for the out-of-bag score, is the user's code.
        if is_library_class(estimator, _TREES):
            return isinstance(estimator.criterion, str) and not callable(vars(estimator).get("oob_score"))
        # libsvm has one random generator for the whole process, and draws from it only for its probabilities.
        is_svm = is_library_class(estimator, "(Nu)?SV[CR]")
        return is_svm and isinstance(estimator.kernel, str) and vars(estimator).get("probability") is not True

    def truncated_count(self, estimator: Any, rows: int) -> TreeCount | None:
        """Its `shared_count`, if `truncation` can cut what the estimator's own ``fit`` has grown."""
        return self.shared_count(estimator, rows)

    def truncation(self, estimator: Any) -> Truncate:
        """A function that makes a fitted estimator with a `shared_count` what it would be with fewer trees."""
        parameter, attribute = _ensemble_names(estimator)
        trees = getattr(estimator, attribute, [])  # A fold with a single class has had no fit.
        if self.shortcuts.only_predictions and hasattr(estimator, "bootstrap"):
            keep_votes(estimator)

        def truncate(count: int) -> None:
            vars(estimator).update({parameter: count, attribute: trees[:count]})
            if hasattr(estimator, "n_estimators_"):
                estimator.n_estimators_ = count

        return truncate

    def quick_fitting(self, estimator: Any) -> AbstractContextManager[None]:
        """A block in which the estimator's own ``fit`` skips work that changes no result."""
        is_forest = is_library_class(estimator, "(RandomForest|ExtraTrees)(Classifier|Regressor)")
        return private.trees_copied(estimator) if is_forest else nullcontext()

    def takes_codes(self, estimator: Any) -> bool:
        """Whether it needs classes numbered from 0 without a gap."""
        return False

    def refuses_names(self, estimator: Any) -> bool:
        """Whether some characters in a column's name make it fail."""
        return self.takes_codes(estimator)

    def check_problem(self, estimator: Any, problem: Problem) -> None:
        if problem.task == "classification" and self.takes_codes(estimator):
            refuse_settings_about_labels(estimator, problem)

    def check_weights(self, estimator: Any) -> None:
        _weight_argument(estimator, np.ones(1))

    def takes_scale(self, estimator: Any) -> bool:
        """Whether it is made of trees, with a loss that means the same when the target is moved."""
        is_trees = type(estimator).__module__.startswith(("sklearn.tree.", "sklearn.ensemble."))
        losses = {str(getattr(estimator, name, "")) for name in ("loss", "criterion")}
        return is_trees and not losses & {"poisson", "gamma"}

    def target_scale(self, estimator: Any, problem: Problem, truth: np.ndarray) -> TargetScale | None:
        return TargetScale.of(truth) if problem.task == "regression" and self.takes_scale(estimator) else None

    def scaled_params(self, estimator: Any, scale: TargetScale) -> dict[str, Any]:
        """Its parameters that are in the target's units, as they must be for the moved target."""
        power = 1 if getattr(estimator, "criterion", "") == "absolute_error" else 2
        given = {name: getattr(estimator, name, 0) for name in ("ccp_alpha", "min_impurity_decrease")}
        return {name: value / scale.unit**power for name, value in given.items() if value}

    def wrapped(self, estimator: Any, problem: Problem, truth: np.ndarray) -> Any:
        """The estimator inside whatever it lacks, such as probabilities."""
        return estimator

    def tidy(self, estimator: Any) -> None:
        """Take from a fitted estimator what it holds for each training row."""

    def start(self, estimator: Any, problem: Problem, data: FitData) -> StagedFit:
        fitted = self.fit(estimator, problem, data.training)
        return TruncatedFit(self.truncation(estimator), fitted, data)

    def fit(self, estimator: Any, problem: Problem, rows: Rows) -> Fitted:
        def fit(whole: Any, *arguments: Any) -> Any:
            with self.quick_fitting(whole):
                self.shortcuts.fit(whole, *arguments)
            return whole

        return self.fit_through(fit, estimator, problem, rows)

    def fit_through(self, fit: Callable[..., Any], estimator: Any, problem: Problem, rows: Rows) -> Fitted:
        """Put the rows in its form, for `fit`. That takes what `fit_whole` does, and returns what it fitted."""
        classifying, is_named = problem.task == "classification", self.given is None
        if is_named and classifying and rows.truth.min() == rows.truth.max():
            return FittedConstant.of(problem, rows.truth)
        self.check_problem(estimator, problem)
        if scale := self.target_scale(estimator, problem, rows.truth):
            estimator.set_params(**self.scaled_params(estimator, scale))
        weights = _weight_argument(estimator, rows.weights)
        nameless = self.refuses_names(estimator) and rows.preparer is not None
        speaks_labels = not (self.takes_codes(estimator) and classifying)
        estimator = self.wrapped(estimator, problem, rows.truth)
        y = _target(problem, scaled(rows.truth, scale), speaks_labels)
        threads = _thread_pools().limit(limits=1) if self.one_thread else nullcontext()
        form = Form(nameless, speaks_labels, scale)
        with threads, as_input_error(f"{self.name} could not be fitted"):
            estimator = fit(estimator, lambda: (estimator_input(rows.prepared, nameless), y), weights, form)
        if problem.task == "clustering":
            codes = np.arange(_cluster_count(estimator, estimator_input(rows.prepared, nameless)))
        else:
            codes = (
                _class_codes(estimator, problem, rows.truth, speaks_labels) if classifying else np.arange(0)
            )
        self.tidy(estimator)
        decides = not is_named or (classifying and self.decides)
        return self.fitted_class(problem, estimator, codes, speaks_labels, decides, nameless, scale)

    def open(self, state: dict[str, Any], problem: Problem, part: PartReader) -> Fitted:
        codes = np.array(state["codes"], dtype=np.intp)
        flags = {name: state[name] for name in FLAGS}
        return self.fitted_class(problem, part("learner"), codes, **flags, scale=stored_scale(state))


def is_library_class(estimator: Any, names: str) -> bool:
    """Whether its class is scikit-learn's own, with a name that matches the pattern `names`."""
    kind = type(estimator)
    return kind.__module__.startswith("sklearn.") and re.fullmatch(names, kind.__name__) is not None


def _ensemble_names(estimator: Any) -> tuple[str, ...]:
    kind = type(estimator)
    family = re.sub("(Classifier|Regressor)$", "", kind.__name__)
    return private.ENSEMBLES.get(family, ()) if kind.__module__.startswith("sklearn.ensemble.") else ()


def _target(problem: Problem, truth: np.ndarray, speaks_labels: bool) -> np.ndarray | None:
    if problem.task != "classification":
        return truth.copy() if problem.task == "regression" else None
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
    prefix, estimator = last_step(estimator)
    if not has_fit_parameter(estimator, "sample_weight"):
        raise InputError(f"{type(estimator).__name__} takes no sample weights. Use another learner, or none.")
    return {f"{prefix}sample_weight": weights.copy()}


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def by_task(path: str, classifier: str = "Classifier", regressor: str = "Regressor") -> dict[str, str]:
    """The two classes whose dotted names start with `path`."""
    return {"classification": path + classifier, "regression": path + regressor}
