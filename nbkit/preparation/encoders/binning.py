"""Where to cut a numeric column into bins. A value on a cut goes up."""

import numpy as np

from nbkit.data.columns.summaries import Tally


def width_cuts(tally: Tally, bins: int) -> list[float]:
    """Cut the range into `bins` equal parts."""
    return _above_minimum(np.linspace(tally.values[0], tally.values[-1], bins + 1)[1:-1], tally)


def quantile_cuts(tally: Tally, bins: int) -> list[float]:
    """Cut at quantiles, merging equal cuts. The smallest value gets its own bin if it fills a quantile."""
    cuts = tally.quantiles(np.arange(1, bins) / bins)
    if len(tally.values) > 1:
        cuts[cuts == tally.values[0]] = tally.values[:2].mean()
    return _above_minimum(cuts, tally)


def mdlp_cuts(values: np.ndarray, classes: np.ndarray) -> list[float]:
    """Cut where the class entropy falls most, again and again, while Fayyad and Irani's criterion holds.

    >>> mdlp_cuts(np.arange(8.0), np.array([0, 0, 0, 0, 1, 1, 1, 1]))
    [3.5]
    """
    known = ~np.isnan(values) & (classes >= 0)
    distinct, position = np.unique(values[known], return_inverse=True)
    width = int(classes.max()) + 1
    table = np.bincount(position * width + classes[known], minlength=len(distinct) * width).reshape(-1, width)
    cuts, pending = [], [(0, len(distinct))]
    while pending:
        start, stop = pending.pop()
        if size := _accepted_split(table[start:stop]):
            below, above = distinct[start + size - 1 : start + size + 1]
            cuts.append(float(max(below / 2 + above / 2, np.nextafter(below, above))))
            pending += [(start, start + size), (start + size, stop)]
    return sorted(cuts)


def _accepted_split(table: np.ndarray) -> int:
    """Return how many of the values (rows of class counts) go below the best cut; 0 if it does not pay."""
    if len(table) < 2:
        return 0
    whole = table.sum(axis=0)
    lower = np.cumsum(table[:-1], axis=0)
    cost = _bits(lower) + _bits(whole - lower)
    best = int(np.argmax(cost <= cost.min() + 1e-9))  # Rounding must not decide between equal cuts.
    parts = np.array([whole, lower[best], whole - lower[best]])
    rows, (k, k1, k2) = whole.sum(), np.count_nonzero(parts, axis=1)
    h, h1, h2 = _bits(parts) / parts.sum(axis=1)
    delta = k * np.log2(3) + np.log2(1 - 2 * 3.0**-k) - (k * h - k1 * h1 - k2 * h2)
    return best + 1 if k > 1 and rows * h - cost[best] > np.log2(rows - 1) + delta else 0


def _bits(counts: np.ndarray) -> np.ndarray:
    """Entropy times size, for each row of class counts."""
    sizes = counts.sum(axis=1)
    return np.asarray(sizes * np.log2(sizes) - (counts * np.log2(np.maximum(counts, 1))).sum(axis=1))


def _above_minimum(cuts: np.ndarray, tally: Tally) -> list[float]:
    return [float(cut) for cut in np.unique(cuts) if cut > tally.values[0]]
