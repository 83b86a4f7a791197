"""Finds the adapter for a learner's name, for the user's estimator, and for a stored model."""

from contextlib import AbstractContextManager
from functools import cached_property
from typing import Any

from sklearn.pipeline import Pipeline

from nbkit.annotations import Estimator
from nbkit.errors import InputError, MissingPackageError, unknown
from nbkit.learners.base import Learner, Params, PartReader, TreeCount
from nbkit.learners.bayes import Bayes
from nbkit.learners.catboost.learner import CatBoost
from nbkit.learners.contributions import Contributions, linear_contributions
from nbkit.learners.fitted import Fitted, FittedConstant
from nbkit.learners.inspection import last_step, nested_settings, tags_of, with_last_step
from nbkit.learners.lightgbm.learner import LightGBM
from nbkit.learners.problem import Problem
from nbkit.learners.scaling import TargetScale
from nbkit.learners.sklearn.growth import GrowingLearner, Growth
from nbkit.learners.sklearn.hist import Hist
from nbkit.learners.sklearn.learner import EstimatorLearner, Truncate, is_library_class
from nbkit.learners.sklearn.named import ExtraTrees, Forest, KMeans, Linear, NeuralNetwork, SupportVectors
from nbkit.learners.splines import Splines
from nbkit.learners.xgboost.learner import XGBoost

DEFAULT_LEARNER, DEFAULT_CLUSTERER = XGBoost.name, KMeans.name
# The adapters that also take their library's own objects: as the learner, inside other estimators, and in files.
LIBRARIES = (XGBoost, LightGBM, CatBoost)
_OWNERS: tuple[type[GrowingLearner], ...] = (*LIBRARIES, Hist, ExtraTrees)
_NAMED: tuple[type[Learner], ...] = (
    *_OWNERS,
    Linear,
    Forest,
    NeuralNetwork,
    SupportVectors,
    Splines,
    Bayes,
    KMeans,
)
LEARNERS: dict[str, Learner] = {each.name: each() for each in _NAMED}
# Steps that draw nothing at random and run none of the user's code.
_PLAIN_STEPS = "(Standard|MinMax|MaxAbs|Robust)Scaler|Normalizer"
LearnerLike = str | Estimator | Learner


class UserEstimator(GrowingLearner):
    """The user's own estimator. Its last step and its parts may belong to other adapters."""

    def __init__(self, given: Any) -> None:
        super().__init__(given)
        prefix, _, owner = _last(given)
        self.aliases = {prefix + name: prefix + usual for name, usual in owner.aliases.items()}
        self.rate_parameter = owner.rate_parameter and prefix + owner.rate_parameter

    @cached_property
    def other_params(self) -> tuple[str, ...]:  # type: ignore[override]
        parts = self.given.get_params(deep=True).items()
        return tuple(f"{path}__{name}" for path, part in parts for name in _owner(part).other_params)

    def create(self, task: str) -> Any:
        _, last, owner = _last(self.given)
        return with_last_step(self.given, type(owner)(last).create(task)) if owner.owns(last) else self.given

    def configure(self, estimator: Any, given: Params, seed: int, threads: int | None) -> None:
        prefix, last, owner = _last(estimator)
        if owner.growth(last):
            own = {name.removeprefix(prefix): v for name, v in given.items() if name.startswith(prefix)}
            type(owner)(last).configure(last, own, seed, threads)
        super().configure(estimator, given, seed, threads)

    def libraries(self) -> list[str]:
        return [name for part in nested_settings(self.given) for name in _owner(part).libraries()]

    def prepares_itself(self) -> bool:
        names = {type(part).__name__ for part in nested_settings(self.given)}
        return isinstance(self.given, Pipeline) or bool(names & {"ColumnTransformer", "Preparer"})

    def preparation(self, estimator: Any) -> dict[str, Any]:
        counts_only = (tags := tags_of(estimator)) is not None and tags.input_tags.positive_only
        return {"scale": not counts_only, "encode": "onehot"}

    def takes_codes(self, estimator: Any) -> bool:
        return any(_owner(part).takes_codes(part) for part in nested_settings(estimator))

    def refuses_names(self, estimator: Any) -> bool:
        return any(_owner(part).refuses_names(part) for part in nested_settings(estimator))

    def takes_scale(self, estimator: Any) -> bool:
        predictors = _predictors(estimator).values()
        return bool(predictors) and all(_owner(part).takes_scale(part) for part in predictors)

    def scaled_params(self, estimator: Any, scale: TargetScale) -> dict[str, Any]:
        return {
            prefix + name: value
            for prefix, part in _predictors(estimator).items()
            for name, value in _owner(part).scaled_params(part, scale).items()
        }

    def rounds(self, estimator: Any) -> TreeCount | None:
        prefix, last, owner = _last(estimator)
        can_replay = self.growth(estimator) and owner.rounds_are_final(last)
        return _prefixed(prefix, owner.rounds(last)) if can_replay else None

    def growth(self, estimator: Any) -> type[Growth] | None:
        _, last, owner = _last(estimator)
        return owner.growth(last)

    def shared_count(self, estimator: Any, rows: int) -> TreeCount | None:
        prefix, last, owner = _last(estimator)
        if self.growth(estimator) and not self.rounds(estimator):
            return None
        return _prefixed(prefix, owner.shared_count(last, rows))

    def truncated_count(self, estimator: Any, rows: int) -> TreeCount | None:
        prefix, last, owner = _last(estimator)
        count = owner.truncated_count(last, rows)
        return count and TreeCount(prefix + count.parameter, count.value)

    def default_metric(self, estimator: Any) -> str | None:
        _, last, owner = _last(estimator)
        return owner.default_metric(last)

    def metric_name(self, name: str, estimator: Any) -> str:
        _, last, owner = _last(estimator)
        return owner.metric_name(name, last)

    def own_monitoring(self, estimator: Any) -> tuple[Any, Any]:
        _, last, owner = _last(estimator)
        metrics, patience = owner.own_monitoring(last)
        return (metrics, patience) if patience and self.rounds(estimator) else (None, None)

    def frees_gil(self, estimator: Any) -> bool:
        if type(estimator) is not Pipeline:
            return super().frees_gil(estimator)
        *first, last = (step for _, step in estimator.steps)
        is_plain = all(
            step in (None, "passthrough") or is_library_class(step, _PLAIN_STEPS) for step in first
        )
        return is_plain and estimator.memory is None and _owner(last).frees_gil(last)

    def truncation(self, estimator: Any) -> Truncate:
        last = last_step(estimator, exact=True)[1]
        return _owner(last).taking(self.shortcuts).truncation(last)

    def quick_fitting(self, estimator: Any) -> AbstractContextManager[None]:
        return _owner(last := last_step(estimator, exact=True)[1]).quick_fitting(last)


def register(learner: Learner) -> None:
    """Make a learner known by its name, to ``learner=`` and to `load_model`."""
    LEARNERS[learner.name] = learner


def learner_for(learner: Any) -> Learner:
    """The adapter for a ``learner=`` argument. Anything that is no learner is an error."""
    if isinstance(learner, Learner):
        return learner
    if isinstance(learner, str):
        if learner not in LEARNERS:
            raise unknown("learner", learner, LEARNERS)
        return LEARNERS[learner]
    if isinstance(learner, type):
        raise InputError(f"The learner is a class. Pass an instance of it: {learner.__name__}().")
    name = type(learner).__name__
    if missing := [
        method for method in ("get_params", "fit", "predict") if not hasattr(type(learner), method)
    ]:
        raise InputError(
            f"The learner {name} has no {missing[0]} method. Pass a scikit-learn estimator "
            f"that can predict new rows, or one of {', '.join(LEARNERS)}."
        )
    if getattr(tags_of(learner), "estimator_type", "") == "outlier_detector":
        raise InputError(
            f"{name} finds outliers, which is none of nbkit's tasks. Pass a classifier, regressor or clusterer."
        )
    return adapter_of(learner)


def adapter_of(estimator: Any) -> EstimatorLearner:
    """The adapter for the user's estimator, which is not checked."""
    return next((each for each in _OWNERS if each.owns(estimator)), UserEstimator)(estimator)


def _predictors(estimator: Any) -> dict[str, Any]:
    """The estimators in it that learn the target, by the prefix of their parameters."""
    found = {"": estimator} | {f"{name}__": part for name, part in estimator.get_params(deep=True).items()}
    return {
        prefix: part
        for prefix, part in found.items()
        if hasattr(type(part), "predict") and not isinstance(part, Pipeline)
    }


def _owner(part: Any) -> GrowingLearner:
    return next((each for each in _OWNERS if each.owns(part)), GrowingLearner)()


def _last(estimator: Any) -> tuple[str, Any, GrowingLearner]:
    """The prefix of the last step's parameters, that step, and its adapter."""
    prefix, last = last_step(estimator, exact=True)
    return prefix, last, _owner(last)


def _prefixed(prefix: str, count: TreeCount | None) -> TreeCount | None:
    return count and count._replace(parameter=prefix + count.parameter)


def is_library_object(value: Any) -> bool:
    """Whether its class is scikit-learn's or a booster's, and so keeps to their conventions."""
    return type(value).__module__.partition(".")[0] in ("sklearn", *(each.name for each in LIBRARIES))


def estimator_contributions(estimator: Any, rows: Any) -> Contributions | None:
    """The exact contributions of a fitted linear model or booster that is no part of a `Model`."""
    own = (each.native_contributions(estimator, rows) for each in LIBRARIES)
    return next(filter(None, own), None) or linear_contributions(estimator, rows)


def open_fitted(state: dict[str, Any], problem: Problem, part: PartReader) -> Fitted:
    """Undo `Fitted.to_state`."""
    if state["kind"] == "constant":
        return FittedConstant(problem, state["answer"])
    for learner in LEARNERS.values():
        if learner.kind == state["kind"]:
            return learner.open(state, problem, part)
    raise MissingPackageError(f"no learner of the kind {state['kind']!r} is registered. Register it first")
