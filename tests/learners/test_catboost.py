"""CatBoost's fits, against its own estimators."""

import sys

import numpy as np
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.model_selection import KFold, cross_val_score

import nbkit as nk
from nbkit.errors import MissingPackageError
from tests.learners.support import mixed, outputs_of

SMALL = {"depth": 2, "border_count": 16, "random_seed": 0, "thread_count": 1}
QUIET = {"verbose": False, "allow_writing_files": False}


@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("binary", {"class_weights": {"yes": 3, "no": 1}, "cat_features": ["plan"]}),
        ("multiclass", {}),
        ("regression", {"loss_function": "Poisson"}),
    ],
)
def test_stretches_grow_the_trees_of_one_fit_with_native_categories(kind, params):
    rows, make = mixed(kind), CatBoostRegressor if kind == "regression" else CatBoostClassifier
    rows = rows.assign(y=rows.y.abs()) if kind == "regression" else rows
    params = params | SMALL | {"iterations": 100}
    model = nk.train(rows, "y", learner=make(**params), validation=rows, early_stopping=100)
    X = rows.drop(columns="y").fillna({"plan": "(missing)"})
    plain = make(**params | QUIET | {"cat_features": ["plan"]}).fit(X, rows.y)
    plain.shrink(model.best_round)
    expected = outputs_of(plain, X)
    expected = expected if kind == "regression" else expected[:, np.argsort(plain.classes_)]
    assert model.best_round > 50
    np.testing.assert_allclose(model.outputs(rows), expected, rtol=1e-9)
    loss = "rmse" if kind == "regression" else "logloss"
    assert model.scores[f"validation-{loss}"] == pytest.approx(model.evaluate(rows).scores[loss])


@pytest.mark.parametrize("grid", [{"n_estimators": [5, 20]}, {"iterations": [10, 20, 200], "eta": [0.05]}])
def test_counts_with_other_defaults_do_not_share_a_fit(grid):
    rows = mixed().drop(columns="plan")
    options = {"cv": KFold(2), "cluster": "serial", "stopping": None}
    table = nk.search(rows, "y", grid, learner=CatBoostClassifier(**SMALL), **options).to_frame()
    for point in table.to_dict("records"):
        plain = CatBoostClassifier(**SMALL, **QUIET, **{name: point[name] for name in grid})
        scores = cross_val_score(plain, rows.drop(columns="y"), rows.y, cv=KFold(2), scoring="neg_log_loss")
        assert point["score"] == pytest.approx(-scores.mean())


def test_constraints_take_column_names_and_leave_no_rounds():
    rows, params = mixed("regression"), {"iterations": 20, "monotone_constraints": {"x": -1}}
    model = nk.train(rows, "y", learner="catboost", params=params)
    assert np.diff(model.predict(rows.loc[[0] * 50].assign(x=np.linspace(-3, 3, 50)))).max() <= 0
    with pytest.raises(nk.NbkitError, match="fitted in one go"):
        nk.train(rows, "y", learner="catboost", params=params, validation=0.2, early_stopping=5)


def test_its_own_stopping_is_nbkits():
    own = CatBoostClassifier(
        eta=0.5, early_stopping_rounds=3, eval_metric="AUC", use_best_model=True, **SMALL
    )
    model = nk.train(mixed(), "y", learner=own, validation=0.3)
    assert model.estimator.tree_count_ == model.curves["validation-auc"].idxmax() == len(model.curves) - 3


def test_a_bad_value_is_named():
    with pytest.raises(nk.NbkitError, match="CatBoost could not train: Maximum tree depth"):
        nk.train(mixed(), "y", learner="catboost", params={"depth": 99})


def test_without_the_package_the_error_says_what_to_install(monkeypatch):
    path = nk.train(mixed(), "y", learner="catboost", params={"iterations": 2}).save("model")
    monkeypatch.setitem(sys.modules, "catboost", None)
    for call in (lambda: nk.load_model(path), lambda: nk.train(mixed(), "y", learner="catboost")):
        with pytest.raises(MissingPackageError, match="pip install catboost"):
            call()
