"""The files, folders and URLs that a cached result depends on, and how they are checked later."""

import copy
import json
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from nbkit.data.reading.sources.locations import resolve_sources
from nbkit.errors import NbkitError
from nbkit.fingerprints import fingerprint
from nbkit.pipelines.calls import Event, leaves
from nbkit.redaction import redacted
from nbkit.store.registries import source_digest
from nbkit.store.summaries import safe_text

_URL = re.compile(r"([a-z][a-z0-9+.-]+::)*[a-z][a-z0-9+.-]+://\S+", re.IGNORECASE)
_MOST_FILES = 10_000
_PHRASES = {
    "matches": "the files that match {} changed",
    "listing": "the files in {} changed",
    "tree": "the content of the folder {} changed",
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
    name = safe_text(location, 10_000) if is_url(location) else location
    is_public = all(isinstance(leaf, int | float | None) for leaf in leaves(options))
    return {
        "event": "needs",
        "kind": kind,
        "name": name,
        "state": state,
        "location": {"plain": location} if name == location else _hidden(location),
        "options": {"plain": options or None} if is_public else _hidden(options),
    }


def why_stale(event: Event, candidates: Iterable[object], states: dict[str, str | None]) -> str | None:
    """Say what no longer holds, if anything. `states` keeps what was read, so that each location is read once."""
    name, fields = event["name"], [event["location"], event["options"]]
    wanted = {each["secret"] for each in fields if "secret" in each} - _secrets.keys()
    for value in candidates if wanted else ():
        if fingerprint(value) in wanted:
            _hidden(value)
    if wanted - _secrets.keys():
        return f"{name} cannot be checked: its query, login or storage options are not kept on disk"
    if (question := json.dumps([event["kind"], fields])) not in states:
        location, options = (x["plain"] if "plain" in x else _secrets[x["secret"]] for x in fields)
        states[question] = state_of(event["kind"], location, options)
    if (state := states[question]) == event["state"]:
        return None
    phrase = _PHRASES.get(event["kind"], "the content of {} changed") if event["state"] else "{} has appeared"
    return f"{name} can no longer be read" if state is None else phrase.format(name)


def _hidden(secret: object) -> dict[str, str]:
    with suppress(TypeError):  # What has no fingerprint is never found again.
        _secrets[digest := fingerprint(secret)] = copy.deepcopy(secret)
        return {"secret": digest}
    return {"secret": ""}
