"""One numeric feature: its outliers, gaps, and bins or scale, handled in that order."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nbkit.data.summaries import Tally


@dataclass
class NumberSteps:
    """What was fitted for one numeric feature. A step that is None is skipped.

    `part` names the feature of a date, and is None for a column of numbers.
    """

    part: str | None = None
    fences: list[float] | None = None
    clip: bool = False
    fill: float | None = None
    cuts: list[float] | None = None
    mean: float | None = None
    std: float | None = None

    def fenced(self, values: np.ndarray) -> np.ndarray:
        """Move outliers to the nearest fence, or make them gaps."""
        if self.fences is None:
            return values
        low, high = self.fences
        if self.clip:
            return np.clip(values, low, high)
        return np.where((values < low) | (values > high), np.nan, values)

    def filled(self, values: np.ndarray) -> np.ndarray:
        return values if self.fill is None else np.where(np.isnan(values), self.fill, values)

    def finished(self, values: np.ndarray) -> np.ndarray:
        """Turn filled values into bin numbers or standard scores."""
        if self.cuts is not None:
            return np.where(np.isnan(values), np.nan, np.searchsorted(self.cuts, values, side="right"))
        if self.mean is not None and self.std is not None:
            return (values - self.mean) / self.std
        return values


def tukey_fences(tally: Tally, reach: float) -> list[float] | None:
    """Return the points `reach` interquartile ranges beyond the quartiles.

    With equal quartiles, as in a column of mostly zeros, every other value would be an outlier: no fences.
    """
    first, third = tally.quantiles([0.25, 0.75]).tolist()
    return [first - reach * (third - first), third + reach * (third - first)] if third > first else None


def number_fill(tally: Tally, impute: Any) -> float:
    """Return the tally's ``"median"``, ``"mean"`` or ``"mode"``, or the constant `impute`."""
    return float(getattr(tally, impute) if isinstance(impute, str) else impute)
