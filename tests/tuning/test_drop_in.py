import os
import pickle
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn import model_selection as selection
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import make_scorer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KernelDensity
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator
from xgboost import XGBClassifier, XGBRegressor

import nbkit as nk
from nbkit.learners.registry import UserEstimator
from nbkit.tuning.sklearn import grid_search
from tests.tuning.support import Probe, classes, fits_in, numbers

DATA = classes(150)
X, Y = DATA.drop(columns="y"), DATA["y"]
TREES = {"max_depth": [2, 3], "n_estimators": [2, 7]}
XGB = XGBClassifier(n_jobs=1)
FOREST = RandomForestClassifier(random_state=0)
WEIGHTS = np.linspace(0.1, 2, len(Y))


def both_scores(model, X, y):
    return {"hits": (model.predict(X) == y).mean(), "trees": len(model.estimators_)}


CASES = {
    "xgboost": (XGB, TREES, {"scoring": "neg_log_loss", "return_train_score": True}, {}),
    "subsampling": (
        XGB,
        TREES | {"subsample": [0.6], "colsample_bytree": [0.5]},
        {"scoring": "neg_log_loss"},
        {},
    ),
    "many classes": (
        XGB,
        {"n_estimators": [1, 2, 9]},
        {"scoring": ["neg_log_loss", "accuracy"], "refit": False},
        {"y": np.arange(150) % 3},
    ),
    "regression": (XGBRegressor(n_jobs=1, objective="count:poisson", num_parallel_tree=2), TREES, {}, {}),
    "categories": (
        XGBClassifier(n_jobs=1, enable_categorical=True),
        TREES,
        {"scoring": "neg_log_loss"},
        {"X": X.assign(a=X.a.round().astype(str).astype("category"))},
    ),
    "eval set": (
        XGBClassifier(n_jobs=1, early_stopping_rounds=1),
        TREES,
        {},
        {"eval_set": [(X, Y)], "verbose": False},
    ),
    "forest": (
        FOREST,
        TREES,
        {"scoring": ["accuracy", "roc_auc"], "refit": "roc_auc"},
        {"sample_weight": WEIGHTS},
    ),
    "scorer sees the model": (FOREST, TREES, {"scoring": both_scores, "refit": "hits"}, {}),
    "svm": (make_pipeline(StandardScaler(), SVC()), {"svc__C": [0.1, 1], "svc__gamma": ["scale", 1]}, {}, {}),
    "swapped last step": (
        Pipeline([("scale", StandardScaler()), ("last", XGB)]),
        [
            {
                "last": [XGB, GradientBoostingClassifier(subsample=0.5, random_state=0)],
                "last__n_estimators": [2, 5],
            },
            {"last": [LogisticRegression()], "scale": ["passthrough"]},
        ],
        {"scoring": "neg_log_loss"},
        {},
    ),
    "sparse": (
        LogisticRegression(),
        {"C": [0.1, 1]},
        {"refit": lambda results: 0},
        {"X": sparse.csr_array(X)},
    ),
    "groups": (SVC(), [{}, {"C": [9]}], {"cv": selection.GroupKFold(3)}, {"groups": np.arange(150) % 5}),
    "kernel": (SVC(kernel="precomputed"), {"C": [0.1, 1]}, {}, {"X": X.to_numpy() @ X.to_numpy().T}),
    "no target": (KernelDensity(), {"bandwidth": [1, 2]}, {"refit": False}, {"y": None}),
    "failures": (
        FOREST,
        {"max_depth": [-1, 2], "n_estimators": [0, 2, 4]},
        {"scoring": ["f1"], "refit": "f1"},
        {},
    ),
    "error score": (SVC(), {"C": [-1, 1]}, {"error_score": 0.25, "return_train_score": True}, {}),
}


@pytest.mark.parametrize("where", ["serial", "engines"])
@pytest.mark.parametrize("case", CASES)
def test_results_equal_scikit_learns(case, where, request):
    estimator, grid, options, arguments = CASES[case]
    options, arguments = {"cv": 3, **options}, {"X": X, "y": Y, **arguments}
    cluster = request.getfixturevalue("local_cluster") if where == "engines" else None
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ours = nk.GridSearchCV(estimator, grid, cluster=cluster, **options).fit(**arguments)
        assert any(each.category is FitFailedWarning for each in caught) == (
            case in ("failures", "error score")
        )
        theirs = selection.GridSearchCV(estimator, grid, **options).fit(**arguments)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for key, expected in theirs.cv_results_.items():
        if key.startswith("param"):
            assert repr(ours.cv_results_[key]) == repr(expected)
        elif not key.endswith("_time"):
            np.testing.assert_array_equal(ours.cv_results_[key], expected, err_msg=key, strict=True)
    fitted = {name for name in vars(theirs) if name.endswith("_")}
    assert {name for name in vars(ours) if name.endswith("_")} == fitted
    for name in fitted & {"best_index_", "best_score_", "best_params_", "n_splits_", "multimetric_"}:
        assert getattr(ours, name) == getattr(theirs, name)
    if ours.refit:
        np.testing.assert_array_equal(ours.predict(arguments["X"]), theirs.predict(arguments["X"]))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("estimator", "grid"), [(Ridge(), {"alpha": [1, 2]}), (GaussianNB(), {"var_smoothing": [1e-9, 1e-3]})]
)
def test_it_passes_every_estimator_check_that_scikit_learns_own_does(estimator, grid):
    def failures(kind):
        results = check_estimator(kind(estimator, grid, cv=2, error_score="raise"), on_fail=None)
        assert len(results) > 40
        return {each["check_name"] for each in results if each["status"] == "failed"}

    assert failures(nk.GridSearchCV) == failures(selection.GridSearchCV)


def test_it_passes_scikit_learns_own_tests_of_its_class(tmp_path):
    library = Path(sklearn.__file__).parent
    (tmp_path / "pytest.ini").touch()
    command = [sys.executable, "-B", "-m", "pytest", "-q", "-c", "pytest.ini", f"--confcutdir={library}"]
    command += [
        "-p",
        "tests.tuning.swap_plugin",
        "--import-mode=importlib",
        "--tb=short",
        "--disable-warnings",
    ]
    command += [str(library / "model_selection" / "tests" / "test_search.py")]
    settings = {"PYTHONPATH": str(Path(__file__).parents[2]), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    run = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert int(re.findall(r"(\d+) passed", run.stdout)[-1]) > 70


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("verbose", "options"),
    [
        *[(level, {}) for level in (0, 1, 2, 3, 10)],
        (3, {"return_train_score": True}),
        (3, {"scoring": ["f1", "accuracy"]}),
        (10, {"scoring": ["f1", "accuracy"], "return_train_score": True}),
    ],
)
def test_it_prints_scikit_learns_lines(verbose, options, capsys, local_cluster):
    grid = [{}, {"n_estimators": [1, 2], "max_depth": [-1, 2]}]

    def lines(kind, **own):
        kind(
            clone(FOREST).set_params(n_estimators=3),
            grid,
            cv=2,
            refit=False,
            verbose=verbose,
            **options,
            **own,
        ).fit(X, Y)
        return sorted(re.sub(r"time=.*", "time=", line) for line in capsys.readouterr().out.splitlines())

    expected = lines(selection.GridSearchCV)
    assert lines(nk.GridSearchCV) == lines(nk.GridSearchCV, cluster=local_cluster) == expected


@pytest.mark.parametrize("own", [{"stopping": "auto"}, {"cluster": 2}, {"timeout": 5}], ids=str)
def test_callbacks_are_refused_where_they_could_not_follow_every_fit(own):
    class Silent(pytest.importorskip("sklearn.callback", reason="needs scikit-learn 1.9").FitCallback):
        def setup(self, estimator, context):
            pass

        teardown = on_fit_task_begin = on_fit_task_end = setup

    search = nk.GridSearchCV(SVC(), {"C": [1]}, **own).set_callbacks(Silent())
    with pytest.raises(nk.NbkitError, match=f"has no {next(iter(own))}="):
        search.fit(X, Y)


@pytest.mark.parametrize(
    ("options", "rows", "expected"),
    [
        ({}, X, (900, None, True)),
        ({"scoring": ["f1", "roc_auc"], "refit": False, "timeout": 90}, X.to_numpy(), (900, 90, True)),
        ({"scoring": both_scores, "refit": False}, sparse.eye_array(150).tocsr(), (150, None, False)),
        ({"scoring": make_scorer(lambda actual, predicted: 1.0)}, X, (900, None, False)),
        ({"param_grid": {"max_depth": [3, 1]}}, X, (900, None, False)),
    ],
)
def test_the_plan_has_the_cells_the_timeout_and_whether_threads_will_do(options, rows, expected, monkeypatch):
    plans, runner = [], grid_search.Runner
    monkeypatch.setattr(UserEstimator, "frees_gil", lambda self, estimator: estimator.max_depth < 3)
    monkeypatch.setattr(
        grid_search,
        "Runner",
        lambda searches, where: plans.append(searches[0].plan) or runner(searches, "serial"),
    )
    nk.GridSearchCV(RandomForestClassifier(2), **{"param_grid": {"max_depth": [1, 2]}, **options}).fit(
        rows, Y
    )
    assert [(plan.cells, plan.timeout, plan.frees_gil) for plan in plans] == [expected]


@pytest.mark.parametrize("timeout", [0, -1, "5", True, np.nan])
def test_a_timeout_must_be_seconds(timeout):
    with pytest.raises(nk.NbkitError, match="timeout must be the seconds"):
        nk.GridSearchCV(SVC(), {"C": [1]}, timeout=timeout).fit(X, Y)


def test_a_pipelines_trees_are_fitted_once_per_fold(monkeypatch):
    sizes, fit = [], RandomForestClassifier.fit
    monkeypatch.setattr(
        RandomForestClassifier, "fit", lambda self, *a: (sizes.append(self.n_estimators), fit(self, *a))[1]
    )
    pipeline = Pipeline([("scale", StandardScaler()), ("forest", FOREST)])
    nk.GridSearchCV(pipeline, {"forest__n_estimators": [2, 4, 6]}, cv=3, refit=False).fit(X, Y)
    assert sizes == [6, 6, 6]


def test_it_clones_pickles_nests_and_leaves_no_journal(tmp_path, local_cluster):
    ours, theirs = (kind(SVC(), {"C": [0.1, 1]}, cv=2) for kind in (nk.GridSearchCV, selection.GridSearchCV))
    np.testing.assert_array_equal(
        selection.cross_val_score(ours, X, Y), selection.cross_val_score(theirs, X, Y)
    )
    assert pickle.loads(pickle.dumps(ours.fit(X, Y))).score(X, Y) == theirs.fit(X, Y).score(X, Y)
    on_engines = clone(ours.set_params(cluster=local_cluster))
    assert on_engines.cluster is local_cluster
    assert pickle.loads(pickle.dumps(on_engines.fit(X, Y))).best_params_ == theirs.best_params_
    assert list(tmp_path.iterdir()) == []


def test_n_jobs_fits_on_engines_and_error_score_raise_raises_the_error_itself():
    data = numbers()
    with pytest.raises(ArithmeticError, match="(?s)it went wrong.*On the engine"):
        nk.GridSearchCV(Probe(), {"trouble": ["raise"]}, n_jobs=2, error_score="raise").fit(data, data.y)
    nk.stop_shared_engines()


def test_stopped_candidates_have_gaps_and_rank_last():
    data = numbers()
    search = nk.GridSearchCV(Probe(log="log"), {"offset": [-9.0, 0.0, 9.0]}, stopping="auto").fit(
        data, data.y
    )
    assert search.cv_results_["rank_test_score"].tolist() == [2, 1, 2]
    assert np.isnan(search.cv_results_["split2_test_score"]).tolist() == [True, False, True]
    assert fits_in("log").count(9) == 2
