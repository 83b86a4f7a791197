import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import nbkit as nk

TRAIN = pd.DataFrame(
    {
        "age": [20, None, 30, 70],
        "plan": ["b", "a", None, "b"],
        "site": "web",
        "void": np.nan,
        "y": list("pqpq"),
    }
)


def test_every_frame_is_cleaned_from_the_first():
    before = TRAIN.copy()
    test = pd.DataFrame({"age": [None, 900], "plan": [None, "new"], "site": ["a", "b"], "void": 1})
    train, test = nk.clean(TRAIN, test, target="y")
    assert train.to_dict("list") == {"age": [20, 30, 30, 70], "plan": list("babb"), "y": list("pqpq")}
    assert test.to_dict("list") == {"age": [30, 900], "plan": ["b", "new"]}
    assert train.attrs["clean_notes"] == [
        "Dropped 'site': constant.",
        "Dropped 'void': empty.",
        "Filled 1 gap in 'age' with 30.0.",
        "Filled 1 gap in 'plan' with 'b'.",
    ]
    assert_frame_equal(TRAIN, before)
    assert TRAIN.attrs == {}


def test_the_target_is_never_filled():
    with pytest.warns(nk.NbkitWarning, match="Left out 1 row"):
        cleaned, waiting = nk.clean(TRAIN.assign(y=["p", "q", "p", None]), TRAIN.assign(y=None), target="y")
    assert cleaned["age"].tolist() == [20, 25, 30]
    assert waiting["y"].isna().sum() == 4


@pytest.mark.parametrize(
    ("values", "dtype", "fill", "filled_dtype"),
    [
        ([1, 2, 9], "Int64", 2, "Int64"),
        ([1, 2], "Int64", 1.5, float),
        ([1, 2], "float32", 1.5, "float32"),
        ([0.1, 0.7], "float32", 0.4, "float32"),
        ([True, False, True], "boolean", True, "boolean"),
        ([True, False, True], object, True, bool),
        ([3, 5, 5], "category", 5, "category"),
        ([1, 1, "a"], object, 1, object),
        (["2024-01-01", "2024-01-02"], "datetime64[s]", "2024-01-01", "datetime64[s]"),
        (["2024-01-01", "2024-01-02"], "str", "2024-01-01", "str"),
        ([datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)], object, datetime.date(2024, 1, 1), object),
        (
            ["2024-01-01", "2024-07-02"],
            "datetime64[us, Asia/Tokyo]",
            "2024-01-01",
            "datetime64[us, Asia/Tokyo]",
        ),
        (["2024-01", "2024-03", "2024-04"], "period[M]", "2024-03", "period[M]"),
        (["1h", "3h"], "timedelta64[s]", "2h", "timedelta64[s]"),
        ([f"C{n}" for n in range(40)], "str", "(missing)", "str"),
    ],
)
def test_fills_suit_the_dtype(values, dtype, fill, filled_dtype):
    cleaned = nk.clean(pd.Series([*values, None], dtype=dtype, name="x").to_frame())
    assert_series_equal(cleaned["x"], pd.Series([*values, fill], dtype=filled_dtype, name="x"))


def test_real_gaps_are_filled_as_pandas_would(adult):
    train, test = nk.split(adult)
    assert_frame_equal(nk.clean(train, test)[1], test.fillna(train.mode().iloc[0]))


def test_bad_input():
    with pytest.raises(nk.NbkitError, match=r"Table 2 lacks 1 column .* 'age'"):
        nk.clean(TRAIN, TRAIN.drop(columns="age"))
    with pytest.raises(nk.NbkitError, match="constant"):
        nk.clean(TRAIN, target="site")
    with pytest.raises(nk.NbkitError, match="target='y'"):
        nk.clean(TRAIN, "y")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("train", "test", "filled"),
    [
        ([[1], [1], [2, 3]], [[2, 3], None, [1]], [[2, 3], [1], [1]]),
        ([{"a": 1}, {"a": 1}, {"a": 2}], [None, {"a": 1}], [{"a": 1}, {"a": 1}]),
        (["01067", "01067", "80331"], [80331, None], ["80331", "01067"]),
        ([True, True, False], [0, None], [0, 1]),
        ([1, 2, 4], pd.array([1, None], pd.ArrowDtype(pa.decimal128(5, 2))), [1, 2]),
    ],
)
def test_gaps_are_filled_among_values_of_any_type(train, test, filled):
    assert nk.clean(pd.DataFrame({"x": train}), pd.DataFrame({"x": test}))[1]["x"].tolist() == filled
