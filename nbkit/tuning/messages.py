"""What the scheduler and a worker say to each other."""

from dataclasses import dataclass

from nbkit.tuning.grid import Point
from nbkit.tuning.trial import Scores

# One trial on one fold: the numbers of its contest, of its place there, and of the fold within the contest.
FitId = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Piece:
    """Take a fit on to `goal` trees. A worker that does not hold the fit starts it, and scores it at `marks`."""

    fit: FitId
    fold: int
    params: Point
    count_name: str | None
    marks: tuple[int, ...]
    goal: int


@dataclass(frozen=True, slots=True)
class Batch:
    """Drop the `release` fits, then work through `pieces` and answer once they are done or `seconds` are up."""

    pieces: list[Piece]
    release: list[FitId]
    seconds: float
    threads: int = 1


@dataclass(frozen=True, slots=True)
class Report:
    """What came of a piece. `position` is the fit's tree count if the worker still holds it, else ``None``."""

    fit: FitId
    scores: Scores
    position: int | None
    seconds: float
    trees: int
    error: str | None = None
    warnings: tuple[str, ...] = ()
