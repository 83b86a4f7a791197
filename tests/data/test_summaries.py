import functools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nbkit.data.columns.summaries import ColumnSummary, summarize
from nbkit.errors import InputError

NUMBERS = st.lists(st.none() | st.integers(-5, 5) | st.floats(-1e6, 1e6), min_size=1, max_size=60)
COLUMNS = st.one_of(
    NUMBERS.map(lambda values: pd.Series(values, dtype=float)),
    st.lists(st.none() | st.sampled_from("abcdef"), min_size=1).map(lambda v: pd.Series(v, dtype="str")),
    st.lists(st.none() | st.booleans(), min_size=1).map(lambda values: pd.Series(values, dtype="boolean")),
    st.lists(st.none() | st.integers(0, 9), min_size=1).map(lambda v: pd.to_datetime(pd.Series(v), unit="D")),
    st.lists(st.sampled_from("zyx"), min_size=1).map(lambda v: pd.Series(pd.Categorical(v, list("zyxw")))),
)


@given(NUMBERS.filter(lambda values: sum(value is not None for value in values) > 1))
def test_statistics_equal_pandas(values):
    column = pd.Series(values, dtype=float)
    summary, shares = summarize(column), [0, 0.1, 0.25, 0.5, 0.9, 1]
    assert (summary.count, summary.missing) == (column.count(), column.isna().sum())
    assert (summary.distinct, summary.mode) == (column.nunique(), column.mode()[0])
    assert summary.tally.mean == pytest.approx(column.mean(), abs=1e-8)
    assert summary.tally.std() == pytest.approx(column.std(), abs=1e-8)
    assert summary.tally.quantiles(shares) == pytest.approx(column.quantile(shares).to_numpy(), abs=1e-8)


@given(COLUMNS, st.integers(1, 20))
def test_chunks_merge_into_the_summary_of_the_whole(column, size):
    chunks = (summarize(column.iloc[start : start + size]) for start in range(0, len(column), size))
    merged, whole = functools.reduce(ColumnSummary.merge, chunks), summarize(column)
    assert (merged.rows, merged.missing, merged.value_type) == (whole.rows, whole.missing, whole.value_type)
    assert list(merged.commonest(100).items()) == list(whole.commonest(100).items())
    assert list(merged.commonest(2).items()) == list(whole.commonest(100).items())[:2]
    if whole.count and whole.value_type != "label":
        assert merged.tally.median == whole.tally.median


def test_chunks_of_different_types_do_not_merge():
    with pytest.raises(InputError, match="'x' holds numbers in some rows and labels in others"):
        summarize(pd.Series([1], name="x")).merge(summarize(pd.Series(["a"], name="x")))


def test_infinities_are_counted_apart():
    summary = summarize(pd.Series([1, 3, np.inf, -np.inf, np.nan]))
    assert (summary.count, summary.infinite, summary.missing, summary.tally.mean) == (2, 2, 1, 2)


def test_large_whole_numbers_stay_distinct():
    assert summarize(pd.Series([2**60, 2**60 + 1, None], dtype="Int64")).distinct == 2
