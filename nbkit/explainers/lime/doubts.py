"""Finds the rows whose LIME explanation misleads, by a second opinion from a finer fit to the same samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from nbkit.data.levels.columns import Column
from nbkit.explainers.additive import AdditiveFit
from nbkit.explainers.parts import Parts

SAMPLES, _MOST_COLUMNS = 2**12, 48
_LEFTOVER_WEIGHT, _MOST_DOUBT = 0.125, 0.4


@dataclass(frozen=True)
class SecondOpinion:
    """An additive `fit` to one output in the columns `used`. With a `total`, it judges that less the output."""

    fit: AdditiveFit
    used: np.ndarray
    total: float | None = None

    @classmethod
    def of(
        cls,
        columns: list[Column],
        values: np.ndarray,
        outputs: np.ndarray,
        strengths: np.ndarray,
        is_share: bool,
    ) -> Self:
        """Fit the samples' `outputs`, in the columns of the greatest `strengths`."""
        used = np.sort(np.argsort(-strengths, kind="stable")[:_MOST_COLUMNS])
        return cls(AdditiveFit([columns[at] for at in used], values[used], outputs, is_share), used)

    def misleads(
        self, values: np.ndarray, outputs: np.ndarray, parts: Parts, texts: np.ndarray
    ) -> np.ndarray:
        """Judge each row by its first condition. `texts` has the column of a text that no sample holds, or -1.

        A row's doubt is how far that condition's column falls short of the strongest in the finer fit, plus an
        eighth of what even that fit leaves unexplained, both as shares of the strongest effect.
        """
        first, signs = parts.columns[:, 0], np.sign(parts.amounts[:, 0])
        if self.total is not None:
            outputs, signs = self.total - outputs, -signs
        effects = self.fit.effects(values[self.used]).T
        # Unlike sum, cumsum adds in the same order for one row as for many.
        leftover = self.fit.linked(outputs) - self.fit.mean - effects.cumsum(axis=1)[:, -1]
        effects += (self.used == texts[:, None]) * leftover[:, None]
        leftover[texts >= 0] = 0
        is_first, strongest = self.used == first[:, None], np.abs(effects).max(axis=1)
        own = effects[np.arange(len(first)), is_first.argmax(axis=1)]
        own = np.where(first == texts, np.abs(own), own * signs)  # A text's weight is the row's own.
        doubt = np.where(is_first.any(axis=1), strongest - own, 0) + _LEFTOVER_WEIGHT * np.abs(leftover)
        return np.asarray(doubt > _MOST_DOUBT * strongest + 1e-9 * np.abs(self.fit.mean))
