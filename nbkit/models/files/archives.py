"""ZIP archives whose bytes depend on their content alone, and whose damage is always noticed."""

import io
import zipfile
import zlib
from pathlib import Path

from nbkit.errors import FormatError, StorageError
from nbkit.files import PathLike, written_aside


def zipped(members: dict[str, bytes], packed: bool = True) -> bytes:
    """An archive of `members`, with no time stamps."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            shrinks = packed and not name.endswith(".f64")  # The digits of floats do not.
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED if shrinks else zipfile.ZIP_STORED, 1)
    return buffer.getvalue()


def unzipped(content: bytes) -> dict[str, bytes]:
    """The members of an archive, each checked against its checksum."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def write_archive(path: PathLike, members: dict[str, bytes], packed: bool = True) -> None:
    """Replace the file at `path`, whole or not at all."""
    with written_aside(path) as scratch:
        scratch.write_bytes(zipped(members, packed))


def read_archive(path: Path, what: str) -> dict[str, bytes]:
    """The members of the archive at `path`, which should be a `what`."""
    try:
        with path.open("rb") as file:
            if not b"PK\x03\x04".startswith(start := file.read(4)):
                raise FormatError(f"{path} is not an nbkit {what}.")
            content = start + file.read()
    except OSError as error:
        raise StorageError(f"Could not read {path}: {error.strerror}.") from error
    try:
        return unzipped(content)
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise FormatError(
            f"{path} is truncated or damaged ({error}). Copy or save the {what} again."
        ) from error
