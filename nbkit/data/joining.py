"""Makes one table of features and a target that were given side by side, as scikit-learn takes them."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.frames import as_pandas, as_series, is_lazy, numbered, require_frame
from nbkit.errors import InputError, counted, listing, warn

_UNNAMED = "target"


def with_target_column(data: Any, target: Any) -> tuple[Any, Hashable]:
    """Return a table and the name of its target. `target` is a name already, or a value for each row.

    A column that has the target's name or its very values is the target, and so never a feature.

    >>> table, name = with_target_column(np.eye(2), ["a", "b"])
    >>> list(table), name
    (['x0', 'x1', 'target'], 'target')
    """
    data = numbered(data) if isinstance(data, np.ndarray) else as_pandas(data)
    if isinstance(target, tuple) or not pd.api.types.is_list_like(target):
        return data, target
    if is_lazy(data):
        raise InputError("On a lazy table, the target must be the name of a column.")
    has_labels = isinstance(target, pd.Series | pd.DataFrame)
    values = _lined_up(_one_column(target, require_frame(data)), data.index, has_labels)
    name = values.name
    if name is None or name == "":
        name = next((each for each, column in data.items() if _are_equal(column, values)), None)
        if name is not None:
            warn(
                f"The column {listing([name])} has the target's very values, so it is the target and no feature."
            )
    if name is None:
        name = _UNNAMED
        while name in data.columns:
            name += "_"
    table = data.copy(deep=False)
    table[name] = values.array
    return table, name


def _one_column(target: Any, data: pd.DataFrame) -> pd.Series:
    target = as_pandas(target)
    if isinstance(target, list) and len(target) != len(data) and all(each in list(data) for each in target):
        raise InputError(f"The target must be the name of one column, not a list of {listing(target)}.")
    if isinstance(target, pd.DataFrame) and target.shape[1] == 1:
        return target.iloc[:, 0]
    if isinstance(target, np.ndarray) and target.shape[1:] == (1,):
        target = target[:, 0]
    if isinstance(target, set | frozenset | dict) or len(getattr(target, "shape", ())) > 1:
        raise InputError("The target must be the name of one column, or one value for each row.")
    return as_series(target)


def _lined_up(values: pd.Series, index: pd.Index, has_labels: bool) -> pd.Series:
    """Match rows by their labels if both sides have some, and otherwise by position."""
    if values.index.equals(index):
        return values
    if has_labels and values.index.is_unique and index.isin(values.index).all():
        if len(values) == len(index):
            warn(
                "The target's index is in another order than the table's, so their rows were matched by it. "
                "To match them by position, pass target.to_numpy()."
            )
        return values.reindex(index)
    if len(values) != len(index):
        raise InputError(
            f"The target has {counted(len(values), 'value')}, but the table has {counted(len(index), 'row')}."
        )
    if not any(each.equals(pd.RangeIndex(len(index))) for each in (index, values.index)):
        raise InputError(
            "The target and the table have different indexes, so their rows may not belong together. "
            "To match them by position, pass target.to_numpy()."
        )
    return values


def _are_equal(column: pd.Series, values: pd.Series) -> bool:
    def cells(part: pd.Series) -> np.ndarray:
        return part.astype(object).where(part.notna(), None).to_numpy()

    return all(np.array_equal(cells(column.iloc[:rows]), cells(values.iloc[:rows])) for rows in (50, None))
