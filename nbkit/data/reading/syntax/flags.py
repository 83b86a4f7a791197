"""What statistics offices put among numbers: marks for a gap, such as ``:``, and flags, as in ``12.5 p``."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.syntax.distinct import Distinct
from nbkit.data.reading.syntax.strings import matching, only_where, python_pattern

# Flags are written in the order of the alphabet, which tells "bep" from the word "bed".
_ALPHABET = "bcdefnprsuz"
_LETTERS = "|".join(
    first + "".join(f"{later}?" for later in _ALPHABET if later > first) for first in _ALPHABET
)
_SURE_FLAG = rf" +(?:{_LETTERS})| *[(\[][A-Za-z]{{1,2}}[)\]]"
# These could also be part of a code, so they count only where a quarter of the numbers have none.
_FLAG = rf"{_SURE_FLAG}| *(?:[EPRFepr]|[*†‡]+|[¹²³⁴⁵⁶⁷⁸⁹]\)?)| +(?:[BUi]|[bepu]{{2,3}})"
_GAP_MARK = rf"[-:*.…/·†–—]{{1,4}}(?:{_SURE_FLAG})?|[(\[](?:[A-Za-z]|NA)[)\]]"
_FLAGGED = rf"^(?P<number>.*[\d%])(?P<flag>{_FLAG})$"

is_gap_mark = python_pattern(_GAP_MARK).fullmatch
_is_flagged = python_pattern(_FLAGGED).fullmatch


def unflagged(cell: str) -> str:
    """A cell without the flag after its number.

    >>> unflagged("12.5 ep"), unflagged("2021*"), unflagged("2 bed")
    ('12.5', '2021', '2 bed')
    """
    match = _is_flagged(cell) if len(cell) < 40 else None
    return match["number"] if match else cell


def without_flags(column: Distinct) -> tuple[Distinct, set[str], set[str]]:
    """Make gap marks null and take flags off. Also return the marks and the flags that occur."""
    values = column.values
    is_mark = matching(values, _GAP_MARK)
    marks = set(values.filter(is_mark).unique().to_pylist())
    values = only_where(pc.invert(is_mark), values)
    parts = pc.extract_regex(values, _FLAGGED)
    if len(parts) - parts.null_count > 0.75 * (len(values) - values.null_count):
        parts = pc.extract_regex(values, _FLAGGED.replace(_FLAG, _SURE_FLAG))
    flags = {flag.strip() for flag in pc.struct_field(parts, "flag").drop_null().unique().to_pylist()}
    numbers = pc.coalesce(pc.struct_field(parts, "number"), values) if flags else values
    return (
        replace(Distinct.of(pa.chunked_array(numbers.chunks, pa.string())), codes=column.codes),
        marks,
        flags,
    )


def are_units(flags: set[str], written: Distinct, bare: Distinct, unit: str) -> bool:
    """Whether the `flags` that came off a column's numbers are rather units, of which it then mixes several.

    They are if they stand in place of the other numbers' `unit`, as in "£1.20" and "85p". They also are if
    each number has one of several letters, as in "45 s" and "3 d", and none is "estimated" or "provisional".
    """
    is_flagged = pc.not_equal(written.values, bare.values)
    if unit:
        return not pc.all(pc.match_substring(bare.values.filter(is_flagged), unit)).as_py()
    are_letters = len(flags) > 1 and all(len(flag) == 1 and flag not in "ep" for flag in flags)
    return are_letters and bool(pc.all(is_flagged).as_py())
