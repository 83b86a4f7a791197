"""What differs in silence between pandas 2 and 3. These tests hold on either."""

import datetime
import io
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import nbkit as nk
from nbkit.compat.pandas import TEXT, fully_matches, to_dates
from nbkit.fingerprints import fingerprint

FEW = {"params": {"n_estimators": 10}}
FAR = st.datetimes(datetime.datetime(1000, 1, 1), datetime.datetime(9999, 1, 1))
NEAR = st.datetimes(datetime.datetime(1990, 1, 1), datetime.datetime(2030, 1, 1))


@pytest.fixture
def table():
    return nk.example("churn").head(300).drop(columns="currency")


def test_the_source_avoids_what_pandas_2_takes_otherwise():
    avoided = re.compile(
        r"""astype\("?str"?\)|dtype="?str\b|pd\.to_datetime\(|\.str\.fullmatch\(|pd\.(set_option|options)\b"""
    )
    sources = [path for path in Path(nk.__file__).parent.rglob("*.py") if path.parent.name != "compat"]
    found = {path.name: match[0] for path in sources if (match := avoided.search(path.read_text("utf-8")))}
    assert found == {}, "see 'Older libraries' in docs/contributing.md"


@given(st.lists(st.none() | NEAR | FAR, min_size=1), st.sampled_from(["objects", "", "+02:00"]))
def test_dates_of_any_year_are_read(moments, form):
    if form == "objects":
        dates = to_dates(pd.Series(moments, dtype=object))
    else:
        text = pd.Series([moment and moment.isoformat() + form for moment in moments], dtype=TEXT)
        dates = to_dates(text, format="ISO8601", utc=bool(form)).dt.tz_localize(None)
    offset = np.timedelta64(2 if form == "+02:00" else 0, "h")
    np.testing.assert_array_equal(dates.to_numpy("M8[us]"), np.array(moments, "M8[us]") - offset)


def test_what_is_no_date_is_an_error_or_a_gap():
    cells = ["9999-12-31", "9999-13-01", "soon"]
    assert to_dates(cells, format="ISO8601", errors="coerce").isna().tolist() == [False, True, True]
    with pytest.raises(ValueError):
        to_dates(cells, format="ISO8601")


def test_a_time_with_no_zone_does_not_get_its_neighbours():
    cells = ["2024-01-31 05:00+02:00", "2024-01-31 05:00"]
    assert to_dates(cells, format="ISO8601", utc=True).dt.hour.tolist() == [3, 5]
    with pytest.raises(ValueError):
        to_dates(cells, format="ISO8601")


def test_a_date_that_stands_for_never_is_no_gap():
    ends = pd.Series(["2021-03-01", "2023-07-09", "9999-12-31", None] * 30, dtype=object)
    table = pd.DataFrame({"end": ends, "y": [0.5, 0.5, 9.5, 4.5] * 30})
    model = nk.load_model(nk.train(table, "y", params={"n_estimators": 100}).save("model"))
    dated = table.assign(end=np.array(ends, "M8[s]"))
    for rows in (table, dated):
        assert model.predict(rows).tolist() == pytest.approx(table["y"].tolist(), abs=0.2)
    assert nk.explain(model, table.iloc[2]).to_frame()["feature"].tolist() == ["end"]


@given(st.lists(st.none() | st.text("ab$", max_size=3)), st.sampled_from(["a|b", "a+|ab", r"a\$"]))
def test_a_pattern_must_match_the_whole_cell(cells, pattern):
    expected = [cell is not None and bool(re.fullmatch(pattern, cell)) for cell in cells]
    assert fully_matches(pd.Series(cells, dtype=TEXT), pattern).tolist() == expected


def test_text_comes_as_this_pandas_reads_it(table):
    text = table.drop(columns="signup_date").to_csv(index=False)
    theirs = pd.read_csv(io.StringIO(text))
    assert_frame_equal(nk.load(io.StringIO(text)), theirs)
    assert_frame_equal(nk.load(io.BytesIO(theirs.to_parquet())), theirs)
    assert nk.clean(theirs)["payment_method"].dtype == theirs["plan"].dtype
    assert nk.Preparer(encode=None).fit_transform(theirs)["plan"].dtype == theirs["plan"].dtype
    categories = nk.load(io.StringIO(text), dtypes={"plan": "category"})["plan"].cat.categories
    assert categories.dtype == theirs["plan"].dtype


def test_text_in_any_dtype_gives_the_same_model(table):
    words = ["region", "plan", "contract", "payment_method", "customer_id", "churn"]
    forms = [table.astype(dict.fromkeys(words, dtype)) for dtype in (object, TEXT, "string")]
    models = [nk.train(form, "churn", **FEW) for form in forms]
    assert len({model.predict_proba(form).to_numpy().tobytes() for model in models for form in forms}) == 1
    assert [model.schema["plan"] for model in models] == ["object", "str", "string"]


def test_text_has_the_digest_that_pandas_3_gives_it():
    assert (
        fingerprint(pd.Series(["a", None], dtype=TEXT))
        == "5f5751fd2a80cb91fbf790ca9e54f2622f1400f79cca3a3c6c6c73aaf912a514"
    )


@nk.step(cache=True)
def careless(frame):
    frame.iloc[:, frame.columns.get_loc("age")] = 0.0
    return frame.copy()


RESULTS = {
    "split": lambda table: nk.split(table, "churn"),
    "split by time": lambda table: nk.split(table, "churn", time="signup_date"),
    "clean": lambda table: [nk.clean(table)],
    "prepare": lambda table: [nk.Preparer(encode=None, impute=None, scale=False).fit_transform(table)],
    "step": lambda table: [careless(table)],
}


@pytest.mark.parametrize("name", RESULTS)
def test_editing_a_result_leaves_the_callers_frame_alone(table, name):
    table = table.sort_values("signup_date").copy()
    before, results = table.copy(), RESULTS[name](table)
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Such as SettingWithCopyWarning.
        for result in results:
            result.iloc[0] = result.iloc[-1]
            result["new"] = 1
    assert_frame_equal(table, before)


def test_editing_the_frame_leaves_a_search_alone(table):
    def search(data):
        return nk.search(data, "churn", {"n_estimators": [5]}, cv=2, cluster="serial", resume=False)

    edited = table.copy()
    result = search(edited)
    edited.loc[:, "tenure_months"] = 0
    assert_frame_equal(result.best_model.predict_proba(table), search(table).best_model.predict_proba(table))


def test_loaded_dates_have_the_unit_of_this_pandas_unless_they_do_not_fit():
    text = "day,end,own\n2024-01-31,9999-12-31,2024-01-31\n2024-02-01,2024-03-01,2024-02-01\n"
    loaded = nk.load(io.StringIO(text), dtypes={"own": "datetime64[s]"})
    theirs = pd.read_csv(io.StringIO(text), parse_dates=["day"])
    assert loaded["day"].astype("int64").tolist() == theirs["day"].astype("int64").tolist()
    assert (loaded["end"].dt.year.tolist(), loaded["own"].dt.unit) == ([9999, 2024], "s")
