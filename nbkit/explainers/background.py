"""The training distributions that an explainer draws from, and the samples that it has scored."""

from collections.abc import Collection, Hashable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from nbkit.data.columns.distributions import Distributions
from nbkit.data.frames import as_pandas, require_column, require_columns, require_frame
from nbkit.data.levels.encoding import Encoding
from nbkit.data.levels.sampling import draw_samples
from nbkit.errors import InputError, counted
from nbkit.explainers.lime.neighbourhood import Neighbourhood
from nbkit.explainers.lime.rarity import Rarity
from nbkit.explainers.predictors import Predictor, estimator_in, model_predictor, predictor_for
from nbkit.explainers.shapley.reference import ReferenceRows
from nbkit.explainers.shortcut import Shortcut, plan_of_booster
from nbkit.explainers.words import text_positions
from nbkit.fingerprints import Unfingerprintable, fingerprint
from nbkit.learners.registry import is_library_object
from nbkit.models.model import Model

_KEPT = 2


class Background:
    """All that an explainer has besides the model. With `takes_array`, the model is not given frames.

    `table` has the rows that were given as ``data=``, until the explainer is saved.
    """

    def __init__(
        self, distributions: Distributions, takes_array: bool = False, table: pd.DataFrame | None = None
    ) -> None:
        self.encoding = Encoding(distributions)
        self.takes_array, self.table = takes_array, table
        self._shortcut: Shortcut | None = None
        self._rarity: Rarity | None = None
        self._scored: dict[str, dict[tuple[int, int], Any]] = {"lime": {}, "shapley": {}}

    def predictor(self, model: Any) -> Predictor:
        """Connect a model, as it is now, to the encoding."""
        columns = self.encoding.columns
        feed = self.encoding.array if self.takes_array else self.encoding.frame
        if not isinstance(model, Model):
            return predictor_for(model, feed, lambda count: draw_samples(columns, count, 0)[0])
        plan = plan_of_booster(model)
        if plan is not getattr(self._shortcut, "plan", None):
            self._shortcut = None if plan is None else Shortcut(columns, plan)
        return model_predictor(model, feed, self._shortcut)

    def rarity(self, model: Any) -> Rarity:
        """Return what knows the rare levels, and the columns that `model` takes as text."""
        if self._rarity is None:
            self._rarity = Rarity(self.encoding, text_positions(model, self.encoding))
        return self._rarity

    def kept(self, method: str, samples: int, seed: int) -> Any:
        """Return the `Neighbourhood` or the `ReferenceRows` that was scored with these settings, if any."""
        return self._scored[method].get((samples, seed))

    def score(self, method: str, predictor: Predictor, samples: int, seed: int) -> Any:
        """Score the samples that a method needs, and keep them in place of its oldest."""
        scored = (
            Neighbourhood(self.encoding, predictor, samples, seed)
            if method == "lime"
            else ReferenceRows(self.encoding, predictor, self.table, samples, seed)
        )
        self._scored[method] = dict([*self._scored[method].items(), ((samples, seed), scored)][-_KEPT:])
        return scored


# A cache by model, so that repeated calls of `explain` reuse the scored samples. An entry dies with its model.
_OF_MODELS: WeakKeyDictionary[Model, tuple[object, Background]] = WeakKeyDictionary()


def background_for(model: Any, data: Any, categorical: Collection[Hashable]) -> Background:
    """Summarize `data`, or take the distributions that an nbkit model has stored."""
    data = as_pandas(data)
    if isinstance(model, Model):
        if data is not None:
            require_columns(require_frame(data), model.features, "data")
            table = data[list(model.features)]
            table = table if model.preparer is None else model.preparer.with_numbers(table)
            return Background(_summarized(table, categorical), table=table)
        if len(categorical):
            raise InputError("categorical= describes the columns of data=. Pass both, or neither.")
        state, known = _state_of(model), _OF_MODELS.get(model)
        if known is None or known[0] != state:
            known = _OF_MODELS[model] = state, Background(model.distributions)
        return known[1]
    _require_fitted(estimator := estimator_in(model))
    if data is None:
        raise InputError(
            "Only an nbkit Model knows its training columns. For an estimator or a function, pass the "
            "training rows, without the target, as data=."
        )
    table, takes_array = _model_columns(estimator, data)
    if isinstance(data, np.ndarray):
        categorical = [table.columns[c] if c in range(table.shape[1]) else c for c in _listed(categorical)]
    return Background(_summarized(table, categorical), takes_array, table)


def _require_fitted(model: Any) -> None:
    """Refuse an estimator that was never fitted."""
    if hasattr(model, "__sklearn_tags__") and hasattr(model, "fit"):
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            check_is_fitted(model)
        except NotFittedError as error:
            if is_library_object(model):  # Other libraries may mark a fitted estimator differently.
                raise InputError(f"The {type(model).__name__} is not fitted. Call its fit first.") from error


def _state_of(model: Model) -> object:
    """Return something that is equal in two calls only if the model has not changed between them."""
    estimator, imputer = model.estimator, getattr(model.preparer, "imputer_", None)
    parts = model.fitted, model.preparer, estimator, model.distributions
    learner = model.fitted.revision
    try:
        content = learner if isinstance(learner, int) and imputer is None else fingerprint((learner, imputer))
    except Unfingerprintable:
        return object()
    # Holding the parts keeps their ids from being reused.
    return [id(part) for part in parts], content, parts


def _model_columns(estimator: Any, data: Any) -> tuple[pd.DataFrame, bool]:
    """Return the columns of `data` that the estimator or function takes, and whether it takes an array."""
    names = getattr(estimator, "feature_names_in_", None)
    names = getattr(estimator, "feature_names", None) if names is None else np.asarray(names).tolist()
    width = getattr(estimator, "n_features_in_", None)
    is_array = isinstance(data, np.ndarray) and data.ndim == 2
    table = require_frame(pd.DataFrame(data).add_prefix("x") if is_array else data)
    if names is not None and not is_array:
        by_text = {str(name): name for name in table.columns}  # XGBoost turns names into text.
        names = [by_text.get(name, name) for name in names]
        require_columns(table, names, "data")
        return table[names], False
    if width is not None and width != table.shape[1]:
        raise InputError(
            f"The estimator takes {counted(width, 'column')}, but data has {table.shape[1]:,}. "
            "Pass the training rows without the target."
        )
    if names is not None:
        return table.set_axis(names, axis=1), False
    return table, is_array or (width is not None and all(isinstance(name, str) for name in table.columns))


def _summarized(table: pd.DataFrame, categorical: Collection[Hashable]) -> Distributions:
    for name in _listed(categorical):
        require_column(table, name, "categorical column")
    return Distributions.from_frame(table, categorical=_listed(categorical), keep_unique=True)


def _listed(names: Any) -> list[Any]:
    return list(names) if pd.api.types.is_list_like(names) else [names]
