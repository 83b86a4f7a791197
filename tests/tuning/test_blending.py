"""Out-of-fold predictions and blends of any search."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import nbkit as nk
from nbkit.tuning.blending.weights import blend_weights, of_classes, of_means


def test_out_of_fold_predictions_are_scikit_learns():
    data, folds = nk.example("diabetes").sample(150, random_state=0), KFold(3, shuffle=True, random_state=1)
    result = nk.search(data, "target", {"max_depth": [1, 2], "n_estimators": [5, 20]}, cv=folds)
    expected = cross_val_predict(
        XGBRegressor(**result.best_params), data.drop(columns="target"), data["target"], cv=folds
    )
    found = result.oof_predictions()
    assert found.index.equals(data.index) and found.tolist() == pytest.approx(expected, rel=1e-6)


def test_out_of_fold_probabilities_of_a_pipeline_are_scikit_learns():
    data, folds = nk.example("iris"), KFold(3, shuffle=True, random_state=1)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    result = nk.search(data, "target", {"logisticregression__C": [0.1, 10]}, learner=pipeline, cv=folds)
    pipeline.set_params(**result.best_params)
    expected = cross_val_predict(
        pipeline, data.drop(columns="target"), data["target"], cv=folds, method="predict_proba"
    )
    np.testing.assert_allclose(result.oof_predictions(), expected, atol=1e-9)


def test_a_blend_of_a_pipeline_and_a_prepared_learner_is_stored_whole(tmp_path):
    data = nk.example("diabetes").iloc[:150]
    learners = [make_pipeline(StandardScaler(), XGBRegressor(n_estimators=20, max_depth=1)), "linear"]
    grid = {"linear": {"prepare__impute": [SimpleImputer()]}}
    blend = nk.search(data, "target", grid, learner=learners, cv=3).ensemble()
    assert sorted(blend.members["learner"]) == ["Pipeline", "linear"]
    rows = data.iloc[:5, ::-1]
    assert nk.load_model(blend.save(tmp_path / "blend.nbkit")).predict(rows).equals(blend.predict(rows))


@pytest.mark.parametrize("seed", range(3))
def test_on_many_rows_the_weights_are_those_of_least_loss(seed):
    random = np.random.default_rng(seed)
    errors, weights = (
        random.normal(size=(50_000, 3)) * [1, 1.5, 2] + random.normal(size=(50_000, 1)),
        random.random(50_000),
    )
    inverse = np.linalg.inv((errors * weights[:, None]).T @ errors).sum(axis=0)
    np.testing.assert_allclose(
        blend_weights(errors, of_means, weights, 6), inverse / inverse.sum(), atol=1e-3
    )
    chances = random.beta([2, 3], [1, 2], size=(50_000, 2))
    best = minimize(lambda w: -np.log(chances @ [w[0], 1 - w[0]]).mean(), [0.5], bounds=[(0, 1)]).x[0]
    assert blend_weights(chances, of_classes, None, 6)[0] == pytest.approx(best, abs=2e-3)


def test_few_rows_draw_the_weights_towards_equal_and_useless_members_go():
    errors = np.random.default_rng(0).normal(size=(5000, 4)) * [1, 2, 2.1, 50]
    assert (
        blend_weights(errors[:8, :2], of_means, None, 6)[0]
        < blend_weights(errors[:, :2], of_means, None, 6)[0]
    )
    assert (blend_weights(errors, of_means, None, 6) > 0).tolist() == [True, True, True, False]
    assert (blend_weights(errors, of_means, None, 2) > 0).tolist() == [True, True, False, False]
    assert blend_weights(np.zeros((9, 2)), of_means, None, 6).tolist() == [0.5, 0.5]


def test_clusters_cannot_be_blended():
    result = nk.search(
        nk.example("iris").drop(columns="target"), None, {"n_clusters": [2]}, learner="kmeans", cv=2
    )
    with pytest.raises(nk.NbkitError, match="clusters"):
        result.ensemble()
