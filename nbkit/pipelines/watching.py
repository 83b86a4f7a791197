"""Notices the files, folders and URLs that a step is given, loads or opens while it runs."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbkit.data.reading.sources.locations import resolve_sources
from nbkit.errors import NbkitError
from nbkit.pipelines.calls import Event
from nbkit.pipelines.dependencies import absolute, dependency, is_url, stamp, state_of
from nbkit.pipelines.inspection import CodeFacts, is_folder
from nbkit.redaction import redacted


def uncacheable(reason: str) -> Event:
    """The event which says that a result cannot be cached."""
    return {"event": "blind", "reason": reason}


def _tree_dependency(folder: str) -> Event:
    state = state_of("tree", folder)
    if not state:
        return uncacheable(f"the folder {folder} is too large to check")
    return dependency("tree", folder, state)


@dataclass
class _File:
    name: str
    stamp: tuple[int, ...] | None
    declared: bool = False  # Given as an argument, or loaded.
    read: bool = False
    read_as_found: bool = False  # Read before the step replaced it, so its old content matters.
    written: bool = False
    replaced: bool = False
    reported: bool = False
    digest: tuple[object, str | None] = (None, None)  # With the stamp that it was taken at.


class Watch:
    """What one call touches. If it is `cacheable`, URLs are read too, to tell later whether they changed."""

    def __init__(self, given: list[str], cacheable: bool) -> None:
        self._given = given
        self._cacheable = cacheable
        self._named: list[str] = []
        self._code_facts = CodeFacts()
        self._readers: set[str] = set()
        self._possible_outputs: list[str] = []  # Paths named in the code that a compiled writer may create.
        self._files: dict[str, _File] = {}
        self._listed: dict[str, str] = {}
        self._urls: dict[str, Event] = {}
        self._reported_urls: set[str] = set()
        self._events: list[Event] = []
        for text in given:
            if re.match("https?://", text, re.IGNORECASE) and is_url(text):
                self._note_url(text, None)
            elif stamp(absolute(text)):
                self._file(text).declared = True

    def note_code(self, named: list[str], code_facts: CodeFacts) -> None:
        """Note the paths that the step's code mentions, since compiled code opens files with no audit event."""
        self._named, self._code_facts, self._readers = named, code_facts, set(code_facts.readers)
        for text in (*named, *code_facts.joined([*self._given, *named])):
            if stamp(absolute(text)):
                self._file(text)
            elif code_facts.writes_unseen:
                self._possible_outputs.append(text)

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
            self._events.append(
                uncacheable(f"it loads from a {type(source).__name__}, which cannot be read again")
            )

    def opened(self, name: str, reads: bool, writes: bool, replaces: bool) -> None:
        """Note a local file that is about to be opened."""
        file = self._file(name)
        file.replaced |= replaces
        file.written |= writes
        file.read |= reads
        file.read_as_found |= reads and not file.replaced

    def connected(self, name: str) -> None:
        """Note an SQLite database that is about to be opened."""
        if stamp(absolute(name)):
            self.opened(name, reads=True, writes=False, replaces=False)
            self._events.append(dependency("log", name, state_of("log", name)))

    def parquet_read(self, name: str, is_local: bool) -> None:
        """Note a file or a folder that Arrow is about to read."""
        if is_url(name):
            self._note_url(name, None)
        elif not is_local:
            self._readers.add("read_parquet")
        elif os.path.isdir(absolute(name)):  # noqa: PTH112
            self._events.append(_tree_dependency(name))
        else:
            self.opened(name, reads=True, writes=False, replaces=False)

    def listed(self, name: str) -> None:
        """Note a folder whose files are about to be listed."""
        self._listed.setdefault(absolute(name), name)

    def new_sources(self) -> Iterator[Event]:
        """The files and URLs met since the last time, for lineage."""
        for path, file in list(self._files.items()):
            if not (file.reported or file.written) and (digest := self._digest(path)):
                file.reported = True
                yield {"event": "source", "name": file.name, "digest": digest}
        for location, event in list(self._urls.items()):
            if location not in self._reported_urls:
                self._reported_urls.add(location)
                yield {"event": "source", "name": event["name"], "digest": event["state"]}

    def dependencies(self, returned: list[str]) -> list[Event]:
        """At the end: what must stay as it is for the result, which holds the `returned` texts."""
        for text in (*self._given, *returned, *self._possible_outputs):
            if stamp(path := absolute(text)) and path not in self._files:
                self._file(text).declared = True  # An output, which a reuse would not write again.
        for text in self._given:
            if is_url(text) and text not in self._urls:
                self._note_url(text, None)
        urls = [
            event if event["state"] else uncacheable(f"the content of {event['name']} could not be checked")
            for event in self._urls.values()
        ]
        listed = self._listed.items()
        listings = [dependency("listing", name, state_of("listing", path)) for path, name in listed]
        files = [event for path in list(self._files) if (event := self._file_dependency(path))]
        return [*self._events, *urls, *listings, *files, *self._unseen_dependencies()]

    def _file_dependency(self, path: str) -> Event | None:
        file, now = self._files[path], stamp(path)
        if self._code_facts.writes_unseen and now != file.stamp and not (file.read or file.written):
            file.written = file.replaced = True
        if file.written:
            if file.read_as_found:
                return uncacheable(f"it changes {file.name}, which it also reads") if file.declared else None
            matters = now and file.replaced
        else:
            if now != file.stamp and (now or file.declared):
                return uncacheable(f"{file.name} changed while it ran")
            if file.read and not (file.stamp or os.path.lexists(path)):
                return dependency("presence", file.name, state_of("presence", path))
            matters = now
        return dependency("content", file.name, self._digest(path)) if matters else None

    def _unseen_dependencies(self) -> Iterator[Event]:
        """Compiled code and other processes open files unseen, so a folder that they may be given counts."""
        touched = [Path(path) for path in (*self._files, *self._listed)]
        reads_unseen = self._readers or self._code_facts.reads_in_processes
        texts = [*self._given, *([*self._named, *self._listed.values()] if reads_unseen else ())]
        folders = [
            text
            for text in filter(is_folder, dict.fromkeys(texts))
            if reads_unseen or not any(other.is_relative_to(absolute(text)) for other in touched)
        ]
        yield from map(_tree_dependency, folders)
        unopened = [file for file in self._files.values() if not (file.read or file.written)]
        if self._readers and not (folders or unopened or self._urls):
            yield uncacheable(
                f"the file that {min(self._readers)} reads is not known; pass it in, or use nk.load"
            )

    def _file(self, name: str) -> _File:
        path = absolute(name)
        if path not in self._files:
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
            self.opened(name, reads=True, writes=False, replaces=False)
            self._file(name).declared = True
        if not stamp(absolute(location)):
            self._events.append(dependency("matches", location, state_of("matches", location)))

    def _note_url(self, location: str, options: dict[str, Any] | None) -> None:
        if not self._cacheable:
            self._urls[location] = {"name": redacted(location), "state": None}
        elif options or location not in self._urls:
            state = state_of("content", location, options)
            self._urls[location] = dependency("content", location, state, options)
