"""Notices the files, folders and URLs that a step is given, loads or opens while it runs."""

import io
import os
import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbkit.data.reading.sources.locations import resolve_sources
from nbkit.errors import NbkitError
from nbkit.pipelines.calls import Event
from nbkit.pipelines.dependencies import absolute, dependency, is_url, stamp, state_of
from nbkit.pipelines.inspection import POOLS, WRITERS, CodeFacts, is_folder
from nbkit.store.summaries import safe_text

# A URL that only a compiled reader, or fsspec on a connection that it has open, may read unseen.
_REMOTE = re.compile(r"(?i)(?!https?:|file:|sqlite:)[a-z][a-z0-9+.-]+://")
_READERS = r"read_\w+|open"


def uncacheable(reason: str, **facts: float) -> Event:
    """The event which says that a result cannot be cached. If it says `at` what time, ``max_age`` overrules it."""
    return {"event": "blind", "reason": safe_text(reason, 400), **facts}


@dataclass
class _File:
    name: str
    stamp: tuple[int, ...] | None
    declared: bool = False  # Given as an argument, or loaded.
    read: bool = False
    read_as_found: bool = False  # Read before the step replaced it, so its old content matters.
    written: bool = False
    replaced: bool = False
    digest: tuple[object, str | None] = (None, None)  # With the stamp that it was taken at.


class Watch:
    """What one call touches. If it is `cacheable`, URLs are read too, to tell later whether they changed.

    `unchecked` has the reasons why the result may change although nothing that can be checked does.
    """

    def __init__(self, given: list[str], facts: CodeFacts, cacheable: bool) -> None:
        self.cacheable, self._given, self._facts, self._started = cacheable, given, facts, time.time()
        self.unchecked, self.hosts, self.fsspec_hosts = set[str](), set[str](), set[str]()
        self.listed: dict[str, str] = {}
        self._files: dict[str, _File] = {}
        self._urls: dict[str, Event] = {}
        self._reported: set[str] = set()
        self._events: list[Event] = []
        self._has_used_sqlite, self._writes_unseen = False, facts.names(WRITERS)
        # Compiled code opens files with no audit event, so any path that the step is given or names may count.
        own = set(given)
        for text in (*given, *facts.paths, *facts.joined([*given, *facts.paths])):
            if stamp(absolute(text)):
                self._file(text).declared |= text in own
            elif self._writes_unseen:
                self._file(text)

    def loaded(self, source: Any, options: dict[str, Any] | None) -> None:
        """Note a source that `load` is about to read."""
        if isinstance(source, list | tuple):
            for item in source:
                self.loaded(item, options)
        elif isinstance(source, str | os.PathLike):
            location = os.fsdecode(source)
            self._note_url(location, options) if is_url(location) else self._note_local(location)
        elif isinstance(name := getattr(source, "name", None), str) and stamp(absolute(name)):
            self._note_local(name)
        elif not isinstance(source, io.BytesIO | io.StringIO):
            self.unchecked.add(f"it loads from a {type(source).__name__}, which cannot be read again")

    def opened(self, name: str, flags: int = os.O_RDONLY) -> None:
        """Note a local file that is about to be opened."""
        file, reads = self._file(name), not flags & os.O_WRONLY
        file.replaced |= bool(flags & (os.O_TRUNC | os.O_EXCL))
        file.written |= bool(flags & (os.O_WRONLY | os.O_RDWR))
        file.read |= reads
        file.read_as_found |= reads and not file.replaced

    def connected(self, name: str) -> None:
        """Note an SQLite database that is about to be opened."""
        self._has_used_sqlite = True
        if stamp(absolute(name)):
            self.opened(name)
            self._events.append(dependency("log", name, state_of("log", name)))

    def parquet_read(self, name: str, is_local: bool) -> None:
        """Note a file or a folder that Arrow is about to read."""
        if is_url(name):
            self._note_url(name, None)
        elif not is_local:
            self.fsspec_hosts.add("another file system")
        else:
            self._note_tree(name) if is_folder(absolute(name)) else self.opened(name)

    def used_elsewhere(self) -> None:
        """Note that another thread opens a workspace. Its steps and versions are not among this call's events."""
        if self._facts.names(r"Thread(Pool\w*)?|Parallel|thread_map|run_in_executor"):
            self.unchecked.add("it uses threads, and a step or a version on another thread is not followed")

    def new_sources(self) -> Iterator[Event]:
        """The files and URLs met since the last time, for lineage."""
        for path, file in list(self._files.items()):
            if not (path in self._reported or file.written) and (digest := self._digest(path)):
                self._reported.add(path)
                yield {"event": "source", "name": file.name, "digest": digest}
        for location, event in list(self._urls.items()):
            if location not in self._reported:
                self._reported.add(location)
                yield {"event": "source", "name": event["name"], "digest": event["state"]}

    def dependencies(self, returned: list[str], so_far: Iterable[Event]) -> list[Event]:
        """At the end: what must stay as it is for the result, which holds the `returned` texts."""
        for text in (*self._given, *returned):
            if stamp(path := absolute(text)) and path not in self._files:
                self._file(text).declared = True  # An output, which a reuse would not write again.
        for text in () if self.hosts else filter(is_url, self._given):
            self._note_url(text, None)
        sources = [*self._urls, *(each["name"] for each in so_far if each["event"] == "source")]
        checked, remote = set(filter(is_url, sources)), set(filter(_REMOTE.match, self._facts.paths))
        # What fsspec contacts is taken to be the URLs that are checked, unless the code may read another one.
        if not (self.hosts or checked):
            self.hosts |= self.fsspec_hosts or remote
        elif checked and remote and self._facts.names(_READERS):
            self.hosts |= {text for text in remote if not any(url.startswith(text) for url in checked)}
        self.unchecked |= {f"it connects to {host}, whose answers cannot be checked" for host in self.hosts}
        listings = [dependency("listing", name, state_of("listing", at)) for at, name in self.listed.items()]
        files = [event for path in list(self._files) if (event := self._file_dependency(path))]
        self._note_unseen()
        sql = [Path(at).read_text("latin-1") for at in self._files if at.endswith(".sql") and stamp(at)]
        reasons = [*sorted(self.unchecked), *self._facts.unchecked(self._given + sql, self._has_used_sqlite)]
        urls = [event for event in self._urls.values() if event["state"]]
        return [*self._events, *urls, *listings, *files, *(uncacheable(x, at=self._started) for x in reasons)]

    def _file_dependency(self, path: str) -> Event | None:
        file, now = self._files[path], stamp(path)
        if now != file.stamp and not (file.read or file.written) and self._writes_unseen:
            file.written = file.replaced = True
        if file.written:
            if file.read_as_found:
                return uncacheable(f"it changes {file.name}, which it also reads") if file.declared else None
            matters: object = now and file.replaced
        else:
            if now != file.stamp and (now or file.declared):
                return uncacheable(f"{file.name} changed while it ran")
            matters = now or (file.read and not (file.stamp or os.path.lexists(path)))  # It may appear later.
        return dependency("content", file.name, self._digest(path)) if matters else None

    def _note_unseen(self) -> None:
        """Compiled code and other processes open files unseen, so a folder that they may be given counts."""
        facts, touched = self._facts, [*filter(stamp, self._files), *self.listed]
        reads_unseen = facts.readers or (facts.names(POOLS) and facts.names(rf"{_READERS}|load\w*"))
        texts = [*self._given, *([*facts.paths, *self.listed.values()] if reads_unseen else ())]
        folders = list(filter(is_folder, dict.fromkeys(texts)))
        for folder in folders:
            if reads_unseen or not any(Path(path).is_relative_to(absolute(folder)) for path in touched):
                self._note_tree(folder)
        unopened = [file for file in self._files.values() if file.stamp and not (file.read or file.written)]
        if facts.readers and not (folders or unopened or self._urls):
            reader = min(facts.readers)
            self.unchecked.add(f"the file that {reader} reads is not known; pass it in, or use nk.load")

    def _note_tree(self, folder: str) -> None:
        if state := state_of("tree", folder):
            self._events.append(dependency("tree", folder, state))
        else:
            self.unchecked.add(f"the folder {folder} is too large to check")

    def _file(self, name: str) -> _File:
        if (path := absolute(name)) not in self._files:
            self._files[path] = _File(name, stamp(path))
        return self._files[path]

    def _digest(self, path: str) -> str | None:
        file, now = self._files[path], stamp(path)
        if file.digest[0] != now:
            file.digest = now, state_of("content", path) if now else None
        return file.digest[1]

    def _note_local(self, location: str) -> None:
        names = []
        with suppress(NbkitError):  # load is about to say what is wrong.
            names = [source.name for source in resolve_sources(location)]
        for name in names:
            self.opened(name)
            self._file(name).declared = True
        if not stamp(absolute(location)):
            self._events.append(dependency("matches", location, state_of("matches", location)))

    def _note_url(self, location: str, options: dict[str, Any] | None) -> None:
        if options or location not in self._urls:
            state = state_of("content", location, options) if self.cacheable else None
            self._urls[location] = dependency("content", location, state, options if state else None)
            if not state:
                self.unchecked.add(f"the content of {location} could not be checked")
