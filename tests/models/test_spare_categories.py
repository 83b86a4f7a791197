"""XGBoost gets a column's gaps and rare values as one more category, so that its matrix is dense."""

import json
import shutil
from pathlib import Path
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.model_selection import KFold

import nbkit as nk
from nbkit.learners.xgboost.learner import XGBoost
from nbkit.models.training.checkpoints import Checkpoint

FILES = Path(__file__).parent / "files"
TREES = {"n_estimators": 18, "max_depth": 3}


def table(rows=240, start=0):
    n = np.arange(start, start + rows)
    plan = np.where(n % 5 == 0, None, np.array(list("abcdef"))[n * 7 % 11 % 6])
    frame = pd.DataFrame({"x": n * 13 % 29 / 4, "plan": plan, "site": np.array(list("uvw"))[n % 7 % 3]})
    return frame.assign(y=frame["x"] * (1 + (plan == "b")) + 3.0 * (n % 5 == 0) + n * 17 % 13 / 6)


def lazy(rows):
    return dd.from_pandas(rows, npartitions=3)


def without_spares():
    return mock.patch.object(XGBoost, "wants_spare_categories", return_value=False)


def test_gaps_train_as_a_category_of_their_own():
    rows = table()
    model = nk.train(rows, "y", params=TREES)
    plan = pd.Categorical(rows["plan"].fillna("(missing)"), [*"abcdef", "(missing)"])
    X = rows.drop(columns="y").assign(plan=plan, site=pd.Categorical(rows["site"]))
    by_hand = xgboost.XGBRegressor(enable_categorical=True, **TREES).fit(X, rows["y"])
    np.testing.assert_allclose(model.predict(rows), by_hand.predict(X), rtol=1e-6)
    prepared = model.preparer.transform(rows)
    assert prepared["plan"].tolist() == list(plan) and list(prepared["site"].cat.categories) == list("uvw")
    actions = model.preparer.to_frame()["action"]
    assert actions["plan"] == "gaps made the category '(missing)'; 6 values kept as categories"


def test_an_unseen_category_goes_with_the_gaps_also_once_stored():
    model = nk.train(table(), "y", params=TREES)
    stored = nk.load_model(model.save("model"))
    gaps = model.predict(table(20).assign(plan=[None] * 19 + ["a"]))
    for each in (model, stored):
        with pytest.warns(nk.NbkitWarning, match="unseen in training"):
            assert each.predict(table(20).assign(plan=["new"] * 19 + ["a"])).equals(gaps)
    assert stored.preparer.format == 2
    assert stored.preparer.to_state() == model.preparer.to_state()


@pytest.mark.parametrize(
    ("filled", "prepare", "spare"),
    [
        ("a", {"max_categories": 3}, "(missing)"),
        ("?", {"max_categories": 3}, "(other)"),
        (None, {"max_categories": 3, "impute": "median"}, "(other)"),
    ],
)
def test_rare_categories_leave_no_gap(filled, prepare, spare):
    rows = table().assign(plan=lambda rows: rows["plan"].fillna(filled) if filled else rows["plan"])
    plan = nk.train(rows, "y", params=TREES, prepare=prepare).preparer.transform_quietly(rows)["plan"]
    assert plan.notna().all() and plan.cat.categories[-1] == spare and (plan == spare).any()


def test_a_real_category_keeps_its_label():
    rows = table().replace({"plan": {"a": "(missing)"}})
    plan = nk.train(rows, "y", params=TREES).preparer.transform(rows)["plan"]
    assert (plan == "(missing)_").equals(rows["plan"].isna())


def test_nothing_else_gets_a_spare_category():
    rows = table()
    bayes = nk.train(rows.assign(y=rows["y"] > 6), "y", learner="bayes")
    for preparer in (bayes.preparer, nk.Preparer(impute=None, encode="native").fit(rows)):
        assert preparer.transform(rows)["plan"].isna().equals(rows["plan"].isna())
    assert nk.train(rows.dropna(), "y", params=TREES).preparer.format == 1


def test_explanations_and_importances_name_no_spare():
    rows = table()
    model = nk.train(rows, "y", params=TREES)
    explanation = nk.Explainer(model).explain(rows.iloc[[5]], samples=256).to_frame()
    assert "plan is missing" in explanation["condition"].tolist()
    assert set(model.importance().index) == {"x", "plan", "site"}


def test_train_lazy_train_and_search_agree():
    rows, folds = table(), KFold(2)
    result = nk.search(rows, "y", {name: [value] for name, value in TREES.items()}, cv=folds, progress=False)
    for score, (kept, held) in zip(result.outcomes[0].folds[:, 0], folds.split(rows), strict=True):
        for data in (rows.iloc[kept], lazy(rows.iloc[kept])):
            scores = nk.train(data, "y", params=TREES).evaluate(rows.iloc[held]).scores
            assert scores["rmse"] == pytest.approx(score, rel=1e-6)


@pytest.mark.parametrize("kind", ["memory", "lazy"])
def test_a_checkpoint_of_the_first_release_ends_with_that_releases_model(kind):
    """Release 0.1.0 wrote the checkpoints after 10 rounds, and its finished models' predictions."""
    data = table() if kind == "memory" else lazy(table())
    shutil.copytree(FILES / "format-1-checkpoints-with-gaps", "kept")
    run = {"params": TREES | {"n_estimators": 24}, "validation": table(60, 300), "checkpoint": "kept"}
    always = mock.patch.object(Checkpoint, "is_due", lambda self, rounds: rounds == 20)
    with always, mock.patch.object(Checkpoint, "remove"):
        first = nk.train(data, "y", **run)
    second = nk.train(data, "y", **run)
    assert (first.resumed_at, second.resumed_at) == (10, 20)
    then = json.loads((FILES / "format-1-checkpoints-with-gaps.json").read_text())[kind]
    for model in (first, second):
        np.testing.assert_allclose(model.predict(table(20, 400)), then["predicted"], rtol=1e-5)
        np.testing.assert_allclose(model.curves["validation-rmse"], then["curve"], rtol=1e-5)
        assert model.preparer.format == 1


@pytest.mark.parametrize("kind", [pd.DataFrame, lazy])
def test_a_checkpoint_with_spares_resumes_with_them(kind):
    with mock.patch.object(Checkpoint, "remove"):
        with mock.patch.object(Checkpoint, "is_due", lambda self, rounds: rounds == 10):
            whole = nk.train(kind(table()), "y", params=TREES, checkpoint="kept")
        resumed = nk.train(kind(table()), "y", params=TREES, checkpoint="kept")
    assert resumed.resumed_at == 10 and resumed.predict(table()).equals(whole.predict(table()))
    with without_spares(), pytest.warns(nk.NbkitWarning, match="belongs to another run"):
        assert nk.train(kind(table()), "y", params=TREES, checkpoint="kept").resumed_at == 0


@pytest.mark.parametrize(
    ("rows", "grid", "is_shared"),
    [
        (table(), {}, False),
        (table().dropna(), {"prepare__max_categories": [3]}, False),
        (table().dropna(), {}, True),
        (table().fillna("?").replace({"plan": {"a": None}}), {}, True),
        (table().dropna().assign(x=lambda rows: rows["x"].where(rows["x"] > 1)), {}, True),
        (table(), {"prepare__encode": ["onehot"]}, True),
        (table(), {"prepare__impute": ["median"]}, True),
        (table(), {"tree_method": ["exact"]}, True),
    ],
)
def test_a_journal_without_spares_is_reused_only_where_no_score_changes(rows, grid, is_shared):
    def scores(**options):
        whole = grid | {"n_estimators": [18], "max_depth": [3]}
        return nk.search(rows, "y", whole, cv=2, cluster="serial", progress=False, **options).best_score

    with without_spares():
        before = scores()
    with mock.patch.object(XGBoost, "start", autospec=True, side_effect=XGBoost.start) as start:
        scores()
    assert start.called != is_shared
    assert not is_shared or scores(resume=False) == before
