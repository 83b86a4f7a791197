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
from nbkit.tuning.curves import Measure
from nbkit.tuning.execution.messages import Batch, FitId, Piece
from nbkit.tuning.execution.study import Study
from nbkit.tuning.execution.worker import Worker
from nbkit.tuning.options import SearchOptions
from nbkit.tuning.plan import plan_search
from nbkit.tuning.sampling.grid import GridSampler, grid_lines, grid_points
from nbkit.tuning.sampling.ordering import ordered
from nbkit.tuning.sampling.sampler import Proposals
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.stopping.selection import make_rule
from nbkit.tuning.trial import Trial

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

    def study(self, metric: str, stopping: object, by_rounds: bool = True, recall: bool = True) -> Study:
        """The study that a search would run, with every score known unless `recall` is off."""
        objective = Measure(metric, next(each.maximize for each in self.measures if each.name == metric))
        loss = objective if metric == self.measures[0].name else Measure(self.measures[0].name, False, 1)
        rule = make_rule(stopping, by_rounds, objective, loss if stopping == "auto" else objective)
        in_grid_order = sorted(self.trials, key=lambda trial: min(map(min, trial.points.values())))
        trials = ordered(in_grid_order, stops=rule is not None)
        criteria = Criteria((objective, loss), rule, by_rounds)
        return Study(
            "replay",
            Proposals(trials=trials),
            range(FOLDS),
            criteria,
            lambda t, f: self.scores(t.params, f, metric) if recall else {},
        )


def _fit(worker: Worker, trial: Trial, fold: int) -> dict:
    marks, started = trial.marks(every_stride=True), time.process_time()
    [report] = worker(
        Batch([Piece(FitId(0, 0, 0), fold, trial.params, trial.count_name, marks, marks[-1])], [], math.inf)
    )
    return {"seconds": time.process_time() - started, "scores": report.scores}


def record(file: str, target: object, drop: list[str], grid: dict, seed: int, task: str) -> Recording:
    """Fit every trial on every fold, or read what an earlier call recorded."""
    data = nk.load(tables() / file, drop=drop or None)
    target = data.columns[target] if isinstance(target, int) else target
    metric = "accuracy,auc,logloss" if task == "classification" else "rmse"
    options = SearchOptions(task=task, metric=metric, cv=FOLDS, seeds=seed, stopping=None, resume=False)
    plan = plan_search(data, target, GridSampler(grid_points(grid_lines(grid))), options)[0].plan
    path = _CACHE / f"{file}-{len(plan.proposals.points)}-{seed}.json"
    if not path.exists():
        fits = {}
        for trial in plan.proposals.trials:
            fits[repr(trial.params)] = [_fit(plan.worker, trial, fold) for fold in range(FOLDS)]
        path.parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(fits))
    return Recording(plan.proposals.trials, plan.criteria.measures, json.loads(path.read_text()))
