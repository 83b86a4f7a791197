"""The typical rows that sampled contributions compare a row with, scored by the model once."""

import numpy as np
import pandas as pd
from scipy.special import logit

from nbkit.data.levels.columns import CategoryColumn
from nbkit.data.levels.encoding import EncodedRows, Encoding
from nbkit.data.levels.sampling import draw_rows
from nbkit.explainers.predictors import Predictor, Probes

_BINS, _PASSES = 16, 4
_PRIOR_ROWS = 2  # A bin's effect is shrunk as if it had so many more rows, of no effect.
_LEAST_SHARE = 1e-4


class Reference:
    """Up to `count` rows of `table`, or else rows drawn from the columns' distributions, and their outputs.

    `unseen` is the share of the table that was left out. It does not refer to the model.
    """

    def __init__(
        self, encoding: Encoding, predictor: Predictor, table: pd.DataFrame | None, count: int, seed: int
    ) -> None:
        if table is None:
            self.rows, self.unseen = draw_rows(encoding, count, seed), 0.0
        else:
            self.rows = encoding.encode(table.sample(min(count, len(table)), random_state=seed))
            self.unseen = 1 - len(self.rows.index) / len(table)
        self.size = len(self.rows.index)
        probes = self.rows.values[:, : Probes.COUNT].copy()
        probes[list(self.rows.unknown)] = 0  # Probes carry no raw values, so they take a known category.
        outputs = predictor.outputs(np.hstack([self.rows.values, probes]), self.rows.unknown)
        self.outputs, self.probes = (
            outputs[: self.size],
            Probes(probes, outputs[self.size :], np.ptp(outputs)),
        )
        self._is_share = predictor.subject.is_share
        self._cuts = [
            np.arange(len(column.counts), dtype=float)
            if isinstance(column, CategoryColumn)
            else _cuts(values)
            for column, values in zip(encoding.columns, self.rows.values, strict=True)
        ]
        self._starts = np.cumsum([0, *(len(cuts) + 2 for cuts in self._cuts)])
        self._bins = self.bins(self.rows)
        self._effects: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def bins(self, rows: EncodedRows) -> np.ndarray:
        """Number each value's bin, across all columns. Gaps have a bin of their own."""
        found = [
            np.where(np.isnan(values), len(cuts) + 1, cuts.searchsorted(values))
            for cuts, values in zip(self._cuts, rows.values, strict=True)
        ]
        return np.asarray(np.array(found) + self._starts[:-1, None])

    def guesses(self, bins: np.ndarray, output: int, prediction: float) -> np.ndarray:
        """Guess, without the model, what each column of one row contributes against each reference row.

        The guesses come from an additive fit to the outputs, or to the log-odds of probabilities.
        """
        effects, theirs = self._fitted(output)
        differences = effects[bins][:, None] - theirs
        if not self._is_share:
            return np.asarray(differences)
        own, others = _inside(np.array(prediction)), _inside(self.outputs[:, output])
        rise = logit(own) - logit(others)
        slopes = np.divide(own - others, rise, out=others * (1 - others), where=np.abs(rise) > 1e-6)
        return np.asarray(differences * slopes)

    def _fitted(self, output: int) -> tuple[np.ndarray, np.ndarray]:
        """Each bin's additive effect, by backfitting, and those of the reference rows."""
        if output not in self._effects:
            target = logit(_inside(self.outputs[:, output])) if self._is_share else self.outputs[:, output]
            residuals, effects = target - target.mean(), np.zeros(self._starts[-1])
            for _ in range(_PASSES):
                for bins, start, stop in zip(self._bins, self._starts, self._starts[1:], strict=False):
                    own, size = bins - start, stop - start
                    residuals += effects[bins]
                    counts = np.bincount(own, minlength=size)
                    effects[start:stop] = np.bincount(own, residuals, size) / (counts + _PRIOR_ROWS)
                    residuals -= effects[bins]
            self._effects[output] = effects, effects[self._bins]
        return self._effects[output]


def _cuts(values: np.ndarray) -> np.ndarray:
    """Quantiles of the values, and of the distinct ones, which part the tail of a column of mostly zeros."""
    values = np.sort(values[~np.isnan(values)])
    parts = (
        each[len(each) * np.arange(1, _BINS) // _BINS] for each in (values, np.unique(values)) if len(each)
    )
    return np.unique(np.concatenate([[], *parts]))


def _inside(shares: np.ndarray) -> np.ndarray:
    return np.clip(shares, _LEAST_SHARE, 1 - _LEAST_SHARE)
