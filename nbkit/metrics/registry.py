"""The one registry of metrics, and objective strings such as ``validation:f1_macro:10``."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from nbkit.errors import InputError, as_input_error, unknown
from nbkit.learners.predictions import Predictions
from nbkit.learners.problem import BINARY, CLASSES, CLUSTERS, NUMBERS, Problem
from nbkit.metrics import formulas, library, user

SEGMENTS = ("train", "validation")
_DEFAULTS = {"classification": "logloss", "regression": "rmse", "clustering": "silhouette"}


@dataclass(frozen=True)
class Metric:
    """A named score with its direction.

    Attributes
    ----------
    kinds
        The values of `Problem.kind` that it fits.
    smooth
        Whether it moves a little with every small change of the predictions, as a loss does and accuracy
        does not. A smooth metric may be one to maximize, such as ``r2`` or ``neg_log_loss``.
    probabilities
        Whether it needs a learner that gives probabilities.
    """

    name: str
    function: Callable[[Predictions], float]
    maximize: bool
    kinds: tuple[str, ...] = (*CLASSES, *NUMBERS, *CLUSTERS)
    smooth: bool = False
    probabilities: bool = False

    def score(self, predictions: Predictions) -> float:
        """The metric's value, with its natural sign."""
        with as_input_error(f"The metric {self.name!r} could not be computed"):
            return float(self.function(predictions))

    def needs_probabilities(self, problem: Problem) -> bool:
        """Whether only a learner that gives probabilities can be judged by it."""
        if problem.task != "classification":
            return False
        return self.probabilities or (self.function is formulas.auc and problem.kind == "multiclass")

    def refuse_without_probabilities(self, problem: Problem, learner: str) -> None:
        """Raise an error if this metric cannot judge a learner that gives no probabilities."""
        if self.needs_probabilities(problem):
            raise InputError(
                f"The metric {self.name!r} needs probabilities, and {learner} gives none. "
                "Use a metric such as 'accuracy', or wrap the learner in CalibratedClassifierCV."
            )

    def __repr__(self) -> str:
        return f"Metric({self.name!r}, {'higher' if self.maximize else 'lower'} is better)"


# A name, an objective string, a scikit-learn scorer or a `Metric`; or a list of those.
MetricLike = str | Metric | Callable[..., float] | Iterable[str | Metric | Callable[..., float]]


@dataclass(frozen=True)
class Objective:
    """A parsed `metric` argument. The last of `metrics` decides; `frequency` is how often to report."""

    metrics: tuple[Metric, ...]
    segment: str | None = None
    frequency: int | None = None


def metric(
    function: Callable[..., float], *, maximize: bool, probabilities: bool = False, name: str | None = None
) -> Metric:
    """Turn ``function(actual, predicted)`` into a metric for `train`, `evaluate` and `search`.

    Parameters
    ----------
    function : callable
        Gets two arrays of your own labels or values, and ``sample_weight=`` when rows have weights.
    maximize : bool
        Whether higher is better.
    probabilities : bool, default False
        Pass probabilities in place of predicted labels: those of the positive class if there are two
        classes, else a column for each of ``model.labels``.
    name : str, default None
        The name in tables and logs. ``None`` takes the function's.

    Examples
    --------
    >>> import nbkit as nk
    >>> nk.metric(lambda actual, predicted: abs(actual - predicted).max(), maximize=False, name="worst")
    Metric('worst', lower is better)
    """
    if not callable(function) or not isinstance(maximize, bool):
        raise InputError("Write nk.metric(function, maximize=True) or nk.metric(function, maximize=False).")
    call = partial(user.call_function, function=function, probabilities=probabilities)
    made = Metric(name or user.name_of(function), call, maximize, probabilities=probabilities)
    return replace(made, kinds=CLASSES if probabilities else (*CLASSES, *NUMBERS))


def _negated(predictions: Predictions, function: Callable[[Predictions], float]) -> float:
    return -function(predictions)


def _own_metrics() -> Iterable[Metric]:
    for name in ("logloss", "mlogloss"):
        yield Metric(name, formulas.logloss, False, CLASSES, smooth=True, probabilities=True)
    for name in ("error", "merror"):
        yield Metric(name, formulas.error, False, CLASSES)
    yield Metric("accuracy", formulas.accuracy, True, CLASSES)
    yield Metric("balanced_accuracy", formulas.balanced_accuracy, True, CLASSES)
    yield Metric("auc", formulas.auc, True, CLASSES)
    yield Metric("roc_auc", formulas.auc, True, BINARY)
    for name, weighted in (("roc_auc_ovr", False), ("roc_auc_ovr_weighted", True)):
        area = partial(formulas.auc_against_rest, weighted=weighted)
        yield Metric(name, area, True, CLASSES, probabilities=True)
    for measure in ("f1", "precision", "recall"):
        for average in ("", "binary", "macro", "micro", "weighted"):
            score = partial(formulas.averaged, measure=measure, average=average or "binary")
            kinds = BINARY if average in ("", "binary") else CLASSES
            yield Metric(f"{measure}_{average}".rstrip("_"), score, True, kinds)
    for name in ("mse", "rmse", "mae", "r2"):
        yield Metric(name, getattr(formulas, name), name == "r2", NUMBERS, smooth=True)
    for name, maximize in library.CLUSTER_METRICS.items():
        yield Metric(name, partial(library.cluster_score, name=name), maximize, CLUSTERS)


_OWN = {entry.name: entry for entry in _own_metrics()}
_NEGATED = {"log_loss": "logloss", "mean_squared_error": "mse", "mean_absolute_error": "mae"}
_NEGATED["root_mean_squared_error"] = "rmse"
for _long, _short in _NEGATED.items():
    _function = partial(_negated, function=_OWN[_short].function)
    _OWN[f"neg_{_long}"] = replace(_OWN[_short], name=f"neg_{_long}", function=_function, maximize=True)


def metric_names() -> list[str]:
    """Every name in the registry."""
    return sorted({*_OWN, *library.names()})


def formula_of(entry: Metric) -> Callable[[Predictions], float] | None:
    """The function of `formulas` behind a metric, but for its sign; ``None`` if there is none."""
    own = _OWN.get(_NEGATED.get(entry.name.removeprefix("neg_"), entry.name))
    return own.function if own and is_registered(entry) and own.kinds != CLUSTERS else None


def quantile_of(entry: Metric) -> float | None:
    """The quantile of the target that scores best, for the absolute error and for the quantile loss."""
    stem, _, number = entry.name.partition("@")
    is_quantile = formula_of(entry) is formulas.mae or (stem == "quantile" and is_registered(entry))
    return float(number or 0.5) if is_quantile else None


def is_registered(entry: Metric) -> bool:
    """Whether the metric's name alone is enough to find it again."""
    return user.source_of(entry.function) is None


def find_metric(spec: Any) -> Metric:
    """The metric for one name, scorer or `Metric`, whatever the task."""
    if isinstance(spec, Metric):
        return spec
    if not isinstance(spec, str):
        return Metric(**user.describe_scorer(spec))
    if spec in _OWN:
        return _OWN[spec]
    if fields := library.describe(spec):
        return Metric(spec, **fields)
    raise unknown("metric", spec, metric_names())


def parse_objective(spec: Any) -> Objective:
    """Read a name, a scorer, a list of them, or ``[segment:]metric[,metric…][:frequency]``.

    >>> parse_objective("validation:auc,f1_macro:10")
    Objective(metrics=(Metric('auc', ...), Metric('f1_macro', ...)), segment='validation', frequency=10)
    """
    if spec is None:
        return Objective(())
    if isinstance(spec, list | tuple):
        return Objective(tuple(found for entry in spec for found in parse_objective(entry).metrics))
    if not isinstance(spec, str):
        return Objective((find_metric(spec),))
    parts = [part.strip() for part in spec.split(":")]
    frequency = int(parts.pop()) if len(parts) > 1 and re.fullmatch("[0-9]+", parts[-1]) else None
    if len(parts) > 2 or frequency == 0 or not all(parts):
        raise InputError(
            f"Cannot read the objective {spec!r}. Write segment:metric[:frequency], such as 'validation:auc' "
            "or 'validation:f1_macro:10'; the frequency is a number of rounds, 1 or more."
        )
    segment = parts[0] if len(parts) == 2 else None
    if segment is not None and segment not in SEGMENTS:
        raise unknown("segment", segment, SEGMENTS)
    return Objective(tuple(find_metric(name.strip()) for name in parts[-1].split(",")), segment, frequency)


def task_of_metric(spec: Any) -> tuple[str | None, str]:
    """The one task that the deciding metric of `spec` fits, or ``None``; and that metric in words."""
    for deciding in parse_objective(spec).metrics[-1:]:
        tasks = {"classification" if kind in CLASSES else kind for kind in deciding.kinds}
        if len(tasks) == 1:
            return tasks.pop(), f"The metric {deciding.name!r}"
    return None, ""


def resolve_metrics(spec: Any, problem: Problem) -> list[Metric]:
    """Every metric in `spec`, in order. One that does not fit the problem is an error."""
    found = parse_objective(spec).metrics
    for entry in found:
        if problem.kind not in entry.kinds:
            raise InputError(
                f"The metric {entry.name!r} is for {_kinds_in_words(entry.kinds)}, but this is "
                f"{problem.description}. {_alternative(entry, problem)}"
            )
    return list(found)


def resolve_metric(spec: Any, problem: Problem) -> Metric:
    """The metric that decides: the last in `spec`, or by default ``logloss``, ``rmse`` or ``silhouette``."""
    return (resolve_metrics(spec, problem) or [_OWN[_DEFAULTS[problem.task]]])[-1]


def merged(metrics: Iterable[Metric]) -> list[Metric]:
    """Drop repeats, keeping each metric's last place, so that the deciding one stays last."""
    by_name: dict[str, Metric] = {}
    for entry in metrics:
        earlier = by_name.pop(entry.name, entry)
        if user.source_of(earlier.function) is not user.source_of(entry.function):
            raise InputError(
                f"Two different metrics are called {entry.name!r}. Name yours with nk.metric(..., name=...)."
            )
        by_name[entry.name] = entry
    return list(by_name.values())


def _kinds_in_words(kinds: tuple[str, ...]) -> str:
    if set(CLASSES) <= set(kinds):
        kinds = ("classification", *(kind for kind in kinds if kind not in CLASSES))
    return " or ".join(f"{kind} classification" if kind in CLASSES else kind for kind in kinds)


def _alternative(entry: Metric, problem: Problem) -> str:
    if problem.kind == "multiclass" and "binary" in entry.kinds:
        macro = f"{entry.name.removesuffix('_binary')}_macro"
        other = macro if macro in metric_names() else "auc"
        return f"Use {other!r}, or pick one class with positive=."
    return f"Use one such as {_DEFAULTS[problem.task]!r}, or set task=."
