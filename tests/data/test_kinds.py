import datetime
import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nbkit.data.columns.kinds import is_counter, kind_of
from nbkit.data.columns.summaries import summarize


def column_kind(column):
    return kind_of(summarize(column))


DAY = datetime.date(2024, 1, 31)


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (pd.Series([1, None, 2], dtype="Int8"), "numeric"),
        (pd.Series([1, pd.NA, 2.5], dtype=object), "numeric"),
        (pd.Series([decimal.Decimal("1.5"), None]), "numeric"),
        (pd.Series([2**70, 1]), "numeric"),
        (pd.Series([1.5, None], dtype="float64[pyarrow]"), "numeric"),
        (pd.Series([0.0, 1.0], dtype="Sparse"), "numeric"),
        (pd.to_timedelta(pd.Series([1, 2]), unit="h"), "numeric"),
        (pd.Series([True, None, False]), "boolean"),
        (pd.Series([True, None], dtype="bool[pyarrow]"), "boolean"),
        (pd.Series([DAY, None]), "date"),
        (pd.Series([DAY, None], dtype=pd.ArrowDtype(pa.date32())), "date"),
        (pd.Series([None, "2024-01-31", "2024-02-01 10:30"]), "date"),
        (pd.Series(["2024-01-31T10:00+01:00", "2024-07-31T10:00+02:00"]), "date"),
        (pd.Series(pd.period_range("2024-01", periods=3, freq="M")), "date"),
        (pd.Series(["2024-01-31", "never"]), "category"),
        (pd.Series(["a", None], dtype=pd.ArrowDtype(pa.string())), "category"),
        (pd.Series([1, 2], dtype="category"), "category"),
        (pd.Series([1, "a", [2], {"b": 3}]), "category"),
        (pd.Series([None, None]), "empty"),
        (pd.Series([None, None], dtype="str"), "empty"),
    ],
)
def test_kind_follows_the_values(column, kind):
    assert column_kind(column) == kind


@pytest.mark.parametrize(
    "name", ["id", "ID", "row_id", "PassengerId", "customerID", "Unnamed: 0", "RowNumber"]
)
def test_unique_values_under_an_ids_name_are_an_id(name):
    assert column_kind(pd.Series([5, 3, 9, 4], name=name)) == "id"
    assert column_kind(pd.Series(list("wxyz"), name=name)) == "id"
    assert column_kind(pd.Series([5, 3, 5, 3, 4, 4], name=name)) == "numeric"


@pytest.mark.parametrize("name", ["year", "x", 0, "paid", "citric acid", "price_index", "num_rooms"])
@pytest.mark.parametrize("values", [range(8), range(1000), range(1950, 2020), range(10_000, 90_000, 37)])
def test_sorted_unique_numbers_are_features(name, values):
    assert column_kind(pd.Series(values, name=name)) == "numeric"


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([f"C{n:04}" for n in range(40)], "id"),
        ([f"C{n:04}" for n in range(400)] + ["none"] * 100, "id"),
        ([f"Person {n}" for n in range(40)], "text"),
        ([f"The parcel came {n} days late" for n in range(10)] + ["none"] * 500, "text"),
        (["Oslo", "Lima", "Rome", "Pune", "Kyiv", "Bern"], "category"),
        ([f"city {n % 300}" for n in range(1000)], "category"),
        (["I agree with this statement fully", "I do not agree at all"] * 20, "category"),
        (["yes", "no"] * 300 + [f"typo{n}" for n in range(60)], "category"),
    ],
)
def test_labels_that_seldom_repeat_are_ids_or_text(values, kind):
    assert column_kind(pd.Series(values, name="c")) == kind
    assert column_kind(pd.Series(values[::-1], name="c", dtype="category")) == kind


def test_a_counter_is_one_in_a_shuffled_fold_too():
    fold = np.random.default_rng(0).permutation(np.arange(1, 732))[:467]
    assert is_counter(summarize(pd.Series(fold)))
    for values in (range(1900, 2020), range(10), range(0, 5000, 50), [*range(50), 3]):
        assert not is_counter(summarize(pd.Series(values)))
