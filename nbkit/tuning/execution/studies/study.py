"""One sampler's trials on one set of folds: which are open, what they wait for, and how each point has ended.

Verdicts are settled in a fixed order, so the result does not depend on engines or timing. Until its turn comes, a
trial has a provisional verdict from whatever is known. That only pauses likely losers, and is later replaced.
"""

import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence

from nbkit.tuning.curves import Outcome, ranked
from nbkit.tuning.execution.messages import PieceResult
from nbkit.tuning.sampling.sampler import Proposals
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.stopping.verdicts import TrialState
from nbkit.tuning.trial import FoldScores, Scores, Trial, TrialScores

_PENDING = Outcome("pending")


class Study:
    """Trials on the numbered `folds` of a `service`. ``recall(trial, fold)`` gives scores from earlier runs.

    A subclass decides when trials open and how they are judged.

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
        self._scores: dict[int, TrialScores] = {}
        self._shares_done: dict[int, float] = {}
        self.opened = self.settled = self.size = 0
        self.done = self.recalled = 0.0
        self._set_up()
        self._add(self.trials)

    @property
    def is_over(self) -> bool:
        """Whether the sampler is done and every trial has settled."""
        return self._proposals.sampler is None and self.settled == len(self.trials)

    @property
    def left(self) -> float:
        """The trees still to grow if nothing more is stopped. Trials to come count as average ones."""
        return self.size * self._proposals.expected / max(len(self.trials), 1) - self.done

    @property
    def is_drawn(self) -> bool:
        """Whether its points came one after another, and not as one grid."""
        return len(self._proposals.batch_ends) > 1

    def winner(self) -> int | None:
        """The position of the best completed point."""
        return next(iter(ranked(self.outcomes, self.criteria.measures[0])), None)

    def queue(self) -> Iterator[int]:
        """The places of the `waiting` trials, the most urgent first."""
        return iter(sorted(self.waiting))

    def is_done_with(self, place: int, fold: int) -> bool:
        """Whether no verdict will ask for more of this fit."""
        return place < self.settled

    def open_next(self) -> int | None:
        """Open trials until one needs work, and return its place; ``None`` if there is none for now."""
        raise NotImplementedError

    def open_recalled(self) -> None:
        """Open every trial that earlier runs have scores for, so that their results show from the start."""
        place = self.opened
        while place < len(self.trials):  # Opening trials may bring more.
            if place >= self.opened and any(self._recall(self.trials[place], fold) for fold in self.folds):
                while self.opened <= place:
                    self._open_more()
            place += 1

    def receive(self, results: Sequence[PieceResult]) -> list[FoldScores]:
        """Record what came of some pieces, and return the scores that are news."""
        news = []
        for result in results:
            _, place, fold = result.fit
            if recorded := self._scores.get(place):
                news.append(
                    FoldScores(self.trials[place], self.folds[fold], recorded.add(fold, result.scores))
                )
                if result.error:
                    recorded.errors[fold] = result.error
        self._review(sorted({result.fit.place for result in results}))
        return [each for each in news if each.scores]

    def fail(self, place: int, error: str) -> None:
        """End all of a trial's fits with an error."""
        if recorded := self._scores.get(place):
            recorded.errors = dict.fromkeys(range(len(self.folds)), error) | recorded.errors
            self._review([place])

    def cut(self, count: int) -> None:
        """End as if there had been only the first `count` trials, which have settled."""
        for trial in self.trials[count:]:
            for position in itertools.chain(*trial.points.values()):
                del self.outcomes[position]
        self._proposals.cut(count)
        self.waiting, self._scores, self.opened, self.settled = {}, {}, count, count
        self.done = self.size
        self._drop_open()

    def _drop_open(self) -> None:
        """Forget the subclass's own state of the open trials."""

    def _set_up(self) -> None:
        """Create the subclass's own state, before the first trials are added."""

    def _next_to_open(self) -> range:
        """The places of the trials that open together next."""
        return range(self.opened, self.opened + 1)

    def _judge(self, places: Sequence[int]) -> None:
        """Assess open trials that are new or have new scores, and settle those whose turn has come."""
        raise NotImplementedError

    def _add(self, trials: Sequence[Trial]) -> None:
        positions = (at for trial in trials for each in trial.points.values() for at in each)
        self.outcomes.update(dict.fromkeys(positions, _PENDING))
        self.size += sum(max(trial.points) for trial in trials) * len(self.folds)

    def _open_more(self) -> range:
        places, before = self._next_to_open(), self.done
        for place in places:
            marks = self.trials[place].marks(self.criteria.by_rounds)
            scores = self._scores[place] = TrialScores(marks, len(self.folds), self.criteria.width)
            for fold, number in enumerate(self.folds):
                scores.add(fold, self._recall(self.trials[place], number))
        self.opened = places.stop
        self._review(places)
        self.recalled += self.done - before
        return places

    def _review(self, places: Sequence[int]) -> None:
        self._judge([place for place in places if place in self._scores])
        if self.opened == len(self.trials) and (
            trials := self._proposals.extend(self.settled, self._result_at)
        ):
            self._add(trials)

    def _result_at(self, position: int) -> tuple[str, float, int, int | None]:
        outcome = self.outcomes[position]
        loss = -outcome.score if self.criteria.measures[0].maximize else outcome.score
        return outcome.status, loss, outcome.fold_count, self.criteria.rounds_of(outcome)

    def _show(self, place: int, state: TrialState) -> None:
        """Publish where a trial stands."""
        trial = self.trials[place]
        if state.ahead:
            self.waiting[place] = state
        else:
            self.waiting.pop(place, None)
        for count, positions in trial.points.items():
            self.outcomes.update(dict.fromkeys(positions, state.outcomes[count]))
        share = float(self._scores[place].known.mean()) if state.ahead else 1.0
        self.done += (share - self._shares_done.get(place, 0.0)) * max(trial.points) * len(self.folds)
        self._shares_done[place] = share

    def _settle(self) -> None:
        """Close the earliest open trial."""
        del self._scores[self.settled], self._shares_done[self.settled]
        self.settled += 1
