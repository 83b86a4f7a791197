"""Columns of numbers, taken many at a time. pandas needs longer to hand out a short column than NumPy to sort it.

A block is an array with a row for each column.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from nbkit.data.frames import column_names

Result = TypeVar("Result")

_BLOCK_CELLS = 1 << 17  # So that the arrays made from a block stay in the processor's cache.
_FEWEST_COLUMNS = 3


def fits_block(dtype: object) -> bool:
    """Say whether a dtype is one of NumPy's for numbers or booleans."""
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def block_slices(columns: int, rows: int) -> Iterator[slice]:
    """Divide so many columns into runs that each make one block."""
    step = max(_BLOCK_CELLS // max(rows, 1), 1)
    return (slice(start, min(start + step, columns)) for start in range(0, columns, step))


def block_of(data: pd.DataFrame, positions: Sequence[int] | np.ndarray, dtype: Any = None) -> np.ndarray:
    """The columns at these `positions`. The result may be the frame's own memory."""
    if len(positions) == 1:
        return data.iloc[:, positions[0]].to_numpy(dtype)[None]
    is_run = (np.diff(positions) == 1).all()
    return np.ascontiguousarray(
        data.iloc[:, slice(positions[0], positions[-1] + 1) if is_run else positions].to_numpy(dtype).T
    )


def map_columns(
    data: pd.DataFrame,
    of_column: Callable[[Hashable, pd.Series], Result],
    of_block: Callable[[list[Hashable], np.ndarray], Sequence[Result]],
) -> Iterator[Result]:
    """Yield a result for each column in turn. `of_block` stands for `of_column` on columns of one dtype."""
    names, dtypes = column_names(data), data.dtypes.tolist()
    for run in block_slices(len(names), len(data)):
        alike, found = defaultdict(list), dict[int, Result]()
        for at, dtype in enumerate(dtypes[run], run.start):
            if fits_block(dtype):
                alike[dtype].append(at)
        for own in alike.values():
            if len(own) >= _FEWEST_COLUMNS and len(data):
                found.update(zip(own, of_block([names[at] for at in own], block_of(data, own)), strict=True))
        for at in range(run.start, run.stop):
            yield found[at] if at in found else of_column(names[at], data.iloc[:, at])


def frame_of(block: np.ndarray, others: Mapping[int, Any], index: pd.Index) -> pd.DataFrame:
    """Join the `others`, by position, with a block that fills the places between them. The caller names them."""
    numbers = pd.DataFrame(block.T, index, copy=False)
    if not others:
        return numbers
    if len(block) < len(others) + 30:  # Joining two frames costs as much as so many columns.
        rows = iter(block)
        columns = {at: others[at] if at in others else next(rows) for at in range(len(block) + len(others))}
        return pd.DataFrame(columns, index)
    places = np.r_[np.delete(np.arange(len(block) + len(others)), list(others)), list(others)]
    return pd.concat([numbers, pd.DataFrame(others, index)], axis=1).iloc[:, places.argsort()]


def run_starts(ordered: np.ndarray) -> np.ndarray:
    """Mark the first of each run of equal values in a sorted block."""
    is_first = np.ones(ordered.shape, bool)
    np.not_equal(ordered[:, 1:], ordered[:, :-1], out=is_first[:, 1:])
    return is_first


def pieces(values: Any, sizes: np.ndarray | list[int]) -> list[Any]:
    """Cut a list, an array or an index into consecutive pieces of these sizes."""
    ends = np.cumsum(sizes, dtype=np.intp).tolist()
    return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def stacked_pieces(
    starts: np.ndarray, sizes: np.ndarray, *arrays: np.ndarray
) -> Iterator[tuple[np.ndarray, ...]]:
    """For each size but 0, yield which pieces have it, and those pieces of each array as a new block.

    NumPy sums each row of a block as it would that piece alone, to the last digit.
    """
    longest = int(sizes.max(initial=1))
    windows = [sliding_window_view(np.r_[each, np.zeros(longest, each.dtype)], longest) for each in arrays]
    for size in np.unique(sizes[sizes > 0]).tolist():
        alike = np.flatnonzero(sizes == size)
        yield alike, *(each[starts[alike], :size] for each in windows)
