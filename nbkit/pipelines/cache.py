"""Cached results: when one may be reused, and if not, why not."""

import itertools
import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from nbkit.errors import FormatError, InputError, StorageError
from nbkit.fingerprints import Unfingerprintable
from nbkit.pipelines.calls import Call, Event, all_events, folder_name
from nbkit.pipelines.dependencies import why_stale
from nbkit.pipelines.keys import Key
from nbkit.pipelines.recorder import RunRecord
from nbkit.pipelines.scopes import CallResult, failure
from nbkit.store import catalog
from nbkit.store.catalog import LATEST, MissingVersionError
from nbkit.store.contents import from_file, holds_code, to_file
from nbkit.store.database import Files, add_file
from nbkit.store.upkeep import cache_limit, forget, limit_cache
from nbkit.store.versions import Version
from nbkit.typed_json import Unstorable, from_json, to_json

_ENTRIES_COMPARED = 12
_CAUSES_NAMED = 4
_FORCED = "a rerun was forced"


@dataclass
class CallPlan:
    """What to do about a call: `reuse` an outcome, or run it and cache it under `key`. `header` says why."""

    header: Event
    key: Key | None = None
    reuse: CallResult | None = None


class Cache:
    """The cached results in the workspace of one run."""

    def __init__(self, run: RunRecord) -> None:
        self._run, self._database, self._states = run, run.database, dict[str, str | None]()

    def plan(self, call: Call, forced: bool) -> CallPlan:
        """Decide whether `call` has to run."""
        start, home = time.perf_counter(), self._database.folder
        if not call.definition.cache:
            return CallPlan(call.header(home, "not cached (cache=False)"))
        try:
            key = Key(call)
            reason, reuse = (_FORCED, None) if forced else self._look_up(call, key)
        except Unfingerprintable as error:
            return CallPlan(call.header(home, f"not cached: {error}"))
        except StorageError as error:
            reason, reuse = f"the cache could not be read: {error}", None
        header = call.header(home, reason, key.facts)
        if reuse:
            reuse.event.update(header, status="reused", seconds=time.perf_counter() - start, error=None)
        else:
            cache_limit()  # A mistyped setting is refused before the work, not after it.
        return CallPlan(header, key, reuse)

    def save(self, call: Call, key: Key, outcome: CallResult) -> None:
        """Cache an outcome whose events are recorded already, or put in it why that cannot be."""
        if outcome.event["reason"] == _FORCED:  # The old result must go even if this one cannot replace it.
            with self._run.tolerant(f"An earlier result of {call.definition.name} may still be reused."):
                forget(self._database, key.digest)
        for event in all_events(outcome.event):
            if event["event"] == "blind" and ("at" not in event or call.definition.max_age is None):
                hint = "; max_age= would allow its reuse" if "at" in event else ""
                outcome.event["reason"] = f"not cached: {event['reason']}{hint}"
                return
        try:
            with self._run.tolerant(f"The result of {call.definition.name} was not cached."):
                self._store(call, key, outcome)
        except Unstorable as error:
            outcome.error = error
            outcome.event.update(failure(error))

    def _store(self, call: Call, key: Key, outcome: CallResult) -> None:
        files: Files = {}
        entry = {
            "call": {field: outcome.event[field] for field in ("events", "outputs")},
            "value": self._encoded(call, outcome.value, files),
            "present": key.presence(),
        }
        name, recent = add_file(files, json.dumps(entry).encode(), "json"), self._database.recent
        used = [file for folder, file in _event_files(outcome.event) if folder is None]
        if (size := sum(len(files[file]) for file in files.keys() - set(used))) > cache_limit():
            raise StorageError(f"Its {size:,} bytes are more than the cache may hold. Raise NBKIT_CACHE_GB.")
        with recent.writing():
            recent.execute("DELETE FROM uses WHERE kind = 'cache' AND owner = ?", key.digest)
            self._database.keep("cache", key.digest, [*files, *used], files)
            row = {"step": call.definition.name, "parts": json.dumps(key.parts), "used": time.time()}
            recent.put("cache", key=key.digest, file=name, **row)
        limit_cache(self._database, name, size)

    def _look_up(self, call: Call, key: Key) -> tuple[str, CallResult | None]:
        if not (row := next(self._database.newest("SELECT * FROM cache WHERE key = ?", key.digest), None)):
            return self._differences(call, key), None
        try:
            entry = json.loads(bytes(self._database.read(row["file"])))
            doubt, is_too_old = _doubt(entry["call"], call.definition.max_age)
            if causes := [doubt] if is_too_old else list(self._why_stale(entry, key)):
                return _some(causes), None
            value = self._value(entry, call.definition.trusted)
        except (FormatError, InputError):
            return "its cached result was damaged", None
        self._run.put("cache", **{**row, "used": time.time()})
        return doubt or key.verdict(), CallResult(entry["call"], value)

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

        try:
            return to_json(value, other)
        except (InputError, RecursionError) as error:
            raise Unstorable(
                f"The result of {call.definition.name} cannot be cached: {error}. Return frames, arrays, models, "
                "searches, stored versions or plain values, also in containers, or take cache=True off the step."
            ) from error

    def _value(self, entry: Event, trusted: bool) -> Any:
        def other(tree: Event) -> Any:
            if tree["type"] == "version":
                return Version(self._run.database_at(tree["folder"]).folder, tree["of"])
            return from_file(tree, self._database.read(tree["file"]), trusted)

        for folder, file in set(_event_files(entry["call"])):
            self._run.database_at(folder).read(file)
        return from_json(entry["value"], other)

    def _why_stale(self, entry: Event, key: Key) -> Iterator[str]:
        """Say which of the files, URLs and versions that a cached call used have changed since."""
        own: set[object] = set()  # The versions and tags that the call set itself before it looked them up.
        files_changed = False
        for event in all_events(entry["call"]):
            if event["event"] == "needs":
                if problem := why_stale(event, key.possible_secrets(), self._states):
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
        database = self._run.database_at(event["folder"])
        try:
            if event.get("which") is None:
                return str(catalog.find_by_id(database, event["id"])["id"])
            return str(catalog.find(database, event["kind"], event["name"], event["which"])["id"])
        except (MissingVersionError, OSError):
            return None

    def _differences(self, call: Call, key: Key) -> str:
        """Name what differs from the most similar of the step's recent entries."""
        query = "SELECT parts FROM cache WHERE step = ? ORDER BY used DESC LIMIT ?"
        rows, fewest = self._database.newest(query, call.definition.name, _ENTRIES_COMPARED), list[str]()
        for row in itertools.islice(rows, _ENTRIES_COMPARED):
            changes = _changes(json.loads(row["parts"]), key.parts) or ["its code changed"]
            if len(fewest := min(fewest or changes, changes, key=len)) == 1:
                break
        return _some(fewest) or "no cached result yet"


def _doubt(call: Event, max_age: float | None) -> tuple[str, bool]:
    """The age of a result that rests on something uncheckable, in words, and whether it is past `max_age`."""
    if not (events := [event for event in all_events(call) if event["event"] == "blind"]):
        return "", False
    age = max(abs(time.time() - event["at"]) for event in events)  # An engine's clock may be ahead.
    is_too_old = max_age is None or age >= max_age
    words = f"{age:.0f} s" if age < 600 else f"{age / 60:.0f} min" if age < 36_000 else f"{age / 3600:,.0f} h"
    verdict = "past max_age, and" if is_too_old else "within max_age, though"
    return f"its result is {words} old, {verdict} {_some(event['reason'] for event in events)}", is_too_old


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


def _some(found: Iterable[str]) -> str:
    rest = len(causes := list(dict.fromkeys(found))) - _CAUSES_NAMED
    return "; ".join(causes[:_CAUSES_NAMED]) + (f"; and {rest:,} more" if rest > 0 else "")
