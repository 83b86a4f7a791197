"""Clusters as people read them: how many rows each has, and what its typical row looks like."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT, to_dates
from nbkit.data.columns.blocks import map_columns
from nbkit.data.columns.distributions import local_times, ticks
from nbkit.data.columns.words import LEAST_ROWS, common_words
from nbkit.plain import plain_label

_WORDS, _COMPARED_WORDS, _READ_ROWS = 3, 2000, 1000


@dataclass
class Clusters:
    """Each cluster's size, and for each column its kind and its centres: means, the commonest values, or words."""

    sizes: list[int]
    dates: list[bool]
    centres: list[list[Any]]

    @classmethod
    def of(
        cls,
        X: pd.DataFrame,
        members: np.ndarray,
        count: int,
        weights: np.ndarray | None = None,
        texts: Collection[Hashable] = (),
    ) -> "Clusters":
        """Describe the clusters. In the columns named in `texts`, no rare value is quoted."""
        weights = np.ones(len(X)) if weights is None else weights

        def of_column(name: Hashable, column: pd.Series) -> list[Any]:
            is_text = name in texts
            return (
                _typical_words(column, members, count)
                if is_text
                else _centres(column, members, count, weights)
            )

        centres = list(map_columns(X, of_column, lambda _, block: _means(block, members, count, weights)))
        dates = [dtype.kind == "M" for dtype in X.dtypes]
        return cls(np.bincount(members, minlength=count).tolist(), dates, centres)

    def to_frame(self, features: list[Any]) -> pd.DataFrame:
        """A row for each cluster, in the units of the raw columns."""
        columns = (
            to_dates(c, unit="s") if date else c for c, date in zip(self.centres, self.dates, strict=True)
        )
        frame = pd.DataFrame(dict(enumerate(columns))).rename_axis("cluster")
        return frame.set_axis(pd.Index(features, tupleize_cols=False), axis=1)


def _typical_words(column: pd.Series, members: np.ndarray, count: int) -> list[Any]:
    """The value that fills much of a cluster, or else the words that most set it apart from all rows."""

    def shares(texts: pd.Series) -> dict[str, float]:
        read = texts.iloc[:: 1 + len(texts) // _READ_ROWS].tolist()
        return {
            word: n / len(read) for word, n in common_words(read, [1] * len(read), _COMPARED_WORDS).items()
        }

    def centre(texts: pd.Series) -> str | None:
        if len(sizes := texts.value_counts()) and sizes.iloc[0] >= max(LEAST_ROWS, len(texts) / 3):
            return str(sizes.index[0])
        own = shares(texts)
        excess = {word: (share - usual.get(word, 0)) / share**0.5 for word, share in own.items()}
        return ", ".join(sorted(excess, key=lambda word: -excess[word])[:_WORDS]) or None

    known = column.notna().to_numpy()
    texts = column[known].astype(TEXT)
    usual = shares(texts)
    return [centre(texts[members[known] == cluster]) for cluster in range(count)]


def _means(block: np.ndarray, members: np.ndarray, count: int, weights: np.ndarray) -> list[list[Any]]:
    known, cells = np.isfinite(block), (members + count * np.arange(len(block))[:, None]).ravel()
    totals, sizes = (
        np.bincount(cells, (each * weights).ravel(), count * len(block)).reshape(-1, count)
        for each in (np.where(known, block, 0), known)
    )
    return np.where(sizes, totals / np.where(sizes, sizes, 1), np.array(None)).tolist()


def _centres(column: pd.Series, members: np.ndarray, count: int, weights: np.ndarray) -> list[Any]:
    if column.dtype.kind == "M":
        column = pd.Series(ticks(local_times(column), "s"))
        return [None if mean is None else round(mean) for mean in _centres(column, members, count, weights)]
    if column.dtype.kind in "biuf":
        return _means(column.to_numpy(dtype=float, na_value=np.nan)[None], members, count, weights)[0]
    codes, values = pd.factorize(column)
    known = codes >= 0
    votes = np.bincount(members[known] * len(values) + codes[known], weights[known], count * len(values))
    return [
        plain_label(values[row.argmax()]) if row.any() else None for row in votes.reshape(count, len(values))
    ]
