"""Takes one trial through the stages of a race. A verdict reads only the scores that it asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from nbkit.errors import counted
from nbkit.tuning.curves import STRIDE, Curve, Measure, Outcome, Status, shown
from nbkit.tuning.stopping.forecasts import Sibling, forecast, reach
from nbkit.tuning.stopping.race import Leader, Race
from nbkit.tuning.stopping.rule import Criteria, best_so_far
from nbkit.tuning.stopping.verdicts import leading, not_finite
from nbkit.tuning.trial import Trial, TrialScores

# A point must not trail itself, or its equal, for the order in which their folds were added up.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Standing:
    """A trial after so many `folds`: its `live` tree counts in order, and the outcomes of those that are `out`.

    Attributes
    ----------
    is_judged
        Whether the points that trail on these folds have been dropped.
    grown
        How many rounds each of the first folds took.
    """

    live: tuple[int, ...]
    out: dict[int, Outcome] = field(default_factory=dict)
    folds: int = 0
    is_judged: bool = True
    grown: int = 0

    def without(self, outcomes: dict[int, Outcome]) -> "Standing":
        live = tuple(count for count in self.live if count not in outcomes)
        return replace(self, live=live, out=self.out | outcomes) if outcomes else self


@dataclass(frozen=True)
class Stages:
    """Reads a `trial`'s `scores` under a `race`. Each stage after the first adds one fold."""

    trial: Trial
    scores: TrialScores
    race: Race
    criteria: Criteria

    @property
    def _folds(self) -> int:
        return len(self.scores.known)

    def start(self) -> Standing:
        """Before the first stage."""
        return Standing(tuple(sorted(self.trial.points)))

    def forecast(self, standing: Standing, leader: Leader | None, faster: Sequence[Sibling]) -> Standing:
        """Drop the tree counts that cannot catch the leader, going by two trials with `faster` learning rates."""
        if not (leader and faster[1:] and faster[0].rate < faster[1].rate):
            return standing
        return standing.without(dict(self._forecast_misses(standing.live, leader, *faster[:2])))

    def advance(self, standing: Standing, leader: Leader | None = None) -> tuple[Standing, dict[int, int]]:
        """Run the next stage. If scores are missing, also return how far which folds must first be fitted.

        In the first stage, a curve is given up as soon as it cannot catch the `leader`.
        """
        if not standing.live:
            return standing, {}
        by_rounds, done = self.criteria.by_rounds, standing.folds
        folds = done + 1 if done else self.race.first_folds(self._folds, by_rounds)
        marks, end = self.scores.marks, self.scores.position(standing.live[-1]) + 1
        scored, is_watched = leading(self.scores.known[done:folds, :end].all(axis=0)), by_rounds and not done
        rest = None
        if is_watched and (stop := self._out_of_reach(standing.live, folds, min(scored, end - 1), leader)):
            end, rest = stop[0] + 1, self._outcome("stopped", folds, *stop)
        elif scored < end:
            # Only the first fold that lacks the next mark may fail the trial: a later one might just be quicker.
            fold = done + leading(self.scores.known[done:folds, scored])
            if not (error := self.scores.errors.get(fold)):
                goal = max(marks[scored], 2 * STRIDE) if is_watched else marks[end - 1]
                return standing, self.scores.goals(range(done, folds), min(goal, marks[end - 1]))
            rounds = int(marks[scored - 1]) if scored else 0
            end, rest = scored, Outcome("failed", rounds if by_rounds else fold, error)
        grown = int(marks[end - 1]) if end else 0
        standing = standing.without({count: rest for count in standing.live if rest and count > grown})
        standing = standing.without(dict(self._not_finite(standing.live, folds)))
        return replace(standing, folds=folds, is_judged=False, grown=standing.grown or grown), {}

    def judge(self, standing: Standing, best: Sequence[Leader]) -> Standing:
        """Drop the largest tree counts while they trail one of the `best` points, the leader first.

        Smaller counts go on, since they cost nothing more.
        """
        if standing.is_judged or not best or not standing.live or standing.folds == self._folds:
            return standing
        measure, positions = self.race.objective, list(map(self.scores.position, standing.live))
        values, out = self.scores.values[: standing.folds, positions], {}
        losses = measure.as_loss(values).sum(axis=0) / standing.folds
        rivals = [*self._rivals(best[0], self.best(standing, None)), *best[1:]]
        margins = self.race.margins(measure, values, rivals, self._folds)
        is_beaten = losses - np.array([[each.loss] for each in rivals]) > margins + _ROUNDING * abs(losses)
        for at in reversed(range(len(positions))):
            if not is_beaten[by := int(is_beaten[:, at].argmax()), at]:
                break
            trailing = _trailing(measure, losses[at], rivals[by], margins[by, at])
            why = f"{self._on(standing.folds)}: its {measure.name} is {trailing}"
            out[standing.live[at]] = self._outcome("stopped", standing.folds, positions[at], why)
        return standing.without(out)

    @staticmethod
    def _rivals(leader: Leader | None, own: Leader | None) -> list[Leader]:
        """The leader, and the trial's `own` best count: it shares their trees, so a far smaller gap is telling."""
        if leader and own and leader.loss == own.loss:
            return [leader]
        own = own and own._replace(spread=leader and leader.spread, name="with fewer trees it")
        return [each for each in (leader, own) if each]

    def best(self, standing: Standing, leader: Leader | None) -> Leader | None:
        """The best of `leader` and the live points."""
        for count in standing.live:
            leader = self.race.leader(
                self.scores.values[: standing.folds, self.scores.position(count)], leader
            )
        return leader

    def as_sibling(self, standing: Standing) -> Sibling | None:
        """Its curve in the first stage, if it has one."""
        if not (standing.grown and self.trial.rate and self.criteria.by_rounds):
            return None
        folds, end = self.race.first_folds(self._folds, True), self.scores.position(standing.grown) + 1
        values = self.scores.values[:folds, :end]
        is_finite = np.isfinite(values[..., [each.column for each in self.race.judged]]).all()
        least_loss = float(self.race.guide.as_loss(values).mean(axis=0).min())
        return Sibling(self.trial.rate, self.scores.marks[:end], values, least_loss) if is_finite else None

    def outcomes(self, standing: Standing) -> dict[int, Outcome]:
        """How each tree count stands."""
        status: Status = "completed" if standing.folds == self._folds else "pending"
        if standing.folds:
            live = {n: self._outcome(status, standing.folds, self.scores.position(n)) for n in standing.live}
        else:
            folds = self.race.first_folds(self._folds, self.criteria.by_rounds)
            scored = leading(self.scores.known[:folds].all(axis=0)) if self.criteria.by_rounds else 0
            so_far = self._outcome(status, folds, scored - 1) if scored else Outcome(status)
            live = dict.fromkeys(standing.live, so_far)
        return standing.out | live

    def _forecast_misses(
        self, live: Sequence[int], leader: Leader, near: Sibling, far: Sibling
    ) -> Iterator[tuple[int, Outcome]]:
        for count in reversed(live):
            for measure in reversed(self.race.judged):
                loss, at = forecast(measure, self.trial.rate or 0, count, near, far)
                if not (gap := loss - measure.mean_loss(leader.rows)) > 0:
                    return
                [[margin]] = self.race.margins(
                    measure, near.values[:, [at]], [leader], self._folds, forecast=True
                )
                if not gap > margin:
                    return
            rates = f"learning rates {far.rate:g} and {near.rate:g} {self._on(len(leader.rows))}"
            why = f"its {measure.name} is at best {_trailing(measure, loss, leader, margin)}"
            yield count, Outcome("stopped", 0, f"not fitted: going by {rates}, {why}")

    def _out_of_reach(
        self, live: Sequence[int], folds: int, scored: int, leader: Leader | None
    ) -> tuple[int, str] | None:
        """The first of the `scored` marks from which the curve cannot catch a rival, and why."""
        marks, values, hopes = self.scores.marks[:scored], self.scores.values[:folds, :scored], {}
        for measure in self.race.judged if scored > 1 else ():
            losses, is_smooth = measure.as_loss(values).mean(axis=0), measure == self.race.guide
            curve, rate = (losses, self.trial.rate) if is_smooth else (best_so_far(losses), None)
            hopes[measure] = reach(marks, curve, live[-1], rate)
        start, own, measure = 0, None, self.race.objective
        for end in (min(self.scores.position(count), scored) for count in live) if hopes else ():
            rivals, stretch = self._rivals(leader, own), np.arange(start, end)
            if misses := [
                (*miss, each) for each in rivals if (miss := self._first_miss(hopes, values, stretch, each))
            ]:
                at, margin, rival = min(misses, key=lambda miss: miss[0])
                now = f"its {measure.name} is {measure.show(measure.mean_loss(values[:, at]))}"
                pace = (
                    f"by round {live[-1]:,} at best {_trailing(measure, hopes[measure][at], rival, margin)}"
                )
                return at, f"{self._on(folds)}, at round {marks[at]:,}: {now}, and {pace}"
            if end == scored:
                break
            start, own = end, self.race.leader(values[:, end], own)
        return None

    def _first_miss(
        self, hopes: dict[Measure, np.ndarray], values: np.ndarray, marks: np.ndarray, leader: Leader
    ) -> tuple[int, float] | None:
        for measure in reversed(hopes):
            gaps = hopes[measure] - measure.mean_loss(leader.rows)
            if not len(marks := marks[gaps[marks] > 0]):
                return None
            [margins] = self.race.margins(measure, values[:, marks], [leader], self._folds)
            marks, margins = marks[gaps[marks] > margins], margins[gaps[marks] > margins]
        return (int(marks[0]), float(margins[0])) if len(marks) else None

    def _not_finite(self, live: Sequence[int], folds: int) -> Iterator[tuple[int, Outcome]]:
        for count in live:
            scores = self.scores.values[:folds, self.scores.position(count), 0]
            if not np.isfinite(scores).all():
                steps = count if self.criteria.by_rounds else leading(np.isfinite(scores))
                yield count, Outcome("failed", steps, not_finite(self.criteria, scores))

    def _outcome(self, status: Status, folds: int, position: int, reason: str = "") -> Outcome:
        marks, values = self.scores.marks, self.scores.values[:folds, :, : len(self.criteria.measures)]
        scores = values[:, position].copy()
        if not self.criteria.by_rounds:
            return Outcome(status, folds, reason, scores, Curve(np.arange(1, folds + 1), scores))
        curve = Curve(marks[: position + 1], values[:, : position + 1].mean(axis=0))
        return Outcome(status, int(marks[position]), reason, scores, curve)

    def _on(self, folds: int) -> str:
        return f"on {folds} of {counted(self._folds, 'fold')}"


def _trailing(measure: Measure, loss: float, leader: Leader, margin: float) -> str:
    leading_loss = measure.show(measure.mean_loss(leader.rows))
    return f"{measure.show(loss)}; {leader.name} has {leading_loss}, and noise allows {shown(margin, 2)}"
