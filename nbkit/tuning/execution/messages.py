"""What the scheduler and a worker say to each other."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nbkit.learners.fitted import Fitted
from nbkit.tuning.trial import Point, Scores

TrialId = tuple[int, int]  # The `study` and the `place` of a `FitId`.


class FitId(NamedTuple):
    """One trial on one fold: the number of its study, its place among that study's trials, and of the fold."""

    study: int
    place: int
    fold: int

    @property
    def trial(self) -> TrialId:
        return self.study, self.place


@dataclass(frozen=True, slots=True)
class Piece:
    """Take a fit on to `goal` trees. A worker that does not hold the fit starts it, and scores it at `marks`."""

    fit: FitId
    fold: int
    params: Point
    count_name: str | None
    marks: tuple[int, ...]
    goal: int

    @property
    def full_params(self) -> Point:
        """Its parameters, with the most trees that the fit is scored at."""
        return self.params | ({self.count_name: self.marks[-1]} if self.count_name else {})


@dataclass(frozen=True, slots=True)
class Batch:
    """Drop the `release` fits, then work through `pieces` and answer once they are done or `seconds` are up."""

    pieces: list[Piece]
    release: list[FitId]
    seconds: float
    threads: int = 1


class FoldOutputs(NamedTuple):
    """What a fit says of its held-out rows, and about how many `seconds` it would take on all the rows."""

    outputs: np.ndarray
    seconds: float


class FinalFit(NamedTuple):
    """A fit on all the rows, with the `share` of its rounds that there was time for."""

    fitted: Fitted
    preparer: Any
    share: float


class ScoresWith(list[float]):
    """A row of scores that carries something more from its fit to the search's log."""

    def __init__(self, scores: Sequence[float], extra: Any) -> None:
        super().__init__(scores)
        self.extra = extra


@dataclass(frozen=True, slots=True)
class PieceResult:
    """What came of a piece. `position` is the fit's tree count if the worker still holds it, else ``None``."""

    fit: FitId
    scores: Scores
    position: int | None
    seconds: float
    trees: int
    error: str | None = None
    warnings: tuple[str, ...] = ()


class Assignment(NamedTuple):
    """A batch for an engine. `service` names the search whose worker runs it."""

    engine: Hashable
    service: Hashable
    batch: Batch
