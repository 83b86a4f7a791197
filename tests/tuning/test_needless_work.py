"""A search computes only what its metrics need, and its scores still come true."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree
from sklearn import model_selection as selection
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import get_scorer
from sklearn.svm import SVC, SVR
from xgboost import XGBRegressor

import nbkit as nk
from tests.tuning.support import classes, numbers

FOLDS = selection.KFold(3, shuffle=True, random_state=0)
EXHAUSTIVE = {"cv": FOLDS, "prepare": False, "stopping": None, "cluster": "serial", "progress": False}


def calls_of(monkeypatch, kind, name):
    calls, method = [], getattr(kind, name)

    def counted(self, *arguments, **options):
        calls.append(name)
        return method(self, *arguments, **options)

    monkeypatch.setattr(kind, name, counted)
    return calls


def mean_scores(estimator, grid, data, scoring):
    search = selection.GridSearchCV(estimator, grid, cv=FOLDS, scoring=scoring, refit=False)
    return search.fit(data.drop(columns="y"), data.y).cv_results_["mean_test_score"]


@pytest.mark.parametrize(
    ("n_classes", "scoring"),
    [(2, "accuracy"), (2, "f1"), (2, "roc_auc"), (2, "average_precision"), (3, "f1_macro")],
)
@pytest.mark.parametrize("spelled", [str, get_scorer])
def test_an_svm_is_not_calibrated_for_classes_or_a_ranking(n_classes, scoring, spelled, monkeypatch):
    data, grid = classes(120, n_classes), {"C": [0.1, 3]}
    expected, fits = mean_scores(SVC(), grid, data, scoring), calls_of(monkeypatch, SVC, "fit")
    result = nk.search(data, "y", grid, learner="svm", metric=spelled(scoring), **EXHAUSTIVE)
    assert len(fits) == 2 * 3
    np.testing.assert_allclose(result.to_frame()["score"], expected, rtol=1e-12)


def test_an_svm_is_calibrated_once_for_probabilities_and_keeps_its_classes(monkeypatch):
    data, calibrated = classes(120), CalibratedClassifierCV(SVC(), ensemble=False)
    losses = mean_scores(calibrated, {"estimator__C": [0.1]}, data, "neg_log_loss")
    hits, fits = mean_scores(SVC(), {"C": [0.1]}, data, "accuracy"), calls_of(monkeypatch, SVC, "fit")
    result = nk.search(data, "y", {"C": [0.1]}, learner="svm", metric=["accuracy", "logloss"], **EXHAUSTIVE)
    assert len(fits) == 6 * 3
    np.testing.assert_allclose(result.to_frame()[["score", "accuracy"]], np.c_[-losses, hits], rtol=1e-12)


@pytest.mark.parametrize("metric", ["accuracy", "auc", "aucpr", "error@0.7", "top_k_accuracy"])
def test_an_svms_score_is_that_of_the_model_that_train_gives(metric):
    data = classes(150, 3 if metric == "top_k_accuracy" else 2)
    # Without a class in training, a ranking of all three has to come from the probabilities.
    train = np.flatnonzero((data.index < 100) & (data.y < 2))
    test, options = np.arange(100, 150), {"learner": "svm", "task": "classification"}
    result = nk.search(
        data, "y", {"C": [0.1]}, metric=metric, **options | EXHAUSTIVE | {"cv": [(train, test)]}
    )
    both = nk.search(
        data, "y", {"C": [0.1]}, metric=["logloss", metric], **options | EXHAUSTIVE | {"cv": [(train, test)]}
    )
    assert result.best_score == both.best_score
    if metric != "top_k_accuracy":
        model = nk.train(data.iloc[train], "y", params={"C": 0.1}, prepare=False, **options)
        assert model.evaluate(data.iloc[test], metric).scores[metric] == result.best_score


def test_an_svm_predicts_its_own_classes_also_from_a_file():
    data = classes(120)
    X, machine = data.drop(columns="y"), SVC(class_weight={1: 9})
    model = nk.train(data, "y", learner="svm", params={"class_weight": {1: 9}}, prepare=False)
    opened = nk.load_model(model.save("svm.nbkit", include_rows=True))
    expected = machine.fit(X, data.y).predict(X)
    assert (model.predict_proba(X).idxmax(axis=1) != expected).any()
    for each in (model, opened):
        np.testing.assert_array_equal(each.predict(X), expected)
        np.testing.assert_array_equal(each.estimator.decision_function(X), machine.decision_function(X))
    pd.testing.assert_frame_equal(opened.predict_proba(X), model.predict_proba(X))


@pytest.mark.parametrize(
    ("forest", "kind", "method", "data", "metrics"),
    [
        (
            ensemble.RandomForestClassifier,
            tree.DecisionTreeClassifier,
            "predict_proba",
            classes(120),
            ["f1", "roc_auc"],
        ),
        (
            ensemble.ExtraTreesRegressor,
            tree.ExtraTreeRegressor,
            "predict",
            numbers(),
            ["neg_max_error", "r2"],
        ),
    ],
    ids=["classes", "numbers"],
)
def test_each_tree_of_a_forest_is_asked_once(forest, kind, method, data, metrics, monkeypatch):
    estimator, grid = forest(random_state=0, min_samples_leaf=3), {"n_estimators": [2, 5, 9]}
    expected, calls = mean_scores(estimator, grid, data, metrics[-1]), calls_of(monkeypatch, kind, method)
    search = nk.GridSearchCV(estimator, grid, cv=FOLDS, scoring=metrics, refit=False, return_train_score=True)
    search.fit(data.drop(columns="y"), data.y)
    np.testing.assert_array_equal(search.cv_results_[f"mean_test_{metrics[-1]}"], expected)
    assert len(calls) == 9 * 3 * 2
    calls.clear()
    result = nk.search(data, "y", grid, learner=estimator, metric=metrics, **EXHAUSTIVE)
    np.testing.assert_allclose(result.to_frame()["score"], expected, rtol=1e-12)
    assert len(calls) == 9 * 3


def test_shuffled_importance_waits_until_it_is_asked_for_and_no_pickle_has_its_rows(monkeypatch):
    data, calls = numbers(), calls_of(monkeypatch, SVR, "predict")
    model = nk.train(data, "y", learner="svm")
    assert len(calls) == 1
    copy = pickle.loads(pickle.dumps(model.known_importance))
    assert len(calls) > 1
    assert vars(copy)["_shares"] == model.importance()[model.features].tolist()


def test_points_that_bin_differently_each_get_their_own_bins():
    data, grid = numbers(), {"max_bin": [4, 64], "n_estimators": [3, 6]}
    expected = mean_scores(XGBRegressor(), grid, data, "neg_root_mean_squared_error")
    result = nk.search(data, "y", grid, **EXHAUSTIVE | {"prepare": None})
    np.testing.assert_allclose(result.to_frame()["score"], -expected, rtol=1e-5)


@pytest.mark.parametrize("kind", [ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor])
def test_a_forest_with_copied_trees_is_scikit_learns_own(kind):
    data, forest = numbers(), kind(n_estimators=4, max_features=0.5, random_state=3)
    ours = nk.train(data, "y", learner=forest, prepare=False).estimator
    theirs = forest.fit(data.drop(columns="y"), data.y)
    assert vars(ours).keys() == vars(theirs).keys()
    assert [each.get_params() for each in ours] == [each.get_params() for each in theirs]
    assert [each.tree_.threshold.tolist() for each in ours] == [
        each.tree_.threshold.tolist() for each in theirs
    ]


def test_a_classifier_without_probabilities_predicts_its_training_rows_once(monkeypatch):
    data, asked, predict = classes(), [], SVC.predict
    monkeypatch.setattr(SVC, "predict", lambda self, X: asked.append(len(X)) or predict(self, X))
    model = nk.train(data, "y", learner=SVC(), metric="accuracy")
    assert asked == [len(data)]
    shares = [(model.predict(data) == label).mean() for label in model.labels]
    assert model.output_summary.means == pytest.approx(shares)
