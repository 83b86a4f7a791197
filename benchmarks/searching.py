"""Searches beside ``GridSearchCV``, ``HalvingGridSearchCV`` and Optuna, each in a new process, on two cores.

The clock runs from a loaded table to a refitted winner, so it includes starting workers or engines, and an empty
journal. All contenders get the same shuffled folds and rank by log-loss or RMSE, but for the SVM's accuracy.
scikit-learn's searches have ``n_jobs=2`` and one thread a fit. Optuna has a grid sampler and prunes on the mean
of the folds every tenth round, in two processes that share a journal file and build each fold's matrices once.

``python -m benchmarks.searching [workload ...] [contender ...]`` runs some or all of them.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import xgboost
from sklearn.ensemble import RandomForestClassifier
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV, KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import nbkit as nk
from benchmarks.recording import REFERENCE_GRID, table

# The race's settings were not chosen on these grids.
OTHER_GRID = {
    "max_depth": [3, 5, 8],
    "learning_rate": [0.02, 0.08, 0.25],
    "reg_lambda": [1, 30],
    "n_estimators": [75, 150, 300],
}
FOREST_GRID = {"min_samples_leaf": [1, 5, 25], "max_features": [0.1, 0.3], "n_estimators": [25, 50, 100]}
SVM_GRID = {"svc__C": [0.1, 1, 10, 100], "svc__gamma": [0.003, 0.01, 0.03, 0.1]}


@dataclass
class Workload:
    """A grid on a table."""

    table: str
    grid: dict
    learner: str = "xgboost"
    folds: int = 5

    def load(self) -> None:
        self.data, self.target, self.task = table(self.table)
        self.is_classes = self.task == "classification"
        self.cv = (StratifiedKFold if self.is_classes else KFold)(self.folds, shuffle=True, random_state=0)
        loss = "neg_log_loss" if self.is_classes else "neg_root_mean_squared_error"
        self.scoring = "accuracy" if self.learner == "svm" else loss

    @cached_property
    def encoded(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The table as a user of scikit-learn would hand it over."""
        X, y = self.data.drop(columns=self.target), self.data[self.target]
        X = X.astype(dict.fromkeys(X.select_dtypes("str"), "category"))
        X = X if self.learner == "xgboost" else pd.get_dummies(X, dtype=float)
        return X, pd.factorize(y, sort=True)[0] if self.is_classes else y.to_numpy()

    def estimator(self) -> object:
        if self.learner == "xgboost":
            kind = xgboost.XGBClassifier if self.is_classes else xgboost.XGBRegressor
            return kind(enable_categorical=True, n_jobs=1)
        is_forest = self.learner == "forest"
        return RandomForestClassifier(random_state=0) if is_forest else make_pipeline(StandardScaler(), SVC())


WORKLOADS = {
    "reference": Workload("adult", REFERENCE_GRID, folds=3),
    "bank": Workload("bank", OTHER_GRID),
    "housing": Workload("housing", OTHER_GRID),
    "parkinsons": Workload("parkinsons", OTHER_GRID),
    "wine": Workload("wine", OTHER_GRID),
    "bank×10": Workload("bank-full", OTHER_GRID),
    "forest": Workload("bank", FOREST_GRID, "forest"),
    "forest×10": Workload("bank-full", FOREST_GRID, "forest"),
    "svm": Workload("bank", SVM_GRID, "svm"),
}


def scikit_learn(kind: type, work: Workload, **options: object) -> tuple[dict, float]:
    search = kind(work.estimator(), work.grid, scoring=work.scoring, cv=work.cv, n_jobs=2, **options)
    return search.fit(*work.encoded).best_params_, abs(search.best_score_)


def nbkit_search(work: Workload, **options: object) -> tuple[dict, float]:
    data, learner = work.data, work.learner
    if learner == "svm":
        X, y = work.encoded
        data, learner = X.assign(**{work.target: y}), work.estimator()
    options |= {"learner": learner, "task": work.task, "metric": work.scoring, "time": False, "groups": False}
    result = nk.search(data, work.target, work.grid, cv=work.cv, progress=False, **options)
    _ = result.best_model
    return result.best_params, abs(result.best_score)


def optuna_study(pruner: object, grid: dict) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    journal = optuna.storages.journal.JournalFileBackend(str(Path(os.environ["NBKIT_HOME"], "optuna.log")))
    return optuna.create_study(
        study_name="reference",
        storage=optuna.storages.JournalStorage(journal),
        sampler=optuna.samplers.GridSampler(grid, seed=0),
        pruner=pruner,
        load_if_exists=True,
    )


def optuna_worker(pruner: object, work: Workload) -> None:
    def matrix(kind: type, rows: np.ndarray) -> xgboost.DMatrix:
        return kind(X.iloc[rows], y[rows], enable_categorical=True, nthread=1)

    X, y = work.encoded
    folds = [(matrix(xgboost.QuantileDMatrix, a), matrix(xgboost.DMatrix, b)) for a, b in work.cv.split(X, y)]

    def objective(trial: optuna.Trial) -> float:
        params = {name: trial.suggest_categorical(name, values) for name, values in work.grid.items()}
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

    optuna_study(pruner, work.grid).optimize(objective)


def optuna_search(pruner: object, work: Workload) -> tuple[dict, float]:
    study = optuna_study(pruner, work.grid)
    workers = [multiprocessing.Process(target=optuna_worker, args=(pruner, work)) for _ in range(2)]
    for action in ("start", "join"):
        for worker in workers:
            getattr(worker, action)()
    xgboost.XGBClassifier(enable_categorical=True, **study.best_params).fit(*work.encoded)
    return study.best_params, study.best_value


# All of these run the reference workload, and the first two the others.
CONTENDERS = {
    "GridSearchCV": partial(scikit_learn, GridSearchCV),
    "default": nbkit_search,
    "cluster=2": partial(nbkit_search, cluster=2),
    "optuna-median": partial(optuna_search, optuna.pruners.MedianPruner(n_warmup_steps=20)),
    "optuna-hyperband": partial(optuna_search, optuna.pruners.HyperbandPruner(20, 400)),
    "HalvingGridSearchCV": partial(scikit_learn, HalvingGridSearchCV, random_state=0),
    "nk.GridSearchCV": lambda work: scikit_learn(nk.GridSearchCV, work),
    "exhaustive": partial(nbkit_search, stopping=None),
}


def main(workload: str, contenders: list[str]) -> None:
    first = None
    for name in contenders:
        with tempfile.TemporaryDirectory() as workspace:
            command = [sys.executable, "-m", "benchmarks.searching", "--one", workload, name]
            output = subprocess.check_output(command, env={**os.environ, "NBKIT_HOME": workspace})
        winner, score, seconds = row = json.loads(output)
        first = first or row
        verdict = "same winner" if winner == first[0] and row is not first else winner
        print(
            f"{workload:11}{name:20}{seconds:6.1f} s {first[2] / seconds:5.2f}×  {score:.6g}  {verdict}",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    if sys.argv[1:2] == ["--one"]:
        (chosen := WORKLOADS[sys.argv[2]]).load()
        started = time.perf_counter()
        print(json.dumps([*CONTENDERS[sys.argv[3]](chosen), time.perf_counter() - started]))
    else:
        for each in [name for name in sys.argv if name in WORKLOADS] or WORKLOADS:
            usual = list(CONTENDERS)[: None if each == "reference" else 2]
            main(each, [name for name in sys.argv if name in CONTENDERS] or usual)
