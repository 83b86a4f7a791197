"""One sampler's trials on one set of folds: which are open, what they wait for, and how each point has ended.

Trials have a fixed order, and a trial's verdict is settled against exactly the trials before it, so the result
does not depend on engines or timing. Until those have settled, it is compared with every point completed so far.
That provisional verdict only pauses likely losers, and is replaced when the trial's turn comes.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nbkit.tuning.curves import STRIDE, Outcome, ranked
from nbkit.tuning.execution.messages import PieceResult
from nbkit.tuning.sampling.sampler import Proposals
from nbkit.tuning.stopping.completed import CompletedPoints
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.stopping.verdicts import TrialState, assess
from nbkit.tuning.trial import FoldScores, Scores, Trial, TrialScores

_PENDING = Outcome("pending")


@dataclass
class _OpenTrial:
    scores: TrialScores
    state: TrialState = field(default_factory=lambda: TrialState({}))
    counted: set[int] = field(default_factory=set)
    share_done: float = 0.0


class Study:
    """Trials on the numbered `folds` of a `service`. ``recall(trial, fold)`` gives scores from earlier runs.

    Attributes
    ----------
    waiting
        The open trials that need more work, by their place among `trials`.
    opened, settled
        How many of the first trials have been opened, and how many have their final verdict.
    size, done, recalled
        Trees on all folds: of the trials so far, of the work that is over, and of the part that was recalled.
    """

    def __init__(
        self,
        service: Hashable,
        proposals: Proposals,
        folds: Sequence[int],
        criteria: Criteria,
        recall: Callable[[Trial, int], Scores] = lambda trial, fold: {},
    ) -> None:
        self.service, self.folds, self.criteria, self._recall = service, folds, criteria, recall
        self._proposals, self.points, self.trials = proposals, proposals.points, proposals.trials
        self.outcomes: dict[int, Outcome] = {}
        self.waiting: dict[int, TrialState] = {}
        self._open: dict[int, _OpenTrial] = {}
        self.opened = self.settled = self.size = 0
        self.done = self.recalled = 0.0
        rule = criteria.rule
        # The completed points of the settled trials, and those of all trials.
        self.completed, self._provisional = (
            CompletedPoints(rule, criteria.measures[0]) if rule else None for _ in range(2)
        )
        self._queue(self.trials)

    @property
    def is_over(self) -> bool:
        """Whether the sampler is done and every trial has settled."""
        return self._proposals.sampler is None and self.settled == len(self.trials)

    def winner(self) -> int | None:
        """The position of the best completed point."""
        return next(iter(ranked(self.outcomes, self.criteria.measures[0])), None)

    def queue(self) -> Iterator[int]:
        """The places of the `waiting` trials, the most urgent first."""
        return iter(sorted(self.waiting))

    def is_done_with(self, place: int, fold: int) -> bool:
        """Whether no verdict can ever ask for more of this fit."""
        return place < self.settled

    def open_next(self) -> int | None:
        """Open trials until one needs work, and return its place; ``None`` if there is none for now."""
        while self.opened < len(self.trials):
            if (place := self._open_one()) in self.waiting:
                return place
        return None

    def open_recalled(self) -> None:
        """Open every trial that earlier runs have scores for, so that their results show from the start."""
        place = self.opened
        while place < len(self.trials):  # Opening trials may bring more.
            if any(self._recall(self.trials[place], fold) for fold in self.folds):
                while self.opened <= place:
                    self._open_one()
            place += 1

    def receive(self, results: Sequence[PieceResult]) -> list[FoldScores]:
        """Record what came of some pieces, and return the scores that are news."""
        news = []
        for result in results:
            _, place, fold = result.fit
            if trial := self._open.get(place):
                scores = trial.scores.add(fold, result.scores)
                news.append(FoldScores(self.trials[place], self.folds[fold], scores))
                if result.error:
                    trial.scores.errors[fold] = result.error
        for place in sorted({result.fit.place for result in results}):
            self._review(place)
        return [each for each in news if each.scores]

    def fail(self, place: int, error: str) -> None:
        """End all of a trial's fits with an error."""
        if trial := self._open.get(place):
            trial.scores.errors = dict.fromkeys(range(len(self.folds)), error) | trial.scores.errors
            self._review(place)

    def _queue(self, trials: Sequence[Trial]) -> None:
        positions = (at for trial in trials for each in trial.points.values() for at in each)
        self.outcomes.update(dict.fromkeys(positions, _PENDING))
        self.size += sum(max(trial.points) for trial in trials) * len(self.folds)
        longest = max((max(trial.points) for trial in trials), default=0)
        by_rounds = self.criteria.by_rounds
        steps = np.arange(STRIDE, longest + 1, STRIDE) if by_rounds else np.arange(len(self.folds)) + 1
        for points in (self.completed, self._provisional):
            if points and len(steps) > len(points.steps):
                points.use_steps(steps)

    def _open_one(self) -> int:
        place, trial, before = self.opened, self.trials[self.opened], self.done
        marks = trial.marks(self.criteria.by_rounds)
        scores = TrialScores(marks, len(self.folds), self.criteria.width)
        for fold, number in enumerate(self.folds):
            scores.add(fold, self._recall(trial, number))
        self._open[place] = _OpenTrial(scores)
        self.opened += 1
        self._review(place)
        self.recalled += self.done - before
        return place

    def _review(self, place: int) -> None:
        """Assess a trial on its latest scores, settle those whose turn has come, and keep one in the queue."""
        if place in self._open:
            self._assess(place)
        while place == self.settled and place in self._open and place not in self.waiting:
            self._count(self.completed, place, set())
            del self._open[place]
            place = self.settled = place + 1
            if place in self._open:
                self._assess(place)
        if self.opened == len(self.trials) and (
            trials := self._proposals.extend(self.settled, self._result_at)
        ):
            self._queue(trials)

    def _result_at(self, position: int) -> tuple[str, float]:
        outcome = self.outcomes[position]
        return outcome.status, -outcome.score if self.criteria.measures[0].maximize else outcome.score

    def _assess(self, place: int) -> None:
        opened, trial = self._open[place], self.trials[place]
        others = self.completed if place == self.settled else self._provisional
        reference = partial(others.reference, place) if others and place else None
        opened.state = state = assess(trial, opened.scores, self.criteria, reference)
        self._count(self._provisional, place, opened.counted)
        if state.ahead:
            self.waiting[place] = state
        else:
            self.waiting.pop(place, None)
        for count, positions in trial.points.items():
            self.outcomes.update(dict.fromkeys(positions, state.outcomes[count]))
        share = float(opened.scores.known.mean()) if state.ahead else 1.0
        self.done += (share - opened.share_done) * max(trial.points) * len(self.folds)
        opened.share_done = share

    def _count(self, points: CompletedPoints | None, place: int, counted: set[int]) -> None:
        for count, outcome in self._open[place].state.outcomes.items():
            if points and outcome.status == "completed" and count not in counted:
                counted.add(count)
                points.add(place, outcome)
