"""Refuses settings that speak of the user's labels in an estimator that will be given class codes."""

from collections.abc import Mapping
from typing import Any

from nbkit.errors import InputError, listing
from nbkit.learners.problem import Problem
from nbkit.learners.sklearn.private import scorer_parts


def refuse_settings_about_labels(estimator: Any, problem: Problem) -> None:
    """Raise an error if a scorer or a setting inside `estimator` would take codes for labels."""
    if problem.labels == tuple(range(len(problem.labels))):
        return
    for name, value in estimator.get_params(deep=True).items():
        if _reads_labels(name.rpartition("__")[2], value):
            raise InputError(
                f"{type(estimator).__name__} holds XGBoost, which takes only classes numbered from 0, so its "
                f"{name} would see those numbers and not your labels ({listing(problem.labels)}). Number the "
                "target's classes from 0 yourself, name a metric as text, or pass your scorer to nk.search "
                "as metric=."
            )


def _reads_labels(setting: str, value: Any) -> bool:
    if setting == "scoring":
        scorers = value.values() if isinstance(value, Mapping) else [value]
        return any(callable(scorer) and not _ignores_labels(scorer) for scorer in scorers)
    if setting == "class_weight":
        return isinstance(value, Mapping)
    return setting == "pos_label" and value is not None


def _ignores_labels(scorer: Any) -> bool:
    made = scorer_parts(scorer)
    if not made or not getattr(made.function, "__module__", "").startswith("sklearn.metrics."):
        return False
    return all(made.options.get(name) is None for name in ("pos_label", "labels"))
