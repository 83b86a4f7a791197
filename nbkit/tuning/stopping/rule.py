"""How trials are scored, and what the rules that judge one trial at a time have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nbkit.metrics.blocks import BLOCKS
from nbkit.models.training.auto_rounds import agreed_rounds
from nbkit.tuning.curves import Curve, Measure, Outcome
from nbkit.tuning.stopping.race import Race


@dataclass(frozen=True)
class Reference:
    """The completed points that a trial is compared with: their median and number at each step."""

    medians: np.ndarray
    counts: np.ndarray
    curves: Sequence[Curve] = ()


@dataclass(frozen=True)
class Stop:
    """A verdict. `position` is the row of the curve at which it fell."""

    position: int
    why: str


class Rule(Protocol):
    """A pure stopping rule. Inside it, lower is better."""

    @property
    def first_step(self) -> int:
        """No verdict falls before this step."""

    @property
    def measure(self) -> Measure:
        """What the medians are medians of."""

    def contribution(self, curve: Curve, steps: np.ndarray) -> np.ndarray:
        """What a completed curve puts towards the median at each of `steps`; NaN where it has nothing."""

    def first_stop(self, curve: Curve, reference: Reference) -> Stop | None:
        """The earliest verdict against a running curve. Row ``i`` of `reference` belongs to its step ``i``."""


@dataclass(frozen=True)
class Criteria:
    """How a study's trials are scored, and the rule that stops them.

    With `by_rounds` a step is a boosting round, else a fold. With `every_fold`, a point that fails on one fold
    is still fitted on the others. With `picks_rounds`, the last measure is what ``"auto"`` rounds came to.
    """

    measures: tuple[Measure, ...]
    rule: Rule | Race | None = None
    by_rounds: bool = False
    every_fold: bool = False
    picks_rounds: bool = False

    @property
    def metrics(self) -> tuple[Measure, ...]:
        """The measures that are scores."""
        return self.measures[: len(self.measures) - self.picks_rounds]

    def rounds_of(self, outcome: Outcome) -> int | None:
        """The rounds that a point's folds picked for a fit on all the rows, if it left that to them."""
        if not (self.picks_rounds and outcome.fold_count) or outcome.folds is None:
            return None
        rounds = outcome.folds[:, self.measures[-1].column]
        return agreed_rounds(rounds) if np.isfinite(rounds).all() else None

    @property
    def width(self) -> int:
        """The length of a row of scores: the measures, then their blocks."""
        return len(self.measures) + BLOCKS * sum(each.first_block is not None for each in self.measures)

    @property
    def step_name(self) -> str:
        """What a step is."""
        return "round" if self.by_rounds else "fold"


def running_average(curve: Curve, measure: Measure, steps: np.ndarray, burn_in: int = 0) -> np.ndarray:
    """The mean of a curve's finite values after `burn_in` and up to each of `steps`."""
    losses = measure.as_loss(curve.values)
    usable = np.isfinite(losses) & (curve.steps > burn_in)
    counts = np.searchsorted(curve.steps[usable], steps, side="right")
    sums = np.append(0, np.cumsum(losses[usable]))[counts]
    return np.divide(sums, counts, out=np.full(len(steps), np.nan), where=counts > 0)


def best_so_far(losses: np.ndarray) -> np.ndarray:
    """The lowest finite value up to each position."""
    return np.fmin.accumulate(np.where(np.isfinite(losses), losses, np.nan))
