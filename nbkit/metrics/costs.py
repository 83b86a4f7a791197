"""What each outcome of a yes-or-no decision costs, and the confusion matrix at every threshold."""

import math
from collections.abc import Mapping
from functools import partial
from numbers import Real

import numpy as np

from nbkit.errors import InputError, unknown
from nbkit.learners.predictions import Predictions
from nbkit.learners.problem import BINARY
from nbkit.metrics import formulas
from nbkit.metrics.registry import Metric

# In the order of a flattened confusion matrix.
OUTCOMES = ("tn", "fp", "fn", "tp")


def checked_costs(costs: object) -> dict[str, float]:
    """The cost of each of the four outcomes. Right answers cost nothing unless they are given."""
    if not isinstance(costs, Mapping) or not costs:
        raise InputError(f"costs must be a dict such as {{'fn': 50, 'fp': 5}}, not {costs!r}.")
    for name, value in costs.items():
        if name not in OUTCOMES:
            raise unknown("outcome in costs:", name, OUTCOMES)
        if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
            raise InputError(f"The cost of {name!r} must be a number, not {value!r}.")
    whole = {name: float(costs.get(name, 0)) for name in OUTCOMES}
    if whole["fn"] <= whole["tp"] or whole["fp"] <= whole["tn"]:
        raise InputError(
            f"With costs={dict(costs)!r} one answer is never worse than the other, so there is nothing to decide. "
            "A miss ('fn') must cost more than a catch ('tp'), and a false alarm ('fp') more than a 'tn'."
        )
    return whole


def cost_metric(costs: Mapping[str, float]) -> Metric:
    """The mean cost of a row, for `checked_costs`."""
    return Metric("cost", partial(mean_cost, prices=[costs[name] for name in OUTCOMES]), False, BINARY)


def mean_cost(p: Predictions, prices: list[float]) -> float:
    counts = formulas.confusion(p.truth, p.predicted, 2, p.weights).ravel()
    return float(counts @ prices / counts.sum())


def outcomes_at(
    thresholds: np.ndarray, chances: np.ndarray, hits: np.ndarray, weights: np.ndarray | None
) -> np.ndarray:
    """The weight of the four `OUTCOMES` (across) at each of the rising `thresholds` (down).

    `hits` says whether each row is positive, or how likely that is.
    """
    passed = np.searchsorted(thresholds, chances, side="right")
    weights = np.ones(len(chances)) if weights is None else weights
    tn, fn = (
        np.bincount(passed, weights * each, len(thresholds) + 1).cumsum() for each in (1.0 - hits, hits)
    )
    return np.column_stack([tn, tn[-1] - tn, fn, fn[-1] - fn])[:-1]
