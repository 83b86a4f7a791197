"""Grids with distributions, and with several learners."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

import nbkit as nk
from nbkit.tuning.sampling.sampler import Observation
from nbkit.tuning.sampling.space import Space

QUICK = {"cv": 3, "progress": False}
SPACE = {"max_depth": stats.randint(1, 5), "learning_rate": stats.loguniform(0.01, 0.5), "n_estimators": [40]}


@pytest.fixture(scope="module")
def data():
    return nk.example("diabetes").iloc[:200]


NEW_STYLE = [stats.Normal(mu=5, sigma=2)] if hasattr(stats, "Normal") else []  # Since SciPy 1.15.


@pytest.mark.parametrize(
    "distribution", [stats.loguniform(1e-8, 1), stats.uniform(1000, 0.01), stats.norm(), *NEW_STYLE]
)
def test_random_draws_follow_their_distribution(distribution):
    space = Space([{"x": distribution}], "random", 0)
    assert stats.kstest([space.draw()["x"] for _ in range(150)], distribution.cdf).pvalue > 0.01


@pytest.mark.parametrize("method", ["tpe", "random"])
def test_a_finite_space_gives_each_point_once_and_whole_numbers_as_such(method):
    space = Space([{"depth": stats.randint(2, 5), "kind": ["a", None]}], method, 0)
    points = [(each["depth"], each["kind"]) for each in iter(space.draw, None)]
    assert sorted(points, key=repr) == [(depth, kind) for depth in (2, 3, 4) for kind in ("a", None)]
    assert {type(depth) for depth, _ in points} == {int}


def test_tpe_closes_in_on_the_best_value():
    space, misses = Space([{"x": stats.loguniform(1e-4, 1e4)}], "tpe", 0), []
    for _ in range(50):
        misses.append(abs(np.log10((point := space.draw())["x"]) - 2))
        space.tell(Observation(point, "completed", misses[-1]))
    assert np.median(misses[25:]) < 1  # Of random draws it is 2.


def test_drawn_points_score_as_in_scikit_learn(data):
    grid, folds = {"alpha": stats.loguniform(1e-3, 10)}, KFold(3)
    table = nk.search(
        data, "target", grid, learner=Ridge(), prepare=False, cv=folds, trials=10, stopping=None
    ).to_frame()
    X, y = data.drop(columns="target"), data["target"]
    scoring = {"cv": folds, "scoring": "neg_root_mean_squared_error"}
    expected = [-cross_val_score(Ridge(alpha), X, y, **scoring).mean() for alpha in table["alpha"]]
    assert len(table) == 10 and table["score"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("stopping", ["auto", "median"])
def test_the_table_is_the_same_on_any_engines_and_points_are_stopped(data, stopping, local_cluster):
    first, second = (
        nk.search(data, "target", SPACE, trials=18, stopping=stopping, cluster=each, resume=False, **QUICK)
        for each in ("serial", local_cluster)
    )
    pd.testing.assert_frame_equal(first.to_frame(), second.to_frame())
    assert first.statuses["stopped"] and len(first.points) == 18
    assert len(first.plot(x="learning_rate").get_xticks()) == 6


def test_each_learner_gets_the_parameters_that_it_has_and_races_only_itself(data):
    grid = {"alpha": [1, 1e5], "max_depth": [1, 2], "n_estimators": [1]}
    result = nk.search(data, "target", grid, learner=["linear", "forest"], **QUICK)
    table = result.to_frame()
    assert table["learner"].tolist() == ["linear"] * 2 + ["forest"] * 2
    assert table["alpha"].notna().tolist() == table["max_depth"].isna().tolist() == [True, True, False, False]
    assert set(table.query("status == 'completed'")["learner"]) == {"linear", "forest"}
    assert result.best_params == {"learner": "linear", "alpha": 1} and result.best_model.learner == "linear"
    with pytest.raises(nk.NbkitError, match="Did you mean 'alpha'"):
        nk.search(data, "target", {"alpah": [1]}, learner=["linear", "forest"])


def test_a_grid_may_have_an_entry_for_each_learner(data):
    grid = {"Ridge": {"alpha": [1, 2]}, "splines": {"knots": [3]}}
    table = nk.search(data, "target", grid, learner=[Ridge(), Ridge(5), "splines"], **QUICK).to_frame()
    assert table["learner"].tolist() == ["Ridge", "Ridge", "Ridge 2", "splines"]


def test_auto_rounds_show_as_the_number_that_the_model_has(data):
    result = nk.search(data, "target", {"n_estimators": ["auto"], "learning_rate": [0.03, 0.3]}, **QUICK)
    slow, fast = result.to_frame()["n_estimators"]
    assert 5 * fast < slow < 20 * fast
    assert result.best_model.estimator.num_boosted_rounds() == result.best_params["n_estimators"]


@pytest.mark.parametrize(
    "values, message", [(stats.loguniform, "lacks its arguments"), (stats.uniform(0, -1), "no numbers")]
)
def test_a_distribution_that_gives_nothing_is_refused(data, values, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.search(data, "target", {"learning_rate": values})


def test_an_experiment_draws_too(data):
    result = nk.experiment(
        {"d": (data, "target")}, {"alpha": stats.uniform(1, 9)}, learner="linear", trials=3, cv=2
    )
    assert len(result["d"].points) == 3
