"""Fits a plan from column summaries. Only text, a user's imputer and MDLP look at rows."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from nbkit.data.columns.collector import collector_paused
from nbkit.data.columns.kinds import (
    as_meant,
    has_sentences,
    holds_text,
    is_counter,
    is_saved_index,
    is_well_known,
    kind_of,
    may_hold_text,
)
from nbkit.data.columns.spellings import is_gap_word
from nbkit.data.columns.summaries import ColumnSummary, Tally, summarize
from nbkit.data.columns.words import LEAST_ROWS
from nbkit.errors import InputError, counted, listing, unknown
from nbkit.preparation.encoders.base import Surprises
from nbkit.preparation.encoders.binning import mdlp_cuts
from nbkit.preparation.encoders.categories import CategoryEncoder
from nbkit.preparation.encoders.dates import DateEncoder
from nbkit.preparation.encoders.numbers import NumberEncoder
from nbkit.preparation.encoders.text.encoder import TextEncoder
from nbkit.preparation.plan import ColumnPlan, Plan
from nbkit.preparation.settings import Settings
from nbkit.preparation.supervision import Supervision

ROW_ID, FREE_TEXT, NO_COMMON_WORDS = "row id", "free text", "no common words"
_ENCODERS: dict[str, Any] = {"label": CategoryEncoder, "date": DateEncoder}
_MOST_MDLP_CLASSES = 200


def fit_plan(
    summaries: Iterable[ColumnSummary], settings: Settings, rows: pd.DataFrame, known: Supervision
) -> Plan:
    """Plan every summarized column. `rows`, and what is `known` of them, are the table, or a sample of it."""
    for name in settings.keep:
        if name not in rows.columns:
            raise unknown("column to keep", name, rows.columns)
    classes = _class_codes(known.y, len(rows)) if settings.discretize == "mdlp" else None
    columns, total = [], 0
    with collector_paused(rows.shape[1]):
        for summary in summaries:
            columns.append(_plan_column(summary, settings, rows, known))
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
        outputs = plan.filled(rows, Surprises(), known.keys_of(len(rows)))
        for position, column, steps in plan.number_outputs:
            if column.kind != "boolean":
                steps.cuts = mdlp_cuts(outputs[position], classes)
    return plan


def differs_from_format_1(
    rows: pd.DataFrame, parts: Sequence[np.ndarray], settings: Settings, spares: bool
) -> bool:
    """Say whether a plan fitted on any of these `parts` of the rows has text or, if `spares`, spare categories."""
    spares = spares and settings.encode == "native"
    for _, column in rows.items() if spares or settings.text else ():
        if column.dtype.kind in "biufmM":
            continue
        whole = summarize(column)
        may_lack = spares and (whole.count < whole.rows or whole.distinct > settings.max_categories)
        if may_lack or (settings.text and may_hold_text(whole)):
            for summary in (summarize(column.iloc[part]) for part in parts):
                if _is_text(as_meant(summary), settings) or (
                    may_lack and _plan_column(summary, settings, rows, Supervision()).leaves_missing
                ):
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


def _plan_column(
    given: ColumnSummary, settings: Settings, rows: pd.DataFrame, known: Supervision
) -> ColumnPlan:
    summary, kept = as_meant(given), given.name in settings.keep
    kind = "id" if is_saved_index(summary, rows.columns) else kind_of(summary)
    column = ColumnPlan(summary.name, kind, gaps=summary.rows - summary.count, zone=summary.zone)
    if _is_text(summary, settings):
        column.encoder = _text_encoder(summary, kind, settings, rows[summary.name], known)
        column.dropped = None if column.encoder else NO_COMMON_WORDS
        column.indicator = bool(column.encoder and settings.indicators and column.gaps)
        return column
    if kind in ("id", "text") and not kept:
        column.dropped = ROW_ID if kind == "id" or settings.text else FREE_TEXT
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


def _is_text(summary: ColumnSummary, settings: Settings) -> bool:
    """Categories that the user named in `keep` stay categories, however untidy."""
    if not settings.text or summary.value_type != "label":
        return False
    return kind_of(summary) == "text" if summary.name in settings.keep else holds_text(summary)


def _text_encoder(
    summary: ColumnSummary, kind: str, settings: Settings, column: pd.Series, known: Supervision
) -> CategoryEncoder | TextEncoder | None:
    has_categories = kind == "category" and summary.counts.max() >= LEAST_ROWS
    if has_categories and (settings.encode is None or is_well_known(summary)):
        return CategoryEncoder.fit(summary, settings, LEAST_ROWS)
    return TextEncoder.fit(column, not has_sentences(summary), known, settings)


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
