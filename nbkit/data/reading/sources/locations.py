"""Where a table's bytes come from: paths, lists, globs, URLs and open files."""

import glob
import io
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from nbkit.errors import InputError, MissingFileError, MissingPackageError, NbkitError, StorageError
from nbkit.files import existing_file

_URL = re.compile(r"([a-z][a-z0-9+.-]+::)*[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_WEB = re.compile(r"https?://", re.IGNORECASE)
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^?\s]*)\?[^\s'\"]*", re.IGNORECASE)
_SCHEMES_BY_PACKAGE = {"s3fs": ("s3", "s3a"), "gcsfs": ("gs", "gcs"), "adlfs": ("az", "abfs")}


@dataclass(frozen=True)
class Source:
    """One file. `name` says where it is, without any password or signed query, so it is safe to show."""

    name: str
    location: Any = field(repr=False)  # A Path, a URL or an open file.
    storage_options: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)
    _token: str = field(default_factory=lambda: secrets.token_hex(16), repr=False, compare=False)

    def __dask_tokenize__(self) -> str:
        """A new token for each load: the file may have changed, and some storage options cannot be hashed."""
        return self._token

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        """Open the bytes as they are stored, compressed or not."""
        with explained(self.name):
            if isinstance(self.location, Path):
                with self.location.open("rb") as local:
                    yield local
            elif isinstance(self.location, str):
                system, path = file_system(self.location, self.storage_options)
                is_web = _WEB.match(self.location)
                # One plain request: many web servers cannot serve a range of bytes.
                streaming = {"block_size": 0} if is_web else {}
                options = {"cache_type": "none"} if seekable else streaming
                with system.open(path, "rb", **options) as remote:
                    if getattr(remote, "size", None) == 0 and not is_web and system.isdir(path):
                        raise _folder_error(self.name)
                    yield remote
            else:
                yield io.BytesIO(_rest_of(self.location))

    def read(self, start: int, stop: int | None) -> bytes:
        """Read a range of the stored bytes."""
        with self.open(seekable=True) as file:
            file.seek(start)
            return file.read(-1 if stop is None else max(stop - start, 0))

    def size(self) -> int | None:
        """Count the stored bytes, if that can be done without reading them."""
        with explained(self.name):
            if isinstance(self.location, str):
                system, path = file_system(self.location, self.storage_options)
                return system.size(path)
            return self.location.stat().st_size if isinstance(self.location, Path) else None


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def resolve_sources(source: Any, storage_options: dict[str, Any] | None = None) -> list[Source]:
    """List the files that `source` stands for: a path, a glob, a URL, an open file, or a list of those."""
    if not isinstance(source, list | tuple | Iterator) or hasattr(source, "read"):
        return _resolve_one(source, storage_options or {})
    sources = [found for item in source for found in _resolve_one(item, storage_options or {})]
    if not sources:
        raise InputError("The list of files to read is empty.")
    return sources


def without_credentials(text: str) -> str:
    """Remove logins and queries from the URLs in `text`.

    >>> without_credentials("https://ann:secret@example.org/a.csv?token=1")
    'https://example.org/a.csv'
    """
    return _QUERY.sub(r"\1", _LOGIN.sub("", text))


def _resolve_one(source: Any, storage_options: dict[str, Any]) -> list[Source]:
    if hasattr(source, "read"):
        name = getattr(source, "name", None)
        return [Source(without_credentials(name) if isinstance(name, str) else "the open file", source)]
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Cannot read a table from a value of type {type(source).__name__}. "
            "Pass a path, a glob, a URL, an open file, or a list of those."
        )
    text = os.fspath(source)
    if "\n" in text or "\0" in text or not text:
        raise InputError("The source is not a path. To read a table from a string, wrap it in io.StringIO.")
    if _URL.match(text):
        urls = _urls(text, storage_options)
        return [Source(without_credentials(url), url, storage_options) for url in urls]
    with explained(text):
        return [Source(str(path), path.absolute()) for path in _paths(text)]


def _paths(text: str) -> list[Path]:
    path = Path(text).expanduser()
    if path.is_dir():
        raise _folder_error(text)
    if path.exists():
        return [path]

    def files(pattern: str) -> list[str]:
        return [name for name in glob.glob(pattern, recursive=True) if Path(name).is_file()]  # noqa: PTH207

    return [Path(name) for name in _matches(str(path), files)] or [existing_file(path)]


def _folder_error(name: str) -> MissingFileError:
    example = f"{name.rstrip('/')}/*.csv"
    return MissingFileError(f"{name} is a folder. To read its files, pass a glob such as '{example}'.")


def _urls(url: str, storage_options: dict[str, Any]) -> list[str]:
    if _WEB.match(url) or "::" in url or not re.search(r"[*?\[]", url):
        return [url]
    with explained(without_credentials(url)):
        system, path = file_system(url, storage_options)
        if system.isfile(path):
            return [url]

        def files(pattern: str) -> list[str]:
            entries = system.glob(pattern, detail=True)
            return [name for name, info in entries.items() if info["type"] == "file"]

        # Whatever precedes the path, such as a host and a login, is shared by every match.
        prefix = url.removesuffix(path) if url.endswith(path) else url.partition("://")[0] + "://"
        return [prefix + name for name in _matches(path, files)] or [url]


def _matches(pattern: str, files: Callable[[str], list[str]]) -> list[str]:
    """Expand a glob in natural order. Brackets are literal, unless as a set they pick several files."""
    found = files(pattern.replace("[", "[[]"))
    if not found and "[" in pattern and len(as_a_set := files(pattern)) > 1:
        found = as_a_set
    if not found and re.search(r"[*?]", pattern):
        raise MissingFileError(f"No file matches {pattern!r}.")
    return sorted(found, key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))


def file_system(url: str, storage_options: dict[str, Any]) -> tuple[Any, str]:
    """Return the fsspec file system of `url`, and the path in it."""
    import fsspec

    scheme = url.partition(":")[0].lower()
    try:
        system, path = fsspec.url_to_fs(scheme + url[len(scheme) :], **storage_options)
    except ImportError as error:
        packages = [package for package, schemes in _SCHEMES_BY_PACKAGE.items() if scheme in schemes]
        fix = f"pip install {packages[0]}" if packages else error
        raise MissingPackageError(f"Reading {scheme}:// URLs needs another package: {fix}") from error
    system.invalidate_cache()  # A cached listing would hide files that changed since the last call.
    return system, path


def _rest_of(file: Any) -> bytes:
    """Read an open file to its end, and leave it where it was if it can seek."""
    try:
        start = file.tell() if file.seekable() else None
    except (AttributeError, OSError):
        start = None
    content = file.read()
    if start is not None:
        file.seek(start)
    return content.encode() if isinstance(content, str) else content


@contextmanager
def explained(name: str, action: str = "read") -> Iterator[None]:
    """Turn the many errors of file systems and their clients into two, with no credentials in them."""
    try:
        yield
    except (NbkitError, MemoryError):
        raise
    except Exception as error:
        cause = error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error
        status = getattr(cause, "status", None)
        if status == 404 or (isinstance(error, FileNotFoundError) and not _WEB.match(name)):
            raise MissingFileError(f"No file at {name}.") from None
        reason = f"the server answered {status}" if status else getattr(cause, "strerror", None) or cause
        refused = status in (401, 403) or isinstance(error, PermissionError) or "redential" in str(error)
        fix = " Pass credentials in storage_options=." if refused and _URL.match(name) else ""
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            fix = " If you trust its issuer, set SSL_CERT_FILE to that certificate before Python starts."
        reason = without_credentials(str(reason) or type(cause).__name__).rstrip(".")
        raise StorageError(f"Could not {action} {name}: {reason}.{fix}") from None
