"""A search with no grid: its members, its blend, its score, its journal and its budget."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

import nbkit as nk
from nbkit.tuning.execution.budget import Budget
from nbkit.tuning.execution.fitter import TableFitter
from nbkit.tuning.sampling import members
from nbkit.tuning.sampling.members import TableSize
from nbkit.tuning.sampling.portfolio import Portfolio
from nbkit.tuning.sampling.sampler import Observation

QUICK = {"cv": 2, "progress": False}


def table(rows=240, seed=0):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(
        random.normal(size=(rows, 3)), columns=["a", "b", "c"], index=np.arange(rows)[::-1] * 3
    )
    data["plan"] = random.choice(["basic", "plus", None], rows)
    signal = data["a"] + data["b"] * (data["c"] > 0) + (data["plan"] == "plus")
    return data.assign(y=np.where(signal + random.normal(0, 0.7, rows) > 0.3, "yes", "no"))


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NBKIT_HOME", str(tmp_path_factory.mktemp("home")))
        return nk.search(table(), "y", **QUICK)


@pytest.fixture
def fits(monkeypatch):
    """The pieces that begin a fit on a fold."""
    begun, steps = [], TableFitter.steps

    def counted(self, piece, threads):
        begun.extend([piece] * (piece.fold < len(self.splits)))
        return steps(self, piece, threads)

    monkeypatch.setattr(TableFitter, "steps", counted)
    return begun


def test_every_family_has_a_completed_member_and_the_blend_beats_the_baseline(result):
    frame = result.to_frame()
    assert set(frame.query("status == 'completed'")["learner"]) == set(members.PORTFOLIO_LEARNERS)
    assert frame["n_estimators"].dropna().map(type).eq(int).all()
    new = table(2000, seed=1)
    assert roc_auc_score(new["y"], result.best_model.predict_proba(new)["yes"]) > 0.87


def test_a_blend_is_the_weighted_mean_of_its_members_trained_by_themselves(result):
    blend, new = result.ensemble(), table(30, seed=1)
    expected = sum(
        weight * nk.train(table(), "y", learner=learner, params=params).predict_proba(new)
        for learner, weight, _, params in blend.members.itertuples(index=False)
    )
    pd.testing.assert_frame_equal(blend.predict_proba(new), expected, atol=1e-6)
    assert blend.members["weight"].sum() == pytest.approx(1) and len(blend.members) > 1


def test_the_score_is_that_of_the_out_of_fold_predictions(result):
    data, held_out = table(), result.oof_predictions()
    folds = StratifiedKFold(2, shuffle=True, random_state=0).split(data, data["y"])
    expected = np.mean([log_loss(data["y"].iloc[rows], held_out.iloc[rows]) for _, rows in folds])
    assert held_out.index.equals(data.index) and result.best_score == pytest.approx(expected, rel=1e-5)


def test_a_blend_is_an_ordinary_model(result, tmp_path):
    blend, new = result.ensemble(), table(20, seed=1)
    path = blend.save(tmp_path / "blend.nbkit")
    with zipfile.ZipFile(path) as archive:
        assert not json.loads(archive.read("model.json"))["holds_rows"]
        assert not [name for name in archive.namelist() if name.endswith(".dill")]
    loaded = nk.load_model(path)
    assert loaded.predict_proba(new).equals(blend.predict_proba(new))
    assert loaded.save(tmp_path / "again.nbkit").read_bytes() == path.read_bytes()
    assert blend.predict_proba(new.iloc[3]).iloc[0].tolist() == blend.predict_proba(new).iloc[3].tolist()
    assert blend.importance().index[0] == "a" and blend.evaluate(table(500, 1)).scores["auc"] > 0.8
    assert "ms" in repr(blend) and "Members" in blend._repr_html_()
    assert nk.explain(blend, new.iloc[0]).to_frame()["feature"].isin(blend.features).all()
    workspace = nk.Workspace(tmp_path / "workspace")
    workspace.models.add("blend", blend)
    assert workspace.models.get("blend").predict(new).equals(blend.predict(new))
    with pytest.warns(UserWarning, match="gold") as caught:
        blend.predict(new.assign(plan="gold"))
    assert len(caught) == 1


def test_it_is_the_same_on_engines(result, local_cluster):
    other = nk.search(table(), "y", cluster=local_cluster, **QUICK)
    assert other.to_frame().equals(result.to_frame()) and other.best_score == result.best_score
    assert other.best_model.predict_proba(table()).equals(result.best_model.predict_proba(table()))


def test_more_trials_go_on_from_the_journal_and_fewer_give_its_beginning(fits):
    first = nk.search(table(), "y", trials=9, cluster="serial", **QUICK)
    fits.clear()
    assert nk.search(table(), "y", trials=9, **QUICK).best_score == first.best_score and not fits
    longer = nk.search(table(), "y", trials=12, **QUICK)
    assert longer.points[:9] == first.points and {piece.fit.place for piece in fits} <= {9, 10, 11}
    for file in Path(".nbkit").rglob("*.npz"):
        file.write_bytes(file.read_bytes()[:100])
    assert nk.search(table(), "y", trials=9, **QUICK).best_score == first.best_score


@pytest.mark.parametrize("spare", [0, 4])
def test_a_budget_says_how_to_repeat_its_run(monkeypatch, spare):
    # The time is up once so many trials have settled after the first.
    settled, watch = [0], Budget.watch
    monkeypatch.setattr(Budget, "spent", property(lambda self: 1000.0 * (settled[0] > spare)))
    monkeypatch.setattr(
        Budget,
        "watch",
        lambda self, study, after: (watch(self, study, after), settled.__setitem__(0, study.settled)),
    )
    timed = nk.search(table(), "y", budget=1000, **QUICK)
    assert timed.trials > spare and f"trials={timed.trials} repeats this search exactly" in repr(timed)
    again = nk.search(table(), "y", trials=timed.trials, resume=False, cluster="serial", **QUICK)
    assert again.to_frame().equals(timed.to_frame())
    assert again.best_model.predict_proba(table()).equals(timed.best_model.predict_proba(table()))


def test_a_budget_that_is_up_from_the_start_still_gives_a_model():
    result = nk.search(table(), "y", budget=1e-6, **QUICK)
    assert result.best_model.evaluate(table(500, seed=1)).scores["auc"] > 0.8
    grid = nk.search(
        table(), "y", {"C": [0.01, 1, 100]}, learner="linear", budget=1e-6, cluster="serial", **QUICK
    )
    assert len(grid.points) == 3 and grid.statuses["completed"] >= 1 and grid.best_model.learner == "linear"


def test_on_shuffled_labels_the_score_is_at_chance():
    scores = []
    for seed in range(4):
        data = table(120, seed).assign(y=np.random.default_rng(seed).permutation(np.arange(120) % 2))
        scores.append(nk.search(data, "y", learner=["lightgbm", "splines"], **QUICK).best_score)
    assert np.mean(scores) > np.log(2) - 0.005


def test_with_a_time_the_first_rows_have_no_prediction_and_the_model_has_them_all():
    data = table().drop(columns="y").assign(day=pd.date_range("2024", periods=240))
    data["y"] = np.where(np.arange(240) == 239, np.nan, data["a"] * 2)
    with pytest.warns(UserWarning, match="1 row"):
        result = nk.search(data, "y", time="day", learner=["splines", "linear"], **QUICK)
    missing = result.oof_predictions().isna().to_numpy()
    assert missing[:50].all() and not missing[-50:-1].any() and missing[-1]
    assert result.best_model.rows == {"train": 239} and "day" in result.best_model.holdout


def test_a_large_table_is_cross_validated_on_a_sample(monkeypatch):
    for name in ("_MOST_FOLD_ROWS", "_LEAST_FOLD_ROWS", "_LEAST_RARE_ROWS"):
        monkeypatch.setattr(members, name, 50)
    result = nk.search(table(), "y", learner="splines", progress=False)
    assert 50 <= len(result.oof_predictions().dropna()) < 240 == result.best_model.rows["train"]
    assert "of the 240 rows" in result.holdout


@pytest.mark.parametrize("rows, outputs", [(100, 1), (30_000, 1), (5000, 26), (5_000_000, 1)])
def test_a_harder_table_gets_faster_rates_and_deeper_trees(rows, outputs):
    def later(rounds):
        sampler = Portfolio(
            members.PortfolioMembers(TableSize(rows, 10, outputs), "classification", {}), None, 0
        )
        first = list(iter(sampler.ask, ()))
        sampler.tell([Observation(first[0][0], "completed", 1.0, 3, rounds)])
        return pd.DataFrame([point for [point] in iter(sampler.ask, None)])

    easy, hard = later(10), later(400)
    assert easy["learning_rate"].max() < hard["learning_rate"].min()
    assert easy["num_leaves"].min() < hard["num_leaves"].min()


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({"budget": 0}, "budget must be the seconds"),
        ({"budget": "60"}, "budget must be the seconds"),
        ({"budget": float("inf")}, "budget must be the seconds"),
        ({"trials": 0}, "trials"),
        ({"sampler": "tpr"}, "'tpe'"),
        ({"learner": []}, "empty list"),
        ({"learner": ["linear", "lightgb"]}, "'lightgbm'"),
        ({"budget": 5, "nested": 2}, "Pass trials="),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.search(table(), "y", **arguments)


def test_a_quantile_as_the_metric_gives_a_model_of_that_quantile():
    def rows(count, seed):
        return table(count, seed).assign(
            y=lambda t: t["a"] + np.random.default_rng(9).exponential(size=count)
        )

    model, new = nk.search(rows(500, 0), "y", metric="quantile@0.9", **QUICK).best_model, rows(2000, 1)
    assert 0.8 < (new["y"] < model.predict(new)).mean() < 0.95


class Fussy(LogisticRegression):
    def fit(self, X, y):
        if len(X) == 240:
            raise MemoryError("too many rows")
        return super().fit(X, y)


def test_a_member_that_fails_on_all_the_rows_is_left_out():
    with pytest.warns(UserWarning, match="left out of the model.*too many rows"):
        result = nk.search(table(), "y", learner=[Fussy(), "splines"], cluster="serial", **QUICK)
    assert "Fussy" not in repr(result.best_model) and result.best_model.evaluate(table()).scores["auc"] > 0.8
