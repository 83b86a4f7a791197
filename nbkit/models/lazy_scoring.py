"""Scoring a model on a dask frame. Only the truth and the predictions come into memory, so scores are exact."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from nbkit.data.frames import require_column, require_columns, require_frame
from nbkit.data.lazy.passes import header, results
from nbkit.data.lazy.scanning import with_target
from nbkit.data.targets import warn_of_unlabelled
from nbkit.errors import InputError
from nbkit.models.fitted import Fitted
from nbkit.models.inputs import checked_weights, require_weight_column
from nbkit.models.predictions import Predictions, Rows

if TYPE_CHECKING:
    from nbkit.models.model import Model


@dataclass(eq=False)
class _Recorded(Fitted):
    """Repeats what a learner said about rows that are no longer in memory."""

    said: dict[str, np.ndarray]

    def outputs(self, prepared: pd.DataFrame) -> np.ndarray:
        return self.said["outputs"]

    def decisions(self, prepared: pd.DataFrame) -> np.ndarray | None:
        return self.said.get("decisions")

    def margins(self, prepared: pd.DataFrame) -> np.ndarray | None:
        return self.said.get("margins")


def lazy_predictions(model: Model, data: Any, weight: Any) -> Predictions:
    """Predict every row that has the target, in one pass. The rows are numbered by position."""
    if model.task == "clustering":
        require_frame(data)  # Its scores measure the distances between rows.
    require_column(header(data), model.target, "target")
    require_columns(header(data), model.features)
    require_weight_column(header(data), weight)
    known, parts = zip(
        *results(data, partial(_answers, model=model, weight=weight), "Evaluating"), strict=True
    )
    has_target = np.concatenate(known)
    if not has_target.any():
        raise InputError(f"No row has a value in the target {model.target!r}, so there is nothing to score.")
    warn_of_unlabelled(int((~has_target).sum()), model.target)
    filled = list(filter(None, parts))
    said = {key: np.concatenate([part.pop(key) for part in filled]) for key in list(filled[0])}
    blank = pd.DataFrame(
        index=pd.RangeIndex(len(has_target))[slice(None) if has_target.all() else has_target]
    )
    return Predictions(
        _Recorded(model.problem, said), Rows(blank, said["truth"], blank, None, said.get("weights"))
    )


def _answers(part: pd.DataFrame, number: int, model: Model, weight: Any) -> tuple[np.ndarray, dict[str, Any]]:
    has_target, rows = part[model.target].notna().to_numpy(), with_target(part, model.target)
    if not len(rows):
        return has_target, {}
    fitted, prepared = model.fitted, model._prepared(rows, quiet=False)
    said = {
        "truth": model.problem.encode(rows[model.target]),
        "weights": None if weight is None else checked_weights(rows[weight]),
        "outputs": fitted.outputs(prepared),
    }
    if model.task == "classification":
        said |= {"decisions": fitted.decisions(prepared), "margins": fitted.margins(prepared)}
    return has_target, {key: value for key, value in said.items() if value is not None}
