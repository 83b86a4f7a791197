"""Holding rows out."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from nbkit.annotations import PerRow, Table
from nbkit.data.columns.targets import infer_task, labelled_rows
from nbkit.data.frames import group_labels, is_lazy, require_frame
from nbkit.data.splitting.sizes import (
    count_held_groups,
    count_test_rows,
    require_training_rows,
    warn_of_rare_classes,
)
from nbkit.errors import require_whole


def split(
    data: Table,
    target: Hashable | None = None,
    *,
    test_size: float = 0.2,
    groups: PerRow = None,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split a table at random into training rows and test rows.

    Parameters
    ----------
    data : DataFrame, or a dask frame
        The rows to divide.
    target : column name, default None
        Classes keep their shares in both parts, and each keeps a training row. Rows with no target are
        left out, with a warning.
    test_size : float or int, default 0.2
        The share of rows to hold out (rounded up), or their number.
    groups : column name or array, default None
        Rows of one group stay together, so the size and the shares are met as nearly as the groups allow.
    seed : int, default 0
        The same seed gives the same parts.

    Returns
    -------
    train, test : DataFrame
        Each is shuffled, and keeps its index labels. The parts of a lazy table are lazy, and keep its order.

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

        return split_lazily(data, target, test_size, groups, seed)
    group = group_labels(require_frame(data), groups)
    rows = data if target is None else labelled_rows(data, target)
    size = count_test_rows(test_size, len(rows))
    stratified = target is not None and infer_task(rows[target]) == "classification"
    classes, labels = pd.factorize(rows[target]) if stratified else (np.zeros(len(rows), np.intp), None)

    random = np.random.default_rng(seed)
    order = random.permutation(len(rows))
    if group is None:
        held = _hold_rows(classes, order, size)
    else:
        group = group if rows is data else group[data[target].notna().to_numpy()]
        held = _hold_groups(classes, group, size, random)
    if labels is not None:
        for part, members in (("training", ~held), ("test", held)):
            warn_of_rare_classes(part, labels[np.bincount(classes[members], minlength=len(labels)) == 0])
    return rows.iloc[order[~held[order]]], rows.iloc[order[held[order]]]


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
