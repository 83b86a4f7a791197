"""Cached results: when one may be reused, and if not, why not."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbkit.errors import FormatError, InputError
from nbkit.fingerprints import Unfingerprintable
from nbkit.pipelines.calls import Call, Event, folder_name
from nbkit.pipelines.dependencies import Checker
from nbkit.pipelines.keys import Key
from nbkit.pipelines.scopes import CallResult
from nbkit.store import catalog
from nbkit.store.catalog import LATEST, MissingVersionError
from nbkit.store.contents import from_file, holds_code, to_file
from nbkit.store.database import Database, Files, add_file
from nbkit.store.summaries import safe_text
from nbkit.store.versions import Version
from nbkit.typed_json import Unstorable, from_json, to_json

_ENTRIES_COMPARED = 50
_CAUSES_NAMED = 4


@dataclass
class CacheDecision:
    """What to do about a call, and why: `reuse` an earlier outcome, or run it and cache it under `key`."""

    reason: str
    key: Key | None = None
    reuse: CallResult | None = None


class Cache:
    """The cached results in one workspace."""

    def __init__(self, home: Path) -> None:
        self._database = Database(home)
        self._checker = Checker()

    def plan(self, call: Call, forced: bool) -> CacheDecision:
        """Decide whether `call` has to run."""
        if not call.definition.cache:
            return CacheDecision("not cached (cache=False)")
        start = time.perf_counter()
        try:
            key = Key(call)
        except Unfingerprintable as error:
            return CacheDecision(safe_text(f"not cached: {error}", 400))
        if forced:
            return CacheDecision("a rerun was forced", key)
        rows = self._database.execute("SELECT file FROM cache WHERE key = ?", key.digest)
        if not rows:
            return CacheDecision(self._differences(call, key), key)
        try:
            entry = json.loads(bytes(self._database.read(rows[0]["file"])))
            if causes := list(dict.fromkeys(self._why_stale(entry, key))):
                return CacheDecision(_some(causes), key)
            value = self._value(entry, call.definition.trusted)
        except (FormatError, InputError):
            return CacheDecision("its cached result was damaged", key)
        footer = {"status": "reused", "seconds": time.perf_counter() - start, "error": None}
        return CacheDecision("nothing changed", key, CallResult({**entry["call"], **footer}, value))

    def save(self, call: Call, key: Key, outcome: CallResult) -> None:
        """Cache an outcome whose events are recorded already."""
        files: Files = {}
        entry = {
            "call": {field: outcome.event[field] for field in ("events", "outputs")},
            "value": self._encoded(call, outcome.value, files),
            "present": key.presence(),
        }
        name = add_file(files, json.dumps(entry).encode(), "json")
        with self._database.writing():
            self._database.execute("DELETE FROM uses WHERE kind = 'cache' AND owner = ?", key.digest)
            used = [file for folder, file in _event_files(outcome.event) if folder is None]
            self._database.keep("cache", key.digest, [*files, *used], files)
            row = {"step": call.definition.name, "parts": json.dumps(key.parts), "used": time.time()}
            self._database.put("cache", key=key.digest, file=name, **row)

    def touch(self, key: Key) -> None:
        """Note that an entry was reused."""
        self._database.execute("UPDATE cache SET used = ? WHERE key = ?", time.time(), key.digest)

    def _encoded(self, call: Call, value: Any, files: Files) -> Any:
        def other(item: Any) -> Any:
            if isinstance(item, Version):
                record = {field: value for field, value in item.record.items() if field != "number"}
                folder = folder_name(item.folder, self._database.folder)
                return {"type": "version", "folder": folder, "of": record}
            description = to_file(item, files, include_rows=True)
            if not call.definition.trusted and holds_code(description, files[description["file"]]):
                raise Unstorable(
                    "a model in it is stored as Python code, which needs @nk.step(cache=True, trusted=True)"
                )
            return description

        name = call.definition.name
        try:
            return to_json(value, other)
        except (InputError, RecursionError) as error:
            raise Unstorable(
                f"The result of {name} cannot be cached: {error}. Return frames, arrays, models, searches, "
                "stored versions or plain values, also in lists, tuples and dicts, or take cache=True off "
                "the step."
            ) from error

    def _value(self, entry: Event, trusted: bool) -> Any:
        def other(tree: Event) -> Any:
            if tree["type"] == "version":
                return Version(self._database_at(tree["folder"]).folder, tree["of"])
            return from_file(tree, self._database.read(tree["file"]), trusted)

        for folder, file in set(_event_files(entry["call"])):
            self._database_at(folder).read(file)
        return from_json(entry["value"], other)

    def _why_stale(self, entry: Event, key: Key) -> Iterator[str]:
        """Say which of the files, URLs and versions that a cached call used have changed since."""
        own: set[object] = set()  # The versions and tags that the call set itself before it looked them up.
        files_changed = False
        for event in all_events(entry["call"]):
            if event["event"] == "needs":
                if problem := self._checker.why_stale(event, key.possible_secrets):
                    files_changed = True
                    yield problem
            elif event["event"] == "add":
                record = event["record"]
                own |= {record["id"], (event["folder"], record["kind"], record["name"], LATEST)}
                parents = [{"folder": event["folder"], "id": id} for id in record["parents"] if id not in own]
                if not all(self._found_now(parent) for parent in parents):
                    yield f"a parent of {record['name']} was removed"
            elif event["event"] in ("found", "missed", "tag"):
                yield from self._version_changes(event, own)
        if not files_changed and entry["present"] != key.presence():
            yield "a file that it is given or looks for has appeared or gone"

    def _version_changes(self, event: Event, own: set[object]) -> Iterator[str]:
        place = (event["folder"], event["kind"], event["name"])
        which = event.get("which")
        is_own = event["id"] in own if which is None else (*place, which) in own
        if not is_own and self._found_now(event) != event["id"]:
            yield f"the {event['kind']} {event['name']} changed"
        if event["event"] == "tag":
            own.add((*place, event["tag"]))

    def _found_now(self, event: Event) -> str | None:
        database = self._database_at(event["folder"])
        try:
            if event.get("which") is None:
                return str(catalog.find_by_id(database, event["id"])["id"])
            return str(catalog.find(database, event["kind"], event["name"], event["which"])["id"])
        except (MissingVersionError, OSError):
            return None

    def _database_at(self, folder: str | None) -> Database:
        return self._database if folder is None else Database(Path(folder))

    def _differences(self, call: Call, key: Key) -> str:
        """Name what differs from the most similar of the step's recent entries."""
        query = "SELECT parts FROM cache WHERE step = ? ORDER BY used DESC LIMIT ?"
        rows = self._database.execute(query, call.definition.name, _ENTRIES_COMPARED)
        if not rows:
            return "no cached result yet"
        changes = min((_changes(json.loads(row["parts"]), key.parts) for row in rows), key=len)
        return _some(changes or ["its code changed"])


def all_events(call: Event) -> Iterator[Event]:
    """The events of a call and of the calls inside it, in order."""
    for event in call["events"]:
        if event["event"] == "call":
            yield from all_events(event)
        else:
            yield event


def _event_files(call: Event) -> Iterator[tuple[str | None, str]]:
    """The workspace and the name of each file that a call registered or logged."""
    for event in all_events(call):
        if event["event"] == "add":
            yield event["folder"], event["record"]["value"]["file"]
        elif event["event"] == "log" and event["kind"] != "score":
            yield None, event["value"]["file"]


def _changes(old: dict[str, str], new: dict[str, str]) -> list[str]:
    changed = [f"{phrase} changed" for phrase in new if old.get(phrase, new[phrase]) != new[phrase]]
    added = [f"{phrase} is new" for phrase in new if phrase not in old]
    return changed or added or [f"{phrase} is gone" for phrase in old if phrase not in new]


def _some(causes: list[str]) -> str:
    rest = len(causes) - _CAUSES_NAMED
    return safe_text("; ".join(causes[:_CAUSES_NAMED]) + (f"; and {rest:,} more" if rest > 0 else ""), 1000)
