"""The statistics of one column, as a profile shows them."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.kinds import Kind, kind_of
from nbkit.data.columns.summaries import ColumnSummary
from nbkit.display import Plottable

STATISTICS = ["kind", "count", "missing", "distinct", "mean", "std", "min", "median", "max", "mode"]
_BINS = 20
_MOST_VALUES = 1000


@dataclass(eq=False, repr=False)
class ColumnProfile(Plottable):
    """One column's statistics.

    `vocabulary` counts the commonest values. `histogram` counts numbers or dates, and is indexed by each
    bin's lower edge. `relation` is the share of the target's variation that this column alone explains.
    If not `exact`, the median, the distinct count, the mode, the vocabulary and the histogram are estimates.
    """

    _view = "data.column"

    name: Hashable
    kind: Kind
    count: int
    missing: int
    distinct: int
    mean: float = np.nan
    std: float = np.nan
    min: Any = np.nan
    median: Any = np.nan
    max: Any = np.nan
    mode: Any = np.nan
    vocabulary: pd.Series = field(default_factory=lambda: pd.Series(dtype=int))
    histogram: pd.Series | None = None
    relation: float = np.nan
    exact: bool = True

    @classmethod
    def of(cls, summary: ColumnSummary) -> "ColumnProfile":
        kind, count = kind_of(summary), summary.rows - summary.missing
        if kind == "empty":
            return cls(summary.name, kind, count, summary.missing, 0)
        vocabulary = summary.commonest(_MOST_VALUES if kind == "category" else 10).rename("rows")
        column = cls(summary.name, kind, count, summary.missing, summary.distinct, vocabulary=vocabulary)
        column.mode, column.exact = vocabulary.index[0], summary.exact
        if summary.value_type != "label":
            column._measure(summary)
        return column

    def _measure(self, summary: ColumnSummary) -> None:
        tally = summary.tally
        self.min, self.median, self.max = tally.values[0].item(), tally.median, tally.values[-1].item()
        if summary.value_type != "boolean":
            self.histogram = _histogram(summary)
        if summary.value_type == "date":
            numbers = (self.min, self.median, self.max, tally.mode)
            self.min, self.median, self.max, self.mode = map(summary.moment, numbers)
        else:
            self.mean, self.std = tally.mean, tally.std()

    def to_frame(self) -> pd.DataFrame:
        """Return this column's row of `Profile.to_frame`."""
        return statistics_table([self])

    def __repr__(self) -> str:
        known = {key: value for key in (*STATISTICS, "relation") if not pd.isna(value := getattr(self, key))}
        return f"Column {self.name!r}\n{pd.Series(known, dtype=object).to_string()}"


def statistics_table(columns: list[ColumnProfile]) -> pd.DataFrame:
    """Return a row for each column."""
    index = pd.Index([column.name for column in columns], name="column", tupleize_cols=False)
    cells = [[getattr(column, key) for key in STATISTICS] for column in columns]
    return pd.DataFrame(cells, index=index, columns=STATISTICS, dtype=object).infer_objects()


def _histogram(summary: ColumnSummary) -> pd.Series:
    values = summary.tally.values
    low, high = float(values[0]), float(values[-1])
    if summary.whole:
        # Every bin spans the same number of whole values, or the bars would show a false comb.
        step = np.ceil((high - low + 1) / _BINS)
        edges = low + step * np.arange((high - low) // step + 1)
    else:
        edges = np.unique(np.linspace(low, high, _BINS + 1)[:-1])
    below = np.concatenate([[0], np.cumsum(summary.tally.counts)])[np.searchsorted(values, edges)]
    index = edges.astype(np.int64).view("datetime64[us]") if summary.value_type == "date" else edges
    return pd.Series(np.diff(below, append=summary.count), index=index, name="rows")
