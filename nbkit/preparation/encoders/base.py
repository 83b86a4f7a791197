"""What every kind of column has in common when it is turned into features."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd


class Unseen(NamedTuple):
    """The categories of one column that training did not see, and the rows that hold them: share and count."""

    labels: list[str]
    share: float
    rows: int

    @property
    def is_most(self) -> bool:
        return self.share > 0.5 and self.rows >= 5


@dataclass
class Surprises:
    """What a transform met that the fitted steps do not cover."""

    unseen: dict[Hashable, Unseen] = field(default_factory=dict)
    infinite: list[Hashable] = field(default_factory=list)
    unread: list[Hashable] = field(default_factory=list)
    empty: list[Hashable] = field(default_factory=list)


class ColumnEncoder(Protocol):
    """Turns one raw column into features. A class's ``fit`` makes one, from a summary or, for text, from rows."""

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
