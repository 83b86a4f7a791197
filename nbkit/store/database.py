"""The workspace on disk: an index, the latest rows of runs and of the cache, and files named by their SHA-256.

Waiting for the disk costs ten times the rest of a small step, and an SQLite file that is not waited for can be
ruined by a power cut. So the index is always synced, and steps write to a second file that is not. Its rows move
to the index in batches, and before anything else reads their tables.
"""

import datetime
import functools
import hashlib
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NoReturn, TypeAlias

import pyarrow as pa

from nbkit.errors import FormatError, StorageError, warn
from nbkit.files import check_format_version, written_aside
from nbkit.home import workspace_folder
from nbkit.store.index import Index, LockedError

FORMAT = 2
FILE_NAME = re.compile(r"[0-9a-f]{64}\.[a-z]+")
_WAIT_SECONDS = 600  # For another process to finish writing.
_BRIEF_SECONDS = 0.2  # For a lock that the work can do without.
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
_RECENT_TABLES = ("runs", "steps", "logs", "cache", "nodes", "origins", "uses")
_NAMES_RECENT_TABLE = re.compile(rf"\b({'|'.join(_RECENT_TABLES)})\b")
_ANY_RECENT_ROW = " UNION ALL ".join(f"SELECT 1 FROM {table}" for table in _RECENT_TABLES) + " LIMIT 1"

Files = dict[str, bytes]
Content: TypeAlias = bytes | pa.Buffer


def add_file(files: Files, content: bytes, suffix: str) -> str:
    """Put `content` among the `files` to be stored, and return its name."""
    name = f"{hashlib.sha256(content).hexdigest()}.{suffix}"
    files[name] = content
    return name


def local_time(stored: float) -> datetime.datetime:
    """A stored time, to the second."""
    return datetime.datetime.fromtimestamp(round(stored))


class _Versioned(Index):
    def _prepare(self) -> None:
        if not (version := self.execute("PRAGMA user_version")[0][0]):
            self._create()
            version = self.execute("PRAGMA user_version")[0][0]
        check_format_version(version, FORMAT, f"The workspace {self.path.parent}")

    def _create(self) -> None:
        with self.writing():
            if not self.execute("SELECT 1 FROM sqlite_master"):
                for statement in (*self._statements(), f"PRAGMA user_version = {FORMAT}"):
                    self.execute(statement)

    def _statements(self) -> list[str]:
        return _SCHEMA.split(";")


class _Recent(_Versioned):
    """The rows that have yet to move to `index`. Its lock is never taken before that of `index`."""

    def __init__(self, path: Path, index: Index, patience: float, **pragmas: str) -> None:
        super().__init__(path, patience, **pragmas)
        self._index = index

    def _connect(self) -> sqlite3.Connection:
        if not self.exists:
            workspace_folder(self.path.parent)
        return super()._connect()

    def _create(self) -> None:
        with self._index.writing():
            self._index.execute(f"PRAGMA user_version = {FORMAT}")  # Format 1 is the same, without this file.
            super()._create()

    def _statements(self) -> list[str]:
        last = self._index.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence")[0][0]
        # Each tree that a step changes costs it a page, here and in the journal.
        tables = [
            f"{each} WITHOUT ROWID" if "PRIMARY KEY" in each and "AUTOINCREMENT" not in each else each
            for each in filter(_NAMES_RECENT_TABLE.search, _SCHEMA.split(";"))
            if "logs_by_run" not in each
        ]
        return [*tables, f"INSERT INTO sqlite_sequence VALUES ('runs', {int(last)})"]

    def _damaged(self, error: sqlite3.DatabaseError) -> NoReturn:
        self._disconnect()
        with suppress(OSError):
            self.path.unlink()
            Path(f"{self.path}-journal").unlink()
        warn(
            f"{self.path} was damaged, as by a power cut. The last runs before that are lost, but no version."
        )
        raise StorageError(f"{self.path} was damaged.") from error

    def rows(self) -> dict[str, list[sqlite3.Row]]:
        with self.writing("BEGIN"):
            return {table: self.execute(f"SELECT * FROM {table}") for table in _RECENT_TABLES}


class Database:
    """A workspace's folder. With `is_full`, transactions keep their journal in memory, and need no free byte.

    Attributes
    ----------
    index
        Versions and tags, and all rows that are not recent.
    recent
        Where steps write. What they commit survives a kill, and the index survives a power cut.
    """

    def __init__(self, folder: Path, is_full: bool = False) -> None:
        self.folder = folder
        self.objects, index, recent = _paths(folder)
        # These journals work on the network disks of clusters; SQLite's write-ahead log does not.
        self._journals = ("MEMORY", "MEMORY") if is_full else ("DELETE", "PERSIST")
        self.index = _Versioned(index, _WAIT_SECONDS, journal_mode=self._journals[0])
        self.recent = _Recent(
            recent, self.index, _WAIT_SECONDS, synchronous="OFF", journal_mode=self._journals[1]
        )

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Keep other writers out, and make the block's changes together or not at all. Blocks may nest."""
        with self.index.kept_open():
            if not self.index.is_writing:
                self.sync(self.index.patience)
            with self.index.writing():
                yield

    def freeing(self, change: Callable[["Database"], None]) -> None:
        """Make a `change` that only drops rows, even on a full disk."""
        try:
            change(self)
        except LockedError:
            raise
        except StorageError:
            change(Database(self.folder, is_full=True))

    def execute(self, statement: str, *parameters: object) -> list[sqlite3.Row]:
        """Run a query on all rows, recent ones included. Inside `writing`, run any statement."""
        with self.index.kept_open():
            if self.index.is_writing or self._can_answer(statement):
                return self.index.execute(statement, *parameters)
        with closing(self._copy_in_memory()) as copy:
            return copy.execute(statement, parameters).fetchall()

    def newest(self, query: str, *parameters: object) -> Iterator[sqlite3.Row]:
        """The recent rows that a query finds, and then those of the index, which they replace. It moves none."""
        for index in (self.recent, self.index):
            if index.exists:
                yield from index.execute(query, *parameters)

    def put(self, table: str, **row: Any) -> None:
        """Insert a row into the index, in place of any with the same key."""
        with self.writing():
            self.index.put(table, **row)

    def sync(self, patience: float = _BRIEF_SECONDS) -> bool:
        """Move the recent rows to the index, and say whether that could be done.

        After a kill in between they are in both files, and moving them again changes nothing.
        """
        index = _Versioned(self.index.path, patience, journal_mode=self._journals[0])
        recent = _Recent(
            self.recent.path, index, patience, synchronous="FULL", journal_mode=self._journals[1]
        )
        try:
            if recent.exists and recent.execute(_ANY_RECENT_ROW):
                with ExitStack() as afterwards:
                    with index.writing():
                        afterwards.enter_context(recent.writing())
                        _merge(recent.rows(), index.execute)
                    for table in _RECENT_TABLES:
                        recent.execute(f"DELETE FROM {table}")
        except StorageError as error:
            if isinstance(error, LockedError) and patience > _BRIEF_SECONDS:
                raise
            return False
        return True

    def keep(self, kind: str, owner: object, names: Iterable[str], files: Mapping[str, bytes]) -> None:
        """Record that an owner uses the files `names`, and write those of them that `files` holds.

        Files are written under a writer's lock, so a clean-up cannot delete one before its use is recorded.
        """
        index = self.index if kind == "version" else self.recent
        with index.writing():
            for name in names:
                if name in files:
                    self._write(name, files[name], kind != "cache")
                elif not (self.objects / name).is_file():
                    raise StorageError(f"The file {self.objects / name} was removed while it was in use.")
                index.put("uses", kind=kind, owner=str(owner), file=name)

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
        if hashlib.sha256(content).hexdigest() != name.partition(".")[0]:
            raise FormatError(f"its file {path} has changed since it was saved")
        return content

    def _write(self, name: str, content: bytes, synced: bool) -> None:
        path = self.objects / name
        try:
            if not synced and _created(path, content):
                return
            if not (path.is_file() and path.read_bytes() == content):
                with written_aside(path) as scratch:
                    scratch.write_bytes(content)
            elif synced:  # The cache may have written it.
                _sync(path, os.O_RDWR)
            if (
                synced and os.name == "posix"
            ):  # After a power cut, no row may name a file whose rename was lost.
                _sync(self.objects, os.O_RDONLY)
        except StorageError:
            raise
        except OSError as error:
            raise StorageError(f"Could not write {path}: {error.strerror}.") from error

    def _can_answer(self, query: str) -> bool:
        """Whether the index is there and has all the rows for `query`, or can be brought to that."""
        if not self.index.exists:
            with suppress(StorageError):
                self.index.execute("SELECT 1")
        return self.index.exists and (not _NAMES_RECENT_TABLE.search(query) or self.sync())

    def _copy_in_memory(self) -> sqlite3.Connection:
        """All rows, for reading a workspace that is full, read-only or busy."""
        rows = self.recent.rows() if self.recent.exists else {}
        copy = sqlite3.connect(":memory:", isolation_level=None)
        copy.row_factory = sqlite3.Row
        self.index.copy_into(copy) if self.index.exists else copy.executescript(_SCHEMA)
        _merge(rows, lambda statement, *parameters: copy.execute(statement, parameters))
        return copy


@functools.lru_cache(maxsize=64)
def _paths(folder: Path) -> tuple[Path, Path, Path]:
    """Building these takes a twentieth of a small step's time."""
    return folder / "objects", folder / "workspace.sqlite", folder / "recent.sqlite"


def _merge(rows: dict[str, list[sqlite3.Row]], execute: Callable[..., object]) -> None:
    # A cached result that was replaced no longer uses its old files.
    for owner in {row["owner"] for row in rows.get("uses", ()) if row["kind"] == "cache"}:
        execute("DELETE FROM uses WHERE kind = 'cache' AND owner = ?", owner)
    for table, own in rows.items():
        for row in own:
            execute(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", *row)


def _created(path: Path, content: bytes) -> bool:
    """Write a new file in place. One that a kill leaves unfinished has no row, and the next writer replaces it."""
    with suppress(FileExistsError, FileNotFoundError), path.open("xb", buffering=0) as file:
        try:
            rest = memoryview(content)
            while rest:
                rest = rest[file.write(rest) :]
        except OSError:
            file.truncate(0)  # By now, its name may be that of another writer's whole file.
            raise
        return True
    return False


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
