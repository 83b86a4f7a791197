"""Real learning curves and timings, recorded once in full so that rules and schedules can be replayed on them."""

import json
import math
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import nbkit as nk
from benchmarks.common import tables
from nbkit.tuning.contest import Contest
from nbkit.tuning.curves import Measure
from nbkit.tuning.grid import grid_lines
from nbkit.tuning.judging import Terms
from nbkit.tuning.messages import Batch, Piece
from nbkit.tuning.ordering import ordered
from nbkit.tuning.plan import Options, make_rule, plan_search
from nbkit.tuning.trial import Trial
from nbkit.tuning.worker import Worker

REFERENCE_GRID = {
    "max_depth": [3, 5, 7, 9],
    "learning_rate": [0.03, 0.1, 0.3],
    "min_child_weight": [1, 10],
    "n_estimators": [100, 200, 400],
}
FOLDS = 3
_CACHE = Path(os.environ.get("NBKIT_RECORDINGS", Path(tempfile.gettempdir()) / "nbkit-recordings"))


@dataclass
class Recording:
    """`fits` has ``{"seconds", "scores"}`` for each trial's parameters and fold; scores follow `measures`."""

    trials: list[Trial]
    measures: tuple[Measure, ...]
    fits: dict[str, list[dict]]

    def scores(self, params: dict, fold: int, metric: str) -> dict[int, list[float]]:
        """The objective and the smooth loss at each mark."""
        column = [measure.name for measure in self.measures].index(metric)
        recorded = self.fits[repr(params)][fold]["scores"]
        return {int(mark): [values[column], values[0]] for mark, values in recorded.items()}

    def contest(self, metric: str, stopping: object, by_rounds: bool = True, recall: bool = True) -> Contest:
        """The contest that a search would run, with every score known unless `recall` is off."""
        objective = Measure(metric, next(each.maximize for each in self.measures if each.name == metric))
        loss = objective if metric == self.measures[0].name else Measure(self.measures[0].name, False, 1)
        rule = make_rule(stopping, by_rounds, objective, loss if stopping == "auto" else objective)
        in_grid_order = sorted(self.trials, key=lambda trial: min(map(min, trial.points.values())))
        trials = ordered(in_grid_order, stops=rule is not None)
        terms = Terms((objective, loss), rule, by_rounds)
        return Contest(
            "replay",
            trials,
            range(FOLDS),
            terms,
            lambda t, f: self.scores(t.params, f, metric) if recall else {},
        )


def _fit(worker: Worker, trial: Trial, fold: int) -> dict:
    marks, started = trial.marks(every_stride=True), time.process_time()
    [report] = worker(
        Batch([Piece((0, 0, 0), fold, trial.params, trial.count_name, marks, marks[-1])], [], math.inf)
    )
    return {"seconds": time.process_time() - started, "scores": report.scores}


def record(file: str, target: object, drop: list[str], grid: dict, seed: int, task: str) -> Recording:
    """Fit every trial on every fold, or read what an earlier call recorded."""
    data = nk.load(tables() / file, drop=drop or None)
    target = data.columns[target] if isinstance(target, int) else target
    metric = "accuracy,auc,logloss" if task == "classification" else "rmse"
    options = Options(task=task, metric=metric, cv=FOLDS, seeds=seed, stopping=None, resume=False)
    study, _ = plan_search(data, target, grid_lines(grid), options)
    path = _CACHE / f"{file}-{len(study.points)}-{seed}.json"
    if not path.exists():
        fits = {}
        for trial in study.trials:
            fits[repr(trial.params)] = [_fit(study.worker, trial, fold) for fold in range(FOLDS)]
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(fits))
    return Recording(study.trials, study.terms.measures, json.loads(path.read_text()))
