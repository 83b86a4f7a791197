"""Chooses a classifier's calibration and threshold from held-out rows."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import expit, logit

from nbkit.errors import InputError, counted, listing, warn
from nbkit.learners.predictions import Predictions
from nbkit.metrics.costs import checked_costs, cost_metric
from nbkit.metrics.recorded import recorded
from nbkit.metrics.registry import Metric, formula_of, is_registered, resolve_metrics
from nbkit.metrics.thresholds import (
    USUAL_THRESHOLD,
    candidate_thresholds,
    judges_decisions,
    losses_at,
    middle_of_best,
)
from nbkit.models.decisions.adjusted import Adjusted, Threshold
from nbkit.models.decisions.calibration import Calibration
from nbkit.models.evaluation.scoring import Scored

# Asking for the rows may mean fitting folds again, so it waits until the arguments are known to be good.
HeldOutRows = Callable[[], Scored]
_CANDIDATES, _SLOW_CANDIDATES = 1000, 200
_NEAR_LEAST_LOSS, _NEAR_BEST_SCORE, _FEW_ROWS = 0.028, 0.015, 20


def calibrated(own: Adjusted, learner: str, held_out: HeldOutRows) -> Adjusted:
    """Replace the calibration. A threshold that was chosen moves along, so that no decision changes."""
    if own.problem.task != "classification":
        raise InputError(
            f"This is {own.problem.description}, which has no probabilities to calibrate."
            + " For a range around each prediction, use with_intervals." * (own.problem.task == "regression")
        )
    p, are_margins = _of_two_classes(held_out().predictions), not own.learned.has_probabilities
    if (given := p.fitted.margins(p.rows.prepared) if are_margins else p.outputs) is None:
        raise InputError(
            f"{learner} gave these rows only classes, and no scores to calibrate. If it has a decision_function, "
            "pass held-out rows as data=; otherwise choose another learner."
        )
    line, cut = Calibration.fit(given, p.truth, p.weights, are_margins), own.cut
    if cut and cut.goal and 0 < cut.value < 1:
        score = own.calibration.score_behind(logit(cut.value)) if own.calibration else logit(cut.value)
        cut = replace(cut, value=float(expit(line.mapped(np.array([[score]]))[0, 0])))
    return replace(own, calibration=line, cut=cut, is_scored=False)


def thresholded(
    own: Adjusted, learner: str, held_out: HeldOutRows, value: Any, costs: Any, metric: Any
) -> Adjusted:
    """Replace the threshold with `value`, or with the best for the `costs` or the `metric`."""
    _require_chances(own, learner)
    if (value is None and (costs is None) == (metric is None)) or (value is not None and metric is not None):
        raise InputError(
            "Say which threshold you want, in one way: with_threshold(0.3), "
            "with_threshold(costs={'fn': 50, 'fp': 5}) or with_threshold(metric='f1')."
        )
    costs = None if costs is None else checked_costs(costs)
    if value is not None:
        return replace(own, cut=Threshold(_checked_value(value), costs), is_scored=False)
    goal = cost_metric(costs) if costs else _goal(metric, own)
    raw = _of_two_classes(held_out().predictions)
    p = recorded(Predictions(replace(own, learned=raw.fitted), raw.rows), [goal])
    words = (
        f"the costs {', '.join(f'{name} {cost:g}' for name, cost in costs.items() if cost)}"
        if costs
        else goal.name
    )
    with warnings.catch_warnings(action="ignore"):  # Of thresholds that leave a class unpredicted.
        value = _best_threshold(goal, p, costs is not None or bool(formula_of(goal)))
    if len(answers := np.unique(p.outputs[:, 1] >= value)) == 1:
        label = listing([own.problem.labels[int(answers[0])]])
        warn(
            f"The best threshold for {words} gives all {counted(len(p.truth), 'row')} the same answer, {label}."
        )
    return replace(own, cut=Threshold(value, costs, words, len(p.truth)), is_scored=False)


def _best_threshold(goal: Metric, p: Predictions, is_quick: bool) -> float:
    """Of the thresholds that come near the best on these rows, the one that calibrated probabilities favour.

    The very best owes much to the luck of a few rows.
    """
    thresholds = candidate_thresholds(
        p.outputs[:, 1].astype(float), p.truth, _CANDIDATES if is_quick else _SLOW_CANDIDATES
    )
    losses = losses_at(thresholds, goal, p)
    if losses.min() == losses.max():
        raise InputError(f"The metric {goal.name!r} is the same at every threshold, so it cannot choose one.")
    if not is_registered(goal) or not np.isfinite(losses.min()):  # It may jump, as at a limit on the recall.
        return middle_of_best(thresholds, losses)
    room = (_NEAR_BEST_SCORE if goal.maximize else _NEAR_LEAST_LOSS) * abs(losses.min())
    most = min(losses.min() + room, losses[thresholds == USUAL_THRESHOLD][0])
    near = thresholds[losses <= most]
    hits = Calibration.fit(p.outputs, p.truth, p.weights, are_margins=False)(p.outputs)[:, 1]
    return middle_of_best(near, losses_at(near, goal, p, hits))


def _require_chances(own: Adjusted, learner: str) -> None:
    if own.problem.kind != "binary":
        fix = " To decide on one class against the rest, train with positive=." * (
            own.problem.kind == "multiclass"
        )
        raise InputError(
            f"A threshold decides between two classes, and this is {own.problem.description}.{fix}"
        )
    if not own.has_probabilities:
        raise InputError(f"{learner} gives no probabilities to set a threshold on. Call calibrated first.")


def _checked_value(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        shown = repr(value) if np.isscalar(value) else f"a {type(value).__name__}. Pass rows as data="
        raise InputError(f"A threshold is a probability from 0 to 1, not {shown}.")
    return float(value)


def _goal(spec: Any, own: Adjusted) -> Metric:
    found = resolve_metrics(spec, own.problem)
    if len(found) != 1:
        raise InputError(f"One metric must choose the threshold, and {len(found)} were given.")
    if not judges_decisions(found[0], own.problem):
        raise InputError(
            f"The metric {found[0].name!r} judges probabilities, so it is the same at every threshold. "
            "Use one that judges classes, such as 'f1' or 'balanced_accuracy', or pass costs=."
        )
    return found[0]


def _of_two_classes(p: Predictions) -> Predictions:
    sizes = np.bincount(
        p.truth if p.weights is None else p.truth[p.weights > 0], minlength=len(p.problem.labels)
    )
    if np.count_nonzero(sizes) < 2:
        only = listing([p.problem.labels[int(sizes.argmax())]])
        raise InputError(
            f"All these rows are {only}, which cannot show how the model errs. Pass rows of each class."
        )
    if len(sizes) == 2 and sizes.min() < _FEW_ROWS:
        rare = f"{counted(int(sizes.min()), 'row')} of {listing([p.problem.labels[int(sizes.argmin())]])}"
        warn(
            f"This rests on just {rare}, so it is rough. Pass more rows, or use a search's model without data."
        )
    return p
