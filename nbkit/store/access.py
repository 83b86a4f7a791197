"""Reads and writes of stored versions. A running step substitutes its own `Access`, to record them."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from nbkit.files import PathLike
from nbkit.home import workspace_folder
from nbkit.store import catalog
from nbkit.store.catalog import VersionRecord
from nbkit.store.database import Content, Database, Files
from nbkit.store.lineage import Node, ancestry, origin_of, save_nodes


class Access:
    """Direct access, as code outside any step has."""

    def open(self, path: PathLike | None) -> Path:
        """Return the workspace's folder, once it is known to be usable."""
        folder = workspace_folder(path)
        Database(folder).execute("SELECT 1")
        return folder

    def database(self, folder: Path) -> Database:
        """The whole workspace, for listings and upkeep."""
        return Database(folder)

    def find(self, folder: Path, kind: str, name: str, which: int | str) -> VersionRecord:
        """The version with this number or tag."""
        return catalog.find(Database(folder), kind, name, which)

    def find_by_id(self, folder: Path, id: str) -> VersionRecord:
        """The version with this id."""
        return catalog.find_by_id(Database(folder), id)

    def read(self, folder: Path, record: VersionRecord) -> Content:
        """The file of a version."""
        return Database(folder).read(record["value"]["file"])

    def add(self, folder: Path, record: VersionRecord, files: Files, sources: list[Node]) -> VersionRecord:
        """Store a version that the user says came from `sources`."""
        database = Database(folder)
        with database.writing():
            save_nodes(database, sources)
            origins = [node.id for node in sources] or _made_by(database, record["content"])
            return catalog.add(database, record, files, origins, run=None)

    def tag(self, folder: Path, record: VersionRecord, label: str) -> None:
        """Move a tag to a version."""
        catalog.tag(Database(folder), record["id"], label)


def _made_by(database: Database, content: str) -> list[str]:
    """The step that made this content. Equal data stored under two names is not parent and child."""
    origin = origin_of(database, content)
    node = ancestry(database, [origin]).get(origin) if origin else None
    return [node.id] if node and node.kind != "dataset" else []


_current: ContextVar[Access | None] = ContextVar("workspace_access", default=None)


def current_access() -> Access:
    """The running step's access, else direct access."""
    return _current.get() or Access()


@contextmanager
def using(access: Access) -> Iterator[None]:
    """Route the block's use of any workspace through `access`."""
    token = _current.set(access)
    try:
        yield
    finally:
        _current.reset(token)
