"""From a source to its uncompressed bytes, and from those to UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

import pyarrow as pa

from nbkit.data.reading.notes import Notes, excerpt
from nbkit.data.reading.sources.locations import Source
from nbkit.data.reading.sources.memory import require_room
from nbkit.data.reading.syntax.records import line_at
from nbkit.errors import InputError, NbkitError, listing
from nbkit.progress import progress_bar

_DOWNLOAD_BYTES = 1 << 20
_TAR_MARKS = (b"ustar\0", b"ustar ")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_PASSAGE_BYTES = 1 << 17
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_GARBLED = re.compile(r"([^\x00-\x7f\xa0])(?!\1)[^\x00-\x7f\xa0]{3}")  # No Western word has such a run.
_FOREIGN_WORD = re.compile(r"\w{0,30}[^\x00-\x7f][^\s,;|\"]*")


def read_content(source: Source) -> bytes:
    """Read a whole file. Its first bytes, not its name, say how it is compressed."""
    content = _stored_bytes(source)
    try:
        for magic, decompress in _DECOMPRESSORS.items():
            if re.match(magic, content):
                content = decompress(content)
                break
        if content.startswith(b"PK\x03\x04"):
            return _from_zip(content, source.name)
        return _from_tar(content, source.name) if content[257:263] in _TAR_MARKS else content
    except NbkitError:
        raise
    except (OSError, EOFError, ValueError, NotImplementedError, *_ARCHIVE_ERRORS) as error:
        raise InputError(f"{source.name} cannot be unpacked: it is damaged or cut off ({error}).") from error


def is_packed(head: bytes) -> bool:
    """Whether a file that starts with `head` is compressed, or an archive."""
    compressed = any(re.match(magic, head) for magic in _DECOMPRESSORS)
    return compressed or head.startswith(b"PK\x03\x04") or head[257:263] in _TAR_MARKS


def as_utf8(content: bytes, name: str, encoding: str | None, notes: Notes) -> bytes:
    """Re-encode text as UTF-8 with no byte-order mark."""
    if encoding is not None:
        try:
            return content.decode(encoding).encode().removeprefix(codecs.BOM_UTF8)
        except UnicodeError as error:
            where = f"Line {line_at(content, getattr(error, 'start', 0))} of {name}"
            raise InputError(f"{where} is not {encoding} text. Pass another encoding=.") from None
    from charset_normalizer import from_bytes

    recoded, word = {}, None
    for start, end in _passages(content):
        # With no chunk to judge, the first encoding that fits wins. Judging takes some UTF-8 for cp1252.
        match = from_bytes(
            content[start:end], steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None or (match.encoding == "cp1252" and _GARBLED.search(str(match))):
            raise InputError(
                f"{name} is not UTF-8, UTF-16 or Western European text. Pass its encoding=, such as "
                "'cp1251' (Cyrillic), 'cp1250' (Central European), 'cp932' (Japanese) or 'gbk' (Chinese)."
            )
        if match.encoding != "utf_8":
            recoded[start] = match.output()
        if match.encoding == "cp1252":
            word = word or _FOREIGN_WORD.search(str(match))
    if word:
        notes.doubt(
            f"{name} is not UTF-8, so it was read as cp1252 (Western European). "
            f"If {excerpt(word[0])} looks wrong, pass encoding=."
        )
    if recoded:
        content = b"".join(recoded.get(start, content[start:end]) for start, end in _passages(content))
    return content.removeprefix(codecs.BOM_UTF8)


def _passages(content: bytes) -> Iterator[tuple[int, int]]:
    """Cut between lines, since a whole file as a string takes up to four times its size."""
    size = len(content) if b"\0" in content[:_PASSAGE_BYTES] else _PASSAGE_BYTES  # UTF-16 stays whole.
    start = 0
    while start < len(content):
        end = content.find(b"\n", start + size) + 1 or len(content)
        yield start, end
        start = end


def _stored_bytes(source: Source) -> bytes:
    with source.open() as file:
        if not isinstance(source.location, str):
            return file.read()
        require_room(getattr(file, "size", None) or 0, source.name)
        content = io.BytesIO()
        title = f"Fetching {Path(source.name).name}"
        with progress_bar(title, getattr(file, "size", None), unit="B", unit_scale=True) as bar:
            while piece := file.read(_DOWNLOAD_BYTES):
                bar.update(content.write(piece))
        return content.getvalue()


def _from_zip(content: bytes, name: str) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = [member for member in archive.namelist() if not member.endswith("/")]
        if _WORKBOOK_PARTS.intersection(members):
            return content
        member = archive.getinfo(_only_member(members, name))
        if member.flag_bits & 1:
            raise InputError(f"{name} is protected by a password. Unpack it first.")
        return archive.read(member)


def _from_tar(content: bytes, name: str) -> bytes:
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        file = archive.extractfile(_only_member([member.name for member in archive if member.isfile()], name))
        return file.read() if file else b""


def _only_member(members: list[str], name: str) -> str:
    visible = [member for member in members if not PurePosixPath(member).name.startswith(".")]
    if len(visible) != 1:
        held = f"several files ({listing(visible)})" if visible else "no files"
        raise InputError(f"{name} is an archive of {held}. Unpack it, and load the file that you want.")
    return visible[0]


def _through_arrow(codec: str) -> Callable[[bytes], bytes]:
    return lambda content: pa.CompressedInputStream(pa.BufferReader(content), codec).read()


_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    rb"\x1f\x8b": gzip.decompress,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.decompress,
    rb"\xfd7zXZ\x00": lzma.decompress,
    rb"\x28\xb5\x2f\xfd": _through_arrow("zstd"),
    rb"\x04\x22\x4d\x18": _through_arrow("lz4"),
}
_ARCHIVE_ERRORS = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
