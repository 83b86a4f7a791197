"""Notices the files, folders and URLs that a step is given, loads or opens while it runs."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nbkit.data.sources import resolve_sources, without_credentials
from nbkit.errors import NbkitError
from nbkit.pipelines.calls import Event
from nbkit.pipelines.needs import is_url, need, stamp, state_of

# Functions that open files without Python's knowing.
_COMPILED_READERS = {"read_parquet", "read_hdf", "ParquetFile", "ParquetDataset", "scan_parquet", "scan_csv"}
_COMPILED_WRITERS = {"to_parquet", "to_hdf", "write_table", "write_parquet", "save_model"}


def absolute(name: str) -> str:
    """One spelling for each local path. It is quick, because any text among the arguments comes here."""
    try:
        return os.path.abspath(os.path.expanduser(name))  # noqa: PTH100, PTH111
    except ValueError:
        return ""


def blind(reason: str) -> Event:
    """The event which says that a result cannot be cached."""
    return {"event": "blind", "reason": reason}


@dataclass
class _File:
    name: str
    stamp: tuple[int, ...] | None
    declared: bool = False  # Given as an argument, or loaded.
    read: bool = False
    read_as_found: bool = False
    written: bool = False
    replaced: bool = False
    reported: bool = False
    digest: tuple[object, str | None] = (None, None)  # With the stamp that it was taken at.


class Watch:
    """What one call touches. A `thorough` watch also reads URLs, to tell later whether they changed."""

    def __init__(self, given: list[str], thorough: bool) -> None:
        self._given = given
        self._thorough = thorough
        self._named: list[str] = []
        self._readers: list[str] = []
        self._writes_unseen = False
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

    def suspect(self, named: list[str], identifiers: set[str]) -> None:
        """Note the texts and names in the step's code: a file that it mentions may be used unseen."""
        self._named, self._readers = named, sorted(identifiers & _COMPILED_READERS)
        self._writes_unseen = bool(identifiers & _COMPILED_WRITERS)
        for text in named:
            if stamp(absolute(text)):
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
            self._events.append(blind(f"it loads from a {type(source).__name__}, which cannot be read again"))

    def opened(self, name: str, reads: bool, writes: bool, replaces: bool) -> None:
        """Note a local file that is about to be opened."""
        file = self._file(name)
        file.replaced |= replaces
        file.written |= writes
        file.read |= reads
        file.read_as_found |= reads and not file.replaced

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

    def needs(self, returned: list[str]) -> list[Event]:
        """At the end: what must stay as it is for the result, which holds the `returned` texts."""
        for text in (*self._given, *returned):
            if stamp(path := absolute(text)) and (path not in self._files or self._files[path].replaced):
                self._file(text).declared = True  # An output, which a reuse would not write again.
        for text in self._given:
            if is_url(text) and text not in self._urls:
                self._note_url(text, None)
        urls = [
            event if event["state"] else blind(f"the content of {event['name']} could not be checked")
            for event in self._urls.values()
        ]
        listings = [need("listing", name, state_of("listing", path)) for path, name in self._listed.items()]
        files = [event for path in list(self._files) if (event := self._file_need(path))]
        return [*self._events, *urls, *listings, *files, *self._unseen_needs()]

    def _file_need(self, path: str) -> Event | None:
        file, now = self._files[path], stamp(path)
        if self._writes_unseen and now != file.stamp and not (file.read or file.written):
            file.written = file.replaced = file.declared = True
        if file.written:
            if file.read_as_found:
                return blind(f"it changes {file.name}, which it also reads") if file.declared else None
            matters = now and file.replaced and (file.declared or file.read)
        else:
            if now != file.stamp and (now or file.declared):
                return blind(f"{file.name} changed while it ran")
            matters = now
        return need("content", file.name, self._digest(path)) if matters else None

    def _unseen_needs(self) -> Iterator[Event]:
        """Compiled code, such as Arrow's, opens files unseen, so a folder that it may be given counts."""
        touched = [Path(path) for path in (*self._files, *self._listed)]
        folders = [
            text
            for text in dict.fromkeys([*self._given, *(self._named if self._readers else ())])
            if re.search(r"\w", text)  # "." and "/" are separators more often than folders.
            and os.path.isdir(path := absolute(text))  # noqa: PTH112
            and (self._readers or not any(other.is_relative_to(path) for other in touched))
        ]
        for text in folders:
            state = state_of("tree", text)
            yield need("tree", text, state) if state else blind(f"the folder {text} is too large to check")
        suspects = [file for file in self._files.values() if not (file.read or file.written)]
        if self._readers and not (folders or suspects or self._urls):
            yield blind(f"the file that {self._readers[0]} reads is not known; pass it in, or use nk.load")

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
            self._events.append(need("matches", location, state_of("matches", location)))

    def _note_url(self, location: str, options: dict[str, Any] | None) -> None:
        if not self._thorough:
            self._urls[location] = {"name": without_credentials(location), "state": None}
        elif options or location not in self._urls:
            self._urls[location] = need("content", location, state_of("content", location, options), options)
