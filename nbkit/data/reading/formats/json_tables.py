"""JSON and JSON Lines: records, columns, or rows of cells."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from nbkit.data.reading.formats.typed_cells import as_text, cells_of_columns, cells_of_grid
from nbkit.data.reading.layout.column_names import final_names, unique_names
from nbkit.data.reading.limits import require_columns, require_modest_expansion
from nbkit.data.reading.notes import NoRowsError, Notes, excerpt
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.types.cells import Cells, Origin
from nbkit.errors import InputError, listing
from nbkit.progress import progress_bar

# Python writes any column's gaps as NaN.
_CONSTANTS = {"NaN": None, "Infinity": np.inf, "-Infinity": -np.inf}
_NEXT_VALUE = re.compile(r"\S")
_PROGRESS_BYTES = 1 << 18
_BATCH_LINES = 10_000
_TWO_OBJECTS = re.compile(rb'(?:\s*+\{\s*+"[^\n]*\}[ \r]*\n){2}')
_KeyPath = tuple[str, ...]


def read_json(content: bytes, file: str, options: ReadOptions, notes: Notes, is_piece: bool = False) -> Cells:
    """Read one JSON document, or one value after another, as a piece of a JSON Lines file always is."""
    values = _objects_by_line(content, file) or list(_values(content.decode(), file))
    items = values if len(values) > 1 or is_piece else _items_of(values[0], file, notes)
    if not any(items):
        raise NoRowsError(f"{file} is empty: it has no records.")
    try:
        if all(isinstance(item, list) for item in items):
            if odd := [number for number, item in enumerate(items, 1) if len(item) != len(items[0])]:
                raise InputError(f"In {file}, row {odd[0]} has another length than the first row.")
            return cells_of_grid(dict(enumerate(items, 1)), file, options, notes)
        origin = Origin(file, np.arange(1, len(items) + 1), "record")
        return cells_of_columns(_columns_of(items, file, options, notes), origin, options)
    except UnicodeEncodeError as error:
        half = error.object[error.start : error.end]
        raise InputError(f"{file} has half of a character: {half!a}.") from None


def _objects_by_line(content: bytes, file: str) -> list[Any] | None:
    """Decode many lines in one call, which is twice as quick. Return None unless each is one object."""
    if not has_json_lines(content):
        return None
    lines, values = content.rstrip().split(b"\n"), []
    with progress_bar(f"Reading {Path(file).name}", len(lines), unit="line") as bar:
        for start in range(0, len(lines), _BATCH_LINES):
            try:
                values += json.loads(
                    b"[%b]" % b",\n".join(lines[start : start + _BATCH_LINES]), parse_constant=_CONSTANTS.get
                )
            except (RecursionError, ValueError):
                return None
            bar.update(len(values) - bar.n)
    return values if len(values) == len(lines) else None


def has_json_lines(head: bytes) -> bool:
    return bool(_TWO_OBJECTS.match(head))


def _values(text: str, file: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(parse_constant=_CONSTANTS.get), 0
    with progress_bar(f"Reading {Path(file).name}", len(text), unit="B", unit_scale=True) as bar:
        while start := _NEXT_VALUE.search(text, position):
            try:
                value, position = decoder.raw_decode(text, start.start())
            except json.JSONDecodeError as error:
                rest = text[error.pos : error.pos + 100].splitlines()
                found = excerpt(rest[0], 30) if rest else "the end of the file, which looks cut off"
                reason = error.msg.removesuffix(" at")
                raise InputError(
                    f"In {file}, line {error.lineno} is not valid JSON ({reason}) at {found}. "
                    "JSON allows no comments, code fences, single quotes or trailing commas."
                ) from None
            except (RecursionError, ValueError) as error:
                raise InputError(f"{file} cannot be read as JSON: {error}.") from None
            if position > bar.n + _PROGRESS_BYTES:
                bar.update(position - bar.n)
            yield value


def _items_of(document: Any, file: str, notes: Notes) -> list[Any]:
    """Find the records or rows in a document, in any of the shapes that pandas and web services write."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise InputError(f"{file} holds a single value, not a table.")
    parts = list(document.values())
    if isinstance(document.get("columns"), list) and _is_list_of(list, document.get("data")):
        return _split_records(document, file, notes)
    nested = [key for key, part in document.items() if _is_list_of(dict, part)]
    if len(nested) == 1:
        notes.add(f"Read the records under the key {nested[0]!r}.")
        return list(document[nested[0]])
    if nested:
        keys = listing(nested)
        raise InputError(f"{file} holds several tables, under {keys}. Save the one that you want by itself.")
    if _is_list_of(list, parts):
        if len({len(part) for part in parts}) > 1:
            raise InputError(f"The columns in {file} have different lengths.")
        return [dict(zip(document, row, strict=True)) for row in zip(*parts, strict=True)]
    return _keyed_records(document, notes) if _is_list_of(dict, parts) else [document]


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


def _split_records(document: dict[str, Any], file: str, notes: Notes) -> list[dict[str, Any]]:
    names = unique_names([as_text(name) for name in document["columns"]], notes)
    if any(len(row) != len(names) for row in document["data"]):
        raise InputError(f"In {file}, some rows under 'data' have another length than 'columns'.")
    records = [dict(zip(names, row, strict=True)) for row in document["data"]]
    labels = document.get("index")
    return _labelled(labels, records) if isinstance(labels, list) and len(labels) == len(records) else records


def _keyed_records(document: dict[str, dict[str, Any]], notes: Notes) -> list[dict[str, Any]]:
    """An object of objects is keyed by column and then by row, unless its values or row numbers say otherwise."""
    inner = list(dict.fromkeys(key for part in document.values() for key in part))
    parts = list(document.values())
    mixed = any(len({isinstance(v, str) for v in part.values() if v is not None}) > 1 for part in parts)
    if not all(key.isdigit() for key in inner) and (mixed or all(key.isdigit() for key in document)):
        notes.add("Read each top-level key as a row.")
        return _labelled(list(document), parts)
    notes.add("Read each top-level key as a column.")
    return _labelled(inner, [{name: part.get(key) for name, part in document.items()} for key in inner])


def _labelled(labels: list[Any], records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keep the rows' labels as a column, unless they only count the rows."""
    if all(str(label) == str(position) for position, label in enumerate(labels)):
        return records
    name = "index"
    while any(name in record for record in records):
        name += "_"
    return [{name: label, **record} for label, record in zip(labels, records, strict=True)]


def _columns_of(items: list[Any], file: str, options: ReadOptions, notes: Notes) -> dict[str, Any]:
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict):
            raise InputError(f"In {file}, record {number} is {excerpt(as_text(item))}, not an object.")
    columns = dict(_flattened(items, (), file))
    names = final_names([".".join(path).strip() for path in columns], options.names, file, notes)
    return dict(zip(names, columns.values(), strict=True))


def _flattened(
    records: list[dict[str, Any]], path: _KeyPath, file: str
) -> Iterator[tuple[_KeyPath, list[Any]]]:
    """Yield each column with its path of keys. Objects inside records become columns of their own."""
    keys = dict.fromkeys(chain.from_iterable(records))
    require_columns(len(keys), file)
    # Records with keys of their own make a table that is nearly all gaps.
    stored = 8 * sum(map(len, records))
    require_modest_expansion(
        stored, 8 * len(keys) * len(records), file, "Its records share too few of their keys."
    )
    for key in keys:
        values = [record.get(key) for record in records]
        if type(next(filter(None, values), None)) is dict and set(map(type, values)) <= {dict, type(None)}:
            yield from _flattened([value or {} for value in values], (*path, key), file)
        else:
            yield (*path, key), values
