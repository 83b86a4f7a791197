"""Retries the trials that were running when an engine died, to find any that crash it.

A trial is retried on one engine at a time, so that an accident counts once however many engines it takes. If
that engine dies too, it has a last try with all others at rest, because under MPI one death takes them all.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from nbkit.tuning.execution.messages import Piece, PieceResult, TrialId


@dataclass
class _Retry:
    goals: dict[int, int] = field(default_factory=dict)
    died_again: bool = False


class Retries:
    """The trials being retried. A retry ends once each fit has got as far as it was going when its engine died."""

    def __init__(self) -> None:
        self._retries: dict[TrialId, _Retry] = {}

    def __contains__(self, trial: TrialId) -> bool:
        return trial in self._retries

    def __len__(self) -> int:
        return len(self._retries)

    def engine_died(self, pieces: Sequence[Piece], was_retry: bool) -> None:
        """Note that an engine died under `pieces`."""
        for piece in pieces:
            retry = self._retries.setdefault(piece.fit.trial, _Retry())
            retry.goals[piece.fit.fold] = piece.goal
            retry.died_again |= was_retry

    def fit_returned(self, result: PieceResult) -> None:
        """Note that a fit has come back alive."""
        if retry := self._retries.get(result.fit.trial):
            if result.position is None or result.position >= retry.goals.get(result.fit.fold, 0):
                retry.goals.pop(result.fit.fold, None)
            if not retry.goals:
                self.drop(result.fit.trial)

    def drop(self, trial: TrialId) -> None:
        """Stop retrying a trial."""
        del self._retries[trial]

    def last_tries(self) -> Iterator[tuple[TrialId, dict[int, int]]]:
        """The trials that are down to their last try, and how far each of their folds must get."""
        return ((trial, each.goals) for trial, each in self._retries.items() if each.died_again)
