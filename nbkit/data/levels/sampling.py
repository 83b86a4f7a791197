"""Quasi-random samples of the training columns, in independently scrambled batches."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nbkit.data.levels.columns import Column
from nbkit.data.levels.encoding import EncodedRows, Encoding

BATCHES = 8
MANY_COLUMNS = 1024


def draw_samples(columns: list[Column], count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the values and the levels of `count` samples (a power of two), with a row per column.

    Each of the `BATCHES` runs of samples is a Sobol net with its own scrambling, and so is each leading
    half, quarter, ... of a run. The runs share no quantile, so each level gets its fair count of samples.
    """
    rng, steps = np.random.default_rng(seed), np.arange(count)
    # In very many dimensions a net of few points repeats whole columns, so there the quantiles are just shuffled.
    wide = len(columns) > MANY_COLUMNS
    orders = (rng.permutation(count) for _ in columns) if wide else _net_ranks(len(columns), count, rng)
    values = np.empty((len(columns), count))
    levels = np.empty((len(columns), count), dtype=np.uint16)
    for position, (column, ranks) in enumerate(zip(columns, orders, strict=True)):
        sorted_values, sorted_levels = quantiles(column, (steps + rng.random()) / count)
        values[position], levels[position] = sorted_values.take(ranks), sorted_levels.take(ranks)
    return values, levels


def _net_ranks(columns: int, count: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield, for each column, the rank of each sample."""
    from scipy.stats.qmc import Sobol

    size = count // BATCHES
    net = (Sobol(columns, scramble=False).random(size).T * size).astype(np.int32)
    dimensions = rng.permuted(np.tile(np.arange(columns), (BATCHES, 1)), axis=1)
    strata = _scrambles(columns * BATCHES, size, rng).reshape(columns, BATCHES, size)
    batches = np.arange(BATCHES, dtype=np.int32)[:, None]
    for position in range(columns):
        stratum = strata[position].take(net[dimensions[:, position]] + batches * size)
        turn = rng.integers(BATCHES, size=size, dtype=np.int32).take(stratum)
        yield (stratum * BATCHES + (turn + batches) % BATCHES).ravel().astype(np.intp)


def draw_rows(encoding: Encoding, count: int, seed: int) -> EncodedRows:
    """Return the samples of `draw_samples` as encoded rows."""
    return EncodedRows(pd.RangeIndex(count), *draw_samples(encoding.columns, count, seed), {})


def quantiles(column: Column, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a column's values and levels at the ascending quantiles `shares`."""
    ends = np.concatenate([[0.0], column.counts.cumsum()])
    ends /= ends[-1]
    stops = np.asarray(shares.searchsorted(ends))
    sizes = stops[1:] - stops[:-1]
    values = []
    for level in sizes.nonzero()[0].tolist():
        inside = shares[stops[level] : stops[level + 1]]
        values.append(column.draw(level, (inside - ends[level]) / (ends[level + 1] - ends[level])))
    return np.concatenate(values), np.repeat(np.arange(len(sizes), dtype=np.uint16), sizes)


def _scrambles(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Owen's nested scrambling: `count` shuffles of ``range(size)`` that keep each half, quarter, ... whole.

    Its errors are nearer to normal than those of SciPy's linear scrambling, so few batches can measure them.
    """
    tables = np.zeros((count, 1), dtype=np.int32)
    while tables.shape[1] < size:
        left = 2 * tables + rng.integers(2, size=tables.shape, dtype=np.bool_)
        tables = np.stack([left, left ^ 1], axis=-1).reshape(count, -1)
    return tables
