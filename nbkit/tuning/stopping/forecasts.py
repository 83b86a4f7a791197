"""The best that a boosting trial can hope for: from its own curve so far, or from those of faster learning rates.

A curve is read against rate × rounds, its *progress*. On that scale the curves of trials that differ only in
their rate nearly coincide, and what is left between them is about linear in the rate.
"""

from typing import NamedTuple

import numpy as np

from nbkit.tuning.curves import Measure

# Boosting has taken most of its gain by this much progress. After that, loss curves are convex in log(rounds).
_FLATTENED = 1.5
# A curve that has come down from a bump before may fall by so many such bumps again.
_BUMPS = 2


class Sibling(NamedTuple):
    """A trial with another learning rate, and its ``values[fold, mark]`` on the first folds."""

    rate: float
    marks: np.ndarray
    values: np.ndarray
    least_loss: float = np.inf


def reach(marks: np.ndarray, losses: np.ndarray, last: float, rate: float | None) -> np.ndarray:
    """From each mark, extend the curve to round `last` at the slope of its latest quarter, if that falls.

    Loss curves flatten, so the line promises more than the curve will deliver. The first mark has no slope.
    """
    earlier = np.maximum(np.searchsorted(marks, 0.75 * marks, side="right") - 1, 0)
    fall, start = np.maximum(losses[earlier] - losses, 0), marks[earlier]
    with np.errstate(all="ignore"):
        slope = fall / np.log(marks / start)
        is_flattening = ((rate or 0) * marks > _FLATTENED) & ~(slope > slope[earlier])
        gain = np.where(is_flattening, slope * np.log(last / marks), fall * (last - marks) / (marks - start))
    return np.where(marks > start, losses - gain - _BUMPS * _wander(losses), -np.inf)


def _wander(losses: np.ndarray) -> np.ndarray:
    """Up to each mark, the highest bump that the curve has come down from again."""
    steps = np.diff(losses)
    return np.maximum.accumulate(np.r_[0, 0, np.minimum(steps[:-1], -steps[1:])])[: len(losses)]


def forecast(measure: Measure, rate: float, rounds: int, near: Sibling, far: Sibling) -> tuple[float, int]:
    """The loss to expect at a `rate` below both siblings', and the mark of `near` that is most like it."""
    progress, losses = near.rate * near.marks, measure.as_loss(near.values).mean(axis=0)
    wanted, at = rate * rounds, min(int(np.searchsorted(progress, rate * rounds)), len(losses) - 1)
    if len(losses) < 2 or (at == 0 and losses[1] >= losses[0]):  # Its best may lie before its first mark.
        return -np.inf, at
    if wanted > progress[-1]:
        expected = reach(near.marks, losses, wanted / near.rate, near.rate)[-1]
    else:
        expected = np.interp(np.log(wanted), np.log(progress), losses)
    shared = np.log(max(min(wanted, progress[-1], far.rate * far.marks[-1]), far.rate * far.marks[0]))
    faster = np.interp(shared, np.log(far.rate * far.marks), measure.as_loss(far.values).mean(axis=0))
    gain = max(faster - np.interp(shared, np.log(progress), losses), 0)
    return float(expected - gain * (near.rate - rate) / (far.rate - near.rate)), at
