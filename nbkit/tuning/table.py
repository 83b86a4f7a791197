"""The table of a search: its problem, its features, its weights, and how its rows are held out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import detached
from nbkit.data.frames import require_frame
from nbkit.data.splitting.holdout import Holdout, settle_holdout
from nbkit.data.splitting.structure import PartRecord
from nbkit.errors import InputError, listing
from nbkit.learners.problem import Problem
from nbkit.models.inputs import names_a_column, weights_of
from nbkit.models.training.task import define_problem
from nbkit.preparation.codes import code_columns
from nbkit.preparation.supervision import Supervision
from nbkit.tuning.folds import FoldPlan, FoldPlanner, is_time_splitter, kinds_to_find, time_order
from nbkit.tuning.options import USUAL_FOLDS, SearchOptions
from nbkit.tuning.sampling.members import TableSize


@dataclass(frozen=True)
class SearchTable:
    """`rows` are those with a target, which `kept` marks under the `index` of all. The rest is about them."""

    problem: Problem
    rows: pd.DataFrame
    index: pd.Index
    kept: np.ndarray
    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None
    holdout: Holdout
    order: np.ndarray | None  # What sorts the rows, for a splitter that takes their order for time.

    def with_codes_as_categories(self) -> tuple["SearchTable", list[str]]:
        """The table in which whole numbers that are codes are categories, and a note if there are any."""
        if "groups" in self.holdout.structure.kinds:  # A new group would bring new codes.
            return self, []
        known = Supervision(self.y, self.problem.task, self.weights)
        if not (names := code_columns(self.X, known, self.holdout.times)):
            return self, []
        dtypes = dict.fromkeys(names, "category")
        note = (
            f"The numbers in {listing(names)} were used as categories, since each has an effect of its own, "
            "unlike its neighbours'. To use them as numbers, pass prepare={}."
        )
        return replace(self, rows=self.rows.astype(dtypes), X=self.X.astype(dtypes)), [note]

    def folds(
        self, options: SearchOptions, can_score: Callable[[np.ndarray], bool], size: TableSize | None
    ) -> tuple[FoldPlan, list[str]]:
        """The folds, and notes on them. Unless the user has set them, they suit a portfolio of this `size`."""
        told = options.groups is not None and options.groups is not False
        planner = FoldPlanner(
            self.problem,
            self.X,
            self.y,
            self.kept,
            options.stratify,
            can_score,
            self.holdout,
            told,
            self.order,
        )
        cv, sample = options.cv, None
        if cv is None:
            cv, sample = (size.folds, size.fold_rows) if size else (USUAL_FOLDS, None)
        folds = planner.plan(cv, options.nested, options.seeds, sample)
        weights = self.weights
        if weights is not None and not all(weights[part].any() for split in folds.splits for part in split):
            raise InputError(
                "Every sample weight is 0 in one fold's training or held-out rows, so it cannot be scored. "
                "Drop the rows whose weight is 0, or use fewer folds."
            )
        return folds, list(planner.notes.values())


def search_table(data: pd.DataFrame, target: Any, options: SearchOptions) -> SearchTable:
    """Settle the task and how rows are held out."""
    # The caller may go on to change the frame while the search runs.
    data = detached(require_frame(data))
    asked = {"task": options.task, "positive": options.positive, "metric": options.metric}
    problem, X, y = define_problem(data, target, learner=options.first_learner, **asked)
    kept = np.ones(len(data), bool) if target is None else data[target].notna().to_numpy()
    kinds = kinds_to_find(USUAL_FOLDS if options.cv is None else options.cv)
    holdout = settle_holdout(data, target, options.time, options.groups, kinds)
    holdout.announce()
    holdout, weight = holdout.take(kept), options.sample_weight
    weights = weights_of(data, target, weight)
    unused = {name for name in (holdout.structure.groups, weight) if names_a_column(name) and name in X}
    rows, by_time = data[kept], any(map(is_time_splitter, (options.cv, options.nested)))
    order = (
        time_order(rows, target, holdout) if by_time else None
    )  # It reads the record that is replaced next.
    rows = holdout.record_on(rows, PartRecord(holdout.structure, target))
    return SearchTable(
        problem, rows, data.index, kept, X.drop(columns=list(unused)), y, weights, holdout, order
    )
