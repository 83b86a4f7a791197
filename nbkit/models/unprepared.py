"""Rows for a learner that gets the frame as it is, with no preparer."""

from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import warn
from nbkit.learners.fitted import Fitted
from nbkit.models.inputs import feature_columns


def as_in_training(rows: pd.DataFrame, schema: dict[Any, str], fitted: Fitted, quiet: bool) -> pd.DataFrame:
    """The model's columns in their training order and types. Unless `quiet`, warn of unseen categories."""
    rows = _with_training_types(feature_columns(rows, list(schema)), schema)
    if not quiet and (unseen := fitted.unseen(rows)):
        warn(f"Categories unseen in training are all treated as unknown: {'; '.join(unseen[:10])}.")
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
            rows.isetitem(position, pd.Series(np.nan, rows.index).astype(kind).array)
    return rows
