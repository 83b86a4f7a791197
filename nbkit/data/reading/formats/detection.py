"""Which reader a file needs. Its content decides, since names such as .xls or .data often mislead."""

import codecs
import io
import re
from typing import IO

from nbkit.data.reading.formats import chunked
from nbkit.data.reading.formats.arff import read_arff
from nbkit.data.reading.formats.columnar import read_columnar
from nbkit.data.reading.formats.delimited import Planner, read_delimited
from nbkit.data.reading.formats.excel import read_workbook
from nbkit.data.reading.formats.json_tables import has_json_lines, read_json
from nbkit.data.reading.formats.libsvm import is_libsvm, read_libsvm
from nbkit.data.reading.formats.statistical import is_statistical, read_statistical
from nbkit.data.reading.limits import LONGEST_LINE, LimitError, require_short_lines
from nbkit.data.reading.notes import NoRowsError, Notes
from nbkit.data.reading.options import ReadOptions
from nbkit.data.reading.sources.content import as_utf8, open_content
from nbkit.data.reading.sources.locations import Source
from nbkit.data.reading.types.cells import Cells
from nbkit.errors import InputError

HEAD_BYTES = 1 << 20
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_COLUMNAR = re.compile(rb"PAR1[\x00-\x1f]|ARROW1\0\0|\xff\xff\xff\xff")
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.\w{2,4})?$", re.IGNORECASE)
_JSON_START = re.compile(rb'\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{|\[\s*["\d-]))')
_FEWEST_LINES = 5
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


def read_cells(source: Source, planner: Planner, notes: Notes, kinds: chunked.Kinds | None = None) -> Cells:
    """Read one file of any format into columns. With `kinds`, plain values in text may come parsed."""
    options, file = planner.options, source.name
    encoding = "utf-8" if isinstance(source.location, io.TextIOBase) else options.encoding
    with open_content(source) as stream:
        size, cells = stream.seek(0, io.SEEK_END), None
        # Without `kinds`, this only refuses an overlong first line before the whole file is read.
        if size >= (chunked.SMALLEST_BYTES if kinds else LONGEST_LINE):
            cells = _read_chunked(stream, file, planner, kinds if is_utf8(encoding) else None, notes)
        stream.seek(0)
        content = b"" if cells else stream.read()
    return cells or _read_content(content, file, encoding, planner, notes)


def _read_content(content: bytes, file: str, encoding: str | None, planner: Planner, notes: Notes) -> Cells:
    options = planner.options
    if content.startswith(_WORKBOOK):
        return read_workbook(content, file, options, notes)
    if options.sheet is not None:
        raise InputError(f"sheet= is for workbooks, and {file} is not one.")
    if _COLUMNAR.match(content):
        return read_columnar(content, file, options, notes)
    if is_statistical(content):
        return read_statistical(content, file, options, notes)
    _refuse_other_files(content, file, options)
    content = as_utf8(content, file, encoding, notes)
    if not re.search(rb"\S", content):
        raise NoRowsError(f"{file} is empty.")
    if _ARFF_START.match(content):
        return read_arff(content, file, options, notes)
    if _is_json(content, file, options):
        return read_json(content, file, options, notes)
    if options.sep is None and is_libsvm(content):
        return read_libsvm(content, file, options, notes)
    return read_delimited(content, file, planner, notes)


def _read_chunked(
    stream: IO[bytes], file: str, planner: Planner, kinds: chunked.Kinds | None, notes: Notes
) -> Cells | None:
    stream.seek(0)
    head = stream.read(HEAD_BYTES)
    if not is_delimited(head, file, planner.options):
        return None
    head, own = first_lines(head, stream, file), Notes()
    text = head.removeprefix(codecs.BOM_UTF8)
    if not kinds or not text.endswith(b"\n"):
        return None
    try:
        splitter, start = planner.plan(text, file, own)
    except LimitError:
        raise
    except (InputError, UnicodeDecodeError):
        return None
    stream.seek(start + len(head) - len(text))
    if cells := chunked.read_chunked(stream, splitter, splitter.layout.first_line, kinds, own, True, True):
        notes.extend(own)
    return cells


def first_lines(head: bytes, stream: IO[bytes], file: str) -> bytes:
    """Read on after `head` until there are enough whole lines to decide the layout, however long they are."""
    while head.count(b"\n", 0, 1 << 16) < _FEWEST_LINES > max(head.count(b"\n"), head.count(b"\r")):
        if not (more := stream.read(min(len(head), LONGEST_LINE // 4))):
            return head if head.endswith((b"\n", b"\r")) else head + b"\n"
        head += more
        require_short_lines(head, file)
    return head[: head.rfind(b"\n") + 1 or head.rfind(b"\r") + 1]


def is_utf8(encoding: str | None) -> bool:
    """Whether the user's `encoding` leaves it possible that a file is UTF-8."""
    return encoding is None or codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")


def is_delimited(head: bytes, file: str, options: ReadOptions) -> bool:
    """Whether an unpacked file that starts with `head` is delimited text, with ASCII's bytes for line ends."""
    if not _is_narrow_text(head, file, options):
        return False
    head = head.removeprefix(codecs.BOM_UTF8)
    return not (
        _ARFF_START.match(head) or _is_json(head, file, options) or (not options.sep and is_libsvm(head))
    )


def is_json_lines(head: bytes, file: str, options: ReadOptions) -> bool:
    """Whether a file that starts with `head` has a JSON object on each line."""
    is_json = _is_narrow_text(head, file, options) and options.sep is None
    return is_json and has_json_lines(head.removeprefix(codecs.BOM_UTF8))


def _is_narrow_text(head: bytes, file: str, options: ReadOptions) -> bool:
    if (
        head.startswith(_WORKBOOK)
        or _COLUMNAR.match(head)
        or is_statistical(head)
        or options.sheet is not None
    ):
        return False
    _refuse_other_files(head, file, options)
    newline = "\n".encode(options.encoding or "utf-8")
    return not (head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in newline)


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
