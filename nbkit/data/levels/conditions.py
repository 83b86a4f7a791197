"""Conditions as a person would write them."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from nbkit.data.columns.distributions import Bins

_DIGITS = range(4, 18)
_LONGEST_CATEGORY = 80
_LONGEST_NUMBER = 1e15


def title(name: object) -> str:
    """Name a column. A bare number would read as a value."""
    return f"column {name}" if isinstance(name, int | float | np.number) else str(name)


def equals(name: object, value: object) -> str:
    """Spell the condition for a category. Spaces that would be invisible are put in quotes.

    >>> equals("plan", "pro"), equals("plan", "pro ")
    ('plan = pro', "plan = 'pro '")
    """
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if len(text) > _LONGEST_CATEGORY:
        text = text[: _LONGEST_CATEGORY - 1] + "…"
    return f"{title(name)} = {text if text and text == text.strip() else repr(text)}"


def holds(name: object, value: object) -> str:
    """Spell a row's own value of a column, with numbers rounded.

    >>> holds("charge", 71.23456), holds("signup", pd.Timestamp("2024-03-01")), holds("plan", None)
    ('charge = 71.23', 'signup = 2024-03-01', 'plan is missing')
    """
    if pd.isna(value) is True:
        return is_missing(name)
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return equals(name, str(value).removesuffix(" 00:00:00"))
    return equals(name, short(float(value)) if isinstance(value, float | np.floating) else value)


def mentions(name: object, words: list[str]) -> str:
    """Spell the words that stand for a text.

    >>> mentions("review", ["slow", "crashes"])
    'review has the words ‘slow’, ‘crashes’'
    """
    quoted = ", ".join(f"‘{word[:_LONGEST_CATEGORY]}’" for word in words)
    return f"{title(name)} has the word{'s' * (len(words) > 1)} {quoted}"


def is_missing(name: object) -> str:
    """Spell the condition for a gap."""
    return f"{title(name)} is missing"


def within(bins: Bins, low: float, high: float, value: float) -> str:
    """Spell ``low < x <= high``, with enough digits that the ends differ and `value` lies between them."""
    # A very common value has a bin of its own, and the bin below reads better as "x < value".
    below_spike = high < math.inf and np.nextafter(high, math.inf) in bins.lows and not bins.whole
    high = float(np.nextafter(high, math.inf)) if below_spike else high
    left, right = _rounded_ends(bins, low, high, value, below_spike) if bins.kind == "number" else (low, high)
    name, sign = title(bins.name), "<" if below_spike else "≤"
    if math.isinf(low):
        return f"{name} is present" if math.isinf(high) else f"{name} {sign} {spell(bins, right)}"
    if math.isinf(high):
        return f"{name} > {spell(bins, left)}"
    return f"{spell(bins, left)} < {name} {sign} {spell(bins, right)}"


def spell(bins: Bins, value: float) -> str:
    """Spell one value of a column: a date, a duration, or a number in full."""
    if bins.kind == "date":
        return str(pd.Timestamp(int(value), unit=bins.unit)).removesuffix(" 00:00:00")
    if bins.kind == "duration":
        return str(pd.Timedelta(int(value), unit=bins.unit)).removesuffix(" 00:00:00").removeprefix("0 days ")
    if value == int(value) and abs(value) < _LONGEST_NUMBER:
        return str(int(value))
    number = np.float32(value) if bins.dtype.lower() == "float32" else value
    is_extreme = not 1e-7 <= abs(value) < _LONGEST_NUMBER
    return str(number) if is_extreme else np.format_float_positional(number, trim="-")


def short(value: float, digits: int = _DIGITS[0]) -> float:
    """Round to significant `digits`, but keep the whole part of a number that is written in full.

    >>> short(0.000123456), short(123456.7)
    (0.0001235, 123457.0)
    """
    if not math.isfinite(value) or value == 0:
        return value
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    return float(round(value, max(0, decimals) if abs(value) < _LONGEST_NUMBER else decimals))


def _rounded_ends(bins: Bins, low: float, high: float, value: float, strict: bool) -> tuple[float, float]:
    precision: Callable = np.float32 if bins.dtype.lower() == "float32" else float
    span = bins.highs[-1] - bins.lows[0] if bins.counts else 0
    slack = (high - low if math.isfinite(high - low) else span) / 100
    for digits in _DIGITS:
        left, right = short(low, digits), short(high, digits)
        if abs(left - low) > slack or abs(right - high) > slack:
            continue
        inside = math.isinf(value) or precision(left) < precision(value) <= precision(right)
        if inside and not (strict and value == right):
            return left, right
    return low, high
