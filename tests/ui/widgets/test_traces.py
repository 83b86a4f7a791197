import datetime
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given as for_all
from hypothesis import strategies as st

from nbkit.errors import InputError
from nbkit.ui.widgets.state.traces import given, script, traced
from nbkit.ui.widgets.state.typed import grid_text, read_cell, read_grid, read_options, read_share

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner)
)


def made_by_code(value):
    scope = {}
    exec(script([traced(value).named("value")]), scope)
    return scope["value"]


@for_all(VALUES)
def test_plain_values_come_back_from_their_code(value):
    assert made_by_code(value) == value


@pytest.mark.parametrize(
    "value",
    [
        "'); raise SystemExit #\n",
        np.int64(3),
        [pd.Timestamp("2024-01-02 03:04+01:00")],
        datetime.date(2024, 1, 2),
    ],
)
def test_odd_values_come_back_too(value):
    assert made_by_code(value) == value


def test_a_passed_frame_goes_by_its_variable_and_ignores_later_changes(monkeypatch):
    frame = pd.DataFrame({"a": [1]})
    monkeypatch.setattr(sys.modules["__main__"], "sales", frame, raising=False)
    held = given(frame, "data")
    frame.loc[0, "a"] = 2
    assert (held.expression, held.value["a"].tolist()) == ("sales", [1])


@pytest.mark.parametrize(
    "text",
    [
        "a = 1, 2\nb = x, none",
        "a: [1, 2],\n\n# why\n'b': 'x', None # too",
        "{'a': [1, 2], \"b\": ['x', null]}",
    ],
)
def test_grids_as_people_type_them(text):
    assert read_grid(text) == {"a": [1, 2], "b": ["x", None]}


def test_a_grid_survives_its_text():
    grid = {"sizes": [(64, 32)], "rate": [1e-05, -1], "kind": ["none"]}
    assert read_grid(grid_text(grid)) == grid


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a = 1\nb 3 4", "Line 2"),
        ("a = open('x')", "Line 1"),
        ("a = 0,1, 0,3", "0.1, not 0,1"),
        ("a = 1\na = 2", "twice"),
        ("{'a': [1], 'b': [2], a: [3]}", "'a' is there twice"),
        ("{1, 2}", "needs a name"),
    ],
)
def test_a_slip_in_a_grid_is_named(text, words):
    with pytest.raises(InputError, match=words):
        read_grid(text)


@pytest.mark.parametrize("text", ["sep=;", "';'", "**x", "a=open('x')", "a=1) + f(b=2", "a=1)(b=2"])
def test_options_are_plain_keywords_only(text):
    with pytest.raises(InputError, match="Options should read like"):
        read_options(text)


def test_a_repeated_option_is_refused():
    with pytest.raises(InputError, match="'sep' is there twice"):
        read_options("sep=';', sep=','")


@for_all(st.integers(1, 99))
def test_a_share_is_the_same_however_it_is_typed(percent):
    assert {read_share(text) for text in (f"{percent}", f"{percent}%", f"{percent / 100}")} == {percent / 100}


@pytest.mark.parametrize("text", ["", "0", "-5", "100", "0,3", "nan", "2.5 rows", "3 days"])
def test_what_is_no_share_is_refused(text):
    with pytest.raises(InputError, match="Held out"):
        read_share(text)


def test_cells_take_their_columns_kind():
    dates = pd.Series(pd.to_datetime(["2020-01-01"], utc=True))
    assert read_cell("2024-02-01", dates) == pd.Timestamp("2024-02-01", tz="UTC")
    assert read_cell("false", pd.Series([True])) is False
    assert read_cell("2", pd.Series([1, 2], dtype="category")) == 2
    assert read_cell(" ", pd.Series([1.0])) is None
    for text, column in (("1,5", pd.Series([1.0])), ("01/02/2024", dates), ("maybe", pd.Series([True]))):
        with pytest.raises(InputError, match=text):
            read_cell(text, column)
