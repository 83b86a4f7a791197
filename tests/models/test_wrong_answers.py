"""Tables that tempt default settings into a wrong answer without a word."""

import io
import json
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingRegressor, VotingRegressor
from sklearn.metrics import balanced_accuracy_score, f1_score, make_scorer, mean_pinball_loss
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor
from xgboost import XGBClassifier, XGBRegressor, XGBRFRegressor

import nbkit as nk
from nbkit.models.files.archives import read_archive
from nbkit.models.unprepared import as_in_training

N = 400
X = np.random.default_rng(0).uniform(size=N)
WAVE = np.sin(9 * X)
FAST = {"params": {"n_estimators": 30}, "threads": 1}
quiet = pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")


def load(text, **options):
    return nk.load(io.StringIO(text), **options)


def read_csv(text):
    return pd.read_csv(io.StringIO(text))


def unexplained(model, table):
    """The share of the target's variance that the model misses."""
    y = table["y"].astype(float).to_numpy()
    return np.mean(((model.predict(table).to_numpy() - y) / y.std()) ** 2)


def format_of(model):
    return json.loads(read_archive(model.save("model.nbkit"), "model")["model.json"])["format"]


def dropped(table, **settings):
    return list(nk.Preparer(**settings).fit_quietly(table).dropped_)


@pytest.mark.parametrize("read", [load, read_csv])
@pytest.mark.parametrize(
    "index", [range(N), range(1, N + 1), range(0, 50 * N, 50), [*range(300), *range(100)]]
)
def test_a_saved_index_is_no_feature(read, index):
    table = read(pd.DataFrame({"x": X}, index=index).to_csv())
    for part in (table, table.sample(frac=0.3, random_state=0)):
        assert dropped(part) == [table.columns[0]]
    assert dropped(table, keep=[table.columns[0]]) == []


@pytest.mark.parametrize(
    "name", ["PolicyNumber", "claim_no", "Unnamed: 0.1", "rownames", "FormNr", "sample #"]
)
@pytest.mark.parametrize("rows", [30, N])
def test_a_named_counter_is_no_feature(name, rows):
    table = pd.DataFrame({name: 70_001 + np.arange(rows), "x": X[:rows]})
    assert dropped(table) == dropped(table.sample(frac=0.5, random_state=1)) == [name]


def test_measurements_stay_features():
    wide = np.random.default_rng(1).choice(900_000, 100, replace=False)
    columns = {"year": range(1920, 2020), "price": wide, "num_rooms": range(100), "reynolds_number": wide}
    columns |= {"week_number": range(100), "atomic_number": range(1, 101), "floor_no": np.arange(100) % 9}
    assert dropped(pd.DataFrame(columns)) == []
    for first in (wide, range(1920, 2020)):
        assert dropped(pd.DataFrame({"column_1": first, "column_2": X[:100]})) == []


TREES = {
    "by name": FAST,
    "estimator": {"learner": XGBRegressor(n_estimators=30, n_jobs=1)},
    "fits itself": {"learner": XGBRFRegressor(n_estimators=3, n_jobs=1)},
    "pipeline": {"learner": make_pipeline(nk.Preparer(), XGBRegressor(n_estimators=30, n_jobs=1))},
    "forest": {"learner": "forest", "params": {"n_estimators": 5}},
    "voting": {
        "learner": VotingRegressor([("a", GradientBoostingRegressor()), ("b", DecisionTreeRegressor())])
    },
}


@pytest.mark.parametrize("options", TREES.values(), ids=TREES)
@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-5), (0, 1e-12), (1.76e9, 1), (5, 1e-7), (0, 1e25)])
def test_targets_of_any_size(options, offset, unit):
    table = pd.DataFrame({"x": X, "y": offset + unit * WAVE})
    model = nk.train(table, "y", **options)
    assert unexplained(model, table) < 0.02
    by_hand = np.sqrt(np.mean((model.predict(table) - table["y"]) ** 2))
    assert model.scores["train-rmse"] == pytest.approx(by_hand, rel=1e-3, abs=0)


def test_a_moved_target_in_files_searches_lazy_tables_and_explanations():
    table = pd.DataFrame({"x": X, "y": 1e9 + WAVE})
    model, plain = nk.train(table, "y", **FAST), nk.train(table.assign(y=WAVE), "y", **FAST)
    assert (format_of(plain), format_of(model)) == (1, 2)
    np.testing.assert_array_equal(nk.load_model("model.nbkit").predict(table), model.predict(table))
    np.testing.assert_allclose(model.curves.iloc[:5], plain.curves.iloc[:5], rtol=1e-3)
    assert unexplained(nk.train(dd.from_pandas(table, 3), "y", **FAST), table) < 0.01
    assert nk.search(table, "y", {"n_estimators": [20, 30]}, cv=2, cluster="serial").best_score < 0.1
    moved, usual = (nk.explain(each, table.iloc[0]).to_frame()["weight"] for each in (model, plain))
    np.testing.assert_allclose(moved, usual, atol=0.01)


def test_parameters_and_metrics_stay_in_the_targets_units():
    unit, table = 2.0**-20, pd.DataFrame({"x": X, "y": WAVE})
    usual = nk.train(table, "y", params={"gamma": 2, "reg_alpha": 3, "base_score": 1, "n_estimators": 4})
    params = {"gamma": 2 * unit**2, "reg_alpha": 3 * unit, "base_score": unit, "n_estimators": 4}
    tiny = nk.train(table.assign(y=WAVE * unit), "y", params=params)
    np.testing.assert_allclose(tiny.predict(table) / unit, usual.predict(table), atol=1e-5)
    far = table.assign(y=1e9 + WAVE)
    model = nk.train(
        far, "y", params={"objective": "reg:quantileerror", "quantile_alpha": 0.8, "n_estimators": 4}
    )
    loss = mean_pinball_loss(far["y"], model.predict(far), alpha=0.8)
    assert model.scores["train-quantile@0.8"] == pytest.approx(loss, rel=1e-4)


@pytest.mark.parametrize(("objective", "offset"), [("count:poisson", 1e5), ("reg:gamma", 1e5), (None, 50)])
def test_other_objectives_and_ordinary_values_get_xgboosts_own_trees(objective, offset):
    table = pd.DataFrame({"x": 1.7e9 + 3e7 * X, "y": offset + WAVE})
    params = {"n_estimators": 5} | ({"objective": objective} if objective else {})
    expected = XGBRegressor(**params).fit(table[["x"]], table["y"]).predict(table[["x"]])
    np.testing.assert_array_equal(nk.train(table, "y", params=params).predict(table), expected)


@quiet
@pytest.mark.parametrize("learner", ["by name", "forest"])
@pytest.mark.parametrize(
    "x",
    [
        1.76e9 + 300 * X,
        np.where(X < 0.02, 0, 1.76e9 + 300 * X),
        (1.76e18 + 1e9 * X).astype(np.int64),
        1e-50 * X,
        1e50 * X,
        pd.Timestamp("2025-03-01 12:00:01") + pd.to_timedelta(X * 50, "s"),
    ],
)
def test_features_that_32_bits_would_blur(learner, x):
    table = pd.DataFrame({"x": x, "y": WAVE})
    model = nk.train(table, "y", **TREES[learner])
    assert unexplained(model, table) < 0.01 and format_of(model) == 1


CODES = [
    ["NA", "EU", "APAC"],
    ["None", "N/A x", "Stone"],
    ["250.0", "401.10", "V45"],
    ["true", "FALSE", "unknown"],
    ["007", "01067", "10115"],
    ["2024-01-01", "1e3", "soon"],
]


def coded(codes):
    return load(
        "code,x,y\n" + "".join(f"{codes[i % 3]},{i % 7},{i % 3 * 40 + i % 5 / 10}\n" for i in range(150))
    )


@pytest.mark.parametrize("learner", ["xgboost", "linear"])
@pytest.mark.parametrize("codes", CODES)
def test_a_row_predicts_the_same_from_any_file(learner, codes):
    model = nk.train(coded(codes), "y", learner=learner, threads=1)
    for read in (load, read_csv, lambda text: load(text, like=model)):
        for level, code in enumerate(codes):
            for rest in ("1\n", "NA\n", f"1\n{codes[2]},NA\n{codes[1]},2\n", f"1\n{codes[0]},2\n"):
                with warnings.catch_warnings(action="ignore"):
                    first = model.predict(read(f"code,x\n{code},{rest}")).iloc[0]
                assert first == pytest.approx(40 * level, abs=2)


@pytest.mark.parametrize("codes", CODES)
def test_unprepared_rows_are_spelt_as_in_training(codes):
    model = nk.train(coded(codes).astype({"code": "category"}), "y", prepare=False, **FAST)
    for level, code in enumerate(codes):
        for read in (load, read_csv):
            rows = read(f"code,x\n{code},NA\n")
            rows = as_in_training(rows, model.schema, model.fitted, False, model.distributions)
            assert model.fitted.outputs(rows)[0] == pytest.approx(40 * level, abs=2)


def test_several_gap_words_are_one_category_in_the_file_too():
    model = nk.train(coded(["NA", "None", "Stone"]), "y", **FAST)
    assert format_of(model) == 2
    predicted = nk.load_model("model.nbkit").predict({"code": ["NA", "None", None], "x": [1, 1, 1]})
    assert predicted.nunique() == 1


def test_a_number_that_could_be_two_codes_is_refused():
    model = nk.train(coded(["250.1", "250.10", "V45"]), "y", **FAST)
    with pytest.raises(nk.NbkitError, match="like=model"):
        model.predict(load("code,x\n250.10,1\n"))
    assert model.predict(load("code,x\n250.10,1\n", like=model)).iloc[0] == pytest.approx(40, abs=1)


@pytest.mark.parametrize("spelling", ["{:.3f}", " {:.2f} ", "${:,.2f}", "{:,.0f}", "{:.1f}%"])
@pytest.mark.parametrize("lazy", [False, True])
def test_numbers_held_as_text(spelling, lazy):
    table = pd.DataFrame({"weight": [" ", "n/a", *map(spelling.format, 9000 * X[2:])], "y": WAVE})
    model = nk.train(dd.from_pandas(table, 3) if lazy else table, "y", **FAST)
    assert model.preparer.to_frame().loc["weight", ["kind", "gaps"]].tolist() == ["numeric", 2]
    assert format_of(model) == 2 and unexplained(nk.load_model("model.nbkit"), table) < 0.02
    assert model.predict({"weight": spelling.format(4000)}).equals(model.predict({"weight": 4000}))
    assert model.preparer.with_numbers(table)["weight"].iloc[2] == pytest.approx(9000 * X[2], abs=0.5)


@pytest.mark.parametrize("remark", ["unknown", "<0.1"])
def test_a_remark_among_numbers_is_a_gap_in_training_and_after(remark):
    table = pd.DataFrame({"dose": [remark, *X[1:].round(5).astype(str)], "y": WAVE})
    for training in (table, table[1:]):
        with pytest.warns(nk.NbkitWarning, match="Words among the numbers in 'dose'"):
            assert unexplained(nk.train(training, "y", **FAST), table) < 0.02


def test_codes_stay_labels():
    n = np.arange(N)
    table = pd.DataFrame(
        {"area": [f"{i % 20:03}" for i in n], "zip": 10_000 + n % 20, "grade": n % 4}
    ).astype(str)
    table["late"] = [*map(str, n[:-1] % 20), "V45"]
    for each in (table, dd.from_pandas(table, 3)):
        assert set(nk.Preparer().fit(each).to_frame()["kind"]) == {"category"}


def test_a_target_held_as_text():
    table = pd.DataFrame({"x": X, "y": WAVE.round(3).astype(str)})
    assert unexplained(nk.train(table, "y", **FAST), table) < 0.01
    assert len(nk.train(table.assign(y=(X * 12).astype(int).astype(str)), "y", **FAST).labels) == 12


@pytest.mark.parametrize("cells", [[0, "0", 1, "1"], [0.0, "0", "1.0", 1], [False, "false", True, "True"]])
def test_a_class_is_one_however_it_is_typed(cells):
    table = pd.DataFrame({"x": X[:60] + np.arange(60) % 4 // 2, "y": pd.Series(cells * 15, dtype=object)})
    model = nk.train(table, "y", **FAST)
    assert model.labels == [0, 1]
    assert model.evaluate(table.astype({"y": str})).scores["accuracy"] == 1


@pytest.mark.parametrize("lazy", [False, True])
def test_an_ordered_targets_last_level_is_positive(lazy):
    levels = pd.Categorical(np.where(X > 0.7, "high", "low"), ["low", "high"], ordered=True)
    table = pd.DataFrame({"x": X, "y": levels})
    model = nk.train(dd.from_pandas(table, 2) if lazy else table, "y", **FAST)
    assert model.labels == ["low", "high"] and model.predict_proba({"x": 0.9}).iloc[0, 1] > 0.9


HOURS = pd.Series(pd.date_range("2024-01-01", periods=240, freq="h"))


@quiet
def test_equal_instants_predict_alike_or_are_refused():
    local = HOURS.dt.tz_localize("America/Chicago")
    forms = [
        local,
        local.dt.tz_convert("Asia/Tokyo"),
        local.dt.tz_convert("UTC").astype(str),
        local.astype(object),
    ]
    zoned, naive = (
        nk.train(pd.DataFrame({"t": t, "y": HOURS.dt.hour + 0.5}), "y", **FAST) for t in (local, HOURS)
    )
    expected = zoned.predict(pd.DataFrame({"t": local}))
    mixed = forms[2].where(HOURS.index % 2 == 0, HOURS.astype(str))
    for form in (*forms, mixed):
        np.testing.assert_array_equal(zoned.predict(pd.DataFrame({"t": form})), expected)
        with pytest.raises(nk.NbkitError, match="'t' has a time zone"):
            naive.predict(pd.DataFrame({"t": form}))


@pytest.mark.parametrize("convert", [str, pd.Timestamp])
@pytest.mark.parametrize("step", [1, -1])
def test_times_with_and_without_a_zone_are_refused(convert, step):
    cells = [convert(each) for each in ("2024-01-01 10:00", "2024-01-02 10:00+02:00")[::step]]
    with pytest.raises(nk.NbkitError, match="'t' mixes times that have a time zone"):
        nk.Preparer().fit(pd.DataFrame({"t": cells * 5}))


def test_empty_and_unseen_columns_are_named_and_free_text_is_not():
    table = pd.DataFrame({"x": X, "plan": np.where(X > 0.5, "a", "b"), "rare": np.where(X > 0.95, X, np.nan)})
    model = nk.train(table.assign(y=WAVE), "y", **FAST)
    for name, gap in [("x", None), ("x", "NA"), ("plan", np.nan), ("plan", "")]:
        with pytest.warns(nk.NbkitWarning, match=f"Empty in every row.*'{name}'"):
            model.predict(table.assign(**{name: gap}))
    for secret in ("Ann Lee owes money", "ann@example.org", "555-010-9999"):
        with pytest.warns(nk.NbkitWarning, match="most of the rows in 'plan'") as caught:
            model.predict(table.assign(plan=secret))
            nk.explain(model, table.assign(plan=secret).iloc[0], samples=256)
            load(f"a,b\n1,1\n2,2\n3,{secret}\n4,4\n")
        assert not any(secret in str(each.message) for each in caught)
    with warnings.catch_warnings(action="error"):
        model.predict({"x": None, "plan": None, "rare": None})
        model.predict(table.head(20).assign(rare=None))


def missed(actual, predicted):
    return np.mean((actual == "yes") & (predicted == "no"))


def test_a_scorer_around_xgboost_never_takes_codes_for_labels():
    table, booster = (
        pd.DataFrame({"x": X, "y": np.where(WAVE > 0, "yes", "no")}),
        XGBClassifier(n_estimators=2),
    )
    own, by_label = make_scorer(missed, greater_is_better=False), make_scorer(f1_score, pos_label="yes")
    for learner in (
        TunedThresholdClassifierCV(booster, scoring=own),
        GridSearchCV(booster, {"max_depth": [1]}, scoring={"f": by_label}, refit="f"),
        make_pipeline(nk.Preparer(), TunedThresholdClassifierCV(booster, scoring=own)),
    ):
        with pytest.raises(nk.NbkitError, match="not your labels"):
            nk.train(table, "y", learner=learner)
    nk.train(
        table, "y", learner=TunedThresholdClassifierCV(booster, scoring=make_scorer(balanced_accuracy_score))
    )
    numbered = TunedThresholdClassifierCV(booster, scoring=make_scorer(f1_score, pos_label=1), cv=2)
    assert nk.train(table.assign(y=(WAVE > 0) * 1), "y", learner=numbered).labels == [0, 1]


@pytest.mark.parametrize(
    "pool",
    [
        pd.array(["good", "good", "fair"]),
        pd.Categorical(["good", "good", "fair"]),
        pd.array([True, True, False]),
    ],
)
@pytest.mark.parametrize("lazy", [False, True])
def test_a_mostly_missing_category_does_not_get_its_mode(pool, lazy):
    table = pd.DataFrame({"pool": pd.Series(pool).reindex(range(N)), "x": X})
    cleaned = nk.clean(dd.from_pandas(table, 2)).compute() if lazy else nk.clean(table)
    assert cleaned["pool"].value_counts().tolist() == [N - 3, 2, 1]
    assert cleaned["pool"].iloc[-1] == "(missing)"


def test_one_hot_columns_do_not_invent_pools_either():
    table = pd.DataFrame({"pool": ["good", "good", "fair"] + [None] * 7})
    assert nk.Preparer().fit_transform(table).sum().tolist() == [1, 2, 7, 0]
