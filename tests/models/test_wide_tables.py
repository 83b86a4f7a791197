"""Models of many columns: their predictions, and their files, which store the columns' records by key."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nbkit as nk
from nbkit.errors import FormatError
from nbkit.fingerprints import fingerprint
from nbkit.models.files.archives import read_archive, write_archive
from nbkit.models.files.transposed import restored, transposed

STORED = Path(__file__).parent / "files" / "wide" / "format-2-wide.nbkit"
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2)
KEYS = st.sampled_from(["a", "floats", "sizes"])
JSON = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=8
)


def wide():
    """Numbers by a formula, so that the stored model's rows never change."""
    rows, columns = np.arange(40)[:, None], np.arange(510)
    X = pd.DataFrame((rows * rows * 7 + rows * columns * 13) % 31 / 4 + rows % 2).add_prefix("c")
    X.iloc[::5, ::7] = np.nan
    return X, pd.Series(rows[:, 0] % 2, name="y")


def test_a_linear_model_predicts_as_scikit_learns_pipeline():
    X, y = wide()
    steps = make_pipeline(
        SimpleImputer(strategy="median"), StandardScaler(), LogisticRegression(max_iter=1000)
    )
    model = nk.train(X, y, learner="linear")
    np.testing.assert_allclose(
        model.predict_proba(X * 0.9), steps.fit(X, y).predict_proba(X * 0.9), atol=1e-8
    )
    np.testing.assert_array_equal(
        model.outputs(X), model.estimator.predict_proba(model.preparer.transform(X))
    )


@pytest.mark.parametrize("learner", [["linear"], ["xgboost"], ["linear", "bayes"]], ids="+".join)
def test_a_file_gives_back_the_same_model(learner, tmp_path):
    X, y = wide()
    X = X.assign(**{"ends in \0": X["c1"] + 1} if learner[1:] else {}, plan=["a", "b", "c", None] * 10)
    if learner[1:]:
        model = nk.search(
            X, y, {"linear": {"C": [1e-4]}}, learner=learner, cv=2, cluster="serial", progress=False
        ).ensemble()
    else:
        model = nk.train(
            X, y, learner=learner[0], params={"n_estimators": 2} if "xgboost" in learner else None
        )
    opened = nk.load_model(path := model.save(tmp_path / "wide.nbkit"))
    assert json.loads(read_archive(path, "model")["model.json"])["format"] == 2
    assert fingerprint(opened) == fingerprint(model)
    assert opened.save(tmp_path / "again.nbkit").read_bytes() == path.read_bytes()
    np.testing.assert_array_equal(opened.outputs(X), model.outputs(X))


def test_a_stored_model_predicts_as_it_did():
    expected = json.loads(STORED.with_suffix(".json").read_text())
    model = nk.load_model(STORED)
    np.testing.assert_allclose(model.outputs(wide()[0].iloc[:6] * 0.9)[:, 1], expected, rtol=1e-9)
    assert model.estimator.feature_names_in_.dtype == object


def test_a_file_that_lacks_some_floats_is_refused(tmp_path):
    members = read_archive(STORED, "model")
    write_archive(tmp_path / "cut.nbkit", members | {"columns.f64": members["columns.f64"][:-8]})
    with pytest.raises(FormatError, match="could not be loaded"):
        nk.load_model(tmp_path / "cut.nbkit")


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(JSON, max_size=5))
def test_any_json_is_restored_exactly(values):
    stored = json.dumps(transposed(values, floats := bytearray()))
    assert json.dumps(list(restored(json.loads(stored), bytes(floats)))) == json.dumps(values)


def test_intervals_find_the_one_column_of_many_that_sets_the_errors(tmp_path):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 150))).add_prefix("c").assign(plan=["a", "b"] * 1500)
    X.iloc[::9, 140:145] = np.nan
    rows = X.assign(y=5 * X["c0"] + random.normal(size=3000) * (0.2 + X["c130"].abs()))
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        model = nk.train(rows[:1000], "y", learner="linear").with_intervals(
            rows[1000:1600].assign(c5=[1.0] + [0.0] * 599)
        )
    assert len(model.widths.difficulty.preparer.columns_used_) <= 102
    new = rows[1600:]
    found = nk.load_model(model.save(tmp_path / "ranges.nbkit")).predict_interval(new)
    assert 0.87 < new["y"].between(found["low"], found["high"]).mean() < 0.93
    assert (found["high"] - found["low"]).corr(new["c130"].abs()) > 0.6
