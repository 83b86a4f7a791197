"""Prepared frames as the arrays of floats that boosters take."""

from typing import Any

import numpy as np
import pandas as pd

from nbkit.data.reading.quoting import discreet_listing
from nbkit.errors import InputError, listing
from nbkit.plain import plain_label

_MANY_COLUMNS = 50


def feature_array(
    prepared: pd.DataFrame, categories: dict[int, list[Any]] | None = None, dtype: Any = np.float32
) -> np.ndarray:
    """The frame as floats, with categories as their codes, by default those of its own dtypes.

    A booster gets positions in place of names, and codes in place of categories, because it refuses some
    names, and takes an unseen category for a known one.
    """
    if not categories and (prepared.dtypes == dtype).all():
        return np.asfortranarray(prepared.to_numpy())  # Often the frame's own memory, and then read-only.
    array, left = np.empty(prepared.shape, dtype=dtype, order="F"), np.arange(prepared.shape[1])
    if (
        not categories and prepared.shape[1] > _MANY_COLUMNS
    ):  # Taking out each column would be most of the work.
        plain = np.array([isinstance(each, np.dtype) and each.kind in "biuf" for each in prepared.dtypes])
        if plain.all():
            return np.asfortranarray(prepared.to_numpy(dtype=dtype))
        array[:, plain], left = prepared.iloc[:, plain].to_numpy(dtype=dtype), left[~plain]
        prepared = prepared.iloc[:, left]
    for position, (name, column) in zip(left.tolist(), prepared.items(), strict=True):
        if categories and position in categories:
            codes = category_codes(column, categories[position])
        elif isinstance(column.dtype, pd.CategoricalDtype) and categories is None:
            codes = column.array.codes
        elif column.dtype.kind in "biuf" or column.isna().all():
            array[:, position] = column.to_numpy(dtype=dtype, na_value=np.nan)
            continue
        else:
            raise InputError(
                f"A booster needs numbers or pandas categoricals, but the column {name!r} holds {column.dtype}. "
                "Leave out prepare=, and nbkit will encode it."
            )
        array[:, position] = np.where(codes < 0, np.float32("nan"), codes)
    return array


def in_32_bits(prepared: pd.DataFrame) -> pd.DataFrame:
    """The frame with its floats at half the size."""
    wide = prepared.columns[prepared.dtypes == np.float64]
    return prepared.astype(np.float32 if len(wide) == prepared.shape[1] else dict.fromkeys(wide, np.float32))


def category_codes(column: pd.Series, categories: list[Any]) -> np.ndarray:
    own = column.astype("category").array
    return np.append(pd.Index(categories).get_indexer(_plain(own.categories)), -1)[own.codes]


def _plain(categories: pd.Index) -> list[Any]:
    return [plain_label(value) for value in categories.tolist()]


def categories_of(prepared: pd.DataFrame) -> dict[int, list[Any]]:
    """The categories of each categorical column, by position."""
    dtypes = enumerate(prepared.dtypes)
    return {i: _plain(dtype.categories) for i, dtype in dtypes if isinstance(dtype, pd.CategoricalDtype)}


def unseen_categories(rows: pd.DataFrame, categories: dict[int, list[Any]] | None) -> list[str]:
    """Describe the values in `rows` that are not among the `categories` of their position."""
    found = []
    for position, known in (categories or {}).items():
        column = rows.iloc[:, position]
        if len(new := column[(category_codes(column, known) < 0) & column.notna().to_numpy()].unique()):
            found.append(f"{discreet_listing(new)} in {listing([column.name])}")
    return found


def categories_state(categories: dict[int, list[Any]] | None) -> dict[str, Any]:
    """What a booster's own categories add to its stored state."""
    return {"categories": None if categories is None else list(map(list, categories.items()))}


def stored_categories(state: dict[str, Any]) -> dict[int, list[Any]] | None:
    """Undo `categories_state`."""
    return None if state["categories"] is None else dict(state["categories"])


def both_classes(positive: np.ndarray) -> np.ndarray:
    """A column for each of two classes, from the probabilities of the second."""
    both = np.empty((len(positive), 2), dtype=positive.dtype, order="F")
    both[:, 1] = positive
    np.subtract(1, positive, out=both[:, 0])
    return both
