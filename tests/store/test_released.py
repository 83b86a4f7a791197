"""What the first release stored outside model files, and the digests by which it finds things again.

``format-1-others.zip`` was written by `make_archive` on that release. Never make it again.
"""

import json
import os
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import nbkit as nk
from nbkit.fingerprints.hasher import Hasher
from tests.models.test_old_files import table

ARCHIVE = Path(__file__).parent.absolute() / "format-1-others.zip"
NUMBERS = table()[["age", "spend"]]


def experiment():
    return nk.experiment(
        {"t": (NUMBERS, "spend")}, {"alpha": [1, 1e6]}, learner="linear", cv=2, report="report.json"
    )


def digests(find_metric, Problem):
    """Of all that is nbkit's own in the keys of journals, checkpoints, cached steps and model versions."""
    values = {name: getattr(nk, name) for name in nk.__all__}
    values |= {
        name: find_metric(name)
        for name in ("logloss", "f1", "neg_log_loss", "aucpr", "neg_max_error", "inertia")
    }
    values["own metric"], values["problem"] = (
        nk.metric(max, maximize=True),
        Problem("classification", "y", ("a", "b")),
    )
    values["preparer"] = nk.Preparer(outliers="clip", indicators=True, scale=False).fit(table())
    values["preparer"].transform(table())
    values["schema"], values["rule"] = nk.Schema.infer(table()), nk.MedianStopping()
    return {name: Hasher().fingerprint(value) for name, value in values.items()}


def make_archive(find_metric, Problem):
    os.chdir(tempfile.mkdtemp())
    nk.Schema.infer(table()).save("schema.json")
    search = nk.GridSearchCV(make_pipeline(nk.Preparer(), Ridge()), {"ridge__alpha": [1, 1e6]}, cv=2)
    models = nk.Workspace().models
    models.add("bayes", nk.train(table(), "size", learner="bayes"))
    predicted = (
        models.add("search", nk.train(NUMBERS, "spend", learner=search)).load(trusted=True).predict(NUMBERS)
    )
    report = experiment().report | {"platform": "host"}
    Path("report.json").write_text(json.dumps(report))
    Path("then.json").write_text(
        json.dumps({"digests": digests(find_metric, Problem), "predicted": predicted.tolist()})
    )
    shutil.make_archive(str(ARCHIVE.with_suffix("")), "zip", ".")


@pytest.fixture
def then():
    shutil.unpack_archive(ARCHIVE, ".")
    return json.loads(Path("then.json").read_text())


def test_digests_are_as_they_were(then):
    from nbkit.learners.problem import Problem
    from nbkit.metrics.registry import find_metric

    now = digests(find_metric, Problem)
    if pd.Index(["a"]).dtype == object:  # A fitted preparer holds an index, and the release needed pandas 3.
        del then["digests"]["preparer"]
    assert {name: now[name] for name in then["digests"]} == then["digests"]


def test_the_same_model_gives_the_same_version(then):
    models = nk.Workspace().models
    assert models.add("bayes", models.get("bayes")) == models.version("bayes", 1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_dill_member_that_names_a_moved_class_opens(then):
    model = nk.Workspace().models.get("search", trusted=True)
    assert type(model.estimator) is nk.GridSearchCV
    assert model.predict(NUMBERS).tolist() == pytest.approx(then["predicted"])


def test_a_schema_and_a_report_open(then):
    assert nk.Schema.load("schema.json") == nk.Schema.infer(table())
    before = json.loads(Path("report.json").read_text())["results"]["t"]
    other = nk.experiment(
        {"u": (NUMBERS, "spend")}, {"alpha": [1, 1e6]}, learner="linear", cv=2, report="report.json"
    )
    assert other.report["results"]["t"] == before
    assert other.report["results"]["u"]["score"] == pytest.approx(before["score"])
