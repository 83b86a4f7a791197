"""Saved searches, and the workspace's list of them."""

import errno
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer

import nbkit as nk
from nbkit.fingerprints import fingerprint
from nbkit.tuning.files import listing

IRIS, DIABETES = nk.example("iris"), nk.example("diabetes")
QUICK = {"cv": 3, "cluster": "serial"}
SEARCHES = {
    "boosted": lambda: nk.search(
        DIABETES, "target", {"max_depth": [1, 3, 9], "n_estimators": [20, 40]}, stopping="median", **QUICK
    ),
    "nested": lambda: nk.search(
        IRIS,
        "target",
        {"C": [0.1, np.float32(1), -1], "class_weight": [None, {"setosa": 2}]},
        learner="linear",
        nested=2,
        **QUICK,
    ),
    "blended": lambda: nk.search(DIABETES, "target", learner=["linear", "splines"], **QUICK),
}


def small(data=IRIS, **options):
    return nk.search(data, "target", {"C": [0.01, 100]}, learner="linear", **QUICK | options)


def picture(result, **options):
    figure = result.plot(**options).figure
    figure.savefig(buffer := io.BytesIO(), format="raw", dpi=30)
    return buffer.getvalue()


@pytest.mark.filterwarnings("ignore::nbkit.errors.NbkitWarning")
@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_a_stored_search_shows_what_the_search_did(search):
    result = search()
    saved, listed = nk.load_search(result.save("a.search")), nk.Workspace().searches.get()
    for stored in (saved, listed):
        pd.testing.assert_frame_equal(stored.to_frame(), result.to_frame())
        assert (stored.best_params, stored.best_score) == (result.best_params, result.best_score)
        assert (repr(stored), stored._repr_html_()) == (repr(result), result._repr_html_())
    assert picture(listed) == picture(result)
    rows = DIABETES if result.best_model.task == "regression" else IRIS
    assert saved.best_model.predict(rows).equals(result.best_model.predict(rows))
    assert fingerprint(nk.load_search(saved.save("b.search"))) == fingerprint(result)
    with pytest.raises(nk.NbkitError, match="without its model"):
        _ = listed.best_model
    with pytest.raises(nk.NbkitError, match="no rows"):
        saved.oof_predictions()


def test_the_list_names_the_data_the_settings_and_the_winner_and_copies_no_row():
    IRIS.assign(note="private").to_csv("flowers.csv", index=False)
    workspace, table = nk.Workspace(), nk.load("flowers.csv")
    assert workspace.searches.list().empty
    train, _ = nk.split(table, "target")
    first = small(train, sample_weight=np.full(120, 1.2345))
    workspace.datasets.add("stored", IRIS)
    small(metric="accuracy")
    small(pd.DataFrame(IRIS.to_dict()).iloc[1:])
    frame = workspace.searches.list()
    assert frame["data"].to_dict() == {1: "flowers.csv (train)", 2: "stored v1", 3: "(unnamed)"}
    assert frame.loc[1, ["rows", "target", "winner", "score"]].tolist() == [
        120,
        "target",
        "C=100",
        first.best_score,
    ]
    assert frame.loc[2, "settings"] == {"learner": "linear", "metric": "accuracy", "cv": 3}
    assert frame["fingerprint"].nunique() == 3
    archive = zipfile.ZipFile(".nbkit/searches/results/1.zip")
    assert not any(
        word in archive.read(name) for name in archive.namelist() for word in (b"private", b"1.2345")
    )
    assert "flowers.csv" in workspace.searches._repr_html_()
    assert "3 searches" in repr(workspace.searches)
    with pytest.raises(nk.NbkitError, match="no search 4"):
        workspace.searches.get(4)
    workspace.clean(searches=True)
    assert len(workspace.searches) == 0


def test_a_file_s_name_is_no_part_of_its_table_s_fingerprint():
    for name in ("a.csv", "b.csv"):
        IRIS.to_csv(name, index=False)
    assert fingerprint(nk.load("a.csv")) == fingerprint(nk.load("b.csv"))


def test_a_background_search_is_listed_once_even_if_nobody_asks_for_it():
    run = nk.start_search(IRIS, "target", {"C": [1]}, learner="linear", **QUICK)
    run.wait()
    run.stop()
    assert len(nk.Workspace().searches) == 1
    run.result()
    assert len(nk.Workspace().searches) == 1


def test_writers_side_by_side_get_ids_of_their_own(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: listing._add(tmp_path / "results", {"n": b"%d" % n}), range(24)))
    found = {int(zipfile.ZipFile(path).read("n")) for path in (tmp_path / "results").iterdir()}
    assert found == set(range(24))


def test_a_full_disk_or_a_damaged_entry_costs_no_result(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.warns(nk.NbkitWarning, match="not listed.*No space"):
        patch.setattr(Path, "write_bytes", full)
        assert small().best_params == {"C": 100}
    small(), small()
    Path(".nbkit/searches/results/2.zip").write_bytes(b"PK\x03\x04 torn")
    with pytest.warns(nk.NbkitWarning, match="search 2"):
        assert nk.Workspace().searches.list().index.tolist() == [3]


def test_a_workspace_that_cannot_be_made_costs_no_result(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("NBKIT_HOME", "file/workspace")
    with pytest.warns(nk.NbkitWarning, match="no journal"):
        assert small().best_params == {"C": 100}


def test_objects_among_the_parameters_come_back_and_code_needs_trust():
    class Own(SimpleImputer):
        pass

    def saved(imputer):
        return nk.search(IRIS, "target", {"prepare__impute": [imputer]}, learner="linear", **QUICK).save("s")

    assert (
        nk.load_search(saved(SimpleImputer(strategy="median"))).best_params["prepare__impute"].strategy
        == "median"
    )
    with pytest.raises(nk.NbkitError, match="trusted=True"):
        nk.load_search(saved(Own()))
    assert type(nk.load_search("s", trusted=True).best_params["prepare__impute"]).__name__ == "Own"
    assert nk.Workspace().searches.get().best_params == {"prepare__impute": "Own()"}


def test_other_files_are_refused():
    result = small()
    with pytest.raises(nk.NbkitError, match="not an nbkit search"):
        nk.load_search(result.best_model.save("m"))
    Path("cut").write_bytes(result.save("s", model=False).read_bytes()[:-30])
    with pytest.raises(nk.NbkitError, match="truncated"):
        nk.load_search("cut")


def test_a_file_of_format_1_opens():
    stored = nk.load_search(Path(__file__).parent / "format-1.search")
    assert stored.to_frame()["C"].tolist() == [0.01, 100]
    assert stored.best_model.predict(IRIS.iloc[[0, 60]]).tolist() == ["setosa", "versicolor"]


def test_a_cached_step_returns_a_search_and_the_next_step_stays_cached():
    @nk.step(cache=True)
    def tune(data):
        return nk.search(data, "target", {"C": [0.01, 100]}, learner="linear", cluster="serial")

    @nk.step(cache=True)
    def first_answer(result, data):
        return result.best_model.predict(data).iloc[0]

    @nk.pipeline
    def job(data):
        return (result := tune(data)), first_answer(result, data)

    (first, _), (again, answer) = job(IRIS), job(IRIS)
    workspace = nk.Workspace()
    assert workspace.runs[-1].to_frame()["status"].tolist() == ["reused", "reused"]
    assert (answer, len(workspace.searches)) == ("setosa", 1)
    pd.testing.assert_frame_equal(again.to_frame(), first.to_frame())
