"""What a single cell looks like: a gap, a value or a word. The layout of a file is decided from these."""

import re

from nbkit.data.reading.syntax.dates import spelling_of
from nbkit.data.reading.syntax.flags import is_gap_mark, unflagged
from nbkit.data.reading.syntax.numbers import looks_numeric

# Nobody names a category with one of these, so they are gaps in any column.
CERTAIN_GAPS = frozenset(
    ["?", "\\N", "<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#NV"]
)
# Among numbers and dates these are gaps too. In text, NA may be Namibia and None a plan.
GAPS = CERTAIN_GAPS.union(
    ["NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "NaN", "nan", "NAN", "-nan", "NaT"],
    ["NULL", "null", "Null", "None", "none", "NONE", "nil", "-", "--", "---", "–", "—", ".", "..", "..."],
)
TRUTH_BY_WORD = {"true": True, "false": False}
COMMENT_MARKS = ("#", "//", "%", "```")

_TIME = re.compile(r"\d{1,2}:\d\d(:\d\d(\.\d+)?)?")


def is_value(cell: str) -> bool:
    """Whether a trimmed cell is a number, a date, a time, or true or false."""
    if cell.lower() in TRUTH_BY_WORD:
        return True
    if looks_numeric(cell) or spelling_of(cell) or _TIME.fullmatch(cell):
        return True
    return (bare := unflagged(cell)) != cell and looks_numeric(bare)


def is_gap(cell: str) -> bool:
    """Whether a trimmed cell would be a gap among numbers."""
    return not cell or cell in GAPS or bool(is_gap_mark(cell))


def is_word(cell: str) -> bool:
    return not is_gap(cell) and not is_value(cell)
