"""What both engines share: the local linear models that they return, and the least error of a weight."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Surrogates:
    """A local linear model per explained row. The first four arrays have a column per chosen feature.

    A row with fewer features than that is filled up with -1.
    """

    columns: np.ndarray
    weights: np.ndarray
    errors: np.ndarray
    support: np.ndarray  # The samples that meet the condition, or those that do not if they are fewer.
    intercepts: np.ndarray
    predictions: np.ndarray
    r2: np.ndarray
    spreads: np.ndarray  # The standard deviation of the model's output around the row.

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
