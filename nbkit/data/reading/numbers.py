"""Numbers as people write them: ``1,234.50``, ``1.234,50``, ``(12.5)``, ``−4``, ``$3``."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.strings import joined_bytes, matching, only_where, python_pattern

_SPACES = " \u00a0\u202f\u2009"
_CURRENCY = "[A-Z]{0,2}\\$|[€£¥₹₩₽₺]|USD|EUR|GBP|CHF|JPY|kr|zł"
_MEASURE = "%|‰|°[CF]?|[kmµ]?g|[kcmµ]m|m[²³2]?|m?l|km/h|mph|lbs?|oz|ft|ms|s|min|h|[kM]?Wh?|[kMG]?Hz|[kKMGT]B"
_UNIT = re.compile(
    rf"[-−+(]?(?:({_CURRENCY}).*[\d)]|[\d.,].*?(?:({_CURRENCY}|%|‰|°[CF]?)|\s({_MEASURE}))\)?)"
)
UNIT_NAME = re.compile(f"{_CURRENCY}|{_MEASURE}")
_OCTET = r"(?:25[0-5]|2[0-4]\d|1?\d?\d)"
_PHONE_DIGITS = 10
_MOST_DIGITS = 18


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
        return bool(_COMPILED[self.decimal].fullmatch(cell))

    def parse(self, values: pa.Array) -> pa.Array:
        """Read trimmed strings as int64 if all are written as whole numbers, else as float64; misfits are null."""
        if self.unit:
            values = pc.replace_substring_regex(values, self._unit_pattern(), "", max_replacements=1)
        if (numbers := self._parse_plain(values)) is not None:
            return numbers
        values = only_where(matching(values, _PATTERNS[self.decimal]), values)
        present = joined_bytes(values)
        thousands = "," if self.decimal == "." else "."
        spelling = {
            **dict.fromkeys(thousands + _SPACES + "'’+)", ""),
            **dict.fromkeys("−–(", "-"),
            self.decimal: ".",
        }
        for old, new in spelling.items():
            if old != new and old.encode() in present:
                values = pc.replace_substring(values, old, new)
        if pc.any(pc.ends_with(values, "-")).as_py():
            values = pc.replace_substring_regex(values, "^(.*)-$", r"-\1")
        return _cast(values, whole=not joined_bytes(values).translate(None, b"0123456789-"))

    def _parse_plain(self, values: pa.Array) -> pa.Array | None:
        """Most columns hold only digits, signs and decimal marks, and for those Arrow's cast is the whole check."""
        marks = joined_bytes(values).translate(None, b"0123456789-")
        if marks.translate(None, b"eE+" + self.decimal.encode()):
            return None
        try:
            return _cast(pc.replace_substring(values, ",", ".") if b"," in marks else values, whole=not marks)
        except pa.ArrowInvalid:
            return None

    def _unit_pattern(self) -> str:
        return f"[{_SPACES}]?{self.unit.replace('$', '[$]')}[{_SPACES}]?"


def unit_of(cell: str) -> str:
    """The currency sign or unit beside a number, if there is one.

    >>> unit_of("-$3.50"), unit_of("12 kg"), unit_of("7%"), unit_of("4G")
    ('$', 'kg', '%', '')
    """
    match = _UNIT.fullmatch(cell) if len(cell) < 40 else None
    return (match[1] or match[2] or match[3]) if match else ""


def looks_numeric(cell: str) -> bool:
    if _COMPILED["."].fullmatch(cell) or _COMPILED[","].fullmatch(cell):
        return True
    unit = unit_of(cell)
    return bool(unit) and (Number(".", unit).fits(cell) or Number(",", unit).fits(cell))


def first_code(values: pa.Array) -> str | None:
    """Find a value that shows a column of digits to be identifiers, which would be damaged as numbers.

    That is one with a leading zero, one with more digits than int64 holds, or a phone number.
    """
    padded = pc.and_not(pc.starts_with(values, "0"), pc.starts_with(values, "0."))
    suspect = pc.or_(padded, pc.starts_with(values, "+"))
    lengths = pc.binary_length(values)
    if (pc.max(lengths).as_py() or 0) > _MOST_DIGITS:
        long = pc.greater(lengths, _MOST_DIGITS)
        suspect = pc.or_(suspect, pc.and_not(long, pc.match_substring(values, ".")))
    suspects = values.filter(pc.and_(suspect, pc.greater(lengths, 1)))
    if not len(suspects):
        return None
    pattern = rf"0\d.*|[-+]?\d{{{_MOST_DIGITS + 1},}}|\+\d{{{_PHONE_DIGITS},}}"
    codes = suspects.filter(matching(suspects, pattern))
    return codes[0].as_py() if len(codes) else None


_ADDRESS = re.compile(rf"{_OCTET}(?:\.{_OCTET}){{3}}")


def is_ip_address(cell: str) -> bool:
    """192.168.100.200 would otherwise pass for a number with thousands points."""
    return bool(_ADDRESS.fullmatch(cell))


def _cast(values: pa.Array, whole: bool) -> pa.Array:
    try:
        return values.cast(pa.int64() if whole else pa.float64())
    except pa.ArrowInvalid:
        return values.cast(pa.float64())  # Too large for int64.
