"""Summaries of bounded size, for columns with too many distinct values to keep them all."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from nbkit.compat.pandas import TEXT
from nbkit.data.columns.summaries import ColumnSummary, Tally
from nbkit.data.lazy.hashing import number_hashes, text_hashes

_POINTS = 2048
_COMMONEST_LABELS, _COMMONEST_NUMBERS = 8192, 1024
_SAMPLED_VALUES = 4096
_EXACT_ENDS = 4  # The range and the gap codes are read from the ends.


@dataclass(frozen=True, eq=False)
class ThinTally(Tally):
    """Values at even ranks, each counting its neighbours too. The ends, the mean and the deviation are exact."""

    centre: float = np.nan
    spread: float = np.nan
    commonest: float = np.nan

    @classmethod
    def joining(cls, *parts: Tally) -> "ThinTally":
        joined = _together(*parts) if parts[1:] else parts[0]
        shares = np.array([part.total for part in parts]) / joined.total
        means, spreads = np.array([(part.mean, part.std(ddof=0)) for part in parts]).T
        centre = float(means[0] + shares @ (means - means[0]))
        spread = float(np.hypot.reduce(np.sqrt(shares) * np.hypot(spreads, means - centre)))
        return cls(*_at_even_ranks(joined), centre, spread)

    @cached_property
    def mean(self) -> float:
        return self.centre

    def std(self, ddof: int = 1) -> float:
        return float(self.spread * np.sqrt(self.total / (self.total - ddof)))

    @property
    def mode(self) -> float:
        return self.commonest

    def plus(self, value: float, count: int) -> Tally:
        return ThinTally.joining(self, Tally(np.array([value]), np.array([count])))


def _together(*parts: Tally) -> Tally:
    return Tally.of(np.concatenate([p.values for p in parts]), np.concatenate([p.counts for p in parts]))


def _at_even_ranks(tally: Tally) -> tuple[np.ndarray, np.ndarray]:
    if len(tally.values) <= 2 * _POINTS:
        return tally.values, tally.counts
    ends, step = np.cumsum(tally.counts), tally.total / _POINTS
    heavy, last = np.flatnonzero(tally.counts >= step), len(ends) - 1
    edges = np.searchsorted(ends, np.arange(_POINTS) * step, side="right")
    kept_ends = np.arange(_EXACT_ENDS)
    starts = Tally.of(
        np.concatenate([edges, heavy, heavy + 1, kept_ends, last - kept_ends]).clip(max=last)
    ).values
    counts = np.add.reduceat(tally.counts, starts)
    return tally.values[np.searchsorted(ends, np.cumsum(counts) - counts / 2)], counts


@dataclass(frozen=True, eq=False)
class HashSample:
    """The `size` smallest hashes of some values, with exact counts: a random sample of the distinct values."""

    tally: Tally
    size: int

    @classmethod
    def of(cls, hashes: np.ndarray, counts: np.ndarray | None, size: int) -> "HashSample":
        if counts is not None and len(hashes) > size:  # With counts, the hashes are distinct already.
            least = np.argpartition(hashes, size)[:size]
            hashes, counts = hashes[least], counts[least]
        tally = Tally.of(hashes, counts)
        return cls(Tally(tally.values[:size].copy(), tally.counts[:size].copy()), size)

    def merge(self, other: "HashSample") -> "HashSample":
        tally = _together(self.tally, other.tally)
        values, counts = tally.values[: self.size].copy(), tally.counts[: self.size].copy()
        return HashSample(Tally(values, counts), self.size)

    @property
    def exact(self) -> bool:
        return len(self.tally.values) < self.size

    @property
    def scale(self) -> float:
        """How many distinct values each sampled one stands for."""
        return 1.0 if self.exact else 2.0**64 / float(self.tally.values[-1])

    @property
    def repeats(self) -> int:
        """How many rows repeat an earlier value."""
        return round((self.tally.total - len(self.tally.values)) * self.scale)


@dataclass(frozen=True, eq=False, kw_only=True)
class ThinSummary(ColumnSummary):
    """A summary that keeps only the commonest `values`, whose `counts` may be too low."""

    exact = False

    present: int
    all_whole: bool
    sample: HashSample
    ranks: ThinTally | None

    @cached_property
    def count(self) -> int:
        return self.present

    @property
    def distinct(self) -> int:
        estimate = round(len(self.sample.tally.values) * self.sample.scale)
        most = self.count - max(int(self.counts.sum()) - len(self.counts), bool(self.sample.repeats))
        return min(estimate, most) if self.sample.repeats else most

    @property
    def singles(self) -> int:
        return round(self.distinct * float((self.sample.tally.counts == 1).mean()))

    @cached_property
    def whole(self) -> bool:
        return self.all_whole

    @cached_property
    def tally(self) -> Tally:
        assert self.ranks is not None
        return replace(self.ranks, commonest=Tally(self.numbers, self.counts).mode)


def bounded(summary: ColumnSummary, limit: int) -> ColumnSummary:
    """Thin a summary that has more than `limit` distinct values."""
    if summary.as_numbers is not None:
        summary = replace(summary, as_numbers=bounded(summary.as_numbers, limit))
    return _thinned(summary) if summary.exact and summary.distinct > limit else summary


def merge_bounded(left: ColumnSummary, right: ColumnSummary, limit: int) -> ColumnSummary:
    """Merge two summaries: exactly, for as long as there are at most `limit` distinct values."""
    if left.as_numbers or right.as_numbers:
        labels = merge_bounded(replace(left, as_numbers=None), replace(right, as_numbers=None), limit)
        pair = left.numbers_beside(right)
        return replace(labels, as_numbers=pair and merge_bounded(*pair, limit))
    if (left.exact and right.exact) or not left.count or not right.count:
        return bounded(left.merge(right), limit)
    a, b = _thinned(left), _thinned(right)
    return replace(
        _commonest_only(a.merge(b)),
        present=a.count + b.count,
        all_whole=a.whole and b.whole,
        sample=a.sample.merge(b.sample),
        ranks=a.ranks and b.ranks and ThinTally.joining(a.ranks, b.ranks),
    )


def _thinned(summary: ColumnSummary) -> ThinSummary:
    if isinstance(summary, ThinSummary):
        return summary
    is_label = summary.value_type == "label"
    hashes = text_hashes(summary.values.astype(TEXT).array) if is_label else number_hashes(summary.numbers)
    return _commonest_only(
        ThinSummary(
            **{name: getattr(summary, name) for name in ColumnSummary.__dataclass_fields__},
            present=summary.count,
            all_whole=summary.whole,
            sample=HashSample.of(hashes, summary.counts, _SAMPLED_VALUES),
            ranks=None if is_label else ThinTally.joining(summary.tally),
        )
    )


def _commonest_only(summary: Any) -> ThinSummary:
    counts, room = summary.counts, _COMMONEST_LABELS if summary.value_type == "label" else _COMMONEST_NUMBERS
    if len(counts) <= room:
        return summary
    least = np.sort(counts)[-room]
    above = np.flatnonzero(counts > least)
    kept = np.sort(np.concatenate([above, np.flatnonzero(counts == least)[: room - len(above)]]))
    return replace(summary, values=summary.values[kept], counts=counts[kept])
