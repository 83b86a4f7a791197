"""Which reader a file needs. Its content decides, since names such as .xls or .data often mislead."""

import codecs
import io
import re

from nbkit.data.reading.formats.arff import read_arff
from nbkit.data.reading.formats.columnar import read_columnar
from nbkit.data.reading.formats.delimited import read_delimited
from nbkit.data.reading.formats.excel import read_workbook
from nbkit.data.reading.formats.json_tables import read_json
from nbkit.data.reading.notes import Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.sources.content import as_utf8, read_content
from nbkit.data.reading.sources.locations import Source
from nbkit.data.reading.types.cells import Cells
from nbkit.errors import InputError

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COLUMNAR = re.compile(rb"PAR1[\x00-\x1f]|ARROW1\0\0|\xff\xff\xff\xff")
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.\w{2,4})?$", re.IGNORECASE)
_JSON_START = re.compile(rb'\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{|\[\s*["\d-]))')
_ARFF_START = re.compile(rb"(\s|%[^\r\n]*+)*+@(relation|attribute)\s", re.IGNORECASE)
_CONTROL = bytes(set(range(32)) - set(b"\t\n\r\f\x1b\x1f\x01"))
_NOT_TABLES = {
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0\0\0\0": "a picture, not a table.",
    rb"%PDF-": "a PDF document, not a table.",
    rb"SQLite format 3\0": "an SQLite database. Read a table from it with pandas.read_sql.",
    rb"\x80[\x02-\x05]": "a pickle, which can run code when it is opened, so nbkit does not read it.",
    rb"FEA1.\0": "in the first Feather format, which Arrow has retired. Save it again.",
    rb"version https://git-lfs": "a Git LFS pointer, not the data. Run git lfs pull.",
    rb"(?i)(\xef\xbb\xbf)?\s*(<!--.*?-->\s*)?<(!doctype html|html|head|body|table|meta)[\s>]": (
        "an HTML page, not a table. If a download saved a login or preview page, use the raw file's link."
    ),
    rb"(\xef\xbb\xbf)?\s*<\?xml": "XML, which nbkit does not read. Try pandas.read_xml.",
}


def read_cells(source: Source, options: ReadOptions, notes: Notes) -> Cells:
    """Read one file of any format into columns."""
    content, file = read_content(source), source.name
    if content.startswith(_WORKBOOK):
        return read_workbook(content, file, options, notes)
    if options.sheet is not None:
        raise InputError(f"sheet= is for workbooks, and {file} is not one.")
    if _COLUMNAR.match(content):
        return read_columnar(content, file, options, notes)
    _refuse_other_files(content, file, options)
    encoding = "utf-8" if isinstance(source.location, io.TextIOBase) else options.encoding
    content = as_utf8(content, file, encoding, notes)
    if not re.search(rb"\S", content):
        raise InputError(f"{file} is empty.")
    if _ARFF_START.match(content):
        return read_arff(content, file, options, notes)
    if _is_json(content, file, options):
        return read_json(content, file, options, notes)
    return read_delimited(content, file, options, notes)


def is_delimited(head: bytes, file: str, options: ReadOptions) -> bool:
    """Whether an unpacked file that starts with `head` is delimited text, with ASCII's bytes for line ends."""
    if head.startswith(_WORKBOOK) or _COLUMNAR.match(head) or options.sheet is not None:
        return False
    _refuse_other_files(head, file, options)
    head = head.removeprefix(codecs.BOM_UTF8)
    newline = "\n".encode(options.encoding or "utf-8")
    is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in newline
    return not (is_wide or _ARFF_START.match(head) or _is_json(head, file, options))


def _is_json(content: bytes, file: str, options: ReadOptions) -> bool:
    return options.sep is None and bool(_JSON_NAME.search(file) or _JSON_START.match(content))


def _refuse_other_files(content: bytes, file: str, options: ReadOptions) -> None:
    head = content[:4096]
    for magic, what in _NOT_TABLES.items():
        if re.match(magic, head, re.DOTALL):
            raise InputError(f"{file} is {what}")
    controls = len(head) - len(head.translate(None, _CONTROL))
    is_utf16 = head.startswith((b"\xff\xfe", b"\xfe\xff"))
    if controls > 4 + len(head) / 20 and options.encoding is None and not is_utf16:
        raise InputError(
            f"{file} is binary data, not a table in a format that nbkit reads. "
            "If it is text, pass its encoding=, such as 'utf-16-le'."
        )
