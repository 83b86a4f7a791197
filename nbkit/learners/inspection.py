"""Looks inside estimators: at their steps, their settings and whatever else they hold."""

import copy
from collections.abc import Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

_LEAVES = (str, int, float, type, ModuleType, FunctionType, type(None))


def last_step(estimator: Any, exact: bool = False) -> tuple[str, Any]:
    """The estimator that predicts, at the end of any pipelines, and the prefix of its parameters.

    Unless `exact`, this also looks into other kinds of pipeline, and at the winner of a fitted search.
    """
    if hasattr(estimator, "best_estimator_") and not exact:
        return last_step(estimator.best_estimator_)
    if type(estimator) is Pipeline or (hasattr(estimator, "steps") and not exact):
        name, step = estimator.steps[-1]
        prefix, last = last_step(step, exact)
        return f"{name}__{prefix}", last
    return "", estimator


def with_last_step(estimator: Any, last: Any, before: Sequence[tuple[str, Any]] = ()) -> Any:
    """The estimator with `last` for its exact `last_step`. A pipeline is copied, and gains the steps `before`."""
    if type(estimator) is not Pipeline:
        return last
    (*first, (name, step)), other = estimator.steps, copy.copy(estimator)
    added = () if type(step) is Pipeline else before
    other.steps = [*first, *added, (name, with_last_step(step, last, before))]
    return other


def nested_settings(estimator: Any) -> list[Any]:
    """The estimator, and the values of its parameters at every depth."""
    return [estimator, *estimator.get_params(deep=True).values()]


def tags_of(estimator: Any) -> Any:
    """scikit-learn's tags, or ``None`` for an object without them."""
    return estimator.__sklearn_tags__() if hasattr(estimator, "__sklearn_tags__") else None


def parts(whole: Any) -> Iterator[Any]:
    """Yield `whole` and every object that its attributes and containers lead to, once each."""
    seen, waiting = {}, [whole]
    while waiting:
        part = waiting.pop()
        if isinstance(part, _LEAVES) or id(part) in seen:
            continue
        seen[id(part)] = part
        yield part
        if isinstance(part, dict):
            waiting += part.values()
        elif isinstance(part, list | tuple | set):
            waiting += part
        elif isinstance(part, np.ndarray):
            cells = part.ravel().tolist() if part.dtype == object else []
            waiting += [] if set(map(type, cells)) == {str} else cells
        elif not isinstance(part, pd.DataFrame | pd.Series | pd.Index):
            waiting += getattr(part, "__dict__", {}).values()
