"""Feeds encoded rows straight to an nbkit model's booster.

For one row, building a raw frame and preparing it takes several times as long as all the rest. A preparer
works column by column, so each category is prepared once, and numbers need only the preparer's arithmetic.
"""

from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.levels.columns import CategoryColumn, Column
from nbkit.data.levels.encoding import Unknowns
from nbkit.models.model import Model
from nbkit.preparation.encoders.base import Surprises
from nbkit.preparation.plan import ColumnPlan, Plan

_EXACT = ("float64", "int64", "int32", "Float64", "Int64")  # Decoding never changes their floats.


def plan_of_booster(model: Model) -> Plan | None:
    """Return the model's preparation if it feeds a booster, and never looks across columns."""
    plan = getattr(model.preparer, "plan_", None)
    return plan if model.fitted.array_outputs and plan is not None and plan.imputer is None else None


class Shortcut:
    """Turns the encoded values of `columns` into the floats that `plan` would give a booster."""

    def __init__(self, columns: list[Column], plan: Plan) -> None:
        self.plan = plan
        positions = {column.name: position for position, column in enumerate(columns)}
        self._steps = [(positions[step.name], columns[positions[step.name]], step) for step in plan.used]
        self._tables: dict[int, np.ndarray] = {}

    def prepared(self, values: np.ndarray, unknown: Unknowns) -> np.ndarray:
        """Return a row per encoded row and a column per prepared feature."""
        features: list[np.ndarray] = []
        for position, column, step in self._steps:
            floats = values[position]
            if isinstance(column, CategoryColumn) and position in unknown:
                features.extend(_prepared(step, column.decode(floats, unknown[position])))
            elif isinstance(column, CategoryColumn):
                if position not in self._tables:
                    self._tables[position] = _prepared(step, column.decode(np.arange(column.unknown)))
                features.extend(self._tables[position].take(floats.astype(np.intp), axis=1))
            elif column.bins.dtype in _EXACT and len(step.numbers) == 1 and not step.indicator:
                number, floats = step.numbers[0], np.where(np.isinf(floats), np.nan, floats)
                features.append(number.finished(number.filled(number.fenced(floats))))
            else:
                features.extend(_prepared(step, column.decode(floats)))
        return np.array(features, dtype=np.float32).T


def _prepared(step: ColumnPlan, raw: Any) -> np.ndarray:
    """Prepare one raw column through pandas, as the preparer does. Return a row per feature."""
    outputs = step.filled(pd.Series(raw, dtype=raw.dtype, name=step.name), Surprises())
    outputs[: len(step.numbers)] = [n.finished(x) for n, x in zip(step.numbers, outputs, strict=False)]
    floats = [np.where(x.codes < 0, np.nan, x.codes) if isinstance(x, pd.Categorical) else x for x in outputs]
    return np.array(floats, dtype=np.float32)
