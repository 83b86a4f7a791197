"""One table's search: what was planned, and how far it has got."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from nbkit.fingerprints import Unfingerprintable
from nbkit.tuning.execution.budget import Budget
from nbkit.tuning.execution.journal import ScoreLog
from nbkit.tuning.execution.studies.racing import RacingStudy
from nbkit.tuning.execution.studies.sequential import SequentialStudy
from nbkit.tuning.execution.studies.study import Study
from nbkit.tuning.execution.worker import Worker
from nbkit.tuning.folds import FoldPlan
from nbkit.tuning.sampling.sampler import Proposals
from nbkit.tuning.stopping.race import Race
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.trial import FoldScores, Scores, Trial

_MOST_NOTES = 8


@dataclass(frozen=True)
class SearchPlan:
    """What to try on a table of `cells` values. `proposals` has the sampler's first trials.

    `timeout` is the most seconds that one fit may take. With `frees_gil`, fits can share the cores as threads.
    """

    name: Hashable
    proposals: Proposals
    criteria: Criteria
    folds: FoldPlan
    worker: Worker
    cells: int
    timeout: float | None = None
    frees_gil: bool = False


class Work(NamedTuple):
    """Trials to fit in full on numbered folds."""

    trials: list[Trial]
    folds: Sequence[int]


class Capacity(NamedTuple):
    """How many `engines` there are, and how many `threads` a fit gets if it is the only one."""

    engines: int
    threads: int


class FollowUp(Protocol):
    """Asks for more fits once a search's final study is over."""

    @property
    def size(self) -> float:
        """How many fits on a fold its work is worth, at a guess."""

    def receive(self, entries: Sequence[FoldScores]) -> None:
        """Hear of new scores, and what they carry."""

    def seconds_after(self, study: Study, count: int, capacity: Capacity) -> float:
        """How long its fits would take if the study ended after `count` of its settled trials."""

    def tidy(self, study: Study, count: int) -> None:
        """Drop what it will not need, whether the study ends after `count` trials or later."""

    def work_after(self, study: Study, is_final: bool) -> Work | None:
        """What to fit after the final study, or after the one that did its last work."""


class SearchState:
    """The studies of one plan.

    `final` chooses the winner. Each outer fold of a nested plan adds an `inner` study and, once that is over,
    an `outer` study of one trial: its winner, scored on the outer fold. A `follow_up` adds studies after `final`.
    """

    def __init__(
        self,
        plan: SearchPlan,
        log: ScoreLog,
        notes: Sequence[str] = (),
        follow_up: FollowUp | None = None,
        budget: Budget | None = None,
    ) -> None:
        self.follow_up, self.budget = follow_up, budget
        self._following: list[Study] = []
        self._tidied = 0
        self._is_choosing = True
        self.plan, self.name, self._log, self.notes = plan, plan.name, log, list(notes)
        self.studies: list[Study] = []
        self.final = self._study(plan.proposals.copy(), plan.folds.final, plan.criteria)
        self.inner = {self._study(plan.proposals.copy(), f.inner, plan.criteria): f for f in plan.folds.outer}
        self.outer: dict[Study, Study] = {}
        self.started = self.ended = time.monotonic()

    @property
    def is_over(self) -> bool:
        """Whether every study has ended."""
        return not self._is_choosing and not self._following and all(study.is_over for study in self.studies)

    @property
    def guessed_seconds(self) -> float:
        """A rough guess at the work left on one core, made before anything is timed."""
        trees, cells = sum(study.left for study in self.studies), self.plan.cells
        if self.plan.criteria.by_rounds:
            return trees * (1e-4 + 5e-9 * cells)
        return (
            trees * cells * (1e-7 if any(each.count_name for each in self.studies[-1].trials[:1]) else 2e-6)
        )

    def done_and_left(self) -> tuple[float, float]:
        """The work in trees, counting the studies that have yet to begin."""
        own = [self.final, *self.inner, *self.outer.values()]
        done, left = sum(each.done for each in own), sum(each.left for each in own)
        if not self.follow_up:
            return done, left
        latest, size = self.studies[-1], self.follow_up.size
        share = float(not self._is_choosing) if latest is self.final else latest.done / latest.size
        return done + share * size, left + (1 - share) * size

    def keep(self, entries: Sequence[FoldScores]) -> None:
        """Log new scores. A full disk costs the journal, never the search."""
        if self.follow_up:
            self.follow_up.receive(entries)
        try:
            if entries := [each for each in entries if each.fold < len(self.plan.folds.splits)]:
                self._log.keep(entries)
        except OSError as error:
            self.note(f"The journal could not be written, so a rerun will redo some work: {error}.")
            self.close()

    def watch(self, capacity: Capacity) -> None:
        """Keep to the budget, and to bounded memory, while the final study runs."""
        final, follow_up = self.final, self.follow_up
        if self.budget and self._is_choosing:
            self.budget.watch(
                final, lambda count: follow_up.seconds_after(final, count, capacity) if follow_up else 0.0
            )
        if follow_up and self._is_choosing and final.settled > self._tidied:
            follow_up.tidy(final, self.budget.count if self.budget else final.settled)
            self._tidied = final.settled

    def after(self, study: Study) -> list[Study]:
        """The studies that can begin now that `study` is over."""
        if study is self.final or study in self._following:
            work = self.follow_up and self.follow_up.work_after(study, study is self.final)
            self._following = [self._study_of(work)] if work else []
            self._is_choosing = False
            return self._following
        fold, winner = self.inner.get(study), study.winner()
        if fold is None or winner is None:
            return []
        trial, count = next((t, n) for t in study.trials for n, at in t.points.items() if winner in at)
        alone = Proposals(points=study.points, trials=[replace(trial, points={count: [winner]})])
        self.outer[study] = self._study(alone, [fold.split], replace(study.criteria, rule=None))
        return [self.outer[study]]

    def note(self, text: str) -> None:
        """Add to the notes that the result shows."""
        if text not in self.notes and len(self.notes) < _MOST_NOTES:
            self.notes.append(text)

    def close(self) -> None:
        """Close the log."""
        log, self._log = self._log, ScoreLog()
        log.close()

    def _study(self, proposals: Proposals, folds: list[int], criteria: Criteria) -> Study:
        kind = RacingStudy if isinstance(criteria.rule, Race) else SequentialStudy
        self.studies.append(kind(self.name, proposals, folds, criteria, self._recall))
        return self.studies[-1]

    def _study_of(self, work: Work) -> Study:
        criteria = replace(self.plan.criteria, rule=None, by_rounds=False)
        self.studies.append(SequentialStudy(self.name, Proposals(trials=work.trials), work.folds, criteria))
        return self.studies[-1]

    def _recall(self, trial: Trial, fold: int) -> Scores:
        try:
            return self._log.recall(trial, fold)
        except Unfingerprintable as error:  # A later point of the sampler's.
            self.note(f"This search keeps no journal from here on. {error}")
            self.close()
            return {}
