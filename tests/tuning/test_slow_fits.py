"""A point that hangs, a fit that runs out of time, and engines that freeze or will not start."""

import os
import signal
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

import nbkit as nk
from nbkit.backends import sessions
from nbkit.backends.launchers import launch
from nbkit.process import resources
from nbkit.tuning.execution import timing
from nbkit.ui.views.tuning.run import troubles
from tests.support import alive, descendants, wait_until
from tests.tuning.support import Probe, classes, fits_in, numbers

needs_two_cores = pytest.mark.skipif(sessions.usable_cores() == 1, reason="needs two cores")


@pytest.fixture(autouse=True)
def _no_shared_engines():
    nk.stop_shared_engines()
    yield
    nk.stop_shared_engines()


@pytest.fixture
def log(tmp_path):
    yield str(tmp_path / "log")
    (tmp_path / "log.go").touch()


def start(log, place=0, good=19, **options):
    """A search of `good` points, and of one at `place` that waits for the file beside the log."""
    grid = [{"offset": [n / 8]} for n in range(good)]
    grid.insert(place, {"offset": [-9.0], "trouble": ["wait"]})
    return nk.start_search(numbers(), "y", grid, learner=Probe(log=log), **{"stopping": None} | options)


def statuses(run):
    return run.to_frame()["status"].tolist()


@pytest.mark.parametrize("stopping", [None, "auto"])
@pytest.mark.parametrize("place", [0, 9])
def test_the_others_go_on_beside_a_hanging_point_which_is_named(
    local_cluster, log, place, stopping, monkeypatch
):
    monkeypatch.setattr(timing, "SLOW_SECONDS", 1.0)
    run = start(log, place, stopping=stopping, cluster=local_cluster)
    wait_until(lambda: run.progress.statuses["pending"] == 1 and run.progress.slow)
    assert statuses(run)[place] == "pending"
    assert "Slow: offset=-9.0, trouble=wait on fold" in troubles(run)[0]
    Path(f"{log}.go").touch()
    expected = start(log, place, stopping=stopping, cluster="serial", resume=False).result()
    assert run.result().to_frame().equals(expected.to_frame())
    assert not troubles(run)


def test_a_booster_without_end_leaves_a_thread_to_the_others_and_is_named(monkeypatch):
    monkeypatch.setattr(timing, "SLOW_SECONDS", 0.1)
    grid = [{"max_depth": [9], "n_estimators": [50_000]}, {"max_depth": [1, 2, 3], "n_estimators": [20]}]
    run = nk.start_search(classes(3000), "y", grid, stopping=None, cluster=sessions.SharedEngines(2))
    try:
        slow = wait_until(lambda: run.progress.statuses["completed"] == 3 and run.progress.slow)
        assert (slow[0].name[:11], statuses(run)[0]) == ("max_depth=9", "pending")
    finally:
        run.stop()


@needs_two_cores
def test_the_default_calls_engines_when_a_point_hangs_this_process(log):
    run = start(log, 9)
    wait_until(lambda: run.progress.statuses == Counter(completed=19, pending=1), seconds=120)
    run.stop()


def test_the_text_bar_names_the_slow_point(log, monkeypatch, capsys):
    monkeypatch.setattr(timing, "SLOW_SECONDS", 0.1)
    run, shown = start(log, cluster="serial"), []
    watcher = threading.Thread(target=run.block)
    watcher.start()
    wait_until(lambda: shown.append(capsys.readouterr().err) or "Slow: offset=-9.0" in "".join(shown))
    Path(f"{log}.go").touch()
    watcher.join()


def assert_times_out_alone(log, cluster):
    run = start(log, 1, good=3, cv=2, timeout=2, cluster=cluster)
    with pytest.warns(nk.NbkitWarning, match="1 of 4 grid points failed.*longer than timeout=2 s"):
        run.result()
    assert statuses(run) == ["completed", "failed", "completed", "completed"]


def test_a_timeout_fails_a_point_and_is_not_journalled(backend, log):
    assert_times_out_alone(log, backend)
    fits_in(log), Path(f"{log}.go").touch()
    assert start(log, 1, good=3, cv=2, cluster="serial").result().statuses == {"completed": 4}
    assert fits_in(log) == [-9, -9]


def test_by_default_a_timeout_gets_an_engine_even_on_one_core(log, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert_times_out_alone(log, None)
    assert str(os.getpid()) not in Path(log).read_text().split()


def test_a_fit_that_is_out_of_time_and_deaf_loses_its_engine(local_cluster, tmp_path):
    def deaf(model, X, y):
        if model.predict(X)[0] > 50:
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            (tmp_path / f"held-{os.getpid()}").touch()
            threading.Event().wait()
        return 0.0

    engines = {process.pid: process for process in map(psutil.Process, map(int, local_cluster.engines().pid))}
    options = {"learner": Probe(), "metric": deaf, "cv": 2, "timeout": 2, "cluster": local_cluster}
    with pytest.warns(nk.NbkitWarning):
        result = nk.search(numbers(), "y", {"offset": [99.0, 0.0]}, **options)
    assert result.to_frame()["status"].tolist() == ["failed", "completed"]
    assert "ignored the interrupt of a fit that was out of time, and was replaced" in result.notes[0]
    held = [engines[int(file.name.partition("-")[2])] for file in tmp_path.glob("held-*")]
    wait_until(lambda: held and not alive(held))


def test_a_boosters_pieces_add_up_to_its_time():
    def slow(model, X, y):
        time.sleep(0.1)
        return 0.0

    grid = [{"max_depth": [1], "n_estimators": [1000]}, {"max_depth": [2], "n_estimators": [1]}]
    with pytest.warns(nk.NbkitWarning, match="timeout=3 s"):
        result = nk.search(
            classes(), "y", grid, metric=slow, cv=2, stopping=None, timeout=3, cluster="serial"
        )
    assert result.to_frame()["status"].tolist() == ["failed", "completed"]


def test_a_frozen_engine_is_replaced_and_reported(local_cluster, log):
    run = start(log, good=3, cluster=local_cluster)
    line = wait_until(
        lambda: Path(log).exists() and [x for x in Path(log).read_text().split("\n") if x.startswith("-9")]
    )[0]
    engine = psutil.Process(int(line.split()[1]))
    engine.suspend()
    try:
        wait_until(lambda: any(f"process {engine.pid} " in line for line in troubles(run)))
        wait_until(lambda: not alive([engine]) and run.progress.engines == 2)
    finally:
        with suppress(psutil.Error):
            engine.resume()
    Path(f"{log}.go").touch()
    with pytest.warns(nk.NbkitWarning, match="froze, and was replaced"):
        assert run.result().statuses == {"completed": 4}


@needs_two_cores
@pytest.mark.parametrize("when", ["at once", "later", "no memory"])
def test_the_search_goes_on_without_engines_that_cannot_start(log, when, monkeypatch, tmp_path):
    monkeypatch.setattr(sessions, "WORTH_STARTING_SECONDS", 0)
    if when == "no memory":
        monkeypatch.setattr(resources, "free_memory", lambda: 300 * 2**20)
    elif when == "at once":
        monkeypatch.setattr(launch.sys, "executable", str(tmp_path / "no python"))
    else:
        (tmp_path / "ipyparallel.py").write_text("raise ImportError('broken')")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    before = descendants()
    run = start(log, good=3)
    assert "without engines" in wait_until(lambda: run.progress.notes)[0]
    Path(f"{log}.go").touch()
    with pytest.warns(nk.NbkitWarning, match="in this process alone"):
        assert run.result().statuses == {"completed": 4}
    assert descendants() <= before


@needs_two_cores
def test_the_default_comes_home_when_its_controller_dies(log):
    before = descendants()
    run = start(log, good=3, timeout=600)
    wait_until(lambda: Path(log).exists() and "-9" in Path(log).read_text())
    hubs = [each for each in descendants() - before if "ipyparallel.controller" in each.cmdline()]
    hubs[0].kill()
    wait_until(lambda: any("without engines" in note for note in run.progress.notes))
    Path(f"{log}.go").touch()
    with pytest.warns(nk.NbkitWarning, match="controller died"):
        assert run.result().statuses == {"completed": 4}
