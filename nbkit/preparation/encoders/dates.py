"""The numeric features of a date."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from nbkit.data.columns.summaries import ColumnSummary, Tally
from nbkit.data.columns.values import as_dates
from nbkit.preparation.encoders.base import Surprises
from nbkit.preparation.encoders.numbers import NumberEncoder, NumberSteps
from nbkit.preparation.settings import Settings


def _count(dates: np.ndarray, unit: str) -> np.ndarray:
    return dates.astype(f"datetime64[{unit}]").astype(np.int64)


_PARTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "elapsed": lambda dates: _count(dates, "us") / 86_400e6,
    "year": lambda dates: _count(dates, "Y") + 1970,
    "month": lambda dates: _count(dates, "M") % 12 + 1,
    "day": lambda dates: _count(dates, "D") - _count(dates.astype("datetime64[M]"), "D") + 1,
    "weekday": lambda dates: (_count(dates, "D") + 3) % 7,
    "hour": lambda dates: _count(dates, "m") % 1440 / 60,
}


def date_part(dates: np.ndarray, part: str) -> np.ndarray:
    """Return one feature, NaN for gaps. ``elapsed`` is days since 1970, Monday is 0, 09:30 is hour 9.5."""
    return np.where(np.isnat(dates), np.nan, _PARTS[part](dates))


@dataclass
class DateEncoder(NumberEncoder):
    """A column of dates, as those of its parts that vary, read on the clock of `zone`."""

    zone: str | None = None

    @classmethod
    def fit(cls, summary: ColumnSummary, settings: Settings) -> Self:
        encoder, dates = cls([], zone=summary.zone), summary.tally.values.view("datetime64[us]")
        for part in _PARTS:
            tally = Tally.of(date_part(dates, part), summary.tally.counts)
            if len(tally.values) > 1 or part == "elapsed":
                gaps = summary.rows - summary.count
                encoder.numbers.append(NumberSteps(part).fit_fill(tally, gaps, settings))
        return encoder

    def _features(self, column: pd.Series, surprises: Surprises) -> list[np.ndarray]:
        dates = as_dates(column, self.zone, zoneless=self.zone is None)
        return [date_part(dates, str(steps.part)) for steps in self.numbers]
