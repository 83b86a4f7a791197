"""Real learning curves and timings, recorded once in full so that rules and schedules can be replayed on them."""

import math
import os
import pickle
import tempfile
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

import nbkit as nk
from benchmarks.common import tables
from nbkit.fingerprints import fingerprint
from nbkit.metrics.blocks import BLOCKS
from nbkit.tuning.execution.journal import ScoreLog
from nbkit.tuning.execution.messages import Batch, FitId, Piece
from nbkit.tuning.execution.state import SearchPlan, SearchState
from nbkit.tuning.execution.studies.study import Study
from nbkit.tuning.execution.worker import Worker
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.plan import plan_search
from nbkit.tuning.sampling.grid import GridSampler, grid_lines, grid_points
from nbkit.tuning.trial import Trial

REFERENCE_GRID = {
    "max_depth": [3, 5, 7, 9],
    "learning_rate": [0.03, 0.1, 0.3],
    "min_child_weight": [1, 10],
    "n_estimators": [100, 200, 400],
}
# Each table's file, target, task and the columns to drop.
TABLES = {
    "adult": ("adult.data", -1, "classification", []),
    "air": ("AirQualityUCI.csv", "NO2(GT)", "regression", []),
    "ames": ("ames.csv", "SalePrice", "regression", []),
    "bank": ("bank.csv", "y", "classification", []),
    "bank-full": ("bank-full.csv", "deposit", "classification", []),
    "bikes": ("day.csv", "cnt", "regression", ["casual", "registered"]),
    "concrete": ("Concrete_Data.xls", -1, "regression", []),
    "credit": ("credit-g.arff", "class", "classification", []),
    "glass": ("glass.arff", "Type", "classification", []),
    "heart": ("heart.csv", "AHD", "classification", []),
    "housing": ("housing.csv", "median_house_value", "regression", []),
    "letter": ("letter.csv", "letter", "classification", []),
    "mpg": ("auto-mpg.data", 0, "regression", []),
    "parkinsons": ("parkinsons.tsv", "total_UPDRS", "regression", ["motor_UPDRS"]),
    "reviews": ("app_reviews.csv", "Positive", "classification", []),
    "salaries": ("salaries.csv", "current_annual_salary", "regression", ["is_eval"]),
    "stores": ("store_sales.csv", "Weekly_Sales", "regression", []),
    "vote": ("vote.arff", "Class", "classification", []),
    "wine": ("winequality-white.csv", "quality", "classification", []),
}
_CACHE = Path(os.environ.get("NBKIT_RECORDINGS", Path(tempfile.gettempdir()) / "nbkit-recordings"))


def table(name: str) -> tuple[pd.DataFrame, object, str]:
    """A public table, its target and its task."""
    file, target, task, drop = TABLES[name]
    data = nk.load(tables() / file, drop=drop or None)
    return data, data.columns[target] if isinstance(target, int) else target, task


@dataclass
class Recording:
    """Every trial of a `grid` on every fold of a table. `options` are further arguments of the search."""

    name: str
    grid: dict
    options: dict = field(default_factory=dict)

    @cached_property
    def _table(self) -> tuple[pd.DataFrame, object, str]:
        return table(self.name)

    @cached_property
    def metrics(self) -> list[str]:
        return ["logloss", "accuracy", "auc"] if TABLES[self.name][2] == "classification" else ["rmse"]

    def plan(self, metric: object, stopping: object) -> SearchPlan:
        data, target, task = self._table
        options = SearchOptions(task=task, metric=metric, stopping=stopping, resume=False, **self.options)
        return plan_search(data, target, GridSampler(grid_points(grid_lines(self.grid))), options)[0].plan

    @cached_property
    def fits(self) -> dict[str, list[tuple[float, dict]]]:
        """For each trial's parameters and each fold: the seconds, and each mark's metrics and their blocks."""
        path = _CACHE / f"{self.name}-{fingerprint((self.grid, sorted(self.options.items())))[:12]}.pickle"
        if not path.exists():
            plan = self.plan(self.metrics[::-1], None)
            fitter = plan.worker.fitter
            worker = Worker(replace(fitter, in_blocks=fitter.metrics))
            fits = {
                repr(trial.params): [
                    _fit(worker, trial, fold, plan.criteria.by_rounds) for fold in plan.folds.final
                ]
                for trial in plan.proposals.trials
            }
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(pickle.dumps(fits))
        return pickle.loads(path.read_bytes())

    def study(self, metric: str, stopping: object, recall: bool) -> tuple[Study, SearchPlan]:
        """The study that a search would run, which with `recall` knows every score."""
        plan, log = self.plan(metric, stopping), ScoreLog()
        if recall:
            log.recall = lambda trial, fold: self.scores(plan, trial.params, fold)
        return SearchState(plan, log).final, plan

    def replay(self, metric: str, stopping: object) -> Study:
        study = self.study(metric, stopping, recall=True)[0]
        study.open_recalled()
        return study

    def pace(self, trial: Trial, fold: int) -> float:
        """The seconds that a tree takes."""
        return self.fits[repr(trial.params)][fold][0] / max(trial.points)

    def seconds_alone(self, study: Study) -> float:
        return sum(self.pace(t, fold) * sum(t.points) for t in study.trials for fold in study.folds)

    def seconds_needed(self, study: Study) -> float:
        return sum(
            self.pace(trial, fold) * trees
            for trial in study.trials
            for fold, trees in enumerate(trial.trees_needed(study.outcomes, study.criteria.by_rounds))
        )

    def scores(self, plan: SearchPlan, params: dict, fold: int) -> dict[int, np.ndarray]:
        """The rows that a worker of `plan` would report."""
        places = [self.metrics.index(each.name) for each in plan.criteria.measures]
        blocked = [at for at, each in zip(places, plan.criteria.measures, strict=True) if each.first_block]
        blocks = [len(self.metrics) + BLOCKS * at + block for at in blocked for block in range(BLOCKS)]
        columns = np.array(places + blocks)
        return {mark: row[columns] for mark, row in self.fits[repr(params)][fold][1].items()}


def _fit(worker: Worker, trial: Trial, fold: int, by_rounds: bool) -> tuple[float, dict]:
    marks, started = trial.marks(by_rounds), time.process_time()
    piece = Piece(FitId(0, 0, 0), fold, trial.params, trial.count_name, marks, marks[-1])
    [report] = worker(Batch([piece], [], math.inf))
    assert report.error is None, report.error
    return time.process_time() - started, {mark: np.array(row) for mark, row in report.scores.items()}
