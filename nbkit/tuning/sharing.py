"""Which grid points one fit can serve: those that differ only in how many trees they have."""

from collections.abc import Callable, Iterator, Sequence
from numbers import Integral
from typing import Any

from sklearn.pipeline import Pipeline

from nbkit.errors import InputError
from nbkit.models.learners import is_plain_xgboost
from nbkit.models.xgboost_params import ALIASES
from nbkit.tuning.grid import Point
from nbkit.tuning.trial import Trial

MAX_TREES = 100_000

# For each scikit-learn ensemble: the parameter that counts its trees, and the attribute that holds them.
_ENSEMBLES = {
    f"{kind}{role}": names
    for kind, names in {
        "RandomForest": ("n_estimators", "estimators_"),
        "ExtraTrees": ("n_estimators", "estimators_"),
        "GradientBoosting": ("n_estimators", "estimators_"),
        "HistGradientBoosting": ("max_iter", "_predictors"),
    }.items()
    for role in ("Classifier", "Regressor")
}


def count_setting(estimator: Any, rows: int) -> str | None:
    """The parameter that counts `estimator`'s trees, if a longer fit on `rows` rows holds each shorter one."""
    if is_plain_xgboost(estimator):
        from nbkit.models.boosting import rounds_are_final

        return "n_estimators" if rounds_are_final(estimator) and not estimator.early_stopping_rounds else None
    kind = type(estimator)
    if not kind.__module__.startswith("sklearn.ensemble.") or kind.__name__ not in _ENSEMBLES:
        return None
    if kind.__name__.startswith("Hist"):
        depends_on_count = rows > 10_000 if estimator.early_stopping == "auto" else estimator.early_stopping
    else:
        depends_on_count = getattr(estimator, "n_iter_no_change", None) or getattr(
            estimator, "oob_score", None
        )
    return None if depends_on_count else _ENSEMBLES[kind.__name__][0]


def cut_back(estimator: Any, counts: Sequence[int]) -> Iterator[int]:
    """Make a fitted `estimator` what it would be with each of `counts` trees, in turn."""
    last = last_step(estimator)[1]
    setting, attribute = (
        ("n_estimators", "_Booster") if is_plain_xgboost(last) else _ENSEMBLES[type(last).__name__]
    )
    # A fold with a single class gets a constant in place of a fit.
    trees = getattr(last, attribute, [])
    for count in counts:
        setattr(last, setting, count)
        setattr(last, attribute, trees[:count])
        if hasattr(last, "n_estimators_"):
            last.n_estimators_ = count
        yield count


def shared_trials(points: Sequence[Point], estimator_of: Callable[[Point], Any], rows: int) -> list[Trial]:
    """Group points into trials. ``estimator_of(point)`` builds a point's estimator, and so checks the point."""
    trials: dict[Any, Trial] = {}
    for position, point in enumerate(points):
        name, count = _tree_count(estimator_of(point), rows)
        params = {key: value for key, value in point.items() if not name or ALIASES.get(key, key) != name}
        trial = trials.setdefault((name, _identity(params)), Trial(params, name, {}))
        trial.points.setdefault(count, []).append(position)
    return list(trials.values())


def _tree_count(estimator: Any, rows: int) -> tuple[str | None, int]:
    """The full name and the value of a count that can be shared; else no name, and 1."""
    prefix, last = last_step(estimator)
    if (setting := count_setting(last, rows)) is None:
        return None, 1
    count = last.get_num_boosting_rounds() if is_plain_xgboost(last) else getattr(last, setting)
    if not isinstance(count, Integral) or isinstance(count, bool) or int(count) < 1:
        return None, 1  # The learner will refuse it in its own words.
    if int(count) > MAX_TREES:
        raise InputError(f"{setting}={int(count):,} is past the limit of {MAX_TREES:,} trees.")
    return prefix + setting, int(count)


def last_step(estimator: Any) -> tuple[str, Any]:
    """The estimator that predicts, at the end of any pipelines, and the prefix of its parameters."""
    prefix = ""
    while type(estimator) is Pipeline:
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    return prefix, estimator


def _identity(params: Point) -> tuple[Any, ...]:
    """Tells 1 from 1.0 and True, which learners do too. Other objects count by who they are."""
    plain = (str, int, float, bool, type(None))
    return tuple(
        (name, repr(value) if type(value) in plain else id(value)) for name, value in sorted(params.items())
    )
