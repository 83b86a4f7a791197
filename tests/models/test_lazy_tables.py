"""The whole way from files to a model, lazily and in memory."""

import tempfile
from contextlib import nullcontext
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import nbkit as nk
from nbkit.compat.pandas import with_usual_text
from nbkit.models.training import pages

pytestmark = pytest.mark.filterwarnings("ignore:Not used as features")
FEW = {"n_estimators": 8}


@pytest.fixture(scope="module")
def churn():
    return nk.example("churn").head(900)


@pytest.fixture
def parts(churn):
    churn.to_csv("churn.csv", index=False)
    return nk.load("churn.csv", lazy=True, partition_size=20_000)


def on_cluster():
    from distributed import Client

    options = {"dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0", "host": "127.0.0.1"}
    return Client(n_workers=1, threads_per_worker=2, processes=True, **options)


@pytest.mark.parametrize("scheduler", [nullcontext, on_cluster], ids=["threads", "distributed"])
def test_adult_in_ten_files_agrees(adult, tables, scheduler):
    for number, rows in enumerate(np.array_split(np.arange(len(adult)), 10)):
        adult.iloc[rows].to_csv(f"adult-{number}.csv", index=False, na_rep="?")
    test = nk.load(tables / "adult.test", names=tables / "adult.columns")
    test["income"] = test["income"].str.rstrip(".")
    with scheduler():
        data = nk.load("adult-*.csv", lazy=True)
        report, cleaned = nk.profile(data, "income"), nk.clean(data, target="income", to="clean").compute()
        model = nk.train(data, "income", params={"n_estimators": 30})
        error = model.evaluate(dd.from_pandas(test, npartitions=3)).scores["error"]
    exact = nk.profile(adult, "income")
    assert_frame_equal(report.to_frame(), exact.to_frame(), rtol=1e-9, atol=0)
    assert (report.findings, report.estimates) == (exact.findings, [])
    assert_frame_equal(with_usual_text(cleaned.reset_index(drop=True)), nk.clean(adult, target="income"))
    eager = nk.train(adult, "income", params={"n_estimators": 30}).evaluate(test).scores["error"]
    assert error == pytest.approx(eager, abs=0.003)


@pytest.mark.parametrize("format", ["parquet", "csv"])
def test_cleaned_parts_are_written_where_the_user_says(churn, parts, format):
    train, test = nk.clean(parts, parts, target="churn", to=["a", "b"], format=format)
    expected = nk.clean(churn, target="churn")
    for written in (train, test, nk.clean(parts, target="churn")):
        assert_frame_equal(written.compute().reset_index(drop=True), expected, check_dtype=False)
    assert train.attrs["clean_notes"] == expected.attrs["clean_notes"]
    assert len(list(Path("a").glob(f"*.{format}"))) == parts.npartitions > 1
    with pytest.raises(nk.NbkitError, match="not empty"):
        nk.clean(parts, to="a")


def test_a_failed_write_leaves_no_folder():
    Path("1.csv").write_text("a\n1\n2\n")
    Path("2.csv").write_text("a\n3\n4.5\n")
    with pytest.raises(nk.NbkitError, match="2.csv"):
        nk.clean(nk.load("1.csv", lazy=True), nk.load("*.csv", lazy=True), to=["out/a", "out/b"])
    assert [path.name for path in Path("out").iterdir()] == ["a"]


def test_a_model_from_several_pages_is_an_ordinary_one(churn, parts, monkeypatch, tmp_path):
    monkeypatch.setattr(pages, "_PAGE_BYTES", 1)
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    model, eager = (nk.train(data, "churn", params=FEW, checkpoint="saved") for data in (parts, churn))
    assert not list(Path(tempfile.tempdir).iterdir())
    assert (model.rows, model.features) == (eager.rows, eager.features)
    assert model.baseline == pytest.approx(eager.baseline)
    assert model.scores == pytest.approx(eager.scores, abs=0.02)
    assert (
        nk.load_model(model.save("m.nbkit")).predict(parts).compute().tolist()
        == model.predict(churn).tolist()
    )
    assert np.array_equal(model.predict_proba(parts).compute(), model.predict_proba(churn))
    assert len(nk.explain(model, churn.iloc[0], samples=200).to_frame())
    with pytest.raises(nk.NbkitError, match="lacks 1 column"):
        model.predict(parts.drop(columns="plan"))


@pytest.mark.parametrize("learner", ["xgboost", "svm"])
def test_lazy_scores_are_exact(churn, parts, learner):
    model = nk.train(churn.head(300), "churn", learner=learner)
    metrics = ["roc_auc", lambda estimator, X, y: (estimator.predict(X) == y).mean()]
    assert model.evaluate(parts, metrics).scores == pytest.approx(model.evaluate(churn, metrics).scores)
    assert_frame_equal(nk.compare([model], parts), nk.compare([model], churn))


def test_regression_with_weights_and_early_stopping():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.random(2000), "w": np.arange(2000) % 2})
    frame["y"] = np.where(frame["w"], frame["x"] + random.normal(0, 0.1, 2000), 100)
    frame.loc[:4, "y"] = np.nan
    data = dd.from_pandas(frame, npartitions=3)
    with pytest.warns(nk.NbkitWarning) as caught:
        model = nk.train(data, "y", sample_weight="w", early_stopping=3)
    assert [str(each.message)[:15] for each in caught] == ["Left out 5 rows", "No validation= "]
    assert model.rows == {"train": 1596, "validation": 399} and model.best_round < 50
    assert model.features == ["x"] and model.baseline == pytest.approx(0.5, abs=0.05)
    with pytest.warns(nk.NbkitWarning, match="Left out 5 rows"):
        assert model.evaluate(data, sample_weight="w").scores["rmse"] < 0.12


def test_refusals_come_before_any_pass():
    def unreadable(part):
        raise AssertionError

    data = dd.from_map(unreadable, [0], meta={"x": float, "y": float})
    for options in ({"learner": "forest"}, {"params": {"tree_method": "exact"}}, {"target": None}):
        with pytest.raises(nk.NbkitError, match="nk.batches.*sample"):
            nk.train(data, **{"target": "y"} | options)
    with pytest.raises(nk.NbkitError, match="Did you mean 'max_depth'"):
        nk.train(data, "y", params={"max_dept": 2})
    with pytest.raises(nk.NbkitError, match="Sample it first"):
        nk.search(data, "y", {"max_depth": [2]})


def test_a_file_still_says_that_its_scores_are_of_a_sample(make_table, monkeypatch):
    monkeypatch.setattr("nbkit.models.training.lazy._VALIDATION_ROWS", 50)
    rows, held = (dd.from_pandas(make_table(seed=seed), npartitions=2) for seed in (0, 1))
    model = nk.train(rows, "y", params={"n_estimators": 2}, validation=held)
    assert nk.load_model(model.save("model")).notes == [
        "The validation scores are those of a sample of 50 rows."
    ]
