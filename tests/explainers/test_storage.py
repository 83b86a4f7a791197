import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import nbkit as nk
from nbkit.models.files.archives import read_archive, write_archive

SAVED = Path(__file__).parents[1] / "models" / "files" / "format-1-model.explainer"


def rewritten(change):
    members = read_archive(SAVED, "explainer")
    manifest = json.loads(members["explainer.json"])
    change(manifest)
    write_archive("changed", members | {"explainer.json": json.dumps(manifest).encode()})
    return "changed"


def test_a_new_process_gives_the_same_bits_from_an_explainer_or_a_model(model, churn):
    nk.Explainer(model).save("churn.explainer")
    model.save("churn.model")
    script = (
        "import nbkit as nk; rows = nk.example('churn').head(40)\n"
        "nk.Explainer.load('churn.explainer').explain(rows).to_frame().to_pickle('explainer.pkl')\n"
        "nk.explain(nk.load_model('churn.model'), rows).to_frame().to_pickle('model.pkl')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    expected = nk.explain(model, churn.head(40)).to_frame()
    for name in ("explainer.pkl", "model.pkl"):
        pd.testing.assert_frame_equal(pd.read_pickle(name), expected, check_exact=True)


@pytest.mark.parametrize(
    "make",
    [
        lambda X, y: RandomForestClassifier(3, random_state=0).fit(X, y),
        lambda X, y: RandomForestClassifier(3, random_state=0).fit(X.to_numpy(), y).predict_proba,
        lambda X, y: xgboost.XGBClassifier(n_estimators=3).fit(X, y),
        lambda X, y: xgboost.XGBClassifier(n_estimators=3).fit(X, y + (X["y"] > 0)),
        lambda X, y: xgboost.XGBRegressor(n_estimators=3, missing=0).fit(X, y),
        lambda X, y: xgboost.XGBRegressor(n_estimators=3).fit(X, y).get_booster(),
        lambda X, y: xgboost.XGBClassifier(early_stopping_rounds=2).fit(
            X, y, eval_set=[(X, 1 - y)], verbose=0
        ),
        lambda X, y: make_pipeline(nk.Preparer(), RandomForestClassifier(3, random_state=0)).fit(X, y),
    ],
)
def test_estimators_open_without_trust(normal, make):
    data = normal.assign(x=normal["x"].round())
    explainer = nk.Explainer(make(data, (data["x"] >= 0).astype(int)), data)
    loaded = nk.Explainer.load(explainer.save("saved"))
    assert loaded.explain(data.head()).to_frame().equals(explainer.explain(data.head()).to_frame())


def test_a_function_opens_only_with_trust(normal):
    explainer = nk.Explainer(lambda rows: 3 * rows["x"], normal)
    explainer.save("saved")
    for trusted in (False, "no"):
        with pytest.raises(nk.NbkitError, match=r"would run code.*trusted=True"):
            nk.Explainer.load("saved", trusted)
    loaded = nk.Explainer.load("saved", trusted=True)
    assert loaded.explain(normal.iloc[0]).terms() == explainer.explain(normal.iloc[0]).terms()


@pytest.mark.parametrize("through_train", [False, True])
def test_training_rows_are_saved_only_when_asked(normal, through_train):
    y = normal["x"] > 0
    neighbours = KNeighborsClassifier()
    model = (
        nk.train(normal.assign(t=y), "t", learner=neighbours) if through_train else neighbours.fit(normal, y)
    )
    explainer = nk.Explainer(model, normal)
    with pytest.raises(nk.NbkitError, match="include_rows=True"):
        explainer.save("saved")
    assert not Path("saved").exists()
    assert (
        nk.Explainer.load(explainer.save("saved", include_rows=True)).to_frame().equals(explainer.to_frame())
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest: manifest.update(format=2), "Upgrade nbkit"),
        (lambda manifest: manifest.pop("distributions"), "damaged"),
        (lambda manifest: manifest.update(model={"kind": "DMatrix", "method": None}), "unknown kind"),
    ],
)
def test_a_strange_manifest_is_refused(change, message):
    with pytest.raises(nk.NbkitError, match=message):
        nk.Explainer.load(rewritten(change))


def test_other_files_are_refused(model):
    Path("cut").write_bytes(SAVED.read_bytes()[:-50])
    for path, message in [
        ("cut", "truncated"),
        (model.save("model"), "load_model"),
        ("cuts", "Did you mean 'cut'"),
    ]:
        with pytest.raises(nk.NbkitError, match=message):
            nk.Explainer.load(path)


def test_a_model_inside_a_function_is_stored_as_data(model, churn):
    explainer = nk.Explainer(lambda rows: model.outputs(rows)[:, 1], churn[model.features])
    assert b"nbkit.models" not in read_archive(explainer.save("saved"), "explainer")["estimator.dill"]
    loaded = nk.Explainer.load("saved", trusted=True)
    assert (
        loaded.explain(churn.iloc[0], samples=64).terms()
        == explainer.explain(churn.iloc[0], samples=64).terms()
    )


def test_rows_that_a_function_refers_to_are_saved_only_when_asked(normal):
    svm = nk.train(normal.head(50).assign(t=lambda rows: rows["x"] > 0), "t", learner="svm")
    for function in (lambda rows: rows["x"] - normal["x"].mean(), lambda rows: svm.outputs(rows)):
        with pytest.raises(nk.NbkitError, match="include_rows=True"):
            nk.Explainer(function, normal).save("saved")
