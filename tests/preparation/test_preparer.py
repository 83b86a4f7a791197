import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import xgboost
from pandas.testing import assert_frame_equal
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

import nbkit as nk
from nbkit.data.columns.summaries import summarize

FOR_TREES = {"impute": None, "scale": False, "encode": "native"}
VARIANTS = [
    {},
    FOR_TREES,
    {"impute": "mean", "indicators": True, "outliers": "clip", "fence": 1.5},
    {"impute": -1, "outliers": "replace", "encode": None},
    {"impute": KNNImputer(), "discretize": "mdlp", "encode": "ordinal"},
    {"discretize": "quantile", "max_categories": 2},
]


@pytest.fixture
def table():
    random = np.random.default_rng(0)

    def gappy(values):
        return pd.Series(values).mask(random.random(120) < 0.15)

    return pd.DataFrame(
        {
            0: gappy(random.lognormal(size=120)),
            "a<b": random.integers(50, size=120),
            "plan": gappy(random.choice(["pro", "basic", "free"], 120)),
            "floor": gappy(random.integers(3, size=120)).astype("category"),
            "active": gappy(pd.array(random.random(120) < 0.5)),
            "seen": gappy(
                pd.to_datetime(random.integers(20_000, size=120), unit="h", utc=True)
            ).dt.tz_convert("Europe/Oslo"),
        }
    )


def classes(table):
    return table["a<b"] > 20


@pytest.mark.parametrize(
    "options", [{}, {"impute": SimpleImputer(), "outliers": "clip", "discretize": "width"}]
)
@pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
def test_estimator_checks(options):
    results = estimator_checks.check_estimator(nk.Preparer(**options), on_skip=None)
    assert {r["check_name"] for r in results if r["status"] != "passed"} <= {"check_array_api_input"}


@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_output_name_checks(check):
    check("Preparer", nk.Preparer())


@pytest.mark.parametrize(
    ("impute", "imputer"),
    [
        ("median", SimpleImputer(strategy="median")),
        ("mean", SimpleImputer()),
        ("mode", SimpleImputer(strategy="most_frequent")),
        (-1, SimpleImputer(strategy="constant", fill_value=-1)),
        (KNNImputer(), KNNImputer()),
    ],
)
def test_numbers_equal_scikit_learns(table, impute, imputer):
    numbers = table[[0, "a<b"]]
    train, test = numbers[:80], numbers[80:]
    expected = make_pipeline(imputer, StandardScaler()).fit(train.to_numpy()).transform(test.to_numpy())
    np.testing.assert_allclose(nk.Preparer(impute=impute).fit(train).transform(test), expected, atol=1e-12)
    assert not hasattr(impute, "n_features_in_")


def test_one_hot_equals_scikit_learns(table):
    reference = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(sparse_output=False))
    ours = nk.Preparer().fit_transform(table[["plan"]])
    assert list(ours) == ["plan=basic", "plan=free", "plan=pro", "plan=(other)"]
    np.testing.assert_array_equal(ours.iloc[:, :3], reference.fit_transform(table[["plan"]].astype(object)))


def test_xgboost_fits_as_on_plain_categories(adult):
    X, y = adult.iloc[:4000, :-1], adult.iloc[:4000, -1] == ">50K"
    plain = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    ours, theirs = (
        xgboost.XGBClassifier(n_estimators=10, enable_categorical=True).fit(rows, y).predict_proba(rows)
        for rows in (nk.Preparer(**FOR_TREES).fit_transform(X), plain)
    )
    np.testing.assert_array_equal(ours, theirs)


@pytest.mark.parametrize("encode", ["onehot", "ordinal", "native"])
def test_unseen_categories_share_one_bucket_and_one_warning(encode):
    declared = pd.Categorical(["b", "d", "b"], categories=list("abcd"))
    preparer = nk.Preparer(encode=encode).fit(pd.DataFrame({"c": declared, "k": ["x", "y", "x"]}))
    rows = pd.DataFrame({"c": ["a", "zz", "b", "d", None], "k": "new"})
    with pytest.warns(nk.NbkitWarning, match="'a', 'zz' in 'c'; 'new' in 'k'") as caught:
        prepared = preparer.transform(rows)
    assert len(caught) == 1
    assert prepared.duplicated().tolist() == [False, True, False, False, True]
    with warnings.catch_warnings(action="error"):
        assert_frame_equal(preparer.transform_quietly(rows), prepared)


@pytest.mark.parametrize("options", VARIANTS)
def test_a_row_transforms_alike_in_any_form(table, options):
    preparer = nk.Preparer(**options).fit(table, classes(table))
    whole = preparer.transform_quietly(table)
    assert_frame_equal(preparer.transform_quietly(table.astype(object).iloc[:, ::-1].assign(more=1)), whole)
    assert_frame_equal(preparer.transform_quietly(table[:0]), whole[:0])
    for position in {0, *table.isna().idxmax()}:
        row = table.iloc[position]
        texts = {name: None if pd.isna(value) else value for name, value in row.items()}
        texts |= {name: texts[name] and str(texts[name]) for name in ("seen", "a<b")}
        for form in (row, row.to_dict(), texts, table.iloc[[position]]):
            assert_frame_equal(preparer.transform_quietly(form).set_axis([position]), whole.iloc[[position]])


@pytest.mark.parametrize("options", VARIANTS)
def test_state_and_pickle_restore_it(table, options):
    preparer = nk.Preparer(**options).fit(table, classes(table))
    state = json.loads(json.dumps(preparer.to_state(), allow_nan=False))
    for restored in (nk.Preparer.from_state(state, preparer.imputer_), pickle.loads(pickle.dumps(preparer))):
        assert_frame_equal(restored.transform_quietly(table), preparer.transform_quietly(table))
        assert_frame_equal(restored.to_frame(), preparer.to_frame())
        assert restored.to_state() == state


@pytest.mark.parametrize("options", VARIANTS)
def test_held_out_rows_change_nothing_fitted(table, options):
    before = table.copy()
    train, test = table[:80], table[80:]
    preparer = nk.Preparer(**options).fit(train, classes(train))
    state, first = preparer.to_state(), preparer.transform_quietly(test[:1])
    changed = pd.concat([test[:1], test[1:].assign(**{"plan": "gold", "a<b": 10**9})])
    assert_frame_equal(preparer.transform_quietly(changed)[:1], first)
    assert preparer.to_state() == state
    assert_frame_equal(table, before)


@pytest.mark.parametrize("options", VARIANTS)
def test_merged_chunks_fit_the_same_preparer(table, options):
    summaries = [summarize(column[:50]).merge(summarize(column[50:])) for _, column in table.items()]
    merged = nk.Preparer(**options).fit_summaries(summaries, table, classes(table))
    assert merged.to_state() == nk.Preparer(**options).fit(table, classes(table)).to_state()


def test_ids_text_and_constants_are_dropped_reported_and_not_stored(table):
    ids, notes = [f"C{n:05}" for n in range(120)], [f"rang about bill number {n}" for n in range(120)]
    data = table.assign(customer=ids, note=notes, row_id=range(120), same="x", void=np.nan)
    with pytest.warns(nk.NbkitWarning, match=r"'customer' \(row id\), 'note' \(free text\), 'row_id'"):
        preparer = nk.Preparer(text=None).fit(data)
    reasons = {
        "customer": "row id",
        "note": "free text",
        "row_id": "row id",
        "same": "constant",
        "void": "empty",
    }
    assert preparer.dropped_ == reasons
    assert preparer.to_frame().loc["same", "action"] == "dropped: constant"
    assert preparer.columns_used_ == list(table)
    assert_frame_equal(preparer.transform(table), preparer.transform(data))
    assert not any(secret in json.dumps(preparer.to_state()) for secret in ("C000", "rang"))
    assert "row_id" in nk.Preparer(keep=["row_id"]).fit_quietly(data).columns_used_


def test_a_counter_stays_but_not_silently():
    data = pd.DataFrame({"day": range(1, 366)})
    with pytest.warns(nk.NbkitWarning, match="counts up like a row id: 'day'"):
        assert nk.Preparer().fit(data).columns_used_ == ["day"]
    assert nk.Preparer(keep="day").fit(data).notes_ == []


@pytest.mark.parametrize("options", [{}, FOR_TREES])
def test_a_column_that_is_ticked_or_blank_still_tells_rows_apart(options):
    data = pd.DataFrame({"tick": ["Y", None, "Y"], "x": [1, 2, 1]})
    prepared = nk.Preparer(**options).fit_transform(data).drop(columns="x")
    assert prepared.duplicated().tolist() == [False, False, True]


def test_many_categories_are_capped():
    data = pd.DataFrame({"town": [f"t{n % 500}" for n in range(2000)] + ["t499"] * 5})
    prepared = nk.Preparer(text=None).fit_transform(data)
    assert prepared.shape[1] == 101
    assert (prepared["town=t499"].sum(), prepared["town=(other)"].sum()) == (9, 1600)


@pytest.mark.parametrize(("outliers", "expected"), [("clip", [-9, 19, 19]), ("replace", [4.5, 19, 4.5])])
def test_outliers_lie_beyond_tukeys_fences(outliers, expected):
    train = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, 7, 8, 1000], "sparse": [0] * 8 + [50]})
    preparer = nk.Preparer(outliers=outliers, scale=False).fit(train)
    prepared = preparer.transform(pd.DataFrame({"x": [-50, 19, 20], "sparse": 50}))
    assert prepared.to_dict("list") == {"x": expected, "sparse": [50] * 3}
    assert preparer.to_frame()["outliers"].tolist() == [1, 0]


def test_dates_become_the_parts_that_pandas_gives(table):
    dates = pd.concat([table["seen"], table["seen"] - pd.Timedelta(days=900)], ignore_index=True)
    preparer = nk.Preparer(**FOR_TREES).fit(dates.to_frame())
    prepared = preparer.transform(dates.dt.tz_convert("UTC").to_frame())
    for part in ("year", "month", "day", "hour"):
        np.testing.assert_array_equal(prepared[f"seen_{part}"], getattr(dates.dt, part))
    np.testing.assert_array_equal(prepared["seen_weekday"], dates.dt.day_of_week)
    elapsed = dates.dt.tz_localize(None) - pd.Timestamp("1970-01-01")
    np.testing.assert_allclose(prepared["seen_elapsed"], elapsed / pd.Timedelta(days=1))


def test_infinities_are_gaps_with_a_warning():
    with pytest.warns(nk.NbkitWarning, match="Infinite values in 'x'"):
        prepared = nk.Preparer(scale=False).fit_transform(pd.DataFrame({"x": [1, 3, np.inf]}))
    assert prepared["x"].tolist() == [1, 3, 2]


def test_output_names_never_collide():
    data = pd.DataFrame({"x": [1, None, 3], "x_missing": [4, 5, 6], 1: [1, 2, 4], "1": [3, 2, 1]})
    preparer = nk.Preparer(indicators=True).fit(data)
    assert preparer.source_columns_ == {
        "x": "x",
        "x_missing_": "x",
        "x_missing": "x_missing",
        "1_": 1,
        "1": "1",
    }
    assert preparer.transform(data)["x_missing_"].tolist() == [0, 1, 0]


def test_it_is_tuned_inside_a_pipeline(table):
    pipeline = make_pipeline(nk.Preparer(), LogisticRegression())
    tuned = GridSearchCV(pipeline, {"preparer__discretize": ["mdlp", "width"]}, cv=2).fit(
        table, classes(table)
    )
    assert tuned.best_params_ == {"preparer__discretize": "mdlp"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"impute": "meadian"}, "Did you mean 'median'"),
        ({"impute": KNNImputer}, "scikit-learn imputer"),
        ({"impute": SimpleImputer(add_indicator=True)}, "indicators=True"),
        ({"encode": "one-hot"}, "Did you mean 'onehot'"),
        ({"outliers": True}, "'clip', 'replace'"),
        ({"bins": 1}, "2 or more"),
        ({"fence": 0}, "above 0"),
        ({"keep": ["plans"]}, "Did you mean 'plan'"),
    ],
)
def test_bad_settings(table, options, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.Preparer(**options).fit(table)


def test_bad_rows(table):
    with pytest.raises(nk.NbkitError, match="not fitted"):
        nk.Preparer().transform(table)
    with pytest.raises(nk.NbkitError, match=r"No column is left.*'x' \(constant\)"):
        nk.Preparer().fit(pd.DataFrame({"x": [1, 1]}))
    preparer = nk.Preparer().fit(table)
    for rows, message in [
        (table.rename(columns={"plan": "Plan"}), "'plan'. Did you mean 'Plan'"),
        (table.assign(**{"a<b": "many"}), "'a<b' should hold numbers, but has 'many' in 120 rows"),
        (table.assign(seen="03/04/2020"), "'seen' should hold dates"),
        (table.assign(seen=2020), "'seen' should hold dates"),
    ]:
        with pytest.raises(nk.NbkitError, match=message):
            preparer.transform(rows)
