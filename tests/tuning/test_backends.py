"""One contract for the serial, local and MPI back ends: the same table, whatever goes wrong on the way."""

import os
import signal
import subprocess
import sys
import threading
import warnings
from pathlib import Path

import pandas as pd
import psutil
import pytest

import nbkit as nk
from nbkit.backends import sessions
from nbkit.backends.mapping import map_items
from nbkit.errors import ClusterError, SearchError
from tests.support import alive, controller_of, descendants, wait_until
from tests.tuning.support import SUBSAMPLED_GRID, Probe, classes, fits_in, numbers


def gate(folder):
    """A log-loss that holds its engine at the 40th round of a fit until `folder` has a file called "go"."""

    def held_logloss(model, X, y):
        import time

        import numpy as np

        if model._known.fitted.booster.num_boosted_rounds() == 40:
            (folder / f"held-{os.getpid()}").touch()
            while not (folder / "go").exists():
                time.sleep(0.01)
        return np.log(model.predict_proba(X)[np.arange(len(y)), y]).mean()

    return held_logloss


def start(cluster, **options):
    return nk.start_search(classes(), "y", SUBSAMPLED_GRID, cv=3, cluster=cluster, **options)


def held_engine(folder):
    return int(wait_until(lambda: list(folder.glob("held-*")))[0].name.partition("-")[2])


def assert_as_if_undisturbed(result, **options):
    expected = start("serial", resume=False, **options).result().to_frame()
    assert set(expected["status"]) == {"completed", "stopped"}
    pd.testing.assert_frame_equal(result.to_frame(), expected, check_exact=True)


@pytest.mark.parametrize("stopping", ["auto", "median"])
def test_the_table_is_the_same_on_every_back_end(backend, stopping):
    assert_as_if_undisturbed(start(backend, stopping=stopping).result(), stopping=stopping)


@pytest.mark.parametrize("engines", [1, 4])
def test_the_table_is_the_same_on_any_number_of_engines_which_are_then_gone(engines):
    before = descendants()
    with nk.Cluster(engines) as cluster:
        assert_as_if_undisturbed(start(cluster).result())
        keys = Path(controller_of(cluster).environ()["IPP_PROFILE_DIR"])
        assert keys.stat().st_mode & 0o077 == 0
    assert descendants() <= before
    assert not keys.exists()


def test_a_number_of_engines_is_started_and_stopped_by_the_search():
    before = descendants()
    nk.search(numbers(), "y", {"offset": [0.0]}, learner=Probe(log=str(Path("log").resolve())), cluster=1)
    assert str(os.getpid()) not in Path("log").read_text()
    assert descendants() <= before


def test_points_that_raise_or_give_nan_fail_alone(backend):
    with pytest.warns(nk.NbkitWarning, match="2 of 3 grid points failed.*it went wrong"):
        result = nk.search(
            numbers(), "y", {"trouble": ["raise", "nan", None]}, learner=Probe(), cluster=backend
        )
    frame = result.to_frame()
    assert frame["status"].tolist() == ["failed", "failed", "completed"]
    assert frame["reason"].tolist() == ["ArithmeticError: it went wrong", "rmse is NaN on fold 1", ""]
    assert frame["score"].isna().tolist() == [True, True, False]


def test_a_search_whose_points_all_fail_raises(backend):
    with pytest.raises(SearchError, match="Every grid point failed.*max_depth=-1.*max_depth"):
        nk.search(classes(), "y", {"max_depth": [-1, -2]}, cluster=backend)


def test_a_notebooks_estimator_with_its_globals_and_warnings(backend):
    notebook = {"__name__": "__main__"}
    exec(
        "import warnings\n"
        "from sklearn.linear_model import Ridge\n"
        "SHIFT = 3\n"
        "def shifted(values): return values + SHIFT\n"
        "class Mine(Ridge):\n"
        "    def predict(self, X):\n"
        "        warnings.warn('careful')\n"
        "        return shifted(super().predict(X))\n",
        notebook,
    )
    with pytest.warns(UserWarning, match="careful"):
        result = nk.search(numbers(), "y", {"alpha": [1]}, learner=notebook["Mine"](), cluster=backend)
    assert result.best_score == pytest.approx(3, abs=0.05)


def test_stop_keeps_the_results_so_far_and_a_rerun_goes_on(backend, tmp_path):
    log = str(tmp_path / "log")
    grid = [{"offset": [0.0, 0.1]}, {"offset": [-9.0], "trouble": ["wait"]}]
    options = {"learner": Probe(log=log), "cv": 2, "stopping": None, "cluster": backend}
    nk.search(numbers(), "y", grid[:1], **options)
    run = nk.start_search(numbers(), "y", grid, **options)
    wait_until(lambda: "-9" in Path(log).read_text())
    run.stop()
    assert (run.state, run.result().to_frame()["status"].tolist()) == (
        "stopped",
        ["completed"] * 2 + ["pending"],
    )
    assert map_items(abs, [-1] * 4, backend) == [1] * 4
    assert "nbkit-engine" not in [thread.name for thread in threading.enumerate()]
    fits_in(log), Path(f"{log}.go").touch()
    assert set(nk.search(numbers(), "y", grid, **options).to_frame()["status"]) == {"completed"}
    assert fits_in(log) == [-9, -9]


def test_an_interrupt_stops_the_search_and_carries_the_results_so_far(backend, tmp_path):
    threading.Thread(target=lambda: (held_engine(tmp_path), os.kill(os.getpid(), signal.SIGINT))).start()
    options = {"cv": 3, "cluster": backend, "metric": gate(tmp_path)}
    with pytest.raises(KeyboardInterrupt) as interrupt:
        nk.search(classes(), "y", SUBSAMPLED_GRID, **options)
    assert "pending" in interrupt.value.result.statuses
    assert "result = sys.last_value.result" in interrupt.value.__notes__[0]
    (tmp_path / "go").touch()
    assert_as_if_undisturbed(nk.search(classes(), "y", SUBSAMPLED_GRID, **options), metric=gate(tmp_path))


def test_a_fit_that_ignores_interrupts_loses_its_engine(local_cluster, tmp_path):
    def deaf(model, X, y):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        (tmp_path / f"held-{os.getpid()}").touch()
        threading.Event().wait()

    run = nk.start_search(
        numbers(), "y", {"offset": [0.0]}, learner=Probe(), metric=deaf, cluster=local_cluster
    )
    engine = psutil.Process(held_engine(tmp_path))
    run.stop()
    wait_until(lambda: not alive([engine]), seconds=10)


def test_a_killed_engines_work_is_redone(any_cluster, tmp_path):
    run = start(any_cluster, metric=gate(tmp_path))
    os.kill(held_engine(tmp_path), signal.SIGKILL)
    (tmp_path / "go").touch()
    with pytest.warns(nk.NbkitWarning, match="died, and was replaced"):
        assert_as_if_undisturbed(run.result(), metric=gate(tmp_path))


def test_engines_that_died_before_a_search_do_not_count_against_its_points(local_cluster, tmp_path):
    dead = list(local_cluster.engines().pid)
    for pid in dead:
        os.kill(pid, signal.SIGSTOP)  # They stay on the roster, as dead ones do for a moment.
    run = start(local_cluster, metric=gate(tmp_path))
    wait_until(lambda: "idle" not in set(local_cluster.engines()["activity"]))
    for pid in dead:
        os.kill(pid, signal.SIGKILL)
    os.kill(held_engine(tmp_path), signal.SIGKILL)
    (tmp_path / "go").touch()
    with pytest.warns(nk.NbkitWarning, match="and was replaced"):
        assert_as_if_undisturbed(run.result(), metric=gate(tmp_path))


def test_a_point_that_keeps_killing_its_engine_fails_alone(any_cluster):
    grid = {"offset": [0.0], "trouble": [None, "exit", "none at all"]}
    with pytest.warns(nk.NbkitWarning, match="engine died|died, and was replaced"):
        result = nk.search(numbers(), "y", grid, learner=Probe(), cv=2, stopping=None, cluster=any_cluster)
    assert result.to_frame()["status"].tolist() == ["completed", "failed", "completed"]


def test_a_late_engine_gets_work_and_a_dead_controller_loses_none(tmp_path):
    with nk.Cluster(1) as cluster:
        run, hub = start(cluster, metric=gate(tmp_path)), controller_of(cluster)
        held_engine(tmp_path)
        [connection] = Path(hub.environ()["IPP_PROFILE_DIR"]).glob("security/*-engine.json")
        command = [
            sys.executable,
            "-m",
            "ipyparallel.engine",
            f"--file={connection}",
            f"--profile-dir={tmp_path}",
        ]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL) as late:
            try:
                wait_until((tmp_path / f"held-{late.pid}").exists)
                assert "fit" in cluster.engines()["activity"][0]
                hub.kill()
                with pytest.raises(ClusterError, match="controller died"):
                    run.result()
            finally:
                late.kill()
    (tmp_path / "go").touch()
    assert_as_if_undisturbed(start("serial", metric=gate(tmp_path)).result(), metric=gate(tmp_path))


def test_a_stop_spares_other_work_on_the_engines(local_cluster, tmp_path):
    def own_work(folder):
        import time

        while not (folder / "go").exists():
            time.sleep(0.01)
        return "whole"

    own_work.__module__ = "__main__"
    own, log = local_cluster.client[:].apply_async(own_work, tmp_path), str(tmp_path / "log")
    run = nk.start_search(numbers(), "y", {"offset": [0.0]}, learner=Probe(log=log), cluster=local_cluster)
    wait_until(lambda: "idle" not in set(local_cluster.engines()["activity"]))
    run.stop()
    (tmp_path / "go").touch()
    assert own.get(60) == ["whole"] * 2


def test_a_cluster_that_searches_started_stops_with_the_last_of_them(tmp_path):
    cluster, log = nk.Cluster(1), str(tmp_path / "log")
    first, second = (
        nk.start_search(numbers(), "y", {"offset": [offset]}, learner=Probe(log=log), cluster=cluster)
        for offset in (0, 1)
    )
    first.stop()
    assert second.result().best_params == {"offset": 1}
    assert not cluster.is_running


def test_two_searches_share_a_cluster(local_cluster):
    for run in [start(local_cluster, resume=False) for _ in range(2)]:
        assert_as_if_undisturbed(run.result())


@pytest.mark.skipif(sessions.usable_cores() == 1, reason="needs two cores")
def test_work_that_proves_large_moves_to_engines(tmp_path):
    here = os.getpid()

    def slow_here(model, X, y):
        threading.Event().wait(0.3 * (os.getpid() == here))
        return 0.0

    nk.stop_shared_engines()
    grid, log = {"offset": [n / 8 for n in range(100)]}, tmp_path / "log"
    with warnings.catch_warnings():
        warnings.simplefilter("error", nk.NbkitWarning)
        result = nk.search(numbers(), "y", grid, learner=Probe(log=str(log)), metric=slow_here, cv=2)
    nk.stop_shared_engines()
    processes = [int(line.split()[1]) for line in log.read_text().splitlines()]
    assert processes[0] == here != processes[-1]
    assert result.statuses == {"completed": 100}
