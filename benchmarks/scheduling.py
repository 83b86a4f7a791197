"""What the search costs beside the fits: a tiny search, a huge grid, and many engines.

- Iris, 12 points, five folds, beside ``GridSearchCV`` with the same XGBoost: best of three, with an empty journal.
- Trivial points (a constant regressor, two folds) on two engines: the driver's own CPU time and memory.
- The real scheduler with 64 simulated engines on a 1,000-point grid, whose curves and timings were recorded on
  German credit and on bank marketing. A round trip takes 5 ms, and the driver handles one at a time, taking
  the time that it really takes. Work is useful if the settled verdicts need it; running past a verdict is not.
  The timings are also scaled up, to stand for larger tables. Each figure is the median of three runs.
"""

import heapq
import itertools
import os
import tempfile
import time
import warnings

import psutil
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV
from xgboost import XGBClassifier

import nbkit as nk
from benchmarks.common import best_seconds
from benchmarks.recording import Recording
from nbkit.tuning.execution.messages import Batch, PieceResult
from nbkit.tuning.execution.scheduler import Scheduler

LARGE_GRID = {
    "max_depth": [2, 3, 4, 6, 8],
    "learning_rate": [0.01, 0.02, 0.05, 0.1, 0.2],
    "min_child_weight": [1, 2, 5, 10, 20],
    "subsample": [0.7, 1.0],
    "n_estimators": [50, 100, 200, 300],
}
LATENCY = 0.005


def tiny_search() -> None:
    iris, grid = nk.example("iris"), {"max_depth": [2, 3, 4], "learning_rate": [0.05, 0.1, 0.2, 0.3]}
    X, y = iris.drop(columns="target"), iris["target"].factorize()[0]
    ours, theirs = best_seconds(
        lambda: nk.search(iris, "target", grid, resume=False, progress=False).best_model,
        lambda: GridSearchCV(XGBClassifier(n_jobs=1), grid, scoring="neg_log_loss").fit(X, y),
    )
    print(
        f"iris, 12 points: {ours:.2f} s beside GridSearchCV's {theirs:.2f} s ({ours / theirs:.2f}× its time)"
    )


def trivial_points() -> None:
    table, process = nk.example("diabetes").iloc[:40, -2:], psutil.Process()
    options = {"learner": DummyRegressor(strategy="constant"), "cv": 2, "prepare": False, "progress": False}
    with nk.Cluster(2) as cluster:
        for points in (1000, 10_000):
            cpu, before = time.process_time(), process.memory_info().rss
            result = nk.search(table, "target", {"constant": range(points)}, cluster=cluster, **options)
            cost, grown = (time.process_time() - cpu) / points, process.memory_info().rss - before
            print(f"{len(result.points):,} trivial points: {1e3 * cost:.2f} ms each, {grown / 2**20:+.0f} MB")


def _answer(recording: Recording, curves: dict, held: dict, batch: Batch, scale: float) -> list[PieceResult]:
    for fit in batch.release:
        del held[fit]
    reports, spent = [], 0.0
    for piece in batch.pieces:
        pace = scale * recording.fits[repr(piece.params)][piece.fold][0] / piece.marks[-1]
        start = held.pop(piece.fit, 0)
        end = min(piece.goal, start + 1 + int((batch.seconds - spent) / pace))
        if end < piece.marks[-1]:
            held[piece.fit] = end
        curve = curves[repr(piece.params)][piece.fold]
        scores = {mark: values for mark, values in curve.items() if start < mark <= end}
        reports.append(PieceResult(piece.fit, scores, held.get(piece.fit), pace * (end - start), end - start))
        if (spent := spent + reports[-1].seconds) > batch.seconds:
            break
    return reports


def simulated(recording: Recording, stopping: object, engines: int, scale: float) -> tuple[float, float]:
    """The simulated wall time, and the share of the engines' time spent on needed work."""
    (study, plan), scheduler = recording.study("logloss", stopping, recall=False), Scheduler()
    curves = {
        repr(t.params): [recording.scores(plan, t.params, f) for f in study.folds] for t in study.trials
    }
    scheduler.add(study)
    held, answers, order, now = [{} for _ in range(engines)], [], itertools.count(), 0.0
    for engine in range(engines):
        scheduler.join(engine)
    arrived: list = []
    while not study.is_over:
        began = time.process_time()
        for engine, reports in arrived:
            scheduler.finish(engine, reports)
        assigned = scheduler.assign()
        now += time.process_time() - began
        for engine, _, batch in assigned:
            reports = _answer(recording, curves, held[engine], batch, scale)
            heapq.heappush(
                answers, (now + LATENCY + sum(r.seconds for r in reports), next(order), engine, reports)
            )
        now, arrived = now if study.is_over else max(now, answers[0][0]), []
        while answers and answers[0][0] <= now:
            arrived.append(heapq.heappop(answers)[2:])
    return now, scale * recording.seconds_needed(study) / (engines * now)


def many_engines(name: str) -> None:
    recording = Recording(name, LARGE_GRID, {"cv": 3})
    for stopping, scale in itertools.product((None, "auto"), (1, 10, 30, 100)):
        seconds, share = sorted(simulated(recording, stopping, 64, scale) for _ in range(3))[1]
        print(
            f"64 engines, {name} ×{scale}, stopping={stopping}: {seconds:.1f} s, {share:.0%} useful",
            flush=True,
        )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as os.environ["NBKIT_HOME"]:
        tiny_search()
        trivial_points()
        many_engines("credit")
        many_engines("bank")
