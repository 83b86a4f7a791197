import statistics
from math import inf, isfinite, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nbkit as nk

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
