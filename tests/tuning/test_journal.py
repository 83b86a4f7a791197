"""Nothing is fitted twice, and no old score is taken for a new one."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import KFold

import nbkit as nk
from nbkit.backends.launchers import launch
from nbkit.learners.xgboost.boosting import Boosting
from nbkit.tuning.execution.journal import Journal
from tests.tuning.support import SUBSAMPLED_GRID, Probe, classes, fits_in, numbers


def search(offsets=(0.0, 1.0), data=None, **options):
    options = {"learner": Probe(log="log"), "cv": 3, "stopping": None, "cluster": "serial", **options}
    return nk.search(numbers() if data is None else data, "y", {"offset": offsets}, **options)


def journals():
    return list(Path(".nbkit/searches").glob("*/*.jsonl"))


def test_a_second_run_fits_nothing_and_starts_no_engine(monkeypatch):
    first = search().to_frame()
    assert fits_in("log") == [0] * 3 + [1] * 3
    monkeypatch.setattr(launch.Launch, "__init__", lambda *_: pytest.fail("an engine was started"))
    pd.testing.assert_frame_equal(search(cluster=2).to_frame(), first)
    assert (fits_in("log"), len(journals())) == ([], 1)


def test_a_wider_grid_fits_only_the_new_points():
    search(), fits_in("log")
    search([2.0, 1.0, 0.0])
    assert fits_in("log") == [2] * 3


def test_without_stopping_only_the_stopped_folds_are_left():
    search([-9.0, 0.0, 9.0], stopping="auto", cv=5), fits_in("log")
    assert set(search([-9.0, 0.0, 9.0], cv=5).to_frame()["status"]) == {"completed"}
    assert fits_in("log") == [-9] * 3 + [9] * 3


def test_boosting_curves_are_reused_and_give_the_table_of_a_fresh_run(monkeypatch):
    def run(grid=SUBSAMPLED_GRID, **options):
        boosters.clear()
        return nk.search(classes(), "y", grid, cv=3, cluster="serial", **options).to_frame()

    boosters, create = [], Boosting.__init__
    monkeypatch.setattr(Boosting, "__init__", lambda *a: (boosters.append(a[1].get_params()), create(*a))[1])
    stopped = run().query("status == 'stopped'")
    run(stopping=None)
    refitted = {(params["max_depth"], params["learning_rate"]) for params in boosters}
    assert set() < refitted <= set(zip(stopped["max_depth"], stopped["learning_rate"], strict=True))
    wider = SUBSAMPLED_GRID | {"max_depth": [1, 2, 3], "n_estimators": [25, 50, 80]}
    resumed = run(wider, stopping="median")
    assert {params["max_depth"] for params in boosters} == {2}
    pd.testing.assert_frame_equal(resumed, run(wider, stopping="median", resume=False))
    between_marks = wider | {"n_estimators": [25, 33, 80]}
    pd.testing.assert_frame_equal(run(between_marks), run(between_marks, resume=False))


@pytest.mark.parametrize(
    "change",
    [
        {"data": numbers().assign(a=lambda rows: rows.a.mask(rows.index == 5, 0))},
        {"data": numbers().assign(y=lambda rows: rows.y.mask(rows.index == 5, 0))},
        {"seeds": 1},
        {"cv": KFold(3)},
        {"metric": "mae"},
        {"prepare": False},
        {"learner": Probe(log="log", trouble="none at all")},
        {"resume": False},
    ],
)
def test_a_change_refits_everything(change):
    search(), fits_in("log")
    search(**change)
    assert len(fits_in("log")) == 6


def test_another_library_version_refits_everything(monkeypatch):
    search(), fits_in("log")
    monkeypatch.setattr(sklearn, "__version__", "99.0")
    search()
    assert len(fits_in("log")) == 6


def test_edited_code_gives_new_scores_on_reused_engines(backend, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_scorer", raising=False)
    for value in (1, 250):
        Path("my_scorer.py").write_text(
            f"def helper(): return {value}\ndef score(model, X, y): return helper()"
        )
        module = importlib.reload(importlib.import_module("my_scorer"))
        assert search(metric=module.score, learner=Probe(), cluster=backend).best_score == value
    del sys.modules["my_scorer"]


def test_a_torn_or_damaged_line_costs_only_that_line():
    first = search().to_frame()
    [path], _ = journals(), fits_in("log")
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join([lines[0], b"\0\xff[]\n", *lines[2:]])[:-20])
    pd.testing.assert_frame_equal(search().to_frame(), first)
    assert len(fits_in("log")) == 2


def test_format_1_opens_and_a_newer_one_is_refused(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        '{"format": 1}\n{"trial": "t", "fold": "f", "scores": {"10": [0.5, 1]}}\n'
    )
    assert Journal(tmp_path).scores("t", "f") == {10: [0.5, 1.0]}
    (tmp_path / "b.jsonl").write_text('{"format": 2}\n')
    with pytest.raises(nk.NbkitError, match="Upgrade nbkit"):
        Journal(tmp_path)


def test_a_full_disk_costs_the_journal_and_not_the_search(monkeypatch):
    open_file = Path.open
    monkeypatch.setattr(
        Path,
        "open",
        lambda p, *a, **k: (
            open_file(Path("/dev/full"), "wb") if p.suffix == ".jsonl" else open_file(p, *a, **k)
        ),
    )
    with pytest.warns(nk.NbkitWarning, match="journal could not be written"):
        assert search().best_params == {"offset": 0.0}


def test_two_kernels_share_a_workspace(request):
    code = (
        "import nbkit as nk; from tests.tuning.support import Probe, numbers;"
        "nk.search(numbers(), 'y', {'offset': [n / 8 for n in range(60)]}, learner=Probe(log='log'), cv=3,"
        " stopping=None, cluster='serial')"
    )
    environment = {**os.environ, "PYTHONPATH": str(request.config.rootpath)}
    kernels = [subprocess.Popen([sys.executable, "-c", code], env=environment) for _ in range(2)]
    assert [kernel.wait() for kernel in kernels] == [0, 0]
    fits_in("log")
    resumed = search([n / 8 for n in range(60)]).to_frame()
    assert fits_in("log") == []
    pd.testing.assert_frame_equal(resumed, search([n / 8 for n in range(60)], resume=False).to_frame())


def test_a_module_imported_during_a_fit_is_the_one_that_was_fingerprinted(backend, tmp_path, monkeypatch):
    def score(model, X, y):
        import my_level

        return my_level.VALUE + int(os.environ["MY_OFFSET"])

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MY_OFFSET", "0")
    Path("my_level.py").write_text("VALUE = 1")
    options = {"metric": score, "learner": Probe(), "cluster": backend}
    assert search(**options).best_score == 1
    Path("my_level.py").write_text("VALUE = 250")
    assert search([0.0, 5.0], **options).to_frame()["score"].tolist() == [1, 1]
    importlib.reload(sys.modules["my_level"])
    monkeypatch.setenv("MY_OFFSET", "7")
    assert search(**options).best_score == 257
    del sys.modules["my_level"]


def test_a_background_search_keeps_the_globals_that_it_started_with(tmp_path):
    notebook = {"__name__": "__main__", "Probe": Probe, "LEVEL": 0}
    exec("class Mine(Probe):\n    def predict(self, X): return super().predict(X) + LEVEL", notebook)
    nk.stop_shared_engines()
    run = nk.start_search(
        numbers(), "y", {"offset": [0.0]}, learner=notebook["Mine"](log="log", trouble="wait"), cv=2
    )
    notebook["LEVEL"] = 100
    (tmp_path / "log.go").touch()
    assert run.result().best_score < 5
    assert notebook["Mine"]().fit([0], [0]).predict([0]) == 100
