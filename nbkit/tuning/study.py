"""One table's search as the runner sees it: its contests, its worker and its journal."""

import time
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from nbkit.errors import StorageError
from nbkit.fingerprints import Unfingerprintable, fingerprint, library_versions
from nbkit.home import workspace_folder
from nbkit.tuning.contest import Contest
from nbkit.tuning.folds import FoldPlan, OuterFold
from nbkit.tuning.grid import Point
from nbkit.tuning.journal import Journal
from nbkit.tuning.judging import Terms
from nbkit.tuning.ordering import ordered
from nbkit.tuning.trial import Scores, Trial
from nbkit.tuning.worker import Worker

_MOST_NOTES = 8


@dataclass(eq=False)
class Study:
    """A grid's `trials` on a table of `cells` values.

    `final` chooses the winner. Each outer fold of a nested plan adds an inner contest, and once that is over,
    a contest of one: its winner, scored on the outer fold.
    """

    name: Hashable
    points: list[Point]
    trials: list[Trial]
    terms: Terms
    folds: FoldPlan
    worker: Worker
    cells: int
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.trials = ordered(self.trials, stops=self.terms.rule is not None)
        self.contests: list[Contest] = []
        self.outer_contests: dict[int, Contest] = {}
        self.final = self._contest(self.trials, self.folds.final, self.terms)
        self._inner = {self._contest(self.trials, fold.inner, self.terms): fold for fold in self.folds.outer}
        self._journal: Journal | None = None
        self._trial_keys: dict[int, str] = {}
        self._fold_keys: list[str] = []
        self.started = self.ended = time.monotonic()

    @property
    def is_over(self) -> bool:
        """Whether every contest has ended."""
        return all(contest.is_over for contest in self.contests)

    @property
    def guessed_seconds(self) -> float:
        """A rough guess at the work left on one core, made before anything is timed."""
        trees = sum(contest.size - contest.done for contest in self.contests)
        if self.terms.by_rounds:
            return trees * (1e-4 + 5e-9 * self.cells)
        return trees * self.cells * (1e-7 if self.trials[0].count_name else 2e-6)

    def open_journal(self, identity: object, read: bool) -> None:
        """Keep scores under a key made of `identity`, which must cover all that they depend on but a trial's
        parameters and a fold's rows.
        """
        try:
            key = fingerprint((identity, library_versions()))
            self._trial_keys = {id(t.params): _short(sorted(t.params.items())) for t in self.trials}
            self._fold_keys = [_short(split) for split in self.folds.splits]
            self._journal = Journal(workspace_folder() / "searches" / key[:32], read)
        except (Unfingerprintable, StorageError) as error:
            self.note(f"This search keeps no journal, so it cannot resume. {error}")

    def keep(self, entries: Sequence[tuple[Trial, int, Scores]]) -> None:
        """Journal ``(trial, fold, scores)`` entries. A full disk costs the journal, never the search."""
        if self._journal and entries:
            try:
                self._journal.add([(*self._keys(trial, fold), scores) for trial, fold, scores in entries])
            except OSError as error:
                self.note(f"The journal could not be written, so a rerun will redo some work: {error}.")
                self.close()

    def after(self, contest: Contest) -> list[Contest]:
        """The contests that can begin now that `contest` is over."""
        fold, winner = self._inner.get(contest), contest.winner()
        if fold is None or winner is None:
            return []
        trial, count = next((t, n) for t in self.trials for n, at in t.points.items() if winner in at)
        alone = replace(trial, points={count: [winner]})
        self.outer_contests[fold.split] = self._contest([alone], [fold.split], replace(self.terms, rule=None))
        return [self.outer_contests[fold.split]]

    def inner_contests(self) -> list[tuple[OuterFold, Contest]]:
        """Each outer fold with the contest that chooses for it."""
        return [(fold, contest) for contest, fold in self._inner.items()]

    def note(self, text: str) -> None:
        """Add to the notes that the result shows."""
        if text not in self.notes and len(self.notes) < _MOST_NOTES:
            self.notes.append(text)

    def close(self) -> None:
        """Close the journal."""
        journal, self._journal = self._journal, None
        if journal:
            with suppress(OSError):
                journal.close()

    def _contest(self, trials: list[Trial], folds: list[int], terms: Terms) -> Contest:
        self.contests.append(Contest(self.name, trials, folds, terms, self._recall))
        return self.contests[-1]

    def _recall(self, trial: Trial, fold: int) -> Scores:
        return self._journal.scores(*self._keys(trial, fold)) if self._journal else {}

    def _keys(self, trial: Trial, fold: int) -> tuple[str, str]:
        # A mark counts trees or stands for a whole fit, so the count's name is part of the key.
        return f"{self._trial_keys[id(trial.params)]}{trial.count_name or ''}", self._fold_keys[fold]


def _short(value: object) -> str:
    return fingerprint(value)[:24]
