"""The learning curves of a training run."""

import math
from dataclasses import dataclass, field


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

    def note_best(self, name: str, maximize: bool) -> None:
        """Make the latest round the best one if it strictly beats the best. Every round must be recorded."""
        curve, sign = self.curves[name], 1 if maximize else -1
        best = -math.inf if self.best_round is None else sign * curve[self.best_round - 1]
        if sign * curve[-1] > best:
            self.best_round = self.rounds[-1]

    def scores_at(self, rounds: int) -> dict[str, float]:
        position = self.rounds.index(rounds)
        return {name: curve[position] for name, curve in self.curves.items()}
