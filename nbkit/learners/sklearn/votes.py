"""Lets a forest that is scored at ever more trees ask each tree only once."""

import weakref
from dataclasses import dataclass
from typing import Any

import numpy as np

from nbkit.learners.sklearn import private

_MOST_TALLIES = 2  # The held-out rows, and the training rows.


@dataclass
class _Tally:
    rows: np.ndarray
    total: np.ndarray
    trees: int = 0


def keep_votes(fitted: Any) -> None:
    """Make a fitted forest go on from its sums for rows that it has seen. It is then good only for scoring.

    The votes are added in the trees' order, as the forest adds them on one thread, so every bit is the same.
    """
    if getattr(fitted, "n_outputs_", 0) != 1:
        return
    name = "predict_proba" if hasattr(fitted, "classes_") else "predict"
    shape = (len(fitted.classes_),) if name == "predict_proba" else ()
    # A cycle would keep the trees in memory long after their fit.
    owner, plain = weakref.ref(fitted), getattr(type(fitted), name)
    tallies: list[_Tally] = []

    def mean_vote(X: Any) -> np.ndarray:
        forest: Any = owner()
        rows = private.rows_for_trees(forest, X)
        if not isinstance(rows, np.ndarray):
            return plain(forest, X)
        tally = next((each for each in tallies if np.array_equal(each.rows, rows, equal_nan=True)), None)
        if tally is None:
            tally = _Tally(rows.copy(), np.zeros((len(rows), *shape)))
            tallies[:] = [tally, *tallies][:_MOST_TALLIES]
        for tree in forest.estimators_[tally.trees :]:
            tally.total += getattr(tree, name)(rows, check_input=False)
            tally.trees += 1
        return tally.total / tally.trees

    mean_vote.__name__ = name  # Scorers tell by it what they have been given.
    setattr(fitted, name, mean_vote)
