import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import dill
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier
from sklearn.impute import KNNImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import nbkit as nk
from nbkit.fingerprints import fingerprint
from nbkit.models.files import dill_members
from nbkit.models.files.archives import unzipped, zipped
from nbkit.models.files.manifest import FORMAT
from nbkit.models.files.portable import with_portable_parts

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def rewrite(path, changes):
    members = unzipped(path.read_bytes()) | changes
    path.write_bytes(zipped({name: content for name, content in members.items() if content is not None}))


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("binary", {"params": {"n_estimators": 4}, "validation": 0.2}),
        ("multiclass", {"params": {"n_estimators": 4}, "positive": "low"}),
        ("regression", {"params": {"n_estimators": 4, "booster": "gblinear"}}),
        ("binary", {"params": {"n_estimators": 4}, "prepare": False}),
        ("multiclass", {"learner": "linear"}),
        ("binary", {"learner": "forest", "params": {"n_estimators": 2}}),
        ("regression", {"learner": "mlp", "params": {"max_iter": 2}}),
        ("multiclass", {"learner": "bayes"}),
        ("binary", {"learner": HistGradientBoostingClassifier(max_iter=2, random_state=0)}),
        ("binary", {"learner": make_pipeline(nk.Preparer(), LogisticRegression())}),
        (
            "binary",
            {"learner": CalibratedClassifierCV(make_pipeline(nk.Preparer(), LogisticRegression()), cv=2)},
        ),
        ("regression", {"learner": GradientBoostingRegressor(n_estimators=2)}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_gives_back_the_same_model_and_repeats_its_bytes(make_table, kind, options):
    rows = make_table(kind).astype({"plan": "category"})
    model = nk.train(rows, "y", **options)
    path = model.save("model")
    loaded = nk.load_model(path)
    pd.testing.assert_series_equal(loaded.predict(rows), model.predict(rows), check_exact=True)
    assert loaded.evaluate(rows).to_frame().equals(model.evaluate(rows).to_frame())
    assert (repr(loaded), loaded._repr_html_()) == (repr(model), model._repr_html_())
    assert loaded.curves.equals(model.curves)
    assert fingerprint(loaded) == fingerprint(model)
    for same in (loaded, pickle.loads(pickle.dumps(model)), nk.train(rows, "y", **options)):
        assert same.save("again").read_bytes() == path.read_bytes()
    members = unzipped(path.read_bytes())
    assert not any(b"nbkit" in content for name, content in members.items() if name != "model.json")


def test_early_stopping_holds_after_loading_in_a_new_process_and_inside_explanations(make_table):
    rows, test = make_table(), make_table(seed=1, rows=20)
    model = nk.train(rows, "y", params={"learning_rate": 0.5}, validation=0.3, early_stopping=20)
    shorter = nk.train(
        rows, "y", params={"learning_rate": 0.5, "n_estimators": model.best_round}, validation=0.3
    )
    expected = shorter.predict_proba(test)["yes"].tolist()
    assert model.predict_proba(test)["yes"].tolist() == expected
    assert np.ravel(nk.explain(model, test, label="yes").prediction).tolist() == expected
    model.save("model")
    test.to_parquet("test.parquet")
    script = """
import json, numpy, pandas, nbkit
model, test = nbkit.load_model("model"), pandas.read_parquet("test.parquet")
explained = numpy.ravel(nbkit.explain(model, test, label="yes").prediction)
print(json.dumps([model.predict_proba(test)["yes"].tolist(), explained.tolist()]))
"""
    assert json.loads(subprocess.check_output([sys.executable, "-c", script])) == [expected, expected]


def test_a_cut_or_changed_file_is_refused(make_table):
    path = nk.train(make_table(), "y", params={"n_estimators": 3}).save("model")
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for content in [*(whole[:size] for size in range(0, len(whole), 197)), whole[:-1], flipped]:
        path.write_bytes(content)
        with pytest.raises(nk.NbkitError, match="truncated or damaged"):
            nk.load_model(path)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.json": json.dumps({"format": FORMAT + 1}).encode()}, "Upgrade nbkit"),
        ({"model.json": None}, "not an nbkit model"),
        ({"model.json": b'{"format": 1}'}, "damaged"),
        ({"learner.ubj": b"nonsense"}, "damaged"),
    ],
)
def test_newer_and_foreign_archives_are_refused(make_table, changes, message):
    path = nk.train(make_table(), "y", params={"n_estimators": 3}).save("model")
    rewrite(path, changes)
    with pytest.raises(nk.NbkitError, match=message):
        nk.load_model(path)


def test_other_files_are_refused():
    Path("model.pkl").write_bytes(pickle.dumps(LogisticRegression()))
    with pytest.raises(nk.NbkitError, match="not an nbkit model"):
        nk.load_model("model.pkl", trusted=True)
    with pytest.raises(FileNotFoundError, match=r"Did you mean 'model\.pkl'"):
        nk.load_model("model.pk")


def test_a_failed_save_leaves_the_old_file_whole(make_table, monkeypatch):
    rows = make_table()
    old = nk.train(rows, "y", learner="bayes").save("model").read_bytes()

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(nk.NbkitError, match="No space left"):
        nk.train(rows, "y", learner="linear").save("model")
    assert [(path.name, path.read_bytes()) for path in Path().iterdir()] == [("model", old)]


def test_code_in_a_file_runs_only_when_trusted(make_table):
    class LeavesAMark:
        def __reduce__(self):
            return os.mkdir, ("mark",)

    path = nk.train(make_table(), "y", learner="linear").save("model")
    rewrite(path, {"learner.skops": skops.io.dumps(FunctionTransformer(os.mkdir))})
    with pytest.raises(nk.NbkitError, match=r"mkdir.*trusted=True"):
        nk.load_model(path)
    rewrite(path, {"learner.dill": dill.dumps(LeavesAMark())})
    with pytest.raises(nk.NbkitError, match="trusted=True"):
        nk.load_model(path)
    assert not Path("mark").exists()
    nk.load_model(path, trusted=True)
    assert Path("mark").exists()


def test_a_class_from_a_script_opens_in_another_process_when_trusted(make_table):
    rows = make_table()
    rows.to_parquet("rows.parquet")
    script = """
import numpy as np, pandas, nbkit
from sklearn.linear_model import LogisticRegression

class Hesitant(LogisticRegression):
    def predict_proba(self, X):
        return np.add(super().predict_proba(X), 0.5) / 2

nbkit.train(pandas.read_parquet("rows.parquet"), "y", learner=Hesitant()).save("model")
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    with pytest.raises(nk.NbkitError, match="trusted=True"):
        nk.load_model("model")
    expected = (nk.train(rows, "y", learner=LogisticRegression()).outputs(rows) + 0.5) / 2
    np.testing.assert_allclose(nk.load_model("model", trusted=True).outputs(rows), expected)


def test_a_tree_that_points_outside_itself_is_refused(make_table):
    model = nk.train(make_table(), "y", learner="forest", params={"n_estimators": 1})
    path = model.save("model")
    model.estimator.estimators_[0].tree_.children_left[0] = 10**6
    rewrite(path, {"learner.skops": skops.io.dumps(with_portable_parts(model.estimator))})
    with pytest.raises(nk.NbkitError, match="points outside itself"):
        nk.load_model(path)


class Remembers(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.seen = np.unique(y), {"all": np.array(X)}
        return self

    def predict(self, X):
        return self.classes_[[0] * len(X)]


@pytest.mark.parametrize(
    ("options", "holder"),
    [
        ({"learner": "svm"}, "SVC"),
        ({"learner": KNeighborsClassifier()}, "KNeighborsClassifier"),
        ({"learner": make_pipeline(nk.Preparer(impute=KNNImputer()), LogisticRegression())}, "KNNImputer"),
        ({"learner": "linear", "prepare": {"impute": KNNImputer()}}, "KNNImputer"),
        ({"learner": Remembers()}, "Remembers"),
    ],
)
def test_training_rows_are_saved_only_when_asked(make_table, options, holder):
    rows = make_table(rows=80)
    rows.loc[0, "x"] = None
    model = nk.train(rows, "y", **options)
    with pytest.raises(nk.NbkitError, match=f"{holder} keeps training rows.*include_rows=True"):
        model.save("model")
    assert not Path("model").exists()
    path = model.save("model", include_rows=True)
    if holder != "Remembers":
        np.testing.assert_array_equal(nk.load_model(path).outputs(rows), model.outputs(rows))


@pytest.mark.parametrize(("learner", "target"), [("linear", "y"), ("bayes", "y"), ("kmeans", None)])
@pytest.mark.filterwarnings("ignore::nbkit.NbkitWarning")
def test_a_file_does_not_grow_with_the_rows_or_hold_their_ids(make_table, learner, target):
    sizes = []
    for count in (200, 2000):
        rows = make_table(rows=count).assign(customer_id=[f"secret-{i}" for i in range(count)])
        content = b"".join(
            unzipped(nk.train(rows, target, learner=learner).save("model").read_bytes()).values()
        )
        assert b"secret" not in content
        sizes.append(len(content))
    assert sizes[1] < sizes[0] + 1000


def test_xgboost_in_a_pipeline_opens_without_trust(make_table):
    rows = make_table("multiclass")
    model = nk.train(rows, "y", learner=make_pipeline(nk.Preparer(), xgboost.XGBRFClassifier(n_estimators=2)))
    loaded = nk.load_model(model.save("model"))
    np.testing.assert_array_equal(loaded.outputs(rows), model.outputs(rows))
    assert loaded.estimator[-1].n_estimators == 2


def test_code_of_another_python_is_refused_rather_than_run(make_table, monkeypatch):
    rows = make_table()
    steps = nk.Preparer(), FunctionTransformer(lambda X: 2 * X), LogisticRegression()
    model = nk.train(rows, "y", learner=make_pipeline(*steps))
    assert b"nbkit.preparation" not in unzipped(model.save("model").read_bytes())["learner.dill"]
    np.testing.assert_array_equal(nk.load_model("model", trusted=True).outputs(rows), model.outputs(rows))
    monkeypatch.setattr(dill_members, "_PYTHON", "3.99")
    with pytest.raises(nk.NbkitError, match=r"runs only on Python 3\.\d+, and this is 3\.99"):
        nk.load_model("model", trusted=True)


@pytest.mark.parametrize("as_array", [False, True])
def test_rows_that_a_function_refers_to_are_saved_only_when_asked(make_table, as_array):
    rows = make_table().drop(columns="plan")
    known = rows[["x", "z"]].to_numpy() if as_array else rows[["x", "z"]]
    centred = FunctionTransformer(lambda X: X - known.mean(axis=0))
    model = nk.train(rows, "y", learner=make_pipeline(centred, LogisticRegression()), validation=0.2)
    with pytest.raises(nk.NbkitError, match="code uses a variable that keeps training rows"):
        model.save("model")
    assert json.loads(unzipped(model.save("model", include_rows=True).read_bytes())["model.json"])[
        "holds_rows"
    ]


def test_the_scores_of_partial_least_squares_count_as_rows(make_table):
    with pytest.raises(nk.NbkitError, match="PLSRegression keeps training rows"):
        nk.train(make_table("regression"), "y", learner=PLSRegression()).save("model")


def test_a_model_that_other_libraries_would_misread_is_refused(make_table):
    """XGBoost 3.2 opens a dart model of 3.5, and drops the trees' weights. Another learner stands for that."""
    rows = make_table()
    path, other = (nk.train(rows, "y", params={"n_estimators": n}).save(f"model-{n}") for n in (3, 4))
    manifest = json.loads(unzipped(path.read_bytes())["model.json"])
    manifest["versions"]["xgboost"] = manifest["answers"]["versions"]["xgboost"] = "9.0"
    rewrite(path, {"model.json": json.dumps(manifest).encode()})
    assert nk.load_model(path).versions["xgboost"] == "9.0"
    rewrite(path, {"learner.ubj": unzipped(other.read_bytes())["learner.ubj"]})
    with pytest.raises(nk.NbkitError, match=r"does not predict as it did.*xgboost 9\.0"):
        nk.load_model(path)
