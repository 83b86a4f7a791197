"""The tutorial's pipeline on the real Adult table, from a web server, in real kernels."""

import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

import nbkit as nk

STEPS = """
import nbkit as nk
workspace = nk.Workspace()
suffix = ".columns"

def executed(step):
    with open("executed.txt", "a") as file:
        file.write(step + " ")

@nk.step(cache=True)
def ingest(url):
    executed("ingest")
    return workspace.datasets.add("adult", nk.load(url, header=None))

@nk.step(cache=True)
def name_columns(raw):
    executed("name_columns")
    with open("adult" + suffix) as file:
        return workspace.datasets.add("adult", raw.load().set_axis(file.read().split(), axis=1), parents=raw)

@nk.step(cache=True)
def verify(version, youngest):
    executed("verify")
    return nk.check(version.load(), nk.Schema({"age": {"kind": "numeric", "min": youngest}}, extra=True))

@nk.step(cache=True)
def fit(data, rounds):
    executed("fit")
    model = nk.train(data, "age", params={"n_estimators": rounds, "learning_rate": 0.03}, validation=0.2)
    nk.log(rmse=model.scores["validation-rmse"])
    return model

@nk.step(cache=True)
def register(models):
    executed("register")
    better = min(models, key=lambda model: model.scores["validation-rmse"])
    return workspace.models.add("age", better, tags="best")

@nk.pipeline
def ages(url, youngest=17):
    data = verify(name_columns(ingest(url)), youngest)
    return register(fit.map([100, 150], data=data, cluster=2))
"""


def in_new_kernel(*cells):
    Path("executed.txt").write_text("")
    NotebookClient(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))).execute()
    return Path("executed.txt").read_text().split()


def test_the_pipeline_runs_once_and_a_new_kernel_reuses_all_of_it(tables, adult, served, notebook):
    folder, address = served
    shutil.copy(tables / "adult.data", folder)
    shutil.copy(tables / "adult.columns", ".")
    call = f"ages('{address}/adult.data')"

    assert in_new_kernel(STEPS, call) == ["ingest", "name_columns", "verify", "fit", "fit", "register"]
    assert in_new_kernel("1 + 1", "# Other cell numbers.\n" + STEPS, call) == []

    workspace = nk.Workspace()
    assert workspace.runs.list()[["ran", "reused"]].values.tolist() == [[6, 0], [0, 6]]
    assert workspace.datasets.list()["rows"].tolist() == [32_561, 32_561]
    assert workspace.datasets.get("adult").equals(adult)
    best, scores = workspace.models.version("age", "best"), workspace.runs[-1].scores
    assert (best.load().task, best.params["n_estimators"], best.data.label) == ("regression", 150, "adult v2")
    assert best.scores["validation-rmse"] == scores["fit[1].rmse"] < scores["fit[0].rmse"]
    assert scores["fit[0].rmse"] < 0.8 * adult["age"].std()
    assert workspace.lineage(best.load()).sources == [f"{address}/adult.data", "adult.columns"]

    with pytest.raises(nk.NbkitError, match="below the minimum 18"):
        notebook(STEPS)(f"ages('{address}/adult.data', youngest=18)")
    assert workspace.runs[-1].steps["status"].tolist() == ["reused", "reused", "failed"]
