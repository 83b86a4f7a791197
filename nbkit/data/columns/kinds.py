"""What a column is: the one rule for row ids and free text, shared by profiles and preparation."""

import re
from collections.abc import Hashable
from typing import Literal

import pandas as pd

from nbkit.data.columns.summaries import ColumnSummary

Kind = Literal["numeric", "boolean", "date", "category", "text", "id", "empty"]

# Fewer rows than this cannot show that a column never repeats.
_ENOUGH_ROWS = 30
_MORE_ROWS_THAN_YEARS = 300
_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|(row|user|customer|client|order|record|u)id|index|idx|#|no|nr|unnamed \d+"
    r"|(row|record|serial|case|customer|account|order|invoice|ticket|sr|s) ?(number|num|no|nr)|row|serial"
)


def kind_of(summary: ColumnSummary) -> Kind:
    """Return ``numeric``, ``boolean``, ``date``, ``category``, ``text``, ``id`` or ``empty``.

    The order of the column's rows plays no part.
    """
    if not summary.count:
        return "empty"
    if summary.value_type == "label":
        return _kind_of_labels(summary)
    if summary.value_type == "number":
        # Prices and years need not repeat either, so only the name can make numbers an id.
        return "id" if _is_named_id(summary) and summary.whole else "numeric"
    return summary.value_type


def is_counter(summary: ColumnSummary) -> bool:
    """Say whether a column counts up without repeats, as a row id does, or a day's number.

    The values cannot tell those two apart. Holes are allowed, so that a split or a fold gets the same answer.
    """
    if summary.count < _ENOUGH_ROWS or summary.distinct < summary.rows or not summary.whole:
        return False
    first, last = summary.tally.values[[0, -1]].tolist()
    if summary.count >= _MORE_ROWS_THAN_YEARS:
        return bool(last - first <= 2 * summary.rows)
    return bool(0 <= first <= 10 and last <= 2 * summary.rows)


def _kind_of_labels(summary: ColumnSummary) -> Kind:
    if _is_named_id(summary):
        return "id"
    singles = summary.singles
    if singles < max(4, summary.distinct / 3):
        return "category"
    words = _mean_words(summary.values)
    if words >= 5:
        return "text"
    # The share of rows whose value occurs once estimates how often a new row brings an unseen one.
    unseen = singles / summary.count
    if (singles >= _ENOUGH_ROWS and unseen >= 0.9) or (singles >= 100 and unseen > 0.5):
        return "text" if words >= 1.5 else "id"
    return "category"


def _is_named_id(summary: ColumnSummary) -> bool:
    needed = 0.5 if summary.distinct >= _ENOUGH_ROWS else 0.9
    varied = summary.distinct >= 3 and summary.distinct > needed * summary.count
    return varied and bool(_ID_NAME.fullmatch(name_words(summary.name)))


def name_words(name: Hashable) -> str:
    """A column's name as lower-case words: ``PatientID`` and ``patient_id`` both give ``patient id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def _mean_words(values: pd.Index) -> float:
    return float(values.astype("str").str.strip().str.count(" ").to_numpy().mean()) + 1
