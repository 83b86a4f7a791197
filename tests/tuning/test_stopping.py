import statistics
from math import inf, isfinite, nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbkit as nk
from nbkit.tuning.curves import Curve, Measure, Outcome
from nbkit.tuning.stopping.guards import FoldGuard, RoundGuard
from nbkit.tuning.stopping.rule import Reference

A = [[2, 4, 9], [4, 6, 9], [6, 8, 9]]


@pytest.mark.parametrize(
    ("maximize", "settings", "completed", "running", "stops"),
    [
        (True, {}, A, [3, 4], True),
        (True, {}, A, [5, 1], False),
        (True, {"margin": 1}, A, [3, 4], False),
        (True, {"min_steps": 3}, A, [3, 4], False),
        (True, {}, [[2, 4], [6, 8]], [5, 6], False),
        (False, {}, [[2, 4], [6, 8]], [7, 6], True),
        (False, {"burn_in": 2}, [[9, 9, 4, 4]], [9, 8, 4, 3], False),
        (True, {"burn_in": 2}, [[1, 1, 8, 8]], [1, 1, 5, 6], True),
        (False, {}, [[nan, 4]], [2, 1], False),
        (False, {}, [[4, 2]], [9, nan], True),
        (True, {}, [[nan, 8], [2, 2], [6, 6]], [4, 5], True),
        (False, {}, [[6, 4]], [9, 8, 7, 6], True),
        (False, {"burn_in": 1}, [[9, 4, 4]], [3, 8, 8], False),
    ],
)
def test_the_worked_examples(maximize, settings, completed, running, stops):
    rule = nk.MedianStopping(**{"min_steps": 2, **settings})
    assert rule.should_stop(running, completed, maximize=maximize) is stops


curves = st.lists(st.sampled_from([0, 1, 2, 3, 5, 8, nan, inf, -inf]), max_size=6)


@given(
    curves,
    st.lists(curves, max_size=5),
    st.booleans(),
    st.integers(1, 4),
    st.integers(0, 2),
    st.integers(1, 2),
)
def test_the_rule_equals_its_definition(running, completed, maximize, min_steps, burn_in, min_completed):
    step, sign = len(running), -1 if maximize else 1
    windows = [[value for value in curve[burn_in:step] if isfinite(value)] for curve in completed]
    averages = [statistics.fmean(window) for window in windows if window]
    seen = [sign * value for value in running if isfinite(value)]
    judged = bool(seen) and step >= min_steps and step > burn_in and len(averages) >= min_completed
    expected = judged and min(seen) - sign * statistics.median(averages) > 1e-9
    rule = nk.MedianStopping(min_steps=min_steps, burn_in=burn_in, min_completed=min_completed)
    assert rule.should_stop(running, completed, maximize=maximize) == expected


def test_rounding_in_an_average_does_not_break_a_tie():
    assert not nk.MedianStopping(min_steps=1).should_stop([0.1] * 3, [[0.1] * 3], maximize=True)


@pytest.mark.parametrize("bad", [{"min_steps": 0}, {"margin": -1}, {"burn_in": 1.5}, {"min_completed": 0}])
def test_bad_settings_are_named(bad):
    with pytest.raises(nk.NbkitError, match=next(iter(bad))):
        nk.MedianStopping(**bad)


LOSS = Measure("logloss", False)


def against(leader_folds, median, steps):
    leader = Outcome("completed", folds=np.array(leader_folds, float).reshape(len(leader_folds), -1))
    return Reference(np.full(steps, median), np.ones(steps), leader)


def by_rounds(*values):
    return Curve(10 * np.arange(1, len(values) + 1), np.array(values, float).reshape(len(values), -1))


def test_the_guard_spares_a_slow_starter_that_can_catch_up():
    guard, slow = RoundGuard(LOSS, LOSS), by_rounds(0.69, 0.67)
    assert guard.first_stop(slow, 400, against([0.3, 0.3], 0.35, 2)) is None
    stop = guard.first_stop(slow, 100, against([0.3, 0.3], 0.35, 2))
    assert stop.position == 1
    assert all(number in stop.why for number in ("0.67", "0.35", "0.51", "0.3"))


def test_the_guard_stops_a_trial_that_overfits_while_ahead_of_the_median():
    field = against([0.3, 0.3], 0.6, 3)
    assert (
        "past its best, 0.35" in RoundGuard(LOSS, LOSS).first_stop(by_rounds(0.4, 0.35, 0.36), 99, field).why
    )
    assert RoundGuard(LOSS, LOSS).first_stop(by_rounds(0.4, 0.35, 0.35), 99, field) is None


def test_the_guard_spares_a_trial_that_noise_could_carry_past_the_leader():
    flat = by_rounds(0.31, 0.31)
    assert RoundGuard(LOSS, LOSS).first_stop(flat, 99, against([0.299, 0.301], 0.3, 2)).position == 1
    assert RoundGuard(LOSS, LOSS).first_stop(flat, 99, against([0.27, 0.33], 0.3, 2)) is None


def test_a_jumpy_objective_must_be_out_of_reach_too():
    guard = RoundGuard(Measure("logloss", False, 1), Measure("accuracy", True))
    field = against([[0.88, 0.3], [0.92, 0.3]], 0.35, 2)
    assert guard.first_stop(by_rounds([0.89, 0.5], [0.89, 0.6]), 100, field) is None
    assert guard.first_stop(by_rounds([0.6, 0.5], [0.6, 0.6]), 100, field).position == 1


def test_the_fold_guard_compares_with_the_leader_on_the_same_folds():
    field = against([0.5, 0.52, 0.3, 0.3, 0.3], 0.4, 2)
    hard_folds, hopeless = (Curve(np.array([1, 2]), np.array(v)) for v in ([[0.51], [0.52]], [[0.9], [0.95]]))
    assert FoldGuard(LOSS).first_stop(hard_folds, 5, field) is None
    assert FoldGuard(LOSS).first_stop(hopeless, 5, field).position == 1
