"""Size and clean-up."""

import pandas as pd
import pytest

import nbkit as nk


@nk.step(cache=True)
def make(n):
    nk.log(table=pd.DataFrame({"logged": [n]}))
    nk.Workspace().datasets.add("made", pd.DataFrame({"added": [n]}))
    return pd.DataFrame({"returned": [n]})


@pytest.fixture
def workspace():
    make(1)
    workspace = nk.Workspace()
    (workspace.path / "searches/one").mkdir(parents=True)
    (workspace.path / "searches/one/journal").write_bytes(b"j" * 1000)
    (workspace.path / "experiments").mkdir()
    (workspace.path / "experiments/report.html").write_text("report")
    (workspace.path / "uploads").mkdir()
    (workspace.path / "uploads/table.csv").write_text("a,b")
    return workspace


def on_disk(workspace):
    return sum(path.stat().st_size for path in workspace.path.rglob("[!.]*") if path.is_file())


def test_the_size_is_that_of_the_files(workspace):
    parts = workspace.to_frame()
    assert workspace.size() == parts["bytes"].sum() == on_disk(workspace)
    assert parts.loc["searches", "bytes"] == 1000
    assert parts["count"].dropna().to_dict() == {"datasets": 1, "models": 0, "runs": 1, "cache": 1}
    assert parts.index[parts["bytes"] == 0].tolist() == ["models", "unused"]


def test_a_clean_up_removes_only_what_nothing_refers_to(workspace):
    objects = workspace.path / "objects"
    (objects / "my notes.txt").write_text("not nbkit's")
    before = set(workspace.path.rglob("*"))
    (objects / f"{'0' * 64}.parquet").write_bytes(b"x" * 70)
    (objects / ".0123456789abcdef.partial").write_bytes(b"x" * 7)
    assert workspace.to_frame().loc["unused", "bytes"] == workspace.clean() == 77
    assert set(workspace.path.rglob("*")) == before


def test_a_file_stays_while_anything_uses_it(workspace):
    workspace.datasets.remove("made", 1)
    assert workspace.clean() == 0, "the cached step would register it again"
    workspace.clean(runs=True)
    assert len(workspace.runs) == 0
    make(1)
    run = make.last_run
    assert (run.id, run.steps["status"].tolist()) == (2, ["reused"])
    assert workspace.clean(cache=True) > 0
    assert run.tables["table"]["logged"].tolist() == workspace.datasets.get("made")["added"].tolist() == [1]
    workspace.datasets.remove("made", 1)
    workspace.clean(runs=True)
    assert list((workspace.path / "objects").iterdir()) == []


def test_journals_go_only_when_asked(workspace):
    workspace.clean(cache=True, runs=True)
    assert (workspace.path / "searches/one/journal").exists()
    assert workspace.clean(searches=True) == 1000
    assert not (workspace.path / "searches").exists()
    assert (workspace.path / "experiments/report.html").exists()
    assert (workspace.path / "uploads/table.csv").exists()


def test_a_running_run_is_kept(workspace):
    @nk.pipeline
    def tidy():
        nk.log(table=pd.DataFrame({"x": [1]}))
        workspace.clean(runs=True)

    tidy()
    assert [run.name for run in workspace.runs] == ["tidy"]
    assert len(tidy.last_run.tables["table"]) == 1
