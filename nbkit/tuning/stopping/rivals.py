"""What the other trials of a race have shown so far."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable

from nbkit.tuning.stopping.forecasts import Sibling
from nbkit.tuning.stopping.race import Leader

# A trial's turn in the first stage: by its heat, then the faster rate, then the better sibling, then its place.
Turn = tuple[int, float, float, int]


class Families:
    """The first stage's curves of boosting trials, by family and by their trial's place."""

    def __init__(self) -> None:
        self.curves: defaultdict[Hashable, dict[int, Sibling]] = defaultdict(dict)

    def faster(self, family: Hashable, rate: float | None) -> list[Sibling]:
        """The family's curves with a faster learning rate, the nearest first."""
        found = (each for each in self.curves[family].values() if each.rate > (rate or math.inf))
        return sorted(found, key=lambda each: each.rate)


class EarlyLeaders:
    """The leaders among all scores that have arrived, for provisional verdicts. `best` is by number of folds."""

    def __init__(self) -> None:
        self.best: dict[int, Leader | None] = {}
        # Each point that beat all those with an earlier turn. Later ones must not count: a trial that they
        # paused would have to be taken up again when its turn comes, while the engines wait.
        self._records: list[tuple[Turn, Leader]] = []

    def add(self, turn: Turn, point: Leader) -> None:
        """Count a trial's best point in the first stage."""
        if not any(at <= turn and each.loss <= point.loss for at, each in self._records):
            self._records = [(at, each) for at, each in self._records if at < turn or each.loss < point.loss]
            self._records.append((turn, point))

    def reorder(self, points: Iterable[tuple[Turn, Leader]]) -> None:
        """Replace the first stage's points."""
        self._records = []
        for turn, point in points:
            self.add(turn, point)

    def before(self, turn: Turn, other: Leader | None) -> Leader | None:
        """The best of `other` and the points with an earlier turn."""
        leaders = [other, *(each for at, each in self._records if at < turn)]
        return min(filter(None, leaders), key=lambda each: each.loss, default=None)
