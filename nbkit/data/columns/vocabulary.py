"""Finds the training category that a cell stands for, however its file was read."""

from collections.abc import Hashable, Iterable
from functools import cached_property

import pandas as pd

from nbkit.data.columns.spellings import by_spelling, is_gap_word, spelling_key
from nbkit.errors import InputError, listing


class Vocabulary:
    """The labels that training saw in one column."""

    def __init__(self, labels: Iterable[str]) -> None:
        self._known = dict.fromkeys(labels)

    @cached_property
    def _by_spelling(self) -> dict[str, list[str]]:
        return by_spelling(tuple(self._known))

    def respelt(self, labels: list[str], column: pd.Series) -> list[str | None]:
        """Spell the `labels` of `column` as training did. A gap word is ``None``, and a new label stays."""
        if column.dtype.kind in "biuf":
            self._refuse_doubtful(labels, column.name)
        return [label if label in self._known else self._nearest(label) for label in labels]

    def _nearest(self, label: str) -> str | None:
        if alike := self._by_spelling.get(spelling_key(label)):
            return alike[0]
        return None if is_gap_word(label) else label

    def _refuse_doubtful(self, labels: list[str], name: Hashable) -> None:
        for label in labels:
            if len(alike := self._by_spelling.get(spelling_key(label), ())) > 1:
                raise InputError(
                    f"Column {listing([name])} was text in training, where {listing(alike)} were different "
                    f"categories. Here it is not text, so {label} could be either. Read the file with "
                    "nk.load(..., like=model), or give the column as text."
                )
