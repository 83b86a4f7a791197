"""Times the fits that are under way, to tell which are slow and which have run out of time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from nbkit.backends.protocol import Engine, Underway
from nbkit.tuning.execution.messages import Batch, FitId, Piece, PieceResult

# A piece or a fit is slow once it has taken this long, and so many times as long as any that has ended.
SLOW_SECONDS, _SLOW_FACTOR = 5.0, 3
# The first fits pay for imports and for preparing folds, so no time is foretold before one of these is reached.
_TELLING_SHARE, _TELLING_SECONDS = 0.03, 30


def seconds_left(worked: float, done: float, left: float) -> float | None:
    """How long the trees that are `left` will take, if so many were `done` in `worked` seconds.

    >>> seconds_left(0.5, 4, 12_000), seconds_left(3, 1200, 12_000)
    (None, 30.0)
    """
    is_telling = done > 0 and (done >= _TELLING_SHARE * left or worked >= _TELLING_SECONDS)
    return worked * left / done if is_telling else None


@dataclass(frozen=True)
class SlowFit:
    """A fit that has run for `seconds`, far longer than the others did."""

    name: str
    seconds: float


class Timekeeper:
    """Adds up the seconds of each fit's pieces. A fit that starts afresh on another engine starts from none."""

    def __init__(self) -> None:
        self.batches: dict[Engine, Batch] = {}
        self._spent: dict[Engine, dict[FitId, float]] = {}
        self._longest_piece = self._longest_fit = 0.0

    def sent(self, engine: Engine, batch: Batch) -> None:
        """Note that an engine was given a batch."""
        self.batches[engine] = batch
        spent = self._spent.setdefault(engine, {})
        for fit in batch.release:
            self._longest_fit = max(self._longest_fit, spent.pop(fit, 0.0))

    def answered(
        self, engine: Engine, results: Sequence[PieceResult], timeout: float | None
    ) -> tuple[list[PieceResult], list[FitId]]:
        """Return the results, less the scores of the fits that took more than `timeout`; and those fits."""
        del self.batches[engine]
        spent, late = self._spent[engine], []
        for result in results:
            self._longest_piece = max(self._longest_piece, result.seconds)
            seconds = spent.pop(result.fit, 0.0) + result.seconds
            if result.position is not None:
                spent[result.fit] = seconds
            else:
                self._longest_fit = max(self._longest_fit, seconds)
            if timeout is not None and seconds > timeout:
                late.append(result.fit)
        return [replace(each, scores={}) if each.fit in late else each for each in results], late

    def left(self, engine: Engine) -> None:
        """Forget an engine."""
        self.batches.pop(engine, None)
        self._spent.pop(engine, None)

    def piece_of(self, engine: Engine, underway: Underway) -> Piece | None:
        """The piece that an engine is at, if that is known."""
        pieces = self.batches[engine].pieces
        return next((each for each in pieces if len(pieces) == 1 or each.fit == underway.status), None)

    def seconds_of(self, engine: Engine, piece: Piece, underway: Underway) -> float:
        """How long the fit that is under way has taken so far."""
        return self._spent[engine].get(piece.fit, 0.0) + underway.seconds

    def is_stuck(self, underway: Underway) -> bool:
        """Whether a batch has taken far longer than is usual."""
        return underway.seconds > max(SLOW_SECONDS, _SLOW_FACTOR * self._longest_piece)

    def is_long(self, seconds: float) -> bool:
        """Whether a fit of so many seconds, in however many pieces, is far longer than those that have ended."""
        return self._longest_fit > 0 and seconds > max(SLOW_SECONDS, _SLOW_FACTOR * self._longest_fit)
