"""The completed points that a running trial is judged against."""

import bisect
import math
from typing import NamedTuple

import numpy as np

from nbkit.tuning.curves import Curve, Measure, Outcome
from nbkit.tuning.stopping.rule import Reference, Rule


class _Leader(NamedTuple):
    """A point that beat all those of earlier trials."""

    place: int
    loss: float
    outcome: Outcome


class CompletedPoints:
    """Keeps each step's values sorted, so that a median costs the same after ten trials or ten thousand."""

    def __init__(self, rule: Rule, objective: Measure) -> None:
        self._rule, self._objective = rule, objective
        self._curves: list[Curve] = []
        self._leaders: list[_Leader] = []
        self.use_steps(np.arange(0))

    def use_steps(self, steps: np.ndarray) -> None:
        """Keep medians at these steps, which grow when a longer trial comes."""
        self.steps, self._sorted = steps, [list[float]() for _ in steps]
        self._medians: np.ndarray | None = None
        for curve in self._curves:
            self._insert(curve)

    def _insert(self, curve: Curve) -> None:
        for values, value in zip(self._sorted, self._rule.contribution(curve, self.steps), strict=True):
            if math.isfinite(value):
                bisect.insort(values, float(value))
        self._medians = None

    def add(self, place: int, outcome: Outcome) -> None:
        """Count a completed point of the trial at `place`."""
        assert outcome.curve is not None
        self._curves.append(outcome.curve)
        self._insert(outcome.curve)
        loss = -outcome.score if self._objective.maximize else outcome.score
        if not any(each.place <= place and each.loss <= loss for each in self._leaders):
            self._leaders = [each for each in self._leaders if each.place < place or each.loss < loss]
            bisect.insort(self._leaders, _Leader(place, loss, outcome), key=lambda each: each.place)

    @property
    def medians(self) -> np.ndarray:
        """The median at each step; NaN where no point has a value."""
        if self._medians is None:
            self._medians = np.array(
                [(v[len(v) // 2] + v[(len(v) - 1) // 2]) / 2 if v else np.nan for v in self._sorted]
            )
        return self._medians

    def reference(self, place: int, length: int) -> Reference:
        """The medians of the first `length` steps, and the best point of the trials before `place`."""
        before = bisect.bisect_left(self._leaders, place, key=lambda each: each.place)
        counts = np.array([len(values) for values in self._sorted[:length]], dtype=int)
        return Reference(self.medians[:length], counts, self._leaders[before - 1].outcome if before else None)
