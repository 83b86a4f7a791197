"""Finds the parts of a fitted estimator that keep training rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nbkit.learners.inspection import parts
from nbkit.learners.registry import is_library_object
from nbkit.learners.sklearn.private import ROW_ATTRIBUTES

_ROW_HOLDERS = ("KDTree", "BallTree", "Nystroem", "AffinityPropagation")


def row_holder(whole: Any, rows: int, with_code: Sequence[Any] = ()) -> str | None:
    """Name a part of `whole` that keeps some of its `rows` training rows, if there is one.

    `with_code` is all that is stored along with its functions and classes.
    """
    for part in parts([whole, [each for each in with_code if hasattr(type(each), "predict")]]):
        kind, attributes = type(part), getattr(part, "__dict__", {})
        if kind.__name__ in _ROW_HOLDERS or any(np.size(attributes.get(name, ())) for name in ROW_ATTRIBUTES):
            return kind.__name__
        is_known = is_library_object(part) or kind.__module__.startswith("nbkit.")
        foreign = hasattr(part, "fit") and not is_known
        if foreign and any(_is_table(inner, rows) for inner in parts(attributes)):
            return kind.__name__
    own = {id(part): part for part in parts(whole)}
    if any(id(part) not in own and (_is_table(part, rows) or _height(part) > rows) for part in with_code):
        return "code uses a variable that"
    return None


def _is_table(value: Any, rows: int) -> bool:
    if isinstance(value, list):
        return len(value) == rows and isinstance(value[0], list | tuple | dict | np.ndarray)
    return isinstance(value, pd.DataFrame) or _height(value) == rows


def _height(value: Any) -> int:
    shape = None if isinstance(value, type) else getattr(value, "shape", None)
    return shape[0] if isinstance(shape, tuple) and len(shape) == 2 else 0
