"""Holding out the latest rows: once, or in folds that each look ahead. Rows of one instant stay together."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nbkit.data.columns.summaries import Tally
from nbkit.errors import InputError, counted, warn

Parts = tuple[np.ndarray, np.ndarray]
# How far the number of rows held out may be off, to spare groups from lying on both sides of the cut.
_LEEWAY = 0.25


def time_cut(times: Tally, size: int) -> float:
    """The last instant to train on, so that the later rows are as near as can be to `size`."""
    if len(times.values) < 2:
        raise InputError(
            "The rows have fewer than two times, so none is later. Name another, or pass time=False."
        )
    return float(times.values[np.abs(times.total - np.cumsum(times.counts)[:-1] - size).argmin()])


def scored_groups(early: np.ndarray, late: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Choose the groups whose `late` rows are scored. The `early` rows of all others are trained on.

    Groups that lie mostly after the cut go first, until the scored rows are nearest to their `share`.
    """
    order = np.lexsort((np.random.default_rng(seed).random(len(late)), -late / np.maximum(early + late, 1)))
    scored, trained = np.cumsum(late[order]), early.sum() - np.cumsum(early[order])
    misfit = np.where(
        (scored > 0) & (trained > 0), np.abs(scored / np.maximum(scored + trained, 1) - share), np.inf
    )
    # A group with no early rows costs nothing to score.
    misfit[: max(np.count_nonzero((early == 0) & (late > 0)) - 1, 0)] = np.inf
    if not np.isfinite(misfit).any():
        raise InputError(
            "No group can be scored after the others end. Use finer groups, or only one of the two."
        )
    chosen = np.zeros(len(late), bool)
    chosen[order[: misfit.argmin() + 1]] = True
    return chosen


def latest_rows(times: np.ndarray, members: np.ndarray | None, size: int, seed: int) -> Parts:
    """Mark the rows to train on, and about `size` later rows to score. A row without a time is never scored.

    With groups, a group that spans the cut keeps its rows on one side only.
    """
    tally = Tally.of(times)
    cut = time_cut(tally, size)
    if members is not None:
        cut = _between_groups(times, members, tally, size, cut)
    return _apart(times, members, cut, np.inf, size / len(times), seed)


def forward_folds(times: np.ndarray, members: np.ndarray | None, folds: int, seed: int) -> Iterator[Parts]:
    """Cut the later half into up to `folds` periods, and score each after training on all that came before."""
    tally = Tally.of(times)
    cuts = sorted({time_cut(tally, round(tally.total * fold / folds / 2)) for fold in range(1, folds + 1)})
    if len(cuts) < folds:  # Too few instants lie in the later half.
        cuts = tally.values[:-1][-folds:].tolist()
    for start, end in zip(cuts, [*cuts[1:], np.inf], strict=True):
        share = np.count_nonzero((times > start) & (times <= end)) / np.count_nonzero(times <= end)
        trained, scored = _apart(times, members, start, end, share, seed)
        yield np.flatnonzero(trained), np.flatnonzero(scored)


def warn_of_left_out(rows: int) -> None:
    if rows:
        warn(
            f"Left out {counted(rows, 'row')} of groups that span the cut in time: the test groups' earlier rows, "
            "and the training groups' later ones. To keep every row, hold out by time or by group alone."
        )


def _apart(
    times: np.ndarray, members: np.ndarray | None, start: float, end: float, share: float, seed: int
) -> Parts:
    early, late = ~(times > start), (times > start) & (times <= end)
    if members is None:
        return early, late
    before, after = (np.bincount(members[side], minlength=members.max() + 1) for side in (early, late))
    is_scored = scored_groups(before, after, share, seed)[members]
    return early & ~is_scored, late & is_scored


def _between_groups(times: np.ndarray, members: np.ndarray, tally: Tally, size: int, cut: float) -> float:
    """A cut near `cut` that no group spans, if there is one."""
    spans = pd.Series(times).groupby(members).agg(["min", "max"]).dropna()
    begun, ended = (np.searchsorted(np.sort(spans[end]), tally.values[:-1], side="right") for end in spans)
    off = np.where(begun == ended, np.abs(tally.total - np.cumsum(tally.counts)[:-1] - size), np.inf)
    return float(tally.values[off.argmin()]) if off.min() <= _LEEWAY * size else cut
