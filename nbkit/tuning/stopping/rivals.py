"""What the other trials of a race have shown so far."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable

from nbkit.tuning.stopping.forecasts import Sibling
from nbkit.tuning.stopping.race import Leader

# A trial's turn in the first stage: by its heat, then the faster rate, then the better sibling, then its place.
Turn = tuple[int, float, float, int]
# A point differs from one that is like it by less noise than from the leader, so any of the best may outclass it.
_MOST_RIVALS = 8


class BestPoints:
    """The best point of each of the best few trials on so many folds, and the `champion` of earlier heats.

    Attributes
    ----------
    changes, leaders
        How many points have entered, and how many of them in the lead.
    """

    def __init__(self, champion: Leader | None) -> None:
        self._spread, self.changes, self.leaders = champion and champion.spread, 0, 0
        self._ranked: list[tuple[int | None, Leader]] = [(None, champion)] if champion else []

    @property
    def leader(self) -> Leader | None:
        return self._ranked[0][1] if self._ranked else None

    @property
    def places(self) -> list[int | None]:
        """Whose points they are."""
        return [place for place, _ in self._ranked]

    @property
    def points(self) -> list[Leader]:
        """The leader first."""
        return [
            each._replace(name="a better point") if rank else each
            for rank, (_, each) in enumerate(self._ranked)
        ]

    def add(self, place: int, point: Leader | None) -> None:
        """Count the best point of the trial at `place`, unless it has been counted. A tie goes to the earlier."""
        if point and place not in self.places:
            rank = bisect_right(self._ranked, point.loss, key=lambda each: each[1].loss)
            self._ranked.insert(rank, (place, point._replace(spread=self._spread)))
            del self._ranked[_MOST_RIVALS:]
            self.changes += rank < _MOST_RIVALS
            self.leaders += rank == 0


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
        self.best: dict[int, BestPoints] = {}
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
