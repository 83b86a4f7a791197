"""Work goes on, and room can be made, on a real small disk that is full or read-only."""

import os
import shutil
import subprocess
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nbkit as nk
from nbkit.errors import StorageError

GRID = {"alpha": [0.1, 1]}


class Disk:
    def __init__(self, path):
        self.path = path

    def fill(self):
        with suppress(OSError), (self.path / "filler").open("ab", buffering=0) as file:
            while True:
                file.write(bytes(4096))
        assert shutil.disk_usage(self.path).free == 0

    def protect(self):
        subprocess.run(["mount", "-o", "remount,ro", self.path], check=True)


@pytest.fixture
def disk(tmp_path, monkeypatch):
    (path := tmp_path / "disk").mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", path]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    monkeypatch.setenv("NBKIT_HOME", str(path / "home"))
    yield Disk(path)
    subprocess.run(["umount", path], check=True)  # This fails if nbkit has left a file open.


@nk.step(cache=True)
def noise(seed, size=20_000):
    with Path("ran").open("a") as file:
        file.write(f"{seed} ")
    return np.random.default_rng(seed).random(size)


@nk.step(cache=True)
def register():
    nk.log(rows=1, table=pd.DataFrame({"logged": [1]}))
    return nk.Workspace().datasets.add("d", pd.DataFrame({"a": [1]}), tags="first")


def ran():
    return list(map(int, Path("ran").read_text().split()))


@pytest.mark.parametrize("spoil", [Disk.fill, Disk.protect])
def test_steps_go_on_and_all_stays_readable(disk, spoil):
    register(), noise(1)
    spoil(disk)
    with pytest.warns(nk.NbkitWarning) as caught:
        values = nk.pipeline(lambda: [noise(1), noise(2), *noise.map([1, 3], cluster="serial")])()
        assert register().load()["a"].tolist() == [1]
        assert nk.step(lambda: nk.log(table=pd.DataFrame({"new": [1]})) or 7)() == 7
    assert any("The result of noise was not cached" in str(each.message) for each in caught)
    assert [value[0] for value in values] == [np.random.default_rng(seed).random() for seed in (1, 2, 1, 3)]
    assert ran() == [1, 2, 3]
    workspace = nk.Workspace()
    assert workspace.runs.list()["name"].tolist()[:2] == ["register", "noise"]
    assert workspace.lineage(values[0]).nodes[-1].name == "noise"
    assert workspace.size() > 160_000
    with pytest.raises(StorageError):
        workspace.datasets.add("d", pd.DataFrame({"a": [2]}))


@pytest.mark.parametrize("spoil", [Disk.fill, Disk.protect])
def test_steps_go_on_where_no_workspace_can_be_made(disk, spoil):
    spoil(disk)
    with pytest.warns(nk.NbkitWarning, match="not fully recorded|not cached"):
        assert len(noise(1)) == 20_000
    assert noise.last_run is None


@pytest.mark.parametrize("spoil", [Disk.fill, Disk.protect])
def test_models_and_searches_where_the_temporary_folder_is_on_the_same_disk(disk, spoil, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(disk.path))
    table, options = nk.example("diabetes"), {"learner": "linear", "cv": 2, "cluster": "serial"}
    fit = nk.step(lambda rows: nk.train(table[:rows], "target", params={"n_estimators": 2}), cache=True)
    tune = nk.step(lambda: nk.search(table, "target", GRID, **options), cache=True)
    answers, best = fit(99).predict(table), tune().best_params
    nk.Workspace().models.add("m", fit(99))
    spoil(disk)
    assert nk.Workspace().models.get("m").predict(table).equals(answers)
    with pytest.warns(nk.NbkitWarning):
        assert fit(99).predict(table).equals(answers)
        assert len(fit(50).predict(table)) == len(table)
        assert tune().best_params == best


def test_a_cache_that_has_filled_the_disk_can_be_cleaned(disk):
    register()
    with pytest.warns(nk.NbkitWarning):
        for seed in range(15):
            noise(seed)
    disk.fill()
    workspace = nk.Workspace()
    assert workspace.clean(cache=True) > 1_000_000
    assert workspace.runs[0].tables["table"]["logged"].tolist() == workspace.datasets.get("d")["a"].tolist()
    with warnings.catch_warnings(action="error"):
        noise(0), noise(0)
    assert ran() == [*range(15), 0]


def test_removing_and_cleaning_need_no_free_byte(disk):
    workspace = nk.Workspace()
    register(), nk.step(abs)(1)
    workspace.datasets.add("large", pd.DataFrame({"a": np.random.default_rng(0).random(50_000)}))
    nk.step(abs)(2)
    disk.fill()
    workspace.datasets.remove("large", 1)
    assert workspace.datasets.list()["name"].tolist() == ["d"]
    assert workspace.clean() > 390_000
    for part in ("runs", "cache"):
        disk.fill()
        workspace.clean(**{part: True})
        assert workspace.to_frame().loc[part, "count"] == 0
    assert workspace.datasets.get("d", "first")["a"].tolist() == [1]


def test_journals_can_be_cleaned_where_no_index_can_be_made(disk):
    nk.search(nk.example("diabetes"), "target", GRID, learner="linear", cv=2, cluster="serial")
    disk.fill()
    assert nk.Workspace().clean(searches=True) > 0


@pytest.mark.parametrize("is_new", [True, False])
@pytest.mark.parametrize("spoil", [Disk.fill, Disk.protect])
def test_searches_experiments_and_training_return_their_results(disk, spoil, is_new):
    table, options = nk.example("diabetes"), {"learner": "linear", "cv": 2, "cluster": "serial"}
    if not is_new:
        nk.experiment(dict.fromkeys("ab", (table[:99], "target")), GRID, **options)
    spoil(disk)
    with pytest.warns(nk.NbkitWarning, match="journal|not listed"):
        result = nk.search(table, "target", GRID, **options)
    with pytest.warns(nk.NbkitWarning) as caught:
        results = nk.experiment(dict.fromkeys("ab", (table, "target")), GRID, **options)
    assert any("not all in its report" in str(each.message) for each in caught)
    assert results.to_frame()["score"].tolist() == [result.best_score] * 2
    params = {"n_estimators": 21, "max_depth": 1, "n_jobs": 1}
    with pytest.warns(nk.NbkitWarning, match="checkpoint is not up to date") as caught:
        model = nk.train(table, "target", params=params, checkpoint=disk.path / "checkpoints")
    assert len(caught) == 1
    assert model.predict(table).equals(nk.train(table, "target", params=params).predict(table))


def test_the_cache_drops_what_was_used_longest_ago(monkeypatch):
    monkeypatch.setenv("NBKIT_CACHE_GB", "0.0005")  # Three results.
    workspace = nk.Workspace()
    kept = workspace.datasets.add("large", pd.DataFrame({"a": np.random.default_rng(0).random(100_000)}))
    for seed in (1, 2, 3, 1, 4, 1, 3, 4, 2):
        noise(seed)
        assert workspace.to_frame().loc[["cache", "unused"], "bytes"].sum() <= 500_000
    assert ran() == [1, 2, 3, 4, 2]
    with pytest.warns(nk.NbkitWarning, match="more than the cache may hold"):
        assert len(noise(5, 100_000)) == len(kept.load())
    assert workspace.to_frame().loc["cache", "count"] == 3
    monkeypatch.setenv("NBKIT_CACHE_GB", "0.0002")
    assert workspace.clean() > 320_000
    noise(2)
    assert ran()[5:] == [5]


def test_a_rerun_that_cannot_be_cached_does_not_leave_the_old_result(disk):
    fresh = nk.step(lambda: os.urandom(100_000), cache=True)
    old = fresh()
    disk.fill()
    with pytest.warns(nk.NbkitWarning):
        assert old not in (fresh.rerun(), fresh())


def test_replaced_results_count_towards_the_limit(monkeypatch):
    monkeypatch.setenv("NBKIT_CACHE_GB", "0.0005")
    fresh = nk.step(lambda: os.urandom(100_000), cache=True)
    for _ in range(8):
        fresh.rerun()
    assert sum(file.stat().st_size for file in Path(".nbkit/objects").iterdir()) <= 500_000


def test_a_mistyped_limit_is_refused_before_the_work(monkeypatch):
    monkeypatch.setenv("NBKIT_CACHE_GB", "lots")
    with pytest.raises(nk.NbkitError, match="NBKIT_CACHE_GB must be a number"):
        noise(1)
    assert not Path("ran").exists()
