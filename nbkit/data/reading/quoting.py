"""Which cells a warning may quote. Warnings end up in logs, where free text and personal data must not."""

import re
from collections.abc import Iterable

from nbkit.errors import counted, listing

_SHORT_CODE = re.compile(r"(?!(.*\d){9}|.*\d{6})[^\s@]{0,20}( [\d.,]+)?")


def is_quotable(value: object) -> bool:
    """Say whether a value is one short word, maybe with a number after it, and no address or long number."""
    return bool(_SHORT_CODE.fullmatch(str(value).strip()))


def discreet_listing(values: Iterable[object], limit: int = 5) -> str:
    """Quote a few short codes, and only count anything else.

    >>> discreet_listing(["gold"]), discreet_listing(["gold", "call Ann at home"])
    ("'gold'", '2 values')
    """
    values = list(values)
    few = len(values) <= 2 * limit and all(map(is_quotable, values))
    return listing(values, limit) if few else counted(len(values), "value")
