"""What a search computes, against scikit-learn."""

import asyncio
import os
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, model_selection
from sklearn.linear_model import LogisticRegression, Ridge, SGDClassifier
from sklearn.metrics import check_scoring, fbeta_score, make_scorer, mean_pinball_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import nbkit as nk
from nbkit.backends.launchers import launch
from nbkit.errors import SearchError
from tests.tuning.support import SUBSAMPLED_GRID, Probe, classes, fits_in, numbers

TREES = {"max_depth": [2, 4], "n_estimators": [3, 12]}
CASES = {
    "xgboost": (classes, XGBClassifier(n_jobs=1), TREES, "logloss", "neg_log_loss"),
    "subsampled": (classes, XGBClassifier(n_jobs=1, random_state=4), SUBSAMPLED_GRID, "auc", "roc_auc"),
    "multiclass": (lambda: classes(n_classes=3), XGBClassifier(n_jobs=1), TREES, "f1_macro", "f1_macro"),
    "dart": (numbers, XGBRegressor(n_jobs=1, booster="dart", rate_drop=0.3), TREES, "r2", "r2"),
    "forest": (classes, ensemble.RandomForestClassifier(random_state=0), TREES, "logloss", "neg_log_loss"),
    "boosting": (
        numbers,
        ensemble.GradientBoostingRegressor(subsample=0.5, random_state=0),
        TREES,
        "r2",
        "r2",
    ),
    "histogram": (numbers, ensemble.HistGradientBoostingRegressor(), {"max_iter": [2, 9]}, "r2", "r2"),
    "pipeline": (
        classes,
        make_pipeline(StandardScaler(copy=False), SVC()),
        {"svc__C": [0.1, 3]},
        "auc",
        "roc_auc",
    ),
}


@pytest.mark.parametrize("where", ["serial", "engines"])
@pytest.mark.parametrize("case", CASES)
def test_exhaustive_scores_equal_grid_search_cv(case, where, request):
    make, estimator, grid, metric, scoring = CASES[case]
    data, folds = make(), model_selection.KFold(3, shuffle=True, random_state=1)
    cluster = "serial" if where == "serial" else request.getfixturevalue("local_cluster")
    options = {"learner": estimator, "metric": metric, "cv": folds, "prepare": False, "stopping": None}
    result = nk.search(data, "y", grid, cluster=cluster, **options)
    peer = model_selection.GridSearchCV(estimator, grid, scoring=scoring, cv=folds).fit(
        make().drop(columns="y"), data.y
    )
    frame, sign = result.to_frame(), 1 if result.maximize else -1
    np.testing.assert_allclose(sign * frame["score"], peer.cv_results_["mean_test_score"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(frame["std"], peer.cv_results_["std_test_score"], rtol=0, atol=1e-6)
    assert result.best_params == peer.best_params_
    np.testing.assert_allclose(
        result.best_model.predict(data), peer.predict(make().drop(columns="y")), atol=1e-6
    )
    pd.testing.assert_frame_equal(data, make())


def test_a_raw_table_gives_a_model_in_the_users_labels():
    data = nk.example("churn").head(600)
    result = nk.search(data, "churn", {"max_depth": [1, 6], "n_estimators": [20, 60]}, cv=3)
    assert list(result.to_frame()) == [
        "max_depth",
        "n_estimators",
        "score",
        "std",
        "folds",
        "status",
        "steps",
        "reason",
    ]
    assert result.best_params["max_depth"] == 1
    with pytest.warns(nk.NbkitWarning, match="customer_id"):
        assert set(result.best_model.predict(data)) == {"yes", "no"}
    assert pickle.loads(pickle.dumps(result)).best_score == result.best_score


def test_the_seven_lines_and_adults_test_error(tables, adult):
    grid = {"max_depth": [3, 5, 7], "learning_rate": [0.03, 0.1], "n_estimators": [100, 400]}
    model = nk.search(adult, "income", grid, cv=2, cluster=2).best_model
    test = nk.load(tables / "adult.test", names=tables / "adult.columns")
    test["income"] = test["income"].str.rstrip(".")
    assert model.evaluate(test).scores["error"] <= 0.13
    assert len(nk.explain(model, test.iloc[0]).to_frame()) == 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "yy"}, "Unknown target 'yy'. Did you mean 'y'"),
        ({"grid": {}}, "grid is empty"),
        ({"grid": {"max_dept": [2]}}, "'max_dept' for xgboost. Did you mean 'max_depth'"),
        ({"grid": {"n_estimators": [10, 0]}}, "n_estimators must be a whole number"),
        ({"grid": {"n_estimators": [10**9]}}, "past the limit"),
        ({"grid": {"early_stopping_rounds": [5]}}, "list several n_estimators"),
        ({"grid": {"prepare__impute": ["mean", "meadian"]}}, "Did you mean 'median'"),
        ({"metric": "acuracy"}, "Unknown metric 'acuracy'. Did you mean 'accuracy'"),
        ({"metric": "train:logloss"}, "held-out rows"),
        ({"learner": "xgbost"}, "Did you mean 'xgboost'"),
        ({"stopping": "medain"}, "Did you mean 'median'"),
        ({"cv": 1}, "cv must be 2 or more"),
        ({"cv": 1000}, "Could not split 300 rows"),
        ({"cv": model_selection.KFold(), "seeds": (0, 1)}, "used as given"),
        ({"cv": model_selection.KFold(), "groups": np.arange(300) % 7}, "both sides"),
        ({"cv": [(range(200), range(150, 300))]}, "also trains on"),
        (
            {"learner": SGDClassifier(), "grid": {"loss": ["log_loss", "hinge"]}, "metric": "logloss"},
            "probabilities",
        ),
        ({"groups": "aa"}, "Did you mean 'a'"),
        ({"cluster": "mpi"}, "launcher="),
    ],
)
@pytest.mark.filterwarnings("ignore::nbkit.errors.NbkitWarning")
def test_bad_input_is_named_before_any_engine_starts(arguments, message, monkeypatch):
    monkeypatch.setattr(launch.Launch, "__init__", lambda *_: pytest.fail("an engine was started"))
    with pytest.raises(nk.NbkitError, match=message):
        nk.start_search(**{"data": classes(), "target": "y", "grid": TREES, "cluster": 2, **arguments})


@pytest.mark.parametrize("stopping", ["auto", "median", nk.MedianStopping(min_steps=30, metric="auc")])
def test_stopped_rows_say_when_and_why_and_never_win(stopping):
    full = nk.search(classes(), "y", SUBSAMPLED_GRID, cv=3, stopping=None)
    result = nk.search(classes(), "y", SUBSAMPLED_GRID, cv=3, stopping=stopping)
    frame = result.to_frame()
    stopped, completed = (frame[frame["status"] == status] for status in ("stopped", "completed"))
    assert len(stopped) > 0
    assert all(
        (f"at round {row.steps}: " if row.steps else "not fitted") in row.reason
        for row in stopped.itertuples()
    )
    assert (stopped["steps"] < stopped["n_estimators"]).all()
    assert completed["score"].equals(full.to_frame()["score"][completed.index])
    assert result.best_score == completed["score"].min()
    assert result.work_saved > full.work_saved == pytest.approx(25 / 105)
    assert stopping != "auto" or result.best_params == full.best_params


@pytest.mark.parametrize("stopping", ["auto", "median"])
def test_a_learner_without_rounds_is_stopped_between_folds(stopping):
    grid = {"offset": [-9.0, -0.01, 0.0, 0.01, 9.0]}
    result = nk.search(numbers(), "y", grid, learner=Probe(log="log"), stopping=stopping, cluster="serial")
    frame = result.to_frame().set_index("offset")
    assert frame.loc[[-9, 9], ["status", "steps"]].to_numpy().tolist() == [["stopped", 2]] * 2
    assert frame.loc[9, "reason"].startswith("on 2 of 5 folds: " if stopping == "auto" else "after fold 2: ")
    assert fits_in("log").count(9) == 2
    assert stopping == "median" or set(result.ties["offset"]) | {result.best_params["offset"]} == {
        -0.01,
        0,
        0.01,
    }


def test_scorers_and_several_metrics_keep_their_signs():
    data = classes().assign(y=lambda rows: np.where(rows.y, "spam", "ham"))
    scorer = make_scorer(fbeta_score, beta=2, pos_label="spam")
    folds, grid = model_selection.StratifiedKFold(3), {"C": [0.001, 1]}
    frame = nk.search(
        data,
        "y",
        grid,
        learner=LogisticRegression(),
        metric=["logloss", scorer],
        cv=folds,
        prepare=False,
        stopping=None,
    ).to_frame()
    peer = model_selection.GridSearchCV(
        LogisticRegression(), grid, scoring={"f": scorer, "loss": "neg_log_loss"}, cv=folds, refit=False
    ).fit(data.drop(columns="y"), data.y)
    np.testing.assert_allclose(frame["score"], peer.cv_results_["mean_test_f"])
    np.testing.assert_allclose(frame["logloss"], -peer.cv_results_["mean_test_loss"])


def test_a_grid_in_which_some_points_have_no_probabilities_is_scored_on_accuracy():
    assert (
        nk.search(classes(), "y", {"loss": ["log_loss", "hinge"]}, learner=SGDClassifier(), cv=2).metric
        == "accuracy"
    )


@pytest.mark.parametrize(
    "scorer", [check_scoring(Ridge()), lambda model, X, y: model.score(X, y) + 0 * model.coef_[0]]
)
def test_a_scorer_may_use_the_estimators_own_score_and_attributes(scorer):
    own, named = (
        nk.search(numbers(), "y", {"alpha": [50]}, learner=Ridge(), metric=m) for m in (scorer, "r2")
    )
    assert own.best_score == pytest.approx(named.best_score)


def test_a_rule_that_can_never_judge_says_so():
    with pytest.warns(nk.NbkitWarning, match="will stop nothing.*min_steps=2"):
        nk.search(
            numbers(), "y", {"alpha": [1]}, learner=Ridge(), stopping=nk.MedianStopping(), seeds=iter([0])
        )


def test_seeds_repeat_the_folds():
    data, options = numbers(), {"learner": Ridge(), "metric": "r2", "prepare": False}
    folds = [model_selection.KFold(4, shuffle=True, random_state=seed) for seed in (3, 8)]
    peer = [model_selection.cross_val_score(Ridge(9), data.drop(columns="y"), data.y, cv=cv) for cv in folds]
    assert nk.search(data, "y", {"alpha": [9]}, cv=4, seeds=(3, 8), **options).best_score == pytest.approx(
        np.mean(peer)
    )


def test_given_folds_still_name_their_rows_when_some_have_no_target():
    data, folds = numbers(), np.arange(200) % 2
    options = {"learner": Ridge(), "prepare": False}
    whole = nk.search(data[7:], "y", {"alpha": [1]}, cv=model_selection.PredefinedSplit(folds[7:]), **options)
    gappy = data.assign(y=data.y.mask(data.index < 7))
    for cv in (model_selection.PredefinedSplit(folds), list(model_selection.PredefinedSplit(folds).split())):
        with pytest.warns(nk.NbkitWarning, match="7 rows"):
            assert nk.search(gappy, "y", {"alpha": [1]}, cv=cv, **options).best_score == whole.best_score


@pytest.mark.parametrize("metric", ["logloss", "auc"])
@pytest.mark.parametrize("learner", ["xgboost", "forest"])
def test_a_class_with_fewer_rows_than_folds_is_a_warning(learner, metric):
    data = classes(60).assign(y=["rare"] * 2 + ["common"] * 58)
    with pytest.warns(nk.NbkitWarning) as caught:
        result = nk.search(data, "y", {"n_estimators": [2, 4]}, learner=learner, metric=metric)
    assert "'rare'" in str(caught[0].message)
    assert np.isfinite(result.best_score)


def test_a_warning_of_the_refit_points_at_the_users_line():
    with pytest.warns(nk.NbkitWarning, match="customer_id") as caught:
        nk.search(nk.example("churn"), "churn", {"n_estimators": [2]}, cv=2).best_model  # noqa: B018
    assert {each.filename for each in caught} == {__file__}


def test_a_quantile_objective_is_scored_by_its_own_loss_unless_the_points_disagree():
    grid = {"objective": ["reg:quantileerror"], "quantile_alpha": [0.9], "n_estimators": [5]}
    result = nk.search(numbers(), "y", grid, cv=model_selection.KFold(2))
    peer = XGBRegressor(objective="reg:quantileerror", quantile_alpha=0.9, n_estimators=5)
    pinball = make_scorer(mean_pinball_loss, alpha=0.9)
    X, y = numbers().drop(columns="y"), numbers()["y"]
    expected = model_selection.cross_val_score(peer, X, y, cv=2, scoring=pinball)
    assert (result.metric, result.best_score) == ("quantile@0.9", pytest.approx(expected.mean()))
    mixed = grid | {"quantile_alpha": [0.1, 0.9]}
    with pytest.raises(nk.NbkitError, match=r"different metrics, 'quantile@0\.1'.*'quantile@0\.9'"):
        nk.search(numbers(), "y", mixed)
    assert nk.search(numbers(), "y", mixed, metric="quantile@0.9").best_params["quantile_alpha"] == 0.9


def test_clusters_are_searched_without_a_target():
    blobs = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 2)) + 20 * (np.arange(90) % 3)[:, None])
    assert nk.search(blobs, None, {"n_clusters": [2, 3, 5]}, learner="kmeans", cv=3).best_params == {
        "n_clusters": 3
    }


def test_mixed_values_and_names_that_clash_stay_readable():
    grid = [{"max_depth": [None, 2]}, {"min_samples_leaf": [5]}]
    frame = nk.search(numbers(), "y", grid, learner=ensemble.ExtraTreesRegressor(3), cv=2).to_frame()
    assert frame["max_depth"].tolist()[:2] == [None, 2]
    steps = {"steps": [[("ridge", Ridge())]]}
    assert "param_steps" in nk.search(numbers(), "y", steps, learner=make_pipeline(Ridge()), cv=2).to_frame()


def test_start_search_returns_while_it_runs_and_can_be_awaited(tmp_path):
    data = numbers()
    run = nk.start_search(
        data, "y", {"offset": [0.0, 1.0]}, learner=Probe(log="log", trouble="wait"), cluster="serial"
    )
    data["y"] = 0.0
    assert (run.state, set(run.to_frame()["status"])) == ("running", {"pending"})
    with pytest.raises(SearchError, match="no winner"):
        _ = run.snapshot().best_params
    (tmp_path / "log.go").touch()

    async def wait():
        return await run

    assert asyncio.run(wait()).best_score > 0.1
    assert (run.state, run.progress.share) == ("finished", 1)


@pytest.mark.parametrize("start", [nk.search, lambda *a, **k: nk.start_search(*a, **k).result()])
def test_the_winner_is_the_model_that_was_scored_whatever_is_edited_since(start):
    notebook, data = {"__name__": "__main__", "POWER": 2}, numbers().assign(y=lambda rows: rows.a**2)
    exec("def raised(X, by=1): return X ** (POWER * by)", notebook)
    settings, learner = {"by": 1}, make_pipeline(FunctionTransformer(notebook["raised"]), Ridge(1e-6))
    result = start(data, "y", {"functiontransformer__kw_args": [settings]}, learner=learner)
    notebook["POWER"], settings["by"], learner[-1].alpha = 1, 3, 1e9
    assert result.best_model.evaluate(data).scores["r2"] > 0.999
    notebook["POWER"] = 0
    assert result.best_model.evaluate(data).scores["r2"] > 0.999


def test_a_winner_whose_code_cannot_be_kept_is_refused(monkeypatch):
    monkeypatch.setenv("MY_POWER", "2")
    learner = make_pipeline(FunctionTransformer(lambda X: X ** int(os.environ["MY_POWER"])), Ridge())
    result = nk.search(numbers(), "y", {"ridge__alpha": [1]}, learner=learner)
    monkeypatch.setenv("MY_POWER", "1")
    with pytest.raises(nk.NbkitError, match="has changed since the search"):
        _ = result.best_model
