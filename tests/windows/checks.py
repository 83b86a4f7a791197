"""What differs on Windows. `test_wine.py` runs these, and on Windows itself so does ``pytest checks.py``."""

import gc
import os
import sqlite3
import subprocess
import sys
import tempfile
import threading
from contextlib import closing, redirect_stdout
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from jupyter_client.manager import start_new_kernel

import nbkit as nk
from nbkit.backends.mapping import map_items
from nbkit.cli.main import main
from nbkit.errors import StorageError
from nbkit.files import write_text
from tests.support import wait_until
from tests.windows.endless import search_endlessly

GRID = {"max_depth": [1, 3], "n_estimators": [5, 10]}
SECONDS = 600


@pytest.fixture(autouse=True)
def _in_a_folder_with_an_awkward_name(tmp_path, monkeypatch):
    assert sys.platform == "win32"
    (folder := tmp_path / "Zoë's 表 (1)").mkdir()
    monkeypatch.chdir(folder)


@pytest.fixture(scope="module")
def table():
    return nk.example("diabetes").head(120)


def children(pid=None):
    return set(psutil.Process(pid).children(recursive=True))


def running(processes):
    return [process for process in processes if process.is_running()]


def scratch_files():
    return set(Path(tempfile.gettempdir()).glob("nbkit-*"))


class TestOneCluster:
    @pytest.fixture(scope="class")
    def cluster(self):
        with nk.Cluster(2, timeout=SECONDS) as cluster:
            yield cluster

    def test_engines_give_the_results_of_this_process(self, cluster, table):
        there, here = (
            nk.search(table, "target", GRID, cluster=each, resume=False, progress=False)
            for each in (cluster, "serial")
        )
        columns = [name for name in here.to_frame() if "seconds" not in name]
        pd.testing.assert_frame_equal(there.to_frame()[columns], here.to_frame()[columns])

    def test_engines_map_one_copy_of_large_arrays(self, cluster):
        large, before = np.arange(100_000), scratch_files()

        def look(_):
            owner = large
            while isinstance(owner, np.ndarray | memoryview):
                owner = owner.base if isinstance(owner, np.ndarray) else owner.obj
            return type(owner).__name__, int(large.sum())

        assert map_items(look, range(2), cluster) == [("mmap", 4_999_950_000)] * 2
        wait_until(lambda: scratch_files() <= before)

    def test_stop_interrupts_the_fits(self, cluster):
        pids = set(cluster.engines().pid)
        run = search_endlessly(nk.start_search, cluster)
        wait_until(lambda: len(list(Path().glob("began-*"))) == 2, SECONDS)
        run.stop()
        assert run.state == "stopped"
        assert {path.name for path in Path().glob("interrupted-*")} == {f"interrupted-{pid}" for pid in pids}

    def test_stopping_the_cluster_leaves_no_process_and_no_keys(self, cluster):
        processes, folders = children(), scratch_files()
        assert set(cluster.engines().pid) < {process.pid for process in processes}
        cluster.stop()
        wait_until(lambda: not running(processes))
        assert len(folders - scratch_files()) == 1


def test_a_killed_watchdog_takes_its_cluster_along():
    cluster = nk.Cluster(1)
    with closing(cluster.connection()):
        wait_until(lambda: len(children()) > 5, SECONDS)
        processes = children()
        for process in psutil.Process().children():
            process.kill()
        wait_until(lambda: not running(processes))


def test_a_kernel_can_be_interrupted_and_once_killed_leaves_no_process():
    before = scratch_files()
    kernel, client = start_new_kernel(startup_timeout=SECONDS, stderr=subprocess.DEVNULL)
    try:
        cell = client.execute(
            "import nbkit as nk; from tests.windows.endless import search_endlessly\n"
            f"search_endlessly(nk.search, cluster := nk.Cluster(1, timeout={SECONDS}).start(), progress=False)"
        )
        wait_until(lambda: list(Path().glob("began-*")), SECONDS)
        kernel.interrupt_kernel()
        replies = iter(lambda: client.get_shell_msg(timeout=SECONDS), None)
        reply = next(each for each in replies if each["parent_header"]["msg_id"] == cell)
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        (mark,) = Path().glob("interrupted-*")
        processes = children(kernel.provisioner.pid)
        assert int(mark.name.partition("-")[2]) in {process.pid for process in processes}
        kernel.provisioner.process.kill()
        wait_until(lambda: not running(processes))
        assert scratch_files() <= before
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_the_demo_writes_any_script_to_a_file(table):
    table[["bmi", "s5", "target"]].rename(columns={"bmi": "体重"}).to_csv("表.csv", index=False)
    with Path("log.txt").open("wb") as log:
        command = [sys.executable, "-m", "nbkit", "demo", "表.csv", "--target", "target"]
        code = subprocess.call(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    shown = Path("log.txt").read_text(encoding="utf-8")
    assert code == 0, shown
    assert all(text in shown for text in ("体重", "≤", "Best: rmse"))
    assert shown.endswith(f"{subprocess.list2cmdline([sys.executable])} -m jupyterlab nbkit-demo.ipynb\n")
    assert (
        b"\r" not in Path("nbkit-demo.ipynb").read_bytes()
    )  # Else each run would take it for an edited one.


def test_a_script_can_print_results_to_a_file(table):
    model = nk.train(table, "target", params={"n_estimators": 5})
    explanation = nk.explain(model, table.iloc[0])
    with Path("log.txt").open("w") as log, redirect_stdout(log):
        print(explanation)
    assert "≤" in repr(explanation)
    assert "<=" in Path("log.txt").read_text(encoding="cp1252")


def test_a_write_waits_for_a_reader_and_names_one_that_stays():
    write_text("a.txt", "old")
    threading.Timer(0.2, Path("a.txt").open().close).start()  # noqa: SIM115
    write_text("a.txt", "new")
    with Path("a.txt").open(), pytest.raises(StorageError, match="a.txt.*has it open"):
        write_text("a.txt", "newer")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("a.txt", "new")]


def test_a_command_refuses_a_locked_output_before_it_reads_anything(capsys):
    import _winapi

    Path("in.csv").touch()
    as_excel_does = _winapi.CreateFile("out.csv", _winapi.GENERIC_WRITE, 1, 0, 2, 0, 0)
    assert main(["predict", "missing.nbkit", "in.csv", "-o", "out.csv"]) == 1
    _winapi.CloseHandle(as_excel_does)
    assert "has it open" in capsys.readouterr().err


def test_a_loaded_file_is_let_go():
    rows = "".join(f"{row},{row / 7},name {row % 9}\r\n" for row in range(200_000))
    Path("large.csv").write_text(f"a,b,c\r\n{rows}", newline="")
    gc.disable()
    try:
        frame = nk.load("large.csv")
        Path("large.csv").write_text("saved again")
        Path("large.csv").unlink()
    finally:
        gc.enable()
    assert frame.shape == (200_000, 3)


def test_the_workspace_keeps_and_removes_versions(table):
    workspace = nk.Workspace()
    model = nk.train(table, "target", params={"n_estimators": 5})
    workspace.models.add('a:b/c*?"', model, data=workspace.datasets.add("con", table))
    pd.testing.assert_frame_equal(nk.Workspace().datasets.get("con"), table)
    assert nk.Workspace().models.get('a:b/c*?"').predict(table).tolist() == model.predict(table).tolist()
    workspace.models.remove('a:b/c*?"', 1)
    workspace.datasets.remove("con", 1)
    workspace.clean()
    assert list((workspace.path / "objects").iterdir()) == []


def test_a_cached_step_sees_a_variable_in_lower_case_and_a_database_by_its_uri(monkeypatch):
    @nk.step(cache=True)
    def count():
        with closing(sqlite3.connect(os.environ["database"], uri=True)) as database:  # noqa: SIM112
            return database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]

    for name, tables in [("a.db", 1), ("a.db", 2), ("b.db", 1)]:
        with closing(sqlite3.connect(name)) as database:
            database.execute(f"CREATE TABLE t{tables} (x)")
        monkeypatch.setenv("database", Path(name).absolute().as_uri())
        assert count() == tables
