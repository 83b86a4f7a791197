"""What a column is: the one rule for row ids and text, shared by profiles and preparation."""

import re
from collections.abc import Collection, Hashable
from typing import Literal

import numpy as np
import pandas as pd

from nbkit.compat.pandas import TEXT
from nbkit.data.columns.spellings import quantities
from nbkit.data.columns.summaries import ColumnSummary
from nbkit.data.columns.words import LEAST_ROWS, UNSPACED

Kind = Literal["numeric", "boolean", "date", "category", "text", "id", "empty"]

# Fewer rows than this cannot show that a column never repeats.
_ENOUGH_ROWS = 30
_MORE_ROWS_THAN_YEARS = 300
_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid)|id .*|(row|user|customer|client|order|record|u)id|index|idx|#|no|nr|unnamed \d+"
    r"|(row|record|serial|case|customer|account|order|invoice|ticket|sr|s) ?(number|num|no|nr)|row|serial"
    r"|unnamed \d+ \d+|row ?names?|row (index|idx)|index level \d+"
    r"|(.* )?(policy|claim|application|transaction|receipt|booking|contract|loan|member|employee|patient|student"
    r"|reference|tracking|registration|serial|invoice|ticket|account) ?(number|num|no|nr|nbr|#)"
)
# These may also name a measurement, so the values must count as well.
_COUNTER_NAME = re.compile(
    r"(column|field) ?1|c0|level 0|obs|(.* )?(number|num|no|nr|nbr|#|key|seq|sequence|counter)|\w+number"
)
_MEANINGFUL_COUNT = re.compile(
    r"\b(year|quarter|month|week|day|hour|minute|period|step|cycle|atomic|mass|wave)"
)
_CODE_NAME = re.compile(r"(.* )?(id|uuid|guid|zip|\w*code|sku|phone|fips|plz)|(id|zip) .*")
_IS_WORD = re.compile(r"(?=.*[^\W\d_])[^\d@]+").fullmatch
_YEARS = (1800, 2200)
# So few numbers lose nothing as categories, which is what text of that kind usually means.
_FEW_NUMBERS = 10
_MANY_CATEGORIES, _FEW_RARE_LABELS = 100, 10
_SEVERAL_WORDS, _SENTENCE_WORDS = 1.5, 5
_ROWS_PER_CODE = 50
_MOST_INSPECTED = 400
_LETTERS_PER_WORD = 3  # In a script without spaces.


def kind_of(summary: ColumnSummary) -> Kind:
    """Return ``numeric``, ``boolean``, ``date``, ``category``, ``text``, ``id`` or ``empty``.

    The order of the column's rows plays no part.
    """
    if not summary.count:
        return "empty"
    if summary.value_type == "label":
        return _kind_of_labels(summary)
    if summary.value_type == "number":
        # Prices and years need not repeat either, so only the name can make numbers an id.
        return "id" if summary.whole and (_is_named_id(summary) or _is_named_counter(summary)) else "numeric"
    return summary.value_type


def as_meant(summary: ColumnSummary) -> ColumnSummary:
    """The summary of the numbers that a column of text holds, if it does; otherwise `summary` itself."""
    numbers = summary.as_numbers
    if numbers is None or numbers.distinct <= _FEW_NUMBERS:
        return summary
    words = name_words(summary.name)
    if _CODE_NAME.fullmatch(words) or _ID_NAME.fullmatch(words):
        return summary
    if quantities(summary.values) is not None:
        return numbers
    # A few remarks among the numbers are worth losing only where the values are too many for categories.
    is_lost = _kind_of_labels(summary) != "category" or (not numbers.whole and numbers.distinct > 100)
    return numbers if is_lost and numbers.distinct >= 0.9 * summary.distinct else summary


def is_saved_index(summary: ColumnSummary, names: Collection[Hashable]) -> bool:
    """Say whether this is the one unnamed column of a file whose columns are `names`, and numbers its rows."""
    if summary.name != "column_1" or any(re.fullmatch(r"column_[23]", str(name)) for name in names):
        return False
    return summary.whole and _is_varied(summary) and not _holds_years(summary)


def is_counter(summary: ColumnSummary) -> bool:
    """Say whether a column counts up without repeats, as a row id does, or a day's number.

    The values cannot tell those two apart. Holes are allowed, so that a split or a fold gets the same answer.
    """
    if summary.count < _ENOUGH_ROWS or summary.distinct < summary.rows or not summary.whole:
        return False
    first, last = summary.tally.values[[0, -1]].tolist()
    if summary.count >= _MORE_ROWS_THAN_YEARS:
        return bool(last - first <= 2 * summary.rows)
    return bool(0 <= first <= 10 and last <= 2 * summary.rows)


def is_untidy(summary: ColumnSummary) -> bool:
    """Say whether a column of categories is better known by its words than by its values.

    That is so with over a hundred values, unless they are codes that all recur, and with rare phrases.
    """
    if summary.value_type != "label" or not summary.count:
        return False
    rare = np.count_nonzero(summary.counts < LEAST_ROWS) if summary.exact else summary.distinct
    if summary.distinct > _MANY_CATEGORIES:
        return bool(rare) or has_phrases(summary)
    if rare >= max(_FEW_RARE_LABELS, summary.distinct / 2):
        return has_phrases(summary)
    is_tiny = rare == summary.distinct <= _FEW_RARE_LABELS
    return bool(rare) and not is_tiny and has_sentences(summary)


def is_well_known(summary: ColumnSummary) -> bool:
    """Say whether the common values of untidy categories have so many rows that their words add nothing."""
    if summary.distinct > _MANY_CATEGORIES:
        return summary.count >= _ROWS_PER_CODE * summary.distinct and not has_phrases(summary)
    rare_rows = summary.counts[summary.counts < LEAST_ROWS].sum()
    return bool(summary.distinct <= _FEW_RARE_LABELS or rare_rows < 0.05 * summary.count)


def holds_text(summary: ColumnSummary) -> bool:
    """Say whether a column is free text or untidy categories. ``Customer 17`` and ``+1 555 0100`` are neither."""
    kind = kind_of(summary)
    return has_phrases(summary) if kind == "text" else (kind == "category" and is_untidy(summary))


def may_hold_text(summary: ColumnSummary) -> bool:
    """Say whether any part of a column's rows could be taken for text. This spares most columns a closer look."""
    if summary.value_type != "label":
        return False
    return summary.distinct > _MANY_CATEGORIES or any(
        len(label.split()) > 1 or not label.isascii() for label in map(str, summary.values)
    )


def has_phrases(summary: ColumnSummary) -> bool:
    """Say whether the labels tend to have more than one word."""
    return _mean_real_words(summary.values) >= _SEVERAL_WORDS


def has_sentences(summary: ColumnSummary) -> bool:
    """Say whether the labels are as long as sentences."""
    return _mean_real_words(summary.values) >= _SENTENCE_WORDS


def _kind_of_labels(summary: ColumnSummary) -> Kind:
    if _is_named_id(summary):
        return "id"
    singles = summary.singles
    if singles < max(4, summary.distinct / 3):
        return "category"
    # The share of rows whose value occurs once estimates how often a new row brings an unseen one.
    unseen = singles / summary.count
    seldom_repeat = (singles >= _ENOUGH_ROWS and unseen >= 0.9) or (singles >= 100 and unseen > 0.5)
    words = _mean_words(summary.values)
    if seldom_repeat:
        return "text" if words >= _SEVERAL_WORDS or has_phrases(summary) else "id"
    return "text" if words >= _SENTENCE_WORDS else "category"


def _is_named_id(summary: ColumnSummary) -> bool:
    return _is_varied(summary) and bool(_ID_NAME.fullmatch(name_words(summary.name)))


def _is_varied(summary: ColumnSummary) -> bool:
    needed = 0.5 if summary.distinct >= _ENOUGH_ROWS else 0.9
    return summary.distinct >= 3 and summary.distinct > needed * summary.count


def _is_named_counter(summary: ColumnSummary) -> bool:
    """Whole numbers that repeat far less than measurements in their range would. So does any share of them."""
    if not _is_varied(summary) or not _COUNTER_NAME.fullmatch(words := name_words(summary.name)):
        return False
    values = summary.tally.values
    if _MEANINGFUL_COUNT.search(words) or _holds_years(summary) or values[0] < 0 or values[-1] >= 2**63:
        return False
    places = int(values[-1] - values[0]) // int(np.gcd.reduce(np.diff(values.astype(np.int64)))) + 1
    by_chance = summary.count + places * np.expm1(summary.count * np.log1p(-1 / places))
    return bool(summary.count - summary.distinct <= (by_chance - 2) / 4)


def _holds_years(summary: ColumnSummary) -> bool:
    return bool(_YEARS[0] <= summary.tally.values[0] and summary.tally.values[-1] <= _YEARS[1])


def name_words(name: Hashable) -> str:
    """A column's name as lower-case words: ``PatientID`` and ``patient_id`` both give ``patient id``."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def _mean_words(values: pd.Index) -> float:
    return float(values.astype(TEXT).str.strip().str.count(" ").to_numpy().mean()) + 1


def _mean_real_words(values: pd.Index) -> float:
    """Numbers, codes and e-mail addresses are no words, and a script without spaces has many."""
    starts = [str(label)[:300] for label in values[:: 1 + len(values) // _MOST_INSPECTED].tolist()]
    spaced, letters = re.subn(UNSPACED, " ", " ".join(starts))
    words = sum(1 for word in spaced.split() if word.isalpha() or _IS_WORD(word))
    return (words + letters / _LETTERS_PER_WORD) / len(starts)
