"""An explanation whose contributions add up to each row's output."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from nbkit.data.levels import conditions
from nbkit.errors import counted, listing
from nbkit.explainers.explanation import Explanation


@dataclass(frozen=True, eq=False, repr=False)
class ShapleyExplanation(Explanation):
    """What ``explain(..., method="shapley")`` returns: `base` plus a row's contributions is its `output`.

    Attributes
    ----------
    scale : str
        The units of all three, such as ``"log-odds"``, ``"probability"`` or ``"predicted price"``.
    exact : bool
        Whether the contributions are the learner's own. Otherwise they are sampled, and have standard errors.

    Examples
    --------
    >>> import nbkit as nk
    >>> diabetes = nk.example("diabetes")
    >>> why = nk.explain(nk.train(diabetes, "target", learner="linear"), diabetes.iloc[0], method="shapley")
    >>> round(why.base + float(why.to_frame()["contribution"].sum()) - why.output, 9) == 0
    True
    """

    method, amount_name = "shapley", "contribution"

    exact: bool
    _scores: np.ndarray  # The outputs, in the units of `scale`.
    _unseen: np.ndarray  # For each row and column, whether it holds a category that training never saw.
    _hints: np.ndarray  # For each row, sentences that say what such categories may have meant.

    @property
    def output(self) -> float | pd.Series:
        """The model's output for the row, in the units of `scale`. A Series if there are many rows."""
        return self._per_row("output", self._scores)

    @property
    def notes(self) -> list[str]:
        """What a reader should know before trusting the contributions."""
        if not (rows := int(self._unseen.any(axis=1).sum())):
            return []
        where = "" if len(self) == 1 else f" in {rows:,} of {counted(len(self), 'row')}"
        names = listing(self._encoding.names[self._unseen.any(axis=0)])
        note = f"Training never saw the value of {names}{where}, so the model takes it for any unknown one."
        return [note + (self._hints[0] if len(self) == 1 else "")]

    @property
    def method_line(self) -> str:
        """A line that says how the amounts were found."""
        return f"{'Exact' if self.exact else 'Sampled'} contributions (Shapley values)"

    def to_frame(self) -> pd.DataFrame:
        """Return a line per row and feature, the largest contribution first, with its standard error."""
        rows, slots, lead = self._lines()
        values = self._values.to_numpy(dtype=object)[rows, self._parts.columns[rows, slots]]
        amounts = {"contribution": self._parts.amounts[rows, slots], "error": self._parts.errors[rows, slots]}
        return pd.DataFrame(lead | {"value": pd.Series(values, dtype=object)} | amounts)

    def _ends(self) -> np.ndarray:
        return self._scores

    def _plain_texts(self, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        columns, texts = self._parts.columns[rows, slots], np.empty(len(rows), dtype=object)
        for position in np.unique(columns).tolist():
            name, at = self._encoding.names[position], np.flatnonzero(columns == position)
            texts[at] = [conditions.holds(name, value) for value in self._values.iloc[rows[at], position]]
        return texts

    def _take(self, at: np.ndarray) -> Self:
        return replace(
            super()._take(at), _scores=self._scores[at], _unseen=self._unseen[at], _hints=self._hints[at]
        )
