"""Splits delimited text into records, one at a time.

This is the definition of the syntax. It reads each file's first lines, and whatever Arrow's faster parser
would read differently: short rows, padded quotes, runs of spaces.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from nbkit.data.reading.limits import MOST_COLUMNS

WHITESPACE = "whitespace"

_LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_WRAPPED_LINE = re.compile(rb'"(?<![^\r\n]")((?:[^"\r\n]++|"")++)"[,;\t]*+(?![^\r\n])')


class Record(NamedTuple):
    """A row's cells, the line and offset at which it starts, and those at which the next one starts."""

    cells: list[bytes]
    line: int
    start: int
    next_line: int
    end: int
    unclosed_quote: bool = False


def records(content: bytes, sep: str, start: int = 0, line: int = 1) -> Iterator[Record]:
    """Yield the records from offset `start` on. A line with an unclosed quote is split as if it had no quotes.

    >>> [record.cells for record in records(b'a, "b, c"\\n1,2', ",")]
    [[b'a', b'b, c'], [b'1', b'2']]
    """
    separator = None if sep == WHITESPACE else sep.encode()
    while start < len(content) and (match := _LINE.match(content, start)):
        has_quote = b'"' in match[1]
        if has_quote and (quoted := _quoted_record(content, start, sep)):
            cells, end = quoted
            record = Record(cells, line, start, line + count_line_ends(content[start:end], 0, end), end)
        else:
            record = Record(
                match[1].split(separator, MOST_COLUMNS), line, start, line + 1, match.end(), has_quote
            )
        yield record
        start, line = record.end, record.next_line


def unwrapped(content: bytes) -> bytes:
    """Undo the quotes that a spreadsheet puts around each line of a file that it opened as one column.

    >>> unwrapped(b'"1,""a";;\\n2,b')
    b'1,"a\\n2,b'
    """
    return _WRAPPED_LINE.sub(lambda line: line[1].replace(b'""', b'"'), content)


def count_line_ends(content: bytes, start: int, end: int) -> int:
    feeds = content.count(b"\n", start, end)
    if content.find(b"\r", start, end) < 0:
        return feeds
    return feeds + content.count(b"\r", start, end) - content.count(b"\r\n", start, end)


def line_at(content: bytes, offset: int) -> int:
    return 1 + count_line_ends(content, 0, offset)


def _quoted_record(content: bytes, position: int, sep: str) -> tuple[list[bytes], int] | None:
    cells, pattern = [], _cell_pattern(sep)
    while match := pattern.match(content, position):
        doubled, escaped, bare, line_end = match.groups()
        if doubled is not None:
            cells.append(doubled.replace(b'""', b'"'))
        elif escaped is not None:
            cells.append(escaped.replace(b'\\"', b'"'))
        elif bare.startswith(b'"') and bare.count(b'"') % 2:
            return None
        else:
            cells.append(bare)
        position = match.end()
        if line_end is not None or len(cells) > MOST_COLUMNS:
            return cells, position
    return None


@lru_cache
def _cell_pattern(sep: str) -> re.Pattern[bytes]:
    """Match one cell and what ends it. Inside quotes, a quote is doubled or, on one line, has a backslash."""
    separator = r"[ \t]++" if sep == WHITESPACE else re.escape(sep)
    padding = "[" + " \t".replace(sep, "") + "]*"
    bare = r"[^ \t\r\n]*+" if sep == WHITESPACE else rf"(?:(?!{separator})[^\r\n])*+"
    cell = rf'"((?:[^"]++|"")*+)"|"((?:[^"\\\r\n]++|\\[^\r\n])*+)"|({bare})'
    ending = rf"{padding}(\r\n?|\n|\Z)|{padding}?{separator}"
    return re.compile(rf"{padding}+(?:{cell})(?:{ending})".encode())
