"""Dates in the common spellings, each with an optional time and offset."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.syntax.strings import Strings, matching, only_where, python_pattern, try_cast

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH_NAME = f"(?P<month>(?i:{'|'.join(f'{month}|{month[:3]}' for month in _MONTHS)}|sept))\\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?"
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:T|,? +)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<fraction>\d{1,9}))?)?"
    r"(?:[ " + "\u202f" + r"]?(?P<half>[AaPp][Mm]))?"
    r"(?: ?(?P<zone>Z|UTC|GMT|(?P<sign>[-+])(?P<zone_hour>\d\d)(?::?(?P<zone_minute>\d\d))?))?)?"
)
YEAR_FIRST, YEAR_LAST, COMPACT, SERIAL = "2024-01-31", "31/01/2024", "20240131", "45322"
_PATTERNS = {
    YEAR_FIRST: r"(?P<year>[12]\d{3}|9999|0001)[-/.](?P<month>\d{1,2})[-/.](?P<day>\d{1,2})" + _TIME,
    YEAR_LAST: r"(?P<day>\d{1,2})[-/.](?P<month>\d{1,2})[-/.](?P<year>[12]\d{3}|9999|\d\d)" + _TIME,
    "31 Jan 2024": _WEEKDAY + _DAY + "[-/ ]?" + _MONTH_NAME + r",?[-/ ]?(?P<year>\d{4}|\d\d)" + _TIME,
    "Jan 31, 2024": _WEEKDAY + _MONTH_NAME + "[-/ ]" + _DAY + r",?[-/ ](?P<year>\d{4}|\d\d)" + _TIME,
    COMPACT: r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)" + _TIME,
    SERIAL: r"\d{5}(?:\.\d+)?(?P<year>)(?P<zone>)",
}
_COMPILED = {spelling: python_pattern(pattern) for spelling, pattern in _PATTERNS.items()}
_VERSION = re.compile(r"(\d\.\d+|\d+\.\d)\.\d\d")
_SERIAL_OF_1970 = 25_569
# The last year that two digits can mean. These are fixed, so that a file reads the same in any year.
_LAST_YEAR, _LAST_YEAR_OF_BIRTH = 2068, 2026
_BIRTH = re.compile(
    r"(?i:birth|geburt|geboren|geboorte|naissance|nacimiento|nascita|nascimento)"
    r"|(?<![A-Za-z])(?i:born|d\.?o\.?b|bday|bdate)(?![a-z])|(?<=[a-z])(Born|DOB|Dob)(?![a-z])"
)


@dataclass(frozen=True)
class Date:
    """A column of dates. `dayfirst` matters only when the year comes last. Times with offsets become UTC."""

    spelling: str = YEAR_FIRST
    dayfirst: bool = True
    zoned: bool = False
    last_year: int = _LAST_YEAR

    def __str__(self) -> str:
        example = "01/31/2024" if self.spelling == YEAR_LAST and not self.dayfirst else self.spelling
        return f"a date like {example}" + (" with a UTC offset" if self.zoned else "")

    def fits(self, cell: str) -> bool:
        match = _COMPILED[self.spelling].fullmatch(cell)
        return match is not None and bool(match["zone"]) == self.zoned

    def parse(self, values: Strings) -> pa.ChunkedArray:
        """Read trimmed strings as timestamps; misfits and impossible dates are null."""
        if self.spelling == SERIAL:
            days = only_where(matching(values, _PATTERNS[SERIAL]), values).cast(pa.float64())
            seconds = pc.round(pc.multiply(pc.subtract(days, _SERIAL_OF_1970), 86_400)).cast(pa.int64())
            return seconds.cast(pa.timestamp("s")).cast(self._arrow_type("us"))
        for unit in ("us", "ns") if self.spelling == YEAR_FIRST else ():
            if (dates := try_cast(values, self._arrow_type(unit))) is not None:
                return dates
        return pa.chunked_array(map(self._parse_parts, values.chunks), self._arrow_type("us"))

    def _parse_parts(self, values: pa.StringArray) -> pa.Array:
        parts = pc.extract_regex(values, f"^{_PATTERNS[self.spelling]}$")
        days, real_day = self._days(parts)
        microseconds, real_time = _time_of_day(parts)
        zone_fits = (_lengths(parts, "zone") > 0) == self.zoned
        valid = parts.is_valid().to_numpy(zero_copy_only=False) & real_day & real_time & zone_fits
        return pa.array(days * 86_400_000_000 + microseconds, mask=~valid).cast(self._arrow_type("us"))

    def _arrow_type(self, unit: str) -> pa.DataType:
        return pa.timestamp(unit, "UTC" if self.zoned else None)

    def _days(self, parts: pa.StructArray) -> tuple[np.ndarray, np.ndarray]:
        year, month, day = _integers(parts, "year"), _months(parts), _integers(parts, "day")
        if self.spelling == YEAR_LAST and not self.dayfirst:
            day, month = month, day
        year = np.where(_lengths(parts, "year") == 2, self.last_year - (self.last_year - year) % 100, year)
        months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
        days = months.astype("datetime64[D]") + (day - 1).astype("timedelta64[D]")
        return days.astype(np.int64), (month >= 1) & (month <= 12) & (days.astype("datetime64[M]") == months)


def spelling_of(cell: str) -> str | None:
    """The spelling of date that `cell` has, if any. Bare digits are a number unless dtypes= says otherwise."""
    if not 6 <= len(cell) <= 60 or _VERSION.fullmatch(cell):
        return None
    for spelling, pattern in _COMPILED.items():
        if spelling not in (COMPACT, SERIAL) and pattern.fullmatch(cell):
            return spelling
    return None


def last_year_for(column: str) -> int:
    """Two-digit years end at POSIX's 2068, but nobody's birth lies in the future."""
    return _LAST_YEAR_OF_BIRTH if _BIRTH.search(column) else _LAST_YEAR


def has_short_year(date: Date, cell: str) -> bool:
    match = _COMPILED[date.spelling].fullmatch(cell)
    return match is not None and len(match["year"]) == 2


def _time_of_day(parts: pa.StructArray) -> tuple[np.ndarray, np.ndarray]:
    hour, minute, second = (_integers(parts, name) for name in ("hour", "minute", "second"))
    half = pc.index_in(pc.ascii_lower(parts.field("half")), pa.array(["am", "pm"])).fill_null(-1).to_numpy()
    real = (hour <= np.where(half < 0, 23, 12)) & (minute < 60) & (second < 60)
    hour = np.where(half < 0, hour, hour % 12 + 12 * half)
    offset = _integers(parts, "zone_hour") * 60 + _integers(parts, "zone_minute")
    offset = np.where(pc.starts_with(parts.field("sign"), "-").fill_null(False), -offset, offset)
    nanoseconds = _integers(parts, "fraction") * 10 ** (9 - _lengths(parts, "fraction"))
    return ((hour * 60 + minute - offset) * 60 + second) * 1_000_000 + nanoseconds // 1000, real


def _months(parts: pa.StructArray) -> np.ndarray:
    if pc.any(pc.ascii_is_decimal(parts.field("month"))).as_py():
        return _integers(parts, "month")
    names = pc.ascii_lower(pc.utf8_slice_codeunits(parts.field("month"), 0, 3))
    return pc.index_in(names, pa.array([month[:3] for month in _MONTHS])).fill_null(-1).to_numpy() + 1


def _lengths(parts: pa.StructArray, name: str) -> np.ndarray:
    return pc.binary_length(parts.field(name)).fill_null(0).to_numpy()


def _integers(parts: pa.StructArray, name: str) -> np.ndarray:
    """A part of each date as a number, and 0 where that part is absent."""
    present = _lengths(parts, name) > 0
    if not present.any():
        return np.zeros(len(parts), np.int64)
    return only_where(pa.array(present), parts.field(name)).cast(pa.int64()).fill_null(0).to_numpy()
