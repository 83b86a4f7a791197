"""Local files: writes that either finish or change nothing, and errors for files that are not there."""

import errno
import os
import secrets
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from nbkit.errors import FormatError, MissingFileError, NbkitError, StorageError, is_whole, suggestion

PathLike = str | os.PathLike[str]

# Windows neither replaces nor deletes an open file. A virus scanner or a reader lets go within these pauses.
_IS_WINDOWS = sys.platform == "win32"
_PAUSES = (0.01, 0.03, 0.1, 0.2, 0.4, 0.8, 1.5)


@contextmanager
def written_aside(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and rename it to `path` once the block has filled it.

    A failure or a kill at any moment leaves what was at `path` whole.
    """
    target = Path(path).expanduser().resolve()
    scratch = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if target.is_file() and not _IS_WINDOWS:  # There the mode is a flag that would forbid the clean-up.
            shutil.copymode(target, scratch)
        once_free(lambda: scratch.replace(target))
    except OSError as error:
        if isinstance(error, NbkitError):
            raise
        raise StorageError(f"Could not write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            once_free(scratch.unlink)


def once_free(change: Callable[[], object]) -> None:
    """Rename or delete something. On Windows, give any program that has it open three seconds to close it."""
    for pause in (*_PAUSES, None):
        try:
            change()
            return
        except PermissionError as error:
            if not _IS_WINDOWS:
                raise
            if pause is None:
                why = "it is read-only, or a program has it open"
                raise PermissionError(error.errno, why, error.filename) from error
            time.sleep(pause)


def require_replaceable(path: PathLike) -> None:
    """Refuse a file that another program keeps open, where that would make `written_aside` fail."""
    if _IS_WINDOWS and (file := Path(path).expanduser()).is_file():
        try:
            once_free(lambda: file.open("rb+").close())
        except OSError as error:
            raise StorageError(f"Cannot write {path}: {error.strerror}.") from error


def is_full_or_read_only(error: OSError) -> bool:
    """Say whether a write failed for the state of its disk, and not for a wrong path."""
    codes = {error.errno, getattr(error.__cause__, "errno", None)}
    return not codes.isdisjoint({errno.ENOSPC, errno.EDQUOT, errno.EROFS})


def write_text(path: PathLike, text: str) -> None:
    """Replace the file at `path` with UTF-8 `text`, whole or not at all."""
    with written_aside(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="\n")


def existing_file(path: PathLike) -> Path:
    """Return `path` if it is a file; otherwise raise an error that names the nearest file."""
    file = Path(path).expanduser()
    if file.is_file():
        return file
    if file.is_dir():
        raise MissingFileError(f"{path} is a folder, not a file.")
    if not file.parent.is_dir():
        raise MissingFileError(f"No file {path}: there is no folder {file.parent.absolute()}.")
    neighbours = sorted(entry.name for entry in file.parent.iterdir() if not entry.name.startswith("."))
    hint = suggestion(file.name, neighbours) if neighbours else "That folder is empty."
    raise MissingFileError(f"No file {file.name!r} in {file.parent.absolute()}. {hint}")


def check_format_version(found: Any, newest: int, what: str) -> None:
    """Refuse a stored thing whose format version this nbkit does not know."""
    if not is_whole(found, 1):
        raise FormatError(f"{what} has no valid format version: it is damaged, or nbkit did not write it.")
    if found > newest:
        raise FormatError(f"{what} has format {found}, and this nbkit reads up to {newest}. Upgrade nbkit.")
