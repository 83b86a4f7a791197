"""Every release opens the workspaces of all earlier formats, whole.

Run this file to make the archive of a new format. Never make that of a released format again.
"""

import datetime as dt
import decimal
import os
import shutil
import sqlite3
import tempfile
import zipfile
from collections import Counter, OrderedDict
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.figure import Figure

import nbkit as nk
from nbkit.compat.pandas import TEXT
from nbkit.store.database import FORMAT

HERE = Path(__file__).parent.absolute()
# The archives hold pandas 3's text, which comes back as such in pandas 2 too.
LABELS = pd.Index(["b", "a", "c"], TEXT)
TABLE = pd.DataFrame(
    {
        "x": [0.0, 1, 2, 3],
        "plan": pd.Categorical(["b", "a", None, "a"], LABELS),
        "y": [1.0, 3, 5, 7],
    },
    index=pd.date_range("2020-01-01", periods=4, unit="s", name="day"),
)
TABLE.columns = TABLE.columns.astype(TEXT)

PLAIN = [
    *(None, True, 2**70, "é", float("inf"), 1j, (1, [2]), {1}, frozenset("a"), {1: "a"}, range(3), b"\xff"),
    *(
        Counter("aab"),
        OrderedDict(a=1),
        Path("a/b"),
        decimal.Decimal("1.10"),
        dt.date(2020, 1, 2),
        dt.time(3, 4),
    ),
    *(dt.datetime(2020, 1, 2, tzinfo=dt.UTC), dt.timedelta(1, 2, 3), pd.NA, pd.NaT, pd.Period("2020-01")),
    *(
        pd.Timestamp("2020-01-02", tz="Europe/Paris"),
        pd.Timedelta(1, "s"),
        pd.Interval(0, 1),
        np.float32(1.5),
    ),
    np.arange(4, dtype="int16").reshape(2, 2),
]
DAYS = pd.DatetimeIndex(["2020-01-01", "2020-07-01", None]).as_unit("ms")
KINDS = pd.DataFrame(
    {
        "small": np.array([1, 2, 3], "int8"),
        "float": np.array([0.5, np.nan, -np.inf], "float32"),
        "flag": [True, False, True],
        "masked": pd.array([1, None, 3], "Int64"),
        "text": pd.array(["a", None, "ü"], TEXT),
        "string": pd.array(["a", None, ""], "string[python]"),
        "objects": pd.Series(["a", None, "b"], dtype=object),
        "labels": pd.Categorical(["b", None, "a"], LABELS, ordered=True),
        "codes": pd.cut([1, 5, np.nan], [0, 2, 9]),
        "moment": DAYS.tz_localize("Europe/Paris"),
        "span": DAYS - DAYS[0],
        "month": DAYS.to_period("M"),
        "interval": pd.interval_range(0, 3),
        "sparse": pd.arrays.SparseArray([0, 0, 7]),
        "arrow": pd.array([[1], None, []], pd.ArrowDtype(pa.list_(pa.int32()))),
    }
)
KINDS.index = pd.MultiIndex.from_arrays([pd.Index(list("aab"), TEXT), [1, 2, 1]], names=["group", None])
KINDS.columns = pd.MultiIndex.from_product([KINDS.columns.astype(TEXT), [7]])
KINDS.attrs = {"load_notes": ["A note."]}


def make_workspace():
    @nk.step(cache=True)
    def ingest(path):
        return nk.Workspace().datasets.add("line", nk.load(path))

    @nk.pipeline
    def study(path):
        data = nk.Workspace().datasets.add("line", TABLE, parents=ingest(path))
        model = nk.train(data.load(), "y", task="regression", params={"n_estimators": 2})
        nk.log(rows=4, predicted=model.predict(TABLE), figure=Figure((0.1, 0.1)))
        nk.Workspace().models.add("y", model, scores={"rmse": 0.5}, tags="best")

    os.chdir(tempfile.mkdtemp())
    TABLE.to_csv("line.csv")
    with suppress(FileNotFoundError):
        study("missing.csv")
    study("line.csv")
    datasets = nk.Workspace().datasets
    datasets.add("kinds", KINDS, tags="all")
    datasets.add("plain", pd.DataFrame({"cell": pd.Series(PLAIN, dtype=object)}))
    datasets.remove("plain", datasets.add("plain", TABLE).number)
    nk.step(abs)(-1)  # Its rows stay in the recent file.
    for name in ("workspace", "recent"):
        with closing(sqlite3.connect(f".nbkit/{name}.sqlite", isolation_level=None)) as connection:
            connection.execute("UPDATE runs SET host = 'host'")
            connection.execute("VACUUM")
    shutil.make_archive(str(HERE / f"format-{FORMAT}"), "zip", ".nbkit")


@pytest.fixture(params=range(1, FORMAT + 1))
def workspace(request):
    with zipfile.ZipFile(HERE / f"format-{request.param}.zip") as archive:
        archive.extractall(".nbkit")
    return nk.Workspace()


def test_a_workspace_of_each_format_opens(workspace, request):
    assert workspace.clean() == 0
    pd.testing.assert_frame_equal(workspace.datasets.get("line"), TABLE)
    best, run = workspace.models.version("y", "best"), workspace.runs.get("study")
    assert (best.params, best.scores, best.data.label) == ({"n_estimators": 2}, {"rmse": 0.5}, "line v2")
    assert best.load().predict(TABLE).tolist() == pytest.approx(run.tables["predicted"]["y"].tolist())
    assert (run.status, run.scores, run.steps["step"].tolist()) == ("completed", {"rows": 4}, ["ingest"])
    assert workspace.lineage(best).sources == ["line.csv"]
    assert workspace.datasets.add("line", TABLE.head(1), parents=best.data).number == 3
    assert run.figures["figure"].png.startswith(b"\x89PNG")
    later = ["completed"] * (request.node.callspec.params["workspace"] > 1)
    assert workspace.runs.list()["status"].tolist() == ["failed", "completed", *later]
    assert workspace.to_frame()["count"].dropna().tolist() == [5, 1, 2 + len(later), 1]
    nk.step(abs)(-2)
    assert workspace.runs.list().index.tolist() == list(range(1, 4 + len(later)))
    assert all(each._repr_html_() for each in (workspace, workspace.models, workspace.runs, run, best))


def test_every_kind_of_column_and_value_comes_back(workspace):
    kinds = workspace.datasets.get("kinds", tag="all")
    pd.testing.assert_frame_equal(kinds, KINDS, check_exact=True)
    assert kinds.attrs == KINDS.attrs
    assert list(map(repr, workspace.datasets.get("plain")["cell"])) == list(map(repr, PLAIN))


def test_stored_content_is_still_recognized(workspace):
    """Fingerprints of data are part of the format: ids and lineage rest on them."""
    assert workspace.datasets.add("kinds", KINDS).number == 1
    assert workspace.lineage(workspace.models.get("y")).sources == ["line.csv"]
    assert workspace.datasets.add("plain", KINDS).number == 3, (
        "the number of a removed version is not used again"
    )


def test_the_tables_change_only_with_the_format():
    def schema(folder):
        with closing(sqlite3.connect(nk.Workspace(folder).path / "workspace.sqlite")) as connection:
            return connection.execute("SELECT sql FROM sqlite_master ORDER BY name").fetchall()

    shutil.unpack_archive(HERE / f"format-{FORMAT}.zip", "old")
    assert schema("new") == schema("old")


if __name__ == "__main__":
    make_workspace()
