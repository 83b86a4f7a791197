"""A call in progress. It passes on the step's use of the workspace, and records each use as an event."""

import os
import time
from dataclasses import astuple, dataclass, field
from pathlib import Path
from typing import Any

from nbkit.files import PathLike
from nbkit.fingerprints.hasher import Hasher
from nbkit.pipelines.audit import watched
from nbkit.pipelines.calls import Call, Event, all_events, folder_name, paths_in, references
from nbkit.pipelines.inspection import CodeFacts
from nbkit.pipelines.keys import Key
from nbkit.pipelines.recorder import Recorder
from nbkit.pipelines.watching import Watch, uncacheable
from nbkit.store.access import Access, current_access, using
from nbkit.store.catalog import VersionRecord
from nbkit.store.database import Content, Database, Files
from nbkit.store.lineage import Node
from nbkit.store.summaries import hiding, safe_text


@dataclass
class CallResult:
    """How a call ended: its value or its exception, and the event that records all of it."""

    event: Event
    value: Any = None
    error: BaseException | None = None
    files: Files = field(default_factory=dict)  # What it added or logged on an engine.


@dataclass(eq=False, repr=False)
class Scope(Access):
    """Reads through `access`. Its events go to `recorder`, or with none, as on an engine, only into `files`.

    Attributes
    ----------
    cacheable
        Whether this call or one around it is to be cached, so that all that it depends on must be known.
    forced
        Whether the calls inside ignore their cached results.
    """

    home: Path
    access: Access
    recorder: Recorder | None
    cacheable: bool = False
    forced: bool = False
    files: Files = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    _watch: Watch | None = None

    def child(self, call: Call, header: Event, forced: bool) -> "Scope":
        """The scope of a call that this one makes."""
        self.catch_up()
        recorder = self.recorder.begin(header) if self.recorder else None
        self.flush()
        cacheable = self.cacheable or call.definition.cache
        return Scope(self.home, self.access, recorder, cacheable, forced, self.files)

    def run(self, call: Call, header: Event, key: Key | None, copy_frames: bool) -> CallResult:
        """Call the function here and now."""
        start = time.perf_counter()
        if key:
            key.prepare_to_run()
        self._watch = Watch(call.paths, key.facts if key else CodeFacts(), self.cacheable)
        outcome = CallResult({**header, "events": self.events, "status": "ran", "error": None})
        with hiding(call.arguments):
            try:
                with using(self), watched(self._watch):
                    outcome.value = call.invoke(copy_frames)
            except BaseException as error:
                outcome.error = error
                outcome.event.update(failure(error))
            outcome.event["outputs"] = references(outcome.value, Hasher(), self.home)
            outcome.event["seconds"] = time.perf_counter() - start
            self.catch_up()
            if self.cacheable:
                self.events += self._watch.dependencies(paths_in(outcome.value), all_events(outcome.event))
        if key and key.has_used_streams():
            reason = "it draws from an iterator, or a random generator made or seeded outside it; pass a seed"
            self.events.append(uncacheable(reason))
        return outcome

    def flush(self) -> None:
        """Write what has been recorded so far."""
        if self.recorder:
            self.recorder.run.flush()

    def record(self, event: Event, files: Files | None = None) -> None:
        """Make `event` happen, and keep it."""
        self.catch_up()
        self._apply(event, files or {})

    def catch_up(self) -> None:
        """Record the files that were read since the last event."""
        for event in self._watch.new_sources() if self._watch else ():
            self._apply(event, {})

    def _apply(self, event: Event, files: Files) -> None:
        if self.recorder:
            self.recorder.apply(event, files)
        else:
            self.files.update(files)
        self.events.append(event)

    def open(self, path: PathLike | None) -> Path:
        return self.access.open(path)

    def database(self, folder: Path) -> Database:
        self.events.append(uncacheable("it looks at the workspace as a whole"))
        return self.access.database(folder)

    def find(self, folder: Path, kind: str, name: str, which: int | str) -> VersionRecord:
        question = {"folder": folder_name(folder, self.home), "kind": kind, "name": name, "which": which}
        try:
            record = self.access.find(folder, kind, name, which)
        except LookupError:
            self.record({"event": "missed", **question, "id": None})
            raise
        self.record({"event": "found", **question, "id": record["id"], "content": record["content"]})
        return record

    def find_by_id(self, folder: Path, id: str) -> VersionRecord:
        record = self.access.find_by_id(folder, id)
        facts = {field: record[field] for field in ("kind", "name", "id", "content")}
        self.record({"event": "found", "folder": folder_name(folder, self.home), "which": None, **facts})
        return record

    def read(self, folder: Path, record: VersionRecord) -> Content:
        return self.files.get(record["value"]["file"]) or self.access.read(folder, record)

    def add(self, folder: Path, record: VersionRecord, files: Files, sources: list[Node]) -> VersionRecord:
        facts = {"record": record, "sources": [astuple(source) for source in sources]}
        self.record({"event": "add", "folder": folder_name(folder, self.home), **facts}, files)
        if self.recorder:
            return self.access.find_by_id(folder, record["id"])
        return self.access.add(folder, record, files, sources)

    def tag(self, folder: Path, record: VersionRecord, label: str) -> None:
        facts = {field: record[field] for field in ("kind", "name", "id")}
        self.record({"event": "tag", "folder": folder_name(folder, self.home), "tag": label, **facts})
        if not self.recorder:
            self.access.tag(folder, record, label)


def current_scope() -> Scope | None:
    """The innermost call in progress."""
    access = current_access()
    return access if isinstance(access, Scope) else None


def failure(error: BaseException) -> Event:
    """The status and the text with which runs keep an exception. It may quote a secret of the environment."""
    with hiding({name: value for name, value in os.environ.items() if name not in ("PWD", "OLDPWD")}):
        text = safe_text(f"{type(error).__name__}: {error}".removesuffix(": "), limit=2000)
    return {"status": "failed" if isinstance(error, Exception) else "interrupted", "error": text}
