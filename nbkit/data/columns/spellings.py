"""The forms that readers give to one cell: ``250.0`` or 250, ``true`` or True, ``NA`` or a gap."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT, fully_matches
from nbkit.data.reading.syntax.tokens import GAPS

# Among numbers and dates, each of these is a gap. The last few are pandas' own.
GAP_WORDS = GAPS.union(["", "-NaN", "#NA", "#N/A N/A", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"])
# pandas leaves these alone, and they often name a real category.
_REAL_WORDS = frozenset(["none", "NONE", "nil"])

_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_MIDNIGHT = re.compile(r"(\d{4}-\d\d-\d\d)[T ]00:00(:00)?")
# No leading zero, and no more digits than a float holds: those mark codes.
_SIZE = r"(0|[1-9][0-9]{0,14}|[1-9][0-9]{0,2}(,[0-9]{3}){1,4})"
_QUANTITY = rf"[-+]?[$€£¥]?({_SIZE}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)? ?[%€]?|-?inf"
_IS_QUANTITY = re.compile(_QUANTITY).fullmatch
_REMARK = "[^0-9]*|[<>].*"
_DECORATION = "[,$€£¥% ]"
_WORD_BREAK = re.compile(r"(?<=\D)[-_\s]+(?=\D)")


def is_gap_word(label: str) -> bool:
    """Say whether a reader may turn this category into a gap."""
    label = label.strip()
    return label in GAP_WORDS and label not in _REAL_WORDS


def gap_words_among(labels: Iterable[str]) -> list[str]:
    """Those of the labels that a reader may turn into gaps."""
    return list(filter(is_gap_word, labels))


def spelling_key(label: str) -> str:
    """What is left of a label whichever way it was read.

    >>> [spelling_key(label) for label in ("401.10", "401.1", "007", "TRUE", " V45")]
    ['401.1', '401.1', '7', 'true', 'V45']
    """
    label = label.strip()
    if _NUMBER.fullmatch(label):
        number = Decimal(label)
        return str(int(number)) if number == int(number) else repr(float(number))
    if label.lower() in ("true", "false"):
        return label.lower()
    if day := _MIDNIGHT.fullmatch(label):
        return day[1]
    return label if label.isascii() else unicodedata.normalize("NFC", label).replace("\u00a0", " ")


@lru_cache(maxsize=256)
def by_spelling(labels: tuple[str, ...]) -> dict[str, list[str]]:
    """Group labels by their `spelling_key`. The result is shared, so leave it as it is."""
    groups: dict[str, list[str]] = {}
    for label in labels:
        groups.setdefault(spelling_key(label), []).append(label)
    return groups


def likely_meant(label: object, known: tuple[str, ...]) -> str | None:
    """The known label that differs from this one only in case, or in what parts its words.

    >>> likely_meant("self emp", ("Private", "Self-emp")), likely_meant("state", ("Private", "Self-emp"))
    ('Self-emp', None)
    """
    meant = _by_letters(known).get(_letters(str(label)))
    return None if meant == label else meant


@lru_cache(maxsize=256)
def _by_letters(labels: tuple[str, ...]) -> dict[str, str]:
    return {_letters(label): label for label in reversed(labels)}


def _letters(label: str) -> str:
    return _WORD_BREAK.sub("", label.strip().casefold())


def undecorated(text: pd.Series) -> pd.Series:
    """Take the currency signs, percent signs and thousands commas off those trimmed cells that are quantities."""
    return text.mask(fully_matches(text, _QUANTITY), text.str.replace(_DECORATION, "", regex=True))


def quantities(labels: pd.Index, *, remarks: bool = False) -> np.ndarray | None:
    """Read labels as numbers, NaN for gap words; ``None`` if one is no number, or is a code such as 01067.

    With `remarks`, cells such as ``unknown`` and ``<0.1`` among the numbers are NaN too.
    """
    first = [label.strip() for label in labels[:8].tolist()]  # Spares ordinary text a pass over all of it.
    numbers = [label for label in first if _IS_QUANTITY(label)]
    if not numbers and not GAP_WORDS.issuperset(first):
        return None
    text = pd.Series(labels, dtype=TEXT).str.strip()
    is_number = fully_matches(text, _QUANTITY)
    others = text[~is_number & ~text.isin(GAP_WORDS)]
    if len(others) and not (remarks and fully_matches(others, _REMARK).all()):
        return None
    return text.where(is_number).str.replace(_DECORATION, "", regex=True).astype(float).to_numpy()
