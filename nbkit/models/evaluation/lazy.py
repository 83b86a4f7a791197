"""Scoring a model on a dask frame. Only the truth and the predictions come into memory, so scores are exact."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbkit.data.columns.targets import warn_of_unlabelled
from nbkit.data.frames import require_column, require_columns, require_frame
from nbkit.data.lazy.passes import header, results
from nbkit.data.lazy.scanning import with_target
from nbkit.errors import InputError
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Predictions, Rows
from nbkit.metrics.recorded import FittedRecord
from nbkit.models.inputs import checked_weights, require_weight_column


class Scoring(NamedTuple):
    """What each partition needs. ``keys_of(rows)`` gives further arrays to collect."""

    fitted: Fitted
    prepare: Callable[[pd.DataFrame], pd.DataFrame]
    keys_of: Callable[[pd.DataFrame], dict[str, np.ndarray]]
    weight: Any


def lazy_predictions(
    scoring: Scoring, features: list[Any], data: Any
) -> tuple[Predictions, dict[str, np.ndarray]]:
    """Predict every row that has the target, in one pass. The rows are numbered by position."""
    fitted, weight, target = scoring.fitted, scoring.weight, scoring.fitted.problem.target
    if fitted.problem.task == "clustering":
        require_frame(data)  # Its scores measure the distances between rows.
    require_column(header(data), target, "target")
    require_columns(header(data), features)
    require_weight_column(header(data), weight)
    answer = partial(_answers, scoring)
    known, parts = zip(*results(data, answer, "Evaluating"), strict=True)
    has_target = np.concatenate(known)
    if not has_target.any():
        raise InputError(f"No row has a value in the target {target!r}, so there is nothing to score.")
    warn_of_unlabelled(int((~has_target).sum()), target)
    filled = list(filter(None, parts))
    said = {key: np.concatenate([part.pop(key) for part in filled]) for key in list(filled[0])}
    positions = pd.RangeIndex(len(has_target))
    blank = pd.DataFrame(index=positions if has_target.all() else positions[has_target])
    rows = Rows(blank, said["truth"], blank, None, said.get("weights"))
    return Predictions(FittedRecord(fitted.problem, said, fitted.has_probabilities), rows), said


def _answers(scoring: Scoring, part: pd.DataFrame, number: int) -> tuple[np.ndarray, dict[str, Any]]:
    fitted, prepare, keys_of, weight = scoring
    target = fitted.problem.target
    has_target, rows = part[target].notna().to_numpy(), with_target(part, target)
    if not len(rows):
        return has_target, {}
    p = Predictions(fitted, Rows(prepare(rows), fitted.problem.encode(rows[target])))
    said = {
        "truth": p.truth,
        "weights": None if weight is None else checked_weights(rows[weight]),
        "outputs": p.outputs,
        **keys_of(rows),
    }
    if fitted.problem.task == "classification":
        said |= {"decisions": p.predicted, "margins": fitted.margins(p.rows.prepared)}
    return has_target, {key: value for key, value in said.items() if value is not None}
