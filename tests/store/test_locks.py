"""A locked workspace says what it waits for and obeys an interrupt; the latest rows are never in the way."""

import _thread
import sqlite3
import threading
import warnings
from contextlib import closing, contextmanager
from pathlib import Path

import pandas as pd
import pytest

import nbkit as nk
from nbkit.errors import StorageError

double = nk.step(lambda n: 2 * n, cache=True)


def add():
    return nk.Workspace().datasets.add("d", pd.DataFrame({"a": [1]}))


@contextmanager
def locked(name, mode="EXCLUSIVE"):
    with closing(sqlite3.connect(Path(".nbkit", name), isolation_level=None)) as holder:
        holder.execute(f"BEGIN {mode}")
        yield holder


@contextmanager
def on_warning(action):
    messages = []
    with warnings.catch_warnings(action="always"):
        warnings.showwarning = lambda message, *rest: messages.append(str(message)) or action(messages)
        yield messages


@pytest.fixture(autouse=True)
def _used(_empty_working_folder, monkeypatch):
    monkeypatch.setattr("nbkit.store.index._SILENT_SECONDS", 0.3)
    double(1)


CASES = [
    ("workspace.sqlite", add),
    ("workspace.sqlite", nk.step(add)),
    ("workspace.sqlite", lambda: double(2)),
    ("recent.sqlite", lambda: double(1)),
    ("recent.sqlite", nk.step(lambda: 1)),
]


@pytest.mark.parametrize(("name", "work"), CASES)
def test_a_wait_is_announced_and_can_be_interrupted(name, work):
    def interrupt_once(messages):
        if len(messages) == 1:
            threading.Timer(0.1, _thread.interrupt_main).start()

    with locked(name), on_warning(interrupt_once) as messages, pytest.raises(KeyboardInterrupt):
        work()
    assert messages[0].startswith("Waiting for another process") and name in messages[0]
    assert work()


@pytest.mark.parametrize(("name", "work"), CASES)
def test_the_work_goes_on_once_the_lock_is_gone(name, work):
    with locked(name) as holder, on_warning(lambda _: holder.rollback()) as messages:
        assert work()
    assert len(messages) == 1


def test_a_wait_ends(monkeypatch):
    monkeypatch.setattr("nbkit.store.database._WAIT_SECONDS", 0)
    with locked("workspace.sqlite", "IMMEDIATE"), pytest.raises(StorageError, match="has locked"):
        add()


def test_steps_and_listings_do_not_wait_for_a_writer_of_versions(monkeypatch):
    monkeypatch.setattr("nbkit.store.database._WAIT_SECONDS", 0)
    with locked("workspace.sqlite", "IMMEDIATE"), warnings.catch_warnings(action="error"):
        assert (double(1), double(2)) == (2, 4)
        assert nk.Workspace().runs.list()["reused"].tolist() == [0, 1, 0]


def test_recent_rows_that_a_power_cut_has_ruined_cost_no_version_and_no_earlier_run():
    version = add()
    double(2)
    Path(".nbkit/recent.sqlite").write_bytes(b"torn" * 1000)
    with pytest.warns(nk.NbkitWarning, match="was damaged"):
        assert double(2) == 4
    assert (double(1), add()) == (2, version)
    assert nk.Workspace().runs.list()["reused"].to_dict() == {1: 0, 2: 0, 3: 1}


def test_rows_that_a_kill_has_left_in_both_files_count_once():
    nk.step(lambda: nk.log(score=1))()
    before = Path(".nbkit/recent.sqlite").read_bytes()
    listed = nk.Workspace().runs.list()
    Path(".nbkit/recent.sqlite").write_bytes(before)
    assert nk.Workspace().runs.list().equals(listed)
    assert nk.Workspace().runs[-1].scores == {"score": 1}
