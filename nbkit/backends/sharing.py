"""Lets the engines on this host share one copy of a session's large arrays.

The arrays go into a private file that has no name, so it is gone with its last user, however that one ends.
An engine reaches it through this process's descriptor. One that cannot is sent the arrays. On Windows the file
has a name, by which engines reach it, and the system deletes it all the same.
"""

import mmap
import os
import pickle
import secrets
import tempfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from io import BufferedRandom
from pathlib import Path
from typing import Any

from nbkit.backends import windows
from nbkit.backends.shipping import pack
from nbkit.errors import InputError

_LEAST_BYTES = 2**14
_ALIGNMENT = 64


@dataclass(frozen=True)
class Parcel:
    """A packed service. Its arrays are at `spans` of the file at `path` that starts with `mark`, or `enclosed`."""

    packed: bytes
    path: str = ""
    mark: bytes = b""
    spans: tuple[tuple[int, int], ...] = ()
    enclosed: tuple[bytearray, ...] = ()

    @property
    def size(self) -> int:
        """The bytes that travel."""
        return len(self.packed) + sum(map(len, self.enclosed))

    def arrays(self) -> list[Any] | None:
        """On an engine: the arrays' memory, or ``None`` if the file is out of reach. Changes stay private."""
        if not self.spans:
            return list(self.enclosed)
        with suppress(OSError, ValueError):
            # On another host the path may be anything, even a pipe.
            if Path(self.path).is_file():
                with open(self.path, "rb", opener=windows.open_shared) as file:
                    if file.read(len(self.mark)) == self.mark:
                        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
                        return [whole[start:end] for start, end in self.spans]
        return None


class SharedArrays:
    """The file of one session."""

    def __init__(self) -> None:
        self._file: BufferedRandom | None = None
        self._mark = secrets.token_bytes(_ALIGNMENT)

    def pack(self, service: Any, packages: Collection[str]) -> Parcel:
        """Pack a service, with its large arrays in the file if there is room for them."""
        spans: list[tuple[int, int]] = []

        def stays_inside(buffer: pickle.PickleBuffer) -> bool:
            if (raw := buffer.raw()).nbytes >= _LEAST_BYTES:
                spans.append(self._write(raw))
            return raw.nbytes < _LEAST_BYTES

        try:
            packed = pack(service, packages, stays_inside)
        except InputError as error:
            if not isinstance(error.__cause__, OSError):
                raise
            return Parcel(pack(service, packages))
        return Parcel(packed, self._path(), self._mark, tuple(spans))

    def enclose(self, parcel: Parcel) -> Parcel:
        """The parcel with its arrays inside."""
        enclosed = tuple(bytearray(end - start) for start, end in parcel.spans)
        for (start, _), array in zip(parcel.spans, enclosed, strict=True):
            assert self._file
            self._file.seek(start)
            self._file.readinto(array)
        return replace(parcel, spans=(), enclosed=enclosed)

    def close(self) -> None:
        """Let go of the file."""
        if self._file:
            with suppress(OSError):
                self._file.close()

    def _path(self) -> str:
        if self._file is None:
            return ""
        return self._file.name if windows.IS_WINDOWS else f"/proc/{os.getpid()}/fd/{self._file.fileno()}"

    def _write(self, raw: memoryview) -> tuple[int, int]:
        if self._file is None:
            self._file = tempfile.TemporaryFile(prefix="nbkit-table-")  # noqa: SIM115
            self._file.write(self._mark)
        self._file.write(bytes(-self._file.tell() % _ALIGNMENT))
        start = self._file.tell()
        self._file.write(raw)
        self._file.flush()
        return start, start + raw.nbytes
