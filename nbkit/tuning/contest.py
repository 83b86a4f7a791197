"""One grid on one set of folds: which trials are open, what they wait for, and how each point has ended.

Trials have a fixed order, and a trial's verdict is settled against exactly the trials before it, so the result
does not depend on engines or timing. Until those have settled, it is judged on whatever has been seen. That
guess only steers the work: it pauses likely losers, and is put right when the trial's turn comes.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nbkit.tuning.curves import STRIDE, Outcome, ranked
from nbkit.tuning.judging import Standing, Terms, judge
from nbkit.tuning.peers import Peers
from nbkit.tuning.trial import Record, Scores, Trial

_PENDING = Outcome("pending")


@dataclass
class _OpenTrial:
    record: Record
    standing: Standing = field(default_factory=lambda: Standing({}))
    counted: set[int] = field(default_factory=set)
    share_done: float = 0.0


class Contest:
    """`trials` on the numbered `folds` of a `service`. ``recall(trial, fold)`` gives scores from earlier runs."""

    def __init__(
        self,
        service: Hashable,
        trials: Sequence[Trial],
        folds: Sequence[int],
        terms: Terms,
        recall: Callable[[Trial, int], Scores] = lambda trial, fold: {},
    ) -> None:
        self.service, self.trials, self.folds, self.terms = service, trials, folds, terms
        self.outcomes = {
            position: _PENDING for t in trials for each in t.points.values() for position in each
        }
        self.waiting: dict[int, Standing] = {}
        self.opened = self.settled = 0
        self.size = sum(max(trial.points) for trial in trials) * len(folds)
        self.done = self.recalled = 0.0
        self._recall = recall
        self._open: dict[int, _OpenTrial] = {}
        self.peers = self._new_peers()
        self._seen = self._new_peers()

    @property
    def is_over(self) -> bool:
        """Whether every trial has settled."""
        return self.settled == len(self.trials)

    def open_next(self) -> int | None:
        """Open trials until one needs work, and return its place; ``None`` when none is left."""
        while self.opened < len(self.trials):
            if (place := self._open_one()) in self.waiting:
                return place
        return None

    def open_recalled(self) -> None:
        """Open every trial that earlier runs have scores for, so that their results show from the start."""
        for place in reversed(range(self.opened, len(self.trials))):
            if any(self._recall(self.trials[place], fold) for fold in self.folds):
                while self.opened <= place:
                    self._open_one()
                return

    def _open_one(self) -> int:
        place, trial, before = self.opened, self.trials[self.opened], self.done
        record = Record(trial.marks(self.terms.by_rounds), len(self.folds), len(self.terms.measures))
        for fold, number in enumerate(self.folds):
            record.add(fold, self._recall(trial, number))
        self._open[place] = _OpenTrial(record)
        self.opened += 1
        self.review(place)
        self.recalled += self.done - before
        return place

    def record(self, place: int) -> Record | None:
        """The scores of a trial that has not settled. Call `review` after adding to them."""
        return self._open[place].record if place in self._open else None

    def review(self, place: int) -> None:
        """Judge a trial on its latest scores, and settle those whose turn has come."""
        if place in self._open:
            self._judge(place)
        while place == self.settled and place in self._open and place not in self.waiting:
            self._count(self.peers, place, set())
            del self._open[place]
            place = self.settled = place + 1
            if place in self._open:
                self._judge(place)

    def _judge(self, place: int) -> None:
        state, trial = self._open[place], self.trials[place]
        peers = self.peers if place == self.settled else self._seen
        field_of = partial(peers.field, place) if peers and place else None
        state.standing = standing = judge(trial, state.record, self.terms, field_of)
        self._count(self._seen, place, state.counted)
        if standing.ahead:
            self.waiting[place] = standing
        else:
            self.waiting.pop(place, None)
        for count, positions in trial.points.items():
            self.outcomes.update(dict.fromkeys(positions, standing.outcomes[count]))
        share = float(state.record.known.mean()) if standing.ahead else 1.0
        self.done += (share - state.share_done) * max(trial.points) * len(self.folds)
        state.share_done = share

    def _count(self, peers: Peers | None, place: int, counted: set[int]) -> None:
        for count, outcome in self._open[place].standing.outcomes.items():
            if peers and outcome.status == "completed" and count not in counted:
                counted.add(count)
                peers.add(place, outcome)

    def _new_peers(self) -> Peers | None:
        if self.terms.rule is None:
            return None
        longest = max(max(trial.points) for trial in self.trials)
        steps = (
            np.arange(STRIDE, longest + 1, STRIDE) if self.terms.by_rounds else np.arange(len(self.folds)) + 1
        )
        return Peers(self.terms.rule, self.terms.measures[0], steps)

    def winner(self) -> int | None:
        """The position of the best completed point."""
        return next(iter(ranked(self.outcomes, self.terms.measures[0])), None)
