"""The published median stopping rule."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from numbers import Real

import numpy as np

from nbkit.errors import InputError, require_whole
from nbkit.metrics.registry import MetricLike
from nbkit.tuning.curves import Curve, Measure
from nbkit.tuning.stopping.rule import Reference, Stop, best_so_far, running_average


@dataclass(frozen=True, kw_only=True)
class MedianStopping:
    """Vizier's median stopping rule, with Katib's options.

    At step *s*, average each completed trial's values after `burn_in` up to *s*, and take the median of these
    averages. Stop a running trial whose best value so far is strictly worse than that by more than `margin`.
    Values that are not finite are skipped, and a shorter completed curve gives what it has.

    Parameters
    ----------
    min_steps : int, default 20
        Judge nothing earlier. A step is a boosting round, or a fold for a learner without rounds.
    margin : float, default 0
        How much worse than the median a trial may be, in the metric's units.
    burn_in : int, default 0
        Leave this many first steps out of the averages, and judge nothing during them.
    min_completed : int, default 1
        Judge nothing with fewer usable completed trials.
    metric : name or scorer, default None
        Judge on this metric, in its own direction, in place of the search's.

    Examples
    --------
    >>> import nbkit as nk
    >>> rule = nk.MedianStopping(min_steps=2)
    >>> rule.should_stop([3, 4], [[2, 4, 9], [4, 6, 9], [6, 8, 9]], maximize=True)
    True
    """

    min_steps: int = 20
    margin: float = 0.0
    burn_in: int = 0
    min_completed: int = 1
    metric: MetricLike | None = None

    def __post_init__(self) -> None:
        for name, least in (("min_steps", 1), ("burn_in", 0), ("min_completed", 1)):
            require_whole(name, getattr(self, name), least)
        if not isinstance(self.margin, Real) or not 0 <= float(self.margin) < math.inf:
            raise InputError(f"margin must be a number of 0 or more, not {self.margin!r}.")

    def should_stop(
        self, curve: Sequence[float], completed: Iterable[Sequence[float]], *, maximize: bool
    ) -> bool:
        """Judge a running trial at its latest step.

        Parameters
        ----------
        curve : list of float
            The running trial's value at each step so far.
        completed : list of lists
            The curves of the completed trials.
        maximize : bool
            Whether higher values are better.
        """
        rule, running = PublishedRule(self, Measure("value", maximize)), _curve_of(curve)
        averages = [rule.contribution(_curve_of(peer), running.steps[-1:]) for peer in completed]
        usable = [average[0] for average in averages if np.isfinite(average).any()]
        if not usable:
            return False
        reference = Reference(np.array(np.median(usable)), np.array(len(usable)))
        return bool(rule.verdicts(running, reference)[-1])


def _curve_of(values: Sequence[float]) -> Curve:
    column = np.asarray(values, dtype=float).reshape(-1, 1)
    return Curve(np.arange(1, len(column) + 1), column)


@dataclass(frozen=True)
class PublishedRule:
    """`MedianStopping`, applied to one measure."""

    settings: MedianStopping
    measure: Measure

    @property
    def first_step(self) -> int:
        return max(self.settings.min_steps, self.settings.burn_in + 1)

    def contribution(self, curve: Curve, steps: np.ndarray) -> np.ndarray:
        return running_average(curve, self.measure, steps, self.settings.burn_in)

    def verdicts(self, curve: Curve, reference: Reference) -> np.ndarray:
        """Whether to stop, at each step of `curve`."""
        shortfall = best_so_far(self.measure.as_loss(curve.values)) - reference.medians
        # Averaging rounds in the last digit, which must not turn a tie into a loss.
        is_worse = shortfall > self.settings.margin + 1e-12 * np.abs(reference.medians)
        return is_worse & (curve.steps >= self.first_step) & (reference.counts >= self.settings.min_completed)

    def first_stop(self, curve: Curve, reference: Reference) -> Stop | None:
        verdicts = self.verdicts(curve, reference)
        if not verdicts.any():
            return None
        at, show = int(verdicts.argmax()), self.measure.show
        best = best_so_far(self.measure.as_loss(curve.values))[at]
        margin = f", by more than {self.settings.margin:g}" if self.settings.margin else ""
        return Stop(
            at,
            f"its best {self.measure.name}, {show(best)}, is worse than the median running average of "
            f"{reference.counts[at]:,} completed, {show(reference.medians[at])}{margin}",
        )
