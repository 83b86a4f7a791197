"""The files in ``files/`` must open whole in every release. Never rewrite one: a new format adds its own.

Running this module writes those that are missing, so run it on the oldest libraries that nbkit supports.
"""

import json
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingClassifier
from sklearn.impute import KNNImputer
from sklearn.pipeline import make_pipeline
from xgboost import XGBClassifier

import nbkit as nk
from nbkit.explainers.storage import FORMAT as EXPLAINER_FORMAT
from nbkit.models.files.archives import read_archive
from nbkit.models.files.manifest import FORMAT
from nbkit.models.training.checkpoints import FORMAT as CHECKPOINT_FORMAT
from nbkit.models.training.checkpoints import Checkpoint

FILES = Path(__file__).parent / "files"
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")

TREES, NETWORK = {"n_estimators": 3, "max_depth": 2}, {"hidden_layer_sizes": (2,), "max_iter": 5}
NESTED = CalibratedClassifierCV(
    make_pipeline(nk.Preparer(), XGBClassifier(**TREES)), method="isotonic", cv=2, ensemble=False
)
MODELS = {
    "xgboost": ("size", {"params": TREES, "validation": 0.2, "early_stopping": 2, "metrics": ["f1_macro"]}),
    "xgboost-unprepared": ("size", {"params": TREES, "positive": "L", "prepare": False}),
    "linear": ("size", {"learner": "linear", "prepare": {"outliers": "clip", "indicators": True}}),
    "linear-imputer": ("spend", {"learner": "linear", "prepare": {"impute": KNNImputer()}}),
    "forest": ("size", {"learner": "forest", "params": TREES}),
    "forest-regression": ("spend", {"learner": "forest", "params": TREES}),
    "mlp": ("size", {"learner": "mlp", "params": NETWORK}),
    "mlp-regression": ("spend", {"learner": "mlp", "params": NETWORK}),
    "svm": ("size", {"learner": "svm"}),
    "svm-regression": ("spend", {"learner": "svm"}),
    "bayes": ("size", {"learner": "bayes"}),
    "kmeans": (None, {"params": {"n_clusters": 2}}),
    "pipeline": ("size", {"learner": NESTED}),
}
# Each needs format 2, by its target and by its columns.
MOVED = {"xgboost": {"params": TREES}, "forest": {"learner": "forest", "params": TREES}}
BOOSTERS = {
    "lightgbm": LGBMClassifier(min_child_samples=5, verbose=-1, **TREES),
    "catboost": CatBoostClassifier(verbose=False, allow_writing_files=False, **TREES),
    "hist": HistGradientBoostingClassifier(max_iter=3, max_depth=2, min_samples_leaf=5),
}
BOOSTERS |= {
    f"{name}-pipeline": make_pipeline(nk.Preparer(), BOOSTERS[name]) for name in ("lightgbm", "catboost")
}
# In format 1, dill stored LightGBM and CatBoost.
BOOSTER_FILES = [(1, "lightgbm"), (1, "catboost"), (1, "hist"), *((2, name) for name in BOOSTERS)]
RUN = {"params": {"n_estimators": 12, "max_depth": 2}, "metrics": ["error"], "sample_weight": "spend"}


def table(start=0):
    """Sixty rows with each kind of column, and gaps."""
    n = np.arange(start, start + 60)
    spend = (n * 7 % 41) + 15.0 * (n % 3 == 0)
    return pd.DataFrame(
        {
            "age": 20 + n * 7 % 41,
            "rate, %": np.where(n % 9 == 0, np.nan, n * 5 % 17 / 4),
            "plan": pd.Categorical(np.where(n % 3 == 0, "pro", np.where(n % 11 == 0, None, "basic"))),
            "active": n % 4 == 0,
            "joined": pd.Timestamp("2024-01-01") + pd.to_timedelta(n * 13 % 200, "D"),
            "spend": spend,
            "size": np.array(["S", "M", "L"])[np.digitize(spend, [17, 33])],
        }
    )


def awkward(start=0):
    """The same rows with a target far from 0, numbers as text, and two words for a gap."""
    rows = table(start).drop(columns=["size", "joined"])
    plan = np.array(["NA", "None", "pro"])[np.arange(start, start + 60) % 3]
    return rows.assign(spend=rows["spend"] + 1e6, age=rows["age"].map("${}".format), plan=plan)


def trained(name):
    target, options = MODELS[name]
    unused = {"spend", "size", *["joined"] * (options.get("prepare") is False)} - {target}
    return nk.train(table().drop(columns=list(unused)), target, **options)


def explainer_of(name):
    if name == "model":
        return nk.Explainer(trained("xgboost"), table(5))
    X = table()[["age", "active"]].to_numpy(float)
    estimator = GradientBoostingRegressor(random_state=0, **TREES).fit(X, table()["spend"])
    return nk.Explainer(estimator.predict, X, categorical=[1])


def behaviour(opened):
    """What a user sees of a model or an explainer, as text and numbers."""
    rows, is_model = table(100), isinstance(opened, nk.Model)
    explainer = nk.Explainer(opened) if is_model else opened
    known = rows if isinstance(explainer.model, nk.Model) else rows[["age", "active"]].to_numpy(float)
    explanation = explainer.explain(known[:1], samples=256).to_frame().sort_values("condition")
    text, numbers = [*explainer.to_frame()["condition"], *explanation["condition"]], [explanation["weight"]]
    if is_model:
        text += [
            repr([opened.labels, opened.features, opened.best_round]),
            *opened.predict(rows[:8]).astype(str).str[:4],
        ]
        if opened.task == "clustering":  # pandas 2.2 writes dates of other units wrongly.
            text.append(opened.centres.astype({"joined": "datetime64[ns]"}).to_json())
        scores = opened.evaluate(rows).to_frame().select_dtypes("number")
        numbers += [opened.outputs(rows[:8]), opened.curves, opened.importance(), scores]
    return {"text": text, "numbers": np.concatenate([np.ravel(each) for each in numbers]).tolist()}


def assert_as_recorded(opened, file):
    then, now = json.loads(file.with_name(f"{file.name}.json").read_text()), behaviour(opened)
    assert now["text"] == then["text"]
    np.testing.assert_allclose(now["numbers"], then["numbers"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", MOVED)
def test_models_of_format_2_open_whole(name):
    file = FILES / f"format-2-{name}.nbkit"
    model, then = nk.load_model(file), json.loads(file.with_name(f"{file.name}.json").read_text())
    np.testing.assert_allclose(model.predict(awkward(100)[:8]), then, rtol=0, atol=1e-4)
    assert model.fitted.format == model.preparer.format == FORMAT == 2


@pytest.mark.parametrize(("version", "name"), BOOSTER_FILES)
def test_other_boosters_open_whole(version, name):
    file = FILES / f"format-{version}-{name}.nbkit"
    assert_as_recorded(nk.load_model(file, trusted=version == 1 and name != "hist"), file)


@pytest.mark.parametrize("name", MODELS)
def test_models_of_format_1_open_whole(name):
    file = FILES / f"format-1-{name}.nbkit"
    model = nk.load_model(file)
    assert_as_recorded(model, file)
    then, now = (
        json.loads(read_archive(path, "model")["model.json"])
        for path in (file, model.save("again", include_rows=True))
    )
    np.testing.assert_allclose(now["answers"]["outputs"], then["answers"]["outputs"], rtol=1e-4, atol=1e-5)
    assert now | {"answers": None} == then | {"answers": None}


@pytest.mark.parametrize("version", range(1, EXPLAINER_FORMAT + 1))
@pytest.mark.parametrize("name", ["model", "estimator"])
def test_explainers_open_whole(version, name):
    file = FILES / f"format-{version}-{name}.explainer"
    assert_as_recorded(nk.Explainer.load(file), file)


@pytest.mark.parametrize("version", range(1, CHECKPOINT_FORMAT + 1))
def test_checkpoints_are_resumed(version):
    shutil.copytree(FILES / f"format-{version}-checkpoints", "kept")
    saved = read_archive(next(Path("kept").glob("*/checkpoint.zip")), "checkpoint")
    then = json.loads(saved["state.json"])["history"]["curves"]["train-logloss"]
    model = nk.train(table(), "size", checkpoint="kept", **RUN)
    assert model.notes == ["Resumed from a checkpoint after 10 rounds."]
    assert model.curves["train-logloss"].tolist()[:10] == then
    assert model.evaluate(table(), sample_weight="spend").scores["logloss"] < then[-1]
    model.fitted.booster = model.estimator[:10]
    assert model.evaluate(table(), sample_weight="spend").scores["logloss"] == pytest.approx(
        then[-1], rel=1e-5
    )


def write_missing_files():
    for name, options in MOVED.items():
        if not (file := FILES / f"format-2-{name}.nbkit").exists():
            (model := nk.train(awkward(), "spend", **options)).save(file)
            predicted = model.predict(awkward(100)[:8]).tolist()
            file.with_name(f"{file.name}.json").write_text(json.dumps(predicted) + "\n")
    made = {FILES / f"format-1-{name}.nbkit": trained(name) for name in MODELS}
    for name, learner in BOOSTERS.items():
        made[FILES / f"format-{FORMAT}-{name}.nbkit"] = nk.train(
            table().drop(columns="spend"), "size", learner=learner
        )
    for name in ("model", "estimator"):
        made[FILES / f"format-{EXPLAINER_FORMAT}-{name}.explainer"] = explainer_of(name)
    for file, saved in made.items():
        if not file.exists():
            saved.save(file, include_rows=True)
            file.with_name(f"{file.name}.json").write_text(json.dumps(behaviour(saved)) + "\n")
    if not (folder := FILES / f"format-{CHECKPOINT_FORMAT}-checkpoints").exists():
        with mock.patch.object(Checkpoint, "remove"):
            nk.train(table(), "size", checkpoint=folder, **RUN)


if __name__ == "__main__":
    write_missing_files()
