"""One contender of `benchmarks.modelling` on one split, in a process of its own.

AutoGluon needs an older pandas, so this file runs under either Python, and imports nbkit only where it is used.
Each contender fits on the clock and returns how it predicts: class probabilities in sorted order, or numbers.
"""

import importlib
import json
import os
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

TARGET = "target"
Predict = Callable[[pd.DataFrame], object]


def catboost(train: pd.DataFrame, classes: bool) -> Predict:
    from catboost import CatBoostClassifier, CatBoostRegressor

    features = train.drop(columns=TARGET)
    words = list(features.select_dtypes(exclude=["number", "datetime"]))
    text = [name for name in words if features[name].str.len().mean() > 60]

    def readable(rows: pd.DataFrame) -> pd.DataFrame:
        days = {name: (rows[name] - pd.Timestamp(0)).dt.days for name in rows.select_dtypes("datetime")}
        return rows.assign(**days).fillna(dict.fromkeys(words, "")).astype(dict.fromkeys(words, object))

    model = (CatBoostClassifier if classes else CatBoostRegressor)(
        verbose=False, allow_writing_files=False, thread_count=1
    )
    categories = [name for name in words if name not in text]
    model.fit(readable(features), train[TARGET], cat_features=categories, text_features=text or None)
    return lambda rows: (model.predict_proba if classes else model.predict)(readable(rows))


def flaml(train: pd.DataFrame, classes: bool) -> Predict:
    from flaml import AutoML

    task, metric = ("classification", "log_loss") if classes else ("regression", "rmse")
    model = AutoML(task=task, metric=metric, time_budget=60, n_jobs=1, verbose=0, seed=0)
    model.fit(dataframe=train, label=TARGET)
    return model.predict_proba if classes else model.predict


def autogluon(train: pd.DataFrame, classes: bool) -> Predict:
    from autogluon.tabular import TabularPredictor

    with tempfile.TemporaryDirectory() as folder:
        model = TabularPredictor(
            TARGET,
            problem_type=None if classes else "regression",
            eval_metric="log_loss" if classes else "rmse",
            learner_kwargs={"label_count_threshold": 1},
            path=folder,
            verbosity=0,
        )
        model.fit(train, time_limit=60, num_cpus=1, excluded_model_types=["NN_TORCH", "FASTAI"])
        model.persist(max_memory=None)
    return (lambda rows: model.predict_proba(rows).sort_index(axis=1)) if classes else model.predict


def nbkit_train(train: pd.DataFrame, classes: bool) -> Predict:
    import nbkit as nk

    model = nk.train(train, TARGET, task="classification" if classes else "regression")
    return model.predict_proba if classes else model.predict


def nbkit_search(budget: int | None, train: pd.DataFrame, classes: bool) -> Predict:
    import nbkit as nk

    task = "classification" if classes else "regression"
    result = nk.search(train, TARGET, task=task, budget=budget, resume=False, progress=False)
    model = result.best_model

    def predict(rows: pd.DataFrame) -> dict:
        """Also the score that it reports, and what its best point would say alone."""
        params = result.best_params
        models = {"predictions": model}
        if budget is None:
            models["member"] = nk.train(
                train, TARGET, task=task, learner=params.pop("learner"), params=params
            )
        found = {
            name: (each.predict_proba if classes else each.predict)(rows) for name, each in models.items()
        }
        return found | {"reported": result.best_score, "trials": result.trials}

    return predict


CONTENDERS = {
    "CatBoost": catboost,
    "AutoGluon, 60 s": autogluon,
    "FLAML, 60 s": flaml,
    "nk.train": nbkit_train,
    "nk.search": partial(nbkit_search, None),
    "nk.search, 60 s": partial(nbkit_search, 60),
}


def main(name: str, folder: Path, task: str) -> None:
    """Write the contender's predictions for the held-out rows, and its seconds, beside the split."""
    for library in ("sklearn.ensemble", "xgboost", "lightgbm"):  # Off the clock for everyone.
        importlib.import_module(library)
    train, test = (pd.read_parquet(folder / f"{part}.parquet") for part in ("train", "test"))
    with tempfile.TemporaryDirectory() as os.environ["NBKIT_HOME"]:
        start = time.perf_counter()
        predict = CONTENDERS[name](train, task == "classification")
        seconds = time.perf_counter() - start
        said = predict(test.drop(columns=TARGET))
    said = said if isinstance(said, dict) else {"predictions": said}
    np.savez(folder / f"{name}.npz", **{key: np.asarray(value, dtype=float) for key, value in said.items()})
    (folder / f"{name}.json").write_text(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
