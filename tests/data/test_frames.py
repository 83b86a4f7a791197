import datetime
import json

import numpy as np
import pandas as pd
import pytest

from nbkit.data import frames
from nbkit.errors import InputError
from nbkit.plain import name_from_json, name_to_json

TABLE = pd.DataFrame({"age": [30, 40, 50], "shop": ["b", "a", "b"]}, index=[7, 8, 9])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("adult.csv", r"nk\.load"),
        (np.ones((2, 2)), "ndarray"),
        (TABLE.iloc[:0], "no rows"),
        (TABLE[[]], "no columns"),
        (TABLE[["age", "age"]], "More than one column is called 'age'"),
    ],
)
def test_unusable_tables_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        frames.require_frame(data)


def test_a_wrong_name_gets_the_nearest_one():
    with pytest.raises(InputError, match=r"Unknown target 'Age'\. Did you mean 'age'"):
        frames.require_column(TABLE, "Age", "target")
    with pytest.raises(InputError, match="name of one column"):
        frames.require_column(TABLE, TABLE["age"], "target")
    with pytest.raises(InputError, match=r"lacks 1 column .* 'shops'. Did you mean 'shop'"):
        frames.require_columns(TABLE, ["age", "shops"])


def test_every_form_of_a_row_gives_a_frame():
    pd.testing.assert_frame_equal(frames.as_rows(TABLE.loc[8]), TABLE.loc[[8]])
    for row in ({"age": 40, "shop": "a"}, [{"age": 40, "shop": "a"}], {"age": [40], "shop": ["a"]}):
        assert frames.as_rows(row).to_dict("records") == [{"age": 40, "shop": "a"}]
    with pytest.raises(InputError, match="got list"):
        frames.as_rows([40, "a"])


def test_groups_come_from_a_name_an_array_or_an_aligned_series():
    for groups in ("shop", ["y", "x", "y"], TABLE["shop"].iloc[[1, 0, 2]]):
        assert frames.group_labels(TABLE, groups).tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    ("groups", "message"),
    [("shp", "'shop'"), ([1, 2], "each of the 3 rows"), ([1, None, 2], "missing in 1 row")],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(InputError, match=message):
        frames.group_labels(TABLE, groups)


@pytest.mark.parametrize(
    "name", ["a<b", np.int64(3), 1.5, ("a", 1), pd.Timestamp("2024-01-31"), datetime.date(2024, 1, 31)]
)
def test_names_survive_json(name):
    assert name_from_json(json.loads(json.dumps(name_to_json(name)))) == name
