import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, get_scorer
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import nbkit as nk
from nbkit.learners.base import FitData
from nbkit.learners.predictions import Predictions
from nbkit.models.training.recipe import Recipe, held_out_rows
from nbkit.models.training.task import define_problem


def fold(recipe, X, y, training, held):
    rows = recipe.training_rows(X.iloc[training], y[training])
    return rows, held_out_rows(rows, X.iloc[held], y[held])


@pytest.mark.parametrize(
    ("estimator", "names"),
    [
        (SVC(), ["accuracy", "f1_macro", "roc_auc"]),
        (LogisticRegression(class_weight={"yes": 3}), ["neg_log_loss", "balanced_accuracy", "roc_auc"]),
        (RandomForestClassifier(3, random_state=7), ["accuracy", "neg_log_loss"]),
    ],
)
def test_fold_scores_equal_scikit_learns(make_table, estimator, names):
    rows = make_table().drop(columns="plan")
    problem, X, y = define_problem(rows, "y", learner=estimator)
    recipe = pickle.loads(pickle.dumps(Recipe(estimator, problem, prepare=False, seed=99)))
    folds = [fold(recipe, X, y, *parts) for parts in KFold(3).split(X)]
    predictions = [Predictions(recipe.fit(training), held) for training, held in folds]
    for name in names:
        expected = cross_val_score(estimator, X, rows["y"], cv=KFold(3), scoring=name)
        np.testing.assert_allclose([recipe.metric(name).score(p) for p in predictions], expected, atol=1e-12)


@pytest.mark.parametrize(
    "learner", ["xgboost", "linear", "svm", "bayes", make_pipeline(XGBClassifier())], ids=str
)
@pytest.mark.parametrize("absent", [[0], [1], [2], [0, 1]], ids=str)
def test_a_class_may_be_missing_from_a_fold(make_table, learner, absent):
    problem, X, y = define_problem(make_table("multiclass", rows=150).drop(columns="plan"), "y")
    recipe = Recipe(learner, problem, {"n_estimators": 10} if learner == "xgboost" else {})
    some, every = np.flatnonzero(~np.isin(y, absent)), np.arange(len(y))
    training, held = fold(recipe, X, y, some, every)
    fitted = recipe.fit(training)
    p = Predictions(fitted, held)
    assert p.outputs.shape == (150, 3)
    assert p.outputs[:, absent].max() < 0.05
    assert (p.predicted == y)[some].mean() > 0.6
    assert np.isfinite([recipe.metric(name).score(p) for name in ("logloss", "f1_macro", "auc")]).all()
    if len(absent) == 1:
        p = Predictions(fitted, training)
        names = ("logloss", "auc", "roc_auc_ovo", "average_precision")
        if (
            "labels" in inspect.signature(brier_score_loss).parameters
        ):  # Many classes, since scikit-learn 1.7.
            names += ("neg_brier_score",)
        assert np.isfinite([recipe.metric(name).score(p) for name in names]).all()


@pytest.mark.parametrize("kind", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize(
    "params",
    [
        {},
        {"subsample": 0.6, "colsample_bynode": 0.7, "max_bin": 16, "random_state": 3},
        {"tree_method": "approx", "grow_policy": "lossguide", "max_leaves": 5},
        {"booster": "dart", "rate_drop": 0.3},
        {"monotone_constraints": {"x": 1}, "interaction_constraints": [["x", "z"], ["plan"]]},
    ],
    ids=lambda params: "-".join(params),
)
def test_boosting_equals_the_wrapper_to_the_last_bit(make_table, kind, params):
    rows = make_table(kind, labels={"binary": [0, 1], "multiclass": [0, 1, 2]}.get(kind))
    rows = rows.astype({"plan": "category"}).mask(np.eye(300, 4, dtype=bool) & [True, True, True, False])
    X, weights = rows.drop(columns="y"), np.linspace(0.5, 2, len(rows))
    wrapper = (XGBRegressor if kind == "regression" else XGBClassifier)(
        n_estimators=6, enable_categorical=True, **params
    )
    for prepare in (False, None):
        model = nk.train(rows, "y", learner=wrapper, prepare=prepare, sample_weight=weights)
        given = X if prepare is False else X.assign(plan=X["plan"].cat.add_categories("gap").fillna("gap"))
        fitted = clone(wrapper).fit(given, rows["y"], sample_weight=weights)
        expected = fitted.predict(given) if kind == "regression" else fitted.predict_proba(given)
        np.testing.assert_array_equal(model.outputs(X), expected)


def test_stepping_gives_the_scores_of_shorter_fits(make_table):
    problem, X, y = define_problem(make_table(), "y")
    recipe = Recipe("xgboost", problem, {"n_estimators": 5})
    training, held = fold(recipe, X, y, np.arange(200), np.arange(200, 300))
    expected = recipe.fit(training).outputs(held.prepared)
    boosting = recipe.adapter.start(recipe.estimator, problem, FitData(training, {"held": held}))
    boosting.advance(5)
    np.testing.assert_array_equal(boosting.predictions("held").outputs, expected)


def test_a_forest_grows_in_place(make_table):
    problem, X, y = define_problem(make_table(), "y")
    recipe = Recipe("forest", problem, {"n_estimators": 6}, threads=1)
    rows, growing = recipe.training_rows(X, y), clone(recipe.estimator).set_params(warm_start=True)
    grown = [recipe.adapter.fit(growing.set_params(n_estimators=trees), problem, rows) for trees in (3, 6)][
        -1
    ]
    np.testing.assert_array_equal(grown.outputs(rows.prepared), recipe.fit(rows).outputs(rows.prepared))


@pytest.mark.parametrize(
    ("learner", "params"),
    [("xgboost", {"subsample": 0.5, "n_estimators": 5}), ("forest", {"n_estimators": 5})],
)
def test_the_seed_changes_the_model_and_threads_do_not(make_table, learner, params):
    rows = make_table()
    one, two, other = (
        nk.train(rows, "y", learner=learner, params=params, threads=threads, seed=seed).outputs(rows)
        for threads, seed in ((1, 0), (2, 0), (1, 1))
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other)


def test_nothing_that_the_user_passed_is_changed(make_table):
    rows, estimator, preparer = make_table(), RandomForestClassifier(3, random_state=5), nk.Preparer()
    before = rows.copy(), pickle.dumps((estimator, preparer))
    params = {"max_depth": 2, "prepare__scale": False}
    model = nk.train(rows, "y", learner=estimator, params=params, prepare=preparer, seed=1, validation=0.2)
    assert rows.equals(before[0])
    assert pickle.dumps((estimator, preparer)) == before[1]
    assert (model.estimator.random_state, model.estimator.max_depth, model.preparer.scale) == (5, 2, False)


@pytest.mark.parametrize("target", ["y", None])
def test_an_estimator_that_works_in_place_gets_copies(target):
    rows = pd.DataFrame(np.random.default_rng(0).normal(5, 3, (50, 3)), columns=["x", "z", "y"])
    features = rows[["x", "z"]].copy()
    before, last = (rows.copy(), features.copy()), Ridge(copy_X=False) if target else KMeans(2)
    scorer = get_scorer("r2") if target else "silhouette"
    data = rows if target else features
    model = nk.train(data, target, learner=make_pipeline(StandardScaler(copy=False), last), metrics=[scorer])
    assert model.predict(features).equals(model.predict(features))
    model.evaluate(data, [scorer])
    assert rows.equals(before[0])
    assert features.equals(before[1])


def test_an_unseeded_estimator_gets_the_seed_at_any_depth(make_table):
    rows, pipeline = make_table().drop(columns="plan"), Pipeline([("fit", SVC())])
    params = {"fit": CalibratedClassifierCV(RandomForestClassifier(2), cv=KFold(2, shuffle=True))}
    one, same, other = (
        nk.train(rows, "y", learner=pipeline, params=params, seed=s).outputs(rows) for s in (1, 1, 2)
    )
    np.testing.assert_array_equal(one, same)
    assert not np.array_equal(one, other)
    assert params["fit"].estimator.random_state is params["fit"].cv.random_state is None


def test_a_pipeline_owns_its_step_called_prepare(make_table):
    pipeline = Pipeline([("prepare", nk.Preparer()), ("fit", LogisticRegression())])
    model = nk.train(make_table(), "y", learner=pipeline, params={"prepare__scale": False})
    assert (model.preparer, model.estimator[0].scale) == (None, False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"max_dept": 3}}, "'max_dept' for xgboost. Did you mean 'max_depth'"),
        ({"params": {"prepare__scal": 1}}, "Did you mean 'prepare__scale'"),
        ({"params": {"discretize": "mdlp"}, "learner": "bayes"}, "Did you mean 'prepare__discretize'"),
        ({"params": {"C": 2}, "learner": make_pipeline(SVC())}, "Did you mean 'svc__C'"),
        ({"params": {"prepare__scale": True}, "prepare": False}, "has no effect"),
        ({"params": {"eta": 0.1, "learning_rate": 0.2}}, "given twice"),
        ({"params": {"learning_rate": -1}}, "learning_rate"),
        ({"params": {"n_estimators": 0}}, "1 or more"),
        ({"params": {"objective": "binary:logistc"}}, "binary:logistc"),
        ({"params": {"objective": "reg:squarederror"}}, "is for regression"),
        ({"params": {"monotone_constraints": {"xx": 1}}}, "Did you mean 'x'"),
        ({"params": {"C": -1}, "learner": "linear"}, "linear could not be fitted.*'C'"),
        ({"params": {"smoothing": "laplas"}, "learner": "bayes"}, "Did you mean 'laplace'"),
        ({"params": [1]}, "must be a dict"),
        ({"prepare": {"impute_": 1}}, "Did you mean 'impute'"),
        ({"prepare": "auto"}, "prepare takes"),
        ({"prepare": False}, "'plan' holds (str|object)"),
        ({"prepare": nk.Preparer(), "learner": make_pipeline(SVC())}, "first step"),
        ({"seed": None}, "seed must be"),
    ],
)
def test_bad_settings_are_refused_by_name(make_table, options, message):
    with pytest.raises(nk.NbkitError, match=message) as raised:
        nk.train(make_table(), "y", **options)
    assert "Stack trace" not in str(raised.value)


def test_constraints_by_position_are_refused_once_a_column_is_dropped(make_table):
    rows = make_table().assign(site="web")[["site", "x", "z", "y"]]
    with pytest.raises(nk.NbkitError, match="Name the columns"):
        nk.train(rows, "y", params={"monotone_constraints": (0, 1, 0)})
