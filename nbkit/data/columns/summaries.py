"""One pass over a column gives a summary, and every statistic and rule reads only that.

Summaries of chunks merge into the summary of the whole, so no rule needs the table in memory.
"""

import datetime
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.columns.spellings import quantities
from nbkit.data.columns.values import ValueType, as_dates, typed
from nbkit.data.frames import without_attrs
from nbkit.errors import InputError, listing


@dataclass(frozen=True, eq=False)
class Tally:
    """Sorted distinct numbers, with how often each occurs. Its statistics equal those of the full list."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, counts: np.ndarray | None = None) -> "Tally":
        """Tally `values`, each of which stands for `counts` rows. NaN is left out."""
        if values.dtype.kind == "f" and (gaps := np.isnan(values)).any():
            values, counts = values[~gaps], None if counts is None else counts[~gaps]
        if counts is None:
            values = np.sort(values)
        else:
            order = np.argsort(values, kind="stable")  # Linear on the nearly sorted values of other tallies.
            values, counts = values[order], counts[order]
        if not len(values):
            return cls(values, np.zeros(0, np.int64))
        starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
        totals = np.diff(starts, append=len(values)) if counts is None else np.add.reduceat(counts, starts)
        return cls(values[starts], totals)

    @cached_property
    def total(self) -> int:
        return int(self.counts.sum())

    @cached_property
    def mean(self) -> float:
        return float(self.values.astype(float, copy=False) @ self.counts / self.total)

    def std(self, ddof: int = 1) -> float:
        if self.total <= ddof:
            return np.nan
        deviations = self.values - self.mean
        unit = np.abs(deviations[[0, -1]]).max() or 1.0  # Keeps the squares from overflowing.
        return float(unit * np.sqrt(np.square(deviations / unit) @ self.counts / (self.total - ddof)))

    def quantiles(self, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """Interpolate linearly between neighbours, as pandas does."""
        ranks = np.asarray(shares) * (self.total - 1)
        around = np.searchsorted(np.cumsum(self.counts), [np.floor(ranks), np.ceil(ranks)], side="right")
        below, above = self.values[around].astype(float)
        return np.asarray(below + (above - below) * (ranks - np.floor(ranks)))

    @property
    def median(self) -> float:
        return float(self.quantiles([0.5])[0])

    @property
    def lower_median(self) -> Any:
        """The middle value itself; of two, the smaller."""
        return self.values[np.searchsorted(np.cumsum(self.counts), self.total / 2)]

    @property
    def mode(self) -> float:
        return float(self.values[self.counts.argmax()])

    def plus(self, value: float, count: int) -> "Tally":
        """Return the tally with `count` more rows of `value`."""
        return Tally.of(np.append(self.values, value), np.append(self.counts, count))


@dataclass(frozen=True, eq=False)
class ColumnSummary:
    """A column's distinct `values` and their `counts`. Gaps and infinities are counted apart.

    Numbers and dates (as clock times in `zone`) are sorted. Labels are not, unless the column `declared`
    their order by being categorical. Text that holds numbers is summarized `as_numbers` too.
    """

    exact = True  # Whether every distinct value is kept.

    name: Hashable
    value_type: ValueType
    rows: int
    values: pd.Index
    counts: np.ndarray
    infinite: int = 0
    zone: str | None = None
    declared: bool = False
    as_numbers: "ColumnSummary | None" = None

    @cached_property
    def count(self) -> int:
        """The number of rows with a usable value."""
        return int(self.counts.sum())

    @property
    def missing(self) -> int:
        return self.rows - self.count - self.infinite

    @property
    def distinct(self) -> int:
        return len(self.values)

    @property
    def singles(self) -> int:
        """The number of values that occur once."""
        return int(np.count_nonzero(self.counts == 1))

    @property
    def numbers(self) -> np.ndarray:
        """The values as numbers: booleans as 0 and 1, dates as microseconds. Labels have none."""
        values = self.values.to_numpy()
        return values.astype(np.int64) if values.dtype.kind in "bM" else values

    @cached_property
    def tally(self) -> Tally:
        return Tally(self.numbers, self.counts)

    @cached_property
    def whole(self) -> bool:
        """Whether the column holds whole numbers only."""
        if self.value_type != "number":
            return False
        values = self.tally.values
        return values.dtype.kind in "iu" or bool((values == np.floor(values)).all())

    @cached_property
    def mode(self) -> Any:
        """The commonest value; of several, the first in order."""
        tied = self.values[self.counts == self.counts.max()]
        return tied[0] if self.declared else tied.min()

    def moment(self, microseconds: float) -> pd.Timestamp:
        """Turn a number from the tally of a date column back into a date."""
        clock = pd.Timestamp(round(microseconds), unit="us")
        return clock.tz_localize(self.zone, ambiguous=True, nonexistent="shift_forward")

    def commonest(self, limit: int) -> pd.Series:
        """Count the `limit` commonest values, commonest first, and ties in order."""
        least = np.partition(self.counts, -limit)[-limit] if len(self.counts) > limit else 0
        above, tied = np.flatnonzero(self.counts > least), np.flatnonzero(self.counts == least)
        room, unsorted = limit - len(above), self.value_type == "label" and not self.declared
        if unsorted and len(tied) > room:  # A column of ids is all ties, and sorting them is slow.
            tied = tied[pc.bottom_k_unstable(pa.array(self.values[tied].array), room).to_numpy()]
        chosen = np.concatenate([above, tied[:room]])
        counts = pd.Series(self.counts[chosen], index=self.values[chosen])
        return (counts.sort_index() if unsorted else counts).sort_values(ascending=False, kind="stable")

    def numbers_beside(self, other: "ColumnSummary") -> "tuple[ColumnSummary, ColumnSummary] | None":
        """The `as_numbers` of two chunks, if together they are still numbers held as text."""
        if self.as_numbers is None and other.as_numbers is None:
            return None
        own, others = (part.as_numbers or (None if part.count else part) for part in (self, other))
        return (own, others) if own and others else None

    def merge(self, other: "ColumnSummary") -> "ColumnSummary":
        """Return the summary of this chunk's rows and the `other` chunk's together."""
        totals: dict[str, Any] = {"rows": self.rows + other.rows, "infinite": self.infinite + other.infinite}
        pair = self.numbers_beside(other)
        totals["as_numbers"] = pair and pair[0].merge(pair[1])
        if not self.count or not other.count:
            return replace(self if self.count else other, **totals)
        if self.value_type != other.value_type:
            types = f"{self.value_type}s in some rows and {other.value_type}s in others"
            raise InputError(f"Column {listing([self.name])} holds {types}. Give it one dtype.")
        if self.value_type != "label":
            values = np.concatenate([self.values, other.values])
            tally = Tally.of(values, np.concatenate([self.counts, other.counts]))
            return replace(self, values=pd.Index(tally.values, copy=False), counts=tally.counts, **totals)
        both = pd.Series(np.concatenate([self.counts, other.counts]), index=self.values.append(other.values))
        merged = both.groupby(level=0, sort=self.declared, observed=True).sum()
        return replace(self, values=merged.index, counts=merged.to_numpy(), **totals)


def summarize_columns(data: pd.DataFrame) -> Iterator[ColumnSummary]:
    """Summarize each column in turn, so that only one summary need be in memory."""
    return (summarize(column) for _, column in without_attrs(data).items())


def summarize(column: pd.Series) -> ColumnSummary:
    """Summarize one column, or one chunk of it."""
    value_type, column = typed(column)
    head = (column.name, value_type, len(column))
    if value_type == "label":
        counts = column.value_counts(sort=False)
        if declared := isinstance(column.dtype, pd.CategoricalDtype):
            counts = counts[counts > 0]
        labels = ColumnSummary(*head, counts.index, counts.to_numpy(np.int64), declared=declared)
        if declared or not len(counts) or (numbers := quantities(labels.values, remarks=True)) is None:
            return labels
        held = _of_numbers((column.name, "number", len(column)), Tally.of(numbers, labels.counts))
        return replace(labels, as_numbers=held)
    if value_type == "date":
        zone = _zone_name(column.dt.tz)
        dates = as_dates(column, zone)
        tally = Tally.of(dates[~np.isnat(dates)].view(np.int64))
        values = pd.Index(tally.values.view(dates.dtype))
        return ColumnSummary(*head, values, tally.counts, zone=zone)
    numbers = (column if isinstance(column.dtype, np.dtype) else column.dropna()).to_numpy()
    return _of_numbers(
        head, Tally.of(numbers if numbers.dtype.kind in "biu" else numbers.astype(float, copy=False))
    )


def _of_numbers(head: tuple[Hashable, ValueType, int], tally: Tally) -> ColumnSummary:
    if tally.total and np.isinf(tally.values[[0, -1]]).any():
        finite = np.isfinite(tally.values)
        infinite = int(tally.counts[~finite].sum())
        return ColumnSummary(*head, pd.Index(tally.values[finite]), tally.counts[finite], infinite)
    return ColumnSummary(*head, pd.Index(tally.values, copy=False), tally.counts)


def _zone_name(zone: datetime.tzinfo | None) -> str | None:
    """Name a time zone so that pandas knows it again. One without such a name is read as UTC."""
    if zone is None:
        return None
    try:
        pd.DatetimeTZDtype(tz=str(zone))
    except (TypeError, KeyError, ValueError):
        return "UTC"
    return str(zone)
