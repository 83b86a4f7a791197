"""How a row's output is made up: from that of a typical row, by an amount for each of its values."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

import numpy as np


@dataclass(frozen=True)
class Parts:
    """The amounts of many rows, each row's largest first. All but `bases` have a column per kept feature.

    A row with fewer features is filled up with column -1. An amount is not `known` if nothing backs it.
    """

    columns: np.ndarray
    amounts: np.ndarray
    errors: np.ndarray
    known: np.ndarray
    bases: np.ndarray

    @classmethod
    def largest(
        cls, amounts: np.ndarray, errors: np.ndarray, bases: np.ndarray, features: int | None
    ) -> Self:
        """Keep so many `features` of a row, from an amount and an error for every column."""
        columns = np.argsort(-np.abs(amounts), axis=1, kind="stable")[:, :features]
        kept = (np.take_along_axis(each, columns, axis=1) for each in (amounts, errors))
        return cls(columns, next(kept), next(kept), np.ones(columns.shape, dtype=bool), bases)

    def take(self, rows: Any) -> Self:
        """Pick rows by position."""
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


class Bar(NamedTuple):
    """One value of a row in words, and how far it moves the output."""

    text: str
    amount: float
    error: float = 0.0
    known: bool = True

    @property
    def clear(self) -> bool:
        """Whether the amount is more than two errors from zero."""
        return self.known and abs(self.amount) > 2 * self.error


class Waterfall(NamedTuple):
    """One row's way from a typical output to its own, for `label`: the `steps`, and any `rest`."""

    label: Any
    start: float
    steps: list[Bar]
    rest: Bar | None
    end: float
    prediction: float  # The model's own output, of which `end` may be the log-odds or a score.

    @property
    def bars(self) -> list[Bar]:
        """The steps and the rest."""
        return [*self.steps, self.rest] if self.rest else self.steps

    @property
    def stops(self) -> np.ndarray:
        """The running total before each of the `bars`, and after the last."""
        return np.cumsum([self.start, *(bar.amount for bar in self.bars)])
