"""The lines that scikit-learn prints about each fit, from ``verbose=2`` on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from joblib.logger import short_format_time

from nbkit.tuning.trial import Point

_WIDTH = 80


@dataclass(frozen=True)
class FitLines:
    """Prints in the user's process as results come in, since nobody sees what an engine prints."""

    level: int
    points: Sequence[Point]
    folds: int
    has_train_scores: bool

    def show(self, position: int, fold: int, record: dict[str, Any]) -> None:
        """Print what this `level` says about one candidate's fit."""
        if self.level < 2:
            return
        label = "CV" if self.level < 3 else f"CV {fold + 1}/{self.folds}"
        settings = ", ".join(f"{name}={value}" for name, value in sorted(self.points[position].items()))
        if self.level > 9:
            label += f"; {position + 1}/{len(self.points)}"
            print(f"[{label}] START {settings}".ljust(_WIDTH, "."))
        seconds = short_format_time(record["fit_time"] + record["score_time"])
        scores = self._scores(record) if self.level > 2 else ""
        result, opening = f"{settings}{';' * bool(settings)}{scores} total time={seconds}", f"[{label}] END "
        print(opening + result.rjust(_WIDTH - len(opening), "."))

    def _scores(self, record: dict[str, Any]) -> str:
        test, train = record["test_scores"], record.get("train_scores")
        if isinstance(test, dict):
            return "".join(
                f" {name}: {self._pair(train and train[name], test[name])}" for name in sorted(test)
            )
        return f", score={self._pair(train, test) if self.has_train_scores else f'{test:.3f}'}"

    def _pair(self, train: Any, test: float) -> str:
        return f"(train={train:.3f}, test={test:.3f})" if self.has_train_scores else f"(test={test:.3f})"
