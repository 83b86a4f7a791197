"""After kills, a full disk or a race, the workspace opens, and every version reported as saved is whole."""

import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pandas as pd

import nbkit as nk
from tests.store import writers


def survive(ordeal):
    output = subprocess.check_output([sys.executable, writers.__file__, ordeal], text=True)
    reports = [json.loads(line) for line in output.splitlines()]
    assert [report["crash"] for report in reports if "crash" in report] == []
    workspace = nk.Workspace()
    workspace.clean()
    with closing(sqlite3.connect(workspace.path / "workspace.sqlite")) as connection:
        assert connection.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    numbers = workspace.datasets.list()["version"].tolist()
    assert numbers == list(range(1, len(numbers) + 1))
    seeds = {}
    for number in numbers:  # Also those that were saved just too late to be reported.
        frame = workspace.datasets.get("shared", number)
        seeds[number] = int(frame["seed"].iloc[0])
        assert frame.equals(writers.table(seeds[number]))
    saved = [report for report in reports if "seed" in report]
    assert [seeds[report["number"]] for report in saved] == [report["seed"] for report in saved]
    assert not list(workspace.path.glob("objects/*.partial"))
    assert workspace.datasets.add("after", pd.DataFrame({"x": [1]})).number == 1
    return workspace, reports, saved


def test_kills_at_fifty_random_moments():
    workspace, reports, saved = survive("kill")
    assert [report["signal"] for report in reports if "signal" in report] == [signal.SIGKILL] * 50
    assert len(saved) >= 49
    assert set(workspace.runs.list()["status"]) == {"completed", "interrupted"}
    for run in workspace.runs:
        assert "running" not in set(run.steps["status"])
        assert all(len(table) for table in run.tables.values())


def test_a_disk_that_takes_no_more():
    _, reports, saved = survive("fill")
    refusals = [report["refused"] for report in reports if "refused" in report]
    assert len(saved) > 1
    assert any("Could not write" in refusal for refusal in refusals), "a file did not fit"
    assert any("Could not use the workspace" in refusal for refusal in refusals), "the index did not fit"


def test_four_processes_that_write_and_clean_at_once():
    workspace, _, saved = survive("race")
    assert len(saved) == 48
    assert len(workspace.datasets.list("shared")) == 42, "two of them share six tables"
    assert workspace.runs.list()["status"].tolist() == ["completed"] * 24
