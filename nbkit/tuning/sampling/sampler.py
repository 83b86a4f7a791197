"""What proposes points to a study, and the record of what it has proposed."""

import copy
import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from nbkit.errors import InputError
from nbkit.tuning.trial import Point, Trial

NOT_YET: Sequence[Point] = ()
DONE = None


class Observation(NamedTuple):
    """How a point ended. `loss` is its score where it stood, turned so that lower is better; NaN if it failed.

    It rests on so many `folds`. `rounds` is what ``"auto"`` came to.
    """

    point: Point
    status: str
    loss: float
    folds: int = 0
    rounds: int | None = None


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

    def examples(self) -> Sequence[Point]:
        """Points that stand for the later ones, so that those are checked and planned for from the start."""
        return ()

    def trials_to_come(self) -> int | None:
        """How many more trials it has in mind; ``None`` if it goes on until it is stopped."""
        return None

    def group_of(self, point: Point) -> Hashable:
        """A race compares a point only with those of its group."""
        return None


@dataclass
class Proposals:
    """One study's `points` and the `trials` that they make. With no `sampler` left, there will be no more.

    ``group(points, start)`` makes trials, in the order to run them, of points whose positions begin at `start`.
    Points past the `limit` of trials stay pending. `batch_ends` counts the trials and points after each answer.
    """

    sampler: Sampler | None = None
    group: Callable[[Sequence[Point], int], list[Trial]] | None = None
    points: list[Point] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)
    limit: int | None = None
    batch_ends: list[tuple[int, int]] = field(default_factory=list)
    _told: int = 0
    _is_waiting: bool = False

    def copy(self) -> Self:
        sampler = copy.deepcopy(self.sampler)
        return replace(
            self,
            sampler=sampler,
            points=[*self.points],
            trials=[*self.trials],
            batch_ends=[*self.batch_ends],
        )

    @property
    def expected(self) -> int:
        """How many trials there will probably be in the end."""
        sampler, count = self.sampler, len(self.trials)  # Another thread may end the sampler meanwhile.
        if (to_come := sampler.trials_to_come() if sampler else 0) is None:
            return self.limit or count
        return min(count + to_come, self.limit) if self.limit else count + to_come

    def extend(self, settled: int = 0, result_at: Any = None) -> list[Trial]:
        """Ask for more, and return the new trials. ``result_at(position)`` gives the rest of an `Observation`."""
        while self.sampler and self.group and not (self._is_waiting and self._told == settled):
            if self._is_waiting:
                positions = sorted(at for each in self.trials[self._told].points.values() for at in each)
                self.sampler.tell([Observation(self.points[at], *result_at(at)) for at in positions])
                self._told += 1
            points = self.sampler.ask()
            self._is_waiting = not points
            if points:
                return self._add(self.group(points, len(self.points)), points, self.sampler)
            if not self.trials or (points is not DONE and self._told == len(self.trials)):
                raise InputError(
                    f"{type(self.sampler).__name__} proposes no point, and no trial is left to wait for."
                )
            self.sampler = None if points is DONE else self.sampler
        return []

    def cut(self, count: int) -> None:
        """Become what a `limit` of `count` trials would have given."""
        self.sampler = None
        del self.trials[count:]
        del self.points[next(points for trials, points in self.batch_ends if trials >= count) :]

    def _add(self, trials: list[Trial], points: Sequence[Point], sampler: Sampler) -> list[Trial]:
        groups: dict[Hashable, list[Trial]] = {}
        for trial in trials:
            group = sampler.group_of(trial.params)
            groups.setdefault(group, []).append(replace(trial, group=group))
        start = len(self.trials)
        self.points += points
        self.trials += itertools.chain(*groups.values())
        self.batch_ends.append((len(self.trials), len(self.points)))
        if self.limit and len(self.trials) >= self.limit:
            self.cut(self.limit)
        return self.trials[start:]
