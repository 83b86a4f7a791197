"""Whether a table's last column can be taken for its target when none is named."""

import pandas as pd

from nbkit.data.columns.kinds import as_meant, kind_of
from nbkit.data.columns.summaries import summarize
from nbkit.errors import listing

_KINDS = {"text": "is free text", "id": "only names each row", "date": "holds dates"}
# In a tiny table even real classes seldom repeat.
_FEW_CLASSES = 10


def doubt_about_last(table: pd.DataFrame) -> str:
    """Why the last column is unlikely to be the target; empty if it may well be.

    >>> doubt_about_last(pd.DataFrame({"size": [1, 2, 3], "note": ["torn", None, None]}))
    "The last column, 'note', is mostly empty."
    """
    column = table.iloc[:, -1]
    summary = as_meant(summarize(column))
    if 2 * summary.count < summary.rows:
        why = "is mostly empty"
    elif (kind := kind_of(summary)) in _KINDS:
        why = _KINDS[kind]
    elif kind == "category" and summary.distinct > max(_FEW_CLASSES, summary.count / 2):
        why = "seldom has the same value twice"
    else:
        return ""
    return f"The last column, {listing([column.name])}, {why}."
