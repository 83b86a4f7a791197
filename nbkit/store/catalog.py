"""The table of versions and their tags. A record is a version's row, as plain data."""

import json
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from nbkit.errors import InputError, counted, listing, suggestion
from nbkit.store.database import Database, Files
from nbkit.store.lineage import Node, ancestry, nearest_datasets, save_nodes

LATEST = "latest"
VersionRecord = dict[str, Any]
_JSON_FIELDS = ("value", "details", "parents")


class MissingVersionError(InputError, LookupError):
    """A name, number or tag under which the workspace holds nothing."""


def find(database: Database, kind: str, name: str, which: int | str) -> VersionRecord:
    """The version with this number or tag."""
    tagged = "id = (SELECT version FROM tags WHERE kind = ?1 AND name = ?2 AND tag = ?3)"
    condition = tagged if isinstance(which, str) else "kind = ?1 AND name = ?2 AND number = ?3"
    rows = database.execute(f"SELECT * FROM versions WHERE NOT removed AND {condition}", kind, name, which)
    if not rows:
        raise _missing(database, kind, name, which)
    return _record(rows[0])


def find_by_id(database: Database, id: str) -> VersionRecord:
    """The version with this id."""
    rows = database.execute("SELECT * FROM versions WHERE id = ?", id)
    if not rows:
        raise MissingVersionError(f"That version is not in the workspace {database.folder}.")
    if rows[0]["removed"]:
        raise MissingVersionError(f"{rows[0]['name']!r} v{rows[0]['number']} was removed.")
    return _record(rows[0])


def records(database: Database, kind: str, name: str | None = None) -> list[VersionRecord]:
    """The versions of one kind, by name and number, each with its ``tags``."""
    query = (
        "SELECT versions.*, (SELECT json_group_array(tag) FROM tags WHERE tags.kind = ?1 "
        "AND tags.name = versions.name AND version = id) AS tags FROM versions "
        "WHERE NOT removed AND kind = ?1 AND (?2 IS NULL OR name = ?2) ORDER BY name, number"
    )
    rows = database.execute(query, kind, name)
    return [{**_record(row), "tags": sorted(json.loads(row["tags"]))} for row in rows]


def add(
    database: Database, record: VersionRecord, files: Files, origins: Sequence[str], run: int | None
) -> VersionRecord:
    """Store a version that came from the nodes `origins`, if it is new, and make it the latest."""
    with database.writing():
        for parent in record["parents"]:
            find_by_id(database, parent)
        database.keep("version", record["id"], [record["value"]["file"]], files)
        sources = list(dict.fromkeys([*record["parents"], *origins]))
        upstream = ancestry(database, sources)
        if database.execute("SELECT 1 FROM versions WHERE id = ?", record["id"]):
            database.execute("UPDATE versions SET removed = 0 WHERE id = ?", record["id"])
            _follow_new_source(database, record["id"], sources, upstream)
        else:
            inferred = [id for id in nearest_datasets(upstream, origins) if _is_stored(database, id)]
            _insert(database, {**record, "parents": record["parents"] or inferred, "run": run}, sources)
        database.put("origins", content=record["content"], node=record["id"])
        return tag(database, record["id"], LATEST)


def tag(database: Database, id: str, label: str) -> VersionRecord:
    """Move the tag `label` to this version, from any other of the same name."""
    with database.writing():
        record = find_by_id(database, id)
        database.put("tags", kind=record["kind"], name=record["name"], tag=label, version=id)
    return record


def remove(database: Database, record: VersionRecord) -> None:
    """Forget a version. Its row stays, so that its number is never given to other content."""
    with database.writing():
        children = database.execute(
            "SELECT name || ' v' || number FROM versions, json_each(parents) AS parent "
            "WHERE NOT removed AND parent.value = ?",
            record["id"],
        )
        if children:
            parent, labels = f"{record['name']!r} v{record['number']}", listing(row[0] for row in children)
            raise InputError(f"{parent} is the parent of {labels}. Remove those first.")
        database.execute("UPDATE versions SET removed = 1 WHERE id = ?", record["id"])
        database.execute("DELETE FROM uses WHERE kind = 'version' AND owner = ?", record["id"])
        dropped = database.execute("SELECT tag FROM tags WHERE version = ?", record["id"])
        database.execute("DELETE FROM tags WHERE version = ?", record["id"])
        rest = records(database, record["kind"], record["name"])
        if rest and LATEST in [row["tag"] for row in dropped]:
            tag(database, rest[-1]["id"], LATEST)


def _insert(database: Database, record: VersionRecord, sources: list[str]) -> None:
    kind, name = record["kind"], record["name"]
    last = database.execute("SELECT max(number) FROM versions WHERE kind = ? AND name = ?", kind, name)[0][0]
    row = {**record, **{field: json.dumps(record[field]) for field in _JSON_FIELDS}}
    database.put("versions", **{**row, "number": (last or 0) + 1, "created": time.time()})
    save_nodes(database, [Node(record["id"], kind, name, f"v{(last or 0) + 1}", tuple(sources))])


def _follow_new_source(database: Database, id: str, sources: list[str], upstream: dict[str, Node]) -> None:
    """The same content was made again, perhaps from a file that has moved: its lineage leads there now."""
    if id not in upstream and any(node.kind == "source" for node in upstream.values()):
        node = ancestry(database, [id])[id]
        if not set(sources) <= set(node.parents):
            save_nodes(database, [replace(node, parents=tuple(sources))])


def _is_stored(database: Database, id: str) -> bool:
    return bool(database.execute("SELECT 1 FROM versions WHERE id = ? AND NOT removed", id))


def _record(row: sqlite3.Row) -> VersionRecord:
    return {**row, **{field: json.loads(row[field]) for field in _JSON_FIELDS}}


def _missing(database: Database, kind: str, name: str, which: int | str) -> MissingVersionError:
    stored = records(database, kind)
    named = [record for record in stored if record["name"] == name]
    if not named:
        names = sorted({record["name"] for record in stored})
        return MissingVersionError(f"The workspace has no {kind} {name!r}. {suggestion(name, names)}")
    if isinstance(which, str):
        tags = sorted(label for record in named for label in record["tags"])
        return MissingVersionError(f"The {kind} {name!r} has no tag {which!r}. {suggestion(which, tags)}")
    held = f"{counted(len(named), 'version')}: {listing(record['number'] for record in named)}"
    return MissingVersionError(f"The {kind} {name!r} has no version {which}. It has {held}.")
