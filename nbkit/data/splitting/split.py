"""Holding rows out."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from nbkit.annotations import PerRow, Table
from nbkit.data.columns.summaries import summarize
from nbkit.data.columns.targets import labelled_rows
from nbkit.data.frames import is_lazy, require_frame
from nbkit.data.splitting.holdout import Holdout, settle_holdout
from nbkit.data.splitting.sizes import (
    count_held_groups,
    count_test_rows,
    require_training_rows,
    warn_of_rare_classes,
)
from nbkit.data.splitting.structure import PartRecord, index_checksum, task_values, whole_table_task
from nbkit.data.splitting.time_cuts import Parts, latest_rows, warn_of_left_out
from nbkit.errors import require_whole


def split(
    data: Table,
    target: Hashable | None = None,
    *,
    test_size: float = 0.2,
    time: Hashable = None,
    groups: PerRow = None,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Hold out test rows the way that new rows will arrive: later ones, those of new groups, or else any.

    What is told or found here carries over to `train` and `search` on the parts.

    Parameters
    ----------
    data : DataFrame, or a dask frame
        The rows to divide.
    target : column name, default None
        Without a time, classes keep their shares in both parts, and each keeps a training row. Rows with no
        target are left out, with a warning.
    test_size : float or int, default 0.2
        The share of rows to hold out (rounded up), or their number. Times and groups come near it.
    time : column name or False, default None
        The test rows are the latest, and rows of one instant stay together. ``None`` uses a date that proves to
        be the rows' own time, with a warning. ``False`` uses none.
    groups : column name, array or False, default None
        Rows of one group stay together. ``None`` uses an id whose rows prove alike, or else keeps copied rows
        together, with a warning. ``False`` does neither.
    seed : int, default 0
        The same seed gives the same parts.

    Returns
    -------
    train, test : DataFrame
        Each keeps its index labels, and is shuffled or, with a time, sorted by that. The parts of a lazy table
        are lazy, and keep its order.

    Examples
    --------
    >>> import nbkit as nk
    >>> train, test = nk.split(nk.example("iris"), "target")
    >>> len(train), test["target"].value_counts().tolist()
    (120, [10, 10, 10])
    """
    require_whole("seed", seed, 0)
    if is_lazy(data):
        from nbkit.data.splitting.lazy import split_lazily

        return split_lazily(data, target, test_size, time, groups, seed)
    data = require_frame(data)
    rows = data if target is None else labelled_rows(data, target)
    size = count_test_rows(test_size, len(rows))
    holdout = settle_holdout(data, target, time, groups)
    holdout = holdout if rows is data else holdout.take(data[target].notna().to_numpy())
    stratified = target is not None and whole_table_task(rows, target) == "classification"
    parts = split_positions(len(rows), rows[target] if stratified else None, holdout, size, seed)
    holdout.announce()
    record = PartRecord(holdout.structure, target, values=_task_values(rows, target, stratified))
    was_in_order = holdout.times is None and rows.index.is_monotonic_increasing and rows.index.is_unique

    def part(name: str, positions: np.ndarray) -> pd.DataFrame:
        taken = rows.iloc[positions]
        own = replace(record, part=name, order=index_checksum(taken.index) if was_in_order else None)
        return holdout.take(positions).record_on(taken, own)

    return part("train", parts[0]), part("test", parts[1])


def split_positions(rows: int, labels: pd.Series | None, holdout: Holdout, size: int, seed: int) -> Parts:
    """The positions of the rows to train on, and of about `size` to score, stratified by `labels`."""
    classes, names = (np.zeros(rows, np.intp), None) if labels is None else pd.factorize(labels)
    random = np.random.default_rng(seed)
    if holdout.times is not None:
        order = np.argsort(np.nan_to_num(holdout.times, nan=-np.inf), kind="stable")
        kept, held = latest_rows(holdout.times, holdout.members, size, seed)
        warn_of_left_out(int(np.count_nonzero(~(kept | held))))
    else:
        order, members = random.permutation(rows), holdout.members
        held = (
            _hold_rows(classes, order, size)
            if members is None
            else _hold_groups(classes, members, size, random)
        )
        kept = ~held
    if names is not None:
        for part, side in (("training", kept), ("test", held)):
            warn_of_rare_classes(part, names[np.bincount(classes[side], minlength=len(names)) == 0])
    return order[kept[order]], order[held[order]]


def _task_values(rows: pd.DataFrame, target: Hashable, stratified: bool) -> tuple[float, ...]:
    if target is None or stratified or rows[target].iloc[:1000].nunique() > 20:
        return ()
    earlier = PartRecord.of(rows)
    return task_values(summarize(rows[target])) or (earlier.values if earlier else ())


def _hold_rows(classes: np.ndarray, order: np.ndarray, size: int) -> np.ndarray:
    """Hold out the `size` rows that come earliest within their class, relative to the class's size."""
    shuffled = classes[order]
    totals = np.bincount(classes)
    require_training_rows(size, len(classes), len(totals))
    rank = pd.Series(shuffled).groupby(shuffled).cumcount().to_numpy()
    # Each class gets the whole part of its quota, and the largest remainders get the rest.
    surplus = rank - totals[shuffled] * (size / len(classes))
    surplus[rank == totals[shuffled] - 1] = np.inf
    held = np.zeros(len(classes), bool)
    held[order[np.argsort(surplus, kind="stable")[:size]]] = True
    return held


def _hold_groups(
    classes: np.ndarray, group: np.ndarray, size: int, random: np.random.Generator
) -> np.ndarray:
    """Of several random orders of the groups, cut the one that best meets each class's quota."""
    group = pd.factorize(group, sort=True)[0]
    sizes, totals = np.bincount(group), np.bincount(classes)

    def draw() -> np.ndarray:
        order = random.permutation(len(sizes))
        chosen = np.zeros(len(sizes), bool)
        chosen[order[: count_held_groups(sizes[order], size)]] = True
        return chosen[group]

    def misfit(held: np.ndarray) -> tuple[int, float]:
        shares = np.bincount(classes[held], minlength=len(totals)) / totals
        return int((shares == 1).sum()), float(np.square(shares - size / len(classes)).sum())

    return min((draw() for _ in range(30)), key=misfit)
