"""Puts a model's predictions for a table, in memory or lazy, beside all that scoring them needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nbkit.data.frames import as_rows, is_lazy, require_column, require_frame
from nbkit.data.lazy.passes import header
from nbkit.data.splitting.holdout import Holdout, lazy_structure, settle_holdout
from nbkit.errors import InputError
from nbkit.learners.fitted import Fitted
from nbkit.learners.predictions import Predictions, Rows
from nbkit.models.evaluation.dependence import Dependence
from nbkit.models.evaluation.lazy import Scoring, lazy_predictions
from nbkit.models.evaluation.segments import Segments, columns_for, names_in
from nbkit.models.inputs import feature_columns, labelled
from nbkit.models.training_span import TrainingSpan
from nbkit.preparation.preparer import Preparer


class Scored(NamedTuple):
    """The rows that have a target. `notes` say where they are less new than future rows will be."""

    predictions: Predictions
    dependence: Dependence
    segments: Segments | None
    notes: list[str]


@dataclass(frozen=True)
class TableScorer:
    """The parts of a model that score a table."""

    fitted: Fitted
    preparer: Preparer | None
    prepare: Callable[[pd.DataFrame], pd.DataFrame]
    features: list[Any]
    span: TrainingSpan

    def __call__(
        self, data: Any, weight: Any = None, by: Any = None, time: Any = None, groups: Any = None
    ) -> Scored:
        if is_lazy(data):
            return self._lazily(data, weight, by, time, groups)
        data = require_frame(as_rows(data) if isinstance(data, pd.Series | dict) else data)
        target, columns = self.fitted.problem.target, [] if by is None else columns_for(by, data)
        held = labelled(data, self.fitted.problem, weight)
        kept = np.arange(len(data)) if len(held.y) == len(data) else np.flatnonzero(data[target].notna())
        holdout = settle_holdout(data, target, time, groups, kinds=()).take(kept)
        raw = feature_columns(held.X, self.features) if self.preparer is None else held.X
        rows, keys = (
            Rows(self.prepare(held.X), held.y, raw, self.preparer, held.weights),
            self.span.keys_of(held.X),
        )
        segments = Segments.of([each.iloc[kept] for each in columns], self.span.groups) if columns else None
        dependence = Dependence.of(holdout, keys)
        return Scored(Predictions(self.fitted, rows), dependence, segments, self.span.notes(keys))

    def _lazily(self, data: Any, weight: Any, by: Any, time: Any, groups: Any) -> Scored:
        if (names := [] if by is None else names_in(by, header(data).columns)) is None:
            raise InputError("On a lazy table, by must be the name of a column, or a list of names.")
        for name in names:
            require_column(header(data), name, "by column")
        structure = lazy_structure(data, self.fitted.problem.target, time, groups)
        stated = replace(TrainingSpan(), time=structure.time, groups=structure.groups)
        scoring = Scoring(self.fitted, self.prepare, partial(_keys, self.span, stated, names), weight)
        predictions, keys = lazy_predictions(scoring, self.features, data)
        holdout = Holdout(structure, keys.pop("stated time", None), keys.pop("stated groups", None))
        columns = [
            pd.Series(keys.pop(f"by {at}"), name=name).infer_objects() for at, name in enumerate(names)
        ]
        segments = Segments.of(columns, self.span.groups) if columns else None
        return Scored(predictions, Dependence.of(holdout, keys), segments, self.span.notes(keys))


def _keys(
    span: TrainingSpan, stated: TrainingSpan, by: list[Any], rows: pd.DataFrame
) -> dict[str, np.ndarray]:
    keys = span.keys_of(rows) | {f"stated {kind}": each for kind, each in stated.keys_of(rows).items()}
    return keys | {f"by {at}": rows[name].to_numpy() for at, name in enumerate(by)}
