"""Chooses a blend among a search's completed points, and scores it on folds that had no say in the choice."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from nbkit.learners.fitted import FittedConstant
from nbkit.learners.predictions import Predictions, Rows
from nbkit.metrics.registry import quantile_of
from nbkit.tuning.blending.weights import (
    Likelihood,
    blend_weights,
    evidence,
    of_classes,
    of_means,
    of_quantiles,
)
from nbkit.tuning.curves import Outcome, ranked
from nbkit.tuning.execution.fitter import TableFitter
from nbkit.tuning.stopping.rule import Criteria
from nbkit.tuning.trial import Trial

_BEST_OF_GROUP, _BEST_OF_ALL = 3, 6


@dataclass(frozen=True, eq=False)
class Finalist:
    """A trial's best completed point: its `position`, its `losses` by fold, and the `trial` with only that one."""

    position: int
    trial: Trial
    losses: np.ndarray
    rounds: int | None


def finalist_of(trial: Trial, outcomes: Mapping[int, Outcome], criteria: Criteria) -> Finalist | None:
    """``None`` for a trial without a completed point."""
    counts = {positions[0]: count for count, positions in trial.points.items() if positions[0] in outcomes}
    for position in ranked({at: outcomes[at] for at in counts}, criteria.measures[0]):
        outcome, alone = outcomes[position], replace(trial, points={counts[position]: [position]})
        assert outcome.folds is not None
        return Finalist(
            position, alone, criteria.measures[0].as_loss(outcome.folds), criteria.rounds_of(outcome)
        )
    return None


def candidates(finalists: Sequence[Finalist], without: int | None = None) -> list[Finalist]:
    """The best of each group, best first, going by all folds or all but the one `without`."""
    losses = np.array([each.losses for each in finalists])
    losses = losses if without is None or losses.shape[1] == 1 else np.delete(losses, without, axis=1)
    groups: dict[Hashable, int] = dict.fromkeys((each.trial.group for each in finalists), 0)
    most, found = max(_BEST_OF_GROUP, _BEST_OF_ALL // len(groups)), []
    for at in np.argsort(losses.mean(axis=1), kind="stable"):
        groups[(each := finalists[at]).trial.group] += 1
        found += [each] if groups[each.trial.group] <= most else []
    return found


def all_candidates(finalists: Sequence[Finalist]) -> list[Finalist]:
    """Every finalist whose outputs a `Chooser` may ask for."""
    left_out = (None, *range(len(finalists[0].losses))) if finalists else ()
    return list({each: None for fold in left_out for each in candidates(finalists, fold)})


@dataclass(frozen=True)
class Choice:
    """A model's members with their `weights`; and for each fold, the `outputs` and `scores` of such a choice."""

    weights: dict[Finalist, float]
    outputs: list[np.ndarray]
    scores: np.ndarray


@dataclass(frozen=True)
class Chooser:
    """``outputs(finalist, fold)`` gives the outputs for a numbered fold's held-out rows."""

    table: TableFitter
    folds: Sequence[int]
    finalists: Sequence[Finalist]
    outputs: Callable[[Finalist, int], np.ndarray]
    most_members: int

    def weights(self, without: int | None = None) -> dict[Finalist, float]:
        """The blend, heaviest first, going by all folds or all but the one `without`."""
        members, table = candidates(self.finalists, without), self.table
        rows = np.concatenate(self._held_out)
        columns = np.column_stack([self._evidence(each) for each in members])
        if without is not None and (others := ~np.isin(rows, self._held_out[without])).any():
            rows, columns = rows[others], columns[others]
        weights = None if table.weights is None else table.weights[rows]
        shares = blend_weights(columns, self._likelihood, weights, self.most_members)
        return {members[at]: float(shares[at]) for at in np.argsort(-shares, kind="stable") if shares[at]}

    @cached_property
    def blend(self) -> Choice:
        """The weighted mean of the candidates."""
        outputs = [
            np.sum(
                [share * self.outputs(each, fold).astype(float) for each, share in self.weights(at).items()],
                axis=0,
            )
            for at, fold in enumerate(self.folds)
        ]
        scores = [self._score(each, rows) for each, rows in zip(outputs, self._held_out, strict=True)]
        return Choice(self.weights(), outputs, np.array(scores))

    @cached_property
    def single(self) -> Choice:
        """The best point alone. Its `outputs` are its own."""
        best, sign = candidates(self.finalists)[0], -1 if self.table.metrics[0].maximize else 1
        scores = [sign * candidates(self.finalists, at)[0].losses[at] for at in range(len(self.folds))]
        return Choice({best: 1.0}, [self.outputs(best, fold) for fold in self.folds], np.array(scores))

    @property
    def best(self) -> Choice:
        """The `blend` where it scores better than the `single` point."""
        gain = self.single.scores.mean() - self.blend.scores.mean()
        is_better = gain < 0 if self.table.metrics[0].maximize else gain > 0
        return self.blend if is_better else self.single

    @cached_property
    def _held_out(self) -> list[np.ndarray]:
        return [self.table.splits[fold][1] for fold in self.folds]

    @property
    def _likelihood(self) -> Likelihood:
        if quantile := quantile_of(self.table.metrics[0]):
            return partial(of_quantiles, quantile=quantile)
        return of_classes if self.table.recipes.base.problem.task == "classification" else of_means

    def _evidence(self, finalist: Finalist) -> np.ndarray:
        parts = zip(self.folds, self._held_out, strict=True)
        return np.concatenate(
            [evidence(self.outputs(finalist, fold), self.table.y[rows]) for fold, rows in parts]
        )

    def _score(self, outputs: np.ndarray, positions: np.ndarray) -> float:
        table = self.table
        raw, truth, weights = table.rows(positions)
        stand_in = FittedConstant.of(table.recipes.base.problem, truth)
        return table.metrics[0].score(Predictions(stand_in, Rows(raw, truth, raw, None, weights), outputs))
