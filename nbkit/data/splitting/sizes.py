"""How many rows and groups a split holds out, in memory and on lazy tables alike."""

import math
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from nbkit.errors import InputError, is_whole, listing, warn


def warn_of_rare_classes(part: str, absent: pd.Index) -> None:
    if len(absent):
        warn(f"Some classes are too rare to split: the {part} rows have no {listing(absent)}.")


def require_training_rows(size: int, rows: int, classes: int) -> None:
    if size > rows - classes:
        raise InputError(
            f"Holding out {size:,} of {rows:,} rows leaves too few to train on all {classes:,} "
            "classes. Lower test_size, or split without a target."
        )


def count_test_rows(test_size: Any, rows: int) -> int:
    if is_whole(test_size):
        size = int(test_size)
    elif isinstance(test_size, Real) and 0 < float(test_size) < 1:
        size = math.ceil(round(float(test_size) * rows, 9))
    else:
        raise InputError(
            f"test_size must be a share between 0 and 1, or a number of rows, not {test_size!r}."
        )
    if not 0 < size < rows:
        raise InputError(f"test_size={test_size} holds out {size:,} of {rows:,} rows. Both parts need a row.")
    return size


def count_held_groups(sizes: np.ndarray, size: int) -> int:
    """Count the first groups that come nearest to `size` rows, and leave each part a group."""
    if len(sizes) < 2:
        raise InputError("All rows are in one group, so none can be held out. Use finer groups, or none.")
    return 1 + int(np.abs(np.cumsum(sizes)[:-1] - size).argmin())
