"""Rows that were copied, told apart from rows that are equal by chance."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from nbkit.data.columns.kinds import is_counter, is_saved_index, kind_of
from nbkit.data.columns.summaries import Tally, summarize
from nbkit.data.columns.values import as_numbers
from nbkit.data.lazy.hashing import mixed, value_hashes

# With fewer rows than this among the copies, no score can move by more.
_LEAST_SHARE = 0.05
_LEAST_PAIRS = 5
_MOST_FIRST_LOOKS = 8


def compared_columns(rows: pd.DataFrame, target: Hashable) -> list[Hashable]:
    """The features in which copies agree. A copy may have been given a new id or row number."""
    return [name for name, column in rows.items() if name != target and not _is_row_label(column)]


def copied_share(rows: pd.DataFrame, target: Hashable, total: int) -> tuple[float, float] | None:
    """The share of rows that have an exact copy, and the share that chance explains, if the copies matter.

    `rows` is a random sample of `total` rows. Where equal rows come about by chance, rows that differ in just
    one column are commoner still, however the columns go together. Among copies they are rare.
    """
    scale = total / len(rows)
    enough = max(_LEAST_PAIRS, _LEAST_SHARE / 2 * len(rows) / scale)
    if _rules_out_copies(rows, enough):
        return None
    names = compared_columns(rows, target)
    # Rows that agree in a lone feature are that feature's levels, which new rows will have too.
    if len(names) < 2:
        return None
    names += [] if target is None else [target]
    cells = np.array([mixed(value_hashes(rows[name]) + np.uint64(at)) for at, name in enumerate(names)])
    whole = cells.sum(axis=0)
    counts = Tally.of(whole).counts
    exact, share = _pairs(counts), min(counts[counts > 1].sum() / len(rows) * scale, 1.0)
    if exact < enough or share < _LEAST_SHARE:
        return None
    near = sum(_pairs(Tally.of(whole - cell).counts) - exact for cell in cells)
    everything = _pairs(np.array([len(rows)]))
    independent = everything * np.prod([_pairs(Tally.of(cell).counts) / everything for cell in cells])
    if near > exact or 3 * independent > exact:
        return None
    return float(share), float(share * max(near / len(names), independent) / exact)


def _rules_out_copies(rows: pd.DataFrame, enough: float) -> bool:
    """Whether a few columns of numbers already show that too few rows agree. This is the quick, usual case."""
    kinds = np.array([dtype.kind for dtype in rows.dtypes])
    hashes = np.zeros(len(rows), np.uint64)
    for position in [*np.flatnonzero(kinds == "f"), *np.flatnonzero(kinds == "i")][:_MOST_FIRST_LOOKS]:
        if not _is_row_label(column := rows.iloc[:, position]):
            hashes = mixed(hashes) + value_hashes(column)
            if _pairs(Tally.of(hashes).counts) < enough:
                return True
    return False


def _is_row_label(column: pd.Series) -> bool:
    # A look at the first rows spares the summary of nearly every column.
    first = column.iloc[:30]
    if first.dtype.kind in "bM" or (first.dtype.kind == "f" and (as_numbers(first) % 1 > 0).any()):
        return False
    if len(set(map(str, first.tolist()))) < 0.9 * len(first):
        return False
    summary = summarize(column)
    is_label = kind_of(summary) == "id" or is_counter(summary) or is_saved_index(summary, ())
    return is_label and summary.distinct > 0.9 * summary.rows


def _pairs(counts: np.ndarray) -> float:
    return float((counts * (counts - 1.0)).sum() / 2)
