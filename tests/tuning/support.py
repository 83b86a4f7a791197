"""Tables, learners and a simulated cluster for the search tests."""

import os
import random
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.datasets import make_classification, make_regression

from nbkit.tuning.execution.messages import PieceResult
from nbkit.tuning.execution.scheduler import Scheduler

SUBSAMPLED_GRID = {
    "max_depth": [1, 3],
    "learning_rate": [0.02, 0.2, 0.9],
    "subsample": [0.7],
    "colsample_bytree": [0.8],
    "n_estimators": [25, 80],
}


def classes(rows=300, n_classes=2):
    X, y = make_classification(rows, 6, n_informative=4, n_classes=n_classes, flip_y=0.1, random_state=0)
    return pd.DataFrame(X, columns=list("abcdef")).assign(y=y)


def numbers(rows=200):
    X, y = make_regression(rows, 4, noise=10, random_state=0)
    return pd.DataFrame(X, columns=list("abcd")).assign(y=y / 100)


class Probe(RegressorMixin, BaseEstimator):
    """Predicts the mean plus `offset`, logs each fit to the file `log`, and misbehaves as `trouble` says."""

    def __init__(self, offset=0.0, log=None, trouble=None):
        self.offset, self.log, self.trouble = offset, log, trouble

    def fit(self, X, y):
        if self.log:
            with Path(self.log).open("a") as log:
                log.write(f"{self.offset} {os.getpid()}\n")
        if self.trouble == "raise":
            raise ArithmeticError("it went wrong")
        if self.trouble == "exit":
            os._exit(9)
        while self.trouble == "wait" and not Path(f"{self.log}.go").exists():
            time.sleep(0.01)
        self.mean_ = np.nan if self.trouble == "nan" else np.mean(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_ + self.offset)


def fits_in(log):
    """The offsets fitted since the last call."""
    lines = Path(log).read_text().splitlines() if Path(log).exists() else []
    Path(log).write_text("")
    return sorted(float(line.split()[0]) for line in lines)


def simulate(study, scores_of, engines, seed=0, death_rate=0.0, kills=lambda piece: False, all_die=False):
    """Run the real scheduler with engines that answer in a random order, stop short and die. Return the trees."""
    chance, scheduler = random.Random(seed), Scheduler()
    scheduler.add(study)
    held, busy, trees = {}, {}, 0

    def replace(engine):
        scheduler.leave(engine, died=True)
        busy.pop(engine, None)
        scheduler.join(engine)
        held[engine] = {}

    for engine in range(engines):
        scheduler.join(engine)
        held[engine] = {}
    for _ in range(100_000):
        busy |= {engine: batch for engine, _, batch in scheduler.assign()}
        if study.is_over:
            return trees
        engine = chance.choice(sorted(busy))
        batch = busy.pop(engine)
        if any(map(kills, batch.pieces)) or (not scheduler._retries and chance.random() < death_rate):
            for victim in list(held) if all_die else [engine]:
                replace(victim)
            continue
        for fit in batch.release:
            del held[engine][fit]
        reports = []
        for piece in batch.pieces[: chance.randint(1, len(batch.pieces))]:
            start = held[engine].pop(piece.fit, 0)
            assert start < piece.goal
            end = min(chance.choice([piece.goal, chance.randint(start + 1, piece.goal)]), piece.marks[-1])
            scores = {
                mark: scores_of(piece.params, piece.fold, mark) for mark in piece.marks if start < mark <= end
            }
            if end < piece.marks[-1]:
                held[engine][piece.fit] = end
            trees += end - start
            reports.append(
                PieceResult(piece.fit, scores, held[engine].get(piece.fit), 1e-3 * (end - start), end - start)
            )
        scheduler.finish(engine, reports)
    raise AssertionError("the scheduler never finished")
