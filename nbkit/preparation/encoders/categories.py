"""One categorical column: its vocabulary, gaps and encoding."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from typing import Any, Self

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT, with_usual_text
from nbkit.data.columns.spellings import gap_words_among, is_gap_word
from nbkit.data.columns.summaries import ColumnSummary
from nbkit.data.columns.values import as_labels, label_of
from nbkit.data.columns.vocabulary import Vocabulary
from nbkit.preparation.encoders.base import Surprises, Unseen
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
    # Whether every gap word counts as a gap. It is no field, since only an encoder that needs it stores it.
    pools_gaps = False
    # Whether one more category, after the vocabulary, takes all that would be missing. Stored likewise.
    has_spare = False

    @classmethod
    def fit(cls, summary: ColumnSummary, settings: Settings, least_rows: int = 1) -> Self:
        values = summary.values[summary.counts >= least_rows]
        if summary.distinct > settings.max_categories:
            common = summary.commonest(settings.max_categories)
            values = values[values.isin(common.index[(common > 1) | (common.iloc[0] == 1)])]
        vocabulary = list(dict.fromkeys(label_of(value) for value in values.sort_values().tolist()))
        fill = None if settings.impute is None else label_of(category_fill(summary, settings.impute))
        # Readers turn a category such as NA into a gap, so the two must be one for a row to keep its answer.
        if words := gap_words_among(vocabulary):
            fill = words[0]
            vocabulary = [label for label in vocabulary if label not in words[1:]]
        if fill is not None and fill not in vocabulary:
            vocabulary.append(fill)
        encoder = cls(vocabulary, settings.encode, fill, summary.distinct - len(values))
        if words[1:] or (words and settings.indicators and summary.missing):
            encoder.pools_gaps = True
        return encoder

    def leaves_missing(self, gaps: int) -> bool:
        """Whether, without a spare category, a categorical would be missing in some training rows."""
        return self.encode == "native" and bool(self.rare or (gaps and self.fill is None))

    def set_spare(self, wanted: bool) -> None:
        for name in ("has_spare", "_dtype"):
            vars(self).pop(name, None)
        if wanted:
            self.has_spare = True

    @property
    def spare(self) -> str:
        """The spare category's label, which no real one has."""
        label = MISSING if self.fill is None else _OTHER
        while label in self._code_by_label:
            label += "_"
        return label

    @cached_property
    def _code_by_label(self) -> dict[str, int]:
        return {label: code for code, label in enumerate(self.vocabulary)}

    @cached_property
    def _dtype(self) -> pd.CategoricalDtype:
        return pd.CategoricalDtype(pd.Index(self.vocabulary + [self.spare] * self.has_spare, dtype=object))

    @property
    def suffixes(self) -> list[str]:
        return [f"={label}" for label in (*self.vocabulary, _OTHER)] if self.encode == "onehot" else [""]

    @property
    def states(self) -> list[int | None]:
        size = len(self.vocabulary)
        return (
            [2] * (size + 1)
            if self.encode == "onehot"
            else [size + (self.encode == "ordinal" or self.has_spare)]
        )

    def stored_fields(self) -> dict[str, Any]:
        return {"categories": self} | {key: True for key in ("pools_gaps", "has_spare") if getattr(self, key)}

    def transform(self, column: pd.Series, surprises: Surprises) -> tuple[list[Any], np.ndarray]:
        positions, found = as_labels(column)
        labels, gaps = self._respelt(found, column), positions < 0
        if None in labels:
            gaps = np.array([*(label is None for label in labels), True])[positions]
            positions = np.where(gaps, -1, positions)
        if self.encode is None:
            return [with_usual_text(pd.Series([*labels, self.fill], dtype=TEXT)).array.take(positions)], gaps
        known, other = self._code_by_label, len(self.vocabulary)
        gap = -1 if self.fill is None else known[self.fill]
        lookup = np.array(
            [*(gap if label is None else known.get(label, other) for label in labels), gap], dtype=np.int32
        )
        codes = lookup[positions]
        if other in lookup and len(new := positions[codes == other]):
            surprises.unseen[column.name] = Unseen(
                [found[at] for at in pd.unique(new)], len(new) / len(codes), len(new)
            )
        return self._encoded(codes), gaps

    def _respelt(self, found: list[str], column: pd.Series) -> Sequence[str | None]:
        is_plain = self.encode and not self.pools_gaps and column.dtype.kind == "O"
        if is_plain and all(map(self._code_by_label.__contains__, found)):
            return found
        real = filterfalse(is_gap_word, self.vocabulary) if self.pools_gaps else self.vocabulary
        return Vocabulary(real).respelt(found, column)

    def _encoded(self, codes: np.ndarray) -> list[Any]:
        other = len(self.vocabulary)
        if self.encode == "onehot":
            return list((np.arange(other + 1)[:, None] == codes).view(np.uint8))
        if self.encode == "ordinal":
            return [np.where(codes < 0, np.nan, codes)]
        # A tree has no branch of its own for a new category, so it takes the branch for gaps.
        codes[(codes == other) | (codes < 0)] = other if self.has_spare else -1
        return [pd.Categorical.from_codes(codes, dtype=self._dtype, validate=False)]


def category_fill(summary: ColumnSummary, impute: Any) -> Any:
    """Return the mode, or a category of its own where most rows are gaps or numbers are filled with a constant."""
    return (
        MISSING if isinstance(impute, int | float | np.number) or is_mostly_missing(summary) else summary.mode
    )


def is_mostly_missing(summary: ColumnSummary) -> bool:
    """Say whether a gap is the rule in this column, so that its mode would be a guess against the odds."""
    return 2 * summary.missing > summary.rows
