"""What a training run scores, and how it logs that."""

from dataclasses import dataclass

from nbkit.learners.predictions import Predictions
from nbkit.metrics.registry import Metric


@dataclass(frozen=True)
class Monitor:
    """What to score. The last of `metrics` decides, on `segment`; `patience` and `log_every` count rounds."""

    metrics: list[Metric]
    segment: str | None
    patience: int | None
    log_every: int | None

    def scores(self, segments: dict[str, Predictions]) -> dict[str, float]:
        """Every metric on every segment, by names such as ``validation-logloss``."""
        return {f"{name}-{m.name}": m.score(p) for name, p in segments.items() for m in self.metrics}


def log_line(rounds: int, scores: dict[str, float]) -> str:
    r"""XGBoost's line for a round. Like XGBoost, it counts from 0.

    >>> log_line(1, {"train-logloss": 0.513349})
    '[0]\ttrain-logloss:0.51335'
    """
    return "\t".join([f"[{rounds - 1}]", *(f"{name}:{score:.5f}" for name, score in scores.items())])
