"""The workspace on disk: one SQLite file, and a folder of files named by their SHA-256."""

import datetime
import hashlib
import os
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from nbkit.errors import FormatError, StorageError
from nbkit.files import check_format_version, written_aside

FORMAT = 1
FILE_NAME = re.compile(r"[0-9a-f]{64}\.[a-z]+")
_WAIT_SECONDS = 600  # For another process to finish writing.
_SCHEMA = """
CREATE TABLE versions (id TEXT PRIMARY KEY, kind TEXT, name TEXT, number INTEGER, created REAL, run INTEGER,
    content TEXT, value TEXT, details TEXT, parents TEXT, removed INTEGER DEFAULT 0,
    UNIQUE (kind, name, number));
CREATE TABLE tags (kind TEXT, name TEXT, tag TEXT, version TEXT, PRIMARY KEY (kind, name, tag));
CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, status TEXT, started REAL, seconds REAL,
    ran INTEGER, reused INTEGER, parameters TEXT, scores TEXT, error TEXT, host TEXT, pid INTEGER);
CREATE TABLE steps (run INTEGER, position INTEGER, depth INTEGER, name TEXT, arguments TEXT, status TEXT,
    reason TEXT, seconds REAL, error TEXT, nodes TEXT, PRIMARY KEY (run, position));
CREATE TABLE logs (run INTEGER, position INTEGER, name TEXT, kind TEXT, value TEXT);
CREATE INDEX logs_by_run ON logs (run);
CREATE TABLE cache (key TEXT PRIMARY KEY, step TEXT, parts TEXT, file TEXT, used REAL);
CREATE INDEX cache_by_step ON cache (step, used);
CREATE TABLE nodes (id TEXT PRIMARY KEY, kind TEXT, name TEXT, detail TEXT, parents TEXT);
CREATE TABLE origins (content TEXT PRIMARY KEY, node TEXT);
CREATE TABLE uses (kind TEXT, owner TEXT, file TEXT, PRIMARY KEY (kind, owner, file))
"""

Files = dict[str, bytes]
Content: TypeAlias = bytes | pa.Buffer


class _Transactions(threading.local):
    def __init__(self) -> None:
        self.by_folder: dict[Path, sqlite3.Connection] = {}


_transactions = _Transactions()


def add_file(files: Files, content: bytes, suffix: str) -> str:
    """Put `content` among the `files` to be stored, and return its name."""
    name = f"{hashlib.sha256(content).hexdigest()}.{suffix}"
    files[name] = content
    return name


def local_time(stored: float) -> datetime.datetime:
    """A stored time, to the second."""
    return datetime.datetime.fromtimestamp(round(stored))


class Database:
    """A workspace's folder. It holds nothing open, so any thread or forked process can use it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.path = folder / "workspace.sqlite"
        self.objects = folder / "objects"
        self._identity = folder.resolve()  # Two paths to one folder must share a transaction, or deadlock.

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out, and make the block's changes together or not at all. Blocks may nest."""
        if self._identity in _transactions.by_folder:
            yield
            return
        with self._connection() as connection:
            connection.execute("BEGIN IMMEDIATE")
            _transactions.by_folder[self._identity] = connection
            try:
                yield
            finally:
                del _transactions.by_folder[self._identity]
            connection.execute("COMMIT")

    def execute(self, statement: str, *parameters: object) -> list[sqlite3.Row]:
        """Run one statement, inside this thread's `writing` block if there is one."""
        if connection := _transactions.by_folder.get(self._identity):
            return connection.execute(statement, parameters).fetchall()
        with self._connection() as connection:
            return connection.execute(statement, parameters).fetchall()

    def put(self, table: str, **row: Any) -> None:
        """Insert a row, in place of any with the same key."""
        marks = ", ".join("?" * len(row))
        self.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())

    def keep(self, kind: str, owner: object, names: Iterable[str], files: Mapping[str, bytes]) -> None:
        """Record that an owner uses the files `names`, and write those of them that `files` holds.

        Files are written under the writer's lock, so a clean-up cannot delete one before its use is recorded.
        """
        with self.writing():
            for name in names:
                if name in files:
                    self._write(name, files[name])
                self.put("uses", kind=kind, owner=str(owner), file=name)

    def read(self, name: str) -> Content:
        """Return a file's content, which is checked against its name."""
        if not FILE_NAME.fullmatch(name):
            raise FormatError(f"{name!r} is not the name of a stored file")
        path = self.objects / name
        try:
            # Arrow's allocator reuses memory, which makes reading a large table several times quicker.
            with path.open("rb") as file:
                content = pa.allocate_buffer(os.fstat(file.fileno()).st_size)
                file.readinto(content)
        except FileNotFoundError:
            raise FormatError(f"its file {path} is missing") from None
        except OSError as error:
            raise StorageError(f"Could not read {path}: {error.strerror}.") from error
        if hashlib.sha256(content).hexdigest() != path.stem:
            raise FormatError(f"its file {path} has changed since it was saved")
        return content

    def _write(self, name: str, content: bytes) -> None:
        path = self.objects / name
        if path.is_file() and path.read_bytes() == content:
            return
        with written_aside(path) as scratch:
            scratch.write_bytes(content)
        if os.name == "posix":  # After a power cut, no row may name a file whose rename was lost.
            folder = os.open(self.objects, os.O_RDONLY)
            try:
                os.fsync(folder)
            finally:
                os.close(folder)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        # SQLite's default journal works on the network disks of clusters; its write-ahead log does not.
        try:
            connection = sqlite3.connect(self.path, timeout=_WAIT_SECONDS, isolation_level=None)
            with closing(connection):
                connection.row_factory = sqlite3.Row
                self._prepare(connection)
                yield connection
        except sqlite3.OperationalError as error:
            raise StorageError(f"Could not use the workspace {self.folder}: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise FormatError(
                f"{self.path} is damaged ({error}). Restore it from a backup, or move the workspace away."
            ) from error

    def _prepare(self, connection: sqlite3.Connection) -> None:
        def version() -> int:
            return int(connection.execute("PRAGMA user_version").fetchone()[0])

        if not version():
            connection.execute("BEGIN IMMEDIATE")
            if not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
                for statement in (*_SCHEMA.split(";"), f"PRAGMA user_version = {FORMAT}"):
                    connection.execute(statement)
            connection.execute("COMMIT")
        check_format_version(version(), FORMAT, f"The workspace {self.folder}")
