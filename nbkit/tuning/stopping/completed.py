"""The completed points that a running trial is judged against."""

import bisect
import math

import numpy as np

from nbkit.tuning.curves import Curve
from nbkit.tuning.stopping.rule import Reference, Rule, Stop


class CompletedPoints:
    """Keeps each step's values sorted, so that a median costs the same after ten trials or ten thousand."""

    def __init__(self, rule: Rule) -> None:
        self.rule = rule
        self._curves: list[Curve] = []
        self.use_steps(np.arange(0))

    def use_steps(self, steps: np.ndarray) -> None:
        """Keep medians at these steps, which grow when a longer trial comes."""
        self.steps, self._sorted = steps, [list[float]() for _ in steps]
        self._medians: np.ndarray | None = None
        for curve in self._curves:
            self._insert(curve)

    def _insert(self, curve: Curve) -> None:
        for values, value in zip(self._sorted, self.rule.contribution(curve, self.steps), strict=True):
            if math.isfinite(value):
                bisect.insort(values, float(value))
        self._medians = None

    def add(self, curve: Curve) -> None:
        """Count a completed point."""
        self._curves.append(curve)
        self._insert(curve)

    @property
    def medians(self) -> np.ndarray:
        """The median at each step; NaN where no point has a value."""
        if self._medians is None:
            self._medians = np.array(
                [(v[len(v) // 2] + v[(len(v) - 1) // 2]) / 2 if v else np.nan for v in self._sorted]
            )
        return self._medians

    def first_stop(self, curve: Curve) -> Stop | None:
        """The rule's earliest verdict against a running curve."""
        counts = np.array([len(values) for values in self._sorted[: len(curve.steps)]], dtype=int)
        return self.rule.first_stop(curve, Reference(self.medians[: len(counts)], counts, self._curves))
