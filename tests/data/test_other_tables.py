"""Every call that takes a table gives the same answer for a Polars frame or an Arrow table as for pandas."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nbkit as nk
from nbkit.data.frames import as_pandas

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.errors.NbkitWarning")

TABLE = nk.example("churn").head(200)
TABLE.attrs = {}
X, Y = TABLE.drop(columns="churn"), TABLE["churn"]
LINEAR = {"learner": "linear"}
GRID = {"grid": {"C": [0.1, 1]}, "cv": 2, "cluster": "serial", **LINEAR}


@pytest.fixture(scope="module")
def model():
    return nk.train(TABLE, "churn", **LINEAR)


def loaded_like(table):
    TABLE.to_csv("rows.csv", index=False)
    return nk.load("rows.csv", like=table)


def logged(table):
    nk.step(lambda: nk.log(rows=table))()
    return nk.Workspace().runs[-1].tables["rows"]


def panel_of(table):
    panel = nk.DataPanel(table)
    panel.wait()
    return panel.test


CALLS = {
    "profile": lambda t, m: nk.profile(t, "churn").to_frame(),
    "schema": lambda t, m: nk.Schema.infer(nk.check(t, nk.Schema.infer(TABLE))).to_frame(),
    "split": lambda t, m: nk.split(t, "churn")[1],
    "clean": lambda t, m: nk.clean(t, t, target="churn")[1],
    "preparer": lambda t, m: nk.Preparer().fit(t).transform(t),
    "fit_transform": lambda t, m: nk.Preparer().fit_transform(t),
    "batches": lambda t, m: next(nk.batches(t, "churn", size=9))[0],
    "like": lambda t, m: loaded_like(t),
    "train": lambda t, m: nk.train(t, "churn", validation=t, **LINEAR).to_frame(),
    "predict": lambda t, m: m.predict(t).to_frame(),
    "predict_proba": lambda t, m: m.predict_proba(t),
    "evaluate": lambda t, m: m.evaluate(t).to_frame(),
    "importance": lambda t, m: m.importance(t).to_frame(),
    "drift": lambda t, m: m.drift(t).to_frame(),
    "calibrated": lambda t, m: m.calibrated(t).with_threshold(data=t, metric="f1").predict_proba(t),
    "intervals": lambda t, m: (
        nk.train(t[:100], "tenure_months", **LINEAR).with_intervals(t[100:]).predict_interval(t)
    ),
    "segments": lambda t, m: m.evaluate(t, by="plan").segments,
    "report": lambda t, m: pd.DataFrame([str(nk.report(m, t))]),
    "sklearn": lambda t, m: pd.DataFrame(m.to_sklearn().fit(t, t["churn"]).predict_proba(t)),
    "effects": lambda t, m: m.effects("age", t).to_frame(),
    "compare": lambda t, m: nk.compare([m, m], t),
    "explain": lambda t, m: nk.explain(m, t[:2], data=t, samples=64).to_frame(),
    "search": lambda t, m: nk.search(t, "churn", **GRID).to_frame(),
    "experiment": lambda t, m: nk.experiment({"a": t}, **GRID)["a"].to_frame(),
    "dataset": lambda t, m: nk.Workspace().datasets.add("a", t).load(),
    "log": lambda t, m: logged(t),
    "panel": lambda t, m: panel_of(t),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_call_takes_any_table(call, model):
    expected = call(TABLE, model)
    for table in (pl.from_pandas(TABLE), pa.Table.from_pandas(TABLE)):
        pd.testing.assert_frame_equal(call(table, model), expected)


def test_columns_keep_their_meaning():
    frame = pl.DataFrame(
        {
            "id": [2**60 + 1, None],
            "day": [datetime.date(2024, 1, 31), None],
            "price": [decimal.Decimal("0.10"), None],
            "flag": [True, None],
            "plan": pl.Series(["b", None], dtype=pl.Enum(["b", "a"])),
        }
    )
    for table in (frame, frame.lazy(), frame.to_arrow(), frame.to_arrow().to_batches()[0]):
        rows = as_pandas(table)
        assert rows.iloc[0].tolist() == [2**60 + 1, pd.Timestamp("2024-01-31"), 0.1, True, "b"]
        assert rows.iloc[1].isna().all()
        assert [dtype.kind for dtype in rows.dtypes] == list("iMfbO")


def test_row_labels_that_pandas_stored_are_no_column():
    assert list(as_pandas(pa.Table.from_pandas(TABLE.sample(frac=1, random_state=0)))) == list(TABLE)


@pytest.mark.parametrize(
    ("features", "target"),
    [
        (X, Y),
        (X, Y.to_frame()),
        (X, Y.tolist()),
        (X, Y.to_numpy()[:, None]),
        (X, Y.iloc[::-1]),
        (X.set_axis(X.index[::-1]), Y.to_numpy()),
        (X.set_axis(X.index + 1000), Y),
        (TABLE, Y),
        (TABLE, Y.to_numpy()),
        (pl.from_pandas(X), pl.from_pandas(Y)),
        (pa.table(X), pa.array(Y)),
    ],
)
def test_the_target_may_stand_beside_the_table(features, target, model):
    columns = list(features.columns) if isinstance(features, pd.DataFrame) else None
    beside = nk.train(features, target, **LINEAR)
    pd.testing.assert_frame_equal(beside.predict_proba(X), model.predict_proba(X))
    assert columns is None or list(features.columns) == columns


def test_a_changed_target_replaces_the_column_of_its_name():
    table = nk.example("diabetes")
    assert "target" not in nk.train(table, np.log(table["target"]), **LINEAR).features


def test_weights_and_groups_may_be_any_library_s_column():
    weights, groups = np.arange(200) % 3 + 1.0, np.arange(200) // 4
    options = {"validation": 0.3, **LINEAR}
    expected = nk.train(X, Y, sample_weight=weights, groups=groups, **options).scores
    for column in (pl.Series, pa.array):
        assert (
            nk.train(X, Y, sample_weight=column(weights), groups=column(groups), **options).scores == expected
        )


def test_arrays_train_search_and_predict():
    table = nk.example("iris").assign(constant=1.0)
    array, labels = table.drop(columns="target").to_numpy(), table["target"].to_numpy()
    expected = nk.train(table, "target", **LINEAR).predict_proba(table)
    model = nk.train(array, labels, **LINEAR)
    pd.testing.assert_frame_equal(model.predict_proba(array), expected)
    assert nk.load_model(model.save("m")).predict(array[0]).tolist() == ["setosa"]
    assert nk.search(array, labels, **GRID).best_score == nk.search(table, "target", **GRID).best_score
    with pytest.raises(nk.NbkitError, match="has 6 columns, but training had 5"):
        model.predict(np.c_[array[:, 0], array])


@pytest.mark.parametrize(
    ("features", "target", "message"),
    [
        (X, Y.to_numpy()[:-1], "199 values, but the table has 200 rows"),
        (X.set_axis(X.index + 1), Y.set_axis(Y.index + 2), "different indexes"),
        (X, np.ones((200, 2)), "one value for each row"),
        (TABLE, ["churn"], "name of one column"),
        (np.arange(200), Y, "rows and columns"),
    ],
)
def test_a_target_that_does_not_fit_is_refused(features, target, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.train(features, target, **LINEAR)
