"""Lineage leads from a model back to its source file."""

from pathlib import Path

import pytest

import nbkit as nk


@nk.step(cache=True)
def read(path):
    return nk.load(path)


@nk.step(cache=True)
def fit(table, rounds=2):
    return nk.train(table, "target", params={"n_estimators": rounds})


@pytest.fixture(autouse=True)
def _files():
    iris = nk.example("iris")
    iris.to_csv("a.csv", index=False)
    iris[::2].to_csv("b.csv", index=False)


def labels(x, workspace=None):
    return [node.label for node in (workspace or nk.Workspace()).lineage(x).nodes]


def test_steps_called_one_by_one_and_the_same_when_reused():
    expected = ["a.csv", "read(path=a.csv)", "fit(rounds=2)"]
    assert labels(fit(read("a.csv"))) == labels(fit(read("a.csv"))) == expected
    version = nk.Workspace().models.add("m", fit(read("a.csv")))
    assert labels(version) == labels("m") == labels(version.load()) == [*expected, "m v1"]
    assert nk.Workspace().lineage("m").to_frame()["from"].tolist() == [[], *([label] for label in expected)]


def test_plain_code_between_steps_does_not_break_the_chain():
    @nk.pipeline
    def flow():
        train, _ = nk.split(read("a.csv"), "target")
        return fit(train)

    assert labels(flow()) == ["a.csv", "read(path=a.csv)", "flow", "fit(rounds=2)"]


def test_a_chosen_model_leads_only_to_its_own_data():
    models = nk.Workspace().models

    @nk.step
    def ingest(path):
        return nk.Workspace().datasets.add(Path(path).stem, nk.load(path))

    @nk.pipeline
    def flow():
        fitted = [fit(ingest(path).load()) for path in ("a.csv", "b.csv")]
        return nk.step(lambda model: models.add("m", model))(nk.step(lambda both: both[1])(fitted))

    version = flow()
    assert labels(version) == ["b.csv", "ingest(path=b.csv)", "b v1", "fit(rounds=2)", "m v1"]
    assert version.data.label == "b v1"
    assert nk.Workspace().lineage(flow.last_run).sources == ["a.csv", "b.csv"]


def test_versions_that_one_step_adds_are_siblings_and_its_model_comes_from_them():
    workspace = nk.Workspace()

    @nk.step
    def everything(version):
        train, test = nk.split(version.load(), "target")
        parts = workspace.datasets.add("train", train), workspace.datasets.add("test", test)
        return *parts, workspace.models.add("m", fit.__wrapped__(train))

    raw = workspace.datasets.add("raw", nk.load("a.csv"), source="a.csv")
    train, test, model = everything(raw)
    assert train.parents == test.parents == [raw]
    assert model.data == train
    assert workspace.lineage(model).sources == ["a.csv"]


def test_lineage_follows_a_file_that_has_moved():
    ingest = nk.step(lambda path: nk.Workspace().datasets.add("d", nk.load(path)), cache=True)
    first = ingest("a.csv")
    Path("a.csv").rename("moved.csv")
    assert ingest("moved.csv") == first
    assert nk.Workspace().lineage(first).sources == ["moved.csv"]


def test_versions_in_another_workspace_keep_their_lineage():
    other = nk.Workspace("other")

    @nk.step(cache=True)
    def ingest(path):
        return other.datasets.add("d", nk.load(path))

    @nk.pipeline
    def flow():
        return other.models.add("m", fit(ingest("a.csv").load()))

    for _ in range(2):
        assert labels(flow(), other) == ["a.csv", "ingest(path=a.csv)", "d v1", "fit(rounds=2)", "m v1"]
    assert list(flow.last_run.steps["status"]) == ["reused", "reused"]
    assert nk.Workspace().datasets.list().empty


def test_a_check_that_is_repeated_does_not_lengthen_the_chain():
    table, check = read("a.csv"), nk.step(lambda table: table)
    for _ in range(3):
        check(table)
    assert labels(table) == ["a.csv", "read(path=a.csv)"]
