"""Files on web servers, read with as few requests as possible and through passing failures."""

import io
import re
import time
import zlib
from typing import Any
from urllib.parse import quote, urlsplit

import aiohttp
from fsspec.implementations.http import HTTPFileSystem
from yarl import URL

_PAUSES = (0.2, 0.5, 1.0, 2.0)
_LONGEST_PAUSE = 30
_PASSING_STATUSES = {408, 429, 500, 502, 503, 504}
_PIECE_BYTES = 1 << 20


class WebFile(io.RawIOBase):
    """Streams a file in one request or, if `ranged`, asks for the bytes of each read.

    Nothing is asked in advance, since a link may work only once, or only for GET.
    """

    def __init__(self, url: str, storage_options: dict[str, Any], ranged: bool) -> None:
        self.size: int | None = None  # Known from the first answer on, if the server says it.
        self._stream: Any = None
        self._url, self._ranged = str(_sendable(url)), ranged
        self._position, self._stop, self._checksum, self._version = 0, 0, 0, ""
        client = {
            "trust_env": True,
            "timeout": aiohttp.ClientTimeout(total=None, sock_connect=30, sock_read=300),
            "requote_redirect_url": False,
            "middlewares": (_with_sendable_url,),
            "auto_decompress": False,  # Unpacking has limits, and offsets count the bytes as they are sent.
        } | storage_options.get("client_kwargs", {})
        self._headers = {"Accept-Encoding": "identity" if ranged else "gzip"}
        self._headers |= client.get("headers") or {}
        self._headers |= storage_options.get("headers") or {}
        self._system = HTTPFileSystem(**storage_options | {"encoded": True, "client_kwargs": client})

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return self._ranged

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (self._length() if whence == io.SEEK_END else whence * self._position)
        return self._position

    def read(self, size: int = -1) -> bytes:
        if self._ranged:
            size = max(self._length() - self._position, 0) if size < 0 else size
            self._disconnect()
            self._stop = self._position + size
        pieces = []
        while size and (piece := self._next_piece(size if size > 0 else _PIECE_BYTES)):
            pieces.append(piece)
            self._position, size = self._position + len(piece), size - len(piece)
            self._checksum = zlib.crc32(piece, self._checksum)
        return b"".join(pieces)

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _length(self) -> int:
        if self.size is None:
            position, self._position = self._position, 0
            self.read(1)
            self._position = position
        if self.size is None:
            raise OSError("the server does not say how long it is")
        return self.size

    def _next_piece(self, size: int) -> bytes:
        pauses = list(_PAUSES)
        while True:
            try:
                if self._stream is None:
                    self._connect()
                piece: bytes = self._stream.read(size)
                if not piece and self._position < (self.size or 0):
                    raise aiohttp.ClientPayloadError("the answer ended early")
                return piece
            except (aiohttp.ClientError, TimeoutError) as error:
                self._disconnect()
                if self._ranged and getattr(error, "status", None) == 416:  # The range lies past the end.
                    return b""
                if not pauses or not _is_passing(error):
                    raise
                asked = (getattr(error, "headers", None) or {}).get("Retry-After", "")
                time.sleep(max(pauses.pop(0), min(int(asked), _LONGEST_PAUSE) if asked.isdigit() else 0))

    def _connect(self) -> None:
        headers = dict(self._headers)
        if self._ranged:
            headers["Range"] = f"bytes={self._position}-{self._stop - 1}"
        elif self._position and self._version:
            headers |= {"Range": f"bytes={self._position}-", "If-Range": self._version}
        # A stated size keeps fsspec from asking for it.
        self._stream = self._system.open(self._url, "rb", block_size=0, size=-1, headers=headers)
        answer = self._stream.r
        if answer.status == 206:
            total = answer.headers.get("Content-Range", "").rpartition("/")[2]
            self.size = int(total) if total.isdigit() else None
            return
        if self._ranged and self._position:
            raise OSError("the server serves no byte ranges")
        self.size = answer.content_length
        is_plain = "Content-Encoding" not in answer.headers
        self._version = answer.headers.get("ETag", answer.headers.get("Last-Modified", "")) * is_plain
        if self._position:
            self._skip_what_was_read()

    def _skip_what_was_read(self) -> None:
        left, checksum = self._position, 0
        while left and (piece := self._stream.read(min(left, _PIECE_BYTES))):
            left, checksum = left - len(piece), zlib.crc32(piece, checksum)
        if left or checksum != self._checksum:
            raise OSError("the download broke off, and the file has changed since")

    def _disconnect(self) -> None:
        if self._stream is not None:
            self._stream.close()
            self._stream = None


def _is_passing(error: Exception) -> bool:
    """A host that is unknown, untrusted or not listening will be so in a second too."""
    if isinstance(error, aiohttp.ClientResponseError):
        return error.status in _PASSING_STATUSES
    is_broken = isinstance(error, aiohttp.ClientConnectionError | aiohttp.ClientPayloadError | TimeoutError)
    return is_broken and not isinstance(error, aiohttp.ClientConnectorError)


def _sendable(url: str) -> URL:
    """Quote only what no URL may hold. A signature covers the rest exactly as it is spelt."""
    scheme, host, path, query, _ = urlsplit(url)
    rest = re.sub("%(?![0-9A-Fa-f]{2})", "%25", path + "?" * bool(query) + query)
    rest = quote(rest, safe="%/?:@!$&'()*+,;=", errors="surrogateescape")
    return URL(str(URL(f"{scheme}://{host}")) + rest, encoded=True)


async def _with_sendable_url(request: Any, send: Any) -> Any:
    """Redirects too may name a file with spaces in it."""
    request.url = _sendable(str(request.url))
    return await send(request)
