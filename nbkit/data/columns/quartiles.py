"""Cuts each column of a block into bins at its quartiles, and measures the bins."""

import numpy as np

from nbkit.data.columns.blocks import pieces, run_starts, stacked_pieces

_FEW_NUMBERS = 5
_QUARTILES = np.array([0.25, 0.5, 0.75])


def binned(block: np.ndarray) -> dict[str, list]:
    """For each field of `Bins` that depends on the values, a list with an entry for each column of floats."""
    rows, finite = block.shape[1], np.isfinite(block)
    sizes = finite.sum(axis=1)
    ordered = np.sort(np.where(finite, block, np.inf), axis=1)
    whole = (ordered == np.floor(ordered)).all(axis=1)
    with np.errstate(invalid="ignore"):  # A column that has no values gets no bins, whatever its cuts.
        cuts = _cuts(ordered, sizes, whole)
    ends = np.c_[np.minimum(_up_to(ordered, cuts), sizes[:, None]), sizes]
    counts = np.diff(ends, prepend=0)
    is_bin = counts > 0
    is_cut = is_bin[:, :-1] & (ends[:, :-1] < sizes[:, None])
    starts = (ends - counts + rows * np.arange(len(block))[:, None])[is_bin]
    values, counts = ordered.ravel(), counts[is_bin]
    by_bin = {"counts": counts, "lows": values[starts], "highs": values[starts + counts - 1]}
    by_bin["means"], by_bin["stds"] = _moments(values, starts, counts)
    return {
        "missing": np.where(sizes, np.isnan(block).sum(axis=1), rows).tolist(),
        "whole": whole.tolist(),
        "cuts": pieces(cuts[is_cut].tolist(), is_cut.sum(axis=1)),
        **{name: pieces(each.tolist(), is_bin.sum(axis=1)) for name, each in by_bin.items()},
    }


def _cuts(ordered: np.ndarray, sizes: np.ndarray, whole: np.ndarray) -> np.ndarray:
    """Five rising cuts for each column, of which some may repeat or be infinite.

    A value that fills two quartiles gets a bin to itself, and so does each of a few values.
    """
    cuts, is_first = np.full((len(ordered), _FEW_NUMBERS), np.inf), run_starts(ordered) & (ordered < np.inf)
    is_few = is_first.sum(axis=1) <= _FEW_NUMBERS
    cuts[:, :3] = _quartiles(ordered, sizes)
    if (spiked := ~is_few & ((cuts[:, 1] == cuts[:, 0]) | (cuts[:, 1] == cuts[:, 2]))).any():
        around = np.c_[np.nextafter(cuts[spiked, 1], -np.inf), cuts[spiked, 1]]
        before, through = _up_to(ordered[spiked], around).T
        spike = before[:, None], (through - before)[:, None]
        cuts[spiked] = np.c_[_quartiles(ordered[spiked], sizes[spiked] - (through - before), *spike), around]
    cuts[whole], cuts[is_few] = np.floor(cuts[whole]), np.inf
    columns, places = np.nonzero(is_first[is_few])
    ranks, columns = np.arange(len(columns)) - columns.searchsorted(columns), np.flatnonzero(is_few)[columns]
    cuts[columns, ranks] = ordered[columns, places]
    return np.sort(cuts, axis=1)


def _quartiles(
    ordered: np.ndarray, sizes: np.ndarray, start: np.ndarray | int = 0, skipped: np.ndarray | int = 0
) -> np.ndarray:
    """As ``numpy.quantile`` of each column's first values, less so many `skipped` ones from `start` on."""
    ranks = np.maximum(sizes - 1, 0)[:, None] * _QUARTILES
    below, above = (
        np.take_along_axis(ordered, (at + skipped * (at >= start)).astype(np.intp), axis=1)
        for at in (np.floor(ranks), np.ceil(ranks))
    )
    shares, steps = ranks % 1, above - below
    return np.where(shares < 0.5, below + steps * shares, above - steps * (1 - shares))


def _up_to(ordered: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """How many of each column's values are at most each of its limits."""
    return np.array([values.searchsorted(own, "right") for values, own in zip(ordered, limits, strict=True)])


def _moments(values: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, stds = np.empty((2, len(starts)))
    for alike, bins in stacked_pieces(starts, counts, values):
        count = bins.shape[1]
        means[alike] = bins.sum(axis=1) / count
        bins -= means[alike, None]
        stds[alike] = np.sqrt(np.square(bins, out=bins).sum(axis=1) / count)
    return means, stds
