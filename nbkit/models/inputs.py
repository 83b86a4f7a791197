"""Sample weights and validation rows, checked and lined up with their targets."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.columns.targets import without_unlabelled
from nbkit.data.frames import as_rows, column_names, numbered, require_column, require_columns, require_frame
from nbkit.data.splitting.holdout import Holdout
from nbkit.errors import InputError, counted
from nbkit.learners.predictions import Rows
from nbkit.learners.problem import Problem


@dataclass(frozen=True)
class Labelled:
    """Raw rows, their class codes or values, their weights, and their times and groups."""

    X: pd.DataFrame
    y: np.ndarray
    weights: np.ndarray | None = None
    holdout: Holdout = field(default_factory=Holdout)

    def take(self, positions: np.ndarray) -> "Labelled":
        weights = None if self.weights is None else self.weights[positions]
        return Labelled(self.X.iloc[positions], self.y[positions], weights, self.holdout.take(positions))


def names_a_column(sample_weight: Any) -> bool:
    return sample_weight is not None and not pd.api.types.is_list_like(sample_weight)


def weights_of(data: pd.DataFrame, target: Any, sample_weight: Any) -> np.ndarray | None:
    """The weights of the rows that have a target. `sample_weight` is a column's name or an array."""
    if sample_weight is None:
        return None
    if names_a_column(sample_weight):
        refuse_target_as_weight(target, sample_weight)
        sample_weight = require_column(data, sample_weight, "sample_weight column")
    elif isinstance(sample_weight, pd.Series) and _covers(sample_weight.index, data.index):
        sample_weight = sample_weight.reindex(data.index)
    if np.shape(sample_weight) != (len(data),):
        raise InputError(
            f"sample_weight must name a column, or give a number for each of {len(data):,} rows."
        )
    given = pd.Series(sample_weight)
    weights = checked_weights(given if target is None else given[data[target].notna().to_numpy()])
    if not weights.any():
        raise InputError("Every sample weight is 0. Give some rows a weight above 0.")
    return weights


def refuse_target_as_weight(target: Any, sample_weight: Any) -> None:
    if names_a_column(sample_weight) and sample_weight == target:
        raise InputError(f"The target {target!r} cannot also be the sample_weight column.")


def checked_weights(given: pd.Series) -> np.ndarray:
    weights = pd.to_numeric(given, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if bad := int((~np.isfinite(weights) | (weights < 0)).sum()):
        raise InputError(f"A sample weight must be a number, 0 or more, and is not in {counted(bad, 'row')}.")
    return weights


def require_weight_column(columns: pd.DataFrame, sample_weight: Any) -> None:
    """Refuse weights for a lazy table, unless they are one of its `columns`."""
    if names_a_column(sample_weight):
        require_column(columns, sample_weight, "sample_weight column")
    elif sample_weight is not None:
        raise InputError("On a lazy table, sample_weight must be the name of a column.")


def _covers(index: pd.Index, wanted: pd.Index) -> bool:
    return index.is_unique and bool(wanted.isin(index).all())


def labelled(data: Any, problem: Problem, sample_weight: Any = None) -> Labelled:
    """Rows to score a model on. Those with no target are left out, with a warning."""
    data = require_frame(as_rows(data) if isinstance(data, pd.Series | dict) else data)
    if problem.task == "clustering":
        return Labelled(data, np.zeros(len(data)), weights_of(data, None, sample_weight))
    if problem.target not in data.columns:
        raise InputError(f"Scoring needs the true values, but the table has no column {problem.target!r}.")
    if data[problem.target].isna().all():
        raise InputError(
            f"The target {problem.target!r} is empty in every row, so there is nothing to score."
        )
    weights = weights_of(data, problem.target, sample_weight)
    data = without_unlabelled(data, problem.target)
    return Labelled(data.drop(columns=[problem.target]), problem.encode(data[problem.target]), weights)


def require_share(validation: Any) -> float:
    if isinstance(validation, bool) or not isinstance(validation, Real) or not 0 < float(validation) < 1:
        shown = repr(validation) if np.isscalar(validation) else f"a {type(validation).__name__}"
        raise InputError(
            f"validation must be a DataFrame with the target, or a share such as 0.2; not {shown}."
        )
    return float(validation)


def validation_rows(training: Rows, held: Labelled, quiet: bool) -> Rows:
    """Prepare `held` as `training` was. Unseen categories are worth a warning only in the user's own table."""
    preparer = training.preparer
    features = list(training.prepared.columns) if preparer is None else preparer.columns_used_
    X = feature_columns(held.X, features, "The validation table")
    if preparer is None:
        return Rows(X, held.y, X, None, held.weights)
    prepared = preparer.transform_quietly(X) if quiet else preparer.transform(X)
    return Rows(prepared, held.y, held.X, preparer, held.weights)


def rows_for(data: Any, columns: list[Any]) -> pd.DataFrame:
    """Rows to predict for. An array will do if the training table, which had these `columns`, was one."""
    if not isinstance(data, np.ndarray) or columns != [f"x{at}" for at in range(len(columns))]:
        return as_rows(data)
    rows = numbered(np.atleast_2d(data))
    if rows.shape[1] != len(columns):
        raise InputError(
            f"The array has {counted(rows.shape[1], 'column')}, but training had {len(columns):,}."
        )
    return rows


def feature_columns(rows: pd.DataFrame, features: list[Any], what: str = "The table") -> pd.DataFrame:
    """The model's columns, in training's order. A missing one is named."""
    if column_names(rows) == features:
        return rows
    require_columns(rows, features, what)
    return rows.iloc[:, rows.columns.get_indexer(features)]
