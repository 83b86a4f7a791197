"""One numeric feature: its outliers, gaps, and bins or scale, handled in that order."""

import math
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.data.columns.summaries import ColumnSummary, Tally
from nbkit.data.columns.values import as_numbers, gaps_in
from nbkit.errors import InputError, listing
from nbkit.preparation.encoders.base import Surprises
from nbkit.preparation.encoders.binning import quantile_cuts, width_cuts
from nbkit.preparation.settings import Settings

# scikit-learn's trees take closer values for equal, and none may pass the range of 32-bit floats.
_LEAST_STEP, _LARGEST = 1e-7, 1e38
_ENOUGH_STEPS = 1024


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

    def fit_fill(self, tally: Tally, gaps: int, settings: Settings) -> Self:
        """Choose what fills the `gaps`, unless the user's imputer does, and then the bins or the scale."""
        if settings.impute is not None and settings.imputer is None:
            impute = settings.impute
            self.fill = float(getattr(tally, impute) if isinstance(impute, str) else impute)
            tally = tally.plus(self.fill, gaps) if gaps else tally
        return self.fit_finish(tally, settings)

    def fit_finish(self, filled: Tally, settings: Settings) -> Self:
        """Choose the bins or the scale of values without gaps. MDLP's bins need rows, and are set later."""
        if settings.discretize == "width":
            self.cuts = width_cuts(filled, settings.bins)
        elif settings.discretize == "quantile":
            self.cuts = quantile_cuts(filled, settings.bins)
        elif settings.scale and not settings.discretize:
            self.mean, self.std = filled.mean, (len(filled.values) > 1 and filled.std(ddof=0)) or 1.0
        elif not settings.discretize:
            self.mean, self.std = scale_for_32_bits(filled.values) or (None, None)
        return self

    def to_state(self) -> dict[str, Any]:
        return asdict(self) if self.fences or self.cuts is not None else vars(self).copy()  # Far quicker.

    def fenced(self, values: np.ndarray) -> np.ndarray:
        """Move outliers to the nearest fence, or make them gaps."""
        return values if self.fences is None else _fenced(values, self.fences[0], self.fences[1], self.clip)

    def filled(self, values: np.ndarray) -> np.ndarray:
        return values if self.fill is None else np.where(np.isnan(values), self.fill, values)

    def finished(self, values: np.ndarray) -> np.ndarray:
        """Turn filled values into bin numbers or standard scores."""
        if self.cuts is not None:
            return np.where(np.isnan(values), np.nan, np.searchsorted(self.cuts, values, side="right"))
        if self.mean is not None and self.std is not None:
            return (values - self.mean) / self.std
        return values


class StackedSteps:
    """The steps of many columns of numbers, to be taken on blocks that have a row for each column."""

    def __init__(self, steps: list[NumberSteps]) -> None:
        # A step that is skipped gets values that change nothing.
        fences = np.array([each.fences or (-math.inf, math.inf) for each in steps]).reshape(-1, 2).T
        self._fences = fences[..., None] if np.isfinite(fences).any() else None
        self._clip = any(each.clip for each in steps)
        self._fills, means, stds = np.array(
            [[each.fill for each in steps], [each.mean for each in steps], [each.std for each in steps]],
            float,
        )[..., None]
        is_scaled = ~np.isnan(means + stds)
        self._scales = np.where(is_scaled, [means, stds], [[[0]], [[1]]]) if is_scaled.any() else None
        self._binned = [(at, each) for at, each in enumerate(steps) if each.cuts is not None]

    def apply(self, block: np.ndarray, run: slice) -> None:
        """Take all steps on this `run` of the columns, in place."""
        if self._fences is not None:
            block[:] = _fenced(block, self._fences[0, run], self._fences[1, run], self._clip)
        np.copyto(block, self._fills[run], where=np.isnan(block))
        if self._scales is not None:
            block -= self._scales[0, run]
            block /= self._scales[1, run]
        for at, steps in self._binned:
            if run.start <= at < run.stop:
                block[at - run.start] = steps.finished(block[at - run.start])


def _fenced(values: np.ndarray, low: Any, high: Any, clip: bool) -> np.ndarray:
    return np.clip(values, low, high) if clip else np.where((values < low) | (values > high), np.nan, values)


@dataclass
class NumberEncoder:
    """A column of numbers or booleans. `outliers` counts training rows."""

    numbers: list[NumberSteps]
    outliers: int = 0
    boolean: bool = False
    # Whether training held the numbers as text. It is no field, since only an encoder that needs it stores it.
    from_text = False

    @classmethod
    def fit(cls, summary: ColumnSummary, settings: Settings) -> Self:
        steps, tally, gaps, outliers = NumberSteps(), summary.tally, summary.rows - summary.count, 0
        if summary.value_type == "boolean":
            return cls([NumberSteps(fill=None if settings.impute is None else tally.mode)], boolean=True)
        if settings.outliers:
            steps.fences, steps.clip = tukey_fences(tally, settings.fence), settings.outliers == "clip"
            fenced = steps.fenced(tally.values.astype(float))
            if np.isnan(fenced).all():
                raise InputError(
                    f"fence={settings.fence} makes all of {listing([summary.name])} outliers. Raise it."
                )
            outliers, tally = int(tally.counts[fenced != tally.values].sum()), Tally.of(fenced, tally.counts)
        return cls([steps.fit_fill(tally, gaps + (0 if steps.clip else outliers), settings)], outliers)

    @property
    def suffixes(self) -> list[str]:
        return [f"_{steps.part}" if steps.part else "" for steps in self.numbers]

    @property
    def states(self) -> list[int | None]:
        unbinned = 2 if self.boolean else None
        return [unbinned if steps.cuts is None else len(steps.cuts) + 1 for steps in self.numbers]

    def stored_fields(self) -> dict[str, Any]:
        return {"numbers": self.numbers, "outliers": self.outliers} | (
            {"from_text": True} if self.from_text else {}
        )

    def transform(self, column: pd.Series, surprises: Surprises) -> tuple[list[Any], np.ndarray]:
        features = self._features(column, surprises)
        filled = [steps.filled(steps.fenced(x)) for steps, x in zip(self.numbers, features, strict=True)]
        return filled, np.isnan(features[0])

    def _features(self, column: pd.Series, surprises: Surprises) -> list[np.ndarray]:
        values = as_numbers(column, strict=not self.from_text, decorated=self.from_text)
        if self.from_text and not gaps_in(column[np.isnan(values)]).all():
            surprises.unread.append(column.name)
        if (infinite := np.isinf(values)).any():
            surprises.infinite.append(column.name)
            values = np.where(infinite, np.nan, values)
        return [values]


def scale_for_32_bits(values: np.ndarray) -> tuple[float, float] | None:
    """Return an origin and a unit for sorted distinct values that trees would blur; ``None`` for any others."""
    if len(values) < 2:
        return None
    middle = values[len(values) // 4 : 3 * len(values) // 4 + 1]
    low, high, least = float(middle[0]), float(middle[-1]), float(values[0])
    size, spread = max(abs(low), abs(high)), high - low
    if size < _LARGEST / _ENOUGH_STEPS:
        if spread >= _ENOUGH_STEPS * max(size * 2.0**-23, _LEAST_STEP):
            return None
        if (np.diff(middle.astype(np.float32)) > _LEAST_STEP).all():
            return None
    if not 0 < spread < math.inf:
        return None
    # From the least value nothing turns negative, but a far one, such as 0 for "unknown", would undo the gain.
    return least if low - least < _ENOUGH_STEPS * spread else low, 2.0 ** round(math.log2(spread))


def tukey_fences(tally: Tally, reach: float) -> list[float] | None:
    """Return the points `reach` interquartile ranges beyond the quartiles.

    With equal quartiles, as in a column of mostly zeros, every other value would be an outlier: no fences.
    """
    first, third = tally.quantiles([0.25, 0.75]).tolist()
    return [first - reach * (third - first), third + reach * (third - first)] if third > first else None
