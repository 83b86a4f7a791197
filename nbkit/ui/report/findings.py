"""What a report says, worked out from a model and its test rows. Every figure is that of a group of rows."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT
from nbkit.data.columns.values import typed
from nbkit.data.columns.words import LEAST_ROWS
from nbkit.errors import InputError, NbkitWarning
from nbkit.explainers.explainer import explain
from nbkit.models.evaluation.evaluation import Evaluation
from nbkit.models.evaluation.segments import Segments, coarse
from nbkit.models.model import Model
from nbkit.preparation.encoders.categories import MISSING

SEGMENT_ROWS = 20
_SEGMENTINGS, _SEGMENTS, _DRIVERS, _VALUES, _PROFILE_COLUMNS = 3, 8, 4, 6, 6
_TRIED_COLUMNS, _SHUFFLED_ROWS, _EXPLAINED_ROWS = 12, 1000, 300


class Segmenting(NamedTuple):
    """A `table` of the segments that are large enough to show, and how many rows the others have."""

    name: str
    table: pd.DataFrame
    left_out: int


class Driver(NamedTuple):
    """The average prediction at some `value` of one column. `label` is the class that it is about."""

    column: Hashable
    label: Any
    table: pd.DataFrame


@dataclass(frozen=True)
class Findings:
    """`rows` are those that `evaluation` scored. `by` holds the columns to segment by, if the user chose."""

    model: Model
    rows: pd.DataFrame
    evaluation: Evaluation
    by: list[pd.Series] | None

    @property
    def kind(self) -> str:
        return self.model.problem.kind

    @cached_property
    def actual(self) -> np.ndarray:
        """Each row's true value or class code. With two classes, its mean is the positive share."""
        return self.evaluation.truth.astype(float)

    @cached_property
    def expected(self) -> np.ndarray | None:
        """Each row's predicted value, or its probability of the positive class."""
        found = self.evaluation
        if self.kind == "regression":
            return found.predicted
        return (
            found.probabilities[:, 1] if self.kind == "binary" and found.probabilities is not None else None
        )

    def mean(self, values: np.ndarray, at: Any = slice(None)) -> float:
        """The mean over some rows, by their weights."""
        weights = np.ones(len(values)) if self.evaluation.weights is None else self.evaluation.weights
        return float(values[at] @ weights[at] / weights[at].sum()) if weights[at].any() else np.nan

    @cached_property
    def is_exact(self) -> bool:
        return self.model.has_exact_contributions

    @cached_property
    def importance(self) -> pd.Series:
        """Each column's share: of the exact contributions if the model has them, and else by shuffling."""
        with warnings.catch_warnings(action="ignore", category=NbkitWarning):
            return (
                self.shares("shapley")
                if self.is_exact
                else self.model.importance(self._sample(_SHUFFLED_ROWS))
            )

    def shares(self, method: str) -> pd.Series:
        """Each column's share of what a `method` explains."""
        with warnings.catch_warnings(action="ignore", category=NbkitWarning):
            sizes = explain(self.model, self._sample(_EXPLAINED_ROWS), method=method).summary()["importance"]
        return sizes / (sizes.sum() or 1)

    def _sample(self, most: int) -> pd.DataFrame:
        return self.rows.sample(min(len(self.rows), most), random_state=0)

    @cached_property
    def leading_columns(self) -> list[Hashable]:
        """The columns that matter most, but for texts and ids, whose values would give rows away."""
        hidden = {*self.model.distributions.incomplete, *getattr(self.model.preparer, "text_columns_", ())}
        return [name for name, share in self.importance.items() if share and name not in hidden][
            :_TRIED_COLUMNS
        ]

    @property
    def segment_metric(self) -> str:
        return "cost" if self.evaluation.costs else "mae" if self.kind == "regression" else "accuracy"

    @cached_property
    def segmentings(self) -> list[Segmenting]:
        if self.kind == "clustering":
            return []
        if self.by is not None:
            return [self._segmenting(each, len(self.rows)) for each in self.by]
        found: list[Segmenting] = []
        for column in (self.rows[name] for name in self.leading_columns):
            is_usable = typed(column)[0] != "label" or column.astype(TEXT).nunique() * SEGMENT_ROWS <= len(
                column
            )
            if (
                len(found) < _SEGMENTINGS
                and is_usable
                and len((own := self._segmenting(column, _SEGMENTS)).table) > 1
            ):
                found.append(own)
        return found

    def _segmenting(self, column: pd.Series, most: int) -> Segmenting:
        segments = Segments.of([column], few_codes=_SEGMENTS if self.by is None else None)
        evaluation, metric = self.evaluation.segmented(segments), self.segment_metric
        table, positions = evaluation.segment_intervals(metric), segments.positions()
        if self.kind != "multiclass":
            table["actual"] = [self.mean(self.actual, at) for at in positions]
        if self.expected is not None:
            table["expected"] = [self.mean(self.expected, at) for at in positions]
        if self.kind == "binary" and evaluation.segments is not None:
            table["recall"] = evaluation.segments["recall"].where(table["actual"] > 0)
        low, high = self.evaluation.intervals[metric]
        table["is_weak"] = table["high"] < low if self.evaluation.maximize[metric] else table["low"] > high
        sizes = table["rows"]
        shown = table[(sizes >= SEGMENT_ROWS) & (sizes.rank(method="first", ascending=False) <= most)]
        return Segmenting(str(column.name), shown, int(sizes.sum() - shown["rows"].sum()))

    @cached_property
    def drivers(self) -> list[Driver]:
        found: list[Driver] = []
        for name in self.leading_columns:
            if len(found) < _DRIVERS and (driver := self._driver(name)) and len(driver.table) > 1:
                found.append(driver)
        return found

    def _driver(self, name: Hashable) -> Driver | None:
        try:
            effect = self.model.effects(name, self.rows)
        except InputError:  # It is free text, or empty in these rows.
            return None
        table = effect.to_frame()
        if effect.ordered and table["value"].count() > _VALUES:
            table = table.dropna(subset="value")
            at = np.searchsorted(table["rows"].cumsum() / table["rows"].sum(), [0.05, 0.25, 0.5, 0.75, 0.95])
            # Where one value fills most rows, the steps are spread over the values.
            steps = np.linspace(0, len(table) - 2, 5).astype(int)
            table = table.iloc[np.unique(at if len(set(at)) > 3 else steps)]
        else:
            table = table[table["rows"] >= LEAST_ROWS].nlargest(_VALUES, "rows").sort_index()
            table = (
                table if effect.ordered else table.sort_values("prediction", ascending=False, kind="stable")
            )
        values = [_spelled(value, self.rows[name]) for value in table["value"]]
        return Driver(name, effect.label, table.assign(value=values))

    def example_groups(self) -> dict[Any, np.ndarray]:
        """The rows with the highest, middle and lowest predictions; or else those of each predicted class."""
        predicted, size = self.evaluation.predicted, max(len(self.rows) // 10, 2 * LEAST_ROWS)
        if self.expected is None:
            sizes = np.bincount(predicted)
            codes = [code for code in np.argsort(-sizes, kind="stable")[:4] if sizes[code] >= LEAST_ROWS]
            return {self.evaluation.labels[code]: np.flatnonzero(predicted == code) for code in codes}
        order, start = np.argsort(-self.expected, kind="stable"), (len(predicted) - size) // 2
        groups = {"Highest": order[:size], "Middle": order[start : start + size], "Lowest": order[-size:]}
        return groups if 3 * size <= len(order) else {}

    def profile(self, at: np.ndarray) -> dict[Hashable, str]:
        """What is typical of these rows in each leading column."""
        return {
            name: _spelled(_typical(self.rows[name].iloc[at]), self.rows[name])
            for name in self.leading_columns[:_PROFILE_COLUMNS]
        }


def _typical(column: pd.Series) -> Any:
    kind, values = typed(column)
    if values.count() < max(LEAST_ROWS, len(values) / 2):
        return MISSING
    if kind in ("number", "date"):
        return values.median()
    counts = values.astype(TEXT).value_counts()
    return counts.index[0] if counts.iloc[0] >= LEAST_ROWS else "(various)"


def _spelled(value: Any, column: pd.Series) -> str:
    """A number is rounded by its column's spread, unless it is one of a few, such as a code."""
    if pd.isna(value):
        return MISSING
    if isinstance(value, pd.Timestamp):
        return str(value.date())
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    kind, numbers = typed(column)
    is_spread = kind == "number" and numbers.nunique() > _SEGMENTS
    spread = numbers.quantile(0.95) - numbers.quantile(0.05) if is_spread else 0
    number = coarse(float(value), spread) if spread else float(value)
    return f"{number:{',' if abs(number) >= 1e4 else ''}.12g}"
