"""One table's search: what was planned, and how far it has got."""

import time
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

from nbkit.fingerprints import Unfingerprintable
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


class SearchState:
    """The studies of one plan.

    `final` chooses the winner. Each outer fold of a nested plan adds an `inner` study and, once that is over,
    an `outer` study of one trial: its winner, scored on the outer fold.
    """

    def __init__(self, plan: SearchPlan, log: ScoreLog, notes: Sequence[str] = ()) -> None:
        self.plan, self.name, self._log, self.notes = plan, plan.name, log, list(notes)
        self.studies: list[Study] = []
        self.final = self._study(plan.proposals.copy(), plan.folds.final, plan.criteria)
        self.inner = {self._study(plan.proposals.copy(), f.inner, plan.criteria): f for f in plan.folds.outer}
        self.outer: dict[Study, Study] = {}
        self.started = self.ended = time.monotonic()

    @property
    def is_over(self) -> bool:
        """Whether every study has ended."""
        return all(study.is_over for study in self.studies)

    @property
    def guessed_seconds(self) -> float:
        """A rough guess at the work left on one core, made before anything is timed."""
        trees, cells = sum(study.size - study.done for study in self.studies), self.plan.cells
        if self.plan.criteria.by_rounds:
            return trees * (1e-4 + 5e-9 * cells)
        return trees * cells * (1e-7 if self.final.trials[0].count_name else 2e-6)

    def keep(self, entries: Sequence[FoldScores]) -> None:
        """Log new scores. A full disk costs the journal, never the search."""
        try:
            if entries:
                self._log.keep(entries)
        except OSError as error:
            self.note(f"The journal could not be written, so a rerun will redo some work: {error}.")
            self.close()

    def after(self, study: Study) -> list[Study]:
        """The studies that can begin now that `study` is over."""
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

    def _recall(self, trial: Trial, fold: int) -> Scores:
        try:
            return self._log.recall(trial, fold)
        except Unfingerprintable as error:  # A later point of the sampler's.
            self.note(f"This search keeps no journal from here on. {error}")
            self.close()
            return {}
