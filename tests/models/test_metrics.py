import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.svm import LinearSVC

import nbkit as nk
from nbkit.learners.fitted import FittedConstant
from nbkit.learners.predictions import Predictions, Rows
from nbkit.learners.problem import Problem
from nbkit.metrics.registry import find_metric, metric, metric_names, parse_objective

KINDS = ["binary", "multiclass", "regression"]
SCORERS = [name for name in sk.get_scorer_names() if not name.endswith("_samples")]
XGBOOST = {
    "binary": [
        *("logloss", "error", "error@0.7", "auc", "aucpr", "ams@0.15"),
        *("map", "map@20", "map-", "ndcg", "ndcg@5", "ndcg@5-", "pre", "pre@30"),
    ],
    "multiclass": ["mlogloss", "merror", "auc", "aucpr"],
    "regression": [
        *("rmse", "rmsle", "mae", "mape", "mphe", "quantile", "poisson-nloglik", "gamma-nloglik"),
        *("gamma-deviance", "tweedie-nloglik@1.3", "cox-nloglik"),
    ],
}
ALIASES = {
    "mse": "neg_mean_squared_error",
    "f1_binary": "f1",
    "precision_binary": "precision",
    "recall_binary": "recall",
}


def numeric(make_table, kind, seed=0):
    labels = {"binary": [0, 1], "multiclass": [0, 1, 2]}.get(kind)
    return make_table(kind, seed=seed, labels=labels).drop(columns="plan")


def weights_for(rows, weighted):
    return np.random.default_rng(1).uniform(0.2, 3, len(rows)) if weighted else None


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_every_scorer_name_equals_scikit_learns(make_table, kind, weighted):
    rows, test = numeric(make_table, kind), numeric(make_table, kind, seed=1)
    estimator = PoissonRegressor() if kind == "regression" else LogisticRegression()
    model = nk.train(rows, "y", learner=estimator, prepare=False)
    estimator.fit(rows[["x", "z"]], rows["y"])
    options = {"sample_weight": weights_for(test, weighted)} if weighted else {}
    expected = {}
    for name in [name for name in [*SCORERS, *ALIASES] if kind in find_metric(name).kinds]:
        scorer, sign = sk.get_scorer(ALIASES.get(name, name)), -1 if name == "mse" else 1
        try:
            expected[name] = sign * scorer(estimator, test[["x", "z"]], test["y"], **options)
        except (TypeError, ValueError):  # It takes no weights or, in scikit-learn 1.6, only two classes.
            cause = "1d array" if name == "neg_brier_score" else "sample_weight"
            with pytest.raises(nk.NbkitError, match=f"{name}.*{cause}"):
                model.evaluate(test, [name], **options)
    scores = model.evaluate(test, list(expected), **options).scores
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-12)
    assert len(expected) >= (12 if kind == "regression" else 20)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_every_xgboost_metric_equals_xgboosts_in_every_round(make_table, kind, weighted):
    rows, test = numeric(make_table, kind), numeric(make_table, kind, seed=1)
    names = [
        name for name in XGBOOST[kind] if not (weighted and name.startswith(("map-", "map@", "ndcg", "pre")))
    ]
    names = [name for name in names if not (weighted and name == "map")]
    for table in (rows, test):
        table["w"] = weights_for(table, True) if weighted else 1.0
    matrices = [
        xgboost.DMatrix(t[["x", "z"]], t["y"], weight=t["w"] if weighted else None) for t in (rows, test)
    ]
    params = {
        "binary": {"objective": "binary:logistic"},
        "multiclass": {"objective": "multi:softprob", "num_class": 3},
        "regression": {"objective": "reg:squarederror", "quantile_alpha": 0.5},
    }[kind]
    expected = {}
    watched = list(zip(matrices, ["train", "validation"], strict=True))
    xgboost.train(
        {**params, "eval_metric": names},
        matrices[0],
        3,
        evals=watched,
        evals_result=expected,
        verbose_eval=False,
    )

    options = {"sample_weight": "w"} if weighted else {}
    rows = rows if weighted else rows.drop(columns="w")
    model = nk.train(rows, "y", params={"n_estimators": 3}, validation=test, metrics=names, **options)
    for segment, curves in expected.items():
        for name, curve in zip(names, curves.values(), strict=True):
            assert model.curves[f"{segment}-{name}"].tolist() == pytest.approx(curve, rel=2e-6), name


def test_the_tests_above_and_the_clustering_tests_cover_the_registry():
    stems = {name.partition("@")[0] for names in XGBOOST.values() for name in names}
    clustering = {"silhouette", "calinski_harabasz", "davies_bouldin", "inertia"}
    assert {name.partition("@")[0] for name in metric_names()} == {
        *SCORERS,
        *ALIASES,
        *clustering,
    } | stems - {"map-"}


@given(st.integers(0, 10_000), st.integers(2, 4), st.integers(2, 30), st.booleans())
@pytest.mark.filterwarnings("ignore")
def test_ties_and_missing_classes_score_as_in_scikit_learn(seed, classes, size, weighted):
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=size)
    outputs = random.integers(0, 3, (size, classes)) + np.eye(classes)[0]
    outputs /= outputs.sum(axis=1, keepdims=True)
    weights = random.uniform(0.5, 2, size) if weighted else None
    problem = Problem("classification", "y", tuple(range(classes)))
    rows = Rows(pd.DataFrame(index=range(size)), truth, weights=weights)
    p, predicted, w = (
        Predictions(FittedConstant(problem, None), rows, outputs),
        outputs.argmax(axis=1),
        weights,
    )
    expected = {
        "logloss": sk.log_loss(truth, outputs, labels=range(classes), sample_weight=w),
        "balanced_accuracy": sk.balanced_accuracy_score(truth, predicted, sample_weight=w),
        "f1_macro": sk.f1_score(truth, predicted, average="macro", sample_weight=w),
        "precision_weighted": sk.precision_score(truth, predicted, average="weighted", sample_weight=w),
        "recall_macro": sk.recall_score(truth, predicted, average="macro", sample_weight=w),
    }
    if classes == 2:
        expected["auc"] = sk.roc_auc_score(truth, outputs[:, 1], sample_weight=w)
    assert {name: find_metric(name).score(p) for name in expected} == pytest.approx(expected, nan_ok=True)


def test_auc_comes_from_the_decision_function_when_there_are_no_probabilities(make_table):
    rows = make_table().drop(columns="plan")
    model = nk.train(rows, "y", learner=LinearSVC(), prepare=False, positive="no")
    expected = sk.get_scorer("roc_auc")(model.estimator, rows[["x", "z"]], rows["y"])
    scores = model.evaluate(rows).scores
    assert scores["auc"] == pytest.approx(expected)
    assert "logloss" not in scores
    assert list(model.scores) == ["train-accuracy"]
    with pytest.raises(nk.NbkitError, match="'logloss' needs probabilities"):
        nk.train(rows, "y", learner=LinearSVC(), metric="logloss")


@pytest.mark.parametrize(
    ("names", "maximize"),
    [
        (
            ["accuracy", "auc", "aucpr", "ndcg@5", "map@3-", "pre", "r2", "f1", "neg_log_loss", "silhouette"],
            True,
        ),
        (
            ["logloss", "error", "error@0.3", "merror", "rmse", "mse", "mape", "tweedie-nloglik", "inertia"],
            False,
        ),
    ],
)
def test_directions(names, maximize):
    assert {find_metric(name).maximize for name in names} == {maximize}


def test_every_metric_pickles():
    for name in metric_names():
        assert pickle.loads(pickle.dumps(find_metric(name))).name == name


@pytest.mark.parametrize(
    ("text", "segment", "names", "frequency"),
    [
        ("auc", None, ["auc"], None),
        ("validation:auc", "validation", ["auc"], None),
        ("validation:f1_macro:10", "validation", ["f1_macro"], 10),
        ("train: error@0.7, ndcg@5 :2", "train", ["error@0.7", "ndcg@5"], 2),
        ("rmse:5", None, ["rmse"], 5),
    ],
)
def test_objective_strings(text, segment, names, frequency):
    objective = parse_objective(text)
    assert (objective.segment, objective.frequency) == (segment, frequency)
    assert [each.name for each in objective.metrics] == names


@pytest.mark.parametrize(
    ("kind", "spec", "message"),
    [
        ("binary", "acuracy", "Did you mean 'accuracy'"),
        ("binary", "valdation:auc", "Did you mean 'validation'"),
        ("binary", "validation:auc:0", "1 or more"),
        ("binary", "validation:auc:often", "segment:metric"),
        ("binary", "", "segment:metric"),
        ("binary", "rmse", "'rmse' is for regression, but the target 'y' holds labels"),
        ("binary", "aft-nloglik", "censored"),
        ("binary", "silhouette", "is for clustering"),
        ("binary", 5, "a name, an objective string or a scorer"),
        ("binary", sk.accuracy_score, "direction of the metric 'accuracy_score' is unknown"),
        ("multiclass", "f1", "Use 'f1_macro'"),
        ("multiclass", "roc_auc", "Use 'auc'"),
        ("regression", "auc", "'auc' is for classification.*suits regression"),
        ("regression", "auc,rmse", "'auc' is for classification, but this is regression"),
    ],
)
def test_a_metric_that_cannot_be_used_is_refused(make_table, kind, spec, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.train(make_table(kind), "y", metric=spec)


@pytest.mark.parametrize("learner", ["xgboost", "linear"])
@pytest.mark.parametrize("positive", ["yes", "no"])
def test_users_functions_and_scorers_see_their_own_labels_and_rows(make_table, learner, positive):
    def missed(actual, predicted):
        return np.mean((actual == "yes") & (predicted == "no"))

    def on_plan_d(estimator, X, y):
        chosen = X["plan"] == "d"
        return np.mean(estimator.predict(X[chosen]) == y[chosen])

    own = [
        metric(missed, maximize=False),
        metric(lambda actual, p: p.mean(), maximize=True, probabilities=True, name="belief"),
        on_plan_d,
        sk.make_scorer(sk.f1_score, pos_label="no"),
        sk.make_scorer(sk.log_loss, greater_is_better=False, response_method="predict_proba"),
        sk.get_scorer("roc_auc"),
    ]
    rows = make_table()
    params = {"n_estimators": 3} if learner == "xgboost" else {}
    model = nk.train(rows, "y", learner=learner, params=params, positive=positive, metrics=own)
    predicted, chances = model.predict(rows), model.predict_proba(rows)
    expected = {
        "missed": missed(rows["y"], predicted),
        "belief": chances[positive].mean(),
        "on_plan_d": (predicted == rows["y"])[rows["plan"] == "d"].mean(),
        "f1_score": sk.f1_score(rows["y"], predicted, pos_label="no"),
        "log_loss": sk.log_loss(rows["y"], chances["yes"]),
        "roc_auc_score": sk.roc_auc_score(rows["y"], chances["yes"]),
    }
    evaluation = model.evaluate(rows, own)
    for name, value in expected.items():
        assert evaluation.scores[name] == pytest.approx(value, abs=1e-6), name
        assert model.scores[f"train-{name}"] == pytest.approx(value, abs=1e-6), name
    assert [evaluation.maximize[name] for name in expected] == [False, True, True, True, False, True]


def test_two_metrics_cannot_share_a_name(make_table):
    twins = [sk.make_scorer(sk.fbeta_score, beta=beta, pos_label="yes") for beta in (1, 2)]
    with pytest.raises(nk.NbkitError, match="Two different metrics are called 'fbeta_score'"):
        nk.train(make_table(), "y", metrics=twins)


def test_a_metric_that_xgboost_computes_leaves_the_subsampling_alone(make_table):
    rows, params = make_table(), {"n_estimators": 8, "subsample": 0.5}
    plain, watched = (nk.train(rows, "y", params=params, metrics=names) for names in ([], ["aucpr"]))
    np.testing.assert_array_equal(plain.outputs(rows), watched.outputs(rows))
