import warnings

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import nbkit as nk


@pytest.fixture
def tables_and_matrices(make_table):
    tables = [make_table(seed=seed, labels=[0, 1]).drop(columns="plan") for seed in (0, 1)]
    matrices = [xgboost.DMatrix(table[["x", "z"]], table["y"]) for table in tables]
    return tables, list(zip(matrices, ["train", "validation"], strict=True))


@pytest.mark.parametrize("name", ["logloss", "auc", "error", "ndcg@50"])
def test_early_stopping_keeps_xgboosts_best_round(tables_and_matrices, name):
    (rows, test), watched = tables_and_matrices
    params = {"objective": "binary:logistic", "eval_metric": name, "max_depth": 3, "eta": 0.1}
    booster = xgboost.train(
        params, watched[0][0], 100, evals=watched, early_stopping_rounds=7, verbose_eval=False
    )
    model = nk.train(rows, "y", params=params, validation=test, early_stopping=7)
    assert model.best_round == booster.best_iteration + 1 == len(model.curves) - 7
    assert model.scores[f"validation-{name}"] == pytest.approx(booster.best_score)
    expected = booster.predict(watched[1][0], iteration_range=(0, model.best_round))
    np.testing.assert_array_equal(model.predict_proba(test)[1], expected)


@pytest.mark.parametrize(
    "params", [{"booster": "dart", "rate_drop": 0.3}, {"booster": "gblinear", "eta": 1.0}]
)
def test_boosters_that_rewrite_earlier_rounds_go_back_to_their_best(make_table, params):
    rows, test = make_table(rows=60), make_table(seed=1)
    model = nk.train(rows, "y", params=params, validation=test, early_stopping=4)
    assert model.best_round < len(model.curves)
    assert model.evaluate(test).scores["logloss"] == pytest.approx(model.curves["validation-logloss"].min())


def test_log_lines_are_xgboosts(tables_and_matrices, capsys):
    (rows, test), watched = tables_and_matrices
    params = {"objective": "binary:logistic", "eval_metric": ["auc", "logloss"]}
    xgboost.train(params, watched[0][0], 12, evals=watched, verbose_eval=5)
    expected = capsys.readouterr().out
    assert expected.startswith("[0]\ttrain-auc:")
    for options in ({"metric": "validation:auc,logloss:5"}, {"metrics": ["auc"], "verbose": 5}):
        nk.train(rows, "y", params={"n_estimators": 12}, validation=test, **options)
        assert capsys.readouterr().out == expected
    nk.train(rows, "y", params={"n_estimators": 12}, validation=test)
    assert capsys.readouterr().out == ""


def test_the_last_metric_of_the_objective_decides_and_the_order_is_fixed(make_table):
    model = nk.train(
        make_table("multiclass"),
        "y",
        validation=0.3,
        metric="validation:merror,f1_macro",
        metrics={"f1_macro", "mlogloss", "accuracy"},
        early_stopping=5,
    )
    assert model.to_frame().index.tolist() == ["accuracy", "mlogloss", "merror", "f1_macro"]
    assert model.best_round == model.curves["validation-f1_macro"].idxmax()


def test_xgboosts_own_spelling_of_early_stopping_works(make_table):
    model = nk.train(make_table(), "y", params={"early_stopping_rounds": 3, "num_round": 50}, validation=0.3)
    assert len(model.curves) == model.best_round + 3


def test_early_stopping_without_validation_says_that_it_holds_rows_out(make_table):
    with pytest.warns(nk.NbkitWarning, match="20% of the rows are held out"):
        assert nk.train(make_table(), "y", early_stopping=3).rows == {"train": 240, "validation": 60}


def test_validation_rows_reach_nothing_that_is_fitted(make_table):
    rows, test = make_table(), make_table(seed=1).eval("x = x * 100")
    plain, validated = (nk.train(rows, "y", learner="linear", validation=each) for each in (None, test))
    np.testing.assert_array_equal(plain.outputs(rows), validated.outputs(rows))
    assert validated.scores["validation-logloss"] == plain.evaluate(test).scores["logloss"]


def test_a_validation_share_keeps_each_of_many_classes():
    rows = pd.DataFrame({"x": np.arange(75) % 15 + 0.5, "y": np.arange(75) % 15})
    counts = nk.metric(lambda actual, predicted: np.ptp(np.bincount(actual)), maximize=False)
    model = nk.train(rows, "y", learner="bayes", validation=0.2, metric=counts)
    assert model.scores == {"train-custom": 0, "validation-custom": 0}


@pytest.mark.parametrize("learner", [LogisticRegression(), make_pipeline(LogisticRegression())])
def test_weights_follow_their_rows(make_table, learner):
    rows = make_table().drop(columns="plan").assign(w=np.linspace(0, 3, 300))
    kept = rows[10:]
    expected = (
        LogisticRegression().fit(kept[["x", "z"]], kept["y"], kept["w"]).predict_proba(rows[["x", "z"]])
    )
    rows.loc[:9, "y"] = None
    for data, weights in [
        (rows, "w"),
        *((rows.drop(columns="w"), w) for w in (rows["w"].tolist(), rows["w"][::-1])),
    ]:
        with pytest.warns(nk.NbkitWarning, match="Left out 10 rows"):
            model = nk.train(data, "y", learner=learner, prepare=False, sample_weight=weights)
        assert model.features == ["x", "z"]
        np.testing.assert_allclose(model.outputs(rows), expected)


def test_a_long_table_gets_a_sparse_curve_that_ends_at_its_score(make_table):
    rows = make_table("regression", rows=10_001)
    model = nk.train(rows, "y", params={"n_estimators": 40, "max_depth": 2})
    assert (model.curves.index[0], model.curves.index[-1], len(model.curves)) == (1, 40, 13)
    assert model.scores["train-rmse"] == pytest.approx(model.evaluate(rows).scores["rmse"])


@pytest.mark.parametrize("objective", ["binary:logitraw", "multi:softmax", "reg:logistic", "own"])
def test_other_objectives_still_give_probabilities(make_table, objective):
    def own(actual, margins):
        chances = 1 / (1 + np.exp(-margins))
        return chances - actual, chances * (1 - chances)

    rows = make_table()
    params = {"objective": own if objective == "own" else objective, "n_estimators": 10}
    model = nk.train(rows, "y", params=params)
    chances = nk.load_model(model.save("model")).predict_proba(rows)
    assert 0 < chances.to_numpy().min() < 0.1
    assert model.evaluate(rows).scores["auc"] > 0.9


def test_cuda_trains_on_the_cpu_with_a_warning_where_there_is_no_gpu(make_table, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    rows = make_table()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = nk.train(rows, "y", params={"device": "cuda", "n_estimators": 3})
    assert ["finds none" in str(warning.message) for warning in caught] == [True]
    assert model.params["device"] == "cuda"
    np.testing.assert_array_equal(
        model.outputs(rows), nk.train(rows, "y", params={"n_estimators": 3}).outputs(rows)
    )


def test_progress_counts_the_rounds(make_table, monkeypatch, capsys):
    from nbkit.models.training import rounds

    shown = rounds.progress_bar
    monkeypatch.setattr(
        rounds, "progress_bar", lambda *a, **k: shown(*a, **k, delay=0, mininterval=0, miniters=1)
    )
    nk.train(make_table(), "y", params={"n_estimators": 4})
    assert "4/4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation": 0.999}, "leaves too few of the 300 rows"),
        ({"validation": 20}, "a share such as 0.2"),
        ({"validation": pd.DataFrame({"x": [1]})}, "no column 'y'"),
        ({"validation": pd.DataFrame({"x": [1], "y": ["no"]})}, "validation table lacks 2 columns"),
        ({"validation": pd.DataFrame({"x": [1], "y": ["No"]})}, "never saw: 'No'"),
        (
            {
                "validation": pd.DataFrame({"x": [1], "z": 1, "plan": "b", "y": "no"}),
                "metric": "auc",
                "early_stopping": 2,
            },
            "never a number",
        ),
        ({"early_stopping": True}, "a number of rounds"),
        ({"early_stopping": 5, "learner": "forest"}, "needs a booster's rounds"),
        ({"checkpoint": "folder", "learner": "linear"}, "needs a booster's rounds"),
        ({"checkpoint": True}, "a folder's path"),
        ({"sample_weight": [1, 2]}, "each of 300 rows"),
        ({"sample_weight": "x"}, "0 or more"),
        ({"sample_weight": "y"}, "cannot also be"),
        ({"sample_weight": np.zeros(300)}, "Every sample weight is 0"),
        ({"sample_weight": np.ones(300), "learner": KNeighborsClassifier()}, "takes no sample weights"),
    ],
)
def test_bad_arguments_are_refused(make_table, options, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.train(make_table(), "y", **options)


@pytest.mark.parametrize(
    ("params", "name"),
    [
        ({"objective": "reg:quantileerror", "quantile_alpha": 0.9}, "quantile@0.9"),
        (
            {"objective": "reg:quantileerror", "quantile_alpha": 0.1, "eval_metric": "quantile"},
            "quantile@0.1",
        ),
        ({"objective": "reg:pseudohubererror", "huber_slope": 5, "eval_metric": "mphe"}, "mphe@5"),
    ],
)
def test_a_loss_with_a_setting_stops_where_xgboost_stops(make_table, params, name):
    rows, held = (make_table("regression", seed=seed).drop(columns="plan") for seed in (0, 1))
    model = nk.train(rows, "y", params=params, validation=held, early_stopping=5)
    theirs = xgboost.XGBRegressor(**params, early_stopping_rounds=5)
    theirs.fit(rows[["x", "z"]], rows["y"], eval_set=[(held[["x", "z"]], held["y"])], verbose=False)
    assert model.best_round == theirs.best_iteration + 1
    assert model.scores[f"validation-{name}"] == pytest.approx(theirs.best_score, rel=1e-5)


def test_a_mistyped_weight_column_is_named(make_table):
    with pytest.raises(nk.NbkitError, match="sample_weight column 'wieght'. Did you mean 'weight'"):
        nk.train(make_table().assign(weight=1.0), "y", sample_weight="wieght")
