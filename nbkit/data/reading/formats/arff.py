"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nbkit.compat.pandas import to_dates
from nbkit.data.reading.layout.column_names import final_names
from nbkit.data.reading.limits import require_modest_expansion
from nbkit.data.reading.notes import Notes, excerpt
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.syntax.numbers import Number
from nbkit.data.reading.syntax.strings import strings_of
from nbkit.data.reading.types.cells import Cells, Column, Origin
from nbkit.data.reading.types.column_types import ColumnType, to_series
from nbkit.errors import InputError, counted, suggestion
from nbkit.progress import progress_bar

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(
    rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)\s*({_QUOTED}|[^\s%]*)", re.IGNORECASE
)
_VALUE = re.compile(rf"""\s*({_QUOTED}|(?!['"\s])[^,%]*?)\s*(,|%.*|$)""")
_SPARSE_VALUE = re.compile(rf"""\s*(\d+)\s+({_QUOTED}|(?!['"\s])[^,]*?)\s*(?:,|$)""")
_WEIGHT = re.compile(r",\s*\{[\d.]+\}$")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
# Java's date fields as strptime's. Each comes before its own prefixes, since the first match wins.
_JAVA_DATE = {"yyyy": "%Y", "yy": "%y", "MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m"}
_JAVA_DATE |= {"dd": "%d", "d": "%d", "HH": "%H", "H": "%H", "hh": "%I", "a": "%p"}
_JAVA_DATE |= {"mm": "%M", "ss": "%S", "SSS": "%f", "Z": "%z"}


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: str
    labels: tuple[str | None, ...] = ()
    date_format: str = ""

    @property
    def zero(self) -> str | None:
        """What a sparse row means by leaving this attribute out."""
        return self.labels[0] if self.labels else "0" if self.kind == "numeric" else None


def read_arff(content: bytes, file: str, options: ReadOptions, notes: Notes) -> Cells:
    """Read the declared types: numbers, dates, and text for nominal and string attributes."""
    numbered = enumerate((line.decode().strip() for line in content.splitlines()), 1)
    lines = iter([(number, line) for number, line in numbered if line and not line.startswith("%")])
    attributes = list(_attributes(lines, file))
    data = list(lines)
    if not attributes or not data:
        raise InputError(f"{file} has no rows: an ARFF file needs @attribute lines, then @data and the rows.")
    require_modest_expansion(len(content), 8 * len(attributes) * len(data), file, "Load fewer of its rows.")
    if any(_WEIGHT.search(line) for _, line in data if line.endswith("}")):
        notes.doubt(f"Left out the weights that {file} gives its rows.")
    rows = []
    with progress_bar(f"Reading {Path(file).name}", len(data), unit="row") as bar:
        for number, line in data:
            rows.append(_row(_WEIGHT.sub("", line), attributes, f"In {file}, line {number}"))
            bar.update()
    names = final_names([attribute.name for attribute in attributes], options.names, file, notes)
    cells = Cells({}, [Origin(file, np.array([number for number, _ in data]))])
    for name, attribute, values in zip(names, attributes, zip(*rows, strict=True), strict=True):
        cells.columns[name] = _column(attribute, values, cells)
    return cells


def _attributes(lines: Iterator[tuple[int, str]], file: str) -> Iterator[_Attribute]:
    for number, line in lines:
        if line.lower().startswith("@data"):
            return
        if line.lower().startswith("@relation"):
            continue
        where = f"In {file}, line {number}"
        if not (match := _ATTRIBUTE.match(line)):
            raise InputError(f"{where} is neither an @attribute nor @data: {excerpt(line)}.")
        name, kind = _unquoted(match[1]) or "?", match[2].lower()
        if kind.startswith("{"):
            yield _Attribute(name, "nominal", tuple(_values(match[2][1:-1], where)))
        elif kind in ("numeric", "real", "integer"):
            yield _Attribute(name, "numeric")
        elif kind in ("string", "date"):
            yield _Attribute(name, kind, date_format=_unquoted(match[3]) or "")
        else:
            raise InputError(
                f"{where} declares {name!r} as {kind!r}. Only numeric, nominal, string and date are read."
            )


def _row(line: str, attributes: list[_Attribute], where: str) -> list[str | None]:
    if not (line.startswith("{") and line.endswith("}")):
        values = _values(line, where)
        if len(values) == 1 < len(attributes):
            values = [_unquoted(value) for value in re.findall(rf"{_QUOTED}|\S+", line)]
        if len(values) == len(attributes) + 1 and values[-1] == "":
            values.pop()
        if len(values) != len(attributes):
            raise InputError(f"{where} has {counted(len(values), 'value')} for {len(attributes)} attributes.")
        return values
    values, position, pairs = [attribute.zero for attribute in attributes], 0, line[1:-1].strip()
    while position < len(pairs):
        match = _SPARSE_VALUE.match(pairs, position)
        if not match or int(match[1]) >= len(values):
            raise InputError(f"{where} is not a sparse row of {len(values)} attributes: {excerpt(line)}.")
        values[int(match[1])], position = _unquoted(match[2]), match.end()
    return values


def _values(text: str, where: str) -> list[str | None]:
    if not any(sign in text for sign in "'\"%"):
        return [None if value == "?" else value for value in map(str.strip, text.split(","))]
    values, position = [], 0
    while match := _VALUE.match(text, position):
        values.append(_unquoted(match[1]))
        if match[2] != ",":
            return values
        position = match.end()
    raise InputError(f"{where} opens a quote that is not closed: {excerpt(text)}.")


def _unquoted(token: str) -> str | None:
    """Only a bare question mark is a gap."""
    if token[:1] not in ("'", '"'):
        return None if token == "?" else token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _column(attribute: _Attribute, values: tuple[str | None, ...], cells: Cells) -> Column:
    if attribute.kind == "numeric":
        numbers = ColumnType(attribute.name, Number(), frozenset({"NaN"}), stated=True)
        return numbers.convert(strings_of(values), cells.place)
    column = text = to_series(strings_of(values))
    if attribute.kind == "date":
        pattern = _strptime_format(attribute.date_format) or "ISO8601"
        column = to_dates(text, format=pattern, errors="coerce", utc="%z" in pattern)
    elif attribute.kind == "nominal":
        column = text.where(text.isin(attribute.labels))
    if (misfits := column.isna() & text.notna()).any():
        row = int(misfits.argmax())
        fix = suggestion(text[row], attribute.labels) if attribute.labels else "Check its date format."
        raise InputError(
            f"Attribute {attribute.name!r} has {excerpt(text[row])} at {cells.place(row)}, "
            f"which its declaration does not allow. {fix}"
        )
    return column


def _strptime_format(java: str) -> str:
    literal_or_field = "'([^']*)'|" + "|".join(_JAVA_DATE)
    return re.sub(literal_or_field, lambda match: match[1] or _JAVA_DATE.get(match[0], ""), java)
