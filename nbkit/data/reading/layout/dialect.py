"""Which separator a delimited file uses."""

import re
from collections import Counter
from typing import NamedTuple

from nbkit.data.reading.layout.remarks import count_table_rows, holds_values
from nbkit.data.reading.syntax.records import WHITESPACE, Record, records, unwrapped
from nbkit.data.reading.syntax.tokens import COMMENT_MARKS, is_value

_SAMPLE_BYTES = 1 << 16
_FEWEST_ROWS, _MOST_ROWS = 12, 300
_MOST_BYTES = 1 << 18
_MOST_COMMENTS = 5000
_SEPARATORS = (",", "\t", ";", "|")
_SEP_LINE = re.compile(rb'"?sep=([^"\r\n])"?[,;\t ]*(?:\r\n?|\n)', re.IGNORECASE)
_MARKS = tuple(mark.encode() for mark in COMMENT_MARKS)


class _Evidence(NamedTuple):
    agreement: float  # The share of rows that have the commonest width.
    values: float  # The share of cells below the first row that are numbers or dates.
    width: int


def declared_separator(content: bytes) -> tuple[str | None, int]:
    """Read the ``sep=;`` line that tells Excel the separator. Also return where the next line starts."""
    match = _SEP_LINE.match(content)
    return (match[1].decode(), match.end()) if match and match[1].isascii() else (None, 0)


def first_records(content: bytes, sep: str, start: int = 0) -> list[Record]:
    """The records that decide a file's layout: those of its first 64 KB that are not blank."""
    sample: list[Record] = []
    comments = 0
    for record in records(content, sep, start, line=2 if start else 1):
        if any(map(bytes.strip, record.cells)):
            sample.append(record)
            comments += content.startswith(_MARKS, record.start) and comments < _MOST_COMMENTS
        enough = (
            _MOST_ROWS if record.end <= _SAMPLE_BYTES else _FEWEST_ROWS if record.end <= _MOST_BYTES else 5
        )
        if len(sample) - comments >= enough:
            break
    return sample


def find_separator(content: bytes) -> str:
    """Take the separator that gives most rows one width or, in a tie, leaves more values whole.

    >>> find_separator(b"3,5;4,25\\n1,5;2,75\\n")
    ';'
    """
    content = _above_remarks(content)
    fits = {sep: fit for sep in _SEPARATORS if sep.encode() in content and (fit := _fit(content, sep))}
    lines = [_texts(record)[0] for record in _table_records(content, "\n")[:_FEWEST_ROWS]]
    if lines and all(map(is_value, lines[1:])) and not _splits_every_line(lines, fits.get(",")):
        return ";" if any("," in line for line in lines) else ","  # One column, perhaps with decimal commas.
    best = max(fits, key=fits.__getitem__, default=",")
    spaced = _fit(content, WHITESPACE, titles=False) if b" " in content or b"\t" in content else None
    if spaced and spaced.values > (fits[best].values if fits else 0):
        # Sentences have spaces too, so rows that disagree must at least be mostly numbers.
        return WHITESPACE if spaced.agreement == 1 or (not fits and spaced.values > 0.5) else best
    return best


def is_wrapped(content: bytes, sep: str | None) -> bool:
    """Whether lines are quoted as a whole, and have the header's columns once those quotes are gone."""
    content = content[:_SAMPLE_BYTES]
    if b'"' not in content or (inner := unwrapped(content)) == content:
        return False
    sep = sep or find_separator(inner)
    rows = _table_records(_above_remarks(inner), sep)
    width, count = Counter(len(row.cells) for row in rows).most_common(1)[0] if rows else (0, 0)
    full = [row for row in rows if len(row.cells) == width]
    if sep == WHITESPACE or width < 2 or 2 * count <= len(rows):
        return False
    lines = content.splitlines()
    quoted = [row for row in full if unwrapped(lines[row.line - 1]) != lines[row.line - 1]]
    if len(quoted) < len(full):
        # Only the lines that needed it are quoted. A quoted title or remark is no sign of that.
        quoted = [row for row in quoted if row is not full[0] and lines[row.line - 1].endswith(b'"')]
        quoted = [row for row in quoted if not row.cells[1].startswith(b" ")]
    has_values = any(map(is_value, _texts(quoted[-1]))) if quoted else False
    if full[0] is not rows[0]:  # Below a line that does not split, such as "Name", "Lee, Ann" is one value.
        return has_values and not any(map(is_value, _texts(full[0])))
    return has_values or (len(quoted) > 1 and not full[0].cells[1].startswith(b" "))


def _texts(record: Record) -> list[str]:
    return [cell.decode(errors="ignore").strip() for cell in record.cells[:50]]


def _above_remarks(content: bytes) -> bytes:
    """Cut off a short file's remarks, whose commas may outnumber the table's separators."""
    content = content[:_MOST_BYTES]
    lines = first_records(content, "\n")

    def cells_of(line: Record) -> list[str]:
        return re.split(r"[,;\t|]", line.cells[0][:1000].decode(errors="ignore").replace('"', ""))

    if not lines or holds_values(cells_of(lines[-1])):
        return content
    rows = list(map(cells_of, lines))
    count = count_table_rows(rows)
    return content[: lines[count].start] if count < len(rows) and holds_values(rows[count - 1]) else content


def _splits_every_line(lines: list[str], commas: _Evidence | None) -> bool:
    return len(lines) == 1 or (commas is not None and "," in lines[0])


def _table_records(content: bytes, sep: str) -> list[Record]:
    sample = first_records(content, sep)
    return [record for record in sample if not content.startswith(_MARKS, record.start)] or sample


def _fit(content: bytes, sep: str, titles: bool = True) -> _Evidence | None:
    rows = _table_records(content, sep)
    split = [record for record in rows if len(record.cells) > 1 and not record.unclosed_quote]
    if not split:
        return None
    below_titles = [record for record in rows if record.line >= split[0].line] if titles else rows
    header_splits = rows[0] is split[0]
    if not header_splits and (len(split) < 2 or 2 * len(split) <= len(below_titles)):
        return None
    # A row that ends in a separator also agrees with those that are a cell shorter, as its header may be.
    widths = Counter(len(record.cells) for record in split)
    shortened = [len(record.cells) - 1 for record in split if not record.cells[-1].strip()]
    widths.update(width for width in shortened if width in widths)
    width, count = widths.most_common(1)[0]
    cells = [cell for record in (split[1:] or split)[-_FEWEST_ROWS:] for cell in _texts(record)[:width]]
    return _Evidence(count / len(rows), sum(map(is_value, cells)) / len(cells), width)
