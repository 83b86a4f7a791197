"""Numbers as people write them: ``1,234.50``, ``1.234,50``, ``(12.5)``, ``−4``, ``$3``."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.syntax.distinct import Distinct
from nbkit.data.reading.syntax.strings import (
    Strings,
    holds_any,
    is_ascii,
    matching,
    offsets_and_bytes,
    only_where,
    python_pattern,
    strings_of,
    try_cast,
)

_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = "[A-Z]{0,2}\\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|kr|zł"
_MEASURE = "%|‰|°[CF]?|[kmµ]?g|[kcmµ]m|m[²³2]?|m?l|km/h|mph|lbs?|oz|ft|ms|s|min|h|[kM]?Wh?|[kMG]?Hz|[kKMGT]B"
_UNIT = re.compile(
    rf"[-−+(]?(?:({_CURRENCY}).*[\d)]|[\d.,].*?(?:({_CURRENCY}|%|‰|°[CF]?)|\s({_MEASURE}))\)?)"
)
UNIT_NAME = re.compile(f"{_CURRENCY}|{_MEASURE}")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_IP_ADDRESS = re.compile(rf"{_OCTET}(?:\.{_OCTET}){{3}}")
_FULL_WIDTH = dict(zip("０１２３４５６７８９．，－＋", "0123456789.,-+", strict=True))
_TO_NARROW = str.maketrans(_FULL_WIDTH)
_MOST_DIGITS = 18
LARGEST_EXACT = 2**53  # A float holds every whole number up to this.
_CODE = rf"0[\dxX].*|[-+]?\d{{{_MOST_DIGITS + 1},}}|\+\d{{10,}}"


def _pattern(decimal: str) -> str:
    other = "," if decimal == "." else r"\."
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{other}\d{{3}})+|(?:[{_SPACES}'’]\d{{3}})+)"
    if decimal == ".":
        grouped += r"|[1-9]\d?(?:,\d\d)+,\d{3}"  # Lakhs and crores.
    size = rf"(?:(?:\d+|{grouped})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+−]?\d+)?"
    return rf"[-+−–]?(?:{size}|(?i:inf|infinity))|\({size}\)|{size}[-−]"


_PATTERNS = {decimal: _pattern(decimal) for decimal in ".,"}
_COMPILED = {decimal: python_pattern(pattern) for decimal, pattern in _PATTERNS.items()}


@dataclass(frozen=True)
class Number:
    """A column of numbers, with its decimal mark and the unit or currency sign that stands beside them."""

    decimal: str = "."
    unit: str = ""

    def __str__(self) -> str:
        return "a number" if self.decimal == "." else "a number with a decimal comma"

    def fits(self, cell: str) -> bool:
        if self.unit:
            cell = re.sub(self._unit_pattern(), "", cell, count=1)
        return bool(_COMPILED[self.decimal].fullmatch(cell if cell.isascii() else cell.translate(_TO_NARROW)))

    def parse(self, values: Strings) -> pa.ChunkedArray:
        """Read trimmed strings: as int64 if all are written whole, else as float64. Misfits are null."""
        if self.unit in ("%", "‰"):  # Beside 5%, a bare 0.5 may be 0.5% or 50%.
            values = only_where(matching(values, f".*{self.unit}.*|[0.,]+"), values)
        if self.unit:
            values = pc.replace_substring_regex(values, self._unit_pattern(), "", max_replacements=1)
        if self.decimal == "." or not holds_any(values, "."):
            plain = values if self.decimal == "." else pc.replace_substring(values, ",", ".")
            if (numbers := _cast(plain)) is not None:
                return numbers
        values = values if is_ascii(values) else _replaced(values, _FULL_WIDTH)
        values = only_where(matching(values, _PATTERNS[self.decimal]), values)
        grouping = ("," if self.decimal == "." else ".") + _SPACES + "'’"
        spelling = dict.fromkeys(grouping + "+)", "") | dict.fromkeys("−–(", "-") | {self.decimal: "."}
        values = _replaced(values, spelling)
        if pc.any(pc.ends_with(values, "-")).as_py():
            values = pc.replace_substring_regex(values, "^(.*)-$", r"-\1")
        return _cast(values)

    def parse_cell(self, cell: str) -> float | None:
        if cell.isascii() and cell.isdigit() and len(cell) <= _MOST_DIGITS and not self.unit:
            return int(cell)
        return self.parse(strings_of([cell]))[0].as_py() if self.fits(cell) else None

    def _unit_pattern(self) -> str:
        return f"[{_SPACES}]?{self.unit.replace('$', '[$]')}[{_SPACES}]?"


_POINT, _COMMA = Number("."), Number(",")


def unit_of(cell: str) -> str:
    """The currency sign or unit beside a number, if there is one.

    >>> unit_of("-$3.50"), unit_of("12 kg"), unit_of("7%"), unit_of("4G")
    ('$', 'kg', '%', '')
    """
    match = _UNIT.fullmatch(cell) if len(cell) < 40 else None
    return (match[1] or match[2] or match[3]) if match else ""


def looks_numeric(cell: str) -> bool:
    if _POINT.fits(cell) or _COMMA.fits(cell):
        return True
    unit = unit_of(cell)
    return bool(unit) and (Number(".", unit).fits(cell) or Number(",", unit).fits(cell))


def first_code(column: Distinct) -> str | None:
    """Find a value that shows a column of digits to be identifiers, which numbers would damage.

    That is one with a leading zero, one with more digits than int64 holds, or a phone number.
    """
    position = 0
    for chunk in column.values.chunks:
        offsets, data = offsets_and_bytes(chunk)
        first = np.frombuffer(column.starts, np.uint8, len(chunk), position)
        position += len(chunk)
        lengths = np.diff(offsets)
        # The regex is slow, so bytes go first: a decimal mark in second or third place rules a value out.
        possible = ((first == ord("0")) & (lengths > 1)) | (first == ord("+")) | (lengths > _MOST_DIGITS)
        if possible.any():
            possible &= data[1:].take(offsets[:-1], mode="clip") > ord(".") if len(data) > 1 else False
        if possible.any() and lengths.max() > _MOST_DIGITS:
            possible &= (data.take(offsets[:-1] + 2, mode="clip") > ord(".")) | (lengths <= _MOST_DIGITS)
        if possible.any():
            shortlist = chunk.filter(possible)
            if len(codes := shortlist.filter(matching(shortlist, _CODE))):
                return str(codes[0].as_py())
    return None


def is_ip_address(cell: str) -> bool:
    """192.168.100.200 would otherwise pass for a number with thousands points."""
    return bool(_IP_ADDRESS.fullmatch(cell))


def _replaced(values: Strings, replacements: dict[str, str]) -> Strings:
    for old, new in replacements.items():
        if old != new and holds_any(values, old):
            values = pc.replace_substring(values, old, new)
    return values


def _cast(values: Strings) -> pa.ChunkedArray | None:
    """Most columns hold plain numbers, and for those Arrow's cast is the whole check."""
    fractions = holds_any(values[:100], ".eEiI")
    if not fractions and (whole := try_cast(values, pa.int64())) is not None:
        return whole
    numbers = try_cast(values, pa.float64())
    if numbers is not None and not fractions and holds_any(values, "+"):
        signless = try_cast(pc.utf8_ltrim(values, "+"), pa.int64())  # Arrow's integers take no plus sign.
        return numbers if signless is None else signless
    return numbers
