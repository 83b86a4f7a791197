"""What a training run watches and reports: its metrics, their curves, and when to stop."""

import math
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from nbkit.errors import InputError, warn
from nbkit.models.metrics import Metric, merged, parse_objective
from nbkit.models.predictions import Predictions
from nbkit.models.recipe import Recipe

_VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Monitor:
    """What to score. The last of `metrics` decides, on `segment`; `patience` and `log_every` count rounds."""

    metrics: list[Metric]
    segment: str | None
    patience: int | None
    log_every: int | None

    @classmethod
    def of(cls, recipe: Recipe, metric: Any, metrics: Any, early_stopping: Any, verbose: Any) -> "Monitor":
        """Merge `train`'s arguments with XGBoost's own ``eval_metric`` and ``early_stopping_rounds``."""
        listed = sorted(metrics, key=str) if isinstance(metrics, set | frozenset) else metrics
        others = recipe.metrics(listed)
        if recipe.rounds is not None:
            own = recipe.metrics(recipe.estimator.eval_metric)
            others, metric = own + others, metric or own[-1:]
            early_stopping = (
                recipe.estimator.early_stopping_rounds if early_stopping is None else early_stopping
            )
        objective = parse_objective(metric)
        every = merged([*others, *recipe.metrics(metric), recipe.metric(metric)])
        recipe.metric(every)
        if verbose is None:
            log_every = objective.frequency
        else:
            log_every = (objective.frequency or 1) if verbose is True else _rounds("verbose", verbose)
        return cls(every, objective.segment, _rounds("early_stopping", early_stopping), log_every)

    def scores(self, segments: dict[str, Predictions]) -> dict[str, float]:
        """Every metric on every segment, by names such as ``validation-logloss``."""
        return {
            f"{segment}-{each.name}": each.score(p)
            for segment, p in segments.items()
            for each in self.metrics
        }

    def default_validation(self) -> float | None:
        """The share to hold out, with a warning, if validation rows are needed and none were given."""
        if self.segment != "validation" and (self.patience is None or self.segment is not None):
            return None
        warn(f"No validation= was given, so {_VALIDATION_SHARE:.0%} of the rows are held out for validation.")
        return _VALIDATION_SHARE


def _rounds(argument: str, value: Any) -> int | None:
    if value is None or value is False:
        return None
    if value is True or not isinstance(value, Integral) or value < 0:
        raise InputError(f"{argument} must be a number of rounds, such as 10, not {value!r}.")
    return int(value) or None


@dataclass
class History:
    """The scores of the rounds so far, by names such as ``validation-logloss``. Rounds count from 1."""

    rounds: list[int] = field(default_factory=list)
    curves: dict[str, list[float]] = field(default_factory=dict)
    best_round: int | None = None

    def record(self, rounds: int, scores: dict[str, float]) -> None:
        self.rounds.append(rounds)
        for name, score in scores.items():
            self.curves.setdefault(name, []).append(score)

    def judge(self, name: str, maximize: bool) -> None:
        """Make the latest round the best one if it strictly beats the best. Every round must be recorded."""
        curve, sign = self.curves[name], 1 if maximize else -1
        best = -math.inf if self.best_round is None else sign * curve[self.best_round - 1]
        if sign * curve[-1] > best:
            self.best_round = self.rounds[-1]

    def scores_at(self, rounds: int) -> dict[str, float]:
        position = self.rounds.index(rounds)
        return {name: curve[position] for name, curve in self.curves.items()}


def log_line(rounds: int, scores: dict[str, float]) -> str:
    r"""XGBoost's line for a round. Like XGBoost, it counts from 0.

    >>> log_line(1, {"train-logloss": 0.513349})
    '[0]\ttrain-logloss:0.51335'
    """
    return "\t".join([f"[{rounds - 1}]", *(f"{name}:{score:.5f}" for name, score in scores.items())])
