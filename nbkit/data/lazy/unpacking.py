"""A local, unpacked copy of a file that can only be read from its start, so that it too can be cut up."""

import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO

from nbkit.data.reading.sources.content import open_content
from nbkit.data.reading.sources.locations import Source, explained

_lock = threading.Lock()


@dataclass(frozen=True)
class Unpacked(Source):
    """Each process that reads it makes its own copy, so workers need no shared disk."""

    @classmethod
    def of(cls, source: Source) -> "Unpacked":
        return cls(**vars(source))

    @contextmanager
    def open(self, *, seekable: bool = False) -> Iterator[IO[bytes]]:
        with _lock:
            _folder, path = _copy(Source(**vars(self)), self._token)  # Holding the folder keeps it.
        with explained(self.name), path.open("rb") as file:
            yield file

    def size(self) -> int:
        with self.open() as file:
            return file.seek(0, 2)


class _Folder:
    """A temporary folder that goes with this object, or with the process."""

    def __init__(self) -> None:
        self.name = tempfile.mkdtemp(prefix="nbkit-")
        weakref.finalize(self, shutil.rmtree, self.name, ignore_errors=True)


@lru_cache(maxsize=4)
def _copy(source: Source, token: str) -> tuple[_Folder, Path]:
    folder = _Folder()
    with ExitStack() as files:

        def scratch() -> IO[bytes]:
            return files.enter_context(tempfile.NamedTemporaryFile(dir=folder.name, delete=False))

        return folder, Path(files.enter_context(open_content(source, scratch)).name)
