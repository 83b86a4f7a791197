"""Conditions that training saw too seldom for a weight to be trusted."""

from dataclasses import replace

import numpy as np

from nbkit.data.columns.spellings import likely_meant
from nbkit.data.levels.columns import CategoryColumn
from nbkit.data.levels.encoding import EncodedRows, Encoding
from nbkit.data.reading.quoting import is_quotable
from nbkit.errors import counted, listing, warn
from nbkit.explainers.lime.surrogate import Surrogates, with_least_error

_FEW_ROWS = 5
_SMALL_SHARE = 0.02
_TINY_SHARE = 0.0005


class Rarity:
    """Knows which levels are very rare: under five training rows and 2% of them, or under one in 2,000.

    In the columns `texts`, such a value is weighed on its own and needs no caution.
    """

    def __init__(self, encoding: Encoding, texts: list[int]) -> None:
        self._encoding, self.texts = encoding, texts
        self._starts = encoding.starts[:, None]
        self._counts = np.concatenate([column.counts for column in encoding.columns])
        shares = encoding.shares
        self._seldom = ((self._counts < _FEW_ROWS) & (shares < _SMALL_SHARE)) | (shares < _TINY_SHARE)
        self._rare = self._seldom & ~np.isin(np.repeat(np.arange(len(encoding.sizes)), encoding.sizes), texts)

    def seldom(self, rows: EncodedRows, position: int) -> np.ndarray:
        """Return the positions of the rows whose value in one column is very rare."""
        return np.flatnonzero(self._seldom[rows.levels[position] + self._starts[position]])

    def unseen(self, rows: EncodedRows) -> np.ndarray:
        """Say for each column and row whether it holds a category that training never saw."""
        found = np.zeros(rows.levels.shape, dtype=bool)
        for position in rows.unknown.keys() - self.texts:
            column = self._encoding.columns[position]
            found[position] = column.complete & (rows.levels[position] == len(column.counts) - 1)
        return found

    def hint(self, rows: EncodedRows, position: int, row: int) -> str:
        """A further sentence that names the category which an unseen one only misspells, if there is one."""
        column = self._encoding.columns[position]
        if not isinstance(column, CategoryColumn) or rows.levels[position, row] != column.unknown:
            return ""
        meant = likely_meant(rows.unknown[position][row], column.labels)
        return f" Did you mean {listing([meant])}?" if meant else ""

    def widen_errors(self, surrogates: Surrogates, rows: EncodedRows) -> Surrogates:
        """Widen the errors of very rare conditions: however many samples meet them, few training rows did."""
        levels = (rows.levels + self._starts)[surrogates.columns, np.arange(len(rows.index))[:, None]]
        if not (rare := self._rare[levels]).any():
            return surrogates
        spreads = surrogates.spreads[:, None]
        least = with_least_error(np.zeros(1), surrogates.weights, spreads, self._counts[levels])
        errors = np.where(rare, np.maximum(least, surrogates.errors), surrogates.errors)
        return replace(surrogates, errors=errors)

    def notes(self, rows: EncodedRows) -> dict[int, list[str]]:
        """Return what to tell about each row that meets such a condition, and warn of those never seen."""
        levels = rows.levels + self._starts
        notes: dict[int, list[str]] = {}
        unseen: dict[str, None] = {}
        for position, row in np.argwhere(self._rare[levels]).tolist():
            condition = self._encoding.condition(rows, position, row)
            count = round(self._counts[levels[position, row]])
            if count:
                note = f"occurs in only {counted(count, 'training row')}, so its weight is uncertain"
            elif self._encoding.columns[position].complete:
                note = "never occurred in training, so its weight cannot be estimated"
                is_private = position in rows.unknown and not is_quotable(rows.unknown[position][row])
                unseen[f"{self._encoding.names[position]} = …" if is_private else condition] = None
            else:
                note = "is too rare for its weight to be estimated"
            notes.setdefault(row, []).append(f"“{condition}” {note}.{self.hint(rows, position, row)}")
        if unseen:
            warn(f"No weight can be estimated for what never occurred in training: {listing(unseen)}.")
        return notes
