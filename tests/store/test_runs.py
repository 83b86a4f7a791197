"""Runs are recorded, listed and compared."""

import pandas as pd
import pytest
from matplotlib.figure import Figure

import nbkit as nk
from nbkit.errors import InputError


@nk.step(cache=True)
def fit(depth):
    if depth < 0:
        raise ValueError("too shallow")
    nk.log(error=1 / depth)


@nk.pipeline
def study(depths, name="a"):
    for depth in depths:
        fit(depth)
    nk.log({"fits": len(depths)})


def test_listing_and_comparing():
    study([2])
    study([2, 4], name="b")
    with pytest.raises(ValueError, match="too shallow"):
        fit(-1)
    runs = nk.Workspace().runs
    listed = runs.list()
    assert listed[["name", "status", "ran", "reused"]].values.tolist() == [
        ["study", "completed", 1, 0],
        ["study", "completed", 1, 1],
        ["fit", "failed", 0, 0],
    ]
    assert listed.loc[1, ["depths", "param.name", "error", "fits"]].tolist() == ["[2]", "a", 0.5, 1]
    assert runs.get(2).scores == {"fit[0].error": 0.5, "fit[1].error": 0.25, "fits": 2}
    assert (len(runs), runs[0].id, runs[-1].id, runs.get().id, runs.get("study").id) == (3, 1, 3, 3, 2)
    assert runs[-1].error == runs[-1].steps["error"][0] == "ValueError: too shallow"
    assert runs.list("fit").index.tolist() == [3]
    assert runs.compare(runs[1], 1).loc["fits"].to_dict() == {2: 2, 1: 1}
    assert runs.compare().columns.tolist() == [2, 3]
    with pytest.raises(InputError, match="Did you mean 'study'"):
        runs.list("stdy")


def test_an_empty_workspace_lists_nothing():
    workspace = nk.Workspace()
    parts = (workspace.runs, workspace.datasets, workspace.models)
    assert [len(part.list()) for part in parts] == [0, 0, 0]
    assert [repr(part) for part in parts] == ["No runs yet.", "No datasets yet.", "No models yet."]


def test_tables_and_figures_are_there_again_when_the_step_is_reused():
    @nk.step(cache=True)
    def describe():
        ax = Figure().subplots()
        ax.plot([1, 2])
        nk.log(counts=pd.Series([3], name="n"), line=ax, note="fine")

    describe()
    describe()
    first, second = nk.Workspace().runs
    assert second.steps["status"].tolist() == ["reused"]
    assert second.tables["counts"].to_dict() == {"n": {0: 3}}
    assert second.figures == first.figures and first.figures["line"].png.startswith(b"\x89PNG")
    assert second.scores == {"note": "fine"}


def test_logging_mistakes():
    with pytest.raises(InputError, match="inside a function decorated"):
        nk.log(x=1)
    with pytest.raises(InputError, match="Cannot log 'x', which is of type list"):
        nk.step(lambda: nk.log(x=[1]))()
    with pytest.raises(InputError, match="by name"):
        nk.step(lambda: nk.log("x"))()


def test_an_interrupt_is_recorded():
    @nk.step(cache=True)
    def slow():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        nk.pipeline(lambda: slow())()
    run = slow.last_run
    assert (run.status, run.steps["status"].tolist()) == ("interrupted", ["interrupted"])


@pytest.mark.parametrize("position", [0, -1, "name"])
def test_a_position_without_a_run_is_a_clear_error(position):
    with pytest.raises(nk.NbkitError, match="no run at position"):
        nk.Workspace().runs[position]
