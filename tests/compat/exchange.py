"""One side of `test_exchange.py`: ``exchange.py save:FOLDER open:FOLDER``."""

import io
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import nbkit as nk
from nbkit.learners.registry import LEARNERS

TARGETS = {
    "classification": "churn",
    "multiclass": "region",
    "regression": "monthly_charge",
    "clustering": None,
}
NAMED = [
    (name, kind)
    for name, learner in LEARNERS.items()
    for kind in TARGETS
    if kind.replace("multiclass", "classification") in learner.tasks
]
OTHERS = ["bagged", "blend", "calibrated", "pipeline", "trees"]
_QUICK = {name: {"n_estimators": 8} for name in ("xgboost", "lightgbm", "forest", "extra_trees")}
_QUICK |= {"catboost": {"iterations": 8}, "hist": {"max_iter": 8}, "mlp": {"max_iter": 20}}


def tables():
    """Training rows and new rows, as this pandas reads them: with gaps, text, and dates typed and as text."""
    table = nk.example("churn").head(360).query("region != 'islands'")
    table = table.assign(
        ends=np.where(table["contract"] == "monthly", "9999-12-31", "2026-06-30"),
        remark="has the "
        + table["plan"]
        + " plan, pays by "
        + table["payment_method"]
        + " "
        + table["customer_id"],
    )
    table = pd.read_csv(io.StringIO(table.to_csv(index=False)), parse_dates=["signup_date"])
    return table[:300], table[300:].replace({"plan": {"plus": "unseen"}})


def models(train):
    for name, kind in NAMED:
        yield f"{name}-{kind}", nk.train(train, TARGETS[kind], learner=name, params=_QUICK.get(name))
    grids = {"xgboost": {"n_estimators": [8]}, "linear": {"C": [1]}, "forest": {"n_estimators": [8]}}
    result = nk.search(train, "churn", grids, learner=list(grids), cv=2, cluster="serial", resume=False)
    yield "blend", result.ensemble()
    yield "calibrated", nk.train(train[:200], "churn", params=_QUICK["xgboost"]).calibrated(train[200:])
    bagged = {"n_estimators": 8, "boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}
    yield "bagged", nk.train(train, "churn", learner="lightgbm", params=bagged)
    pipeline = make_pipeline(nk.Preparer(), LogisticRegression())
    yield "pipeline", nk.train(train, "churn", learner=pipeline, prepare=False)
    yield "trees", nk.train(train, "churn", learner=GradientBoostingClassifier(n_estimators=8))


def answers(model, rows):
    numbers = model.predict_proba(rows) if model.task == "classification" else model.predict(rows)
    said = {"numbers": np.asarray(numbers).tolist()}
    if model.has_exact_contributions:
        said["contributions"] = (
            nk.explain(model, rows.iloc[0], method="shapley").to_frame()["contribution"].tolist()
        )
    return said


def save(folder):
    """Save every model, and return what it answers."""
    (train, new), said = tables(), {}
    folder.mkdir()
    for name, model in models(train):
        model.save(folder / f"{name}.nbkit", include_rows=True)
        said[name] = answers(model, new)
    return said


def reopen(folder):
    """Return what each model answers here, or why it was refused."""
    new, said = tables()[1], {}
    for path in folder.glob("*.nbkit"):
        try:
            model = nk.load_model(path)
        except nk.NbkitError as error:
            said[path.stem] = str(error)
        else:
            said[path.stem] = answers(model, new)
    return said


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for step, folder in (argument.split(":") for argument in sys.argv[1:]):
        said = {"save": save, "open": reopen}[step](Path(folder))
        Path(folder, f"{step}.json").write_text(json.dumps({"pandas": pd.__version__, "answers": said}))
