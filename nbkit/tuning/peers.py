"""The completed points that a running trial is judged against."""

import bisect
import math

import numpy as np

from nbkit.tuning.curves import Measure, Outcome
from nbkit.tuning.stopping import Field, Rule


class Peers:
    """Keeps each step's values sorted, so that a median costs the same after ten trials or ten thousand."""

    def __init__(self, rule: Rule, objective: Measure, steps: np.ndarray) -> None:
        self._rule, self._objective, self.steps = rule, objective, steps
        self._sorted: list[list[float]] = [[] for _ in steps]
        self._medians: np.ndarray | None = None
        # The points that beat all before them in the order of trials: (place, loss, outcome).
        self._records: list[tuple[int, float, Outcome]] = []

    def add(self, place: int, outcome: Outcome) -> None:
        """Count a completed point of the trial at `place`."""
        assert outcome.curve is not None
        for values, value in zip(
            self._sorted, self._rule.contribution(outcome.curve, self.steps), strict=True
        ):
            if math.isfinite(value):
                bisect.insort(values, float(value))
        self._medians = None
        loss = -outcome.score if self._objective.maximize else outcome.score
        if not any(other <= place and best <= loss for other, best, _ in self._records):
            self._records = [record for record in self._records if record[0] < place or record[1] < loss]
            bisect.insort(self._records, (place, loss, outcome), key=lambda record: record[0])

    @property
    def medians(self) -> np.ndarray:
        """The median at each step; NaN where no peer has a value."""
        if self._medians is None:
            self._medians = np.array(
                [(v[len(v) // 2] + v[(len(v) - 1) // 2]) / 2 if v else np.nan for v in self._sorted]
            )
        return self._medians

    def field(self, place: int, length: int) -> Field:
        """What the first `length` steps of the trial at `place` are up against. Its leader is an earlier one."""
        before = bisect.bisect_left(self._records, place, key=lambda record: record[0])
        counts = np.array([len(values) for values in self._sorted[:length]], dtype=int)
        return Field(self.medians[:length], counts, self._records[before - 1][2] if before else None)
