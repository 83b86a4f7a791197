"""The typical rows that sampled contributions compare a row with, scored by the model once."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from nbkit.data.levels.encoding import EncodedRows, Encoding
from nbkit.data.levels.sampling import draw_rows
from nbkit.explainers.additive import AdditiveFit, inside
from nbkit.explainers.predictors import Predictor, Probes


class ReferenceRows:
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
        self._columns, self._is_share = encoding.columns, predictor.subject.is_share
        self._fits: dict[int, tuple[AdditiveFit, np.ndarray, np.ndarray]] = {}

    def guesses(
        self, rows: EncodedRows, explained: np.ndarray, predictions: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Guess for each row, without the model, what each column contributes against each reference row."""
        effects = {output: self._fit(output)[0].effects(rows.values) for output in set(explained.tolist())}
        for at, output in enumerate(explained.tolist()):
            fit, theirs, linked = self._fit(output)
            differences = effects[output][:, at, None] - theirs
            if self._is_share:  # From log-odds to probabilities, along the line between the two outputs.
                own, others = inside(predictions[at]), inside(self.outputs[:, output])
                rise = fit.linked(own) - linked
                differences *= np.divide(
                    own - others, rise, out=others * (1 - others), where=np.abs(rise) > 1e-6
                )
            yield differences

    def _fit(self, output: int) -> tuple[AdditiveFit, np.ndarray, np.ndarray]:
        """The fit to one output, the reference rows' effects in it, and their outputs in its units."""
        if output not in self._fits:
            outputs = self.outputs[:, output]
            fit = AdditiveFit(self._columns, self.rows.values, outputs, self._is_share)
            self._fits[output] = fit, fit.effects(self.rows.values), fit.linked(outputs)
        return self._fits[output]
