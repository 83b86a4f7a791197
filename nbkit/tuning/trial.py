"""The grid points that one fit per fold can serve, and the scores recorded for them so far."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nbkit.tuning.curves import STRIDE, Outcome

Point = dict[str, Any]
# With several learners, the key under which a point names its own.
LEARNER = "learner"
# For each mark, a row of measures and then of their blocks.
Scores = Mapping[int, Sequence[float]]


@dataclass(frozen=True, slots=True)
class Trial:
    """Grid points that differ at most in their number of trees.

    `points` maps each tree count to the points' positions in the grid. A learner whose trees cannot be shared
    has the single count 1, and no `count_name`. Boosting trials of one `family` differ only in their `rate`.
    A race compares only trials of one `group`.
    """

    params: Point
    count_name: str | None
    points: dict[int, list[int]]
    rate: float | None = None
    family: Hashable = None
    group: Hashable = None

    def marks(self, every_stride: bool) -> tuple[int, ...]:
        """The tree counts at which a fit is scored."""
        strides = range(STRIDE, max(self.points), STRIDE) if every_stride else ()
        return tuple(sorted({*self.points, *strides}))

    def trees_needed(self, outcomes: Sequence[Outcome] | Mapping[int, Outcome], by_rounds: bool) -> list[int]:
        """For each of the first folds, the trees that its points' `outcomes` rest on."""
        own = {count: outcomes[positions[0]] for count, positions in self.points.items()}
        return [
            max(each.steps if by_rounds else count for count, each in own.items() if each.fold_count > fold)
            for fold in range(max(each.fold_count for each in own.values()))
        ]


class FoldScores(NamedTuple):
    """What one trial scored on the split with the number `fold`."""

    trial: Trial
    fold: int
    scores: Scores


class TrialScores:
    """A trial's scores by fold and mark, and the errors that ended any of its fits."""

    def __init__(self, marks: tuple[int, ...], folds: int, width: int) -> None:
        self.marks = np.array(marks)
        self.values = np.full((folds, len(marks), width), np.nan)
        self.known = np.zeros((folds, len(marks)), bool)
        self.errors: dict[int, str] = {}
        self._positions = {mark: position for position, mark in enumerate(marks)}

    def add(self, fold: int, scores: Scores) -> Scores:
        """Take in scores, and return those that are news."""
        news = {}
        for mark, values in scores.items():
            position = self._positions.get(mark)
            if position is not None and not self.known[fold, position]:
                # A journal may lack the blocks, which then stay NaN.
                self.values[fold, position, : len(values)], self.known[fold, position] = values, True
                news[mark] = values
        return news

    def position(self, mark: int) -> int:
        """Where `mark` stands among the marks."""
        return self._positions[mark]

    def goals(self, folds: Iterable[int], up_to: int) -> dict[int, int]:
        """How far each of `folds` must be fitted so that no mark up to `up_to` is missing."""
        missing = ~self.known & (self.marks <= up_to)
        last = (missing * self.marks).max(axis=1).tolist()
        return {fold: last[fold] for fold in folds if last[fold] and fold not in self.errors}
