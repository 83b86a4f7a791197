import numpy as np
import pytest
from sklearn import model_selection as selection
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from xgboost import XGBClassifier

import nbkit as nk
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.plan import plan_search
from nbkit.tuning.sampling.grid import GridSampler
from tests.tuning.support import classes, numbers


def test_nested_scores_equal_cross_val_score_of_grid_search_cv(backend):
    data, grid = classes(), {"max_depth": [1, 4], "n_estimators": [4, 15]}
    X, y, estimator = data.drop(columns="y"), data.y, XGBClassifier(n_jobs=1)
    options = {"learner": estimator, "prepare": False, "stopping": None, "cluster": backend}
    result = nk.search(data, "y", grid, cv=3, nested=2, seeds=(0, 1), **options)
    scores, choices = [], []
    for seed in (0, 1):
        outer, inner = (selection.StratifiedKFold(k, shuffle=True, random_state=seed) for k in (3, 2))
        search = selection.GridSearchCV(estimator, grid, cv=inner, scoring="neg_log_loss")
        peer = selection.cross_validate(search, X, y, cv=outer, scoring="neg_log_loss", return_estimator=True)
        scores += list(-peer["test_score"])
        choices += [fitted.best_params_ for fitted in peer["estimator"]]
    np.testing.assert_allclose(result.outer_folds["score"], scores, atol=1e-6)
    assert result.outer_folds[list(grid)].to_dict("records") == choices
    assert (result.nested_score, result.nested_std) == pytest.approx(
        (np.mean(scores), np.std(scores)), abs=1e-6
    )
    assert result.best_params == nk.search(data, "y", grid, cv=2, seeds=(0, 1), **options).best_params


def test_on_shuffled_labels_the_nested_estimate_is_at_chance_and_the_winners_own_score_is_not():
    nested, own = [], []
    for seed in range(6):
        data = classes(80).assign(y=np.random.default_rng(seed).permutation(80) % 2)
        grid = {"n_neighbors": range(1, 30, 3), "p": [1, 2]}
        options = {
            "learner": KNeighborsClassifier(),
            "metric": "accuracy",
            "prepare": False,
            "cluster": "serial",
        }
        result = nk.search(data, "y", grid, cv=3, nested=2, **options)
        nested.append(result.nested_score)
        own.append(result.best_score)
    # 480 coin flips have a standard error of 0.023.
    assert abs(np.mean(nested) - 0.5) < 0.046
    assert np.mean(own) > np.mean(nested)


def folds_of(data, **options):
    return plan_search(data, "y", GridSampler([{"alpha": 1}]), SearchOptions(learner=Ridge(), **options))[
        0
    ].plan.folds


def test_groups_hold_in_the_inner_folds_and_are_no_feature():
    data = numbers().assign(site=np.arange(200) % 13)
    plan, site = folds_of(data, groups="site", cv=4, nested=3), data["site"].to_numpy()
    assert len(plan.splits) == 3 + 4 * 4
    assert not any(set(site[train]) & set(site[test]) for train, test in plan.splits)
    for outer in plan.outer:
        assert all(
            {*plan.splits[n][0], *plan.splits[n][1]} == set(plan.splits[outer.split][0]) for n in outer.inner
        )
    assert (
        "site" not in nk.search(data, "y", {"alpha": [1]}, learner=Ridge(), groups="site").best_model.features
    )


def test_a_time_series_stays_in_order_inside_too():
    plan = folds_of(numbers(), cv=selection.TimeSeriesSplit(4), nested=2)
    assert len(plan.splits) == 2 + 4 * 3
    assert all(train.max() < test.min() for train, test in plan.splits)


@pytest.mark.parametrize(
    ("stratify", "splitter"), [(True, selection.StratifiedKFold), (False, selection.KFold)]
)
def test_numbered_folds_are_scikit_learns(stratify, splitter):
    data = classes()
    study = plan_search(
        data, "y", GridSampler([{"max_depth": 1}]), SearchOptions(stratify=stratify, seeds=5)
    )[0].plan
    expected = splitter(5, shuffle=True, random_state=5).split(data, data.y)
    assert [test.tolist() for _, test in study.folds.splits] == [test.tolist() for _, test in expected]
