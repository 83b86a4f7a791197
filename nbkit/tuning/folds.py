"""Which rows each fit trains on and is scored on."""

import copy
import re
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection

from nbkit.data.splitting.detection import date_columns, time_values
from nbkit.data.splitting.holdout import KINDS, Holdout, with_index_columns
from nbkit.data.splitting.structure import PartRecord, index_checksum
from nbkit.data.splitting.time_cuts import forward_folds
from nbkit.errors import MAX_SEED, InputError, counted, is_whole, listing, warn
from nbkit.learners.problem import Problem

Split = tuple[np.ndarray, np.ndarray]
# A number of folds, a scikit-learn splitter, or the training and held-out positions of each fold.
FoldsLike = int | model_selection.BaseCrossValidator | Iterable[Split]

MAX_FOLD_ROWS = 500_000_000
_MOST_BALANCED_GROUPS = 5000
_RANDOM_SPLITTERS = (
    model_selection.ShuffleSplit,
    model_selection.StratifiedShuffleSplit,
    model_selection.RepeatedKFold,
    model_selection.RepeatedStratifiedKFold,
)


@dataclass(frozen=True)
class OuterFold:
    """A split that only judges, and the splits of its training rows that choose the parameters."""

    seed: int
    number: int
    split: int
    inner: list[int]


@dataclass
class FoldPlan:
    """Numbered splits. `final` are those that choose the winner, and `line` says how they were made.

    `shuffled` says that each fold holds out a random sample of the rows, and no period or group.
    """

    splits: list[Split] = field(default_factory=list)
    final: list[int] = field(default_factory=list)
    outer: list[OuterFold] = field(default_factory=list)
    line: str = ""
    shuffled: bool = False

    @property
    def held_out_rows(self) -> float:
        """The mean size of the folds that choose the winner."""
        return float(np.mean([len(self.splits[number][1]) for number in self.final]))

    def add(self, splits: Iterable[Split]) -> list[int]:
        """Append splits, and return their numbers."""
        start = len(self.splits)
        self.splits.extend(splits)
        return list(range(start, len(self.splits)))


def checked_seeds(seeds: Any) -> tuple[int, ...]:
    """One seed or several, as a tuple."""
    listed = list(seeds) if isinstance(seeds, Iterable) else [seeds]
    if not listed or not all(is_whole(seed, 0, MAX_SEED) for seed in listed):
        raise InputError(f"seeds must be whole numbers from 0 to 2**32 - 1, such as (0, 1), not {seeds!r}.")
    if len(set(listed)) < len(listed):
        raise InputError(f"seeds={seeds!r} repeats a seed, which would repeat its folds.")
    return tuple(map(int, listed))


def check_folds(cv: Any, nested: Any, seeds: tuple[int, ...]) -> None:
    """Refuse arguments that no table could be split by."""
    for name, value in (("cv", cv), ("nested", nested)):
        is_splitter = hasattr(value, "get_n_splits") and not isinstance(value, type)
        is_splits = name == "cv" and isinstance(value, Iterable) and not isinstance(value, str)
        if not (is_whole(value, 2) or is_splitter or is_splits or (value is None and name == "nested")):
            raise InputError(f"{name} must be 2 or more folds, or a scikit-learn splitter, not {value!r}.")
    if len(seeds) > 1 and not isinstance(cv, Integral):
        raise InputError(
            "A splitter is used as given, so several seeds would repeat it. Pass cv as a number."
        )


@dataclass
class FoldPlanner:
    """Splits the labelled rows of one table. `kept` marks them among all its rows.

    A user's splitter that parts a group is refused if it `must_keep_groups`, and otherwise noted. `order`
    ranks the rows for a splitter that takes their order for time.
    """

    problem: Problem
    X: pd.DataFrame
    y: np.ndarray
    kept: np.ndarray
    stratify: bool
    can_score: Callable[[np.ndarray], bool]
    holdout: Holdout
    must_keep_groups: bool
    order: np.ndarray | None
    notes: dict[str, str] = field(default_factory=dict)
    _warnings: dict[str, str] = field(default_factory=dict)
    _rows_planned: int = 0

    def plan(self, cv: Any, nested: Any, seeds: tuple[int, ...], sample: int | None = None) -> FoldPlan:
        """With `nested`, `cv` makes the outer folds and `nested` the folds that choose, inside and overall.

        With `sample`, the folds are made of at most so many random rows.
        """
        plan, every_row = FoldPlan(), np.arange(len(self.y), dtype=np.int32)
        if sample and sample < len(every_row):
            every_row = np.sort(np.random.default_rng(seeds[0]).choice(every_row, sample, replace=False))
        inner = _inner_of(cv, nested)
        plan.line = self.holdout.structure.line("The folds")
        plan.shuffled = self._is_shuffled(cv if nested is None else inner)
        if not isinstance(cv, Integral):
            name = type(cv).__name__ if hasattr(cv, "split") else "list of folds"
            plan.line = (
                f"The folds were held out by your {name}{', in order of time' * (self.order is not None)}."
            )
        elif self.holdout.times is not None and self.holdout.members is None and seeds[1:]:
            seeds, self.notes["seeds"] = (
                seeds[:1],
                "Folds by time are the same for any seed, so they ran once.",
            )
        if len(every_row) < len(self.y):
            plan.line += f" They hold {len(every_row):,} of the {len(self.y):,} rows; for all, pass cv=."
        for seed in seeds:
            plan.final += plan.add(self._split(cv if nested is None else inner, seed, every_row))
            for number, outer in enumerate(() if nested is None else self._split(cv, seed, every_row)):
                [split] = plan.add([outer])
                choosing = plan.add(self._split(inner, seed, outer[0]))
                plan.outer.append(OuterFold(seed, number, split, choosing))
        for text in self._warnings.values():
            warn(text)
        return plan

    def _is_shuffled(self, cv: Any) -> bool:
        if isinstance(cv, Integral):
            # Copies are kept together as small groups, which are as good as random rows.
            return not {"time", "groups"} & set(self.holdout.structure.kinds)
        is_random = getattr(cv, "shuffle", False) or isinstance(cv, _RANDOM_SPLITTERS)
        return bool(is_random) and "Group" not in type(cv).__name__

    def _split(self, cv: Any, seed: int, rows: np.ndarray) -> list[Split]:
        if self.order is not None and is_time_splitter(cv):
            rows = rows[np.argsort(self.order[rows], kind="stable")]
        splits = []
        try:
            for train, test in (
                self._numbered(int(cv), seed, rows) if isinstance(cv, Integral) else self._positions(cv, rows)
            ):
                self._rows_planned += len(rows)
                if self._rows_planned > MAX_FOLD_ROWS:
                    raise InputError(
                        f"The folds hold more than {MAX_FOLD_ROWS:,} rows in all. Use fewer folds."
                    )
                splits.append(self._checked(rows[train], rows[test]))
        except (ValueError, TypeError, IndexError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"Could not split {counted(len(rows), 'row')} into folds: {error}") from error
        usable = [split for split in splits if self.can_score(self.y[split[1]])]
        if not usable:
            raise InputError("No fold can be scored. Use fewer folds, so that each holds out every class.")
        if len(usable) < len(splits):
            self._warnings["unscored"] = (
                "Left out the folds whose held-out rows lack a class that the metric needs."
            )
        return usable

    def _positions(self, splitter: Any, rows: np.ndarray) -> Iterable[Split]:
        if not _names_rows(splitter):
            groups = self.holdout.take(rows).members
            with warnings.catch_warnings():  # Rare classes and ignored groups get nbkit's own words.
                warnings.filterwarnings("ignore", "The least populated class|The groups parameter is ignored")
                yield from splitter.split(self.X.iloc[rows], self.y[rows], groups)
            return
        # These positions count the rows that have no target too.
        everything, renumbered = np.arange(len(self.kept)), np.cumsum(self.kept) - 1
        for parts in splitter.split() if hasattr(splitter, "split") else splitter:
            train, test = (everything[np.asarray(part)] for part in parts)
            yield renumbered[train[self.kept[train]]], renumbered[test[self.kept[test]]]

    def _checked(self, train: np.ndarray, test: np.ndarray) -> Split:
        if not len(train) or not len(test):
            raise InputError("A fold has no training rows or no held-out rows. Use fewer folds.")
        is_trained_on = np.zeros(len(self.y), bool)
        is_trained_on[train] = True
        if is_trained_on[test].any():
            raise InputError("A fold holds out rows that it also trains on, so its score would be too good.")
        times, members, structure = self.holdout.times, self.holdout.members, self.holdout.structure
        parts_a_group = members is not None and np.isin(members[test], members[train]).any()
        if parts_a_group and self.must_keep_groups:
            raise InputError(
                "The splitter puts rows of one group on both sides of a fold. Pass cv as a number, or use a "
                "splitter that takes groups, such as GroupKFold."
            )
        if parts_a_group or (times is not None and (times[train] > np.fmin.reduce(times[test])).any()):
            self.notes["splitter"] = (
                f"Your folds may flatter the scores: rows should be held out {structure.how}."
            )
        return train, test

    def _numbered(self, asked: int, seed: int, rows: np.ndarray) -> Iterable[Split]:
        holdout = self.holdout.take(rows)
        if holdout.times is not None:
            splits = list(forward_folds(holdout.times, holdout.members, asked, seed))
            self._note_fewer(asked, len(splits), "too few times")
            return splits
        groups = 0 if holdout.members is None else len(np.unique(holdout.members))
        if groups == 1:
            raise InputError(
                "All rows are in one group, so none can be held out. Pass finer groups, or False."
            )
        folds = min(asked, groups or asked)
        self._note_fewer(asked, folds, f"only {groups} groups")
        # Balancing the classes takes a Python step for each group, and many groups balance themselves.
        stratified = (
            self.stratify and self.problem.task == "classification" and groups <= _MOST_BALANCED_GROUPS
        )
        if self.problem.task == "classification":
            sizes = np.bincount(self.y[rows], minlength=len(self.problem.labels))
            if rare := [
                label for label, size in zip(self.problem.labels, sizes, strict=True) if size < folds
            ]:
                text = f"With fewer rows than the {folds} folds, these classes miss some folds"
                self._warnings.setdefault("rare", f"{text}: {listing(rare)}.")
            stratified = stratified and sizes.max() >= folds
        name = "Stratified" * bool(stratified) + "Group" * bool(groups) + "KFold"
        return self._positions(getattr(model_selection, name)(folds, shuffle=True, random_state=seed), rows)

    def _note_fewer(self, asked: int, folds: int, cause: str) -> None:
        if folds < asked:
            self.notes.setdefault(
                "fewer", f"The rows have {cause}, so there are {folds} folds in place of {asked}."
            )


def _names_rows(splitter: Any) -> bool:
    return isinstance(splitter, model_selection.PredefinedSplit) or not hasattr(splitter, "split")


def _inner_of(cv: Any, nested: Any) -> Any:
    """Inner folds follow the outer splitter's rule, so that a time series stays in order inside too."""
    if nested is not None and not isinstance(nested, Integral) and _names_rows(nested):
        raise InputError("nested cannot be a PredefinedSplit, because it splits each outer fold's own rows.")
    if not isinstance(nested, Integral) or not hasattr(cv, "n_splits"):
        return nested
    inner = copy.copy(cv)
    inner.n_splits = int(nested)
    return inner


def is_time_splitter(cv: Any) -> bool:
    """Whether a splitter takes the order of the rows for their order in time."""
    names = " ".join(kind.__name__ for kind in type(cv).__mro__)
    return bool(re.search("Time|Forward|Window|Rolling|Purged", names))


def kinds_to_find(cv: Any) -> tuple[str, ...]:
    """What to look for in the rows. The user's own splitter is given only what it takes."""
    if isinstance(cv, Integral):
        return KINDS
    return ("time",) if is_time_splitter(cv) else ("groups",) if "Group" in type(cv).__name__ else ()


def time_order(data: pd.DataFrame, target: Any, holdout: Holdout) -> np.ndarray | None:
    """What sorts the rows for a time splitter: their time, a date, or their place before a shuffling split."""
    if holdout.times is not None:
        return np.nan_to_num(holdout.times, nan=-np.inf)
    table, record = with_index_columns(data), PartRecord.of(data)
    for name in () if "time" in holdout.structure.off else date_columns(table, target):
        if (times := time_values(table[name])) is not None:
            return np.nan_to_num(times, nan=-np.inf)
    return data.index.argsort().argsort() if record and record.order == index_checksum(data.index) else None
