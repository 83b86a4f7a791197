"""Columns of plain numbers, ISO dates or true and false, which can be parsed a chunk at a time and many at once.

Whatever is accepted here has the values that `find_candidates` would give the whole column.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.dates import YEAR_FIRST, Date
from nbkit.data.reading.syntax.distinct import Distinct
from nbkit.data.reading.syntax.numbers import LARGEST_EXACT, Number, first_code
from nbkit.data.reading.syntax.strings import Strings, holds_any, offsets_and_bytes, tiles, try_cast
from nbkit.data.reading.syntax.tokens import GAPS
from nbkit.data.reading.types.candidates import find_candidates
from nbkit.data.reading.types.cells import Parsed
from nbkit.data.reading.types.column_types import Boolean, Syntax

ARROW_TYPES = {
    "whole": pa.int64(),
    ".": pa.float64(),
    ",": pa.float64(),
    "date": pa.timestamp("us"),
    "truth": pa.bool_(),
}
NUMBER_KINDS = {"whole", ".", ","}
_ALL_KINDS = frozenset(ARROW_TYPES)
_BATCH_CELLS = 50_000
_GAPS = frozenset(word.encode() for word in GAPS)
_WHOLE = rb"-?(?:0|[1-9]\d{0,14})"
_NUMBERS = re.compile(rb"(?:%b(?:[.,]\d+)?(?:[eE][-+]?\d\d?)?\n)+" % _WHOLE)
_ONLY_WHOLE = re.compile(rb"(?:%b\n)+" % _WHOLE)
_NOT_THOUSANDS = re.compile(rb"(?m)[.,](?!\d{3}$)|(?:^-?0|\d{4})[.,]")
_DATES = re.compile(rb"(?:[12]\d{3}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?\n)+")
_TRUTHS = re.compile(rb"(?:(?:true|True|TRUE|false|False|FALSE)\n)+")
_ZERO, _PLUS = b"0+"


class Spelling(NamedTuple):
    kind: str  # A key of `ARROW_TYPES`: for numbers with fractions, their decimal mark.
    has_gap_words: bool
    is_sure: bool = True  # Numbers such as 1.234 have a decimal point only if another column shows one.


# An object for each column of a wide table would keep the garbage collector busy.
_spelling = cache(Spelling)


def plain_spellings(columns: Iterable[tuple[bytes, ...]]) -> dict[int, Spelling]:
    """Find the columns whose first cells are plain."""
    found = {}
    for position, cells in enumerate(columns):
        filled = [cell for cell in map(bytes.strip, cells) if cell]
        if has_gap_words := not _GAPS.isdisjoint(filled):
            filled = [cell for cell in filled if cell not in _GAPS]
        text = b"\n".join(filled) + b"\n"
        if _ONLY_WHOLE.fullmatch(text):
            found[position] = _spelling("whole", has_gap_words)
        elif _NUMBERS.fullmatch(text) and (has_point := b"." in text) != (b"," in text):
            if (is_sure := bool(_NOT_THOUSANDS.search(text))) or has_point:
                found[position] = _spelling("." if has_point else ",", has_gap_words, is_sure)
        elif _DATES.fullmatch(text):
            found[position] = _spelling("date", has_gap_words)
        elif _TRUTHS.fullmatch(text) and len(filled) == len(cells):
            found[position] = _spelling("truth", False)
    return found


def without_guesses(plan: dict[int, Spelling], has_commas: Callable[[], bool]) -> dict[int, Spelling]:
    """Keep the columns that are not sure only if the others show a decimal point and no comma."""
    sure = {position: spelling for position, spelling in plan.items() if spelling.is_sure}
    shows_point = {spelling.kind for spelling in sure.values()} & {".", ","} == {"."}
    return plan if len(sure) == len(plan) or (shows_point and not has_commas()) else sure


def kinds_for(options: ReadOptions, column: str) -> Set[str]:
    """The kinds that `column` may be parsed as; none if the options need its cells as they are written."""
    numbers = {"whole", options.decimal} if options.decimal else NUMBER_KINDS
    if options.is_silent_on(column):
        return numbers | {"date", "truth"} if options.decimal else _ALL_KINDS
    dtype, gap_words = options.dtype_for(column), options.gap_words_for(column) - GAPS - {""}
    if dtype is None or dtype.kind in "iuf":
        return numbers if all(map(Number().fits, gap_words)) else set()
    return {"M": {"date"}, "b": {"truth"}}.get(dtype.kind, set()) if not gap_words else set()


def kinds_of(syntax: Syntax) -> Set[str]:
    """The kinds that give the same values as `syntax`."""
    if isinstance(syntax, Number):
        return set() if syntax.unit else {"whole", syntax.decimal}
    if isinstance(syntax, Date):
        return {"date"} if syntax.spelling == YEAR_FIRST and not syntax.zoned else set()
    return {"truth"} if isinstance(syntax, Boolean) else set()


def parse_columns(columns: list[Any], plan: dict[int, Spelling]) -> dict[int, Parsed]:
    """Put NumPy arrays in place of the planned columns. Those that are not plain in these rows are left out."""
    alike, found = defaultdict(list), {}
    for position, spelling in plan.items():
        if isinstance(columns[position], np.ndarray):
            found[position] = parsed_as(spelling.kind)
        else:
            alike[spelling.kind, columns[position].type].append(position)
    size = max(_BATCH_CELLS // max(len(columns[0]), 1), 1)
    for (kind, _), positions in alike.items():
        for start in range(0, len(positions), size):
            batch = positions[start : start + size]
            for position, result in zip(batch, _parsed([columns[at] for at in batch], kind), strict=True):
                if result:
                    columns[position], found[position] = result
    return found


def hides_codes(content: bytes, start: int, end: int, sep: str, columns: list[pa.ChunkedArray]) -> bool:
    """Whether Arrow may have taken a cell such as 007, 0x1F or +49 for a number, between these offsets.

    It has not if the columns that it left as strings hold every cell that starts so.
    """
    data, edges = np.frombuffer(content, np.uint8, end - start, start), list(f'{sep}\r\n"'.encode())
    places = np.concatenate([[0], *_after_low_bytes(data, ord(sep), content.find(b"+", start, end) >= 0)])
    places = places[starts_code(data[places], data.take(places + 1, mode="clip"), sep)]
    is_padded = np.isin(data[places - 1], list(b" \t")) & np.isin(data[places - 2], [*edges, *b" \t"])
    count = np.count_nonzero(np.isin(data[places - 1], edges) | is_padded | (places < 2))
    strings = [column for column in columns if column.type == pa.string()] if count else []
    for part in (part for column in strings for part in column.chunks):
        offsets, text = offsets_and_bytes(part)
        starts = offsets[:-1][np.diff(offsets) > 1]
        count -= np.count_nonzero(starts_code(text[starts], text[starts + 1], sep))
    return bool(count)


def _after_low_bytes(data: np.ndarray, sep: int, has_plus: bool) -> Iterator[np.ndarray]:
    """Find what may be codes that follow a separator, a line end, a quote or a space."""
    for start, tile in tiles(data, 2):
        before, first = tile[:-2], tile[1:-1]
        found = first == _ZERO
        found &= tile[2:] >= _ZERO
        if has_plus:
            found |= first == _PLUS
        found &= before <= ord(",") if sep <= ord(",") else (before <= ord('"')) | (before == sep)
        if found.any():
            yield np.flatnonzero(found) + start + 1


def starts_code(first: np.ndarray, second: np.ndarray, sep: str) -> np.ndarray:
    """Which cells with these first two bytes may be codes."""
    return (first == _PLUS) | ((first == _ZERO) & (second >= _ZERO) & (second != ord(sep)))


def is_exact(values: np.ndarray) -> bool:
    """Whether no number may be a long identifier, or a word such as NaN."""
    return bool(-LARGEST_EXACT < values.min(initial=0) <= values.max(initial=0) < LARGEST_EXACT)


@cache
def parsed_as(kind: str, gap_words: frozenset[str] = frozenset()) -> Parsed:
    return Parsed(frozenset([kind]), gap_words)


def _parsed(columns: list[pa.ChunkedArray], kind: str) -> Iterable[tuple[np.ndarray, Parsed] | None]:
    """Each call into Arrow has a fixed cost, so short columns are parsed as one."""
    chunks = [chunk for column in columns for chunk in column.chunks]
    joined = pa.chunked_array([chunks[0] if len(chunks) == 1 else pa.concat_arrays(chunks)])
    words: list[frozenset[str]] = [frozenset()] * len(columns)
    if joined.type == pa.string():
        trimmed = Distinct.of(joined)
        filled, gap_words = trimmed.without(GAPS)
        for word in gap_words:
            cells = pc.equal(trimmed.values, word).fill_null(False).to_numpy().reshape(len(columns), -1)
            words = [own | {word} if has else own for own, has in zip(words, cells.any(axis=1), strict=True)]
        values = None if first_code(filled) else _exact(_cast(filled.values, kind))
    else:
        values = _exact(joined)
    if values is None and columns[1:]:
        return (result for column in columns for result in _parsed([column], kind))
    if values is None:
        return [_by_the_rules(joined) if joined.type == pa.string() and kind in NUMBER_KINDS else None]
    rows = list(values.reshape(len(columns), -1))
    if columns[1:] and kind == "whole" and values.dtype.kind == "f":  # One column's gaps are not another's.
        rows = [row if np.isnan(row).any() else row.astype(np.int64) for row in rows]
    return ((row, parsed_as(kind, own)) for row, own in zip(rows, words, strict=True))


def _cast(text: Strings, kind: str) -> pa.ChunkedArray | None:
    if kind == "truth":
        return Boolean().parse(text)
    if kind == ",":
        return None if holds_any(text, ".") else try_cast(pc.replace_substring(text, ",", "."), pa.float64())
    return try_cast(text, ARROW_TYPES[kind])


def _exact(parsed: pa.ChunkedArray | None) -> np.ndarray | None:
    """Return None unless the numbers are exact, or if a truth is missing."""
    if parsed is None or (parsed.type == pa.bool_() and parsed.null_count):
        return None
    values = (parsed.chunk(0) if parsed.num_chunks == 1 else parsed.combine_chunks()).to_numpy(
        zero_copy_only=False
    )
    if values.dtype.kind in "bM" or is_exact(values):
        return values
    in_range = np.count_nonzero((values > -LARGEST_EXACT) & (values < LARGEST_EXACT))
    return values if in_range == len(values) - parsed.null_count else None


def _by_the_rules(text: Strings) -> tuple[np.ndarray, Parsed] | None:
    """For what the first rows did not show, such as fractions after whole numbers."""
    found = find_candidates(Distinct.of(text))
    if len(found.readings) != 1 or found.marks or found.flags:
        return None
    ((syntax, parsed),) = found.readings.items()
    values = _exact(found.column.spread(parsed)) if isinstance(syntax, Number) and not syntax.unit else None
    kind = getattr(syntax, "decimal", "") if found.decides else "whole"
    return None if values is None else (values, parsed_as(kind, frozenset(found.gap_words)))
