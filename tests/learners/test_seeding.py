"""A user's estimator repeats, wherever in it the random numbers are drawn."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import TargetEncoder

import nbkit as nk
from nbkit.learners.seeding import seed_unseeded

RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(RANDOM.integers(6, size=(120, 12)).astype(float)).add_prefix("x")
CLASSES, VALUES = RANDOM.integers(2, size=120), RANDOM.normal(size=120)
INNER = GridSearchCV(
    Pipeline([("last", LogisticRegression())]), {"last": [ExtraTreesClassifier(3, max_depth=2)]}, cv=2
)
CASES = {
    "target encoder": (make_pipeline(TargetEncoder(), LogisticRegression()), CLASSES),
    "target encoder of values": (make_pipeline(TargetEncoder(cv=3), Ridge()), VALUES),
    "function": (make_pipeline(SelectKBest(mutual_info_classif, k=4), LogisticRegression()), CLASSES),
    "partial": (
        make_pipeline(SelectKBest(partial(mutual_info_classif, n_neighbors=2), k=4), LogisticRegression()),
        CLASSES,
    ),
    "inner grid": (INNER, CLASSES),
}


@pytest.mark.parametrize("case", CASES)
def test_the_seed_decides_the_fit(case):
    learner, y = CASES[case]
    before = repr(learner)
    with warnings.catch_warnings(action="error", category=FutureWarning):
        first, again, other = (nk.train(ROWS, y, learner=learner, seed=seed) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.outputs(ROWS), again.outputs(ROWS))
    assert not np.array_equal(first.outputs(ROWS), other.outputs(ROWS))
    assert repr(learner) == before


def test_a_seeded_target_encoder_opens_without_trust(tmp_path):
    model = nk.train(ROWS, CLASSES, learner=CASES["target encoder"][0])
    opened = nk.load_model(model.save(tmp_path / "encoded.nbkit"))
    np.testing.assert_array_equal(opened.outputs(ROWS), model.outputs(ROWS))


def test_a_given_seed_and_a_frozen_estimator_stay_as_they_are():
    function, fitted = partial(mutual_info_classif, random_state=7), LogisticRegression().fit(ROWS, CLASSES)
    steps = make_pipeline(SelectKBest(function), FrozenEstimator(fitted))
    seed_unseeded(steps, 1)
    assert steps[0].score_func is function
    assert fitted.random_state is None
