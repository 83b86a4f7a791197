"""What proposes points to a study, and the record of what it has proposed."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from nbkit.errors import InputError
from nbkit.tuning.trial import Point, Trial

NOT_YET: Sequence[Point] = ()
DONE = None


class Observation(NamedTuple):
    """How a point ended. `loss` is its score where it stood, turned so that lower is better; NaN if it failed."""

    point: Point
    status: str
    loss: float


class Sampler:
    """Proposes the points of a search. Each study works on its own deep copy.

    It is told of trials in their fixed order, and only after it has answered `NOT_YET`. So what it knows at each
    call depends on its own answers alone, and a search gives the same table on any number of engines.
    """

    def ask(self) -> Sequence[Point] | None:
        """The next points, `NOT_YET` to hear of one more trial first, or `DONE`.

        Points that come together and differ only in their rounds or trees share one trial.
        """
        raise NotImplementedError

    def tell(self, trial: list[Observation]) -> None:
        """Hear how the points of the earliest trial not yet told have ended."""


@dataclass
class Proposals:
    """One study's `points` and the `trials` that they make. With no `sampler` left, there will be no more.

    ``group(points, start)`` makes trials, in the order to run them, of points whose positions begin at `start`.
    """

    sampler: Sampler | None = None
    group: Callable[[Sequence[Point], int], list[Trial]] | None = None
    points: list[Point] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    _told: int = 0
    _is_waiting: bool = False

    def copy(self) -> Self:
        sampler = copy.deepcopy(self.sampler)
        return replace(self, sampler=sampler, points=[*self.points], trials=[*self.trials])

    def extend(self, settled: int = 0, result_at: Any = None) -> list[Trial]:
        """Ask for more, and return the new trials. ``result_at(position)`` gives a settled status and loss."""
        while self.sampler and self.group and not (self._is_waiting and self._told == settled):
            if self._is_waiting:
                positions = sorted(at for each in self.trials[self._told].points.values() for at in each)
                self.sampler.tell([Observation(self.points[at], *result_at(at)) for at in positions])
                self._told += 1
            points = self.sampler.ask()
            self._is_waiting = not points
            if points:
                trials = self.group(points, len(self.points))
                self.points += points
                self.trials += trials
                return trials
            if not self.trials or (points is not DONE and self._told == len(self.trials)):
                raise InputError(
                    f"{type(self.sampler).__name__} proposes no point, and no trial is left to wait for."
                )
            self.sampler = None if points is DONE else self.sampler
        return []
