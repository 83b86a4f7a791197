"""A pipeline's unchanged first steps are fitted once a fold, with the scores of fitting each pipeline whole."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import model_selection as selection
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler, TargetEncoder
from sklearn.random_projection import GaussianRandomProjection
from xgboost import XGBClassifier

import nbkit as nk
from nbkit.learners.seeding import seed_unseeded
from nbkit.tuning.execution.cache import FoldCache
from nbkit.tuning.execution.messages import FitId, Piece
from nbkit.tuning.sklearn.fitter import ArrayFitter
from tests.tuning.support import classes, numbers

DATA = classes(120)
X, Y = DATA.drop(columns="y"), DATA["y"]
FOLDS = selection.KFold(3, shuffle=True, random_state=0)
STRENGTHS = {"last__C": [0.01, 0.1, 1, 10]}
WEIGHTS = np.linspace(0.1, 3, len(Y))
KINDS = X.assign(a=X.a.round().astype(str))


class Counting(TransformerMixin, BaseEstimator):
    """Centres the columns, and lists its calls."""

    calls = []  # noqa: RUF012

    def fit(self, X, y=None, sample_weight=None):
        self.calls.append("fit")
        self.centre_ = np.average(X, axis=0, weights=sample_weight)
        return self

    def transform(self, X):
        self.calls.append("transform")
        return X - self.centre_


class Doubling(TransformerMixin, BaseEstimator):
    """Changes the frame that it is given, as hand-written steps often do."""

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        X["a"] = X["a"] * 2 + 1
        return X[["a", "b", "c"]]


class Locked(Counting):
    def fit(self, X, y=None):
        self.lock_ = threading.Lock()
        return super().fit(X)


class Noisy(Counting):
    def transform(self, X):
        return X + sklearn.utils.check_random_state(None).normal(size=X.shape)


class Halving(Pipeline):
    """Fits on other rows than it is given, as a pipeline that resamples does."""

    def fit(self, X, y):
        return super().fit(X[::2], y[::2])


def pipeline(*first, last=None, kind=Pipeline, **options):
    steps = [(f"s{place}", step) for place, step in enumerate(first)]
    return kind([*steps, ("last", LogisticRegression() if last is None else last)], **options)


def meddling(model, X, y):
    """Looks into the first step, and spoils it for whoever comes next."""
    score = model.score(X, y) + model[0].centre_[0] + model.score(X[:9] * 2, y[:9])
    model[0].centre_ += 1
    return score


def scores(search):
    return pd.DataFrame(
        {key: values for key, values in search.cv_results_.items() if key.startswith("split")}
    )


def assert_equal_scores(estimator, grid, options=None, rows=X, **params):
    """Return how often `Counting` was fitted by the drop-in, and how often it transformed."""
    options = {"cv": FOLDS, "scoring": "neg_log_loss", "refit": False, **(options or {})}
    theirs = selection.GridSearchCV(estimator, grid, **options).fit(rows, Y, **params)
    Counting.calls.clear()
    ours = nk.GridSearchCV(estimator, grid, **options).fit(rows, Y, **params)
    pd.testing.assert_frame_equal(scores(ours), scores(theirs), check_exact=True)
    assert scores(ours).notna().any(axis=None)
    return Counting.calls.count("fit"), Counting.calls.count("transform")


def searched(estimator, grid, metric="neg_log_loss", data=DATA, **options):
    Counting.calls.clear()
    options |= {"learner": estimator, "metric": metric, "cv": FOLDS, "stopping": None, "cluster": "serial"}
    return nk.search(data, "y", grid, progress=False, **options).to_frame()["score"]


SEVERAL = {"scoring": ["accuracy", "roc_auc"]}
TRAIN = {"return_train_score": True}
ENCODER = TargetEncoder(cv=3)
seed_unseeded(ENCODER, 0)  # How it takes a seed depends on scikit-learn's version.
# A pipeline, a grid, and how often `Counting` is fitted on three folds.
CASES = {
    "plain": (pipeline(Counting(), PCA(3)), STRENGTHS, 3),
    "two steps vary": (pipeline(Counting(), SelectKBest(), Counting()), STRENGTHS | {"s1__k": [2, 4]}, 3 + 6),
    "the first step varies": (pipeline(SelectKBest(), Counting()), {"s0__k": [2, 4]}, 6),
    "swapped steps": (
        pipeline("passthrough", Counting(), None),
        STRENGTHS | {"s0": ["passthrough", StandardScaler(), MinMaxScaler()]},
        9,
    ),
    "swapped last step": (
        pipeline(Counting()),
        [STRENGTHS, {"last": [RandomForestClassifier(random_state=0)], "last__n_estimators": [2, 5]}],
        3,
    ),
    "booster": (
        pipeline(Counting(), last=XGBClassifier(n_jobs=1)),
        {"last__n_estimators": [2, 5], "last__max_depth": [1, 3]},
        3,
    ),
    "later step in place": (
        pipeline(Counting(), PCA(copy=False, whiten=True), StandardScaler(copy=False)),
        STRENGTHS | {"s1__n_components": [2, 6]},
        3,
    ),
    "first step in place": (pipeline(Doubling(), Counting()), STRENGTHS, 3),
    "frames": (pipeline(PCA(4).set_output(transform="pandas"), Counting()), STRENGTHS, 3),
    "memory": (pipeline(Counting(), PCA(3), memory="kept"), STRENGTHS | {"s1__n_components": [2, 3]}, None),
    "subclass": (pipeline(Counting(), kind=Halving), STRENGTHS, 12),
    "cannot be copied": (pipeline(Locked()), STRENGTHS, 3 + 12),
}


@pytest.mark.parametrize("case", CASES)
def test_both_searches_fit_them_once_and_score_as_scikit_learn(case):
    estimator, grid, fits = CASES[case]
    assert fits in (assert_equal_scores(estimator, grid)[0], None)
    ours = searched(estimator, grid)
    assert fits in (Counting.calls.count("fit"), None)
    theirs = selection.GridSearchCV(estimator, grid, cv=FOLDS, scoring="neg_log_loss", refit=False).fit(X, Y)
    np.testing.assert_allclose(
        ours, theirs.cv_results_["mean_test_score"], rtol=1e-6 if case == "booster" else 1e-12
    )


@pytest.mark.parametrize("options", [SEVERAL, TRAIN], ids=["several", "train"])
@pytest.mark.parametrize(
    "case", ["plain", "two steps vary", "booster", "later step in place", "first step in place"]
)
def test_rows_that_are_used_twice_are_scored_as_in_scikit_learn(case, options):
    assert_equal_scores(*CASES[case][:2], options)


@pytest.mark.parametrize("options", [{}, SEVERAL, TRAIN], ids=["one", "several", "train"])
def test_steps_may_write_into_their_rows(options):
    last = RidgeClassifier(copy_X=False)
    for first in (StandardScaler(), StandardScaler(copy=False)):
        options = {"scoring": "roc_auc", **options}
        assert_equal_scores(pipeline(first, last=last), {"last__alpha": [1, 90]}, options, X.to_numpy() + 3)


def test_a_forests_counts_each_get_the_training_rows_as_the_fit_left_them():
    estimator = pipeline(Doubling(), last=RandomForestClassifier(random_state=0))
    assert_equal_scores(estimator, {"last__n_estimators": [2, 3, 5]}, TRAIN)


def test_each_set_of_rows_is_transformed_once_a_fold():
    assert assert_equal_scores(pipeline(Counting()), STRENGTHS, SEVERAL) == (3, 6)
    assert assert_equal_scores(pipeline(Counting()), STRENGTHS, TRAIN) == (3, 9)
    searched(pipeline(Counting()), STRENGTHS, ["accuracy", get_scorer("f1"), "auc"])
    assert Counting.calls.count("transform") == 6


def test_training_rows_get_fit_transform_and_scored_rows_transform():
    encode = make_column_transformer((ENCODER, ["a"]), remainder="passthrough")
    assert assert_equal_scores(pipeline(encode, Counting()), STRENGTHS, TRAIN, KINDS)[0] == 3


def test_text_gives_sparse_rows():
    words = [" ".join(f"{name}{value:.0f}" for name, value in row.items()) for _, row in X.iterrows()]
    assert_equal_scores(pipeline(TfidfVectorizer()), STRENGTHS, TRAIN, words)


@pytest.mark.filterwarnings("ignore")
def test_steps_fail_as_they_do_in_a_whole_pipeline():
    rare = X.assign(a=["rare"] + ["usual"] * 119)[["a"]]
    assert_equal_scores(pipeline(OneHotEncoder()), STRENGTHS, {"error_score": -7}, rare)
    assert_equal_scores(pipeline(PCA()), STRENGTHS | {"s0__n_components": [2, 99]}, {"error_score": -7})


def test_fit_parameters_reach_their_steps():
    weights = {"s0__sample_weight": WEIGHTS, "last__sample_weight": WEIGHTS[::-1]}
    assert assert_equal_scores(pipeline(Counting()), STRENGTHS, **weights)[0] == 3
    with sklearn.config_context(enable_metadata_routing=True):
        first = Counting().set_fit_request(sample_weight=True)
        estimator = pipeline(first, last=LogisticRegression().set_fit_request(sample_weight=False))
        scoring = {"scoring": get_scorer("neg_log_loss").set_score_request(sample_weight=True)}
        assert_equal_scores(estimator, STRENGTHS, scoring, sample_weight=WEIGHTS)
        assert assert_equal_scores(estimator, STRENGTHS, {"scoring": None})[0] == 3


def test_a_searchs_weights_reach_the_last_step():
    estimator = pipeline(Counting())
    shared = searched(estimator, STRENGTHS, sample_weight=WEIGHTS)
    assert Counting.calls.count("fit") == 3
    assert shared.equals(searched(estimator.set_params(verbose=True), STRENGTHS, sample_weight=WEIGHTS))
    assert Counting.calls.count("fit") == 12


def test_a_scorer_gets_a_whole_pipeline_of_its_own():
    assert assert_equal_scores(pipeline(Counting()), STRENGTHS, {"scoring": meddling})[0] == 3
    theirs = selection.GridSearchCV(pipeline(Counting()), STRENGTHS, cv=FOLDS, scoring=meddling).fit(X, Y)
    ours = searched(pipeline(Counting()), STRENGTHS, meddling)
    np.testing.assert_allclose(ours, theirs.cv_results_["mean_test_score"], rtol=1e-12)


@pytest.mark.parametrize("step", [GaussianRandomProjection(3), TargetEncoder(), Noisy()], ids=str)
def test_an_unseeded_step_draws_anew_for_each_candidate(step):
    grid = {"last__max_iter": [200, 300, 400]}
    search = nk.GridSearchCV(pipeline(step), grid, cv=FOLDS, scoring="neg_log_loss").fit(X.round(), Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 3


def test_steps_are_not_shared_between_targets_on_other_scales():
    data = numbers().assign(y=lambda rows: rows.y + 1e7)
    estimator = pipeline(Counting(), last=Ridge())
    lasts = [Ridge(), RandomForestRegressor(3, random_state=0)]
    alone = [searched(estimator, {"last": [last]}, "rmse", data)[0] for last in lasts]
    assert searched(estimator, {"last": lasts}, "rmse", data, resume=False).tolist() == alone


def test_the_cache_is_told_their_size_and_what_it_drops_is_fitted_again(monkeypatch):
    sizes = []

    def keep_nothing(self, key, make):
        value, cells = make()
        sizes.append(cells)
        return value

    monkeypatch.setattr(FoldCache, "get", keep_nothing)
    assert assert_equal_scores(pipeline(KNNImputer(), Counting()), STRENGTHS)[0] == 12
    assert min(sizes) > X.size * 5 / 3  # The imputer keeps the training rows too.


def test_threads_may_share_a_fitter():
    estimator, strengths = pipeline(Counting(), PCA(copy=False)), np.logspace(-3, 1, 12)
    splits, scorer = list(FOLDS.split(X)), get_scorer("neg_log_loss")
    fitter = ArrayFitter(estimator, X, Y, splits, scorer, True, "raise", False, {}, {})

    def score(strength):
        piece = Piece(FitId(0, 0, 0), 0, {"last__C": strength}, None, (1,), 1)
        return next(fitter.steps(piece, 1)[0])[1][0]

    with ThreadPoolExecutor(4) as threads:
        ours = list(threads.map(score, strengths))
    theirs = selection.GridSearchCV(estimator, {"last__C": strengths}, cv=FOLDS, scoring=scorer).fit(X, Y)
    assert ours == theirs.cv_results_["split0_test_score"].tolist()
