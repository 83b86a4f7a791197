"""Which trials may be killing their engines.

A trial is retried on one engine at a time, so that an accident counts once however many engines it takes. If
that engine dies too, it has a last try with all others at rest, because under MPI one death takes them all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nbkit.tuning.messages import Piece, Report

TrialId = tuple[int, int]


@dataclass
class _Suspicion:
    goals: dict[int, int] = field(default_factory=dict)
    died_again: bool = False


class Suspects:
    """Trials that engines died under. One is cleared once each fit has got as far as it was going then."""

    def __init__(self) -> None:
        self._suspicions: dict[TrialId, _Suspicion] = {}

    def __contains__(self, trial: TrialId) -> bool:
        return trial in self._suspicions

    def __len__(self) -> int:
        return len(self._suspicions)

    def blame(self, pieces: Sequence[Piece], was_retry: bool) -> None:
        """Note that an engine died under `pieces`."""
        for piece in pieces:
            suspicion = self._suspicions.setdefault(piece.fit[:2], _Suspicion())
            suspicion.goals[piece.fit[2]] = piece.goal
            suspicion.died_again |= was_retry

    def acquit(self, report: Report) -> None:
        """Note that a fit has come back alive."""
        if suspicion := self._suspicions.get(report.fit[:2]):
            if report.position is None or report.position >= suspicion.goals.get(report.fit[2], 0):
                suspicion.goals.pop(report.fit[2], None)
            if not suspicion.goals:
                self.drop(report.fit[:2])

    def drop(self, trial: TrialId) -> None:
        """Close a trial's case."""
        del self._suspicions[trial]

    def last_tries(self) -> Iterator[tuple[TrialId, dict[int, int]]]:
        """The trials that are down to their last try, and how far each of their folds must get."""
        return ((trial, each.goals) for trial, each in self._suspicions.items() if each.died_again)
