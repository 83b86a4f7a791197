"""What every booster must do: by name, as an estimator, and at the end of a pipeline."""

import gc
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import model_selection
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier, XGBRegressor

import nbkit as nk
from nbkit.learners.sklearn.growth import Growth
from tests.learners.support import mixed, outputs_of

QUIET = {"verbose": False, "allow_writing_files": False, "thread_count": 1}
# For each library: its classifier and regressor, what counts their rounds, and a setting that draws at random.
BOOSTERS = {
    "xgboost": (XGBClassifier(n_jobs=1), XGBRegressor(n_jobs=1), "n_estimators", {"subsample": 0.7}),
    "lightgbm": (
        LGBMClassifier(verbose=-1, n_jobs=1),
        LGBMRegressor(verbose=-1, n_jobs=1),
        "n_estimators",
        {"subsample": 0.7, "subsample_freq": 1},
    ),
    "catboost": (
        CatBoostClassifier(depth=2, border_count=16, **QUIET),
        CatBoostRegressor(depth=2, border_count=16, **QUIET),
        "iterations",
        {"rsm": 0.7},
    ),
    "hist": (
        HistGradientBoostingClassifier(),
        HistGradientBoostingRegressor(),
        "max_iter",
        {"max_features": 0.7},
    ),
}
every_booster = pytest.mark.parametrize("name", BOOSTERS)


def booster(name, kind, rounds, **more):
    classifier, regressor, count, _ = BOOSTERS[name]
    settings = {count: rounds, "learning_rate": 0.2, "random_state": 3} | more
    return clone(regressor if kind == "regression" else classifier).set_params(**settings)


def piped(last, first=None):
    return Pipeline([("first", first or nk.Preparer(encode="native", impute=None)), ("last", last)])


def numeric(kind):
    rows = mixed(kind).drop(columns="plan").rename(columns={"size[m]": "size"})
    return rows if kind == "regression" else rows.assign(y=pd.factorize(rows.y, sort=True)[0])


@every_booster
@pytest.mark.parametrize(("kind", "draws"), [("binary", True), ("multiclass", False), ("regression", False)])
def test_rounds_in_a_pipeline_are_those_of_its_own_fit(name, kind, draws):
    rows, weights = numeric(kind), np.linspace(0.5, 2, 300)
    pipeline = piped(
        booster(name, kind, 100 if draws else 50, **(BOOSTERS[name][3] if draws else {})), StandardScaler()
    )
    # Stopping that never comes, on the training rows, makes the fit grow in stretches.
    options = {"validation": rows, "early_stopping": 100, "sample_weight": weights}
    model = nk.train(rows, "y", learner=pipeline, **options)
    X = rows.drop(columns="y")
    plain = clone(pipeline).set_params(**{f"last__{BOOSTERS[name][2]}": model.best_round})
    plain.fit(X, rows.y, last__sample_weight=weights)
    assert model.best_round > 25
    np.testing.assert_allclose(model.outputs(X), outputs_of(plain, X), rtol=1e-5, atol=1e-6)
    loss = "rmse" if kind == "regression" else "logloss"
    assert model.scores[f"validation-{loss}"] == pytest.approx(model.evaluate(rows).scores[loss], rel=1e-5)


@every_booster
@pytest.mark.filterwarnings("ignore:Categories unseen")
@pytest.mark.parametrize("form", ["name", "estimator", "pipeline"])
def test_it_stops_early_in_silence_and_is_stored_without_code(name, form, capfd, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(scratch := tmp_path / "scratch"))
    scratch.mkdir()
    reached, reach = [0], Growth.reach
    monkeypatch.setattr(Growth, "reach", lambda self, *a: (reach(self, *a), reached.append(self.rounds))[0])
    rows, new, count = mixed(), mixed(seed=1), BOOSTERS[name][2]
    own = booster(name, "binary", 5000, **({"enable_categorical": True} if name == "xgboost" else {}))
    first = nk.Preparer(encode="native", impute=None)
    if name == "xgboost":  # In a pipeline it sees the columns' own names, and refuses brackets.
        rows, new = (each.rename(columns={"size[m]": "size"}) for each in (rows, new))
    learner = {"name": name, "estimator": own, "pipeline": piped(own, first)}[form]
    params = {count: 5000, "learning_rate": 0.2, "max_depth": 2} if form == "name" else None
    options = {"learner": learner, "params": params, "validation": new, "early_stopping": 5}
    model, again = (
        nk.train(rows, "y", threads=threads, **options) for threads in (1, 1 if name == "xgboost" else 2)
    )
    curve = model.curves["validation-logloss"]
    assert (model.best_round, len(curve)) == (curve.idxmin(), curve.idxmin() + 5)
    assert max(reached) < 200
    assert model.evaluate(new).scores["logloss"] == pytest.approx(curve.min(), rel=1e-5)
    assert curve.min() < 0.55
    assert model.save("one").read_bytes() == again.save("two").read_bytes()
    odd = new.assign(plan=["unseen", None] * 150)
    np.testing.assert_array_equal(nk.load_model("one").outputs(odd), model.outputs(odd))
    assert capfd.readouterr() == ("", "")
    gc.collect()
    assert not [*scratch.iterdir(), *Path().glob("catboost_info")]


@every_booster
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_a_search_shares_counts_and_scores_as_separate_fits_do(name, in_pipeline):
    rows, folds, learner = numeric("binary"), model_selection.KFold(2), booster(name, "binary", 9)
    learner, prefix = (piped(learner, StandardScaler()), "last__") if in_pipeline else (learner, "")
    grid = {prefix + BOOSTERS[name][2]: [4, 12], f"{prefix}learning_rate": [0.1, 0.3]}
    options = {"cv": folds, "cluster": "serial", "stopping": None, "prepare": False}
    table = nk.search(rows, "y", grid, learner=learner, **options).to_frame()
    plain = model_selection.GridSearchCV(learner, grid, cv=folds, scoring="neg_log_loss", refit=False)
    scores = plain.fit(rows.drop(columns="y"), rows.y).cv_results_["mean_test_score"]
    np.testing.assert_allclose(np.sort(table["score"]), np.sort(-scores), rtol=1e-5)
    assert sorted(table["steps"]) == [4, 4, 12, 12], "its steps are rounds"


@every_booster
def test_the_median_stops_a_pipeline_by_rounds(name):
    grid = {"last__learning_rate": [0.1, 0.08, 0.06, 0.05, 0.04, 0.0001]}
    learner = piped(booster(name, "regression", 40), StandardScaler())
    if name in ("xgboost", "lightgbm", "hist"):
        learner.set_params(last__max_depth=2)
    options = {"cv": 2, "cluster": "serial", "stopping": nk.MedianStopping()}
    table = nk.search(numeric("regression"), "y", grid, learner=learner, **options).to_frame()
    slowest = table.set_index("last__learning_rate").loc[0.0001]
    assert slowest["status"] == "stopped"
    assert 2 < slowest["steps"] < 40


@pytest.mark.parametrize("name", ["xgboost", "lightgbm", "catboost"])
def test_a_pipeline_may_hand_it_a_sparse_matrix(name):
    rows = mixed().assign(plan=lambda t: np.where(t.y == "yes", "good one", "bad one"))
    words = make_pipeline(FunctionTransformer(lambda t: t["plan"]), CountVectorizer(dtype=np.float32))
    learner = piped(booster(name, "binary", 8), words)
    model = nk.train(rows, "y", learner=learner, validation=rows, early_stopping=3)
    assert model.evaluate(rows).scores["logloss"] == pytest.approx(
        model.curves["validation-logloss"].iloc[-1]
    )
    assert (model.predict(rows) == rows.y).all()


@pytest.mark.parametrize("name", ["lightgbm", "catboost", "hist", "extra_trees"])
def test_gaps_reach_it_and_a_target_far_from_zero_is_learnt(name):
    x = np.where(np.arange(200) % 2, np.nan, np.random.default_rng(0).normal(size=200))
    rows = pd.DataFrame({"x": x, "y": 1e9 + np.isnan(x) + np.linspace(0, 0.01, 200)})
    params = {"n_estimators": 5} if name == "extra_trees" else {BOOSTERS[name][2]: 20, "learning_rate": 0.5}
    model = nk.train(rows, "y", learner=name, params=params, task="regression", time=False)
    assert model.evaluate(rows).scores["rmse"] < 0.05


@pytest.mark.parametrize("name", ["lightgbm", "catboost", "hist"])
@pytest.mark.parametrize("labels", [(False, True), (10, 2), (1.0, 2.0), (0.5, 1.5), ("b", 1)])
def test_any_labels_keep_their_columns(name, labels):
    rows = pd.DataFrame({"x": np.tile([0.0, 1], 50), "y": list(labels) * 50})
    params = {BOOSTERS[name][2]: 5, "learning_rate": 0.5}
    model = nk.train(rows, "y", learner=name, params=params, positive=labels[0], groups=False)
    assert model.predict(rows[:2]).tolist() == list(labels)
    assert model.predict_proba(rows[:1]).iloc[0, 1] > 0.7


@pytest.mark.parametrize("name", ["lightgbm", "catboost", "hist"])
def test_a_fold_may_lack_a_class(name):
    rows = mixed("multiclass")
    train = np.flatnonzero(rows.y[:200] != "low")
    options = {"cv": [(train, np.arange(200, 300))], "cluster": "serial", "metric": "accuracy"}
    grid = {BOOSTERS[name][2]: [10], "learning_rate": [0.3]}
    score = nk.search(rows, "y", grid, learner=name, **options).best_score
    shares = rows.y[200:].value_counts(normalize=True).drop("low")
    assert shares.max() < score <= shares.sum()


def test_a_scorer_sees_the_pipeline_of_each_round():
    def trees(estimator, X, y):
        return estimator[-1].booster_.num_trees()

    learner = piped(booster("lightgbm", "binary", 4))
    model = nk.train(mixed(), "y", learner=learner, metrics=[trees])
    assert model.curves["train-trees"].tolist() == [1, 2, 3, 4]


def test_a_swapped_step_keeps_the_names_of_its_own_parameters():
    rows, learner = numeric("binary"), piped(booster("catboost", "binary", 3), StandardScaler())
    params = {"last": booster("lightgbm", "binary", 3), "last__max_depth": 1, "last__max_bin": 9}
    last = nk.train(rows, "y", learner=learner, params=params).estimator[-1]
    assert (last.max_depth, last.booster_.params["max_bin"]) == (1, 9)


@pytest.mark.parametrize("name", ["lightgbm", "catboost"])
def test_a_file_names_its_library_and_holds_no_code(name):
    model = nk.train(mixed(), "y", learner=name, params={"n_estimators": 3})
    with zipfile.ZipFile(model.save("model")) as archive:
        assert not [member for member in archive.namelist() if member.endswith(".dill")]
        assert archive.read("model.json").count(f'"{name}": "{model.versions[name]}"'.encode()) == 2


@pytest.mark.parametrize("learner", ["lightgbm", piped(XGBClassifier())])
def test_checkpoints_are_refused_before_any_work(learner):
    with pytest.raises(nk.NbkitError, match="keeps no checkpoints"):
        nk.train(mixed(), "y", learner=learner, checkpoint="kept")


def test_undeclared_parameters_reach_it_inside_any_estimator():
    voting = VotingClassifier([("light", booster("lightgbm", "binary", 3))], voting="soft")
    model = nk.train(mixed(), "y", learner=voting, params={"light__max_bin": 9})
    assert model.estimator.estimators_[0].booster_.params["max_bin"] == 9
