"""LightGBM's native fits, against its own estimators."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import model_selection

import nbkit as nk
from nbkit.learners.base import FitData
from nbkit.models.training.recipe import Recipe, held_out_rows
from nbkit.models.training.task import define_problem
from tests.learners.support import mixed, outputs_of


def squared(actual, predicted):
    return predicted - actual, np.ones(len(actual))


BAGGING = {"subsample": 0.6, "subsample_freq": 1}
SETTINGS = [
    ("binary", {}),
    ("binary", {"class_weight": {"yes": 3, "no": 1}, "max_bin": 9, "min_data_in_leaf": 3}),
    ("binary", {"extra_trees": True, "colsample_bytree": 0.7, **BAGGING}),
    ("binary", {"boosting_type": "rf", **BAGGING}),
    ("binary", {"data_sample_strategy": "goss", "learning_rate": 0.3}),
    ("multiclass", {"class_weight": "balanced"}),
    ("multiclass", {"boosting_type": "dart", "skip_drop": 0}),
    ("regression", {"linear_tree": True}),
    ("regression", {"objective": "quantile", "alpha": 0.8}),
    ("regression", {"objective": squared}),
    ("regression", {"monotone_constraints": [-1, 0, 1], "interaction_constraints": [[0], [1, 2]]}),
    ("regression", {"min_split_gain": 60, "colsample_bytree": 0.34}),  # Some rounds find no split.
]


def fold(kind, rows=400):
    problem, X, y = define_problem(mixed(kind, rows), "y")
    training = Recipe("lightgbm", problem).training_rows(X[100:], y[100:], np.linspace(0.5, 2, rows - 100))
    return problem, FitData(training, {"held out": held_out_rows(training, X[:100], y[:100])})


def started(problem, data, params, **options):
    recipe = Recipe("lightgbm", problem, params, **options)
    recipe.check()
    return recipe.adapter.start(recipe.estimator, problem, data)


@pytest.mark.parametrize(("kind", "params"), SETTINGS)
def test_each_round_is_that_of_the_plain_estimator(kind, params):
    problem, data = fold(kind)
    X, held = (
        rows.prepared.set_axis(list("abc"), axis=1) for rows in (data.training, data.scored["held out"])
    )
    fit, expected = started(problem, data, params), {}
    for rounds in (6, 15):
        plain = (LGBMRegressor if kind == "regression" else LGBMClassifier)(n_estimators=rounds, **params)
        plain.set_params(random_state=0, verbose=-1, n_jobs=1)
        plain.fit(X, problem.decode(data.training.truth), sample_weight=data.training.weights)
        expected[rounds] = outputs_of(plain, held)
        fit.advance(rounds - fit.rounds)
        np.testing.assert_allclose(fit.predictions("held out").outputs, expected[rounds], atol=1e-6)
        if rounds == 6:
            fit.keep()
    for frozen, rounds in ((fit.freeze(6), 6), (fit.freeze(), 15)):
        np.testing.assert_allclose(
            pickle.loads(pickle.dumps(frozen)).outputs(held), expected[rounds], atol=1e-12
        )


def test_fits_on_threads_share_bins_and_grow_their_own_trees():
    problem, shared = fold("binary")
    points = [
        {"min_child_samples": size, "max_bin": bins, **BAGGING} for size in (90, 2, 20) for bins in (9, 63)
    ]

    def text(data, point, seed):
        fit = started(problem, data, point, seed=seed)
        fit.advance(10)
        return fit.freeze().text

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(text, [shared] * 6, points, range(6)))
    assert len(shared.cache["lightgbm"]) == 2
    assert together == [text(fold("binary")[1], point, seed) for seed, point in enumerate(points)]


@pytest.mark.parametrize("params", [{"feature_pre_filter": True}, {"subsample_for_bin": 50}])
def test_bins_that_depend_on_the_leaves_or_the_seed_are_not_shared(params):
    problem, data = fold("binary")
    for size in (140, 2):
        started(problem, data, params | {"min_child_samples": size}, seed=size)
    assert len(data.cache["lightgbm"]) == 2


def test_the_number_of_threads_changes_no_byte(monkeypatch):
    monkeypatch.setattr("nbkit.learners.threads._CELLS_PER_THREAD", 1)
    rows, params = mixed("regression", 5000), {"n_estimators": 10, **BAGGING}
    one, three = (nk.train(rows, "y", learner="lightgbm", params=params, threads=n) for n in (1, 3))
    assert one.save("one").read_bytes() == three.save("three").read_bytes()


def test_constraints_take_column_names():
    rows = mixed("regression").assign(constant=1)[["constant", "plan", "x", "y"]]
    model = nk.train(rows, "y", learner="lightgbm", params={"monotone_constraints": {"x": 1}})
    steps = np.diff(model.predict(pd.DataFrame({"x": np.linspace(-3, 3, 200), "plan": "c[3]"})))
    assert steps.min() >= 0 < steps.max()


def test_other_spellings_give_way_to_params_and_may_ask_to_stop():
    own = LGBMClassifier(num_boost_round=900, min_data_in_leaf=200, early_stopping_rounds=3, metric="auc")
    model = nk.train(mixed(), "y", learner=own, params={"min_data": 5}, validation=0.3)
    assert len(model.curves) == model.best_round + 3 == model.curves["validation-auc"].idxmax() + 3
    assert model.estimator.params["min_data_in_leaf"] == 5
    assert own.get_params()["min_data_in_leaf"] == 200


def test_parameters_in_the_targets_units_follow_its_scale():
    rows, params = mixed("regression"), {"objective": "huber", "n_estimators": 20}
    small, units = rows.assign(y=rows.y / 2**20), {"alpha": 0.9, "reg_alpha": 3}
    usual = nk.train(rows, "y", learner="lightgbm", params=params | units)
    scaled = nk.train(
        small, "y", learner="lightgbm", params=params | {k: v / 2**20 for k, v in units.items()}
    )
    np.testing.assert_allclose(scaled.outputs(rows) * 2**20, usual.outputs(rows), atol=1e-4)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_bins": 9, "max_bin": 9}, "given twice"),
        ({"num_leafs": 9}, "Did you mean"),
        ({"num_leaves": 1}, r"LightGBM refused its parameters.*num_leaves"),
        ({"objective": "poisson"}, "is for regression"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.train(mixed(), "y", learner="lightgbm", params=params)


@pytest.mark.parametrize("more", [{}, {"num_iterations": 3}, BAGGING])
def test_the_drop_in_scores_as_scikit_learn_does(more):
    rows, learner = mixed(), LGBMClassifier(verbose=-1, n_jobs=1, random_state=0, **more)
    ours, theirs = (
        kind(learner, {"n_estimators": [2, 9]}, cv=2, scoring="neg_log_loss").fit(rows[["x"]], rows.y)
        for kind in (nk.GridSearchCV, model_selection.GridSearchCV)
    )
    np.testing.assert_array_equal(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)))
