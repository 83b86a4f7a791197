"""Where a table's bytes come from: paths, folders, lists, globs, URLs and open files."""

import glob
import io
import os
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, cast

from nbkit.data.reading.sources.folders import fixed_part, folder_keys, parts_among
from nbkit.errors import InputError, MissingFileError, MissingPackageError, NbkitError, StorageError
from nbkit.files import existing_file
from nbkit.redaction import redacted

_URL = re.compile(r"([a-z][a-z0-9+.-]+::)*[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_ESCAPED_PATH = re.compile(r"[A-Z]:(\\.*)?[\x00-\x1f].*\.\w+$")  # As "C:\temp\new.csv" is.
_WEB = re.compile(r"https?://", re.IGNORECASE)
_SCHEMES_BY_PACKAGE = {"s3fs": ("s3", "s3a"), "gcsfs": ("gs", "gcs"), "adlfs": ("az", "abfs")}


@dataclass(frozen=True)
class Source:
    """One file. `name` says where it is, without any password or signed query, so it is safe to show."""

    name: str
    location: Any = field(repr=False)  # A Path, a URL or an open file.
    storage_options: dict[str, Any] = field(default_factory=dict, repr=False, hash=False)
    keys: dict[str, str] = field(default_factory=dict, hash=False)  # From folders such as year=2024.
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
                with _open_url(self.location, self.storage_options, seekable) as remote:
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
            if not isinstance(self.location, str):
                return self.location.stat().st_size if isinstance(self.location, Path) else None
            if _WEB.match(self.location):
                with self.open(seekable=True) as file:
                    file.read(1)
                    return getattr(file, "size", None)
            system, path = file_system(self.location, self.storage_options)
            return system.size(path)


@contextmanager
def _open_url(url: str, storage_options: dict[str, Any], seekable: bool) -> Iterator[IO[bytes]]:
    if _WEB.match(url):
        from nbkit.data.reading.sources.web import WebFile

        with WebFile(url, storage_options, ranged=seekable) as file:
            yield cast(IO[bytes], file)
        return
    system, path = file_system(url, storage_options)
    with system.open(path, "rb", **({"cache_type": "none"} if seekable else {})) as remote:
        if getattr(remote, "size", None) == 0 and system.isdir(path):
            raise _folder_error(redacted(url))
        # Google Cloud Storage states the packed size of such an object, ignores ranges, and may unpack it.
        if getattr(remote, "details", {}).get("contentEncoding") != "gzip":
            yield remote
            return
    if seekable:
        raise OSError("it is stored with a content encoding, so it has no byte ranges")
    as_sent = (storage_options.get("session_kwargs") or {}) | {"auto_decompress": False}
    yield io.BytesIO(file_system(url, storage_options | {"session_kwargs": as_sent})[0].cat_file(path))


def is_url(text: str) -> bool:
    return bool(_URL.match(text))


def resolve_sources(
    source: Any, storage_options: dict[str, Any] | None = None, *, remote_folders: bool = True
) -> list[Source]:
    """List the files that `source` stands for: a path, a folder, a glob, a URL, an open file, or a list.

    Without `remote_folders`, no server is asked whether a URL is a folder.
    """
    is_one = not isinstance(source, list | tuple | Iterator) or hasattr(source, "read")
    items = [source] if is_one else source
    sources = [found for item in items for found in _resolve_one(item, storage_options or {}, remote_folders)]
    if not sources:
        raise InputError("The list of files to read is empty.")
    places = [str(each.location) if isinstance(each.location, Path) else each.name for each in sources]
    # In a list, the folders in which the files differ are columns too.
    root = re.sub(r"[^/\\]*$", "", os.path.commonprefix(places))  # noqa: RUF071
    keys = [each.keys | folder_keys(place, root) for place, each in zip(places, sources, strict=True)]
    if not (gaps := {name: "" for own in keys for name in own}):
        return sources
    return [replace(each, keys=gaps | own) for each, own in zip(sources, keys, strict=True)]


def _resolve_one(source: Any, storage_options: dict[str, Any], remote_folders: bool) -> list[Source]:
    if hasattr(source, "read"):
        name = getattr(source, "name", None)
        return [Source(redacted(name) if isinstance(name, str) else "the open file", source)]
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"Cannot read a table from a value of type {type(source).__name__}. "
            "Pass a path, a glob, a URL, an open file, or a list of those."
        )
    text = os.fspath(source)
    if _ESCAPED_PATH.match(text):
        raise InputError(f"Python took a backslash in {text!r} for an escape. Put r before the quotes.")
    if "\n" in text or "\0" in text or not text:
        raise InputError("The source is not a path. To read a table from a string, wrap it in io.StringIO.")
    if _URL.match(text):
        urls = _urls(text, storage_options, remote_folders)
        return [Source(redacted(url), url, storage_options, keys) for url, keys in urls]
    with explained(text):
        return [Source(str(path), path.absolute(), keys=keys) for path, keys in _paths(text)]


def _paths(text: str) -> list[tuple[Path, dict[str, str]]]:
    path = Path(text).expanduser()
    if path.is_dir():
        walk = os.walk(path, onerror=_raise, followlinks=True)
        found = _parts([str(Path(folder, name)) for folder, _, names in walk for name in names], str(path))
        if not found:
            raise _folder_error(text)
    elif path.exists():
        found = [(str(path), {})]
    else:
        found = _matches(str(path), _local_files) or [(str(existing_file(path)), {})]
    return [(Path(name), keys) for name, keys in found]


def _local_files(pattern: str) -> list[str]:
    return [name for name in glob.glob(pattern, recursive=True) if Path(name).is_file()]  # noqa: PTH207


def _raise(error: OSError) -> None:
    raise error


def _folder_error(name: str) -> MissingFileError:
    return MissingFileError(f"{name} is a folder with no files to read.")


def _urls(url: str, storage_options: dict[str, Any], folders: bool) -> list[tuple[str, dict[str, str]]]:
    is_glob = re.search(r"[*?\[]", url)
    if _WEB.match(url) or "::" in url or not (is_glob or folders):
        return [(url, {})]
    with explained(redacted(url)):
        system, path = file_system(url, storage_options)
        if not url.endswith("/") and system.isfile(path):
            return [(url, {})]

        def files(pattern: str) -> list[str]:
            entries = system.glob(pattern, detail=True)
            return [name for name, info in entries.items() if info["type"] == "file"]

        found = _matches(path, files) if is_glob else []
        if not is_glob:
            with suppress(OSError):  # Opening the URL as a file will say what is wrong.
                found = _parts([name for name in system.find(path) if name != path and name[-1] != "/"], path)
        # Whatever precedes the path, such as a host and a login, is shared by every match.
        whole, path = url.rstrip("/"), path.rstrip("/")
        prefix = whole.removesuffix(path) if whole.endswith(path) else url.partition("://")[0] + "://"
        return [(prefix + name, keys) for name, keys in found] or [(url, {})]


def _matches(pattern: str, files: Callable[[str], list[str]]) -> list[tuple[str, dict[str, str]]]:
    """Expand a glob. Brackets are literal, unless as a set they pick several files."""
    found = files(pattern.replace("[", "[[]"))
    if not found and "[" in pattern and len(as_a_set := files(pattern)) > 1:
        found = as_a_set
    parts = _parts(found, fixed_part(pattern), whole_folder=False)
    if not parts and re.search(r"[*?]", pattern):
        raise MissingFileError(f"No file matches {pattern!r}.")
    return parts


def _parts(files: list[str], root: str, whole_folder: bool = True) -> list[tuple[str, dict[str, str]]]:
    """The files that hold rows, in natural order, each with the keys of its folders below `root`."""
    parts = parts_among(files, root, whole_folder)
    parts.sort(key=lambda name: (re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name))
    return [(name, folder_keys(name, root)) for name in parts]


def file_system(url: str, storage_options: dict[str, Any]) -> tuple[Any, str]:
    """Return the fsspec file system of `url`, and the path in it."""
    import fsspec

    scheme = url.partition(":")[0].lower()
    if scheme in _SCHEMES_BY_PACKAGE["gcsfs"]:
        session = {"trust_env": True} | (storage_options.get("session_kwargs") or {})  # For proxies.
        storage_options = storage_options | {"session_kwargs": session}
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
        if status == 404 or isinstance(error, FileNotFoundError):
            raise MissingFileError(f"No file at {name}.") from None
        reason = f"the server answered {status}" if status else getattr(cause, "strerror", None) or cause
        refused = status in (401, 403) or isinstance(error, PermissionError) or "redential" in str(error)
        fix = " Pass credentials in storage_options=." if refused and _URL.match(name) else ""
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            fix = " If you trust its issuer, set SSL_CERT_FILE to that certificate before Python starts."
        reason = redacted(str(reason) or type(cause).__name__).rstrip(".")
        raise StorageError(f"Could not {action} {name}: {reason}.{fix}") from None
