"""The reference search beside ``GridSearchCV`` and Optuna, each in a new process, on two cores.

Adult, XGBoost with native categories, log-loss, three stratified folds, 72 grid points. The clock runs from a
loaded table to a refitted winner, so it includes starting workers or engines, and an empty journal.
``GridSearchCV`` has ``n_jobs=2`` and one thread a fit. Optuna has a grid sampler and a median pruner on the mean
of the folds every tenth round, in two processes that share a journal file and build each fold's matrices once.

``python -m benchmarks.searching [contender ...]`` runs some or all of them.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from functools import partial

import numpy as np
import pandas as pd
import xgboost
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import nbkit as nk
from benchmarks.common import tables
from benchmarks.recording import REFERENCE_GRID

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


def encoded(data: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    X = data.drop(columns="income")
    return X.astype(dict.fromkeys(X.select_dtypes("str"), "category")), (data["income"] == ">50K").astype(int)


def grid_search_cv(kind: type, data: pd.DataFrame) -> dict:
    (X, y), learner = encoded(data), xgboost.XGBClassifier(enable_categorical=True, n_jobs=1)
    search = kind(learner, REFERENCE_GRID, scoring="neg_log_loss", cv=FOLDS, n_jobs=2).fit(X, y)
    scores = (-search.cv_results_["mean_test_score"]).tolist()
    return {"winner": search.best_params_, "score": -search.best_score_, "scores": scores}


def nbkit_search(data: pd.DataFrame, stopping: object, watched: bool = False) -> dict:
    run = nk.start_search(data, "income", REFERENCE_GRID, cv=FOLDS, stopping=stopping)
    if watched:
        from nbkit.ui.widgets.live import LiveRun

        LiveRun(run)
    result = run.result()
    _ = result.best_model
    scores = result.to_frame()["score"].tolist() if stopping is None else None
    return {"winner": result.best_params, "score": result.best_score, "scores": scores}


def optuna_study(journal: str, seed: int = 0) -> object:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return optuna.create_study(
        study_name="reference",
        storage=optuna.storages.JournalStorage(optuna.storages.journal.JournalFileBackend(journal)),
        sampler=optuna.samplers.GridSampler(REFERENCE_GRID, seed=seed),
        pruner=optuna.pruners.MedianPruner(n_warmup_steps=20),
        load_if_exists=True,
    )


def optuna_worker(journal: str, X: pd.DataFrame, y: pd.Series) -> None:
    import optuna

    def matrix(kind: type, rows: np.ndarray) -> xgboost.DMatrix:
        return kind(X.iloc[rows], y.iloc[rows], enable_categorical=True, nthread=1)

    folds = [(matrix(xgboost.QuantileDMatrix, a), matrix(xgboost.DMatrix, b)) for a, b in FOLDS.split(X, y)]

    def objective(trial: optuna.Trial) -> float:
        params = {name: trial.suggest_categorical(name, values) for name, values in REFERENCE_GRID.items()}
        rounds = params.pop("n_estimators")
        boosters = [
            xgboost.Booster(params | {"objective": "binary:logistic", "nthread": 1}, fold) for fold in folds
        ]
        for step in range(10, rounds + 1, 10):
            losses = []
            for booster, (train, test) in zip(boosters, folds, strict=True):
                for iteration in range(step - 10, step):
                    booster.update(train, iteration)
                losses.append(float(booster.eval(test).rpartition(":")[2]))
            trial.report(np.mean(losses), step)
            if step < rounds and trial.should_prune():
                raise optuna.TrialPruned
        return float(np.mean(losses))

    optuna_study(journal).optimize(objective)


def optuna_search(data: pd.DataFrame) -> dict:
    (X, y), journal = encoded(data), os.path.join(os.environ["NBKIT_HOME"], "optuna.log")  # noqa: PTH118
    study = optuna_study(journal)
    workers = [multiprocessing.Process(target=optuna_worker, args=(journal, X, y)) for _ in range(2)]
    for action in ("start", "join"):
        for worker in workers:
            getattr(worker, action)()
    xgboost.XGBClassifier(enable_categorical=True, **study.best_params).fit(X, y)
    return {"winner": study.best_params, "score": study.best_value, "scores": None}


CONTENDERS = {
    "GridSearchCV": partial(grid_search_cv, GridSearchCV),
    "optuna": optuna_search,
    "nk.GridSearchCV": lambda data: grid_search_cv(nk.GridSearchCV, data),
    "exhaustive": partial(nbkit_search, stopping=None),
    "default": partial(nbkit_search, stopping="auto"),
    "default+widget": partial(nbkit_search, stopping="auto", watched=True),
}


def main(names: list[str]) -> None:
    rows = {}
    for name in names:
        with tempfile.TemporaryDirectory() as workspace:
            command = [sys.executable, "-m", "benchmarks.searching", "--one", name]
            rows[name] = row = json.loads(
                subprocess.check_output(command, env={**os.environ, "NBKIT_HOME": workspace})
            )
        first = rows[names[0]]
        gap = (
            np.abs(np.subtract(row["scores"], first["scores"])).max()
            if row["scores"] and first["scores"]
            else np.nan
        )
        print(
            f"{name:16} {row['seconds']:6.1f} s  {first['seconds'] / row['seconds']:.2f}×  {row['score']:.6f}  "
            f"same winner: {row['winner'] == first['winner']}  score gap: {gap:.1g}",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--one"]:
        adult = nk.load(tables() / "adult.data", names=tables() / "adult.columns")
        started = time.perf_counter()
        found = CONTENDERS[sys.argv[2]](adult)
        print(json.dumps(found | {"seconds": time.perf_counter() - started}))
    else:
        main(sys.argv[1:] or list(CONTENDERS))
