"""Versions of datasets and models."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

import nbkit as nk
from nbkit.errors import FormatError, InputError

A, B, C = (pd.DataFrame({"x": [n, 2 * n]}) for n in (1, 2, 3))


@pytest.fixture
def workspace():
    return nk.Workspace()


@pytest.fixture(scope="module")
def iris():
    return nk.example("iris")


@pytest.fixture(scope="module")
def models(iris):
    return [nk.train(iris, "target", params={"n_estimators": rounds}) for rounds in (2, 3)]


def files_of(workspace):
    return sorted((workspace.path / "objects").iterdir())


def test_versions_are_numbered_and_have_parents(workspace):
    datasets = workspace.datasets
    first = datasets.add("d", A)
    second = datasets.add("d", B, parents=first)
    joined = datasets.add("e", C, parents=[first, "d"])
    assert [(v.name, v.number) for v in (first, second, joined)] == [("d", 1), ("d", 2), ("e", 1)]
    assert (first.parents, second.parents, joined.parents) == ([], [first], [first, second])
    reopened = nk.Workspace().datasets
    assert reopened.get("d").equals(B) and reopened.get("d", 1).equals(A)
    assert reopened.list()[["name", "version", "rows", "parents"]].values.tolist() == [
        ["d", 1, 2, []],
        ["d", 2, 2, ["d v1"]],
        ["e", 1, 2, ["d v1", "d v2"]],
    ]
    assert len(reopened.list("e")) == 1


def test_content_is_stored_once_and_a_repeat_makes_no_new_version(workspace):
    datasets = workspace.datasets
    numbers = [datasets.add("d", frame).number for frame in (A, A.copy(), B, A)]
    assert numbers == [1, 1, 2, 1]
    assert datasets.get("d").equals(A), "the one added last"
    assert datasets.add("other", A).parents == []
    assert len(files_of(workspace)) == 2


def test_a_version_never_changes(workspace):
    frame = A.copy()
    version = workspace.datasets.add("d", frame)
    frame.loc[0, "x"] = 99
    loaded = version.load()
    loaded.loc[1, "x"] = 99
    assert version.load().equals(A)


@pytest.mark.parametrize(
    "name", ["../x'; --", "/etc/x", "a\\b", "<b>$x$</b>", "%", "X", "1", "データ", " a "]
)
def test_a_name_stays_a_name(workspace, models, tmp_path, name):
    workspace.datasets.add("x", B)
    data = workspace.datasets.add(name, A, tags=name)
    workspace.models.add(name, models[0], data=name, tags=name)
    assert workspace.datasets.get(name, tag=name).equals(A)
    assert workspace.models.version(name, name).data == data
    assert set(workspace.datasets.list()["name"]) == {"x", name}
    assert [path.name for path in tmp_path.iterdir()] == [".nbkit"]
    assert {path.parent for path in workspace.path.rglob("*")} == {workspace.path, workspace.path / "objects"}


def test_models_keep_parameters_scores_data_and_tags(workspace, iris, models):
    data = workspace.datasets.add("iris", iris)
    first = workspace.models.add("m", models[0], data=data, tags=["best", "small"])
    evaluation = models[1].evaluate(iris)
    second = workspace.models.add("m", models[1], data="iris", scores=evaluation)
    assert (first.params, first.scores, first.data) == ({"n_estimators": 2}, models[0].scores, data)
    assert second.scores == evaluation.scores
    best = workspace.models.get("m", tag="best")
    assert best.predict_proba(iris).equals(models[0].predict_proba(iris))
    workspace.models.tag(second, "best")
    assert (first.tags, second.tags) == (["small"], ["best", "latest"])
    listed = workspace.models.list()
    assert listed["data"].tolist() == ["iris v1"] * 2
    assert listed.loc[1, "accuracy"] == evaluation.scores["accuracy"]


def test_models_with_rows_or_code_need_consent(workspace, iris):
    class Mine(LinearRegression):
        pass

    svm = nk.train(iris, "target", learner="svm")
    with pytest.raises(InputError, match="include_rows=True"):
        workspace.models.add("svm", svm)
    assert workspace.models.add("svm", svm, include_rows=True).number == 1
    mine = nk.train(iris, iris.columns[0], learner=Mine())
    workspace.models.add("mine", mine)
    with pytest.raises(InputError, match="trusted=True"):
        workspace.models.get("mine")
    assert workspace.models.get("mine", trusted=True).predict(iris).equals(mine.predict(iris))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: w.datasets.get("custmers"), "Did you mean 'customers'"),
        (lambda w: w.datasets.get("customers", 7), "no version 7. It has 1 version: 1"),
        (lambda w: w.datasets.get("customers", tag="glod"), "Did you mean 'gold'"),
        (lambda w: w.datasets.get("customers", 1.5), "a number or a tag"),
        (lambda w: w.datasets.get("customers", 1, tag="gold"), "not both"),
        (lambda w: w.datasets.list("nope"), "no dataset 'nope'"),
        (lambda w: w.models.get("customers"), "no model 'customers'"),
        (lambda w: w.datasets.add(A, "swapped"), "must be text"),
        (lambda w: w.datasets.add("", A), "1 to 200 printable"),
        (lambda w: w.datasets.add("a\0b", A), "1 to 200 printable"),
        (lambda w: w.datasets.add("d", "file.csv"), "nk.load"),
        (lambda w: w.datasets.add("d", A, parents=B), "Expected a dataset's name"),
        (lambda w: w.datasets.add("d", A, tags=[3]), "must be text"),
        (lambda w: w.datasets.add("d", A.assign(f=[len, len])), "Cannot add 'd': in the column 'f'"),
        (lambda w: w.datasets.add("d", A, parents=nk.Workspace("other").datasets.add("o", B)), "not in the"),
        (lambda w: w.models.add("m", LinearRegression()), "nk.train"),
        (lambda w: w.lineage(C), "does not know where"),
        (lambda w: w.runs.get(), "no run"),
    ],
)
def test_mistakes_are_named_and_store_nothing(workspace, call, message):
    workspace.datasets.add("customers", A, tags="gold")
    with pytest.raises(InputError, match=message):
        call(workspace)
    assert len(workspace.datasets.list()) == len(files_of(workspace)) == 1


@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda file: file.write_bytes(file.read_bytes()[:-9]),
        lambda file: file.write_bytes(file.read_bytes().replace(b"\x01\x00\x00\x00", b"\x07\x00\x00\x00", 1)),
    ],
)
def test_a_damaged_version_is_an_error_until_it_is_added_again(workspace, damage):
    workspace.datasets.add("d", A)
    damage(*files_of(workspace))
    with pytest.raises(FormatError, match="The dataset 'd v1' is damaged"):
        workspace.datasets.get("d")
    assert workspace.datasets.add("d", A).number == 1
    assert workspace.datasets.get("d").equals(A)


def test_a_removed_version_keeps_its_number_and_a_parent_stays(workspace):
    datasets = workspace.datasets
    second = datasets.add("d", B, parents=datasets.add("d", A))
    with pytest.raises(InputError, match="is the parent of 'd v2'"):
        datasets.remove("d", 1)
    datasets.remove("d", 2)
    assert datasets.get("d").equals(A)
    with pytest.raises(InputError, match="was removed"):
        second.load()
    assert datasets.add("d", C).number == 3


def test_the_folder_is_private_and_follows_the_environment(tmp_path, monkeypatch):
    assert nk.Workspace().path == tmp_path / ".nbkit"
    monkeypatch.setenv("NBKIT_HOME", str(tmp_path / "else where?#"))
    folder = nk.Workspace().path
    assert (folder.name, folder.stat().st_mode & 0o777) == ("else where?#", 0o700)
    assert (folder / ".gitignore").read_text() == "*\n"


def test_a_newer_or_damaged_index_is_refused_and_left_alone(workspace):
    index = workspace.path / "workspace.sqlite"
    with closing(sqlite3.connect(index)) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(FormatError, match=r"format 99.*Upgrade nbkit"):
        nk.Workspace()
    index.write_bytes(b"not a database" * 100)
    with pytest.raises(FormatError, match="is damaged"):
        nk.Workspace()
    assert index.read_bytes() == b"not a database" * 100


@pytest.mark.parametrize(
    "frequency", [pd.offsets.CustomBusinessDay(holidays=["2020-01-03"]), pd.DateOffset(months=1)]
)
def test_dates_whose_frequency_has_no_name_still_open(frequency):
    frame = pd.DataFrame({"a": 1}, index=pd.date_range("2020-01-01", periods=9, freq=frequency))
    for table in (frame, frame.T):
        assert nk.Workspace().datasets.add("days", table).load().equals(table)


def test_labels_that_would_not_open_are_refused():
    table = pd.DataFrame([[1]], columns=pd.date_range("2020", periods=1, tz="dateutil/Europe/Paris"))
    with pytest.raises(nk.NbkitError, match="Cannot add"):
        nk.Workspace().datasets.add("days", table)
