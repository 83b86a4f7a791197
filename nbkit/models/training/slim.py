"""Prepares a fold in little memory, for learners that round features to 32 bits anyway."""

import numpy as np
import pandas as pd

from nbkit.learners.arrays import in_32_bits
from nbkit.learners.base import FitData
from nbkit.learners.predictions import Rows
from nbkit.models.training.auto_rounds import HELD_OUT
from nbkit.models.training.recipe import Recipe
from nbkit.preparation.supervision import RowKeys

# Smaller parts would stay in the allocator's heap once they are freed.
_CELLS_AT_ONCE = 9_000_000


def slim_fold(
    recipe: Recipe,
    X: pd.DataFrame,
    y: np.ndarray,
    weights: np.ndarray | None,
    split: tuple[np.ndarray, np.ndarray | None],
    keys: RowKeys | None = None,
) -> FitData:
    """The fold without its raw rows, which are never all in memory beside the prepared ones."""
    train, test = split
    keys = keys.take(train) if keys else RowKeys.apart(len(train))
    preparer = recipe.fitted_preparer(
        X.iloc[train], y[train], None if weights is None else weights[train], keys
    )
    step = max(_CELLS_AT_ONCE // X.shape[1], 1)

    def rows(positions: np.ndarray, keys: RowKeys | None) -> Rows:
        parts = [slice(start, start + step) for start in range(0, len(positions), step)]
        each = (
            preparer.transform_quietly(X.iloc[positions[part]], keys and keys.take(part)) for part in parts
        )
        prepared = pd.concat(map(in_32_bits, each))
        return Rows(prepared, y[positions], None, preparer, None if weights is None else weights[positions])

    return FitData(rows(train, keys), {} if test is None else {HELD_OUT: rows(test, None)})
