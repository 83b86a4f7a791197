"""A `Model` as a scikit-learn estimator, whose parameters say how to train such a model again."""

import pkgutil
from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, RegressorMixin, clone
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from nbkit.data.frames import numbered, require_frame
from nbkit.data.joining import with_target_column
from nbkit.data.splitting.split import split
from nbkit.errors import InputError, counted, listing
from nbkit.learners.fitted import Fitted
from nbkit.learners.registry import LEARNERS, LIBRARIES, learner_for
from nbkit.models.decisions.adjusted import Adjusted
from nbkit.models.ensemble import BLEND, Blend, Member
from nbkit.models.history import History
from nbkit.models.inputs import feature_columns
from nbkit.models.model import Model
from nbkit.models.training.recipe import PREPARE
from nbkit.models.training.train import train
from nbkit.preparation.preparer import Preparer

_WEIGHT = "(sample weight)"


class ModelEstimator(BaseEstimator):
    """Trains with `train`, on raw frames. `Model.to_sklearn` gives one that is fitted already.

    Parameters
    ----------
    learner, params, prepare, seed : default None, None, None and 0
        As for `train`.
    members : list of dicts, default None
        For a blend, each member's ``weight``, ``learner``, ``params`` and ``prepare``, in place of the above.
    columns : list, default None
        The features, which `X` must have. ``None`` takes all of its columns.
    positive : label, default None
        The class that `threshold` is about. ``None`` takes the last of two sorted labels.
    threshold : float, default None
        The least probability at which it predicts `positive`. ``None`` predicts the most likely class.
    calibrate : bool, default False
        Hold out a fifth of the rows, and calibrate the probabilities on them.

    Attributes
    ----------
    model_ : Model
    """

    _task: str

    def __init__(
        self,
        learner: Any = None,
        params: dict[str, Any] | None = None,
        prepare: Any = None,
        seed: int = 0,
        members: list[dict[str, Any]] | None = None,
        columns: list[Hashable] | None = None,
        positive: Hashable = None,
        threshold: float | None = None,
        calibrate: bool = False,
    ) -> None:
        self.learner, self.params, self.prepare, self.seed = learner, params, prepare, seed
        self.members, self.columns = members, columns
        self.positive, self.threshold, self.calibrate = positive, threshold, calibrate

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Train a new model. Rows are matched by position, and taken to be independent."""
        table, target, weight = self._frame(X, self.columns).reset_index(drop=True), None, None
        table.attrs = {}
        if self._task != "clustering":
            if y is None:
                raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
            y = y.reset_index(drop=True) if isinstance(y, pd.Series | pd.DataFrame) else y
            table, target = with_target_column(table, y)
        if sample_weight is not None:
            table, weight = table.copy(deep=False), _WEIGHT
            table.insert(table.shape[1], _WEIGHT, np.asarray(sample_weight))
        held_out = None
        if self.calibrate:
            table, held_out = split(table, target, seed=self.seed, time=False, groups=False)
        model = self._trained(table, target, weight)
        model = model if held_out is None else model.calibrated(held_out, sample_weight=weight)
        return self._adopt(model if self.threshold is None else model.with_threshold(self.threshold))

    def predict(self, X: Any) -> np.ndarray:
        """A label, a value or a cluster for each raw row."""
        return self._fitted().predict(self._rows(X)).to_numpy(copy=True)

    def _trained(self, table: pd.DataFrame, target: Hashable, weight: Any) -> Model:
        positive = self.positive
        if positive is not None and positive not in set(table[target]):
            if self.threshold is not None:
                raise InputError(f"The threshold is for {listing([positive])}, which y lacks. Set positive=.")
            positive = None  # An ensemble has numbered the classes.
        shared = {"task": self._task, "positive": positive, "seed": self.seed, "sample_weight": weight}
        recipes = self.members or [{"learner": self.learner, "params": self.params, "prepare": self.prepare}]
        models = [
            train(table, target, **_arguments(each), **shared, time=False, groups=False) for each in recipes
        ]
        if not self.members:
            return models[0]
        members = [
            Member(model.learner, model.params, recipe["weight"], model.fitted, model.preparer)
            for model, recipe in zip(models, self.members, strict=True)
        ]
        blend = Blend.of(members, [name for name in table if name not in (target, weight)])
        return _as_blend(models, blend)

    def _adopt(self, model: Model) -> Self:
        self.model_, names = model, self.columns or model._columns
        self.n_features_in_ = len(names)
        self.__dict__.pop("feature_names_in_", None)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _fitted(self) -> Model:
        check_is_fitted(self, "model_")
        return self.model_

    def _rows(self, X: Any) -> Any:
        is_array = isinstance(X, np.ndarray | list)
        return self._frame(X, self.columns or self._fitted()._columns) if is_array else X

    @staticmethod
    def _frame(X: Any, columns: list[Hashable] | None) -> pd.DataFrame:
        if not isinstance(X, np.ndarray | list):
            return require_frame(X) if columns is None else feature_columns(require_frame(X), columns)
        frame = numbered(np.array(X, dtype=object) if isinstance(X, list) else X)
        if columns is None or frame.shape[1] == len(columns):
            return frame if columns is None else frame.set_axis(columns, axis=1)
        raise InputError(f"X has {counted(frame.shape[1], 'column')}, but the model takes {len(columns):,}.")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


class ModelClassifier(ClassifierMixin, ModelEstimator):
    """Its `classes_` are sorted, as scikit-learn's metrics expect, whichever of them is the positive one."""

    _task = "classification"

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted().problem.decode(self._order())

    def _order(self) -> np.ndarray:
        labels = self._fitted().labels
        return np.array(sorted(range(len(labels)), key=lambda at: (isinstance(labels[at], str), labels[at])))

    def _has_probabilities(self) -> bool:
        if hasattr(self, "model_"):
            return self.model_.fitted.has_probabilities
        return self.calibrate or not hasattr(self.learner, "fit") or hasattr(self.learner, "predict_proba")

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each raw row's probabilities, in the order of `classes_`."""
        return self._fitted().predict_proba(self._rows(X)).to_numpy()[:, self._order()]


class ModelRegressor(RegressorMixin, ModelEstimator):
    _task = "regression"


class ModelClusterer(ClusterMixin, ModelEstimator):
    _task = "clustering"

    def fit_predict(self, X: Any, y: None = None, **options: Any) -> np.ndarray:
        return self.fit(X, **options).predict(X)


def estimator_of(model: Model) -> ModelEstimator:
    """The estimator that is fitted as `model` is."""
    own = Adjusted.of(model.fitted)
    if model.blend:
        members = [
            {"weight": each.weight, **_recipe(each.learner, each.params, each.fitted, each.preparer)}
            for each in model.blend.members
        ]
        recipe: dict[str, Any] = {"members": members}
    else:
        params = model.estimator_params | model.params
        recipe = _recipe(model.learner, params, own.learned, model.preparer, model.best_round)
    # An array has all the columns of training, also those that the model has no use for.
    is_array = model._columns == list(numbered(np.zeros((0, len(model._columns)))))
    kind = next(
        each for each in (ModelClassifier, ModelRegressor, ModelClusterer) if each._task == model.task
    )
    return kind(
        **recipe,
        seed=model.seed,
        columns=model._columns if is_array else model.features,
        positive=model.problem.positive,
        threshold=model.threshold,
        calibrate=own.calibration is not None,
    )._adopt(model)


def _recipe(
    name: str, params: dict[str, Any], fitted: Fitted, preparer: Preparer | None, rounds: int | None = None
) -> dict[str, Any]:
    """The arguments for `train`. `params` are plain data, in which an object is only described."""
    native, task = fitted.native, fitted.problem.task
    objects = native.get_params() if hasattr(native, "get_params") else {}
    prepare = False if preparer is None else clone(preparer)
    if name not in LEARNERS and objects:
        return {"learner": clone(native), "params": None, "prepare": prepare}
    params = {
        key: objects[key] if key in objects and not _is_simple(value) else _with_tuples(value)
        for key, value in params.items()
        if not key.startswith(PREPARE)
    }
    # A booster's estimator leaves only its trees behind.
    paths = (each.classes.get(task, "") for each in LIBRARIES)
    path = next((each for each in paths if each.endswith(f".{name}")), None)
    learner = pkgutil.resolve_name(path)() if path else name
    if rounds:
        adapter = learner_for(learner)
        usual = {key: adapter.aliases.get(key, key) for key in params}
        spent = [
            key for key in params if usual[key] == adapter.round_parameter or "early_stopping_round" in key
        ]
        params = {key: params[key] for key in params if key not in spent} | {
            str(adapter.round_parameter): rounds
        }
    return {"learner": learner, "params": params, "prepare": prepare}


def _is_simple(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and value.isidentifier())


def _with_tuples(value: Any) -> Any:
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value


def _arguments(recipe: dict[str, Any]) -> dict[str, Any]:
    for name, value in (recipe["params"] or {}).items():
        if isinstance(value, str) and value.startswith("<"):
            raise InputError(
                f"The model knows its parameter {name!r} only as {value}, so it cannot be trained again. "
                "Give it with set_params(params=...)."
            )
    return {name: recipe[name] for name in ("learner", "params", "prepare")}


def _as_blend(models: list[Model], blend: Blend) -> Model:
    """The members' models have summarized the columns already."""
    schema = {name: dtype for model in models for name, dtype in model.schema.items()}
    known = {column.name: column for model in models for column in model.distributions.columns}
    return replace(
        models[0],
        fitted=blend,
        preparer=None,
        learner=BLEND,
        schema={name: schema[name] for name in blend.features},
        distributions=replace(models[0].distributions, columns=[known[name] for name in blend.features]),
        params={},
        estimator_params={},
        scores={},
        history=History(),
        known_importance=None,
        output_summary=None,
    )
