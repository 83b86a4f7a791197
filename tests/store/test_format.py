"""Every release opens the workspaces of all earlier formats. Run this file to make the current one."""

import os
import shutil
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import nbkit as nk
from nbkit.store.database import FORMAT

HERE = Path(__file__).parent.absolute()
TABLE = pd.DataFrame(
    {
        "x": [0.0, 1, 2, 3],
        "plan": pd.Categorical(["b", "a", None, "a"], ["b", "a", "c"]),
        "y": [1.0, 3, 5, 7],
    },
    index=pd.date_range("2020-01-01", periods=4, unit="s", name="day"),
)


def make_workspace():
    @nk.step(cache=True)
    def ingest(path):
        return nk.Workspace().datasets.add("line", nk.load(path))

    @nk.pipeline
    def study(path):
        data = nk.Workspace().datasets.add("line", TABLE, parents=ingest(path))
        model = nk.train(data.load(), "y", task="regression", params={"n_estimators": 2})
        nk.log(rows=4, predicted=model.predict(TABLE))
        nk.Workspace().models.add("y", model, scores={"rmse": 0.5}, tags="best")

    os.chdir(tempfile.mkdtemp())
    TABLE.to_csv("line.csv")
    study("line.csv")
    with closing(sqlite3.connect(".nbkit/workspace.sqlite", isolation_level=None)) as connection:
        connection.execute("UPDATE runs SET host = 'host'")
        connection.execute("VACUUM")
    shutil.make_archive(str(HERE / f"format-{FORMAT}"), "zip", ".nbkit")


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_workspace_of_each_format_opens(version):
    with zipfile.ZipFile(HERE / f"format-{version}.zip") as archive:
        archive.extractall(".nbkit")
    workspace = nk.Workspace()
    assert workspace.clean() == 0
    pd.testing.assert_frame_equal(workspace.datasets.get("line"), TABLE)
    best, run = workspace.models.version("y", "best"), workspace.runs.get("study")
    assert (best.params, best.scores, best.data.label) == ({"n_estimators": 2}, {"rmse": 0.5}, "line v2")
    assert best.load().predict(TABLE).tolist() == pytest.approx(run.tables["predicted"]["y"].tolist())
    assert (run.status, run.scores, run.steps["step"].tolist()) == ("completed", {"rows": 4}, ["ingest"])
    assert workspace.lineage(best).sources == ["line.csv"]
    assert workspace.datasets.add("line", TABLE.head(1), parents=best.data).number == 3


if __name__ == "__main__":
    make_workspace()
