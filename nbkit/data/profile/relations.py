"""How much of the target each column explains."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from nbkit.data.columns.summaries import Tally
from nbkit.data.columns.targets import Task
from nbkit.data.columns.values import as_dates, as_labels, as_numbers, typed

_MOST_BINS = 32


class Target:
    """Measures columns against the target of the same rows, which has no gaps and is not constant."""

    def __init__(self, target: pd.Series, task: Task) -> None:
        self.classes = as_labels(target)[0].astype(np.int64) if task == "classification" else None
        self.values = _numbers(target) if self.classes is None else self.classes.astype(float)
        self.class_count = 0 if self.classes is None else int(np.count_nonzero(np.bincount(self.classes)))

    def explained_by(self, column: pd.Series) -> float:
        """Return the adjusted R² of predicting the target (each class as 0/1) from the column's groups.

        The groups are categories or quantile bins, and gaps are one more. Where a straight line through a
        numeric column does better, that counts.
        """
        value_type, column = typed(column)
        if value_type == "label":
            return self._between(_pooled(as_labels(column)[0] + 1))
        values = _numbers(column)
        between = self._between(_binned(values))
        return between if self.class_count > 2 else max(between, self._along(values))

    def is_ordered_like(self, column: pd.Series) -> bool:
        """Say whether a numeric column sorts the rows as a numeric target does, like its logarithm."""
        if self.classes is not None:
            return False
        picked = slice(None, None, 1 + len(column) // 2000)
        ranks = pd.DataFrame({"x": _numbers(column.iloc[picked]), "y": self.values[picked]})
        return bool(ranks["x"].notna().mean() > 0.9 and abs(ranks.corr("spearman", 20).iloc[0, 1]) > 0.995)

    def formula_of(self, rows: pd.DataFrame) -> list[Hashable]:
        """Return the numeric columns of which a numeric target is an exact weighted sum, if there are any."""
        if self.classes is not None or rows.shape[1] < 2:
            return []
        picked = slice(None, None, 1 + len(rows) // 2000)
        matrix = np.column_stack([*(_numbers(c) for _, c in rows.iloc[picked].items()), self.values[picked]])
        usable = np.append(np.isnan(matrix[:, :-1]).mean(axis=0) < 0.2, True)
        matrix = matrix[~np.isnan(matrix[:, usable]).any(axis=1)][:, usable]
        if len(matrix) < 2 * matrix.shape[1] + 10:
            return []
        spread = matrix.std(axis=0)
        matrix = (matrix - matrix.mean(axis=0)) / np.where(spread > 0, spread, 1)
        weights = np.linalg.lstsq(matrix[:, :-1], matrix[:, -1])[0]
        exact = np.square(matrix[:, :-1] @ weights - matrix[:, -1]).mean() < 1e-6
        return rows.columns[usable[:-1]][np.abs(weights) > 1e-3].tolist() if exact else []

    def _between(self, groups: np.ndarray) -> float:
        sizes, rows = np.bincount(groups), len(groups)
        if self.classes is None:
            centred = self.values - self.values.mean()
            if not centred.any():
                return 0.0
            share = (np.bincount(groups, centred) ** 2 / np.maximum(sizes, 1)).sum() / (centred @ centred)
        else:
            cells = Tally.of(self.classes * len(sizes) + groups)
            chance = np.square(np.bincount(self.classes)).sum() / rows
            share = ((cells.counts**2 / sizes[cells.values % len(sizes)]).sum() - chance) / (rows - chance)
        return _adjusted(share, rows, int(np.count_nonzero(sizes)))

    def _along(self, values: np.ndarray) -> float:
        known = ~np.isnan(values)
        if known.sum() < 3:
            return 0.0
        x, y = values[known] - values[known].mean(), self.values - self.values.mean()
        return _adjusted((x @ y[known]) ** 2 / (x @ x) / (y @ y), len(y), 2) if x.any() and y.any() else 0.0


def _numbers(column: pd.Series) -> np.ndarray:
    if typed(column)[0] == "date":
        return (as_dates(column) - np.datetime64(0, "us")) / np.timedelta64(1, "D")
    values = as_numbers(column, strict=False, decorated=True)
    values = np.where(np.isinf(values), np.nan, values)
    # A power of two changes no relation, and keeps squares from overflowing.
    return np.ldexp(values, -np.frexp(np.nanmax(np.abs(values), initial=0))[1])


def _binned(values: np.ndarray) -> np.ndarray:
    tally = Tally.of(values)
    cuts = tally.values
    if len(cuts) > (bins := min(_MOST_BINS, max(2, len(values) // 5))):
        cuts = np.unique(tally.quantiles(np.arange(1, bins) / bins))
    # A value on a cut is a group of its own, so that a spike such as 0 stays apart from its neighbours.
    groups = np.searchsorted(cuts, values)
    on_cut = np.append(cuts, np.inf)[groups] == values
    return _pooled(np.where(np.isnan(values), 0, 1 + 2 * groups + on_cut))


def _pooled(groups: np.ndarray) -> np.ndarray:
    """Merge the groups of one row, each of which would explain its row perfectly."""
    groups = groups.astype(np.int64) + 1
    return np.where(np.bincount(groups)[groups] > 1, groups, 0)


def _adjusted(share: float, rows: int, groups: int) -> float:
    return float(np.clip(1 - (1 - share) * (rows - 1) / (rows - groups), 0, 1)) if rows > groups else 0.0
