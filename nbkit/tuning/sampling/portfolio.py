"""What a search with no grid tries: a few fixed members that blend well, and then each family's own space."""

from collections import deque
from collections.abc import Hashable, Sequence

import numpy as np

from nbkit.errors import MAX_SEED
from nbkit.learners.registry import learner_for
from nbkit.models.training.auto_rounds import AUTO
from nbkit.tuning.sampling.members import PortfolioMembers
from nbkit.tuning.sampling.sampler import DONE, NOT_YET, Observation, Sampler
from nbkit.tuning.sampling.space import LAG, Space
from nbkit.tuning.trial import LEARNER, Point

# Which family is tuned next, by its rank so far.
_TURNS = (0, 1, 0, 2, 1, 0, 3, 4)
_RANDOM_FIRST = 4


class Portfolio(Sampler):
    """Proposes the `members`. With a `method`, it then goes on drawing from each family's space."""

    def __init__(self, members: PortfolioMembers, method: str | None, seed: int) -> None:
        self._fixed, self._method, self._seed = members, method, seed
        self._due = deque(members.first())
        self._has_later, self._waits_for_first = bool(members.later(None)), members.has_pilot
        self._first_rounds: int | None = None
        self._untold: deque[Space | None] = deque()
        self._spaces: dict[Hashable, Space | None] = {}
        self._first_of: dict[Hashable, Point] = {}
        self._losses: dict[Hashable, float] = {}
        self._turn = 0

    def examples(self) -> Sequence[Point]:
        return [*self._due, *self._fixed.later(None)]

    def trials_to_come(self) -> int | None:
        return None if self._method else len(self._due) + self._has_later * len(self._fixed.later(None))

    def group_of(self, point: Point) -> Hashable:
        return point[LEARNER] + " with extra trees" * bool(point.get("extra_trees"))

    def ask(self) -> Sequence[Point] | None:
        if not self._due and self._has_later:
            if self._waits_for_first:
                return NOT_YET
            self._due, self._has_later = deque(self._fixed.later(self._first_rounds)), False
        if self._due:
            self._untold.append(None)
            self._first_of.setdefault(self.group_of(self._due[0]), self._due[0])
            return [self._due.popleft()]
        if not self._method:
            return DONE
        # Which family is tuned first depends on how the members did.
        return NOT_YET if len(self._untold) >= LAG // 2 and None in self._untold else self._tuned()

    def tell(self, trial: list[Observation]) -> None:
        [seen] = trial
        if space := self._untold.popleft():
            space.tell(seen)
        if self._waits_for_first:
            self._waits_for_first, self._first_rounds = False, seen.rounds
        if seen.status == "completed":
            group = self.group_of(seen.point)
            self._losses[group] = min(seen.loss, self._losses.get(group, np.inf))

    def _tuned(self) -> Sequence[Point] | None:
        if len(self._untold) >= LAG:
            return NOT_YET
        while ranked := sorted(
            filter(self._space, self._first_of), key=lambda g: self._losses.get(g, np.inf)
        ):
            group = ranked[_TURNS[self._turn % len(_TURNS)] % len(ranked)]
            self._turn += 1
            if (space := self._space(group)) and (point := space.draw()):
                self._untold.append(space)
                return [point]
            self._spaces[group] = None
        return DONE

    def _space(self, group: Hashable) -> Space | None:
        if group not in self._spaces:
            member = self._first_of[group]
            adapter = learner_for(self._fixed.learners.get(member[LEARNER], member[LEARNER]))
            line = {name: [value] for name, value in member.items()} | dict(adapter.space(self._fixed.task))
            if adapter.round_parameter:
                line[adapter.round_parameter] = [f"{AUTO}:{5 * self._fixed.size.rounds}"]
            self._spaces[group] = (
                Space([line], self._method or "", (self._seed + len(self._spaces)) % MAX_SEED, _RANDOM_FIRST)
                if adapter.space(self._fixed.task)
                else None
            )
        return self._spaces[group]
