"""Holding rows out of a dask frame: a pass counts classes, times or groups, and each partition does its part."""

from collections.abc import Hashable
from dataclasses import dataclass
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
from nbkit.data.lazy.scanning import Sample, check_target, with_target
from nbkit.data.lazy.thinning import bounded, merge_bounded
from nbkit.data.splitting.detection import SAMPLE_ROWS, Evidence, id_columns
from nbkit.data.splitting.holdout import examined, lazy_structure, open_kinds, required_times
from nbkit.data.splitting.probe import ROWS
from nbkit.data.splitting.sizes import (
    count_held_groups,
    count_test_rows,
    require_training_rows,
    warn_of_rare_classes,
)
from nbkit.data.splitting.structure import PartRecord, Structure, task_values
from nbkit.data.splitting.time_cuts import Parts, scored_groups, time_cut, warn_of_left_out
from nbkit.errors import warn

_MOST_CLASSES, _MOST_TIMES = 1000, 1 << 16
_LOTS = 1 << 16
_EVERY_ROW = ""


def split_lazily(
    data: Any, target: Hashable, test_size: Any, time: Any, groups: Any, seed: int
) -> tuple[Any, Any]:
    """Return lazy training rows and test rows, each in the table's order."""
    if target is not None:
        require_column(header(data), target, "target")
    count_test_rows(test_size, 2**62)  # Refuses a bad argument before the pass.
    record, structure = PartRecord.of(data), lazy_structure(data, target, time, groups)
    parts = data.to_delayed()  # Fixed from here on: dask may regroup or renumber the partitions of a frame.
    kinds, lots = open_kinds(structure, record, target), _lots_of(structure, header(data), seed, groups)
    ids = id_columns(header(data), target) if "groups" in kinds else []
    census = _census(parts, target, structure.time, lots, ids if kinds else None)
    if target is not None:
        check_target(census.target, census.target.missing)
    if kinds and census.rows:
        evidence = census.evidence()
        if (structure := examined(structure, evidence, target, kinds)).kinds:
            warn(structure.line())
            lots = _lots_of(structure, header(data), seed, None)
            census = _census(parts, target, structure.time, lots, None)
    sides = _sides(parts, census, structure, lots, target, count_test_rows(test_size, census.rows), seed)
    values = () if target is None else task_values(census.target)

    def side(number: int, name: str) -> Any:
        meta = header(data).copy()
        meta.attrs = PartRecord(structure, target, name, values).attrs({})
        keep = dask.delayed(partial(_side, sides, target, number, meta.attrs), name="split")
        with own_dtypes():
            kept = [keep(part, position) for position, part in enumerate(parts)]
            return dask.dataframe.from_delayed(kept, meta=meta, verify_meta=False)

    return side(0, "train"), side(1, "test")


@dataclass(frozen=True)
class _Census:
    """What a pass counted. `classes` has each partition's rows by class, and `samples` are for `Evidence`."""

    rows: int
    sizes: list[int]
    classes: list[dict[str, int]]
    target: Any
    times: Any
    lots: Any
    samples: dict[Any, Sample]

    def merge(self, other: "_Census") -> "_Census":
        target = self.target and merge_bounded(self.target, other.target, _MOST_CLASSES)
        times = self.times and merge_bounded(self.times, other.times, _MOST_TIMES)
        samples = {key: sample.merge(other.samples[key]) for key, sample in self.samples.items()}
        sums = self.rows + other.rows, self.sizes + other.sizes, self.classes + other.classes
        return _Census(*sums, target, times, self.lots + other.lots, samples)

    def evidence(self) -> Evidence:
        by_id = {key[0]: sample.rows for key, sample in self.samples.items() if key}
        return Evidence(self.samples[()].rows, self.rows, by_id)

    def by_class(self) -> pd.DataFrame | None:
        """The rows of each class (across) in each partition (down), if the target has classes."""
        summary = self.target
        if summary and summary.exact and not summary.infinite and task_of(summary) == "classification":
            return pd.DataFrame(self.classes).fillna(0).astype(np.int64)
        return None


def _census(parts: Any, target: Hashable, time: Hashable, lots: Any, ids: list[Hashable] | None) -> _Census:
    """Count in one pass. Unless `ids` is ``None``, also sample rows at random, and whole groups of each id."""
    return merged(
        results(parts, partial(_count_part, target, time, lots, ids), "Counting rows"), _Census.merge
    )


def _count_part(
    target: Hashable, time: Hashable, lots: Any, ids: Any, part: pd.DataFrame, number: int
) -> _Census:
    rows = with_target(part, target)
    size, classes, summary = _count_classes(part, target)
    times = None if time is None else bounded(summarize(pd.Series(required_times(rows[time]))), _MOST_TIMES)
    samples: dict[Any, Sample] = {} if ids is None else {(): Sample.of(rows, number, SAMPLE_ROWS)}
    for name in ids or ():
        samples[(name,)] = Sample.of(rows, number, 2 * ROWS, keys=value_hashes(rows[name]))
    sizes = 0 if lots is None else np.bincount(lots(rows), minlength=_LOTS)
    return _Census(size, [size], [classes], summary, times, sizes, samples)


def _sides(
    parts: Any, census: _Census, structure: Structure, lots: Any, target: Hashable, size: int, seed: int
) -> Any:
    """The function that marks a partition's training rows and test rows."""
    if structure.time is not None:
        is_late = partial(_is_late, structure.time, time_cut(census.times.tally, size))
        if lots is None:
            return partial(_by_time, is_late, None, None)
        late: Any = sum(results(parts, partial(_late_lots, target, is_late, lots), "Counting groups"))
        scored = scored_groups(census.lots - late, late, size / census.rows, seed)
        warn_of_left_out(int(np.where(scored, census.lots - late, late).sum()))
        return partial(_by_time, is_late, lots, scored)
    if lots is not None:
        filled = np.flatnonzero(census.lots)
        return partial(_by_lot, lots, filled[count_held_groups(census.lots[filled], size)])
    counts = census.by_class()
    quotas = _quotas(pd.DataFrame({_EVERY_ROW: census.sizes}) if counts is None else counts, size)
    return partial(_by_quota, quotas, None if counts is None else target, seed)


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


def _by_quota(quotas: list[dict[str, int]], by: Any, seed: int, rows: pd.DataFrame, number: int) -> Parts:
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
    return ~held, held


def _by_lot(lots: Any, below: int, rows: pd.DataFrame, number: int) -> Parts:
    held = lots(rows) < below
    return ~held, held


def _by_time(is_late: Any, lots: Any, scored: Any, rows: pd.DataFrame, number: int) -> Parts:
    late = is_late(rows)
    if lots is None:
        return ~late, late
    is_scored = scored[lots(rows)]
    return ~late & ~is_scored, late & is_scored


def _is_late(time: Hashable, cut: float, rows: pd.DataFrame) -> np.ndarray:
    return required_times(rows[time]) > cut


def _late_lots(target: Hashable, is_late: Any, lots: Any, part: pd.DataFrame, number: int) -> np.ndarray:
    rows = with_target(part, target)
    return np.bincount(lots(rows)[is_late(rows)], minlength=_LOTS)


def _lots_of(structure: Structure, sample: pd.DataFrame, seed: int, told: Any) -> Any:
    """The function that gives each row the lot that its group draws, so that any number can be counted."""
    if "copies" in structure.kinds:
        return partial(_lots, [name for name in sample.columns if name in structure.compared], seed, False)
    return None if structure.groups is None else partial(_lots, [structure.groups], seed, told is not None)


def _lots(columns: list[Hashable], seed: int, refuses_gaps: bool, rows: pd.DataFrame) -> np.ndarray:
    if refuses_gaps:
        group_labels(rows, columns[0])
    salt = np.random.default_rng(seed).integers(2**63, dtype=np.uint64)
    return (mixed(row_hashes(rows[columns]) ^ salt) % np.uint64(_LOTS)).astype(np.intp)


def _side(
    sides: Any, target: Hashable, side: int, attrs: dict[Any, Any], part: pd.DataFrame, number: int
) -> pd.DataFrame:
    rows = with_target(part, target)
    rows = rows[sides(rows, number)[side]]
    rows.attrs = attrs
    return rows
