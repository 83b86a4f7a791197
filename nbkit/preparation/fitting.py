"""Fits a plan from column summaries. Only a user's imputer and MDLP look at rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from nbkit.data.columns.kinds import as_meant, is_counter, is_saved_index, kind_of
from nbkit.data.columns.spellings import is_gap_word
from nbkit.data.columns.summaries import ColumnSummary, Tally, summarize
from nbkit.errors import InputError, counted, listing, unknown
from nbkit.preparation.encoders.base import Surprises
from nbkit.preparation.encoders.binning import mdlp_cuts
from nbkit.preparation.encoders.categories import CategoryEncoder
from nbkit.preparation.encoders.dates import DateEncoder
from nbkit.preparation.encoders.numbers import NumberEncoder
from nbkit.preparation.plan import ColumnPlan, Plan
from nbkit.preparation.settings import Settings

ROW_ID, FREE_TEXT = "row id", "free text"
_ENCODERS: dict[str, Any] = {"label": CategoryEncoder, "date": DateEncoder}
_MOST_MDLP_CLASSES = 200


def fit_plan(summaries: Iterable[ColumnSummary], settings: Settings, rows: pd.DataFrame, y: Any) -> Plan:
    """Plan every summarized column. `rows` and their targets `y` are the table, or a sample of it."""
    for name in settings.keep:
        if name not in rows.columns:
            raise unknown("column to keep", name, rows.columns)
    classes = _class_codes(y, len(rows)) if settings.discretize == "mdlp" else None
    columns, total = [], 0
    for summary in summaries:
        columns.append(_plan_column(summary, settings, rows.columns))
        total = summary.rows
    plan = Plan(columns, total)
    if not plan.used:
        reasons = [f"{listing([column.name])} ({column.dropped})" for column in columns]
        raise InputError(
            f"No column is left to learn from in {counted(total, 'sample row')}: {', '.join(reasons[:8])}"
            f"{', …' * (len(reasons) > 8)}. Add data, or name columns to use in Preparer(keep=...)."
        )
    if settings.imputer is not None:
        _fit_imputer(plan, settings, rows)
    if classes is not None:
        outputs = plan.filled(rows, Surprises())
        for position, column, steps in plan.number_outputs:
            if column.kind != "boolean":
                steps.cuts = mdlp_cuts(outputs[position], classes)
    return plan


def leaves_missing(rows: pd.DataFrame, parts: Sequence[np.ndarray], settings: Settings) -> bool:
    """Say whether a plan fitted on any of these `parts` of the rows has a categorical that some of them lack."""
    for _, column in rows.items() if settings.encode == "native" else ():
        if column.dtype.kind in "biufmM":
            continue
        whole = summarize(column)
        if whole.count < whole.rows or whole.distinct > settings.max_categories:
            summaries = (summarize(column.iloc[part]) for part in parts)
            if any(_plan_column(each, settings, rows.columns).leaves_missing for each in summaries):
                return True
    return False


def uninformative(summary: ColumnSummary, *, gaps_tell: bool) -> str | None:
    """Say why a column tells no two rows apart, if so. Gaps tell rows apart until they are filled."""
    if not summary.count:
        return "empty"
    if summary.distinct > 1:
        return None
    if summary.count == summary.rows:
        return "constant"
    return None if gaps_tell else "constant apart from gaps"


def _plan_column(given: ColumnSummary, settings: Settings, names: pd.Index) -> ColumnPlan:
    summary, kept = as_meant(given), given.name in settings.keep
    kind = "id" if is_saved_index(summary, names) else kind_of(summary)
    column = ColumnPlan(summary.name, kind, gaps=summary.rows - summary.count, zone=summary.zone)
    if kind in ("id", "text") and not kept:
        column.dropped = ROW_ID if kind == "id" else FREE_TEXT
        return column
    column.estimated = not summary.exact
    column.indicator = settings.indicators and 0 < column.gaps < summary.rows
    if not kept or kind == "empty":
        column.dropped = uninformative(summary, gaps_tell=settings.impute is None)
    if column.dropped:
        # A box that is ticked or blank says everything through its gaps, which filling would erase.
        column.indicator = 0 < column.gaps < summary.rows and not is_gap_word(str(summary.values[0]))
        return column
    encoder = column.encoder = _ENCODERS.get(summary.value_type, NumberEncoder).fit(summary, settings)
    if summary is not given:
        encoder.from_text = True
    column.counter = not kept and is_counter(summary)
    return column


def _fit_imputer(plan: Plan, settings: Settings, rows: pd.DataFrame) -> None:
    """Fit the user's imputer on all numeric features together, then their bins or scales on its output."""
    waiting = [steps for _, _, steps in plan.number_outputs if steps.fill is None]
    if not waiting:
        return
    matrix = plan.imputer_input(plan.filled(rows, Surprises()))
    plan.imputer = clone(settings.imputer, safe=False)
    imputed = np.asarray(plan.imputer.fit_transform(matrix), dtype=float)
    if imputed.shape != matrix.shape:
        raise InputError(
            f"The imputer turned {counted(matrix.shape[1], 'column')} into {imputed.shape[1]}, but must only "
            "fill gaps. For gap indicators, use Preparer(indicators=True)."
        )
    for steps, values in zip(waiting, imputed.T, strict=True):
        steps.fit_finish(Tally.of(values), settings)


def _class_codes(y: Any, rows: int) -> np.ndarray:
    if y is None or np.shape(y := np.asarray(y)) not in ((rows,), (rows, 1)):
        raise InputError("discretize='mdlp' needs each row's class: call fit(X, y).")
    target = pd.Series(y.ravel())
    summary = summarize(target)
    fractional = summary.value_type == "number" and not summary.whole and summary.distinct > 2
    if fractional or not 0 < summary.distinct <= _MOST_MDLP_CLASSES:
        raise InputError(
            f"discretize='mdlp' needs a target of at most {_MOST_MDLP_CLASSES} classes, and this one has "
            f"{counted(summary.distinct, 'value')}. For a continuous target, use 'quantile' or 'width'."
        )
    return pd.factorize(target)[0]
