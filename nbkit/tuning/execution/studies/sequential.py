"""A study whose trials are judged one after another, each against the completed points of those before it."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from nbkit.tuning.curves import STRIDE, Outcome
from nbkit.tuning.execution.studies.study import Study
from nbkit.tuning.stopping.completed import CompletedPoints
from nbkit.tuning.stopping.race import Race
from nbkit.tuning.stopping.verdicts import assess
from nbkit.tuning.trial import Trial


class SequentialStudy(Study):
    """Serves the median rule, a user's rule, and no rule at all. `completed` has the settled trials' points."""

    def _set_up(self) -> None:
        rule = self.criteria.rule
        assert not isinstance(rule, Race)
        # Until its turn comes, a trial is compared with every point completed so far.
        self.completed, self._provisional = (CompletedPoints(rule) if rule else None for _ in range(2))
        self._counted: defaultdict[int, set[int]] = defaultdict(set)

    def open_next(self) -> int | None:
        while self.opened < len(self.trials):
            if (place := self._open_more()[0]) in self.waiting:
                return place
        return None

    def _add(self, trials: Sequence[Trial]) -> None:
        super()._add(trials)
        longest = max((max(trial.points) for trial in trials), default=0)
        by_rounds = self.criteria.by_rounds
        steps = np.arange(STRIDE, longest + 1, STRIDE) if by_rounds else np.arange(len(self.folds)) + 1
        for points in (self.completed, self._provisional):
            if points and len(steps) > len(points.steps):
                points.use_steps(steps)

    def _judge(self, places: Sequence[int]) -> None:
        for place in places:
            while place in self._scores:
                outcomes = self._assess(place)
                if place != self.settled or place in self.waiting:
                    break
                _count(self.completed, outcomes, set())
                del self._counted[place]
                self._settle()
                place = self.settled

    def _assess(self, place: int) -> dict[int, Outcome]:
        others = self.completed if place == self.settled else self._provisional
        state = assess(self.trials[place], self._scores[place], self.criteria, others if place else None)
        _count(self._provisional, state.outcomes, self._counted[place])
        self._show(place, state)
        return state.outcomes


def _count(points: CompletedPoints | None, outcomes: dict[int, Outcome], counted: set[int]) -> None:
    for count, outcome in outcomes.items():
        if points and outcome.curve and outcome.status == "completed" and count not in counted:
            counted.add(count)
            points.add(outcome.curve)
