"""Finds whole numbers that are codes, such as a store's number. Their order says nothing about the target.

As numbers, they cost a tree a split or two for each value, so it tells the rows apart by other columns instead.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from nbkit.preparation.supervision import Supervision

_FEWEST_VALUES, _MOST_VALUES, _LEAST_ROWS_EACH = 10, 1000, 10
_MOST_ROWS, _FIRST_ROWS = 50_000, 200
# What neighbouring values differ by must be so much of the target's variance, so much of the column's whole
# effect, and so many times what noise would give.
_LEAST_VARIANCE, _LEAST_SHARE, _LEAST_NOISES = 0.05, 0.6, 3
# A measurement with few values also moves in large steps, but mostly one way.
_MOST_TREND = 0.35
_LEAST_RECURRING = 0.9


def code_columns(X: pd.DataFrame, known: Supervision, times: np.ndarray | None = None) -> list[Hashable]:
    """The columns of whole numbers in which each value has an effect of its own on the target.

    If the rows have `times`, the latest ones must have earlier rows' values, as a week's number does not.

    >>> stores = np.arange(600) % 20
    >>> sales = np.random.default_rng(0).normal(size=20)[stores] + np.arange(600) // 30 / 20
    >>> code_columns(pd.DataFrame({"store": stores, "size": np.arange(600) // 30}), Supervision(sales))
    ['store']
    """
    picked = np.random.default_rng(0).permutation(len(X))[:_MOST_ROWS]
    numbers = X.select_dtypes("number", exclude=["timedelta", "complex"])
    whole = np.flatnonzero(_is_whole(numbers.iloc[picked[:_FIRST_ROWS]]))
    if not len(whole) or (target := known.outputs(len(X), picked)) is None:
        return []
    weights, outputs = target
    found = []
    for position in whole:
        column = numbers.iloc[:, position]
        sample = column.iloc[picked].to_numpy(float, na_value=np.nan)
        used = np.isfinite(sample) & (weights > 0)
        values, codes = np.unique(sample[used], return_inverse=True)
        if (
            _FEWEST_VALUES <= len(values) <= min(_MOST_VALUES, len(codes) / _LEAST_ROWS_EACH)
            and _is_jagged(codes, outputs[used])
            and (times is None or _recurs(codes, times[picked[used]]))
            and _is_whole(column)
            and not np.isinf(column).any()
        ):
            found.append(numbers.columns[position])
    return found


def _is_whole(numbers: pd.DataFrame | pd.Series) -> np.ndarray:
    """Whether each column has no fractions."""
    values = numbers.to_numpy(float, na_value=np.nan)
    return np.asarray((np.isnan(values) | (values == np.round(values))).all(axis=0))


def _is_jagged(codes: np.ndarray, outputs: np.ndarray) -> bool:
    """Half the squared step between neighbours is near 0 for a smooth effect, and a random one's variance."""
    counts = np.bincount(codes)
    means = np.column_stack([np.bincount(codes, each) for each in outputs.T]) / counts[:, None]
    within = np.square(outputs - means[codes]).mean() * len(codes) / (len(codes) - len(counts))
    effect = outputs.var(axis=0).mean() - within
    precisions = 1 / (1 / counts[1:] + 1 / counts[:-1])
    steps = precisions * np.square(np.diff(means, axis=0)).mean(axis=1)
    jaggedness = (steps.mean() - within) / precisions.mean() / 2
    # One large step, as at an age of retirement, leaves the usual step as small as noise.
    is_usual = np.median(steps) > max(_LEAST_NOISES * within / 2, steps.mean() / 10)
    trend = np.square((codes - codes.mean()) @ outputs / len(codes)).mean() / codes.var()
    return bool(
        is_usual and trend < _MOST_TREND * effect and jaggedness > max(_LEAST_VARIANCE, _LEAST_SHARE * effect)
    )


def _recurs(codes: np.ndarray, times: np.ndarray) -> bool:
    in_order = codes[np.argsort(times, kind="stable")]
    earlier, later = np.split(in_order, [len(codes) * 3 // 4])
    return bool(np.isin(later, earlier).mean() >= _LEAST_RECURRING)
