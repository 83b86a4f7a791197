"""Prepares all of a plan's columns of numbers together, as their encoders would one by one."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from nbkit.data.columns.blocks import block_of, block_slices, fits_block
from nbkit.data.columns.values import as_numbers
from nbkit.data.frames import column_names
from nbkit.preparation.encoders.base import Surprises
from nbkit.preparation.encoders.numbers import NumberSteps, StackedSteps


class NumberColumns:
    """The columns with these `names` and `steps`. `indicators` has the output's position for each that has one."""

    def __init__(self, names: list[Hashable], steps: list[NumberSteps], indicators: dict[int, int]) -> None:
        self._names, self._steps, self._indicators = names, StackedSteps(steps), indicators

    def prepared(self, rows: pd.DataFrame, surprises: Surprises) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Return a block of the features, and the indicators of gaps by their positions."""
        block = self._read(rows)
        gaps = np.empty(block.shape, bool)
        for run in block_slices(*block.shape):
            part = block[run]
            if (infinite := np.isinf(part)).any():
                surprises.infinite += self._named(infinite.any(axis=1), run.start)
                part[infinite] = np.nan
            np.isnan(part, out=gaps[run])
            self._steps.apply(part, run)
        if len(rows):
            surprises.empty += self._named(gaps.all(axis=1))
        return block, {position: gaps[at].astype(np.uint8) for at, position in self._indicators.items()}

    def _read(self, rows: pd.DataFrame) -> np.ndarray:
        names, block = column_names(rows), np.empty((len(self._names), len(rows)))
        if names == self._names:
            positions = np.arange(len(names))
        else:
            found = dict(zip(names, range(len(names)), strict=True))
            positions = np.array([found[name] for name in self._names], np.intp)
        fits = np.array(list(map(fits_block, rows.dtypes.tolist())), bool)[positions]
        for at in np.flatnonzero(~fits).tolist():
            block[at] = as_numbers(rows.iloc[:, positions[at]])
        plain = np.flatnonzero(fits)
        for run in block_slices(len(plain), len(rows)):
            block[plain[run]] = block_of(rows, positions[plain[run]], float)
        return block

    def _named(self, chosen: np.ndarray | np.bool_, start: int = 0) -> list[Hashable]:
        return [self._names[start + at] for at in np.flatnonzero(chosen).tolist()]
