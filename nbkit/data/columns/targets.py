"""The column that a model predicts."""

from collections.abc import Hashable
from typing import Literal

import pandas as pd

from nbkit.data.columns.spellings import quantities
from nbkit.data.columns.summaries import ColumnSummary, summarize
from nbkit.data.frames import require_column, require_frame
from nbkit.errors import InputError, counted, listing, warn

Task = Literal["classification", "regression"]

_MOST_NUMBERED_CLASSES = 100


def infer_task(target: pd.Series) -> Task:
    """Return classification for text, booleans, two values, or up to 10 whole numbers; else regression.

    Text that is all numbers is regression if it has over 100 of them, or over 10 with fractions.

    >>> infer_task(pd.Series([1, 2, 3])), infer_task(pd.Series([1.5, 2, 3]))
    ('classification', 'regression')
    """
    is_text = pd.api.types.infer_dtype(target) == "string"
    if is_text and quantities(pd.Index(target.iloc[:5].dropna())) is None:
        return "classification"
    return task_of(summarize(target))


def task_of(target: ColumnSummary) -> Task:
    """Apply the rule of `infer_task` to a summarized column."""
    if (numbers := target.as_numbers) is not None and quantities(target.values) is not None:
        many = numbers.distinct > (_MOST_NUMBERED_CLASSES if numbers.whole else 10)
        return "regression" if many else "classification"
    few_values = target.distinct <= (10 if target.whole else 2)
    return "classification" if few_values or target.value_type == "label" else "regression"


def labelled_rows(data: pd.DataFrame, target: Hashable) -> pd.DataFrame:
    """Return the rows that have a target, and warn of the others. A constant target is an error."""
    labels = require_column(require_frame(data), target, "target").dropna()
    if labels.empty:
        raise InputError(f"The target {listing([target])} is empty in every row. Choose another column.")
    if (labels == labels.iloc[0]).all():
        raise InputError(
            f"The target {listing([target])} is constant: every row has {listing(labels.iloc[:1])}, "
            "so there is nothing to learn. Choose another column, or add rows with other values."
        )
    return without_unlabelled(data, target)


def without_unlabelled(data: pd.DataFrame, target: Hashable) -> pd.DataFrame:
    """Leave out the rows that have no target, and count them in a warning."""
    unlabelled = data[target].isna().to_numpy()
    warn_of_unlabelled(int(unlabelled.sum()), target)
    return data[~unlabelled] if unlabelled.any() else data


def warn_of_unlabelled(rows: int, target: Hashable) -> None:
    if rows:
        warn(f"Left out {counted(rows, 'row')} with no value in the target {listing([target])}.")
