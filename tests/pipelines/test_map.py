"""`map` gives the same results and records on engines as in this process."""

import os
from pathlib import Path

import pandas as pd
import pytest
import sklearn
from sklearn.preprocessing import StandardScaler

import nbkit as nk
from nbkit.errors import InputError

CELLS = """
import os, sys
OFFSET = 1
def helper(n):
    return n + OFFSET

@nk.step(cache=True)
def work(data, n):
    datasets = nk.Workspace().datasets
    table = data.load() * helper(n) + datasets.get("extra") + nk.load("in.csv")
    nk.log(total=int(table["a"].sum()), table=table)
    datasets.add("made", table, tags=f"n={n}")
    return datasets.version("made"), int(datasets.get("made")["a"].sum())

datasets = nk.Workspace().datasets
data = datasets.add("data", pd.DataFrame({"a": [10]}))
datasets.add("extra", pd.DataFrame({"a": [100]}))
"""


@pytest.fixture(params=["serial", "engines"])
def cluster(request):
    return "serial" if request.param == "serial" else request.getfixturevalue("local_cluster")


def test_what_items_log_register_and_read_comes_back(notebook, cluster):
    Path("in.csv").write_text("a\n1\n")
    kernel, workspace = notebook(CELLS), nk.Workspace()

    def mapped(items, **options):
        results = kernel("work").map(items, cluster=cluster, data=kernel("data"), **options)
        return [(version.label, total) for version, total in results], workspace.runs[-1]

    results, run = mapped([2, 1, 0])
    assert results == [("made v1", 131), ("made v2", 121), ("made v3", 111)]
    assert run.scores == {"work[0].total": 131, "work[1].total": 121, "work[2].total": 111}
    assert run.tables["work[1].table"]["a"].tolist() == [121]
    version = workspace.datasets.version("made", "n=1")
    assert [parent.name for parent in version.parents] == ["data", "extra"]
    assert workspace.lineage(version).sources == ["in.csv"]

    results, run = mapped([3, 1])
    assert (results, list(run.steps["status"])) == ([("made v4", 141), ("made v2", 121)], ["ran", "reused"])
    assert mapped([1], rerun=True)[1].steps["reason"][0] == "a rerun was forced"
    Path("in.csv").write_text("a\n2\n")
    results, run = mapped([1])
    assert (results, run.steps["reason"][0]) == ([("made v5", 122)], "the content of in.csv changed")
    kernel.run("OFFSET = 2")
    assert mapped([1])[0] == [("made v6", 132)]


def test_engines_never_touch_the_workspace(local_cluster):
    workspace = nk.Workspace()
    workspace.datasets.add("d", pd.DataFrame({"a": [1]}))

    @nk.step
    def spy(n):
        import sys

        touched = []
        events = ("open", "sqlite3.connect", "os.mkdir", "os.listdir", "os.scandir")
        watching = [True]
        sys.addaudithook(lambda event, args: watching and event in events and touched.append(str(args[0])))
        nk.Workspace().datasets.add("e", workspace.datasets.get("d") + n)
        nk.log(table=nk.Workspace(".nbkit-other").datasets.add("o", pd.DataFrame({"a": [n]})).load())
        watching.clear()
        return os.getpid(), [path for path in touched if ".nbkit" in path]

    results = spy.map([1, 2], cluster=local_cluster)
    assert {pid for pid, _ in results} <= set(local_cluster.engines()["pid"])
    assert [touched for _, touched in results] == [[], []]
    assert workspace.datasets.get("e", 2)["a"].tolist() == [3]
    assert nk.Workspace(".nbkit-other").datasets.get("o", 1)["a"].tolist() == [1]


def test_the_other_items_are_kept_when_one_fails(cluster):
    @nk.step(cache=True)
    def invert(n):
        nk.log(n=n)
        return 1 / n

    with pytest.raises(ZeroDivisionError):
        invert.map([1, 0, 2], cluster=cluster)
    run = invert.last_run
    assert (run.status, list(run.steps["status"])) == ("failed", ["ran", "failed", "ran"])
    assert run.scores["invert[1].n"] == 0
    assert invert.map([2, 1], cluster=cluster) == [0.5, 1]
    assert list(invert.last_run.steps["status"]) == ["reused", "reused"]


def test_items_call_other_steps_and_cannot_change_a_shared_frame(cluster):
    @nk.step(cache=True)
    def square(n):
        return n * n

    @nk.step
    def outer(n, table):
        table["a"] += sum(square.map(range(n), cluster="serial"))
        return int(table["a"].sum())

    assert outer.map([3, 2, 3], cluster=cluster, table=pd.DataFrame({"a": [0]})) == [5, 1, 5]
    assert outer.last_run.steps["depth"].tolist() == [0, 1, 1, 1, 0, 1, 1, 0, 1, 1, 1]


def test_items_get_the_callers_kind_of_transformer_output(cluster):
    kind = nk.step(lambda n: type(StandardScaler().fit_transform([[n]])).__name__, cache=True)
    with sklearn.config_context(transform_output="pandas"):
        assert kind.map([1], cluster=cluster) == ["DataFrame"]
    assert kind.map([1], cluster=cluster) == ["ndarray"]


def test_what_an_engine_cannot_do_is_said(local_cluster):
    with pytest.raises(InputError, match="cannot list"):
        nk.step(lambda n: nk.Workspace().models.list()).map([1], cluster=local_cluster)
    with pytest.raises(InputError, match="no dataset 'nope'"):
        nk.step(lambda n: nk.Workspace().datasets.get("nope")).map([1], cluster=local_cluster)


def test_mistakes_come_before_any_engine_starts():
    step = nk.step(lambda a, b: a)
    assert step.map([], b=1) == []
    with pytest.raises(TypeError, match="missing a required argument: 'b'"):
        step.map([1])
    with pytest.raises(InputError, match="map takes a list"):
        step.map(pd.DataFrame({"a": [1]}), b=1)
    with pytest.raises(InputError, match="cluster must be"):
        step.map([1], cluster="mpi", b=1)


def test_a_step_that_looks_up_versions_runs_once(local_cluster):
    datasets = nk.Workspace().datasets
    for n in range(3):
        datasets.add(f"part {n}", pd.DataFrame({"a": [n]}))

    @nk.step
    def total(count):
        with Path(f"started {count}").open("a") as file:
            file.write("once")
        return sum(int(datasets.get(f"part {n}")["a"].sum()) for n in range(count))

    assert total.map([2, 3], cluster=local_cluster) == [1, 3]
    assert Path("started 2").read_text() == Path("started 3").read_text() == "once"


@pytest.mark.parametrize("wait", ["time.sleep(60)", "while True: pass"])
def test_an_interrupt_frees_the_engines(notebook, local_cluster, monkeypatch, wait):
    kernel = notebook(
        f"import time, pathlib\n@nk.step\ndef work(n):\n if n:\n  pathlib.Path('begun').touch()\n  {wait}",
        "def wait_for_it():\n while not pathlib.Path('begun').exists(): time.sleep(0.02)",
        "both = nk.step(lambda n: work(n) if n else wait_for_it())",
    )

    def interrupt(*arguments):
        raise KeyboardInterrupt

    engines = set(local_cluster.engines()["pid"])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("nbkit.pipelines.mapping.settle", interrupt)
        kernel("both").map([0, 1], cluster=local_cluster)
    assert set(nk.step(lambda n: os.getpid()).map(range(2), cluster=local_cluster)) <= engines
    assert set(local_cluster.engines()["pid"]) == engines
