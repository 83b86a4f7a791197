"""What both engines share: the local linear models that they return, and the least error of a weight."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from nbkit.explainers.parts import Parts


@dataclass(frozen=True)
class Surrogates:
    """A local linear model per explained row. The first five arrays have a column per chosen feature.

    A row with fewer features than that is filled up with -1.
    """

    columns: np.ndarray
    weights: np.ndarray
    errors: np.ndarray
    support: np.ndarray  # The samples that meet the condition, or those that do not if they are fewer.
    offsets: np.ndarray  # How far the feature is from its training mean: 1 less a condition's share.
    intercepts: np.ndarray
    predictions: np.ndarray
    r2: np.ndarray
    spreads: np.ndarray  # The standard deviation of the model's output around the row.
    typical: np.ndarray  # The model's mean output for the samples.

    @property
    def effects(self) -> np.ndarray:
        """How far each condition moves the output from that of a typical row; 0 if no sample backs its weight."""
        return np.where(self.support > 0, self.weights * self.offsets, 0) + 0.0

    def by_effect(self) -> Self:
        """Put each row's largest effects first."""
        order = np.argsort(np.where(self.columns < 0, 1, -np.abs(self.effects)), axis=1, kind="stable")
        rows, parts = np.arange(len(order))[:, None], (getattr(self, field.name) for field in fields(self))
        return type(self)(*(part[rows, order] if part.ndim == 2 else part for part in parts))

    def parts(self) -> Parts:
        """The effects and their errors."""
        return Parts(
            self.columns, self.effects, self.errors * np.abs(self.offsets), self.support > 0, self.typical
        )

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        """Put the rows of several parts one after another."""
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def take(self, rows: Any) -> Self:
        """Pick rows by position."""
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def with_least_error(
    errors: np.ndarray, weights: np.ndarray, spreads: Any, support: np.ndarray
) -> np.ndarray:
    """Widen the standard errors of weights that rest on few samples, which underestimate their own scatter.

    The added error is ``2 * hypot(weight, spread) / (support + 1)``, combined in quadrature.
    """
    return np.sqrt(errors**2 + (weights**2 + spreads**2) * (2 / (support + 1)) ** 2)
