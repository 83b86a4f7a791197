"""Splits text into words, in any script. Stored models depend on this split, so it must never change."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

# No word, and no value of a column of text, is stored unless at least this many training rows hold it.
LEAST_ROWS = 5
LONGEST_TEXT = 20_000
_COUNTED_TEXTS, _COUNTED_CHARACTERS = 3000, 2000
_MADE_UP_TEXTS, _MADE_UP_WORDS, _MOST_DRAWN_WORDS = 64, 1000, 60
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Han: scripts that put no spaces between words.
UNSPACED = "[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff]"


class _Spacing(dict[int, str]):
    """A table for `str.translate` that leaves spaces between all words, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if character in "'’":
            spaced = ""
        elif character in "!?" or category in ("So", "Sc") or re.match(UNSPACED, character):
            spaced = f" {character} "
        else:
            spaced = character if category[0] in "LMN" else " "
        self[code] = spaced
        return spaced


_SPACING = _Spacing()


def words_of(text: str) -> list[str]:
    """Return the lower-case words of the start of a text.

    Emoji, currency signs, ``!``, ``?`` and each character of a script without spaces count as words.

    >>> words_of("Doesn't start: E-42!"), words_of("很好")
    (['doesnt', 'start', 'e', '42', '!'], ['很', '好'])
    """
    return unicodedata.normalize("NFKC", text[:LONGEST_TEXT]).casefold().translate(_SPACING).split()


def common_words(texts: Iterable[str], rows: Iterable[float], limit: int) -> dict[str, int]:
    """Count the rows that hold each word, commonest first. Each text stands for so many `rows`."""
    counts: Counter[str] = Counter()
    for text, count in zip(texts, rows, strict=True):
        counts.update(set(words_of(text)) if count == 1 else dict.fromkeys(words_of(text), int(count)))
    common = sorted((-count, word) for word, count in counts.items() if count >= LEAST_ROWS)
    return {word: -count for count, word in common[:limit]}


def made_up_texts(texts: pd.Index, rows: np.ndarray) -> list[str]:
    """Return a few texts of the usual length, whose common words are drawn one by one, as often as they occur."""
    picked = np.argsort(pd.util.hash_array(texts.to_numpy(object), categorize=False))[:_COUNTED_TEXTS]
    starts = [text[:_COUNTED_CHARACTERS] for text in texts[picked].tolist()]
    if not (common := common_words(starts, rows[picked], _MADE_UP_WORDS)):
        return []
    shares = np.array(list(common.values()), float)
    length = int(np.clip(round(shares.sum() / rows[picked].sum()), 1, _MOST_DRAWN_WORDS))
    drawn = np.random.default_rng(0).choice(list(common), (_MADE_UP_TEXTS, length), p=shares / shares.sum())
    return list(dict.fromkeys(map(" ".join, drawn.tolist())))
