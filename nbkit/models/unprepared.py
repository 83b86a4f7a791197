"""Rows for a learner that gets the frame as it is, with no preparer."""

from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT, dtype_named, with_usual_text
from nbkit.data.columns.arrivals import empty_note, is_strangely_empty
from nbkit.data.columns.distributions import Bins, Categories, Distributions
from nbkit.data.columns.spellings import gap_words_among
from nbkit.data.columns.values import as_dates, as_labels, as_numbers, label_of, typed
from nbkit.data.columns.vocabulary import Vocabulary
from nbkit.errors import warn
from nbkit.learners.fitted import Fitted
from nbkit.models.inputs import feature_columns


def as_in_training(
    rows: pd.DataFrame,
    schema: dict[Any, str],
    fitted: Fitted,
    quiet: bool,
    distributions: Distributions | None = None,
) -> pd.DataFrame:
    """The model's columns in their training order and types. Unless `quiet`, warn of unseen and empty ones."""
    rows = _with_training_types(feature_columns(rows, list(schema)), schema).copy(deep=False)
    empty = []
    for position, known in enumerate(distributions.columns if distributions else ()):
        column = rows.iloc[:, position]
        conformed = (
            _as_categories(column, known) if isinstance(known, Categories) else _as_bins(column, known)
        )
        if conformed is not column:
            rows.isetitem(position, conformed.array)
        seen = known.missing + round(sum(known.counts))
        if not quiet and is_strangely_empty(len(rows), known.missing, seen) and conformed.isna().all():
            empty.append(known.name)
    notes = [empty_note(empty)] if empty else []
    if not quiet and (unseen := fitted.unseen(rows)):
        notes.append(f"Categories unseen in training are all treated as unknown: {'; '.join(unseen[:10])}.")
    if notes:
        warn(" ".join(notes))
    return rows


def _with_training_types(rows: pd.DataFrame, schema: dict[Any, str]) -> pd.DataFrame:
    """A lone row arrives as objects, in which a gap has no type; give such columns the type that they had."""
    if not any(dtype == np.dtype(object) for dtype in rows.dtypes) and len(rows) > 1:
        return rows
    rows = rows.infer_objects()
    for position, dtype in enumerate(schema.values()):
        if rows.iloc[:, position].isna().all():
            kind = dtype if dtype in ("str", "object") or dtype.startswith("datetime") else None
            kind = kind or ("object" if dtype in ("category", "string") else "float64")
            rows.isetitem(position, pd.Series(np.nan, rows.index).astype(dtype_named(kind)).array)
    return rows


def _as_bins(column: pd.Series, known: Bins) -> pd.Series:
    """Read text as the numbers or dates that training had, and bring times to its zone."""
    if known.kind == "number" and column.dtype.kind == "O" and typed(column)[0] == "label":
        return pd.Series(as_numbers(column))
    if not known.dtype.startswith("datetime64") or str(column.dtype) == known.dtype:
        return column
    zone = getattr(pd.api.types.pandas_dtype(known.dtype), "tz", None)
    if zone and isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_convert(zone)
    times = pd.Series(as_dates(column, zone and str(zone), zoneless=zone is None))
    times = times.dt.tz_localize(zone, ambiguous=np.ones(len(times), bool), nonexistent="shift_forward")
    return times.astype(known.dtype)


def _as_categories(column: pd.Series, known: Categories) -> pd.Series:
    """Spell categories as training did. Where it had ``NA`` and no gaps, a gap is what a reader made of that."""
    if not known.complete or not known.values:
        return column
    value_of = {label_of(value): value for value in known.values}
    positions, found = as_labels(column)
    labels, words = Vocabulary(value_of).respelt(found, column), gap_words_among(value_of)
    gap = words[0] if len(words) == 1 and not known.missing else None
    was_text = isinstance(known.values[0], str)
    is_text = (
        pd.api.types.infer_dtype(column.cat.categories if column.dtype == "category" else column) == "string"
    )
    mixed = len({isinstance(value, str) for value in known.values}) > 1
    if labels == found and (mixed or is_text == was_text) and not (gap and (positions < 0).any()):
        return column
    values = [np.nan if label is None else value_of.get(label, label) for label in (*labels, gap)]
    cells = pd.Series(np.fromiter(values, object)[positions])
    if column.dtype == "category" or known.dtype == "category":
        return cells.infer_objects().astype("category")
    return with_usual_text(cells.astype(TEXT)) if was_text and not mixed else cells.infer_objects()
