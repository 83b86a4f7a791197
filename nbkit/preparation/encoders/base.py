"""What every kind of column has in common when it is turned into features."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd


@dataclass
class Surprises:
    """What a transform met that the fitted steps do not cover."""

    unseen: dict[Hashable, list[str]] = field(default_factory=dict)
    infinite: list[Hashable] = field(default_factory=list)


class ColumnEncoder(Protocol):
    """Turns one raw column into features. A class's ``fit(summary, settings)`` makes one."""

    @property
    def suffixes(self) -> list[str]:
        """What each feature adds to the column's name."""

    @property
    def states(self) -> list[int | None]:
        """How many values each feature can take, or None where it is continuous."""

    def transform(self, column: pd.Series, surprises: Surprises) -> tuple[list[Any], np.ndarray]:
        """Return the features, numbers not yet binned or scaled, and which rows had a gap."""

    def stored_fields(self) -> dict[str, Any]:
        """What was fitted, as dataclasses and plain data, under the keys of a stored preparation."""
