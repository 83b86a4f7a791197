"""What new rows must meet for a model: the rules that its summaries of the training columns imply."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nbkit.data.columns.arrivals import is_strangely_empty
from nbkit.data.columns.blocks import map_columns
from nbkit.data.columns.distributions import Bins, Categories, Distributions
from nbkit.data.columns.shifts import (
    FALSE_ALARMS,
    Share,
    category_keys,
    judged,
    numbers_of,
    trained_counts,
    training_rows,
)
from nbkit.data.columns.values import gaps_in
from nbkit.data.frames import column_names
from nbkit.data.schema.rules import Violation
from nbkit.errors import listing

# If even the rarest category is so common, training has most likely seen them all.
_CLOSED_ROWS, _CLOSED_SHARE = 20, 0.01


def training_violations(known: Distributions, rows: pd.DataFrame) -> list[Violation]:
    """Check those of the model's columns that `rows` has."""
    trained, found = training_rows(known), []
    has_numbers = map_columns(
        rows, lambda *_: False, lambda _, block: (~np.isnan(block).all(axis=1)).tolist()
    )
    is_numeric = dict(zip(column_names(rows), has_numbers, strict=True))
    for each in (each for each in known.columns if each.name in is_numeric):
        if is_numeric[each.name] and isinstance(each, Bins) and each.kind == "number":
            continue
        column = rows[each.name]
        gaps = gaps_in(column)
        old_gaps = each.missing if isinstance(each, Bins) else trained_counts(each)[None]
        if gaps.all() and is_strangely_empty(len(rows), old_gaps, trained):
            found.append(Violation(each.name, "is empty in every row, though training had values"))
        for problem, broken in _checks(each, column, gaps, FALSE_ALARMS / len(known.columns)):
            found += Violation.of(column, problem, broken)
    return found


def _checks(
    known: Bins | Categories, column: pd.Series, gaps: np.ndarray, chance: float
) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(known, Bins):
        yield f"is not a {known.kind}", np.isnan(numbers_of(known, column)) & ~gaps
    elif known.complete and known.values:
        then, (positions, labels, keys) = trained_counts(known), category_keys(known, column)
        new = np.array([key not in then for key in keys])[positions]
        counts = [count for key, count in then.items() if key is not None]
        is_closed = min(counts, default=0) >= max(_CLOSED_ROWS, _CLOSED_SHARE * sum(counts))
        share = Share("new", new.sum(), np.sum(~gaps), 0, sum(counts), counts.count(1))
        if is_closed or judged([share], chance).drifted:
            met = [labels[position] for position in pd.unique(positions[new])]
            yield f"has categories that training never saw ({listing(met, 5)})", new
