import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.ensemble import RandomForestRegressor, VotingClassifier, VotingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.inspection import PartialDependenceDisplay, permutation_importance
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from xgboost import XGBRegressor

import nbkit as nk

pytestmark = pytest.mark.filterwarnings("ignore::nbkit.errors.NbkitWarning")

TABLE = nk.example("churn").head(300).drop(columns="signup_date")
X, Y = TABLE.drop(columns="churn"), TABLE["churn"]
FEATURES, CHARGE = X.drop(columns="monthly_charge"), X["monthly_charge"].fillna(50)
LINEAR = {"learner": "linear"}


@pytest.mark.parametrize(
    "options",
    [
        {
            "params": {"n_estimators": 9, "monotone_constraints": {"age": 1}, "prepare__indicators": True},
            "seed": 3,
        },
        {
            "learner": "mlp",
            "params": {"hidden_layer_sizes": (3,), "max_iter": 5},
            "prepare": {"outliers": "clip"},
        },
        {"learner": XGBRegressor(n_estimators=7, max_depth=2, subsample=0.5), "params": {"max_depth": 3}},
        {"learner": LGBMRegressor(n_estimators=7, num_leaves=3)},
        {"learner": RandomForestRegressor(3, max_depth=2)},
        {"learner": make_pipeline(nk.Preparer(), Ridge(50))},
    ],
)
def test_a_clone_trains_the_same_model_also_after_saving(options):
    model = nk.train(FEATURES, CHARGE, **options)
    estimator = pickle.loads(pickle.dumps(nk.load_model(model.save("m")).to_sklearn()))
    assert is_regressor(estimator)
    np.testing.assert_array_equal(estimator.predict(FEATURES), model.predict(FEATURES))
    with pytest.raises(NotFittedError):
        clone(estimator).predict(FEATURES)
    np.testing.assert_allclose(
        clone(estimator).fit(FEATURES, CHARGE).predict(FEATURES), model.predict(FEATURES)
    )


def test_cross_validation_trains_on_each_fold_and_ranks_the_right_class():
    model = nk.train(TABLE, "churn", positive="no", params={"class_weight": {"no": 3}}, **LINEAR)
    estimator, folds = model.to_sklearn(), list(KFold(2).split(X))
    assert is_classifier(estimator)
    assert estimator.classes_.tolist() == ["no", "yes"]
    np.testing.assert_array_equal(estimator.predict_proba(X), model.predict_proba(X)[["no", "yes"]])
    expected = []
    for kept, held in folds:
        rows = TABLE.iloc[kept][[*model.features, "churn"]]
        own = nk.train(rows, "churn", positive="no", params={"class_weight": {"no": 3}}, **LINEAR)
        expected.append(roc_auc_score(Y.iloc[held], own.predict_proba(X.iloc[held])["yes"]))
    # The target among the columns does not leak.
    np.testing.assert_allclose(cross_val_score(estimator, TABLE, Y, cv=folds, scoring="roc_auc"), expected)


def test_inspection_and_voting():
    model = nk.train(FEATURES, CHARGE, **LINEAR)
    estimator = model.to_sklearn()
    importance = permutation_importance(
        estimator, FEATURES, CHARGE, n_repeats=1, random_state=0
    ).importances_mean
    assert (FEATURES.columns[importance.argmax()], importance[0]) == ("plan", 0)
    shown = PartialDependenceDisplay.from_estimator(
        estimator, FEATURES, ["data_gb", "plan"], categorical_features=["plan"], grid_resolution=3
    ).pd_results[1]
    means = [model.predict(FEATURES.assign(plan=plan)).mean() for plan in shown["grid_values"][0]]
    np.testing.assert_allclose(shown["average"][0], means)
    other = nk.train(FEATURES, CHARGE, params={"n_estimators": 3})
    vote = VotingRegressor([("a", estimator), ("b", other.to_sklearn())]).fit(FEATURES, CHARGE)
    np.testing.assert_allclose(
        vote.predict(FEATURES), (model.predict(FEATURES) + other.predict(FEATURES)) / 2
    )
    classifier = nk.train(X, Y, **LINEAR)
    vote = VotingClassifier([("a", classifier.to_sklearn())], voting="soft").fit(X, Y)
    assert vote.predict(X).tolist() == classifier.predict(X).tolist()


def test_a_blend_is_trained_again_with_its_weights():
    table = nk.example("diabetes")
    model = nk.search(table, "target", learner=["linear", "splines"], cv=3, cluster="serial").ensemble()
    estimator, y = nk.load_model(model.save("m")).to_sklearn(), table.pop("target")
    again = clone(estimator).fit(table, y)
    assert again.model_.learner == "blend"
    np.testing.assert_allclose(again.predict(table), model.predict(table), rtol=1e-6)
    np.testing.assert_array_equal(nk.load_model(again.model_.save("n")).predict(table), again.predict(table))
    assert cross_val_score(estimator, table, y, cv=2).min() > 0.3


def test_a_clone_keeps_the_best_round_the_threshold_and_the_calibration():
    stopped = nk.train(X, Y, params={"n_estimators": 200}, validation=0.3, early_stopping=3)
    assert stopped.to_sklearn().params == {"n_estimators": stopped.best_round}
    model = nk.train(X, Y, learner="bayes").calibrated(nk.example("churn").tail(300)).with_threshold(0.1)
    assert model.to_sklearn().predict(X).tolist() == model.predict(X).tolist()
    again = clone(model.to_sklearn()).fit(X, Y, sample_weight=np.ones(len(X)))
    assert "calibrated on 60 rows" in again.model_.notes[0]
    assert (again.predict(X) == "yes").tolist() == (again.predict_proba(X)[:, 1] >= 0.1).tolist()


def test_arrays_weights_and_clusters():
    table = nk.example("iris").assign(constant=1)
    y, weights = table.pop("target"), np.arange(150) % 5 + 1.0
    model = nk.train(table.to_numpy(), y, sample_weight=weights, **LINEAR)
    again = clone(model.to_sklearn()).fit(table.to_numpy(), y.to_numpy(), sample_weight=weights)
    np.testing.assert_allclose(again.predict_proba(table.to_numpy()), model.predict_proba(table.to_numpy()))
    clusters = nk.train(table, params={"n_clusters": 3})
    assert clone(clusters.to_sklearn()).fit_predict(table).tolist() == clusters.predict(table).tolist()


def test_a_lost_function_is_named():
    def objective(truth, guess):
        return guess - truth, np.ones(len(truth))

    estimator = nk.train(
        pd.DataFrame({"x": range(40)}),
        np.arange(40.0) / 2,
        params={"objective": objective, "n_estimators": 2},
    )
    with pytest.raises(nk.NbkitError, match="'objective' only as <function"):
        clone(estimator.to_sklearn()).fit(pd.DataFrame({"x": range(40)}), np.arange(40.0) / 2)
