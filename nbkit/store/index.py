"""One SQLite file: its connections, its transactions, and waits for its lock that an interrupt can end."""

import functools
import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from nbkit.errors import FormatError, StorageError, warn

_TRY_SECONDS = 0.05  # SQLite's own wait notices no interrupt, so it is kept short.
_SILENT_SECONDS = 2.0


class LockedError(StorageError):
    """A workspace that another process has held for too long."""


class _Connections(threading.local):
    def __init__(self) -> None:
        self.by_key: dict[object, sqlite3.Connection | None] = {}


_connections = _Connections()
# Two names for one file must share a transaction, or they deadlock.
_real_path = functools.lru_cache(maxsize=64)(os.path.realpath)


class Index:
    """The file at `path`.

    Nothing stays open between uses, so any thread or forked process can use it, and its folder can be removed.
    `patience` is the most seconds to wait for a lock.
    """

    def __init__(self, path: Path, patience: float, **pragmas: str) -> None:
        self.path, self.patience, self._pragmas = path, patience, pragmas
        self._identity = (_real_path(str(path)), *pragmas.values())

    @property
    def exists(self) -> bool:
        """Whether it has been made. A full disk leaves an empty file."""
        try:
            return bool(_connections.by_key.get(self._key) or self.path.stat().st_size)
        except OSError:
            return False

    @property
    def is_writing(self) -> bool:
        """Whether this thread is inside `writing`."""
        connection = _connections.by_key.get(self._key)
        return connection is not None and connection.in_transaction

    @contextmanager
    def kept_open(self) -> Iterator[None]:
        """Let this thread's statements in the block share a connection. It holds no lock between them."""
        key = self._key
        if key in _connections.by_key:
            yield
            return
        _connections.by_key[key] = None
        try:
            yield
        finally:
            if connection := _connections.by_key.pop(key):
                connection.close()

    @contextmanager
    def writing(self, begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
        """Keep other writers out, and make the block's changes together or not at all. Blocks may nest."""
        if self.is_writing:
            yield
            return
        with self.kept_open():
            try:
                self.execute(begin)
                yield
                self.execute("COMMIT")
            finally:
                if connection := _connections.by_key[self._key]:
                    connection.rollback()

    def execute(self, statement: str, *parameters: object) -> list[sqlite3.Row]:
        """Run one statement, inside this thread's `writing` block if there is one."""
        key = self._key
        if key not in _connections.by_key:
            with self.kept_open():
                return self.execute(statement, *parameters)
        try:
            return self._patiently(_connections.by_key[key] or self._connect(), statement, parameters)
        except sqlite3.OperationalError as error:
            raise StorageError(f"Could not use the workspace {self.path.parent}: {error}.") from error
        except sqlite3.DatabaseError as error:
            self._damaged(error)

    def put(self, table: str, **row: Any) -> None:
        """Insert a row, in place of any with the same key."""
        marks = ", ".join("?" * len(row))
        self.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})", *row.values())

    def copy_into(self, target: sqlite3.Connection) -> None:
        """Copy all of it."""
        with self.writing("BEGIN"):
            self.execute("SELECT 1 FROM sqlite_master")  # A backup's own wait for the lock has no end.
            source = _connections.by_key[self._key]
            assert source
            source.backup(target)

    def _prepare(self) -> None:
        """Make or check the tables, on a new connection."""

    def _damaged(self, error: sqlite3.DatabaseError) -> NoReturn:
        raise FormatError(
            f"{self.path} is damaged ({error}). Restore it from a backup, or move the workspace away."
        ) from error

    @property
    def _key(self) -> object:
        return os.getpid(), self._identity

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self.path, timeout=_TRY_SECONDS, isolation_level=None)
        connection.row_factory = sqlite3.Row
        _connections.by_key[self._key] = connection
        try:
            for name, value in self._pragmas.items():
                self.execute(f"PRAGMA {name} = {value}")
            self._prepare()
        except BaseException:
            self._disconnect()
            raise
        return connection

    def _disconnect(self) -> None:
        if connection := _connections.by_key[self._key]:
            _connections.by_key[self._key] = None
            connection.close()

    def _patiently(
        self, connection: sqlite3.Connection, statement: str, parameters: Any
    ) -> list[sqlite3.Row]:
        start, is_silent = time.monotonic(), True
        try:
            while True:
                try:
                    return connection.execute(statement, parameters).fetchall()
                except sqlite3.OperationalError as error:
                    if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
                        raise
                if (waited := time.monotonic() - start) >= self.patience:
                    raise LockedError(f"Could not use the workspace: another process has locked {self.path}.")
                if is_silent and waited > _SILENT_SECONDS:
                    is_silent = False
                    warn(
                        f"Waiting for another process or thread, which has locked the workspace's {self.path}. "
                        f"Interrupt to give up; the wait ends after {self.patience:.0f} s."
                    )
        except KeyboardInterrupt:
            self.patience = 0  # Tidying up after the interrupt must not begin the same wait again.
            raise
