"""Holding rows out of a dask frame: one pass counts the classes, and each partition then draws its quota."""

from collections.abc import Hashable
from functools import partial
from typing import Any

import dask
import dask.dataframe
import numpy as np
import pandas as pd

from nbkit.data.columns.summaries import ColumnSummary, summarize
from nbkit.data.columns.targets import task_of
from nbkit.data.columns.values import as_labels
from nbkit.data.frames import group_labels, require_column
from nbkit.data.lazy.hashing import mixed, row_hashes, value_hashes
from nbkit.data.lazy.passes import header, merged, own_dtypes, results
from nbkit.data.lazy.scanning import check_target, with_target
from nbkit.data.lazy.thinning import bounded, merge_bounded
from nbkit.data.splitting.sizes import (
    count_held_groups,
    count_test_rows,
    require_training_rows,
    warn_of_rare_classes,
)
from nbkit.errors import InputError

_MOST_CLASSES = 1000
_LOTS = 1 << 16
_EVERY_ROW = ""


def split_lazily(
    data: Any, target: Hashable | None, test_size: Any, groups: Any, seed: int
) -> tuple[Any, Any]:
    """Return lazy training rows and test rows, each in the table's order."""
    if not pd.api.types.is_hashable(groups):
        raise InputError("On a lazy table, groups must be the name of a column.")
    for role, name in {"target": target, "groups column": groups}.items():
        if name is not None:
            require_column(header(data), name, role)
    count_test_rows(test_size, 2**62)  # Refuses a bad argument before the pass.
    parts = data.to_delayed()  # Fixed from here on: dask may regroup or renumber the partitions of a frame.
    lots = None if groups is None else partial(_lots, groups=groups, seed=seed)
    counts, stratified, lot_sizes = _counts(parts, target, lots)
    size = count_test_rows(test_size, int(counts.to_numpy().sum()))
    if lots is None:
        hold = partial(
            _hold_quota, quotas=_quotas(counts, size), by=target if stratified else None, seed=seed
        )
    else:
        filled = np.flatnonzero(lot_sizes)
        hold = partial(_hold_lots, lots=lots, below=filled[count_held_groups(lot_sizes[filled], size)])

    def side(held: bool) -> Any:
        keep = dask.delayed(partial(_side, hold=hold, target=target, held=held), name="split")
        with own_dtypes():
            kept = [keep(part, number) for number, part in enumerate(parts)]
            return dask.dataframe.from_delayed(kept, meta=header(data), verify_meta=False)

    return side(False), side(True)


def _counts(data: Any, target: Hashable | None, lots: Any) -> tuple[pd.DataFrame, bool, np.ndarray]:
    """Count each class (across) in each partition (down), and each lot. Without classes, all rows are one."""
    parts, lot_sizes = [], np.zeros(_LOTS, np.int64)
    for part, sizes in results(data, partial(_count_part, target=target, lots=lots), "Counting rows"):
        parts.append(part)
        lot_sizes += sizes
    rows, classes, summaries = zip(*parts, strict=True)
    if target is not None:
        summary = merged(summaries, partial(merge_bounded, limit=_MOST_CLASSES))
        check_target(summary, summary.missing)
        if summary.exact and not summary.infinite and task_of(summary) == "classification":
            return pd.DataFrame(list(classes)).fillna(0).astype(np.int64), True, lot_sizes
    return pd.DataFrame({_EVERY_ROW: rows}), False, lot_sizes


def _count_part(part: pd.DataFrame, number: int, target: Hashable | None, lots: Any) -> tuple[Any, Any]:
    sizes = 0 if lots is None else np.bincount(lots(with_target(part, target)), minlength=_LOTS)
    return _count_classes(part, target), sizes


def _count_classes(
    part: pd.DataFrame, target: Hashable | None
) -> tuple[int, dict[str, int], ColumnSummary | None]:
    if target is None:
        return len(part), {}, None
    summary = bounded(summarize(part[target]), _MOST_CLASSES)
    codes, labels = as_labels(part[target].dropna()[: None if summary.exact else 0])
    counts = {label: int(rows) for label, rows in zip(labels, np.bincount(codes), strict=False) if rows}
    return summary.rows - summary.missing, counts, summary


def _quotas(counts: pd.DataFrame, size: int) -> list[dict[str, int]]:
    """Share `size` rows among the classes, each of which keeps a training row, and then among the partitions."""
    totals = counts.sum().to_numpy()
    require_training_rows(size, int(totals.sum()), len(totals))
    due = totals * (size / totals.sum())
    held = np.minimum(due.astype(np.int64), totals - 1)
    for _ in range(size - held.sum()):
        held[np.where(held < totals - 1, due - held, -np.inf).argmax()] += 1
    warn_of_rare_classes("test", counts.columns[held == 0])
    so_far = counts.cumsum().to_numpy(object) * held // totals  # Python's integers cannot overflow.
    return [
        dict(zip(counts.columns, row, strict=True)) for row in np.diff(so_far, axis=0, prepend=0).tolist()
    ]


def _hold_quota(
    rows: pd.DataFrame, number: int, quotas: list[dict[str, int]], by: Any, seed: int
) -> np.ndarray:
    codes, labels = (np.zeros(len(rows), np.intp), [_EVERY_ROW]) if by is None else as_labels(rows[by])
    # Each side computes the partition anew, and after a join or a shuffle its rows come in another order.
    # So they are drawn by their values, and equal rows by how many came before.
    hashes = row_hashes(rows)
    repeats = pd.Series(hashes).groupby(hashes, sort=False).cumcount().to_numpy(np.uint64)
    salt = np.random.default_rng([seed, number]).integers(2**63, dtype=np.uint64)
    order = np.argsort(mixed(mixed(hashes ^ salt) + repeats))
    shuffled, held = codes[order], np.zeros(len(rows), bool)
    quota = np.array([quotas[number].get(label, 0) for label in labels], dtype=np.int64)
    held[order] = pd.Series(shuffled).groupby(shuffled).cumcount().to_numpy() < quota[shuffled]
    return held


def _hold_lots(rows: pd.DataFrame, number: int, lots: Any, below: int) -> np.ndarray:
    return lots(rows) < below


def _lots(rows: pd.DataFrame, groups: Hashable, seed: int) -> np.ndarray:
    """Give each row the lot that its group draws, so that any number of groups can be counted."""
    group_labels(rows, groups)  # Refuses gaps.
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    return (mixed(value_hashes(rows[groups]) ^ salt) % np.uint64(_LOTS)).astype(np.intp)


def _side(part: pd.DataFrame, number: int, hold: Any, target: Hashable | None, held: bool) -> pd.DataFrame:
    rows = with_target(part, target)
    return rows[hold(rows, number) == held]
