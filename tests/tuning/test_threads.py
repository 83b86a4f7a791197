"""The default back end's threads: who gets them, what they share, and that they change no result."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info, threadpool_limits
from xgboost import XGBClassifier

import nbkit as nk
from nbkit.backends import sessions
from nbkit.learners.registry import LEARNERS
from nbkit.learners.xgboost import matrices
from nbkit.models.training.recipe import Recipe
from nbkit.process import resources
from nbkit.tuning.execution import cache
from nbkit.tuning.execution.cache import FoldCache
from tests.support import descendants
from tests.tuning.support import SUBSAMPLED_GRID, classes


@pytest.fixture(autouse=True)
def _four_cores(monkeypatch):
    for module in (resources, sessions):
        monkeypatch.setattr(module, "usable_cores", lambda: 4)


def finished(grid, data=None, **options):
    run = nk.start_search(classes() if data is None else data, "y", grid, cv=3, resume=False, **options)
    run.result()
    return run


@pytest.mark.parametrize("stopping", ["auto", None])
@pytest.mark.parametrize(
    ("learner", "grid"),
    [
        ("xgboost", SUBSAMPLED_GRID | {"colsample_bynode": [0.6], "max_bin": [16, 256]}),
        ("forest", {"max_depth": [1, 3, None], "n_estimators": [5, 12]}),
        ("svm", {"C": [0.01, 1, 10]}),
    ],
)
def test_threads_give_the_serial_table_and_start_no_process(learner, grid, stopping):
    data, before = classes(1500), descendants()
    data = data.assign(a=data["a"].mask(data["b"] > 1), kind=pd.cut(data["c"], 9).astype(str))
    threads = finished(grid, data, learner=learner, stopping=stopping)
    serial = finished(grid, data, learner=learner, stopping=stopping, cluster="serial")
    assert (threads.progress.engines, serial.progress.engines) == (4, 1)
    assert descendants() <= before
    pd.testing.assert_frame_equal(threads.to_frame(), serial.to_frame(), check_exact=True)


@pytest.mark.parametrize("learner", ["xgboost", "forest"])
@pytest.mark.parametrize("has_text", [False, True])
def test_folds_kept_in_32_bits_change_no_score(learner, has_text, monkeypatch):
    data = classes().assign(**{"kind": lambda rows: (rows["c"] // 1).astype(str) + "th"} if has_text else {})
    options = {"grid": {"n_estimators": [10]}, "data": data, "learner": learner}
    monkeypatch.setattr("nbkit.models.training.slim._CELLS_AT_ONCE", 500)
    slim = finished(**options).to_frame()
    monkeypatch.setattr(LEARNERS[learner], "reads_32_bits", lambda estimator: False)
    pd.testing.assert_frame_equal(slim, finished(**options).to_frame(), check_exact=True)


class OwnForest(RandomForestClassifier):
    pass


def own_gradients(truth, margins):
    return margins - truth, margins * 0 + 1


@pytest.mark.parametrize(
    ("options", "grid", "threads"),
    [
        ({"learner": XGBClassifier(n_estimators=3)}, {}, 4),
        ({"learner": ExtraTreesClassifier(3)}, {}, 4),
        ({"learner": DecisionTreeClassifier()}, {}, 4),
        ({"cluster": sessions.SharedEngines(3)}, {}, 3),
        ({"learner": OwnForest(3)}, {}, 1),
        ({"learner": XGBClassifier(n_estimators=3, objective=own_gradients)}, {}, 1),
        ({}, {"tree_method": ["hist", "approx"]}, 1),
        ({"metric": lambda model, X, y: 0.0}, {}, 1),
        ({"prepare": {"impute": SimpleImputer()}}, {}, 1),
        ({}, {"prepare__impute": ["mean", SimpleImputer()]}, 1),
    ],
)
def test_only_what_is_safe_runs_on_several_threads(options, grid, threads, monkeypatch):
    nk.stop_shared_engines()
    monkeypatch.setattr(sessions, "WORTH_STARTING_SECONDS", 1e9)
    assert finished({"max_depth": [1]} | grid, **options).progress.engines == threads


@pytest.mark.parametrize(
    ("steps", "threads"),
    [
        ([StandardScaler(), SVC()], 4),
        ([StandardScaler(), SVC(kernel=lambda a, b: a @ b.T)], 1),
        ([FunctionTransformer(abs), SVC()], 1),
    ],
)
def test_a_pipeline_gets_threads_only_if_all_of_it_is_safe(steps, threads, monkeypatch):
    nk.stop_shared_engines()
    monkeypatch.setattr(sessions, "WORTH_STARTING_SECONDS", 1e9)
    assert finished({"svc__C": [1, 2]}, learner=make_pipeline(*steps)).progress.engines == threads


def test_threads_are_no_more_than_the_memory_holds(monkeypatch):
    for free, threads in ((100_000, 2), (0, 1)):
        monkeypatch.setattr(resources, "free_memory", lambda free=free: free)
        assert finished({"n_estimators": [3]}).progress.engines == threads


def test_each_fold_is_prepared_and_binned_once(monkeypatch):
    calls = []
    for owner, name in ((Recipe, "fitted_preparer"), (matrices, "_whole_matrix")):

        def counting(*arguments, name=name, original=getattr(owner, name), **options):  # noqa: B008
            calls.append(name)
            threading.Event().wait(0.1)  # The other threads arrive meanwhile.
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, counting)
    finished(SUBSAMPLED_GRID, stopping=None)
    assert sorted(calls) == ["_whole_matrix"] * 3 + ["fitted_preparer"] * 3


def test_the_limit_on_blas_is_lifted_afterwards():
    with threadpool_limits(2):
        before = [each["num_threads"] for each in threadpool_info()]
        finished(SUBSAMPLED_GRID)
        assert [each["num_threads"] for each in threadpool_info()][: len(before)] == before


def test_one_folds_preparation_does_not_wait_for_anothers():
    folds, both = FoldCache(), threading.Barrier(2)
    with ThreadPoolExecutor(2) as threads:
        made = threads.map(lambda key: folds.get(key, lambda: (both.wait(30), 1)), "ab")
        assert sorted(made) == [0, 1]


@pytest.mark.parametrize(("free", "made"), [(10**12, "abc"), (0, "abcab")])
def test_folds_are_kept_as_far_as_the_memory_goes(free, made, monkeypatch):
    monkeypatch.setattr(cache, "free_memory", lambda: free)
    folds, calls = FoldCache(), []
    for key in "aabcabb":
        folds.get(key, lambda key=key: (calls.append(key), 1000))
    assert "".join(calls) == made


def test_a_fold_that_a_fit_still_uses_is_not_made_twice(monkeypatch):
    monkeypatch.setattr(cache, "free_memory", lambda: 0)
    folds = FoldCache()
    used = folds.get("a", lambda: (set(), 1000))
    folds.get("b", lambda: (set(), 1000))
    assert folds.get("a", lambda: (set(), 1000)) is used
