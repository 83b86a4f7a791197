"""Ends a search in time. The clock decides only how many trials count, so that number repeats the result."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from nbkit.tuning.execution.studies.study import Study

# As shares of the budget: when the search should end, and when a last fit is cut short.
_AIM, _DEADLINE = 0.97, 1.04


@dataclass
class Budget:
    """So many `seconds` from when it is made.

    Attributes
    ----------
    count
        The most trials so far that would leave time for what must follow them.
    """

    seconds: float
    count: int = 0
    _started: float = field(default_factory=time.monotonic)
    _reserve: float = 0.0
    _seen: int = 0

    @property
    def spent(self) -> float:
        return self.spent_at(time.monotonic())

    def spent_at(self, moment: float) -> float:
        """The seconds spent by a `moment` of `time.monotonic`."""
        return moment - self._started

    @property
    def deadline(self) -> float:
        """When the last fits must end, as `time.time` gives it."""
        return time.time() + _DEADLINE * self.seconds - self.spent

    def watch(self, study: Study, seconds_after: Callable[[int], float]) -> None:
        """Cut the study when it is time. ``seconds_after(count)`` is the work that would follow so many trials.

        The first trial that completes always counts, so that there is a model.
        """
        for count in range(study.settled, self._seen, -1):
            if not _has_completed(study, count):
                break
            reserve, is_first = seconds_after(count), not (self.count or _has_completed(study, count - 1))
            if is_first or reserve <= max(self._left, self._reserve):
                self.count, self._reserve = count, reserve
                break
        self._seen = study.settled
        if self.count and (self._reserve >= self._left or study.is_over):
            study.cut(self.count)

    @property
    def _left(self) -> float:
        return _AIM * self.seconds - self.spent


def _has_completed(study: Study, count: int) -> bool:
    positions = (each[0] for trial in study.trials[:count] for each in trial.points.values())
    return any(study.outcomes[at].status == "completed" for at in positions)
