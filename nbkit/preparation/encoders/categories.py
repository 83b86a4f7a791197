"""One categorical column: its vocabulary, gaps and encoding."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.data.columns.summaries import ColumnSummary
from nbkit.data.columns.values import as_labels, label_of
from nbkit.preparation.encoders.base import Surprises
from nbkit.preparation.settings import Settings

MISSING = "(missing)"
_OTHER = "(other)"


@dataclass
class CategoryEncoder:
    """What was fitted for one categorical column. `rare` counts the categories left out of `vocabulary`."""

    vocabulary: list[str]
    encode: str | None
    fill: str | None = None
    rare: int = 0

    @classmethod
    def fit(cls, summary: ColumnSummary, settings: Settings) -> Self:
        values = summary.values
        if summary.distinct > settings.max_categories:
            common = summary.commonest(settings.max_categories)
            values = values[values.isin(common.index[(common > 1) | (common.iloc[0] == 1)])]
        vocabulary = list(dict.fromkeys(label_of(value) for value in values.sort_values().tolist()))
        fill = None if settings.impute is None else label_of(category_fill(summary, settings.impute))
        if fill is not None and fill not in vocabulary:
            vocabulary.append(fill)
        return cls(vocabulary, settings.encode, fill, summary.distinct - len(values))

    @cached_property
    def _code_by_label(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(self.vocabulary)}

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(pd.Index(self.vocabulary, dtype=object))

    @property
    def suffixes(self) -> list[str]:
        return [f"={label}" for label in (*self.vocabulary, _OTHER)] if self.encode == "onehot" else [""]

    @property
    def states(self) -> list[int | None]:
        size = len(self.vocabulary)
        return [2] * (size + 1) if self.encode == "onehot" else [size + (self.encode == "ordinal")]

    def stored_fields(self) -> dict[str, Any]:
        return {"categories": self}

    def transform(self, column: pd.Series, surprises: Surprises) -> tuple[list[Any], np.ndarray]:
        positions, labels = as_labels(column)
        if self.encode is None:
            return [pd.array([*labels, self.fill], dtype="str").take(positions)], positions < 0
        known, other = self._code_by_label, len(self.vocabulary)
        gap = -1 if self.fill is None else known[self.fill]
        lookup = np.array([*(known.get(label, other) for label in labels), gap], dtype=np.int32)
        codes = lookup[positions]
        if other in lookup and (unseen := [labels[at] for at in pd.unique(positions[codes == other])]):
            surprises.unseen[column.name] = unseen
        return self._encoded(codes), positions < 0

    def _encoded(self, codes: np.ndarray) -> list[Any]:
        other = len(self.vocabulary)
        if self.encode == "onehot":
            return list((np.arange(other + 1)[:, None] == codes).view(np.uint8))
        if self.encode == "ordinal":
            return [np.where(codes < 0, np.nan, codes)]
        # A tree has no branch of its own for a new category, so it takes the branch for gaps.
        codes[codes == other] = -1
        return [pd.Categorical.from_codes(codes, dtype=self._dtype, validate=False)]


def category_fill(summary: ColumnSummary, impute: Any) -> Any:
    """Return the mode, or a category of its own where numbers are filled with a constant."""
    return MISSING if isinstance(impute, int | float | np.number) else summary.mode
