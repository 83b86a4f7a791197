"""Holding rows out."""

import math
from collections.abc import Hashable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.frames import group_labels, is_lazy, require_frame
from nbkit.data.targets import infer_task, labelled_rows
from nbkit.errors import InputError, listing, warn


def split(
    data: pd.DataFrame,
    target: Hashable | None = None,
    *,
    test_size: float = 0.2,
    groups: Any = None,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Split a table at random into training rows and test rows.

    Parameters
    ----------
    data : DataFrame, or a dask frame
    target : column name, optional
        Classes keep their shares in both parts, and each keeps a training row. Rows with no target are
        left out, with a warning.
    test_size : float or int
        The share of rows to hold out (rounded up), or their number.
    groups : column name or array, optional
        Rows of one group stay together, so the size and the shares are met as nearly as the groups allow.
    seed : int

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
    if isinstance(seed, bool) or not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number, 0 or more, not {seed!r}.")
    if is_lazy(data):
        from nbkit.data.lazy.splitting import split_lazily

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


def warn_of_rare_classes(part: str, absent: pd.Index) -> None:
    if len(absent):
        warn(f"Some classes are too rare to split: the {part} rows have no {listing(absent)}.")


def require_training_rows(size: int, rows: int, classes: int) -> None:
    if size > rows - classes:
        raise InputError(
            f"Holding out {size:,} of {rows:,} rows leaves too few to train on all {classes:,} "
            "classes. Lower test_size, or split without a target."
        )


def count_test_rows(test_size: Any, rows: int) -> int:
    if isinstance(test_size, Integral) and not isinstance(test_size, bool):
        size = int(test_size)
    elif isinstance(test_size, Real) and 0 < float(test_size) < 1:
        size = math.ceil(round(float(test_size) * rows, 9))
    else:
        raise InputError(
            f"test_size must be a share between 0 and 1, or a number of rows, not {test_size!r}."
        )
    if not 0 < size < rows:
        raise InputError(f"test_size={test_size} holds out {size:,} of {rows:,} rows. Both parts need a row.")
    return size


def count_held_groups(sizes: np.ndarray, size: int) -> int:
    """Count the first groups that come nearest to `size` rows, and leave each part a group."""
    if len(sizes) < 2:
        raise InputError("All rows are in one group, so none can be held out. Use finer groups, or none.")
    return 1 + int(np.abs(np.cumsum(sizes)[:-1] - size).argmin())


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
