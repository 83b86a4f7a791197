import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.pandas import column, data_frames, range_indexes

import nbkit as nk

RULES = {
    "id": {"kind": "id", "unique": True},
    "age": {"kind": "numeric", "min": 0, "max": 120, "gaps": False},
    "plan": {"kind": "category", "values": ["basic", "pro"]},
    "joined": {"kind": "date", "min": "2020-01-01", "max": "2024-12-31"},
    "active": "boolean",
}
GOOD = pd.DataFrame(
    {
        "id": [1, 2, 3, 4],
        "age": [0, 30, 45, 120],
        "plan": ["basic", None, "pro", "pro"],
        "joined": pd.to_datetime(["2020-01-01 00:00", None, "2022-05-06 00:00", "2024-12-31 23:00"]),
        "active": [True, False, None, True],
    },
    index=list("wxyz"),
)


def found(data, schema):
    return [
        (v.column, v.problem, v.rows, [label for label, _ in v.examples]) for v in schema.violations(data)
    ]


def test_a_good_table_comes_back_in_any_column_order():
    reordered = GOOD.iloc[:, ::-1]
    assert nk.check(reordered, RULES) is reordered


def test_one_error_lists_every_violation_with_its_rows():
    bad = GOOD.assign(
        id=[1, 1, 3, 1],
        age=[-1, None, "old", 121],
        plan=["gold", "pro", "Pro", None],
        joined=["2019-12-31", "soon", "2025-01-01", None],
        active=[1, 0, 2, None],
        note="",
    )
    assert found(bad, nk.Schema(RULES)) == [
        ("id", "repeats a value", 2, ["x", "z"]),
        ("age", "has gaps", 1, ["x"]),
        ("age", "is not a number", 1, ["y"]),
        ("age", "is below the minimum 0", 1, ["w"]),
        ("age", "is above the maximum 120", 1, ["z"]),
        ("plan", "has values that are not allowed ('gold', 'Pro')", 2, ["w", "y"]),
        ("joined", "is not a date", 1, ["x"]),
        ("joined", "is below the minimum 2020-01-01", 1, ["w"]),
        ("joined", "is above the maximum 2024-12-31", 1, ["y"]),
        ("active", "is not true or false", 1, ["y"]),
        ("note", "is not in the schema", 0, []),
    ]
    with pytest.raises(nk.NbkitError, match="in 11 ways") as raised:
        nk.check(bad, RULES)
    error = pickle.loads(pickle.dumps(raised.value))
    assert "- 'age': is above the maximum 120 in 1 row: row 'z' (121)" in str(error).splitlines()
    assert error.to_frame()["rows"].sum() == 12


def test_a_renamed_column_is_pointed_out():
    schema = nk.Schema(list(GOOD), extra=True)
    assert found(GOOD.rename(columns={"age": "Age"}), schema) == [
        ("age", "is missing. Did you mean 'Age'?", 0, [])
    ]


def test_kinds_that_do_not_match():
    data = pd.DataFrame({"a": ["1", "2"], "b": [1, 2], "c": [20240101, 5], "d": pd.to_datetime([0, 1])})
    schema = nk.Schema({"a": "numeric", "b": "text", "c": "date", "d": "numeric"})
    problems = [violation.problem for violation in schema.violations(data)]
    assert problems == ["holds numbers as text", "is not text", "is not a date", "is not a number"]


def test_whole_number_categories_match_after_a_gap_made_them_floats():
    assert found(pd.DataFrame({"c": [1, None, 3]}), nk.Schema({"c": {"values": [1, 2, 3]}})) == []


def test_inference_gives_ids_and_dates_no_range():
    schema = nk.Schema.infer(GOOD)
    assert schema == nk.Schema(
        RULES | {"id": {"kind": "id", "unique": True, "gaps": False}, "joined": "date"}
    )
    older = GOOD.assign(age=130)
    assert len(schema.violations(older)) == 1
    assert schema.updated({"age": {"max": 130}}).violations(older) == []
    assert nk.Schema.infer(GOOD, ranges=False).violations(older) == []


@given(
    data_frames(
        [
            column(0, dtype=float),
            column("a<b", dtype=np.int64),
            column(1.5, dtype=np.float32),
            column("é", elements=st.none() | st.text(max_size=3)),
            column("flag", dtype=bool),
        ],
        index=range_indexes(1, 20),
    )
)
def test_any_table_meets_its_inferred_schema_after_json(data):
    schema = nk.Schema.infer(data)
    restored = nk.Schema.from_state(json.loads(json.dumps(schema.to_state(), allow_nan=False)))
    assert restored == schema
    assert restored.violations(data) == []


def test_a_saved_file_checks_and_may_carry_a_byte_order_mark():
    nk.Schema(RULES).save("schema.json")
    file = Path("schema.json")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes())
    assert nk.Schema.load(file) == nk.Schema(RULES)
    assert nk.check(GOOD, "schema.json") is GOOD


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b", "not a JSON"),
        ("[]", "format version"),
        ('{"format": 9}', "Upgrade"),
        ('{"format": 1}', "columns"),
    ],
)
def test_bad_files(text, message):
    Path("schema.json").write_text(text)
    with pytest.raises(nk.NbkitError, match=message):
        nk.Schema.load("schema.json")


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("numerc", "Did you mean 'numeric'"),
        ({"value": [1]}, "Did you mean 'values'"),
        ({"min": 2, "max": 1}, "above max"),
        ({"min": "0"}, "not a number"),
        ({"kind": "date", "min": "1/2/2020"}, "not a date"),
        ({"kind": "text", "min": 1}, "numbers and dates"),
        ({"values": "abc"}, "must be a list"),
        ({"gaps": "no"}, "True or False"),
        (5, "write a kind"),
    ],
)
def test_bad_rules_name_their_column(rule, message):
    with pytest.raises(nk.NbkitError, match=f"'age'.*{message}"):
        nk.Schema({"age": rule})


def test_varied_amounts_in_text_are_no_id():
    prices = pd.DataFrame({"price": [f"${1200 + 7 * row:,}" for row in range(60)]})
    schema = nk.Schema.infer(prices)
    assert schema.columns["price"].kind == "text"
    assert schema.violations(pd.concat([prices, prices])) == []
