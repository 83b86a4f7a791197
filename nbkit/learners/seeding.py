"""Seeds whatever draws random numbers inside an estimator, so that each fit repeats."""

import inspect
from collections.abc import Iterator
from functools import partial
from types import FunctionType
from typing import Any

from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.preprocessing import TargetEncoder

from nbkit.learners.inspection import tags_of


def seed_unseeded(estimator: Any, seed: int) -> None:
    """Give `seed` to each estimator, splitter or function of scikit-learn in `estimator` that has none."""
    for part, settings in list(_with_settings(estimator)):
        draws = hasattr(part, "get_params") or getattr(part, "shuffle", hasattr(part, "split"))
        if draws and getattr(part, "random_state", seed) is None:
            part.random_state = seed
        elif _shuffles_unseeded(part):
            has_classes = getattr(tags_of(estimator), "estimator_type", None) == "classifier"
            folds = StratifiedKFold if has_classes and part.target_type != "continuous" else KFold
            part.cv = folds(part.cv or 5, shuffle=True, random_state=seed)
        for name, value in settings.items():
            if _is_unseeded_function(value):
                setattr(part, name, partial(value, random_state=seed))


def _with_settings(part: Any) -> Iterator[tuple[Any, dict[str, Any]]]:
    """Each object at any depth, also in an inner search's grid, with its own parameters."""
    if isinstance(part, dict | list | tuple):
        inner = part.values() if isinstance(part, dict) else part
    elif isinstance(part, type | FrozenEstimator):  # Neither is copied, and so both are still the user's.
        return
    else:
        settings = part.get_params(deep=False) if hasattr(part, "get_params") else {}
        yield part, settings
        inner = settings.values()
    for each in inner:
        yield from _with_settings(each)


def _shuffles_unseeded(part: Any) -> bool:
    """Since scikit-learn 1.9, a target encoder takes its seed only through a splitter."""
    return (
        isinstance(part, TargetEncoder)
        and isinstance(getattr(part, "random_state", "deprecated"), str)
        and bool(getattr(part, "shuffle", True))
        and isinstance(part.cv, int | None)
    )


def _is_unseeded_function(value: Any) -> bool:
    """Such as ``mutual_info_classif``, which adds noise to the rows."""
    function = value.func if isinstance(value, partial) else value
    if not isinstance(function, FunctionType) or not str(function.__module__).startswith("sklearn."):
        return False
    parameter = inspect.signature(value).parameters.get("random_state")
    return parameter is not None and parameter.default is None
