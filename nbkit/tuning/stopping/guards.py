"""The rules behind ``stopping="auto"``: median stopping that spares any trial that might still win."""

from dataclasses import dataclass

import numpy as np

from nbkit.tuning.curves import STRIDE, Curve, Measure, standard_error
from nbkit.tuning.stopping.rule import Reference, Stop, best_so_far, running_average

# Allowances for noise, in standard errors of the leader's folds. Even a loss wanders a little on a small table.
_WANDER_ALLOWANCE = 0.5
_JUMPY_ALLOWANCE = 1.0
# In standard deviations of one fold's score.
_FOLD_ALLOWANCE = 1.0


def _optimistic_end(steps: np.ndarray, losses: np.ndarray, last_step: int) -> np.ndarray:
    """From each step, extend the curve to `last_step` at the slope of its latest quarter, if that falls.

    Loss curves flatten, so the straight line promises more than the curve will deliver.
    """
    earlier = np.maximum(np.searchsorted(steps, 0.75 * steps, side="right") - 1, 0)
    slope = (losses[earlier] - losses) / np.maximum(steps - steps[earlier], 1)
    return losses - np.maximum(slope, 0) * (last_step - steps)


@dataclass(frozen=True)
class RoundGuard:
    """Stop a trial that is worse than the median or past its own best, and that cannot catch up.

    `measure` is a smooth loss. If the `objective` is another, jumpy metric, then that must be out of reach as
    well, by more than the noise of the leader's folds.
    """

    measure: Measure
    objective: Measure
    first_step: int = 2 * STRIDE

    def contribution(self, curve: Curve, steps: np.ndarray) -> np.ndarray:
        latest = np.maximum(np.searchsorted(curve.steps, steps, side="right") - 1, 0)
        return self.measure.as_loss(curve.values)[latest]

    def first_stop(self, curve: Curve, last_step: int, reference: Reference) -> Stop | None:
        if reference.leader is None or reference.leader.folds is None:
            return None
        losses = self.measure.as_loss(curve.values)
        to_beat = self.measure.as_loss(reference.leader.folds).mean()
        noise = standard_error(self.measure.as_loss(reference.leader.folds))
        reach = _optimistic_end(curve.steps, losses, last_step)
        behind = losses > reference.medians
        verdicts = (behind | (losses > best_so_far(losses))) & (reach > to_beat + _WANDER_ALLOWANCE * noise)
        verdicts &= curve.steps >= self.first_step
        leading = self.objective.as_loss(reference.leader.folds)
        hope = _optimistic_end(curve.steps, best_so_far(self.objective.as_loss(curve.values)), last_step)
        if self.objective != self.measure:
            verdicts &= hope > leading.mean() + _JUMPY_ALLOWANCE * standard_error(leading)
        if not verdicts.any():
            return None
        at, show = int(verdicts.argmax()), self.measure.show
        state = f"worse than the median, {show(reference.medians[at])}"
        state = state if behind[at] else f"past its best, {show(best_so_far(losses)[at])}"
        why = (
            f"{self.measure.name} {show(losses[at])} is {state}; at its pace it reaches {show(reach[at])} "
            f"by round {last_step:,}, and the leader has {show(to_beat)} ± {noise:.2g}"
        )
        if self.objective != self.measure:
            show = self.objective.show
            why += f"; its {self.objective.name} reaches {show(hope[at])}, against {show(leading.mean())}"
        return Stop(at, why)


@dataclass(frozen=True)
class FoldGuard:
    """Stop a trial that is worse than the median on its folds so far, and too far behind the leader on them.

    It is too far behind when the remaining folds would have to favour it by more than the folds' noise allows.
    """

    measure: Measure
    first_step: int = 2

    def contribution(self, curve: Curve, steps: np.ndarray) -> np.ndarray:
        return running_average(curve, self.measure, steps)

    def first_stop(self, curve: Curve, last_step: int, reference: Reference) -> Stop | None:
        if reference.leader is None or reference.leader.folds is None:
            return None
        losses, leading = self.measure.as_loss(curve.values), self.measure.as_loss(reference.leader.folds)
        for done in range(self.first_step, len(losses) + 1):
            mean, gaps = losses[:done].mean(), losses[:done] - leading[:done]
            # Two gaps can agree by chance, so their spread never counts for less than the leader's own.
            noise = max(gaps.std(ddof=1), leading.std(ddof=1))
            allowance = _FOLD_ALLOWANCE * noise * np.sqrt((last_step - done) * last_step / done)
            if mean > reference.medians[done - 1] and gaps.sum() > allowance:
                show = self.measure.show
                return Stop(
                    done - 1,
                    f"mean {self.measure.name} {show(mean)} is worse than the median, "
                    f"{show(reference.medians[done - 1])}; the leader has {show(leading[:done].mean())} on the "
                    f"same folds, and fold noise of {noise:.2g} cannot close that gap",
                )
        return None
