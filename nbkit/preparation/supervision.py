"""What a preparation may learn from besides the features: targets, weights, and which rows belong together."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbkit.data.columns.targets import infer_task
from nbkit.data.columns.values import as_labels, as_numbers, typed

_MOST_CLASSES = 64
_MOST_NUMBERED_CLASSES = 100


class RowKeys(NamedTuple):
    """A whole number for each training row. Rows that share one are never scored by each other's targets.

    They are `grouped` if they name groups of which new rows will bring new ones.
    """

    values: np.ndarray
    grouped: bool = False

    @classmethod
    def apart(cls, rows: int) -> "RowKeys":
        return cls(np.arange(rows))

    def take(self, positions: Any) -> "RowKeys":
        return RowKeys(self.values[positions], self.grouped)


@dataclass(frozen=True)
class Supervision:
    """The training rows' targets, weights and keys. Without a `task`, the targets' values decide it."""

    y: Any = None
    task: str | None = None
    weights: np.ndarray | None = None
    keys: RowKeys | None = None

    def keys_of(self, rows: int) -> RowKeys:
        return RowKeys.apart(rows) if self.keys is None else self.keys

    def outputs(self, rows: int, picked: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """Return the `picked` rows' weights, and their targets as columns of mean 0 and deviation 1.

        Classes give a column each, but two give one. It is ``None`` without one varying target for each row.
        """
        y = self.y if isinstance(self.y, pd.Series) else np.asarray(self.y)
        if y.shape not in ((rows,), (rows, 1)):
            return None
        target = (y if isinstance(y, pd.Series) else pd.Series(y.ravel())).iloc[picked]
        weights = np.ones(len(picked)) if self.weights is None else self.weights[picked]
        if typed(target)[0] == "date" or not (weights := weights * target.notna().to_numpy()).any():
            return None
        if (self.task or _task_of(target)) == "classification":
            columns = _indicators(target)
        else:
            numbers = as_numbers(target, strict=False, decorated=True)
            weights = weights * np.isfinite(numbers)
            numbers = np.where(weights > 0, numbers, 0)
            columns = (numbers / (np.abs(numbers).max() or 1))[:, None]
        columns = columns[:, np.ptp(columns[weights > 0], axis=0) > 0]
        if not columns.size:
            return None
        columns = columns - np.average(columns, axis=0, weights=weights)
        columns /= np.sqrt(np.average(columns**2, axis=0, weights=weights))
        return weights / weights[weights > 0].mean(), columns


def _task_of(target: pd.Series) -> str:
    """Inside a pipeline, classes often arrive as their numbers from 0."""
    is_numbered = target.dtype.kind in "iu" and target.min() == 0 and target.max() < _MOST_NUMBERED_CLASSES
    return "classification" if is_numbered and target.nunique() == target.max() + 1 else infer_task(target)


def _indicators(target: pd.Series) -> np.ndarray:
    codes, labels = as_labels(target)
    sizes = np.bincount(codes[codes >= 0], minlength=len(labels))
    commonest = np.lexsort((np.array(labels), -sizes))[: min(np.count_nonzero(sizes), _MOST_CLASSES)]
    chosen = [max(commonest, key=labels.__getitem__)] if len(commonest) == 2 else commonest
    return (codes[:, None] == chosen).astype(np.float32)
