"""One pass over a column gives a summary, and every statistic and rule reads only that.

Summaries of chunks merge into the summary of the whole, so no rule needs the table in memory.
"""

import datetime
import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.columns.blocks import map_columns, pieces, run_starts, stacked_pieces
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
        return float(self.values.astype(float, copy=False).dot(self.counts) / self.total)

    def std(self, ddof: int = 1) -> float:
        if self.total <= ddof:
            return np.nan
        unit, squares = self._scatter
        return unit * math.sqrt(squares / (self.total - ddof))

    @cached_property
    def _scatter(self) -> tuple[float, float]:
        """A unit that keeps the squares from overflowing, and the sum of the squared deviations in it."""
        scores = self.values - self.mean
        unit = max(abs(scores.item(0)), abs(scores.item(-1))) or 1.0
        scores /= unit
        return unit, float(np.square(scores, out=scores).dot(self.counts))

    def quantiles(self, shares: Sequence[float] | np.ndarray) -> np.ndarray:
        """Interpolate linearly between neighbours, as pandas does."""
        ranks = np.asarray(shares) * (self.total - 1)
        around = np.searchsorted(np.cumsum(self.counts), [np.floor(ranks), np.ceil(ranks)], side="right")
        below, above = self.values[around].astype(float)
        return np.asarray(below + (above - below) * (ranks - np.floor(ranks)))

    @cached_property
    def median(self) -> float:
        ranks = (self.total - 1) // 2, self.total // 2
        below, above = map(float, self.values[self.counts.cumsum().searchsorted(ranks, "right")].tolist())
        return below + (above - below) / 2

    @property
    def lower_median(self) -> Any:
        """The middle value itself; of two, the smaller."""
        return self.values[np.searchsorted(np.cumsum(self.counts), self.total / 2)]

    @property
    def mode(self) -> float:
        return float(self.values[self.counts.argmax()])

    def plus(self, value: float, count: int) -> "Tally":
        """Return the tally with `count` more rows of `value`."""
        values = self.values.astype(float, copy=False)
        at = values.searchsorted(value)
        if at < len(values) and values[at] == value:
            counts = self.counts.copy()
            counts[at] += count
            return Tally(values, counts)
        values = np.concatenate([values[:at], [value], values[at:]])
        return Tally(values, np.concatenate([self.counts[:at], [count], self.counts[at:]]))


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
        return len(self.counts)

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
        chosen = chosen[self.values[chosen].argsort()] if unsorted else chosen
        chosen = chosen[np.argsort(-self.counts[chosen], kind="stable")]
        return pd.Series(self.counts[chosen], index=self.values[chosen], copy=False)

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
    """Summarize each column in turn, so that few summaries need be in memory."""
    return map_columns(without_attrs(data), lambda _, column: summarize(column), _summarize_block)


class _BlockSummary(ColumnSummary):
    """A summary that builds its index only if asked, since that takes longer than all the rest."""

    @cached_property
    def values(self) -> pd.Index:
        numbers = self.tally.values
        return pd.Index(numbers.astype(bool) if self.value_type == "boolean" else numbers, copy=False)


def _summarize_block(names: list[Hashable], block: np.ndarray) -> list[ColumnSummary]:
    kind = block.dtype.kind
    ordered = np.sort(block.astype({"f": float, "b": np.int64}.get(kind, block.dtype), copy=False), axis=1)
    infinite = np.isinf(ordered).sum(axis=1).tolist()
    whole = ~(np.floor(ordered) < ordered).any(axis=1) if kind == "f" else np.full(len(names), kind != "b")
    alike = {"value_type": "boolean" if kind == "b" else "number", "rows": block.shape[1]}
    return [
        _with(
            _BlockSummary,
            **alike,
            name=name,
            counts=tally.counts,
            infinite=lost,
            count=tally.total,
            whole=is_whole,
            tally=tally,
        )
        for name, tally, lost, is_whole in zip(
            names, _tallies(ordered), infinite, whole.tolist(), strict=True
        )
    ]


def _tallies(ordered: np.ndarray) -> list[Tally]:
    """Tally each sorted column's finite values, and fill in the very statistics that it would find alone."""
    is_first, finite = run_starts(ordered), np.isfinite(ordered)
    starts = np.flatnonzero(is_first)
    kept, sizes, totals = finite.ravel()[starts], (is_first & finite).sum(axis=1), finite.sum(axis=1)
    values, counts = ordered.ravel()[starts[kept]], np.diff(starts, append=ordered.size)[kept]
    middle = finite.argmax(axis=1)[:, None] + np.c_[np.maximum(totals - 1, 0), totals] // 2
    below, above = np.take_along_axis(ordered, middle, axis=1).T.astype(float)
    means, units, squares = np.full((3, len(ordered)), np.nan)
    with np.errstate(over="ignore", invalid="ignore"):
        medians = below + (above - below) / 2
        for alike, own, weights in stacked_pieces(sizes.cumsum() - sizes, sizes, values, counts):
            own, weights = own.astype(float, copy=False), weights.astype(float)
            means[alike] = np.vecdot(own, weights) / totals[alike]
            own -= means[alike, None]
            reach = np.abs(own[:, [0, -1]]).max(axis=1)
            units[alike] = np.where(reach, reach, 1)
            own /= units[alike, None]
            squares[alike] = np.vecdot(np.square(own, out=own), weights)
    figures = (each.tolist() for each in (totals, medians, means, units, squares))
    return [
        _with(
            Tally, values=own, counts=weights, total=total, median=median, mean=mean, _scatter=(unit, square)
        )
        for own, weights, total, median, mean, unit, square in zip(
            pieces(values, sizes), pieces(counts, sizes), *figures, strict=True
        )
    ]


def _with(kind: type, **attributes: Any) -> Any:
    """An instance of a frozen dataclass with these fields and cached properties."""
    made: Any = object.__new__(kind)
    object.__setattr__(made, "__dict__", attributes)
    return made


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
