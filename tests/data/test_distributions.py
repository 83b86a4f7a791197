import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lime.discretize import QuartileDiscretizer

from nbkit.data.columns.distributions import MOST_CATEGORIES, Distributions
from nbkit.data.columns.kinds import kind_of
from nbkit.data.columns.summaries import summarize


def summary(values, **options):
    return Distributions.from_frame(pd.DataFrame({"x": values}), **options).columns[0]


def test_a_continuous_column_gets_the_bins_of_lime():
    values = np.random.default_rng(0).lognormal(size=500)
    ours, theirs = summary(values), QuartileDiscretizer(values[:, None], [], ["x"])
    assert ours.cuts == theirs.maxs[0][:-1]
    assert ours.means == pytest.approx(theirs.means[0])
    assert ours.stds == pytest.approx(theirs.stds[0])


def test_a_mostly_zero_column_has_a_bin_for_zero_and_quartiles_of_the_rest():
    column = summary([0] * 900 + list(range(1, 101)))
    assert (column.cuts, column.counts) == ([0, 25, 50, 75], [900, 25, 25, 25, 25])


def test_a_spike_in_the_middle_is_alone_in_its_bin():
    column = summary([40.5] * 900 + list(range(100)))
    assert (40.5, 40.5, 900) in zip(column.lows, column.highs, column.counts, strict=True)


@given(st.lists(st.one_of(st.floats(-1e12, 1e12), st.integers(-3, 9), st.none()), min_size=1, max_size=60))
def test_bins_count_each_value_once_and_none_is_empty(values):
    numbers = np.array(values, dtype=float)
    column = summary(numbers)
    present = numbers[~np.isnan(numbers)]
    assert np.bincount(np.searchsorted(column.cuts, present)).tolist() == column.counts
    assert 0 not in column.counts
    assert column.missing == values.count(None)


def test_every_kind_of_column_survives_json():
    days = pd.Series(pd.date_range("2024-01-01", periods=8))
    frame = pd.DataFrame(
        {
            "text": list("aabbc") + [None] * 3,
            "flag": pd.array([True, False, None, True] * 2),
            "count": pd.array([1, 2, None, 4, 5, 6, 7, 8]),
            "infinite": [np.inf, *range(7)],
            "empty": np.nan,
            "none": None,
            "day": days,
            "zoned": days.dt.tz_localize("Europe/Paris"),
            "date": [datetime.date(2024, 1, day) for day in range(1, 9)],
            "wait": days - days[0],
            "size": pd.Categorical(list("SMLSMLSM"), list("SML"), ordered=True),
            "lists": [[1], [2]] * 4,
            3: [1, "a"] * 4,
        }
    )
    distributions = Distributions.from_frame(frame)
    assert (
        Distributions.from_state(json.loads(json.dumps(distributions.to_state(), allow_nan=False)))
        == distributions
    )
    assert distributions.columns[6].cuts == distributions.columns[7].cuts == distributions.columns[8].cuts


def test_the_order_of_the_rows_leaves_no_trace():
    frame = pd.DataFrame({"a": list("zyxwzyxw"), "b": np.arange(8) / 3})
    assert Distributions.from_frame(frame) == Distributions.from_frame(frame[::-1])


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_unique_text_is_withheld(dtype):
    names = pd.Series([f"person {number}" for number in range(100)] + ["anonymous"] * 5, dtype=dtype)
    assert "person" not in repr(summary(names))
    assert summary(names).counts == [100, 5]
    assert "person 7" in summary(names, keep_unique=True).values


def test_many_categories_are_thinned_and_keep_their_total():
    column = summary([f"c{number}" for number in range(3000)] * 5 + ["top"] * 50)
    assert (len(column.values), column.values[0], column.complete) == (MOST_CATEGORIES, "top", False)
    assert sum(column.counts) == pytest.approx(15_050)


@pytest.mark.parametrize("days", [2, 10, 40])
def test_iso_dates_are_dates_however_few_as_in_a_profile(days):
    text = pd.Series(pd.date_range("2024-01-01", periods=days).repeat(5)).astype("str")
    assert (summary(text).kind, summary(text).dtype) == (kind_of(summarize(text)), "str") == ("date", "str")
