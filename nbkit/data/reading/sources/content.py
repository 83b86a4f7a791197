"""From a source to its uncompressed bytes, and from those to UTF-8."""

import bz2
import codecs
import errno
import gzip
import io
import itertools
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from nbkit.data.reading.limits import require_modest_expansion
from nbkit.data.reading.notes import Notes, excerpt
from nbkit.data.reading.sources.locations import Source
from nbkit.data.reading.sources.memory import require_room
from nbkit.data.reading.syntax.records import line_at
from nbkit.errors import InputError, NbkitError, listing
from nbkit.progress import progress_bar

_PIECE_BYTES = 1 << 20
_PIECES_BETWEEN_CHECKS = 64
_MOST_LAYERS = 3  # A server may compress a compressed archive once more.
_UNPACK_YOURSELF = "If it really is a table, unpack it and load that."
_TAR_MARKS = (b"ustar\0", b"ustar ")
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_PASSAGE_BYTES = 1 << 17
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_GARBLED = re.compile(r"([^\x00-\x7f\xa0])(?!\1)[^\x00-\x7f\xa0]{3}")  # No Western word has such a run.
_FOREIGN_WORD = re.compile(r"\w{0,30}[^\x00-\x7f][^\s,;|\"]*")


@contextmanager
def open_content(source: Source, scratch: Callable[[], IO[bytes]] = io.BytesIO) -> Iterator[IO[bytes]]:
    """Open a file's unpacked bytes, for reading in any order. What is fetched or unpacked goes to `scratch`.

    The first bytes, not the name, say how the file is compressed.
    """
    with source.open() as file:
        if isinstance(source.location, str) or not file.seekable():
            file = _copied(file, scratch(), source.name, "Fetching")
        stored = file.seek(0, io.SEEK_END)
        try:
            for _ in range(_MOST_LAYERS):
                file.seek(0)
                if (inner := _unpacking(file, source.name, stored)) is None:
                    break
                file = _copied(
                    inner, scratch(), source.name, "Unpacking", _expansion_check(file, stored, source)
                )
        except NbkitError:
            raise
        except (OSError, EOFError, ValueError, NotImplementedError, *_ARCHIVE_ERRORS) as error:
            if getattr(error, "errno", None) == errno.ENOSPC:
                raise
            raise InputError(
                f"{source.name} cannot be unpacked: it is damaged or cut off ({error})."
            ) from error
        file.seek(0)
        yield file


def read_content(source: Source) -> bytes:
    """Read a whole file, unpacked."""
    with open_content(source) as file:
        return file.read()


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


def _copied(
    file: IO[bytes], copy: IO[bytes], name: str, action: str, check: Callable[[int], None] = lambda size: None
) -> IO[bytes]:
    piece = file.read(_PIECE_BYTES)
    if (
        len(piece) < _PIECE_BYTES
    ):  # Most small files need no more, and a progress bar would double their time.
        copy.write(piece)
        piece = file.read(_PIECE_BYTES)
    if not piece:
        return copy
    size = getattr(file, "size", None)
    size = size if isinstance(size, int) else None
    with progress_bar(f"{action} {Path(name).name}", size, unit="B", unit_scale=True) as bar:
        for count in itertools.count():
            bar.update(copy.write(piece))
            check(copy.tell())
            if count % _PIECES_BETWEEN_CHECKS == 0 and isinstance(copy, io.BytesIO):
                require_room(max(size or 0, copy.tell()), name)
            if not (piece := file.read(_PIECE_BYTES)):
                break
    return copy


def _expansion_check(packed: IO[bytes], stored: int, source: Source) -> Callable[[int], None]:
    """Compare with the bytes that were read so far, so that a large file is refused as early as a small one."""
    return lambda size: require_modest_expansion(
        min(packed.tell(), stored), size, source.name, _UNPACK_YOURSELF
    )


def _unpacking(file: IO[bytes], name: str, stored: int) -> Any:
    """Return a stream of what `file` packs, or None if it is no archive and not compressed."""
    head = file.read(512)
    file.seek(0)
    for magic, decompressing in _DECOMPRESSORS.items():
        if re.match(magic, head):
            return decompressing(file)
    if head[257:263] in _TAR_MARKS:
        tar = tarfile.open(fileobj=file)  # noqa: SIM115
        return tar.extractfile(_only_member([member.name for member in tar if member.isfile()], name))
    if not head.startswith(b"PK\x03\x04"):
        return None
    archive = zipfile.ZipFile(file)
    members = [member for member in archive.namelist() if not member.endswith("/")]
    size = sum(member.file_size for member in archive.infolist())
    if _WORKBOOK_PARTS.intersection(members):
        require_modest_expansion(stored, size, name, "If it really is a table, save it as CSV.")
        return None
    member = archive.getinfo(_only_member(members, name))
    if member.flag_bits & 1:
        raise InputError(f"{name} is protected by a password. Unpack it first.")
    require_modest_expansion(stored, size, name, _UNPACK_YOURSELF)
    return archive.open(member)


def _only_member(members: list[str], name: str) -> str:
    visible = [member for member in members if not PurePosixPath(member).name.startswith(".")]
    if len(visible) != 1:
        held = f"several files ({listing(visible)})" if visible else "no files"
        raise InputError(f"{name} is an archive of {held}. Unpack it, and load the file that you want.")
    return visible[0]


_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.CompressedInputStream(file, "zstd"),
    rb"\x04\x22\x4d\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
}
_ARCHIVE_ERRORS = (zlib.error, lzma.LZMAError, zipfile.BadZipFile, tarfile.TarError)
