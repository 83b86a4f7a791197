"""The files, folders and URLs that a cached result depends on, and how they are checked later."""

import json
import os
import re
import stat
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from nbkit.data.reading.sources.locations import resolve_sources
from nbkit.errors import NbkitError
from nbkit.fingerprints import Unfingerprintable, fingerprint
from nbkit.pipelines.calls import Event
from nbkit.redaction import redacted
from nbkit.store.registries import source_digest

_URL = re.compile(r"([a-z][a-z0-9+.-]+::)*[a-z][a-z0-9+.-]+://\S+", re.IGNORECASE)
_PUBLIC_OPTIONS = {"endpoint_url", "region_name", "project"}
_MOST_FILES = 10_000
_PHRASES = {
    "content": "the content of {} changed",
    "matches": "the files that match {} changed",
    "listing": "the files in {} changed",
    "tree": "the content of the folder {} changed",
    "presence": "{} has appeared",
    "log": "the content of {} changed",
}

# URLs with a login or a query, and storage options, by fingerprint. They are never written to disk.
_secrets: dict[str, Any] = {}


def is_url(text: str) -> bool:
    """Say whether all of `text` is one URL."""
    return bool(_URL.fullmatch(text))


def absolute(name: str) -> str:
    """One spelling for each local path. It is quick, because any text among the arguments comes here."""
    try:
        return os.path.abspath(os.path.expanduser(name))  # noqa: PTH100, PTH111
    except ValueError:
        return ""


def state_of(kind: str, location: str, options: dict[str, Any] | None = None) -> str | None:
    """Digest one `kind` of fact about a location, or return ``None`` if it cannot be read."""
    with suppress(NbkitError, OSError, ValueError):
        if kind == "listing":
            return fingerprint(sorted(path.name for path in Path(location).iterdir() if path.name[0] != "."))
        if kind == "tree":
            return _tree_state(location)
        if kind == "presence":
            return str(os.path.lexists(absolute(location)))
        if kind == "log":  # While any connection is open, SQLite may keep its latest changes beside the file.
            is_used = (stamp(log := f"{absolute(location)}-wal") or (0, 0))[1]
            return state_of("content", log) if is_used else "empty"
        sources = resolve_sources(location, options)
        names = [source.name for source in sources]
        if kind == "matches":
            return fingerprint(names)
        digests = [source_digest(source) for source in sources]
        if is_url(location) and names != [redacted(location)]:  # A glob.
            return fingerprint(list(zip(names, digests, strict=True)))
        return digests[0]
    return None


def stamp(path: str) -> tuple[int, ...] | None:
    """What changes when a regular file does, or ``None`` if there is no such file."""
    try:
        status = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return None
    is_file = stat.S_ISREG(status.st_mode)
    return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if is_file else None


def _tree_state(folder: str) -> str | None:
    """Digest a folder by its files' sizes and times, since it may be far too large to read."""
    files = []
    for root, folders, names in os.walk(Path(folder).expanduser()):
        folders[:] = [name for name in folders if name[0] != "."]
        files += [str(path) for name in names if name[0] != "." and (path := Path(root, name)).is_file()]
        if len(files) > _MOST_FILES:
            return None
    return fingerprint([(file, stamp(file)) for file in sorted(files)])


def dependency(kind: str, location: str, state: str | None, options: dict[str, Any] | None = None) -> Event:
    """The event which says that a result holds only while `location` is in this `state`."""
    name = redacted(location)
    return {
        "event": "needs",
        "kind": kind,
        "name": name,
        "state": state,
        "location": {"plain": location} if name == location else _hidden(location),
        "options": {"plain": options or None} if _is_public(options) else _hidden(options),
    }


def _is_public(option: object) -> bool:
    if isinstance(option, dict):
        return all(
            _is_public(value) or (key in _PUBLIC_OPTIONS and isinstance(value, str) and "@" not in value)
            for key, value in option.items()
        )
    return isinstance(option, bool | int | float | None)


def _hidden(secret: object) -> dict[str, str]:
    try:
        digest = fingerprint(secret)
    except Unfingerprintable:
        return {"secret": ""}
    _secrets[digest] = secret
    return {"secret": digest}


class Checker:
    """Checks whether dependencies still hold. Each location is read once."""

    def __init__(self) -> None:
        self._states: dict[str, str | None] = {}

    def why_stale(self, event: Event, possible_secrets: Callable[[], Iterable[object]]) -> str | None:
        """Say what no longer holds, if anything."""
        name = event["name"]
        try:
            location, options = (
                _revealed(event[field], possible_secrets) for field in ("location", "options")
            )
        except KeyError:
            return f"{name} cannot be checked: its query, login or storage options are not kept on disk"
        question = json.dumps([event["kind"], event["location"], event["options"]])
        if question not in self._states:
            self._states[question] = state_of(event["kind"], location, options)
        if (state := self._states[question]) == event["state"]:
            return None
        return f"{name} can no longer be read" if state is None else _PHRASES[event["kind"]].format(name)


def _revealed(field: dict[str, Any], possible_secrets: Callable[[], Iterable[object]]) -> Any:
    if "plain" in field:
        return field["plain"]
    for value in () if field["secret"] in _secrets else possible_secrets():
        if (isinstance(value, dict) or is_url(str(value))) and fingerprint(value) == field["secret"]:
            return value
    secret = _secrets[field["secret"]]
    if fingerprint(secret) != field["secret"]:  # A dict of options that was changed since.
        raise KeyError(field["secret"])
    return secret
