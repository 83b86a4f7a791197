"""Learning curves, and what a search concludes from them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

Status = Literal["completed", "stopped", "failed", "pending"]

# Scoring every boosting round would add 40% to a fit. Every tenth adds almost nothing.
STRIDE = 10


@dataclass(frozen=True)
class Measure:
    """One column of a curve's values. From `first_block` on, if given, they have its score on each block."""

    name: str
    maximize: bool
    column: int = 0
    first_block: int | None = None

    def as_loss(self, values: np.ndarray) -> np.ndarray:
        """This column, turned so that lower is better."""
        return -values[..., self.column] if self.maximize else values[..., self.column]

    def mean_loss(self, rows: np.ndarray) -> float:
        """The mean of `as_loss` over a row for each fold."""
        return sum(self.as_loss(rows).tolist()) / len(rows)

    def show(self, loss: float) -> str:
        """Spell a value of `as_loss` with its natural sign."""
        return shown((-loss if self.maximize else loss) + 0.0)


@dataclass(frozen=True, slots=True)
class Curve:
    """A row of measures for each step: the mean of the folds at a boosting round, or one fold's scores."""

    steps: np.ndarray
    values: np.ndarray


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a grid point ended. `folds` has a row of measures for each fold scored at its last step."""

    status: Status
    steps: int = 0
    reason: str = ""
    folds: np.ndarray | None = None
    curve: Curve | None = None

    @property
    def fold_count(self) -> int:
        """How many folds `score` rests on."""
        return 0 if self.folds is None or self.status == "failed" else len(self.folds)

    @property
    def score(self) -> float:
        """The objective's mean over `folds`."""
        return self.mean(0)

    def mean(self, column: int) -> float:
        """One measure's mean over `folds`."""
        folds = None if self.status == "failed" else self.folds
        return np.nan if folds is None else float(folds[:, column].mean())

    @property
    def std(self) -> float:
        """The objective's standard deviation over `folds`."""
        return np.nan if self.folds is None or self.status == "failed" else float(self.folds[:, 0].std())


def shown(value: float, digits: int = 5) -> str:
    """A number to so many digits, or whole if it is large or would need an exponent."""
    return f"{value:,.0f}" if min(10**digits, 1e4) - 0.5 <= abs(value) < 1e15 else f"{value:.{digits}g}"


def score_text(score: float) -> str:
    """A score in a summary or a leaderboard: five digits, since neighbours often share four."""
    return shown(score) if abs(score) >= 1e4 else f"{score:#.5g}".rstrip(".")


def standard_error(scores: np.ndarray) -> float:
    """The noise in the mean of the folds' scores; 0 for a single fold."""
    return float(scores.std(ddof=1) / np.sqrt(len(scores))) if len(scores) > 1 else 0.0


def ranked(outcomes: Mapping[int, Outcome], measure: Measure) -> list[int]:
    """The positions of the completed points, best first; ties go to the earliest."""
    sign = -1 if measure.maximize else 1
    completed = [at for at, outcome in outcomes.items() if outcome.status == "completed"]
    return sorted(completed, key=lambda at: (sign * outcomes[at].score, at))
