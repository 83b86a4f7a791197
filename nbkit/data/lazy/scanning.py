"""The one pass that tells all there is to know of a dask frame: column summaries and a random sample."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.summaries import ColumnSummary, summarize_columns
from nbkit.data.columns.targets import labelled_rows, warn_of_unlabelled
from nbkit.data.frames import require_column
from nbkit.data.lazy.hashing import row_hashes
from nbkit.data.lazy.passes import header, merged, results
from nbkit.data.lazy.thinning import HashSample, bounded, merge_bounded
from nbkit.errors import InputError

SAMPLE_ROWS = 50_000
_MOST_VALUES, _FEWEST_VALUES = 1 << 16, 1 << 13
_MOST_CELLS = 5_000_000
_HASHED_ROWS = 1 << 18


@dataclass(frozen=True)
class Sample:
    """The `size` rows that drew the smallest random `keys`, in the table's order, out of `total` rows."""

    rows: pd.DataFrame
    keys: np.ndarray
    size: int
    total: int

    @classmethod
    def of(cls, part: pd.DataFrame, number: int, size: int, keys: np.ndarray | None = None) -> "Sample":
        keys = random_keys(number, len(part)) if keys is None else keys
        return cls(part, keys, min(size, _MOST_CELLS // part.shape[1] + 1000), len(part))._cut()

    def merge(self, other: "Sample") -> "Sample":
        if not self.total or not other.total:
            return self if self.total else other
        rows = pd.concat([self.rows, other.rows], ignore_index=True)
        rows = rows.astype(dict.fromkeys(self.rows.select_dtypes("category"), "category"))
        keys = np.concatenate([self.keys, other.keys])
        return Sample(rows, keys, self.size, self.total + other.total)._cut()

    def _cut(self) -> "Sample":
        if len(self.keys) <= self.size:
            return self
        kept = np.sort(np.argpartition(self.keys, self.size)[: self.size])
        return Sample(self.rows.iloc[kept], self.keys[kept], self.size, self.total)


@dataclass(frozen=True)
class Scan:
    """What a pass found in some partitions. `skipped` rows had no target."""

    summaries: dict[Hashable, ColumnSummary]
    sample: Sample
    hashes: HashSample | None
    skipped: int

    def merge(self, other: "Scan") -> "Scan":
        limit = _value_limit(len(self.summaries))
        return Scan(
            {name: merge_bounded(own, other.summaries[name], limit) for name, own in self.summaries.items()},
            self.sample.merge(other.sample),
            self.hashes and other.hashes and self.hashes.merge(other.hashes),
            self.skipped + other.skipped,
        )

    def features(self, *others: Hashable) -> list[ColumnSummary]:
        """The summaries of all columns but the `others`."""
        return [summary for name, summary in self.summaries.items() if name not in others]


def scan(
    data: Any,
    description: str,
    target: Hashable | None = None,
    *,
    sample: int = SAMPLE_ROWS,
    hashed: bool = False,
) -> Scan:
    """Summarize the rows that have a `target`, or all rows. `hashed` also looks for duplicate rows."""
    if target is not None:
        require_column(header(data), target, "target")
    if not len(header(data).columns):
        raise InputError("The table has no columns.")
    look = partial(_scan_part, target=target, sample=sample, hashed=hashed)
    found = merged(results(data, look, description), Scan.merge)
    if not found.sample.total + found.skipped:
        raise InputError("The table has no rows.")
    if target is not None:
        check_target(found.summaries[target], found.skipped)
    return found


def random_keys(number: int, rows: int) -> np.ndarray:
    """The keys that the rows of a partition draw in every `Sample`."""
    return np.random.default_rng([number, 0, 1]).random(rows)


def sample_of(data: Any, size: int) -> Sample:
    """Draw up to `size` rows at random, in one pass."""
    return merged(results(data, partial(Sample.of, size=size), "Sampling"), Sample.merge)


def with_target(part: pd.DataFrame, target: Hashable | None) -> pd.DataFrame:
    """Leave out the rows with no target, quietly: the pass that counts them warns once."""
    return part[part[target].notna().to_numpy()] if target is not None and part[target].hasnans else part


def target_values(summary: ColumnSummary) -> pd.DataFrame:
    """A table with a row for each value of a target, to which the rules for a table in memory apply."""
    values = summary.values if summary.count else [np.nan]
    if not summary.exact and summary.value_type == "number":
        values = summary.tally.values
    return pd.Series(values).to_frame(summary.name)


def check_target(summary: ColumnSummary, unlabelled: int) -> None:
    """Refuse an empty or constant target, and warn of the rows that lack it."""
    labelled_rows(target_values(summary), summary.name)
    warn_of_unlabelled(unlabelled, summary.name)


def _scan_part(part: pd.DataFrame, number: int, target: Hashable | None, sample: int, hashed: bool) -> Scan:
    rows, limit = with_target(part, target), _value_limit(part.shape[1])
    return Scan(
        {summary.name: bounded(summary, limit) for summary in summarize_columns(rows)},
        Sample.of(rows, number, sample),
        HashSample.of(row_hashes(rows), None, _HASHED_ROWS) if hashed else None,
        len(part) - len(rows),
    )


def _value_limit(columns: int) -> int:
    return max(min(_MOST_VALUES, _MOST_CELLS // columns), _FEWEST_VALUES)
